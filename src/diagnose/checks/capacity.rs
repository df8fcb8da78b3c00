//! ALBs that are close to a quota.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{MOST_RELATED, kiac};
use crate::diagnose::aws::{AlbOfGroup, RequiredCertificates};
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::aws::AlbContents;
use crate::model::{Field, Kind, LbcChange, ObjectKey, Origin, Owner};
use crate::text::{count, some_of};

codes! {
    CERTIFICATES_NEAR_QUOTA = "certificates-near-quota" {
        title: "An ALB has used nine tenths of its certificate slots",
        meaning: "It counts what the ALB holds, or what the members ask for if that is more. Under LBC, the member \
            that no longer fits blocks the group. KIAC fills its load balancers to 24, so there it is only a note.",
        remedy: "Share a wildcard certificate, or have the quota raised. Under LBC, move members to another ALB.",
    }
    RULES_NEAR_QUOTA = "rules-near-quota" {
        title: "An ALB has used nine tenths of its rules",
        meaning: "It counts what the ALB holds, or what the members ask for if that is more. The path that no longer \
            fits blocks the group.",
        remedy: "Move members to another group, remove paths, or have the quota raised.",
    }
    TARGET_GROUPS_NEAR_QUOTA = "target-groups-near-quota" {
        title: "An ALB has used nine tenths of its target groups",
        meaning: "It counts what the ALB holds, or what the members ask for if that is more. The limit cannot be raised.",
        remedy: "Move members to another group.",
    }
    TARGETS_NEAR_QUOTA = "targets-near-quota" {
        title: "An ALB has used nine tenths of its targets",
        meaning: "It counts each pod or node once for every target group, those that are draining included. At the \
            quota AWS refuses new pods and nodes for every member, and a rolling deploy needs room for both revisions.",
        remedy: "Use ip targets or target-node-labels, move members to another ALB, or have the quota raised.",
    }
    SWAP_OVERFLOWS = "certificate-swap-overflows" {
        title: "An ALB's old and new certificates do not fit together",
        meaning: "CloudFormation adds before it removes, so such an update exceeds the quota and rolls back. LBC removes \
            first, so its update succeeds, and hosts are without a certificate in between.",
        remedy: "Under LBC, remove certificates in one update and add in the next. KIAC refills freed slots, so do only \
            what the finding's own fix says.",
    }
}

/// The usage of one ALB quota, and each member's share of it.
struct QuotaMeter<'a> {
    code: Code,
    noun: &'static str,
    limit: usize,
    /// Whether the account's limit may be higher than `limit`.
    assumed: bool,
    used: usize,
    wanted: usize,
    /// The amount that removing each member would free, oldest member first.
    shares: Vec<(&'a ObjectKey, Origin, usize)>,
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let (resources, model, owner) = (cx.resources, cx.model, cx.group.id.owner);
    for alb in resources.own() {
        let Some(contents) = alb.contents else { continue };
        let (quotas, assumed) = alb.balancer.quotas(resources.quotas);
        let by_rules = |code, noun, limit, assumed, used, needs: HashMap<&ObjectKey, usize>| {
            let members = model.by_age().filter(|config| resources.is_alb_of(alb, &config.member)).map(|it| it.key());
            let share = |key| (key, Origin::member(key, Field::At("spec.rules")), needs.get(key).copied().unwrap_or(0));
            let shares = members.map(share).collect_vec();
            let wanted = shares.iter().map(|(.., share)| share).sum();
            QuotaMeter { code, noun, limit, assumed, used, wanted, shares }
        };
        let targets = contents.targets_used(|arn| cx.world.health(arn)).map(|used| {
            by_rules(TARGETS_NEAR_QUOTA, "targets", quotas.targets, assumed, used, resources.targets.clone())
        });
        findings.extend(targets.and_then(|meter| meter.near(alb, owner)));
        // A managed ALB may fill its other quotas: a new member gets another ALB, and the engine reports a change that
        // does not fit.
        if owner == Owner::Albscope {
            continue;
        }
        if let Some(installation) = resources.kiac {
            findings.extend(kiac::slots::check(cx, installation, alb, contents));
            continue;
        }
        let slot_users = resources.certs_on(alb).flat_map(RequiredCertificates::attachments).counts();
        let own_slots = |certs: &RequiredCertificates<'_>| {
            certs.attachments().filter(|slot| slot_users.get(slot) == Some(&1)).count()
        };
        let certificates = QuotaMeter {
            code: CERTIFICATES_NEAR_QUOTA,
            noun: "certificates",
            limit: quotas.certificates,
            assumed,
            used: contents.certificates_used(),
            wanted: slot_users.len(),
            shares: resources.certs_on(alb).map(|certs| (certs.key(), certs.origin(), own_slots(certs))).collect(),
        };
        let rules = model.listeners.iter().flat_map(|it| &it.rules).map(|it| &it.member).counts();
        let rules = by_rules(RULES_NEAR_QUOTA, "rules", quotas.rules, assumed, contents.rules_used(), rules);
        let backends = model.configs.iter().map(|it| (it.key(), it.routing.backends.len())).collect();
        let (limit, used) = (quotas.target_groups, contents.target_groups.len());
        let backends = by_rules(TARGET_GROUPS_NEAR_QUOTA, "target groups", limit, false, used, backends);

        let overflow = swap(cx, alb, contents, &certificates).filter(|_| certificates.is_credible());
        findings.extend(overflow);
        let needs_spare_rules = cx.flags.has(LbcChange::CreatesRulesFirst) && !cx.flags.has(LbcChange::AlternatesRules);
        for mut finding in [certificates, rules, backends].iter().filter_map(|meter| meter.near(alb, owner)) {
            if needs_spare_rules && finding.code == RULES_NEAR_QUOTA {
                finding.message +=
                    ". This release of LBC makes new rules before it deletes old ones, so an edit needs spare ones";
            }
            findings.push(finding);
        }
    }
}

