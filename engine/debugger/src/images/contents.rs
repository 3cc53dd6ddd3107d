//! What the texels of an image hold as of a step.

use std::ops::Range;

use trace_format::{Leaf, Place, Scalar, TexelPosition};
use wavedbg_texels::{Pieces, read_texel};

use super::Picture;
use crate::{Cell, MemoryCell, Recording, Step};

/// The channels of one texel as a shader sees them, and the latest store to it.
pub type Texel = ([Cell; 4], Option<Place>);

impl Picture {
    /// The pieces of a texel, as scalars of the allocation.
    pub(super) fn pieces(self, texel: TexelPosition) -> impl Iterator<Item = Leaf> {
        let (Pieces { bytes, count }, start) = (Pieces::of(self.layout), self.offset(texel));
        (0..count as u32).filter_map(move |at| {
            Some(Leaf { scalar: Scalar::Uint(8 * bytes as u8), offset: start? + at * bytes })
        })
    }

    /// A channel is missing for the same reason as a piece that it is made from.
    pub(crate) fn decoded(self, texel: TexelPosition, read: impl FnMut(Leaf) -> Cell) -> [Cell; 4] {
        let pieces: Vec<Cell> = self.pieces(texel).map(read).collect();
        let width = Pieces::of(self.layout).bytes as usize;
        let bytes = pieces
            .iter()
            .flat_map(|it| it.bits().unwrap_or(0).to_le_bytes().into_iter().take(width));
        let channels =
            read_texel(self.layout, &bytes.collect::<Vec<_>>(), [texel.at[0], texel.at[1]]);
        std::array::from_fn(|channel| match pieces.get(Pieces::holding(self.layout, channel)) {
            Some(own) => {
                *own.iter().find(|it| it.bits().is_none()).unwrap_or(&Cell::Bits(channels[channel]))
            }
            None => Cell::Undefined,
        })
    }

    /// A texel of these contents of the allocation.
    pub(crate) fn held_by(self, contents: &[u8], texel: TexelPosition) -> [Cell; 4] {
        let read = |leaf: Leaf| leaf.scalar.read(contents, leaf.offset as usize);
        self.decoded(texel, |leaf| read(leaf).map_or(Cell::NotRecorded, Cell::Bits))
    }
}

impl Recording {
    /// As [`Self::read_memory`]. A texel that the view lacks is undefined.
    pub(crate) fn read_texels(
        &self,
        at: Option<Step>,
        picture: Picture,
        texels: &[TexelPosition],
    ) -> Vec<Texel> {
        let leaves: Vec<Leaf> = texels.iter().flat_map(|&texel| picture.pieces(texel)).collect();
        let mut pieces = self.read_memory(at, picture.bytes.allocation, &leaves).into_iter();
        let texel = |&texel: &TexelPosition| {
            let mut writer = None;
            let channels = picture.decoded(texel, |_| {
                let (cell, own) = pieces.next().unwrap_or((Cell::NotRecorded, None));
                writer = writer.or(own);
                cell
            });
            (channels, writer)
        };
        texels.iter().map(texel).collect()
    }

    /// As [`Self::memory_cells`], with a cell for each channel.
    pub(crate) fn texel_cells(
        &self,
        at: Option<Step>,
        (prefix, picture): (&str, Picture),
        range: Range<u64>,
    ) -> Vec<MemoryCell> {
        let (texels, channels): (Vec<_>, Vec<_>) =
            range.map_while(|index| picture.nth(index)).unzip();
        let (allocation, now) = (picture.bytes.allocation, self.read_texels(at, picture, &texels));
        let expected = self.expected(allocation);
        let cell = |((&texel, channel), (now, writer)): ((_, usize), Texel)| {
            let last = |leaf| self.final_value(allocation, leaf).unwrap_or(Cell::NotRecorded);
            let byte = picture.offset(texel).map(|at| at + picture.layout.channel_byte(channel));
            MemoryCell {
                name: format!("{prefix}{}", picture.path(texel, channel)),
                scalar: picture.layout.scalar(),
                now: now[channel],
                writer,
                last: Some(picture.decoded(texel, last)[channel])
                    .filter(|it| *it != Cell::NotRecorded),
                expected: expected
                    .and_then(|it| picture.held_by(&it.contents, texel)[channel].bits()),
                wrong: expected
                    .zip(byte)
                    .is_some_and(|(it, byte)| it.wrong.binary_search(&byte).is_ok()),
            }
        };
        texels.iter().zip(channels).zip(now).map(cell).collect()
    }
}
