//! A group's effective rules, listener by listener, in the order in which the ALB tries them.

use std::collections::HashMap;
use std::sync::Arc;

use super::{evidence, group};
use crate::diagnose::hops::RequestUrl;
use crate::diagnose::{Finding, GroupReport, GroupState, Severity};
use crate::model::{Field, GroupId, Listener, Member, ObjectKey, Owner, Route};
use crate::ui::{Column, Document, Phrase, Sort, TableSource, TextRole, ViewContext, words};

#[derive(Clone)]
pub struct RulesView {
    pub group: GroupId,
}

pub struct Row {
    report: Arc<GroupReport>,
    listener: usize,
    /// The rule's index. One past the last rule means the listener's default action.
    rule: usize,
    /// The index of the worst finding against the rule's Ingress path.
    finding: Option<usize>,
    /// Whether the rule's Ingress is held back, so that albscope's engine does not create the rule.
    held_back: bool,
}

impl Row {
    fn listener(&self) -> &Listener {
        &self.report.listeners[self.listener]
    }

    fn rule(&self) -> Option<&Route> {
        self.listener().rules.get(self.rule).map(Arc::as_ref)
    }

    fn route(&self) -> Option<&Route> {
        self.rule().or(self.listener().default.route().map(Arc::as_ref))
    }

    fn finding(&self) -> Option<&Finding> {
        self.report.findings.get(self.finding?)
    }

    fn port(&self) -> String {
        format!("{}:{}", self.listener().protocol, self.listener().port)
    }

    fn ingress(&self) -> &str {
        self.route().map_or("", |route| route.member.as_str())
    }

    fn priority(&self) -> Phrase {
        let mark = self.finding().map(|finding| words::severity_mark(finding.severity));
        let mark = mark.map(|(role, glyph)| Phrase::new(role, glyph)).unwrap_or_default();
        let number = match self.rule() {
            _ if self.held_back => Phrase::new(TextRole::Error, "held"),
            Some(_) if !self.report.has_known_order() => Phrase::muted("?"),
            Some(_) => Phrase::plain(self.rule + 1),
            None => Phrase::muted("last"),
        };
        Phrase::joined([mark, number], " ")
    }

    fn matches(&self) -> Phrase {
        self.rule().map_or(Phrase::muted("anything else"), |route| Phrase::plain(&route.conditions))
    }

    fn auth(&self) -> Phrase {
        match self.route().and_then(|route| Some((route, route.auth.as_ref()?))) {
            Some((route, auth)) if self.listener().authenticates(route) => Phrase::new(TextRole::Ok, auth.name()),
            Some((_, auth)) => Phrase::new(TextRole::Warning, format_args!("{} skipped", auth.name())),
            None => Phrase::default(),
        }
    }

    fn action(&self) -> String {
        self.rule().map_or_else(|| self.listener().default.action().to_string(), |route| route.action.to_string())
    }

    /// The rule's authentication and action, with "forward to" shortened to an arrow.
    fn brief_action(&self) -> Phrase {
        let action = self.action();
        let brief = action.strip_prefix("forward to ").map_or(action.clone(), |targets| format!("→ {targets}"));
        Phrase::joined([self.auth(), Phrase::new(TextRole::Accent, brief)], " ")
    }
}

/// The indexes of the rule that a field belongs to, and of the Ingress's path or the route's match if it lies in one.
fn path_of(field: &Field) -> Option<(usize, Option<usize>)> {
    match *field {
        Field::Path { rule, path } | Field::Backend { rule, path } => Some((rule, Some(path))),
        _ => field.route_position(),
    }
}

impl TableSource for RulesView {
    type Row = Row;
    /// The port, and the path or match that a rule was made from. A route's match makes a rule for each hostname.
    type Id = (u16, Option<(ObjectKey, Field, Option<String>)>);

    const NAME: &'static str = "rules";

    fn columns(&self) -> Vec<Column<Row>> {
        type C = Column<Row>;
        vec![
            C::new("LISTENER", |row, _| Phrase::muted(row.port())),
            C::new("#", |row, _| row.priority())
                .sorts(Sort::Order, |a, b| (a.listener, a.rule).cmp(&(b.listener, b.rule)))
                .right_aligned(),
            C::new("MATCH", |row, _| row.matches()).shrinks(),
            C::new("ACTION", |row, _| row.brief_action()).takes_the_rest(20),
            C::new(if self.group.is_gateway() { "ROUTE" } else { "INGRESS" }, |row, _| Phrase::plain(row.ingress()))
                .sorts(Sort::Name, |a, b| a.ingress().cmp(b.ingress()))
                .shrinks()
                .needs(106),
        ]
    }