impl QuotaMeter<'_> {
    /// Whether `limit` can be right. Usage above AWS's default shows that the quota was raised to an unknown value.
    fn is_credible(&self) -> bool {
        !self.assumed || self.used <= self.limit
    }

    fn quota(&self) -> String {
        format!("the {}quota is {}", if self.assumed { "default " } else { "" }, self.limit)
    }

    fn near(&self, alb: &AlbOfGroup<'_>, owner: Owner) -> Option<Finding> {
        let Self { code, noun, limit, used, wanted, .. } = *self;
        let level = used.max(wanted);
        // Asking for more than the quota is a finding of its own.
        let is_over = wanted > limit && owner.forms_groups();
        if level == 0 || level * 10 < limit.saturating_mul(9) || is_over || !self.is_credible() {
            return None;
        }
        let held = count(used, noun.trim_end_matches('s'));
        let asked = if wanted > used { format!(", its members ask for {wanted}") } else { String::new() };
        let message = format!("{} holds {held}{asked}, and {}", alb.balancer.label(), self.quota());
        let finding = Finding::new(code, Impact::Risk, message);

        // Suggest moving the largest members first, so that few have to move, until a fifth of the quota is free.
        let (mut movers, mut left) = (Vec::new(), level);
        for (key, origin, share) in self.shares.iter().rev().sorted_by_key(|(.., share)| Reverse(*share)) {
            if *share > 0 && left * 5 > limit.saturating_mul(4) {
                left = left.saturating_sub(*share);
                movers.push((*key, origin, *share));
            }
        }
        let Some(((culprit, origin, share), others)) = movers.split_first() else { return Some(finding) };
        let named = some_of(movers.iter().map(|(key, ..)| key));
        let fix = match owner {
            _ if culprit.member_kind() != Kind::Ingress => {
                format!("Trim {named}, or use another Gateway, which leaves {left}.")
            }
            _ if *share * 5 > limit.saturating_mul(4) => {
                format!("{culprit} alone takes {share}: trim it, or split it into Ingresses on different ALBs.")
            }
            Owner::Albscope => format!("Move {named} to another ALB, which leaves {left}."),
            _ => format!("Move {named} to another group, which leaves {left}."),
        };
        let related = others.iter().take(MOST_RELATED).map(|(key, ..)| (*key).clone());
        Some(finding.blame_origin(culprit, origin).related(related).fix(fix))
    }
}

fn swap(
    cx: &CheckContext<'_>,
    alb: &AlbOfGroup<'_>,
    contents: &AlbContents,
    meter: &QuotaMeter<'_>,
) -> Option<Finding> {
    let resources = cx.resources;
    let listed =
        contents.listeners.iter().flat_map(|live| live.certificates.iter().map(|arn| (live.port, arn.as_str())));
    let listed: BTreeSet<_> = listed.collect();
    let adders =
        resources.certs_on(alb).filter(|certs| certs.attachments().any(|slot| !listed.contains(&slot))).collect_vec();
    let new = adders.iter().flat_map(|certs| certs.attachments()).filter(|it| !listed.contains(it)).unique().count();
    let (culprit, others) = adders.split_last()?;
    let QuotaMeter { used, limit, wanted, .. } = *meter;
    if used + new <= limit || wanted > limit {
        return None;
    }
    let (severity, outcome) = match cx.flags.has(LbcChange::RemovesCertificatesFirst) {
        true => (Severity::Info, "LBC removes first, so hosts briefly lack theirs"),
        false => (Severity::Warning, "This release of LBC adds first, so the update fails"),
    };
    let fix = format!("First free {}.", count(used + new - limit, "slot"));
    let message = format!(
        "Adding {} to the {used} on ALB {} makes {}, and {}. {outcome}",
        count(new, "certificate"),
        alb.name(),
        used + new,
        meter.quota()
    );
    let related = others.iter().take(MOST_RELATED).map(|certs| certs.key().clone());
    let finding = Finding::new(SWAP_OVERFLOWS, Impact::Risk, message).severity(severity);
    Some(finding.blame_origin(culprit.key(), &culprit.origin()).related(related).fix(fix))
}
