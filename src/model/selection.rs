//! Lookups by label: the workloads, pods, nodes, NetworkPolicies and TargetGroupBindings behind a Service.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};

use super::objects::{
    Ingress, NetworkPolicy, Node, Pod, ReferenceGrant, Resource, StringMap, TargetGroupBinding,
    TargetGroupConfiguration, Workload,
};
use super::{Coverage, CoverageGap, GROUP_MOVE, GroupId, Kind, Object, Reader, World, WorldKey};

/// The most pods, and the most workloads, that one lookup returns. Without a bound, cost would grow quadratically.
const MAX_PODS: usize = 1000;
const MAX_WORKLOADS: usize = 200;

/// The labels that a controller adds to each pod, and that its template therefore lacks.
const GENERATED_LABELS: [&str; 5] = [
    "pod-template-hash",
    "controller-revision-hash",
    "rollouts-pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// The objects that one list by label selector returns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelQuery {
    pub kind: Kind,
    /// Empty for all namespaces.
    pub namespace: String,
    /// The selector, as kubectl's `-l` takes it.
    pub selector: String,
}

impl LabelQuery {
    pub fn new(kind: Kind, namespace: &str, selector: impl Into<String>) -> Self {
        Self { kind, namespace: namespace.into(), selector: selector.into() }
    }
}

impl fmt::Display for LabelQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.api().plural)?;
        for (word, value) in [("in", &self.namespace), ("with", &self.selector)] {
            if !value.is_empty() {
                write!(f, " {word} {value}")?;
            }
        }
        Ok(())
    }
}

/// Labels as kubectl's `-l` takes them.
pub fn selector_text<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    labels.into_iter().map(|(key, value)| format!("{key}={value}")).join(",")
}

/// A workload with its kind.
#[derive(Clone, Copy)]
pub struct WorkloadRef<'w>(pub Kind, pub &'w Workload);

impl fmt::Display for WorkloadRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1.metadata.key)
    }
}

type Label<'a> = (&'a str, &'a str);

/// The label under which a NetworkPolicy without `matchLabels` is indexed.
const NO_LABEL: Label<'_> = ("", "");

/// The index key of a namespace's objects with one label, or with `None` of all of them. A hash is enough, since every
/// lookup compares the objects that it finds.
fn index_key(kind: Kind, namespace: &str, label: Option<Label<'_>>) -> WorldKey {
    let mut hasher = DefaultHasher::new();
    (if Kind::WORKLOADS.contains(&kind) { Kind::Deployment } else { kind }, namespace, label).hash(&mut hasher);
    WorldKey::Label(hasher.finish())
}

fn arn_key(arn: &str) -> WorldKey {
    index_key(Kind::TargetGroupBinding, "", Some(("targetGroupARN", arn)))
}

fn move_key() -> WorldKey {
    index_key(Kind::Ingress, "", Some((GROUP_MOVE, "")))
}

fn pairs(labels: &StringMap) -> impl Iterator<Item = Label<'_>> + Clone {
    labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}

/// The keys under which the lookups below find an object.
pub(super) fn index_keys(object: &Object) -> Vec<WorldKey> {
    let key = |label| index_key(object.kind(), object.key().namespace(), label);
    let labels = match (object, object.workload()) {
        (_, Some(workload)) => pairs(workload.pod_labels()).collect(),
        (Object::Pod(pod), _) => pairs(&pod.metadata.labels).collect(),
        (Object::NetworkPolicy(policy), _) => {
            vec![pairs(&policy.spec.pod_selector.match_labels).next().unwrap_or(NO_LABEL)]
        }
        (Object::TargetGroupBinding(binding), _) => {
            return vec![key(Some(binding.stack().unwrap_or(NO_LABEL))), arn_key(&binding.spec.target_group_arn)];
        }
        (Object::Ingress(ingress), _) => {
            let of_move = ingress.metadata.annotation(GROUP_MOVE).map(|_| move_key());
            return of_move.into_iter().chain([index_key(Kind::Ingress, "", None)]).collect();
        }
        (Object::ListenerSet(set), _) => return Vec::from_iter(set.parent().map(WorldKey::Object)),
        (Object::TargetGroupConfiguration(configuration), _) => {
            return Vec::from_iter(
                configuration.target().into_iter().flat_map(|target| [WorldKey::Object(target), key(None)]),
            );
        }
        (Object::ReferenceGrant(grant), _) => {
            return grant
                .spec
                .from
                .iter()
                .filter_map(|from| Some(key(Some(("from", from.namespace.as_deref()?)))))
                .collect();
        }
        _ => {
            return object
                .route()
                .into_iter()
                .flat_map(|route| route.parents())
                .map(|(.., parent)| WorldKey::Object(parent))
                .collect();
        }
    };
    labels.into_iter().map(Some).chain([None]).map(key).collect()
}

