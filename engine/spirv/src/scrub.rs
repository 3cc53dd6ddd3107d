//! Takes out of a module what tells of the machine that compiled it: paths and command lines.
//!
//! The source text moves out too, since a dispatch carries its sources beside the module.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};
use trace_format::SourceFile;

use crate::{ExtSet, Id, Instruction, Module, SpirvError, string_words};

/// The module without paths, command lines and source text, and the files that it names, each with
/// the text that it embedded. `rename` gives a file's new name.
pub fn scrub(
    module: &Module,
    mut rename: impl FnMut(&str) -> String,
) -> Result<(Module, Vec<SourceFile>), SpirvError> {
    let Mentions { files, blanked } = Mentions::find(module);
    let mut names = FxHashMap::default();
    let (mut sources, mut paths) = (Vec::<SourceFile>::new(), Vec::new());
    for (id, text) in files {
        let Some(old) = module.string(id) else { continue };
        let name = rename(&old);
        let text = without_preamble(&text).replace("\r\n", "\n");
        paths.extend(old.contains(['/', '\\']).then(|| (old, name.clone())));
        match sources.iter_mut().find(|source| source.name == name) {
            Some(known) if known.text.is_empty() => known.text = text,
            Some(_) => {}
            None => sources.push(SourceFile { name: name.clone(), text }),
        }
        names.insert(id, name);
    }
    // Preprocessed text names other files too, in its `#line` directives.
    for (source, (old, name)) in
        (0..sources.len()).flat_map(|at| paths.iter().map(move |it| (at, it)))
    {
        sources[source].text = sources[source].text.replace(old, name);
    }
    let mut instructions = Vec::with_capacity(module.instructions().len());
    for inst in module.instructions() {
        let mut inst = inst.clone();
        match (inst.op, debug_op(module, &inst)) {
            (Op::ModuleProcessed | Op::SourceContinued, _) => continue,
            (_, Some(Debug::DebugSourceContinued)) => continue,
            (Op::Source, _) | (_, Some(Debug::DebugSource)) => inst.operands.truncate(3),
            (Op::String, _) => match names.get(&inst.result) {
                Some(name) => inst.operands = string_words(name),
                None if blanked.contains(&inst.result) => inst.operands = string_words(""),
                None => {}
            },
            _ => {}
        }
        instructions.push(inst);
    }
    Ok((Module::assemble(module.version, module.generator, module.bound, instructions)?, sources))
}

/// The strings that name files, each with its text, and the strings that are to be emptied.
#[derive(Default)]
struct Mentions {
    files: Vec<(Id, String)>,
    blanked: FxHashSet<Id>,
}

impl Mentions {
    fn find(module: &Module) -> Self {
        let mut found = Self::default();
        let mut in_lines = FxHashSet::default();
        for inst in module.instructions() {
            let text_of = |index| module.string(inst.id(index)).unwrap_or_default();
            match (inst.op, debug_op(module, inst)) {
                (Op::Source, _) => found.files.push((inst.id(2), inst.string(3).0)),
                (Op::SourceContinued, _) => found.continue_text(&inst.string(0).0),
                (Op::Line, _) if in_lines.insert(inst.id(0)) => {
                    found.files.push((inst.id(0), String::new()));
                }
                (_, Some(Debug::DebugSource)) => {
                    found.files.push((inst.id(2), text_of(3)));
                    found.blanked.insert(inst.id(3));
                }
                (_, Some(Debug::DebugSourceContinued)) => {
                    found.continue_text(&text_of(2));
                    found.blanked.insert(inst.id(2));
                }
                // The command line, and behind it glslang's working folder.
                (_, Some(Debug::DebugEntryPoint)) => {
                    found.blanked.extend(inst.words_from(5).iter().map(|&word| Id(word)));
                }
                (_, Some(Debug::DebugBuildIdentifier | Debug::DebugStoragePath)) => {
                    found.blanked.insert(inst.id(2));
                }
                _ => {}
            }
        }
        found
    }

    fn continue_text(&mut self, more: &str) {
        if let Some((_, text)) = self.files.last_mut() {
            text.push_str(more);
        }
    }
}

fn debug_op(module: &Module, inst: &Instruction) -> Option<Debug> {
    let (set, number) = module.extended(inst)?;
    Debug::from_u32(number).filter(|_| set == ExtSet::DebugInfo)
}

/// glslang puts its options before the text, as comments that end in `#line 1`.
fn without_preamble(text: &str) -> &str {
    match text.split_once("#line 1\n") {
        Some((_, rest)) if text.starts_with("// OpModuleProcessed") => rest,
        _ => text,
    }
}
