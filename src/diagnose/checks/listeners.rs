//! Listeners that cannot be created, and SSL redirects that lead nowhere or drop routes.

use itertools::Itertools;

use super::MOST_RELATED;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::settings::{CertificateSource, SslRedirect};
use crate::model::{Field, MemberConfig, Protocol};
use crate::text::some_of;

codes! {
    SSL_REDIRECT_NO_LISTENER = "ssl-redirect-no-listener" {
        title: "ssl-redirect names a port with no HTTPS listener",
        meaning: "Some member of the group must listen for HTTPS on the port that HTTP is redirected to.",
        remedy: "Add that port to listen-ports as HTTPS, or correct ssl-redirect.",
        fragments: ["for SSLRedirect port"],
    }
    SSL_REDIRECT_DROPS_ROUTES = "ssl-redirect-drops-routes" {
        title: "ssl-redirect leaves an HTTP-only member without rules",
        meaning: "Set on any member, ssl-redirect turns every HTTP listener of the group into a bare redirect. A member \
            that listens on HTTP alone then has no rule anywhere.",
        remedy: "Add the HTTPS port to the member's listen-ports, or move it to another group.",
    }
    SSL_REDIRECT_DISABLED = "ssl-redirect-disabled" {
        title: "sslRedirectPort in the Params is not a number",
        meaning: "LBC reports nothing, and switches the redirect off for the whole group.",
        remedy: "Set sslRedirectPort to the HTTPS port's number, as a string.",
    }
    HTTPS_WITHOUT_CERTIFICATE = "https-without-certificate" {
        title: "An HTTPS listener has no certificate, and no host to discover one by",
        meaning: "AWS refuses an HTTPS listener without a default certificate.",
        remedy: "Set certificate-arn, or add a host to spec.rules or spec.tls.",
        fragments: ["A certificate must be specified", "No hostnames found for TLS cert discovery"],
    }
    BACKEND_SECURITY_GROUP_DISABLED = "backend-security-group-disabled" {
        title: "Backend rules are to be managed, but the backend security group is off",
        meaning: "With custom security-groups, LBC opens the nodes through its shared backend group, which \
            --enable-backend-security-group=false removes.",
        remedy: "Set manage-backend-security-group-rules to false, or enable the backend security group.",
        fragments: ["backendSG feature is required"],
    }
    INBOUND_RULES_IGNORED = "inbound-rules-ignored" {
        title: "inbound-cidrs or prefix lists have no effect beside security-groups",
        meaning: "They shape only the security group that the controller makes, and it makes none when given its own.",
        remedy: "Put the ranges in those security groups, or remove security-groups.",
    }
}

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    // If any member's listen-ports is invalid, the group's listeners are unknown.
    if cx.model.configs.iter().all(|config| config.listeners.ports.is_some()) && cx.sees_every_member() {
        redirects(cx, findings);
        uncertified(cx, findings);
    }
    dropped_routes(cx, findings);
    security_groups(cx, findings);
}

fn may_have_unseen_siblings(cx: &CheckContext<'_>) -> bool {
    !cx.group.id.is_implicit() && cx.is_excerpt()
}

fn is_secure(cx: &CheckContext<'_>, port: i32) -> bool {
    cx.model.listeners.iter().any(|it| i32::from(it.port) == port && it.protocol == Protocol::Https)
}

