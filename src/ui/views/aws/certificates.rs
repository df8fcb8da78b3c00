//! The certificates of one ALB or of all ALBs, worst first.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::balancer::OpenedAlb;
use super::gauges;
use crate::diagnose::{AlbCondition, AlbReport, AttachedCert, CertValidity, MemberNeedingCert};
use crate::model::aws::Certificate;
use crate::model::{Lookup, arn_id};
use crate::text::{some_of, span};
use crate::ui::{
    ActionTarget, Column, Document, Mark, Phrase, Selection, Sort, TableSource, TextRole, ViewContext, words,
};

/// The limit on the Ingresses and ALBs listed for a certificate: a wildcard can serve thousands.
const MAX_LISTED: usize = 100;

#[derive(Clone, Default)]
pub struct CertificatesView {
    pub on: Option<OpenedAlb>,
}

/// An ALB, and a certificate's attachment to it.
type CertOnAlb = (Arc<AlbReport>, AttachedCert);

pub struct Row {
    arn: String,
    certificate: Option<Arc<Certificate>>,
    status: CertState,
    needed_by: Vec<MemberNeedingCert>,
    places: Vec<CertOnAlb>,
}

/// A certificate's status in the list, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CertState {
    NotValid(CertValidity),
    /// The certificate is needed, and every ALB has been read without finding it.
    Unattached,
    Draining,
    Valid,
}

impl Row {
    fn new(
        arn: &str,
        lookup: &Lookup<Arc<Certificate>>,
        needs: &[MemberNeedingCert],
        places: Vec<CertOnAlb>,
        now: Timestamp,
    ) -> Self {
        let is_draining = !places.is_empty() && places.iter().all(|(_, it)| it.draining_until.is_some());
        let status = match CertValidity::of(lookup, now) {
            _ if is_draining => CertState::Draining,
            CertValidity::Valid => CertState::Valid,
            validity => CertState::NotValid(validity),
        };
        Self { arn: arn.to_owned(), certificate: lookup.clone().found(), status, needed_by: needs.to_vec(), places }
    }

    fn state(&self) -> Phrase {
        match self.status {
            CertState::NotValid(CertValidity::Unknown) => gauges::condition(AlbCondition::Unknown),
            CertState::NotValid(CertValidity::Expiring) => gauges::condition(AlbCondition::Expiring),
            CertState::NotValid(validity) => gauges::marked(AlbCondition::BadCertificate, validity),
            CertState::Unattached => Phrase::new(TextRole::Warning, "▲ on no ALB"),
            CertState::Draining => gauges::marked(AlbCondition::Changing, "draining"),
            CertState::Valid => gauges::marked(AlbCondition::Active, CertValidity::Valid),
        }
    }

    fn domains(&self) -> &[String] {
        self.certificate.as_ref().map_or(&[], |certificate| &certificate.domains)
    }

    /// The certificate's main domain, or the end of its ARN.
    fn name(&self) -> &str {
        self.domains().first().map_or_else(|| arn_id(&self.arn), String::as_str)
    }

    fn heading(&self) -> Phrase {
        and_more(Phrase::strong(self.name()), self.domains().len())
    }

    fn expiry(&self) -> Option<Timestamp> {
        self.certificate.as_ref()?.not_after
    }

    fn expires(&self, now: Timestamp) -> Phrase {
        match self.expiry() {
            Some(end) => Phrase::plain(relative(end, now)),
            None if self.status == CertState::NotValid(CertValidity::Unknown) => gauges::unknown(),
            None => Phrase::default(),
        }
    }

    fn albs(&self) -> Phrase {
        let first = self.places.first().map(|(alb, _)| Phrase::plain(&alb.balancer.name));
        match self.places.len() {
            ..=1 => first.unwrap_or_else(|| Phrase::muted("none seen")),
            many => Phrase::plain(format_args!("{many} ALBs")),
        }
    }

    fn users(&self, now: Timestamp) -> Phrase {
        match (self.needed_by.first(), self.places.iter().filter_map(|(_, it)| it.draining_until).max()) {
            (Some(first), _) => and_more(Phrase::plain(&first.ingress), self.needed_by.len()),
            (None, Some(until)) if until > now => Phrase::muted(format_args!("goes {}", relative(until, now))),
            (None, Some(_)) => Phrase::muted("due to go"),
            (None, None) => Phrase::muted("none seen"),
        }
    }

    fn source(&self) -> Phrase {
        Phrase::muted(self.needed_by.iter().map(MemberNeedingCert::source).sorted().dedup().join(", "))
    }
}

impl TableSource for CertificatesView {
    type Row = Row;
    type Id = String;

