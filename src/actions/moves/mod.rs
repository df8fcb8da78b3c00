//! Moving a certificate, with every Ingress that needs it, to another ALB.

mod copies;
mod dedicated;
mod managed;
mod regroup;
mod state;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;

pub(super) use self::dedicated::arrival as dedicated_arrival;
pub use self::state::{GroupMoveState, MoveStage, move_states};
pub use self::status::MoveStatus;
use super::{ActionContext, ActionRefused, OrRefused, Proposal};
use crate::diagnose::{AlbReport, AlbUsage, GroupReport, QuotaGauge, Snapshot};
use crate::model::objects::Ingress;
use crate::model::pattern::{self, LetterCase};
use crate::model::{DEFAULT_DRAIN, Group, GroupId, KIAC_CERTIFICATE, Kind, Lookup, Member, ObjectKey, Owner};
use crate::text::some_of;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveRequest {
    /// The certificate that identifies the move.
    pub certificate: String,
    /// Further certificates of the same ALB, which move with it.
    pub more: Vec<String>,
    /// The source: an ALB's name or ARN, or a group's name. Required if several ALBs hold the certificate.
    pub from: Option<String>,
    /// For LBC, a group, which may be new. For albscope, an ALB of the group or [`NEW`]. For KIAC, [`DEDICATED`].
    pub to: String,
    pub drain: SignedDuration,
}

impl MoveRequest {
    /// A request with the default drain, and no source named.
    pub fn new(certificate: &str, to: &str) -> Self {
        Self { certificate: certificate.into(), more: Vec::new(), from: None, to: to.into(), drain: DEFAULT_DRAIN }
    }
}

const NO_AUTO_MODE_MOVE: &str = "Under EKS Auto Mode the class decides the group, so albscope cannot move an Ingress. Give it a class whose IngressClassParams name another group";

pub const NEW: &str = "new";
pub const DEDICATED: &str = "dedicated";

/// For certificates, rules and target groups: the quota's name, its usage now, and its usage after a move.
pub type QuotaForecast = Vec<(&'static str, QuotaGauge, usize)>;

/// An ALB or group that a certificate could move to.
#[derive(Clone, Debug, PartialEq)]
pub struct MoveDestination {
    /// The value to pass as [`MoveRequest::to`].
    pub to: String,
    pub label: String,
    /// Empty if the usage is unknown.
    pub gauges: QuotaForecast,
    pub refusal: Option<ActionRefused>,
}

/// The Ingresses that would move with a certificate, and their current group and ALB.
struct MovingMembers<'a> {
    certificate: &'a str,
    /// The certificate's main domain, or without ACM the end of its ARN.
    label: &'a str,
    /// The number of further certificates that were asked for.
    more: usize,
    report: &'a GroupReport,
    /// `None` if AWS was not read, or the ALB does not exist yet.
    alb: Option<&'a AlbReport>,
    /// In the order of their rules.
    members: Vec<&'a Arc<Ingress>>,
}

/// Lists the certificate's possible destinations, with the refused ones last.
pub fn destinations(cx: ActionContext<'_>, request: &MoveRequest) -> OrRefused<Vec<MoveDestination>> {
    let moving = MovingMembers::of(cx, request)?;
    let mut all = match moving.report.group.id.owner {
        Owner::Lbc => regroup::destinations(cx, &moving)?,
        Owner::Albscope => managed::destinations(cx, &moving)?,
        Owner::AutoMode => refuse!("{NO_AUTO_MODE_MOVE}"),
        Owner::Kiac | Owner::Other => dedicated::destinations(cx, &moving),
    };
    all.sort_by_key(|destination| destination.refusal.is_some());
    Ok(all)
}

pub(super) fn propose(cx: ActionContext<'_>, request: &MoveRequest) -> OrRefused<Proposal> {
    let moving = MovingMembers::of(cx, request)?;
    match moving.report.group.id.owner {
        Owner::Lbc => regroup::propose(cx, &moving, request),
        Owner::Albscope => managed::propose(cx, &moving, request),
        Owner::AutoMode => refuse!("{NO_AUTO_MODE_MOVE}"),
        Owner::Kiac | Owner::Other => dedicated::propose(cx, &moving, request),
    }
}

pub(super) fn propose_cancel(cx: ActionContext<'_>, certificate: &str) -> OrRefused<Proposal> {
    let state = cx.move_state(certificate);
    state.map_or_else(|| managed::propose_cancel(cx, certificate), |it| it.propose_cancel(cx))
}

