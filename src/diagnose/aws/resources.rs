//! One group's resources in AWS, and the capacity that its members need there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::{AccountTrust, ClusterIdentity, Overflow, RequiredCertificates, targets};
use crate::diagnose::MemberNeedingCert;
use crate::model::aws::tags::Ownership;
use crate::model::aws::{AlbContents, AwsKey, LiveListener, LoadBalancer, Stack, discover_certificate};
use crate::model::{
    Controllers, Group, GroupModel, KiacInstallation, LbcFlags, Member, MemberConfig, ObjectKey, Owner, Quotas, Reader,
};

/// A group's ALBs, stacks and required certificates. Without AWS access, only the explicit certificates.
pub struct GroupResources<'a> {
    pub identity: &'a ClusterIdentity,
    /// The ALBs tagged for the group or named in a member's address. The ALB that most members name is first.
    pub albs: Vec<AlbOfGroup<'a>>,
    pub stacks: Vec<&'a Arc<Stack>>,
    /// The certificates that each member requires, oldest member first.
    pub required_certs: Vec<RequiredCertificates<'a>>,
    /// A lower bound on each member's number of targets.
    pub targets: HashMap<&'a ObjectKey, usize>,
    /// `None` if the account's quotas could not be read.
    pub quotas: Option<Quotas>,
    /// The KIAC installation that owns the group, if KIAC does.
    pub kiac: Option<&'a KiacInstallation>,
    /// The overflow that KIAC's next update of the group's stack runs into.
    pub overflow: Option<Overflow<'a>>,
    /// The last known change to a member. AWS data read before this time may not reflect it.
    pub changed: Timestamp,
    owner: Owner,
}

pub struct AlbOfGroup<'a> {
    pub balancer: &'a Arc<LoadBalancer>,
    /// Whether the ALB belongs to the group, and is not merely named in a member's address.
    pub is_own: bool,
    pub contents: Option<&'a Arc<AlbContents>>,
    pub stack: Option<&'a Arc<Stack>>,
}

/// One group's contribution to the AWS report: the certificates, ALBs and stacks that it uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupFootprint {
    /// The members that need each certificate, by certificate ARN.
    pub needs: BTreeMap<String, Vec<MemberNeedingCert>>,
    /// The group's demand on each ALB, by ALB ARN.
    pub loads: BTreeMap<String, AlbDemand>,
    pub stacks: BTreeSet<String>,
}

/// The members that a group has on one ALB, and how much of each quota they need.
#[derive(Clone, Debug, PartialEq)]
pub struct AlbDemand {
    pub is_own: bool,
    pub members: BTreeSet<ObjectKey>,
    pub wanted: Quotas,
    pub kiac_limit: Option<usize>,
}

