//! The hops of a plain GET of a URL, through each group that may get it.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::Palette;
use super::json::{JsonController, JsonUnchecked};
use crate::diagnose::hops::{Hop, HopKind, HopStatus, RuleMatch, Trace, TracedRoute};
use crate::diagnose::{GroupState, Snapshot, UncheckedItem, codes};
use crate::model::{Action, CoverageGap, ObjectKey, Owner};
use crate::text::{count, printable, some_of};

/// The Ingresses that were too large to evaluate, whose rules might match instead.
fn too_large(snapshot: &Snapshot) -> Vec<&ObjectKey> {
    let findings = snapshot.findings().filter(|finding| finding.code == codes::TOO_LARGE);
    findings.filter_map(|finding| finding.culprit.as_ref()).collect()
}

/// What could not be read. What is still loading is off the request's path, and was left out on purpose.
fn unchecked(snapshot: &Snapshot) -> impl Iterator<Item = &UncheckedItem> {
    snapshot.unchecked.iter().filter(|unchecked| unchecked.why != CoverageGap::Loading)
}

pub fn text(out: &mut impl Write, trace: &Trace, snapshot: &Snapshot, palette: Palette) -> io::Result<()> {
    let port = trace.url.port_or_known_default().unwrap_or_default();
    writeln!(out, "GET {}\n", printable(trace.url.as_str()))?;
    for route in trace.concerned().sorted_by_key(|route| route.status()) {
        describe(out, route, palette)?;
    }
    let others = trace.routes.iter().filter(|route| !route.is_concerned);
    if trace.routes.iter().all(|route| route.matched.is_none()) {
        writeln!(out, "No group listens on port {port}.")?;
    } else if trace.concerned().next().is_none() {
        writeln!(out, "No rule on port {port} matches this URL.")?;
    }
    let by_answer = others.filter_map(|route| Some((answer_of_other(route.matched.as_ref()?), route))).into_group_map();
    for (answer, routes) in by_answer.into_iter().sorted_by_key(|(answer, _)| *answer) {
        let names = some_of(routes.iter().map(|route| printable(&route.report.group.id.name)));
        writeln!(out, "{} without this host would answer with {answer}: {names}", count(routes.len(), "group"))?;
    }
    if let left_out @ [_, ..] = &too_large(snapshot)[..] {
        writeln!(out, "Left out, as too large to evaluate: {}", printable(&some_of(left_out)))?;
    }
    if unchecked(snapshot).next().is_some() {
        writeln!(out, "Unchecked: {}", unchecked(snapshot).map(|unchecked| unchecked.what).unique().join(", "))?;
    }
    Ok(())
}

fn answer_of_other(matched: &RuleMatch) -> &'static str {
    match matched.action {
        _ if matched.route.is_some() => "a rule for any host",
        Action::Redirect(_) => "a redirect to HTTPS",
        _ => "404",
    }
}