impl World {
    /// The Ingresses with a move's record. They are indexed, since every step of a session asks.
    pub fn move_holders(&self) -> impl Iterator<Item = &Arc<Ingress>> {
        self.indexed(Kind::Ingress, move_key()).filter_map(Ingress::of)
    }
}

impl<'w> Reader<'w> {
    /// The objects of `kinds` that have the rarest of `labels`: a superset of those that have them all.
    fn candidates<'a>(
        &self,
        kinds: &'static [Kind],
        namespace: &str,
        labels: impl Iterator<Item = Label<'a>>,
    ) -> impl Iterator<Item = &'w Object> {
        let world = self.world;
        let under = move |key: WorldKey| kinds.iter().flat_map(move |kind| world.indexed(*kind, key.clone()));
        let keys = labels.map(|label| index_key(kinds[0], namespace, Some(label)));
        let rarest = keys.min_by_key(|key| under(key.clone()).take(16).count());
        under(self.record(rarest.unwrap_or_else(|| index_key(kinds[0], namespace, None))))
    }

    /// The workloads whose pods a Service's selector matches. With an empty selector, the namespace's workloads.
    pub fn workloads(&self, namespace: &str, selector: &StringMap) -> Vec<WorkloadRef<'w>> {
        let wanted = pairs(selector).filter(|(key, _)| !GENERATED_LABELS.contains(key));
        if wanted.clone().next().is_none() && !selector.is_empty() {
            return Vec::new();
        }
        let matches = |WorkloadRef(_, workload): &WorkloadRef<'_>| {
            workload.metadata.key.namespace() == namespace
                && wanted.clone().all(|(key, value)| workload.pod_labels().get(key).is_some_and(|own| own == value))
        };
        let candidates = self.candidates(&Kind::WORKLOADS, namespace, wanted.clone());
        let workloads = candidates.filter_map(|object| Some(WorkloadRef(object.kind(), object.workload()?)));
        workloads.filter(matches).take(MAX_WORKLOADS).collect()
    }

    /// The answer to a query, which a live cluster lists on request, or else `stored` if the whole kind is known.
    fn selected<T: Resource, I: Iterator<Item = &'w Arc<T>>>(
        &self,
        query: LabelQuery,
        stored: impl FnOnce() -> I,
    ) -> Result<impl Iterator<Item = &'w Arc<T>>, CoverageGap> {
        match self.coverage(T::KIND) {
            Coverage::OnRequest => {
                let answer = self.world.answer(&query);
                self.record(WorldKey::Query(Arc::new(query)));
                Ok(Either::Left(answer?.iter().filter_map(T::of)))
            }
            Coverage::Namespace(read) if *read == query.namespace => Ok(Either::Right(stored())),
            coverage => coverage.gap().map_or_else(|| Ok(Either::Right(stored())), Err),
        }
    }

    pub fn pods(&self, namespace: &str, selector: &StringMap) -> Result<Vec<&'w Arc<Pod>>, CoverageGap> {
        let stored = || self.candidates(&[Kind::Pod], namespace, pairs(selector)).filter_map(Pod::of);
        let pods = self.selected(LabelQuery::new(Kind::Pod, namespace, selector_text(selector)), stored)?;
        let matches = |pod: &&Arc<Pod>| pod.metadata.key.namespace() == namespace && pod.metadata.has_labels(selector);
        Ok(pods.filter(matches).take(MAX_PODS).collect())
    }

    /// Some of the pods that have the label `key`, with any value.
    pub fn pods_with_key(&self, namespace: &str, key: &str) -> Vec<&'w Arc<Pod>> {
        let stored = || self.candidates(&[Kind::Pod], namespace, std::iter::empty()).filter_map(Pod::of);
        let pods = self.selected(LabelQuery::new(Kind::Pod, namespace, key), stored).into_iter().flatten();
        pods.take(MAX_WORKLOADS).filter(|pod| pod.metadata.label(key).is_some()).collect()
    }

    pub fn nodes(&self, labels: &StringMap) -> Result<impl Iterator<Item = &'w Arc<Node>>, CoverageGap> {
        let query = LabelQuery::new(Kind::Node, "", selector_text(labels));
        Ok(self.selected(query, || self.about::<Node>(Node::all()))?.filter(|node| node.metadata.has_labels(labels)))
    }

    /// Every Ingress, in key order. The result then depends on all of them, so few evaluations should ask.
    pub fn ingresses(&self) -> impl Iterator<Item = &'w Arc<Ingress>> + use<'w> {
        self.world.indexed(Kind::Ingress, self.record(index_key(Kind::Ingress, "", None))).filter_map(Ingress::of)
    }

    /// The ReferenceGrants of a namespace that name the namespace `from`.
    pub fn grants(&self, namespace: &str, from: &str) -> impl Iterator<Item = &'w Arc<ReferenceGrant>> {
        let key = self.record(index_key(Kind::ReferenceGrant, namespace, Some(("from", from))));
        let grants = self.world.indexed(Kind::ReferenceGrant, key).filter_map(ReferenceGrant::of);
        grants.filter(move |grant| grant.metadata.key.namespace() == namespace)
    }

    /// Some of the TargetGroupConfigurations of a namespace that name a target.
    pub fn target_configurations(&self, namespace: &str) -> impl Iterator<Item = &'w Arc<TargetGroupConfiguration>> {
        let all = self.candidates(&[Kind::TargetGroupConfiguration], namespace, std::iter::empty());
        all.filter_map(TargetGroupConfiguration::of).take(MAX_WORKLOADS)
    }

    /// The NetworkPolicies that select a pod with these labels.
    pub fn policies(&self, namespace: &str, labels: &StringMap) -> Vec<&'w Arc<NetworkPolicy>> {
        const KIND: Kind = Kind::NetworkPolicy;
        let mut keys = pairs(labels).chain([NO_LABEL]).map(Some).collect_vec();
        // One dependency is enough for a namespace without policies.
        if self.world.indexed(KIND, index_key(KIND, namespace, None)).next().is_none() {
            keys = vec![None];
        }
        let under = |label| self.world.indexed(KIND, self.record(index_key(KIND, namespace, label)));
        let selects = |policy: &&Arc<NetworkPolicy>| {
            policy.metadata.key.namespace() == namespace && policy.spec.pod_selector.matches(labels)
        };
        keys.into_iter().flat_map(under).filter_map(NetworkPolicy::of).filter(selects).collect()
    }

    /// The TargetGroupBindings that LBC has made for a group in one namespace.
    pub fn bindings(&self, group: &GroupId, namespace: &str) -> Vec<&'w Arc<TargetGroupBinding>> {
        let stack = TargetGroupBinding::stack_of(group);
        let candidates = self.candidates(&[Kind::TargetGroupBinding], namespace, [stack].into_iter());
        let is_own =
            |binding: &&Arc<TargetGroupBinding>| binding.stack() == Some(stack) && binding.fits_namespace_of(group);
        candidates.filter_map(TargetGroupBinding::of).filter(is_own).collect()
    }

    /// The TargetGroupBindings that fill a target group, whoever made them.
    pub fn bindings_to(&self, arn: &str) -> Vec<&'w Arc<TargetGroupBinding>> {
        let candidates = self.world.indexed(Kind::TargetGroupBinding, self.record(arn_key(arn)));
        candidates.filter_map(TargetGroupBinding::of).filter(|binding| binding.spec.target_group_arn == arn).collect()
    }
}
