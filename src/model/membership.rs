//! Resolution of an Ingress to its controller and its group.

use std::sync::Arc;

use super::objects::{AutoModeParams, Ingress, IngressClass, IngressClassParams, Namespace};
use super::settings::{ValueError, syntax};
use super::{
    ALB_PREFIX, ClassFault, Controllers, CoverageGap, Field, GroupId, ISOLATION_CLASS, Kind, LbcChange, LbcFlags,
    LbcVersion, Lookup, Member, MemberSource, MemberState, ObjectKey, Owner, World,
};

pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
pub const GROUP_NAME: &str = "alb.ingress.kubernetes.io/group.name";
pub const GROUP_ORDER: &str = "alb.ingress.kubernetes.io/group.order";

/// The most former groups per Ingress, since each one evaluates it. The rest appear as finalizers are removed.
const MAX_FORMER_GROUPS: usize = 20;

/// The controller name and finalizers that identify a controller with ingress groups.
struct ControllerNames {
    owner: Owner,
    controller: &'static str,
    /// The finalizer's prefix, which the group's name follows.
    group_finalizer: &'static str,
    implicit_finalizer: &'static str,
    params: Kind,
}

const CONTROLLERS: [ControllerNames; 3] = [
    ControllerNames {
        owner: Owner::Lbc,
        controller: "ingress.k8s.aws/alb",
        group_finalizer: "group.ingress.k8s.aws/",
        implicit_finalizer: "ingress.k8s.aws/resources",
        params: Kind::IngressClassParams,
    },
    ControllerNames {
        owner: Owner::AutoMode,
        controller: "eks.amazonaws.com/alb",
        group_finalizer: "group.ingress.eks.amazonaws.com/",
        // Unconfirmed, by analogy. It is only ever recognised.
        implicit_finalizer: "ingress.eks.amazonaws.com/resources",
        params: Kind::AutoModeParams,
    },
    ControllerNames {
        owner: Owner::Albscope,
        controller: "albscope.dev/alb",
        group_finalizer: "group.albscope.dev/",
        implicit_finalizer: "albscope.dev/resources",
        params: Kind::IngressClassParams,
    },
];

/// An Ingress's membership of one group.
#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    pub group: GroupId,
    pub member: Member,
    /// The kind that could not be read and might have put the Ingress in another group, with the reason.
    pub blind_spot: Option<(Kind, CoverageGap)>,
}

/// The owner and IngressClassParams that an Ingress's class resolves to.
struct ResolvedClass {
    owner: Owner,
    params: Option<Arc<IngressClassParams>>,
    fault: Option<ClassFault>,
    blind_spot: Option<(Kind, CoverageGap)>,
}

impl ResolvedClass {
    fn plain(owner: Owner) -> Self {
        Self { owner, params: None, fault: None, blind_spot: None }
    }
}

/// The resolver from an Ingress to the groups that it is a member of.
pub struct GroupResolver<'a> {
    world: &'a World,
    controllers: &'a Controllers,
    default_classes: Vec<&'a IngressClass>,
}

impl<'a> GroupResolver<'a> {
    pub fn new(world: &'a World, controllers: &'a Controllers) -> Self {
        let default_classes = world.all::<IngressClass>().map(|class| &**class).filter(|c| c.is_default()).collect();
        Self { world, controllers, default_classes }
    }

