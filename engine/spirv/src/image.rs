//! Image types, and the instructions that reach texels, in one shape.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Dim, ImageFormat, ImageOperands, Op};
use trace_format::{ImageKind, ImageOp, Role, Scalar, TexelFormat};

use crate::{Constants, Id, Instruction, Module, scalar_type};

/// What a module says of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    pub kind: ImageKind,
    /// The type in which the shader sees a channel.
    pub scalar: Scalar,
    /// None if the module leaves it to the host.
    pub format: Option<TexelFormat>,
    /// Whether it is a storage image, and no sampled one.
    pub storage: bool,
    /// Whether it is declared to hold depth.
    pub depth: bool,
    pub multisampled: bool,
}

impl ImageType {
    /// That of an `OpTypeImage` or an `OpTypeSampledImage`. None for a kind that only draws have.
    pub fn of(module: &Module, ty: Id) -> Option<Self> {
        let outer = module.def(ty)?;
        let image = if outer.op == Op::TypeSampledImage { module.def(outer.id(0))? } else { outer };
        (image.op == Op::TypeImage).then_some(())?;
        let kind = match (Dim::from_u32(image.word(1))?, image.word(3) != 0) {
            (Dim::DimBuffer, _) => ImageKind::Buffer,
            (Dim::Dim1D, false) => ImageKind::D1,
            (Dim::Dim1D, true) => ImageKind::D1Array,
            (Dim::Dim2D, false) => ImageKind::D2,
            (Dim::Dim2D, true) => ImageKind::D2Array,
            (Dim::Dim3D, _) => ImageKind::D3,
            (Dim::DimCube, false) => ImageKind::Cube,
            (Dim::DimCube, true) => ImageKind::CubeArray,
            _ => return None,
        };
        Some(Self {
            kind,
            scalar: scalar_type(module, image.id(0))?,
            format: declared_format(ImageFormat::from_u32(image.word(6))?),
            storage: image.word(5) == 2,
            depth: image.word(2) == 1,
            multisampled: image.word(4) != 0,
        })
    }
}

/// By the table of compatible formats in Vulkan's appendix on SPIR-V.
fn declared_format(format: ImageFormat) -> Option<TexelFormat> {
    let name = match format {
        ImageFormat::Unknown => return None,
        ImageFormat::R11fG11fB10f => "B10G11R11_UFLOAT_PACK32".to_owned(),
        ImageFormat::Rgb10A2 => "A2B10G10R10_UNORM_PACK32".to_owned(),
        ImageFormat::Rgb10a2ui => "A2B10G10R10_UINT_PACK32".to_owned(),
        _ => {
            let name = format!("{format:?}");
            let (letters, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
            let end = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let bits = rest.strip_suffix(end)?;
            let numeric = match end {
                "f" => "SFLOAT",
                "i" => "SINT",
                "ui" => "UINT",
                "Snorm" => "SNORM",
                _ => "UNORM",
            };
            let channels: Vec<_> =
                letters.chars().map(|letter| format!("{letter}{bits}")).collect();
            format!("{}_{numeric}", channels.concat())
        }
    };
    TexelFormat::from_vulkan_name(&name)
}

/// An instruction that reads, writes, samples or gathers texels, or an `OpImageTexelPointer`, which
/// counts as a read. Its image is operand 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageCall {
    pub op: ImageOp,
    /// Its operands as an event holds them, the coordinate first. A texel that is written comes last.
    pub operands: Vec<(Role, Id)>,
    /// Whether its result is a struct of a residency code and the texel.
    pub sparse: bool,
    pub flags: ImageOperands,
}

