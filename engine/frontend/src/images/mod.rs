//! Images as a user gives and gets them: their specifications, files, parts and expectations.

mod contents;
mod expect;
mod files;
mod spec;

use trace_format::{Image, ImageKind, ImageView, Scalar, Texel, TexelFormat, TexelLayout};
use wavedbg_spirv::ImageType;
pub use wavedbg_texels::format_name;

pub(crate) use contents::{read, shape_of_file, texel_buffer};
pub(crate) use expect::ImageComparison;
pub(crate) use files::{Picture, encode};
pub(crate) use spec::file_of;

/// What a variable of the shader asks of its image.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub ty: ImageType,
    /// The channels that the source names, where the module gives no format.
    pub channels: u8,
}

impl Wanted {
    /// The shader's own format, or else one that holds all that the shader can give it.
    pub fn format(&self) -> TexelFormat {
        self.format_with(self.ty.scalar, self.channels)
    }

    fn format_with(&self, scalar: Scalar, channels: u8) -> TexelFormat {
        let (channels, is_float) =
            (channels.next_power_of_two(), matches!(scalar, Scalar::Float(_)));
        let channels = if scalar.bits() == 64 { 1 } else { channels };
        let depth =
            TexelFormat::from_vulkan_name("D32_SFLOAT").filter(|_| self.ty.depth && is_float);
        let plain = || TexelFormat::of_plain(Texel { scalar, channels });
        self.ty.format.or(depth).or_else(plain).unwrap_or(TexelFormat(0))
    }

    /// An image with a texel for each thread of a dispatch.
    pub fn covering(&self, threads: [u64; 3]) -> Image {
        let kind = self.ty.kind;
        let [x, y, z] =
            threads.map(|count| count.clamp(1, trace_format::MAX_IMAGE_SIDE.into()) as u32);
        let all = threads.into_iter().fold(1, u64::saturating_mul).clamp(256, 1 << 26) as u32;
        let (size, layers) = match kind {
            ImageKind::Buffer => ([all, 1, 1], 1),
            ImageKind::D1 => ([x, 1, 1], 1),
            ImageKind::D1Array => ([x, 1, 1], y),
            ImageKind::D2 => ([x, y, 1], 1),
            ImageKind::D2Array => ([x, y, 1], z),
            ImageKind::D3 => ([x, y, z], 1),
            ImageKind::Cube => ([x.max(y), x.max(y), 1], 6),
            ImageKind::CubeArray => ([x.max(y), x.max(y), 1], z.next_multiple_of(6)),
        };
        let samples = if self.ty.multisampled { 4 } else { 1 };
        Image { layers, samples, ..Image::new(self.format(), kind, size) }
    }

    /// The view through which the variable reaches a part of an image.
    pub fn view(&self, image: Image, part: Part) -> Result<ImageView, String> {
        let (whole, kind) = (part.of(image)?, self.ty.kind);
        let view = ImageView { kind, mips: if self.ty.storage { 1 } else { whole.mips }, ..whole };
        let is_alike = kind.axes() == image.kind.axes()
            && (kind == ImageKind::Buffer) == (image.kind == ImageKind::Buffer);
        if !is_alike || self.ty.multisampled != (image.samples > 1) {
            let [wants, is] = [self.ty.multisampled, image.samples > 1]
                .map(|has_samples| if has_samples { "multisampled " } else { "" });
            return Err(format!(
                "the shader wants a {wants}{}, but it is a {is}{}",
                kind.name(),
                image.kind.name()
            ));
        }
        view.check().map(|()| view)
    }

    /// Refuses a format that the variable cannot use.
    pub fn check(&self, format: TexelFormat) -> Result<(), String> {
        let (name, layout) = (format_name(format), layout(format)?);
        let class = |scalar: Scalar| match scalar {
            Scalar::Float(64) => "doubles",
            Scalar::Float(_) => "floats",
            Scalar::Int(64) => "signed 64-bit integers",
            Scalar::Uint(64) => "unsigned 64-bit integers",
            Scalar::Int(_) => "signed integers",
            _ => "unsigned integers",
        };
        let (wants, has) = (class(self.ty.scalar), class(layout.scalar()));
        match self.ty.format {
            Some(own) if own != format => Err(format!(
                "the shader declares the format {}, so it cannot be {name}",
                format_name(own)
            )),
            None if wants != has => {
                Err(format!("the shader takes it for {wants}, but {name} holds {has}"))
            }
            _ if layout.compression.is_some() && (self.ty.storage || self.ty.kind.axes() == 1) => {
                Err(format!(
                    "{name} is compressed, which only a sampled image of two or three axes can be"
                ))
            }
            _ => Ok(()),
        }
    }
}

