//! Reads Kubernetes objects from a parsed document, with the API server's defaults and checks.

use std::ops::Range;
use std::sync::Arc;

use super::convert::{self, REMOVED_VERSIONS};
use super::definition::is_dumped;
use super::error::ParseError;
use super::node::{Value, YamlNode};
use super::rollout::{self, RolloutAction};
use super::source::SourceFile;
use super::split::TextPiece;
use super::yaml::{self, UnresolvedAlias};
use crate::model::objects::{AUTO_MODE_BINDINGS, Ingress, IngressBackend};
use crate::model::{Field, KIAC_NAME, Kind, LBC_NAME, Object, ObjectKey, ObjectRef};
use crate::text::{clip, quoted};

/// The fields of an `events.k8s.io` Event, and their names in the core API.
const EVENT_FIELDS: [(&str, &str); 6] = [
    ("regarding", "involvedObject"),
    ("note", "message"),
    ("deprecatedSource", "source"),
    ("deprecatedCount", "count"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
];

/// The kinds that only refine a diagnosis, so that a malformed object is skipped without an error. A controller's
/// Deployment is the exception.
const OPTIONAL: [Kind; 6] =
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::NetworkPolicy, Kind::Pod, Kind::Node];

pub enum Parsed {
    Object(Object, Range<usize>),
    Rollout(Vec<RolloutAction>),
}

pub type ParseResult = Result<Parsed, ParseError>;

/// The apiVersion and kind that a typed list, such as an IngressList, implies for its items.
#[derive(Clone, Default)]
pub struct ListItemTypeMeta {
    api_version: Option<String>,
    kind: Option<String>,
}

/// `None` unless `kind` is a list that may hold objects of interest.
pub fn item_type(api_version: Option<&str>, kind: &str) -> Option<ListItemTypeMeta> {
    match kind.strip_suffix("List")? {
        "" => Some(ListItemTypeMeta::default()),
        kind if kind.parse::<Kind>().is_ok() => {
            Some(ListItemTypeMeta { api_version: api_version.map(Into::into), kind: Some(kind.into()) })
        }
        _ => None,
    }
}

pub struct ObjectReader<'a> {
    pub source: &'a SourceFile,
    /// The namespace of objects that do not set one.
    pub namespace: &'a str,
}

