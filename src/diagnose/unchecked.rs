//! The Kubernetes objects that the diagnosis could not read, each with its remedy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::dependencies::ReadsByGroup;
use super::{GroupReport, UncheckedItem};
use crate::model::gateway::missing_parents;
use crate::model::objects::{
    AutoModeParams, Gateway, Ingress, IngressClass, IngressClassParams, Resource, Secret, Service,
};
use crate::model::{
    CLASS_ANNOTATION, Controllers, CoverageGap, EngineLiveness, Kind, LbcChange, Lookup, ObjectKey, ObjectRef, Owner,
    World,
};
use crate::text::{count, some_of};

/// The entry for an unreadable engine Lease. It matters only in a cluster with managed groups.
fn engine(controllers: &Controllers) -> Option<UncheckedItem> {
    let EngineLiveness::Unknown(why) = &controllers.engine else { return None };
    let detail = format!("Whether an engine reconciles albscope's own groups. {}", remedy(Kind::Lease, why));
    Some(UncheckedItem { what: "engine", why: why.clone(), detail: detail.trim_end().to_owned() })
}

/// `owners` are the controllers that have groups.
pub(super) fn unchecked(
    world: &World,
    controllers: &Controllers,
    owners: &[Owner],
    dependencies: &ReadsByGroup,
) -> Vec<UncheckedItem> {
    // Deployments and Leases share the single `controller` entry below.
    let kinds =
        Kind::diagnosed().filter(|kind| !matches!(kind, Kind::Deployment | Kind::Lease) && !kind.is_for_gateways());
    let gaps = kinds.filter_map(|kind| Some((kind, world.coverage(kind).gap()?)));
    // Files rarely hold these workloads, and a controller's CRDs matter only to its own groups.
    let is_usual = |(kind, gap): &(Kind, CoverageGap)| match kind {
        Kind::StatefulSet | Kind::DaemonSet | Kind::NetworkPolicy => {
            matches!(gap, CoverageGap::NotInFiles | CoverageGap::OtherNamespaces)
        }
        Kind::AutoModeParams => !owners.contains(&Owner::AutoMode),
        Kind::IngressClassParams | Kind::TargetGroupBinding => {
            *gap == CoverageGap::NotInstalled && !owners.contains(&Owner::Lbc)
        }
        _ => false,
    };
    let of_gap = |(kind, why)| {
        let absent =
            if why == CoverageGap::NotInFiles { lacking(kind, world, controllers, dependencies) } else { None };
        match absent {
            Some(keys) => (!keys.is_empty()).then(|| of_kind(kind, why, &format!(": {}", some_of(keys)))),
            None => Some(of_kind(kind, why, "")),
        }
    };
    let mut all: Vec<_> = gaps.filter(|gap| !is_usual(gap)).filter_map(of_gap).collect();

    // A query that is loading may be past the limit on queries, and so never be answered.
    let unanswered = dependencies.queries().filter_map(|query| match world.answer(query).err()? {
        CoverageGap::Loading => Some((query.kind, CoverageGap::NotRead)),
        gap => Some((query.kind, gap)),
    });
    all.extend(unanswered.sorted().dedup().map(|(kind, why)| of_kind(kind, why, "")));

    if world.coverage(Kind::Secret).gap().is_none() {
        let mut unread = BTreeMap::<CoverageGap, Vec<&ObjectKey>>::new();
        for key in dependencies.looked_up(Kind::Secret) {
            if let Lookup::Unknown(gap) = world.get::<Secret>(key) {
                unread.entry(gap).or_default().push(key);
            }
        }
        all.extend(unread.into_iter().map(|(why, keys)| of_kind(Kind::Secret, why, &format!(": {}", some_of(keys)))));
    }
    if world.coverage(Kind::EndpointSlice).gap().is_none() {
        let has_no_slice =
            |key: &&ObjectKey| world.endpoints(key).is_none() && world.get::<Service>(key).found().is_some();
        let sliceless = dependencies.looked_up(Kind::Service).filter(has_no_slice).count();
        let which = format!(", for {} without an EndpointSlice", count(sliceless, "Service"));
        all.extend((sliceless > 0).then(|| of_kind(Kind::EndpointSlice, CoverageGap::NotVisible, &which)));
    }
    let gap = world.coverage(Kind::Deployment).gap();
    let may_be_hidden = gap.is_some() && owners.iter().all(|owner| matches!(owner, Owner::Kiac | Owner::Other));
    let of_controller = |detail: &str| UncheckedItem {
        what: "controller",
        why: gap.clone().unwrap_or(CoverageGap::NotVisible),
        detail: detail.into(),
    };
    if !controllers.sees_lbc() && (owners.contains(&Owner::Lbc) || may_be_hidden) {
        all.push(of_controller("LBC's Deployment was not seen, so its default flags are assumed."));
    } else if controllers.sees_lbc() && controllers.lbc().iter().any(|lbc| lbc.version.is_none()) {
        let detail = "LBC's image names no release, so the newest is assumed. Pass --controller-version.";
        all.push(UncheckedItem { what: "controller-version", ..of_controller(detail) });
    }
    all.extend(engine(controllers).filter(|_| owners.contains(&Owner::Albscope)));
    all
}

