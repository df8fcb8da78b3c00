//! Kubernetes objects, cut down to the fields that matter here.
//!
//! They deserialise straight from the API's JSON and skip the rest unread, which is most of
//! what keeps a large cluster small in memory. The API server omits empty fields rather than
//! sending nulls, so a reader of hand-written files drops nulls first, as the server would.
//! Each serialises to JSON that reads back as itself, which is how a snapshot stores it.

mod binding;
mod class;
mod event;
pub mod gateway;
mod ingress;
mod lease;
mod managed_fields;
mod meta;
mod node;
mod pod;
mod policy;
mod secret;
mod service;
mod string_map;
mod webhook;
mod workload;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

pub use self::binding::{AUTO_MODE_BINDINGS, TargetGroupBinding};
pub use self::class::{
    AutoModeParams, IngressClass, IngressClassParams, IngressClassSpec, KeyValue, ParamsSpec, SubnetSelector,
};
pub use self::event::{Event, EventType};
pub use self::gateway::{
    GRPCRoute, Gateway, GatewayClass, GatewayRoute, HTTPRoute, ListenerRuleConfiguration, ListenerSet,
    LoadBalancerConfiguration, ReferenceGrant, TargetGroupConfiguration,
};
pub use self::ingress::{HttpPath, Ingress, IngressBackend, PathType, TypedReference};
pub use self::lease::Lease;
pub use self::managed_fields::{FieldManager, FieldWrite};
pub use self::meta::{LabelOperator, LabelRequirement, LabelSelector, Metadata, Namespace};
pub use self::node::{FARGATE_LABEL, Node};
pub use self::pod::{Container, ContainerStatus, Pod, PodSpec, Probe, READINESS_GATE};
pub use self::policy::NetworkPolicy;
pub use self::secret::Secret;
pub use self::service::{Endpoint, EndpointSlice, IpFamily, PortRef, Service, ServicePort, ServiceType};
pub use self::string_map::StringMap;
pub use self::webhook::{FailurePolicy, ValidatingWebhookConfiguration, Webhook};
pub use self::workload::{DaemonSet, Deployment, StatefulSet, Workload, WorkloadStatus};
use super::{ObjectKey, ObjectRef};

/// A kind's API version, plural name and scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ApiInfo {
    pub api_version: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

impl ApiInfo {
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// A type that is one of the variants of [`Object`].
pub trait Resource: Sized + 'static {
    const KIND: Kind;

    fn of(object: &Object) -> Option<&Arc<Self>>;
}

macro_rules! kinds {
    ($($kind:ident: $api_version:literal, $plural:literal, namespaced = $namespaced:literal;)*) => {
        /// The kinds that are read. Each is spelt as the API spells it, unless two APIs share a name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Deserialize, Serialize, strum::IntoStaticStr, strum::EnumString, strum::VariantArray)]
        pub enum Kind { $($kind),* }

        impl Kind {
            pub const fn api(self) -> ApiInfo {
                match self {
                    $(Self::$kind => ApiInfo { api_version: $api_version, plural: $plural, namespaced: $namespaced }),*
                }
            }
        }

        /// An object of any kind. Cheap to clone.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Object { $($kind(Arc<$kind>)),* }

        impl Object {
            pub fn deserialize<'de, D: Deserializer<'de>>(kind: Kind, from: D) -> Result<Self, D::Error> {
                match kind { $(Kind::$kind => <$kind as Deserialize>::deserialize(from).map(Self::from)),* }
            }

            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind),* }
            }

            pub fn metadata(&self) -> &Metadata {
                match self { $(Self::$kind(object) => &object.metadata),* }
            }

            /// The object's metadata, for editing. A shared object is copied first.
            pub fn metadata_mut(&mut self) -> &mut Metadata {
                match self { $(Self::$kind(object) => &mut Arc::make_mut(object).metadata),* }
            }
        }

        $(
            impl From<$kind> for Object {
                fn from(object: $kind) -> Self {
                    Self::$kind(Arc::new(object))
                }
            }

            impl Resource for $kind {
                const KIND: Kind = Kind::$kind;

                fn of(object: &Object) -> Option<&Arc<Self>> {
                    if let Object::$kind(object) = object { Some(object) } else { None }
                }
            }
        )*
    };
}

kinds! {
    Ingress: "networking.k8s.io/v1", "ingresses", namespaced = true;
    IngressClass: "networking.k8s.io/v1", "ingressclasses", namespaced = false;
    IngressClassParams: "elbv2.k8s.aws/v1beta1", "ingressclassparams", namespaced = false;
    AutoModeParams: "eks.amazonaws.com/v1", "ingressclassparams", namespaced = false;
    Service: "v1", "services", namespaced = true;
    Secret: "v1", "secrets", namespaced = true;
    EndpointSlice: "discovery.k8s.io/v1", "endpointslices", namespaced = true;
    Namespace: "v1", "namespaces", namespaced = false;
    Event: "v1", "events", namespaced = true;
    TargetGroupBinding: "elbv2.k8s.aws/v1beta1", "targetgroupbindings", namespaced = true;
    ValidatingWebhookConfiguration: "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", namespaced = false;
    Deployment: "apps/v1", "deployments", namespaced = true;
    StatefulSet: "apps/v1", "statefulsets", namespaced = true;
    DaemonSet: "apps/v1", "daemonsets", namespaced = true;
    NetworkPolicy: "networking.k8s.io/v1", "networkpolicies", namespaced = true;
    Lease: "coordination.k8s.io/v1", "leases", namespaced = true;
    Node: "v1", "nodes", namespaced = false;
    Pod: "v1", "pods", namespaced = true;
    Gateway: "gateway.networking.k8s.io/v1", "gateways", namespaced = true;
    GatewayClass: "gateway.networking.k8s.io/v1", "gatewayclasses", namespaced = false;
    ListenerSet: "gateway.networking.k8s.io/v1", "listenersets", namespaced = true;
    HTTPRoute: "gateway.networking.k8s.io/v1", "httproutes", namespaced = true;
    GRPCRoute: "gateway.networking.k8s.io/v1", "grpcroutes", namespaced = true;
    ReferenceGrant: "gateway.networking.k8s.io/v1beta1", "referencegrants", namespaced = true;
    LoadBalancerConfiguration: "gateway.k8s.aws/v1", "loadbalancerconfigurations", namespaced = true;
    TargetGroupConfiguration: "gateway.k8s.aws/v1", "targetgroupconfigurations", namespaced = true;
    ListenerRuleConfiguration: "gateway.k8s.aws/v1", "listenerruleconfigurations", namespaced = true;
}

