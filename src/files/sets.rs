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
/// The kinds that bear on every Ingress.
const CLUSTER_WIDE: [Kind; 4] =
    [Kind::IngressClass, Kind::IngressClassParams, Kind::AutoModeParams, Kind::ValidatingWebhookConfiguration];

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
}

impl<'a> Index<'a> {
    fn new(entries: &'a [ManifestEntry]) -> Self {
        let by_path = entries.iter().sorted_by_key(|entry| &entry.path);
        let by_object = by_path.into_group_map_by(|entry| entry.object.reference()).into_iter().collect();
        let workloads = entries.iter().filter(|entry| entry.object.workload().is_some());
        Self { entries, by_object, workloads_by_folder: workloads.into_group_map_by(|entry| entry.path.parent()) }
    }

    /// The folders and files that are alternatives to some other.
    fn alternatives(&self) -> HashSet<&'a Path> {
        let ingresses = || self.entries.iter().filter(|entry| entry.ingress().is_some());
        let used: HashSet<_> = ingresses().filter_map(ManifestEntry::ingress).flat_map(services_of).collect();
        let competes = |(object, entries): &(&ObjectRef, &Vec<&ManifestEntry>)| {
            let differ = || !entries.iter().map(|entry| &entry.object).all_equal();
            match object.kind {
                Kind::Ingress => true,
                Kind::Service => used.contains(&object.key) && differ(),
                kind => CLUSTER_WIDE.contains(&kind) && differ(),
            }
        };
        // Overlays of one base are alternatives even if each has a namespace of its own.
        let copies = ingresses().sorted_by_key(|entry| &entry.path).into_group_map_by(|entry| entry.definition);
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
        let group_of = |entry: &'a ManifestEntry| entry.ingress()?.metadata.annotation(GROUP_NAME);
        let common = by_set.get(&None).into_iter().flatten();
        let common = common.filter_map(|entry| Some((group_of(entry)?, *entry))).into_group_map();
        let is_cluster_wide = |entry: &&ManifestEntry| match &entry.object {
            Object::Deployment(deployment) => is_controller(deployment),
            other => CLUSTER_WIDE.contains(&other.kind()),
        };
        let cluster_wide: BTreeSet<_> =
            self.entries.iter().filter(is_cluster_wide).map(|it| it.object.reference()).collect();

        let set = |own: &Vec<&'a ManifestEntry>| {
            let ingresses = own.iter().copied().filter(|entry| entry.ingress().is_some()).collect_vec();
            let path = &ingresses.first()?.path;
            let siblings = ingresses.iter().filter_map(|entry| group_of(entry)).unique();
            let siblings = siblings.flat_map(|group| common.get(group).into_iter().flatten().take(MAX_SHARED));
            let mut set = FileSet::new();
            ingresses.iter().chain(siblings).for_each(|entry| self.add_ingress(&mut set, entry));
            own.iter().for_each(|entry| _ = self.add(&mut set, entry.object.reference(), &entry.path));
            cluster_wide.iter().for_each(|object| _ = self.add(&mut set, object.clone(), path));
            Some(set)
        };
        by_set.values().filter_map(set).collect()
    }

    /// Adds an Ingress, and the objects that it uses.
    fn add_ingress(&self, set: &mut FileSet<'a>, entry: &'a ManifestEntry) {
        let Some(ingress) = entry.ingress() else { return };
        set.entry(entry.object.reference()).or_insert(Some(entry));
        let secrets = ingress.metadata.annotations.values().flat_map(|json| values_of(json, "secretName"));
        for name in secrets {
            self.add(set, ObjectRef::new(Kind::Secret, ingress.key().sibling(name)), &entry.path);
        }
        self.add(set, ObjectRef::new(Kind::Namespace, ObjectKey::global(ingress.key().namespace())), &entry.path);
        for key in services_of(ingress) {
            let Some(service) = self.add(set, ObjectRef::new(Kind::Service, key), &entry.path) else { continue };
            let beside = self.workloads_by_folder.get(&service.path.parent()).filter(|all| all.len() <= MAX_SHARED);
            beside.into_iter().flatten().for_each(|it| _ = self.add(set, it.object.reference(), &service.path));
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
