//! What a module asks of its host: buffers, push constants and specialization constants, by name.

use rustc_hash::FxHashSet;
use spirv::{
    Decoration, Dim, ImageFormat, NonsemanticShaderDebuginfo100Op as Debug, Op, StorageClass,
};
use trace_format::{Scalar, Texel};

use crate::{Constants, ExtSet, Id, Instruction, Module, scalar_type};

/// A variable that the host fills.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The variable.
    pub id: Id,
    /// Its name; empty for an anonymous block.
    pub name: String,
    /// The block's type, or the image's.
    pub ty: Id,
    pub kind: ResourceKind,
    /// The descriptor set and the binding; zeros for push constants.
    pub slot: (u32, u32),
    pub descriptors: Descriptors,
    pub writable: bool,
    /// Whether any function mentions it.
    pub used: bool,
}

/// The kinds of [`Resource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Storage,
    Uniform,
    Push,
    /// A texel buffer, with the format that the module suggests.
    Texel(Texel),
}

/// How many buffers a [`Resource`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptors {
    One,
    Array(u32),
    Unbounded,
}

impl Resource {
    /// Every buffer and push block of the module, in the order of declaration.
    pub fn all(module: &Module, constants: &Constants) -> Vec<Self> {
        let code = &module.instructions()[module.globals().len()..];
        let code = code.iter().filter(|inst| !module.is_debug(inst));
        let mentioned: FxHashSet<Id> = code.flat_map(|inst| inst.ids_from(0)).collect();
        let variables = module.globals().iter().filter(|inst| inst.op == Op::Variable);
        variables.filter_map(|inst| Self::of(module, constants, inst, &mentioned)).collect()
    }

    fn of(
        module: &Module,
        constants: &Constants,
        variable: &Instruction,
        mentioned: &FxHashSet<Id>,
    ) -> Option<Self> {
        let id = variable.result;
        let (class, pointee) = module.pointee(variable.ty)?;
        let outer = module.def(pointee)?;
        let (descriptors, ty) = match outer.op {
            Op::TypeArray => (Descriptors::Array(constants.word(outer.id(1))?), outer.id(0)),
            Op::TypeRuntimeArray => (Descriptors::Unbounded, outer.id(0)),
            _ => (Descriptors::One, pointee),
        };
        let def = module.def(ty)?;
        let has = |id, decoration| module.decoration(id, decoration).is_some();
        let any_member_writable = || {
            (0..def.operands.len() as u32)
                .any(|index| module.member_decoration(ty, index, Decoration::NonWritable).is_none())
        };
        let (kind, writable) = match class {
            StorageClass::PushConstant => (ResourceKind::Push, false),
            StorageClass::Uniform if !has(ty, Decoration::BufferBlock) => {
                (ResourceKind::Uniform, false)
            }
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                (ResourceKind::Storage, any_member_writable())
            }
            StorageClass::UniformConstant if is_texel_buffer(def) => {
                (ResourceKind::Texel(texel_format(module, def)?), def.word(5) == 2)
            }
            _ => return None,
        };
        let number = |decoration| module.decoration(id, decoration).unwrap_or(0);
        Some(Self {
            id,
            name: module.name(id).unwrap_or_default(),
            ty,
            kind,
            slot: (number(Decoration::DescriptorSet), number(Decoration::Binding)),
            descriptors,
            writable: writable && !has(id, Decoration::NonWritable),
            used: mentioned.contains(&id),
        })
    }
}

fn is_texel_buffer(ty: &Instruction) -> bool {
    ty.op == Op::TypeImage && ty.word(1) == Dim::DimBuffer as u32
}

fn texel_format(module: &Module, image: &Instruction) -> Option<Texel> {
    let sampled = scalar_type(module, image.id(0))?;
    let format = format!("{:?}", ImageFormat::from_u32(image.word(6))?);
    let letters = format.bytes().take_while(|letter| b"Rgba".contains(letter)).count();
    let channels = if letters == 0 { 4 } else { letters as u8 };
    let scalar = match (sampled, &format[letters..]) {
        (Scalar::Float(_), "16f") => Scalar::Float(16),
        (Scalar::Int(_), "16i") => Scalar::Int(16),
        (Scalar::Int(_), "8i") => Scalar::Int(8),
        (Scalar::Uint(_), "16ui") => Scalar::Uint(16),
        (Scalar::Uint(_), "8ui") => Scalar::Uint(8),
        _ => sampled,
    };
    Some(Texel { scalar, channels })
}

/// A constant that the host may replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// Its `SpecId`, which several constants may share.
    pub id: u32,
    pub name: Option<String>,
    pub scalar: Scalar,
    /// The bits that it has unless the host sets it.
    pub default: u64,
}

impl SpecConstant {
    /// Every specialization constant of the module that has an id.
    pub fn all(module: &Module) -> Vec<Self> {
        let defaults = Constants::new(module, &[]);
        let of = |inst: &Instruction| {
            Some(Self {
                id: module.decoration(inst.result, Decoration::SpecId)?,
                name: module.name(inst.result),
                scalar: scalar_type(module, inst.ty)?,
                default: defaults.bits(inst.result)?,
            })
        };
        module.globals().iter().filter_map(of).collect()
    }
}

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
    let is_address =
        |ty| matches!(module.pointee(ty), Some((StorageClass::PhysicalStorageBuffer, _)));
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
        Op::TypeSampledImage if !is_texel_buffer(module.def(ty.id(0))?) => Some("images"),
        Op::TypeSampler => Some("samplers"),
        Op::TypeAccelerationStructureKHR | Op::TypeRayQueryKHR => Some("ray tracing queries"),
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => Some("cooperative matrices"),
        Op::TypeVectorIdEXT => Some("cooperative vectors"),
        _ => None,
    }
}
