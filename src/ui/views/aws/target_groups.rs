//! An ALB's target groups, and the health of their targets.

use std::cmp::Reverse;

use itertools::Itertools;

use super::balancer::OpenedAlb;
use super::gauges;
use crate::diagnose::{AlbCondition, BackendHealth};
use crate::model::aws::{TargetHealth, TargetState};
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext};

#[derive(Clone)]
pub struct TargetGroupsView(pub OpenedAlb);

impl TableSource for TargetGroupsView {
    type Row = BackendHealth;
    type Id = String;

    const NAME: &'static str = "target groups";

    fn columns(&self) -> Vec<Column<BackendHealth>> {
        type C = Column<BackendHealth>;
        vec![
            C::new("STATE", |row, _| state(row)).sorts(Sort::Status, |a, b| status_key(a).cmp(&status_key(b))),
            C::new("BACKEND", |row, _| Phrase::strong(&row.label))
                .sorts(Sort::Name, |a, b| a.label.cmp(&b.label))
                .shrinks(),
            C::new("HEALTHY", |row, _| {
                gauges::health_count(row.health_count(), row.condition() == AlbCondition::Unhealthy)
            })
            .right_aligned(),
            C::new("REASON", |row, _| Phrase::plain(reasons(row))).takes_the_rest(20),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<BackendHealth> {
        let Some(alb) = self.0.current(cx) else { return Vec::new() };
        let names = super::backend_names(alb, cx);
        let named = |it: &BackendHealth| BackendHealth {
            label: names.get(&it.label).unwrap_or(&it.label).clone(),
            ..it.clone()
        };
        alb.usage.iter().flat_map(|usage| &usage.backends).map(named).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        self.0.empty_message(Self::NAME, cx)
    }

    fn id(row: &BackendHealth) -> String {
        row.target_group.clone()
    }

    fn searchable(row: &BackendHealth) -> String {
        let ids = targets(row).map(|target| &target.id).join("\n");
        format!("{}\n{}\n{}\n{}\n{ids}", row.label, row.target_group, state(row), reasons(row))
    }

    fn title(row: &BackendHealth) -> Phrase {
        Phrase::dotted([Phrase::strong(&row.label), state(row)])
    }

    fn detail(row: &BackendHealth, _: &ViewContext) -> Document {
        let mut document = Document::default();
        match row.targets.as_deref() {
            None => {
                document.field("Targets", gauges::unknown().and(TextRole::Muted, " · their health has not been read"))
            }
            Some([]) => document.field("Targets", Phrase::plain("None is registered, so the ALB answers 503")),
            Some(all) => {
                let unhealthy_first = all.iter().sorted_by_key(|it| it.state == TargetState::Healthy);
                document.list("Targets", unhealthy_first.map(target));
            }
        }
        document.field("ARN", Phrase::muted(&row.target_group));
        document
    }

    fn copy(row: &BackendHealth, _: &ViewContext) -> (&'static str, String) {
        ("the target group's ARN", Self::id(row))
    }

    fn is_fault(row: &BackendHealth) -> bool {
        status_key(row) != (AlbCondition::Active, Reverse(0))
    }
}

fn targets(row: &BackendHealth) -> impl Iterator<Item = &TargetHealth> {
    row.targets.iter().flat_map(|targets| targets.iter())
}

fn status_key(row: &BackendHealth) -> (AlbCondition, Reverse<usize>) {
    (row.condition(), Reverse(row.health_count().map_or(0, |count| count.total - count.healthy)))
}

fn state(row: &BackendHealth) -> Phrase {
    match row.condition() {
        AlbCondition::Active => gauges::marked(AlbCondition::Active, "serving"),
        AlbCondition::Unhealthy if targets(row).next().is_none() => gauges::marked(AlbCondition::Unhealthy, "empty"),
        condition => gauges::condition(condition),
    }
}

fn reasons(row: &BackendHealth) -> String {
    targets(row).filter_map(|target| target.reason.as_ref()).unique().join("; ")
}

fn target(target: &TargetHealth) -> Phrase {
    let like = match target.state {
        TargetState::Healthy => AlbCondition::Active,
        TargetState::Initial | TargetState::Draining => AlbCondition::Changing,
        TargetState::Unhealthy | TargetState::Unused => AlbCondition::Unhealthy,
        TargetState::Unavailable => AlbCondition::Unknown,
    };
    let place = gauges::marked(like, target.state).and(TextRole::Text, format_args!(" {}:{}", target.id, target.port));
    Phrase::dotted([place, Phrase::muted(target.reason.as_deref().unwrap_or_default())])
}
