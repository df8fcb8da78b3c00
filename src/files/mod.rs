//! Manifests and cluster dumps as a source.
//!
//! Text is [split](split) into pieces that can be parsed separately, each piece is parsed into a [tree](node), and
//! [objects](object) are read from the tree. An error in one piece does not affect the others.
//! [Kustomizations](kustomization) are then applied, and objects that are defined twice are told apart in [sets].

mod convert;
mod definition;
mod disk;
mod error;
mod kustomization;
mod locate;
mod node;
mod object;
mod observe;
mod rollout;
mod scalar;
mod sets;
mod similar;
mod skip;
pub mod snapshot;
mod source;
mod split;
mod typed;
mod unchecked;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use self::definition::{Definition, ManifestEntry, is_dumped};
pub use self::disk::Input;
pub use self::error::FileError;
use self::error::ParseError;
pub use self::locate::{Excerpt, FileLocation};
use self::object::{ObjectReader, ParseResult, Parsed};
use self::rollout::RolloutAction;
use self::skip::SkipReason;
use self::source::SourceFile;
use crate::model::{Kind, ObjectRef, SnapshotFile, placeholder};

/// The fewest pieces that are worth another thread.
const PIECES_PER_TASK: usize = 500;

/// The objects read from manifest files, and the errors in those files.
#[derive(Default)]
pub struct Manifests {
    sources: Vec<SourceFile>,
    /// The text of each [`Definition`].
    documents: Vec<Document>,
    /// Each object's last definition.
    objects: BTreeMap<ObjectRef, ManifestEntry>,
    /// Every definition of every object. Empty if each has one.
    entries: Vec<ManifestEntry>,
    /// The kinds of which the files hold a dump, and so every object.
    dumped: BTreeSet<Kind>,
    /// Objects whose last definition a patch or a placeholder leaves unknown.
    unknown: BTreeSet<ObjectRef>,
    /// Objects that are named in the files, but could not be read.
    malformed: BTreeSet<ObjectRef>,
    problems: Vec<FileError>,
    /// The files of which some document was skipped.
    skipped: Vec<(SkipReason, String)>,
    /// The folders of the outermost Kustomizations that have an Ingress.
    kustomizations: Vec<PathBuf>,
    /// The snapshot among the files. It stands for the cluster, and the others are laid over it.
    pub snapshot: Option<Arc<SnapshotFile>>,
}

struct Document {
    source: usize,
    span: Range<usize>,
}

/// Reads files, folders, standard input (`-`) and Kustomizations. Objects that name no namespace get `namespace`.
pub fn load(inputs: &[impl Clone + Into<Input>], namespace: Option<&str>) -> Manifests {
    Manifests::read(inputs.iter().flat_map(|input| disk::sources(&input.clone().into())), namespace)
}

/// Reads `text` as if it were the file `name`.
#[cfg(test)]
pub fn parse(name: &str, text: &str) -> Manifests {
    Manifests::read([Ok(SourceFile::new(name.to_owned(), text.to_owned()))].into_iter(), None)
}

impl Manifests {
    /// The errors in the files, in input order.
    pub fn problems(&self) -> &[FileError] {
        &self.problems
    }

    /// Whether input was read, and held nothing to audit.
    pub fn is_blank(&self) -> bool {
        !self.sources.is_empty() && self.objects.is_empty() && self.unknown.is_empty() && self.problems.is_empty()
    }

    fn read(sources: impl Iterator<Item = Result<SourceFile, FileError>>, namespace: Option<&str>) -> Self {
        let (mut manifests, mut rollouts) = (Self::default(), Vec::new());
        for source in sources {
            match source.map(|source| (snapshot::read(&source), source)) {
                Ok((None, source)) => manifests.add(source, namespace.unwrap_or("default"), &mut rollouts),
                Ok((Some(Ok(_)), source)) if manifests.snapshot.is_some() => {
                    manifests.problems.push(FileError::whole(&source.name, "a second snapshot; give one at a time"));
                }
                Ok((Some(Ok(file)), _)) => manifests.snapshot = Some(file.into()),
                Ok((Some(Err(problem)), _)) => manifests.problems.push(problem),
                Err(problem) => manifests.problems.push(problem),
            }
        }
        let mut entries;
        (entries, manifests.kustomizations) =
            kustomization::apply(&manifests.sources, std::mem::take(&mut manifests.entries));
        rollout::note(&mut entries, &rollouts);
        for ingress in
            entries.iter_mut().filter(|entry| !is_dumped(&entry.object)).filter_map(ManifestEntry::ingress_mut)
        {
            let fields = ingress.placeholders().map(|(field, _)| field).collect_vec();
            ingress.manifest.unchecked.extend(fields);
        }
        manifests.index(entries);
        manifests
    }

