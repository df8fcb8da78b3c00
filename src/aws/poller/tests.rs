//! The poll schedule, run against a fake account and a fake clock.

use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use strum::VariantArray;

use super::job::{AwsService, JobKind, PollJob, PollOutput};
use super::{PollFocus, PollMode, PollSchedule};
use crate::diagnose::{AlbReport, AlbUsage, Analyzer, AwsReport, CertificateReport, QuotaGauge, Snapshot};
use crate::model::aws::{
    AlbContents, AwsError, AwsErrorKind, AwsObservation, AwsReadCategory, BalancerState, LoadBalancer, TargetGroup,
};
use crate::model::objects::StringMap;
use crate::model::settings::{IpAddressType, Scheme};
use crate::model::{CoverageGap, GroupId, Lookup, Owner, Quotas};

const FOLLOW: PollMode = PollMode::Follow { calls_per_second: 2.0 };
const CALL: SignedDuration = SignedDuration::from_millis(500);

fn contents(alb: usize) -> PollJob {
    PollJob::Contents(format!("alb-{alb:03}"))
}

fn alb(number: usize, target_groups: usize) -> AlbReport {
    let name = format!("alb-{number:03}");
    let group = |n| TargetGroup {
        arn: format!("{name}/{n}"),
        name: String::new(),
        load_balancer: None,
        tags: StringMap::new(),
        probe: None,
    };
    let gauge = QuotaGauge { used: 1, wanted: None, limit: 25, assumed: false };
    let usage = AlbUsage {
        read_at: Timestamp::UNIX_EPOCH,
        contents: Arc::new(AlbContents {
            listeners: Vec::new(),
            target_groups: (0..target_groups).map(group).collect(),
        }),
        certificates: gauge,
        rules: gauge,
        target_groups: gauge,
        targets: None,
        kiac_limit: None,
        attachments: Vec::new(),
        backends: Vec::new(),
    };
    let balancer = LoadBalancer {
        arn: name.clone(),
        dns_name: format!("{name}.example.com"),
        name: name.clone(),
        is_application: true,
        state: BalancerState::Active,
        scheme: Scheme::Internal,
        ip_address_type: IpAddressType::Ipv4,
        subnets: Vec::new(),
        zones: Vec::new(),
        security_groups: Vec::new(),
        tags: StringMap::new(),
    };
    let group = Some(GroupId::named(Owner::Lbc, &name));
    AlbReport { balancer: Arc::new(balancer), owner: Owner::Lbc, group, stack: None, usage: Some(usage) }
}

/// One Ingress, in the group that the first ALB serves.
fn cluster(address: &str, listen_port: &str) -> Snapshot {
    let manifest = serde_json::json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"namespace": "shop", "name": "web", "annotations": {
            "alb.ingress.kubernetes.io/group.name": "alb-000",
            "alb.ingress.kubernetes.io/listen-ports": format!(r#"[{{"HTTP": {listen_port}}}]"#)}},
        "spec": {"ingressClassName": "alb", "rules": [{"host": "shop.example.com"}]},
        "status": {"loadBalancer": {"ingress": [{"hostname": address}]}},
    });
    let mut analyzer = Analyzer::default();
    let observations = crate::files::parse("case", &manifest.to_string()).observations(false);
    observations.into_iter().for_each(|observation| analyzer.observe(observation));
    analyzer.snapshot(Timestamp::UNIX_EPOCH)
}

type InjectedError = Box<dyn Fn(&PollJob) -> Option<AwsErrorKind>>;

struct ScheduleRig {
    schedule: PollSchedule,
    snapshot: Arc<Snapshot>,
    focus: PollFocus,
    failure: InjectedError,
    now: Timestamp,
    observations: Vec<AwsObservation>,
}

impl ScheduleRig {
    fn new(mode: PollMode, albs: usize, target_groups: usize) -> Self {
        let load_balancers = (0..albs).map(|number| Arc::new(alb(number, target_groups))).collect();
        let aws = Arc::new(AwsReport { load_balancers, ..AwsReport::default() });
        Self {
            schedule: PollSchedule::new(mode),
            snapshot: Arc::new(Snapshot { aws, ..cluster("alb-000.example.com", "80") }),
            focus: PollFocus::default(),
            failure: Box::new(|_| None),
            now: Timestamp::UNIX_EPOCH,
            observations: Vec::new(),
        }
    }

    fn change_cluster(&mut self, to: Snapshot) {
        self.snapshot = Arc::new(Snapshot { aws: Arc::clone(&self.snapshot.aws), ..to });
    }

    fn change_aws(&mut self, change: impl FnOnce(&mut AwsReport)) {
        change(Arc::make_mut(&mut Arc::make_mut(&mut self.snapshot).aws));
    }

