//! The hops behind a rule: target group, Service and pods.

use itertools::Itertools;

use super::{Hop, HopContext, HopKind, HopStatus, frontend, rule, suspects};
use crate::diagnose::checks::traffic::{self, Backend, BackendResolver};
use crate::diagnose::{Finding, codes};
use crate::model::aws::{LiveHealthCheck, TargetGroup, TargetHealth, TargetState};
use crate::model::objects::{PortRef, Service};
use crate::model::settings::TargetType;
use crate::model::{Action, Field, ForwardTarget, Lookup, ObjectKey, Origin, Owner, Route, selector_text};
use crate::text::{clip, count, some_of};

/// The most target groups that AWS allows in one action.
const MAX_BRANCHES: usize = 5;
/// The most targets or pods that a hop lists.
const MAX_LISTED: usize = 8;

/// The way to one of an action's target groups.
#[derive(Default)]
pub struct Branch {
    pub hops: Vec<Hop>,
    pub target_groups: Vec<String>,
    pub suspects: Vec<String>,
}

pub fn branches(path: &HopContext<'_>, action: &Action) -> Vec<Branch> {
    let route = path.matched.and_then(|matched| matched.route.as_deref());
    let mut resolver = BackendResolver::new(path.cx);
    resolver.reads_all_pods = true;
    let targets = action.targets().iter().filter(|each| each.weight != Some(0)).take(MAX_BRANCHES);
    let mut branches = targets
        .map(|each| match (&each.target, route) {
            (ForwardTarget::Service { service, port }, Some(route)) => {
                to_service(path, &resolver, route, service, port)
            }
            (target, _) => to_target_group(path, &resolver, target),
        })
        .collect_vec();
    // The rule of a missing Service is a fixed response, which names none.
    let is_missing = |finding: &&Finding| {
        let is_dropped =
            path.cx.group.id.is_gateway() && finding.hop.as_ref().is_some_and(|hop| hop.answers == Some(500));
        (finding.code == codes::SERVICE_MISSING || is_dropped)
            && route.is_some_and(|route| rule::is_about(finding, route))
    };
    if let Some(missing) = path.report.findings.iter().find(is_missing).filter(|_| branches.is_empty()) {
        let name = missing.hop.as_ref().and_then(|hop| hop.service.as_ref()).map_or("", ObjectKey::as_str);
        let hop = Hop::new(HopKind::Service, name, HopStatus::Broken, &missing.message);
        let hop = hop.answering(missing.hop.as_ref().and_then(|hop| hop.answers).or(Some(503)));
        branches.push(Branch { hops: vec![hop.with_findings([missing])], ..Branch::default() });
    }
    branches
}

fn to_service<'a>(
    path: &HopContext<'a>,
    resolver: &BackendResolver<'a>,
    route: &Route,
    service: &ObjectKey,
    port: &PortRef,
) -> Branch {
    let backend = match path.cx.model.config(&route.member) {
        Some(config) => resolver.of_member(config, service, port),
        None => resolver.of_service(Origin::member(&route.member, route.field.clone()), service, port),
    };
    let mut branch = backend.map_or_else(|| unresolved(path, service, port), |backend| to_pods(path, &backend));
    if path.cx.group.id.owner == Owner::Kiac {
        let proxy = to_proxy(path, resolver);
        branch.hops.splice(..0, proxy.hops);
        branch.target_groups.extend(proxy.target_groups);
    }
    branch
}

/// The branch of a Service or port that was not found.
fn unresolved(path: &HopContext<'_>, service: &ObjectKey, port: &PortRef) -> Branch {
    let hop = |status, detail: String| Hop::new(HopKind::Service, service, status, detail);
    let hop = match path.cx.world.get::<Service>(service) {
        Lookup::Unknown(gap) => hop(HopStatus::Unknown, format!("not read ({})", gap.name())),
        Lookup::Missing => hop(HopStatus::Broken, "does not exist".into())
            .advising(format!("Create Service {service}, or correct the name.")),
        Lookup::Found(found) => hop(HopStatus::Broken, format!("has no port {port}"))
            .advising(format!("Name one of its ports: {}.", some_of(found.spec.ports.iter().map(|port| port.port)))),
    };
    Branch { hops: vec![hop], ..Branch::default() }
}

