//! The diagnosis of one group.

use std::cmp::Ordering;

use jiff::Timestamp;

use super::checks::{self, Inspection};
use super::{Effect, Finding, GroupReport, Subject, verdict};
use crate::model::{Blueprint, Controllers, Group, GroupId, ObjectKey, Reader, Reads, Seat, World};

/// What is the same for every group.
pub(super) struct Surroundings<'a> {
    pub world: &'a World,
    pub controllers: &'a Controllers,
    /// The Ingresses caught between several default classes.
    pub unclassifiable: &'a [ObjectKey],
    pub now: Timestamp,
}

pub(super) fn evaluate<'a>(
    id: &GroupId,
    seats: impl Iterator<Item = &'a Seat>,
    around: &Surroundings<'_>,
) -> (GroupReport, Reads) {
    let Surroundings { controllers, unclassifiable, .. } = *around;
    let world = Reader::new(around.world, around.now);
    let mut group = Group { id: id.clone(), members: Vec::new() };
    for seat in seats {
        if let Some((kind, gap)) = &seat.blind_spot {
            world.note_blind_spot(*kind, gap.clone());
        }
        group.members.push(seat.member.clone());
    }
    group.members.sort_by(|a, b| (a.order, a.key()).cmp(&(b.order, b.key())));

    let mut findings = Vec::new();
    checks::class::check(&group, unclassifiable, &mut findings);
    let mut blueprint = Blueprint::default();
    if id.owner.forms_groups() {
        blueprint = Blueprint::of(&group, &controllers.lbc.flags, &world);
        checks::configuration(
            &Inspection { group: &group, blueprint: &blueprint, controllers, world: &world },
            &mut findings,
        );
    }
    tidy(&mut findings, &group);

    let listeners = blueprint.listeners;
    let subject = Subject { group: &group, listeners: &listeners, controllers, world: &world };
    let verdict::Verdict { state, summary, retry, events } = verdict::judge(&subject, &mut findings);
    tidy(&mut findings, &group);
    (GroupReport { group, state, summary, retry, findings, listeners, events }, world.finish())
}

/// Files the findings under their group, worst first, each once.
fn tidy(findings: &mut Vec<Finding>, group: &Group) {
    for finding in findings.iter_mut() {
        finding.group = Some(group.id.clone());
        let is_own = finding.ingress.as_ref().is_none_or(|culprit| group.members.iter().all(|it| it.key() == culprit));
        if finding.effect == Effect::BlocksGroup && group.members.len() == 1 && is_own {
            finding.effect = Effect::BlocksIngress;
        }
    }
    findings.sort_by(in_order);
    findings.dedup_by(|a, b| in_order(a, b).is_eq());
}

fn in_order(a: &Finding, b: &Finding) -> Ordering {
    let key = |it: &'_ Finding| (it.severity, it.effect, it.ingress.clone(), it.code);
    key(a).cmp(&key(b)).then_with(|| (&a.origin, &a.message).cmp(&(&b.origin, &b.message)))
}
