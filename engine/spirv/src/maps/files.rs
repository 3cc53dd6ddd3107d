//! The source files that a module names.

use rustc_hash::FxHashMap;
use spirv::Op;
use trace_format::{Dispatch, FileId, Location, SourceFile, Table};

use super::debug_info::{self, DebugInst};
use crate::{Id, Module};

/// The dispatch's sources, then those that only the module knows.
pub struct Files {
    pub table: Table<FileId, SourceFile>,
    /// By the id of a `DebugSource`, or of the `OpString` with a file's name.
    by_id: FxHashMap<Id, FileId>,
    line_starts: Vec<Vec<usize>>,
}

impl Files {
    pub fn new(dispatch: &Dispatch, module: &Module) -> Self {
        let mut table = dispatch.sources.clone();
        let mut by_name: FxHashMap<String, FileId> =
            table.iter().rev().map(|(id, file)| (file.name.clone(), id)).collect();
        let mut by_id = FxHashMap::default();
        // The file whose embedded text is being read, which may come in several pieces.
        let mut filling = None;
        for inst in module.instructions() {
            let debug = DebugInst::new(module, inst);
            let (named, text) = match (inst.op, debug) {
                (Op::Line, _) if !by_id.contains_key(&inst.id(0)) => {
                    (Some((inst.id(0), inst.id(0))), None)
                }
                (Op::Source, _) => (Some((inst.id(2), inst.id(2))), Some(inst.string(3).0)),
                (Op::SourceContinued, _) => (None, Some(inst.string(0).0)),
                (_, Some(debug)) if debug.kind == debug_info::SOURCE => {
                    (Some((inst.result, debug.id(0))), debug.text(1))
                }
                (_, Some(debug)) if debug.kind == debug_info::SOURCE_CONTINUED => {
                    (None, debug.text(0))
                }
                _ => continue,
            };
            if let Some((id, name)) = named {
                let file = module.string(name).map(|name| {
                    let new = || table.push(SourceFile { name: name.clone(), text: String::new() });
                    *by_name.entry(name.clone()).or_insert_with(new)
                });
                by_id.extend(file.map(|file| (id, file)));
                filling = file.filter(|&file| table[file].text.is_empty());
            }
            if let (Some(file), Some(text)) = (filling, text) {
                table[file].text += &text.replace('\r', "");
            }
        }
        let starts = |file: &SourceFile| {
            let ends = file.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(ends).collect()
        };
        let line_starts = table.values().iter().map(starts).collect();
        Self { table, by_id, line_starts }
    }

    /// Line 0 stands for no line.
    pub fn location(&self, source: Id, line: Option<u32>) -> Option<Location> {
        Some(Location { file: *self.by_id.get(&source)?, line: line.filter(|&line| line != 0)? })
    }

    /// Whether a line holds this word outside a `//` comment; none if its text is not known.
    pub fn has_word(&self, at: Location, word: &str) -> Option<bool> {
        let start = *self.line_starts[at.file.0 as usize].get(at.line as usize - 1)?;
        let code = self.table[at.file].text[start..].lines().next()?.split("//").next()?;
        Some(code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|found| found == word))
    }
}
