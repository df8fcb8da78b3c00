//! Decides which unreadable documents of a folder are no error: templates, and those that no Ingress depends on.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::model::{Kind, placeholder};

/// The kinds without which a group cannot be judged.
const AUDITED: [&str; 5] = ["ingress", "ingressclass", "ingressclassparams", "service", "secret"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    IngressTemplate,
    Template,
    Unrelated,
}

/// Why a document that could not be read is skipped, or `None` if it is an error. `line` is the line at fault,
/// and `is_incomplete` says that the fault is a missing field.
pub fn reason(document: &str, line: &str, is_incomplete: bool) -> Option<SkipReason> {
    let kinds = kinds(document);
    let is = |wanted: &str| kinds.iter().any(|kind| strsim::osa_distance(kind, wanted) <= 1);
    let lacks_kind =
        kinds.is_empty() && document.lines().any(|line| line.starts_with("apiVersion: networking.k8s.io/"));
    // A patch has only some fields, and other products have kinds of the same names.
    let is_for_gateways = || {
        let mut kinds =
            Kind::diagnosed().filter(|kind| kind.is_for_gateways() && document.contains(kind.api().group()));
        !is_incomplete && kinds.any(|kind| is(&kind.to_string().to_lowercase()))
    };
    match () {
        () if is_template(document, line) && is("ingress") => Some(SkipReason::IngressTemplate),
        () if is_template(document, line) => Some(SkipReason::Template),
        () if lacks_kind || AUDITED.into_iter().any(is) || is_for_gateways() => None,
        () => Some(SkipReason::Unrelated),
    }
}

/// The document's kind in lowercase, or for a list those of its items. Nested objects and references have kinds too.
fn kinds(document: &str) -> Vec<String> {
    static KIND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)(?:^|[{,])([ \t-]*)["']?kind["']?[\s:]+["']?([A-Za-z]{1,40})"#).expect("the pattern is valid")
    });
    let all = KIND.captures_iter(document).map(|found| (found[1].len(), found[2].to_lowercase())).collect_vec();
    let outermost = all.iter().min_set_by_key(|(indent, _)| *indent);
    match outermost.iter().any(|(_, kind)| kind.ends_with("list")) {
        true => all.iter().map(|(_, kind)| kind.trim_end_matches("list").to_owned()).collect(),
        false => outermost.into_iter().map(|(_, kind)| kind.clone()).collect(),
    }
}

/// Whether the document has a template's syntax where YAML allows none, or a placeholder on the line at fault.
fn is_template(document: &str, line: &str) -> bool {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // Go, Jinja, Terraform, ERB and ytt, outside quotes and comments.
            r#"^[^#"'\n]*(\{\{|\{%|%\{|<%)|^\s*#@"#,
            // A variable that stands for whole lines.
            r"^[ \t]*(\$[{(A-Za-z_].*|[A-Z][A-Z0-9]*_[A-Z0-9_]+(\|.*)?|<[A-Za-z][^>\n]*>)[ \t]*$",
        ];
        Regex::new(&format!("(?m){}", forms.join("|"))).expect("the pattern is valid")
    });
    SYNTAX.is_match(document) || placeholder(line.split(" #").next().unwrap_or(line)).is_some()
}
