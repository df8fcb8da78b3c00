//! Groups that ask for more than one ALB holds.

use std::collections::HashSet;

use super::Inspection;
use crate::diagnose::code::codes;
use crate::diagnose::{Code, Effect, Finding};
use crate::model::{Blueprint, Demand, Field, Protocol, Quotas};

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
    field: Field,
}

pub fn check(group: &Inspection<'_>, findings: &mut Vec<Finding>) {
    let blueprint = group.blueprint;
    let quotas = Quotas::DEFAULT;
    let quota = |code, noun, limit, assumed, field| Quota { code, noun, limit, assumed, field };

    let mut attached = HashSet::new();
    let certificates =
        quota(CERTIFICATES_OVER_QUOTA, "certificates", quotas.certificates, true, Field::alb("certificate-arn"));
    findings.extend(certificates.exceeded(blueprint, |demand| {
        let ports = demand.listeners.ports().filter(|(_, protocol)| *protocol == Protocol::Https);
        let wanted =
            ports.flat_map(|(port, _)| demand.listeners.certificates.explicit().iter().map(move |it| (port, it)));
        wanted.filter(|attachment| attached.insert(*attachment)).count()
    }));

    let rules = itertools::Itertools::counts(blueprint.listeners.iter().flat_map(|it| &it.rules).map(|it| &it.ingress));
    let rule_quota = quota(RULES_OVER_QUOTA, "rules", quotas.rules, true, Field::At("spec.rules"));
    findings.extend(rule_quota.exceeded(blueprint, |demand| rules.get(demand.key()).copied().unwrap_or_default()));

    let targets =
        quota(TARGET_GROUPS_OVER_QUOTA, "target groups", quotas.target_groups, false, Field::At("spec.rules"));
    findings.extend(targets.exceeded(blueprint, |demand| demand.routing.backends.len()));
}

impl Quota {
    /// Seats the members from oldest to newest, and blames the first that does not fit.
    fn exceeded<'a>(self, blueprint: &'a Blueprint, mut needs: impl FnMut(&'a Demand) -> usize) -> Option<Finding> {
        let mut total = 0;
        let mut unseated = Vec::new();
        for demand in blueprint.by_age() {
            let more = needs(demand);
            total += more;
            unseated.extend((more > 0 && total > self.limit).then_some(demand));
        }
        let (culprit, later) = unseated.split_first()?;
        let Self { code, noun, limit, assumed, field } = self;
        let served = unseated.iter().all(|demand| demand.member.ingress.address().is_some());
        let (effect, quota) = match (assumed, served) {
            (true, true) => (Effect::Risk, format!("the default quota is {limit}; it may have been raised")),
            (true, false) => (Effect::BlocksGroup, format!("the default quota is {limit}")),
            (false, _) => (Effect::BlocksGroup, format!("the quota is {limit}")),
        };
        let movers = crate::text::some_of(unseated.iter().map(|demand| demand.key()));
        let finding = Finding::new(code, effect, format!("The group needs {total} {noun}, and {quota}"))
            .blame(culprit.key(), field)
            .related(later.iter().take(super::MOST_RELATED).map(|demand| demand.key().clone()))
            .fix(format!("Move {movers} to another group, which makes the rest fit."));
        Some(finding)
    }
}
