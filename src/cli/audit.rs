//! `albscope audit` and `albscope diff`.

use std::fs;

use anyhow::{Context, ensure};

use super::args::{AuditArgs, AuditFormat, DiffArgs, FailOn, ReportArgs, SourceArgs};
use super::one_shot::{OneShotDiagnosis, ReadScope, compare, with_fallback_version};
use super::{ExitStatus, output};
use crate::actions::ClusterDiff;
use crate::diagnose::{Severity, Snapshot, UncheckedItem, hazards};
use crate::report::{self, Audit, Baseline, Silencer, diff};
use crate::text;

pub fn audit(source: &SourceArgs, args: &AuditArgs) -> anyhow::Result<ExitStatus> {
    let baseline = args.baseline.as_ref().map(|path| {
        let read = || anyhow::Ok(serde_json::from_str(&text::decode(&fs::read(path)?)?)?);
        read().with_context(|| {
            format!("--baseline takes a report of `albscope audit -o json`, and {} is none", path.display())
        })
    });
    let baseline = baseline.transpose()?.unwrap_or_default();
    let scope = if args.groups.is_empty() { ReadScope::Everything } else { ReadScope::Groups(&args.groups) };
    let mut reading = OneShotDiagnosis::take(source, scope)?;
    let added = std::mem::take(&mut reading.diff).added.into_iter();
    added.filter(|finding| hazards::CODES.contains(&finding.code)).for_each(|hazard| reading.snapshot.add(hazard));
    print(reading, None, baseline, &args.report)
}

pub fn diff(source: &SourceArgs, args: &DiffArgs) -> anyhow::Result<ExitStatus> {
    let has_files = !source.files.is_empty();
    ensure!(
        has_files || source.controller_version.is_some(),
        "there is no change to show\nPass -f PATH, or --controller-version for an upgrade."
    );
    let mut status = ExitStatus::Fine;
    let mut reading = if args.base.is_empty() {
        let (mut source, manifests) = (source.clone(), source.load()?);
        source.live = has_files && manifests.snapshot.is_none();
        source.validate().map_err(anyhow::Error::msg)?;
        OneShotDiagnosis::of(&source, manifests, ReadScope::Changes)?
    } else {
        ensure!(!source.live && !source.demo, "--base stands in for the cluster; drop it, or --live and --demo");
        let mut base = source.clone();
        (base.files, base.controller_version) =
            (args.base.iter().map(|path| source.input_like_files(path)).collect(), None);
        let mut changed = if has_files { source.clone() } else { base.clone() };
        changed.controller_version = source.controller_version;
        let old = OneShotDiagnosis::take(&base, ReadScope::Changes)?;
        let mut manifests = changed.load()?;
        manifests.follow(&old.manifests);
        // A snapshot is a whole cluster, so the files are laid over it and delete nothing.
        manifests.snapshot = manifests.snapshot.or(old.manifests.snapshot.clone());
        let mut new = OneShotDiagnosis::of(&changed, manifests, ReadScope::Changes)?;
        status = old.report_problems();
        let mut before = with_fallback_version(old.analyzer, source, new.now);
        new.diff = compare(&mut before, &mut new.analyzer, None, new.now);
        new
    };
    let mut diff = std::mem::take(&mut reading.diff);
    (reading.snapshot.groups, reading.snapshot.cluster_findings) = (Vec::new(), std::mem::take(&mut diff.added));
    Ok(print(reading, Some(&diff), Baseline::default(), &args.report)?.max(status))
}

fn print(
    mut reading: OneShotDiagnosis,
    changes: Option<&ClusterDiff>,
    baseline: Baseline,
    args: &ReportArgs,
) -> anyhow::Result<ExitStatus> {
    let ignored = Silencer::new(args.ignore.clone(), baseline).take(&mut reading.snapshot, reading.analyzer.world());
    let audit = Audit::new(&reading.cluster, &reading.snapshot, &ignored, reading.now, &reading.manifests);
    output::print(|out| match (args.output, changes) {
        (AuditFormat::Text, None) => report::text(out, &audit, output::palette()),
        (AuditFormat::Json, None) => report::json(out, &audit),
        (AuditFormat::Markdown, None) => report::markdown(out, &audit),
        (AuditFormat::Text, Some(changes)) => diff::text(out, changes, &audit, output::palette()),
        (AuditFormat::Json, Some(changes)) => diff::json(out, changes, &audit),
        (AuditFormat::Markdown, Some(changes)) => diff::markdown(out, changes, &audit),
        (AuditFormat::Sarif, _) => report::sarif(out, &audit),
    })?;

    let mut status = findings_status(&reading.snapshot, args.fail_on).max(reading.report_problems());
    for UncheckedItem { what, why, detail } in &reading.snapshot.unchecked {
        if args.require.iter().any(|required| required == what) {
            output::print_error(format_args!("--require {what}, but it is unchecked ({}): {detail}", why.name()));
            status = ExitStatus::Failed;
        }
    }
    Ok(status)
}

fn findings_status(snapshot: &Snapshot, fail_on: FailOn) -> ExitStatus {
    let fails = |severity| match fail_on {
        FailOn::Error => severity == Severity::Error,
        FailOn::Warning => matches!(severity, Severity::Error | Severity::Warning),
        FailOn::Never => false,
    };
    if snapshot.findings().any(|finding| fails(finding.severity)) { ExitStatus::Findings } else { ExitStatus::Fine }
}
