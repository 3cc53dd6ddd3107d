//! What a module asks of its host: buffers, push constants and specialization constants, by name.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Dim, ImageFormat, Op, StorageClass};
use trace_format::{Scalar, Texel};

use crate::{Constants, Id, Instruction, Module, scalar_type};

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

pub(crate) fn is_texel_buffer(ty: &Instruction) -> bool {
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
