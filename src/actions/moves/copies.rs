//! Temporary copies of an Ingress, which keep two LBC groups serving it while it moves between them.
//!
//! A new target group starts empty, so a copy's position in the rule order matters. In the source group the copy goes
//! right behind its original, which keeps serving. In the destination it goes right ahead, and serves while the
//! original's new target group warms up.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::objects::{Ingress, Metadata};
use crate::model::settings::syntax;
use crate::model::{ALB_PREFIX, CLASS_ANNOTATION, COPY_OF, GROUP_NAME, GROUP_ORDER, LbcVersion, Member, ObjectKey};

const ATTRIBUTES: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";
/// external-dns skips an object that names another controller.
const HIDDEN_FROM_DNS: [&str; 2] =
    ["external-dns.kubernetes.io/controller", "external-dns.alpha.kubernetes.io/controller"];
const LONGEST_NAME: usize = 253;

/// An Ingress's position in its group's rule order: by `group.order`, then by namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RulePosition {
    pub order: i32,
    pub key: ObjectKey,
}

impl RulePosition {
    pub fn of(ingress: &Ingress) -> Self {
        let order = ingress.metadata.annotation(GROUP_ORDER).and_then(|text| text.parse().ok());
        Self { order: order.unwrap_or_default(), key: ingress.key().clone() }
    }
}

/// The position right behind `original`. Two hyphens sort before any other suffix of its name.
pub(super) fn behind(original: &Ingress) -> Option<RulePosition> {
    let RulePosition { order, key } = RulePosition::of(original);
    Some(RulePosition { order, key: key.sibling(&format!("{}--source", key.name())) }).filter(is_valid)
}

/// A position right ahead of `original`, by a lower `group.order` or an earlier name, that passes no competing sibling.
pub(super) fn ahead(original: &Ingress, siblings: &[&Ingress]) -> Option<RulePosition> {
    let RulePosition { order, key } = RulePosition::of(original);
    let by_order = RulePosition { order: order - 1, key: key.sibling(&format!("{}--destination", key.name())) };
    let by_name =
        just_before(key.name()).map(|stem| RulePosition { order, key: key.sibling(&format!("{stem}--destination")) });
    // A competing member's copy might be positioned by name, and so swap order with a copy positioned by `group.order`.
    let is_alone = siblings.iter().all(|it| it.key() == original.key() || !may_compete(it, original));
    let candidates = Some(by_order.clone()).filter(|_| is_alone).into_iter().chain(by_name).chain([by_order]);
    candidates.filter(is_valid).find(|position| keeps_order(position, original, siblings))
}

/// The position that takes `copy` from behind `original` to ahead of it. `staying` are the siblings that do not move.
pub(super) fn overtaking(copy: &Ingress, original: &Ingress, staying: &[&Ingress]) -> Option<RulePosition> {
    let position = RulePosition { order: RulePosition::of(original).order - 1, key: copy.key().clone() };
    (is_valid(&position) && keeps_order(&position, original, staying)).then_some(position)
}

fn just_before(name: &str) -> Option<String> {
    let (stem, last) = name.split_at(name.len().checked_sub(1)?);
    let previous = match *last.as_bytes().first()? {
        b'a' => '9',
        b'0' if stem.is_empty() || stem.ends_with('.') => return None,
        b'0' => '-',
        other => char::from(other - 1),
    };
    Some(format!("{stem}{previous}z"))
}

fn is_valid(position: &RulePosition) -> bool {
    position.key.name().len() <= LONGEST_NAME && (-1000..=1000).contains(&position.order)
}

pub(super) fn takes_any_host(ingress: &Ingress) -> bool {
    ingress.spec.rules.iter().any(|rule| rule.host.is_empty())
}

pub(super) fn is_read_by_lbc(annotation: &str) -> bool {
    annotation.starts_with(ALB_PREFIX) || annotation == CLASS_ANNOTATION
}

fn may_compete(a: &Ingress, b: &Ingress) -> bool {
    takes_any_host(a) || takes_any_host(b) || super::share_host(a, b)
}

/// Whether a copy at `position` sorts against every competing sibling as `original` does.
pub(super) fn keeps_order(position: &RulePosition, original: &Ingress, siblings: &[&Ingress]) -> bool {
    let own = RulePosition::of(original);
    let rivals =
        siblings.iter().filter(|it| it.key() != original.key() && it.original().is_none() && may_compete(it, original));
    rivals.map(|it| RulePosition::of(it)).all(|other| other.cmp(position) == other.cmp(&own))
}

/// Builds a copy with only what LBC reads: no labels, owner references, finalizers or GitOps tracking.
pub(super) fn copy(original: &Ingress, group: &str, position: &RulePosition) -> Ingress {
    let mut metadata = Metadata::named(position.key.clone());
    let read_by_lbc = original.metadata.annotations.iter().filter(|(key, _)| is_read_by_lbc(key));
    let annotations = &mut metadata.annotations;
    annotations.extend(read_by_lbc.map(|(key, value)| (key.clone(), value.clone())));
    annotations.extend(HIDDEN_FROM_DNS.map(|key| (key.into(), "albscope".into())));
    annotations
        .extend([(GROUP_NAME, group), (COPY_OF, original.key().name())].map(|(key, value)| (key.into(), value.into())));
    annotations.insert(GROUP_ORDER.into(), position.order.to_string());
    // With deletion protection, the copy's own deletion would block its group.
    if let Some(Ok(mut attributes)) =
        annotations.remove(ATTRIBUTES).map(|text| syntax::map(text.trim_end_matches(','), LbcVersion::NEWEST))
    {
        attributes.remove("deletion_protection.enabled");
        let text = attributes.iter().map(|(key, value)| format!("{key}={value}")).join(",");
        annotations.extend((!text.is_empty()).then(|| (ATTRIBUTES.into(), text)));
    }
    // The API server refuses a new Ingress whose two class fields differ, and LBC goes by the annotation.
    let mut spec = original.spec.clone();
    spec.ingress_class_name.take_if(|_| metadata.annotation(CLASS_ANNOTATION).is_some());
    Ingress { metadata, spec, status: Default::default(), manifest: Default::default() }
}

pub(super) fn is_copy_of(ingress: &Ingress, original: &ObjectKey) -> bool {
    ingress.original().as_ref() == Some(original)
}

pub(super) fn ingresses(members: &[Member]) -> impl Iterator<Item = &Arc<Ingress>> {
    members.iter().map(|member| member.ingress())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_just_before_sorts_after_its_neighbours() {
        for (earlier, name) in [("wea-2", "web"), ("shop", "shop-a"), ("api", "api0"), ("v1-x", "v2")] {
            let copy = format!("{}--destination", just_before(name).unwrap());
            assert!(earlier < copy.as_str() && copy.as_str() < name, "{copy}");
        }
        assert_eq!(just_before("0"), None);
    }
}
