//! The CloudFormation templates: one for each ALB, and one for the backend security group that the nodes let in.
//!
//! Logical ids and the format of the recorded spec are stored in users' stacks, so neither may change.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::Protocol;
use crate::model::objects::StringMap;
use crate::model::settings::support::DELETION_PROTECTION;
use crate::model::settings::{AlbSettings, Scheme};
use crate::plan::config::digest;

const FORMAT: u64 = 1;
pub const LOAD_BALANCER: &str = "LoadBalancer";
pub const SECURITY_GROUP: &str = "SecurityGroup";
pub const ARN_OUTPUT: &str = "LoadBalancerARN";
const DNS_OUTPUT: &str = "LoadBalancerDNSName";
pub const BACKEND_OUTPUT: &str = "GroupId";
pub const NODES_OUTPUT: &str = "NodeGroupId";
const DEFAULT_SSL_POLICY: &str = "ELBSecurityPolicy-2016-08";

/// The most bytes that CloudFormation takes as a `TemplateBody`.
pub const TEMPLATE_LIMIT: usize = 51_200;
/// The length of ACM's longest ARNs, and the bytes that attaching one such certificate adds to a template.
const ARN_BYTES: usize = 96;
const ATTACHMENT_BYTES: usize = 2 * ARN_BYTES + 200;
/// The most bytes that the ids of a VPC, its subnets and five security groups take.
const NETWORK_BYTES: usize = 800;

/// A certificate on a listener, as (port, ARN). The certificate quota counts these.
pub type ListenerCert = (u16, String);

/// The input of an ALB's template. The spec is also recorded in the template, so a stack always describes itself and a
/// rollback restores the record too. CloudFormation refuses a `null` anywhere.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StackSpec {
    pub scheme: Scheme,
    pub vpc_id: String,
    pub subnets: Vec<String>,
    /// The security groups that members name. If empty, the stack creates one.
    pub security_groups: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend_group: Option<String>,
    pub settings: AlbSettings,
    pub listeners: BTreeMap<u16, ListenerSpec>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerSpec {
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_certificate: Option<String>,
    /// The ARNs of all the listener's certificates, including the default.
    pub certificates: BTreeSet<String>,
}

pub fn listener_id(port: u16, protocol: Protocol) -> String {
    format!("Listener{protocol}{port}")
}

/// The logical id of an attachment. Each is its own resource, never edited: CloudFormation loses items from lists.
pub fn certificate_id(port: u16, certificate: &str) -> String {
    format!("Certificate{port}x{}", digest([certificate], 16))
}

/// How many attachments fit in a template that has these settings.
pub fn certificate_room(settings: &AlbSettings, ownership: &StringMap) -> usize {
    let ports = settings.iter().filter(|(key, _)| key.name() == "listen-ports").filter_map(|(key, _)| key.port());
    let default_certificate = Some("x".repeat(ARN_BYTES));
    let listener = ListenerSpec { protocol: Protocol::Https, default_certificate, certificates: BTreeSet::new() };
    let bare = StackSpec {
        scheme: Scheme::InternetFacing,
        vpc_id: String::new(),
        subnets: Vec::new(),
        security_groups: Vec::new(),
        backend_group: None,
        settings: settings.clone(),
        listeners: ports.map(|port| (port, listener.clone())).collect(),
    };
    TEMPLATE_LIMIT.saturating_sub(bare.template(ownership).len() + NETWORK_BYTES) / ATTACHMENT_BYTES
}

impl StackSpec {
    /// Reads the spec recorded in a template. The error says why this release cannot.
    pub fn from_template(template: &str) -> Result<Self, String> {
        let template: Value = serde_json::from_str(template).map_err(|_| "its template is not albscope's")?;
        let record = &template["Resources"][LOAD_BALANCER]["Metadata"]["albscope"];
        match record["format"].as_u64() {
            Some(FORMAT) => {
                Self::deserialize(&record["spec"]).map_err(|error| format!("its record is damaged: {error}"))
            }
            Some(later) => Err(format!("its record has format {later}, which takes a later release")),
            None => Err("its template has no albscope record".into()),
        }
    }

