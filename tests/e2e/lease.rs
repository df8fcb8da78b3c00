//! Two engines, and one Lease.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::proxy::{self, Fate};
use crate::site::Site;
use crate::terminal::Terminal;

/// No member is blamed for it, so one Event tells it all.
const DENIAL: &str = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>";

#[test]
#[ignore = "needs a kube-apiserver and ministack: run with --ignored"]
fn only_the_holder_writes_and_it_stops_before_its_lease_runs_out() {
    let site = Site::start();
    site.deploy("cart", "10.0.1.7");
    let is_cut = sever_viewer(&site);

    // AWS refuses all that the first engine writes, so it never runs out of things to try.
    let (url, first_writes) = watched_aws(&site, true);
    let mut command = site.configured(&["run", "--act", "--backoff", "0.2"]);
    let first = site.spawn("first", command.env("AWS_ENDPOINT_URL", url));
    first.logs("holding the Lease");

    // The second is a console, which takes its settings from the Lease.
    let (url, second_writes) = watched_aws(&site, false);
    let mut command = site.albscope(&["--act"]);
    let mut console =
        Terminal::run(command.env("AWS_ENDPOINT_URL", url).env("KUBECONFIG", site.lab.path("admin.kubeconfig")));
    console.see("standby");
    console.press(":lease\r");
    console.see("Reconcile from this console");
    console.press("\t\r");
    site.lab.wait_for_log("standing by");
    // Once its Events are out, it can go on trying without the API server.
    first.logs("(?s)Event ReconcileFailed.*failed: .*failed: .*failed: .*failed: ");

    is_cut.store(true, Ordering::SeqCst);
    let cut = Timestamp::now();
    first.logs("not reconciling");
    first.until("the second engine's address", || site.address("cart"));

    let received = |entry: &Value| entry["requestReceivedTimestamp"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let is_lease = |entry: &&Value| entry["objectRef"]["resource"] == "leases";
    let runs_out =
        site.writes("viewer").iter().filter(is_lease).map(received).max().unwrap() + SignedDuration::from_secs(9);
    let stopped = *first_writes.lock().unwrap().last().unwrap();
    let began = site.writes("admin").iter().map(received).chain(second_writes.lock().unwrap().clone()).min().unwrap();
    assert!([cut, stopped, runs_out, began].is_sorted(), "{cut} {stopped} {runs_out} {began}\n{}", first.log());

    is_cut.store(false, Ordering::SeqCst);
    first.logs("standing by");
    assert_eq!(first_writes.lock().unwrap().last(), Some(&stopped));
    console.signal("TERM");
    console.finish();
    site.lab.wait_for_log("released Lease");
    first.logs("(?s)standing by.*holding the Lease");
}

/// Puts a proxy before the API server for `viewer`, and gives the switch that cuts it.
fn sever_viewer(site: &Site) -> Arc<AtomicBool> {
    let is_cut = Arc::new(AtomicBool::new(false));
    let url = site.lab.kubectl("config view -o jsonpath={.clusters[0].cluster.server}", "");
    let (server, switch) = (url.trim_start_matches("https://"), Arc::clone(&is_cut));
    let proxy = proxy::start(server, move |_| if switch.load(Ordering::SeqCst) { Fate::Lose } else { Fate::Pass });
    site.lab.edit_kubeconfig(server, &proxy);
    is_cut
}

/// A URL that leads to AWS, and the moments at which writes were sent there.
fn watched_aws(site: &Site, refuses: bool) -> (String, Arc<Mutex<Vec<Timestamp>>>) {
    let writes = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&writes);
    let proxy = proxy::start(&site.gateway, move |bytes| {
        let is_read = |action: &str| ["Describe", "List", "Get"].iter().any(|verb| action.starts_with(verb));
        if String::from_utf8_lossy(bytes).split_once("Action=").is_none_or(|(_, action)| is_read(action)) {
            return Fate::Pass;
        }
        record.lock().unwrap().push(Timestamp::now());
        if refuses { Fate::Answer(403, DENIAL) } else { Fate::Pass }
    });
    (format!("http://{proxy}"), writes)
}
