//! Vulkan's formats of texels. A format's name spells its layout, so the names are the only table.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use crate::{Scalar, Texel};

/// A `VkFormat`, by its number. Any number may stand in a trace, and only some have a layout here.
///
/// A view has one aspect or plane, so no format has both depth and stencil, or several planes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TexelFormat(pub u32);

/// How the bits of a format are laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TexelLayout {
    /// Vulkan's name, without `VK_FORMAT_`.
    pub name: String,
    /// The bytes of a texel, or of a compressed block of 4 by 4 texels.
    pub bytes: u32,
    /// What the bits of a channel mean.
    pub numeric: Numeric,
    /// Where red, green, blue and alpha lie. Depth and stencil count as red. For a compressed format
    /// they say only which channels it has.
    pub channels: [Option<BitField>; 4],
    /// The five bits of an exponent that all channels share.
    pub exponent: Option<BitField>,
    /// For BC1 to BC7, that digit.
    pub compression: Option<u8>,
    /// Whether it holds depth.
    pub depth: bool,
}

/// Some bits of a texel, which is one little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    /// The lowest.
    pub shift: u32,
    /// How many.
    pub bits: u32,
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    /// A fraction from 0 to 1.
    Unorm,
    /// A fraction from -1 to 1.
    Snorm,
    /// An unsigned integer that the shader sees as a float.
    Uscaled,
    /// A signed integer that the shader sees as a float.
    Sscaled,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float without a sign.
    Ufloat,
    /// An IEEE float.
    Sfloat,
    /// As `Unorm`, with the sRGB curve on all channels but alpha.
    Srgb,
}

const INTEGERS: &str = "UNORM SNORM USCALED SSCALED UINT SINT";

/// Runs of numbers: the first, then each of the shapes with each of the endings.
const RUNS: &[(u32, &str, &[&str], &str)] = &[
    (1, "R4G4", &["UNORM"], "_PACK8"),
    (2, "R4G4B4A4 B4G4R4A4 R5G6B5 B5G6R5 R5G5B5A1 B5G5R5A1 A1R5G5B5", &["UNORM"], "_PACK16"),
    (9, "R8 R8G8 R8G8B8 B8G8R8 R8G8B8A8 B8G8R8A8", &[INTEGERS, "SRGB"], ""),
    (51, "A8B8G8R8", &[INTEGERS, "SRGB"], "_PACK32"),
    (58, "A2R10G10B10 A2B10G10R10", &[INTEGERS], "_PACK32"),
    (70, "R16 R16G16 R16G16B16 R16G16B16A16", &[INTEGERS, "SFLOAT"], ""),
    (98, "R32 R32G32 R32G32B32 R32G32B32A32", &["UINT SINT SFLOAT"], ""),
    (110, "R64 R64G64 R64G64B64 R64G64B64A64", &["UINT SINT SFLOAT"], ""),
    (122, "B10G11R11 E5B9G9R9", &["UFLOAT"], "_PACK32"),
    (124, "D16", &["UNORM"], ""),
    (125, "X8_D24", &["UNORM"], "_PACK32"),
    (126, "D32", &["SFLOAT"], ""),
    (127, "S8", &["UINT"], ""),
    (131, "BC1_RGB BC1_RGBA BC2 BC3", &["UNORM SRGB"], "_BLOCK"),
    (139, "BC4 BC5", &["UNORM SNORM"], "_BLOCK"),
    (143, "BC6H", &["UFLOAT SFLOAT"], "_BLOCK"),
    (145, "BC7", &["UNORM SRGB"], "_BLOCK"),
    (1_000_156_007, "R10X6", &["UNORM"], "_PACK16"),
    (1_000_156_008, "R10X6G10X6", &["UNORM"], "_2PACK16"),
    (1_000_156_009, "R10X6G10X6B10X6A10X6", &["UNORM"], "_4PACK16"),
    (1_000_156_017, "R12X4", &["UNORM"], "_PACK16"),
    (1_000_156_018, "R12X4G12X4", &["UNORM"], "_2PACK16"),
    (1_000_156_019, "R12X4G12X4B12X4A12X4", &["UNORM"], "_4PACK16"),
    (1_000_340_000, "A4R4G4B4 A4B4G4R4", &["UNORM"], "_PACK16"),
    (1_000_470_000, "A1B5G5R5", &["UNORM"], "_PACK16"),
    (1_000_470_001, "A8", &["UNORM"], ""),
];

