//! The demo: a simulated cluster in which a few faults sit among healthy groups.
//!
//! Only the world is simulated. What the console says about it is the real diagnosis, and the
//! simulated LBC fails or succeeds by that same diagnosis.

mod app;
mod lease;
mod pilot;
mod platform;
mod scenario;
mod shops;

use jiff::{SignedDuration, Timestamp};

use super::aws::SimAws;
use super::kiac::Overflowing;
use super::lbc::{self, Lbc};
use super::store::Store;
use super::{Sim, recorder};
use crate::diagnose::{Analyzer, State};
use crate::model::Observation;

const LEASE_RENEWAL: SignedDuration = SignedDuration::from_secs(10);

/// The demo cluster at its opening moment: a complete list of every kind.
#[cfg(test)]
pub fn observations(now: Timestamp) -> Vec<Observation> {
    Demo::new(now).advance(now)
}

pub struct Demo {
    sim: Sim,
    /// Who holds the Lease of albscope's engine.
    holder: Option<String>,
    lbc: Lbc,
    kiac: Overflowing,
    /// Tells the simulated LBC whether an attempt fails.
    oracle: Analyzer,
    renewed: Timestamp,
    /// What the next call of `advance` has to tell.
    news: Vec<Observation>,
}

impl Demo {
    pub fn new(now: Timestamp) -> Self {
        let (mut store, mut lbc, aws) = (Store::default(), Lbc::default(), SimAws::default());
        platform::install(&mut store, &mut aws.account(), now);
        scenario::stage(&mut store, &mut lbc, &mut aws.account(), now);
        let kiac = shops::stage(&mut store, &mut aws.account(), now);
        pilot::stage(&mut store, &mut aws.account(), now);
        // Every fault has stood since it was staged, so all attempts so far have failed.
        while let Some(attempt) = lbc.pop_due(now) {
            lbc.fail(&mut store, attempt);
        }
        lease::install(&mut store, now);
        store.take_news();
        let news = store.lists();
        let mut oracle = Analyzer::default();
        news.iter().for_each(|list| oracle.observe(list.clone()));
        let sim = Sim { aws, ..Sim::default() };
        sim.cluster.lock().store = store;
        Self { sim, holder: None, lbc, kiac, oracle, renewed: now, news }
    }

    /// The account behind the cluster. It changes as the demo advances.
    pub fn aws(&self) -> SimAws {
        self.sim.aws.clone()
    }

    pub fn sim(&self) -> &Sim {
        &self.sim
    }

    /// Nobody contends for it here, and it is renewed for as long as the demo runs.
    pub fn hold_lease(&mut self, identity: &str, now: Timestamp) {
        if self.holder.is_none() {
            lease::renew(&mut self.sim.cluster.lock().store, self.holder.insert(identity.into()), now);
        }
    }

