//! Selectors that match no pod, and the labels that come nearest.

use std::cmp::Reverse;

use super::Backend;
use super::endpoints::{Cause, CauseWeight};
use crate::diagnose::CheckContext;
use crate::diagnose::hops::HopKind;
use crate::model::objects::{DaemonSet, Deployment, Service, StatefulSet, StringMap};
use crate::model::{Field, Kind, Origin, WorkloadRef, placeholder, selector_text};
use crate::text::clip;

/// The likeness, in percent, from which labels count as the ones that the selector was meant to match.
const NEAR: u32 = 50;

/// A workload or a pod that the selector may have been meant for.
struct Candidate<'a> {
    name: String,
    labels: &'a StringMap,
    likeness: u32,
}

pub(super) fn origin(backend: &Backend<'_>) -> Origin {
    Origin::new(Kind::Service, backend.key(), Field::At("spec.selector"))
}

pub(super) fn cause(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Cause {
    let (selector, namespace) = (&backend.service.spec.selector, backend.key().namespace());
    let subject = if backend.pods.is_ok() { "pod" } else { "workload" };
    let what = format!("its selector {} matches no {subject}", shown(selector));
    let deploy = format!("Deploy the workload in namespace {namespace}, or correct the Service's spec.selector.");
    let (what, fix, weight) = match nearest(cx, backend) {
        Some(near) if near.likeness >= NEAR => {
            (format!("{what}; {}", compared(&near, selector)), correction(&near, selector), CauseWeight::Fault)
        }
        Some(far) => {
            let what = format!("{what}; the nearest is {}", compared(&far, selector).replacen(" has ", ", with ", 1));
            (what, deploy, CauseWeight::MayBeIntended)
        }
        None => (what, deploy, CauseWeight::MayBeIntended),
    };
    Cause { what, fix, hop: HopKind::Service, origin: Some(origin(backend)), weight }
}

/// The comparison and the fix, if there is a workload with the Service's name.
pub(super) fn misses_namesake(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<(String, String)> {
    let selector = &backend.service.spec.selector;
    let workload = namesake(cx, backend).filter(|workload| !workload.1.pod_labels().is_empty())?;
    if selector.values().chain(workload.1.pod_labels().values()).any(|value| placeholder(value).is_some()) {
        return None;
    }
    let near = Candidate { name: workload.to_string(), labels: workload.1.pod_labels(), likeness: NEAR };
    let what = format!("its selector is {}, and {}", shown(selector), compared(&near, selector));
    Some((what, correction(&near, selector)))
}

fn namesake<'a>(cx: &CheckContext<'a>, backend: &Backend<'_>) -> Option<WorkloadRef<'a>> {
    let (world, key) = (cx.world, backend.key());
    let deployment = world.get::<Deployment>(key).found().map(|found| WorkloadRef(Kind::Deployment, found));
    deployment
        .or_else(|| world.get::<StatefulSet>(key).found().map(|found| WorkloadRef(Kind::StatefulSet, found)))
        .or_else(|| world.get::<DaemonSet>(key).found().map(|found| WorkloadRef(Kind::DaemonSet, found)))
}

fn nearest<'a>(cx: &CheckContext<'a>, backend: &Backend<'_>) -> Option<Candidate<'a>> {
    let (selector, service) = (&backend.service.spec.selector, backend.key());
    // Advice to select another Service's pods would send this site's requests to another application.
    let is_taken = |WorkloadRef(_, workload): &WorkloadRef<'_>| {
        let other = cx.world.get::<Service>(&workload.metadata.key).found().filter(|it| it.metadata.key != *service);
        other.is_some_and(|other| {
            other.spec.selector.iter().all(|(key, value)| workload.pod_labels().get(key) == Some(value))
        })
    };
    let workloads = cx.world.workloads(service.namespace(), &StringMap::new()).into_iter().chain(namesake(cx, backend));
    let scored = workloads.map(|workload| {
        let bonus = if workload.1.metadata.key == *service { NEAR } else { 0 };
        (likeness(selector, workload.1.pod_labels()) + bonus, workload)
    });
    let best = scored.min_by_key(|(likeness, _)| Reverse(*likeness)).map(|(likeness, workload)| {
        let likeness = if is_taken(&workload) { likeness.min(NEAR - 1) } else { likeness };
        Candidate { name: workload.to_string(), labels: workload.1.pod_labels(), likeness }
    });
    // Without a workload that has a label in common, the pods may be bare or belong to a custom resource.
    best.filter(|best| best.likeness > 0).or_else(|| {
        let pods = selector.keys().take(2).flat_map(|key| cx.world.pods_with_key(service.namespace(), key));
        let pod = pods.min_by_key(|pod| Reverse(likeness(selector, &pod.metadata.labels)))?;
        let (name, labels) = (format!("pod {}", pod.metadata.key), &pod.metadata.labels);
        Some(Candidate { name, labels, likeness: likeness(selector, labels) })
    })
}

/// How much of the selector the labels meet, in percent. A similar value counts, and so does the value under another key.
fn likeness(selector: &StringMap, labels: &StringMap) -> u32 {
    let met = selector.iter().take(10).map(|(key, wanted)| match labels.get(key) {
        Some(value) => strsim::normalized_damerau_levenshtein(&clip(value, 63), &clip(wanted, 63)).max(0.1),
        None if labels.values().any(|value| value == wanted) => 0.7,
        None => 0.0,
    });
    (100.0 * met.sum::<f64>() / selector.len().clamp(1, 10) as f64) as u32
}

/// The candidate's labels that correspond to the selector's, or else all of them.
fn counterpart(candidate: &Candidate<'_>, selector: &StringMap) -> StringMap {
    let corresponds = |(key, value): &(&String, &String)| {
        selector.contains_key(key) || selector.values().any(|wanted| wanted == *value)
    };
    let is_stable = |(key, _): &(&String, &String)| !key.ends_with("-hash");
    let some = candidate.labels.iter().filter(corresponds).count() > 0;
    let labels = candidate.labels.iter().filter(|label| if some { corresponds(label) } else { is_stable(label) });
    labels.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn compared(candidate: &Candidate<'_>, selector: &StringMap) -> String {
    format!("{} has {}", candidate.name, shown(&counterpart(candidate, selector)))
}

fn correction(candidate: &Candidate<'_>, selector: &StringMap) -> String {
    let labels = shown(&counterpart(candidate, selector));
    format!("If {} is meant, set the Service's spec.selector to {labels}.", candidate.name)
}

fn shown(labels: &StringMap) -> String {
    clip(&selector_text(labels), 300).into_owned()
}
