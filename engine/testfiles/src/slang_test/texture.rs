//! The textures and samplers of `//TEST_INPUT:` lines, with the contents that Slang's runner gives them.

use trace_format::{
    AddressMode, Compare, Filter, Image, ImageKind, Sampler, Scalar, TexelFormat, TexelPosition,
};
use wavedbg_frontend::inputs::check_memory;
use wavedbg_frontend::{FrontendError, Result, pattern};
use wavedbg_spirv::ResourceKind;
use wavedbg_texels::{parse_format, write_texel};

/// A texture, a sampler, or both.
#[derive(Clone, Debug, PartialEq)]
pub struct Texture {
    /// None for a sampler alone.
    pub kind: Option<ImageKind>,
    pub sampler: Option<Sampler>,
    size: u32,
    layers: u32,
    /// Zero for all.
    mips: u32,
    samples: u32,
    format: TexelFormat,
    content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Zero,
    One,
    Chessboard,
    Gradient,
}

/// A format such as `RG32Float`.
pub fn format(name: &str) -> Option<TexelFormat> {
    let parts =
        pattern!(r"^([RGBAD]+)(8|16|32|64)(Uint|Sint|Float|Unorm|Snorm|UnormSrgb)$").captures(name);
    let Some((_, [channels, bits, numeric])) = parts.map(|parts| parts.extract()) else {
        return parse_format(match name {
            "RGB10A2Unorm" => "rgb10_a2",
            "RGB10A2Uint" => "rgb10_a2ui",
            "R11G11B10Float" => "r11f_g11f_b10f",
            "RGB9E5Ufloat" => "rgb9_e5",
            _ => return None,
        });
    };
    let channels: Vec<_> = channels.chars().map(|letter| format!("{letter}{bits}")).collect();
    let numeric = numeric.replace("Float", "Sfloat").replace("UnormSrgb", "Srgb");
    TexelFormat::from_vulkan_name(&format!("{}_{numeric}", channels.concat()))
}

impl Texture {
    /// The value that a word such as `RWTexture2D` begins.
    pub fn named(word: &str) -> Option<Self> {
        let shape =
            ["RWTexture", "TextureSampler", "Texture"].iter().find_map(|it| word.strip_prefix(it));
        let kind = match (word, shape) {
            ("Sampler", _) => None,
            (_, Some("1D")) => Some(ImageKind::D1),
            (_, Some("2D")) => Some(ImageKind::D2),
            (_, Some("3D")) => Some(ImageKind::D3),
            (_, Some("Cube")) => Some(ImageKind::Cube),
            _ => return None,
        };
        let sampler = Sampler { address: [AddressMode::Repeat; 3], ..Sampler::default() };
        let (sampler, format) =
            (word.contains("Sampler").then_some(sampler), format("RGBA8Unorm")?);
        Some(Self {
            kind,
            sampler,
            size: 4,
            layers: 1,
            mips: 0,
            samples: 1,
            format,
            content: Content::One,
        })
    }

    /// Whether a variable of this kind can hold it.
    pub fn suits(&self, kind: ResourceKind) -> bool {
        let shape = |kind: ImageKind| (kind.axes(), kind.is_cube());
        kind.image().map(|ty| shape(ty.kind)) == self.kind.map(shape)
            && kind.has_sampler() == self.sampler.is_some()
    }

    /// None if it has no such option, or the option no such value.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Option<()> {
        let counts = ["one", "two", "four", "eight", "sixteen", "thirtyTwo", "sixtyFour"];
        match (name, value, self.kind, &mut self.sampler) {
            ("depthCompare", None, _, Some(sampler)) => sampler.compare = Some(Compare::Less),
            ("filteringMode", Some(word), _, Some(sampler)) => {
                let filter = if word == "point" { Filter::Nearest } else { Filter::Linear };
                (sampler.magnify, sampler.minify, sampler.mip) = (filter, filter, filter);
            }
            (_, _, None, _) => return None,
            ("depth", None, ..) => {}
            ("size", Some(count), ..) => self.size = count.parse().ok()?,
            ("arrayLength", Some(count), ..) => self.layers = count.parse::<u32>().ok()?.max(1),
            ("mipMaps", Some(count), ..) => self.mips = count.parse().ok()?,
            ("sampleCount", Some(word), ..) => {
                self.samples = 1 << counts.iter().position(|it| *it == word)?
            }
            ("format", Some(name), ..) => self.format = format(name)?,
            ("content", Some("zero"), ..) => self.content = Content::Zero,
            ("content", Some("one"), ..) => self.content = Content::One,
            ("content", Some("chessboard"), ..) => self.content = Content::Chessboard,
            ("content", Some(_), ..) => self.content = Content::Gradient,
            _ => return None,
        }
        Some(())
    }

    /// The image and its first bytes. It is an array if the line or the shader's `declared` kind says so.
    pub fn image(
        &self,
        own: ImageKind,
        declared: Option<ImageKind>,
        place: &str,
    ) -> Result<(Image, Vec<u8>)> {
        let kind = match (own, self.layers > 1 || declared.is_some_and(ImageKind::is_array)) {
            (ImageKind::D1, true) => ImageKind::D1Array,
            (ImageKind::D2, true) => ImageKind::D2Array,
            (ImageKind::Cube, true) => ImageKind::CubeArray,
            _ => own,
        };
        let size = [0, 1, 2].map(|axis| if axis < kind.axes() { self.size } else { 1 });
        let mut image = Image { samples: self.samples, ..Image::new(self.format, kind, size) };
        image.layers = image.layers.saturating_mul(if kind.is_array() { self.layers } else { 1 });
        let most = if self.samples > 1 { 1 } else { image.most_mips() };
        image.mips = if self.mips == 0 { most } else { self.mips.min(most) };
        image.check().map_err(|problem| FrontendError::input(place, problem))?;
        check_memory(place, image.bytes())?;
        let layout = self.format.layout().expect("only known formats have a name");
        let mut bytes =
            vec![0; if self.content == Content::Zero { 0 } else { image.bytes() as usize }];
        for (index, texel) in (0..).zip(bytes.chunks_mut(layout.bytes as usize)) {
            let position = image.texel_at(index * u64::from(layout.bytes)).unwrap_or_default();
            let is_float = matches!(layout.scalar(), Scalar::Float(_));
            let codes = self.codes(position, is_float);
            let float = |code: u8| {
                wavedbg_frontend::numbers::narrow((f32::from(code) / 255.0).into(), layout.scalar())
            };
            write_texel(
                layout,
                codes.map(|code| if is_float { float(code) } else { code.into() }),
                texel,
            );
        }
        Ok((image, bytes))
    }

    /// The channels of a texel in eight bits, of which 255 is a float's one.
    fn codes(&self, texel: TexelPosition, is_float: bool) -> [u8; 4] {
        let (size, one) = (self.size >> texel.mip, if is_float { 255 } else { 1 });
        match self.content {
            Content::Zero => [0; 4],
            Content::One => [one; 4],
            Content::Gradient => {
                let [r, g, b] =
                    texel.at.map(|at| (at as f32 / (size - 1) as f32 * f32::from(one)) as u8);
                [r, g, b, one]
            }
            Content::Chessboard => match texel.at.iter().filter(|&&at| at < size / 2).count() % 2 {
                1 => [one; 4],
                _ if is_float => [128, 128, 128, 255],
                _ => [0; 4],
            },
        }
    }
}
