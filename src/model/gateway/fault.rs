//! What goes wrong on the way from a Gateway's objects to its listeners and rules.

use crate::model::settings::ValueError;
use crate::model::{ObjectKey, ObjectRef, Origin, Protocol};

#[derive(Debug)]
pub struct GatewayFault {
    /// The member that has the fault, or through which it acts.
    pub member: ObjectKey,
    pub origin: Origin,
    pub kind: GatewayFaultKind,
}

#[derive(Debug)]
pub enum GatewayFaultKind {
    ClassMissing(String),
    /// The class, and the other controller that it names.
    ClassForeign(String, String),
    /// A LoadBalancerConfiguration, or its default TargetGroupConfiguration, does not exist.
    ConfigurationMissing(ObjectRef),
    ParametersWithoutNamespace,
    /// This TargetGroupConfiguration has a target, and so cannot serve as defaults.
    DefaultsHaveTarget(ObjectKey),
    SelectorInvalid,
    HostnameInvalid(String),
    /// A listener is left out, with the routes that attach to no other on its port.
    ListenerDropped {
        name: String,
        fault: ListenerFault,
        routes: Vec<ObjectKey>,
    },
    NotAttached {
        parent: ObjectRef,
        why: Rejection,
    },
    /// A listener's hostname narrows a route that another listener of the port takes whole.
    HostnamesLost {
        port: u16,
        route: ObjectKey,
        lost: Vec<String>,
    },
    /// These hostnames of a route fit none of the listeners that take its others.
    HostnamesUnserved(Vec<String>),
    /// An HTTPS port has neither a certificate nor a hostname to discover one by.
    NoCertificate(u16),
    TooManyRules(usize),
    Invalid(ValueError),
    Ignored(IgnoredSetting),
    WildcardInPrefix(String),
    WildcardInRedirect(String),
    FilterUnsupported(String),
    /// A ListenerRuleConfiguration has a redirect, and the rule no RequestRedirect filter.
    RedirectWithoutFilter,
    RuleConfigurationMissing(ObjectKey),
    SeveralRuleConfigurations,
    /// LBC has not accepted the ListenerRuleConfiguration, with its reason if it gives one.
    RuleConfigurationRefused(Option<String>),
    SecretMissing(ObjectKey),
    /// A backend is left out. `is_last` says that the rule has no other to take its traffic.
    BackendDropped {
        backend: ObjectKey,
        fault: BackendFault,
        is_last: bool,
    },
    WeightTooHigh(i32),
    /// The backend is this Gateway, which is programmed or not.
    GatewayAsBackend {
        gateway: ObjectKey,
        is_programmed: bool,
    },
    /// The rule has no backend, or none with a weight.
    NoBackend {
        has_weightless: bool,
    },
    /// Two target groups get this name, or the same generated one.
    TargetGroupNameTaken(Option<String>),
    /// A route with this `targetGroupName` is also on this other Gateway.
    TargetGroupNameShared(String, ObjectKey),
    /// A Service asks for HTTP/2 or gRPC, and its target group is built for this HTTP port.
    Downgraded {
        service: ObjectKey,
        port: u16,
    },
}

#[derive(Clone, Debug)]
pub enum ListenerFault {
    Kind(String),
    Protocol(String),
    /// An earlier listener has the port for this protocol.
    PortTaken(u16, Protocol),
    HostnameTaken(u16, String),
}

/// Why a parent does not take a route or a ListenerSet, in the order of LBC's checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejection {
    NoSuchListener,
    /// The parent is a ListenerSet that its Gateway does not allow.
    ParentNotAllowed,
    Namespace,
    /// The listener selects namespaces by labels that the route's lacks.
    Unlabelled,
    Kind,
    Hostname,
}

#[derive(Debug)]
pub enum BackendFault {
    UnknownKind(String),
    NoPort,
    NotGranted,
    Missing,
    GatewayMissing,
    NotAnAlb,
    PortMissing(i32),
}

#[derive(Debug)]
pub enum IgnoredSetting {
    /// A filter of this type, behind a redirect or beside a fixed response.
    Filter(String),
    /// A `protocolPort` that fits no listener.
    ListenerEntry(String),
    /// A `protocolPort` for which this other configuration has an entry too.
    OverriddenEntry(String, ObjectKey),
    /// A setting of the Gateway's own configuration, for which this one of its class has another value.
    Overridden(ObjectKey),
    /// A condition whose `matchIndexes` name no match of the rule with this index.
    Condition(usize),
    Capacity,
    /// Prefix lists beside the default of any source.
    PrefixLists,
    /// Source ranges or prefix lists beside named security groups.
    Sources,
    /// A field of a target group that LBC never sends to AWS.
    TargetGroupField,
    /// A TargetGroupConfiguration for the same Service as this other one.
    Rival(ObjectKey),
}
