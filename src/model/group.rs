//! Groups, their owners and their members. A group is the Ingresses that share an ALB, or a Gateway with its routes.

use std::fmt;
use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::objects::gateway::GatewayListener;
use super::objects::{Gateway, GatewayRoute, Ingress, IngressClassParams, Metadata, TypedReference};
use super::{Kind, Object, ObjectKey};

/// The controller that a group belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub enum Owner {
    #[serde(rename = "aws-load-balancer-controller")]
    Lbc,
    #[serde(rename = "kube-ingress-aws-controller")]
    Kiac,
    #[serde(rename = "albscope")]
    Albscope,
    #[serde(rename = "eks-auto-mode")]
    AutoMode,
    #[serde(rename = "other")]
    Other,
}

impl Owner {
    /// Whether the controller is LBC, or the variant of it that EKS Auto Mode runs.
    pub fn runs_lbc(self) -> bool {
        matches!(self, Self::Lbc | Self::AutoMode)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lbc => "LBC",
            Self::Kiac => "KIAC",
            Self::Albscope => "albscope",
            Self::AutoMode => "Auto Mode",
            Self::Other => "other",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, strum::Display)]
pub enum GroupKind {
    Ingress,
    Gateway,
}

/// A group's identity. Two controllers can each have a group of the same name, as during a migration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupId {
    /// `namespace/ingress` for a group without a name, and `namespace/gateway` for a Gateway's.
    pub name: Arc<str>,
    pub owner: Owner,
    pub kind: GroupKind,
}

impl GroupId {
    pub fn named(owner: Owner, name: &str) -> Self {
        Self { name: name.into(), owner, kind: GroupKind::Ingress }
    }

    pub fn of_gateway(name: &str) -> Self {
        Self { kind: GroupKind::Gateway, ..Self::named(Owner::Lbc, name) }
    }

    pub fn is_gateway(&self) -> bool {
        self.kind == GroupKind::Gateway
    }

    /// The group that an Ingress forms on its own.
    pub fn implicit(owner: Owner, ingress: &ObjectKey) -> Self {
        Self::named(owner, ingress.as_str())
    }

