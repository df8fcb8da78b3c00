//! Parses the row filters typed after `/`.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use crate::diagnose::GroupReport;
use crate::diagnose::hops::{RequestUrl, serving_member};
use crate::model::Member;
use crate::model::objects::{LabelOperator, LabelRequirement, LabelSelector};

#[derive(Clone, Debug)]
pub struct RowFilter {
    pub typed: String,
    pub test: FilterKind,
    /// The request that was typed, whose host the test looks for.
    request: Option<RequestUrl>,
    inverted: bool,
}

#[derive(Clone, Debug)]
pub enum FilterKind {
    /// A pattern that is matched against a row's values, one per line.
    Text(Regex),
    Labels(LabelSelector),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FilterError {
    #[error("not a valid regular expression")]
    Regex,
    #[error("expected labels, as in -l team=shop,tier!=web")]
    Selector,
}

impl RowFilter {
    /// Returns `None` for a filter that is still empty.
    pub fn parse(typed: &str) -> Result<Option<Self>, FilterError> {
        let text = typed.trim();
        let (inverted, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
        let test = match text.split_once(' ').unwrap_or((text, "")) {
            ("" | "-l" | "-f", "") => return Ok(None),
            ("-l", selector) => FilterKind::Labels(labels(selector).ok_or(FilterError::Selector)?),
            ("-f", letters) => {
                let letters = letters.chars().filter(|c| *c != ' ');
                FilterKind::Text(regex(&letters.map(|c| regex::escape(&c.to_string())).join(".*"))?)
            }
            _ => FilterKind::Text(regex(text)?),
        };
        Ok(Some(Self { typed: typed.to_owned(), test, request: None, inverted }))
    }

    pub fn of_request(request: RequestUrl) -> Result<Option<Self>, FilterError> {
        let host = request.host().to_owned();
        let parents = host.match_indices('.').map(|(dot, _)| regex::escape(&format!("*{}", &host[dot..])));
        let test = FilterKind::Text(regex(&parents.chain([regex::escape(&host)]).join("|"))?);
        Ok(Some(Self { typed: host, test, request: Some(request), inverted: false }))
    }

    /// The member of a group that serves the host which the filter looks for. `None` if it matches the group's name.
    pub fn serving<'a>(&self, report: &'a GroupReport) -> Option<&'a Member> {
        match (&self.request, &self.test) {
            (Some(request), _) => serving_member(request, report),
            (None, FilterKind::Text(regex)) if !self.inverted && !regex.is_match(&report.group.id.name) => {
                let has_host = |member: &&Member| member.rule_hosts().any(|host| regex.is_match(host));
                report.group.members.iter().filter(has_host).exactly_one().ok()
            }
            _ => None,
        }
    }

    /// Whether to show a row, given whether it passed the test.
    pub fn keeps(&self, passed: bool) -> bool {
        passed != self.inverted
    }
}

fn regex(pattern: &str) -> Result<Regex, FilterError> {
    RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build().map_err(|_| FilterError::Regex)
}

/// Parses a label selector as kubectl does.
fn labels(selector: &str) -> Option<LabelSelector> {
    let mut in_set = false;
    let between_requirements = |c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    };
    let requirements = selector.split(between_requirements).map(str::trim).filter(|text| !text.is_empty());
    let match_expressions = requirements.map(requirement).collect::<Option<_>>()?;
    Some(LabelSelector { match_expressions, ..LabelSelector::default() })
}

fn requirement(text: &str) -> Option<LabelRequirement> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(?<not>!)?(?<key>[\w./-]+)(\s*(?<is>==?|!=)\s*(?<value>[\w.-]*)|\s+(?<in>in|notin)\s*\((?<set>.*)\))?$",
        )
        .expect("the pattern is valid")
    });
    let parts = FORM.captures(text)?;
    let part = |name| parts.name(name).map(|found| found.as_str());
    let operator = match (part("not"), part("is").or(part("in"))) {
        (None, None) => LabelOperator::Exists,
        (Some(_), None) => LabelOperator::DoesNotExist,
        (None, Some("!=" | "notin")) => LabelOperator::NotIn,
        (None, Some(_)) => LabelOperator::In,
        (Some(_), Some(_)) => return None,
    };
    let values = part("value").or(part("set")).into_iter().flat_map(|values| values.split(','));
    Some(LabelRequirement { key: part("key")?.into(), operator, values: values.map(|v| v.trim().into()).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keeps(typed: &str) -> bool {
        let filter = RowFilter::parse(typed).unwrap().unwrap();
        filter.keeps(match &filter.test {
            FilterKind::Text(regex) => regex.is_match("intranet\nfinance/ledger"),
            FilterKind::Labels(selector) => selector.matches(&[("team".into(), "shop".into())].into()),
        })
    }

    #[test]
    fn every_form_selects() {
        let kept =
            ["LEDGER", "^fin.*r$", "!shop", "-f fnldg", "-l team", "-l team==shop,!x", "-l team in (a, shop),x!=y"];
        let dropped = ["^ledger", "!intra", "-f intledger", "-l team=docs", "-l team notin (shop)", "!-l team"];
        assert_eq!(kept.map(keeps), [true; 7]);
        assert_eq!(dropped.map(keeps), [false; 6]);
    }

    #[test]
    fn unfinished_filters_are_empty_or_explained() {
        assert!(["", " ", "!", "-l", "-f "].iter().all(|typed| matches!(RowFilter::parse(typed), Ok(None))));
        assert_eq!(RowFilter::parse("a(").unwrap_err(), FilterError::Regex);
        assert_eq!(RowFilter::parse("-l team in (a").unwrap_err(), FilterError::Selector);
    }
}
