//! The status that LBC gives a Gateway and its routes. It accepts routes before its build, and never unsets Programmed.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::reference;
use crate::diagnose::GroupReport;
use crate::model::objects::gateway::{GATEWAY_CONTROLLER, GatewayCondition};
use crate::model::{Kind, Member};
use crate::sim::cluster::ClusterState;
use crate::sim::store::stamp;

fn condition(member: &Member, name: &str, is_true: bool, message: &str, now: Timestamp) -> Value {
    json!({
        "type": name,
        "status": if is_true { "True" } else { "False" },
        "reason": if is_true { name } else { "Invalid" },
        "message": message,
        "observedGeneration": member.metadata().generation,
        "lastTransitionTime": stamp(now),
    })
}

fn gateway(report: &GroupReport) -> Option<&Member> {
    report.group.active().next().filter(|member| member.kind() == Kind::Gateway)
}

fn is_accepted(report: &GroupReport) -> bool {
    report.group.gateway().and_then(|it| it.status.accepted()).is_some_and(GatewayCondition::is_true)
}

pub fn accept_routes(report: &GroupReport, cluster: &mut ClusterState, now: Timestamp) {
    for route in report.group.active().filter(|member| member.route().is_some() && !member.is_acknowledged()) {
        let conditions = ["Accepted", "ResolvedRefs"].map(|name| condition(route, name, true, "", now));
        cluster.edit(&reference(route), |document| {
            let parents = document["spec"]["parentRefs"].as_array().into_iter().flatten();
            let report =
                |parent| json!({"parentRef": parent, "controllerName": GATEWAY_CONTROLLER, "conditions": conditions});
            document["status"] = json!({"parents": Vec::from_iter(parents.map(report))});
        });
    }
}

pub fn report_failure(report: &GroupReport, cluster: &mut ClusterState, now: Timestamp) {
    let Some(own) = gateway(report).filter(|_| is_accepted(report)) else { return };
    let refusal = condition(own, "Accepted", false, "Check Gateway Events for more information.", now);
    cluster.edit(&reference(own), |document| document["status"]["conditions"][0] = refusal);
}

pub fn report_success(
    report: &GroupReport,
    address: Option<&str>,
    arn: Option<&str>,
    cluster: &mut ClusterState,
    now: Timestamp,
) {
    accept_routes(report, cluster, now);
    let Some(own) =
        gateway(report).filter(|own| !is_accepted(report) || !own.is_acknowledged() || own.address() != address)
    else {
        return;
    };
    let conditions = [("Accepted", ""), ("Programmed", arn.unwrap_or_default())];
    let conditions = conditions.map(|(name, message)| condition(own, name, true, message, now));
    cluster.edit(&reference(own), |document| {
        document["metadata"]["finalizers"] = json!([GATEWAY_CONTROLLER]);
        document["status"] = json!({"addresses": [{"value": address}], "conditions": conditions});
    });
}