fn layout(format: TexelFormat) -> Result<&'static TexelLayout, String> {
    format.layout().ok_or_else(|| "Vulkan has no format for its texels".to_owned())
}

/// One mip or one layer of an image, or both, or all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub mip: Option<u32>,
    pub layer: Option<u32>,
}

impl Part {
    /// Takes `.mips[N]` and `.layers[N]` off the end of a name.
    pub fn split(mut name: &str) -> (&str, Self) {
        let mut part = Self::default();
        while let Some((rest, index)) = name.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            match (rest.rsplit_once('.'), index.parse().ok()) {
                (Some((rest, "mips")), mip @ Some(_)) => (name, part.mip) = (rest, mip),
                (Some((rest, "layers")), layer @ Some(_)) => (name, part.layer) = (rest, layer),
                _ => break,
            }
        }
        (name, part)
    }

    /// That part of the image that a buffer holds; none if it is no image.
    pub(crate) fn view(self, of: &crate::View, place: &str) -> crate::Result<Option<ImageView>> {
        let view = match of.image {
            None if self == Self::default() => return Ok(None),
            None => Err("only an image has mips and layers".to_owned()),
            Some(image) => self.of(image),
        };
        view.map(Some).map_err(|problem| crate::FrontendError::input(place, problem))
    }

    pub fn of(self, image: Image) -> Result<ImageView, String> {
        let range = |index: Option<u32>, count, noun| match index {
            Some(index) if index >= count => {
                Err(format!("it has no {noun} {index}; the last is {}", count - 1))
            }
            Some(index) => Ok((index, 1)),
            None => Ok((0, count)),
        };
        let (first_mip, mips) = range(self.mip, image.mips, "mip")?;
        let (first_layer, layers) = range(self.layer, image.layers, "layer")?;
        Ok(ImageView { first_mip, mips, first_layer, layers, ..ImageView::whole(image) })
    }
}

/// The sides of an image's first mip and then its layers, as `--image` takes them.
pub fn extent(image: &Image) -> Vec<u32> {
    let sides = image.size.into_iter().take(image.kind.axes());
    sides.chain(image.kind.has_layers().then_some(image.layers)).collect()
}

/// Such as `64x64 rgba8, 7 mips`.
pub fn describe(image: &Image) -> String {
    let sides: Vec<_> = extent(image).iter().map(u32::to_string).collect();
    let more = [(image.mips, "mips"), (image.samples, "samples")].into_iter();
    let more =
        more.filter(|(count, _)| *count > 1).map(|(count, noun)| format!(", {count} {noun}"));
    format!("{} {}{}", sides.join("x"), format_name(image.format), more.collect::<String>())
}

/// Says that an image starts as zeros, and which option would fill it.
pub(crate) fn zeros_notice(name: &str, image: &Image, option: &str) -> String {
    format!("nothing fills `{name}`, so it starts as zeros ({}); see {option}", describe(image))
}

/// The texels of a view's first mip, in the order in which files list them.
pub(crate) fn positions(view: ImageView) -> impl Iterator<Item = trace_format::TexelPosition> {
    let [width, height, depth] = view.mip_size(0).map(u64::from);
    let samples = u64::from(view.image.samples);
    (0..samples * width * height * depth * u64::from(view.layers)).map(move |index| {
        let (sample, index) = ((index % samples) as u32, index / samples);
        let (row, slice) = (index / width, index / width / height);
        let at = [index % width, row % height, slice % depth].map(|it| it as u32);
        trace_format::TexelPosition { mip: 0, layer: (slice / depth) as u32, at, sample }
    })
}

/// The offset and the channels of each of those texels.
pub(crate) fn texels(view: ImageView, bytes: &[u8]) -> impl Iterator<Item = (usize, [u64; 4])> {
    let (layout, start) =
        (view.image.format.layout(), view.image.layer_offset(view.first_mip, view.first_layer));
    positions(view).zip(0..).map_while(move |(texel, index)| {
        let layout = layout?;
        let offset = match layout.compression {
            Some(_) => view.texel_offset(texel)?,
            None => start + index * u64::from(layout.bytes),
        } as usize;
        let own = bytes.get(offset..).unwrap_or_default();
        Some((offset, wavedbg_texels::read_texel(layout, own, [texel.at[0], texel.at[1]])))
    })
}
