//! The annotations that albscope's engine deploys, ignores or holds a member back for.

use super::{AnnotationScope, EngineSupport, KnownAnnotation, SettingClaim, SettingKey};
use crate::model::{ALB_PREFIX, AuthMethod, Field, Kind, MemberConfig, Origin};

/// The entry of `load-balancer-attributes` that the engine turns on but never off.
pub const DELETION_PROTECTION: &str = "deletion_protection.enabled";

/// Whether the engine puts the setting in its stacks.
pub fn is_deployed(setting: &SettingKey) -> bool {
    KnownAnnotation::with_stem(setting.name()).is_some_and(KnownAnnotation::is_deployed)
}

/// Whether the shared setting decides who can reach the load balancer.
pub fn is_access_control(name: &str) -> bool {
    KnownAnnotation::with_stem(name).is_some_and(|known| known.support == EngineSupport::AccessControl)
}

/// The fields in which a member requests a protection that the engine does not implement.
pub fn unimplemented_protections(config: &MemberConfig) -> impl Iterator<Item = &Origin> {
    let holds_back = |name: &str| {
        KnownAnnotation::with_stem(name)
            .is_some_and(|known| known.scope == AnnotationScope::Group && known.support == EngineSupport::HoldsBack)
    };
    let is_off = |value: &str| matches!(value, "" | "none" | "off");
    let claims = config.claims.iter().filter(move |it| holds_back(it.setting.name()) && !is_off(&it.value));
    let invalid = config.invalid.iter().filter(move |it| holds_back(&it.origin.field.short()));
    let jwt =
        config.routing.all().filter_map(|route| route.auth.as_ref()).filter(|auth| auth.method == AuthMethod::Jwt);
    claims.map(|it| &it.origin).chain(invalid.map(|it| &it.origin)).chain(jwt.map(|auth| &auth.origin))
}

/// The fields of a member, its Services or its IngressClassParams that the engine ignores.
pub fn ignored(config: &MemberConfig) -> impl Iterator<Item = Origin> {
    // The engine creates no NLB, so even a misspelt NLB annotation is reported as ignored.
    let is_ignored = |name: &str| {
        name.starts_with("frontend-nlb-")
            || KnownAnnotation::find(name).is_some_and(|known| known.support == EngineSupport::Ignored)
    };
    let services = config.routing.services();
    let objects = services.map(|it| (Kind::Service, &it.metadata)).chain([(Kind::Ingress, config.member.metadata())]);
    let annotated = objects.flat_map(move |(kind, metadata)| {
        let set = metadata.annotations.iter().filter(|(_, value)| !matches!(value.as_str(), "" | "false"));
        let names = set.filter_map(|(key, _)| key.strip_prefix(ALB_PREFIX)).filter(move |name| is_ignored(name));
        names.map(move |name| Origin::new(kind, &metadata.key, Field::alb(name.to_owned())))
    });
    let in_params = config.member.params.iter().flat_map(|params| {
        let fields = [
            ("spec.loadBalancerName", !params.spec.load_balancer_name.is_empty()),
            ("spec.minimumLoadBalancerCapacity", params.spec.minimum_load_balancer_capacity.is_some()),
            ("spec.ipamConfiguration", params.spec.ipam_configuration.is_some()),
        ];
        let set = fields.into_iter().filter(|(_, is_set)| *is_set);
        set.map(|(path, _)| Origin::new(Kind::IngressClassParams, &params.metadata.key, Field::At(path)))
    });
    annotated.chain(in_params)
}

/// Whether the members have to agree on the setting. Deletion protection is exempt: it just stays on.
pub fn must_agree(setting: &SettingKey) -> bool {
    is_deployed(setting) && setting.entry() != Some(DELETION_PROTECTION)
}

/// Whether `text` may be a dynamic reference, which CloudFormation would resolve to a secret with the engine's rights.
pub fn is_reference(text: &str) -> bool {
    text.contains("{{")
}

pub fn holds_reference(claim: &SettingClaim) -> bool {
    claim.setting.entry().is_some_and(is_reference) || is_reference(&claim.value)
}
