//! The LoadBalancerConfigurations of a Gateway and of its class, merged as LBC merges them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::GatewayFaultKind::{self as Fault, Ignored, Invalid};
use super::listeners::Listeners;
use super::{Build, IgnoredSetting, SecurePort};
use crate::model::objects::gateway::{
    ListenerConfiguration, LoadBalancerSpec, MutualAuthentication, SubnetConfiguration,
};
use crate::model::objects::{
    GatewayClass, LoadBalancerConfiguration, ParamsSpec, Resource, StringMap, SubnetSelector, TargetGroupConfiguration,
};
use crate::model::settings::{
    ClaimCollector, ListenerSettings, LoadBalancerSettings, MutualTls, SourcedMap, SubnetSetting, ValueError, pairs,
    reserved_tags, syntax,
};
use crate::model::{Field, Kind, Lookup, MemberConfig, ObjectKey, ObjectRef, Origin, Protocol, Sourced};
use crate::text::quoted;

/// The settings that decide who can reach the ALB.
const PROTECTIONS: [&str; 6] =
    ["scheme", "securityGroupPrefixes", "securityGroups", "shieldConfiguration", "sourceRanges", "wafV2"];

#[derive(Default)]
pub(super) struct Configurations<'a> {
    /// The class's and the Gateway's, the one that wins first.
    layers: Vec<&'a Arc<LoadBalancerConfiguration>>,
    /// Their default TargetGroupConfigurations, in the same order.
    pub defaults: Vec<&'a Arc<TargetGroupConfiguration>>,
    /// The entry of `listenerConfigurations` that counts for each `protocolPort`.
    entries: BTreeMap<String, Sourced<&'a ListenerConfiguration>>,
    certificates: HashMap<u16, Arc<Sourced<Vec<String>>>>,
    /// The entries that replace one with certificates, by `protocolPort`.
    pub discarding: HashMap<String, Origin>,
    /// Whether every object that may hold a setting was found.
    pub is_whole: bool,
}

fn origin(configuration: &LoadBalancerConfiguration, field: Field) -> Origin {
    Origin::new(Kind::LoadBalancerConfiguration, &configuration.metadata.key, field)
}

/// Notes the protections that a Gateway asks for, and that its class sets otherwise.
fn note_overridden(build: &Build<'_>, of_class: &LoadBalancerConfiguration, own: &LoadBalancerConfiguration) {
    let [won, lost] = [of_class, own].map(|configuration| serde_json::json!(configuration.spec));
    let differs = |name: &&str| !won[name].is_null() && !lost[name].is_null() && won[name] != lost[name];
    for name in PROTECTIONS.into_iter().filter(differs) {
        let at = origin(own, Field::nested(format_args!("spec.{name}")));
        build.fault(build.key, at, Ignored(IgnoredSetting::Overridden(of_class.metadata.key.clone())));
    }
}

impl<'a> Configurations<'a> {
    pub fn resolve(build: &Build<'a>) -> Self {
        let mut all = Self { is_whole: true, ..Self::default() };
        let of_class = all.of_class(build);
        let own = build.gateway.parameters().and_then(|reference| {
            let named_at = Origin::member(build.key, Field::At("spec.infrastructure.parametersRef"));
            all.find(build, build.gateway.metadata.key.sibling(&reference.name), &named_at)
        });
        let prefers_own = of_class.is_some_and(|it| it.spec.merging_mode.as_deref() == Some("prefer-gateway"));
        all.layers = if prefers_own { [own, of_class] } else { [of_class, own] }.into_iter().flatten().collect();
        if let (Some(of_class), Some(own), false) = (of_class, own, prefers_own) {
            note_overridden(build, of_class, own);
        }
        for layer in all.layers.clone() {
            all.add_defaults(build, layer);
            all.add_entries(build, layer);
        }
        all
    }

