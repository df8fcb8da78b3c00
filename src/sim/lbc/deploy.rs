//! LBC's AWS resources: an ALB for each group, and a target group for each Ingress and Service port.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::failure::LbcError;
use super::targets;
use crate::diagnose::GroupReport;
use crate::model::aws::{AuthKind, BalancerState, CertificateStatus, LiveAction, LiveListener, LiveRule, LoadBalancer};
use crate::model::objects::{Ingress, PortRef, StringMap, TargetGroupBinding};
use crate::model::settings::Scheme;
use crate::model::{
    ALB_PREFIX, Action, AuthMethod, ForwardTarget, GroupId, Kind, Listener, Member, ObjectKey, ObjectRef, Observation,
    Protocol, Route,
};
use crate::sim::aws::names::{self, CLUSTER};
use crate::sim::aws::{Account, SimAlb, SimTargetGroup};
use crate::sim::cluster::ClusterState;

#[derive(Default)]
pub struct LbcResources {
    balancers: BTreeMap<GroupId, String>,
    /// The target groups, by ingress group and backend id.
    target_groups: BTreeMap<(GroupId, String), BoundTargetGroup>,
    /// When each new ALB becomes active.
    provisioning: BTreeMap<String, Timestamp>,
    /// The Services whose targets need a sync.
    unsynced: BTreeSet<ObjectKey>,
    /// How often each resource has been created. A recreated resource gets a new ARN.
    generations: BTreeMap<String, u32>,
}

struct BoundTargetGroup {
    arn: String,
    service: ObjectKey,
    binding: ObjectRef,
}

impl LbcResources {
    /// Makes AWS match the group in one step. Returns the ALB's address, or `None` if the group has no active member.
    pub fn deploy(
        &mut self,
        report: &GroupReport,
        cluster: &mut ClusterState,
        account: &mut Account,
        now: Timestamp,
    ) -> Result<Option<String>, LbcError> {
        check_quotas(report, account)?;
        let (id, mut members) = (&report.group.id, report.group.active().peekable());
        let is_needed = members.peek().is_some();
        let configured = |member: &Member| {
            let name = &member.gateway()?.parameters()?.name;
            let key = member.gateway()?.metadata.key.sibling(name);
            cluster.store.document(&ObjectRef::new(Kind::LoadBalancerConfiguration, key))?["spec"]["scheme"].as_str()
        };
        let is_public =
            members.any(|it| annotation(it.ingress(), "scheme").or(configured(it)) == Some("internet-facing"));
        let scheme = if is_public { Scheme::InternetFacing } else { Scheme::Internal };

        let old = self.balancers.remove(id).and_then(|arn| account.remove_open_alb(&arn));
        let kept = old.map(|it| it.description).filter(|it| is_needed && it.scheme == scheme);
        if kept.is_none() {
            self.prune(id, &BTreeSet::new(), cluster, account);
        }
        if !is_needed {
            return Ok(None);
        }
        let description = kept.unwrap_or_else(|| {
            let name = balancer_name(id, &self.next_seed(&id.name));
            let new = names::load_balancer(&name, scheme, tags(id, "LoadBalancer"));
            self.provisioning.insert(new.arn.clone(), now + account.timing.load_balancer);
            LoadBalancer { state: BalancerState::Provisioning, ..new }
        });
        let (arn, address) = (description.arn.clone(), description.dns_name.clone());
        let mut deployment =
            ListenerBuilder { report, load_balancer: &arn, resources: self, cluster, account, used: BTreeSet::new() };
        let listeners = report.listeners.iter().map(|listener| deployment.listener(listener)).collect();
        let used = deployment.used;
        self.prune(id, &used, cluster, account);
        account.put_open_alb(SimAlb { description, listeners });
        self.balancers.insert(id.clone(), arn);
        self.sync(&[], cluster, account, now);
        Ok(Some(address))
    }

    /// Activates provisioned ALBs and syncs targets, independently of any reconcile.
    pub fn sync(&mut self, changes: &[Observation], cluster: &mut ClusterState, account: &mut Account, now: Timestamp) {
        for (arn, _) in self.provisioning.extract_if(.., |_, due| *due <= now) {
            account.load_balancers.entry(arn).and_modify(|it| it.description.state = BalancerState::Active);
        }
        self.unsynced.extend(changes.iter().filter_map(|observation| match observation {
            Observation::Changed(object) if object.kind() == Kind::EndpointSlice => Some(object.subject()?.key),
            _ => None,
        }));
        self.unsynced.retain(|service| {
            let arns = self.target_groups.values().filter(|it| it.service == *service).map(|it| &it.arn).collect_vec();
            !arns.is_empty() && targets::follow(service, &arns, cluster, account)
        });
    }

    /// The ARN of a group's ALB.
    pub fn balancer(&self, group: &GroupId) -> Option<&str> {
        self.balancers.get(group).map(String::as_str)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.provisioning.values().min().copied()
    }

    /// Deletes the target groups of an ingress group whose backends are not in `used`.
    fn prune(&mut self, group: &GroupId, used: &BTreeSet<String>, cluster: &mut ClusterState, account: &mut Account) {
        for (_, bound) in self.target_groups.extract_if(.., |(of, backend), _| of == group && !used.contains(backend)) {
            account.target_groups.remove(&bound.arn);
            cluster.store.remove(&bound.binding);
        }
    }

    fn next_seed(&mut self, of: &str) -> String {
        let count = self.generations.entry(of.to_owned()).and_modify(|count| *count += 1).or_default();
        if *count == 0 { of.to_owned() } else { format!("{of} {count}") }
    }
}

