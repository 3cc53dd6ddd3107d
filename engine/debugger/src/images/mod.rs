//! Images. An event holds only the shader's operands, so its texels, bytes and weights are worked out
//! here, by the same formulas that the emulator runs.
//!
//! In memory a channel is a [`Spot`] of raw bits, and so searches for stores work as for any buffer.

mod contents;
mod events;

use trace_format::{ImageView, Leaf, Scalar, TexelLayout, TexelPosition, View};
use wavedbg_texels::Pieces;

pub use events::{Access, Tap};

use crate::links::Spot;

/// A view that is an image of a known format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Picture {
    pub bytes: View,
    pub image: ImageView,
    pub layout: &'static TexelLayout,
}

impl Picture {
    pub fn of(bytes: View) -> Option<Self> {
        Self::with(bytes, bytes.format.image()?)
    }

    fn with(bytes: View, image: ImageView) -> Option<Self> {
        Some(Self { bytes, image, layout: image.image.format.layout()? })
    }

    /// With all the mips and layers of its image.
    pub fn whole(self) -> Self {
        Self { image: ImageView::whole(self.image.image), ..self }
    }

    /// The bytes of the allocation before a texel, or before its block.
    pub fn offset(self, texel: TexelPosition) -> Option<u32> {
        let within = u32::try_from(self.image.texel_offset(texel)?).ok()?;
        (within.checked_add(self.layout.bytes)? <= self.bytes.len)
            .then_some(self.bytes.offset + within)
    }

    /// The bits of a channel within its texel: its own bytes, or else the piece that holds it.
    pub fn leaf(self, channel: usize) -> Leaf {
        let piece = Pieces::of(self.layout).bytes;
        match self.layout.channels[channel].filter(|_| self.layout.exponent.is_none()) {
            Some(field) if matches!(field.bits, 8 | 16 | 32 | 64) && field.shift % 8 == 0 => {
                Leaf { scalar: Scalar::Uint(field.bits as u8), offset: field.shift / 8 }
            }
            _ => {
                let offset = Pieces::holding(self.layout, channel).start as u32 * piece;
                Leaf { scalar: Scalar::Uint(8 * piece as u8), offset }
            }
        }
    }

    pub fn spot(self, texel: TexelPosition, channel: usize) -> Option<Spot> {
        let leaf = self.leaf(channel);
        let leaf = Leaf { offset: self.offset(texel)? + leaf.offset, ..leaf };
        Some(Spot { allocation: self.bytes.allocation, leaf })
    }

    fn counts(self, mip: u32) -> [u64; 5] {
        let [width, height, depth] = self.image.mip_size(mip);
        [self.image.image.samples, width, height, depth, self.image.layers].map(u64::from)
    }

    fn texels_before(self, mip: u32) -> u64 {
        (0..mip).map(|mip| self.counts(mip).iter().product::<u64>()).sum()
    }

    /// The channels of all the texels before a mip.
    pub fn first_of(self, mip: u32) -> u64 {
        self.texels_before(mip) * self.layout.channel_count() as u64
    }

    /// The channels of all its texels.
    pub fn len(self) -> u64 {
        self.first_of(self.image.mips)
    }

    /// The texel and the channel with this index among all.
    pub fn nth(self, index: u64) -> Option<(TexelPosition, usize)> {
        let channels = self.layout.channel_count() as u64;
        let mip =
            (0..self.image.mips).find(|mip| index / channels < self.texels_before(mip + 1))?;
        let mut rest = index / channels - self.texels_before(mip);
        let [sample, x, y, z, layer] = self.counts(mip).map(|count| {
            let own = rest % count;
            rest /= count;
            own as u32
        });
        Some((TexelPosition { mip, layer, at: [x, y, z], sample }, (index % channels) as usize))
    }

    /// The index of a texel's first channel among all.
    pub fn index_of(self, texel: TexelPosition) -> u64 {
        let [x, y, z] = texel.at;
        let digits = [texel.sample, x, y, z, texel.layer].into_iter().zip(self.counts(texel.mip));
        let own = digits.rev().fold(0, |all, (digit, count)| all * count + u64::from(digit));
        (self.texels_before(texel.mip) + own) * self.layout.channel_count() as u64
    }

    /// The index of the channel that starts in this byte of the allocation.
    pub fn index_at(self, byte: u32) -> Option<u64> {
        let texel = self.image.texel_at(byte.checked_sub(self.bytes.offset)?.into())?;
        let (within, count) = (byte - self.offset(texel)?, self.layout.channel_count());
        let channel = (0..count).find(|&it| self.layout.channel_byte(it) == within).unwrap_or(0);
        Some(self.index_of(texel) + channel as u64)
    }

    /// Such as `[3,4].x`.
    pub fn path(self, texel: TexelPosition, channel: usize) -> String {
        self.image.subscript(texel) + self.layout.channel_name(channel)
    }

    /// Such as `2-D image of 8x8 rgba8`.
    pub fn type_name(self) -> String {
        let sides = self.image.mip_size(0).into_iter().take(self.image.kind.axes());
        let sides = sides.chain(self.image.kind.has_layers().then_some(self.image.layers));
        let sides: Vec<_> = sides.map(|side| side.to_string()).collect();
        let format = wavedbg_texels::format_name(self.image.image.format);
        format!("{} of {} {format}", self.image.kind.name(), sides.join("x"))
    }
}