    const NAME: &'static str = "certificates";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        let (place, source_from, users_from) = match self.on {
            Some(_) => {
                (C::new("AS", |row, _| Phrase::plain(row.places.iter().map(|(_, it)| it.role()).join(""))), 96, 0)
            }
            None => (C::new("ALB", |row, _| row.albs()).shrinks(), 116, 90),
        };
        vec![
            C::new("STATE", |row, _| row.state())
                .sorts(Sort::Status, |a, b| (a.status, a.name()).cmp(&(b.status, b.name()))),
            C::new("DOMAIN", |row, _| row.heading()).sorts(Sort::Name, |a, b| a.name().cmp(b.name())).shrinks(),
            C::new("EXPIRES", |row, cx| row.expires(cx.now))
                .sorts(Sort::Age, |a, b| {
                    a.expiry().unwrap_or(Timestamp::MAX).cmp(&b.expiry().unwrap_or(Timestamp::MAX))
                })
                .right_aligned(),
            place,
            C::new("SOURCE", |row, _| row.source()).needs(source_from),
            C::new("NEEDED BY", |row, cx| row.users(cx.now)).shrinks().needs(users_from),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        if let Some(opened) = &self.on {
            let row = |(alb, it): CertOnAlb| {
                Row::new(&it.arn, &it.certificate, &it.needed_by, vec![(alb, it.clone())], cx.now)
            };
            return opened.current(cx).into_iter().flat_map(places).map(row).collect();
        }
        let aws = &cx.feed.snapshot.aws;
        let all_read = aws.is_read_in_full();
        let mut by_arn = aws.load_balancers.iter().flat_map(places).into_group_map_by(|(_, it)| it.arn.clone());
        let rows = aws.certificates.iter().map(|report| {
            let places = by_arn.remove(&report.arn).unwrap_or_default();
            let row = Row::new(&report.arn, &report.certificate, &report.needed_by, places, cx.now);
            let is_unattached = all_read && row.places.is_empty();
            Row { status: if is_unattached { row.status.min(CertState::Unattached) } else { row.status }, ..row }
        });
        rows.collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match &self.on {
            Some(opened) => opened.empty_message(Self::NAME, cx),
            None => super::empty_message("certificates in use", cx),
        }
    }

    fn id(row: &Row) -> String {
        row.arn.clone()
    }

    fn searchable(row: &Row) -> String {
        let albs = row.places.iter().map(|(alb, _)| alb.balancer.name.as_str());
        let users = row.needed_by.iter().map(|need| need.ingress.as_str());
        let names = row.domains().iter().map(String::as_str).chain(albs).chain(users).join("\n");
        format!("{}\n{}\n{}\n{names}", row.arn, row.state(), row.source())
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([row.heading(), row.state()])
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Domains", Phrase::plain(row.domains().join(", ")));
        let date = Phrase::plain(row.expiry().map(words::date).unwrap_or_default());
        document.field("Expires", Phrase::dotted([date, row.expires(cx.now)]));
        document.list("On", row.places.iter().take(MAX_LISTED).map(|(alb, it)| place(alb, it, cx.now)));
        for (explicit, how) in [(true, "explicit"), (false, "discovered")] {
            let users = row.needed_by.iter().filter(|need| need.explicit == explicit).map(|need| &need.ingress);
            if let users @ [_, ..] = &users.collect_vec()[..] {
                let names = if users.len() <= MAX_LISTED { users.iter().join(", ") } else { some_of(users) };
                document.field("Needed", Phrase::muted(format_args!("{how}: ")).and(TextRole::Text, names));
            }
        }
        let acm = row.certificate.as_ref().map(|it| format!("{} · {}", it.status, it.key_type));
        document.field("ACM", Phrase::plain(acm.unwrap_or_default()));
        document.field("ARN", Phrase::muted(&row.arn));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the certificate's ARN", Self::id(row))
    }

    fn mark(row: &Row) -> Option<Mark> {
        Some(Mark::Certificate(row.arn.clone()))
    }

    fn is_fault(row: &Row) -> bool {
        row.status < CertState::Draining
    }

    fn target(row: &Row) -> ActionTarget {
        let place = row.places.iter().exactly_one().ok().map(|(alb, _)| Selection::balancer(alb));
        let ingress = row.needed_by.iter().exactly_one().ok().map(|need| need.ingress.clone());
        ActionTarget { certificate: Some(row.arn.clone()), ingress, ..place.unwrap_or_default().into() }
    }

    fn selection(row: &Row) -> Option<Selection> {
        row.places.first().map(|(alb, _)| Selection::balancer(alb))
    }
}

fn places(alb: &Arc<AlbReport>) -> impl Iterator<Item = CertOnAlb> {
    alb.usage.iter().flat_map(|usage| &usage.attachments).map(|attachment| (alb.clone(), attachment.clone()))
}

fn place(alb: &AlbReport, attachment: &AttachedCert, now: Timestamp) -> Phrase {
    let role = match (attachment.is_default, attachment.is_listed) {
        (true, true) => "default and SNI",
        _ => attachment.role(),
    };
    let ports = Phrase::muted(format_args!("{role} on {}", attachment.ports.iter().format(", ")));
    let drain = attachment.draining_until.map(|until| {
        let label = if until > now { "draining until" } else { "drained at" };
        Phrase::new(TextRole::Pending, format_args!("{label} {}", words::clock(until)))
    });
    Phrase::dotted([Phrase::plain(&alb.balancer.name), ports].into_iter().chain(drain))
}

fn and_more(first: Phrase, all: usize) -> Phrase {
    if all > 1 { first.and(TextRole::Muted, format_args!(" +{}", all - 1)) } else { first }
}

fn relative(moment: Timestamp, now: Timestamp) -> String {
    match moment.duration_since(now) {
        ahead if ahead.is_positive() => format!("in {}", span(ahead)),
        behind => format!("{} ago", span(behind.abs())),
    }
}