    fn rows(&self, cx: &ViewContext) -> Vec<Row> {
        let Some(report) = cx.group(&self.group) else { return Vec::new() };
        let mut blamed = HashMap::new();
        for (index, finding) in report.findings.iter().enumerate().filter(|(_, f)| f.severity < Severity::Info) {
            if let Some(origin) = finding.origin.as_ref().filter(|origin| origin.object.kind.is_member())
                && let Some(path) = path_of(&origin.field)
            {
                blamed.entry((origin.object.member_key(), path)).or_insert(index);
            }
        }
        let held = report.held_back();
        let places = report.listeners.iter().enumerate();
        let places = places.flat_map(|(index, listener)| (0..=listener.rules.len()).map(move |rule| (index, rule)));
        let row = |(listener, rule)| {
            let row = Row { report: report.clone(), listener, rule, finding: None, held_back: false };
            let finding = row.route().and_then(|route| {
                let (rule, path) = path_of(&route.field)?;
                [path, None]
                    .into_iter()
                    .filter_map(|path| blamed.get(&(route.member.clone(), (rule, path))))
                    .min()
                    .copied()
            });
            let held_back = row.route().is_some_and(|route| held.contains(&route.member));
            Row { finding, held_back, ..row }
        };
        places.map(row).collect()
    }

    fn when_empty(&self, cx: &ViewContext) -> String {
        match cx.group(&self.group) {
            None => group::GONE,
            Some(_) if self.group.owner == Owner::Other => "Another controller serves this, so its rules are unknown.",
            Some(_) if self.group.is_gateway() => "No rules: LBC makes a listener only once a route is attached to it.",
            Some(_) => "No rules: no active member has a usable listener.",
        }
        .into()
    }

    fn id(row: &Row) -> Self::Id {
        let host = |route: &Route| route.field.route_position().and(route.conditions.hosts.values.first()).cloned();
        (row.listener().port, row.rule().map(|route| (route.member.clone(), route.field.clone(), host(route))))
    }

    fn searchable(row: &Row) -> String {
        format!("{}\n{}\n{}\n{}\n{}", row.port(), row.matches(), row.action(), row.auth(), row.ingress())
    }

    fn title(row: &Row) -> Phrase {
        // albscope's engine leaves gaps between priorities, so there the number is only a place in the order.
        let which = match (row.rule(), row.report.is_managed()) {
            (None, false) => "default action".into(),
            (None, true) => "last in order".into(),
            (Some(_), _) if !row.report.has_known_order() => {
                "rule, in an order that is unchecked on this release".into()
            }
            (Some(_), false) => format!("rule {}", row.rule + 1),
            (Some(_), true) => format!("{} of {} in order", row.rule + 1, row.listener().rules.len()),
        };
        Phrase::strong(format_args!("{} {which}", row.port()))
    }

    fn detail(row: &Row, cx: &ViewContext) -> Document {
        let mut document = Document::default();
        document.field("Match", row.matches());
        document.field("Auth", row.auth());
        document.field("Action", Phrase::new(TextRole::Accent, row.action()));
        if let Some(route) = row.route() {
            let rewrites = route.transforms.iter().flat_map(|transform| &transform.rewrites);
            document.list("Rewrite", rewrites.map(|(from, to)| Phrase::plain(format_args!("{from} → {to}"))));
            document
                .field("From", Phrase::plain(&route.member).and(TextRole::Muted, format_args!(" · {}", route.field)));
        }
        if row.held_back {
            let instead = match row.route().is_some_and(|route| route.auth.is_some()) {
                true => "keeps an older authenticated rule, or answers 503",
                false => "keeps the older rule, if there is one",
            };
            let note = format!("Its Ingress is held back. The ALB {instead}.");
            document.field("Note", Phrase::new(TextRole::Warning, note));
        } else if matches!(row.report.state, GroupState::Blocked | GroupState::Pending) {
            let caveat = "This is what the manifests ask for. The ALB may not have it until the controller succeeds.";
            document.field("Note", Phrase::new(TextRole::Warning, caveat));
        }
        if let Some(finding) = row.finding() {
            document.blank();
            evidence::summarize(&mut document, finding, cx);
        }
        document.list("Certs", row.listener().certificates.iter().take(30).map(Phrase::muted));
        document
    }

    fn copy(row: &Row, _: &ViewContext) -> (&'static str, String) {
        ("the rule", format!("{} {}: {}", row.port(), row.matches(), row.action()))
    }

    fn is_fault(row: &Row) -> bool {
        row.finding.is_some() || row.route().is_some_and(|r| r.auth.is_some() && !row.listener().authenticates(r))
    }

    fn request(row: &Row) -> Option<RequestUrl> {
        row.route()?.sample_url(row.listener()).map(Into::into)
    }

    fn member(row: &Row) -> Option<(&GroupReport, &Member)> {
        Some((&row.report, row.report.group.member(&row.route()?.member)?))
    }
}
