//! The controllers that run in the cluster: how they are configured, and whether they are up.

mod engine;
mod flags;
mod kiac;
mod version;
mod webhook;

use std::fmt;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

pub use self::engine::{
    ENGINE_LEASE, ENGINE_LEASE_NAMESPACE, EngineLiveness, EngineSettingName, PROGRESS_ANNOTATION, ProgressByGroup,
    RecordedSettings, engine_lease, engine_leases,
};
use self::flags::ContainerArgs;
pub use self::flags::LbcFlags;
pub use self::kiac::{KIAC_NAME, KiacClassFilter, KiacInstallation};
pub use self::version::{LbcChange, LbcVersion, PARAMS_FIELDS, ParamsField};
pub use self::webhook::{IngressWebhook, WebhookFailure, WebhookRegistration};
use super::objects::{Container, Deployment, Ingress, IngressClass, Lease, WorkloadStatus};
use super::{CLASS_ANNOTATION, Group, ObjectKey, Owner, Reader, World};

pub const LBC_NAME: &str = "aws-load-balancer-controller";
const DEFAULT_LEASE: &str = "aws-load-balancer-controller-leader";
/// Extra time before LBC's Lease counts as expired: a standby may be taking over, or this machine's clock be ahead.
const LEASE_GRACE: SignedDuration = SignedDuration::from_secs(45);

/// The cluster's ingress controllers, as detected from Deployments, Leases and webhook configurations.
///
/// A change here re-evaluates every group, so this holds nothing that changes often, such as a Lease's renewal time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controllers {
    /// LBC's installations, running ones first.
    installations: Vec<Arc<LbcInstallation>>,
    /// What is assumed of LBC while none of its Deployments is seen.
    unseen: Arc<LbcInstallation>,
    /// KIAC's installations, running ones first.
    pub kiac: Vec<KiacInstallation>,
    pub engine: EngineLiveness,
    /// The classes that claim to be the default. LBC accepts no more than one.
    pub default_classes: Vec<ObjectKey>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LbcInstallation {
    /// `None` if it was not seen, so that `flags` are the defaults.
    pub deployment: Option<ObjectKey>,
    pub flags: LbcFlags,
    /// The release that was seen or given. Without one, `flags` have the newest.
    pub version: Option<LbcVersion>,
    /// The outage, if there is evidence of one. A controller that cannot be seen does not count as down.
    pub outage: Option<ControllerOutage>,
    pub admission: WebhookRegistration,
}

/// Why a controller is not reconciling.
#[derive(Clone, Debug, PartialEq)]
pub enum ControllerOutage {
    ScaledToZero { deployment: ObjectKey },
    NoReadyPod { deployment: ObjectKey },
    LeaseExpired { lease: ObjectKey, renewed: Timestamp },
}

impl Controllers {
    /// Detects the controllers. It runs again when a Deployment, Lease, class or webhook configuration changes, when
    /// an object looked up through `reader` changes, or at a time that `reader` was asked about.
    /// A `given` version overrides the one that is seen.
    pub fn detect(world: &World, reader: &Reader<'_>, given: Option<LbcVersion>) -> Self {
        let deployments = world.all::<Deployment>().filter(|deployment| is_lbc(deployment)).collect_vec();
        let read =
            |deployment| Arc::new(LbcInstallation::read(deployment, deployments.len() > 1, given, world, reader));
        let installations = deployments.iter().map(|deployment| read(Some(deployment)));
        let installations = installations.sorted_by_key(|lbc| lbc.outage.is_some()).collect_vec();
        let unseen = if installations.is_empty() { read(None) } else { Arc::default() };
        let defaults = world.all::<IngressClass>().filter(|class| class.is_default());
        let default_classes = defaults.map(|class| class.metadata.key.clone()).collect();
        let mut kiac: Vec<_> =
            world.all::<Deployment>().filter_map(|deployment| KiacInstallation::read(deployment)).collect();
        kiac.sort_by_key(|kiac| kiac.outage.is_some());
        Self { installations, unseen, kiac, engine: EngineLiveness::detect(world, reader), default_classes }
    }

    /// LBC's installations, or else the one that is assumed.
    pub fn lbc(&self) -> &[Arc<LbcInstallation>] {
        if self.installations.is_empty() { std::slice::from_ref(&self.unseen) } else { &self.installations }
    }

    pub fn sees_lbc(&self) -> bool {
        !self.installations.is_empty()
    }