    fn of_class(&mut self, build: &Build<'a>) -> Option<&'a Arc<LoadBalancerConfiguration>> {
        let name = &build.gateway.spec.gateway_class_name;
        let fault = |fault| build.fault_at(build.key, Field::At("spec.gatewayClassName"), fault);
        match build.world.require::<GatewayClass>(&ObjectKey::global(name)) {
            Lookup::Found(class) if class.is_lbcs() => {
                let (reference, key) = (class.spec.parameters_ref.as_ref()?, &class.metadata.key);
                let named_at = Origin::new(Kind::GatewayClass, key, Field::At("spec.parametersRef"));
                if reference.namespace.is_some() {
                    return self.find(build, reference.key(key), &named_at);
                }
                build.fault(build.key, named_at, Fault::ParametersWithoutNamespace);
            }
            Lookup::Found(class) => fault(Fault::ClassForeign(name.clone(), class.spec.controller_name.clone())),
            Lookup::Missing => fault(Fault::ClassMissing(name.clone())),
            Lookup::Unknown(_) => {}
        }
        self.is_whole = false;
        None
    }

    fn find<T: Resource>(&mut self, build: &Build<'a>, key: ObjectKey, named_at: &Origin) -> Option<&'a Arc<T>> {
        let lookup = build.world.require::<T>(&key);
        if matches!(lookup, Lookup::Missing) {
            build.fault(build.key, named_at.clone(), Fault::ConfigurationMissing(ObjectRef::new(T::KIND, key)));
        }
        let found = lookup.found();
        self.is_whole &= found.is_some();
        found
    }

    fn add_defaults(&mut self, build: &Build<'a>, layer: &LoadBalancerConfiguration) {
        let Some(reference) = &layer.spec.default_target_group_configuration else { return };
        let (key, named_at) = (
            layer.metadata.key.sibling(&reference.name),
            origin(layer, Field::At("spec.defaultTargetGroupConfiguration")),
        );
        let Some(found) = self.find::<TargetGroupConfiguration>(build, key.clone(), &named_at) else { return };
        if found.spec.target_reference.is_some() {
            build.fault(build.key, named_at, Fault::DefaultsHaveTarget(key));
        }
        self.defaults.push(found);
    }

    /// Entries are merged whole, so a later layer's entry for the same listener is lost.
    fn add_entries(&mut self, build: &Build<'a>, layer: &'a LoadBalancerConfiguration) {
        for (index, entry) in layer.spec.listener_configurations.iter().enumerate() {
            let at = origin(layer, Field::nested(format_args!("spec.listenerConfigurations[{index}]")));
            let name = entry.protocol_port.to_uppercase();
            let arns = entry.default_certificate.iter().chain(&entry.certificates).cloned().collect_vec();
            if let Some(winner) = self.entries.get(&name) {
                self.discarding.extend(arns.first().map(|_| (name.clone(), winner.origin.clone())));
                if winner.value != entry {
                    let lost = IgnoredSetting::OverriddenEntry(name, layer.metadata.key.clone());
                    build.fault(build.key, winner.origin.clone(), Ignored(lost));
                }
                continue;
            }
            if let Some(Ok(port)) = name.strip_prefix("HTTPS:").filter(|_| !arns.is_empty()).map(str::parse) {
                let field = if entry.certificates.is_empty() { "defaultCertificate" } else { "certificates" };
                self.certificates.insert(port, Arc::new(Sourced { value: arns, origin: at.child(field) }));
            }
            self.entries.insert(name, Sourced { value: entry, origin: at });
        }
    }

    pub fn certificates(&self, port: u16) -> Option<&Arc<Sourced<Vec<String>>>> {
        self.certificates.get(&port)
    }

    pub fn secure_port(&self, port: u16, hosts: Vec<(String, Field)>) -> SecurePort {
        SecurePort { port, hosts, explicit: self.certificates(port).cloned() }
    }

    fn pick<T>(&self, path: &'static str, get: impl Fn(&'a LoadBalancerSpec) -> Option<T>) -> Option<Sourced<T>> {
        self.layers
            .iter()
            .find_map(|layer| Some(Sourced { value: get(&layer.spec)?, origin: origin(layer, Field::At(path)) }))
    }

    fn merged(&self, path: &'static str, get: impl Fn(&LoadBalancerSpec) -> StringMap) -> SourcedMap {
        let entries = self.layers.iter().rev().flat_map(|layer| {
            let at = origin(layer, Field::At(path));
            get(&layer.spec).into_iter().map(move |(key, value)| (key, Sourced { value, origin: at.clone() }))
        });
        entries.collect()
    }

    /// Puts the settings of the load balancer, and of its listeners on `ports`, in the Gateway's own config.
    pub fn apply(
        &self,
        build: &Build<'a>,
        config: &mut MemberConfig,
        ports: &BTreeMap<u16, Protocol>,
        listeners: &Listeners<'_>,
    ) {
        config.load_balancer = self.load_balancer(build);
        let ranges = self.pick("spec.sourceRanges", |spec| spec.source_ranges.clone());
        let lists = self.pick("spec.securityGroupPrefixes", |spec| spec.security_group_prefixes.clone());
        let lists = lists.filter(|lists| !lists.value.is_empty());
        let own_groups = config.load_balancer.security_groups.is_some();
        match (&ranges, &lists) {
            (Some(set), _) | (_, Some(set)) if own_groups => {
                build.fault(build.key, set.origin.clone(), Ignored(IgnoredSetting::Sources))
            }
            (None, Some(lists)) if self.is_whole => {
                build.fault(build.key, lists.origin.clone(), Ignored(IgnoredSetting::PrefixLists))
            }
            _ => {}
        }
        for set in ranges.iter().filter(|_| !own_groups) {
            for bad in set.value.iter().filter(|range| !syntax::is_cidr(range)).take(1) {
                let problem = ValueError::new(format!("{} is not a CIDR", quoted(bad)), "ranges such as 10.0.0.0/8");
                build.fault(build.key, set.origin.clone(), Invalid(problem));
            }
        }

        let (mut claims, no_params) = (ClaimCollector::default(), ParamsSpec::default());
        claims.add_load_balancer(&config.load_balancer, &no_params, false);
        for (&port, &protocol) in ports {
            let only = Sourced {
                value: [(port, protocol)].into(),
                origin: Origin::member(build.key, Field::At("spec.listeners")),
            };
            let mut settings = ListenerSettings::on(only);
            // Prefix lists add to the ranges, whose default is any address.
            (settings.inbound_cidrs, settings.prefix_lists) = (ranges.clone(), ranges.as_ref().and(lists.clone()));
            if let Some(entry) = self.entries.get(&format!("{protocol}:{port}")) {
                read_entry(build, entry, port, &mut settings);
            }
            claims.add_listeners(&settings, &no_params);
        }
        config.claims = claims.all;

        // A class's entries serve all of its Gateways, so only the Gateway's own are expected to fit.
        let own = build.gateway.parameters().map(|reference| build.gateway.metadata.key.sibling(&reference.name));
        for (name, entry) in self.entries.iter().filter(|(_, entry)| Some(&entry.origin.object.key) == own.as_ref()) {
            if !listeners.has(name) {
                let unused = IgnoredSetting::ListenerEntry(entry.value.protocol_port.clone());
                build.fault(build.key, entry.origin.child("protocolPort"), Ignored(unused));
            }
        }
    }

    fn load_balancer(&self, build: &Build<'a>) -> LoadBalancerSettings {
        let mut capacity = self.pick("spec.minimumLoadBalancerCapacity", |spec| {
            Some(spec.minimum_load_balancer_capacity.as_ref()?.capacity_units)
        });
        if let Some(lost) = capacity.take_if(|_| self.layers.len() > 1) {
            build.fault(build.key, lost.origin, Ignored(IgnoredSetting::Capacity));
        }
        let tags = self.merged("spec.tags", |spec| spec.tags.clone());
        for Sourced { value, origin } in reserved_tags(&tags, build.flags) {
            build.fault(build.key, origin, Invalid(value));
        }
        let groups = self.pick("spec.securityGroups", |spec| spec.security_groups.clone());
        let manages =
            self.pick("spec.manageBackendSecurityGroupRules", |spec| spec.manage_backend_security_group_rules);
        LoadBalancerSettings {
            name: self.pick("spec.loadBalancerName", |spec| spec.load_balancer_name.clone()),
            scheme: build.choice(build.key, self.pick("spec.scheme", |spec| spec.scheme.as_deref())),
            ip_address_type: build
                .choice(build.key, self.pick("spec.ipAddressType", |spec| spec.ip_address_type.as_deref())),
            subnets: self.subnets(build),
            security_groups: groups.filter(|groups| !groups.value.is_empty()),
            manage_backend_rules: manages,
            customer_owned_pool: self.pick("spec.customerOwnedIpv4Pool", |spec| spec.customer_owned_ipv4_pool.clone()),
            ipam_pool: self.pick("spec.ipv4IPAMPoolId", |spec| spec.ipam_pool.clone()),
            minimum_capacity: capacity,
            attributes: self.merged("spec.loadBalancerAttributes", |spec| pairs(&spec.load_balancer_attributes)),
            tags,
            wafv2_arn: self.pick("spec.wafV2", |spec| Some(spec.waf_v2.as_ref()?.web_acl.clone())),
            shield: self.pick("spec.shieldConfiguration", |spec| Some(spec.shield_configuration.as_ref()?.enabled)),
            ..LoadBalancerSettings::default()
        }
    }

    fn subnets(&self, build: &Build<'a>) -> Option<Sourced<SubnetSetting>> {
        let listed = self.pick("spec.loadBalancerSubnets", |spec| spec.load_balancer_subnets.as_deref());
        if let Some(Sourced { value: subnets, origin }) = listed {
            if let Some(problem) = subnet_problem(subnets) {
                build.fault(build.key, origin.clone(), Invalid(problem));
            }
            if !subnets.is_empty() && subnets.iter().all(|subnet| !subnet.identifier.is_empty()) {
                let names = subnets.iter().map(|subnet| subnet.identifier.clone()).collect();
                return Some(Sourced { value: SubnetSetting::Listed(names), origin });
            }
        }
        let tags = self.pick("spec.loadBalancerSubnetsSelector", |spec| spec.load_balancer_subnets_selector.clone())?;
        Some(tags.map(|tags| SubnetSetting::Selected(SubnetSelector { ids: Vec::new(), tags })))
    }
}

impl Build<'_> {
    /// Parses one of a fixed set of words, and notes any other as a fault.
    pub(super) fn choice<T>(&self, member: &ObjectKey, text: Option<Sourced<&str>>) -> Option<Sourced<T>>
    where
        T: std::str::FromStr + strum::VariantNames,
    {
        let Sourced { value, origin } = text?;
        let value =
            syntax::choice(value).map_err(|problem| self.fault(member, origin.clone(), Invalid(problem))).ok()?;
        Some(Sourced { value, origin })
    }
}

