//! Reads and writes snapshot files.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Deserialize;

use super::FileError;
use super::source::SourceFile;
use crate::model::SnapshotFile;
use crate::text::json_printable;

/// Returns `None` unless the file is a snapshot. One in a folder is passed over, or it would replace the manifests.
pub(super) fn read(source: &SourceFile) -> Option<Result<SnapshotFile, FileError>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        format: Option<String>,
        schema_version: Option<u32>,
    }
    let text = source.text.trim_start();
    let mark = (!source.from_folder && text.starts_with('{')).then(|| text.find(SnapshotFile::FORMAT))??;
    let refuse = |cause: &str| FileError::whole(&source.name, cause);
    let damaged = |error: serde_json::Error| match error.is_eof() {
        true => refuse("the snapshot is cut short; copy it again, or save another"),
        // The parser's own message would quote the file.
        false => refuse(&format!(
            "the snapshot is damaged at line {}, column {}; save another",
            error.line(),
            error.column()
        )),
    };
    Some(match serde_json::from_str::<Header>(text) {
        Ok(header) if header.format.as_deref() != Some(SnapshotFile::FORMAT) => return None,
        Ok(Header { schema_version: Some(version), .. }) if version > SnapshotFile::VERSION => Err(refuse(&format!(
            "the snapshot has version {version}, and this release reads up to {}; upgrade albscope",
            SnapshotFile::VERSION
        ))),
        Ok(_) => serde_json::from_str(text).map_err(damaged),
        Err(error) if text[..mark].trim_matches(['{', '"', ':', ' ', '\n', '\t']) == "format" => Err(damaged(error)),
        Err(_) => return None,
    })
}

pub fn write(out: &mut impl Write, file: &SnapshotFile) -> io::Result<()> {
    writeln!(out, "{}", json_printable(&serde_json::to_string(file)?))
}

/// Creates the file whole or not at all, readable by its owner only. An existing file is never replaced.
pub fn save(path: &Path, file: &SnapshotFile) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
    write(&mut out, file)?;
    out.into_inner()?.persist_noclobber(path)?;
    Ok(())
}
