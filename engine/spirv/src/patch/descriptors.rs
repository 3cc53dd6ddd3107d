//! Arrays of arrays of buffers or images. Vulkan has only arrays of one dimension, and slangc's modules
//! for more are invalid. The elements keep their order, with the last index counting fastest.

use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};

use super::editor::Editor;
use crate::{Constants, Id, Instruction, Module, SpirvError, scalar_type};

/// A variable with several dimensions of descriptors.
struct Nested {
    lens: Vec<u32>,
    /// The type of one descriptor, and its storage class.
    element: Id,
    class: u32,
    /// Whether the variable holds pointers to its buffers, which the code loads.
    holds_pointers: bool,
}

impl Nested {
    fn of(module: &Module, constants: &Constants, variable: &Instruction) -> Option<Self> {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        let (class @ (StorageBuffer | Uniform | UniformConstant), mut ty) =
            module.pointee(variable.ty)?
        else {
            return None;
        };
        let mut lens = Vec::new();
        while let Some(array) =
            module.def(ty).filter(|def| def.op == Op::TypeArray && lens.len() < 16)
        {
            lens.push(constants.word(array.id(1))?);
            ty = array.id(0);
        }
        lens.iter().try_fold(1u32, |all, &len| all.checked_mul(len)).filter(|_| lens.len() > 1)?;
        let (holds_pointers, (class, element)) =
            (module.pointee(ty).is_some(), module.pointee(ty).unwrap_or((class, ty)));
        Some(Self { lens, element, class: class as u32, holds_pointers })
    }
}

/// The module with each such variable as one array. None if it has none, or passes a part of one on.
pub fn with_flat_descriptor_arrays(module: &Module) -> Result<Option<Module>, SpirvError> {
    let constants = Constants::new(module, &[]);
    let variables = module.globals().iter().filter(|inst| inst.op == Op::Variable);
    let nested: FxHashMap<Id, Nested> =
        variables.filter_map(|it| Some((it.result, Nested::of(module, &constants, it)?))).collect();
    let chain = |pointer: Id| {
        let (root, indices) = module.pointer_links(pointer);
        nested.get(&root).map(|variable| (root, variable, indices))
    };
    // A pointer that stops short of a descriptor has no counterpart, and goes.
    let is_part = |id| {
        chain(id).is_some_and(|(_, own, indices)| {
            indices.len() < own.lens.len() + usize::from(own.holds_pointers)
        })
    };
    let takes_descriptor = |inst: &Instruction| {
        inst.op == Op::Load
            && chain(inst.id(0)).is_some_and(|(_, own, indices)| {
                own.holds_pointers && indices.len() == own.lens.len()
            })
    };
    let code = &module.instructions()[module.globals().len()..];
    let escapes = |inst: &Instruction| {
        let is_link =
            chain(inst.result).is_some() || takes_descriptor(inst) || module.is_debug(inst);
        !is_link && module.id_operands(inst).any(is_part)
    };
    if nested.is_empty() || code.iter().any(escapes) {
        return Ok(None);
    }
    let is_gone = |id: Id| is_part(id) && !nested.contains_key(&id);
    let flat = Editor::rewrite(module, |editor, inst| {
        let own = chain(if takes_descriptor(inst) { inst.id(0) } else { inst.result });
        match (inst.op, own) {
            (Op::Variable, Some((_, own, _))) => declare(editor, inst, own),
            (Op::Name | Op::Decorate, _) if is_gone(inst.id(0)) => {}
            _ if is_gone(inst.result)
                || (module.is_debug(inst) && module.id_operands(inst).any(is_gone)) => {}
            (_, Some((root, own, indices))) => {
                let (outer, inner) = indices.split_at(own.lens.len());
                let mut operands = vec![root.0, flat_index(editor, outer, &own.lens)];
                operands.extend(inner.iter().map(|index| index.0));
                editor.replace(inst, Op::AccessChain, &operands);
            }
            _ => editor.keep(inst),
        }
    });
    flat.map(Some)
}

fn declare(editor: &mut Editor<'_>, variable: &Instruction, own: &Nested) {
    let module = editor.module;
    let array = module.pointee(variable.ty).and_then(|(_, ty)| module.def(ty));
    let count_type = array.map_or(Id::NONE, |array| module.type_of(array.id(1)));
    let count = editor.value(Op::Constant, count_type, &[own.lens.iter().product()]);
    let array = editor.value(Op::TypeArray, Id::NONE, &[own.element.0, count.0]);
    let pointer = editor.value(Op::TypePointer, Id::NONE, &[own.class, array.0]);
    editor.push(Instruction::new(Op::Variable, pointer, variable.result, vec![own.class]));
}

/// An inner index past its length gives an index past the whole array, and not another's element.
fn flat_index(editor: &mut Editor<'_>, indices: &[Id], lens: &[u32]) -> u32 {
    let (module, uint) = (editor.module, editor.declare(Op::TypeInt, Id::NONE, &[32, 0]));
    let bool = editor.declare(Op::TypeBool, Id::NONE, &[]);
    let [mut sum, past] =
        [0, lens.iter().product()].map(|word| editor.declare(Op::Constant, uint, &[word]));
    for (&(mut index), &len) in indices.iter().zip(lens) {
        if scalar_type(module, module.type_of(index)).is_some_and(|scalar| scalar.bits() != 32) {
            index = editor.value(Op::UConvert, uint, &[index.0]);
        }
        let len = editor.declare(Op::Constant, uint, &[len]);
        let scaled = editor.value(Op::IMul, uint, &[sum.0, len.0]);
        let next = editor.value(Op::IAdd, uint, &[scaled.0, index.0]);
        let fits = editor.value(Op::ULessThan, bool, &[index.0, len.0]);
        sum = editor.value(Op::Select, uint, &[fits.0, next.0, past.0]);
    }
    sum.0
}