    /// Returns the Ingress's membership of its own group, and of every other group whose finalizer it has.
    pub fn memberships(&self, ingress: &Arc<Ingress>) -> Vec<Membership> {
        let class = self.classify(ingress);
        let claims = claims(ingress);
        let kiac_group = self.kiac_group(ingress, &class, &claims);
        let class = if kiac_group.is_some() { ResolvedClass::plain(Owner::Kiac) } else { class };
        let order = ingress.metadata.annotation(GROUP_ORDER).and_then(|text| read_order(text, LbcVersion::NEWEST).ok());
        let membership = |group: &GroupId, state: &MemberState| Membership {
            member: Member {
                source: MemberSource::Ingress(Arc::clone(ingress)),
                params: class.params.clone(),
                state: state.clone(),
                claimed: claims.contains(group),
                order: order.unwrap_or_default(),
            },
            group: group.clone(),
            blind_spot: class.blind_spot.clone(),
        };
        let alone = kiac_group.unwrap_or_else(|| GroupId::implicit(class.owner, ingress.key()));

        let inactive = match &class.fault {
            _ if ingress.metadata.is_terminating() => Some(MemberState::Terminating),
            fault => fault.clone().map(MemberState::InvalidClass),
        };
        if let Some(state) = inactive {
            let groups = if claims.is_empty() { std::slice::from_ref(&alone) } else { &claims };
            return groups.iter().take(MAX_FORMER_GROUPS).map(|group| membership(group, &state)).collect();
        }

        let from_params = class.params.as_ref().and_then(|params| params.spec.group.as_ref());
        let annotated = ingress.metadata.annotation(GROUP_NAME).filter(|_| class.owner != Owner::AutoMode);
        let name = from_params.map(|group| group.name.as_str()).or(annotated);
        let may_be_named = class.blind_spot.is_some() || (class.owner == Owner::AutoMode && name.is_none());
        let (own, state) = match (name.filter(|_| class.owner.forms_groups()), &claims[..]) {
            // Unreadable IngressClassParams may name the group, and how Auto Mode ends one is unknown.
            (_, [claim]) if may_be_named && claim.owner == class.owner => (claim.clone(), MemberState::Active),
            (Some(name), _) if is_group_name(name) => (GroupId::named(class.owner, name), MemberState::Active),
            // Members that share a placeholder will share the name that fills it. A slash would mean a group of one.
            (Some(name), _) if ingress.is_unchecked(&Field::alb("group.name")) => {
                (GroupId::named(class.owner, &name.replace('/', ":")), MemberState::Active)
            }
            // If a served Ingress gets an invalid group name, albscope keeps it in the group of its finalizer.
            (Some(name), [claim, ..]) if claim.owner == Owner::Albscope && class.owner == Owner::Albscope => {
                (claim.clone(), MemberState::InvalidGroupName(name.to_owned()))
            }
            (Some(name), _) => (alone, MemberState::InvalidGroupName(name.to_owned())),
            (None, _) => (alone, MemberState::Active),
        };
        let left = claims.iter().filter(|claim| **claim != own).take(MAX_FORMER_GROUPS);
        let left = left.map(|claim| membership(claim, &MemberState::Leaving));
        std::iter::once(membership(&own, &state)).chain(left).collect()
    }

    /// Returns a KIAC Ingress's group: its stack, else the Ingresses that share its address, else the Ingress alone.
    fn kiac_group(&self, ingress: &Ingress, class: &ResolvedClass, claims: &[GroupId]) -> Option<GroupId> {
        let kiac = self.controllers.kiac_for(ingress);
        // KIAC needs no IngressClass, so its class filter outranks a guess at a missing class's controller.
        let is_guess = claims.is_empty()
            && (matches!(class.fault, Some(ClassFault::ClassMissing { .. } | ClassFault::SeveralDefaults { .. }))
                || matches!(class.blind_spot, Some((Kind::IngressClass, _))));
        let is_free = class.owner == Owner::Other || (is_guess && kiac.is_likely_owner(ingress));
        let is_refused = kiac.deployment.is_none() && !self.controllers.kiac.is_empty();
        if !is_free || is_refused || !kiac.is_expected_to_serve(ingress) {
            return None;
        }
        self.world.aws().kiac_group(ingress.key(), ingress.address()).or_else(|| {
            let address = ingress.address().filter(|address| address.contains(".amazonaws.com"));
            let balancer = address.and_then(|address| address.split('.').next());
            let alone = || GroupId::implicit(Owner::Kiac, ingress.key());
            kiac.claims(ingress).map(|_| balancer.map_or_else(alone, |name| GroupId::named(Owner::Kiac, name)))
        })
    }

    fn classify(&self, ingress: &Ingress) -> ResolvedClass {
        let flags = &self.controllers.lbc_for(ingress).flags;
        let class = self.classify_anywhere(ingress, flags);
        let is_unwatched = class.owner == Owner::Lbc && !flags.watches(ingress.key());
        if is_unwatched { ResolvedClass::plain(Owner::Other) } else { class }
    }

