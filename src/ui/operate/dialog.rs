//! The dialogs of an action: a preview of all that it would do, or the reason why it is refused.

use std::sync::Arc;

use itertools::Itertools;

use crate::actions::{ActionRefused, Change, ChangeVerb, GitOpsPatch, Intent, Proposal};
use crate::model::{GROUP_NAME, GROUP_ORDER};
use crate::ports::IngressEdit;
use crate::session::{ActionRequest, SourceInfo, SourceState, UserRequest, WriteMode};
use crate::text::shell_word;
use crate::ui::app::UiEffect;
use crate::ui::modal::Dialog;
use crate::ui::{Document, Phrase, TextRole, ViewContext};

const CHANGED: &str = "The cluster has changed, and nothing was written. This is how it stands now.";

/// The dialog for a proposal. `has_changed` means that it differs from the one that the operator just confirmed.
pub(super) fn proposal(intent: Intent, proposal: Arc<Proposal>, has_changed: bool, cx: &ViewContext) -> Dialog {
    let (command, verb) = (command(&intent, &cx.feed.source), verb(&intent));
    let is_observing = cx.feed.source.mode == WriteMode::Observe;
    let does_nothing = proposal.edits.is_empty() && proposal.postconditions.is_empty();
    let for_source =
        if let Intent::Patch(patch) = &intent { Some(patch.yaml()).filter(|_| is_observing) } else { None };
    let for_source = for_source.filter(|_| proposal.at_source.is_empty());
    let copy = match &proposal.at_source[..] {
        [] if let Some(patch) = &for_source => ("the patch", patch.clone()),
        [] => ("the command", command.clone()),
        patches => ("the patch", patches.iter().join("\n---\n")),
    };
    let (shown, is_patch) = (Arc::clone(&proposal), matches!(intent, Intent::Patch(_)));
    let write = move |cx: &ViewContext| {
        let mut document = Document::from(Phrase::strong(&shown.title));
        let command = || Phrase::new(TextRole::Key, &command);
        if has_changed {
            document.line(Phrase::new(TextRole::Warning, CHANGED));
        }
        if is_observing && !does_nothing {
            let why = match cx.feed.source.state {
                SourceState::Frozen { .. } => "This is read from a file, so nothing can be written".into(),
                _ => cx.feed.source.barrier.to_string(),
            };
            document.line(Phrase::new(TextRole::Warning, why));
        }
        document.blank();
        body(&mut document, &shown, for_source.as_deref());
        if !does_nothing {
            document.blank();
            document.field("Cluster", Phrase::plain(&cx.feed.source.name));
            // A tool would revert what kubectl writes.
            document.list("Command", (!is_patch || shown.at_source.is_empty()).then(command));
        }
        document
    };
    match () {
        () if does_nothing => Dialog::info(Phrase::strong("Nothing to write"), write),
        () if is_observing => Dialog::info(Phrase::new(TextRole::Warning, "Preview"), write).copying(copy),
        () => {
            let verb = if is_patch && proposal.edits.is_empty() { "Wait for the change in Git" } else { verb };
            let agreed = UiEffect::Ask(UserRequest::Ask(ActionRequest::Act { intent, shown: Some(proposal) }));
            Dialog::new(format!("{verb}?"), verb, agreed, write).copying(copy)
        }
    }
}

pub(super) fn refusal(question: &ActionRequest, why: ActionRefused) -> Dialog {
    let verb = match question {
        ActionRequest::Preview(intent) | ActionRequest::Act { intent, .. } => verb(intent),
        ActionRequest::Destinations(_) => "Move",
    };
    Dialog::info(Phrase::new(TextRole::Error, format_args!("✗ {verb}: refused")), move |_| {
        let mut document = Document::default();
        document.line(Phrase::plain(&why));
        document.blank();
        document.line(Phrase::muted("Nothing was written."));
        document
    })
}

pub fn command(intent: &Intent, source: &SourceInfo) -> String {
    in_context(intent.command(), source)
}

/// Names the context in a command of albscope or kubectl, since it may not be the kubeconfig's current one.
pub fn in_context(command: String, source: &SourceInfo) -> String {
    source.context.iter().fold(command, |command, context| format!("{command} --context {}", shell_word(context)))
}