fn of_kind(kind: Kind, why: CoverageGap, which: &str) -> UncheckedItem {
    let detail = format!("{}{which}. {}", unknowns(kind), remedy(kind, &why)).trim_end().to_owned();
    UncheckedItem { what: kind.api().plural, detail, why }
}

/// Adds what could not be read of Gateways. Where there are none, only the failure to list them is worth a line.
pub(super) fn add_gateways<'a>(
    all: &mut Vec<UncheckedItem>,
    world: &World,
    mut reports: impl Iterator<Item = &'a Arc<GroupReport>> + Clone,
    parentless: &BTreeSet<ObjectKey>,
    reads: &ReadsByGroup,
) {
    let has_groups = reports.clone().next().is_some();
    let orphans = parentless.iter().filter_map(|key| world.object(&key.member_object()).found());
    let unseen = orphans.flat_map(|object| missing_parents(world, object)).filter(|(.., is_certain)| !is_certain);
    let unseen = unseen.map(|(_, parent, _)| parent).collect_vec();
    let named = |kind: Kind| -> BTreeSet<ObjectKey> {
        let used = match kind {
            Kind::Gateway | Kind::ListenerSet => {
                unseen.iter().filter(|it| it.kind == kind).map(|it| it.key.clone()).collect()
            }
            Kind::GatewayClass => {
                world.all::<Gateway>().map(|it| ObjectKey::global(&it.spec.gateway_class_name)).collect()
            }
            _ => reads.looked_up(kind).cloned().collect_vec(),
        };
        used.into_iter().filter(|key| world.object(&ObjectRef::new(kind, key.clone())).found().is_none()).collect()
    };
    let crosses = || {
        let routes = Kind::ROUTES.into_iter().flat_map(|kind| world.of_kind(kind));
        routes.into_iter().any(|route| {
            route
                .gateway_references()
                .iter()
                .any(|it| it.kind == Kind::Service && it.key.namespace() != route.key().namespace())
        })
    };
    for kind in Kind::diagnosed().filter(|kind| kind.is_for_gateways()) {
        let Some(gap) = world.coverage(kind).gap() else { continue };
        let keys = named(kind);
        let is_shown = match (kind, &gap) {
            (Kind::Gateway, CoverageGap::Forbidden | CoverageGap::Failed(_) | CoverageGap::Loading) => true,
            (Kind::ListenerSet | Kind::ReferenceGrant, CoverageGap::NotInstalled) => false,
            (Kind::ReferenceGrant, CoverageGap::NotInFiles) => has_groups && crosses(),
            (Kind::HTTPRoute | Kind::TargetGroupConfiguration, _) => has_groups,
            (_, CoverageGap::NotInFiles) => !keys.is_empty(),
            _ => has_groups || !keys.is_empty(),
        };
        let which = if keys.is_empty() { String::new() } else { format!(": {}", some_of(keys)) };
        all.extend(is_shown.then(|| of_kind(kind, gap, &which)));
    }
    // Files with Gateways alone need no word about Ingresses.
    if has_groups && world.all::<Ingress>().next().is_none() {
        let of_ingresses =
            [Kind::Ingress, Kind::IngressClass, Kind::IngressClassParams, Kind::ValidatingWebhookConfiguration];
        all.retain(|it| {
            it.why != CoverageGap::NotInFiles || of_ingresses.iter().all(|kind| kind.api().plural != it.what)
        });
    }
    if let Some(report) = reports.find(|report| !report.has_known_order()) {
        let detail = format!(
            "Gateways are modelled on LBC {}, and this is {}. Their rule order, shadowed rules and drift are unchecked, \
             and a fault is a warning until LBC reports it.",
            LbcChange::ModelledGateways.since(),
            report.lbc.flags.version
        );
        all.push(UncheckedItem { what: "gateway-rules", why: CoverageGap::NotRead, detail });
    }
}

