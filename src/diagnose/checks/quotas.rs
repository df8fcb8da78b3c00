//! Groups that ask for more than one ALB holds.

use std::collections::{HashMap, HashSet};

use super::Inspection;
use crate::diagnose::code::codes;
use crate::diagnose::{Code, Effect, Finding};
use crate::model::{Blueprint, Demand, Field, Origin, Quotas};

codes! {
    CERTIFICATES_OVER_QUOTA = "certificates-over-quota" {
        title: "The group needs more certificates than an ALB takes",
        meaning: "The quota, 25 by default, counts each certificate once for every HTTPS listener. LBC lists the default \
            one too. It removes before it adds, so a failed deploy can leave hosts without their certificate.",
        remedy: "Move members to another group, share a wildcard certificate, or have the quota raised.",
        fragments: ["TooManyCertificates"],
    }
    RULES_OVER_QUOTA = "rules-over-quota" {
        title: "The group needs more rules than an ALB takes",
        meaning: "The quota, 100 by default, counts each path once for every listener. With ssl-redirect, HTTP needs none.",
        remedy: "Move members to another group, set ssl-redirect, or have the quota raised.",
        fragments: ["TooManyRules", "too many attached"],
    }
    TARGET_GROUPS_OVER_QUOTA = "target-groups-over-quota" {
        title: "The group needs more target groups than an ALB takes",
        meaning: "Each Ingress has its own target group for each Service port. The limit of 100 cannot be raised.",
        remedy: "Move members to another group.",
        fragments: ["TooManyUniqueTargetGroupsPerLoadBalancer"],
    }
}

struct Quota {
    code: Code,
    noun: &'static str,
    limit: usize,
    /// Whether the account's limit may be higher than `limit`.
    assumed: bool,
}

pub fn check(group: &Inspection<'_>, findings: &mut Vec<Finding>) {
    // albscope spreads a group over as many ALBs as it takes.
    if group.is_native() {
        return;
    }
    let blueprint = group.blueprint;
    let (quotas, assumed) = (group.estate.quotas.unwrap_or(Quotas::DEFAULT), group.estate.quotas.is_none());
    let quota = |code, noun, limit, assumed| Quota { code, noun, limit, assumed };
    let in_rules = |demand: &Demand| Origin::ingress(demand.key(), Field::At("spec.rules"));

    let mut attached = HashSet::new();
    let wishes: HashMap<_, _> = group.estate.wishes.iter().map(|wish| (wish.key(), wish)).collect();
    let slots = |demand: &Demand| {
        let wanted = wishes.get(demand.key()).into_iter().flat_map(|wish| wish.attachments());
        wanted.filter(|attachment| attached.insert(*attachment)).count()
    };
    let in_certificates = |demand: &Demand| wishes.get(demand.key()).map_or_else(|| in_rules(demand), |it| it.origin());
    let certificates = quota(CERTIFICATES_OVER_QUOTA, "certificates", quotas.certificates, assumed);
    findings.extend(certificates.exceeded(blueprint, slots, in_certificates));

    let rules = itertools::Itertools::counts(blueprint.listeners.iter().flat_map(|it| &it.rules).map(|it| &it.ingress));
    let rules = |demand: &Demand| rules.get(demand.key()).copied().unwrap_or_default();
    findings.extend(quota(RULES_OVER_QUOTA, "rules", quotas.rules, assumed).exceeded(blueprint, rules, in_rules));

    let targets = quota(TARGET_GROUPS_OVER_QUOTA, "target groups", quotas.target_groups, false);
    findings.extend(targets.exceeded(blueprint, |demand| demand.routing.backends.len(), in_rules));
}

impl Quota {
    /// Seats the members from oldest to newest, and blames the first that does not fit.
    fn exceeded(
        self,
        blueprint: &Blueprint,
        mut needs: impl FnMut(&Demand) -> usize,
        origin: impl Fn(&Demand) -> Origin,
    ) -> Option<Finding> {
        let mut total = 0;
        let mut unseated = Vec::new();
        for demand in blueprint.by_age() {
            let more = needs(demand);
            total += more;
            unseated.extend((more > 0 && total > self.limit).then_some(demand));
        }
        let (culprit, later) = unseated.split_first()?;
        let Self { code, noun, limit, assumed } = self;
        let served = unseated.iter().all(|demand| demand.member.ingress.address().is_some());
        let (effect, quota) = match (assumed, served) {
            (true, true) => (Effect::Risk, format!("the default quota is {limit}; it may have been raised")),
            (true, false) => (Effect::BlocksGroup, format!("the default quota is {limit}")),
            (false, _) => (Effect::BlocksGroup, format!("the quota is {limit}")),
        };
        let movers = crate::text::some_of(unseated.iter().map(|demand| demand.key()));
        let finding = Finding::new(code, effect, format!("The group needs {total} {noun}, and {quota}"))
            .blame_origin(culprit.key(), &origin(culprit))
            .related(later.iter().take(super::MOST_RELATED).map(|demand| demand.key().clone()))
            .fix(format!("Move {movers} to another group, which makes the rest fit."));
        Some(finding)
    }
}
