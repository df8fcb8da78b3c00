//! Load balancers with their listeners, rules and target groups, as AWS reports them.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::objects::StringMap;
use crate::model::settings::{IpAddressType, Scheme};
use crate::model::{Action, Conditions, Protocol, Quotas, Transform};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer {
    pub arn: String,
    pub name: String,
    /// The DNS name in lower case, as in an Ingress's status.
    pub dns_name: String,
    /// Whether this is an ALB. Of the other types, only KIAC's NLBs are checked.
    pub is_application: bool,
    pub state: BalancerState,
    pub scheme: Scheme,
    pub ip_address_type: IpAddressType,
    pub subnets: Vec<String>,
    /// The Availability Zones of the subnets.
    pub zones: Vec<String>,
    pub security_groups: Vec<String>,
    pub tags: StringMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "snake_case")]
pub enum BalancerState {
    Provisioning,
    Active,
    ActiveImpaired,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AlbContents {
    /// The listeners, in port order.
    pub listeners: Vec<LiveListener>,
    pub target_groups: Vec<TargetGroup>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveListener {
    pub arn: String,
    pub port: u16,
    pub protocol: Protocol,
    pub ssl_policy: Option<String>,
    pub default_certificate: Option<String>,
    /// The SNI certificate list, which is what the quota counts. It may include the default certificate.
    pub certificates: Vec<String>,
    /// The rules in priority order, without the default rule.
    pub rules: Vec<LiveRule>,
    pub default: LiveAction,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveRule {
    pub arn: String,
    pub priority: u32,
    pub conditions: Conditions,
    pub transforms: Vec<Transform>,
    pub then: LiveAction,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveAction {
    /// The type of the authenticate action. Its settings are dropped, since they can hold a client secret.
    pub auth: Option<AuthKind>,
    /// The final action. Its targets are target group ARNs, and a redirect's unchanged URL parts are `None`.
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AuthKind {
    Oidc,
    Cognito,
    Jwt,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetGroup {
    pub arn: String,
    pub name: String,
    /// The ARN of the load balancer that forwards to this target group. AWS allows only one.
    pub load_balancer: Option<String>,
    /// `None` if the target group has no HTTP health check.
    pub probe: Option<LiveHealthCheck>,
    pub tags: StringMap,
}

/// A target group's health check. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveHealthCheck {
    pub protocol: Protocol,
    /// `None` for the port that takes the traffic.
    pub port: Option<u16>,
    pub path: String,
    pub success_codes: String,
    /// Whether `success_codes` are gRPC status codes.
    pub grpc: bool,
    pub interval: i32,
    pub timeout: i32,
    pub healthy_threshold: i32,
    pub unhealthy_threshold: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetHealth {
    /// An IP address or an instance id.
    pub id: String,
    pub port: u16,
    pub state: TargetState,
    /// AWS's reason code and description, for a target that is not healthy.
    pub reason: Option<String>,
    /// Whether the target was registered in all Availability Zones, as an address outside the VPC is.
    pub is_outside_vpc: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum TargetState {
    Healthy,
    Initial,
    Unhealthy,
    Draining,
    /// No listener rule forwards to the target's group.
    Unused,
    /// Health checks are off, or AWS reported a state that albscope does not know.
    Unavailable,
}

impl LoadBalancer {
    /// The load balancer's type and name, for messages.
    pub fn label(&self) -> String {
        format!("{} {}", if self.is_application { "ALB" } else { "NLB" }, self.name)
    }

    /// The quotas that apply, given the account's for ALBs, and whether they are assumed. Those for NLBs are not read.
    pub fn quotas(&self, of_account: Option<Quotas>) -> (Quotas, bool) {
        match of_account {
            _ if !self.is_application => (Quotas::NLB_DEFAULT, true),
            Some(quotas) => (quotas, false),
            None => (Quotas::DEFAULT, true),
        }
    }
}

impl AlbContents {
    pub fn certificates_used(&self) -> usize {
        self.listeners.iter().map(|listener| listener.certificates.len()).sum()
    }

    /// The certificates of all listeners, without duplicates.
    pub fn all_certificates(&self) -> impl Iterator<Item = &String> {
        self.listeners.iter().flat_map(LiveListener::all_certificates).unique()
    }

    /// The number of targets, draining ones included. `None` until every target group's `health` has been read.
    pub fn targets_used<'a>(&self, health: impl Fn(&str) -> Option<&'a Arc<[TargetHealth]>>) -> Option<usize> {
        self.target_groups.iter().map(|group| Some(health(&group.arn)?.len())).sum()
    }

    pub fn rules_used(&self) -> usize {
        self.listeners.iter().map(|listener| listener.rules.len()).sum()
    }
}

impl LiveListener {
    /// The listener's default and SNI certificates. The default may appear twice.
    pub fn all_certificates(&self) -> impl Iterator<Item = &String> {
        self.default_certificate.iter().chain(&self.certificates)
    }
}
