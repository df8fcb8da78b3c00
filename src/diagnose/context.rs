//! The inputs of the checks for one group.

use std::cell::OnceCell;

use itertools::Itertools;
use jiff::Timestamp;

use super::aws::{AlbOfGroup, GroupResources};
use super::history::EventHistory;
use crate::model::aws::AwsReadUnit;
use crate::model::settings::SettingKey;
use crate::model::{
    AlbAddress, Controllers, Coverage, Group, GroupModel, GroupProgress, Kind, LbcFlags, LbcInstallation, Owner, Reader,
};

pub struct CheckContext<'a> {
    pub group: &'a Group,
    pub model: &'a GroupModel,
    pub resources: &'a GroupResources<'a>,
    pub controllers: &'a Controllers,
    /// The installation that serves the group, or the defaults if its owner does not run LBC.
    pub lbc: &'a LbcInstallation,
    pub flags: &'a LbcFlags,
    pub world: &'a Reader<'a>,
    /// The engine's progress, for a managed group.
    pub progress: Option<&'a GroupProgress>,
    /// LBC's Events. Other owners' groups have none.
    pub history: EventHistory<'a>,
    /// The cached result of [`Self::last_change`], which iterates over every backend.
    changed: OnceCell<Option<Timestamp>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(
        group: &'a Group,
        model: &'a GroupModel,
        resources: &'a GroupResources<'a>,
        controllers: &'a Controllers,
        lbc: &'a LbcInstallation,
        world: &'a Reader<'a>,
        progress: Option<&'a GroupProgress>,
    ) -> Self {
        let history = if group.id.owner.runs_lbc() { EventHistory::of(group, world) } else { EventHistory::default() };
        Self {
            group,
            model,
            resources,
            controllers,
            lbc,
            flags: &lbc.flags,
            world,
            progress,
            history,
            changed: OnceCell::new(),
        }
    }

    pub fn is_managed(&self) -> bool {
        self.group.id.owner == Owner::Albscope
    }

    /// Whether every member of the group was read. If not, an unseen member may supply a missing setting.
    pub fn sees_every_member(&self) -> bool {
        // A Gateway's model notes its unseen routes as blind spots.
        self.group.id.is_implicit()
            || self.group.id.is_gateway()
            || *self.world.coverage(Kind::Ingress) == Coverage::Complete
    }

    /// Whether every object that shapes the group's ALB was read. Secrets are exempt: they only decide if it deploys.
    pub fn sees_whole_group(&self) -> bool {
        self.sees_every_member()
            && self.model.configs.iter().all(|config| config.excess.is_none())
            && self.world.blind_spots().iter().all(|(kind, _)| *kind == Kind::Secret)
    }

    /// The group's progress, if it comes from an engine that writes. `None` for a preview.
    pub fn running(&self) -> Option<&'a GroupProgress> {
        self.progress.filter(|progress| !progress.preview)
    }

    /// Whether the input is partial, like one chart: it may lack other members, or IngressClassParams that override it.
    pub fn is_excerpt(&self) -> bool {
        *self.world.coverage(Kind::IngressClass) != Coverage::Complete
    }

    fn address(&self) -> Option<AlbAddress<'_>> {
        self.group.active().find_map(|member| AlbAddress::parse(member.address()?))
    }

    pub fn region(&self) -> Option<&str> {
        self.flags.region.as_deref().or_else(|| Some(self.address()?.region))
    }

    /// The setting's current value on the ALB, if known.
    pub fn deployed(&self, setting: &SettingKey) -> Option<String> {
        if let Some(progress) = self.progress {
            return progress.deployed.get(setting).map(Into::into);
        }
        let Some(alb) = self.resources.own().next() else {
            return self.address().filter(|_| setting.name() == "scheme").map(|address| address.scheme.to_string());
        };
        let listener = || alb.listener(setting.port()?);
        match setting.name() {
            "scheme" => Some(alb.balancer.scheme.to_string()),
            "ip-address-type" => Some(alb.balancer.ip_address_type.to_string()),
            "load-balancer-name" => Some(alb.balancer.name.clone()),
            "subnets" => Some(alb.balancer.subnets.iter().sorted().join(", ")),
            "tags" => alb.balancer.tags.get(setting.entry()?).cloned(),
            "listen-ports" => Some(listener()?.protocol.to_string()),
            "ssl-policy" => listener()?.ssl_policy.clone(),
            _ => None,
        }
    }

    /// The time from which AWS can be expected to agree with the cluster. `None` for manifests that are not applied.
    fn last_change(&self) -> Option<Timestamp> {
        let services = self.model.configs.iter().flat_map(|config| config.routing.services()).map(|it| &it.metadata);
        let objects = self.group.members.iter().map(|it| it.metadata()).chain(services).collect_vec();
        let moments =
            objects.iter().filter_map(|it| it.created).chain(self.history.success().map(|report| report.last));
        objects.iter().all(|it| !it.is_proposed).then_some(moments.fold(self.resources.changed, Timestamp::max))
    }

    /// Whether this AWS data was read after the group's last change, so that a difference is drift and not staleness.
    pub fn is_current(&self, reading: AwsReadUnit) -> bool {
        self.changed.get_or_init(|| self.last_change()).is_some_and(|since| self.world.was_read_since(reading, since))
    }

    pub fn has_current_contents(&self, alb: &AlbOfGroup<'_>) -> bool {
        // A stack's operation changes the ALB with no sign in the cluster.
        let reading = || AwsReadUnit::Contents(alb.balancer.arn.clone());
        let follows_stack = || {
            alb.stack.is_none_or(|it| !it.status.has_succeeded() || self.world.was_read_since(reading(), it.changed))
        };
        alb.contents.is_some() && self.is_current(reading()) && follows_stack()
    }
}
