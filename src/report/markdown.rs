//! The audit as Markdown, for a pull request or a ticket.

use std::io::{self, Write};

use itertools::Itertools;

use super::aws::{self, AuditTable};
use super::{Audit, phrases};
use crate::diagnose::{Finding, UncheckedItem};
use crate::text::{printable, some_of};

pub fn write(out: &mut impl Write, audit: &Audit<'_>) -> io::Result<()> {
    writeln!(out, "# albscope audit\n\n{}\n\n{}", subject(audit), phrases::closing(audit))?;
    phrases::controllers(audit.snapshot).iter().try_for_each(|line| writeln!(out, "\n{}", escape(line)))?;
    section(out, "Could not be read", audit.problems.iter().map(ToString::to_string))?;
    if !audit.snapshot.cluster_findings.is_empty() {
        writeln!(out, "\n## Cluster")?;
        audit.snapshot.cluster_findings.iter().try_for_each(|each| finding(out, each, audit))?;
    }
    for report in audit.notable() {
        writeln!(out, "\n## {}: {}\n", escape(&report.group.id.name), report.state)?;
        writeln!(out, "- {}", phrases::membership(report))?;
        details(out, phrases::about_group(report, audit.now))?;
        report.findings.iter().try_for_each(|each| finding(out, each, audit))?;
    }
    let quiet = audit.quiet().into_iter().map(|(outcome, names)| match outcome {
        Some((state, summary)) => format!("{state}: {} ({summary})", some_of(names)),
        None => format!("passed: {}", some_of(names)),
    });
    section(out, "Without findings", quiet)?;
    aws::sections(audit).try_for_each(|section| table(out, &section))?;
    let gap = |UncheckedItem { what, why, detail }: &UncheckedItem| format!("{what} ({}): {detail}", why.name());
    let (folded, others) = phrases::fold_unchecked(&audit.snapshot.unchecked);
    section(out, "Unchecked", folded.into_iter().chain(others.into_iter().map(gap)).collect_vec().into_iter())
}

/// What the report is of, and as of when.
pub(super) fn subject(audit: &Audit<'_>) -> String {
    format!("Of {}, at {}.", escape(audit.cluster), audit.now.strftime("%F %T UTC"))
}

fn table(out: &mut impl Write, AuditTable { title, columns, rows, notes }: &AuditTable) -> io::Result<()> {
    writeln!(out, "\n## {}", escape(title))?;
    if !rows.is_empty() {
        writeln!(out, "\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()))?;
    }
    rows.iter().try_for_each(|row| writeln!(out, "| {} |", row.iter().map(|cell| escape(cell)).join(" | ")))?;
    notes.iter().try_for_each(|note| writeln!(out, "\n{}", escape(note)))
}

fn section(out: &mut impl Write, title: &str, mut items: impl ExactSizeIterator<Item = String>) -> io::Result<()> {
    if items.len() > 0 {
        writeln!(out, "\n## {title}\n")?;
    }
    items.try_for_each(|item| writeln!(out, "- {}", escape(&item)))
}

fn finding(out: &mut impl Write, finding: &Finding, audit: &Audit<'_>) -> io::Result<()> {
    writeln!(out, "\n**{}** `{}` {}\n", finding.severity, finding.code, escape(&finding.headline()))?;
    let place = audit.location(finding).map(|location| ("file", format!("{}:{}", location.file, location.line)));
    details(out, place.into_iter().chain(phrases::about_finding(finding, audit.now)))
}

fn details(out: &mut impl Write, details: impl IntoIterator<Item = phrases::LabelledText>) -> io::Result<()> {
    details.into_iter().try_for_each(|(label, text)| writeln!(out, "- {label}: {}", escape(&text)))
}

/// Escapes text into one line that renders no markup, link or mention.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in printable(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // An escaped `@` still mentions a user, so a zero-width space is put after it.
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(escape("![x](http://a.test)\n# <b>`@all`"), r"!\[x\](http\://a.test) \# &lt;b&gt;\`@&#8203;all\`");
        assert_eq!(escape("shop/web-1: group.order"), "shop/web-1: group.order");
    }
}