impl ObjectReader<'_> {
    pub fn read(&self, pieces: &[Result<TextPiece, ParseError>]) -> Vec<ParseResult> {
        let mut found = Vec::with_capacity(pieces.len());
        for piece in pieces {
            let TextPiece { span, list_type } = match piece {
                Ok(piece) => piece,
                Err(error) => {
                    found.push(Err(error.clone()));
                    continue;
                }
            };
            match yaml::parse(&self.source.text[span.clone()], span.start, UnresolvedAlias::Refuse) {
                Ok(node) => self.collect(node, list_type.as_deref(), &mut found),
                Err(error) => found.push(Err(ParseError { document: span.clone(), ..error })),
            }
        }
        found
    }

    fn collect(&self, mut node: YamlNode<'_>, list_type: Option<&ListItemTypeMeta>, found: &mut Vec<ParseResult>) {
        match node.value {
            Value::Null => return,
            Value::List(items) => return items.into_iter().for_each(|item| self.collect(item, list_type, found)),
            _ => {}
        }
        let api_version = node.text("apiVersion").or_else(|| list_type?.api_version.as_deref());
        let span = node.span.clone();
        let error = |offset, cause| Err(ParseError { document: span.clone(), ..ParseError::new(offset, cause) });
        // A folder has other YAML too, such as a chart's values, and kustomize's lists of kinds and fields.
        if self.source.from_folder && ["metadata", "apiVersion"].iter().all(|key| node.get(key).is_none()) {
            return;
        }
        let Some(kind) = node.text("kind").or_else(|| list_type?.kind.as_deref()) else {
            if !self.source.from_folder || node.get("metadata").is_some() {
                found.push(error(span.start, "not a Kubernetes object: it has no `kind`".to_owned()));
            }
            return;
        };
        if kind == "Rollout" && api_version.map(group_of) == Some("argoproj.io") {
            return found.extend(rollout::actions(&node, self.namespace).map(Parsed::Rollout).map(Ok));
        }
        if let Some(list_type) = item_type(api_version, kind) {
            return node.take("items").into_iter().for_each(|items| self.collect(items, Some(&list_type), found));
        }
        let is_optional = OPTIONAL.iter().any(|optional| optional.to_string().eq_ignore_ascii_case(kind))
            && ![LBC_NAME, KIAC_NAME].iter().any(|name| self.text_of(&node).contains(name) && kind == "Deployment");
        match recognise(api_version, kind) {
            Ok(Some(kind)) if is_optional => found.extend(self.object(kind, node).ok().map(Ok)),
            Err(_) if is_optional => {}
            Ok(Some(kind)) => found.push(self.object(kind, node)),
            Ok(None) => {}
            Err(cause) => found.push(error(node.get("apiVersion").unwrap_or(&node).span.start, cause)),
        }
    }

    fn text_of(&self, node: &YamlNode<'_>) -> &str {
        self.source.text.get(node.span.clone()).unwrap_or_default()
    }

    fn object(&self, kind: Kind, mut node: YamlNode<'_>) -> ParseResult {
        let removed = REMOVED_VERSIONS.into_iter().find(|version| node.text("apiVersion") == Some(version));
        if kind == Kind::Ingress {
            if removed.is_some() {
                convert::from_v1beta1(&mut node);
            }
            convert::name_placeholder_ports(&mut node);
        }
        let reference = self.apply_defaults(kind, &mut node).map(|key| ObjectRef::new(kind, key));
        let error = |offset: Option<usize>, cause: &str| {
            let subject = reference.as_ref().map_or_else(|| kind.to_string(), ToString::to_string);
            let cause = format!("{}: {cause}", clip(&subject, 200));
            ParseError {
                offset: offset.unwrap_or(node.span.start),
                cause,
                object: reference.clone(),
                document: node.span.clone(),
            }
        };
        let mut object = Object::deserialize(kind, &node).map_err(|mismatch| match kind {
            Kind::Secret => error(mismatch.offset, mismatch.describe_redacted()),
            _ => error(mismatch.offset, &mismatch.describe()),
        })?;
        if reference.is_none() {
            return Err(error(None, "metadata.name is missing, or it or the namespace has a slash"));
        }
        if let Object::Ingress(ingress) = &object
            && let Some(field) = empty_backend(ingress)
        {
            let remedy = "write service.name and service.port, not serviceName and servicePort";
            let offset = super::locate::find(&node, &field).map(|span| span.start);
            return Err(error(offset, &format!("{field} names no service or resource; {remedy}")));
        }
        if let (false, Object::Ingress(ingress)) = (is_dumped(&object), &mut object) {
            Arc::make_mut(ingress).manifest.removed_api_version = removed.map(Into::into);
        }
        Ok(Parsed::Object(object.trimmed(), node.span))
    }

    /// Fills in what kubectl and the API server would. Returns the object's key, if it has a usable one.
    fn apply_defaults(&self, kind: Kind, node: &mut YamlNode<'_>) -> Option<ObjectKey> {
        if kind == Kind::Event {
            for (new, core) in EVENT_FIELDS {
                if let Some(field) = node.take(new) {
                    node.set(core, field.value);
                }
            }
        }
        if kind == Kind::Service
            && let Some(spec) = node.section("spec").filter(|spec| spec.text("clusterIP") == Some("None"))
            && ["selector", "ipFamilies", "ipFamilyPolicy"].iter().all(|key| spec.get(key).is_none())
        {
            // A headless Service without a selector gets both families, in any cluster.
            let family = |name: &'static str| YamlNode { value: Value::Text(name.into()), span: spec.span.clone() };
            spec.set("ipFamilies", Value::List(vec![family("IPv4"), family("IPv6")]));
        }
        let metadata = node.section("metadata")?;
        if metadata.get("name").is_none() {
            let prefix = metadata.take("generateName")?;
            metadata.set("name", prefix.value);
        }
        let name = metadata.text("name")?.to_owned();
        let unset = |node: &YamlNode<'_>| matches!(&node.value, Value::Text(text) if text.is_empty());
        if !kind.api().namespaced {
            metadata.take("namespace");
        } else if metadata.get("namespace").is_none_or(unset) {
            metadata.set("namespace", Value::Text(self.namespace.to_owned().into()));
        }
        if kind == Kind::Namespace
            && let Some(labels) = metadata.section("labels")
        {
            labels.set("kubernetes.io/metadata.name", Value::Text(name.clone().into()));
        }
        let namespace = metadata.text("namespace").unwrap_or_default();
        (!name.contains('/') && !namespace.contains('/')).then(|| ObjectKey::new(namespace, &name))
    }
}

