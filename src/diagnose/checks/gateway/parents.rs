//! A Gateway's class, configuration and listeners, and the routes that do not attach to them.

use std::collections::HashMap;

use super::super::MOST_RELATED;
use super::super::listeners::HTTPS_WITHOUT_CERTIFICATE;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::gateway::{GatewayFault, ListenerFault, Rejection, missing_parents};
use crate::model::objects::GatewayClass;
use crate::model::{Kind, ObjectKey, ObjectRef, World};
use crate::text::{count, quoted, some_of};

codes! {
    CLASS_MISSING = "gateway-class-missing" {
        title: "A Gateway's class does not exist, or is no longer LBC's",
        meaning: "LBC makes no attempt and reports nothing. An existing ALB keeps its old rules, and the old conditions \
            stay True.",
        remedy: "Create the GatewayClass with the controller gateway.k8s.aws/alb, or correct gatewayClassName.",
    }
    CONFIGURATION_MISSING = "gateway-configuration-missing" {
        title: "A configuration that a Gateway or its class names cannot be loaded",
        meaning: "The LoadBalancerConfiguration or its default TargetGroupConfiguration does not exist, the class's \
            reference has no namespace, or the default has a targetReference. LBC stops before its build, with no Event.",
        remedy: "Create the object, or correct the reference to it.",
        fragments: [
            "is not accepted", "LoadBalancerConfiguration.gateway.k8s.aws", "failed to resolve default TargetGroupConfiguration",
        ],
    }
    LISTENER_INVALID = "listener-invalid" {
        title: "A listener's namespace selector or hostname cannot be parsed",
        meaning: "The API server admits both. As soon as a route tries the listener, LBC stops the whole Gateway before \
            its build, with no Event.",
        remedy: "Correct the selector or the hostname.",
        fragments: ["Unable to parse selector", "listener hostname"],
    }
    LISTENER_DROPPED = "listener-dropped" {
        title: "LBC leaves a listener out, and its routes with it",
        meaning: "An ALB takes HTTP and HTTPS, for HTTPRoutes and GRPCRoutes. Of two listeners that clash on a port the \
            earlier wins: the Gateway's, then those of the oldest ListenerSet. The routes' status is not updated.",
        remedy: "Correct the listener, or remove it.",
    }
    NOT_ATTACHED = "route-not-attached" {
        title: "A route or ListenerSet names a parent that does not take it",
        meaning: "The parent or its listener does not exist, or does not allow the namespace, the kind or any of the \
            hostnames. The ALB gets no rule for it. Where the parent does not exist, an old Accepted=True stays.",
        remedy: "Correct the reference, or have the Gateway's owner allow it.",
    }
    HOSTNAMES_LOST = "hostnames-lost" {
        title: "A route loses hostnames to a second listener on its port",
        meaning: "Where a route attaches to two listeners of a port and only one has a hostname, LBC keeps only the \
            hosts under that one. The route still reads Accepted.",
        remedy: "Give the route's parentRef the sectionName of the listener without a hostname.",
    }
}

pub fn class_missing(class: &str, controller: Option<&String>) -> Finding {
    let what = controller.map_or_else(|| "does not exist".to_owned(), |other| format!("is for {}", quoted(other)));
    Finding::blocking(CLASS_MISSING, format!("GatewayClass {} {what}, so LBC does not reconcile it", quoted(class)))
}

pub fn configuration_missing(object: &ObjectRef) -> Finding {
    let finding = Finding::blocking(CONFIGURATION_MISSING, format!("{object} does not exist"));
    finding.fix(format!("Create {object}, or correct the name."))
}

pub fn parameters_without_namespace(fault: &GatewayFault) -> Finding {
    let message = format!("{} names its LoadBalancerConfiguration without a namespace", fault.origin.object);
    Finding::blocking(CONFIGURATION_MISSING, message).fix(format!("Add the namespace to {}.", fault.origin))
}

pub fn defaults_have_target(key: &ObjectKey) -> Finding {
    let message = format!("TargetGroupConfiguration {key} has a targetReference, so it cannot be the default");
    Finding::blocking(CONFIGURATION_MISSING, message).fix("Name one without a targetReference, or remove it there.")
}

pub fn selector_invalid() -> Finding {
    Finding::blocking(LISTENER_INVALID, "Its namespace selector cannot be parsed")
        .fix("Use valid labels, and the operators In or NotIn with values, or Exists or DoesNotExist without.")
}

pub fn hostname_invalid(host: &str) -> Finding {
    Finding::blocking(LISTENER_INVALID, format!("The listener's hostname {} is not a DNS name", quoted(host)))
        .fix("Use a name, not an IP address, with at most 63 characters between dots.")
}

pub fn listener_dropped(name: &str, fault: &ListenerFault, routes: &[ObjectKey]) -> Finding {
    let (why, fix) = match fault {
        ListenerFault::Kind(kind) => {
            (format!("it allows the kind {}", quoted(kind)), "Allow only HTTPRoute and GRPCRoute.")
        }
        ListenerFault::Protocol(protocol) => {
            (format!("an ALB does not speak {}", quoted(protocol)), "Use HTTP or HTTPS, or a Gateway of an NLB class.")
        }
        ListenerFault::PortTaken(port, first) => {
            (format!("an earlier one has port {port} for {first}"), "Give it another port, or the same protocol.")
        }
        ListenerFault::HostnameTaken(port, host) => {
            (format!("an earlier one has {} on port {port}", quoted(host)), "Give it another hostname or port.")
        }
    };
    let (effect, with) = match routes.len() {
        0 => (Impact::Risk, String::new()),
        lost => (Impact::SilentMisroute, format!(" with {}", count(lost, "route"))),
    };
    let finding = Finding::new(LISTENER_DROPPED, effect, format!("Listener {} is left out{with}: {why}", quoted(name)));
    finding.fix(fix).related(routes.iter().take(MOST_RELATED).cloned())
}