    /// The jobs that run in the next `seconds`, with calls paced at two a second.
    fn run(&mut self, seconds: i64) -> Vec<PollJob> {
        let (end, mut jobs) = (self.now + SignedDuration::from_secs(seconds), Vec::new());
        while self.now < end {
            self.schedule.review(Arc::clone(&self.snapshot), &self.focus, self.now);
            let Some(job) = AwsService::VARIANTS.iter().find_map(|service| self.schedule.start(*service, self.now))
            else {
                self.now = self.schedule.next_due().map_or(end, |due| due.min(end));
                continue;
            };
            self.now += CALL * calls(&job) as i32;
            let observation = AwsObservation::Quotas(Quotas::DEFAULT);
            let outcome = match (self.failure)(&job) {
                Some(AwsErrorKind::NotFound) => Ok(PollOutput::Deleted(None)),
                Some(kind) => Err(AwsError { action: "test".into(), kind, message: String::new() }),
                None => Ok(PollOutput::Read { observation, calls: calls(&job) }),
            };
            self.observations.extend(self.schedule.finish(&job, outcome, self.now));
            jobs.push(job);
        }
        jobs
    }

    fn failed_parts(&self) -> Vec<AwsReadCategory> {
        self.schedule.failures().map(|(job, _)| job.part()).sorted().dedup().collect()
    }
}

fn calls(job: &PollJob) -> usize {
    if matches!(job, PollJob::Contents(_)) { 5 } else { 1 }
}

fn count(jobs: &[PollJob], job: &PollJob) -> usize {
    jobs.iter().filter(|it| *it == job).count()
}

#[test]
fn a_single_reading_does_each_job_once_and_health_last() {
    let mut rig = ScheduleRig::new(PollMode::Once, 5, 3);
    let jobs = rig.run(10_000);
    assert!(jobs.len() == 4 + 5 + 15 && jobs.iter().sorted().dedup().count() == jobs.len());
    let of_elb = jobs.iter().filter(|job| job.service() == AwsService::Elb).map(JobKind::from).dedup().collect_vec();
    assert_eq!(of_elb, [JobKind::Inventory, JobKind::Quotas, JobKind::Contents, JobKind::Health]);
    assert_eq!((rig.schedule.next_due(), rig.schedule.progress()), (None, (24, 24)));
}

#[test]
fn the_selected_and_the_failing_come_first_and_more_often() {
    let mut rig = ScheduleRig::new(FOLLOW, 10, 0);
    rig.focus.load_balancer = Some("alb-007".into());
    rig.change_aws(|aws| Arc::make_mut(&mut aws.load_balancers[4]).usage.as_mut().unwrap().rules.wanted = Some(26));
    let jobs = rig.run(3600);
    let mut order = jobs.iter().filter(|job| matches!(job, PollJob::Contents(_)));
    assert_eq!(order.next_tuple(), Some((&contents(7), &contents(4))));
    let [selected, failing, routine] = [7, 4, 1].map(|alb| count(&jobs, &contents(alb)));
    assert!(selected > 2 * failing && failing > 3 * routine && routine > 5, "{selected} {failing} {routine}");
}

#[test]
fn a_selection_overtakes_a_long_first_reading() {
    let mut rig = ScheduleRig::new(FOLLOW, 100, 0);
    rig.run(60);
    rig.focus.group = Some(GroupId::named(Owner::Lbc, "alb-000"));
    rig.focus.load_balancer = Some("alb-099".into());
    let jobs = rig.run(8);
    assert!(jobs.contains(&contents(99)) && jobs.contains(&contents(0)), "{jobs:?}");
}

#[test]
fn idle_refreshes_take_under_half_the_budget_and_reach_everything() {
    for (albs, target_groups) in [(1, 1), (10, 5), (60, 4)] {
        let mut rig = ScheduleRig::new(FOLLOW, albs, target_groups);
        rig.focus.load_balancer = Some("alb-000".into());
        rig.run(600);
        let jobs = rig.run(4500);
        assert!(jobs.iter().map(calls).sum::<usize>() < 4500, "{albs} ALBs");
        assert_eq!(jobs.iter().sorted().dedup().count(), 4 + albs + albs * target_groups);
    }
}

#[test]
fn a_changed_group_is_read_at_once_and_again_when_its_owner_has_acted() {
    let mut rig = ScheduleRig::new(FOLLOW, 3, 0);
    rig.run(70);
    rig.change_cluster(cluster("alb-000.example.com", "8080"));
    assert_eq!(rig.run(10), [contents(0)]);
    assert_eq!(rig.run(30), [contents(0)]);
    assert_eq!(count(&rig.run(100), &contents(0)), 0);
}

#[test]
fn an_unknown_address_has_the_inventory_read_again() {
    let mut rig = ScheduleRig::new(FOLLOW, 1, 0);
    rig.run(20);
    rig.change_cluster(cluster("new.example.com", "80"));
    assert_eq!(rig.run(1).first(), Some(&PollJob::Inventory));
    // No ALB ever gets this address. The inventory has to return to its usual interval all the same.
    assert!(count(&rig.run(600), &PollJob::Inventory) <= 11);
}

#[test]
fn a_group_that_never_rests_starves_nothing() {
    let mut rig = ScheduleRig::new(FOLLOW, 8, 2);
    rig.focus.load_balancer = Some("alb-000".into());
    let mut jobs = Vec::new();
    for port in 1..100 {
        rig.change_cluster(cluster("alb-000.example.com", &port.to_string()));
        jobs.extend(rig.run(1));
    }
    assert_eq!(jobs.iter().sorted().dedup().count(), 4 + 8 + 16);
}

