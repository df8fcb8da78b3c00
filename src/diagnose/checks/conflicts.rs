//! Members that disagree on a setting that the whole ALB or listener shares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::MOST_RELATED;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, ConflictSide, Finding};
use crate::model::objects::Ingress;
use crate::model::settings::{SettingKey, support};
use crate::model::{FieldChange, MemberConfig, ObjectKey, Origin};
use crate::text::{count, quoted, some_of};

codes! {
    SETTING_CONFLICT = "setting-conflict" {
        title: "Members of a group disagree on a shared setting",
        meaning: "A group is one ALB, so members that set its scheme, subnets, attributes, tags, SSL policy and the like \
            must agree; staying silent never conflicts. The culprit is whoever differs from the deployed value, if that \
            is known; else the minority; else the newest. In albscope's own groups, the oldest member's value stands where \
            none is deployed.",
        remedy: "Make the values agree, set it on one member only, or move the dissenter to a group of its own.",
        fragments: ["conflicting ", "must be the same"],
    }
    DEFAULT_BACKEND_CONFLICT = "default-backend-conflict" {
        title: "Several members set a default backend for one port",
        meaning: "A listener has one default action, so only one member may set spec.defaultBackend, even to the same Service.",
        remedy: "Keep one default backend, and turn the others into rules with a host and the path /.",
        fragments: ["multiple ingress defined default backend"],
    }
}

/// Up to this many members on the losing side of a conflict get a finding each. With more, the findings are merged.
const MOST_SEPARATE: usize = 5;

/// One value of a shared setting, and the members that set it, each with its field.
struct ValueWithHolders<'a> {
    value: String,
    holders: Vec<(&'a MemberConfig, Origin)>,
}

/// How the winning value of a conflict is chosen when the deployed value is unknown.
#[derive(Clone, Copy)]
enum ConflictTiebreak<'a> {
    Majority,
    /// The oldest member's value wins, skipping the given members, which are held back.
    Seniority(&'a HashSet<ObjectKey>),
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let held = findings.iter().filter(|it| it.effect.blocks()).filter_map(|it| it.culprit.clone()).collect();
    let precedence = if cx.is_managed() { ConflictTiebreak::Seniority(&held) } else { ConflictTiebreak::Majority };
    let mut by_setting = BTreeMap::<&SettingKey, BTreeMap<&str, Vec<_>>>::new();
    for config in &cx.model.configs {
        let known = config.claims.iter().filter(|claim| !super::manifests::is_unchecked(cx, &claim.origin));
        for claim in known.filter(|it| !cx.is_managed() || support::must_agree(&it.setting)) {
            by_setting.entry(&claim.setting).or_default().entry(&claim.value).or_default().push((config, claim));
        }
    }
    // One annotation can conflict on several ports, which is still one finding.
    let mut conflicts = Vec::new();
    let disputed = by_setting.into_iter().filter(|(_, by_value)| by_value.len() > 1);
    for (setting, by_value) in disputed.sorted_by_key(|(setting, _)| (setting.name(), setting.entry(), setting.port()))
    {
        let choices = by_value.into_iter().map(|(value, claims)| ValueWithHolders {
            value: value.to_owned(),
            holders: claims.into_iter().map(|(config, claim)| (config, claim.origin.clone())).collect(),
        });
        let found = disagreement(setting, choices.collect(), cx.deployed(setting).as_deref(), precedence);
        conflicts.extend(found.into_iter().map(|finding| (setting.entry(), finding)));
    }
    conflicts.extend(default_backends(cx).into_iter().map(|finding| (None, finding)));
    let distinct = conflicts.into_iter().unique_by(|(key, it)| (*key, it.culprit.clone(), it.origin.clone()));
    findings.extend(distinct.map(|(_, finding)| finding));
}

/// Merges the findings of each conflict that has many dissenters. The finding kept is that of an `applied` Ingress,
/// else the one with the controller's Event, else the first.
pub fn merge(findings: &mut Vec<Finding>, applied: &[Arc<Ingress>]) {
    let conflicts = findings.iter().positions(|finding| CODES.contains(&finding.code)).into_group_map_by(|index| {
        let Finding { sides, origin, .. } = &findings[*index];
        // The findings of one conflict share one `sides` allocation. The engine's findings have no sides.
        let field = origin.as_ref().filter(|_| sides.is_empty()).map(|origin| origin.field.clone());
        (sides.first().map(std::ptr::from_ref), field)
    });
    let mut merged = HashSet::new();
    for mut dissent in conflicts.into_values().filter(|dissent| dissent.len() > MOST_SEPARATE) {
        dissent.sort_by_key(|index| {
            let finding = &findings[*index];
            (applied.iter().all(|ingress| !finding.blames(ingress.key())), finding.event.is_none())
        });
        let others = dissent.split_off(1);
        let other_culprits = others.iter().filter_map(|index| findings[*index].culprit.clone()).collect_vec();
        let kept = &mut findings[dissent[0]];
        kept.fix += &format!(" Do likewise on {}.", count(other_culprits.len(), "other member"));
        (kept.other_culprits, kept.patch) = (other_culprits, None);
        merged.extend(others);
    }
    let mut indexes = 0..;
    findings.retain(|_| indexes.next().is_some_and(|index| !merged.contains(&index)));
}

