//! Files that define one object in several ways, as overlays do, divided into sets that can be applied together.
//!
//! Where the paths of two definitions part, each branch is an alternative. An object belongs to the innermost
//! alternative that holds it, or else to the set of the whole input.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::Manifests;
use super::definition::{ManifestEntry, services_of, values_of};
use crate::diagnose::{Analyzer, Finding, GroupReport, Snapshot};
use crate::model::{GROUP_NAME, Kind, LbcVersion, Object, ObjectKey, ObjectRef, is_controller};
use crate::session::EngineStatusRelay;

/// The most members of a group, and the most workloads of a folder, that a set takes from outside.
const MAX_SHARED: usize = 100;
/// The kinds that bear on every group.
const CLUSTER_WIDE: [Kind; 5] = [
    Kind::IngressClass,
    Kind::IngressClassParams,
    Kind::AutoModeParams,
    Kind::ValidatingWebhookConfiguration,
    Kind::GatewayClass,
];

/// The definition that a set uses for each object. `None` where several differ and none is nearest.
type FileSet<'a> = BTreeMap<ObjectRef, Option<&'a ManifestEntry>>;

impl Manifests {
    /// Replaces the groups of `snapshot`, which has each object's last definition, by those of every definition.
    pub fn check_every_definition(
        &self,
        snapshot: &mut Snapshot,
        complete: bool,
        lbc: Option<LbcVersion>,
        now: Timestamp,
    ) {
        if self.entries.is_empty() {
            return;
        }
        let mut reports = Vec::new();
        for set in Index::new(&self.entries).sets() {
            let mut analyzer = Analyzer::default().with_version(lbc);
            let entries = set.iter().map(|(object, entry)| (object, *entry));
            self.observations_of(entries, complete).into_iter().for_each(|observation| analyzer.observe(observation));
            EngineStatusRelay::default().update(&mut analyzer, now);
            let Snapshot { groups, unchecked, .. } = analyzer.snapshot(now);
            for mut report in groups.into_iter().map(Arc::unwrap_or_clone) {
                for origin in report.findings.iter_mut().filter_map(|finding| finding.origin.as_mut()) {
                    origin.definition =
                        set.get(&origin.object).and_then(|it| Some((*it)?.definition_of(&origin.field)));
                }
                reports.push(report);
            }
            let is_new = |what| snapshot.unchecked.iter().all(|known| known.what != what);
            let unchecked = unchecked.into_iter().filter(|item| is_new(item.what)).collect_vec();
            snapshot.unchecked.extend(unchecked);
        }
        reports.sort_by(|a, b| (&a.group.id, a.state).cmp(&(&b.group.id, b.state)));
        let by_group = reports.into_iter().chunk_by(|report| report.group.id.clone());
        snapshot.groups = by_group.into_iter().filter_map(|(_, reports)| merged(reports)).map(Arc::new).collect();
    }
}

/// The first report, with the members and findings of the rest. A fault that several sets share is reported once.
fn merged(mut reports: impl Iterator<Item = GroupReport>) -> Option<GroupReport> {
    let mut all = reports.next()?;
    for report in reports {
        all.group.members.extend(report.group.members);
        all.findings.extend(report.findings);
    }
    all.group.members = all.group.members.into_iter().unique_by(|member| member.key().clone()).collect();
    let identity = |it: &Finding| (it.code.name, it.culprit.clone(), it.origin.clone(), it.message.clone());
    all.findings = all.findings.into_iter().unique_by(identity).sorted_by_key(|it| (it.severity, it.effect)).collect();
    Some(all)
}

struct Index<'a> {
    entries: &'a [ManifestEntry],
    /// Each object's definitions, in the order of their paths.
    by_object: BTreeMap<ObjectRef, Vec<&'a ManifestEntry>>,
    workloads_by_folder: HashMap<Option<&'a Path>, Vec<&'a ManifestEntry>>,
    /// The TargetGroupConfigurations of each Service, and the ReferenceGrants of each namespace.
    attached: HashMap<ObjectRef, Vec<ObjectRef>>,
}

impl<'a> Index<'a> {
    fn new(entries: &'a [ManifestEntry]) -> Self {
        let by_path = entries.iter().sorted_by_key(|entry| &entry.path);
        let by_object = by_path.into_group_map_by(|entry| entry.object.reference()).into_iter().collect();
        let workloads = entries.iter().filter(|entry| entry.object.workload().is_some());
        let workloads_by_folder = workloads.into_group_map_by(|entry| entry.path.parent());
        let attached_to = |entry: &ManifestEntry| match &entry.object {
            Object::TargetGroupConfiguration(it) => Some((it.target()?, entry.object.reference())),
            Object::ReferenceGrant(it) => Some((namespace_of(&it.metadata.key), entry.object.reference())),
            _ => None,
        };
        let attached = entries.iter().filter_map(attached_to).unique().into_group_map();
        Self { entries, by_object, workloads_by_folder, attached }
    }

