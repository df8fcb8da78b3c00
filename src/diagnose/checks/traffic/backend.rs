//! A backend with all that stands behind it: endpoints, workloads, pods, bindings and target groups.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Code, Finding, Impact};
use crate::model::aws::{AlbContents, TargetGroup, TargetHealth, TargetState};
use crate::model::objects::{
    Ingress, Pod, PodSpec, PortRef, Service, ServicePort, ServiceType, StringMap, TargetGroupBinding,
};
use crate::model::settings::{TargetSettings, TargetType};
use crate::model::{
    CoverageGap, EndpointCounts, Field, ForwardTarget, Kind, MemberConfig, ObjectKey, Origin, Owner, WorkloadRef,
};

/// One member's use of one port of a Service.
pub struct Backend<'a> {
    pub member: ObjectKey,
    /// The first field of the member that names the Service.
    pub named_at: Origin,
    pub service: &'a Service,
    pub port: &'a ServicePort,
    /// `None` unless the Ingress's own controller makes the target group. KIAC's ALBs, for one, forward to a proxy.
    pub settings: Option<&'a TargetSettings>,
    /// `None` if the Service has no EndpointSlice.
    pub endpoints: Option<&'a EndpointCounts>,
    pub workloads: Vec<WorkloadRef<'a>>,
    /// The pods that the selector matches. They are read only for a Service that is in trouble or on screen.
    pub pods: Result<Vec<&'a Arc<Pod>>, CoverageGap>,
    pub bindings: Vec<&'a Arc<TargetGroupBinding>>,
    /// The target groups that a rule forwards to, each with its targets once those have been read.
    pub target_groups: Vec<(&'a TargetGroup, Option<&'a [TargetHealth]>)>,
}

/// A pod template or a pod, with a name for messages.
pub struct PodDescription<'a> {
    pub name: String,
    pub labels: &'a StringMap,
    pub spec: &'a PodSpec,
}

impl<'a> Backend<'a> {
    pub fn key(&self) -> &'a ObjectKey {
        &self.service.metadata.key
    }

    /// The Ingress's annotation for a setting. A Gateway's route has none, so it is the field that names the Service.
    pub fn setting(&self, annotation: &'static str) -> Origin {
        match self.member.member_kind() {
            Kind::Ingress => Origin::member(&self.member, Field::alb(annotation)),
            _ => self.named_at.clone(),
        }
    }

    pub fn target_type(&self) -> Option<TargetType> {
        self.settings?.target_type()
    }

    pub fn has_no_endpoint(&self) -> bool {
        self.service.spec.r#type == ServiceType::ExternalName || self.endpoints.is_some_and(|counts| counts.ready == 0)
    }

    pub fn targets(&self) -> impl Iterator<Item = &'a TargetHealth> {
        self.target_groups.iter().flat_map(|(_, targets)| targets.unwrap_or_default())
    }

    pub fn has_healthy_target(&self) -> bool {
        self.targets().any(|target| target.state == TargetState::Healthy)
    }

    /// The pods that are not on their way out.
    pub fn live_pods(&self) -> impl Iterator<Item = &'a Pod> {
        let pods = self.pods.iter().flatten().map(|pod| &***pod);
        pods.filter(|pod| !pod.metadata.is_terminating() && &*pod.status.phase != "Succeeded")
    }

    /// What the Service's pods are like: the templates of the workloads that want pods, or else one of the pods.
    pub fn descriptions(&self) -> Vec<PodDescription<'a>> {
        let wanting = self.workloads.iter().filter(|WorkloadRef(_, workload)| workload.wanted_pods() > 0);
        let templates = wanting.map(|found @ WorkloadRef(_, workload)| PodDescription {
            name: found.to_string(),
            labels: workload.pod_labels(),
            spec: &workload.spec.template.spec,
        });
        let pod = self.live_pods().find(|_| self.workloads.is_empty()).map(|pod| PodDescription {
            name: format!("pod {}", pod.metadata.key),
            labels: &pod.metadata.labels,
            spec: &pod.spec,
        });
        templates.chain(pod).filter(|description| !description.spec.containers.is_empty()).collect()
    }

    /// A finding at one of this backend's hops, which blames the field that names the Service.
    pub fn finding(&self, code: Code, effect: Impact, hop: HopKind, message: impl Into<String>) -> Finding {
        Finding::new(code, effect, message).blame_origin(&self.member, &self.named_at).at_hop(hop, Some(self.key()))
    }
}

/// Finds what stands behind the backends of one group.
pub struct BackendResolver<'a> {
    cx: &'a CheckContext<'a>,
    /// The target groups in use, by the id of the backend that they were made for.
    pub(super) target_groups: HashMap<Option<String>, Vec<&'a TargetGroup>>,
    /// The group's bindings, by namespace and then by Service.
    bindings: RefCell<HashMap<&'a str, BindingsByService<'a>>>,
    /// Whether pods are read even for a Service without trouble.
    pub reads_all_pods: bool,
}

type BindingsByService<'a> = HashMap<&'a str, Vec<&'a Arc<TargetGroupBinding>>>;

