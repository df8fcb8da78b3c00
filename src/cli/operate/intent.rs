//! What a command line asks for, and what has to be read before that can be judged.

use anyhow::{Context, anyhow};
use itertools::Itertools;
use tokio::time::Instant;

use crate::cli::args::{Action, MoveArgs, Toggle};
use crate::cli::output;
use crate::cli::script::{READING_PATIENCE, Script};
use crate::engine::actions::moves::Move;
use crate::engine::actions::{Intent, Scene};
use crate::model::{DEFAULT_DRAIN, GroupId, Owner};
use crate::text::quoted;

pub fn of(scene: Scene<'_>, action: &Action) -> anyhow::Result<Intent> {
    Ok(match action {
        Action::Retry { groups, .. } => {
            let all: Vec<_> = groups.iter().map(|name| called(scene, name)).try_collect()?;
            Intent::Retry(all.into_iter().flatten().unique().collect())
        }
        Action::SkipAwait(Toggle { ingress, undo, .. }) => Intent::SkipAwait { ingress: ingress.clone(), undo: *undo },
        Action::Isolate(Toggle { ingress, undo, .. }) => Intent::Isolate { ingress: ingress.clone(), undo: *undo },
        Action::Release { ingress, .. } => Intent::Release(ingress.clone()),
        Action::MoveCert(MoveArgs { certificate, to: Some(to), from, drain, .. }) => Intent::Move(Move {
            certificate: certificate.clone(),
            from: from.clone(),
            to: to.clone(),
            drain: drain.map_or(Ok(DEFAULT_DRAIN), TryInto::try_into)?,
        }),
        Action::MoveCert(MoveArgs { certificate, cancel: true, .. }) => Intent::CancelMove(certificate.clone()),
        Action::MoveCert(MoveArgs { certificate, .. }) => Intent::ConfirmDns(certificate.clone()),
    })
}

/// Two owners can each have a group of one name.
fn called(scene: Scene<'_>, name: &str) -> anyhow::Result<Vec<GroupId>> {
    let all = scene.snapshot.groups.iter().map(|report| &report.group.id);
    let of_member = name.parse().ok().and_then(|key| scene.analyzer.groups_of(&key).first());
    let found = all.filter(|id| *id.name == *name || Some(*id) == of_member).cloned().collect_vec();
    let unknown = || anyhow!("there is no group {}\n`albscope audit` lists them.", quoted(name));
    Some(found).filter(|it| !it.is_empty()).ok_or_else(unknown)
}

/// Waits for what the ALBs in question serve, though not for their targets' health.
pub async fn read_aws(script: &mut Script, action: &Action) -> anyhow::Result<()> {
    let scene = script.scene();
    let only = match action {
        Action::MoveCert(_) => None,
        Action::Isolate(Toggle { ingress, .. }) => scene.analyzer.groups_of(ingress).first().cloned(),
        // KIAC's groups are its stacks.
        Action::Retry { .. } => match of(scene, action) {
            Ok(Intent::Retry(groups)) if groups.iter().all(|id| id.owner != Owner::Kiac) => return Ok(()),
            _ => None,
        },
        Action::SkipAwait(_) | Action::Release { .. } => return Ok(()),
    };
    let mut progress = output::Progress::new("Reading AWS");
    let deadline = Instant::now() + READING_PATIENCE;
    while let Some((done, total)) = script.feed.source.aws.as_ref().and_then(|link| link.progress)
        && !is_at_hand(script.scene(), only.as_ref())
    {
        progress.show(done, total);
        let remedy = "cannot read AWS; raise --aws-rate, or go by the manifests alone with --no-aws";
        script.next(Some(deadline)).await.context(remedy)?;
    }
    drop(progress);
    let trouble = script.feed.source.aws.as_ref().map_or(Some("--no-aws"), |link| link.trouble.as_deref());
    trouble.map_or(Ok(()), |why| {
        let why = why.lines().join(" ");
        output::say(format_args!("What AWS does not tell is judged from the manifests alone: {why}\n"))
    })
}

fn is_at_hand(scene: Scene<'_>, only: Option<&GroupId>) -> bool {
    let aws = scene.analyzer.world().aws();
    let mut albs = scene.snapshot.aws.load_balancers.iter().filter(|alb| only.is_none() || alb.group.as_ref() == only);
    let has_lists = aws.balancers().is_read() && aws.certificates().is_read() && aws.stacks().is_read();
    has_lists && aws.quotas().is_some() && albs.all(|alb| alb.usage.is_some())
}