impl<'a> GroupResources<'a> {
    pub fn of(
        group: &'a Group,
        model: &'a GroupModel,
        controllers: &'a Controllers,
        flags: &LbcFlags,
        identity: &'a ClusterIdentity,
        world: &Reader<'a>,
        changed: Timestamp,
    ) -> Self {
        let owner = group.id.owner;
        let kiac = group.members.first().filter(|_| owner == Owner::Kiac).map(|it| controllers.kiac_for(it.ingress()));
        let (albs, stacks, required_certs, targets) = Default::default();
        let mut resources = Self {
            identity,
            albs,
            stacks,
            required_certs,
            targets,
            quotas: None,
            kiac,
            overflow: None,
            changed,
            owner,
        };
        if identity.is_usable() && owner != Owner::Other {
            resources.quotas = world.quotas();
            resources.locate(group, world);
        }
        // albscope's engine finds room for a member that has no ALB.
        if owner != Owner::Albscope || !resources.albs.is_empty() {
            resources.targets = targets::predict(model, &resources.albs, world);
        }
        let acm = Some(world).filter(|world| resources.is_trusted() && world.has_certificates());
        resources.required_certs = if let Some(kiac) = kiac {
            let stack = resources.stacks.first().map(|stack| &***stack);
            let managed = stack.filter(|stack| kiac.manages(stack));
            resources.overflow = managed.zip(acm).and_then(|(stack, acm)| Overflow::predict(stack, kiac, acm));
            let by_age = group.active().sorted_by_key(|member| member.age_key());
            by_age.map(|member| RequiredCertificates::of_kiac(member, kiac, stack, acm)).collect()
        } else if let Some(gateway) = &model.gateway {
            // A configuration that was not read may name certificates, and so turn discovery off.
            let acm = acm.filter(|_| gateway.has_all_settings);
            let ports = model.by_age().flat_map(|config| config.secure_ports.iter().map(move |port| (config, port)));
            ports.map(|(config, port)| RequiredCertificates::of_port(config, port, flags, acm)).collect()
        } else {
            let required = |config: &'a MemberConfig| {
                let mut required = RequiredCertificates::of_config(config, flags, acm)?;
                if owner == Owner::Albscope && required.is_complete && required.named_at.is_none() {
                    required.arns = resources.discovered_by_engine(config, world);
                }
                Some(required)
            };
            model.by_age().filter_map(required).collect()
        };
        if kiac.is_none() && !flags.lists_default_certificate(false) {
            resources.exempt_default_certificates(model, flags);
        }
        resources
    }

    /// Marks each listener's default certificate, the first of its first member, as taking no slot.
    fn exempt_default_certificates(&mut self, model: &GroupModel, flags: &LbcFlags) {
        let firsts: HashMap<_, _> =
            self.required_certs.iter().filter_map(|it| Some((it.key(), it.arns.first()?))).collect();
        let uses = self.required_certs.iter().flat_map(RequiredCertificates::attachments).counts();
        let defaults = model.listeners.iter().filter_map(|listener| {
            let arn = model.configs_on(listener.port).find_map(|config| firsts.get(config.key()))?;
            let is_named_twice = uses.get(&(listener.port, arn.as_str())) > Some(&1);
            (!flags.lists_default_certificate(is_named_twice)).then(|| (listener.port, (*arn).clone()))
        });
        let defaults: Arc<BTreeMap<_, _>> = Arc::new(defaults.collect());
        self.required_certs.iter_mut().for_each(|certs| certs.unlisted = Arc::clone(&defaults));
    }

    fn discovered_by_engine(&self, config: &MemberConfig, world: &Reader<'_>) -> Vec<String> {
        let holds = |alb: &AlbOfGroup<'_>, arn: &String| {
            alb.contents.iter().flat_map(|it| &it.listeners).any(|listener| listener.all_certificates().contains(arn))
        };
        let current = self.alb_of(&config.member);
        let attached = |arn: &String| {
            (current.is_some_and(|alb| holds(alb, arn)), self.own().filter(|alb| holds(alb, arn)).count())
        };
        let best = config.hosts().unique().filter_map(|host| {
            let listed = world.certificates_for(host).into_iter().map(|certificate| &**certificate);
            discover_certificate(host, listed, attached, |moment| world.has_passed(moment))
        });
        best.map(|certificate| certificate.arn.clone()).sorted().dedup().collect()
    }

    fn locate(&mut self, group: &Group, world: &Reader<'a>) {
        let pointers = group.members.iter().filter_map(|member| member.address()).map(AwsKey::address).counts();
        let tagged = AwsKey::Group(group.id.clone());
        // A KIAC group is named after its stack, so the name alone identifies the stack, whatever its cluster tag.
        let is_ours = |stack: &&Arc<Stack>| {
            let ownership = stack.ownership().filter(|ownership| ownership.group == group.id);
            ownership.is_some_and(|ownership| self.owner == Owner::Kiac || self.identity.owns(&ownership))
        };
        self.stacks = world.stacks(tagged.clone()).filter(is_ours).collect();

        let outputs = self.stacks.iter().filter_map(|stack| stack.address()).map(AwsKey::Address);
        let keys = pointers.keys().cloned().chain(outputs).chain([tagged]);
        let is_checked = |it: &&Arc<LoadBalancer>| it.is_application || self.owner == Owner::Kiac;
        let found = keys.flat_map(|key| world.balancers(key)).filter(is_checked).unique_by(|it| &it.arn);
        let pointed_at = |it: &LoadBalancer| pointers.get(&AwsKey::address(&it.dns_name)).copied().unwrap_or_default();
        let albs = found.filter_map(|balancer| {
            let stack = self.stacks.iter().copied().find(|stack| stack.holds(balancer));
            let is_used = pointed_at(balancer) > 0;
            let is_tagged =
                |ownership: Ownership| ownership.group == group.id && (is_used || self.identity.owns(&ownership));
            let is_own = stack.is_some() || balancer.ownership().is_some_and(is_tagged);
            (is_own || is_used).then(|| AlbOfGroup { balancer, is_own, contents: world.contents(&balancer.arn), stack })
        });
        self.albs =
            albs.sorted_by_key(|alb| (std::cmp::Reverse(pointed_at(alb.balancer)), &alb.balancer.arn)).collect();
    }

    /// Whether the account is surely the cluster's, so that a resource missing from it can be reported as deleted.
    pub fn is_trusted(&self) -> bool {
        self.identity.trust == AccountTrust::Trusted
    }

    pub fn own(&self) -> impl Iterator<Item = &AlbOfGroup<'a>> {
        self.albs.iter().filter(|alb| alb.is_own)
    }

    /// The ALB that a member's address names.
    pub fn pointed_at(&self, member: &Member) -> Option<&AlbOfGroup<'a>> {
        self.albs.iter().find(|alb| alb.is_address_of(member))
    }

    /// The ALB that should serve a member. Only albscope spreads a group over several ALBs.
    pub fn alb_of(&self, member: &Member) -> Option<&AlbOfGroup<'a>> {
        self.own().find(|alb| self.owner != Owner::Albscope || alb.is_address_of(member))
    }

    pub fn is_alb_of(&self, alb: &AlbOfGroup<'_>, member: &Member) -> bool {
        self.alb_of(member).is_some_and(|current| current.balancer.arn == alb.balancer.arn)
    }

    pub fn certs_on(&self, alb: &AlbOfGroup<'_>) -> impl Iterator<Item = &RequiredCertificates<'a>> {
        self.required_certs.iter().filter(move |certs| self.is_alb_of(alb, certs.member))
    }

    pub fn footprint(&self, group: &Group, model: &GroupModel) -> GroupFootprint {
        let mut needs = BTreeMap::<_, Vec<_>>::new();
        for certs in &self.required_certs {
            for arn in &certs.arns {
                let need = MemberNeedingCert { ingress: certs.key().clone(), explicit: certs.named_at.is_some() };
                let needs = needs.entry(arn.clone()).or_default();
                needs.extend((needs.last() != Some(&need)).then_some(need));
            }
        }
        let rules: HashMap<_, _> = model.listeners.iter().flat_map(|it| &it.rules).map(|it| &it.member).counts();
        let kiac_limit = self.kiac.map(|kiac| kiac.max_certificates);
        let load = |alb: &AlbOfGroup<'_>| {
            let members: BTreeSet<_> =
                group.active().filter(|member| self.is_alb_of(alb, member)).map(|it| it.key().clone()).collect();
            let configs = members.iter().filter_map(|key| model.config(key));
            let wanted = Quotas {
                certificates: self.certs_on(alb).flat_map(RequiredCertificates::attachments).unique().count(),
                rules: members.iter().filter_map(|key| rules.get(key)).sum(),
                target_groups: configs.map(|config| config.routing.backends.len()).sum(),
                targets: members.iter().filter_map(|key| self.targets.get(key)).sum(),
            };
            (alb.balancer.arn.clone(), AlbDemand { is_own: alb.is_own, members, wanted, kiac_limit })
        };
        let stacks = self.stacks.iter().map(|stack| stack.id.clone()).collect();
        GroupFootprint { needs, loads: self.albs.iter().map(load).collect(), stacks }
    }
}

impl<'a> AlbOfGroup<'a> {
    pub fn name(&self) -> &'a str {
        &self.balancer.name
    }

    pub fn listener(&self, port: u16) -> Option<&'a LiveListener> {
        self.contents?.listeners.iter().find(|listener| listener.port == port)
    }

    fn is_address_of(&self, member: &Member) -> bool {
        member.address().is_some_and(|address| address.eq_ignore_ascii_case(&self.balancer.dns_name))
    }
}
