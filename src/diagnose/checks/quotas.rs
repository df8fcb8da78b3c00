//! Groups that ask for more than one ALB holds.

use std::collections::HashSet;

use itertools::Itertools;

use crate::diagnose::aws::AlbOfGroup;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::{Field, GroupModel, Kind, MemberConfig, Origin, Quotas};

codes! {
    CERTIFICATES_OVER_QUOTA = "certificates-over-quota" {
        title: "The group needs more certificates than an ALB takes",
        meaning: "The quota, 25 by default, counts each certificate once for every HTTPS listener. From v3.4.1 LBC lists \
            the default one too. It removes before it adds, so a failed deploy can leave hosts without their certificate.",
        remedy: "Move members to another group, share a wildcard certificate, or have the quota raised.",
        fragments: ["TooManyCertificates"],
    }
    RULES_OVER_QUOTA = "rules-over-quota" {
        title: "The group needs more rules than an ALB takes",
        meaning: "The quota, 100 by default, counts each path once for every listener. With ssl-redirect, HTTP needs none. \
            A Gateway's route takes its hostnames times its matches, on each port.",
        remedy: "Move members to another group, set ssl-redirect, or have the quota raised.",
        fragments: ["TooManyRules", "too many attached"],
    }
    TARGET_GROUPS_OVER_QUOTA = "target-groups-over-quota" {
        title: "The group needs more target groups than an ALB takes",
        meaning: "Each Ingress has its own target group for each Service port. The limit of 100 cannot be raised.",
        remedy: "Move members to another group.",
        fragments: ["TooManyUniqueTargetGroupsPerLoadBalancer"],
    }
    TARGETS_OVER_QUOTA = "targets-over-quota" {
        title: "The members need more targets than an ALB takes",
        meaning: "The quota, 1,000 by default, counts each pod or node once for every target group, and a target group \
            of instances holds every node. Rules still deploy, but AWS refuses further targets for all members, so a \
            new backend answers 503 and a pod with a readiness gate stays unready.",
        remedy: "Use ip targets or target-node-labels, move members to another ALB, or have the quota raised.",
    }
}

struct AlbQuota {
    code: Code,
    noun: &'static str,
    limit: usize,
    /// Whether the account's limit may be higher than `limit`.
    assumed: bool,
    /// Whether AWS has refused the last deploy for this quota.
    is_refused: bool,
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let model = cx.model;
    let (quotas, assumed) = (cx.resources.quotas.unwrap_or(Quotas::DEFAULT), cx.resources.quotas.is_none());
    let quota = |code: Code, noun, limit, assumed| {
        let is_refused = cx.history.failure().is_some_and(|failure| code.explains(failure.error()));
        AlbQuota { code, noun, limit, assumed, is_refused }
    };
    let in_rules = |config: &MemberConfig| Origin::member(config.key(), Field::At("spec.rules"));

    let targets_on = |alb: Option<&AlbOfGroup<'_>>| {
        let members = model.by_age().filter(|config| alb.is_none_or(|alb| cx.resources.is_alb_of(alb, &config.member)));
        let targets = |config: &MemberConfig| cx.resources.targets.get(config.key()).copied().unwrap_or_default();
        let quota = quota(TARGETS_OVER_QUOTA, "targets", quotas.targets, assumed);
        quota.exceeded(members, targets, in_rules).map(|finding| unregistered(finding, alb))
    };
    // albscope spreads a group over as many ALBs as it needs. Only targets can still outgrow an ALB, as pods are added.
    if cx.is_managed() {
        return findings.extend(cx.resources.own().filter_map(|alb| targets_on(Some(alb))));
    }
    findings.extend(targets_on(None));

    let mut attached = HashSet::new();
    let required_certs = cx.resources.required_certs.iter().into_group_map_by(|certs| certs.key());
    let wanted = |config: &MemberConfig| {
        required_certs.get(config.key()).into_iter().flatten().flat_map(|certs| certs.attachments())
    };
    let slots = |config: &MemberConfig| wanted(config).filter(|attachment| attached.insert(*attachment)).count();
    let in_certificates = |config: &MemberConfig| {
        let largest = required_certs.get(config.key()).into_iter().flatten().max_by_key(|certs| certs.arns.len());
        largest.map_or_else(|| in_rules(config), |it| it.origin())
    };
    let certificates = quota(CERTIFICATES_OVER_QUOTA, "certificates", quotas.certificates, assumed);
    let live = cx.resources.own().filter_map(|alb| alb.contents);
    let live: HashSet<_> = live.flat_map(|contents| contents.all_certificates()).collect();
    let is_attached = |config: &MemberConfig| {
        let mut needed = required_certs.get(config.key()).into_iter().flatten().flat_map(|certs| &certs.arns);
        needed.all(|arn| live.contains(arn))
    };
    let members = by_arrival(model, in_certificates).sorted_by_key(|config| !is_attached(config));
    findings.extend(certificates.exceeded(members, slots, in_certificates));

    let rules = model.listeners.iter().flat_map(|it| &it.rules).map(|it| &it.member).counts();
    let rules = |config: &MemberConfig| rules.get(config.key()).copied().unwrap_or_default();
    // A route multiplies its hostnames by its matches, so one that takes half of the quota is blamed whatever its age.
    let is_outsized = |config: &&MemberConfig| cx.group.id.is_gateway() && rules(config) * 2 > quotas.rules;
    let members = by_arrival(model, in_rules).sorted_by_key(is_outsized);
    findings.extend(quota(RULES_OVER_QUOTA, "rules", quotas.rules, assumed).exceeded(members, rules, in_rules));

    let targets = quota(TARGET_GROUPS_OVER_QUOTA, "target groups", quotas.target_groups, false);
    findings.extend(targets.exceeded(by_arrival(model, in_rules), |config| config.routing.backends.len(), in_rules));
}

