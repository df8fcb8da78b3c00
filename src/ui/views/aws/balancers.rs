//! The list of ALBs, worst first, with their quota usage.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use super::gauges::gauge;
use super::{balancer, gauges, stacks};
use crate::diagnose::{AlbCondition, AlbReport, AlbUsage, GroupReport, QuotaGauge};
use crate::model::GroupId;
use crate::model::objects::LabelSelector;
use crate::text::{count, some_of, span};
use crate::ui::views::{evidence, group};
use crate::ui::{Column, Document, Phrase, Selection, Sort, TableSource, TextRole, ViewContext, ViewEffect, words};

/// The table width from which the gauges' bars are longer.
const WIDE: u16 = 134;

#[derive(Clone, Default)]
pub struct AlbsView {
    pub group: Option<GroupId>,
}

pub struct Row {
    alb: Arc<AlbReport>,
    group: Option<Arc<GroupReport>>,
    condition: AlbCondition,
}

impl Row {
    /// The usage of the ALB's fullest quota, in thousandths.
    fn fill(&self) -> Option<usize> {
        let gauges = self.alb.usage.iter().flat_map(AlbUsage::gauges);
        gauges.map(|gauge| gauge.used * 1000 / gauge.limit.max(1)).max()
    }

    fn down(&self) -> impl Iterator<Item = &str> {
        self.alb.usage.iter().flat_map(AlbUsage::down).map(|backend| backend.label.as_str())
    }

    fn health_count(&self) -> Phrase {
        gauges::health_count(self.alb.usage.as_ref().and_then(AlbUsage::health_count), false)
    }

    /// The healthy target count, or the target groups that are down: an empty target group would not show in the count.
    fn health(&self) -> Phrase {
        match self.down().count() {
            0 => self.health_count(),
            groups => Phrase::new(TextRole::Warning, format_args!("{} down", count(groups, "backend"))),
        }
    }

    fn stack(&self) -> Phrase {
        self.alb.stack.as_deref().map(stacks::brief_status).unwrap_or_default()
    }

    fn group_name(&self) -> Phrase {
        self.alb.group.as_ref().map(Phrase::plain).unwrap_or_default()
    }
}

impl TableSource for AlbsView {
    type Row = Row;
    type Id = String;

