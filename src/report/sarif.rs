//! The audit as SARIF 2.1.0, for code scanning.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use super::json::{JsonController, JsonInventory};
use super::{Audit, IgnoredBy};
use crate::diagnose::{Code, Finding, Severity, UncheckedItem};
use crate::files::FileError;
use crate::text::{printable, some_of};

pub fn write(out: &mut impl Write, audit: &Audit<'_>) -> io::Result<()> {
    let codes = audit.all_findings().map(|(finding, _)| finding.code).sorted().dedup();
    let notifications = audit.problems.iter().map(unreadable).chain(audit.snapshot.unchecked.iter().map(unchecked));
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "albscope",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": codes.map(rule).collect_vec(),
            }},
            // SARIF has no standard field for healthy resources.
            "properties": JsonInventory::new(&audit.snapshot.aws, audit.now),
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": audit.problems.is_empty(),
                "toolExecutionNotifications": notifications.collect_vec(),
            }],
        }],
    });
    log["runs"][0]["properties"]["controllers"] = json!(JsonController::all(audit.snapshot));
    log["runs"][0]["results"] =
        audit.all_findings().map(|(finding, ignored)| result(finding, ignored, audit)).collect();
    super::write_json(out, &log)
}

fn rule(code: Code) -> Value {
    json!({
        "id": code.name,
        "shortDescription": {"text": code.title},
        "fullDescription": {"text": code.meaning},
        "help": {"text": code.remedy},
    })
}

fn result(finding: &Finding, ignored: Option<IgnoredBy>, audit: &Audit<'_>) -> Value {
    let subject = match (&finding.origin, &finding.group) {
        (Some(origin), _) => format!("{}/{}/{}", origin.object.kind, origin.object.key, origin.field),
        (None, Some(group)) => format!("group/{group}"),
        (None, None) => "cluster".to_owned(),
    };
    let mut location = json!({"logicalLocations": [{"fullyQualifiedName": subject, "kind": "resource"}]});
    if let Some(found) = audit.location(finding) {
        location["physicalLocation"] = physical(&found.file, Some(found.line), found.column);
    }
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let likewise = finding.other_culprits.first().map(|_| format!(". Likewise {}", some_of(&finding.other_culprits)));
    let headline = finding.headline() + &likewise.unwrap_or_default();
    let mut result = json!({
        "ruleId": finding.code.name,
        "level": level,
        "message": message(&format!("{}. Fix: {}", headline.trim_end_matches('.'), finding.fix_and_action())),
        "locations": [location],
        "properties": {
            "effect": finding.effect,
            "group": finding.group.as_ref().map(|group| &group.name),
            "ingress": finding.ingress(),
    "subject": finding.subject().map(super::json::JsonObject::from),
        },
    });
    if let Some(by) = ignored {
        result["suppressions"] = json!([{"kind": if by == IgnoredBy::Annotation { "inSource" } else { "external" }}]);
    }
    result
}

fn unreadable(FileError { file, line, cause }: &FileError) -> Value {
    let location = json!({"physicalLocation": physical(file, *line, None)});
    json!({"level": "error", "message": message(cause), "locations": [location]})
}

fn unchecked(UncheckedItem { what, why, detail }: &UncheckedItem) -> Value {
    json!({"level": "note", "message": message(&format!("Unchecked: {what} ({}): {detail}", why.name()))})
}

/// In a SARIF message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace("](", "] (")})
}

fn physical(file: &str, line: Option<usize>, column: Option<usize>) -> Value {
    let mut location = json!({"artifactLocation": {"uri": uri(file)}});
    for (key, number) in [("startLine", line), ("startColumn", column)] {
        if let Some(number) = number {
            location["region"][key] = number.into();
        }
    }
    location
}

/// A relative path stays relative, which is how code scanning matches it to a repository's file.
fn uri(path: &str) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_else(|()| {
        let encode = |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).join("").replace('+', "%20");
        path.split(std::path::is_separator).filter(|part| *part != ".").map(encode).join("/")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_become_uri_references() {
        assert_eq!(uri("./deploy/a b+c#1.yaml"), "deploy/a%20b%2Bc%231.yaml");
        assert_eq!(uri("/srv/a b.yaml"), "file:///srv/a%20b.yaml");
    }
}