    /// Resolves an Ingress with a class annotation, which LBC compares with its flag and Auto Mode ignores.
    fn classify_annotated(&self, ingress: &Ingress, name: &str, flags: &LbcFlags) -> ResolvedClass {
        let by_spec = match (&ingress.spec.ingress_class_name, &self.default_classes[..]) {
            (Some(name), _) => self.world.get::<IngressClass>(&ObjectKey::global(name)).found().map(|class| &**class),
            (None, defaults) => defaults.first().copied(),
        };
        let is_claimed = claims(ingress).iter().any(|claim| claim.owner == Owner::Lbc);
        let is_own = flags.is_own_class(name);
        let owner = match (by_spec.filter(|class| class.owner() == Owner::AutoMode), self.controllers.sees_lbc()) {
            (_, true) if is_own => Owner::Lbc,
            // An assumed flag gives way to LBC's finalizer.
            (_, false) if is_claimed && (is_own || is_alb_like(name)) => Owner::Lbc,
            (Some(class), _) if ingress.spec.ingress_class_name.is_some() => {
                return self.classify_by(class, ingress, flags);
            }
            (_, false) if is_own && !self.has_only_auto_mode() => Owner::Lbc,
            _ => Owner::Other,
        };
        ResolvedClass::plain(owner)
    }

    fn has_only_auto_mode(&self) -> bool {
        let owners = || self.world.all::<IngressClass>().map(|class| class.owner());
        owners().any(|owner| owner == Owner::AutoMode) && owners().all(|owner| owner != Owner::Lbc)
    }

    fn classify_anywhere(&self, ingress: &Ingress, flags: &LbcFlags) -> ResolvedClass {
        let lbc_if = |claimed| ResolvedClass::plain(if claimed { Owner::Lbc } else { Owner::Other });
        if let Some(name) = ingress.metadata.annotation(CLASS_ANNOTATION) {
            return self.classify_annotated(ingress, name, flags);
        }
        let counts = |class: &&IngressClass| flags.has(LbcChange::DefaultClass) || class.owner() == Owner::Albscope;
        let default_classes = Vec::from_iter(self.default_classes.iter().copied().filter(counts));
        let unresolved = |fault, gap: Option<CoverageGap>| ResolvedClass {
            fault,
            blind_spot: gap.map(|gap| (Kind::IngressClass, gap)),
            ..ResolvedClass::plain(likely_owner(ingress))
        };
        match (&ingress.spec.ingress_class_name, &default_classes[..]) {
            _ if ingress.is_unchecked(&Field::At("spec.ingressClassName")) => {
                unresolved(None, Some(CoverageGap::NotInFiles))
            }
            (Some(name), _) => match self.world.get::<IngressClass>(&ObjectKey::global(name)) {
                Lookup::Found(class) => self.classify_by(class, ingress, flags),
                Lookup::Missing => unresolved(Some(ClassFault::ClassMissing { class: name.clone() }), None),
                Lookup::Unknown(CoverageGap::NotInFiles) if name == "alb" => lbc_if(true),
                Lookup::Unknown(gap) => unresolved(None, Some(gap)),
            },
            (None, []) => match self.world.coverage(Kind::IngressClass).gap() {
                None => lbc_if(flags.ingress_class.is_empty()),
                gap => unresolved(None, gap),
            },
            (None, [class]) => self.classify_by(class, ingress, flags),
            (None, several) => {
                let classes = several.iter().map(|class| class.metadata.key.to_string()).collect();
                unresolved(Some(ClassFault::SeveralDefaults { classes }), None)
            }
        }
    }

    fn classify_by(&self, class: &IngressClass, ingress: &Ingress, flags: &LbcFlags) -> ResolvedClass {
        let Some(names) = CONTROLLERS.iter().find(|names| names.controller == class.spec.controller) else {
            let takes_all = flags.has(LbcChange::DefaultClass) && !flags.has(LbcChange::LeavesOtherClasses);
            return ResolvedClass::plain(if takes_all && flags.ingress_class.is_empty() {
                Owner::Lbc
            } else {
                Owner::Other
            });
        };
        let plain = ResolvedClass::plain(names.owner);
        let Some(reference) = &class.spec.parameters else { return plain };
        let (class, name) = (class.metadata.key.to_string(), reference.name.clone());
        if reference.api_group.as_deref() != Some(names.params.api().group()) || reference.kind != "IngressClassParams"
        {
            let fault = ClassFault::ForeignParameters { class, reference: reference.clone().into() };
            return ResolvedClass { fault: Some(fault), ..plain };
        }
        let params = match self.params(names.params, &ObjectKey::global(&name)) {
            Lookup::Found(params) => params,
            Lookup::Missing | Lookup::Unknown(CoverageGap::NotInstalled) => {
                return ResolvedClass { fault: Some(ClassFault::ParamsMissing { class, params: name }), ..plain };
            }
            Lookup::Unknown(gap) => {
                return ResolvedClass { blind_spot: Some((Kind::IngressClassParams, gap)), ..plain };
            }
        };
        let admitted = ResolvedClass { params: Some(Arc::clone(&params)), ..plain };
        let selector = &params.spec.namespace_selector;
        let blind = |gap| Some((Kind::Namespace, gap));
        match self.world.get::<Namespace>(&ObjectKey::global(ingress.key().namespace())) {
            _ if selector.is_empty() => admitted,
            Lookup::Found(namespace) if selector.matches(&namespace.labels()) => admitted,
            Lookup::Found(_) => {
                ResolvedClass { fault: Some(ClassFault::NamespaceExcluded { params: name }), ..admitted }
            }
            // Every Ingress has a Namespace, so a missing one was just left out of the files.
            Lookup::Missing => ResolvedClass { blind_spot: blind(CoverageGap::NotInFiles), ..admitted },
            Lookup::Unknown(gap) => ResolvedClass { blind_spot: blind(gap), ..admitted },
        }
    }