fn redirects(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in &cx.model.configs {
        let Some(redirect) = &config.listeners.ssl_redirect else { continue };
        let finding = match redirect.value {
            SslRedirect::NotANumber => {
                let message = format!("{} is not a number, so HTTP is not redirected", redirect.origin);
                Finding::new(SSL_REDIRECT_DISABLED, Impact::SilentMisroute, message)
            }
            SslRedirect::ToPort(port) if is_secure(cx, port) || cx.model.ssl_redirect.is_none() => continue,
            SslRedirect::ToPort(port) => {
                let message = format!("{} is {port}, but no member listens for HTTPS there", redirect.origin);
                let finding = if may_have_unseen_siblings(cx) {
                    let message = format!("{message}, unless one that was not read does");
                    Finding::new(SSL_REDIRECT_NO_LISTENER, Impact::Risk, message)
                } else {
                    Finding::blocking(SSL_REDIRECT_NO_LISTENER, message)
                };
                finding.fix(format!(r#"Add {{"HTTPS":{port}}} to listen-ports, or correct {}."#, redirect.origin))
            }
        };
        findings.push(finding.blame_origin(config.key(), &redirect.origin));
    }
}

fn dropped_routes(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let Some(port) = cx.model.ssl_redirect else { return };
    let configs = &cx.model.configs;
    let redirecting =
        configs.iter().filter(|it| it.listeners.ssl_redirect.is_some()).map(MemberConfig::key).collect_vec();
    let named = some_of(&redirecting);
    let plain = configs.iter().filter(|it| it.listeners.ports.is_some() && !it.listeners.listens_on(Protocol::Https));
    // A member that itself redirects to a port without HTTPS already has a finding with the same fix.
    let leads_nowhere = cx.sees_every_member() && !is_secure(cx, port);
    for config in plain.filter(|it| !leads_nowhere || it.listeners.ssl_redirect.is_none()) {
        let spec = &config.member.ingress().spec;
        if spec.default_backend.is_some() || spec.rules.iter().any(|rule| rule.http.is_some()) {
            let message = format!("It listens on HTTP alone, which ssl-redirect on {named} leaves without rules");
            let others = redirecting.iter().filter(|key| **key != config.key()).take(MOST_RELATED);
            findings.push(
                Finding::new(SSL_REDIRECT_DROPS_ROUTES, Impact::SilentMisroute, message)
                    .blame(config.key(), Field::alb("listen-ports"))
                    .related(others.map(|key| (*key).clone()))
                    .fix(format!(r#"Add {{"HTTPS":{port}}} to its listen-ports, with a certificate for its hosts."#)),
            );
        }
    }
}

fn uncertified(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let brings_one = |config: &MemberConfig| {
        config.listeners.certificates != CertificateSource::Discovered || config.member.hosts().next().is_some()
    };
    for port in cx.model.listeners.iter().filter(|it| it.protocol == Protocol::Https).map(|it| it.port) {
        if !cx.model.configs_on(port).any(brings_one) {
            let message = format!("HTTPS port {port} has no certificate, and no host to discover one by");
            let finding = if may_have_unseen_siblings(cx) {
                let message = format!("{message}, unless a sibling or the class's Params bring one");
                Finding::new(HTTPS_WITHOUT_CERTIFICATE, Impact::Risk, message).severity(Severity::Info)
            } else {
                Finding::blocking(HTTPS_WITHOUT_CERTIFICATE, message)
            };
            let blame = |config: &MemberConfig| finding.clone().blame(config.key(), Field::alb("listen-ports"));
            findings.extend(cx.model.configs_on(port).map(blame));
        }
    }
}

fn security_groups(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    let configs = &cx.model.configs;
    let own = configs.iter().find_map(|it| Some((it, it.load_balancer.security_groups.as_ref()?)));
    let Some((setter, groups)) = own.filter(|(_, groups)| !groups.value.is_empty()) else { return };

    let asked = configs.iter().find_map(|it| Some((it, it.load_balancer.manage_backend_rules.as_ref()?)));
    let (culprit, origin, managed) = match asked {
        Some((config, asked)) => (config, &asked.origin, asked.value),
        None => (setter, &groups.origin, cx.flags.manage_backend_security_group_rules),
    };
    if managed && !cx.flags.backend_security_group {
        let message = "Backend rules are to be managed, but the controller's backend security group is off";
        findings.push(Finding::blocking(BACKEND_SECURITY_GROUP_DISABLED, message).blame_origin(culprit.key(), origin));
    }

    for config in configs {
        for ranges in config.listeners.inbound_cidrs.iter().chain(&config.listeners.prefix_lists) {
            let message = format!("{} has no effect, since {} sets security-groups", ranges.origin, setter.key());
            let finding = Finding::new(INBOUND_RULES_IGNORED, Impact::Risk, message).severity(Severity::Info);
            findings.push(finding.blame_origin(config.key(), &ranges.origin));
        }
    }
}
