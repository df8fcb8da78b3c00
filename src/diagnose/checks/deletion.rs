//! Terminating Ingresses whose deletion is stuck, whichever controller they belong to.

use itertools::Itertools;
use jiff::SignedDuration;

use super::class::CLASS_NAME;
use super::controller;
use super::kubectl::annotate;
use crate::diagnose::code::codes;
use crate::diagnose::history::{MemberEvents, events_of};
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::objects::{Ingress, IngressClass};
use crate::model::settings::{read_conditions, support, syntax};
use crate::model::{
    ALB_PREFIX, CLASS_ANNOTATION, Field, LbcChange, LbcFlags, LbcInstallation, Lookup, Member, MemberState, ObjectKey,
    Owner, WebhookRegistration,
};
use crate::text::{quoted, some_of};

codes! {
    CLASS_GONE = "deletion-class-missing" {
        title: "A deletion is stuck because the Ingress's class cannot be resolved",
        meaning: "Removing a finalizer is an update, and LBC's webhook denies every update to an Ingress whose class \
                  does not exist, or that names none while several are the default. That holds for any controller's \
                  Ingress, and for people as well as controllers.",
        remedy: "Give the terminating Ingress the kubernetes.io/ingress.class annotation, or remove its \
                 spec.ingressClassName. Do neither to a live Ingress, which could lose its rules.",
        fragments: ["invalid ingress class", "multiple default IngressClasses found"],
    }
    REFUSED = "deletion-refused-by-webhook" {
        title: "A deletion is stuck because LBC's webhook finds the Ingress invalid",
        meaning: "Removing a finalizer is an update, and on every update the webhook checks the Ingress's conditions \
                  annotations and backends again.",
        remedy: "Remove the invalid annotation or backend from the terminating Ingress.",
        fragments: ["since invalid", "denied the request: failed to parse json", "invalid memory address"],
    }
    PROTECTED = "deletion-protected" {
        title: "A deletion is stuck on deletion protection",
        meaning: "LBC fails the whole group while a terminating member's load-balancer-attributes turn deletion \
                  protection on, or cannot be parsed. It sends that member no Event.",
        remedy: "Edit the terminating Ingress's load-balancer-attributes to say deletion_protection.enabled=false.",
        fragments: ["deletion_protection is enabled", "failed to parse stringMap", "strconv.ParseBool"],
    }
    BEHIND_SIBLING = "deletion-behind-sibling" {
        title: "A deletion waits for its blocked group",
        meaning: "LBC lets go of a deleted member only after a pass over the whole group succeeds. Until then the \
                  member's rules keep serving.",
        remedy: "Fix what blocks the group. Do not strip the finalizer: that can leave AWS resources behind.",
    }
    CONTROLLER_DOWN = "deletion-controller-down" {
        title: "A deletion is stuck because LBC is not running",
        meaning: "Only LBC removes its finalizer, once it has cleaned up in AWS.",
        remedy: "Bring LBC back. Do not strip the finalizer: that leaves the load balancer behind.",
    }
    WEBHOOK_DOWN = "deletion-webhook-down" {
        title: "A deletion is stuck because LBC's webhook cannot be called",
        meaning: "Removing a finalizer is an update, and the API server refuses updates to Ingresses while the \
                  webhook is unreachable or its certificate authority has expired.",
        remedy: "Repair the webhook. If LBC was uninstalled, delete its leftover webhook configuration.",
        fragments: ["failed calling webhook"],
    }
    SLOW = "deletion-slow" {
        title: "A deletion has lasted minutes, for no visible reason",
        meaning: "The Ingress still holds a finalizer. Its owner may be failing to clean up, and a terminating \
                  Ingress gets no Events from LBC.",
        remedy: "Read the log of the controller that owns the finalizer.",
    }
}

/// Tearing down a load balancer and its security groups takes a few minutes.
const USUAL_DELETION: SignedDuration = SignedDuration::from_mins(5);

/// Returns what blocks each terminating member's deletion, not counting the other members' findings.
pub fn own_obstacles(cx: &CheckContext<'_>) -> Vec<Finding> {
    let obstacles = |member: &Member| {
        let held_by_lbc = cx.group.id.owner.runs_lbc() && member.claimed;
        let of_lbc = held_by_lbc.then(|| [protection(cx, member.ingress()), outage(cx, member.key())]);
        let denial = cx.controllers.lbc().iter().find_map(|lbc| at_webhook(cx, lbc, member.ingress()));
        of_lbc.into_iter().flatten().chain([denial]).flatten().collect_vec()
    };
    terminating(cx).flat_map(obstacles).collect()
}