/// Fails if the group exceeds a quota. The real LBC deploys part of the change first; here the ALB is unchanged.
fn check_quotas(report: &GroupReport, account: &Account) -> Result<(), LbcError> {
    let attached: usize = report.listeners.iter().map(|it| certificates(report, it, account).len()).sum();
    let rules: usize = report.listeners.iter().map(|it| it.rules.len()).sum();
    let quotas = account.quotas;
    let (operation, code, noun, limit) = if attached > quotas.certificates {
        let operation = "Elastic Load Balancing v2: AddListenerCertificates";
        (operation, "TooManyCertificates", "certificates", quotas.certificates)
    } else if rules > quotas.rules {
        ("Elastic Load Balancing v2: CreateRule", "TooManyRules", "rules", quotas.rules)
    } else {
        return Ok(());
    };
    let refusal = format!("{code}: You've reached the limit of {limit} {noun} per load balancer");
    Err(LbcError::Deploy { operation, refusal })
}

/// A listener's certificates: the explicit ones, then those discovered for members that name none.
fn certificates(report: &GroupReport, listener: &Listener, account: &Account) -> Vec<String> {
    let discovered = discoverers(report, listener).filter(|_| listener.protocol == Protocol::Https);
    let discovered = discovered.flat_map(|it| it.hosts().flat_map(|host| discover(account, host)).sorted());
    listener.certificates.iter().chain(discovered).unique().cloned().collect()
}

/// The members with a rule on the listener that name no certificate.
pub fn discoverers<'a>(report: &'a GroupReport, listener: &'a Listener) -> impl Iterator<Item = &'a Ingress> {
    let members = report.group.active().map(|member| &**member.ingress());
    members.filter(|it| {
        annotation(it, "certificate-arn").is_none() && listener.rules.iter().any(|rule| rule.member == *it.key())
    })
}

pub fn discover<'a>(account: &'a Account, host: &'a str) -> impl Iterator<Item = &'a String> {
    let issued = account.certificates.values().filter(|it| it.status == CertificateStatus::Issued && !it.is_acme);
    issued.filter(move |it| it.covers(host)).map(|it| &it.arn)
}

struct ListenerBuilder<'a> {
    report: &'a GroupReport,
    load_balancer: &'a str,
    resources: &'a mut LbcResources,
    cluster: &'a mut ClusterState,
    account: &'a mut Account,
    /// The ids of the backends that the ALB's rules forward to.
    used: BTreeSet<String>,
}

impl ListenerBuilder<'_> {
    fn listener(&mut self, listener: &Listener) -> LiveListener {
        let arn = names::listener_arn(self.load_balancer, listener.port);
        let is_secure = listener.protocol == Protocol::Https;
        let certificates = certificates(self.report, listener, self.account);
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

    fn action(&mut self, listener: &Listener, route: &Route) -> LiveAction {
        let mut action = route.action.clone();
        if let Action::Forward(forward) = &mut action {
            for each in &mut forward.targets {
                if let ForwardTarget::Service { service, port } = &each.target {
                    each.target =
                        ForwardTarget::GroupArn(self.target_group(route.backend_id(service, port), service, port));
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

    /// Returns the ARN of a backend's target group. A missing target group is created, without targets.
    fn target_group(&mut self, backend: String, service: &ObjectKey, port: &PortRef) -> String {
        let group = &self.report.group.id;
        self.used.insert(backend.clone());
        if let Some(bound) = self.resources.target_groups.get(&(group.clone(), backend.clone())) {
            return bound.arn.clone();
        }
        let name = format!("k8s-{}-{}", stems(service), names::hex(&self.resources.next_seed(&backend), 10));
        let description = names::target_group(&name, tags(group, &backend));
        let arn = description.arn.clone();
        let (label, stack) = TargetGroupBinding::stack_of(group);
        let binding = json!({
            "metadata": {"namespace": service.namespace(), "name": name, "labels": {label: stack}},
            "spec": {"targetGroupARN": arn, "serviceRef": {"name": service.name(), "port": port}},
        });
        let binding = self.cluster.apply(Kind::TargetGroupBinding, binding);
        let empty = SimTargetGroup::staged(description, Some(self.load_balancer.to_owned()), Vec::new());
        self.account.target_groups.insert(arn.clone(), empty);
        let bound = BoundTargetGroup { arn: arn.clone(), service: service.clone(), binding };
        self.resources.target_groups.insert((group.clone(), backend), bound);
        self.resources.unsynced.insert(service.clone());
        arn
    }
}

pub fn annotation<'a>(ingress: &'a Ingress, name: &str) -> Option<&'a str> {
    ingress.metadata.annotations.get(&format!("{ALB_PREFIX}{name}")).map(String::as_str)
}

fn tags(group: &GroupId, resource: &str) -> StringMap {
    let (stack, own) = match group.is_gateway() {
        true => ("gateway.k8s.aws.alb/stack", "gateway.k8s.aws.alb/resource"),
        false => ("ingress.k8s.aws/stack", "ingress.k8s.aws/resource"),
    };
    names::tags([("elbv2.k8s.aws/cluster", CLUSTER), (stack, &group.name), (own, resource)])
}

fn balancer_name(group: &GroupId, seed: &str) -> String {
    let stem = group.name.parse().map_or_else(|_| stem(&group.name, 17), |ingress| stems(&ingress));
    format!("k8s-{stem}-{}", names::hex(seed, 10))
}

fn stems(key: &ObjectKey) -> String {
    format!("{}-{}", stem(key.namespace(), 8), stem(key.name(), 8))
}

fn stem(name: &str, length: usize) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(length).collect()
}