pub fn patches(document: &mut Document, patches: &[GitOpsPatch]) {
    if patches.is_empty() {
        return;
    }
    document.field("Source", Phrase::new(TextRole::Warning, "Yours to change there. albscope waits for it to arrive."));
    for line in patches.iter().flat_map(GitOpsPatch::lines) {
        document.code(Document::label(""), Phrase::new(TextRole::Accent, line));
    }
}

fn verb(intent: &Intent) -> &'static str {
    match intent {
        Intent::Retry(_) => "Retry",
        Intent::SkipAwait { undo: false, .. } => "Skip await",
        Intent::SkipAwait { undo: true, .. } => "Await again",
        Intent::Isolate { undo: false, .. } => "Isolate",
        Intent::Isolate { undo: true, .. } => "Give back",
        Intent::Patch(_) => "Change",
        Intent::Release(_) => "Release",
        Intent::Move(_) => "Move",
        Intent::CancelMove(_) => "Take the move back",
        Intent::ConfirmDns(_) => "Confirm DNS",
    }
}

/// Adds the proposal's details. Warnings come first, so that a long proposal cannot push them off the screen.
fn body(document: &mut Document, proposal: &Proposal, for_source: Option<&str>) {
    let Proposal { edits, at_source, later, differences, resolved, warnings, notes, .. } = proposal;
    bullets(document, "Warning", warnings.iter().map(|it| ('▲', Phrase::new(TextRole::Warning, it))));
    bullets(document, "Ends", resolved.iter().map(|it| ('✓', Phrase::new(TextRole::Ok, it))));
    bullets(document, "Writes", edits.iter().flat_map(edit).map(|line| ('›', line)));
    for (index, line) in for_source.into_iter().flat_map(str::lines).enumerate() {
        document.code(Document::label(if index == 0 { "Patch" } else { "" }), Phrase::new(TextRole::Accent, line));
    }
    patches(document, at_source);
    bullets(document, "Then", later.iter().map(|it| ('›', Phrase::plain(it))));
    let when = if later.is_empty() { "" } else { ", once all that is done" };
    for difference in differences {
        document.blank();
        document.field("In group", Phrase::strong(&difference.group).and(TextRole::Muted, when));
        let remark = |text: &String| ('·', Phrase::plain(text));
        let lines = difference.notes.iter().map(remark).chain(difference.changes.iter().map(change));
        bullets(document, "", lines.chain(difference.quota_line().iter().map(remark)));
        document.list("", difference.lines().is_empty().then(|| Phrase::muted("nothing that is served changes")));
    }
    if !differences.is_empty() && !notes.is_empty() {
        document.blank();
    }
    document.list("Note", notes.iter().map(Phrase::plain));
}

/// Describes an edit. A temporary copy of an Ingress also gets its group and order, which its name does not show.
fn edit(edit: &IngressEdit) -> Vec<Phrase> {
    match edit {
        IngressEdit::Patch { patch, .. } => {
            patch.changes.iter().map(|change| Phrase::new(TextRole::Accent, change)).collect()
        }
        IngressEdit::Create(copy) => {
            let [group, order] = [GROUP_NAME, GROUP_ORDER].map(|key| copy.metadata.annotation(key).unwrap_or_default());
            let place = format_args!(", a copy in {group} at order {order}");
            vec![Phrase::new(TextRole::Accent, edit).and(TextRole::Muted, place)]
        }
        _ => vec![Phrase::new(TextRole::Accent, edit)],
    }
}

fn change(change: &Change) -> (char, Phrase) {
    let role = match change.change {
        ChangeVerb::Removed => TextRole::Error,
        ChangeVerb::Added => TextRole::Ok,
        ChangeVerb::Changed => TextRole::Pending,
    };
    (change.change.sign(), Phrase::new(role, &change.text))
}

fn bullets(document: &mut Document, label: &str, items: impl Iterator<Item = (char, Phrase)>) {
    for (index, (bullet, text)) in items.enumerate() {
        let margin = Document::label(if index == 0 { label } else { "" });
        document.hanging(margin.and(TextRole::Muted, format_args!("{bullet} ")), text);
    }
}