/// Returns findings for deletions that wait behind a blocker in `findings`, or are slow for no known reason.
pub fn waiting(cx: &CheckContext<'_>, findings: &[Finding]) -> Vec<Finding> {
    let fails_pass = |finding: &&Finding| finding.effect.blocks() || finding.code == PROTECTED;
    let blockers = findings.iter().filter(fails_pass).unique_by(|finding| &finding.culprit).take(10).collect_vec();
    let stuck = findings.iter().filter(|finding| finding.effect == Impact::BlocksDeletion);
    let stuck: std::collections::BTreeSet<_> = stuck.filter_map(|finding| finding.culprit.as_ref()).collect();
    let wait = |member: &Member| {
        let others = blockers.iter().filter(|finding| finding.culprit.as_ref() != Some(member.key())).collect_vec();
        if cx.group.id.owner.runs_lbc() && member.claimed && !others.is_empty() {
            Some(behind(member.key(), others.iter().filter_map(|finding| finding.culprit.clone()).collect()))
        } else if stuck.contains(member.key()) {
            None
        } else {
            slow(cx, member)
        }
    };
    terminating(cx).filter_map(wait).collect()
}

fn terminating<'a>(cx: &CheckContext<'a>) -> impl Iterator<Item = &'a Member> + use<'a> {
    let is_held = |member: &&Member| !member.metadata().finalizers.is_empty();
    cx.group.members.iter().filter(|member| member.state == MemberState::Terminating).filter(is_held)
}

fn stuck(code: Code, ingress: &ObjectKey, field: Field, why: impl std::fmt::Display) -> Finding {
    Finding::new(code, Impact::BlocksDeletion, format!("Cannot finish deleting: {why}")).blame(ingress, field)
}

pub(super) const FINALIZERS: Field = Field::At("metadata.finalizers");

fn protection(cx: &CheckContext<'_>, ingress: &Ingress) -> Option<Finding> {
    const NAME: &str = "load-balancer-attributes";
    let key = format!("{ALB_PREFIX}{NAME}");
    let enabled = syntax::map(ingress.metadata.annotation(&key)?, cx.flags.version).and_then(|attributes| {
        attributes.get(support::DELETION_PROTECTION).map_or(Ok(false), |value| syntax::boolean(value))
    });
    let why = match enabled {
        Ok(false) => return None,
        Ok(true) => "deletion protection is on".to_owned(),
        Err(problem) => format!("LBC looks for deletion protection in {NAME}, where {}", problem.what),
    };
    let siblings = if cx.group.active().next().is_some() { ", which blocks the whole group" } else { "" };
    let command = annotate(ingress.key(), format_args!("{key}=deletion_protection.enabled=false"));
    let fix = format!("If it is meant to go, switch protection off: {command} --overwrite");
    Some(stuck(PROTECTED, ingress.key(), Field::alb(NAME), format_args!("{why}{siblings}")).fix(fix))
}

fn outage(cx: &CheckContext<'_>, ingress: &ObjectKey) -> Option<Finding> {
    let cause = controller::outage_finding(cx.lbc.outage.as_ref()?);
    Some(stuck(CONTROLLER_DOWN, ingress, FINALIZERS, cause.message).fix(cause.fix))
}

fn at_webhook(cx: &CheckContext<'_>, lbc: &LbcInstallation, ingress: &Ingress) -> Option<Finding> {
    let is_certain = match &lbc.admission {
        WebhookRegistration::Absent => return None,
        // These owners' groups are no sign that LBC is installed.
        WebhookRegistration::Unknown
            if matches!(cx.group.id.owner, Owner::Albscope | Owner::AutoMode) && lbc.deployment.is_none() =>
        {
            return None;
        }
        WebhookRegistration::Unknown => false,
        WebhookRegistration::Registered(webhook) => {
            let selects = webhook.selects(ingress, cx.world);
            if selects == Some(false) || (webhook.fault.is_some() && !webhook.fails_closed) {
                return None;
            }
            if let Some(cause) = controller::webhook_finding(webhook) {
                return Some(stuck(WEBHOOK_DOWN, ingress.key(), FINALIZERS, cause.message).fix(cause.fix));
            }
            selects.is_some()
        }
    };
    let denies = if is_certain { "LBC's webhook denies" } else { "LBC's webhook likely denies" };
    denial(cx, lbc, ingress, &format!("{denies} the removal of its finalizer"))
}

