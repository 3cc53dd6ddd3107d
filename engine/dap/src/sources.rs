//! A trace's files as an editor knows them: on the disk where the text there is the same, and else by
//! a number, for which the editor asks the text.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::{Location, Maps, SourceFile, printable};
use wavedbg_frontend::text::{MAX_SOURCE_BYTES, read_text};

use crate::Failure;

/// The numbers that the client gives to the first line and column.
#[derive(Clone, Copy)]
pub struct Numbering {
    pub line: u32,
    pub column: u32,
}

impl Default for Numbering {
    fn default() -> Self {
        Self { line: 1, column: 1 }
    }
}

impl Numbering {
    pub fn to_client(self, line: u32) -> u32 {
        line.saturating_sub(1 - self.line)
    }

    pub fn to_own(self, line: u32) -> u32 {
        line.saturating_add(1 - self.line)
    }

    pub fn on_disk(self, path: &Path, line: u32) -> Value {
        let path = std::path::absolute(path).unwrap_or(path.to_owned());
        json!({"source": disk_source(&path), "line": self.to_client(line), "column": self.column})
    }
}

fn disk_source(path: &Path) -> Value {
    json!({"name": path.file_name().unwrap_or_default().to_string_lossy(), "path": path.to_string_lossy()})
}

/// A source as the client names it.
#[derive(Clone, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub path: Option<PathBuf>,
    #[serde(default)]
    pub source_reference: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wanted {
    source: Option<Source>,
    #[serde(default)]
    source_reference: usize,
}

pub struct Sources {
    pub numbering: Numbering,
    /// The files that the run read, or that the client has named, which come first.
    paths: Vec<PathBuf>,
    /// The folders that a file's name may count from.
    folders: Vec<PathBuf>,
    /// The files that have a number, from 1.
    numbered: Vec<SourceFile>,
    /// What was found out since the last stop.
    known: HashMap<SourceFile, Value>,
}

impl Sources {
    pub fn new(numbering: Numbering, paths: Vec<PathBuf>, folders: Vec<PathBuf>) -> Self {
        Self { numbering, paths, folders, numbered: Vec::new(), known: HashMap::new() }
    }

    /// The user may have edited a file since.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// The keys `source`, `line` and `column`.
    pub fn place(&mut self, maps: &Maps, at: Option<Location>) -> Value {
        at.map_or(json!({}), |at| {
            json!({"source": self.source(&maps.files[at.file]), "line": self.numbering.to_client(at.line),
                "column": self.numbering.column})
        })
    }

    pub fn source(&mut self, file: &SourceFile) -> Value {
        if let Some(known) = self.known.get(file) {
            return known.clone();
        }
        let named = self.paths.iter().filter(|path| has_name_of(path, file)).cloned();
        let beside = self.folders.iter().map(|folder| folder.join(&file.name));
        let beside = beside.filter_map(|path| dunce::canonicalize(path).ok());
        let found =
            named.chain(beside).find(|path| text_of(path).is_some_and(|text| text == file.text));
        let source = found.map(|path| disk_source(&path)).unwrap_or_else(|| {
            let index = self.numbered.iter().position(|other| other == file).unwrap_or_else(|| {
                self.numbered.push(file.clone());
                self.numbered.len() - 1
            });
            json!({"name": printable(&file.name), "sourceReference": index + 1, "origin": "from the trace"})
        });
        self.known.insert(file.clone(), source.clone());
        source
    }

    /// The name and the text that a client's source stands for.
    pub fn file_of(&mut self, source: &Source) -> Option<SourceFile> {
        if source.source_reference > 0 {
            return self.numbered.get(source.source_reference - 1).cloned();
        }
        let path = source.path.as_ref()?;
        let (name, text) = (path.file_name()?.to_string_lossy().into_owned(), text_of(path)?);
        if !self.paths.contains(path) {
            self.paths.insert(0, path.clone());
            self.forget();
        }
        Some(SourceFile { name, text })
    }

    pub fn content(&self, wanted: Wanted) -> Result<Value, Failure> {
        let number = wanted.source.map_or(0, |it| it.source_reference).max(wanted.source_reference);
        let file = self.numbered.get(number.wrapping_sub(1)).ok_or(Failure::Stale("source"))?;
        Ok(json!({"content": file.text}))
    }
}

pub fn has_name_of(path: &Path, file: &SourceFile) -> bool {
    path.file_name() == Path::new(&file.name).file_name()
}

/// A name may come from a stranger's trace, so a pipe or a device is never opened.
fn text_of(path: &Path) -> Option<String> {
    path.is_file().then(|| read_text(path, MAX_SOURCE_BYTES).ok())?
}