fn disagreement(
    setting: &SettingKey,
    choices: Vec<ValueWithHolders<'_>>,
    deployed: Option<&str>,
    precedence: ConflictTiebreak<'_>,
) -> Vec<Finding> {
    let (annotation, entry, setting) = (setting.name(), setting.entry(), setting.describe());
    blame_dissenters(SETTING_CONFLICT, choices, deployed, precedence, |own, (config, origin), winner, holders| {
        let is_blank = winner.value.is_empty();
        // Which port to change, or whether to, is the operator's choice.
        let change = agreeing(config, origin, entry, winner).filter(|_| !is_blank && annotation != "listen-ports");
        let (own, winner) = (quoted(own), quoted(&winner.value));
        let message = format!("{setting} is {own} here, but {winner} on {holders}");
        let fix = match annotation {
            "listen-ports" => format!("In {origin}, use another port, or speak {winner} on this one."),
            // Advising this member to match the empty value would drop what it asks for, such as its WAF.
            _ if is_blank => format!("Remove the empty {setting} from {holders}, or set it to {own} there."),
            _ => format!("Set {setting} to {winner} here, or remove it. To keep {own}, change {holders} too."),
        };
        let is_protection = change.as_ref().is_some_and(FieldChange::is_protection);
        let caution = if is_protection { " It decides who can reach the site, so ask the owners first." } else { "" };
        (message, fix + caution, change)
    })
}

/// The change of a member's annotation to the winning value: the whole of it, or one `entry` of its list.
fn agreeing(
    config: &MemberConfig,
    origin: &Origin,
    entry: Option<&str>,
    winner: &ValueWithHolders<'_>,
) -> Option<FieldChange> {
    let written = |config: &MemberConfig, origin: &Origin| {
        let key = origin.field.annotation_key().filter(|_| origin.is_in_member(config.key()))?;
        config.member.metadata().annotation(&key).map(str::to_owned)
    };
    let old = written(config, origin)?;
    let new = match entry {
        None => {
            let holder = winner.holders.first().filter(|(_, theirs)| theirs.field == origin.field);
            holder.and_then(|(config, origin)| written(config, origin)).unwrap_or_else(|| winner.value.clone())
        }
        Some(key) => {
            let replace = |pair: &str| match pair.split_once('=') {
                Some((name, _)) if name.trim() == key => format!("{name}={}", winner.value),
                _ => pair.to_owned(),
            };
            old.split(',').map(replace).join(",")
        }
    };
    Some(FieldChange::of(&origin.field, Some(old), Some(new)))
}

fn default_backends(cx: &CheckContext<'_>) -> Vec<Finding> {
    let contested = |port| {
        let choices = cx.model.configs_on(port).filter_map(|config| {
            let route = config.routing.default.as_ref()?;
            let origin = Origin::member(config.key(), route.field.clone());
            Some(ValueWithHolders { value: route.action.to_string(), holders: vec![(config, origin)] })
        });
        blame_dissenters(
            DEFAULT_BACKEND_CONFLICT,
            choices.collect(),
            None,
            ConflictTiebreak::Majority,
            |_, _, _, holders| {
                let message = format!("It sets a default backend for port {port}, and so does {holders}");
                (message, "Remove spec.defaultBackend, and add a rule with a host and the path / instead.".into(), None)
            },
        )
    };
    let with_default = cx.model.listeners.iter().filter(|listener| listener.default.route().is_some());
    with_default.flat_map(|listener| contested(listener.port)).collect()
}

/// Returns a finding for each member whose value loses. `describe` takes that value, the member and its field, the
/// winning value and its holders' names, and returns the message, the fix and the change that makes it.
fn blame_dissenters(
    code: Code,
    mut choices: Vec<ValueWithHolders<'_>>,
    deployed: Option<&str>,
    precedence: ConflictTiebreak<'_>,
    describe: impl Fn(&str, (&MemberConfig, &Origin), &ValueWithHolders<'_>, &str) -> (String, String, Option<FieldChange>),
) -> Vec<Finding> {
    choices.sort_by_cached_key(|choice| {
        let holders = choice.holders.iter().map(|(config, _)| &config.member);
        let (votes, age) = match precedence {
            ConflictTiebreak::Majority => (choice.holders.len(), holders.map(|it| (false, it.age_key())).max()),
            ConflictTiebreak::Seniority(held) => (0, holders.map(|it| (held.contains(it.key()), it.age_key())).min()),
        };
        (deployed != Some(&choice.value), Reverse(votes), age)
    });
    let holders = |choice: &ValueWithHolders<'_>| choice.holders.iter().map(|(it, _)| it.key().clone()).collect_vec();
    let side = |choice: &ValueWithHolders<'_>| ConflictSide { value: choice.value.clone(), holders: holders(choice) };
    let sides: Arc<[ConflictSide]> = choices.iter().map(side).collect();
    let Some((winner, dissenters)) = choices.split_first() else { return Vec::new() };
    let others = holders(winner);
    let named = some_of(&others);

    let dissent = dissenters.iter().flat_map(|choice| choice.holders.iter().map(move |holder| (choice, holder)));
    let findings = dissent.map(|(choice, (config, origin))| {
        let (message, fix, change) = describe(&choice.value, (config, origin), winner, &named);
        let finding = Finding::blocking(code, message).blame_origin(config.key(), origin).fix(fix).patching(change);
        Finding { sides: Arc::clone(&sides), ..finding.related(others.iter().take(MOST_RELATED).cloned()) }
    });
    findings.collect()
}