    /// Runs the cluster up to `now` and tells what changed. The first call starts with the lists.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Observation> {
        while let Some(attempt) = self.lbc.pop_due(now) {
            self.keep_house(attempt.due);
            let diagnosis = self.oracle.snapshot(attempt.due);
            let Some(report) = diagnosis.group(&attempt.group) else { continue };
            let store = &mut self.sim.cluster.lock().store;
            if report.state == State::Blocked {
                self.lbc.fail(store, attempt);
            } else {
                lbc::deploy(report, store, &mut self.sim.aws.account(), attempt.due);
                self.lbc.succeed(store, &attempt.members, attempt.due);
            }
        }
        self.sim.advance(now);
        self.keep_house(now);
        std::mem::take(&mut self.news)
    }

    /// When `advance` next has something to tell.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.lbc.next_due().into_iter().chain(self.sim.next_due()).chain([self.renewed + LEASE_RENEWAL]).min()
    }

    fn keep_house(&mut self, now: Timestamp) {
        let store = &mut self.sim.cluster.lock().store;
        if self.renewed + LEASE_RENEWAL <= now {
            self.renewed = now;
            platform::renew_lease(store, now);
            self.holder.iter().for_each(|holder| lease::renew(store, holder, now));
            recorder::expire(store, now);
            self.kiac.advance(&mut self.sim.aws.account(), now);
        }
        for observation in store.take_news() {
            self.oracle.observe(observation.clone());
            self.news.push(observation);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::diagnose::{Certainty, GroupReport, Snapshot};
    use crate::model::Kind;

    fn opening() -> Timestamp {
        "2026-01-05T10:00:00Z".parse().unwrap()
    }

    #[test]
    fn it_opens_with_objects_of_every_kind() {
        let listed = observations(opening()).into_iter().filter_map(|observation| match observation {
            Observation::Listed { kind, objects, .. } => (!objects.is_empty()).then_some(kind),
            other => panic!("not a list: {other:?}"),
        });
        assert_eq!(listed.filter(|kind| !Kind::TARGETS.contains(kind)).collect_vec(), Kind::diagnosed().collect_vec());
    }

    /// Plays the demo for so many seconds, one wake-up at a time.
    fn play(seconds: i64) -> (Snapshot, Timestamp) {
        let (mut demo, mut analyzer, mut now) = (Demo::new(opening()), Analyzer::default(), opening());
        loop {
            demo.advance(now).into_iter().for_each(|observation| analyzer.observe(observation));
            match demo.next_due().filter(|due| due.duration_since(opening()).as_secs() < seconds) {
                Some(due) => now = due,
                None => {
                    demo.aws().observations(now).into_iter().for_each(|reading| analyzer.observe_aws(reading));
                    return (analyzer.snapshot(now), now);
                }
            }
        }
    }

    fn troubles(snapshot: &Snapshot) -> Vec<String> {
        let troubled =
            snapshot.groups.iter().filter(|report| report.state != State::Ready || !report.findings.is_empty());
        let codes = |report: &GroupReport| report.findings.iter().map(|finding| format!(" {}", finding.code)).join("");
        troubled.map(|report| format!("{} {}{}", report.group.id, report.state, codes(report))).collect()
    }

    #[test]
    fn it_shows_its_faults_and_no_others() {
        let (snapshot, _) = play(0);
        assert_eq!(
            troubles(&snapshot),
            [
                "analytics blocked aws-access-denied",
                "blog/legacy blocked deletion-class-missing",
                "checkout blocked setting-conflict",
                "intranet blocked oidc-secret-missing deletion-behind-sibling live-rules-differ",
                "kube-ingress-aws-controller-demo-26c7f9e9-079f-3733-dffe-e5f787795b7f blocked certificate-swap-overflows \
                 stack-rolled-back address-lacks-certificate certificates-near-quota",
                "marketing ready rules-near-quota",
                "media degraded no-ready-endpoints",
                "observability degraded auth-on-http annotation-misspelt no-healthy-target",
                "partners pending",
                "public-api degraded rule-shadowed",
                "status/page ready certificate-expiring",
                "tenants ready certificates-near-quota",
                "tickets blocked group-unattended",
                "workplace blocked group-unattended oidc-secret-missing",
            ]
        );
        assert!(snapshot.cluster_findings.is_empty());
    }

    #[test]
    fn the_fixed_group_recovers_and_the_others_keep_counting_down() {
        assert!(troubles(&play(120).0).contains(&"partners pending".to_owned()));
        for seconds in [180, 1800, 3 * 3600] {
            let (snapshot, now) = play(seconds);
            let counting = snapshot.groups.iter().filter(|report| {
                report.retry.is_some_and(|retry| retry.certainty == Certainty::Estimated && retry.at >= now)
            });
            assert_eq!(counting.map(|report| &report.group.id).join(" "), "analytics checkout intranet", "{seconds}");
            assert_eq!(troubles(&snapshot).len(), 13);
        }
    }
}
