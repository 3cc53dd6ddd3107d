//! Images: buffers of tightly packed texels, in the layout that `vkCmdCopyBufferToImage` takes.
//!
//! The mips follow each other, the largest first. Within a mip come its layers, then slices, rows and
//! texels, with no gaps. The faces of a cube are six layers: +X, -X, +Y, -Y, +Z and -Z.

use crate::{BufferId, Dispatch, Format, MAX_BUFFER_BYTES, TexelFormat};

/// The most texels along one side of an image. A texel buffer may have more.
pub const MAX_IMAGE_SIDE: u32 = 1 << 16;
/// The most layers of an image.
pub const MAX_IMAGE_LAYERS: u32 = 1 << 14;

/// How a shader addresses the texels of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    /// A texel buffer.
    Buffer,
    /// By x.
    D1,
    /// By x and a layer.
    D1Array,
    /// By x and y.
    D2,
    /// By x, y and a layer.
    D2Array,
    /// By x, y and z.
    D3,
    /// By a direction, or by x, y and a face.
    Cube,
    /// By a direction and a cube, or by x, y and a layer.
    CubeArray,
}

impl ImageKind {
    /// The number of coordinates of a texel within one layer.
    pub fn axes(self) -> usize {
        match self {
            Self::Buffer | Self::D1 | Self::D1Array => 1,
            Self::D2 | Self::D2Array | Self::Cube | Self::CubeArray => 2,
            Self::D3 => 3,
        }
    }

    /// Whether the shader picks a layer, or a cube.
    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array | Self::CubeArray)
    }

    /// Whether its layers are the faces of cubes.
    pub fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }

    /// Whether the whole-number coordinates of a texel end in a layer.
    pub fn has_layers(self) -> bool {
        self.is_array() || self.is_cube()
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Buffer => "texel buffer",
            Self::D1 => "1-D image",
            Self::D1Array => "1-D array image",
            Self::D2 => "2-D image",
            Self::D2Array => "2-D array image",
            Self::D3 => "3-D image",
            Self::Cube => "cube image",
            Self::CubeArray => "cube array image",
        }
    }
}

/// The format and the shape of a whole image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// The format of its texels, as the view reads them.
    pub format: TexelFormat,
    /// Its kind, which that of a view may differ from.
    pub kind: ImageKind,
    /// The texels of its first mip along x, y and z; 1 along an axis that it lacks.
    pub size: [u32; 3],
    /// The number of mips.
    pub mips: u32,
    /// The number of layers, with six for each cube.
    pub layers: u32,
    /// The samples of each texel, which lie side by side. One, unless it is multisampled.
    pub samples: u32,
}

/// One texel of an image or of a view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TexelPosition {
    /// The mip.
    pub mip: u32,
    /// The layer.
    pub layer: u32,
    /// Along x, y and z.
    pub at: [u32; 3],
    /// The sample.
    pub sample: u32,
}

impl Image {
    /// An image with one mip, and one layer or one cube.
    pub fn new(format: TexelFormat, kind: ImageKind, size: [u32; 3]) -> Self {
        Self { format, kind, size, mips: 1, layers: if kind.is_cube() { 6 } else { 1 }, samples: 1 }
    }

    /// The number of mips down to one texel.
    pub fn most_mips(&self) -> u32 {
        self.size.into_iter().fold(1, u32::max).ilog2() + 1
    }

    /// The texels of a mip along x, y and z.
    pub fn mip_size(&self, mip: u32) -> [u32; 3] {
        self.size.map(|side| side.checked_shr(mip).unwrap_or(0).max(side.min(1)))
    }

    /// The bytes from one texel or block to the next along x, y and z, and then from one layer to
    /// the next. All are zero if the format is not known.
    pub fn pitches(&self, mip: u32) -> [u64; 4] {
        let Some(layout) = self.format.layout() else { return [0; 4] };
        let ([width, height, depth], side) = (self.mip_size(mip), layout.block_side());
        let texel = u64::from(layout.bytes) * u64::from(self.samples);
        let row = texel.saturating_mul(width.div_ceil(side).into());
        let slice = row.saturating_mul(height.div_ceil(side).into());
        [texel, row, slice, slice.saturating_mul(depth.into())]
    }

    /// The bytes before a mip.
    pub fn mip_offset(&self, mip: u32) -> u64 {
        let bytes = |mip| self.pitches(mip)[3].saturating_mul(self.layers.into());
        (0..mip.min(32)).map(bytes).fold(0, u64::saturating_add)
    }

    /// The bytes before a layer of a mip.
    pub fn layer_offset(&self, mip: u32, layer: u32) -> u64 {
        self.mip_offset(mip).saturating_add(self.pitches(mip)[3].saturating_mul(layer.into()))
    }

