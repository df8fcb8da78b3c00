//! The tags that each controller puts on its AWS resources. Ownership follows tags, never names.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{LoadBalancer, Stack, TargetGroup};
use crate::model::objects::{PortRef, StringMap};
use crate::model::settings::TargetType;
use crate::model::{GroupId, ObjectKey, Owner};

/// The tag with the cluster's name, on albscope's stacks, load balancers and target groups.
pub const CLUSTER: &str = "albscope.dev/cluster";
/// The tag with the group's name, on albscope's stacks, load balancers and target groups.
pub const GROUP: &str = "albscope.dev/group";
/// The tag with the Ingress's `namespace/name`, on albscope's target groups.
pub const INGRESS: &str = "albscope.dev/ingress";
/// The tags with the Service's name and with its port as the Ingress refers to it, on albscope's target groups.
pub const SERVICE: &str = "albscope.dev/service";
pub const PORT: &str = "albscope.dev/port";
/// The tag that says how a target group's targets are chosen. See [`targets_value`].
pub const TARGETS: &str = "albscope.dev/targets";
/// The tag that distinguishes two clusters with the same name.
pub const CLUSTER_UID: &str = "albscope.dev/cluster-uid";
/// The tag with a digest of the settings that are impossible or costly to read back from AWS.
pub const DIGEST: &str = "albscope.dev/digest";
/// The tag on the rule that implements `spec.defaultBackend`.
pub const DEFAULT_BACKEND: &str = "albscope.dev/default-backend";
/// The tag on a rule that became a deny rule: a digest of the hosts that it served, which its Ingress still owns.
pub const SERVED: &str = "albscope.dev/served";
pub const PREFIX: &str = "albscope.dev/";

const LBC_CLUSTER: [&str; 2] = ["elbv2.k8s.aws/cluster", "ingress.k8s.aws/cluster"];
const LBC_GROUP: &str = "ingress.k8s.aws/stack";
const LBC_RESOURCE: &str = "ingress.k8s.aws/resource";

const GATEWAY_GROUP: &str = "gateway.k8s.aws.alb/stack";
const GATEWAY_RESOURCE: &str = "gateway.k8s.aws.alb/resource";

const AUTO_MODE_CLUSTER: &str = "eks:eks-cluster-name";
const AUTO_MODE_GROUP: &str = "ingress.eks.amazonaws.com/stack";
const AUTO_MODE_RESOURCE: &str = "ingress.eks.amazonaws.com/resource";

const KIAC_CONTROLLER: &str = "kubernetes:application";
const KIAC_CERTIFICATE: &str = "ingress:certificate-arn";
const KIAC_DEDICATED: &str = "ingress:owner";
const STACK_NAME: [&str; 2] = ["aws:cloudformation:stack-name", "StackName"];

/// The cluster and group that a load balancer or stack belongs to, according to its tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ownership {
    pub cluster: String,
    /// The owning group. A KIAC group is named after its stack.
    pub group: GroupId,
}

impl Ownership {
    fn read(tags: &StringMap, stack: Option<&str>) -> Option<Self> {
        let ownership = |owner, cluster: Option<&str>, group: Option<&str>| {
            Some(Self { cluster: cluster?.to_owned(), group: GroupId::named(owner, group?) })
        };
        ownership(Owner::Albscope, first(tags, &[CLUSTER]), first(tags, &[GROUP]))
            .or_else(|| ownership(Owner::Lbc, first(tags, &LBC_CLUSTER), first(tags, &[LBC_GROUP])))
            .or_else(|| {
                let group = GroupId::of_gateway(first(tags, &[GATEWAY_GROUP])?);
                Some(Self { cluster: first(tags, &LBC_CLUSTER)?.to_owned(), group })
            })
            .or_else(|| ownership(Owner::AutoMode, first(tags, &[AUTO_MODE_CLUSTER]), first(tags, &[AUTO_MODE_GROUP])))
            .or_else(|| ownership(Owner::Kiac, kiac_cluster(tags), stack))
    }
}

fn first<'a>(tags: &'a StringMap, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| tags.get(key)).map(String::as_str)
}

