//! Findings about isolations and group moves, and the operator action to suggest for a finding.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::managed::moves::UNFINISHED;
use super::{addresses, capacity, deletion, quotas, shadows};
use crate::diagnose::code::codes;
use crate::diagnose::{ActionKind, CheckContext, Finding, Impact, Severity, SuggestedAction};
use crate::model::objects::Secret;
use crate::model::{
    CLASS_ANNOTATION, COPY_OF, Field, GROUP_MOVE, Group, GroupId, GroupModel, GroupMove, IsolationRecord, LbcChange,
    Member, MemberState, MovePhase, ObjectKey, Owner,
};
use crate::text::{shell_word, some_of};

codes! {
    ISOLATED = "isolated" {
        title: "An operator has isolated the Ingress from its group",
        meaning: "Its class annotation names a class that no controller has, so LBC deploys the group without it. \
            Its status keeps the old address, where its rules are gone.",
        remedy: "Fix what made it block the group, then run `albscope --act isolate NS/NAME --undo`.",
    }
}

/// The time after which a move's copy phase is late. A new ALB and its first healthy targets take less.
const USUAL_COPYING: SignedDuration = SignedDuration::from_mins(20);

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    findings.extend(cx.group.active().filter_map(|member| isolated(cx, member)));
    if cx.group.id.owner != Owner::Lbc {
        return;
    }
    let records = cx.group.members.iter().filter_map(|it| Some((GroupMove::of(it.metadata())?, it)));
    let records = records.unique_by(|(record, _)| record.certificate.clone()).collect_vec();
    findings.extend(records.iter().map(|(record, holder)| unfinished(cx, record, holder)));
    // Only one copy carries the move's record, and that copy may be in the move's other group.
    let copies = cx.group.active().filter_map(|it| Some((it.ingress().original()?, it)));
    let unrecorded =
        copies.filter(|(original, _)| records.iter().all(|(record, _)| !record.members.contains(original)));
    findings.extend(unrecorded.map(|(original, copy)| {
        if copy.metadata().annotation(GROUP_MOVE).is_some() {
            let message = format!("{GROUP_MOVE} cannot be read, so this release cannot carry on the move of {original}");
            return Finding::new(UNFINISHED, Impact::Risk, message)
                .blame(copy.key(), Field::Annotation(GROUP_MOVE.into()))
                .fix("Finish it with the release that began it. Or, once DNS points at the original's address, delete its copies.");
        }
        Finding::new(UNFINISHED, Impact::Risk, format!("It is a copy that keeps {original} served during a move"))
            .severity(Severity::Info)
            .blame(copy.key(), Field::Annotation(COPY_OF.into()))
            .fix("Let the move finish, or cancel it: either deletes the copy. In the console, m shows the move.")
    }));
}

/// Looks up an isolated member's OIDC Secrets so that they are fetched: undoing the isolation checks them.
fn look_up_secrets(cx: &CheckContext<'_>, member: &Member) {
    let alone = Group {
        id: GroupId::implicit(Owner::Lbc, member.key()),
        members: vec![Member { state: MemberState::Active, ..member.clone() }],
    };
    let model = GroupModel::of(&alone, &cx.controllers.lbc_for(member.ingress()).flags, cx.world);
    for oidc in model.configs.iter().flat_map(|config| config.routing.all()).filter_map(|route| route.oidc()) {
        cx.world.get::<Secret>(&member.key().sibling(&oidc.value.secret_name));
    }
}

fn isolated(cx: &CheckContext<'_>, member: &Member) -> Option<Finding> {
    let (key, group) = (member.key(), IsolationRecord::origin(member.metadata())?);
    look_up_secrets(cx, member);
    let finding = Finding::new(ISOLATED, Impact::SilentMisroute, format!("Isolated from {group}, and not served"));
    let undo = format!("`albscope --act isolate {} --undo`", shell_word(key));
    let fix = format!("Once its fault is fixed, give it back: i in the console, or {undo}.");
    Some(finding.blame(key, Field::Annotation(CLASS_ANNOTATION.into())).fix(fix))
}

fn unfinished(cx: &CheckContext<'_>, record: &GroupMove, holder: &Member) -> Finding {
    let has_passed = |moment| cx.world.has_passed(moment);
    let command = |flags: &str| format!("`albscope --act move-cert {} {flags}`", shell_word(&record.certificate));
    let resume = command(&format!("--to {}", shell_word(&record.to)));
    let resume = format!("A console in act mode carries it on, and m shows its steps. So does {resume}.");
    let (stage, is_late, fix) = match (record.phase, record.drained_at()) {
        (MovePhase::Copying, _) => {
            let is_late = !record.is_return && record.began.checked_add(USUAL_COPYING).is_ok_and(has_passed);
            ("the address switches once the copies are healthy".to_owned(), is_late, resume)
        }
        (_, Some(end)) if !has_passed(end) => (format!("the source drains until {end:.0}"), false, resume),
        (_, Some(_)) if !record.confirmed => {
            let confirm = command("--confirm-dns");
            let fix = format!("Point its hosts at the new address. If that is done: D in the console, or {confirm}.");
            ("the source has drained, and stays until DNS is seen to follow".to_owned(), true, fix)
        }
        _ => ("the copies have yet to be deleted".to_owned(), false, resume),
    };
    let message = format!("{} is moving from {} to {}: {stage}", some_of(&record.members), record.from, record.to);
    Finding::new(UNFINISHED, Impact::Risk, message)
        .severity(if is_late { Severity::Warning } else { Severity::Info })
        .blame(holder.key(), Field::Annotation(GROUP_MOVE.into()))
        .fix(fix)
}