fn subnet_problem(subnets: &[SubnetConfiguration]) -> Option<ValueError> {
    let for_nlbs = subnets.iter().flat_map(|subnet| {
        [
            ("eipAllocation", &subnet.eip_allocation),
            ("ipv6Allocation", &subnet.ipv6_allocation),
            ("privateIPv4Allocation", &subnet.private_ipv4_allocation),
            ("sourceNatIPv6Prefix", &subnet.source_nat_ipv6_prefix),
        ]
    });
    if let Some((name, _)) = for_nlbs.into_iter().find(|(_, value)| value.is_some()) {
        return Some(ValueError::advising(
            format!("{name} is only for Network Load Balancers"),
            format!("remove {name}"),
        ));
    }
    (!subnets.iter().map(|subnet| subnet.identifier.is_empty()).all_equal())
        .then(|| ValueError::advising("only some subnets have an identifier", "give each subnet its identifier"))
}

fn read_entry(build: &Build<'_>, entry: &Sourced<&ListenerConfiguration>, port: u16, settings: &mut ListenerSettings) {
    let Sourced { value: entry, origin } = entry;
    if entry.quic_enabled == Some(true) {
        let problem = ValueError::new("QUIC is only for the UDP listeners of Network Load Balancers", "false");
        build.fault(build.key, origin.child("quicEnabled"), Invalid(problem));
    }
    let mode = |tls: &MutualAuthentication| match (tls.mode.as_str(), tls.trust_store.clone()) {
        ("verify", Some(trust_store)) => {
            let ignore_expiry = tls.ignore_client_certificate_expiry == Some(true);
            MutualTls::Verify { trust_store, ignore_expiry, advertise_names: None }
        }
        ("passthrough", _) => MutualTls::Passthrough,
        _ => MutualTls::Off,
    };
    let mutual_tls = entry.mutual_authentication.as_ref().map(|tls| [(port, mode(tls))].into());
    settings.mutual_tls = mutual_tls.map(|value| Sourced { value, origin: origin.child("mutualAuthentication") });
    settings.ssl_policy = entry.ssl_policy.clone().map(|value| Sourced { value, origin: origin.child("sslPolicy") });
    let attributes = pairs(&entry.listener_attributes).into_iter();
    let attributes =
        attributes.map(|(key, value)| (key, Sourced { value, origin: origin.child("listenerAttributes") }));
    settings.attributes.insert(port, attributes.collect());
}
