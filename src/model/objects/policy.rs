//! NetworkPolicies, as far as they decide whether a load balancer reaches a pod.

use serde::{Deserialize, Serialize};

use super::{LabelSelector, Metadata, PodSpec, PortRef};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct NetworkPolicy {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: PolicySpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    pub pod_selector: LabelSelector,
    policy_types: Vec<String>,
    pub ingress: Vec<PolicyRule>,
}

impl PolicySpec {
    pub fn restricts_ingress(&self) -> bool {
        self.policy_types.is_empty() || self.policy_types.iter().any(|r#type| r#type == "Ingress")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct PolicyRule {
    from: Vec<PolicyPeer>,
    ports: Vec<PolicyPort>,
}

impl PolicyRule {
    /// Whether the rule admits an address that is no pod's.
    pub fn admits_addresses(&self) -> bool {
        self.from.is_empty() || self.from.iter().any(|peer| peer.ip_block.is_some())
    }

    pub fn admits_tcp_port(&self, number: i32, pod: &PodSpec) -> bool {
        let covers = |allowed: &PolicyPort| {
            let Some(first) = &allowed.port else { return true };
            pod.port_number(first).is_some_and(|first| (first..=allowed.end_port.unwrap_or(first)).contains(&number))
        };
        let mut tcp = self.ports.iter().filter(|allowed| allowed.protocol.as_ref().is_none_or(|name| name == "TCP"));
        self.ports.is_empty() || tcp.any(covers)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyPeer {
    ip_block: Option<IpBlock>,
}

/// An `ipBlock`. Its range is not read, since an ALB's addresses are not known.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct IpBlock {}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyPort {
    protocol: Option<String>,
    port: Option<PortRef>,
    end_port: Option<i32>,
}