/// KIAC's target group, whose targets are the ingress proxy.
fn to_proxy<'a>(path: &HopContext<'a>, resolver: &BackendResolver<'a>) -> Branch {
    let listener = path.alb.and_then(|alb| alb.listener(path.port()));
    match listener.and_then(|listener| listener.default.action.targets().first()) {
        Some(each) => to_target_group(path, resolver, &each.target),
        None => {
            let hop = Hop::new(HopKind::TargetGroup, "ingress proxy", HopStatus::Unknown, frontend::unread(path));
            Branch { hops: vec![hop], ..Branch::default() }
        }
    }
}

/// The branch of a target group that is known by its ARN or name: a member's, a binding's, or somebody else's.
fn to_target_group<'a>(path: &HopContext<'a>, resolver: &BackendResolver<'a>, target: &ForwardTarget) -> Branch {
    let (cx, name) = (path.cx, target.to_string());
    let mut groups = path.alb.and_then(|alb| alb.contents).into_iter().flat_map(|contents| &contents.target_groups);
    let group = groups.find(|group| group.arn == name || group.name == name);
    let of_member = group.and_then(TargetGroup::backend).and_then(|id| {
        let mut backends = cx.model.configs.iter().flat_map(|it| it.routing.backends.keys().map(move |key| (it, key)));
        let (config, (service, port)) = backends.find(|(it, (service, port))| it.backend_id(service, port) == id)?;
        resolver.of_member(config, service, port)
    });
    let of_binding = || {
        let binding = *cx.world.bindings_to(group.map_or(&name, |group| &group.arn)).first()?;
        let named_at = Origin::member(path.member?.key(), Field::At("spec.rules"));
        let backend = resolver.of_service(named_at, &binding.service(), &binding.spec.service_ref.port)?;
        let target_groups = Vec::from_iter(group.map(|group| resolver.with_targets(group)));
        Some(Backend { bindings: vec![binding], target_groups, ..backend })
    };
    if let Some(backend) = of_member.or_else(of_binding) {
        return to_pods(path, &backend);
    }
    let hop = match group.map(|group| resolver.with_targets(group)) {
        Some((group, targets)) => {
            health(group, targets, false).with_findings(traffic::targets::without_backend(cx, group).as_ref())
        }
        None => Hop::new(HopKind::TargetGroup, &name, HopStatus::Unknown, frontend::unread(path)),
    };
    Branch { hops: vec![hop], target_groups: Vec::from_iter(group.map(|it| it.arn.clone())), suspects: Vec::new() }
}

fn to_pods(path: &HopContext<'_>, backend: &Backend<'_>) -> Branch {
    let mut findings = traffic::check_backend(path.cx, backend);
    let of_group = path.report.findings.iter().filter(|finding| match finding.code {
        code if code == codes::BACKEND_RULES_UNMANAGED => !backend.has_healthy_target(),
        code => code == codes::EXTERNAL_NAME_BACKEND && finding.origin.as_ref() == Some(&backend.named_at),
    });
    findings.extend(of_group.cloned());
    let has_target_group = backend.settings.is_some() || !backend.bindings.is_empty();
    let hops = has_target_group.then(|| target_group(path, backend)).into_iter().chain([service(backend)]);
    let hops = hops.chain(pods(backend)).map(|hop| {
        let kind = hop.kind;
        hop.with_findings(findings.iter().filter(|finding| finding.hop.as_ref().is_some_and(|at| at.kind == kind)))
    });
    Branch {
        hops: hops.collect(),
        target_groups: backend.target_groups.iter().map(|(group, _)| group.arn.clone()).collect(),
        suspects: suspects::of(path, backend, &findings),
    }
}

fn target_group(path: &HopContext<'_>, backend: &Backend<'_>) -> Hop {
    // With this policy only the nodes that run a pod pass the health check, by design.
    let is_local = backend.target_type() == Some(TargetType::Instance)
        && backend.service.spec.external_traffic_policy.as_deref() == Some("Local");
    let hop = match backend.target_groups.first() {
        Some((group, targets)) => health(group, *targets, is_local),
        None => {
            let name = format!("{}:{}", backend.key(), backend.port.port);
            let check = backend
                .settings
                .map(|it| format!("health check {}, expecting {}", it.health_path(), it.success_codes()));
            Hop::new(HopKind::TargetGroup, name, HopStatus::Unknown, frontend::unread(path)).with_evidence(check)
        }
    };
    let settings = backend.settings.and_then(|it| Some(format!("{} targets, over {}", it.target_type()?, it.protocol)));
    let bindings = backend.bindings.iter().map(|binding| format!("TargetGroupBinding {}", binding.metadata.key));
    hop.with_evidence(settings.into_iter().chain(bindings))
}

