//! Samplers, with the state of a `VkSamplerCreateInfo`.

use crate::Dispatch;

/// How an image is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    /// The filter where the level of detail is 0 or less.
    pub magnify: Filter,
    /// The filter where it is more.
    pub minify: Filter,
    /// The filter between mips.
    pub mip: Filter,
    /// What happens past the edge along x, y and z.
    pub address: [AddressMode; 3],
    /// What is added to the level of detail.
    pub lod_bias: FloatBits,
    /// The lowest level of detail.
    pub min_lod: FloatBits,
    /// The highest level of detail.
    pub max_lod: FloatBits,
    /// The most anisotropy, if that is on.
    pub max_anisotropy: Option<FloatBits>,
    /// How a reference is compared with a texel, if that is on.
    pub compare: Option<Compare>,
    /// The texel past the edge, for [`AddressMode::ClampToBorder`].
    pub border: Border,
    /// How a linear filter joins its texels.
    pub reduction: Reduction,
    /// Whether coordinates count texels, where they otherwise run from 0 to 1.
    pub unnormalized: bool,
    /// Whether a filter reaches across the edges of a cube's faces.
    pub seamless_cube: bool,
}

/// Linear filters that clamp to the edge, over all mips.
impl Default for Sampler {
    fn default() -> Self {
        Self {
            magnify: Filter::Linear,
            minify: Filter::Linear,
            mip: Filter::Linear,
            address: [AddressMode::ClampToEdge; 3],
            lod_bias: FloatBits::new(0.0),
            min_lod: FloatBits::new(0.0),
            max_lod: FloatBits::new(1000.0),
            max_anisotropy: None,
            compare: None,
            border: Border::TransparentBlack,
            reduction: Reduction::Average,
            unnormalized: false,
            seamless_cube: true,
        }
    }
}

/// An `f32` that equals another by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatBits(pub u32);

impl FloatBits {
    /// Those of a float.
    pub const fn new(value: f32) -> Self {
        Self(value.to_bits())
    }

    /// The float.
    pub const fn get(self) -> f32 {
        f32::from_bits(self.0)
    }
}

/// Which texels a sample reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// A filter of a later release. No back end runs with it.
    Unknown,
    /// The nearest one.
    Nearest,
    /// The nearest two along each axis.
    Linear,
}

/// Where a coordinate past the edge leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressMode {
    /// To the other side.
    Repeat,
    /// Back, as in a mirror at each edge.
    MirroredRepeat,
    /// To the edge.
    ClampToEdge,
    /// To the border colour.
    ClampToBorder,
    /// Back, as in one mirror at zero, and then to the far edge.
    MirrorClampToEdge,
}

/// When a reference, on the left, passes against a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    /// Never.
    Never,
    /// `<`
    Less,
    /// `==`
    Equal,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `!=`
    NotEqual,
    /// `>=`
    GreaterOrEqual,
    /// Always.
    Always,
}

/// A border colour. It is made of floats or of integers, as the image is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border {
    /// 0, 0, 0, 0.
    TransparentBlack,
    /// 0, 0, 0, 1.
    OpaqueBlack,
    /// 1, 1, 1, 1.
    OpaqueWhite,
    /// The bits of each channel.
    Custom([u32; 4]),
}

/// How a linear filter joins its texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// By their weights.
    Average,
    /// The least of those that have any weight.
    Min,
    /// The greatest of those that have any weight.
    Max,
}

impl Dispatch {
    /// The sampler at a binding, or one for each element of a descriptor array.
    pub fn samplers(&self, set: u32, binding: u32) -> &[Sampler] {
        let found = self.bindings.iter().find(|slot| (slot.set, slot.binding) == (set, binding));
        found.map_or(&[], |slot| &slot.samplers)
    }
}