#[test]
fn a_denied_part_is_not_hammered_holds_up_no_other_and_heals() {
    let mut rig = ScheduleRig::new(FOLLOW, 10, 10);
    rig.failure = Box::new(|job| matches!(job, PollJob::Health(_)).then_some(AwsErrorKind::Denied));
    let jobs = rig.run(3600);
    assert!(jobs.iter().filter(|job| matches!(job, PollJob::Health(_))).count() < 20);
    assert!(count(&jobs, &contents(9)) > 5);
    assert_eq!((rig.failed_parts(), rig.schedule.progress()), (vec![AwsReadCategory::Health], (114, 114)));

    rig.failure = Box::new(|_| None);
    rig.run(400);
    assert_eq!(rig.failed_parts(), []);
}

#[test]
fn one_denied_resource_keeps_its_part_failed_while_the_others_are_read() {
    for mode in [PollMode::Once, FOLLOW] {
        let mut rig = ScheduleRig::new(mode, 4, 0);
        rig.failure = Box::new(|job| (*job == contents(0)).then_some(AwsErrorKind::Denied));
        let jobs = rig.run(20);
        assert!((0..4).all(|alb| jobs.contains(&contents(alb))));
        let last_of_elb = rig.observations.iter().rev().nth(2);
        assert!(
            matches!(last_of_elb, Some(AwsObservation::Failed { part: AwsReadCategory::Contents, .. })),
            "{last_of_elb:?}"
        );
    }
}

#[test]
fn without_credentials_a_single_reading_tries_each_service_once() {
    for kind in [AwsErrorKind::NoCredentials, AwsErrorKind::NoRegion, AwsErrorKind::Unreachable] {
        let mut rig = ScheduleRig::new(PollMode::Once, 0, 0);
        rig.failure = Box::new(move |_| Some(kind.clone()));
        assert_eq!(rig.run(1000), [PollJob::Inventory, PollJob::Certificates, PollJob::Stacks]);
        assert_eq!(rig.observations.len(), 4);
    }
}

#[test]
fn an_expired_login_is_probed_and_everything_heals_with_it() {
    let mut rig = ScheduleRig::new(FOLLOW, 10, 3);
    rig.run(100);
    rig.failure = Box::new(|_| Some(AwsErrorKind::Expired));
    assert!(rig.run(3600).len() < 3 * 70);
    rig.failure = Box::new(|_| None);
    rig.run(120);
    assert_eq!(rig.failed_parts(), []);
    assert!(rig.now.duration_since(rig.schedule.oldest().unwrap()).as_secs() <= 120);
}

#[test]
fn a_refresh_reads_everything_even_what_is_held_back() {
    let mut rig = ScheduleRig::new(FOLLOW, 2, 1);
    rig.failure = Box::new(|_| Some(AwsErrorKind::Expired));
    rig.run(1000);
    rig.failure = Box::new(|_| None);
    rig.schedule.refresh(rig.now);
    assert_eq!(rig.run(9).len(), 4 + 2 + 2);
}

#[test]
fn a_single_reading_waits_out_throttling_but_not_for_ever() {
    let throttled = || {
        let mut rig = ScheduleRig::new(PollMode::Once, 3, 0);
        rig.failure = Box::new(|_| Some(AwsErrorKind::Throttled));
        rig
    };
    let mut passing = throttled();
    assert_eq!(passing.run(4).len(), 3);
    passing.failure = Box::new(|_| None);
    assert_eq!((passing.run(1000).len(), passing.failed_parts()), (7, vec![]));

    let mut lasting = throttled();
    assert_eq!((lasting.run(1000).len(), lasting.schedule.next_due()), (9, None));
}

#[test]
fn a_vanished_alb_is_no_failure_and_has_the_inventory_read_again() {
    let mut rig = ScheduleRig::new(PollMode::Once, 2, 0);
    rig.failure = Box::new(|job| (*job == contents(1)).then_some(AwsErrorKind::NotFound));
    assert_eq!((count(&rig.run(1000), &PollJob::Inventory), rig.failed_parts()), (2, vec![]));
}

#[test]
fn only_acm_certificates_that_the_list_lacks_are_asked_for() {
    let (hidden, of_iam) = ("arn:aws:acm:eu-west-1:1:certificate/a", "arn:aws:iam::1:server-certificate/b");
    let unknown = |arn: &str| {
        let certificate = Lookup::Unknown(CoverageGap::Loading);
        Arc::new(CertificateReport { arn: arn.into(), certificate, load_balancers: Vec::new(), needed_by: Vec::new() })
    };
    let mut rig = ScheduleRig::new(PollMode::Once, 0, 0);
    rig.change_aws(|aws| aws.certificates = vec![unknown(hidden), unknown(of_iam)]);
    let of_acm = rig.run(100).into_iter().filter(|job| job.service() == AwsService::Acm).collect_vec();
    assert_eq!(of_acm, [PollJob::Certificates, PollJob::Certificate(hidden.into())]);
}
