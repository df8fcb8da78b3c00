//! A session's options, and the engine role and configuration that follow from them.

use itertools::Itertools;
use jiff::Timestamp;

use super::WriteBarrier;
use crate::model::objects::{Lease, Namespace};
use crate::model::{
    ENGINE_LEASE, ENGINE_LEASE_NAMESPACE, EngineSettingName, LbcVersion, Lookup, ObjectKey, RecordedSettings, World,
    engine_lease, engine_leases,
};
use crate::plan::EngineConfig;
use crate::reconcile::{Backoff, partial_view};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EngineMode {
    /// Relay the status of the engine that runs, and never plan.
    Follow,
    /// Relay a running engine's status, or preview a plan if no engine runs.
    #[default]
    Watch,
    /// Preview a plan, whether or not an engine runs.
    Plan,
    /// As `Watch`, until the operator agrees to take the Lease.
    Offer,
    Reconcile,
}

#[derive(Clone, Debug, Default)]
pub struct SessionOptions {
    pub mode: EngineMode,
    /// Whether `--act` was given.
    pub may_write: bool,
    pub barrier: WriteBarrier,
    pub controller_version: Option<LbcVersion>,
    pub engine: EngineFlags,
    /// Why the flags rule out any plan, with the remedy.
    pub obstacle: Option<&'static str>,
    /// The seed of the backoff's jitter.
    pub seed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct EngineFlags {
    pub cluster_name: Option<String>,
    pub vpc_id: Option<String>,
    pub subnets: Vec<String>,
    pub node_security_group: Option<String>,
    pub backoff: Backoff,
    pub lease_namespace: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum EngineRole {
    Idle,
    Unable(String),
    Follow { holder: String },
    Run(EngineSetup),
}

/// What to run an engine with.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct EngineSetup {
    pub config: EngineConfig,
    /// The Lease to write under. `None` for a preview.
    pub lease: Option<ObjectKey>,
}

impl SessionOptions {
    /// Decides the engine's role. If the `current` role already reconciles, it keeps the settings that it began with.
    pub(super) fn role(
        &self,
        world: &World,
        has_groups: bool,
        current: Option<&EngineSetup>,
        now: Timestamp,
    ) -> EngineRole {
        let holder = engine_lease(world).filter(|lease| lease.is_held_at(now)).and_then(Lease::holder);
        let work = match (self.mode, holder) {
            (EngineMode::Reconcile, _) => match current.filter(|it| it.lease.is_some()) {
                Some(current) => self.check_view(world).map(|()| current.clone()),
                None => self.config(world).map(|config| EngineSetup { config, lease: Some(self.lease_key(world)) }),
            },
            (EngineMode::Follow | EngineMode::Watch | EngineMode::Offer, Some(holder)) => {
                return EngineRole::Follow { holder: holder.into() };
            }
            (EngineMode::Follow, None) => return EngineRole::Idle,
            (EngineMode::Plan, _) if !has_groups => {
                return self.check_view(world).map_or_else(EngineRole::Unable, |()| EngineRole::Idle);
            }
            _ if !has_groups => return EngineRole::Idle,
            _ => self.config(world).map(|config| EngineSetup { config, lease: None }),
        };
        work.map_or_else(EngineRole::Unable, EngineRole::Run)
    }

    /// Switches to `Reconcile` once the operator has agreed to take the Lease.
    pub(super) fn allow_reconciling(&mut self, world: &World) -> Result<(), String> {
        match self.mode {
            EngineMode::Follow | EngineMode::Watch | EngineMode::Plan => return Err(self.barrier.to_string()),
            EngineMode::Offer => {
                _ = self.config(world).map_err(|why| format!("Not taken: {}", why.replace('\n', ". ")))?
            }
            EngineMode::Reconcile => {}
        }
        self.mode = EngineMode::Reconcile;
        Ok(())
    }

    /// The engine's configuration: from the flags, or else from the settings recorded on the Lease.
    pub(super) fn config(&self, world: &World) -> Result<EngineConfig, String> {
        self.check_view(world)?;
        let (flags, recorded) = (&self.engine, self.recorded_settings(world));
        let or_recorded = |flag: &Option<String>, name| flag.clone().or_else(|| recorded.get(name).map(Into::into));
        let cluster_name = or_recorded(&flags.cluster_name, EngineSettingName::ClusterName);
        let (cluster_name, vpc_id) = match (cluster_name, or_recorded(&flags.vpc_id, EngineSettingName::VpcId)) {
            (Some(cluster_name), Some(vpc_id)) => (cluster_name, vpc_id),
            (cluster_name, vpc_id) => {
                let needed = [("--cluster-name", cluster_name), ("--vpc-id", vpc_id)];
                let missing = needed.iter().filter(|(_, value)| value.is_none()).map(|(flag, _)| flag).join(" and ");
                return Err(format!("no readable Lease records the engine's settings\nPass {missing}."));
            }
        };
        let Lookup::Found(system) = world.get::<Namespace>(&ObjectKey::new("", "kube-system")) else {
            return Err(
                "there is no namespace kube-system, whose uid tells this cluster from others\nCreate it.".into()
            );
        };
        // With --vpc-id, the recorded settings are ignored, so that omitting a flag can mean "none".
        let fallback = |name| recorded.get(name).filter(|_| flags.vpc_id.is_none());
        let recorded_subnets =
            fallback(EngineSettingName::Subnets).into_iter().flat_map(|list| list.split(',')).map_into().collect();
        let subnets: Vec<String> = if flags.subnets.is_empty() { recorded_subnets } else { flags.subnets.clone() };
        let node_security_group =
            flags.node_security_group.as_deref().or(fallback(EngineSettingName::NodeSecurityGroup));
        Ok(EngineConfig {
            cluster_name,
            cluster_uid: system.metadata.uid.clone().unwrap_or_default(),
            vpc_id,
            subnets: subnets.into_iter().sorted().dedup().collect(),
            node_security_group: node_security_group.map(Into::into),
        })
    }

