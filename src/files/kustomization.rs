//! What Kustomizations do to the files that they list, as far as that can be told without running kustomize.
//!
//! The namespace and an Ingress's patch files are applied. What any other patch or replacement changes is unknown.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::definition::{Definition, ManifestEntry};
use super::disk::normalized;
use super::node::{Value, YamlNode};
use super::source::SourceFile;
use super::yaml::{self, UnresolvedAlias};
use crate::model::objects::Ingress;
use crate::model::{ALB_PREFIX, Field, Kind, Object, ObjectKey};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The most Kustomizations and objects that are visited. Those that list each other twice would take exponential time.
const MAX_VISITS: usize = 500_000;
const MAX_DEPTH: usize = 32;
/// The annotations whose absence is a fault. A patch leaves them to its base.
const LEFT_TO_BASE: [&str; 3] = ["listen-ports", "target-type", "certificate-arn"];

struct Kustomization {
    namespace: Option<String>,
    /// Files and folders.
    resources: Vec<PathBuf>,
    components: Vec<PathBuf>,
    patches: Vec<Patch>,
}

/// A patch, a replacement or `commonAnnotations`.
#[derive(Default)]
struct Patch {
    file: Option<PathBuf>,
    text: String,
    /// The kind and the name that it is restricted to.
    kind: Option<String>,
    name: Option<String>,
    has_target: bool,
    /// Whether it selects objects by labels, annotations or a pattern, which is not evaluated.
    has_selector: bool,
}

/// Replaces the entries of listed files by one copy for each Kustomization that lists them and that no other lists.
/// Returns the entries, and the folders of those Kustomizations that have an Ingress, a Gateway or a route.
pub fn apply(sources: &[SourceFile], entries: Vec<ManifestEntry>) -> (Vec<ManifestEntry>, Vec<PathBuf>) {
    let texts = sources.iter().map(|source| (&*source.path, source.text.as_str())).collect();
    let named = sources.iter().filter(|source| FILE_NAMES.iter().any(|name| source.path.ends_with(name)));
    let by_folder: BTreeMap<_, _> =
        named.filter_map(|source| Some((source.path.parent()?, Kustomization::read(source, &texts)?))).collect();
    if by_folder.is_empty() {
        return (entries, Vec::new());
    }
    let listed = by_folder.values().flat_map(|it| it.resources.iter().chain(&it.components));
    let listed: HashSet<_> = listed.map(PathBuf::as_path).collect();
    let by_file = entries.iter().into_group_map_by(|entry| &*entry.path);
    let mut builder = Builder { by_folder: &by_folder, by_file, used: HashSet::new(), open: Vec::new(), visits: 0 };
    let (mut built, mut roots) = (Vec::new(), Vec::new());
    for folder in by_folder.keys().filter(|folder| !listed.contains(*folder)) {
        let objects = builder.build(folder, Vec::new());
        roots.extend(objects.iter().any(ManifestEntry::is_member).then(|| folder.to_path_buf()));
        built.extend(objects);
    }
    let unlisted = entries.iter().filter(|entry| !builder.used.contains(&*entry.path));
    (unlisted.cloned().chain(built).collect(), roots)
}

