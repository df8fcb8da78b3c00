//! The files as observations: on their own, or laid over a cluster's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{ManifestEntry, Manifests, similar};
use crate::model::objects::{Ingress, IngressClass, IngressClassSpec, Metadata, Resource};
use crate::model::{
    ALB_PREFIX, CLASS_ANNOTATION, Coverage, CoverageGap, IGNORE, Kind, Object, ObjectKey, ObjectRef, Observation,
};

/// The kinds that `--complete` declares the files to hold in full.
const COMPLETED: [Kind; 5] =
    [Kind::IngressClass, Kind::IngressClassParams, Kind::AutoModeParams, Kind::Service, Kind::Secret];

impl Manifests {
    /// One list for every kind, with each object's last definition. Files are usually partial, so what they lack is
    /// unchecked, unless they are said to be `complete`.
    pub fn observations(&self, complete: bool) -> Vec<Observation> {
        let known = self.objects.iter().map(|(object, entry)| (object, Some(entry)));
        self.observations_of(known.chain(self.unknown.iter().map(|object| (object, None))), complete)
    }

    /// As [`Self::observations`], for some of the objects. One without an entry exists, but its content is unknown.
    pub(super) fn observations_of<'a>(
        &self,
        entries: impl Iterator<Item = (&'a ObjectRef, Option<&'a ManifestEntry>)>,
        complete: bool,
    ) -> Vec<Observation> {
        let (mut by_kind, mut unknown, mut services) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        let mut partly_known: BTreeSet<_> = self.malformed.iter().map(|object| object.kind).collect();
        for (object, entry) in entries {
            services.extend((object.kind == Kind::Service).then(|| object.key.clone()));
            match entry.filter(|entry| !entry.is_unknown) {
                Some(entry) => by_kind.entry(object.kind).or_default().push(entry.object.clone()),
                None => {
                    partly_known.insert(object.kind);
                    unknown.push(Observation::Unreadable(object.clone(), CoverageGap::NotInFiles));
                }
            }
        }
        if !self.dumped.contains(&Kind::Service) {
            similar::note(by_kind.entry(Kind::Ingress).or_default(), &services);
        }
        let list = |kind: Kind| {
            let mut objects = by_kind.remove(&kind).unwrap_or_default();
            // A Pod without a status is a manifest, such as a chart's test, and says nothing about which pods run.
            objects.retain(|object| !matches!(object, Object::Pod(pod) if pod.status == Default::default()));
            let is_declared = complete || self.dumped.contains(&kind);
            let known = match COMPLETED.contains(&kind) {
                // An application's files hold routes and no Gateway. Of an unknown object even the target is unknown.
                _ if kind.is_for_gateways() && !Kind::ROUTES.contains(&kind) => {
                    is_declared && !partly_known.contains(&kind) && (kind != Kind::Gateway || !objects.is_empty())
                }
                // Files that hold a class describe the cluster, not one application.
                true => is_declared || (kind == Kind::IngressClass && !objects.is_empty()),
                // Leases never count as complete: a dump with one Lease may have left out others.
                false => !objects.is_empty() && kind != Kind::Lease,
            };
            if kind == Kind::IngressClass && !objects.is_empty() && !complete {
                let assumed = assumed_class();
                objects.extend(objects.iter().all(|class| class.key() != assumed.key()).then_some(assumed));
            }
            let coverage = if known { Coverage::Complete } else { Coverage::Unchecked(CoverageGap::NotInFiles) };
            Observation::Listed { kind, coverage, objects }
        };
        // An object that could not be read is unknown, not missing.
        let malformed = self.malformed.iter().filter(|object| !self.objects.contains_key(object));
        let unreadable = |object: &ObjectRef| {
            Observation::Unreadable(object.clone(), CoverageGap::Failed("its manifest is malformed".into()))
        };
        Kind::diagnosed().chain(Kind::TARGETS).map(list).chain(unknown).chain(malformed.map(unreadable)).collect()
    }

    /// Returns a cluster's observation as it would be if the files had been applied at `now`.
    pub fn overlay(&self, observation: Observation, now: Timestamp) -> Observation {
        let ours = |object: &ObjectRef| self.objects.get(object).map(|entry| &entry.object);
        match observation {
            Observation::Listed { kind, .. } if Kind::TARGETS.contains(&kind) => observation,
            Observation::Listed { kind, coverage, objects } => {
                let mut listed: BTreeMap<_, _> = objects.into_iter().map(|live| (live.key().clone(), live)).collect();
                for manifest in self.of_kind(kind) {
                    let object = applied(manifest, listed.get(manifest.key()), now);
                    listed.insert(manifest.key().clone(), object);
                }
                Observation::Listed { kind, coverage, objects: listed.into_values().collect() }
            }
            Observation::Answered(..) => observation,
            Observation::Changed(live) => {
                let overlaid = ours(&live.reference()).map(|manifest| applied(manifest, Some(&live), now));
                Observation::Changed(overlaid.unwrap_or(live))
            }
            Observation::Absent(ref object) | Observation::Unreadable(ref object, _) => match ours(object) {
                Some(manifest) => Observation::Changed(applied(manifest, None, now)),
                None => observation,
            },
        }
    }

    /// Marks the routes and ListenerSets that `base` lacks as proposed. They will be the younger, which decides ties.
    pub fn follow(&mut self, base: &Self) {
        let is_new = |it: &ObjectRef| Kind::GATEWAY_MEMBERS[1..].contains(&it.kind) && !base.objects.contains_key(it);
        for (_, entry) in self.objects.iter_mut().filter(|(object, _)| is_new(object) && base.snapshot.is_none()) {
            entry.object.metadata_mut().is_proposed = true;
        }
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let from_first = self.objects.range(ObjectRef::new(kind, ObjectKey::global(""))..);
        from_first.map(|(_, entry)| &entry.object).take_while(move |object| object.kind() == kind)
    }
}

