//! Turns a command line into an action, and waits for the AWS data needed to check it.

use std::collections::BTreeSet;

use anyhow::Context;
use itertools::Itertools;
use tokio::time::Instant;

use crate::actions::moves::MoveRequest;
use crate::actions::{ActionContext, Intent};
use crate::cli::args::{ActionCommand, MoveArgs, ToggleArgs};
use crate::cli::one_shot::groups_named;
use crate::cli::output;
use crate::cli::runner::{CommandRunner, READ_TIMEOUT};
use crate::model::objects::Ingress;
use crate::model::{DEFAULT_DRAIN, GroupId, IsolationRecord, Owner};
use crate::text::printable;

pub fn of(cx: ActionContext<'_>, action: &ActionCommand) -> anyhow::Result<Intent> {
    Ok(match action {
        ActionCommand::Retry { groups, .. } => {
            let all: Vec<_> = groups.iter().map(|name| groups_named(cx.analyzer, name)).try_collect()?;
            Intent::Retry(all.into_iter().flatten().unique().collect())
        }
        ActionCommand::SkipAwait(ToggleArgs { ingress, undo, .. }) => {
            Intent::SkipAwait { ingress: ingress.clone(), undo: *undo }
        }
        ActionCommand::Isolate(ToggleArgs { ingress, undo, .. }) => {
            Intent::Isolate { ingress: ingress.clone(), undo: *undo }
        }
        ActionCommand::Release { ingress, .. } => Intent::Release(ingress.clone()),
        ActionCommand::MoveCert(args @ MoveArgs { to: Some(_), .. }) => Intent::Move(move_request(args)?),
        ActionCommand::MoveCert(MoveArgs { certificate, cancel: true, .. }) => Intent::CancelMove(certificate.clone()),
        ActionCommand::MoveCert(MoveArgs { certificate, .. }) => Intent::ConfirmDns(certificate.clone()),
    })
}

pub fn move_request(MoveArgs { certificate, more, from, to, drain, .. }: &MoveArgs) -> anyhow::Result<MoveRequest> {
    let drain = drain.map_or(Ok(DEFAULT_DRAIN), TryInto::try_into)?;
    let (more, from) = (more.clone(), from.clone());
    Ok(MoveRequest { more, from, drain, ..MoveRequest::new(certificate, to.as_deref().unwrap_or_default()) })
}

/// Waits for the AWS data that the action needs: the lists, and the listeners and rules of its groups' ALBs.
pub async fn read_aws(runner: &mut CommandRunner, action: &ActionCommand) -> anyhow::Result<()> {
    if matches!(action, ActionCommand::SkipAwait(_) | ActionCommand::Release { .. }) {
        return Ok(());
    }
    let mut progress = output::ProgressLine::new("Reading AWS");
    let deadline = Instant::now() + READ_TIMEOUT;
    while let Some((done, total)) = runner.feed.source.aws.as_ref().and_then(|poll| poll.progress) {
        let cx = runner.context();
        let groups = affected_groups(cx, action);
        let albs = cx.snapshot.aws.load_balancers.iter();
        let mut albs = albs.filter(|alb| alb.group.as_ref().is_some_and(|id| groups.contains(id)));
        if has_lists(cx, action) && albs.all(|alb| alb.usage.is_some()) {
            break;
        }
        // The ALB of an awaited Ingress is polled ahead of the others.
        let members = groups.iter().filter_map(|id| cx.snapshot.group(id)?.group.active().next());
        let members = members.map(|member| member.key().clone()).collect();
        runner.runtime.session.await_ingresses(members);
        progress.show(done, total);
        let remedy = "cannot read AWS; raise --aws-rate, or go by the manifests alone with --no-aws";
        runner.next(Some(deadline)).await.context(remedy)?;
    }
    drop(progress);
    runner.runtime.session.await_ingresses(BTreeSet::new());
    if let Some(why) = runner.feed.source.aws.as_ref().and_then(|poll| poll.error.as_deref()) {
        let why = printable(&why.lines().join(" ")).into_owned();
        output::warn(&format!("AWS was not read in full, so the manifests stand in for it: {why}"));
    }
    Ok(())
}

fn has_lists(cx: ActionContext<'_>, action: &ActionCommand) -> bool {
    let aws = cx.analyzer.world().aws();
    // A retry needs only the ALB's scheme, unless it is about a KIAC stack.
    let is_plain_retry =
        matches!(of(cx, action), Ok(Intent::Retry(groups)) if groups.iter().all(|id| id.owner != Owner::Kiac));
    aws.balancers().is_read()
        && (is_plain_retry || (aws.certificates().is_read() && aws.stacks().is_read() && aws.quotas().is_some()))
}

/// The groups whose rules and certificates the action could change. May be incomplete until the AWS lists arrive.
fn affected_groups(cx: ActionContext<'_>, action: &ActionCommand) -> BTreeSet<GroupId> {
    let group_of = |key| cx.analyzer.groups_of(key).first().cloned();
    match action {
        ActionCommand::Isolate(ToggleArgs { ingress, .. }) => {
            let found = cx.analyzer.world().get::<Ingress>(ingress).found();
            let former =
                found.and_then(|it| IsolationRecord::of(&it.metadata)).map(|it| GroupId::named(Owner::Lbc, &it.group));
            former.or_else(|| group_of(ingress)).into_iter().collect()
        }
        ActionCommand::MoveCert(MoveArgs { certificate, to: Some(to), .. }) => {
            let reports = cx.snapshot.aws.certificates.iter().filter(|it| it.arn == *certificate);
            let holders = reports.flat_map(|it| &it.needed_by).filter_map(|need| group_of(&need.ingress));
            holders.chain([GroupId::named(Owner::Lbc, to)]).collect()
        }
        ActionCommand::MoveCert(MoveArgs { cancel: false, confirm_dns: false, .. }) => {
            cx.snapshot.groups.iter().map(|report| report.group.id.clone()).collect()
        }
        _ => BTreeSet::new(),
    }
}