    /// The installation of LBC that serves an Ingress, or else the nearest to doing so.
    pub fn lbc_for(&self, ingress: &Ingress) -> &Arc<LbcInstallation> {
        let class = ingress.metadata.annotation(CLASS_ANNOTATION);
        let distance = |lbc: &&Arc<LbcInstallation>| {
            (!lbc.flags.watches(ingress.key()), class.is_some_and(|class| !lbc.flags.is_own_class(class)))
        };
        self.installations.iter().min_by_key(distance).unwrap_or(&self.unseen)
    }

    /// The installation whose flags and health apply to a group. Owners that do not run LBC get the defaults.
    pub fn installation_of(&self, group: &Group) -> &Arc<LbcInstallation> {
        static DEFAULTS: LazyLock<Arc<LbcInstallation>> = LazyLock::new(Arc::default);
        static AUTO_MODE: LazyLock<Arc<LbcInstallation>> =
            LazyLock::new(|| Arc::new(LbcInstallation { flags: LbcFlags::of_auto_mode(), ..Default::default() }));
        match (group.id.owner, group.active().chain(&group.members).next()) {
            (Owner::AutoMode, _) => &AUTO_MODE,
            (Owner::Lbc, _) if let Some(gateway) = group.gateway() => {
                let distance =
                    |lbc: &&Arc<LbcInstallation>| (!lbc.flags.watches(&gateway.metadata.key), !lbc.flags.gateways);
                self.installations.iter().min_by_key(distance).unwrap_or(&self.unseen)
            }
            (Owner::Lbc, Some(member)) => self.lbc_for(member.ingress()),
            _ => &DEFAULTS,
        }
    }

    /// The KIAC installation that serves a KIAC Ingress.
    pub fn kiac_for(&self, ingress: &Ingress) -> &KiacInstallation {
        static UNSEEN: KiacInstallation = KiacInstallation::UNSEEN;
        self.kiac.iter().find(|kiac| kiac.claims(ingress) != Some(false)).unwrap_or(&UNSEEN)
    }
}

impl LbcInstallation {
    fn read(
        deployment: Option<&Deployment>,
        has_peers: bool,
        given: Option<LbcVersion>,
        world: &World,
        reader: &Reader<'_>,
    ) -> Self {
        let container = deployment.and_then(controller_container);
        let words = container.into_iter().flat_map(|container| container.command.iter().chain(&container.args));
        let args = ContainerArgs::new(words.map(String::as_str));
        let image_tag = container.and_then(|container| image_parts(&container.image).1);
        let label = deployment.and_then(|deployment| deployment.metadata.label("app.kubernetes.io/version"));
        // A mirror's own tag, such as a date, is no release.
        let seen = image_tag.into_iter().chain(label).filter_map(|text| text.parse::<LbcVersion>().ok());
        let version = given.or(seen.filter(|version| version.0 < 100).min_by_key(|version| !version.is_modelled()));
        let judged = version.map_or(LbcVersion::NEWEST, |version| version.max(LbcVersion::OLDEST));

        let pods = deployment.and_then(pod_outage);
        let has_pods = pods.is_none() && deployment.and_then(reported_status).is_some();
        let behind = deployment.filter(|_| has_peers);
        let admission = WebhookRegistration::detect(world, reader, behind, pods.as_ref(), has_pods);
        let lease = || lease_outage(world, reader, deployment, &args).filter(|_| judged.has(LbcChange::Lease));
        let (outage, flags) = (pods.or_else(lease), LbcFlags { version: judged, ..LbcFlags::read(&args) });
        Self { deployment: deployment.map(|found| found.metadata.key.clone()), flags, version, outage, admission }
    }

    pub fn owner(&self) -> Owner {
        if self.flags.is_auto_mode { Owner::AutoMode } else { Owner::Lbc }
    }

    /// The installation as it would be with another release.
    pub fn at(&self, version: LbcVersion) -> Self {
        Self { flags: LbcFlags { version, ..self.flags.clone() }, ..self.clone() }
    }

    /// What an unseen release or unseen flags could be instead, where that accepts more than what is assumed.
    pub fn alternatives(&self) -> Vec<Self> {
        let mut all = Vec::from_iter(self.version.is_none().then(|| self.at(LbcVersion::LAST_LENIENT)));
        if self.deployment.is_none() {
            let with_ip = |lbc: &Self| Self {
                flags: LbcFlags { default_target_type: "ip".into(), ..lbc.flags.clone() },
                ..lbc.clone()
            };
            all = [vec![with_ip(self)], all.clone(), all.iter().map(with_ip).collect()].concat();
        }
        all
    }

