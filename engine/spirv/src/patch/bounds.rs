//! Keeps each index of thread and workgroup memory within its array, as WGSL requires.
//!
//! Buffers need no such code, since a device runs with robust buffer access.

use spirv::{Op, StorageClass};

use super::editor::Editor;
use crate::{Constants, Id, Instruction, Module, SpirvError};

/// The module, with the last element in place of each one that lies past the end.
pub fn clamp_indices(module: &Module) -> Result<Module, SpirvError> {
    let constants = Constants::new(module, &[]);
    Editor::rewrite(module, |editor, inst| {
        let mut inst = inst.clone();
        for (at, len) in indices(module, &constants, &inst) {
            let index = inst.id(at);
            if constants.word(index).is_none_or(|index| index >= len) {
                let (ty, bool) =
                    (module.type_of(index), editor.declare(Op::TypeBool, Id::NONE, &[]));
                let last = editor.integer(ty, len.saturating_sub(1));
                let fits = editor.value(Op::ULessThan, bool, &[index.0, last.0]);
                inst.operands[at] = editor.value(Op::Select, ty, &[fits.0, index.0, last.0]).0;
            }
        }
        editor.push(inst);
    })
}

/// The operands that choose an element, each with the number of elements.
fn indices(module: &Module, constants: &Constants, inst: &Instruction) -> Vec<(usize, u32)> {
    let base = || module.type_of(inst.id(0));
    let (mut ty, first) = match inst.op {
        Op::VectorExtractDynamic => (base(), 1),
        Op::VectorInsertDynamic => (base(), 2),
        Op::AccessChain | Op::InBoundsAccessChain => match module.pointee(base()) {
            Some((
                StorageClass::Function | StorageClass::Private | StorageClass::Workgroup,
                ty,
            )) => (ty, 1),
            _ => return Vec::new(),
        },
        _ => return Vec::new(),
    };
    let mut found = Vec::new();
    for at in first..inst.operands.len() {
        let Some(def) = module.def(ty) else { break };
        let (part, len) = match def.op {
            Op::TypeStruct => (constants.word(inst.id(at)).unwrap_or(0), None),
            Op::TypeArray => (0, constants.word(def.id(1))),
            Op::TypeVector | Op::TypeMatrix => (0, Some(def.word(1))),
            _ => break,
        };
        found.extend(len.map(|len| (at, len)));
        ty = def.id(part as usize);
    }
    found
}
