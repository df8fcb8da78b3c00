//! An object as the files define it, and where they do.

use std::path::Path;
use std::sync::Arc;

pub use crate::model::Definition;
use crate::model::objects::{Ingress, Resource};
use crate::model::{ALB_PREFIX, Field, Object, ObjectKey};

#[derive(Clone)]
pub struct ManifestEntry {
    pub object: Object,
    pub definition: Definition,
    /// The file's path, below those of the Kustomizations that list it. Entries with near paths belong together.
    pub path: Arc<Path>,
    /// The patches that were merged into an Ingress, in order.
    pub patches: Vec<(Arc<Ingress>, Definition)>,
    /// Whether a patch or a placeholder leaves the object's content unknown.
    pub is_unknown: bool,
}

impl ManifestEntry {
    pub fn is_member(&self) -> bool {
        self.object.kind().is_member()
    }

    pub fn ingress(&self) -> Option<&Ingress> {
        Ingress::of(&self.object).map(Arc::as_ref)
    }

    pub fn ingress_mut(&mut self) -> Option<&mut Ingress> {
        if let Object::Ingress(ingress) = &mut self.object { Some(Arc::make_mut(ingress)) } else { None }
    }

    /// The document that gives `field` its value: the last patch that sets it, or else the object's own.
    pub fn definition_of(&self, field: &Field) -> Definition {
        self.patches.iter().rfind(|(patch, _)| sets(patch, field)).map_or(self.definition, |(_, patch)| *patch)
    }
}

/// Whether an API server has held the object, which is then part of a dump.
pub fn is_dumped(object: &Object) -> bool {
    let metadata = object.metadata();
    metadata.uid.is_some() || metadata.created.is_some() || metadata.resource_version.is_some()
}

/// Whether a patch has a value for `field`.
pub fn sets(patch: &Ingress, field: &Field) -> bool {
    match field {
        Field::Alb(_) | Field::Annotation(_) => {
            field.annotation_key().is_some_and(|key| patch.metadata.annotation(&key).is_some())
        }
        Field::Host { .. } | Field::Path { .. } | Field::Backend { .. } => !patch.spec.rules.is_empty(),
        Field::At("spec.defaultBackend") => patch.spec.default_backend.is_some(),
        Field::At("spec.ingressClassName") => patch.spec.ingress_class_name.is_some(),
        Field::At("spec.tls") => !patch.spec.tls.is_empty(),
        Field::At(_) | Field::Nested(_) => false,
    }
}

/// The Services that an Ingress's backends and actions name.
pub fn services_of(ingress: &Ingress) -> impl Iterator<Item = ObjectKey> {
    let direct = ingress.backends().filter_map(|backend| Some(backend.service_port()?.0));
    let actions = ingress.metadata.annotations.iter().filter(|(key, _)| key.starts_with(ALB_PREFIX));
    let actions = actions.map(|(_, value)| value).chain(ingress.manifest.rollout_actions.values());
    direct.chain(actions.flat_map(|json| values_of(json, "serviceName"))).map(|name| ingress.key().sibling(name))
}

/// The strings under `key` anywhere in a JSON text, which need not be valid.
pub fn values_of<'a>(json: &'a str, key: &'static str) -> impl Iterator<Item = &'a str> {
    let parts = itertools::Itertools::tuple_windows(json.split('"'));
    parts.filter(|(name, _, _): &(&str, _, _)| name.eq_ignore_ascii_case(key)).map(|(_, _, value)| value)
}
