//! Finds the features that no back end has, so that a shader is refused by name before it runs.

use rustc_hash::FxHashSet;
use spirv::{Decoration, ImageFormat, NonsemanticShaderDebuginfo100Op as Debug, Op, StorageClass};

use crate::reflect::is_texel_buffer;
use crate::{Constants, ExtSet, Id, Instruction, Module};

/// The use of a feature that no back end has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignFeature {
    /// The feature, in the plural.
    pub what: &'static str,
    /// The variable that it is reached through, if that has a name.
    pub variable: Option<String>,
    /// The file and line of its first use that has a line.
    pub place: Option<(String, u32)>,
}

impl ForeignFeature {
    /// The first such feature in the code that `entry` can reach.
    pub fn find(module: &Module, constants: &Constants, entry: Id) -> Option<Self> {
        let by_address = takes_addresses(module);
        let mut seen = FxHashSet::from_iter([entry]);
        // Each function comes with the line of its call, for library code without lines.
        let mut pending = vec![(entry, None)];
        let mut first: Option<Self> = None;
        while let Some((id, call)) = pending.pop() {
            let Some(function) = module.function(id) else { continue };
            let mut line: Option<(Id, u32)> = call;
            for inst in &module.instructions()[function.range.clone()] {
                line = line_of(module, constants, inst).or(line);
                if inst.op == Op::FunctionCall && seen.insert(inst.id(0)) {
                    pending.push((inst.id(0), line));
                }
                if let Some(what) = foreign(module, inst, by_address) {
                    let variable = module.name(inst.id(0)).filter(|_| inst.op == Op::Load);
                    let place = line.and_then(|(file, line)| Some((module.string(file)?, line)));
                    let found = first.get_or_insert(Self { what, variable, place: None });
                    if place.is_some() {
                        found.place = place;
                        return first;
                    }
                }
            }
        }
        first
    }
}

fn line_of(module: &Module, constants: &Constants, inst: &Instruction) -> Option<(Id, u32)> {
    if module.extended(inst) == Some((ExtSet::DebugInfo, Debug::DebugLine as u32)) {
        return Some((module.def(inst.id(2))?.id(2), constants.word(inst.id(3))?));
    }
    (inst.op == Op::Line).then(|| (inst.id(0), inst.word(1)))
}

/// Whether an address can come from the host. A pointer that is only ever null needs no support.
fn takes_addresses(module: &Module) -> bool {
    let is_address = |ty| module.is_address(ty);
    module.instructions().iter().any(|inst| match inst.op {
        Op::ConvertUToPtr | Op::Bitcast => {
            is_address(inst.ty) && module.op_of(inst.id(0)) != Op::Constant
        }
        Op::TypeRuntimeArray => is_address(inst.id(0)),
        Op::TypeStruct => {
            module.member_decoration(inst.result, 0, Decoration::Offset).is_some()
                && inst.ids_from(0).any(is_address)
        }
        _ => false,
    })
}

fn foreign(module: &Module, inst: &Instruction, by_address: bool) -> Option<&'static str> {
    let class = module.pointee(module.type_of(inst.id(0))).map(|(class, _)| class);
    let accesses = matches!(inst.op, Op::Load | Op::Store)
        || (Op::AtomicLoad as u16..=Op::AtomicXor as u16).contains(&inst.opcode);
    if by_address && accesses && class == Some(StorageClass::PhysicalStorageBuffer) {
        return Some("buffers passed by address");
    }
    if matches!(inst.op, Op::Variable | Op::Function | Op::FunctionParameter | Op::Undef) {
        return None;
    }
    let ty =
        module.def(if inst.op == Op::ImageWrite { module.type_of(inst.id(0)) } else { inst.ty })?;
    match ty.op {
        Op::TypeImage if !is_texel_buffer(ty) => Some("images"),
        Op::TypeImage if is_packed(ty) => Some("texel buffers with a normalized or packed format"),
        Op::TypeSampledImage if !is_texel_buffer(module.def(ty.id(0))?) => Some("images"),
        Op::TypeFloat if ty.operands.len() > 1 => Some("bfloat16 and 8-bit floats"),
        Op::TypeSampler => Some("samplers"),
        Op::TypeAccelerationStructureKHR | Op::TypeRayQueryKHR => Some("ray tracing queries"),
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => Some("cooperative matrices"),
        Op::TypeVectorIdEXT => Some("cooperative vectors"),
        _ => None,
    }
}

/// Whether an image's channels are other than plain floats and integers of one width.
fn is_packed(image: &Instruction) -> bool {
    use ImageFormat::*;
    matches!(
        ImageFormat::from_u32(image.word(6)),
        Some(
            R8 | Rg8
                | Rgba8
                | R16
                | Rg16
                | Rgba16
                | R8Snorm
                | Rg8Snorm
                | Rgba8Snorm
                | R16Snorm
                | Rg16Snorm
                | Rgba16Snorm
                | R11fG11fB10f
                | Rgb10A2
                | Rgb10a2ui
        )
    )
}
