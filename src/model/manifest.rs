//! What only the files say about an Ingress that has yet to be applied, and the placeholders in its values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use serde::{Deserialize, Serialize};

use super::objects::{Ingress, IngressBackend};
use super::{ALB_PREFIX, CLASS_ANNOTATION, Field, ObjectKey};

/// What the files say about an Ingress, beyond its fields. Empty for one that an API server holds.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ManifestFacts {
    /// The apiVersion that it is written in, if no API server serves that any more.
    pub removed_api_version: Option<Box<str>>,
    /// The fields whose applied value is unknown: they hold a placeholder, or a Kustomization changes them.
    #[serde(skip)]
    pub unchecked: BTreeSet<Field>,
    /// The `actions` annotations that a Rollout will write, by action.
    pub rollout_actions: BTreeMap<String, String>,
    /// For a backend's Service that the files lack, the one in them that may be meant.
    pub similar_services: BTreeMap<ObjectKey, ObjectKey>,
}

/// The facts are no part of the object, so a manifest still equals the live Ingress that it was applied as.
impl PartialEq for ManifestFacts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The first placeholder in `text`: a variable for envsubst, sed, kustomize or a template engine to fill in.
pub fn placeholder(text: &str) -> Option<&str> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"(\$\{[A-Za-z_{][^}]*\}|\$\([A-Za-z_][^)]*\)|\$[A-Z_][A-Z0-9_]+)",
            // A path may have a segment such as /$metadata.
            r"(?:^|[^/0-9A-Za-z])(\$[A-Za-z_][0-9A-Za-z_]*)",
            // `(?<name>` and `(?P<name>` open a group of a regular expression.
            r"(?:^|[^?P]|[^?]P)(<[A-Za-z][0-9A-Za-z_ .-]*>)",
            // CloudFormation's `{{resolve:…}}` is no template variable.
            r"(\{\{[^:{}]*\}\})",
        ];
        Regex::new(&forms.join("|")).expect("the pattern is valid")
    });
    let is_html = || ["</", "<br>"].iter().any(|tag| text.contains(tag));
    let found = text.contains(['$', '<', '{']).then(|| FORMS.captures_iter(text))?;
    let mut found = found.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str()));
    let first = found.next()?;
    if first.starts_with('<') && is_html() { found.find(|it| !it.starts_with('<')) } else { Some(first) }
}

impl Ingress {
    /// Each field that decides the ALB and holds a placeholder, with that placeholder.
    pub fn placeholders(&self) -> impl Iterator<Item = (Field, &str)> {
        self.deciding_fields().filter_map(|(field, found)| Some((field, found?)))
    }

    /// Each field that decides the ALB, with its placeholder if it holds one.
    pub(super) fn deciding_fields<'a>(&'a self) -> impl Iterator<Item = (Field, Option<&'a str>)> {
        let in_backend = |backend: &'a IngressBackend| {
            let service = backend.service.as_ref()?;
            placeholder(&service.name).or_else(|| placeholder(service.port.name.as_deref()?))
        };
        let annotations = self.metadata.annotations.iter().filter_map(|(key, value)| {
            let name = key.strip_prefix(ALB_PREFIX)?;
            Some((Field::alb(name.to_owned()), placeholder(value)))
        });
        let hosts = self.spec.rules.iter().enumerate().map(|(rule, it)| (Field::Host { rule }, placeholder(&it.host)));
        let paths = self.paths().flat_map(move |(rule, path, _, it)| {
            [
                (Field::Path { rule, path }, placeholder(&it.path)),
                (Field::Backend { rule, path }, in_backend(&it.backend)),
            ]
        });
        let others = [
            (Field::At("metadata.name"), placeholder(self.key().as_str())),
            (
                Field::Annotation(CLASS_ANNOTATION.into()),
                self.metadata.annotation(CLASS_ANNOTATION).and_then(placeholder),
            ),
            (Field::At("spec.ingressClassName"), self.spec.ingress_class_name.as_deref().and_then(placeholder)),
            (Field::At("spec.defaultBackend"), self.spec.default_backend.as_ref().and_then(in_backend)),
        ];
        annotations.chain(hosts).chain(paths).chain(others)
    }

    /// Whether the value that `field` will have once the manifest is applied is unknown.
    pub fn is_unchecked(&self, field: &Field) -> bool {
        self.manifest.unchecked.contains(field)
    }
}

#[cfg(test)]
mod tests {
    use super::placeholder;

    #[test]
    fn a_placeholder_is_told_from_a_value_with_the_same_characters() {
        for found in ["${CERT}", "${cert:-none}", "$CERT", "$cert_arn", "$(certArn)", "<CERT_ARN>", "{{ .Values.a }}"] {
            assert_eq!([placeholder(found), placeholder(&format!("a=b,c={found},d"))], [Some(found); 2]);
        }
        for text in ["/$1", "/${1}", "^/a$", "/a(/|$)(.*)", "/$metadata", "(?P<id>.+)", "(?<id>.+)", "<h1>Gone</h1>"] {
            assert_eq!(placeholder(text), None, "{text}");
        }
        assert_eq!(placeholder(r#"{"a":{"b":"{{resolve:ssm:a}}/#{path}"}}"#), None);
    }
}