/// The members in the order in which they came to ask for room: the served ones first, by when they wrote `origin`.
fn by_arrival(model: &GroupModel, origin: impl Fn(&MemberConfig) -> Origin) -> impl Iterator<Item = &MemberConfig> {
    model.by_age().sorted_by_cached_key(|config| {
        let (member, origin) = (&config.member, origin(config));
        let written = member.metadata().last_write(&origin.field.steps()).filter(|_| origin.is_in_member(member.key()));
        (
            member.metadata().is_proposed,
            member.address().is_none(),
            written.map_or(member.age_key().0, |write| write.at),
        )
    })
}

/// Makes a target quota finding non-blocking: targets are registered separately from the deploy.
fn unregistered(finding: Finding, alb: Option<&AlbOfGroup<'_>>) -> Finding {
    let effect = if finding.severity == Severity::Error { Impact::Tolerated } else { finding.effect };
    let message = match alb {
        Some(alb) => format!("{} (on ALB {})", finding.message, alb.name()),
        None => finding.message.clone(),
    };
    let fix =
        format!("{} Or have the quota raised, or use ip targets where there are fewer pods than nodes.", finding.fix);
    Finding { effect, message, fix, ..finding }
}

impl AlbQuota {
    /// Adds up the members' needs, in the given order, and blames the first member that does not fit.
    fn exceeded<'a>(
        self,
        members: impl Iterator<Item = &'a MemberConfig>,
        mut needs: impl FnMut(&MemberConfig) -> usize,
        origin: impl Fn(&MemberConfig) -> Origin,
    ) -> Option<Finding> {
        let mut total = 0;
        let mut overflowing = Vec::new();
        for config in members {
            let more = needs(config);
            total += more;
            overflowing.extend((more > 0 && total > self.limit).then_some(config));
        }
        let (culprit, later) = overflowing.split_first()?;
        let Self { code, noun, limit, assumed, is_refused } = self;
        let served = !is_refused && overflowing.iter().all(|config| config.member.seems_deployed());
        let (effect, quota) = match (assumed, served) {
            (true, true) => (Impact::Risk, format!("the default quota is {limit}; it may have been raised")),
            (true, false) => (Impact::BlocksGroup, format!("the default quota is {limit}")),
            (false, _) => (Impact::BlocksGroup, format!("the quota is {limit}")),
        };
        let movers = crate::text::some_of(overflowing.iter().map(|config| config.key()));
        let (whole, fix) = match culprit.member.kind() {
            Kind::Ingress => ("group", format!("Move {movers} to another group, which makes the rest fit.")),
            Kind::Gateway => {
                ("Gateway", "Use fewer, as with a wildcard certificate, or have the quota raised.".to_owned())
            }
            _ if code == RULES_OVER_QUOTA => (
                "Gateway",
                format!("Trim {movers}, or use another Gateway. Each port takes a rule for each hostname and match."),
            ),
            _ => ("Gateway", format!("Trim {movers}, or use another Gateway.")),
        };
        let finding = Finding::new(code, effect, format!("The {whole} needs {total} {noun}, and {quota}"))
            .blame_origin(culprit.key(), &origin(culprit))
            .related(later.iter().take(super::MOST_RELATED).map(|config| config.key().clone()))
            .fix(fix);
        Some(finding)
    }
}
