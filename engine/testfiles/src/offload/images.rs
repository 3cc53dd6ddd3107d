//! The textures and samplers of a pipeline.

use trace_format::{
    AddressMode, Compare, Filter, FloatBits, Image, ImageKind, Sampler, TexelFormat,
};

use super::dump::Entry;
use super::schema::{self, Format, SamplerKind};

/// The image that an item of `Buffers` holds, with its mips one after the other.
pub fn image(entry: &Entry) -> Result<Image, String> {
    let shape = entry.shape.ok_or("a texture needs OutputProps")?;
    let format = match entry.format {
        Format::Depth32 => TexelFormat::from_vulkan_name("D32_SFLOAT"),
        _ => TexelFormat::of_plain(entry.texel),
    };
    let size = [shape.width, shape.height, shape.depth];
    let image =
        Image::new(format.ok_or("Vulkan has no format for its texels")?, ImageKind::D2, size);
    let image = Image { mips: shape.mip_levels.unwrap_or(1), ..image };
    image.check()?;
    match entry.initial.iter().find(|bytes| bytes.len() as u64 != image.bytes()) {
        Some(bytes) => {
            Err(format!("it has {} bytes, but its OutputProps need {}", bytes.len(), image.bytes()))
        }
        None => Ok(image),
    }
}

/// The suite's runner never filters between mips.
pub fn sampler(given: &schema::Sampler) -> Sampler {
    let filter = |filter| match filter {
        Some(schema::Filter::Nearest) => Filter::Nearest,
        Some(schema::Filter::Linear) | None => Filter::Linear,
    };
    let address = match given.address {
        Some(schema::Address::Clamp) | None => AddressMode::ClampToEdge,
        Some(schema::Address::Repeat) => AddressMode::Repeat,
        Some(schema::Address::Mirror) => AddressMode::MirroredRepeat,
        Some(schema::Address::Border) => AddressMode::ClampToBorder,
        Some(schema::Address::MirrorOnce) => AddressMode::MirrorClampToEdge,
    };
    let compare = match given.comparison_op {
        Some(schema::Comparison::Never) | None => Compare::Never,
        Some(schema::Comparison::Less) => Compare::Less,
        Some(schema::Comparison::Equal) => Compare::Equal,
        Some(schema::Comparison::LessEqual) => Compare::LessOrEqual,
        Some(schema::Comparison::Greater) => Compare::Greater,
        Some(schema::Comparison::NotEqual) => Compare::NotEqual,
        Some(schema::Comparison::GreaterEqual) => Compare::GreaterOrEqual,
        Some(schema::Comparison::Always) => Compare::Always,
    };
    Sampler {
        magnify: filter(given.mag_filter),
        minify: filter(given.min_filter),
        mip: Filter::Nearest,
        address: [address; 3],
        lod_bias: FloatBits::new(given.bias),
        min_lod: FloatBits::new(given.min_lod),
        max_lod: FloatBits::new(given.max_lod.unwrap_or(f32::MAX)),
        compare: (given.kind == Some(SamplerKind::SamplerComparison)).then_some(compare),
        ..Sampler::default()
    }
}
