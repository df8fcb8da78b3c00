//! Each code's example, read as `albscope audit --complete -f` reads it.

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::account::line;
use super::{NOW, from_files};
use crate::actions::{ActionContext, ClusterDiff};
use crate::diagnose::{Analyzer, Code, Snapshot};
use crate::model::aws::*;
use crate::model::settings::Scheme;
use crate::model::{Action, Coverage, ForwardTarget, Kind, Observation, Protocol, Quotas};
use crate::session::EngineStatusRelay;
use crate::sim::aws::names;

const CHANGE: &str = "# After the change";

#[test]
fn each_example_raises_its_code_and_names_any_other_that_it_raises() {
    let (mut all, mut wrong) = (Vec::new(), Vec::new());
    for code in Code::all().sorted() {
        let snapshot = diagnose(code);
        let raised = format!("{code}: {}", snapshot.findings().map(line).join("; "));
        let (own, others): (Vec<_>, Vec<_>) = snapshot.findings().partition(|finding| finding.code == code);
        if own.is_empty() || others.iter().any(|other| !code.example.contains(other.code.name)) {
            wrong.push(raised.clone());
        }
        all.push(raised);
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    insta::assert_snapshot!("findings", all.join("\n"));
}

#[test]
fn each_example_has_the_same_findings_after_it_is_saved_and_opened() {
    for code in Code::all().filter(|code| !code.example.contains(CHANGE)) {
        let (mut original, now, mut saved) = (analyzer(code), time(code), Vec::new());
        let before = original.snapshot(now);
        crate::files::snapshot::write(&mut saved, &original.save("test", &Default::default(), now)).unwrap();
        let file = crate::files::parse("saved", str::from_utf8(&saved).unwrap()).snapshot.expect(code.name);
        let mut opened = Analyzer::default();
        file.observations().into_iter().for_each(|observation| opened.observe(observation));
        opened.restore(&file);
        EngineStatusRelay::default().update(&mut opened, now);
        let said = |snapshot: &Snapshot| {
            snapshot.findings().map(|it| format!("{}: {} {}", line(it), it.message, it.fix)).collect_vec()
        };
        assert_eq!(said(&opened.snapshot(now)), said(&before), "{code}");
    }
}

fn time(code: Code) -> Timestamp {
    code.example_time().map_or(NOW, |time| time.parse().unwrap())
}

fn diagnose(code: Code) -> Snapshot {
    let now = time(code);
    if let Some((old, new)) = code.example.split_once(CHANGE) {
        let [(old, before), (new, after)] = [old, &format!("#{new}")].map(|text| {
            let mut analyzer = from_files(text, false);
            (analyzer.snapshot(now), analyzer)
        });
        let [before, after] =
            [(&before, &old), (&after, &new)].map(|(analyzer, snapshot)| ActionContext { analyzer, snapshot, now });
        return Snapshot { cluster_findings: ClusterDiff::between(before, after, None).added, ..Snapshot::default() };
    }
    analyzer(code).snapshot(now)
}

fn analyzer(code: Code) -> Analyzer {
    let ((manifests, rest), now) = (code.example_parts(), time(code));
    let mut analyzer = from_files(manifests, true);
    let rest: Value = if rest.is_empty() { Value::Null } else { serde_saphyr::from_str(rest).unwrap() };
    if rest["leases"].is_array() {
        analyzer.observe(Observation::Listed { kind: Kind::Lease, coverage: Coverage::Complete, objects: vec![] });
    } else if rest.is_object() {
        aws(&rest, now).into_iter().for_each(|observation| analyzer.observe_aws(observation));
    }
    EngineStatusRelay::default().update(&mut analyzer, now);
    analyzer
}

fn field<T: DeserializeOwned>(object: &Value, name: &str) -> Option<T> {
    object.get(name).map(|value| T::deserialize(value).unwrap())
}

/// The account that an example's last document describes. An ALB has one listener, which forwards to one target group.
fn aws(account: &Value, now: Timestamp) -> Vec<AwsObservation> {
    let each = |name| account[name].as_array().into_iter().flatten();
    let text = |object: &Value, name| field::<String>(object, name).unwrap_or_default();
    let tags = |object: &Value| field(object, "tags").unwrap_or_default();
    let quota = |name, default| field(&account["quotas"], name).unwrap_or(default);
    let certificates = each("certificates").map(|certificate| Certificate {
        arn: text(certificate, "arn"),
        domains: vec![text(certificate, "domain")],
        status: text(certificate, "status").parse().unwrap(),
        not_after: field(certificate, "notAfter"),
        key_type: "RSA_2048".into(),
        is_acme: certificate["acme"] == true,
    });
    let stacks = each("stacks").map(|stack| Stack {
        id: text(stack, "name"),
        name: text(stack, "name"),
        status: text(stack, "status").parse().unwrap(),
        reason: field(stack, "reason"),
        changed: field(stack, "lastUpdated").unwrap_or(now),
        tags: tags(stack),
        outputs: Default::default(),
    });
    let balancer = |alb: &Value| LoadBalancer {
        dns_name: text(alb, "dnsName"),
        ..names::load_balancer(&text(alb, "name"), Scheme::Internal, tags(alb))
    };
    let (region, cluster_name) = (Some(names::REGION.into()), Some("example".into()));
    let mut observations = vec![
        AwsObservation::Opened(AwsScope { region, cluster_name, profile: None }),
        AwsObservation::Quotas(Quotas {
            certificates: quota("certificates", Quotas::DEFAULT.certificates),
            rules: quota("rules", Quotas::DEFAULT.rules),
            target_groups: quota("targetGroups", Quotas::DEFAULT.target_groups),
            targets: quota("targets", Quotas::DEFAULT.targets),
        }),
        AwsObservation::Certificates(certificates.collect()),
        AwsObservation::Stacks(stacks.collect()),
        AwsObservation::LoadBalancers(each("loadBalancers").map(balancer).collect()),
    ];
    observations.extend(each("securityGroups").map(|group| {
        let ports = field::<Vec<u16>>(group, "inboundPorts").unwrap_or_default().into_iter();
        let inbound = ports.map(|port| InboundRule { ports: (port, port), source: "0.0.0.0/0".into() }).collect();
        let found = vec![SecurityGroup { id: text(group, "id"), tags: tags(group), inbound }];
        AwsObservation::SecurityGroups { name: text(group, "id"), found }
    }));
    for alb in each("loadBalancers").filter(|alb| alb["listener"].is_object()) {
        let (listener, group) = (&alb["listener"], &alb["listener"]["forwardsTo"]);
        let certificates: Vec<String> = field(listener, "certificates").unwrap_or_default();
        let target_group = names::target_group(&text(group, "name"), tags(group));
        let targets = group["targets"].as_array().into_iter().flatten().map(|target| TargetHealth {
            id: text(target, "id"),
            port: 80,
            state: text(target, "state").parse().unwrap(),
            reason: field(target, "reason"),
            is_outside_vpc: false,
        });
        observations
            .push(AwsObservation::Health { target_group: target_group.arn.clone(), targets: targets.collect() });
        let listener = LiveListener {
            arn: String::new(),
            port: field(listener, "port").unwrap_or(80),
            protocol: if certificates.is_empty() { Protocol::Http } else { Protocol::Https },
            ssl_policy: None,
            default_certificate: certificates.first().cloned(),
            certificates,
            rules: Vec::new(),
            default: LiveAction {
                auth: None,
                action: Action::forward_to(ForwardTarget::GroupArn(target_group.arn.clone())),
            },
        };
        let contents = Some(AlbContents { listeners: vec![listener], target_groups: vec![target_group] });
        observations.push(AwsObservation::Contents { load_balancer: balancer(alb).arn, contents, at: now });
    }
    observations
}