pub(super) fn propose_confirm(cx: ActionContext<'_>, certificate: &str) -> OrRefused<Proposal> {
    let state = cx.move_state(certificate);
    let mut proposal = state.map_or_else(|| managed::propose_confirm(cx, certificate), |it| it.propose_confirm())?;
    let warning = "Once the drain is over the source stops serving these hosts, wherever their DNS points";
    proposal.warnings.push(warning.into());
    let statuses = MoveStatus::all(cx.snapshot, &move_states(cx, &BTreeSet::new()));
    let address =
        statuses.into_iter().find(|it| it.certificates.iter().any(|arn| arn == certificate)).and_then(|it| it.address);
    proposal.warnings.insert(
        0,
        match address {
            Some(address) => format!("You vouch that their DNS points at {address}"),
            None => "The destination has no DNS name yet".into(),
        },
    );
    Ok(proposal)
}

impl ActionContext<'_> {
    /// Describes the current stage of the move of `certificate`, if one is in progress.
    pub fn moving(self, certificate: &str) -> Option<String> {
        self.move_state(certificate).map(|state| state.doing()).or_else(|| managed::doing(self, certificate))
    }

    pub fn move_state(self, certificate: &str) -> Option<GroupMoveState> {
        move_states(self, &BTreeSet::new()).into_iter().find(|state| state.record.certificate == certificate)
    }
}

impl<'a> MovingMembers<'a> {
    fn of(cx: ActionContext<'a>, request: &'a MoveRequest) -> OrRefused<Self> {
        let mut moving = Self::find(cx, &request.certificate, request.from.as_deref())?;
        let source = moving.names().next().map(str::to_owned);
        let mut keys: BTreeSet<_> = moving.keys().cloned().collect();
        for certificate in &request.more {
            keys.extend(Self::find(cx, certificate, source.as_deref())?.keys().cloned());
        }
        moving.members =
            moving.report.group.active().map(Member::ingress).filter(|it| keys.contains(it.key())).collect();
        moving.more = request.more.len();
        Ok(moving)
    }

    fn find(cx: ActionContext<'a>, certificate: &'a str, from: Option<&str>) -> OrRefused<Self> {
        cx.require_whole_view()?;
        if cx.moving(certificate).is_some() {
            refuse!("That certificate is being moved already. Let that finish, or cancel it");
        }
        let mut candidates = Self::all(cx, certificate);
        candidates.retain(|moving| from.is_none_or(|from| moving.names().contains(&from)));
        match (candidates.len(), from) {
            (1, _) => Ok(candidates.remove(0)),
            (0, _) if needing(cx, certificate).iter().any(|it| it.member_kind() != Kind::Ingress) && from.is_none() => {
                refuse!("Only Gateways need {certificate}, and moves are for Ingresses")
            }
            (0, Some(from)) => refuse!("No Ingress on {from} needs {certificate}"),
            (0, None) => refuse!("No Ingress is seen to need {certificate}"),
            _ => {
                let names = some_of(candidates.iter().filter_map(|it| it.names().next()));
                refuse!("Several ALBs hold it. Pick one with --from: {names}")
            }
        }
    }

    /// Returns one set of members for each ALB on which the certificate is needed.
    fn all(cx: ActionContext<'a>, certificate: &'a str) -> Vec<Self> {
        let needing = needing(cx, certificate);
        let known = cx.snapshot.aws.certificates.iter().find(|it| it.arn == certificate);
        let label = match known.map(|it| &it.certificate) {
            Some(Lookup::Found(it)) if let Some(domain) = it.domains.first() => domain.as_str(),
            _ => certificate.rsplit('/').next().unwrap_or_default(),
        };
        let mut candidates = Vec::new();
        for id in needing.iter().filter_map(|key| cx.analyzer.groups_of(key).first()).sorted().dedup() {
            let Ok(report) = cx.group(id) else { continue };
            let active = report.group.active().map(|it| it.ingress());
            let by_alb = active.into_group_map_by(|it| alb_of(cx, id, it).map(|alb| &alb.balancer.arn));
            for (_, placed) in by_alb.into_iter().sorted_by_key(|(arn, _)| *arn) {
                let members = with_host_mates(&placed, |it| needing.contains(it.key()));
                let alb = members.first().map(|first| alb_of(cx, id, first));
                candidates.extend(alb.map(|alb| Self { certificate, label, more: 0, report, alb, members }));
            }
        }
        candidates
    }

    /// The names by which `--from` can select this source.
    fn names(&self) -> impl Iterator<Item = &str> {
        let of_alb =
            self.alb.into_iter().flat_map(|alb| [&alb.balancer.name, &alb.balancer.arn, &alb.balancer.dns_name]);
        of_alb.map(String::as_str).chain([&*self.report.group.id.name])
    }

    fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.members.iter().map(|ingress| ingress.key())
    }

    /// The group, with only the members that would move.
    fn group(&self) -> Group {
        let members = self.report.group.members.iter().filter(|it| self.keys().contains(it.key())).cloned().collect();
        Group { id: self.report.group.id.clone(), members }
    }

    fn title(&self, to: impl std::fmt::Display) -> String {
        let more = if self.more > 0 { format!(" and {} more,", self.more) } else { String::new() };
        format!("Move certificate {}{more} with {} to {to}", self.label, some_of(self.keys()))
    }
}

/// Every pair of an Ingress and the ARN of one of its certificates, explicit or discovered.
fn needs(snapshot: &Snapshot) -> impl Iterator<Item = (&ObjectKey, &str)> {
    let members = snapshot.groups.iter().flat_map(|report| report.group.staying());
    let named = members.flat_map(|it| named_certificates(it.ingress()).map(|arn| (it.key(), arn)));
    let known = snapshot.aws.certificates.iter();
    named.chain(known.flat_map(|it| it.needed_by.iter().map(|need| (&need.ingress, it.arn.as_str()))))
}

pub fn certificates_by_ingress(snapshot: &Snapshot) -> BTreeMap<&ObjectKey, Vec<&str>> {
    needs(snapshot).unique().into_group_map().into_iter().collect()
}

fn needing(cx: ActionContext<'_>, certificate: &str) -> BTreeSet<ObjectKey> {
    needs(cx.snapshot).filter(|(_, arn)| *arn == certificate).map(|(key, _)| key.clone()).collect()
}

fn named_certificates(ingress: &Ingress) -> impl Iterator<Item = &str> {
    let keys = ["alb.ingress.kubernetes.io/certificate-arn", KIAC_CERTIFICATE];
    let lists = keys.into_iter().filter_map(|key| ingress.metadata.annotation(key));
    lists.flat_map(|list| list.split(',')).map(str::trim).filter(|arn| !arn.is_empty())
}

fn alb_of<'a>(cx: ActionContext<'a>, group: &GroupId, ingress: &Ingress) -> Option<&'a AlbReport> {
    let is_its = |alb: &&AlbReport| group.owner != Owner::Albscope || ingress.address() == Some(&alb.balancer.dns_name);
    cx.albs_of(group).find(is_its)
}

fn share_host(a: &Ingress, b: &Ingress) -> bool {
    a.rule_hosts().any(|own| b.rule_hosts().any(|theirs| pattern::may_overlap(own, theirs, LetterCase::Ignored)))
}

/// The `chosen` Ingresses and, transitively, all that share a host with one, since DNS moves a host as a whole.
fn with_host_mates<'a>(all: &[&'a Arc<Ingress>], chosen: impl Fn(&Ingress) -> bool) -> Vec<&'a Arc<Ingress>> {
    let mut taken = all.iter().positions(|it| chosen(it)).collect_vec();
    let mut next = 0;
    while let Some(member) = taken.get(next).map(|index| all[*index]) {
        let mates = all.iter().positions(|other| share_host(member, other));
        let untaken = mates.filter(|index| !taken.contains(index)).collect_vec();
        taken.extend(untaken);
        next += 1;
    }
    taken.into_iter().sorted().map(|index| all[index]).collect()
}

fn drain_seconds(drain: SignedDuration) -> u32 {
    drain.as_secs().max(0).try_into().unwrap_or(u32::MAX)
}

/// Adds `more` to a destination's usage. Also returns a refusal if that exceeds a quota.
fn add_usage(before: [QuotaGauge; 3], more: [usize; 3]) -> (QuotaForecast, Option<ActionRefused>) {
    let gauges = itertools::izip!(["certificates", "rules", "target groups"], before, more)
        .map(|(what, it, more)| (what, it, it.used + more))
        .collect_vec();
    let full = gauges.iter().find(|(_, gauge, after)| *after > gauge.limit.max(gauge.used));
    let refusal = full.map(|(what, gauge, after)| {
        ActionRefused(format!("It has no room: it would need {after} {what}, and takes {}", gauge.limit))
    });
    (gauges, refusal)
}

/// An ALB's usage of certificates, rules and target groups. Without `usage`, the ALB counts as empty.
fn quota_gauges(cx: ActionContext<'_>, usage: Option<&AlbUsage>) -> [QuotaGauge; 3] {
    let known = cx.analyzer.world().aws().quotas();
    let quotas = known.unwrap_or(crate::model::Quotas::DEFAULT);
    let unused = |limit| QuotaGauge { used: 0, wanted: None, limit, assumed: known.is_none() };
    let empty = [quotas.certificates, quotas.rules, quotas.target_groups].map(unused);
    usage.map_or(empty, |it| [it.certificates, it.rules, it.target_groups])
}
