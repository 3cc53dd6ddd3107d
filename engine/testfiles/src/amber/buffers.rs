//! The buffers, images and samplers that a script declares.

use std::sync::Arc;

use trace_format::{
    AddressMode, Border, Compare, Filter, FloatBits, Image, ImageKind, Sampler, Scalar, Texel,
    TexelFormat,
};
use wavedbg_frontend::{Result, View, numbers, pattern};

use super::words::Words;

/// The most bytes of all the buffers of a script.
pub const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    /// Its first bytes, and their number with the zeros after them.
    pub contents: Arc<Vec<u8>>,
    pub size: u64,
    /// Its kind and size as an image, once something has told them.
    pub shape: Option<(ImageKind, [u32; 3])>,
    pub mips: u32,
}

/// The type of a buffer's elements.
#[derive(Clone, Debug)]
pub struct Element {
    pub scalar: Scalar,
    /// Of each scalar.
    pub offsets: Vec<usize>,
    pub stride: usize,
    /// None if it is no texel.
    pub format: Option<TexelFormat>,
}

impl Element {
    pub fn read(words: &mut Words<'_>) -> Result<Self> {
        let name = words.word()?;
        let is_std140 = words.has("STD140");
        words.has("STD430");
        let format = TexelFormat::from_vulkan_name(name).and_then(Self::of_format);
        let known = format.or_else(|| Self::of_type(name, is_std140));
        known.ok_or_else(|| {
            words.unsupported(format!("buffers of `{}`", wavedbg_frontend::text::excerpt(name)))
        })
    }

    /// Values are the codes of the channels, in the order of the bytes. A packed texel is one value,
    /// and three channels take the room of four.
    pub fn of_format(format: TexelFormat) -> Option<Self> {
        let layout = format.layout().filter(|layout| layout.compression.is_none())?;
        let (count, stride) = (layout.channel_count(), layout.bytes as usize);
        let is_packed = layout.name.contains("_PACK");
        let (count, bits) = if is_packed { (1, 8 * stride) } else { (count, 8 * stride / count) };
        let scalar = match layout.numeric {
            _ if is_packed => Scalar::Uint(bits as u8),
            trace_format::Numeric::Sfloat => Scalar::Float(bits as u8),
            trace_format::Numeric::Sint
            | trace_format::Numeric::Snorm
            | trace_format::Numeric::Sscaled => Scalar::Int(bits as u8),
            _ => Scalar::Uint(bits as u8),
        };
        Some(Self {
            scalar,
            offsets: (0..count).map(|at| at * bits / 8).collect(),
            stride: if count == 3 { stride / 3 * 4 } else { stride },
            format: Some(format),
        })
    }

    /// Such as `uint32`, `vec3<float>` or `mat2x4<double>[]`.
    fn of_type(name: &str, is_std140: bool) -> Option<Self> {
        let found = pattern!(r"^(?:(?:vec|mat([2-4])x)([2-4])<)?([a-z]+)([0-9]*)>?(\[\])?$")
            .captures(name)?;
        let count = |at| found.get(at).map_or(Some(1), |it| it.as_str().parse::<usize>().ok());
        let (columns, rows) = (count(1)?, count(2)?);
        let scalar = match (&found[3], &found[4]) {
            ("float", "") => Scalar::Float(32),
            ("float", "16") => Scalar::Float(16),
            ("double", "") => Scalar::Float(64),
            ("int", bits @ ("8" | "16" | "32" | "64")) => Scalar::Int(bits.parse().ok()?),
            ("uint", bits @ ("8" | "16" | "32" | "64")) => Scalar::Uint(bits.parse().ok()?),
            _ => return None,
        };
        let bytes = scalar.bytes() as usize;
        let is_padded = is_std140 && (columns > 1 || found.get(5).is_some());
        let column =
            (rows.next_power_of_two() * bytes).next_multiple_of(if is_padded { 16 } else { 1 });
        let offsets =
            (0..columns * rows).map(|at| at / rows * column + at % rows * bytes).collect();
        let format =
            TexelFormat::of_plain(Texel { scalar, channels: rows as u8 }).filter(|_| columns == 1);
        Some(Self { scalar, offsets, stride: columns * column, format })
    }

