//! A request's path from the ALB to the pods, hop by hop.

mod backend;
mod frontend;
mod hop;
mod request;
mod rule;
mod selection;
mod suspects;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use itertools::Itertools;
use url::Url;

pub use self::hop::{Hop, HopKind, HopStatus};
pub use self::request::RequestUrl;
pub use self::selection::{RuleMatch, serving_member};
use super::aws::AlbOfGroup;
use super::evaluate::EvalContext;
use super::{CheckContext, Finding, GroupReport};
use crate::model::{
    Action, CoverageGap, GroupId, GroupModel, Kind, LabelQuery, Lookup, Member, ObjectKey, ObjectRef, WorldKey,
};

/// The groups that a trace covers.
#[derive(Clone, Copy, PartialEq)]
pub enum TraceScope {
    /// The groups that name the host. If none does, those with a rule for any host.
    Concerned,
    /// Those, and every other group that listens on the port.
    Listening,
}

/// The paths that a plain GET of a URL takes, one for each group.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub request: RequestUrl,
    pub url: Url,
    pub routes: Vec<TracedRoute>,
    /// The lists of pods and nodes that the concerned routes need.
    pub queries: BTreeSet<LabelQuery>,
    /// The Services of the concerned groups that lie outside the namespace which was listed.
    pub unread_services: BTreeSet<ObjectKey>,
    /// The ARNs of the target groups on the concerned routes.
    pub target_groups: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TracedRoute {
    pub report: Arc<GroupReport>,
    pub is_concerned: bool,
    /// The ALB's DNS name.
    pub address: Option<String>,
    /// What the manifests ask for. `None` if the group has no listener on the port.
    pub matched: Option<RuleMatch>,
    pub hops: Vec<Hop>,
    /// The status that the ALB itself gives. `None` if a pod answers, if nothing does, or if that is unknown.
    pub expected_status: Option<u16>,
    /// The reasons why the ALB may respond differently.
    pub notes: Vec<String>,
    /// The usual causes of errors that cannot be checked, as far as this backend is open to them.
    pub suspects: Vec<String>,
}

/// The inputs of one group's hops.
struct HopContext<'a> {
    cx: &'a CheckContext<'a>,
    report: &'a GroupReport,
    request: &'a RequestUrl,
    url: &'a Url,
    matched: Option<&'a RuleMatch>,
    /// The member that the request is meant for.
    member: Option<&'a Member>,
    alb: Option<&'a AlbOfGroup<'a>>,
}

impl<'a> HopContext<'a> {
    fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    /// What has the rules of such a group, with its article.
    fn any_member(&self) -> &'static str {
        if self.cx.group.id.is_gateway() { "a route" } else { "an Ingress" }
    }

    /// The member's address, or else the group's.
    fn address(&self) -> Option<&'a str> {
        let published = self.member.into_iter().chain(self.cx.group.active()).find_map(|it| it.address());
        published.or(self.alb.map(|alb| alb.balancer.dns_name.as_str()))
    }

    /// The findings that keep the owner from deploying the member.
    fn blockers(&self) -> impl Iterator<Item = &'a Finding> {
        let blames_member = |finding: &Finding| self.member.is_some_and(|member| finding.blames(member.key()));
        let blocking = self.report.findings.iter().filter(|finding| finding.effect.blocks() && finding.stops_owner());
        blocking.filter(move |finding| finding.blocks_others() || blames_member(finding)).take(3)
    }
}

pub(super) fn trace<'a>(
    request: &RequestUrl,
    scope: TraceScope,
    reports: impl Iterator<Item = &'a Arc<GroupReport>>,
    context: &EvalContext<'_>,
) -> Trace {
    let (url, candidates) = selection::candidates(request, reports);
    let (routes, queries, unread_services, target_groups) = Default::default();
    let mut trace = Trace { request: request.clone(), url, routes, queries, unread_services, target_groups };
    for candidate in candidates.into_iter().filter(|it| it.is_concerned || scope == TraceScope::Listening) {
        let selection::Candidate { report, matched, is_concerned } = candidate;
        let (group, world) = (&report.group, context.reader(&report.group.id));
        // The model is the costly part, and most groups of a cluster only answer with their default.
        let has_route = matched.as_ref().is_some_and(|matched| matched.route.is_some());
        let model = if is_concerned || has_route {
            GroupModel::of(group, &report.lbc.flags, &world)
        } else {
            GroupModel::default()
        };
        let mut target_groups = BTreeSet::new();
        let route = context.check(group, &model, &report.lbc, &world, |cx| {
            let member = selection::member_for(request, report, matched.as_ref());
            let alb = member.and_then(|member| cx.resources.pointed_at(member).or(cx.resources.alb_of(member)));
            let alb = alb.or(cx.resources.albs.first());
            let path = HopContext { cx, report, request, url: &trace.url, matched: matched.as_ref(), member, alb };
            let (hops, expected_status, suspects) = follow(&path, &mut target_groups);
            let (address, notes) = (path.address().map(Into::into), rule::caveats(&path));
            let (report, matched) = (Arc::clone(report), matched.clone());
            TracedRoute { report, is_concerned, address, matched, hops, expected_status, notes, suspects }
        });
        trace.routes.push(route);
        if is_concerned {
            trace.target_groups.append(&mut target_groups);
            let is_unread = |it: &ObjectRef| context.world.object(it) == Lookup::Unknown(CoverageGap::OtherNamespaces);
            for key in world.finish().cluster {
                match key {
                    WorldKey::Query(query) => _ = trace.queries.insert(Arc::unwrap_or_clone(query)),
                    WorldKey::Object(it) if it.kind == Kind::Service && is_unread(&it) => {
                        _ = trace.unread_services.insert(it.key)
                    }
                    _ => {}
                }
            }
        }
    }
    trace
}

