//! The Lease on screen: the engine's state in the header, and the dialogs for taking the Lease and for quitting.

use super::app::UiEffect;
use super::modal::Dialog;
use super::views::progress;
use super::{Document, Phrase, TextRole, ViewContext};
use crate::session::{EngineState, SourceInfo, UserRequest, WriteBarrier, WriteMode};
use crate::text::{count, some_of};

/// The mode, and the engine's state in a word or two.
pub fn brief(source: &SourceInfo) -> Phrase {
    let mode = match source.mode {
        WriteMode::Observe if source.barrier == WriteBarrier::ReadOnly => Phrase::plain("read-only"),
        WriteMode::Observe => Phrase::plain(source.mode),
        WriteMode::Act => Phrase::new(TextRole::Warning, "ACT"),
    };
    let engine_state = match source.engine {
        EngineState::Idle | EngineState::Absent { .. } | EngineState::Previewing | EngineState::AwaitingConsent => {
            Phrase::default()
        }
        EngineState::Standby { .. } if source.mode == WriteMode::Observe => Phrase::muted("following"),
        EngineState::Standby { .. } => Phrase::new(TextRole::Pending, "standby"),
        EngineState::Leading => Phrase::new(TextRole::Ok, "reconciling"),
        EngineState::Halted { .. } => Phrase::new(TextRole::Error, "halted"),
    };
    Phrase::dotted([mode, engine_state])
}

/// A header line for an engine state that needs more than a word.
pub fn explanation(source: &SourceInfo) -> Option<Phrase> {
    Some(match &source.engine {
        _ if source.awaits_consent() => Phrase::new(TextRole::Pending, format_args!("◔ {}", source.barrier)),
        EngineState::Absent { why } => Phrase::new(TextRole::Unknown, format_args!("? No plan: {why}")),
        EngineState::Halted { why } => Phrase::new(TextRole::Error, format_args!("✗ Not reconciling: {why}")),
        EngineState::AwaitingConsent => Phrase::new(TextRole::Pending, "◔ albscope's own groups wait for an engine")
            .then(Phrase::hint('L', "take the Lease")),
        EngineState::Standby { holder, contending: true } => {
            Phrase::new(TextRole::Pending, format_args!("◔ Next in line for the Lease, which {holder} holds"))
        }
        EngineState::Standby { holder, .. } if source.mode == WriteMode::Act => {
            Phrase::muted(format_args!("{holder} holds the Lease")).then(Phrase::hint('L', "stand by for it"))
        }
        EngineState::Idle | EngineState::Previewing | EngineState::Leading | EngineState::Standby { .. } => {
            return None;
        }
    })
}

pub fn can_take(source: &SourceInfo) -> bool {
    source.mode == WriteMode::Act
        && matches!(source.engine, EngineState::AwaitingConsent | EngineState::Standby { contending: false, .. })
}

pub fn why_not(source: &SourceInfo) -> String {
    match (&source.engine, source.mode) {
        (_, WriteMode::Observe) => source.barrier.to_string(),
        (EngineState::Absent { why } | EngineState::Halted { why }, _) => why.clone(),
        (EngineState::Leading, _) => "This console holds the Lease already".into(),
        (EngineState::Standby { .. }, _) => "This console is next in line already".into(),
        _ => "There is nothing to reconcile yet".into(),
    }
}

pub fn ask_to_take() -> Dialog {
    Dialog::new("Reconcile from this console?", "Take the Lease", UiEffect::Ask(UserRequest::TakeLease), |cx| {
        let mut document = place(cx);
        let when = match &cx.feed.source.engine {
            EngineState::Standby { holder, .. } => format!("Once {holder} lets go of the Lease, albscope"),
            _ => "albscope".to_owned(),
        };
        document.line(Phrase::plain(format_args!(
            "{when} creates, changes and deletes ALBs for its own groups, and writes to their Ingresses, until you \
             quit. Other controllers' groups are not touched."
        )));
        for report in cx.feed.snapshot.managed() {
            document.blank();
            let members = count(report.group.members.len(), "member");
            document.line(Phrase::strong(&report.group.id).and(TextRole::Muted, format_args!(" · {members}")));
            document.field("Held", Phrase::new(TextRole::Error, some_of(report.held_back())));
            match report.progress.as_deref() {
                None => document.field("Plan", Phrase::new(TextRole::Unknown, "not made yet")),
                Some(progress) if progress.steps.is_empty() => document.field("Plan", Phrase::muted("nothing to do")),
                Some(progress) => progress::steps(&mut document, progress, usize::MAX),
            }
        }
        document
    })
}

pub fn ask_to_quit() -> Dialog {
    Dialog::new("Quit while holding the Lease?", "Quit", UiEffect::Quit, |cx| {
        let mut document = place(cx);
        document.line(Phrase::plain(
            "The ALBs keep serving what they have. But until another engine takes the Lease, no change is deployed and \
             targets do not follow their pods, so the next rolling deploy loses requests.",
        ));
        document.blank();
        let own = || cx.feed.snapshot.managed();
        document.field("Groups", Phrase::plain(some_of(own().map(|report| &report.group.id))));
        let busy = own().filter_map(|report| Some((&report.group.id, report.progress.as_ref()?.activity.as_ref()?)));
        let busy = busy.map(|(id, activity)| Phrase::strong(id).and(TextRole::Text, format_args!(": {activity}")));
        document.list("Busy", busy);
        document.field("Next", Phrase::plain("Any engine resumes from here: albscope run --act"));
        document.blank();
        document.line(Phrase::new(TextRole::Key, "ctrl-c").and(TextRole::Muted, " quits at once"));
        document
    })
}

/// The cluster and the account that a dialog is about.
pub fn place(cx: &ViewContext) -> Document {
    let (mut document, aws) = (Document::default(), &cx.feed.snapshot.aws);
    document.field("Cluster", Phrase::strong(&cx.feed.source.name));
    let account = [&aws.account, &aws.region].into_iter().flatten().map(Phrase::strong);
    document.field("AWS", Phrase::joined(account, " "));
    document.blank();
    document
}
