//! Reads the input paths: files, folders, standard input and the output of kustomize.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::source::SourceFile;
use super::{FileError, kustomization, skip};
use crate::text::{decode, shell_word};

const MAX_FILE_MIB: u64 = 512;
const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// A source of manifests.
#[derive(Clone, Debug)]
pub enum Input {
    /// A file, a folder, or `-` for standard input.
    Path(PathBuf),
    /// A folder for `kubectl kustomize` to render.
    Kustomization(PathBuf),
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl Input {
    pub fn path(&self) -> &Path {
        let (Self::Path(path) | Self::Kustomization(path)) = self;
        path
    }
}

pub fn sources(input: &Input) -> Vec<Result<SourceFile, FileError>> {
    match input {
        Input::Kustomization(folder) => vec![kustomized(folder)],
        Input::Path(path) if path.as_os_str() == "-" => vec![stream("<stdin>", io::stdin().lock(), false)],
        Input::Path(path) if path.is_dir() => folder(path),
        Input::Path(path) => vec![file(path, false)],
    }
}

/// The path without `.`, and without `..` where a name precedes it.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && normal.file_name().is_some() { _ = normal.pop() } else { normal.push(part) }
    }
    normal
}

fn kustomized(folder: &Path) -> Result<SourceFile, FileError> {
    let name = format!("<kustomize {}>", folder.display());
    let output = Command::new("kubectl").args(["kustomize", "--"]).arg(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| {
        FileError::whole(
            &name,
            format_args!("cannot run kubectl: {error}; install it, or pipe `kustomize build` to -f -"),
        )
    })?;
    if !output.status.success() {
        // The error can quote a whole document, which may be a Secret.
        let command = format!("kubectl kustomize {}", shell_word(folder.display()));
        return Err(FileError::whole(&name, format_args!("failed with {}; run `{command}` to see why", output.status)));
    }
    stream(&name, &output.stdout[..], false)
}

/// Every manifest below `root`, by name. Hidden entries are left out.
fn folder(root: &Path) -> Vec<Result<SourceFile, FileError>> {
    let visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let sources = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
        .filter_ok(|entry| is_manifest(entry.path()))
        .map(|entry| file(entry.map_err(|error| unlisted(root, error))?.path(), true))
        .collect_vec();
    if sources.is_empty() {
        return vec![Err(FileError::whole(&root.to_string_lossy(), "the folder holds no .yaml, .yml or .json file"))];
    }
    sources
}

/// Whether to read a folder's entry. Named pipes would block, and are skipped. A dangling link is read, to report it.
fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_kustomization = kustomization::FILE_NAMES.iter().any(|name| path.ends_with(name));
    (is_kustomization || EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
        && (path.is_file() || !path.exists())
}

fn unlisted(root: &Path, error: walkdir::Error) -> FileError {
    let name = error.path().unwrap_or(root).to_string_lossy().into_owned();
    unreadable(&name, &error.into_io_error().unwrap_or_else(|| io::Error::other("its links form a loop")))
}

fn file(path: &Path, from_folder: bool) -> Result<SourceFile, FileError> {
    let name = path.to_string_lossy();
    let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        return Err(too_large(&name));
    }
    stream(&name, file, from_folder)
}

fn stream(name: &str, input: impl Read, from_folder: bool) -> Result<SourceFile, FileError> {
    let mut bytes = Vec::new();
    let length = input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(name, &error))?;
    if length as u64 > MAX_FILE_BYTES {
        return Err(too_large(name));
    }
    let text = decode(&bytes).or_else(|error| {
        // A folder's file in another encoding is an error only if the audit needs it.
        let lossy = from_folder.then(|| String::from_utf8_lossy(&bytes).into_owned());
        lossy.filter(|text| skip::reason(text, "", false).is_some()).ok_or_else(|| FileError::whole(name, error))
    })?;
    let mut source = SourceFile::new(name.to_owned(), text);
    source.from_folder = from_folder;
    Ok(source)
}

fn unreadable(name: &str, error: &io::Error) -> FileError {
    FileError::whole(name, format_args!("cannot be read: {error}"))
}

fn too_large(name: &str) -> FileError {
    FileError::whole(name, format_args!("larger than the limit of {MAX_FILE_MIB} MiB; split it into several files"))
}
