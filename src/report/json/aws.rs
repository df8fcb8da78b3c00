//! The AWS part of the JSON audit. A value that has not been read is null, never zero or empty.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::diagnose::{
    AlbReport, AlbUsage, AttachedCert, AwsReport, BackendHealth, CertValidity, MemberNeedingCert, QuotaGauge,
    StackReport,
};
use crate::model::aws::{Certificate, StackEvent, TargetState};
use crate::model::{Kind, Lookup};

/// The ALBs, certificates and stacks in the JSON audit. The lists are empty while AWS is unchecked.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JsonInventory {
    load_balancers: Vec<Value>,
    certificates: Vec<Value>,
    stacks: Vec<Value>,
}

impl JsonInventory {
    pub fn new(aws: &AwsReport, now: Timestamp) -> Self {
        let load_balancers = aws.load_balancers.iter().map(|alb| load_balancer(alb, now)).collect();
        Self { load_balancers, certificates: certificates(aws, now), stacks: stacks(aws) }
    }
}

fn certificates(aws: &AwsReport, now: Timestamp) -> Vec<Value> {
    let each = aws.certificates.iter().map(|report| {
        let mut entry = certificate(&report.arn, &report.certificate, &report.needed_by, now);
        entry["loadBalancers"] = json!(report.load_balancers);
        entry
    });
    each.collect()
}

fn stacks(aws: &AwsReport) -> Vec<Value> {
    let each = aws.stacks.iter().map(|report| {
        let mut entry = stack(report);
        entry["owner"] = json!(report.owner);
        entry["group"] = json!(report.group.as_ref().map(|group| &group.name));
        entry["changedAt"] = json!(report.stack.changed);
        entry["outlook"] = json!(report.outlook);
        entry["rootCause"] = json!(report.root_cause.as_ref().map(event));
        entry["events"] = json!(report.events.as_ref().map(|events| Vec::from_iter(events.iter().rev().map(event))));
        entry
    });
    each.collect()
}

fn load_balancer(alb: &AlbReport, now: Timestamp) -> Value {
    let AlbReport { balancer, owner, group, usage, .. } = alb;
    let read = |part: &dyn Fn(&AlbUsage) -> Value| usage.as_ref().map(part);
    let gauge = |QuotaGauge { used, limit, .. }| json!({"used": used, "limit": limit});
    json!({
        "name": balancer.name,
        "arn": balancer.arn,
        "dnsName": balancer.dns_name,
        "group": group.as_ref().map(|group| &group.name),
        "owner": owner,
        "scheme": balancer.scheme.to_string(),
        "state": balancer.state.to_string(),
        "certificates": read(&|usage| gauge(usage.certificates)),
        "rules": read(&|usage| gauge(usage.rules)),
        "targetGroups": read(&|usage| gauge(usage.target_groups)),
        "targets": usage.as_ref().and_then(|usage| usage.targets).map(gauge),
        "wanted": read(&|usage| json!({
            "certificates": usage.certificates.wanted,
            "rules": usage.rules.wanted,
            "targetGroups": usage.target_groups.wanted,
            "targets": usage.targets.and_then(|gauge| gauge.wanted),
        })),
        "limitsAssumed": read(&|usage| usage.gauges().any(|gauge| gauge.assumed).into()),
        "stack": alb.stack.as_deref().map(stack),
        "health": usage.as_ref().and_then(AlbUsage::health_count).map(|it| json!({"healthy": it.healthy, "total": it.total})),
        "attachments": read(&|usage| usage.attachments.iter().map(|it| attachment(it, now)).collect()),
        "backends": read(&|usage| usage.backends.iter().map(backend).collect()),
        "readAt": usage.as_ref().map(|usage| usage.read_at),
    })
}

fn stack(report: &StackReport) -> Value {
    json!({"name": report.stack.name, "status": report.stack.status.to_string(), "reason": report.reason()})
}

fn event(event: &StackEvent) -> Value {
    json!({
        "at": event.at,
        "logicalId": event.logical_id,
        "resourceType": event.resource_type,
        "status": event.status.to_string(),
        "reason": event.reason,
    })
}

fn certificate(arn: &str, lookup: &Lookup<Arc<Certificate>>, needs: &[MemberNeedingCert], now: Timestamp) -> Value {
    let found = lookup.clone().found();
    let found = found.as_deref();
    json!({
        "arn": arn,
        "validity": CertValidity::of(lookup, now).to_string().replace(' ', "-"),
        "domains": found.map(|it| &it.domains),
        "status": found.map(|it| it.status.to_string()),
        "notAfter": found.and_then(|it| it.not_after),
        "keyType": found.map(|it| &it.key_type),
        "neededBy": Vec::from_iter(needs.iter().map(need)),
    })
}

fn need(MemberNeedingCert { ingress: member, explicit }: &MemberNeedingCert) -> Value {
    let ingress = Some(member).filter(|key| key.member_kind() == Kind::Ingress);
    json!({"ingress": ingress, "member": super::JsonObject::from(member.member_object()), "explicit": explicit})
}

fn attachment(attachment: &AttachedCert, now: Timestamp) -> Value {
    let mut entry = certificate(&attachment.arn, &attachment.certificate, &attachment.needed_by, now);
    entry["ports"] = json!(attachment.ports);
    entry["default"] = json!(attachment.is_default);
    entry["sni"] = json!(attachment.is_listed);
    entry["drainingUntil"] = json!(attachment.draining_until);
    entry
}

fn backend(backend: &BackendHealth) -> Value {
    let others = backend.targets.as_ref().map(|targets| {
        let others = targets.iter().filter(|target| target.state != TargetState::Healthy);
        Vec::from_iter(
            others.map(|it| json!({"id": it.id, "port": it.port, "state": it.state.to_string(), "reason": it.reason})),
        )
    });
    json!({
        "targetGroup": backend.target_group,
        "name": backend.label,
        "healthy": backend.health_count().map(|count| count.healthy),
        "total": backend.health_count().map(|count| count.total),
        "notHealthy": others,
    })
}
