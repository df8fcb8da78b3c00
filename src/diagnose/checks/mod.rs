//! The checks, a file per family.

pub(super) mod actions;
mod addresses;
mod auth;
mod backends;
mod capacity;
mod certificates;
pub(super) mod class;
pub(super) mod conflicts;
pub(super) mod controller;
pub(super) mod deletion;
pub(super) mod drift;
pub(super) mod events;
pub(super) mod gateway;
pub mod hazards;
pub(super) mod kiac;
mod kubectl;
mod listeners;
pub(super) mod managed;
mod manifests;
pub(super) mod network;
mod nginx;
pub(super) mod orphans;
mod quotas;
pub(super) mod reach;
mod redirects;
mod refusals;
mod routes;
mod shadows;
mod size;
mod spelling;
pub(super) mod stacks;
pub(super) mod traffic;
pub(super) mod unclaimed;
mod values;
pub(super) mod versions;

pub use self::refusals::aws_accepts;
use super::{CheckContext, Code, Finding};

/// The most related Ingresses that a finding lists. Without a bound, a large group's findings grow quadratically.
const MOST_RELATED: usize = 100;

/// The data that a family of checks relies on, which decides whether the webhook may deny a write over it.
enum CheckBasis {
    Manifests,
    /// The manifests and the account's quotas, which may be assumed.
    Quotas,
    /// Data that may be stale, such as a poll of AWS or the controller's past Events.
    Other,
}

const FAMILIES: &[(&[Code], CheckBasis)] = &[
    (class::CODES, CheckBasis::Manifests),
    (manifests::CODES, CheckBasis::Other),
    (unclaimed::CODES, CheckBasis::Other),
    (versions::CODES, CheckBasis::Other),
    (size::CODES, CheckBasis::Manifests),
    (values::CODES, CheckBasis::Manifests),
    (conflicts::CODES, CheckBasis::Manifests),
    (listeners::CODES, CheckBasis::Manifests),
    (routes::CODES, CheckBasis::Manifests),
    (backends::CODES, CheckBasis::Manifests),
    (auth::CODES, CheckBasis::Manifests),
    (gateway::controller::CODES, CheckBasis::Other),
    (gateway::parents::CODES, CheckBasis::Other),
    (gateway::rules::CODES, CheckBasis::Other),
    (gateway::ignored::CODES, CheckBasis::Other),
    (gateway::deletion::CODES, CheckBasis::Other),
    (refusals::CODES, CheckBasis::Manifests),
    (quotas::CODES, CheckBasis::Quotas),
    (shadows::CODES, CheckBasis::Other),
    (redirects::CODES, CheckBasis::Other),
    (nginx::CODES, CheckBasis::Other),
    (spelling::CODES, CheckBasis::Other),
    (addresses::CODES, CheckBasis::Other),
    (certificates::CODES, CheckBasis::Other),
    (capacity::CODES, CheckBasis::Other),
    (managed::limits::CODES, CheckBasis::Manifests),
    (managed::holds::CODES, CheckBasis::Other),
    (managed::errors::CODES, CheckBasis::Other),
    (managed::moves::CODES, CheckBasis::Other),
    (managed::named_groups::CODES, CheckBasis::Other),
    (actions::CODES, CheckBasis::Other),
    (stacks::CODES, CheckBasis::Other),
    (kiac::installation::CODES, CheckBasis::Other),
    (kiac::ingresses::CODES, CheckBasis::Other),
    (drift::CODES, CheckBasis::Other),
    (network::CODES, CheckBasis::Other),
    (traffic::endpoints::CODES, CheckBasis::Other),
    (traffic::ports::CODES, CheckBasis::Other),
    (traffic::registration::CODES, CheckBasis::Other),
    (traffic::bindings::CODES, CheckBasis::Other),
    (traffic::policies::CODES, CheckBasis::Other),
    (traffic::health::CODES, CheckBasis::Other),
    (traffic::gates::CODES, CheckBasis::Other),
    (traffic::targets::CODES, CheckBasis::Other),
    (hazards::CODES, CheckBasis::Other),
    (orphans::CODES, CheckBasis::Other),
    (deletion::CODES, CheckBasis::Other),
    (controller::CODES, CheckBasis::Other),
    (events::CODES, CheckBasis::Other),
];