    const NAME: &'static str = "albs";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("STATE", |row, _| gauges::condition(row.condition))
                .sorts(Sort::Status, |a, b| (a.condition, Reverse(a.fill())).cmp(&(b.condition, Reverse(b.fill())))),
            C::new("ALB", |row, _| Phrase::strong(&row.alb.balancer.name))
                .sorts(Sort::Name, |a, b| a.alb.balancer.name.cmp(&b.alb.balancer.name))
                .takes_the_rest(12),
            C::new("GROUP", |row, _| Phrase::plain(words::with_short_names(&row.group_name().to_string())))
                .shrinks()
                .needs(165),
            C::new("OWNER", |row, _| Phrase::muted(row.alb.owner)).needs(96),
            C::new("CERTS", |row, _| gauge(&row.alb, |usage| usage.certificates, 3)).below(WIDE),
            C::new("RULES", |row, _| gauge(&row.alb, |usage| usage.rules, 3)).below(WIDE),
            C::new("TGROUPS", |row, _| gauge(&row.alb, |usage| usage.target_groups, 3)).below(WIDE),
            C::new("CERTIFICATES", |row, _| gauge(&row.alb, |usage| usage.certificates, 8)).needs(WIDE),
            C::new("RULES", |row, _| gauge(&row.alb, |usage| usage.rules, 8)).needs(WIDE),
            C::new("TARGET GROUPS", |row, _| gauge(&row.alb, |usage| usage.target_groups, 8)).needs(WIDE),
            C::new("TARGETS", |row, _| gauges::targets(&row.alb, 3)).needs(100),
            C::new("HEALTHY", |row, _| row.health()).right_aligned(),
            C::new("STACK", |row, _| row.stack()).needs(118),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let all = cx.feed.snapshot.aws.load_balancers.iter();
        let row = |alb: &Arc<AlbReport>| Row {
            alb: alb.clone(),
            group: alb.group.as_ref().and_then(|id| cx.group(id)).cloned(),
            condition: alb.condition(cx.now),
        };
        all.filter(|alb| self.group.is_none() || alb.group == self.group).map(row).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match &self.group {
            Some(id) if cx.group(id).is_none() => group::GONE.into(),
            Some(_) => super::empty_message("ALBs tagged for this group", cx),
            None => super::empty_message("ALBs tagged for this cluster", cx),
        }
    }

    fn id(row: &Row) -> String {
        row.alb.balancer.arn.clone()
    }

    fn searchable(row: &Row) -> String {
        let AlbReport { balancer, owner, .. } = &*row.alb;
        let (group, stack) = (row.group_name(), row.stack());
        format!("{}\n{}\n{owner}\n{}\n{group}\n{stack}", balancer.name, balancer.dns_name, row.condition)
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(&row.alb.balancer.name), gauges::condition(row.condition)])
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let AlbReport { balancer, owner, stack, usage, .. } = &*row.alb;
        let mut document = Document::default();
        match usage {
            Some(usage) => {
                document.field("Certs", in_words(usage.certificates, usage.kiac_limit));
                document.field("Rules", in_words(usage.rules, None));
                document.field("TGroups", in_words(usage.target_groups, None));
                document.field("Targets", usage.targets.map_or_else(gauges::unknown, |it| in_words(it, None)));
            }
            None => {
                document.field("Usage", gauges::unknown().and(TextRole::Muted, " · its listeners have not been read"))
            }
        }
        if let Some(stack) = stack {
            document.field("Stack", stacks::status(stack));
            document.field("Cause", Phrase::plain(stack.cause()));
        }
        document.field("Healthy", row.health_count());
        let names = super::backend_names(&row.alb, cx);
        let down = row.down().map(|label| names.get(label).map_or(label, String::as_str));
        document.field("Down", Phrase::new(TextRole::Warning, some_of(down)));
        let unseen = Phrase::muted(if row.group.is_none() { "no Ingress in sight" } else { "" });
        document.field("Group", Phrase::dotted([row.group_name(), Phrase::muted(owner), unseen]));
        document.field("Address", Phrase::plain(&balancer.dns_name));
        if let Some(usage) = usage {
            let listeners = usage.contents.listeners.iter().map(|it| format!("{}:{}", it.protocol, it.port)).join(" ");
            let state = Phrase::muted(format_args!("{} · {}", balancer.scheme, balancer.state));
            document.field("Listens", Phrase::dotted([Phrase::plain(listeners), state]));
            document.field("Read", Phrase::muted(format_args!("{} ago", span(cx.now.duration_since(usage.read_at)))));
        }
        document.field("ARN", Phrase::muted(&balancer.arn));
        evidence::others(&mut document, row.group.iter().flat_map(|report| &report.findings));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the ALB's ARN", Self::id(row))
    }

    fn is_fault(row: &Row) -> bool {
        row.condition != AlbCondition::Active
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Open(balancer::open(&row.alb)))
    }

    fn selection(row: &Row) -> Option<Selection> {
        Some(Selection::balancer(&row.alb))
    }

    fn is_labelled(row: &Row, selector: &LabelSelector) -> bool {
        let mut members = row.group.iter().flat_map(|report| &report.group.members);
        members.any(|member| selector.matches(&member.metadata().labels))
    }
}

/// `kiac_limit` stands in for the free count, since KIAC never fills the slots above it.
fn in_words(gauge: QuotaGauge, kiac_limit: Option<usize>) -> Phrase {
    let free = gauge.limit.checked_sub(gauge.used).map(|free| format!("{free} free"));
    let notes = [
        kiac_limit.map(|limit| format!("KIAC fills {limit}")).or(free),
        gauge.wanted.map(|wanted| format!("{wanted} needed")),
        gauge.assumed.then(|| "limit assumed".to_owned()),
    ];
    let figures = gauges::bar(gauge, 25).and(TextRole::Text, ' ').then(gauges::figures(gauge));
    Phrase::dotted([figures].into_iter().chain(notes.into_iter().flatten().map(Phrase::muted)))
}
