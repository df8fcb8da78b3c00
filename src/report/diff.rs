//! What a change does to each ALB. The audit that comes with it holds only the findings that the change adds.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::json::{JsonController, JsonFinding, JsonUnchecked};
use super::markdown::escape;
use super::text::{diagnostic, unchecked};
use super::{Audit, Palette, phrases};
use crate::actions::{Change, ClusterDiff, GaugeChange};
use crate::diagnose::{Finding, Severity};
use crate::files::FileError;
use crate::model::Owner;
use crate::text::{count, printable};

/// The most lines of one group, and the most groups or findings, in a pull request's comment.
const MAX_COMMENT_ITEMS: usize = 20;

fn closing(diff: &ClusterDiff, audit: &Audit<'_>) -> String {
    let groups = match diff.groups.len() {
        0 => "No ALB changes".to_owned(),
        1 => "1 group changes".to_owned(),
        n => format!("{n} groups change"),
    };
    let resolved = diff.resolved.first().map(|_| format!(" Resolved: {}.", count(diff.resolved.len(), "finding")));
    format!("{groups}. New: {}{}", phrases::finding_counts(audit), resolved.unwrap_or_default())
}

pub fn text(out: &mut impl Write, diff: &ClusterDiff, audit: &Audit<'_>, palette: Palette) -> io::Result<()> {
    for group in &diff.groups {
        writeln!(out, "{} ({})", palette.strong(printable(&group.group.name)), group.group.owner)?;
        group.notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))?;
        group
            .changes
            .iter()
            .try_for_each(|it| writeln!(out, "  {}", palette.change(it.change, printable(&it.to_string()))))?;
        group.quota_line().iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        writeln!(out)?;
    }
    audit.snapshot.findings().try_for_each(|finding| writeln!(out, "{}\n", diagnostic(finding, audit, palette)))?;
    for finding in &diff.resolved {
        writeln!(out, "resolved[{}]: {}", finding.code, printable(&finding.headline()))?;
    }
    unchecked(out, &audit.snapshot.unchecked, palette)?;
    phrases::controllers(audit.snapshot).iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    writeln!(out, "{}", palette.strong(closing(diff, audit)))
}

pub fn markdown(out: &mut impl Write, diff: &ClusterDiff, audit: &Audit<'_>) -> io::Result<()> {
    let list = |out: &mut dyn Write, items: Vec<String>| {
        let more = items.len().checked_sub(MAX_COMMENT_ITEMS + 1).map(|more| format!("and {} more", more + 1));
        if !items.is_empty() {
            writeln!(out)?;
        }
        items.into_iter().take(MAX_COMMENT_ITEMS).chain(more).try_for_each(|item| writeln!(out, "- {item}"))
    };
    let headline = |finding: &Finding| format!("`{}` {}", finding.code, escape(&finding.headline()));
    writeln!(out, "### albscope diff\n\n**{}**\n\n{}", closing(diff, audit), super::markdown::subject(audit))?;
    let faults = audit.snapshot.findings().filter(|finding| finding.severity < Severity::Info);
    let added = faults.map(|it| format!("**{}** {}. {}", it.severity, headline(it), escape(&it.fix)));
    let resolved = diff.resolved.iter().map(|finding| format!("resolved {}", headline(finding)));
    let problems = audit.problems.iter().map(|problem| format!("could not be read: {}", escape(&problem.to_string())));
    list(out, problems.chain(added).chain(resolved).collect())?;
    for group in diff.groups.iter().take(MAX_COMMENT_ITEMS) {
        writeln!(out, "\n#### {}", escape(&group.group.name))?;
        let changes = group.changes.iter().map(|it| format!("`{}` {}", it.change.sign(), escape(&it.text)));
        list(out, group.notes.iter().map(|note| escape(note)).chain(changes).chain(group.quota_line()).collect())?;
    }
    let unchecked = audit.snapshot.unchecked.iter().map(|item| item.what).unique().join(", ");
    let unchecked = (!unchecked.is_empty()).then(|| format!("Unchecked: {unchecked}."));
    let left_out = diff.groups.get(MAX_COMMENT_ITEMS).map(|_| format!("Only {MAX_COMMENT_ITEMS} groups are shown."));
    writeln!(
        out,
        "\n{}",
        escape(&left_out.into_iter().chain(phrases::controllers(audit.snapshot)).chain(unchecked).join(" "))
    )
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonDiff<'a> {
    schema_version: u32,
    controllers: Vec<JsonController<'a>>,
    groups: Vec<JsonGroupDiff<'a>>,
    findings: Vec<JsonFinding<'a>>,
    resolved: Vec<JsonFinding<'a>>,
    unchecked: Vec<JsonUnchecked<'a>>,
    input_errors: &'a [FileError],
}

#[derive(Serialize)]
struct JsonGroupDiff<'a> {
    name: &'a str,
    owner: Owner,
    changes: &'a [Change],
    notes: &'a [String],
    quotas: &'a [GaugeChange],
}

pub fn json(out: &mut impl Write, diff: &ClusterDiff, audit: &Audit<'_>) -> io::Result<()> {
    let groups = diff.groups.iter().map(|it| JsonGroupDiff {
        name: &it.group.name,
        owner: it.group.owner,
        changes: &it.changes,
        notes: &it.notes,
        quotas: &it.gauges,
    });
    let report = JsonDiff {
        schema_version: 1,
        controllers: JsonController::all(audit.snapshot),
        groups: groups.collect(),
        findings: JsonFinding::all(audit),
        resolved: diff.resolved.iter().map(|finding| JsonFinding::new(finding, None, None)).collect(),
        unchecked: audit.snapshot.unchecked.iter().map(Into::into).collect(),
        input_errors: audit.problems,
    };
    super::write_json(out, &report)
}
