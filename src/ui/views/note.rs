//! A note on one group, for pasting into a chat.

use itertools::Itertools;

use super::evidence;
use crate::diagnose::GroupReport;
use crate::text::{printable, some_of};
use crate::ui::{ViewContext, operate, words};

pub fn note(report: &GroupReport, cx: &ViewContext) -> String {
    let (source, finding) = (&cx.feed.source, evidence::worst(report));
    let since = evidence::blocked_for(report, cx).map(|time| format!(" for {time}")).unwrap_or_default();
    let mut lines = vec![
        ("Cluster", source.name.clone()),
        ("Time", words::date(cx.now)),
        ("Group", format!("{} ({})", report.group.id, report.controller())),
        ("State", format!("{}{since}", report.state)),
    ];
    if let crate::session::SourceState::Stale { since, .. } = source.state {
        lines.push(("Stale", format!("since {}", words::date(since))));
    }
    match finding {
        None => lines.push(("Status", report.summary.clone())),
        Some(finding) => {
            let field = finding.origin.iter().map(ToString::to_string);
            lines.push(("Culprit", finding.culprit.iter().map(ToString::to_string).chain(field).join(", ")));
            lines.extend(finding.authorship(cx.now).map(|text| ("Changed", text)));
            lines.push(("Cause", format!("{} ({})", finding.message, finding.code)));
            lines.push(("Waiting", some_of(report.waiting())));
            lines.push(("Fix", finding.fix.clone()));
            lines.extend(finding.patch.iter().map(|patch| ("Command", operate::in_context(patch.command(), source))));
        }
    }
    lines.push(("Retry", evidence::retry(report, cx).to_string()));
    let lines =
        lines.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {}", printable(text)));
    // In a code block, text from the cluster makes no mention, link or markup.
    format!("```\n{}\n```", lines.format("\n").to_string().replace("```", "` ` `"))
}
