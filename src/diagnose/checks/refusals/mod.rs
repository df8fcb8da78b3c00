//! Values that LBC passes on unchecked, and that AWS is known to refuse.

mod conditions;
mod load_balancer;
mod rules;
mod tags;
mod target_groups;

use std::ops::RangeInclusive;

pub use self::conditions::aws_accepts;
use super::values::refused;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Code, Finding, Impact, Severity};
use crate::model::settings::ValueError;
use crate::model::{ObjectKey, Origin, Sourced};

codes! {
    HEALTH_CHECK_REFUSED = "health-check-refused" {
        title: "A health-check value is outside what AWS accepts",
        meaning: "The interval is 5 to 300 seconds, the timeout 2 to 120 and below the interval, thresholds 2 to 10, \
            and success codes 200 to 499 (0 to 99 for gRPC). The deploy fails part of the way through.",
        remedy: "Bring the value within range.",
        fragments: ["Health check timeout", "Health check interval", "Health check matcher", "healthCheck", "ThresholdCount"],
    }
    RULE_REFUSED = "rule-refused" {
        title: "A rule is outside what AWS accepts",
        meaning: "A rule takes five match values, each 1 to 128 characters; a host with a Prefix path already uses three. \
            Paths, hosts, methods and header names take only some characters, so an nginx-style regex is refused. Actions \
            have limits too. The deploy fails part of the way through. Four or five values in one condition, and six \
            wildcards, are a warning, since AWS's own pages disagree on them.",
        remedy: "Split the rule into several, or correct the value.",
        fragments: [
            "condition value", "A rule can only have", "wildcard characters", "weighted target groups feature",
            "contains a character that is not valid", "enable group stickiness",
        ],
    }
    SETTING_REFUSED = "setting-refused" {
        title: "A load balancer or target group setting is outside what AWS accepts",
        meaning: "LBC does not check names, attributes, tags or subnet counts before it sends them to AWS.",
        remedy: "Correct the value; the finding says what is accepted.",
    }
    CERTIFICATE_UNUSABLE = "certificate-unusable" {
        title: "A certificate ARN is malformed, or from another region",
        meaning: "An ALB takes ACM certificates of its own region only. One made for CloudFront lives in us-east-1.",
        remedy: "Request or import the certificate in the ALB's region, and use that ARN.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let region = load_balancer::region(cx);
    for config in &cx.model.configs {
        let mut refusals = RefusalCollector { ingress: config.key(), findings };
        load_balancer::check(config, region, cx.flags, &mut refusals);
        tags::check(config, cx.is_managed(), &mut refusals);
        for ((service, _), backend) in &config.routing.backends {
            target_groups::check(service, &backend.settings, &mut refusals);
        }
    }
    for listener in &cx.model.listeners {
        for route in listener.rules.iter().chain(listener.default.route()) {
            let Some(config) = cx.model.config(&route.member) else { continue };
            let mut refusals = RefusalCollector { ingress: &route.member, findings };
            rules::check(route, listener.protocol, config, cx.flags, &mut refusals);
        }
    }
}

/// A collector of findings about one Ingress's values that AWS would refuse.
struct RefusalCollector<'a> {
    ingress: &'a ObjectKey,
    findings: &'a mut Vec<Finding>,
}

impl RefusalCollector<'_> {
    fn add(&mut self, code: Code, origin: &Origin, problem: Option<ValueError>) {
        let invalid = problem.map(|value| Sourced { value, origin: origin.clone() });
        self.findings.extend(invalid.map(|invalid| refused(code, self.ingress, &invalid)));
    }

    /// Adds a warning, for a value that AWS may still accept.
    fn warn(&mut self, code: Code, origin: &Origin, problem: ValueError) {
        let finding = refused(code, self.ingress, &Sourced { value: problem, origin: origin.clone() });
        self.findings.push(Finding { effect: Impact::Risk, severity: Severity::Warning, ..finding });
    }

    fn validate<T>(
        &mut self,
        code: Code,
        written: Option<&Sourced<T>>,
        validate: impl FnOnce(&T) -> Option<ValueError>,
    ) {
        if let Some(Sourced { value, origin }) = written {
            self.add(code, origin, validate(value));
        }
    }
}

fn outside(range: RangeInclusive<i32>, value: i32) -> Option<ValueError> {
    let (least, most) = (range.start(), range.end());
    (!range.contains(&value))
        .then(|| ValueError::new(format!("AWS refuses {value}"), format!("a number from {least} to {most}")))
}

fn attribute_outside(key: &str, range: RangeInclusive<i32>, value: &str) -> Option<ValueError> {
    (!value.parse().is_ok_and(|number| range.contains(&number))).then(|| {
        let what = format!("AWS refuses {} for {key}", crate::text::quoted(value));
        ValueError::advising(what, format!("set {key} to a number from {} to {}", range.start(), range.end()))
    })
}
