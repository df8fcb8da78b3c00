//! Pods and pod templates: their ports, probes and readiness gates, and why a pod is not ready.

use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::meta::{StatusCondition, condition};
use super::{Metadata, PortRef};
use crate::model::Protocol;

/// The readiness gate that keeps a pod unready until its load balancer finds it healthy.
pub const READINESS_GATE: &str = "albscope.dev/target-health";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: PodSpec,
    #[serde(default)]
    pub status: PodStatus,
}

impl Pod {
    /// Drops the status of what works, which changes often and explains nothing.
    pub(super) fn trim(&mut self) {
        self.spec.forget_commands_except(None);
        let PodStatus { conditions, container_statuses, init_container_statuses, .. } = &mut self.status;
        conditions.retain(|condition| match condition.r#type.as_str() {
            "Ready" | "ContainersReady" => true,
            "PodScheduled" => condition.status == "False",
            other => self.spec.gates().any(|gate| gate == other),
        });
        conditions.shrink_to_fit();
        for statuses in [container_statuses, init_container_statuses] {
            statuses.retain(|container| !container.ready);
            statuses.shrink_to_fit();
        }
    }

    /// The hash of the template that the pod was created from.
    pub fn revision(&self) -> Option<&str> {
        let labels = ["pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash"];
        labels.into_iter().find_map(|label| self.metadata.label(label))
    }

    pub fn condition(&self, r#type: &str) -> Option<&StatusCondition> {
        condition(&self.status.conditions, r#type)
    }

    fn is(&self, r#type: &str) -> Option<bool> {
        self.condition(r#type).map(|condition| condition.status == "True")
    }

    pub fn is_ready(&self) -> bool {
        self.is("Ready").or(self.was_ready()) == Some(true)
    }

    /// The readiness gates that alone keep the pod unready: its containers are ready.
    pub fn closed_gates(&self) -> impl Iterator<Item = &str> {
        let has_started = !self.metadata.is_terminating() && self.is("ContainersReady") == Some(true);
        self.spec.gates().filter(move |gate| has_started && self.is(gate) != Some(true))
    }

    /// Whether the pod has albscope's readiness gate, has ready containers and is not terminating.
    pub fn is_at_gate(&self) -> bool {
        self.spec.gates().any(|gate| gate == READINESS_GATE)
            && !self.metadata.is_terminating()
            && self.is("ContainersReady") == Some(true)
    }

    /// Whether the kubelet last found the pod ready. The node controller overrides `Ready` when heartbeats are lost.
    pub fn was_ready(&self) -> Option<bool> {
        Some(self.is("ContainersReady")? && !self.metadata.is_terminating() && self.closed_gates().next().is_none())
    }

    pub fn is_waiting_at_gate(&self) -> bool {
        self.is_at_gate() && !self.has_passed_gate()
    }

    pub fn has_passed_gate(&self) -> bool {
        self.is(READINESS_GATE) == Some(true)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Box<[Container]>,
    /// The init containers, among which a sidecar can have ports.
    init_containers: Box<[Container]>,
    readiness_gates: Box<[ReadinessGate]>,
}

impl PodSpec {
    /// Drops what the containers run, since arguments can hold secrets.
    pub(super) fn forget_commands_except(&mut self, kept: Option<&str>) {
        let containers = self.containers.iter_mut().filter(|container| Some(&*container.name) != kept);
        for container in containers.chain(&mut self.init_containers) {
            (container.image, container.command, container.args, container.polling_interval) = Default::default();
        }
    }

    pub fn gates(&self) -> impl Iterator<Item = &str> {
        self.readiness_gates.iter().map(|gate| &*gate.condition_type)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.all_containers().flat_map(|container| &container.ports)
    }

    /// The number of a port. `None` for a name that no container has.
    pub fn port_number(&self, port: &PortRef) -> Option<i32> {
        match port {
            PortRef::Number(number) => Some(*number),
            PortRef::Name(name) => self.ports().find(|port| *port.name == **name).map(|port| port.container_port),
        }
    }

    /// The container that declares a port, or else the only container.
    pub fn container_on(&self, number: i32) -> Option<&Container> {
        let declares = |container: &&Container| container.ports.iter().any(|port| port.container_port == number);
        self.all_containers().find(declares).or(self.containers.first().filter(|_| self.containers.len() == 1))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ReadinessGate {
    condition_type: Box<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Box<str>,
    pub ports: Box<[ContainerPort]>,
    pub readiness_probe: Option<Box<Probe>>,
    pub liveness_probe: Option<Box<Probe>>,
    #[serde(rename = "lifecycle", deserialize_with = "has_pre_stop", serialize_with = "as_lifecycle")]
    pub has_pre_stop: bool,
    /// The image. Like the three fields below, it is kept only for an ingress controller.
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    /// KIAC's `POLLING_INTERVAL`. The rest of the environment can hold secrets, and is not kept.
    #[serde(rename = "env", deserialize_with = "polling_interval", serialize_with = "as_env")]
    pub polling_interval: Option<String>,
}

fn has_pre_stop<'de, D: Deserializer<'de>>(lifecycle: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lifecycle {
        pre_stop: Option<IgnoredAny>,
    }
    Lifecycle::deserialize(lifecycle).map(|lifecycle| lifecycle.pre_stop.is_some())
}

fn as_lifecycle<S: Serializer>(has_pre_stop: &bool, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(has_pre_stop.then(|| ("preStop", json!({}))))
}

fn as_env<S: Serializer>(polling_interval: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(polling_interval.iter().map(|value| json!({"name": "POLLING_INTERVAL", "value": value})))
}

fn polling_interval<'de, D: Deserializer<'de>>(env: D) -> Result<Option<String>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Variable {
        name: Value,
        value: Value,
    }
    let variables = Option::<Vec<Variable>>::deserialize(env)?.unwrap_or_default();
    let variable = variables.iter().rfind(|variable| variable.name == "POLLING_INTERVAL");
    Ok(variable.and_then(|variable| variable.value.as_str()).map(Into::into))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: Box<str>,
    pub container_port: i32,
}

impl fmt::Display for ContainerPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.name {
            "" => write!(f, "{}", self.container_port),
            name => write!(f, "{} ({name})", self.container_port),
        }
    }
}

/// A probe's handler. An `exec` probe's command is not kept.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WireProbe")]
pub enum Probe {
    Http { protocol: Protocol, port: PortRef, path: Box<str> },
    Grpc(PortRef),
    Tcp(PortRef),
    Exec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireProbe {
    http_get: Option<WireProbeHandler>,
    grpc: Option<WireProbeHandler>,
    tcp_socket: Option<WireProbeHandler>,
}

#[derive(Deserialize)]
struct WireProbeHandler {
    port: PortRef,
    #[serde(default)]
    path: String,
    scheme: Option<Protocol>,
}

impl From<WireProbe> for Probe {
    fn from(wire: WireProbe) -> Self {
        let http = wire.http_get.map(|WireProbeHandler { port, path, scheme }| {
            // The query is dropped, since it can hold a token. The kubelet adds a missing slash.
            let path = path.split('?').next().unwrap_or_default().trim_start_matches('/');
            Self::Http { protocol: scheme.unwrap_or(Protocol::Http), port, path: format!("/{path}").into() }
        });
        let grpc = wire.grpc.map(|handler| Self::Grpc(handler.port));
        http.or(grpc).or(wire.tcp_socket.map(|handler| Self::Tcp(handler.port))).unwrap_or(Self::Exec)
    }
}

impl Serialize for Probe {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map([match self {
            Self::Http { protocol, port, path } => ("httpGet", json!({"scheme": protocol, "port": port, "path": path})),
            Self::Grpc(port) => ("grpc", json!({"port": port})),
            Self::Tcp(port) => ("tcpSocket", json!({"port": port})),
            Self::Exec => ("exec", json!({})),
        }])
    }
}

impl Probe {
    pub fn port(&self) -> Option<&PortRef> {
        match self {
            Self::Http { port, .. } | Self::Grpc(port) | Self::Tcp(port) => Some(port),
            Self::Exec => None,
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { protocol, port, path } => write!(f, "{protocol} {path} on port {port}"),
            Self::Grpc(port) => write!(f, "gRPC on port {port}"),
            Self::Tcp(port) => write!(f, "TCP on port {port}"),
            Self::Exec => f.write_str("a command"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: Box<str>,
    /// Why a pod has failed as a whole, such as `Evicted`.
    pub reason: Box<str>,
    conditions: Vec<StatusCondition>,
    /// The containers that are not ready.
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    ready: bool,
    pub restart_count: u32,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<ContainerWaiting>,
    pub terminated: Option<ContainerExit>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(remote = "Self", default)]
pub struct ContainerWaiting {
    pub reason: String,
    pub message: String,
}

impl ContainerWaiting {
    pub fn is_about_image(&self) -> bool {
        self.reason.contains("Image")
    }
}

/// Keeps the message only where it names an image, a Secret or a ConfigMap. Others can quote the container's command.
impl<'de> Deserialize<'de> for ContainerWaiting {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let waiting = Self::deserialize(from)?;
        let is_harmless = waiting.is_about_image() || waiting.reason == "CreateContainerConfigError";
        Ok(if is_harmless { waiting } else { Self { message: String::new(), ..waiting } })
    }
}

impl Serialize for ContainerWaiting {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

/// How a container ended. Its message is not kept, since that can be the end of its log.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerExit {
    pub reason: String,
    pub exit_code: i32,
}