    fn add(&mut self, source: SourceFile, namespace: &str, rollouts: &mut Vec<RolloutAction>) {
        for found in read_all(&ObjectReader { source: &source, namespace }) {
            match found {
                Ok(Parsed::Object(object, span)) => {
                    let is_read_whole = matches!(object.kind(), Kind::IngressClassParams | Kind::AutoModeParams)
                        || object.kind().is_for_gateways();
                    let has_placeholder = || {
                        source.text.get(span.clone()).is_some_and(|text| {
                            text.lines()
                                .filter_map(|line| line.split('#').next())
                                .any(|line| placeholder(line).is_some())
                        })
                    };
                    let is_unknown = is_read_whole && !is_dumped(&object) && has_placeholder();
                    let (definition, path) = (Definition(self.documents.len() as u32), source.path.clone());
                    self.entries.push(ManifestEntry { object, definition, path, patches: Vec::new(), is_unknown });
                    self.documents.push(Document { source: self.sources.len(), span });
                }
                Ok(Parsed::Rollout(actions)) => rollouts.extend(actions),
                Err(error) => self.reject(&source, error),
            }
        }
        self.sources.push(source);
    }

    fn reject(&mut self, source: &SourceFile, error: ParseError) {
        let document = source.text.get(error.document.clone()).unwrap_or_default();
        let start = source.line_at(error.offset).1.max(error.document.start);
        let line = source.text.get(start..error.document.end).and_then(|rest| rest.lines().next()).unwrap_or_default();
        match source.from_folder.then(|| skip::reason(document, line, error.cause.contains("` is missing"))).flatten() {
            Some(reason) => self.skipped.push((reason, source.name.clone())),
            None => self.problems.push(FileError::at(source, &error)),
        }
        self.malformed.extend(error.object);
    }

    /// Finds each object's last definition. An earlier one is replaced, as it would be when applied, if it is in the
    /// same file or in a dump. Otherwise it is kept as an alternative.
    fn index(&mut self, entries: Vec<ManifestEntry>) {
        // A repository can hold a manifest that was exported from a cluster, which is no dump of its kind.
        let is_named =
            |entry: &ManifestEntry| !self.sources[self.documents[entry.definition.0 as usize].source].from_folder;
        let written: BTreeSet<_> =
            entries.iter().filter(|it| !is_dumped(&it.object)).map(|it| it.object.kind()).collect();
        let dumped =
            entries.iter().filter(|it| is_dumped(&it.object) && (is_named(it) || !written.contains(&it.object.kind())));
        self.dumped = dumped.map(|entry| entry.object.kind()).collect();

        for entry in entries {
            let (path, kind) = (entry.path.clone(), entry.object.kind());
            let earlier = self.objects.insert(entry.object.reference(), entry);
            let is_replaced =
                |it: &ManifestEntry| it.path == path || (is_dumped(&it.object) && self.dumped.contains(&kind));
            self.entries.extend(earlier.filter(|earlier| !is_replaced(earlier)));
        }
        let members = self.objects.values().filter(|entry| entry.is_member());
        if !self.entries.is_empty() || !members.map(|entry| entry.definition).all_unique() {
            self.entries.extend(self.objects.values().cloned());
        }
        self.unknown = self.objects.extract_if(.., |_, entry| entry.is_unknown).map(|(object, _)| object).collect();
    }
}

/// Parses one file on all cores. Returns its objects and errors in order.
fn read_all(reader: &ObjectReader<'_>) -> Vec<ParseResult> {
    let pieces = split::pieces(&reader.source.text);
    pieces.par_chunks(PIECES_PER_TASK).flat_map_iter(|chunk| reader.read(chunk)).collect()
}

#[cfg(test)]
mod tests;