    /// The bytes of all its texels.
    pub fn bytes(&self) -> u64 {
        self.mip_offset(self.mips)
    }

    /// The bytes before a texel, or before its compressed block; none if it has no such texel.
    pub fn texel_offset(&self, texel: TexelPosition) -> Option<u64> {
        let TexelPosition { mip, layer, at: [x, y, z], sample } = texel;
        let (layout, [width, height, depth]) = (self.format.layout()?, self.mip_size(mip));
        let is_inside = mip < self.mips && layer < self.layers && sample < self.samples;
        (is_inside && x < width && y < height && z < depth).then_some(())?;
        let steps = [x / layout.block_side(), y / layout.block_side(), z, layer];
        let terms = steps.into_iter().zip(self.pitches(mip));
        let within = terms.map(|(steps, pitch)| pitch.saturating_mul(steps.into()));
        let start = u64::from(sample) * u64::from(layout.bytes);
        Some(within.chain([self.mip_offset(mip)]).fold(start, u64::saturating_add))
    }

    /// The texel that holds a byte, or the first of its compressed block.
    pub fn texel_at(&self, byte: u64) -> Option<TexelPosition> {
        let layout = self.format.layout()?;
        let mip = (0..self.mips.min(32)).find(|mip| byte < self.mip_offset(mip + 1))?;
        let (byte, [texel, row, slice, layer]) = (byte - self.mip_offset(mip), self.pitches(mip));
        let side = layout.block_side();
        let [x, y, z] = [byte % row / texel, byte % slice / row, byte % layer / slice];
        Some(TexelPosition {
            mip,
            layer: (byte / layer) as u32,
            at: [x as u32 * side, y as u32 * side, z as u32],
            sample: (byte % texel) as u32 / layout.bytes,
        })
    }

    /// What is wrong with its shape, as a clause.
    pub fn check(&self) -> Result<(), String> {
        let Self { kind, size, mips, layers, samples, .. } = *self;
        let is_buffer = kind == ImageKind::Buffer;
        Err(if size[kind.axes()..].iter().any(|&side| side != 1) {
            format!("a {} has {} of the three axes", kind.name(), kind.axes())
        } else if !is_buffer && size.iter().any(|side| !(1..=MAX_IMAGE_SIDE).contains(side)) {
            format!("each side of an image has 1 to {MAX_IMAGE_SIDE} texels")
        } else if !(1..=MAX_IMAGE_LAYERS).contains(&layers) {
            format!("an image has 1 to {MAX_IMAGE_LAYERS} layers")
        } else if kind.is_cube() && (size[0] != size[1] || layers % 6 != 0) {
            "a cube has six square faces".to_owned()
        } else if !kind.is_array() && layers != Self::new(self.format, kind, size).layers {
            format!("a {} is no array, and so cannot have {layers} layers", kind.name())
        } else if !(1..=if is_buffer { 1 } else { self.most_mips() }).contains(&mips) {
            format!("an image of this size has 1 to {} mips", self.most_mips())
        } else if !samples.is_power_of_two() || samples > 64 || (samples > 1 && mips > 1) {
            "a multisampled image has one mip, and 2, 4, 8, 16, 32 or 64 samples".to_owned()
        } else if self.bytes() > MAX_BUFFER_BYTES {
            format!("it would have {} bytes, and the limit is 2 GiB", self.bytes())
        } else {
            return Ok(());
        })
    }
}

/// Some mips and layers of an image. The bytes of its [`crate::View`] are those of the whole image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageView {
    /// The whole image.
    pub image: Image,
    /// How the shader addresses it.
    pub kind: ImageKind,
    /// The image's mip that the shader sees as mip 0.
    pub first_mip: u32,
    /// The number of mips.
    pub mips: u32,
    /// The image's layer that the shader sees as layer 0.
    pub first_layer: u32,
    /// The number of layers.
    pub layers: u32,
    /// What the shader gets for red, green, blue and alpha.
    pub swizzle: [Swizzle; 4],
}

/// What a view gives for one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Swizzle {
    /// The texel's red.
    Red,
    /// The texel's green.
    Green,
    /// The texel's blue.
    Blue,
    /// The texel's alpha.
    Alpha,
    /// Zero.
    Zero,
    /// One.
    One,
}

impl Swizzle {
    /// Each channel as itself.
    pub const IDENTITY: [Self; 4] = [Self::Red, Self::Green, Self::Blue, Self::Alpha];
}