/// Drops the findings that a move's copy only repeats from its original, or causes by shadowing it. Blocking findings
/// stay, since they stop the move too.
pub fn drop_copy_duplicates(group: &Group, findings: &mut Vec<Finding>) {
    if group.members.iter().all(|member| member.metadata().annotation(COPY_OF).is_none()) {
        return;
    }
    let originals: HashMap<_, _> =
        group.members.iter().filter_map(|it| Some((it.key(), it.ingress().original()?))).collect();
    let original = |key: &ObjectKey| originals.get(key).unwrap_or(key).clone();
    let raised: HashSet<_> = findings.iter().map(|it| (it.code.name, it.culprit.clone())).collect();
    findings.retain(|finding| {
        let Some(key) = finding.culprit.as_ref().filter(|_| finding.effect > Impact::BlocksDeletion) else {
            return true;
        };
        let own = original(key);
        let hides_only_itself = finding.code == shadows::RULE_SHADOWED
            && !finding.related.is_empty()
            && finding.related.iter().all(|it| original(it) == own);
        let is_duplicate = own != *key && raised.contains(&(finding.code.name, Some(own)));
        !hides_only_itself && !is_duplicate
    });
    for finding in findings.iter_mut().filter(|it| capacity::CODES.contains(&it.code) && it.effect == Impact::Risk) {
        finding.severity = Severity::Info;
        finding.fix = "A move's copies take room until it is over. Look again then.".into();
    }
}

/// Sets each finding's suggested action, if one helps.
pub fn suggest_actions(cx: &CheckContext<'_>, findings: &mut [Finding]) {
    if findings.is_empty() {
        return;
    }
    let members: HashMap<_, _> = cx.group.members.iter().map(|member| (member.key(), member)).collect();
    let certificates: HashMap<_, _> =
        cx.resources.required_certs.iter().filter_map(|certs| Some((certs.key(), certs.arns.first()?))).collect();
    // Skip findings with several culprits: an action on just one of them would leave the fault in place.
    for finding in findings.iter_mut().filter(|finding| finding.other_culprits.is_empty()) {
        let Some(member) = finding.culprit.as_ref().and_then(|culprit| members.get(culprit).copied()) else { continue };
        let suggested = suggestion(cx, finding, member, certificates.get(member.key()).copied());
        finding.action = finding.action.take().or(suggested);
    }
}

fn suggestion(
    cx: &CheckContext<'_>,
    finding: &Finding,
    member: &Member,
    arn: Option<&String>,
) -> Option<SuggestedAction> {
    // A manifest that was never applied is fixed in its file.
    member.metadata().uid.as_ref().filter(|_| member.ingress().original().is_none())?;
    let (code, key, group) = (finding.code, member.key(), cx.group);
    if group.id.is_gateway() {
        let target = group.id.name.to_string();
        return (code == addresses::ALB_GONE).then_some(SuggestedAction { shortcut: ActionKind::Retry, target });
    }
    let is_annotated = member.metadata().annotation(CLASS_ANNOTATION).is_some();
    let can_isolate = group.id.owner == Owner::Lbc && !(is_annotated && cx.flags.disable_class_annotation);
    let can_release = || cx.controllers.lbc_for(member.ingress()).flags.has(LbcChange::WebhookResolvesClass);
    // KIAC refills a freed slot, so only its own checks know when a move helps.
    let is_crowded =
        group.id.owner != Owner::Kiac && (capacity::CODES.contains(&code) || quotas::CODES.contains(&code));
    let blocks_siblings = || finding.effect == Impact::BlocksGroup && group.active().any(|it| it.key() != key);
    let (shortcut, target) = match arn {
        _ if [deletion::CLASS_GONE, deletion::REFUSED].contains(&code) && can_release() => {
            (ActionKind::Release, key.as_str())
        }
        _ if code == addresses::ALB_GONE && group.id.owner.runs_lbc() => (ActionKind::Retry, key.as_str()),
        Some(arn) if is_crowded && group.id.owner != Owner::AutoMode && finding.severity < Severity::Info => {
            (ActionKind::Move, arn.as_str())
        }
        _ if can_isolate && !member.metadata().is_terminating() && blocks_siblings() => {
            (ActionKind::Isolate, key.as_str())
        }
        _ => return None,
    };
    Some(SuggestedAction { shortcut, target: target.to_owned() })
}
