//! A member's YAML, with the fields that findings blame highlighted.

use std::collections::HashSet;

use itertools::Itertools;

use crate::diagnose::{Finding, GroupReport};
use crate::model::{Field, GroupId, Member, ObjectKey};
use crate::ui::{ActionTarget, Document, PageContent, Phrase, TextPage, TextRole, View, words, yaml};

const LONGEST_EXCERPT: usize = 12;

pub fn manifest(group: GroupId, key: ObjectKey) -> Box<dyn View> {
    let target = ActionTarget { ingress: Some(key.clone()), ..ActionTarget::group(&group) };
    let page = TextPage::new("yaml", move |cx| {
        let found = cx.group(&group).and_then(|report| Some(content(report, report.group.member(&key)?)));
        found.unwrap_or_else(PageContent::gone)
    });
    Box::new(page.about(target))
}

fn content(report: &GroupReport, member: &Member) -> PageContent {
    let lines = yaml::lines(&member.object());
    let place = |finding: &Finding| {
        let origin = finding.origin.as_ref()?;
        origin.is_in_member(member.key()).then(|| yaml::find(&lines, &origin.field))?
    };
    let blamed = report.findings.iter().filter_map(|finding| Some((place(finding)?, finding))).collect_vec();
    let highlighted: HashSet<_> = blamed.iter().map(|(place, _)| place.clone()).unique().flatten().collect();
    let by_last_line = blamed.iter().into_group_map_by(|(place, _)| *place.end());

    let mut document = Document::default();
    let caveat =
        member.gateway().map(|_| "# Only the fields that albscope reads. Do not apply this.\n").unwrap_or_default();
    caveat.lines().for_each(|line| document.code(Phrase::plain("  "), Phrase::muted(line)));
    for (index, line) in lines.iter().enumerate() {
        let is_blamed = highlighted.contains(&index);
        let gutter = Phrase::new(TextRole::Error, if is_blamed { "▌ " } else { "  " });
        document.code(gutter.and(TextRole::Muted, &line.lead), styled(line, is_blamed));
        for (_, finding) in by_last_line.get(&index).into_iter().flatten() {
            let (role, glyph) = words::severity_mark(finding.severity);
            let margin = Phrase::default().padded(line.lead.len() + 2).and(role, format_args!("{glyph} "));
            document.hanging(margin, Phrase::new(role, &finding.message));
        }
    }
    PageContent { title: Phrase::strong(member.key()), document, source: Some(caveat.to_owned() + &yaml::text(&lines)) }
}

/// Adds the YAML lines of one field, or nothing if the field is not set.
pub fn excerpt(document: &mut Document, member: &Member, field: &Field) {
    let lines = yaml::lines(&member.object());
    let Some(lines @ [first, ..]) = yaml::find(&lines, field).and_then(|place| lines.get(place)) else { return };
    document.blank();
    for (index, line) in lines.iter().enumerate().take(LONGEST_EXCERPT) {
        let indent = line.lead.len().saturating_sub(first.lead.len());
        let label = Document::label(if index == 0 { "YAML" } else { "" });
        document.code(label.and(TextRole::Text, " ".repeat(indent)), styled(line, true));
    }
}

fn styled(line: &yaml::YamlLine, blamed: bool) -> Phrase {
    let (key, value) =
        if blamed { (TextRole::Highlight, TextRole::Highlight) } else { (TextRole::Accent, TextRole::Text) };
    Phrase::new(key, &line.key).and(value, &line.value)
}
