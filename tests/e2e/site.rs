//! A cluster and an AWS account for albscope's engine to build in, and engines that run there.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::emulator::{Emulator, REGION};
use crate::lab::{Lab, READ, rule};
use crate::proxy::{self, Fate};

const PATIENCE: Duration = Duration::from_secs(120);
const LIMITS: &str = "<DescribeAccountLimitsResponse><DescribeAccountLimitsResult><Limits/>\
                      </DescribeAccountLimitsResult></DescribeAccountLimitsResponse>";

pub struct Site {
    pub lab: Lab,
    pub aws: Emulator,
    /// The host and port at which albscope finds AWS.
    pub gateway: String,
    vpc: String,
    subnets: String,
}

impl Site {
    pub fn start() -> Self {
        let (lab, aws) = thread::scope(|scope| {
            let aws = scope.spawn(Emulator::ministack);
            (Lab::start(), aws.join().unwrap())
        });
        // What the engine needs, for tests that do not install it.
        let patched = rule(&["patch"], &["ingresses", "ingresses/status", "pods/status", "leases"]);
        lab.grant(None, &[rule(READ, &["*"]), patched, rule(&["create"], &["events", "leases"])]);
        lab.apply(json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "edge"},
                         "spec": {"controller": "albscope.dev/alb"}}));
        let vpc = aws.ec2("CreateVpc", json!({"CidrBlock": "10.0.0.0/16"})).first("vpcId");
        let subnets = [(1, 'a'), (2, 'b')].map(|(n, zone)| {
            let subnet =
                json!({"VpcId": vpc, "CidrBlock": format!("10.0.{n}.0/24"), "AvailabilityZone": format!("{REGION}{zone}")});
            aws.ec2("CreateSubnet", subnet).first("subnetId")
        });
        // ministack loads a service on its first call, which on a busy machine outlasts albscope's patience.
        aws.cloudformation("DescribeStacks", json!({}));
        aws.elb("DescribeLoadBalancers", json!({}));
        // ministack lacks this call.
        let gateway = proxy::start(aws.url().trim_start_matches("http://"), |bytes| {
            let asks_limits = String::from_utf8_lossy(bytes).contains("Action=DescribeAccountLimits");
            if asks_limits { Fate::Answer(200, LIMITS) } else { Fate::Pass }
        });
        Self { lab, aws, gateway, vpc, subnets: subnets.join(",") }
    }

    /// A member of group `shop`, with one pod at `ip` that waits at its readiness gate.
    pub fn deploy(&self, name: &str, ip: &str) {
        let backend = json!({"service": {"name": name, "port": {"number": 80}}});
        let annotations =
            json!({"alb.ingress.kubernetes.io/group.name": "shop", "alb.ingress.kubernetes.io/target-type": "ip"});
        self.lab.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}},
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {
                "containers": [{"name": "app", "image": "app"}],
                "readinessGates": [{"conditionType": "albscope.dev/target-health"}]}},
            {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
             "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
             "ports": [{"name": "", "port": 8080}],
             "endpoints": [{"addresses": [ip], "conditions": {"ready": false}, "targetRef": {"kind": "Pod", "name": name}}]},
            {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name, "annotations": annotations},
             "spec": {"ingressClassName": "edge", "rules": [{"host": format!("{name}.example.com"),
                      "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]}},
        ]}));
        let status = json!({"status": {"conditions": [{"type": "ContainersReady", "status": "True"}]}});
        self.lab.kubectl(&format!("patch pod {name} --subresource status -p {status}"), "");
    }

    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.lab.kubectl(&format!("get {what} -o json"), "")).unwrap()
    }

    pub fn lease(&self) -> Value {
        self.get("leases -A --field-selector metadata.name=albscope")["items"][0].take()
    }

    pub fn address(&self, ingress: &str) -> Option<String> {
        let ingress = self.get(&format!("ingress {ingress}"));
        ingress["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str().map(Into::into)
    }

    /// With no settings for the engine.
    pub fn albscope(&self, args: &[&str]) -> Command {
        let mut command = self.lab.albscope(args);
        command.args(["--aws-rate", "50"]).env("ALBSCOPE_LOG", "info");
        command.env("AWS_ENDPOINT_URL", format!("http://{}", self.gateway)).env("AWS_REGION", REGION);
        command
    }

    pub fn configured(&self, args: &[&str]) -> Command {
        let mut command = self.albscope(args);
        command.args(["--cluster-name", "lab", "--vpc-id", &self.vpc, "--subnets", &self.subnets]);
        command.args(["--lease-duration", "9s"]);
        command
    }

    pub fn spawn(&self, name: &str, command: &mut Command) -> Engine {
        Engine::spawn(self.lab.path(&format!("{name}.log")), command)
    }

    /// All that `user` has asked of the API server through albscope, other than to read.
    pub fn writes(&self, user: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.lab.path("audit.log")).unwrap();
        let is_write = |entry: &Value| {
            entry["user"]["username"] == user
                && entry["userAgent"].as_str().is_some_and(|agent| agent.starts_with("albscope/"))
                && !READ.contains(&entry["verb"].as_str().unwrap())
        };
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(is_write).collect()
    }
}

/// Dropping it is `kill -9`.
pub struct Engine {
    process: Child,
    log: PathBuf,
}

impl Engine {
    pub fn spawn(log: PathBuf, command: &mut Command) -> Self {
        Self { process: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn until<T>(&self, what: &str, mut find: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = find() {
                return found;
            }
            assert!(started.elapsed() < PATIENCE, "never saw {what}\n{}", self.log());
            thread::sleep(Duration::from_millis(250));
        }
    }

    #[track_caller]
    pub fn logs(&self, pattern: &str) {
        let regex = regex::Regex::new(pattern).unwrap();
        self.until(pattern, || regex.is_match(&self.log()).then_some(()));
    }

    /// The address that it took for this flag.
    #[track_caller]
    pub fn address(&self, flag: &str) -> String {
        let regex = regex::Regex::new(&format!(r"listening on (\S+) for {flag}")).unwrap();
        self.until(flag, || Some(regex.captures(&self.log())?[1].to_owned()))
    }

    /// Waits for an answer that matches, status line and all.
    #[track_caller]
    pub fn answers(&self, path: &str, pattern: &str) {
        let (address, regex) = (self.address("--listen"), regex::Regex::new(pattern).unwrap());
        self.until(&format!("{pattern} at {path}"), || {
            let (mut stream, mut answer) = (TcpStream::connect(&address).ok()?, String::new());
            write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).ok()?;
            regex.is_match(&answer).then_some(())
        });
    }

    /// Sends SIGTERM, and gives the exit status.
    pub fn terminate(mut self) -> Option<i32> {
        assert!(Command::new("kill").arg(self.process.id().to_string()).status().unwrap().success());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