impl<'a> BackendResolver<'a> {
    pub fn new(cx: &'a CheckContext<'a>) -> Self {
        let groups = cx.resources.own().filter_map(|alb| alb.contents).flat_map(|contents| in_use(contents));
        let target_groups = groups.into_group_map_by(|group| group.backend());
        Self { cx, target_groups, bindings: RefCell::default(), reads_all_pods: false }
    }

    /// The backends that take traffic, and whose Service and port exist.
    pub fn all(&self) -> Vec<Backend<'a>> {
        let of_config = |config: &'a MemberConfig| {
            let used = config.routing.backends.iter().filter(|(_, backend)| backend.takes_traffic);
            used.filter_map(move |((service, port), _)| self.of_member(config, service, port))
        };
        let proxied = self.cx.group.active().filter(|_| self.cx.group.id.owner == Owner::Kiac);
        let proxied = proxied.flat_map(|member| {
            let backends = written_backends(member.ingress()).unique_by(|(_, service, port)| (*service, port.clone()));
            backends.filter_map(|(field, service, port)| {
                self.of_service(Origin::member(member.key(), field), &member.key().sibling(service), &port)
            })
        });
        self.cx.model.configs.iter().flat_map(of_config).chain(proxied).collect()
    }

    /// A backend for which the member's controller makes a target group.
    pub fn of_member(&self, config: &'a MemberConfig, service: &ObjectKey, port: &PortRef) -> Option<Backend<'a>> {
        let wanted = config.routing.backends.get(&(service.clone(), port.clone()))?;
        let mut backend = self.of_service(Origin::member(config.key(), wanted.named_at.clone()), service, port)?;
        backend.settings = Some(&wanted.settings);
        if !self.target_groups.is_empty() {
            let groups = self.target_groups.get(&Some(config.backend_id(service, port))).into_iter().flatten();
            backend.target_groups = groups.map(|group| self.with_targets(group)).collect();
        }
        let mut bindings = self.bindings.borrow_mut();
        let in_namespace = bindings.entry(backend.key().namespace()).or_insert_with_key(|namespace| {
            let all = self.cx.world.bindings(&self.cx.group.id, namespace).into_iter();
            all.into_group_map_by(|binding| binding.spec.service_ref.name.as_str())
        });
        // Two members can use one Service port. Only the target group's ARN tells their bindings apart.
        let is_own = |binding: &&Arc<TargetGroupBinding>| match &backend.target_groups[..] {
            [] => binding.spec.service_ref.port == *port,
            groups => groups.iter().any(|(group, _)| group.arn == binding.spec.target_group_arn),
        };
        let of_service = in_namespace.get(service.name()).into_iter().flatten().copied();
        backend.bindings = of_service.filter(is_own).take(MAX_BINDINGS).collect();
        Some(backend)
    }

    /// A backend that the ALB reaches through a proxy, or through a target group that somebody else made.
    pub fn of_service(&self, named_at: Origin, service: &ObjectKey, port: &PortRef) -> Option<Backend<'a>> {
        let world = self.cx.world;
        let found = world.get::<Service>(service).found()?;
        let (port, selector, endpoints) = (found.port(port)?, &found.spec.selector, world.endpoints(service));
        let is_in_trouble = endpoints.is_some_and(|counts| counts.ready == 0 || counts.unready > 0);
        let (mut workloads, mut pods) = (Vec::new(), Err(CoverageGap::NotRead));
        if !selector.is_empty() {
            workloads = world.workloads(service.namespace(), selector);
            if is_in_trouble || self.reads_all_pods {
                pods = world.pods(service.namespace(), selector);
            }
        }
        let (settings, bindings, target_groups) = Default::default();
        let member = named_at.object.member_key();
        Some(Backend {
            member,
            named_at,
            service: found,
            port,
            settings,
            endpoints,
            workloads,
            pods,
            bindings,
            target_groups,
        })
    }

    pub fn with_targets(&self, group: &'a TargetGroup) -> (&'a TargetGroup, Option<&'a [TargetHealth]>) {
        (group, self.cx.world.health(&group.arn).map(|targets| &**targets))
    }
}

/// The most bindings that are checked for one backend, which bounds the cost of many members on one Service.
const MAX_BINDINGS: usize = 10;

/// The Service ports that an Ingress's spec names, each with its field.
fn written_backends(ingress: &Ingress) -> impl Iterator<Item = (Field, &str, PortRef)> {
    let paths = ingress.paths().map(|(rule, path, _, written)| (Field::Backend { rule, path }, &written.backend));
    let default = ingress.spec.default_backend.iter().map(|backend| (Field::At("spec.defaultBackend"), backend));
    paths.chain(default).filter_map(|(field, backend)| backend.service_port().map(|(name, port)| (field, name, port)))
}

fn in_use(contents: &AlbContents) -> impl Iterator<Item = &TargetGroup> {
    let actions = contents.listeners.iter().flat_map(|it| it.rules.iter().map(|rule| &rule.then).chain([&it.default]));
    let targets = actions.flat_map(|then| then.action.targets()).filter(|it| it.weight != Some(0));
    let targets: HashSet<_> = targets.map(|it| &it.target).collect();
    contents.target_groups.iter().filter(move |group| targets.contains(&ForwardTarget::GroupArn(group.arn.clone())))
}
