//! Takes offsets and strides off workgroup memory, where naga leaves them and Vulkan forbids them
//! (VUID-StandaloneSpirv-None-10684).
//!
//! A buffer may have the same type, so workgroup memory gets a twin of it without decorations.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, Op, StorageClass};

use super::editor::Editor;
use crate::{Constants, Id, Instruction, Module, SpirvError};

/// The module, with no layout in its workgroup memory unless it declares that it needs one.
pub fn without_workgroup_layouts(module: &Module) -> Result<Module, SpirvError> {
    let explicit = Capability::WorkgroupMemoryExplicitLayoutKHR as u32;
    let wanted = laid_out_types(module);
    let declares = |inst: &Instruction| inst.op == Op::Capability && inst.word(0) == explicit;
    if wanted.is_empty() || module.globals().iter().any(declares) {
        return Ok(module.clone());
    }
    let mut twins = Twins { of: FxHashMap::default(), constants: Constants::new(module, &[]) };
    Editor::rewrite(module, |editor, inst| {
        let twin_behind = |pointer: Id| {
            let (class, ty) = module.pointee(pointer)?;
            Some((ty, *twins.of.get(&ty).filter(|_| class == StorageClass::Workgroup)?))
        };
        let pointer = match inst.op {
            Op::TypePointer => inst.result,
            Op::Variable if inst.operands.len() > 1 => inst.ty,
            Op::Load | Op::Store => module.type_of(inst.id(0)),
            _ => Id::NONE,
        };
        match (inst.op, twin_behind(pointer)) {
            (Op::TypePointer, Some((_, twin))) => editor.keep_with(inst, 1, twin.0),
            (Op::Variable, Some((_, twin))) => {
                let zero = editor.value(Op::ConstantNull, twin, &[]);
                editor.keep_with(inst, 1, zero.0);
            }
            (Op::Load, Some((ty, twin))) => {
                let loaded = editor.value(Op::Load, twin, &inst.operands);
                let value = twins.convert(editor, loaded, ty, Toward::Original);
                editor.replace(inst, Op::CopyObject, &[value.0]);
            }
            (Op::Store, Some((ty, _))) => {
                let value = twins.convert(editor, inst.id(1), ty, Toward::Twin);
                editor.keep_with(inst, 1, value.0);
            }
            _ => editor.keep(inst),
        }
        if wanted.contains(&inst.result) {
            let parts: Vec<u32> = inst.ids_from(0).map(|part| twins.or_itself(part).0).collect();
            twins.of.insert(inst.result, editor.value(inst.op, Id::NONE, &parts));
        }
    })
}

/// The types in workgroup memory that have a layout, or a part with one.
fn laid_out_types(module: &Module) -> FxHashSet<Id> {
    let is_aggregate = |inst: &&Instruction| matches!(inst.op, Op::TypeArray | Op::TypeStruct);
    let mut laid_out = FxHashSet::default();
    for ty in module.globals().iter().filter(is_aggregate) {
        if module.decoration(ty.result, Decoration::ArrayStride).is_some()
            || module.member_decoration(ty.result, 0, Decoration::Offset).is_some()
            || ty.ids_from(0).any(|part| laid_out.contains(&part))
        {
            laid_out.insert(ty.result);
        }
    }
    let pointees = module.globals().iter().filter_map(|inst| module.pointee(inst.result));
    let mut pending: Vec<Id> =
        pointees.filter(|(class, _)| *class == StorageClass::Workgroup).map(|(_, ty)| ty).collect();
    let mut found = FxHashSet::default();
    while let Some(ty) = pending.pop() {
        if laid_out.contains(&ty) && found.insert(ty) {
            pending.extend(module.def(ty).into_iter().flat_map(|def| def.ids_from(0)));
        }
    }
    found
}

struct Twins {
    of: FxHashMap<Id, Id>,
    constants: Constants,
}

#[derive(Clone, Copy)]
enum Toward {
    Original,
    Twin,
}

impl Twins {
    fn or_itself(&self, ty: Id) -> Id {
        self.of.get(&ty).copied().unwrap_or(ty)
    }

    /// Copies a value between `ty` and its twin, part by part: `OpCopyLogical` needs SPIR-V 1.4.
    fn convert(&self, editor: &mut Editor<'_>, value: Id, ty: Id, toward: Toward) -> Id {
        let Some(def) = editor.module.def(ty).filter(|_| self.of.contains_key(&ty)) else {
            return value;
        };
        let ends = |ty| match toward {
            Toward::Original => (self.or_itself(ty), ty),
            Toward::Twin => (ty, self.or_itself(ty)),
        };
        let types = match def.op {
            Op::TypeArray => {
                let len = self.constants.word(def.id(1)).unwrap_or(0);
                vec![def.id(0); len.min(u16::MAX.into()) as usize]
            }
            _ => def.ids_from(0).collect(),
        };
        let mut parts = Vec::new();
        for (index, ty) in (0..).zip(types) {
            let part = editor.value(Op::CompositeExtract, ends(ty).0, &[value.0, index]);
            parts.push(self.convert(editor, part, ty, toward).0);
        }
        editor.value(Op::CompositeConstruct, ends(ty).1, &parts)
    }
}
