//! `manifests`, and `run` as far as it goes without a cluster.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{albscope, command, each, find};

const ACT: [&str; 5] = ["--act", "--cluster-name", "prod", "--vpc-id", "vpc-1"];

fn manifests(flags: &[&str]) -> Value {
    let outcome = albscope(&[&["manifests"], flags].concat());
    assert_eq!(outcome.status, 0, "{outcome:?}");
    serde_saphyr::from_multiple::<Value>(&outcome.stdout).unwrap().into()
}

fn container(manifests: &Value) -> &Value {
    &find(manifests, "kind", "Deployment")["spec"]["template"]["spec"]["containers"][0]
}

/// Each as "verb resource".
fn rights(manifests: &Value) -> Vec<String> {
    let rules = each(manifests).filter_map(|it| it.get("rules")).flat_map(each);
    let pairs = rules.flat_map(|rule| each(&rule["verbs"]).flat_map(|v| each(&rule["resources"]).map(move |r| (v, r))));
    pairs.map(|(verb, resource)| format!("{verb} {resource}").replace('"', "")).collect()
}

#[test]
fn an_observer_may_only_read_and_an_engine_writes_little() {
    let is_read = |right: &String| ["get ", "list ", "watch "].iter().any(|verb| right.starts_with(verb));
    let observer = rights(&manifests(&["--webhook"]));
    assert!(observer.iter().all(|it| is_read(it) && !it.contains("secrets") && !it.contains('*')), "{observer:?}");
    let writes: Vec<_> = rights(&manifests(&ACT)).into_iter().filter(|it| !is_read(it)).collect();
    assert_eq!(
        writes.join(", "),
        "create ingresses, patch ingresses, delete ingresses, patch gateways, patch httproutes, patch grpcroutes, \
         create events, patch ingresses/status, patch pods/status, create leases, patch leases"
    );
}

#[test]
fn the_lease_is_where_the_engine_runs() {
    let manifests = manifests(&[&ACT[..], &["-n", "edge"]].concat());
    assert!(each(&container(&manifests)["args"]).any(|it| it == "--lease-namespace=edge"));
    assert_eq!(find(&manifests, "kind", "Role")["metadata"]["namespace"], "edge");
    assert!(each(&manifests).all(|it| it["kind"] != "Namespace"));
}

#[test]
fn the_pod_listens_on_both_ip_families() {
    let manifests = manifests(&["--webhook"]);
    for flag in ["--listen=[::]:8080", "--webhook-listen=[::]:9443"] {
        assert!(each(&container(&manifests)["args"]).any(|it| it == flag), "{flag}");
    }
}

#[test]
fn only_an_engine_has_a_priority_class() {
    let class =
        |flags| find(&manifests(flags), "kind", "Deployment")["spec"]["template"]["spec"]["priorityClassName"].clone();
    assert_eq!([class(&ACT), class(&["--webhook"])], [json!("system-cluster-critical"), Value::Null]);
}

#[test]
fn a_flags_value_stays_one_string() {
    let odd = "a\"\\\n---\nkind: Pod\u{85}\u{2028} #: {é}";
    let plain = manifests(&["--cluster-name", "a", "--image", "a", "--role-arn", "a"]);
    let printed = manifests(&["--cluster-name", &format!("{odd}$(HOME)"), "--image", odd, "--role-arn", odd]);
    assert_eq!(each(&printed).count(), each(&plain).count());
    assert_eq!(container(&printed)["image"], odd);
    assert!(each(&container(&printed)["args"]).any(|it| *it == format!("--cluster-name={odd}$$(HOME)")));
    let account = find(&printed, "kind", "ServiceAccount");
    assert_eq!(account["metadata"]["annotations"], json!({"eks.amazonaws.com/role-arn": odd}));
}

#[test]
fn the_webhooks_parts_name_each_other() {
    let manifests = manifests(&["--webhook", "-n", "edge"]);
    let of = |kind| find(&manifests, "kind", kind);
    let (registration, certificate) = (of("ValidatingWebhookConfiguration"), of("Certificate"));
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let service = json!({"name": name(of("Service")), "namespace": "edge", "path": "/validate"});
    assert_eq!(registration["webhooks"][0]["clientConfig"]["service"], service);
    assert_eq!(certificate["spec"]["dnsNames"], json!([format!("{}.edge.svc", name(of("Service")))]));
    assert_eq!(certificate["spec"]["issuerRef"]["name"], name(of("Issuer")));
    let source = &registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
    assert_eq!(*source, format!("edge/{}", name(certificate)));
    let pod = &of("Deployment")["spec"]["template"];
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["secretName"], certificate["spec"]["secretName"]);
    assert_eq!(pod["metadata"]["labels"], of("Service")["spec"]["selector"]);
    find(&container(&manifests)["ports"], "name", of("Service")["spec"]["ports"][0]["targetPort"].as_str().unwrap());
}

#[test]
fn what_could_not_run_is_refused_with_a_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = "run --demo --webhook-listen 127.0.0.1:0 --webhook-cert tests/data/webhook-ca.pem --webhook-key";
    let cases = [
        ("manifests --act", "--cluster-name and --vpc-id"),
        ("manifests --profile prod", "--role-arn"),
        ("manifests --webhook --webhook-ca Cargo.toml", "no certificate"),
        ("run --listen 8080", "such as 127.0.0.1:8080"),
        (&format!("run --demo --listen {}", taken.local_addr().unwrap()), "another --listen"),
        (&format!("{webhook} Cargo.toml"), "holds no private key"),
        (&format!("{webhook} absent.pem"), "cannot read absent.pem"),
        (&format!("{webhook} absent.pem -n shop"), "Drop -n"),
        ("run --log-format json", r#""level":"error","message":"no kubeconfig"#),
    ];
    for (line, complaint) in cases {
        let outcome = albscope(&Vec::from_iter(line.split(' ')));
        assert!(outcome.status == 2 && outcome.stderr.contains(complaint), "{line}: {outcome:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_flag_it_listens_nowhere() {
    let listeners = |flags: &[&str]| {
        let mut run = command(&[&["run", "--demo"], flags].concat()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(run.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("is blocked")));
        let files = std::fs::read_dir(format!("/proc/{}/fd", run.id())).unwrap().flatten();
        let files: Vec<_> = files.filter_map(|file| file.path().read_link().ok()).collect();
        let tables = ["tcp", "tcp6"].map(|it| std::fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default());
        run.kill().and_then(|()| run.wait()).unwrap();
        let inodes = tables.iter().flat_map(|table| table.lines()).filter_map(|line| line.split_whitespace().nth(9));
        inodes.filter(|inode| files.contains(&format!("socket:[{inode}]").into())).count()
    };
    assert_eq!([listeners(&[]), listeners(&["--listen", "127.0.0.1:0"])], [0, 1]);
}
