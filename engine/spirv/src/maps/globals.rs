//! What lies outside functions: shared memory, per-thread globals and named constants.

use spirv::{Decoration, Op, StorageClass};
use trace_format::{Language, Member, Memory, NamedConstant, Shape, Space, Type, TypeId, Variable};

use super::Builder;
use super::debug_info::{self, DebugInst};
use crate::{Id, Instruction};

impl Builder<'_> {
    pub(super) fn add_globals(&mut self) {
        let module = self.module;
        let described: rustc_hash::FxHashMap<Id, DebugInst<'_>> = (module.globals().iter())
            .filter_map(|inst| DebugInst::new(module, inst)?.is(debug_info::GLOBAL_VARIABLE))
            .map(|debug| (debug.id(7), debug))
            .collect();
        for inst in module.globals() {
            let debug = described.get(&inst.result).copied();
            match inst.op {
                Op::Variable => self.add_global_variable(inst, debug),
                Op::SpecConstant
                | Op::SpecConstantTrue
                | Op::SpecConstantFalse
                | Op::SpecConstantOp
                | Op::Constant
                | Op::ConstantTrue
                | Op::ConstantFalse => {
                    let bits = self.constants.bits(inst.result);
                    if let Some((name, bits)) = module.name(inst.result).zip(bits) {
                        let ty = self.layouts.of(inst.ty);
                        self.maps.constants.push(NamedConstant { name, ty, bits: vec![bits] });
                    }
                }
                _ => {}
            }
        }
    }

    /// One memory stands for all that device addresses reach.
    pub(super) fn add_addressed_memory(&mut self) {
        let pointees = self.layouts.pointees().to_vec();
        self.maps.pointees = pointees.into_iter().map(|ty| self.without_wrappers(ty)).collect();
        if self.module.addressed_accesses().next().is_some() {
            let scalar = self.layouts.addressed_scalar(self.module);
            let scalar = self.layouts.intern(Type::Scalar(scalar));
            let (ty, space) = (self.layouts.sequence(Shape::Array, scalar, None), Space::Addressed);
            let name = "*pointer".to_owned();
            self.maps.memories.push(Memory { name, ty, space, aliases: None, zeroed: false });
        }
    }

    fn add_global_variable(&mut self, inst: &Instruction, debug: Option<DebugInst<'_>>) {
        let (module, id) = (self.module, inst.result);
        let Some((class, mut pointee)) = module.pointee(inst.ty) else { return };
        let space = match class {
            StorageClass::Workgroup => Space::Shared,
            StorageClass::PushConstant => Space::Push,
            StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::UniformConstant => {
                let decoration = |which| module.decoration(id, which).unwrap_or(0);
                let arrayed = module.is_descriptor_array(id);
                if arrayed {
                    pointee = module.def(pointee).map_or(Id::NONE, |array| array.id(0));
                }
                let set = decoration(Decoration::DescriptorSet);
                Space::Buffer { set, binding: decoration(Decoration::Binding), arrayed }
            }
            StorageClass::Private | StorageClass::Input | StorageClass::Output => {
                return self.add_thread_global(inst, class, pointee, debug);
            }
            _ => return,
        };
        let ty = match (class, self.texel_type(space)) {
            (StorageClass::UniformConstant, None) => match module.op_of(pointee) {
                Op::TypeImage | Op::TypeSampledImage | Op::TypeSampler => crate::Layouts::OPAQUE,
                _ => return,
            },
            (StorageClass::UniformConstant, Some(texel)) => {
                self.layouts.sequence(Shape::Array, texel, None)
            }
            _ => {
                let ty = self.layouts.of(pointee);
                let ty = self.layouts.with_integer_addresses(module, self.constants, id, ty);
                self.without_wrappers(ty)
            }
        };
        let name = match module.name(id).or_else(|| debug?.text(0)) {
            Some(name) if members_are_globals(&name, module.name(pointee)) => String::new(),
            Some(name) => name,
            None if module.member_name(pointee, 0).is_some() => String::new(),
            None => format!("_{}", id.0),
        };
        // With an explicit layout, all groupshared blocks are views of the same bytes.
        let is_shared = space == Space::Shared;
        let is_block = is_shared && module.decoration(pointee, Decoration::Block).is_some();
        let aliases = self.first_shared_block.filter(|_| is_block);
        let zeroed = is_shared && inst.operands.len() > 1;
        let memory = self.maps.memories.push(Memory { name, ty, space, aliases, zeroed });
        self.first_shared_block = self.first_shared_block.or(is_block.then_some(memory));
        self.memories.insert(id, memory);
    }

    fn add_thread_global(
        &mut self,
        inst: &Instruction,
        class: StorageClass,
        pointee: Id,
        debug: Option<DebugInst<'_>>,
    ) {
        // Slang and HLSL see built-ins only as the entry point's parameters.
        let as_parameters = matches!(self.dispatch.language, Language::Slang | Language::Hlsl);
        if class != StorageClass::Private && as_parameters {
            return;
        }
        let name = debug.and_then(|debug| debug.text(0)).or_else(|| self.module.name(inst.result));
        let location = debug
            .and_then(|debug| self.files.location(debug.id(2), self.constants.word(debug.id(3))));
        let Some(name) = name else { return };
        let variable = Variable { name, ty: self.layouts.of(pointee), scope: None, location };
        if self.add_variable(inst.result, variable).is_some()
            && (class == StorageClass::Input || inst.operands.len() > 1)
        {
            self.initialized_globals.push(inst.result);
        }
    }

    /// One texel of the buffer at a binding, if that is a texel buffer.
    pub(super) fn texel_type(&mut self, space: Space) -> Option<TypeId> {
        let Space::Buffer { set, binding, .. } = space else { return None };
        let texel = self.dispatch.views(set, binding).next()?.format.texel()?;
        let scalar = self.layouts.intern(Type::Scalar(texel.scalar));
        Some(match texel.channels {
            1 => scalar,
            channels => self.layouts.sequence(Shape::Vector, scalar, Some(channels.into())),
        })
    }

    /// The type without the one-member structs that compilers put around buffers and arrays. Every
    /// scalar keeps its offset.
    fn without_wrappers(&mut self, ty: TypeId) -> TypeId {
        let plain = match self.layouts.types()[ty].clone() {
            Type::Struct { name, members } => match members.as_slice() {
                [Member { name: member, ty, offset: 0 }]
                    if name.starts_with("_Array_") || member == "__member0" || member == "_0" =>
                {
                    return self.without_wrappers(*ty);
                }
                _ => {
                    let unwrap = |m: Member| Member { ty: self.without_wrappers(m.ty), ..m };
                    Type::Struct { name, members: members.into_iter().map(unwrap).collect() }
                }
            },
            Type::Sequence { shape, element, len, stride } => {
                Type::Sequence { shape, element: self.without_wrappers(element), len, stride }
            }
            Type::Scalar(_) | Type::Opaque => return ty,
        };
        self.layouts.intern(plain)
    }
}

/// Whether a block is one that a compiler made of loose uniforms, or of a `cbuffer`.
fn members_are_globals(name: &str, type_name: Option<String>) -> bool {
    matches!(name, "globalParams" | "entryPointParams" | "$Globals" | "_")
        || type_name.is_some_and(|ty| {
            ty.starts_with("SLANG_ParameterGroup_") || ty.strip_prefix("type.") == Some(name)
        })
}
