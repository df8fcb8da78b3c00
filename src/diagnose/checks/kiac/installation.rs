//! A KIAC installation that is down, or whose flags give it the wrong Ingresses or stacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::diagnose::checks::{MOST_RELATED, kubectl};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, GroupReport, Impact};
use crate::model::{
    ControllerOutage, Controllers, Field, GroupId, KiacClassFilter, KiacInstallation, Kind, Member, Origin, Owner,
};
use crate::text::some_of;

codes! {
    DOWN = "kiac-down" {
        title: "kube-ingress-aws-controller is not running",
        meaning: "Its Deployment has no ready pod. Load balancers keep serving what they have, but no Ingress gets an \
            address, no certificate is replaced and no failed update is tried again.",
        remedy: "Scale it up, or find out from its log why its pod fails.",
    }
    CLAIMS_OTHERS = "kiac-claims-other-ingresses" {
        title: "KIAC also takes the Ingresses of another controller",
        meaning: "KIAC goes by its class filter alone, and without one takes every Ingress. If it finds a certificate \
            for one, it overwrites the address at every poll, and DNS follows. Its load balancer ignores the owner's \
            annotations, the scheme and authentication included.",
        remedy: "Set KIAC's --ingress-class-filter to the classes that are meant for it.",
    }
    IGNORES_STACK = "kiac-ignores-stack" {
        title: "A stack has another controller id than the KIAC that takes its Ingresses",
        meaning: "KIAC sees only the stacks that are tagged with its --controller-id. It never updates or deletes this \
            one, and gives its Ingresses the address of another.",
        remedy: "Restore the earlier --controller-id, or delete the stack once no DNS record points at it.",
    }
}

const ARGS: Field = Field::At("spec.template.spec.containers");

pub fn check(controllers: &Controllers, reports: &BTreeMap<GroupId, Arc<GroupReport>>) -> Vec<Finding> {
    let members_of = |is_owner: fn(Owner) -> bool| {
        reports.iter().filter(move |(id, _)| is_owner(id.owner)).flat_map(|(_, report)| report.group.active())
    };
    let check = |kiac: &KiacInstallation| match &kiac.outage {
        // A Deployment that was left behind serves no Ingress, and is no outage.
        Some(outage) => members_of(|owner| owner == Owner::Kiac)
            .any(|member| controllers.kiac_for(member.ingress()) == kiac)
            .then(|| down(outage))?,
        None => claims_others(kiac, members_of(Owner::forms_groups)),
    };
    controllers.kiac.iter().filter_map(check).collect()
}

fn down(outage: &ControllerOutage) -> Option<Finding> {
    let (deployment, state, field, fix) = match outage {
        ControllerOutage::ScaledToZero { deployment } => {
            let fix = format!("Scale it up: `{} --replicas=1`.", kubectl::command("scale deployment", deployment));
            (deployment, "is scaled to zero", "spec.replicas", fix)
        }
        ControllerOutage::NoReadyPod { deployment } => {
            let fix =
                format!("Read its log. `{}` shows its state.", kubectl::command("describe deployment", deployment));
            (deployment, "has no ready pod", "status", fix)
        }
        ControllerOutage::LeaseExpired { .. } => return None,
    };
    let finding = Finding::blocking(DOWN, format!("KIAC is not polling: Deployment {deployment} {state}")).fix(fix);
    Some(Finding { origin: Some(Origin::new(Kind::Deployment, deployment, Field::At(field))), ..finding })
}

fn claims_others<'a>(kiac: &KiacInstallation, others: impl Iterator<Item = &'a Member>) -> Option<Finding> {
    let claimed = others.filter(|member| kiac.claims(member.ingress()) == Some(true)).map(Member::key).collect_vec();
    let deployment = kiac.deployment.as_ref().filter(|_| !claimed.is_empty())?;
    let cause = match kiac.filter {
        KiacClassFilter::Absent => "KIAC has no --ingress-class-filter",
        _ => "KIAC's --ingress-class-filter lists another controller's class",
    };
    let message = format!(
        "{cause}, so it also takes {}. It overwrites the address of each one for which it finds a certificate",
        some_of(&claimed)
    );
    let fix = format!("Set --ingress-class-filter on Deployment {deployment} to the classes that are meant for KIAC.");
    let finding = Finding::new(CLAIMS_OTHERS, Impact::Risk, message).fix(fix);
    let finding = finding.related(claimed.into_iter().take(MOST_RELATED).cloned());
    Some(Finding { origin: Some(Origin::new(Kind::Deployment, deployment, ARGS)), ..finding })
}

pub(super) fn ignored_stack(cx: &CheckContext<'_>) -> Option<Finding> {
    let (kiac, stack) = (cx.resources.kiac?, cx.resources.stacks.first()?);
    let (deployment, id) = (kiac.deployment.as_ref()?, kiac.controller_id.as_ref()?);
    if cx.controllers.kiac.iter().any(|kiac| kiac.manages(stack)) {
        return None;
    }
    let tagged = stack.kiac_controller_id()?;
    let message = format!("Stack {} has the controller id {tagged}, and Deployment {deployment} has {id}", stack.name);
    let finding = Finding::new(IGNORES_STACK, Impact::Risk, message);
    Some(Finding { origin: Some(Origin::new(Kind::Deployment, deployment, ARGS)), ..finding })
}
