//! The difference between two diagnoses: the groups that change, and the findings that come and go.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::changes::{self, change};
use super::{Change, ChangeKind, ChangeVerb, GroupDiff};
use crate::actions::ActionContext;
use crate::diagnose::change::added_findings;
use crate::diagnose::{Finding, GroupReport, describes_live_state, hazards};
use crate::model::GroupId;

#[derive(Debug, Default)]
pub struct ClusterDiff {
    pub groups: Vec<GroupDiff>,
    /// The findings that the change adds, hazards included, worst first.
    pub added: Vec<Finding>,
    pub resolved: Vec<Finding>,
}

impl ClusterDiff {
    /// Compares the groups in `only`, or all of them.
    pub fn between(before: ActionContext<'_>, after: ActionContext<'_>, only: Option<&BTreeSet<GroupId>>) -> Self {
        let mut diff = Self::default();
        diff.compare_findings(&before.snapshot.cluster_findings, &after.snapshot.cluster_findings);
        let [old, new] = [before, after].map(|cx| cx.snapshot.groups.iter().map(|report| &report.group.id));
        for id in old.merge(new).dedup().filter(|id| only.is_none_or(|only| only.contains(id))) {
            diff.compare_group(id, before, after);
        }
        diff.added.sort_by_key(|finding| finding.severity);
        diff
    }

    /// The groups that change, or gain or lose a finding.
    pub fn touched(&self) -> BTreeSet<GroupId> {
        let of_findings = self.added.iter().chain(&self.resolved).filter_map(|finding| finding.group.as_ref());
        self.groups.iter().map(|diff| &diff.group).chain(of_findings).cloned().collect()
    }

    /// Returns whether a finding was added that stops the group's owner.
    fn compare_findings<'a>(&mut self, old: &'a [Finding], new: &'a [Finding]) -> bool {
        let [old, new] = [old, new].map(|all| all.iter().filter(|it| !describes_live_state(it.code)).collect_vec());
        self.resolved.extend(added_findings(new.clone(), old.clone()).into_iter().cloned());
        let added = added_findings(old, new);
        self.added.extend(added.iter().copied().cloned());
        added.iter().any(|finding| finding.stops_owner())
    }

    fn compare_group(&mut self, id: &GroupId, before: ActionContext<'_>, after: ActionContext<'_>) {
        let [old, new] = [before, after].map(|cx| cx.snapshot.group(id).map(|report| &**report));
        let [old_findings, new_findings] = [old, new].map(|report| report.map_or(&[][..], |it| &it.findings));
        let is_newly_blocked = self.compare_findings(old_findings, new_findings);
        let listing = |changes| GroupDiff { changes, ..GroupDiff::of_notes(id, Vec::new()) };
        if !id.owner.forms_groups() {
            return self.groups.extend(Some(proxied_paths(old, new)).filter(|it| !it.is_empty()).map(listing));
        }
        // LBC deploys nothing of a group that fails to build, and a faulty member's rules are unknown.
        if let Some(report) = new.filter(|_| is_newly_blocked && id.owner.runs_lbc()) {
            let text = format!("nothing is deployed, since it is blocked: {}", report.summary);
            return self.groups.push(listing(vec![change(ChangeKind::LoadBalancer, ChangeVerb::Changed, text)]));
        }
        let (asked, desired) = (before.desired(old.map(|it| &it.group)), after.desired(new.map(|it| &it.group)));
        let is_blocked =
            |report: Option<&GroupReport>| report.is_some_and(|it| it.findings.iter().any(Finding::stops_owner));
        if changes::between(&asked, &desired).is_empty() && is_blocked(old) == is_blocked(new) {
            return;
        }
        let served = before.served(id);
        let mut diff = GroupDiff::of(before, id, &served, &desired, new);
        if new.is_some_and(|report| !report.has_known_order()) {
            diff.notes.push("the order of its rules is unchecked on this release of LBC".into());
        }
        self.groups.push(diff);
        self.added.extend(hazards::check(id, &served, &desired));
        let joined = desired.members.difference(&asked.members).filter(|_| !id.is_gateway());
        let left =
            joined.filter_map(|key| Some((before.analyzer.groups_of(key).first().filter(|from| *from != id)?, key)));
        for (from, key) in left.unique_by(|(from, _)| *from) {
            self.added.extend(hazards::check_move(key, id, &before.served(from), &desired));
        }
    }
}

/// The paths that come and go in a group whose rules are in an ingress proxy.
fn proxied_paths(old: Option<&GroupReport>, new: Option<&GroupReport>) -> Vec<Change> {
    let [old, new] = [old, new].map(|report| {
        let ingresses = report.into_iter().flat_map(|it| it.group.active()).map(|member| member.ingress());
        let paths = ingresses.flat_map(|ingress| {
            let paths =
                ingress.paths().map(|(.., host, it)| (format!("{} path {host}{}", it.path_type, it.path), &it.backend));
            let all =
                paths.chain(ingress.spec.default_backend.iter().map(|backend| ("default backend".to_owned(), backend)));
            all.map(|(what, backend)| {
                let to = backend.service_port().map(|(name, port)| format!(" to {name}:{port}"));
                format!("{what} of {}{}", ingress.key(), to.unwrap_or_default())
            })
        });
        paths.collect::<BTreeSet<_>>()
    });
    let rule = |verb| move |text: &String| change(ChangeKind::Rule, verb, text.clone());
    old.difference(&new)
        .map(rule(ChangeVerb::Removed))
        .chain(new.difference(&old).map(rule(ChangeVerb::Added)))
        .collect()
}
