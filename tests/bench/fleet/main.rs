//! albscope beside k9s and kubectl, on a real API server that holds 10,000 Ingresses. Linux only.
//!
//! Run with `cargo bench`, or `cargo bench -- cluster`, `-- aws`, `-- gateways`, `-- files` or `-- growth` for one
//! part. Only the first three need the server.

mod account;
#[expect(dead_code, reason = "the end-to-end tests use more of it")]
#[path = "../../e2e/emulator.rs"]
mod emulator;
mod gateways;
mod growth;
#[path = "../../e2e/keeper.rs"]
mod keeper;
mod objects;
mod process;
mod server;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use itertools::Itertools;

use self::objects::Fleet;
use self::process::Screen;
use self::server::Server;

const ALBSCOPE: &str = env!("CARGO_BIN_EXE_albscope");
const FLEET: Fleet = Fleet { ingresses: 10_000, group_size: 20 };
const RUNS: usize = 5;
const IDLE: Duration = Duration::from_secs(10);
const KEYS: usize = 500;
const CHANGES_PER_SECOND: u32 = 200;

fn main() {
    let parts = env::args().skip(1).filter(|word| !word.starts_with('-')).collect_vec();
    let is_asked = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    if is_asked("cluster") {
        let server = Server::start();
        server.load(FLEET);
        consoles(&server);
        audits(&server);
        latencies(&server);
    }
    if is_asked("aws") {
        account::run();
    }
    if is_asked("gateways") {
        gateways::run();
    }
    if is_asked("files") {
        files();
    }
    if is_asked("growth") {
        growth::run();
    }
}

/// The albscope console once it is complete, with the seconds until it showed the blocked groups, and until then.
fn console(server: &Server) -> (Screen, [f64; 2]) {
    let blocked = format!("{} blocked", FLEET.broken().count());
    server.collect_garbage();
    let started = Instant::now();
    let (screen, first) = Screen::open(server.command(ALBSCOPE).arg("--no-aws"), move |text| text.contains(&blocked));
    screen.until(|text| text.contains("● live") && text.lines().take(2).all(|line| !line.contains("unknown")));
    (screen, [first, started.elapsed()].map(|took| took.as_secs_f64()))
}

fn consoles(server: &Server) {
    let at_rest = |screen: Screen| {
        thread::sleep(Duration::from_secs(1));
        let before = screen.cpu_seconds();
        thread::sleep(IDLE);
        [screen.peak_mib(), 100.0 * (screen.cpu_seconds() - before) / IDLE.as_secs_f64()]
    };
    let round = |_| {
        let (screen, [first, complete]) = console(server);
        let [memory, idle] = at_rest(screen);
        let k9s = server.k9s();
        server.collect_garbage();
        let (k9s, list) = Screen::open(&k9s, |text| text.contains("app-00"));
        let (list, [k9s_memory, k9s_idle]) = (list.as_secs_f64(), at_rest(k9s));
        let route = server.run(server.command(ALBSCOPE).args(["route", "--no-aws", "app-04321.example.com"])).0;
        [
            (first, list),
            (route, list),
            (complete, server.run(&mut server.curl()).0),
            (memory, k9s_memory),
            (idle, k9s_idle),
        ]
    };
    let rounds = (0..RUNS).map(round).collect_vec();
    let rows = [
        ("start to the blocked groups, s", "k9s"),
        ("route, s", "k9s"),
        ("start to the complete diagnosis, s", "curl"),
        ("peak memory, MiB", "k9s"),
        ("idle CPU, % of a core", "k9s"),
    ];
    for (index, (what, other)) in rows.iter().enumerate() {
        let own = quantile(rounds.iter().map(|round| round[index].0), 0.5);
        let theirs = quantile(rounds.iter().map(|round| round[index].1), 0.5);
        println!("{what}: albscope {own:.2}, {other} {theirs:.2}, ratio {:.2}", own / theirs);
    }
}

fn audits(server: &Server) {
    let audit = || server.run(server.command(ALBSCOPE).args(["audit", "--no-aws", "--fail-on=never"])).0;
    let list =
        || server.run(server.command(server::kubectl()).args(["get", "ingresses,services", "-A", "-o", "json"])).0;
    let (own, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(|_| (audit(), list())).unzip();
    let [own, theirs] = [own, theirs].map(|runs| quantile(runs.into_iter(), 0.5));
    println!("audit, s: albscope {own:.2}, kubectl get {theirs:.2}, ratio {:.2}", own / theirs);
}

fn latencies(server: &Server) {
    let (mut screen, _) = console(server);
    let broken = FLEET.broken().count();
    let change = |round: usize| {
        let (scheme, blocked) =
            if round.is_multiple_of(2) { ("internal", broken + 1) } else { ("internet-facing", broken) };
        thread::sleep(Duration::from_millis(200));
        screen.time(
            |_| server.annotate(FLEET.group_size + 1, "scheme", scheme),
            move |text| text.contains(&format!("{blocked} blocked")),
        )
    };
    report("one change to the screen", &(0..50).map(change).collect_vec());
    report("key to frame", &keys(&mut screen));

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let churn = scope.spawn(|| server.churn(FLEET, CHANGES_PER_SECOND, &done));
        let samples = keys(&mut screen);
        done.store(true, Ordering::Relaxed);
        report(&format!("key to frame at {:.0} changes a second", churn.join().unwrap()), &samples);
    });
}

/// From a key's byte to the frame in which the selection has moved.
fn keys(screen: &mut Screen) -> Vec<Duration> {
    let selected = |text: &str| text.lines().position(|line| line.contains('▌'));
    let press = |round: usize| {
        thread::sleep(Duration::from_millis(25));
        let before = selected(&screen.text());
        let key = if round % 40 < 20 { b"j" } else { b"k" };
        screen.time(
            |keyboard| keyboard.write_all(key).unwrap(),
            move |text| selected(text).is_some_and(|row| Some(row) != before),
        )
    };
    (0..KEYS.next_multiple_of(40)).map(press).collect()
}

fn files() {
    let folder = tempfile::tempdir().unwrap();
    for (ingresses, group_size) in [(10_000, 20), (100_000, 20), (500, 500), (2_000, 2_000)] {
        let path = folder.path().join("fleet.yaml");
        fs::write(&path, Fleet { ingresses, group_size }.yaml()).unwrap();
        let (seconds, mib) =
            process::run(Command::new(ALBSCOPE).args(["audit", "--complete", "--fail-on=never", "-f"]).arg(&path));
        println!("{ingresses} Ingresses from a file, {group_size} to a group: {seconds:.2} s, {mib:.0} MiB");
    }
}

fn report(what: &str, samples: &[Duration]) {
    let [median, tail] = [0.5, 0.99].map(|share| quantile(samples.iter().map(|it| it.as_secs_f64() * 1000.0), share));
    println!("{what}, ms: median {median:.1}, 99th percentile {tail:.1}");
}

fn quantile(samples: impl Iterator<Item = f64>, share: f64) -> f64 {
    let sorted = samples.sorted_by(f64::total_cmp).collect_vec();
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}