/// Returns a group's hops, the status that its ALB gives, and the suspects. Adds the target groups on the way.
fn follow(path: &HopContext<'_>, target_groups: &mut BTreeSet<String>) -> (Vec<Hop>, Option<u16>, Vec<String>) {
    let mut hops = frontend::hops(path);
    let Some(rule::Served { hop, action, login_status }) = rule::served(path) else {
        let status = first_broken(&hops).and_then(|hop| hop.answers);
        return (hops, status, Vec::new());
    };
    hops.push(hop);
    let stops_early = first_broken(&hops).map(|hop| hop.answers);
    let branches = backend::branches(path, &action);
    let mut of_branches = branches.iter().map(|branch| first_broken(&branch.hops).and_then(|hop| hop.answers));
    let of_action = match &action {
        Action::Forward(_) => of_branches.all_equal_value().ok().flatten(),
        Action::Redirect(redirect) => redirect.status.trim_start_matches("HTTP_").parse().ok(),
        Action::FixedResponse(response) => response.status.parse().ok(),
    };
    let mut suspects = Vec::new();
    for branch in branches {
        hops.extend(branch.hops);
        target_groups.extend(branch.target_groups);
        suspects.extend(branch.suspects);
    }
    let suspects = suspects.into_iter().unique().filter(|_| first_broken(&hops).is_none()).collect();
    (hops, stops_early.unwrap_or(login_status.or(of_action)), suspects)
}

fn first_broken(hops: &[Hop]) -> Option<&Hop> {
    hops.iter().find(|hop| hop.status == HopStatus::Broken)
}

impl Trace {
    pub fn concerned(&self) -> impl Iterator<Item = &TracedRoute> {
        self.routes.iter().filter(|route| route.is_concerned)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.concerned().map(|route| &route.report.group.id)
    }
}

impl TracedRoute {
    /// The hop to look at first: the first broken one, or else the first degraded one that has a fix.
    pub fn culprit(&self) -> Option<&Hop> {
        let faulty = self.hops.iter().filter(|hop| hop.status <= HopStatus::Degraded);
        faulty.min_by_key(|hop| (hop.status, hop.fix().is_none()))
    }

    pub fn status(&self) -> HopStatus {
        self.hops.iter().map(|hop| hop.status).min().unwrap_or(HopStatus::Unknown)
    }

    /// The path in one line: where it fails, and what a client gets.
    pub fn verdict(&self) -> String {
        let unknown = self.hops.iter().filter(|hop| hop.status == HopStatus::Unknown).map(|hop| hop.kind);
        let place = match self.culprit() {
            Some(hop) => format!("{} at {} {}", hop.status, hop.kind, hop.name),
            None if self.status() == HopStatus::Ok => "every hop is ok".to_owned(),
            None => format!("no fault found, but unknown: {}", unknown.unique().join(", ")),
        };
        let after_login = self.culprit().and_then(|hop| hop.answers).filter(|it| Some(*it) != self.expected_status);
        let verdict = match (self.expected_status, after_login) {
            (Some(first), Some(then)) => format!("{place}; a client gets {first}, and {then} after its login"),
            (Some(status), None) => format!("{place}; a client gets {status}"),
            (None, Some(status)) => format!("{place}; some requests get {status}"),
            (None, None) => place,
        };
        match self.report.findings.iter().find(|finding| finding.stops_owner() && self.culprit().is_none()) {
            Some(blocker) => format!("{verdict}. But no change deploys to this ALB: {}", blocker.headline()),
            None => verdict,
        }
    }

    /// Puts the DNS hop first, given the IP addresses of the host and of the ALB.
    pub fn add_dns(&mut self, host: &str, of_host: &BTreeSet<IpAddr>, of_alb: &BTreeSet<IpAddr>) {
        let hop = frontend::dns(host, self.address.as_deref(), of_host, of_alb);
        self.expected_status.take_if(|_| hop.status == HopStatus::Broken);
        self.hops.insert(0, hop);
    }
}
