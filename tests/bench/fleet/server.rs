//! A control plane on loopback, and the programs that are pointed at it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use futures::{StreamExt, stream};
use http::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::keeper::Keeper;
use crate::objects::{self, ALB, Fleet};
use crate::process;

const K9S: &str = "k9s=0.50.18";
const WRITERS: usize = 16;

pub struct Server {
    client: kube::Client,
    url: String,
    runtime: Runtime,
    keeper: Keeper,
}

fn tools() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    env::var_os("LAB_TOOLS").map_or(cache.join("alb-lab"), PathBuf::from)
}

pub fn kubectl() -> PathBuf {
    Some(tools().join("bin/kubectl")).filter(|path| path.exists()).unwrap_or_else(|| "kubectl".into())
}

impl Server {
    pub fn start() -> Self {
        let keeper = Keeper::start(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/cluster"), &["hold"]);
        let runtime = Runtime::new().unwrap();
        let (url, client) = runtime.block_on(async {
            let file = Kubeconfig::read_from(keeper.folder().join("admin.kubeconfig")).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            config.proxy_url = None;
            (config.cluster_url.to_string(), kube::Client::try_from(config).unwrap())
        });
        Self { client, url, runtime, keeper }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (mut command, home) = (Command::new(program), self.keeper.folder());
        command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("admin.kubeconfig"));
        command.envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("PATH", "/usr/bin:/bin"), ("USER", "bench")]);
        command
    }

    /// Installs it first, and keeps it from looking for a newer release.
    pub fn k9s(&self) -> Command {
        let (home, settings) = (tools().with_file_name("alb-lab-k9s"), self.keeper.folder().join("k9s"));
        if !home.join("bin/k9s").exists() {
            let status =
                Command::new("micromamba").args(["create", "-yq", "-c", "conda-forge", K9S, "-p"]).arg(&home).status();
            assert!(status.expect("micromamba installs k9s").success());
        }
        fs::create_dir_all(&settings).unwrap();
        fs::write(settings.join("config.yaml"), "k9s:\n  skipLatestRevCheck: true\n").unwrap();
        let mut command = self.command(home.join("bin/k9s"));
        command.env("K9S_CONFIG_DIR", settings).args(["--splashless", "-A", "-c", "ingresses"]);
        command
    }

    /// Fetches, all at once, the four long lists that a complete diagnosis needs.
    pub fn curl(&self) -> Command {
        let lists = [
            "api/v1/services",
            "apis/networking.k8s.io/v1/ingresses",
            "apis/discovery.k8s.io/v1/endpointslices",
            "apis/apps/v1/deployments",
        ];
        let mut command = self.command("curl");
        command.args([
            "--no-progress-meter",
            "--fail",
            "--parallel",
            "-H",
            "Authorization: Bearer admin-token",
            "--cacert",
        ]);
        command.arg(self.keeper.folder().join("ca.crt")).args(lists.map(|list| format!("{}{list}", self.url)));
        command
    }

    /// Runs the server's garbage collector. Left alone, it adds over half a second to about every other run.
    pub fn collect_garbage(&self) {
        let request = Request::get("/debug/pprof/heap?gc=1").body(Vec::new().into()).unwrap();
        assert!(self.runtime.block_on(self.client.send(request)).unwrap().status().is_success());
        std::thread::sleep(Duration::from_millis(500));
    }

    /// As [`process::run`], after a collection.
    pub fn run(&self, command: &mut Command) -> (f64, f64) {
        self.collect_garbage();
        process::run(command)
    }

    pub fn load(&self, fleet: Fleet) {
        eprintln!("loading {} Ingresses", fleet.ingresses);
        self.create_all(Fleet::foundations());
        self.create_at_once(fleet.apps().chain(fleet.workloads()));
        self.create_all(fleet.events());
    }

    pub fn create_at_once(&self, objects: impl IntoIterator<Item = Value>) {
        self.runtime.block_on(stream::iter(objects).for_each_concurrent(WRITERS, |object| self.create(object)));
    }

    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        self.runtime.block_on(stream::iter(objects).for_each(|object| self.create(object)));
    }

    pub fn annotate(&self, ingress: usize, name: &str, value: &str) {
        self.runtime.block_on(self.patch(ingress, name, value.into()));
    }

    /// Changes Ingresses all over the fleet until it is `done`. Gives the rate that it reached.
    pub fn churn(&self, fleet: Fleet, per_second: u32, done: &AtomicBool) -> f64 {
        let started = Instant::now();
        let change = async |round: u32| {
            tokio::time::sleep_until((started + Duration::from_secs(1) * round / per_second).into()).await;
            self.patch(round as usize * 37 % fleet.ingresses, "healthcheck-path", format!("/{round}")).await;
        };
        let rounds = (0..).take_while(|_| !done.load(Ordering::Relaxed));
        let made = self.runtime.block_on(stream::iter(rounds).map(change).buffer_unordered(WRITERS).count());
        made as f64 / started.elapsed().as_secs_f64()
    }

    async fn create(&self, object: Value) {
        let request = Request::post(collection(&object)).header("content-type", "application/json");
        self.client.request_text(request.body(object.to_string().into()).unwrap()).await.unwrap();
    }

    async fn patch(&self, ingress: usize, name: &str, value: String) {
        let object =
            json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": objects::metadata(ingress)});
        let path = format!("{}/{}", collection(&object), object["metadata"]["name"].as_str().unwrap());
        let body = json!({"metadata": {"annotations": {format!("{ALB}{name}"): value}}}).to_string();
        let request = Request::patch(path).header("content-type", "application/merge-patch+json");
        self.client.request_text(request.body(body.into()).unwrap()).await.unwrap();
    }
}

fn collection(object: &Value) -> String {
    let (version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap().to_lowercase());
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("/{root}/{version}{scope}/{kind}{}", if kind.ends_with('s') { "es" } else { "s" })
}