pub fn not_attached(cx: &CheckContext<'_>, member: &ObjectKey, parent: &ObjectRef, why: Rejection) -> Finding {
    let (kind, namespace) = (member.member_kind(), member.namespace());
    let (what, fix) = match why {
        _ if kind == Kind::ListenerSet && !cx.flags.listener_sets => {
            ("ignores it, since LBC's gate GatewayListenerSet is off".into(), "Switch the gate on.".into())
        }
        _ if kind == Kind::ListenerSet => (
            format!("allows no ListenerSet from namespace {namespace}"),
            "Have the Gateway's owner allow the namespace in spec.allowedListeners.".into(),
        ),
        Rejection::ParentNotAllowed => (
            "is not allowed by its Gateway".into(),
            "Have the Gateway's owner allow it in spec.allowedListeners.".into(),
        ),
        Rejection::NoSuchListener => {
            let owner = cx.model.config(&parent.member_key()).into_iter().flat_map(|it| it.member.listeners());
            let names = some_of(owner.map(|listener| format!("{} (port {})", listener.name, listener.port)));
            ("has no listener with that sectionName and port".into(), format!("Name one of its listeners: {names}."))
        }
        Rejection::Namespace => (
            format!("allows no route from namespace {namespace}"),
            "Have the owner widen the listener's allowedRoutes, which by default admit only its own namespace.".into(),
        ),
        Rejection::Unlabelled => (
            format!("selects namespaces by labels that {namespace} lacks"),
            "Label the namespace for the listener's selector, or have the owner widen its allowedRoutes. A label \
             does not wake LBC, so retry afterwards."
                .into(),
        ),
        Rejection::Kind => (
            format!("allows no {kind} on that listener"),
            "Name a listener that takes the kind. By default only an HTTPS listener takes a GRPCRoute.".into(),
        ),
        Rejection::Hostname => (
            "has no listener for any of its hostnames".into(),
            "Use a hostname under the listener's, or name another listener.".to_owned(),
        ),
    };
    Finding::new(NOT_ATTACHED, Impact::Tolerated, format!("It is not served: {parent} {what}")).fix(fix)
}

pub fn hostnames_lost(port: u16, route: &ObjectKey, lost: &[String]) -> Finding {
    let lost = if lost.is_empty() { "every other host".to_owned() } else { some_of(lost) };
    let message = format!("{route} also attaches to this listener, and so loses {lost} on port {port}");
    Finding::new(HOSTNAMES_LOST, Impact::SilentMisroute, message).related([route.clone()])
}

pub fn hostnames_unserved(lost: &[String]) -> Finding {
    let message = format!("It is not served for {}: no listener that it attaches to has that hostname", some_of(lost));
    Finding::new(NOT_ATTACHED, Impact::SilentMisroute, message)
        .fix("Add a listener for the hostname, or remove it from the route. A wildcard does not cover its own domain.")
}

pub fn no_certificate(fault: &GatewayFault, port: u16) -> Finding {
    let message = format!("HTTPS port {port} has no certificate, and no listener or route there has a hostname");
    let finding = Finding::blocking(HTTPS_WITHOUT_CERTIFICATE, message);
    if fault.origin.object.kind == Kind::LoadBalancerConfiguration {
        return finding
            .fix(format!("Name the certificates in {}, which replaces the entry that has them.", fault.origin));
    }
    finding.fix(format!(
        "Add a hostname that an ACM certificate covers, or name a defaultCertificate for HTTPS:{port} in the \
         LoadBalancerConfiguration. LBC does not read certificateRefs."
    ))
}

/// The findings about routes and ListenerSets whose parent does not exist, and which are therefore in no group. Those
/// that only another controller has reported on, or in a cluster without LBC's class, are left to that controller.
pub fn without_parent<'a>(world: &World, members: impl Iterator<Item = &'a ObjectKey>) -> Vec<Finding> {
    let has_class = world.all::<GatewayClass>().any(|class| class.is_lbcs());
    let by_name: &HashMap<_, _> = &world.of_kind(Kind::Gateway).map(|it| (it.key().name(), it.key())).collect();
    let of_member = |key: &'a ObjectKey| {
        let object = world.object(&key.member_object()).found().filter(|object| {
            let reported = object.route().filter(|route| !route.status.parents.is_empty());
            reported.map_or(has_class, |route| route.reports().next().is_some())
        });
        let missing = object.into_iter().flat_map(|object| missing_parents(world, object));
        missing.filter_map(move |(field, parent, is_certain)| {
            // A reference without a namespace means the route's own.
            let is_local = parent.kind == Kind::Gateway && parent.key.namespace() == key.namespace();
            let meant = by_name.get(parent.key.name()).filter(|_| is_local);
            let (effect, message) = match is_certain {
                true => (Impact::SilentMisroute, format!("It is not served: {parent} does not exist")),
                false => (Impact::Risk, format!("It names {parent}, which was not seen, and not {}", meant?)),
            };
            let fix = meant.map_or_else(
                || "Correct the name. A parent in another namespace needs that namespace too.".to_owned(),
                |meant| format!("If it means Gateway {meant}, add namespace: {} to the reference.", meant.namespace()),
            );
            Some(Finding::new(NOT_ATTACHED, effect, message).blame(key, field).fix(fix))
        })
    };
    members.flat_map(of_member).collect()
}
