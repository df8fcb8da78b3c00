//! 10,000 routes on 500 Gateways, beside as many Ingresses in as many groups, from a file and from a server.

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use super::objects::{self, Fleet};
use super::server::{self, Server};
use super::{ALBSCOPE, FLEET, RUNS, process, quantile};

const MOST_RATIO: f64 = 1.5;
const CRDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/gateway-crds.yaml");
const API: &str = "gateway.networking.k8s.io/v1";

pub fn run() {
    // A smaller fleet shows how the cost grows.
    let ingresses = env::var("BENCH_ROUTES").map_or(FLEET.ingresses, |count| count.parse().unwrap());
    let fleet = Fleet { ingresses, ..FLEET };
    let folder = tempfile::tempdir().unwrap();
    let document = |object: Value| format!("---\n{}", serde_saphyr::to_string(&object).unwrap());
    let of_routes = Fleet::foundations().into_iter().chain(gateways(fleet)).map(document).collect();
    let files = [("ingresses.yaml", fleet.yaml()), ("routes.yaml", of_routes)].map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        let mut audit = Command::new(ALBSCOPE);
        audit.args(["audit", "--complete", "--fail-on=never", "-f"]).arg(folder.path().join(name));
        audit
    });
    compare("audit of a file", fleet, files, &[]);

    let servers = [Server::start(), Server::start()];
    for arguments in [["apply", "-f", CRDS], ["wait", "--for=condition=Established", &format!("-f={CRDS}")]] {
        process::run(servers[1].command(server::kubectl()).args(arguments));
    }
    servers.iter().for_each(|server| server.create_all(Fleet::foundations()));
    servers[0].create_at_once(fleet.apps());
    servers[1].create_at_once(gateways(fleet));
    let audit = |server: &Server| {
        let mut audit = server.command(ALBSCOPE);
        audit.args(["audit", "--no-aws", "--fail-on=never"]);
        audit
    };
    compare("audit of a cluster without workloads", fleet, servers.each_ref().map(audit), &servers);
    // No audit lists the pods of healthy Services, and they would double the time to load.
    servers.iter().for_each(|server| server.create_at_once(fleet.workloads().filter(|it| it["kind"] != "Pod")));
    compare("audit of a cluster with workloads", fleet, servers.each_ref().map(audit), &servers);
}

/// Runs the audits of the Ingresses and of the routes in turn, and prints their medians.
fn compare(what: &str, fleet: Fleet, mut audits: [Command; 2], servers: &[Server]) {
    for audit in &mut audits {
        let report = String::from_utf8(audit.output().unwrap().stdout).unwrap();
        let groups = format!("{} groups: {} blocked", fleet.ingresses / fleet.group_size, fleet.broken().count());
        assert!(report.contains(&groups), "expected {groups}:\n{report}");
    }
    let mut run = |side: usize| {
        servers.iter().for_each(Server::collect_garbage);
        <[f64; 2]>::from(process::run(&mut audits[side]))
    };
    let rounds = Vec::from_iter((0..RUNS).map(|_| [0, 1].map(&mut run)));
    for (index, unit) in ["s", "MiB"].into_iter().enumerate() {
        let [ingresses, routes] = [0, 1].map(|side| quantile(rounds.iter().map(|round| round[side][index]), 0.5));
        let (count, ratio) = (fleet.ingresses, routes / ingresses);
        let verdict = if ratio > MOST_RATIO { format!(", ABOVE the target of {MOST_RATIO}") } else { String::new() };
        println!(
            "{what}, {unit}: {count} routes {routes:.2}, {count} Ingresses {ingresses:.2}, ratio {ratio:.2}{verdict}"
        );
    }
}

/// The fleet's Services, each with a route in place of its Ingress. A broken group's first route has a header filter.
fn gateways(fleet: Fleet) -> impl Iterator<Item = Value> {
    let object = |version: &str, kind: &str, metadata: Value, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
    let own = |name: &str| json!({"namespace": "team-00", "name": name});
    let name = move |index: usize| format!("edge-{:04}", index / fleet.group_size);
    let shared = [
        object(API, "GatewayClass", json!({"name": "alb"}), json!({"controllerName": "gateway.k8s.aws/alb"})),
        object(
            "gateway.k8s.aws/v1",
            "TargetGroupConfiguration",
            own("pods"),
            json!({"defaultConfiguration": {"targetType": "ip"}}),
        ),
    ];
    let gateway = move |first: usize| {
        let certificate =
            |index| fleet.ingress(index)["metadata"]["annotations"][format!("{}certificate-arn", objects::ALB)].take();
        let certificates = Vec::from_iter((first..first + fleet.group_size).step_by(2).map(certificate));
        let settings = json!({
            "scheme": "internet-facing", "defaultTargetGroupConfiguration": {"name": "pods"},
            "listenerConfigurations": [{"protocolPort": "HTTPS:443", "certificates": certificates}],
        });
        let spec = json!({
            "gatewayClassName": "alb",
            "infrastructure": {"parametersRef": {"group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration", "name": name(first)}},
            "listeners": [{"name": "https", "protocol": "HTTPS", "port": 443, "allowedRoutes": {"namespaces": {"from": "All"}}}],
        });
        [
            object("gateway.k8s.aws/v1", "LoadBalancerConfiguration", own(&name(first)), settings),
            object(API, "Gateway", own(&name(first)), spec),
        ]
    };
    let route = move |index: usize| {
        let (metadata, app) = (objects::metadata(index), format!("app-{index:05}"));
        let mut rule = json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": [{"name": app, "port": 80}]});
        if fleet.broken().any(|broken| broken == index) {
            rule["filters"] =
                json!([{"type": "RequestHeaderModifier", "requestHeaderModifier": {"remove": ["Cookie"]}}]);
        }
        let spec =
            json!({"parentRefs": [own(&name(index))], "hostnames": [format!("{app}.example.com")], "rules": [rule]});
        [objects::service(index), object(API, "HTTPRoute", metadata, spec)]
    };
    let gateways = (0..fleet.ingresses).step_by(fleet.group_size).flat_map(gateway);
    shared.into_iter().chain(gateways).chain((0..fleet.ingresses).flat_map(route))
}
