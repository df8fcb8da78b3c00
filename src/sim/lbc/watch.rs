//! LBC's view of the cluster, and which changes trigger a reconcile of which groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::diagnose::{Analyzer, GroupReport};
use crate::model::objects::{Ingress, Secret};
use crate::model::{AuthMethod, GroupId, Kind, Object, ObjectKey, ObjectRef, Observation, Owner};

pub struct LbcWatch {
    /// The diagnosis. It gets no Events, so that an earlier failure's Event cannot fail a reconcile.
    view: Analyzer,
    /// The Secrets that a successful deploy has read, with their groups. No other Secret triggers a reconcile.
    secrets: BTreeMap<ObjectKey, BTreeSet<GroupId>>,
}

fn is_seen(kind: Kind) -> bool {
    !matches!(kind, Kind::Event | Kind::Lease | Kind::EndpointSlice | Kind::Pod | Kind::TargetGroupBinding)
}

impl LbcWatch {
    pub fn new(lists: Vec<Observation>) -> Self {
        let mut view = Analyzer::default();
        for mut list in lists {
            if let Observation::Listed { kind, objects, .. } = &mut list {
                objects.retain(|_| is_seen(*kind));
            }
            view.observe(list);
        }
        Self { view, secrets: BTreeMap::new() }
    }

    pub fn groups(&mut self, now: Timestamp) -> Vec<Arc<GroupReport>> {
        self.view.snapshot(now).groups
    }

    /// Applies the changes, and returns the groups to reconcile.
    pub fn observe(&mut self, changes: &[Observation], now: Timestamp) -> BTreeSet<GroupId> {
        let (mut woken, mut affected) = (BTreeSet::new(), BTreeSet::new());
        for observation in changes {
            let (object, new) = match observation {
                Observation::Changed(object) => (object.reference(), Some(object)),
                Observation::Absent(object) => (object.clone(), None),
                Observation::Listed { .. } | Observation::Answered(..) | Observation::Unreadable(..) => continue,
            };
            if is_seen(object.kind) {
                affected.extend(self.members_affected_by(&object, new));
                let readers = self.secrets.get(&object.key).filter(|_| object.kind == Kind::Secret);
                woken.extend(readers.into_iter().flatten().cloned());
                self.view.observe(observation.clone());
            }
        }
        if !affected.is_empty() {
            self.view.refresh(now);
        }
        let groups = affected.iter().flat_map(|ingress| self.view.groups_of(ingress));
        woken.extend(groups.filter(|group| group.owner == Owner::Lbc).cloned());
        woken
    }

    fn members_affected_by(&self, object: &ObjectRef, new: Option<&Object>) -> Vec<ObjectKey> {
        let (world, name) = (self.view.world(), object.key.name());
        let is_affected = |ingress: &&Arc<Ingress>| match object.kind {
            Kind::IngressClass => ingress.spec.ingress_class_name.as_deref() == Some(name),
            _ => {
                ingress.key().namespace() == object.key.namespace()
                    && ingress.backends().filter_map(|it| it.service_port()).any(|(service, _)| service == name)
            }
        };
        match (object.kind, new) {
            (Kind::IngressClass | Kind::Service, _) => {
                world.all::<Ingress>().filter(is_affected).map(|it| it.key().clone()).collect()
            }
            // Labels, finalizers and the status trigger no reconcile. Any annotation does.
            (_, Some(Object::Ingress(new))) => {
                let is_same = world.get::<Ingress>(new.key()).found().is_some_and(|old| {
                    (&old.spec, &old.metadata.annotations, old.metadata.deleted)
                        == (&new.spec, &new.metadata.annotations, new.metadata.deleted)
                });
                Vec::from_iter((!is_same).then(|| new.key().clone()))
            }
            // Any write to a Gateway or a route triggers one. LBC's own writes of their status are left out.
            (kind, Some(new)) if kind.is_member() => {
                let gist = |it: &Object| (it.gateway_spec(), it.metadata().annotations.clone(), it.metadata().deleted);
                let is_same = world.object(object).found().is_some_and(|old| gist(old) == gist(new));
                Vec::from_iter((!is_same).then(|| object.member_key()))
            }
            _ => Vec::new(),
        }
    }

    pub fn follow_secrets(&mut self, report: &GroupReport) {
        let secrets = oidc_routes(report).map(|(ingress, secret)| ingress.sibling(secret));
        for secret in secrets.filter(|key| self.view.world().get::<Secret>(key).found().is_some()) {
            self.secrets.entry(secret).or_default().insert(report.group.id.clone());
        }
    }
}

/// The Ingress and the Secret name of each route that requires OIDC.
pub fn oidc_routes(report: &GroupReport) -> impl Iterator<Item = (&ObjectKey, &str)> {
    let routes = report.listeners.iter().flat_map(|it| it.rules.iter().chain(it.default.route()));
    routes.filter_map(|route| match &route.auth.as_ref()?.method {
        AuthMethod::Oidc(oidc, _) => Some((&route.member, oidc.value.secret_name.as_str())),
        _ => None,
    })
}
