//! Makes the functions of one source file look like those of a compiler's own library.

use rustc_hash::FxHashSet;
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use super::editor::Editor;
use crate::{ExtSet, Instruction, Module, SpirvError};

/// The module without debug information in the functions of `file`, so that a debugger counts their
/// steps as the caller's.
pub fn without_lines_of(module: &Module, file: &str) -> Result<Module, SpirvError> {
    let is_of_file = |inst: &Instruction| {
        let source = || module.def(module.def(inst.id(2))?.id(4));
        module.extended(inst) == Some((ExtSet::DebugInfo, Debug::DebugFunctionDefinition as u32))
            && source().and_then(|source| module.string(source.id(2))).as_deref() == Some(file)
    };
    let definitions = module.instructions().iter().filter(|inst| is_of_file(inst));
    let functions: FxHashSet<_> = definitions.map(|inst| inst.id(3)).collect();
    let bodies = functions.iter().filter_map(|&id| module.function(id));
    let code = bodies.flat_map(|function| &module.instructions()[function.range.clone()]);
    let gone: FxHashSet<_> =
        code.filter(|inst| module.is_debug(inst)).map(|inst| inst.result).collect();
    Editor::rewrite(module, |editor, inst| {
        let subject = if inst.op == Op::Name { inst.id(0) } else { inst.result };
        if !gone.contains(&subject) {
            editor.keep(inst);
        }
    })
}