    pub(super) fn recorded_settings(&self, world: &World) -> RecordedSettings {
        world.get::<Lease>(&self.lease_key(world)).found().map(|lease| RecordedSettings::of(lease)).unwrap_or_default()
    }

    fn lease_key(&self, world: &World) -> ObjectKey {
        let existing = engine_lease(world).map(|lease| lease.metadata.key.namespace());
        let namespace = self.engine.lease_namespace.as_deref().or(existing).unwrap_or(ENGINE_LEASE_NAMESPACE);
        ObjectKey::new(namespace, ENGINE_LEASE)
    }

    fn check_view(&self, world: &World) -> Result<(), String> {
        let partial =
            || Some(format!("{}\nGrant get, list and watch on them in all namespaces.", partial_view(world)?));
        self.obstacle.map(Into::into).or_else(partial).map_or(Ok(()), Err)
    }
}

/// Describes an engine that holds a Lease other than `own`, since two Leases would allow two writers.
pub(super) fn rival_engine(world: &World, own: &ObjectKey, now: Timestamp) -> Option<String> {
    let other = engine_leases(world).find(|lease| lease.metadata.key != *own && lease.is_held_at(now))?;
    let (holder, key) = (other.holder()?, &other.metadata.key);
    Some(format!("{holder} reconciles under Lease {key}, not {own}\nPass --lease-namespace {}.", key.namespace()))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::model::{Coverage, CoverageGap, Kind, Observation};

    const RENEWED: Timestamp = Timestamp::UNIX_EPOCH;
    const SYSTEM: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: u-1}}";
    const LEASE: &str = "
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: albscope
  namespace: edge
  annotations: {albscope.dev/cluster-name: prod, albscope.dev/vpc-id: vpc-1, albscope.dev/subnets: 'subnet-a,subnet-b'}
spec: {holderIdentity: pod-1, leaseDurationSeconds: 30, renewTime: '1970-01-01T00:00:00Z'}";

    fn world(documents: &[&str]) -> World {
        let mut world = World::default();
        for mut list in crate::files::parse("case", &documents.join("\n---\n")).observations(true) {
            if let Observation::Listed { coverage, .. } = &mut list {
                *coverage = Coverage::Complete;
            }
            world.apply(list, &mut drop);
        }
        world
    }

    fn options(mode: EngineMode) -> SessionOptions {
        SessionOptions { mode, ..SessionOptions::default() }
    }

    fn lapsed() -> Timestamp {
        RENEWED + SignedDuration::from_hours(1)
    }

    #[test]
    fn an_onlooker_follows_the_holder_and_plans_once_it_is_gone() {
        let world = world(&[SYSTEM, LEASE]);
        let role = |now| options(EngineMode::Offer).role(&world, true, None, now);
        assert_eq!(role(RENEWED), EngineRole::Follow { holder: "pod-1".into() });
        assert_eq!(options(EngineMode::Watch).role(&world, false, None, lapsed()), EngineRole::Idle);
        let EngineRole::Run(EngineSetup { config, lease: None }) = role(lapsed()) else { panic!("no preview") };
        assert_eq!((&*config.cluster_name, &*config.cluster_uid, config.subnets.len()), ("prod", "u-1", 2));
    }

    #[test]
    fn an_engine_joins_the_lease_that_exists_and_yields_to_a_rival() {
        let world = world(&[SYSTEM, LEASE]);
        let mut options = options(EngineMode::Reconcile);
        options.engine.vpc_id = Some("vpc-1".into());
        let EngineRole::Run(EngineSetup { config, lease: Some(lease) }) = options.role(&world, false, None, RENEWED)
        else {
            panic!("no work");
        };
        assert_eq!((lease.as_str(), config.subnets.len()), ("edge/albscope", 0));
        assert_eq!(rival_engine(&world, &lease, RENEWED), None);
        let elsewhere = ObjectKey::new("kube-system", ENGINE_LEASE);
        assert!(rival_engine(&world, &elsewhere, RENEWED).unwrap().ends_with("Pass --lease-namespace edge."));
        assert_eq!(rival_engine(&world, &elsewhere, lapsed()), None);
    }

    #[test]
    fn it_says_what_is_missing() {
        let mut world = world(&[SYSTEM]);
        assert!(options(EngineMode::Plan).config(&world).unwrap_err().ends_with("Pass --cluster-name and --vpc-id."));
        let coverage = Coverage::Unchecked(CoverageGap::Forbidden);
        world.apply(Observation::Listed { kind: Kind::Service, coverage, objects: Vec::new() }, &mut drop);
        let role = options(EngineMode::Plan).role(&world, false, None, RENEWED);
        assert!(matches!(&role, EngineRole::Unable(why) if why.contains("services")), "{role:?}");
    }
}