/// The cluster in KIAC's tags. Other tools set `kubernetes:application` too, so a custom id needs a certificate tag.
fn kiac_cluster(tags: &StringMap) -> Option<&str> {
    let is_kiacs = tags.get(KIAC_CONTROLLER)? == "kube-ingress-aws-controller"
        || tags.keys().any(|key| key.starts_with(KIAC_CERTIFICATE));
    let mut owned = tags.iter().filter(|(_, value)| *value == "owned");
    let cluster = owned.find_map(|(key, _)| key.strip_prefix("kubernetes.io/cluster/"));
    cluster.or_else(|| first(tags, &["ClusterID"])).filter(|_| is_kiacs)
}

impl LoadBalancer {
    pub fn ownership(&self) -> Option<Ownership> {
        Ownership::read(&self.tags, self.stack_name())
    }

    pub fn stack_name(&self) -> Option<&str> {
        first(&self.tags, &STACK_NAME)
    }
}

impl Stack {
    pub fn ownership(&self) -> Option<Ownership> {
        Ownership::read(&self.tags, Some(&self.name))
    }

    /// The DNS name of the stack's load balancer.
    pub fn address(&self) -> Option<String> {
        self.outputs.get("LoadBalancerDNSName").map(|name| name.to_ascii_lowercase())
    }

    pub fn holds(&self, balancer: &LoadBalancer) -> bool {
        balancer.stack_name() == Some(&self.name) || self.address().as_ref() == Some(&balancer.dns_name)
    }

    /// The `--controller-id` of the KIAC installation that made the stack.
    pub fn kiac_controller_id(&self) -> Option<&str> {
        first(&self.tags, &[KIAC_CONTROLLER])
    }

    /// The Ingress that a KIAC stack is dedicated to, unless the stack is shared.
    pub fn dedicated_to(&self) -> Option<ObjectKey> {
        self.tags.get(KIAC_DEDICATED)?.parse().ok()
    }

    /// The certificates that KIAC has placed on this stack, each with its removal time if it is draining.
    pub fn placed_certificates(&self) -> BTreeMap<&str, Option<Timestamp>> {
        let placed = self.tags.iter().filter_map(|(key, value)| match key.strip_prefix(KIAC_CERTIFICATE)? {
            "" => Some((value.as_str(), None)),
            // Go's zero time, in the year 1, means "in use".
            rest => Some((rest.strip_prefix('/')?, value.parse().ok().filter(|end| *end > Timestamp::UNIX_EPOCH))),
        });
        placed.collect()
    }
}

impl TargetGroup {
    /// The [backend id](backend_id) that the target group was created for.
    pub fn backend(&self) -> Option<String> {
        let tag = |key| self.tags.get(key);
        let albscopes = || Some(format!("{}-{}:{}", tag(INGRESS)?, tag(SERVICE)?, tag(PORT)?));
        albscopes().or_else(|| tag(LBC_RESOURCE).or(tag(GATEWAY_RESOURCE)).or(tag(AUTO_MODE_RESOURCE)).cloned())
    }
}

/// The value of the tag [`TARGETS`].
pub fn targets_value(target_type: TargetType, is_ipv6: bool, node_labels: &StringMap) -> String {
    let family = if is_ipv6 { " ipv6" } else { "" };
    // AWS allows no commas in a tag, and Kubernetes no spaces in a label.
    let labels = node_labels.iter().map(|(key, value)| format!(" {key}={value}")).collect::<String>();
    format!("{target_type}{family}{labels}")
}

/// LBC's id for one Ingress's use of one Service port. Names can contain hyphens, so the id cannot be parsed.
pub fn backend_id(ingress: &ObjectKey, service: &ObjectKey, port: &PortRef) -> String {
    format!("{ingress}-{}:{port}", service.name())
}

/// LBC's id for a route's use of one target port of a Service.
pub fn route_backend_id(gateway: &ObjectKey, route: &ObjectKey, service: &ObjectKey, target: &PortRef) -> String {
    let [route_name, service] = [route, service].map(|key| format!("{}-{}", key.namespace(), key.name()));
    format!("{gateway}:{route_name}:{}-{service}:{target}", route.member_kind())
}