fn health(group: &TargetGroup, targets: Option<&[TargetHealth]>, expects_unhealthy: bool) -> Hop {
    let hop = |status, detail: String| Hop::new(HopKind::TargetGroup, &group.name, status, detail);
    let check = group.probe.as_ref().map(|LiveHealthCheck { protocol, port, path, success_codes, .. }| {
        let port = port.map_or_else(|| "the traffic port".to_owned(), |port| format!("port {port}"));
        format!("health check {protocol} {path} on {port}, expecting {success_codes}")
    });
    let Some(targets) = targets else {
        return hop(HopStatus::Unknown, "its targets were not read".into()).with_evidence(check);
    };
    let staying = targets.iter().filter(|target| target.state != TargetState::Draining);
    let (healthy, others): (Vec<_>, Vec<_>) = staying.partition(|target| target.state == TargetState::Healthy);
    let all = healthy.len() + others.len();
    let is_fine = |target: &&TargetHealth| expects_unhealthy || target.state == TargetState::Initial;
    let status = match () {
        () if all > 0 && others.iter().all(|target| target.state == TargetState::Unavailable) && healthy.is_empty() => {
            HopStatus::Unknown
        }
        () if !healthy.is_empty() && others.iter().all(is_fine) => HopStatus::Ok,
        () => HopStatus::Degraded,
    };
    let detail = match all {
        0 => "has no target".to_owned(),
        _ => format!("{} of {} healthy", healthy.len(), count(all, "target")),
    };
    let faults = others.iter().take(MAX_LISTED).map(|TargetHealth { id, port, state, reason, .. }| {
        format!(
            "{id}:{port} is {state}{}",
            reason.as_ref().map(|it| format!(": {}", clip(it, 200))).unwrap_or_default()
        )
    });
    hop(status, detail).with_evidence(check.into_iter().chain(faults))
}

fn service(backend: &Backend<'_>) -> Hop {
    let spec = &backend.service.spec;
    let (status, detail) = match backend.endpoints {
        None => (HopStatus::Unknown, "no EndpointSlice of it was read".to_owned()),
        Some(counts) if counts.ready + counts.unready == 0 => (HopStatus::Degraded, "has no endpoint".to_owned()),
        Some(counts) => (
            if counts.ready == 0 { HopStatus::Degraded } else { HopStatus::Ok },
            format!("{} of {} ready", counts.ready, count(counts.ready + counts.unready, "endpoint")),
        ),
    };
    let port = format!("{}, port {} to targetPort {}", spec.r#type, backend.port.port, backend.port.target());
    Hop::new(HopKind::Service, backend.key(), status, detail).with_evidence([port])
}

/// `None` for a Service without a selector, whose endpoints need not be pods.
fn pods(backend: &Backend<'_>) -> Option<Hop> {
    let selector = Some(&backend.service.spec.selector).filter(|selector| !selector.is_empty())?;
    let hop = |status, detail: String| Hop::new(HopKind::Pods, clip(&selector_text(selector), 200), status, detail);
    let (ready, unready): (Vec<_>, Vec<_>) = backend.live_pods().partition(|pod| pod.is_ready());
    let all = ready.len() + unready.len();
    let hop = match &backend.pods {
        Err(gap) => hop(HopStatus::Unknown, format!("not read ({})", gap.name())),
        Ok(_) if all == 0 => hop(HopStatus::Degraded, "no pod has these labels".into()),
        Ok(_) => {
            // A pod that has failed for good is only a record, once others serve.
            let is_fine = !ready.is_empty() && unready.iter().all(|pod| &*pod.status.phase == "Failed");
            hop(
                if is_fine { HopStatus::Ok } else { HopStatus::Degraded },
                format!("{} of {} ready", ready.len(), count(all, "pod")),
            )
        }
    };
    let workloads = backend.workloads.iter().take(MAX_LISTED);
    let workloads = workloads.map(|it| format!("{it} wants {}", count(it.1.wanted_pods() as usize, "pod")));
    let troubles = unready.iter().take(MAX_LISTED).map(|pod| (pod, traffic::pods::trouble(pod))).collect_vec();
    let advice = troubles.first().map(|(_, trouble)| trouble.fix.clone()).filter(|_| hop.status == HopStatus::Degraded);
    let troubles = troubles.iter().map(|(pod, trouble)| format!("{} {}", pod.metadata.key.name(), trouble.what));
    Some(Hop { advice, ..hop.with_evidence(workloads.chain(troubles)) })
}