pub(super) fn all_codes() -> impl Iterator<Item = Code> {
    FAMILIES.iter().flat_map(|(codes, _)| codes.iter().copied())
}

/// Runs the checks on the members' manifests.
pub(super) fn configuration(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if cx.group.id.is_gateway() {
        return gateway::configuration(cx, findings);
    }
    let checks = [
        size::check,
        values::check,
        listeners::check,
        routes::check,
        backends::check,
        auth::check,
        refusals::check,
        quotas::check,
        shadows::check,
        redirects::check,
        nginx::check,
        spelling::check,
        versions::check,
        managed::limits::check,
        manifests::check,
        // Last, since in a managed group a held-back member's value cannot win a conflict.
        conflicts::check,
    ];
    for check in checks {
        check(cx, findings);
    }
}

/// Runs the checks on the group's AWS resources. They precede the Event check, which attaches Events to their findings.
pub(super) fn resources(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for check in
        [certificates::check, capacity::check, network::check, stacks::check, kiac::check, manifests::drop_unchecked]
    {
        check(cx, findings);
    }
}

/// Whether the engine holds back the culprit because of this finding. It resolves setting conflicts separately.
pub(super) fn holds_back(finding: &Finding) -> bool {
    finding.effect.blocks() && finding.code != conflicts::SETTING_CONFLICT
}

/// Whether findings with this code follow from the manifests alone, not from polled AWS data, assumed quotas or Events.
pub(super) fn is_certain(code: Code, knows_quotas: bool) -> bool {
    FAMILIES.iter().filter(|(codes, _)| codes.contains(&code)).any(|(_, basis)| match basis {
        CheckBasis::Manifests => true,
        CheckBasis::Quotas => knows_quotas,
        CheckBasis::Other => false,
    })
}

/// Whether findings with this code describe what is deployed, and so say nothing about a change that is not applied.
pub fn describes_live_state(code: Code) -> bool {
    let families = [addresses::CODES, drift::CODES, orphans::CODES, traffic::targets::CODES, traffic::bindings::CODES];
    families.iter().any(|codes| codes.contains(&code)) || code == certificates::UNUSED
}

/// Runs the checks on what the group's ALBs serve now. They run last, since a blocked group explains much of it.
pub(super) fn service(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for check in [addresses::check, certificates::check_unused, drift::check] {
        check(cx, findings);
    }
}

/// The finding codes that operator actions and hops depend on.
pub mod codes {
    pub use super::actions::ISOLATED;
    pub use super::addresses::{ALB_GONE, LACKS_CERTIFICATE};
    pub use super::auth::AUTH_ON_HTTP;
    pub use super::backends::{EXTERNAL_NAME_BACKEND, SERVICE_PORT_MISSING};
    pub use super::deletion::{CLASS_GONE, REFUSED as DELETION_REFUSED};
    pub use super::drift::RULES_DIFFER;
    pub use super::events::causes::QUOTA as AWS_QUOTA;
    pub use super::gateway::controller::DISABLED as GATEWAYS_DISABLED;
    pub use super::gateway::parents::{
        CLASS_MISSING as GATEWAY_CLASS_MISSING, HOSTNAMES_LOST, LISTENER_DROPPED, NOT_ATTACHED,
    };
    pub use super::gateway::rules::{BACKEND_DROPPED, CONFIGURATION_UNUSABLE};
    pub use super::kiac::ingresses::{ADDRESS_DELAYED, ADDRESS_OF_KIAC};
    pub use super::listeners::SSL_REDIRECT_DROPS_ROUTES;
    pub use super::network::{BACKEND_RULES_UNMANAGED, LISTENER_PORT_CLOSED};
    pub use super::nginx::{NGINX_ANNOTATION, PATH_NOT_A_REGEX};
    pub use super::routes::{BACKEND_NOT_A_SERVICE, SERVICE_MISSING};
    pub use super::shadows::{ROOT_PATH_ONLY, RULE_SHADOWED};
    pub use super::size::TOO_LARGE;
    pub use super::traffic::bindings::BINDING_FAILING;
    pub use super::traffic::endpoints::NO_READY_ENDPOINTS;
    pub use super::traffic::gates::{GATE_STUCK, is_target_gate};
    pub use super::traffic::targets::NO_HEALTHY_TARGET;
    pub use super::values::CONDITION_INVALID;
    pub use super::versions::VERSION_UNMODELLED;
}