    /// Where the scalar with this number lies.
    pub fn offset(&self, index: usize) -> usize {
        index / self.offsets.len() * self.stride + self.offsets[index % self.offsets.len()]
    }

    pub fn view(&self) -> View {
        View::packed(self.scalar, self.stride as u32 / self.scalar.bytes())
    }

    /// A hexadecimal number gives the bits of a float, and an integer wraps around.
    pub fn bits(&self, word: &str, words: &Words<'_>) -> Result<u64> {
        let whole =
            numbers::integer(word).filter(|_| !self.scalar.is_float() || word.starts_with("0x"));
        match whole {
            Some(whole) => Ok(whole as u64 & u64::MAX >> (64 - self.scalar.bits())),
            None => numbers::parse(word, self.scalar).map_err(|problem| words.wrong(problem)),
        }
    }

    fn lay_out(&self, values: impl ExactSizeIterator<Item = u64>) -> Vec<u8> {
        let width = self.scalar.bytes() as usize;
        let mut bytes = vec![0; values.len().div_ceil(self.offsets.len()) * self.stride];
        for (index, bits) in values.enumerate() {
            bytes[self.offset(index)..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        bytes
    }
}

impl Buffer {
    /// The rest of a `BUFFER` or an `IMAGE` command. `room` is what earlier buffers have left.
    pub fn read(words: &mut Words<'_>, room: u64) -> Result<Self> {
        let name = words.word()?.to_owned();
        words.choice(&[("DATA_TYPE", ()), ("FORMAT", ())])?;
        let element = Element::read(words)?;
        let (mut kind, mut sides, mut count, mut mips) = (ImageKind::D2, None, None, 1);
        let mut contents = Vec::new();
        while let Some(word) = words.next() {
            let texels = sides.map(|all: [u32; 3]| {
                all.into_iter().fold(1u64, |n, it| n.saturating_mul(it.into()))
            });
            let count_now = count.or(texels).unwrap_or(0);
            if count_now.saturating_mul(element.stride as u64) > room {
                return Err(words.wrong("the buffers of a script hold at most 1 GiB"));
            }
            let scalars = count_now as usize * element.offsets.len();
            match word {
                "DIM_1D" => kind = ImageKind::D1,
                "DIM_2D" => kind = ImageKind::D2,
                "DIM_3D" => kind = ImageKind::D3,
                "WIDTH" => sides.get_or_insert([1; 3])[0] = words.number()?,
                "HEIGHT" => sides.get_or_insert([1; 3])[1] = words.number()?,
                "DEPTH" => sides.get_or_insert([1; 3])[2] = words.number()?,
                "SIZE" => count = Some(words.number()?),
                "MIP_LEVELS" => mips = words.number()?,
                "SAMPLES" if words.number::<u32>()? == 1 => {}
                "SAMPLES" => return Err(words.unsupported("images with several samples")),
                "FILE" => return Err(words.unsupported("buffers from files")),
                "DATA" => {
                    let values: Result<Vec<_>> =
                        words.list()?.iter().map(|it| element.bits(it, words)).collect();
                    contents = element.lay_out(values?.into_iter());
                }
                "FILL" => {
                    let value = words.word()?;
                    contents =
                        element.lay_out(std::iter::repeat_n(element.bits(value, words)?, scalars));
                }
                "SERIES_FROM" => {
                    let (first, step): (f64, f64) = (words.number()?, words.number_of("INC_BY")?);
                    let bits = |at: usize| match first + step * at as f64 {
                        value if element.scalar.is_float() => {
                            element.bits(&format!("{value:?}"), words)
                        }
                        value => Ok(value as i128 as u64),
                    };
                    contents = element
                        .lay_out((0..scalars).map(bits).collect::<Result<Vec<_>>>()?.into_iter());
                }
                _ => return Err(words.unknown(word)),
            }
        }
        let size =
            (contents.len() as u64).max(count.unwrap_or(0).saturating_mul(element.stride as u64));
        let mut buffer =
            Self { name, element, contents: Arc::new(contents), size, shape: None, mips };
        sides.map_or(Ok(()), |sides| buffer.take_shape(kind, sides, words))?;
        if buffer.size > room {
            return Err(words.wrong("the buffers of a script hold at most 1 GiB"));
        }
        Ok(buffer)
    }

    pub fn take_shape(&mut self, kind: ImageKind, size: [u32; 3], words: &Words<'_>) -> Result<()> {
        self.shape = Some((kind, size));
        let image = self
            .image()
            .ok_or_else(|| words.wrong(format!("`{}` has no format of texels", self.name)))?;
        image.check().map_err(|problem| words.wrong(problem))?;
        // Texels have no padding between them.
        let (padded, bytes) = (
            self.element.stride,
            self.element.offsets.len() * self.element.scalar.bytes() as usize,
        );
        if bytes < padded {
            let texels = self.contents.chunks(padded).flat_map(|texel| texel.iter().take(bytes));
            self.contents = Arc::new(texels.copied().collect());
            (self.element.stride, self.size) = (bytes, self.size / padded as u64 * bytes as u64);
        }
        self.size = self.size.max(image.bytes());
        Ok(())
    }

    pub fn image(&self) -> Option<Image> {
        let (format, (kind, size)) = self.element.format.zip(self.shape)?;
        Some(Image { mips: self.mips, ..Image::new(format, kind, size) })
    }
}

pub const SWITCH: &[(&str, bool)] = &[("on", true), ("off", false)];
pub const COMPARES: &[(&str, Compare)] = &[
    ("never", Compare::Never),
    ("less", Compare::Less),
    ("equal", Compare::Equal),
    ("less_or_equal", Compare::LessOrEqual),
    ("greater", Compare::Greater),
    ("not_equal", Compare::NotEqual),
    ("greater_or_equal", Compare::GreaterOrEqual),
    ("always", Compare::Always),
];

/// The rest of a `SAMPLER` command, after its name.
pub fn sampler(words: &mut Words<'_>) -> Result<Sampler> {
    let filters = [("nearest", Filter::Nearest), ("linear", Filter::Linear)];
    let modes = [
        ("repeat", AddressMode::Repeat),
        ("mirrored_repeat", AddressMode::MirroredRepeat),
        ("clamp_to_edge", AddressMode::ClampToEdge),
        ("clamp_to_border", AddressMode::ClampToBorder),
        ("mirrored_clamp_to_edge", AddressMode::MirrorClampToEdge),
    ];
    let (magnify, minify, mip) = (Filter::Nearest, Filter::Nearest, Filter::Nearest);
    let (address, max_lod) = ([AddressMode::Repeat; 3], FloatBits::new(1.0));
    let mut sampler = Sampler { magnify, minify, mip, address, max_lod, ..Sampler::default() };
    let (mut compares, mut compare) = (false, Compare::Never);
    while let Some(word) = words.next() {
        match word {
            "MAG_FILTER" => sampler.magnify = words.choice(&filters)?,
            "MIN_FILTER" => sampler.minify = words.choice(&filters)?,
            "ADDRESS_MODE_U" => sampler.address[0] = words.choice(&modes)?,
            "ADDRESS_MODE_V" => sampler.address[1] = words.choice(&modes)?,
            "ADDRESS_MODE_W" => sampler.address[2] = words.choice(&modes)?,
            "MIN_LOD" => sampler.min_lod = FloatBits::new(words.number()?),
            "MAX_LOD" => sampler.max_lod = FloatBits::new(words.number()?),
            "NORMALIZED_COORDS" => sampler.unnormalized = false,
            "UNNORMALIZED_COORDS" => {
                (sampler.unnormalized, sampler.max_lod) = (true, FloatBits::new(0.0))
            }
            "COMPARE" => compares = words.choice(SWITCH)?,
            "COMPARE_OP" => compare = words.choice(COMPARES)?,
            "BORDER_COLOR" => {
                sampler.border = match words.word()?.split_once('_') {
                    Some(("float" | "int", "transparent_black")) => Border::TransparentBlack,
                    Some(("float" | "int", "opaque_black")) => Border::OpaqueBlack,
                    Some(("float" | "int", "opaque_white")) => Border::OpaqueWhite,
                    _ => return Err(words.wrong("there is no such border colour")),
                }
            }
            _ => return Err(words.unknown(word)),
        }
    }
    Ok(Sampler { compare: compares.then_some(compare), ..sampler })
}