    fn params(&self, kind: Kind, key: &ObjectKey) -> Lookup<Arc<IngressClassParams>> {
        if kind == Kind::IngressClassParams {
            return self.world.get(key).cloned();
        }
        self.world
            .get::<AutoModeParams>(key)
            .map(|found| Arc::new(IngressClassParams { metadata: found.metadata.clone(), spec: found.spec.clone() }))
    }
}

impl IngressClass {
    pub fn owner(&self) -> Owner {
        let names = CONTROLLERS.iter().find(|names| names.controller == self.spec.controller);
        names.map_or(Owner::Other, |names| names.owner)
    }
}

/// Whether a class's name suggests an ALB.
pub fn is_alb_like(class: &str) -> bool {
    class != ISOLATION_CLASS
        && class.to_lowercase().split(['-', '.', '_']).any(|word| matches!(word, "alb" | "albscope"))
}

impl GroupId {
    /// The finalizer that the group's owner puts on each member.
    pub fn finalizer(&self) -> Option<String> {
        let names = CONTROLLERS.iter().find(|names| names.owner == self.owner)?;
        Some(if self.is_implicit() {
            names.implicit_finalizer.into()
        } else {
            format!("{}{self}", names.group_finalizer)
        })
    }
}

impl Owner {
    /// The `spec.controller` of the owner's IngressClasses.
    pub fn controller_name(self) -> Option<&'static str> {
        CONTROLLERS.iter().find(|names| names.owner == self).map(|names| names.controller)
    }

    /// Whether the controller reads the `alb.ingress.kubernetes.io` annotations.
    pub fn forms_groups(self) -> bool {
        CONTROLLERS.iter().any(|names| names.owner == self)
    }
}

/// The groups whose finalizers an Ingress holds.
fn claims(ingress: &Ingress) -> Vec<GroupId> {
    let group_of = |finalizer: &String| {
        CONTROLLERS.iter().find_map(|names| match finalizer.strip_prefix(names.group_finalizer) {
            Some(name) => Some(GroupId::named(names.owner, name)),
            None => (finalizer == names.implicit_finalizer).then(|| GroupId::implicit(names.owner, ingress.key())),
        })
    };
    ingress.metadata.finalizers.iter().filter_map(group_of).collect()
}

/// Guesses the controller of an Ingress whose class cannot be resolved.
fn likely_owner(ingress: &Ingress) -> Owner {
    let annotated = ingress.metadata.annotations.keys().any(|key| key.starts_with(ALB_PREFIX));
    match (claims(ingress).first(), ingress.spec.ingress_class_name.as_deref()) {
        (Some(claim), _) => claim.owner,
        (None, Some(class)) if class.starts_with("albscope") => Owner::Albscope,
        (None, Some("alb")) => Owner::Lbc,
        (None, _) if annotated => Owner::Lbc,
        (None, _) => Owner::Other,
    }
}

pub fn is_group_name(name: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 63
        && name.starts_with(alphanumeric)
        && name.ends_with(alphanumeric)
        && name.chars().all(|c| alphanumeric(c) || c == '-' || c == '.')
}

pub(super) fn read_order(text: &str, version: LbcVersion) -> Result<i32, ValueError> {
    let lowest = if version.has(LbcChange::FreeGroupOrder) { -1000 } else { 1 };
    let order = syntax::integer(text).map_err(|problem| problem.what).and_then(|order| match order {
        _ if (lowest..=1000).contains(&order) => Ok(order),
        _ => Err(format!("{order} is out of range")),
    });
    order.map_err(|what| ValueError::new(what, format!("a whole number from {lowest} to 1000")))
}
