//! A module without lines gets a *listing*: its code in the style of C, as a source file of its own.
//!
//! Lines and names are added as debug information, and nothing else changes. So the result is a
//! module like any other, which steps by line and shows each named value in every lane.

mod expressions;
mod names;
mod statements;

use rustc_hash::FxHashMap;
use spirv::Op;
use trace_format::SourceFile;

use crate::graft::section;
use crate::{Constants, EntryPoint, Id, Instruction, Layouts, Module, SpirvError, string_words};

/// The ending of a listing's name.
pub const LISTING_ENDING: &str = ".listing";

/// The listing in the making.
struct Listing<'m> {
    module: &'m Module,
    constants: &'m Constants,
    layouts: Layouts,
    names: FxHashMap<Id, String>,
    /// The text of each value that has no name, and is spelled out where it is used.
    spelled: FxHashMap<Id, expressions::Expression>,
    lines: Vec<String>,
    /// By the position of an instruction.
    line_of: FxHashMap<usize, u32>,
    depth: usize,
}

/// None if the code of the entry point has lines already. `name` is the file's, without its ending.
pub fn with_listing(
    module: &Module,
    constants: &Constants,
    entry: &EntryPoint,
    name: &str,
) -> Result<Option<(Module, SourceFile)>, SpirvError> {
    let code = &module.instructions()[module.globals().len()..];
    if code.iter().any(|inst| crate::foreign::line_of(module, constants, inst).is_some()) {
        return Ok(None);
    }
    let (names, spelled, lines, line_of) = Default::default();
    let layouts = Layouts::new(module, constants)?;
    let mut listing =
        Listing { module, constants, layouts, names, spelled, lines, line_of, depth: 0 };
    listing
        .line("// This module has no source, so wavedbg wrote this listing of its instructions.");
    listing.line("// The number in a name such as v12 is the id in the module.");
    listing.declare_globals(entry);
    for function in entry.functions(module).into_iter().rev() {
        listing.function(function)?;
    }
    let source = SourceFile {
        name: format!("{name}{LISTING_ENDING}"),
        text: listing.lines.join("\n") + "\n",
    };
    Ok(Some((listing.annotated(&source.name)?, source)))
}

impl Listing<'_> {
    /// Adds a line, and returns its number.
    fn line(&mut self, text: &str) -> u32 {
        self.lines.push("  ".repeat(self.depth.min(40)) + text);
        self.lines.len() as u32
    }

    fn annotated(&self, file: &str) -> Result<Module, SpirvError> {
        let (module, string) = (self.module, Id(self.module.bound));
        let plain = |op, operands| Instruction::new(op, Id::NONE, Id::NONE, operands);
        let is_stale =
            |inst: &&Instruction| inst.op == Op::Name && self.names.contains_key(&inst.id(0));
        let mut all: Vec<_> =
            module.globals().iter().filter(|inst| !is_stale(inst)).cloned().collect();
        all.push(Instruction::new(Op::String, Id::NONE, string, string_words(file)));
        let mut names: Vec<_> = self.names.iter().collect();
        names.sort_by_key(|(id, _)| id.0);
        all.extend(
            names
                .into_iter()
                .map(|(id, name)| plain(Op::Name, [vec![id.0], string_words(name)].concat())),
        );
        all.sort_by_key(section);
        let mut current = None;
        for (position, inst) in
            module.instructions().iter().enumerate().skip(module.globals().len())
        {
            // Nothing may stand between a merge instruction and its branch.
            let follows_merge = all
                .last()
                .is_some_and(|last| matches!(last.op, Op::SelectionMerge | Op::LoopMerge));
            match self.line_of.get(&position) {
                _ if inst.op == Op::Label => current = None,
                Some(&line) if !follows_merge && current.replace(line) != Some(line) => {
                    all.push(plain(Op::Line, vec![string.0, line, 0]));
                }
                _ => {}
            }
            all.push(inst.clone());
        }
        Module::assemble(module.version, module.generator, module.bound + 1, all)
    }
}
