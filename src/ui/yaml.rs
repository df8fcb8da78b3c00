//! Renders a group's member as YAML lines that carry their field paths, so that a field can be highlighted.

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::Value;

use crate::model::{Field, FieldSegment, Object};
use crate::text::{printable, redact};

pub struct YamlLine {
    /// The indentation, with the dashes of any list items that start here.
    pub lead: String,
    /// The key with its colon. Empty for a list item or a line of a block scalar.
    pub key: String,
    pub value: String,
    path: Vec<FieldSegment<'static>>,
}

/// Renders an object with its keys in alphabetical order, as kubectl does.
pub fn lines(member: &Object) -> Vec<YamlLine> {
    let mut object = member.gateway_document().unwrap_or_else(|| serde_json::json!(member));
    object["apiVersion"] = member.kind().api().api_version.into();
    object["kind"] = member.kind().to_string().into();
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    for value in annotations.into_iter().flat_map(|annotations| annotations.values_mut()) {
        *value = redact(value.as_str().unwrap_or_default()).into();
    }
    let mut writer = YamlWriter::default();
    writer.node(&object, 0);
    writer.lines
}

/// Renders any document.
pub fn of(document: &Value) -> String {
    let mut writer = YamlWriter::default();
    writer.node(document, 0);
    text(&writer.lines)
}

pub fn text(lines: &[YamlLine]) -> String {
    lines.iter().map(|YamlLine { lead, key, value, .. }| format!("{lead}{key}{value}\n")).collect()
}

/// The lines of `field`, if the object sets it.
pub fn find(lines: &[YamlLine], field: &Field) -> Option<std::ops::RangeInclusive<usize>> {
    let steps = field.steps();
    // Lines are in the order of their paths.
    let first = lines.partition_point(|line| line.path[..] < steps[..]);
    let length = lines[first..].partition_point(|line| line.path.starts_with(&steps));
    length.checked_sub(1).map(|rest| first..=first + rest)
}

#[derive(Default)]
struct YamlWriter {
    lines: Vec<YamlLine>,
    path: Vec<FieldSegment<'static>>,
    /// The number of list items that have begun and have no line yet.
    dashes: usize,
}

impl YamlWriter {
    fn node(&mut self, value: &Value, depth: usize) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, value) in fields {
                    self.path.push(FieldSegment::Key(key.clone().into()));
                    self.entry(&scalar(key), value, depth);
                    self.path.pop();
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.path.push(FieldSegment::Index(index));
                    self.dashes += 1;
                    self.node(item, depth + 1);
                    self.path.pop();
                }
            }
            leaf => self.line(depth, String::new(), inline(leaf)),
        }
    }

    fn entry(&mut self, key: &str, value: &Value, depth: usize) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                self.line(depth, format!("{key}:"), String::new());
                self.node(value, depth + 1);
            }
            Value::Array(items) if !items.is_empty() => {
                self.line(depth, format!("{key}:"), String::new());
                self.node(value, depth);
            }
            Value::String(text) if suits_a_block(text) => {
                self.line(depth, format!("{key}: "), if text.ends_with('\n') { "|" } else { "|-" }.into());
                text.lines().for_each(|line| self.line(depth + 1, String::new(), line.into()));
            }
            leaf => self.line(depth, format!("{key}: "), inline(leaf)),
        }
    }

    fn line(&mut self, depth: usize, key: String, value: String) {
        let dashes = std::mem::take(&mut self.dashes);
        let lead = "  ".repeat(depth - dashes) + &"- ".repeat(dashes);
        self.lines.push(YamlLine { lead, key, value, path: self.path.clone() });
    }
}

fn suits_a_block(text: &str) -> bool {
    let plain_edges = !text.starts_with([' ', '\n']) && !text.ends_with("\n\n");
    text.contains('\n') && plain_edges && text.split('\n').all(is_printable)
}

fn is_printable(text: &str) -> bool {
    matches!(printable(text), Cow::Borrowed(_))
}

fn inline(leaf: &Value) -> String {
    leaf.as_str().map_or_else(|| leaf.to_string(), scalar)
}

/// Renders a YAML string, unquoted only if no parser could read it as anything else.
fn scalar(text: &str) -> String {
    const NOT_STRINGS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,*".contains(c))
        && !text.ends_with(':')
        && !NOT_STRINGS.iter().any(|word| text.eq_ignore_ascii_case(word));
    if bare {
        return text.into();
    }
    if is_printable(text) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if is_printable(&c.to_string()) => c.to_string(),
        c => format!("\\u{:04x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.format(""))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::objects::Ingress;

    #[test]
    fn what_is_shown_reads_back_as_the_same_ingress() {
        let values =
            ["", "no", "443", "a: b", "it's", "{\"a\": 1}", "a\nb\n", "a\n  b", " a\nb", "\x1b[2J\u{202e}\"", "*.a"];
        let annotations: serde_json::Map<_, _> = (0..).zip(values).map(|(n, v)| (format!("k{n}"), json!(v))).collect();
        let path = json!({"path": "/", "backend": {"service": {"name": "web", "port": {"number": 80}}}});
        let ingress: Ingress = serde_json::from_value(json!({
            "metadata": {"name": "web", "annotations": annotations, "finalizers": ["a", "b"]},
            "spec": {"rules": [{}, {"host": "a.example", "http": {"paths": [path, path]}}]},
        }))
        .unwrap();
        let lines = lines(&ingress.clone().into());
        assert_eq!(serde_saphyr::from_str::<Ingress>(&text(&lines)).unwrap(), ingress);
        assert!(text(&lines).lines().all(is_printable));

        let backend = find(&lines, &Field::Backend { rule: 1, path: 1 }).unwrap();
        assert_eq!(
            text(&lines[backend]).split_whitespace().join(" "),
            "- backend: service: name: web port: number: 80"
        );
        assert!(find(&lines, &Field::alb("scheme")).is_none());
    }
}