impl ImageCall {
    /// None for any other instruction.
    pub fn decode(inst: &Instruction, module: &Module, constants: &Constants) -> Option<Self> {
        use Op::*;
        let sample = |projective| ImageOp::Sample { projective };
        let (op, third) = match inst.op {
            ImageRead | ImageFetch | ImageSparseRead | ImageSparseFetch => (ImageOp::Read, None),
            ImageTexelPointer => (ImageOp::Read, Some(Role::Sample)),
            ImageWrite => (ImageOp::Write, Some(Role::Value)),
            ImageSampleImplicitLod
            | ImageSampleExplicitLod
            | ImageSparseSampleImplicitLod
            | ImageSparseSampleExplicitLod => (sample(false), None),
            ImageSampleDrefImplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSparseSampleDrefImplicitLod
            | ImageSparseSampleDrefExplicitLod => (sample(false), Some(Role::Reference)),
            ImageSampleProjImplicitLod | ImageSampleProjExplicitLod => (sample(true), None),
            ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod => {
                (sample(true), Some(Role::Reference))
            }
            ImageGather | ImageSparseGather => {
                let channel = constants.word(inst.id(2)).unwrap_or(0).min(3) as u8;
                (ImageOp::Gather { channel }, Some(Role::Detail))
            }
            ImageDrefGather | ImageSparseDrefGather => {
                (ImageOp::Gather { channel: 0 }, Some(Role::Reference))
            }
            _ => return None,
        };
        let mask = 2 + usize::from(third.is_some());
        let flags = ImageOperands::from_bits_truncate(inst.word(mask));
        // In the order of their bits. The scopes of the memory model are no part of an event.
        let optional = [
            (ImageOperands::BIAS, Role::Bias),
            (ImageOperands::LOD, Role::Level),
            (ImageOperands::GRAD, Role::GradientX),
            (ImageOperands::GRAD, Role::GradientY),
            (ImageOperands::CONST_OFFSET, Role::TexelOffset),
            (ImageOperands::OFFSET, Role::TexelOffset),
            (ImageOperands::CONST_OFFSETS, Role::TexelOffset),
            (ImageOperands::SAMPLE, Role::Sample),
            (ImageOperands::MIN_LOD, Role::MinLevel),
            (ImageOperands::MAKE_TEXEL_AVAILABLE, Role::Detail),
            (ImageOperands::MAKE_TEXEL_VISIBLE, Role::Detail),
            (ImageOperands::OFFSETS, Role::TexelOffset),
        ];
        let given = optional.into_iter().filter(|(flag, _)| flags.contains(*flag));
        let mut operands = vec![(Role::Coordinate, inst.id(1))];
        operands.extend(given.map(|(_, role)| role).zip(inst.ids_from(mask + 1)));
        operands.extend(third.map(|role| (role, inst.id(2))));
        operands.retain(|(role, _)| *role != Role::Detail);
        Some(Self { op, operands, sparse: module.op_of(inst.ty) == TypeStruct, flags })
    }

    pub fn operand(&self, role: Role) -> Option<Id> {
        self.operands.iter().find(|(own, _)| *own == role).map(|(_, id)| *id)
    }
}

/// The images and samplers through which the module compares a reference with texels.
pub fn compared_variables(module: &Module, constants: &Constants) -> FxHashSet<Id> {
    // What a value, a parameter or a local variable may come from.
    let mut sources = FxHashMap::<Id, Vec<Id>>::default();
    let mut pending = Vec::new();
    for inst in module.instructions() {
        let mut link = |to: Id, from: Id| sources.entry(to).or_default().push(from);
        match inst.op {
            Op::SampledImage => inst.ids_from(0).for_each(|from| link(inst.result, from)),
            Op::Load | Op::CopyObject | Op::AccessChain | Op::InBoundsAccessChain | Op::Image => {
                link(inst.result, inst.id(0));
            }
            Op::Store => link(inst.id(0), inst.id(1)),
            Op::FunctionCall => {
                let parameters =
                    module.function(inst.id(0)).into_iter().flat_map(|it| &it.parameters);
                parameters.zip(inst.ids_from(1)).for_each(|(&to, from)| link(to, from));
            }
            _ => {
                let call = ImageCall::decode(inst, module, constants);
                pending.extend(
                    call.and_then(|call| call.operand(Role::Reference)).map(|_| inst.id(0)),
                );
            }
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(sources.remove(&id).unwrap_or_default());
        }
    }
    reached
}