static LAYOUTS: LazyLock<BTreeMap<TexelFormat, TexelLayout>> = LazyLock::new(|| {
    let run = |&(first, shapes, numerics, end): &(u32, &'static str, &'static [&str], _)| {
        let layouts = shapes.split(' ').flat_map(move |shape| {
            let numerics = numerics.iter().flat_map(|words| words.split(' '));
            numerics.map(move |numeric| TexelLayout::parse(shape, numeric, end))
        });
        (first..).map(TexelFormat).zip(layouts)
    };
    RUNS.iter().flat_map(run).collect()
});

impl TexelFormat {
    /// Every format that has a layout.
    pub fn all() -> impl Iterator<Item = Self> {
        LAYOUTS.keys().copied()
    }

    /// None for a format that this release does not know.
    pub fn layout(self) -> Option<&'static TexelLayout> {
        LAYOUTS.get(&self)
    }

    /// The format that Vulkan calls this, such as `R8G8B8A8_UNORM`, in either case.
    pub fn from_vulkan_name(name: &str) -> Option<Self> {
        let found = LAYOUTS.iter().find(|(_, layout)| layout.name.eq_ignore_ascii_case(name));
        found.map(|(format, _)| *format)
    }

    /// The format whose channels are these plain numbers, if Vulkan has one.
    pub fn of_plain(texel: Texel) -> Option<Self> {
        Self::all().find(|format| format.plain() == Some(texel))
    }

    /// Its channels, if they are plain numbers of one type in the order red, green, blue, alpha.
    pub fn plain(self) -> Option<Texel> {
        let layout = self.layout().filter(|layout| layout.compression.is_none())?;
        let bits = layout.channels[0]?.bits;
        let scalar = match layout.numeric {
            Numeric::Uint => Scalar::Uint(bits as u8),
            Numeric::Sint => Scalar::Int(bits as u8),
            Numeric::Sfloat => Scalar::Float(bits as u8),
            _ => return None,
        };
        let mut fields = layout.channels.iter().flatten().zip(0..);
        let in_order = fields.all(|(field, at)| *field == BitField { shift: at * bits, bits });
        in_order.then_some(Texel { scalar, channels: layout.channel_count() as u8 })
    }
}

/// Vulkan's name.
impl fmt::Debug for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.layout() {
            Some(layout) => f.write_str(&layout.name),
            None => write!(f, "VkFormat {}", self.0),
        }
    }
}

impl TexelLayout {
    /// The texels along each side of a block: 4 if it is compressed, else 1.
    pub fn block_side(&self) -> u32 {
        if self.compression.is_some() { 4 } else { 1 }
    }

    /// The number of channels up to the last one that it has.
    pub fn channel_count(&self) -> usize {
        self.channels.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    /// The byte of a texel in which a channel starts.
    pub fn channel_byte(&self, channel: usize) -> u32 {
        self.channels[channel].map_or(0, |field| field.shift / 8)
    }

    /// How a shader picks a channel of a texel, such as `.x`; nothing if it has only one.
    pub fn channel_name(&self, channel: usize) -> &'static str {
        if self.channel_count() == 1 { "" } else { [".x", ".y", ".z", ".w"][channel] }
    }

