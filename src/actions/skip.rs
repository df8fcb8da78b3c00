//! Skip await: waives an Ingress's soft gates.

use super::{ActionContext, OrRefused, Proposal};
use crate::diagnose::GroupState;
use crate::model::objects::Ingress;
use crate::model::{DeployTool, ObjectKey, Owner, SKIP_AWAIT};
use crate::ports::IngressEdit;

const PULUMI: &str = r#"no live annotation ends a running `pulumi up`. For the next, add to the program's annotations: "pulumi.com/skipAwait": "true""#;

pub(super) fn propose(cx: ActionContext<'_>, key: &ObjectKey, undo: bool) -> OrRefused<Proposal> {
    super::gateway::refuse_skip(cx, key)?;
    let (ingress, report) = (cx.ingress(key)?, cx.group_of(key)?);
    let mut proposal = Proposal::new(format!("{} the soft gates of {key}", if undo { "Await again" } else { "Skip" }));
    if (ingress.metadata.annotation(SKIP_AWAIT) == Some("true")) != undo {
        proposal.notes.push(format!("They are {} already", if undo { "awaited" } else { "skipped" }));
        return Ok(proposal);
    }
    proposal.add_edit(ingress, IngressEdit::annotate(ingress, [(SKIP_AWAIT, (!undo).then(|| "true".into()))]));
    if report.group.id.owner.runs_lbc() && report.state == GroupState::Blocked {
        let (id, cost) = (&report.group.id, super::retry::cost_of_failing(report));
        proposal.warnings.push(format!("It does not unblock {id}. {} takes it for a retry{cost}", id.owner));
    }
    if undo {
        return Ok(proposal);
    }
    proposal.notes.push(match report.group.id.owner {
        Owner::Albscope => {
            "Its address may then switch, and `albscope wait` pass, with no Service or healthy target behind it".into()
        }
        _ => "`albscope wait` then passes, and a move goes on, with no Service or healthy target behind it".into(),
    });
    // Pulumi does not always label what it deploys.
    let unmarked = || {
        (DeployTool::of(&ingress.metadata) == DeployTool::Unknown).then(|| format!("If Pulumi deploys it, {PULUMI}"))
    };
    proposal.notes.extend(pulumi_advice(ingress).or_else(unmarked));
    Ok(proposal)
}

pub fn pulumi_advice(ingress: &Ingress) -> Option<String> {
    (DeployTool::of(&ingress.metadata) == DeployTool::Pulumi).then(|| format!("Pulumi deploys it, and {PULUMI}"))
}
