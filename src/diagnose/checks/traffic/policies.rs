//! NetworkPolicies that would keep the ALB from the pods.

use itertools::Itertools;

use super::Backend;
use crate::diagnose::code::codes;
use crate::diagnose::hops::HopKind;
use crate::diagnose::{CheckContext, Finding, Impact};
use crate::model::{Field, Kind, Origin};
use crate::text::some_of;

codes! {
    NETWORK_POLICY_BLOCKS = "network-policy-blocks" {
        title: "A NetworkPolicy admits nothing from the ALB on the pods' port",
        meaning: "An ALB is no pod, so only a rule with an ipBlock, or without a from, admits it. This is a \
            prediction: a policy has no effect unless the CNI enforces it. A healthy target overrules it.",
        remedy: "Add an ingress rule for the port, with an ipBlock of the ALB's subnets.",
    }
}

pub fn check(cx: &CheckContext<'_>, backend: &Backend<'_>) -> Option<Finding> {
    backend.settings?;
    backend.descriptions().into_iter().find_map(|pod| {
        let port = pod.spec.port_number(&backend.port.target())?;
        let selecting = cx.world.policies(backend.key().namespace(), pod.labels);
        let policies = selecting.into_iter().filter(|policy| policy.spec.restricts_ingress()).collect_vec();
        let rules = policies.iter().flat_map(|policy| &policy.spec.ingress);
        let on_port =
            rules.filter(|rule| rule.admits_tcp_port(port, pod.spec)).map(|rule| rule.admits_addresses()).max();
        let first = &policies.first().filter(|_| on_port != Some(true))?.metadata.key;
        let message = format!(
            "NetworkPolicy {} admits {} to port {port} of {}, so requests will time out if the CNI enforces it",
            some_of(policies.iter().map(|policy| &policy.metadata.key)),
            if on_port.is_some() { "only pods" } else { "nothing" },
            pod.name,
        );
        let fix = format!(
            "Add a rule to its spec.ingress for port {port}, with an ipBlock of the ALB's and the nodes' subnets."
        );
        let finding = backend.finding(NETWORK_POLICY_BLOCKS, Impact::SilentMisroute, HopKind::Pods, message).fix(fix);
        Some(finding.blame_origin(&backend.member, &Origin::new(Kind::NetworkPolicy, first, Field::At("spec.ingress"))))
    })
}
