//! The selected objects that an action applies to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::actions::moves::{MoveStatus, certificates_by_ingress};
use crate::diagnose::{ActionKind, GroupReport, GroupState};
use crate::model::{GroupId, IngressPatch, Member, ObjectKey};
use crate::ui::ViewContext;

/// The objects that the selected row identifies. Each action derives whatever else it needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionTarget {
    pub marked: Vec<Mark>,
    pub group: Option<GroupId>,
    pub ingress: Option<ObjectKey>,
    pub certificate: Option<String>,
    /// The ALB's ARN.
    pub load_balancer: Option<String>,
    /// The patch of the selected finding.
    pub patch: Option<Arc<IngressPatch>>,
    /// Whether the current view is the progress page of the certificate's move.
    pub is_move_page: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Group(GroupId),
    /// A certificate, by its ARN.
    Certificate(String),
}

/// The certificates on one ALB that the same Ingresses need, and that therefore move together.
#[derive(Clone, Debug, PartialEq)]
pub struct CertificateSet {
    /// The ARN that identifies the move.
    pub certificate: String,
    pub companions: Vec<String>,
    /// The ALB's name, or else the group's.
    pub source: String,
    /// Whether the certificate is needed on no other ALB or group.
    pub is_only_source: bool,
    pub needed_by: Vec<ObjectKey>,
    /// Whether a finding advises moving it.
    pub is_advised: bool,
}

impl ActionTarget {
    pub fn group(id: &GroupId) -> Self {
        Self { group: Some(id.clone()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn marked_groups(&self) -> Vec<GroupId> {
        self.marked.iter().filter_map(|mark| if let Mark::Group(id) = mark { Some(id.clone()) } else { None }).collect()
    }

    pub(super) fn marked_certificates(&self) -> Vec<&String> {
        self.marked.iter().filter_map(|mark| if let Mark::Certificate(arn) = mark { Some(arn) } else { None }).collect()
    }

    /// The patch of the selected finding, else the first of the selected Ingress or group. For a blocked group, only one
    /// that ends a cause of the block.
    pub(super) fn offered_patch(&self, cx: &ViewContext) -> Option<Arc<IngressPatch>> {
        let report = self.report(cx)?;
        let is_for_block = report.state == GroupState::Blocked && self.ingress.is_none() && self.patch.is_none();
        let findings = report.findings.iter().filter(|finding| !is_for_block || finding.stops_owner());
        let patches = findings.filter_map(|finding| finding.patch.as_ref());
        let mut own = patches.filter(|patch| self.ingress.as_ref().is_none_or(|key| *key == patch.ingress));
        own.clone().find(|patch| self.patch.as_ref() == Some(patch)).or_else(|| own.next()).cloned()
    }

    pub(super) fn report<'a>(&self, cx: &'a ViewContext) -> Option<&'a GroupReport> {
        let moving = || self.move_status(cx)?.members.first();
        let report = match &self.group {
            Some(id) => cx.group(id),
            None => self.ingress.as_ref().or_else(moving).and_then(|key| cx.feed.snapshot.group_of(key)),
        };
        report.map(|it| &**it)
    }

    /// The selected Ingress. For a selected group: the first member that `fits`, else its culprit or only member.
    pub(super) fn member<'a>(&self, cx: &'a ViewContext, fits: impl Fn(&Member) -> bool) -> Option<&'a Member> {
        let report = self.report(cx)?;
        let (group, culprit) = (&report.group, crate::ui::views::culprit(report));
        if let Some(key) = &self.ingress {
            return group.member(key);
        }
        if self.certificate.is_some() {
            let mut moving = self.move_status(cx)?.members.iter().filter_map(|key| group.member(key));
            return moving.clone().find(|it| fits(it)).or_else(|| moving.next());
        }
        let culprit = culprit.and_then(|key| group.member(key));
        let fitting = culprit.into_iter().chain(&group.members).find(|it| fits(it));
        fitting.or(culprit).or_else(|| group.members.iter().exactly_one().ok())
    }

    /// The move that the selection is part of.
    pub(super) fn move_status<'a>(&self, cx: &'a ViewContext) -> Option<&'a MoveStatus> {
        cx.move_statuses.iter().find(|move_status| match (&self.certificate, &self.ingress, &self.group) {
            (Some(certificate), ..) => move_status.certificates.contains(certificate),
            (None, Some(key), group) => {
                let member = group.as_ref().and_then(|id| cx.group(id)?.group.member(key));
                let original = member.and_then(|it| it.ingress().original());
                move_status.members.contains(original.as_ref().unwrap_or(key))
            }
            (None, None, group) => group.as_ref().is_some_and(|id| move_status.groups.contains(id)),
        })
    }

    /// The certificate sets that a move of the selection could mean. Those that a finding advises come first.
    pub fn certificate_sets(&self, cx: &ViewContext) -> Vec<CertificateSet> {
        let snapshot = &*cx.feed.snapshot;
        let (mut needs, mut chosen) = (BTreeMap::<_, BTreeMap<_, Vec<_>>>::new(), Vec::new());
        let certificates = certificates_by_ingress(snapshot);
        let marked: BTreeSet<_> = self.marked_certificates().into_iter().map(String::as_str).collect();
        let members = snapshot.groups.iter().flat_map(|report| report.group.staying().map(move |it| (report, it)));
        for (report, member) in members {
            let (id, key) = (&report.group.id, member.key());
            let Some(own) = certificates.get(key) else { continue };
            let mut albs = snapshot.aws.load_balancers.iter().filter(|alb| alb.group.as_ref() == Some(id));
            let alb = albs.find(|alb| !report.is_managed() || member.address() == Some(&alb.balancer.dns_name));
            let source = alb.map_or(&*id.name, |alb| &alb.balancer.name);
            let is_here = match (&self.load_balancer, alb) {
                (Some(arn), Some(alb)) => *arn == alb.balancer.arn,
                _ => self.group.as_ref().is_none_or(|group| group == id),
            };
            for &certificate in own {
                needs.entry(certificate).or_default().entry(source).or_default().push(key.clone());
                let is_meant = match &self.certificate {
                    _ if !marked.is_empty() => marked.contains(certificate),
                    Some(meant) => meant == certificate,
                    None => self.ingress.as_ref().is_none_or(|meant| meant == key),
                };
                chosen.extend((is_here && is_meant).then_some((certificate, source)));
            }
        }
        let findings = self.report(cx).into_iter().flat_map(|report| &report.findings);
        let advice = findings.clone().find(|finding| finding.shortcut() == Some(ActionKind::Move));
        let is_advised = |key: &ObjectKey| advice.is_some_and(|it| it.blames(key) || it.related.contains(key));
        let mut together = BTreeMap::<_, Vec<_>>::new();
        for (certificate, source) in chosen.into_iter().unique() {
            together.entry((&needs[certificate][source], source)).or_default().push(certificate);
        }
        let sets = together.into_iter().filter_map(|((needed_by, source), certificates)| {
            let (&certificate, companions) = certificates.split_first()?;
            Some(CertificateSet {
                certificate: certificate.into(),
                companions: companions.iter().map(|&arn| arn.into()).collect(),
                source: source.into(),
                is_only_source: needs[certificate].len() == 1,
                needed_by: needed_by.clone(),
                is_advised: needed_by.iter().all(is_advised),
            })
        });
        sets.sorted_by_key(|set| (!set.is_advised, !set.needed_by.iter().any(is_advised))).collect()
    }
}