impl Kind {
    /// The kinds that only the engine lists in full, for its targets. The diagnosis reads them by selector.
    pub const TARGETS: [Self; 2] = [Self::Node, Self::Pod];
    pub const WORKLOADS: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];
    /// The kinds behind a Service. They cannot block a group, so they are listed last.
    pub const BACKENDS: [Self; 6] = [
        Self::EndpointSlice,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::NetworkPolicy,
        Self::TargetGroupBinding,
    ];

    pub const ROUTES: [Self; 2] = [Self::HTTPRoute, Self::GRPCRoute];
    /// The kinds that are members of a Gateway's group, in the order in which it lists them.
    pub const GATEWAY_MEMBERS: [Self; 4] = [Self::Gateway, Self::ListenerSet, Self::HTTPRoute, Self::GRPCRoute];

    /// Whether the diagnosis starts without the kind. It does not decide membership, and no group is ready without it.
    pub fn is_listed_late(self) -> bool {
        self == Self::Service || Self::BACKENDS.contains(&self)
    }

    /// Whether the kind matters only to Gateways.
    pub fn is_for_gateways(self) -> bool {
        self >= Self::Gateway
    }

    /// Whether objects of the kind are members of groups.
    pub fn is_member(self) -> bool {
        self == Self::Ingress || Self::GATEWAY_MEMBERS.contains(&self)
    }

    /// The kinds that every source reads.
    pub fn diagnosed() -> impl Iterator<Item = Self> + Clone {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().filter(|kind| !Self::TARGETS.contains(kind))
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::AutoModeParams { Self::IngressClassParams } else { *self }.into())
    }
}

impl Object {
    pub fn key(&self) -> &ObjectKey {
        &self.metadata().key
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind(), self.key().clone())
    }

    pub fn workload(&self) -> Option<&Workload> {
        match self {
            Self::Deployment(workload) => Some(workload),
            Self::StatefulSet(workload) => Some(workload),
            Self::DaemonSet(workload) => Some(workload),
            _ => None,
        }
    }

    pub fn route(&self) -> Option<&GatewayRoute> {
        match self {
            Self::HTTPRoute(route) => Some(route),
            Self::GRPCRoute(route) => Some(route),
            _ => None,
        }
    }

    /// Drops the fields that no check reads, so that most updates of the busiest kinds change nothing.
    pub fn trimmed(mut self) -> Self {
        if !self.kind().is_for_gateways() && self.metadata().generation != 0 {
            self.metadata_mut().generation = 0;
        }
        match &mut self {
            Self::Ingress(ingress) => {
                Arc::make_mut(ingress).spec.shrink_to_fit();
                return self;
            }
            Self::Pod(pod) => Arc::make_mut(pod).trim(),
            Self::Node(node) => Arc::make_mut(node).status.conditions.retain(|condition| condition.r#type == "Ready"),
            Self::Deployment(workload) if !super::controller::is_controller(workload) => Arc::make_mut(workload).trim(),
            Self::Deployment(controller) => {
                let own = super::controller::own_container(controller).map(|container| container.name.clone());
                Arc::make_mut(controller).spec.template.spec.forget_commands_except(own.as_deref());
                return self;
            }
            Self::StatefulSet(workload) => Arc::make_mut(workload).trim(),
            Self::DaemonSet(workload) => Arc::make_mut(workload).trim(),
            Self::EndpointSlice(slice) => Arc::make_mut(slice).trim(),
            Self::NetworkPolicy(_) | Self::TargetGroupBinding(_) => {}
            _ => return self,
        }
        let can_be_blamed = matches!(self.kind(), Kind::NetworkPolicy | Kind::TargetGroupBinding);
        let metadata = self.metadata_mut();
        if !can_be_blamed {
            metadata.managers = Box::default();
        }
        (metadata.resource_version, metadata.undeclared) = (None, None);
        metadata.annotations.clear();
        self
    }

    /// The object that this object describes and is indexed by, such as an EndpointSlice's Service.
    pub fn subject(&self) -> Option<ObjectRef> {
        let service = |name: &str| ObjectRef::new(Kind::Service, self.key().sibling(name));
        match self {
            Self::Event(event) => event.subject(),
            Self::EndpointSlice(slice) => slice.service_name().map(service),
            Self::Node(_) => Some(Node::all()),
            _ => None,
        }
    }
}

/// Deserializes the few lists that the API server sends as `null` when empty.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Box<[T]>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