    /// The folders and files that are alternatives to some other.
    fn alternatives(&self) -> HashSet<&'a Path> {
        let members = || self.entries.iter().filter(|entry| entry.is_member());
        let of_routes = members().flat_map(|entry| entry.object.gateway_references());
        let of_routes = of_routes.filter(|object| object.kind == Kind::Service).map(|object| object.key);
        let used: HashSet<_> =
            members().filter_map(ManifestEntry::ingress).flat_map(services_of).chain(of_routes).collect();
        let competes = |(object, entries): &(&ObjectRef, &Vec<&ManifestEntry>)| {
            let differ = || !entries.iter().map(|entry| &entry.object).all_equal();
            match object.kind {
                kind if kind.is_member() => true,
                Kind::Service => used.contains(&object.key) && differ(),
                kind => (CLUSTER_WIDE.contains(&kind) || kind.is_for_gateways()) && differ(),
            }
        };
        // Overlays of one base are alternatives even if each has a namespace of its own.
        let copies = members().sorted_by_key(|entry| &entry.path).into_group_map_by(|entry| entry.definition);
        let rivals = self.by_object.iter().filter(competes).map(|(_, entries)| entries).chain(copies.values());
        let branch = |own: &'a ManifestEntry, other: &ManifestEntry| {
            own.path.ancestors().take_while(|folder| !other.path.starts_with(folder)).last()
        };
        let pairs = rivals.flat_map(|entries| entries.iter().tuple_windows());
        pairs.flat_map(|(a, b)| [branch(a, b), branch(b, a)]).flatten().collect()
    }

    fn sets(&self) -> Vec<FileSet<'a>> {
        let alternatives = self.alternatives();
        let mut by_set = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries {
            by_set.entry(entry.path.ancestors().find(|path| alternatives.contains(path))).or_default().push(entry);
        }
        let common = by_set.get(&None).into_iter().flatten();
        let common = common.flat_map(|entry| groups_of(entry).map(|group| (group, *entry))).into_group_map();
        let is_cluster_wide = |entry: &&ManifestEntry| match &entry.object {
            Object::Deployment(deployment) => is_controller(deployment),
            other => CLUSTER_WIDE.contains(&other.kind()),
        };
        let cluster_wide: BTreeSet<_> =
            self.entries.iter().filter(is_cluster_wide).map(|it| it.object.reference()).collect();

        let set = |own: &Vec<&'a ManifestEntry>| {
            let members = own.iter().copied().filter(|entry| entry.is_member()).collect_vec();
            let path = &members.first()?.path;
            let siblings = members.iter().flat_map(|entry| groups_of(entry)).unique();
            let siblings = siblings.flat_map(|group| common.get(&group).into_iter().flatten().take(MAX_SHARED));
            let mut set = FileSet::new();
            members.iter().chain(siblings).for_each(|entry| self.add_member(&mut set, entry));
            own.iter().for_each(|entry| _ = self.add(&mut set, entry.object.reference(), &entry.path));
            cluster_wide.iter().for_each(|object| _ = self.add(&mut set, object.clone(), path));
            Some(set)
        };
        by_set.values().filter_map(set).collect()
    }

    /// Adds a member of a group, and the objects that it uses.
    fn add_member(&self, set: &mut FileSet<'a>, entry: &'a ManifestEntry) {
        set.entry(entry.object.reference()).or_insert(Some(entry));
        self.add_used(set, entry);
    }

    fn add_used(&self, set: &mut FileSet<'a>, entry: &'a ManifestEntry) {
        let (key, mut used) = (entry.object.key(), entry.object.gateway_references());
        if let Some(ingress) = entry.ingress() {
            let secrets = ingress.metadata.annotations.values().flat_map(|json| values_of(json, "secretName"));
            used.extend(secrets.map(|name| ObjectRef::new(Kind::Secret, key.sibling(name))));
            used.extend(services_of(ingress).map(|key| ObjectRef::new(Kind::Service, key)));
        }
        used.extend(entry.is_member().then(|| namespace_of(key)));
        if let Object::Service(_) = entry.object {
            let beside = self.workloads_by_folder.get(&entry.path.parent()).filter(|all| all.len() <= MAX_SHARED);
            used.extend(beside.into_iter().flatten().map(|it| it.object.reference()));
        }
        let backends =
            used.iter().filter(|it| matches!(it.kind, Kind::Service | Kind::Gateway) && entry.object.route().is_some());
        let subjects = backends.flat_map(|backend| [backend.clone(), namespace_of(&backend.key)]);
        let attached = subjects.filter_map(|subject| self.attached.get(&subject)).flatten().cloned().collect_vec();
        for object in used.into_iter().chain(attached) {
            self.add(set, object, &entry.path).into_iter().for_each(|added| self.add_used(set, added));
        }
    }

    /// Adds the definition of `object` that is nearest to `path`, and returns it, unless the set has the object.
    fn add(&self, set: &mut FileSet<'a>, object: ObjectRef, path: &Path) -> Option<&'a ManifestEntry> {
        let all = self.by_object.get(&object).filter(|_| !set.contains_key(&object))?;
        let below = |folder: &Path| {
            let rest = &all[all.partition_point(|entry| *entry.path < *folder)..];
            Some(&rest[..rest.partition_point(|entry| entry.path.starts_with(folder))]).filter(|it| !it.is_empty())
        };
        let nearest = path.ancestors().find_map(below).unwrap_or(all);
        let agree = nearest.len() <= MAX_SHARED && nearest.iter().map(|it| (&it.object, it.is_unknown)).all_equal();
        *set.entry(object).or_insert(nearest.first().copied().filter(|_| agree))
    }
}

fn namespace_of(key: &ObjectKey) -> ObjectRef {
    ObjectRef::new(Kind::Namespace, ObjectKey::global(key.namespace()))
}

/// The names of the groups that a member may share with others. A Gateway's has a slash, unlike an IngressGroup's.
fn groups_of(entry: &ManifestEntry) -> impl Iterator<Item = String> + use<> {
    let named = entry.ingress().and_then(|ingress| ingress.metadata.annotation(GROUP_NAME)).map(String::from);
    let parents = entry.object.gateway_references().into_iter().chain([entry.object.reference()]);
    let parents = parents.filter(|object| matches!(object.kind, Kind::Gateway | Kind::ListenerSet));
    named.into_iter().chain(parents.map(|parent| parent.key.to_string()))
}
