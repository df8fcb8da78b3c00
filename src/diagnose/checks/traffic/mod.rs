//! Faults between a rule and its pods. The group reconciles, and requests still fail.

mod backend;
pub mod bindings;
pub mod endpoints;
pub mod gates;
pub mod health;
pub mod pods;
pub mod policies;
pub mod ports;
pub mod registration;
mod selector;
pub mod targets;

use std::cell::LazyCell;

pub use self::backend::{Backend, BackendResolver};
pub use self::bindings::standalone as standalone_bindings;
use super::{manifests, network};
use crate::diagnose::{CheckContext, Finding};
use crate::model::Owner;

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    if cx.group.id.owner == Owner::Other || cx.world.is_loading() {
        return;
    }
    let resolver = BackendResolver::new(cx);
    let backends = resolver.all();
    findings.extend(backends.iter().flat_map(|backend| check_backend(cx, backend)));
    findings.extend(gates::missing(cx, &backends));
    findings.extend(targets::unowned(cx, &resolver));
    findings.extend(bindings::of_named_target_groups(cx));
    manifests::drop_unchecked(cx, findings);
}

/// A sign that health checks fail, which does not say why.
struct Symptom {
    finding: Finding,
    /// AWS's reason code, such as `Target.Timeout`, and its description.
    reason: String,
}

/// The findings about one backend. What is only suspicious on its own becomes the cause of a symptom.
pub fn check_backend(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Vec<Finding> {
    let empty = endpoints::check(cx, backend).or_else(|| ports::unknown_name(backend));
    let empty = empty.or_else(|| registration::check(cx, backend));
    let binding = bindings::check(cx, backend);
    let is_explained = empty.iter().chain(&binding).any(Finding::breaks_hop) || backend.has_no_endpoint();
    let mut findings = Vec::from_iter(empty.into_iter().chain(binding).chain(gates::orphaned(cx, backend)));

    let stuck = gates::stuck(cx, backend).filter(|_| findings.iter().all(|it| it.code != gates::GATE_ORPHANED));
    let unhealthy = targets::unhealthy(cx, backend).filter(|_| !is_explained);
    let (mut closed, mut misconfigured) = (None, None);
    if stuck.is_some() || !backend.has_healthy_target() {
        closed = policies::check(cx, backend);
        misconfigured = ports::undeclared(backend).or_else(|| health::mismatch(backend));
    }
    // It reads every member, so only a timeout asks.
    let unmanaged = LazyCell::new(|| network::unmanaged_backend_rules(cx));
    for Symptom { mut finding, reason } in stuck.into_iter().chain(unhealthy) {
        let cause = match reason.split(':').next() {
            Some("Target.Timeout") => closed.as_ref().or_else(|| unmanaged.as_ref()).or(misconfigured.as_ref()),
            Some("Target.ResponseCodeMismatch" | "Target.FailedHealthChecks") => misconfigured.as_ref(),
            _ => None,
        };
        if let Some(cause) = cause {
            finding.message += &format!(". {}", cause.message);
            (finding.fix, finding.origin) = (cause.fix.clone(), cause.origin.clone());
        }
        findings.push(finding);
    }
    findings.extend(closed.into_iter().chain(misconfigured));
    findings
}
