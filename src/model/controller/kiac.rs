//! kube-ingress-aws-controller's Deployment and command line.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::{ContainerArgs, ControllerOutage, image_parts, pod_outage};
use crate::model::aws::{Certificate, Stack};
use crate::model::objects::{Container, Deployment, Ingress};
use crate::model::{ALB_PREFIX, CLASS_ANNOTATION, ObjectKey};

pub const KIAC_NAME: &str = "kube-ingress-aws-controller";
/// KIAC's limit on certificates per load balancer. It refuses to start with more, whatever the account's quota.
const MAX_CERTIFICATES: usize = 24;

/// One installation of KIAC.
#[derive(Clone, Debug, PartialEq)]
pub struct KiacInstallation {
    pub deployment: Option<ObjectKey>,
    pub outage: Option<ControllerOutage>,
    pub cluster_id: Option<String>,
    /// The id with which KIAC tags its stacks. `None` if it is unknown.
    pub controller_id: Option<String>,
    pub filter: KiacClassFilter,
    pub local_domain: Option<String>,
    pub polling_interval: SignedDuration,
    /// The age that a new load balancer must reach before KIAC publishes its address.
    pub min_balancer_age: SignedDuration,
    /// Whether an Ingress gets an NLB unless it asks for an ALB.
    pub defaults_to_nlb: bool,
    pub defaults_to_dualstack: bool,
    /// The most certificates that KIAC puts on one load balancer.
    pub max_certificates: usize,
    pub blacklist: BTreeSet<String>,
    /// Whether KIAC filters certificates by a tag. albscope does not read certificates' tags.
    pub filters_certificates: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum KiacClassFilter {
    /// No filter is set, so KIAC claims every Ingress.
    Absent,
    Classes(Vec<String>),
    Unknown,
}

impl KiacInstallation {
    /// The defaults for an installation whose Deployment cannot be seen.
    pub const UNSEEN: Self = Self {
        deployment: None,
        outage: None,
        cluster_id: None,
        controller_id: None,
        filter: KiacClassFilter::Unknown,
        local_domain: None,
        polling_interval: SignedDuration::from_secs(30),
        min_balancer_age: SignedDuration::from_mins(6),
        defaults_to_nlb: false,
        defaults_to_dualstack: false,
        max_certificates: MAX_CERTIFICATES,
        blacklist: BTreeSet::new(),
        filters_certificates: false,
    };

    /// Reads KIAC's configuration from a Deployment. `None` if the Deployment is not KIAC's.
    pub(super) fn read(deployment: &Deployment) -> Option<Self> {
        let container = deployment.spec.template.spec.containers.iter().find(|container| is_kiac(container))?;
        let args = ContainerArgs::new(container.command.iter().chain(&container.args).map(String::as_str));
        let filter = match args.text("ingress-class-filter") {
            None if args.has("ingress-class-filter") => KiacClassFilter::Unknown,
            None | Some("") => KiacClassFilter::Absent,
            Some(classes) => KiacClassFilter::Classes(classes.split(',').map(Into::into).collect()),
        };
        let interval = args.text("polling-interval").or(container.polling_interval.as_deref());
        let interval = interval.and_then(duration).filter(SignedDuration::is_positive);
        let min_age = args.text("min-load-balancer-age").and_then(duration);
        let max = args.text("max-certs-alb").and_then(|text| text.parse().ok()).unwrap_or(MAX_CERTIFICATES);
        Some(Self {
            deployment: Some(deployment.metadata.key.clone()),
            outage: pod_outage(deployment),
            cluster_id: args.given("cluster-id"),
            controller_id: if args.has("controller-id") { args.given("controller-id") } else { Some(KIAC_NAME.into()) },
            filter,
            local_domain: args.given("cluster-local-domain"),
            polling_interval: interval.unwrap_or(Self::UNSEEN.polling_interval),
            min_balancer_age: min_age.unwrap_or(Self::UNSEEN.min_balancer_age),
            defaults_to_nlb: args.text("load-balancer-type") == Some("network"),
            defaults_to_dualstack: args.text("ip-addr-type") == Some("dualstack"),
            max_certificates: if args.switch("disable-sni-support", false) { 1 } else { max.min(MAX_CERTIFICATES) },
            // The flag is repeated for each ARN: KIAC does not split a value at commas.
            blacklist: args.values("blacklist-certificate-arns").map(Into::into).collect(),
            filters_certificates: args.has("cert-filter-tag"),
        })
    }

    /// Whether KIAC's filter matches the Ingress's class name, if the filter is known. KIAC never reads IngressClasses.
    pub fn claims(&self, ingress: &Ingress) -> Option<bool> {
        let named = ingress.spec.ingress_class_name.as_deref().filter(|name| !name.is_empty());
        let class = named.or(ingress.metadata.annotation(CLASS_ANNOTATION)).unwrap_or_default();
        match &self.filter {
            KiacClassFilter::Absent => Some(true),
            KiacClassFilter::Classes(classes) => Some(classes.iter().any(|listed| listed == class)),
            KiacClassFilter::Unknown => None,
        }
    }

    /// Whether an Ingress whose IngressClass cannot be resolved is more likely KIAC's than another controller's.
    pub fn is_likely_owner(&self, ingress: &Ingress) -> bool {
        let mut annotations = ingress.metadata.annotations.keys().filter_map(|key| key.strip_prefix(ALB_PREFIX));
        let class = ingress.spec.ingress_class_name.as_deref().unwrap_or_default();
        match self.filter {
            KiacClassFilter::Classes(_) => true,
            // KIAC reads this one of LBC's annotations too.
            KiacClassFilter::Absent => {
                annotations.all(|name| name == "ip-address-type") && class != "alb" && !class.starts_with("albscope")
            }
            KiacClassFilter::Unknown => false,
        }
    }

    /// Whether the Ingress is meant to get a load balancer from KIAC. One with only cluster-local hosts is not.
    pub fn is_expected_to_serve(&self, ingress: &Ingress) -> bool {
        let is_unserved = self.filter == KiacClassFilter::Absent && ingress.address().is_none();
        match ingress.rule_hosts().next() {
            Some(_) => ingress.rule_hosts().any(|host| self.serves(host)),
            None => is_unserved || matches!(self.filter, KiacClassFilter::Classes(_)),
        }
    }

    /// Whether the stack has this installation's id, as far as that is known. KIAC ignores every other stack.
    pub fn manages(&self, stack: &Stack) -> bool {
        self.controller_id.as_deref().is_none_or(|id| stack.kiac_controller_id() == Some(id))
    }

    /// Whether KIAC discovers the certificate. KIAC passes no key types to ACM, and so lists only the default types.
    pub fn sees(&self, certificate: &Certificate) -> bool {
        // ACM writes a hyphen in some answers, and an underscore in others.
        matches!(certificate.key_type.replace('-', "_").as_str(), "RSA_1024" | "RSA_2048")
            && !self.blacklist.contains(&certificate.arn)
    }

    /// Whether KIAC puts this host on a load balancer. It skips cluster-local hosts.
    pub fn serves(&self, host: &str) -> bool {
        self.local_domain.as_ref().is_none_or(|local| !host.ends_with(local))
    }
}

/// Parses one of Go's durations, of which only zero needs no unit.
fn duration(text: &str) -> Option<SignedDuration> {
    if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() }
}

/// Whether the container runs KIAC. If the image is renamed, a required flag that only KIAC has identifies it.
pub(super) fn is_kiac(container: &Container) -> bool {
    image_parts(&container.image).0 == KIAC_NAME
        || container.args.iter().any(|arg| arg.starts_with("--target-access-mode"))
}
