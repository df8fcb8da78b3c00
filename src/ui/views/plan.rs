//! The steps that albscope's engine is taking or would take, group by group.

use std::sync::Arc;

use crate::diagnose::GroupReport;
use crate::model::GroupId;
use crate::session::EngineState;
use crate::ui::{Column, Document, Phrase, TableSource, TextRole, ViewContext, ViewEffect};

#[derive(Clone, Default)]
pub struct PlanView;

pub struct Row {
    report: Arc<GroupReport>,
    timing: StepTiming,
    what: String,
}

#[derive(Clone, Copy, PartialEq)]
enum StepTiming {
    Now,
    Next,
    /// The step is only a preview: this console does not run it.
    Planned,
}

impl StepTiming {
    fn phrase(self) -> Phrase {
        match self {
            Self::Now => Phrase::new(TextRole::Pending, "◔ now"),
            Self::Next => Phrase::muted("○ next"),
            Self::Planned => Phrase::muted("○ planned"),
        }
    }
}

fn rows_of(report: &Arc<GroupReport>) -> Vec<Row> {
    let Some(progress) = &report.progress else { return Vec::new() };
    let row = |timing, what: &String| Row { report: Arc::clone(report), timing, what: what.clone() };
    let later = if progress.preview { StepTiming::Planned } else { StepTiming::Next };
    let steps = progress.steps.iter().filter(|step| progress.activity.as_ref() != Some(step));
    progress.activity.iter().map(|what| row(StepTiming::Now, what)).chain(steps.map(|what| row(later, what))).collect()
}

impl TableSource for PlanView {
    type Row = Row;
    type Id = (GroupId, String);

    const NAME: &'static str = "plan";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("GROUP", |row, _| Phrase::strong(&row.report.group.id)).shrinks(),
            C::new("WHEN", |row, _| row.timing.phrase()),
            C::new("STEP", |row, _| Phrase::plain(&row.what)).takes_the_rest(40),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        cx.feed.snapshot.groups.iter().flat_map(rows_of).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        let own: Vec<_> = cx.feed.snapshot.managed().collect();
        match &cx.feed.source.engine {
            _ if own.is_empty() => "No Ingress has a class whose controller is albscope.dev/alb.".into(),
            EngineState::Absent { why } | EngineState::Halted { why } => format!("There is no plan: {why}"),
            _ if own.iter().any(|report| report.progress.is_none()) => "Not every group has been planned yet.".into(),
            _ => "No step is planned. A member that is held back gets none until its fault is fixed.".into(),
        }
    }

    fn id(row: &Row) -> Self::Id {
        (row.report.group.id.clone(), row.what.clone())
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}\n{}", row.report.group.id, row.timing.phrase(), row.what)
    }

    fn title(row: &Row) -> Phrase {
        Phrase::dotted([Phrase::strong(&row.report.group.id), row.timing.phrase()])
    }

    fn detail(row: &Row, _: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Step", Phrase::plain(&row.what));
        if row.timing == StepTiming::Planned {
            document.field("Note", Phrase::muted("Only shown: this console writes nothing without the Lease."));
        }
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the step", row.what.clone())
    }

    fn open(row: &Row) -> Option<ViewEffect> {
        Some(ViewEffect::Open(super::group(row.report.group.id.clone(), None)))
    }
}
