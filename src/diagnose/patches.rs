//! The check that a finding's patch ends it, and brings no other.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::json;

use super::change::added_findings;
use super::{Finding, Severity};
use crate::model::objects::Ingress;
use crate::model::{Group, GroupResolver, Member, ObjectKey};

/// Withdraws the patches that would not work. All are tried at once, so that a group costs one more evaluation however
/// many it has. `check` gives the findings in a group's manifests.
pub(super) fn verify<'a>(
    findings: &mut [Finding],
    group: &Group,
    resolver: impl FnOnce() -> GroupResolver<'a>,
    check: impl FnOnce(&Group) -> Vec<Finding>,
) {
    let documents = patched_documents(findings, group);
    if documents.is_empty() {
        return;
    }
    let (resolver, mut refused) = (resolver(), HashSet::new());
    let patch = |member: &Member| {
        let parsed: Ingress = serde_json::from_value(documents.get(member.key())?.clone()).ok()?;
        let mut ingress = Ingress { spec: parsed.spec, ..Ingress::clone(member.ingress()) };
        ingress.metadata.annotations = parsed.metadata.annotations;
        // A patch that moves the Ingress to another group changes its address, which is no mechanical fix.
        let joined = resolver.memberships(&Arc::new(ingress)).into_iter().find(|it| it.group == group.id)?;
        Some(joined.member).filter(|patched| patched.state == member.state)
    };
    let members = group.members.iter().map(|member| {
        let patched = patch(member);
        refused.extend((patched.is_none() && documents.contains_key(member.key())).then(|| member.key().clone()));
        patched.unwrap_or_else(|| member.clone())
    });
    let mut patched = Group { id: group.id.clone(), members: members.collect() };
    patched.members.sort_by(|a, b| (a.order, a.key()).cmp(&(b.order, b.key())));

    let after = check(&patched);
    let faults = after.iter().filter(|finding| finding.severity < Severity::Info).collect();
    for added in added_findings(findings.iter().collect(), faults) {
        let involved =
            Vec::from_iter(added.culprits().chain(&added.related).filter(|key| documents.contains_key(*key)));
        if involved.is_empty() {
            return findings.iter_mut().for_each(|finding| finding.patch = None);
        }
        refused.extend(involved.into_iter().cloned());
    }
    let remaining: HashSet<_> = after.iter().map(|it| (it.code.name, &it.origin, &it.message)).collect();
    for finding in findings.iter_mut() {
        let remains = remaining.contains(&(finding.code.name, &finding.origin, &finding.message));
        finding.patch.take_if(|patch| remains || refused.contains(&patch.ingress));
    }
}

/// Each member that has a patch, with those applied that do not overlap.
fn patched_documents(findings: &[Finding], group: &Group) -> BTreeMap<ObjectKey, serde_json::Value> {
    let patches = || findings.iter().filter_map(|finding| finding.patch.as_ref());
    let targets: HashSet<_> = patches().map(|patch| &patch.ingress).collect();
    let members = group.members.iter().filter(|member| targets.contains(member.key()));
    let mut documents: BTreeMap<_, _> = members.map(|member| (member.key().clone(), json!(member.ingress()))).collect();
    for patch in patches() {
        let document = documents.get_mut(&patch.ingress);
        document.and_then(|document| patch.changes.iter().try_for_each(|change| change.apply(document)));
    }
    documents
}
