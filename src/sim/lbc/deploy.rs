//! What LBC leaves behind when an attempt succeeds: an ALB, its target groups, and the members' address.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use crate::diagnose::GroupReport;
use crate::model::aws::{AuthKind, CertificateStatus, LiveAction, LiveListener, LiveRule, TargetHealth, TargetState};
use crate::model::objects::{Ingress, PortRef, StringMap};
use crate::model::settings::Scheme;
use crate::model::{
    ALB_PREFIX, Action, AuthMethod, GroupId, Kind, Listener, Object, ObjectKey, ObjectRef, Protocol, Route, Target,
};
use crate::sim::aws::names::{self, CLUSTER};
use crate::sim::aws::{Account, Backend, Balancer};
use crate::sim::store::Store;

/// Makes AWS match the group's listeners, as diagnosed.
pub fn deploy(report: &GroupReport, store: &mut Store, account: &mut Account, now: Timestamp) {
    let group = &report.group;
    let is_public = group.active().any(|member| annotation(&member.ingress, "scheme") == Some("internet-facing"));
    let scheme = if is_public { Scheme::InternetFacing } else { Scheme::Internal };
    let description = names::load_balancer(&balancer_name(&group.id), scheme, tags(&group.id, "LoadBalancer"));
    account.target_groups.retain(|_, backend| backend.load_balancer.as_ref() != Some(&description.arn));

    let mut deployment = Deployment { report, load_balancer: &description.arn, store, account, now };
    let listeners = report.listeners.iter().map(|listener| deployment.listener(listener)).collect();
    for member in group.active() {
        let status = json!({"loadBalancer": {"ingress": [{"hostname": description.dns_name}]}});
        store.edit(&ObjectRef::new(Kind::Ingress, member.key().clone()), now, |ingress| ingress["status"] = status);
    }
    account.load_balancers.insert(description.arn.clone(), Balancer { description, listeners });
}

struct Deployment<'a> {
    report: &'a GroupReport,
    load_balancer: &'a str,
    store: &'a mut Store,
    account: &'a mut Account,
    now: Timestamp,
}

impl Deployment<'_> {
    fn listener(&mut self, listener: &Listener) -> LiveListener {
        let arn = names::listener_arn(self.load_balancer, listener.port);
        let is_secure = listener.protocol == Protocol::Https;
        let certificates = if is_secure { self.certificates(listener) } else { Vec::new() };
        let rules = listener.prioritised().map(|(priority, route)| LiveRule {
            arn: names::rule_arn(&arn, priority),
            priority,
            conditions: route.conditions.clone(),
            transforms: route.transforms.clone(),
            then: self.action(listener, route),
        });
        let rules = rules.collect();
        let default = match listener.default.route() {
            Some(route) => self.action(listener, route),
            None => LiveAction { auth: None, action: listener.default.action() },
        };
        LiveListener {
            arn,
            port: listener.port,
            protocol: listener.protocol,
            ssl_policy: is_secure.then(|| "ELBSecurityPolicy-2016-08".to_owned()),
            default_certificate: certificates.first().cloned(),
            certificates,
            rules,
            default,
        }
    }

    /// The explicit ones, then every issued one that covers a host of a member that names none.
    fn certificates(&self, listener: &Listener) -> Vec<String> {
        let members = self.report.group.active().map(|member| &member.ingress);
        let discovering = members.filter(|ingress| annotation(ingress, "certificate-arn").is_none());
        let discovered = discovering.flat_map(|ingress| {
            let issued = self.account.certificates.values().filter(|it| it.status == CertificateStatus::Issued);
            issued.filter(|it| ingress.hosts().any(|host| it.covers(host))).map(|it| &it.arn)
        });
        listener.certificates.iter().chain(discovered).unique().cloned().collect()
    }

    fn action(&mut self, listener: &Listener, route: &Route) -> LiveAction {
        let mut action = route.action.clone();
        if let Action::Forward(forward) = &mut action {
            for each in &mut forward.targets {
                if let Target::Service { service, port } = &each.target {
                    each.target = Target::GroupArn(self.target_group(&route.ingress, service, port));
                }
            }
        }
        let auth = route.auth.as_ref().filter(|_| listener.authenticates(route)).and_then(|auth| match auth.method {
            AuthMethod::Oidc(..) => Some(AuthKind::Oidc),
            AuthMethod::Cognito(..) => Some(AuthKind::Cognito),
            AuthMethod::Jwt => Some(AuthKind::Jwt),
            AuthMethod::Unusable => None,
        });
        LiveAction { auth, action }
    }

    /// Creates it, with its binding and targets, unless an earlier rule has. Gives its ARN.
    fn target_group(&mut self, ingress: &ObjectKey, service: &ObjectKey, port: &PortRef) -> String {
        let resource = format!("{ingress}-{}:{port}", service.name());
        let name = format!("k8s-{}-{}", stems(service), names::hex(&resource, 10));
        let description = names::target_group(&name, tags(&self.report.group.id, &resource));
        let arn = description.arn.clone();
        if !self.account.target_groups.contains_key(&arn) {
            let binding = json!({
                "metadata": {"namespace": service.namespace(), "name": name},
                "spec": {"targetGroupARN": arn, "serviceRef": {"name": service.name(), "port": port}},
            });
            self.store.put(Kind::TargetGroupBinding, binding, self.now);
            let (load_balancer, targets) = (Some(self.load_balancer.to_owned()), ready_targets(self.store, service));
            self.account.target_groups.insert(arn.clone(), Backend::staged(description, load_balancer, targets));
        }
        arn
    }
}

/// A pod that is not ready is not registered at all.
fn ready_targets(store: &Store, service: &ObjectKey) -> Vec<TargetHealth> {
    let mut targets = Vec::new();
    for object in store.all(Kind::EndpointSlice) {
        let Object::EndpointSlice(slice) = object else { continue };
        if slice.metadata.key.namespace() != service.namespace() || slice.service_name() != Some(service.name()) {
            continue;
        }
        let Some(port) = slice.ports.iter().find_map(|port| u16::try_from(port.port?).ok()) else { continue };
        let addresses = slice.endpoints.iter().filter(|it| it.is_ready()).flat_map(|it| &it.addresses);
        targets.extend(addresses.map(|id| TargetHealth {
            id: id.clone(),
            port,
            state: TargetState::Healthy,
            reason: None,
        }));
    }
    targets
}

fn annotation<'a>(ingress: &'a Ingress, name: &str) -> Option<&'a str> {
    ingress.metadata.annotations.get(&format!("{ALB_PREFIX}{name}")).map(String::as_str)
}

fn tags(group: &GroupId, resource: &str) -> StringMap {
    names::tags([
        ("elbv2.k8s.aws/cluster", CLUSTER),
        ("ingress.k8s.aws/stack", &group.name),
        ("ingress.k8s.aws/resource", resource),
    ])
}

fn balancer_name(group: &GroupId) -> String {
    let stem = group.name.parse().map_or_else(|_| stem(&group.name, 17), |ingress| stems(&ingress));
    format!("k8s-{stem}-{}", names::hex(&group.name, 10))
}

fn stems(key: &ObjectKey) -> String {
    format!("{}-{}", stem(key.namespace(), 8), stem(key.name(), 8))
}

fn stem(name: &str, length: usize) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(length).collect()
}