/// Predicts whether LBC's webhook denies the finalizer's removal, by repeating its checks in the same order.
fn denial(cx: &CheckContext<'_>, lbc: &LbcInstallation, ingress: &Ingress, denies: &str) -> Option<Finding> {
    if !lbc.flags.has(LbcChange::WebhookResolvesClass) {
        return invalid_path(ingress, &lbc.flags, denies);
    }
    let default_classes = &cx.controllers.default_classes;
    let flag = lbc.flags.ingress_class.as_str();
    let unresolved = |why: String, substitute: &str| {
        let command = annotate(ingress.key(), format_args!("{CLASS_ANNOTATION}={substitute}"));
        let finding = stuck(CLASS_GONE, ingress.key(), CLASS_NAME, format_args!("{why}, so {denies}"));
        Some(finding.fix(format!("Name a class in the annotation, which the webhook does not look up: {command}")))
    };
    let named = ingress.spec.ingress_class_name.as_deref().map(ObjectKey::global);
    let is_lbcs = match (ingress.metadata.annotation(CLASS_ANNOTATION), named.as_ref().or(default_classes.first())) {
        (Some(class), _) => lbc.flags.is_own_class(class),
        (None, _) if named.is_none() && default_classes.len() > 1 => {
            let classes = some_of(default_classes);
            return unresolved(format!("it names no class and several are the default ({classes})"), "none");
        }
        (None, None) => flag.is_empty(),
        (None, Some(class)) => match cx.world.get::<IngressClass>(class) {
            Lookup::Found(class) => class.owner() == Owner::Lbc,
            Lookup::Unknown(_) if !event_says_missing(cx, ingress, class) => cx.group.id.owner == Owner::Lbc,
            Lookup::Missing | Lookup::Unknown(_) => {
                // Suggest another name than LBC's own class: the webhook checks that one further, and may deny it.
                let substitute = if class.name() == flag { "none" } else { class.name() };
                return unresolved(format!("IngressClass {} no longer exists", quoted(class.name())), substitute);
            }
        },
    };
    invalid_path(ingress, &lbc.flags, denies).filter(|_| is_lbcs)
}

/// Whether LBC's Event says that the IngressClass is missing. For users who cannot read IngressClasses.
fn event_says_missing(cx: &CheckContext<'_>, ingress: &Ingress, class: &ObjectKey) -> bool {
    let events = MemberEvents::new(events_of(ingress, cx.world));
    events.class_error().is_some_and(|report| report.error().contains(&format!("k8s.io \"{class}\" not found")))
}

fn invalid_path(ingress: &Ingress, flags: &LbcFlags, denies: &str) -> Option<Finding> {
    if !flags.has(LbcChange::WebhookChecksConditions) {
        return None;
    }
    if !flags.has(LbcChange::WebhookAcceptsBareRule)
        && let Some(rule) = ingress.spec.rules.iter().position(|rule| rule.http.is_none())
    {
        let finding =
            stuck(REFUSED, ingress.key(), Field::Host { rule }, format_args!("a rule has no http, so {denies}"));
        return Some(finding.fix("Remove that rule from the terminating Ingress."));
    }
    let mut checked = std::collections::HashSet::new();
    ingress.paths().find_map(|(rule, path, _, entry)| {
        let Some(service) = &entry.backend.service else {
            let why = format_args!("a path has no Service as its backend, so {denies}");
            let finding = stuck(REFUSED, ingress.key(), Field::Backend { rule, path }, why);
            return Some(finding.fix("Remove that path from the terminating Ingress."));
        };
        let name = checked.insert(&service.name).then(|| format!("conditions.{}", service.name))?;
        let problem = read_conditions(ingress.metadata.alb_annotation(&name)?, flags.version).err()?;
        let fix = format!("Remove the annotation: {}", annotate(ingress.key(), format_args!("{ALB_PREFIX}{name}-")));
        let why = format!("{name} is invalid ({}), so {denies}", problem.what);
        Some(stuck(REFUSED, ingress.key(), Field::alb(name), why).fix(fix))
    })
}

fn behind(ingress: &ObjectKey, culprits: Vec<ObjectKey>) -> Finding {
    if culprits.is_empty() {
        return stuck(BEHIND_SIBLING, ingress, FINALIZERS, "its group is blocked, and its rules keep serving");
    }
    let names = some_of(&culprits);
    let why = format_args!("its group is blocked by {names}, and its rules keep serving");
    let fix = format!(
        "Fix {names}; LBC then finishes this deletion. Stripping the finalizer can leave AWS resources behind."
    );
    stuck(BEHIND_SIBLING, ingress, FINALIZERS, why).fix(fix).related(culprits)
}

pub(super) fn slow(cx: &CheckContext<'_>, member: &Member) -> Option<Finding> {
    let deleted = member.metadata().deleted?;
    cx.world.has_passed(deleted.checked_add(USUAL_DELETION).ok()?).then(|| {
        let message = format!("Deleted at {deleted:.0} and still held by {}", some_of(&member.metadata().finalizers));
        Finding::new(SLOW, Impact::BlocksDeletion, message).blame(member.key(), FINALIZERS).severity(Severity::Warning)
    })
}
