//! Release: gets a terminating Ingress past LBC's webhook, so that its finalizers' owners can remove them.

use super::{ActionContext, OrRefused, Postcondition, Proposal};
use crate::diagnose::{Impact, codes};
use crate::model::{CLASS_ANNOTATION, LbcChange, ObjectKey};
use crate::ports::IngressEdit;
use crate::text::some_of;

pub(super) fn propose(cx: ActionContext<'_>, key: &ObjectKey) -> OrRefused<Proposal> {
    let ingress = cx.ingress(key)?;
    if !ingress.metadata.is_terminating() {
        refuse!("{key} is not being deleted, and the same edit would take a live Ingress off its ALB");
    }
    let groups = cx.analyzer.groups_of(key).iter().filter_map(|id| cx.snapshot.group(id));
    let findings = groups.flat_map(|report| &report.findings);
    let own = findings.filter(|it| it.effect == Impact::BlocksDeletion && it.culprit.as_ref() == Some(key));
    let (denials, others): (Vec<_>, Vec<_>) =
        own.partition(|it| [codes::CLASS_GONE, codes::DELETION_REFUSED].contains(&it.code));
    if denials.is_empty() {
        match others.first() {
            Some(obstacle) => refuse!(
                "No missing class holds {key}, and no finalizer is ever stripped. {}. {}",
                obstacle.message,
                obstacle.fix_and_action()
            ),
            None => refuse!("Nothing is seen to hold {key} up. Its controller may still be clearing away what it had"),
        }
    }
    let flags = &cx.analyzer.controllers().lbc_for(ingress).flags;
    if let Some(denial) = denials.first().filter(|_| !flags.has(LbcChange::WebhookResolvesClass)) {
        refuse!(
            "The webhook of LBC {} checks an Ingress of any class, so nothing gets past it. {}",
            flags.version,
            denial.fix
        );
    }
    // Keep the class name so that another controller recognizes its Ingress. LBC's own would fail LBC's validation.
    let is_gone = denials.iter().any(|it| it.code == codes::CLASS_GONE);
    let class = ingress.spec.ingress_class_name.as_deref();
    let class = class.filter(|class| is_gone && !flags.is_own_class(class));

    let mut proposal = Proposal::new(format!("Release the deletion of {key}"));
    proposal.edits.push(IngressEdit::annotate(ingress, [(CLASS_ANNOTATION, Some(class.unwrap_or("none").into()))]));
    let finalizers = some_of(&ingress.metadata.finalizers);
    proposal.notes.push(format!("The webhook then lets {finalizers} go, once its owner has cleaned up"));
    proposal.warnings.extend(others.iter().map(|it| format!("That will not be enough. {}", it.message)));
    proposal.postconditions.push(Postcondition::Deletion { ingress: key.clone(), uid: ingress.metadata.uid.clone() });
    Ok(proposal)
}