    /// Whether the webhook is, or may be, registered and behaves as it has since `change`.
    pub fn webhook_has(&self, change: LbcChange) -> bool {
        self.admission != WebhookRegistration::Absent && self.flags.has(change)
    }
}

impl fmt::Display for LbcInstallation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            _ if self.flags.is_auto_mode => f.write_str("EKS Auto Mode"),
            Some(version) => write!(f, "LBC {version}"),
            None => write!(f, "LBC {} (assumed)", self.flags.version),
        }
    }
}

pub fn is_controller(deployment: &Deployment) -> bool {
    is_lbc(deployment) || KiacInstallation::read(deployment).is_some()
}

/// The container that runs a controller, as opposed to its sidecars.
pub fn own_container(deployment: &Deployment) -> Option<&Container> {
    let mut containers = deployment.spec.template.spec.containers.iter();
    containers.find(|container| kiac::is_kiac(container)).or_else(|| controller_container(deployment))
}

fn is_lbc(deployment: &Deployment) -> bool {
    deployment.metadata.label("app.kubernetes.io/name") == Some(LBC_NAME)
        || deployment.spec.template.spec.containers.iter().any(runs_lbc_image)
}

fn runs_lbc_image(container: &Container) -> bool {
    image_parts(&container.image).0 == LBC_NAME
}

/// Finds LBC's container. If the image is renamed, the required `--cluster-name` flag distinguishes it from a sidecar.
fn controller_container(deployment: &Deployment) -> Option<&Container> {
    let containers = || deployment.spec.template.spec.containers.iter();
    let names_cluster = |container: &&Container| container.args.iter().any(|arg| arg.starts_with("--cluster-name"));
    let by_image = containers().find(|container| runs_lbc_image(container));
    by_image.or_else(|| containers().find(names_cluster)).or_else(|| containers().next())
}

/// The last part of an image's repository, and its tag.
fn image_parts(image: &str) -> (&str, Option<&str>) {
    let undigested = image.split_once('@').map_or(image, |(name, _)| name);
    let last = undigested.rsplit_once('/').map_or(undigested, |(_, last)| last);
    last.split_once(':').map_or((last, None), |(name, tag)| (name, Some(tag)))
}

/// The Deployment's status. `None` for a manifest, whose status is absent or empty.
fn reported_status(deployment: &Deployment) -> Option<&WorkloadStatus> {
    deployment.status.as_ref().filter(|&status| *status != WorkloadStatus::default())
}

fn pod_outage(found: &Deployment) -> Option<ControllerOutage> {
    let ready = reported_status(found)?.ready_replicas.unwrap_or(0);
    let deployment = found.metadata.key.clone();
    match (ready, found.spec.replicas) {
        (0, Some(0)) => Some(ControllerOutage::ScaledToZero { deployment }),
        (0, _) => Some(ControllerOutage::NoReadyPod { deployment }),
        _ => None,
    }
}

fn lease_outage(
    world: &World,
    reader: &Reader<'_>,
    deployment: Option<&Deployment>,
    args: &ContainerArgs<'_>,
) -> Option<ControllerOutage> {
    if !args.switch("enable-leader-election", true) {
        return None;
    }
    let name = args.text("leader-election-id").unwrap_or(DEFAULT_LEASE);
    let namespace = args.text("leader-election-namespace").filter(|namespace| !namespace.is_empty());
    let namespace = namespace.or(deployment.map(|deployment| deployment.metadata.key.namespace()));
    let is_lbc_lease =
        |key: &ObjectKey| key.name() == name && namespace.is_none_or(|namespace| key.namespace() == namespace);
    let lease = world
        .all::<Lease>()
        .filter(|lease| is_lbc_lease(&lease.metadata.key))
        .max_by_key(|lease| lease.spec.renew_time)?;
    let renewed = lease.spec.renew_time?;
    let duration = SignedDuration::from_secs(lease.spec.lease_duration_seconds.unwrap_or(15).into());
    let expired = reader.has_passed(renewed.checked_add(duration + LEASE_GRACE).ok()?);
    expired.then(|| ControllerOutage::LeaseExpired { lease: lease.metadata.key.clone(), renewed })
}