impl Kustomization {
    fn read(source: &SourceFile, texts: &HashMap<&Path, &str>) -> Option<Self> {
        let root = yaml::parse(&source.text, 0, UnresolvedAlias::Refuse).ok()?;
        let path = |relative: &str| normalized(&source.path.with_file_name(relative));
        let items = |key| root.get(key).map_or(&[][..], YamlNode::items);
        let paths = |key| items(key).iter().filter_map(YamlNode::as_text).map(path);
        let patch = |node: &YamlNode<'_>| {
            let file = node.as_text().or_else(|| node.text("path")).map(path);
            let written = file.as_deref().and_then(|file| texts.get(file).copied());
            let text = written.or_else(|| source.text.get(node.span.clone())).unwrap_or_default().to_owned();
            let target = |key| node.get("target")?.text(key).map(String::from);
            let (name, pattern) =
                target("name").into_iter().partition::<Vec<_>, _>(|it| !it.contains(['*', '|', '(', '[']));
            let has_selector =
                !pattern.is_empty() || target("labelSelector").or(target("annotationSelector")).is_some();
            let (name, has_target) = (name.into_iter().next(), node.get("target").is_some());
            Patch { file, text, kind: target("kind"), name, has_target, has_selector }
        };
        let lists = ["patchesStrategicMerge", "patches", "patchesJson6902", "replacements", "transformers"];
        let common = root.get("commonAnnotations").filter(|node| matches!(node.value, Value::Map(_)));
        let common = common.map(|node| Patch { kind: Some(Kind::Ingress.to_string()), ..patch(node) });
        Some(Self {
            namespace: root.text("namespace").filter(|name| !name.contains('/')).map(Into::into),
            resources: paths("bases").chain(paths("resources")).collect(),
            components: paths("components").collect(),
            patches: lists.into_iter().flat_map(items).map(patch).chain(common).collect(),
        })
    }
}

struct Builder<'a> {
    by_folder: &'a BTreeMap<&'a Path, Kustomization>,
    by_file: HashMap<&'a Path, Vec<&'a ManifestEntry>>,
    /// The files that some Kustomization has listed.
    used: HashSet<&'a Path>,
    /// The folders being built, outermost first.
    open: Vec<&'a Path>,
    visits: usize,
}

impl<'a> Builder<'a> {
    /// The objects of a folder's Kustomization. A Component is given the `objects` of the one that lists it.
    fn build(&mut self, folder: &'a Path, mut objects: Vec<ManifestEntry>) -> Vec<ManifestEntry> {
        self.visits += 1;
        let may_enter = self.visits < MAX_VISITS && self.open.len() < MAX_DEPTH && !self.open.contains(&folder);
        let Some(kustomization) = self.by_folder.get(folder).filter(|_| may_enter) else { return objects };
        self.open.push(folder);
        for path in &kustomization.resources {
            let listed = self.file(path);
            objects.extend(listed.into_iter().cloned().chain(self.build(path, Vec::new())));
        }
        for path in &kustomization.components {
            objects = self.build(path, objects);
        }
        for patch in &kustomization.patches {
            let documents = patch.file.as_deref().map(|file| self.file(file)).unwrap_or_default();
            patch.apply(&documents, &mut objects, folder);
        }
        self.open.pop();
        self.visits += objects.len();
        for entry in &mut objects {
            if let Some(namespace) = kustomization.namespace.as_ref().filter(|_| entry.object.kind().api().namespaced) {
                entry.object.metadata_mut().key = ObjectKey::new(namespace, entry.object.key().name());
            }
            let inner = entry.path.strip_prefix("/").unwrap_or(&entry.path);
            entry.path = folder.join(FILE_NAMES[0]).join(inner).into();
        }
        objects
    }

    fn file(&mut self, path: &'a Path) -> Vec<&'a ManifestEntry> {
        self.used.insert(path);
        self.by_file.get(path).cloned().unwrap_or_default()
    }
}

impl Patch {
    /// `documents` are the objects in the patch's file, if it is a strategic merge patch.
    fn apply(&self, documents: &[&ManifestEntry], objects: &mut Vec<ManifestEntry>, folder: &Path) {
        let unknown = format!("set by {}", folder.join(FILE_NAMES[0]).display());
        // A null or a directive removes something, which the parsed document does not show.
        let is_plain = !self.has_selector && !self.text.contains("$patch") && !self.text.contains(": null");
        for document in documents {
            let name = if self.has_target { self.name.as_deref() } else { Some(document.object.key().name()) };
            let is_target = |entry: &&mut ManifestEntry| {
                entry.object.kind() == document.object.kind() && name.is_none_or(|it| it == entry.object.key().name())
            };
            let mut targets = objects.iter_mut().filter(is_target).collect_vec();
            if !self.has_target && targets.iter().any(|entry| entry.object.key() == document.object.key()) {
                targets.retain(|entry| entry.object.key() == document.object.key());
            }
            let has_base = !targets.is_empty();
            for entry in targets {
                match &document.object {
                    Object::Ingress(patch) if is_plain => merge(entry, patch, document.definition),
                    _ => self.obscure(entry, &unknown),
                }
            }
            if let (Object::Ingress(_), false) = (&document.object, has_base) {
                let mut alone = (*document).clone();
                let unset =
                    LEFT_TO_BASE.iter().filter(|name| document.object.metadata().alb_annotation(name).is_none());
                alone.ingress_mut().into_iter().for_each(|it| unset.clone().for_each(|name| set(it, name, &unknown)));
                objects.push(alone);
            }
        }
        if documents.is_empty() {
            objects.iter_mut().filter(|entry| self.may_change(&entry.object)).for_each(|it| self.obscure(it, &unknown));
        }
    }