    pub fn is_implicit(&self) -> bool {
        self.kind == GroupKind::Ingress && self.name.contains('/')
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// An object as a member of one group. An Ingress that is changing groups is a member of both, as is a route of two
/// Gateways.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub source: MemberSource,
    pub params: Option<Arc<IngressClassParams>>,
    pub state: MemberState,
    /// Whether the Ingress has the group's finalizer. The controller has then seen it, but may not have deployed it.
    pub claimed: bool,
    /// `group.order`, or 0 where that is absent or invalid.
    pub order: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MemberSource {
    Ingress(Arc<Ingress>),
    Gateway(Arc<GatewayMember>),
}

/// A Gateway, or a ListenerSet or route that names it.
#[derive(Debug, PartialEq)]
pub struct GatewayMember {
    pub key: ObjectKey,
    pub object: Object,
    pub gateway: Arc<Gateway>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MemberState {
    Active,
    /// The Ingress is deleted, and kept only by its finalizers.
    Terminating,
    /// The Ingress's group or class has changed, and it still has this group's finalizer.
    Leaving,
    /// The Ingress's class cannot be resolved. If the Ingress has the group's finalizer, LBC fails the whole group.
    InvalidClass(ClassFault),
    /// The Ingress's group name is invalid, so LBC ignores the Ingress.
    InvalidGroupName(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClassFault {
    /// The IngressClass does not exist.
    ClassMissing { class: String },
    /// The class's IngressClassParams do not exist.
    ParamsMissing { class: String, params: String },
    /// The class's `parameters` refer to a kind other than IngressClassParams.
    ForeignParameters { class: String, reference: Box<TypedReference> },
    /// The IngressClassParams' `namespaceSelector` excludes the Ingress's namespace.
    NamespaceExcluded { params: String },
    /// The Ingress names no class, and several classes are marked as the default.
    SeveralDefaults { classes: Vec<String> },
}

impl Member {
    pub fn key(&self) -> &ObjectKey {
        match &self.source {
            MemberSource::Ingress(ingress) => ingress.key(),
            MemberSource::Gateway(member) => &member.key,
        }
    }

    pub fn object(&self) -> Object {
        match &self.source {
            MemberSource::Ingress(ingress) => Object::Ingress(Arc::clone(ingress)),
            MemberSource::Gateway(member) => member.object.clone(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.of_gateway().map_or(Kind::Ingress, |member| member.object.kind())
    }

    pub fn metadata(&self) -> &Metadata {
        match &self.source {
            MemberSource::Ingress(ingress) => &ingress.metadata,
            MemberSource::Gateway(member) => member.object.metadata(),
        }
    }

    /// The Ingress. For a Gateway's member it is a blank one, in which no check of Ingresses finds anything.
    pub fn ingress(&self) -> &Arc<Ingress> {
        static BLANK: LazyLock<Arc<Ingress>> = LazyLock::new(|| {
            let (spec, status, manifest) = Default::default();
            Arc::new(Ingress { metadata: Metadata::named(ObjectKey::global("")), spec, status, manifest })
        });
        if let MemberSource::Ingress(ingress) = &self.source { ingress } else { &BLANK }
    }

    fn of_gateway(&self) -> Option<&GatewayMember> {
        if let MemberSource::Gateway(member) = &self.source { Some(member) } else { None }
    }

    /// The Gateway that the member is, or names.
    pub fn gateway(&self) -> Option<&Arc<Gateway>> {
        self.of_gateway().map(|member| &member.gateway)
    }

    pub fn route(&self) -> Option<&GatewayRoute> {
        self.of_gateway()?.object.route()
    }

    /// The listeners of a Gateway or a ListenerSet.
    pub fn listeners(&self) -> &[GatewayListener] {
        match self.of_gateway().map(|member| &member.object) {
            Some(Object::Gateway(gateway)) => &gateway.spec.listeners,
            Some(Object::ListenerSet(set)) => &set.spec.listeners,
            _ => &[],
        }
    }

    /// The load balancer's address, from the status of the Ingress or of the Gateway.
    pub fn address(&self) -> Option<&str> {
        self.gateway().map_or_else(|| self.ingress().address(), |gateway| gateway.address())
    }

    /// The hosts that the member's rules or listeners name, duplicates included.
    pub fn rule_hosts(&self) -> impl Iterator<Item = &str> {
        let of_listeners = self.listeners().iter().flat_map(|listener| &listener.hostname);
        let of_route = self.route().into_iter().flat_map(|route| &route.spec.hostnames);
        self.ingress().rule_hosts().chain(of_listeners.chain(of_route).map(String::as_str))
    }

    /// Those hosts, and the ones in an Ingress's `spec.tls`.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.rule_hosts().chain(self.ingress().spec.tls.iter().flat_map(|tls| &tls.hosts).map(String::as_str))
    }

    /// A key that sorts members from oldest to newest. Manifests sort last, and of those the proposed ones.
    pub fn age_key(&self) -> (Timestamp, &ObjectKey) {
        let metadata = self.metadata();
        let of_manifest = || Timestamp::MAX - SignedDuration::from_secs((!metadata.is_proposed).into());
        (metadata.created.unwrap_or_else(of_manifest), self.key())
    }

    pub fn is_active(&self) -> bool {
        self.state == MemberState::Active
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub id: GroupId,
    /// The members, in the order in which their rules are evaluated.
    pub members: Vec<Member>,
}

impl Group {
    pub fn gateway(&self) -> Option<&Arc<Gateway>> {
        self.members.first()?.gateway()
    }

    pub fn active(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_active())
    }

    /// The members to serve. albscope keeps serving a claimed member whose class or group name has become invalid.
    pub fn staying(&self) -> impl Iterator<Item = &Member> {
        let is_kept = |member: &Member| {
            let is_unclassed = matches!(member.state, MemberState::InvalidClass(_) | MemberState::InvalidGroupName(_));
            self.id.owner == Owner::Albscope && member.claimed && is_unclassed
        };
        self.members.iter().filter(move |member| member.is_active() || is_kept(member))
    }

    pub fn member(&self, key: &ObjectKey) -> Option<&Member> {
        self.members.iter().inspect(|_| super::steps::step()).find(|member| member.key() == key)
    }
}