    pub fn attachments(&self) -> impl Iterator<Item = ListenerCert> {
        let on = |(port, listener): (&u16, &ListenerSpec)| {
            listener.certificates.iter().map(|it| (*port, it.clone())).collect_vec()
        };
        self.listeners.iter().flat_map(on)
    }

    /// Renders the template. `ownership` are the tags that identify the cluster and the group.
    pub fn template(&self, ownership: &StringMap) -> String {
        let members = self.settings.entries("tags", None).filter(|(key, _)| !ownership.contains_key(key));
        let tags = pairs(members.chain(entries(ownership)));
        let mut resources = Map::new();
        let mut groups = self.security_groups.iter().map(|id| json!(id)).collect_vec();
        if groups.is_empty() {
            resources.insert(SECURITY_GROUP.into(), self.security_group(&tags));
            groups.push(json!({"Fn::GetAtt": [SECURITY_GROUP, "GroupId"]}));
        }
        groups.extend(self.backend_group.iter().map(|id| json!(id)));
        resources.insert(LOAD_BALANCER.into(), self.load_balancer(groups, &tags));
        for (port, listener) in &self.listeners {
            let id = listener_id(*port, listener.protocol);
            for certificate in &listener.certificates {
                let properties = json!({"ListenerArn": {"Ref": id}, "Certificates": [{"CertificateArn": certificate}]});
                resources.insert(certificate_id(*port, certificate), elb_resource("ListenerCertificate", properties));
            }
            resources.insert(id, self.listener(*port, listener, ownership));
        }
        let outputs = json!({
            ARN_OUTPUT: {"Value": {"Ref": LOAD_BALANCER}},
            DNS_OUTPUT: {"Value": {"Fn::GetAtt": [LOAD_BALANCER, "DNSName"]}},
        });
        let description = "An ALB for Kubernetes Ingresses. albscope manages it: change the Ingresses instead.";
        document(description, resources.into(), outputs)
    }

    fn ip_address_type(&self) -> &str {
        self.settings.value("ip-address-type", None).unwrap_or("ipv4")
    }

    fn load_balancer(&self, groups: Vec<Value>, tags: &[Value]) -> Value {
        let mut properties = json!({
            "Type": "application",
            "Scheme": self.scheme,
            "IpAddressType": self.ip_address_type(),
            "Subnets": self.subnets,
            "SecurityGroups": groups,
            "Tags": tags,
        });
        // An explicit `false` would undo deletion protection that an operator has switched on by hand.
        let unprotects =
            |(key, value): &(&str, &str)| *key == DELETION_PROTECTION && value.eq_ignore_ascii_case("false");
        let attributes = self.settings.entries("load-balancer-attributes", None).filter(|it| !unprotects(it));
        set_unless_empty(&mut properties, "LoadBalancerAttributes", pairs(attributes));
        let mut resource = elb_resource("LoadBalancer", properties);
        // The spec is recorded on a resource, since a change to the template's own metadata triggers no update.
        resource["Metadata"] = json!({"albscope": {"format": FORMAT, "spec": self}});
        resource
    }

    fn listener(&self, port: u16, listener: &ListenerSpec, ownership: &StringMap) -> Value {
        let not_found = json!({"StatusCode": "404", "ContentType": "text/plain"});
        let mut properties = json!({
            "LoadBalancerArn": {"Ref": LOAD_BALANCER},
            "Port": port,
            "Protocol": listener.protocol,
            "DefaultActions": [{"Type": "fixed-response", "FixedResponseConfig": not_found}],
            // The IAM policy allows adding rules and certificates only to listeners with these tags.
            "Tags": pairs(entries(ownership)),
        });
        if let Some(certificate) = &listener.default_certificate {
            properties["Certificates"] = json!([{"CertificateArn": certificate}]);
            properties["SslPolicy"] =
                self.settings.value("ssl-policy", Some(port)).unwrap_or(DEFAULT_SSL_POLICY).into();
        }
        let attributes = self.settings.entries("listener-attributes", Some(port));
        set_unless_empty(&mut properties, "ListenerAttributes", pairs(attributes));
        elb_resource("Listener", properties)
    }