/// The kind to read a document as, or `None` if it is of no interest.
fn recognise(api_version: Option<&str>, name: &str) -> Result<Option<Kind>, String> {
    let named = Kind::diagnosed().chain(Kind::TARGETS).filter(|kind| kind.to_string().eq_ignore_ascii_case(name));
    let Some(kind) = named.min_by_key(|kind| api_version.map(group_of) != Some(kind.api().group())) else {
        return api_version.and_then(|version| misspelling(version, name)).map_or(Ok(None), Err);
    };
    let served = kind.api().api_version;
    let Some(api_version) = api_version else { return Err(format!("{kind} has no apiVersion; it needs {served}")) };
    let group = group_of(api_version);
    let is_ours = group == kind.api().group()
        || (kind == Kind::Event && group == "events.k8s.io")
        || (kind == Kind::TargetGroupBinding && group == AUTO_MODE_BINDINGS.group());
    let is_removed = kind == Kind::Ingress && REMOVED_VERSIONS.contains(&api_version);
    match kind {
        // Any other API group with a dot belongs to a custom resource, which may reuse a built-in kind's name.
        _ if !is_ours && group.contains('.') => Ok(None),
        _ if !is_removed && (!is_ours || (kind == Kind::Ingress && api_version != served)) => match kind {
            Kind::Secret => Err(format!("a Secret needs apiVersion {served}")),
            _ => Err(format!("{kind} is not served as {}; it needs apiVersion {served}", quoted(api_version))),
        },
        _ if name.parse::<Kind>().is_err() => Err(format!("kinds are case-sensitive; write {kind}")),
        _ => Ok(Some(kind)),
    }
}

/// The error for a kind that looks misspelt. Skipping the document would silently leave its object out.
fn misspelling(api_version: &str, name: &str) -> Option<String> {
    let mut served = Kind::diagnosed().filter(|kind| kind.api().api_version == api_version).peekable();
    served.peek()?;
    match served.find(|kind| strsim::osa_distance(&kind.to_string(), name) == 1) {
        Some(kind) => Some(format!("{api_version} has no such kind; write {kind}")),
        None if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => None,
        None => Some(format!("{api_version} has no such kind; write it in plain letters")),
    }
}

fn group_of(api_version: &str) -> &str {
    match api_version.split_once('/') {
        Some((group, _)) => group,
        None if api_version == "v1" => "",
        // An apiVersion without a version matches no API group.
        None => "?",
    }
}

/// The first backend with neither a service nor a resource. v1beta1's fields cause this, as parsing skips them.
fn empty_backend(ingress: &Ingress) -> Option<Field> {
    let is_empty = |backend: &IngressBackend| backend.service.is_none() && backend.resource.is_none();
    if ingress.spec.default_backend.as_ref().is_some_and(is_empty) {
        return Some(Field::At("spec.defaultBackend"));
    }
    ingress.spec.rules.iter().enumerate().find_map(|(rule, each)| {
        let path = each.http.as_ref()?.paths.iter().position(|path| is_empty(&path.backend))?;
        Some(Field::Backend { rule, path })
    })
}
