//! Pod readiness gates: stuck, never to be set, or absent.

use itertools::Itertools;
use jiff::SignedDuration;

use super::super::{MOST_RELATED, kubectl};
use super::{Backend, Symptom, targets};
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::{Namespace, Pod, READINESS_GATE, TargetGroupBinding};
use crate::model::settings::TargetType;
use crate::model::{Lookup, ObjectKey, Owner};
use crate::text::{clip, count, shell_word, some_of};

codes! {
    GATE_STUCK = "readiness-gate-stuck" {
        title: "Pods wait for a readiness gate that does not open",
        meaning: "Their containers are ready, but their targets do not become healthy, so a rollout stands still. It \
            is an error if no pod is ready.",
        remedy: "Act on the reason in the pod's condition: most often the health check is wrong.",
    }
    GATE_ORPHANED = "readiness-gate-orphaned" {
        title: "Pods have a readiness gate that nobody sets",
        meaning: "LBC sets only the gate of a TargetGroupBinding that exists, and none in the format of its first \
            major version. Such a pod never becomes ready.",
        remedy: "Remove the gate from the pod template, and let LBC inject its own.",
    }
    GATE_MISSING = "readiness-gate-missing" {
        title: "Pods behind ip targets have no readiness gate",
        meaning: "A rolling update then stops old pods before the ALB finds the new ones healthy, and some requests \
            get a 502, 503 or 504 meanwhile.",
        remedy: "Label the namespace elbv2.k8s.aws/pod-readiness-gate-inject=enabled, then restart the workload.",
    }
}

const LBC_PREFIX: &str = "target-health.elbv2.k8s.aws/";
/// The prefix that LBC's first major version set, and that later ones only remove while they inject their own.
const LEGACY_PREFIX: &str = "target-health.alb.ingress.k8s.aws/";
/// How long registration and the first health checks may take.
const USUAL_WAIT: SignedDuration = SignedDuration::from_mins(3);

/// Whether a gate stands for the health of the pod's target.
pub fn is_target_gate(gate: &str) -> bool {
    gate == READINESS_GATE || gate.starts_with("target-health.")
}

/// The Namespace label that has the group's controller inject gates.
fn inject_label(cx: &CheckContext<'_>) -> String {
    format!("{}/pod-readiness-gate-inject", cx.flags.params_kind().api().group())
}

fn severity(backend: &Backend<'_>) -> Severity {
    if backend.has_no_endpoint() { Severity::Error } else { Severity::Warning }
}

