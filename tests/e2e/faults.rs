//! One fault after another, under the installed engine and an open console. Nobody touches either.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::installation::ACCOUNT;
use crate::proxy::{self, Fate, Proxy};
use crate::site::{Engine, Site};
use crate::terminal::Terminal;

#[test]
#[ignore = "needs a kube-apiserver and ministack: run with --ignored"]
fn each_fault_is_shown_and_passes_without_harm() {
    let mut scene = Scene::start();
    scene.recovers();
    scene.serves_all();
    for fault in [restart, expired_watch, revoked_right, expired_token, hanging_server, bad_aws, lost_lease] {
        fault(&mut scene);
        scene.recovers();
    }
    scene.serves_all();
    let removals = scene.aws_writes().into_iter().filter(|it| it.starts_with("De"));
    assert_eq!(Vec::from_iter(removals), [""; 0]);
    let is_json = |line| serde_json::from_str::<Value>(line).is_ok_and(|it| it["message"].is_string());
    assert!(scene.pod.log().lines().all(is_json), "{}", scene.pod.log());

    // A console's turn to hold the Lease, and to lose it.
    let Scene { site, pod, .. } = scene;
    assert_eq!(pod.terminate(), Some(0));
    let mut console = Terminal::run(&site.albscope(&["--act", "--lease-namespace", "albscope"]));
    console.see("L take the Lease");
    console.press("L");
    console.see("Reconcile from this console");
    console.press("\t\r");
    console.see("ACT · reconciling");
    take_lease(&site);
    console.see("Next in line for the Lease, which another holds");
    console.see("ACT · reconciling");
}

fn restart(scene: &mut Scene) {
    scene.site.lab.server("crash");
    scene.is_stale("");
    scene.an_audit_fails("refused");
    scene.site.lab.server("revive");
}

/// The server keeps no history of Events but etcd's.
fn expired_watch(scene: &mut Scene) {
    let lab = &scene.site.lab;
    scene.pod.until("the watches to expire", || {
        lab.server("compact");
        scene.api.hang_up();
        std::thread::sleep(std::time::Duration::from_secs(2));
        let logs = [scene.pod.log(), lab.console_log()];
        logs.iter().all(|log| log.contains("the watch of events has expired")).then_some(())
    });
}

/// Without EndpointSlices, every target would seem to be gone.
fn revoked_right(scene: &mut Scene) {
    let lab = &scene.site.lab;
    let edit = |from, to| {
        lab.kubectl("replace -f -", &lab.kubectl("get clusterrole albscope-observe -o json", "").replace(from, to));
    };
    edit("endpointslices", "nothing");
    scene.pod.until("the right to go", || {
        let answer = lab.kubectl_command(&format!("auth can-i list endpointslices -A --as {ACCOUNT}")).output();
        (!answer.unwrap().status.success()).then_some(())
    });
    // An open watch outlives its right by up to a minute.
    scene.api.hang_up();
    scene.pod.logs("stale: cannot follow endpointslices: forbidden");
    scene.pod.answers("/readyz", r"(?s)503.*not all endpointslices can be read \(forbidden\)");

    let before = scene.aws_writes();
    scene.site.deploy("unseen", "10.0.2.1");
    scene.console.see(r"(?s)unchecked: [^\n]*endpointslices.* shop +albscope +4 ");
    scene.pod.answers("/metrics", r#"(?s)engine_halted 1.*unchecked\{what="endpointslices",why="forbidden"\} 1"#);
    assert_eq!((scene.aws_writes(), scene.is_claimed("unseen")), (before, false));
    edit("nothing", "endpointslices");
}

/// A token is good for one service account, and not for its successor.
fn expired_token(scene: &mut Scene) {
    let lab = &scene.site.lab;
    lab.kubectl("delete serviceaccount albscope -n albscope", "");
    lab.kubectl("create serviceaccount albscope -n albscope", "");
    scene.is_stale("credentials were rejected");
    lab.sign_in();
}

fn hanging_server(scene: &mut Scene) {
    scene.site.lab.server("freeze");
    scene.an_audit_fails("no answer in 5s");
    scene.is_stale("no answer in 5s");
    scene.site.lab.server("thaw");
}

fn bad_aws(scene: &mut Scene) {
    for (weather, shown) in [(Weather::Expired, "token has expired"), (Weather::Silent, "no answer from AWS")] {
        let from = scene.pod.log().len();
        scene.aws.lock().unwrap().weather = weather;
        scene.add_member();
        scene.console.see(&format!("aws .*▲.*{shown}"));
        scene.pod.until(shown, || scene.pod.log()[from..].contains(shown).then_some(()));
        scene.pod.answers("/metrics", "\nalbscope_aws_failing 1");
    }
    scene.aws.lock().unwrap().weather = Weather::Fine;
    scene.pod.answers("/metrics", "\nalbscope_aws_failing 0");
}

fn lost_lease(scene: &mut Scene) {
    take_lease(&scene.site);
    scene.site.lab.wait_for_log("another holds the Lease");
    scene.pod.logs("standing by: another holds the Lease");
}

/// For a holder that never renews it.
fn take_lease(site: &Site) {
    let patch = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 4}});
    site.lab.kubectl(&format!("patch lease albscope -n albscope --type merge -p {patch}"), "");
}