/// The class that LBC's chart installs, which an application's manifests rarely include.
fn assumed_class() -> Object {
    let spec = IngressClassSpec { controller: "ingress.k8s.aws/alb".into(), parameters: None };
    IngressClass { metadata: Metadata::named(ObjectKey::global("alb")), spec }.into()
}

/// `manifest`, with what the server and controllers own taken from `live`.
fn applied(manifest: &Object, live: Option<&Object>, now: Timestamp) -> Object {
    let mut object = manifest.clone();
    let metadata = object.metadata_mut();
    match live.map(Object::metadata) {
        Some(live) => {
            let kept = live.annotations.clone().into_iter().filter(|(key, _)| outlasts_apply(key, live, manifest));
            let annotations = kept.chain(std::mem::take(&mut metadata.annotations)).collect();
            let labels = live.labels.clone().into_iter().chain(std::mem::take(&mut metadata.labels)).collect();
            *metadata = Metadata { labels, annotations, ..live.clone() };
        }
        None => (metadata.created, metadata.deleted) = (Some(now), None),
    }
    match (&mut object, live) {
        (Object::Ingress(new), Some(Object::Ingress(live))) => Arc::make_mut(new).status = live.status.clone(),
        (Object::Ingress(new), _) => Arc::make_mut(new).status = Default::default(),
        (Object::Deployment(new), Some(Object::Deployment(live))) => Arc::make_mut(new).status = live.status.clone(),
        _ => object.take_gateway_status(live),
    }
    // A live Service always differs from its manifest, by what the server fills in.
    let differs = |live: &Object| match live.kind() {
        Kind::Ingress => *live != object,
        _ => live.gateway_spec() != object.gateway_spec(),
    };
    object.metadata_mut().is_proposed = live.is_none_or(differs);
    object
}

/// Whether a live annotation that `manifest` lacks stays. Without kubectl's record of the last apply, as under Helm, a
/// controller's setting is taken to come from the manifest, except an action that a backend still names.
fn outlasts_apply(key: &str, live: &Metadata, manifest: &Object) -> bool {
    let is_named = |action: &str| {
        let backends = Ingress::of(manifest).into_iter().flat_map(|ingress| ingress.backends());
        backends.filter_map(|backend| backend.service.as_ref()).any(|service| service.name == action)
    };
    match (&live.undeclared, key.strip_prefix(ALB_PREFIX)) {
        (Some(undeclared), _) => undeclared.iter().any(|other| other == key),
        (None, Some(name)) => name.strip_prefix("actions.").is_some_and(is_named),
        (None, None) => key != CLASS_ANNOTATION && !key.starts_with("zalando.org/") && key != IGNORE,
    }
}