pub(super) fn stuck(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Symptom> {
    let is_stuck = |pod: &Pod, gate: &str| {
        let since = pod.condition("ContainersReady").and_then(|it| it.last_transition_time).or(pod.metadata.created);
        let has_failed = pod.condition(gate).is_some_and(|it| it.reason.starts_with("Target."));
        has_failed
            || since.and_then(|since| since.checked_add(USUAL_WAIT).ok()).is_none_or(|due| cx.world.has_passed(due))
    };
    let stuck = backend
        .live_pods()
        .filter_map(|pod| Some((pod, pod.closed_gates().find(|gate| is_target_gate(gate) && is_stuck(pod, gate))?)));
    let stuck = stuck.collect_vec();
    let (pod, gate) = *stuck.first()?;
    let condition = pod.condition(gate);
    let reason = condition.map_or_else(
        || "nothing has set it".to_owned(),
        |it| [&it.reason, &it.message].into_iter().filter(|part| !part.is_empty()).join(": "),
    );
    let message = format!(
        "Service {} has {} stuck at the readiness gate {gate}, such as {}: {}",
        backend.key(),
        count(stuck.len(), "pod"),
        pod.metadata.key.name(),
        clip(&reason, 300),
    );
    let advice = match condition {
        Some(_) => targets::advice(&reason),
        None => "Check that the gate's controller runs, and reconciles the Service's targets",
    };
    let fix = format!("{advice}. To see the gate: {}", kubectl::command("describe pod", &pod.metadata.key));
    let finding = backend.finding(GATE_STUCK, Impact::Tolerated, HopKind::Pods, message.trim_end_matches([':', ' ']));
    Some(Symptom { finding: finding.severity(severity(backend)).fix(fix), reason })
}

pub fn orphaned(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    let why_unset = |gate: &str| match gate.strip_prefix(LBC_PREFIX) {
        Some(name) => (cx.world.get::<TargetGroupBinding>(&backend.key().sibling(name)) == Lookup::Missing)
            .then(|| format!("there is no TargetGroupBinding {name}")),
        None => gate.starts_with(LEGACY_PREFIX).then(|| "only LBC v1 set gates of that form".to_owned()),
    };
    let is_unset =
        |pod: &Pod, gate: &str| pod.condition(gate).is_none_or(|it| it.reason.is_empty() && it.status != "True");
    let of_pods = backend.live_pods().flat_map(|pod| {
        let unset = pod.closed_gates().filter(move |gate| is_unset(pod, gate));
        unset.map(move |gate| (format!("Pod {}", pod.metadata.key), gate))
    });
    // Pods that were read are the better evidence, and injection takes a legacy gate off each new pod.
    let templates = backend.descriptions().into_iter().filter(|_| backend.live_pods().next().is_none());
    let of_templates = templates.flat_map(|pod| pod.spec.gates().map(move |gate| (pod.name.clone(), gate)));
    let of_templates =
        of_templates.filter(|(_, gate)| !gate.starts_with(LEGACY_PREFIX) || injects(cx, backend) != Some(true));
    let (holder, gate, why) =
        of_pods.chain(of_templates).find_map(|(holder, gate)| Some((holder, gate, why_unset(gate)?)))?;
    let message = format!("{holder} has the readiness gate {gate}, which nobody sets: {why}");
    let fix = format!(
        "Remove it from the template's spec.readinessGates if it is there, and replace the pods. LBC injects the right \
         gate where the namespace is labelled {}=enabled.",
        inject_label(cx)
    );
    Some(backend.finding(GATE_ORPHANED, Impact::Tolerated, HopKind::Pods, message).severity(severity(backend)).fix(fix))
}

/// Whether LBC injects gates into the Service's new pods. `None` if its Namespace was not read.
fn injects(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<bool> {
    let namespace = cx.world.get::<Namespace>(&ObjectKey::global(backend.key().namespace())).found()?;
    Some(namespace.metadata.label(&inject_label(cx)) == Some("enabled"))
}

/// Whether a backend's pods are ip targets, and known to lack a gate.
pub fn is_ungated(cx: &CheckContext<'_>, backend: &Backend<'_>) -> bool {
    let templates = backend.workloads.iter().map(|workload| &workload.1.spec.template.spec);
    backend.target_type() == Some(TargetType::Ip)
        && !backend.workloads.is_empty()
        && !templates.chain(backend.live_pods().map(|pod| &pod.spec)).any(|spec| spec.gates().any(is_target_gate))
        && (!cx.group.id.owner.runs_lbc() || injects(cx, backend) == Some(false))
}

/// One note for the whole group, since most clusters have many such backends.
pub fn missing(cx: &CheckContext<'_>, backends: &[Backend<'_>]) -> Option<Finding> {
    let ungated = backends.iter().filter(|backend| is_ungated(cx, backend)).collect_vec();
    let first = ungated.first()?;
    let services = some_of(ungated.iter().map(|backend| backend.key()).unique());
    let message =
        format!("The pods of {services} are ip targets without a readiness gate, so a rollout can drop requests");
    let fix = match cx.group.id.owner {
        owner @ (Owner::Lbc | Owner::AutoMode) => format!(
            "Have {owner} inject one into each new pod: kubectl label namespace {} {}=enabled",
            shell_word(first.key().namespace()),
            inject_label(cx)
        ),
        _ => format!("Add {READINESS_GATE} to the pod template's spec.readinessGates."),
    };
    let others = ungated.iter().map(|backend| &backend.member).unique().skip(1).take(MOST_RELATED).cloned();
    let finding = Finding::new(GATE_MISSING, Impact::Risk, message).severity(Severity::Info).fix(fix);
    Some(finding.blame_origin(&first.member, &first.setting("target-type")).related(others))
}