struct Scene {
    pod: Engine,
    console: Terminal,
    api: Proxy,
    aws: Arc<Mutex<Aws>>,
    members: u8,
    site: Site,
}

#[derive(Default)]
struct Aws {
    weather: Weather,
    writes: Vec<String>,
}

#[derive(Clone, Copy, Default)]
enum Weather {
    #[default]
    Fine,
    Expired,
    Silent,
}

impl Scene {
    fn start() -> Self {
        let site = Site::start();
        let lab = &site.lab;
        lab.install(&mut site.configured(&["manifests", "--act", "--backoff", "1"]));
        // A tenant's Lease of the same name, held for good, is to make no difference.
        lab.apply(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "albscope"},
            "spec": {"holderIdentity": "tenant", "leaseDurationSeconds": 9, "renewTime": "2999-01-01T00:00:00.000000Z"}}));

        let url = lab.kubectl("config view -o jsonpath={.clusters[0].cluster.server}", "");
        let server = url.trim_start_matches("https://");
        let api = Proxy::start(server, |_| Fate::Pass);
        lab.edit_kubeconfig(server, &api.address);
        let aws = Arc::<Mutex<Aws>>::default();
        let shared = Arc::clone(&aws);
        let gateway = proxy::start(&site.gateway, move |bytes| shared.lock().unwrap().judge(bytes));
        let albscope = |args| {
            let mut command = site.albscope(args);
            command.env("AWS_ENDPOINT_URL", format!("http://{gateway}"));
            command
        };

        let pod = lab.start_pod(&mut albscope(&[]));
        let console = Terminal::run(&albscope(&["--lease-namespace", "albscope"]));
        Self { pod, console, api, aws, members: 0, site }
    }

    fn add_member(&mut self) -> String {
        self.members += 1;
        let name = format!("member-{}", self.members);
        self.site.deploy(&name, &format!("10.0.1.{}", self.members));
        name
    }

    /// The engine takes up a new member, and the console sees it. The next fault meets that work half done.
    #[track_caller]
    fn recovers(&mut self) {
        let name = self.add_member();
        self.pod.until(&name, || self.is_claimed(&name).then_some(()));
        self.pod.answers("/readyz", "200 OK");
        self.pod.answers("/metrics", "\nalbscope_engine_leading 1");
        let members = self.site.get("ingresses")["items"].as_array().unwrap().len();
        self.console.see(&format!(r"(?s)following · ● live.*\n aws [^▲\n]*\n.* shop +albscope +{members} "));
    }

    fn is_claimed(&self, name: &str) -> bool {
        self.site.get(&format!("ingress {name}"))["metadata"]["finalizers"].is_array()
    }

    #[track_caller]
    fn serves_all(&self) {
        let has_address = |ingress: &Value| ingress["status"]["loadBalancer"]["ingress"].is_array();
        self.pod.until("addresses", || {
            self.site.get("ingresses")["items"].as_array()?.iter().all(has_address).then_some(())
        });
    }

    #[track_caller]
    fn is_stale(&self, why: &str) {
        self.console.see(&format!("(?s)STALE DATA[^\n]*{why}.* shop "));
        self.pod.answers("/readyz", &format!("(?s)503.*stale.*{why}"));
        self.pod.answers("/metrics", "(?s)\nalbscope_cluster_current 0.*\nalbscope_engine_leading 0");
        self.pod.answers("/healthz", "200 OK");
    }

    #[track_caller]
    fn an_audit_fails(&self, cause: &str) {
        let kubeconfig = self.site.lab.path("admin.kubeconfig");
        let complaint = self.site.lab.failed_audit(&["--kubeconfig", kubeconfig.to_str().unwrap()]);
        assert!(complaint.contains(cause) && complaint.contains("Check the network"), "{complaint}");
    }

    fn aws_writes(&self) -> Vec<String> {
        self.aws.lock().unwrap().writes.clone()
    }
}

impl Aws {
    fn judge(&mut self, bytes: &[u8]) -> Fate {
        let request = String::from_utf8_lossy(bytes);
        let action = request.split_once("Action=").and_then(|(_, rest)| rest.split('&').next());
        let is_write = |action: &&str| !["Describe", "List", "Get"].iter().any(|verb| action.starts_with(verb));
        self.writes.extend(action.filter(is_write).map(Into::into));
        match self.weather {
            Weather::Fine => Fate::Pass,
            Weather::Silent => Fate::Lose,
            Weather::Expired if request.contains("/acm/") => {
                Fate::Answer(400, r#"{"__type": "ExpiredTokenException", "message": "the token has expired"}"#)
            }
            Weather::Expired => Fate::Answer(
                403,
                "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>the token has expired</Message></Error>\
                 </ErrorResponse>",
            ),
        }
    }
}