impl ImageView {
    /// All of an image.
    pub fn whole(image: Image) -> Self {
        let Image { kind, mips, layers, .. } = image;
        Self { image, kind, first_mip: 0, mips, first_layer: 0, layers, swizzle: Swizzle::IDENTITY }
    }

    /// The texels of one of its mips along x, y and z.
    pub fn mip_size(&self, mip: u32) -> [u32; 3] {
        self.image.mip_size(self.first_mip.saturating_add(mip))
    }

    /// The bytes of the image before a texel of the view; none if the view has no such texel.
    pub fn texel_offset(&self, texel: TexelPosition) -> Option<u64> {
        (texel.mip < self.mips && texel.layer < self.layers).then_some(())?;
        let mip = self.first_mip.checked_add(texel.mip)?;
        let layer = self.first_layer.checked_add(texel.layer)?;
        self.image.texel_offset(TexelPosition { mip, layer, ..texel })
    }

    /// The texel of the view that holds a byte of the image.
    pub fn texel_at(&self, byte: u64) -> Option<TexelPosition> {
        let texel = self.image.texel_at(byte)?;
        let mip = texel.mip.checked_sub(self.first_mip).filter(|&mip| mip < self.mips)?;
        let layer = texel.layer.checked_sub(self.first_layer).filter(|&it| it < self.layers)?;
        Some(TexelPosition { mip, layer, ..texel })
    }

    /// A texel's coordinates as a shader gives them, such as `[3,4]`, or `.mips[1][3,4]`.
    pub fn subscript(&self, texel: TexelPosition) -> String {
        let layer = self.kind.has_layers().then_some(texel.layer);
        let sample = (self.image.samples > 1).then_some(texel.sample);
        let all = texel.at.into_iter().take(self.kind.axes()).chain(layer).chain(sample);
        let all: Vec<_> = all.map(|coordinate| (coordinate as i32).to_string()).collect();
        let mip =
            if texel.mip == 0 { String::new() } else { format!(".mips[{}]", texel.mip as i32) };
        format!("{mip}[{}]", all.join(","))
    }

    /// The same for the channel that holds a byte of the image, such as `[3,4].y`.
    pub fn path_at(&self, byte: u64) -> Option<String> {
        let (texel, layout) = (self.texel_at(byte)?, self.image.format.layout()?);
        let within = (byte - self.texel_offset(texel)?) as u32;
        let channel = (0..layout.channel_count()).find(|&it| layout.channel_byte(it) == within);
        Some(self.subscript(texel) + channel.map_or("", |channel| layout.channel_name(channel)))
    }

    /// What is wrong with its shape, as a clause.
    pub fn check(&self) -> Result<(), String> {
        let (image, kind) = (self.image, self.kind);
        image.check()?;
        let is_within =
            |first: u32, count: u32, all| count > 0 && first.saturating_add(count) <= all;
        if !is_within(self.first_mip, self.mips, image.mips)
            || !is_within(self.first_layer, self.layers, image.layers)
        {
            return Err("a view has mips or layers that its image lacks".to_owned());
        }
        Image { kind, layers: self.layers, mips: self.mips, ..image }.check()
    }
}

impl Dispatch {
    /// The image that a buffer holds from its first byte on, if one is bound.
    pub fn image(&self, buffer: BufferId) -> Option<Image> {
        let mut views = self.bindings.iter().flat_map(|binding| &binding.views);
        views.find_map(|view| match view.format {
            Format::Image(own) if view.buffer == buffer && view.offset == 0 => Some(own.image),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mips_hold_layers_and_compressed_rows_round_up_to_blocks() {
        let of = |name| Image {
            mips: 3,
            layers: 2,
            ..Image::new(
                TexelFormat::from_vulkan_name(name).unwrap(),
                ImageKind::D2Array,
                [10, 6, 1],
            )
        };
        let (plain, blocks) = (of("R8G8B8A8_UNORM"), of("BC1_RGB_UNORM_BLOCK"));
        assert_eq!(plain.bytes(), 4 * 2 * (10 * 6 + 5 * 3 + 2));
        assert_eq!(blocks.bytes(), 8 * 2 * (3 * 2 + 2 + 1));
        let texel = TexelPosition { mip: 1, layer: 1, at: [4, 2, 0], sample: 0 };
        assert_eq!(plain.texel_offset(texel), Some(4 * (120 + 15 + 14)));
        assert_eq!(plain.texel_at(4 * (120 + 15 + 14) + 3), Some(texel));
        assert_eq!(blocks.texel_offset(texel), Some(8 * (12 + 2 + 1)));
        assert_eq!(plain.texel_offset(TexelPosition { at: [5, 2, 0], ..texel }), None);
    }
}