    fn security_group(&self, tags: &[Value]) -> Value {
        let mut properties = json!({"GroupDescription": "Who may reach the ALB", "VpcId": self.vpc_id, "Tags": tags});
        let rules = self.listeners.keys().flat_map(|port| {
            let rule = move |(kind, source): (&str, String)| json!({"IpProtocol": "tcp", "FromPort": port, "ToPort": port, kind: source});
            self.sources(*port).into_iter().map(rule)
        });
        set_unless_empty(&mut properties, "SecurityGroupIngress", rules.collect());
        json!({"Type": "AWS::EC2::SecurityGroup", "Properties": properties})
    }

    /// The CIDRs and prefix lists that may reach a port, each with its CloudFormation property name.
    fn sources(&self, port: u16) -> Vec<(&'static str, String)> {
        let lists = self.settings.list("security-group-prefix-lists", Some(port));
        let mut ranges = self.settings.list("inbound-cidrs", Some(port));
        if ranges.is_empty() && lists.is_empty() {
            ranges = vec!["0.0.0.0/0".into(), "::/0".into()];
        }
        let dualstack = self.ip_address_type() != "ipv4";
        // EC2 drops a CIDR's host bits, refuses a rule given twice, and revokes only an exact match.
        let canonical = |range: String| range.parse().map_or(range, |parsed: IpNet| parsed.trunc().to_string());
        let ranges = ranges.into_iter().map(canonical).filter_map(|range| match range.contains(':') {
            true => dualstack.then_some(("CidrIpv6", range)),
            false => Some(("CidrIp", range)),
        });
        ranges.chain(lists.into_iter().map(|list| ("SourcePrefixListId", list))).unique().collect()
    }
}

/// The template of the backend security group, which every ALB has and the nodes' security group lets in.
pub fn backend_template(vpc_id: &str, node_group: &str, ownership: &StringMap) -> String {
    let id = json!({"Fn::GetAtt": [SECURITY_GROUP, "GroupId"]});
    let tags = pairs(entries(ownership));
    let resources = json!({
        SECURITY_GROUP: {
            "Type": "AWS::EC2::SecurityGroup",
            "Properties": {"GroupDescription": "ALBs that may reach the nodes", "VpcId": vpc_id, "Tags": tags},
        },
        "NodeAccess": {
            "Type": "AWS::EC2::SecurityGroupIngress",
            "Properties": {"GroupId": node_group, "SourceSecurityGroupId": id, "IpProtocol": "tcp", "FromPort": 1, "ToPort": 65535},
        },
    });
    let outputs = json!({BACKEND_OUTPUT: {"Value": id}, NODES_OUTPUT: {"Value": node_group}});
    document("Lets albscope's ALBs reach the cluster's nodes.", resources, outputs)
}

fn document(description: &str, resources: Value, outputs: Value) -> String {
    let template = json!({"AWSTemplateFormatVersion": "2010-09-09", "Description": description, "Resources": resources, "Outputs": outputs});
    in_ascii(template.to_string())
}

/// Escapes non-ASCII characters. GetTemplate returns `?` for them, so the recorded spec would never match.
fn in_ascii(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    let spelt = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spelt).collect()
}

fn entries(map: &StringMap) -> impl Iterator<Item = (&str, &str)> {
    map.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}

fn elb_resource(kind: &str, properties: Value) -> Value {
    json!({"Type": format!("AWS::ElasticLoadBalancingV2::{kind}"), "Properties": properties})
}

fn pairs<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    entries.map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

fn set_unless_empty(properties: &mut Value, name: &str, items: Vec<Value>) {
    if !items.is_empty() {
        properties[name] = items.into();
    }
}