    /// The type in which a shader sees a channel.
    pub fn scalar(&self) -> Scalar {
        let is_wide = self.channels[0].is_some_and(|red| red.bits == 64);
        let bits = if is_wide { 64 } else { 32 };
        match self.numeric {
            Numeric::Uint => Scalar::Uint(bits),
            Numeric::Sint => Scalar::Int(bits),
            _ => Scalar::Float(bits),
        }
    }

    fn parse(shape: &str, numeric: &str, end: &str) -> Self {
        let mut layout = Self {
            name: format!("{shape}_{numeric}{end}"),
            bytes: 0,
            numeric: match numeric {
                "UNORM" => Numeric::Unorm,
                "SNORM" => Numeric::Snorm,
                "USCALED" => Numeric::Uscaled,
                "SSCALED" => Numeric::Sscaled,
                "UINT" => Numeric::Uint,
                "SINT" => Numeric::Sint,
                "UFLOAT" => Numeric::Ufloat,
                "SFLOAT" => Numeric::Sfloat,
                _ => Numeric::Srgb,
            },
            channels: [None; 4],
            exponent: None,
            compression: shape.strip_prefix("BC").map(|rest| rest.as_bytes()[0] - b'0'),
            depth: shape.contains('D'),
        };
        if let Some(digit) = layout.compression {
            let count = match shape {
                "BC4" => 1,
                "BC5" => 2,
                "BC6H" | "BC1_RGB" => 3,
                _ => 4,
            };
            layout.channels[..count].fill(Some(BitField { shift: 0, bits: 0 }));
            layout.bytes = if matches!(digit, 1 | 4) { 8 } else { 16 };
            return layout;
        }
        let widths = shape.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        let letters = shape.chars().filter(char::is_ascii_alphabetic);
        let mut fields: Vec<(char, u32)> = letters.zip(widths).collect();
        // Within a packed word the first channel has the highest bits.
        match end {
            "" => {}
            "_2PACK16" | "_4PACK16" => fields.chunks_mut(2).for_each(<[_]>::reverse),
            _ => fields.reverse(),
        }
        let mut shift = 0;
        for (letter, bits) in fields {
            let field = Some(BitField { shift, bits });
            match letter {
                'R' | 'D' | 'S' => layout.channels[0] = field,
                'G' => layout.channels[1] = field,
                'B' => layout.channels[2] = field,
                'A' => layout.channels[3] = field,
                'E' => layout.exponent = field,
                _ => {}
            }
            shift += bits;
        }
        layout.bytes = shift / 8;
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_have_the_numbers_and_the_bits_of_the_vulkan_specification() {
        let cases = [
            (4, "R5G6B5_UNORM_PACK16", 2, [Some(11), Some(5), Some(0), None]),
            (37, "R8G8B8A8_UNORM", 4, [Some(0), Some(8), Some(16), Some(24)]),
            (50, "B8G8R8A8_SRGB", 4, [Some(16), Some(8), Some(0), Some(24)]),
            (64, "A2B10G10R10_UNORM_PACK32", 4, [Some(0), Some(10), Some(20), Some(30)]),
            (97, "R16G16B16A16_SFLOAT", 8, [Some(0), Some(16), Some(32), Some(48)]),
            (106, "R32G32B32_SFLOAT", 12, [Some(0), Some(32), Some(64), None]),
            (122, "B10G11R11_UFLOAT_PACK32", 4, [Some(0), Some(11), Some(22), None]),
            (125, "X8_D24_UNORM_PACK32", 4, [Some(0), None, None, None]),
            (142, "BC5_SNORM_BLOCK", 16, [Some(0), Some(0), None, None]),
            (1_000_156_008, "R10X6G10X6_UNORM_2PACK16", 4, [Some(6), Some(22), None, None]),
        ];
        for (number, name, bytes, shifts) in cases {
            let layout = TexelFormat(number).layout().unwrap();
            let own = layout.channels.map(|field| field.map(|field| field.shift));
            assert_eq!((layout.name.as_str(), layout.bytes, own), (name, bytes, shifts));
        }
    }
}