/// The objects of a kind that are in use and not in the files. `None` if the files hold none, or it cannot be told.
fn lacking(kind: Kind, world: &World, controllers: &Controllers, reads: &ReadsByGroup) -> Option<BTreeSet<ObjectKey>> {
    fn absent<T: Resource>(world: &World, used: impl Iterator<Item = ObjectKey>) -> Option<BTreeSet<ObjectKey>> {
        world.all::<T>().next().map(|_| used.filter(|key| world.get::<T>(key).found().is_none()).collect())
    }
    let classes = world.all::<IngressClass>().filter_map(|class| class.spec.parameters.as_ref());
    let params = classes.filter(|it| it.api_group.as_deref() == Some(kind.api().group()));
    let params = params.map(|reference| ObjectKey::global(&reference.name));
    match kind {
        Kind::Service => absent::<Service>(world, reads.looked_up(kind).cloned()),
        Kind::Secret => absent::<Secret>(world, reads.looked_up(kind).cloned()),
        Kind::IngressClassParams => absent::<IngressClassParams>(world, params),
        Kind::AutoModeParams => absent::<AutoModeParams>(world, params),
        Kind::IngressClass => {
            let by_spec = world.all::<Ingress>().filter(|it| it.metadata.annotation(CLASS_ANNOTATION).is_none());
            let named = by_spec.map(|it| it.spec.ingress_class_name.as_deref().map(ObjectKey::global));
            let used = named.map(|class| class.or_else(|| controllers.default_classes.first().cloned()));
            absent::<IngressClass>(world, used.collect::<Option<Vec<_>>>()?.into_iter())
        }
        _ => None,
    }
}

fn unknowns(kind: Kind) -> &'static str {
    match kind {
        Kind::Ingress => "Whether groups have further members",
        Kind::IngressClass => "Which controller each class belongs to",
        Kind::IngressClassParams => "What classes override",
        Kind::AutoModeParams => "What EKS Auto Mode's classes set, in the API group eks.amazonaws.com",
        Kind::Service => "Whether backends and their ports exist",
        Kind::Secret => "Whether OIDC Secrets exist and are complete",
        Kind::EndpointSlice => "Whether backends have ready endpoints",
        Kind::Namespace => "Whether classes admit each namespace",
        Kind::Event => "What the owner last reported, and when it retries",
        Kind::TargetGroupBinding => "Whether LBC can register targets",
        Kind::ValidatingWebhookConfiguration => "Whether a webhook blocks deletions",
        Kind::Deployment | Kind::Lease => "Whether the controller is up",
        Kind::StatefulSet | Kind::DaemonSet => "Which ports and probes their pods have",
        Kind::NetworkPolicy => "Whether a policy keeps the ALB from the pods",
        Kind::Pod => "Why pods are not ready",
        Kind::Node => "Whether any node can be an instance target",
        Kind::Gateway => "Gateways and their routes",
        Kind::GatewayClass => "Which Gateways are LBC's",
        Kind::ListenerSet => "Whether Gateways have further listeners",
        Kind::HTTPRoute | Kind::GRPCRoute => "Whether Gateways have further routes",
        Kind::ReferenceGrant => "Whether routes may use Services of other namespaces",
        Kind::LoadBalancerConfiguration => "The settings of Gateways' ALBs",
        Kind::TargetGroupConfiguration => "The target types and health checks of routes' backends",
        Kind::ListenerRuleConfiguration => "The logins, responses and conditions that routes' rules refer to",
    }
}

fn remedy(kind: Kind, why: &CoverageGap) -> String {
    match why {
        CoverageGap::Forbidden if kind == Kind::Secret => "Grant get on them.".into(),
        CoverageGap::Forbidden => format!("Grant list and watch on {}.", kind.api().plural),
        CoverageGap::NotInstalled => "Its CRD is not installed.".into(),
        CoverageGap::NotInFiles => "Add them to the files, or use --live.".into(),
        CoverageGap::OtherNamespaces => "Only one namespace was read.".into(),
        CoverageGap::Failed(error) => error.clone(),
        _ => String::new(),
    }
}
