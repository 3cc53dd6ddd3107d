//! What a module asks of its host: buffers, images, push constants and specialization constants, by name.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op, StorageClass};
use trace_format::{ImageKind, Scalar, Texel};

use crate::{Constants, Id, ImageType, Instruction, Module, scalar_type};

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
    /// A storage or sampled image, or a texel buffer with a normalized or packed format.
    Image(ImageType),
    Sampler,
    /// An image and a sampler in one descriptor.
    Combined(ImageType),
}

impl ResourceKind {
    /// Whether it is a block of members, and no image, texel buffer or sampler.
    pub fn is_block(self) -> bool {
        matches!(self, Self::Storage | Self::Uniform | Self::Push)
    }

    pub fn image(self) -> Option<ImageType> {
        if let Self::Image(image) | Self::Combined(image) = self { Some(image) } else { None }
    }

    pub fn has_sampler(self) -> bool {
        matches!(self, Self::Sampler | Self::Combined(_))
    }
}

/// How many descriptors a [`Resource`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptors {
    One,
    Array(u32),
    Unbounded,
}

impl Resource {
    /// Every buffer, image, sampler and push block of the module, in the order of declaration.
    pub fn all(module: &Module, constants: &Constants) -> Vec<Self> {
        let code = &module.instructions()[module.globals().len()..];
        let code = code.iter().filter(|inst| !module.is_debug(inst));
        let mentioned: FxHashSet<Id> = code.flat_map(|inst| module.id_operands(inst)).collect();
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
            StorageClass::UniformConstant if def.op == Op::TypeSampler => {
                (ResourceKind::Sampler, false)
            }
            StorageClass::UniformConstant => {
                let image = ImageType::of(module, ty)?;
                let kind = match plain_texel(image) {
                    Some(texel) => ResourceKind::Texel(texel),
                    None if def.op == Op::TypeImage || image.kind == ImageKind::Buffer => {
                        ResourceKind::Image(image)
                    }
                    None => ResourceKind::Combined(image),
                };
                (kind, image.storage)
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

/// The texel of a texel buffer whose channels are plain numbers.
fn plain_texel(image: ImageType) -> Option<Texel> {
    (image.kind == ImageKind::Buffer).then_some(())?;
    let Some(format) = image.format else {
        return Some(Texel { scalar: image.scalar, channels: 4 });
    };
    let texel = format.plain()?;
    let is_narrow = texel.scalar.bits() < image.scalar.bits();
    Some(if is_narrow { texel } else { Texel { scalar: image.scalar, ..texel } })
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