fn describe(out: &mut impl Write, route: &TracedRoute, palette: Palette) -> io::Result<()> {
    let field = |out: &mut dyn Write, label: &str, text: &str| {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(text.lines()).try_for_each(|(label, line)| writeln!(out, "  {label:<8}  {}", printable(line)))
    };
    let (group, verdict) = (&route.report.group.id, route.verdict());
    writeln!(out, "{}", palette.hop(route.status(), printable(&verdict)))?;
    if let Some(hop) = route.culprit() {
        field(out, "problem", &printable(&hop.detail))?;
        if let Some(cause) = hop.cause() {
            let origin = cause.origin.iter().map(|origin| format!("{}, {}", origin.object, origin.field));
            field(out, "culprit", &origin.chain([format!("({})", cause.code)]).join(" "))?;
        }
        field(out, "fix", &hop.fix().unwrap_or_default())?;
    }
    writeln!(
        out,
        "\n  {} {} ({})",
        palette.state(route.report.state),
        palette.strong(printable(&group.name)),
        route.report.controller()
    )?;
    for Hop { kind, name, status, detail, evidence, findings, .. } in &route.hops {
        let status = palette.hop(*status, format!("{status:<8}"));
        writeln!(out, "  {status}  {kind:<13}  {}", palette.strong(printable(name)))?;
        let others = findings.iter().filter(|finding| finding.message != *detail);
        let others = others.map(|finding| format!("{}: {}", finding.severity, finding.headline()));
        for line in [detail].into_iter().chain(evidence).cloned().chain(others) {
            writeln!(out, "{:27}{}", "", printable(&line))?;
        }
    }
    route.notes.iter().try_for_each(|note| field(out, "note", note))?;
    if !route.suspects.is_empty() {
        writeln!(out, "\n  If requests fail all the same, these causes cannot be checked from here:")?;
        route.suspects.iter().try_for_each(|suspect| writeln!(out, "  - {}", printable(suspect)))?;
    }
    writeln!(out)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonRoutes<'a> {
    url: &'a str,
    controllers: Vec<JsonController<'a>>,
    routes: Vec<JsonRoute<'a>>,
    /// The groups that name the host, and have no listener on the port.
    not_listening: Vec<JsonRoute<'a>>,
    too_large: Vec<&'a ObjectKey>,
    unchecked: Vec<JsonUnchecked<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonRoute<'a> {
    group: &'a str,
    owner: Owner,
    state: GroupState,
    #[serde(flatten)]
    rule: Option<JsonRule<'a>>,
    notes: &'a [String],
    expected_status: Option<u16>,
    hops: Vec<JsonHop<'a>>,
    suspects: &'a [String],
}

#[derive(Serialize)]
struct JsonRule<'a> {
    priority: Option<u32>,
    position: Option<u32>,
    ingress: Option<&'a ObjectKey>,
    /// The Ingress or the route that the rule comes from.
    member: Option<super::json::JsonObject>,
    action: &'static str,
    backends: Vec<String>,
    authenticated: bool,
    description: String,
}

#[derive(Serialize)]
struct JsonHop<'a> {
    kind: HopKind,
    name: &'a str,
    status: HopStatus,
    detail: &'a str,
    evidence: &'a [String],
    fix: Option<String>,
    findings: Vec<&'static str>,
}

impl<'a> From<&'a TracedRoute> for JsonRoute<'a> {
    fn from(route: &'a TracedRoute) -> Self {
        let report = &route.report;
        let rule = route.matched.as_ref().map(|RuleMatch { position, route, action, is_authenticated, .. }| JsonRule {
            priority: position.filter(|_| report.has_known_priorities()),
            position: position.filter(|_| report.has_known_order()),
            ingress: route.as_ref().map(|route| &route.member).filter(|_| !report.group.id.is_gateway()),
            member: route.as_ref().map(|route| route.member.member_object().into()),
            action: action.name(),
            backends: action.targets().iter().map(|each| each.target.to_string()).collect(),
            authenticated: *is_authenticated,
            description: action.to_string(),
        });
        let hops = route.hops.iter().map(|hop @ Hop { kind, name, status, detail, evidence, findings, .. }| {
            let findings = findings.iter().map(|finding| finding.code.name).unique().collect();
            JsonHop { kind: *kind, name, status: *status, detail, evidence, fix: hop.fix(), findings }
        });
        Self {
            group: &report.group.id.name,
            owner: report.group.id.owner,
            state: report.state,
            rule,
            notes: &route.notes,
            expected_status: route.expected_status,
            hops: hops.collect(),
            suspects: &route.suspects,
        }
    }
}

pub fn json(out: &mut impl Write, trace: &Trace, snapshot: &Snapshot) -> io::Result<()> {
    let (routes, not_listening) = trace.routes.iter().map(JsonRoute::from).partition(|route| route.rule.is_some());
    let (too_large, unchecked) = (too_large(snapshot), unchecked(snapshot).map(Into::into).collect());
    super::write_json(
        out,
        &JsonRoutes {
            url: trace.url.as_str(),
            controllers: JsonController::all(snapshot),
            routes,
            not_listening,
            too_large,
            unchecked,
        },
    )
}