    fn may_change(&self, object: &Object) -> bool {
        let kind = object.kind().to_string();
        let names_kind = || self.text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == kind);
        self.kind.as_ref().map_or_else(|| self.has_target || names_kind(), |wanted| *wanted == kind)
            && self.name.as_ref().is_none_or(|name| name == object.key().name())
    }

    /// Marks as unknown the fields of an Ingress that the patch mentions, or all of another object.
    fn obscure(&self, entry: &mut ManifestEntry, unknown: &str) {
        static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"alb\.ingress\.kubernetes\.io(?:/|~1)([0-9A-Za-z.-]+)").expect("the pattern is valid")
        });
        let mentions = |words: &[&str]| words.iter().any(|word| self.text.contains(word));
        let Some(ingress) = entry.ingress_mut() else {
            // Most patches of a workload set its image, resources or replicas, which no check reads.
            entry.is_unknown |= entry.object.workload().is_none() || mentions(&["ports", "Probe", "labels"]);
            return;
        };
        ANNOTATION.captures_iter(&self.text).for_each(|found| set(ingress, &found[1], unknown));
        let mut fields = Vec::new();
        for (rule, path, ..) in ingress.paths().filter(|_| mentions(&["rules"])) {
            fields.push(Field::Host { rule });
            fields.extend(
                mentions(&["path:", "paths"])
                    .then_some([Field::Path { rule, path }, Field::Backend { rule, path }])
                    .into_iter()
                    .flatten(),
            );
        }
        let in_spec = ["spec.defaultBackend", "spec.ingressClassName"].into_iter();
        fields.extend(in_spec.filter(|path| mentions(&[&path["spec.".len()..]])).map(Field::At));
        ingress.manifest.unchecked.extend(fields);
    }
}

/// Gives an annotation a value that stands for an unknown one, so that no check takes it for absent.
fn set(ingress: &mut Ingress, name: &str, unknown: &str) {
    ingress.metadata.annotations.insert(format!("{ALB_PREFIX}{name}"), unknown.to_owned());
    ingress.manifest.unchecked.insert(Field::alb(name.to_owned()));
}

/// Applies a strategic merge patch. An Ingress's lists have no merge key, so each is replaced whole.
fn merge(entry: &mut ManifestEntry, patch: &Arc<Ingress>, definition: Definition) {
    entry.patches.push((Arc::clone(patch), definition));
    let Some(Ingress { metadata, spec, manifest, .. }) = entry.ingress_mut() else { return };
    metadata.annotations.extend(patch.metadata.annotations.clone());
    manifest.unchecked.retain(|field| !super::definition::sets(patch, field));
    let new = patch.spec.clone();
    spec.ingress_class_name = new.ingress_class_name.or(spec.ingress_class_name.take());
    spec.default_backend = new.default_backend.or(spec.default_backend.take());
    if !new.tls.is_empty() {
        spec.tls = new.tls;
    }
    if !new.rules.is_empty() {
        spec.rules = new.rules;
    }
}
