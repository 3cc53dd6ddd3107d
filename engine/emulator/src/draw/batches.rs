//! Packs the quads of a tile into waves, and the waves into batches.
//!
//! No two lanes of a batch store to one pixel, so a batch tests and blends all its pixels at once.

use spirv::ExecutionMode;
use trace_format::{
    Compare, DEPTH_SLOT, DepthTest, Fill, Fragment, GROUP_VERTICES, Group, TILE, TexelLayout,
    TexelPosition,
};
use wavedbg_texels::{read_texel, write_texel};

use super::Drawing;
use super::raster::{Coverage, cover};
use super::triangles::Triangle;
use crate::mask::Mask;

/// Those of a tile, and the most of a batch.
const QUADS: usize = (TILE * TILE / 4) as usize;

/// The threads that the machine runs together.
#[derive(Clone)]
pub struct Batch {
    pub group: Group,
    /// One for each four slots; none for vertices.
    pub(super) quads: Vec<Quad>,
    /// The slots that have a thread, and those of them that start as helpers.
    pub present: Mask,
    pub helpers: Mask,
}

#[derive(Clone, Copy)]
pub(super) struct Quad {
    /// Its first pixel.
    pub x: u32,
    pub y: u32,
    /// The position of its triangle among those that are drawn.
    pub triangle: u32,
}

impl Batch {
    fn new(group: Group) -> Self {
        Self { group, quads: Vec::new(), present: Mask::EMPTY, helpers: Mask::EMPTY }
    }
}

impl Drawing<'_> {
    /// Those of a group of the dispatch, in the order in which they run.
    pub fn batches(&self, group: Group) -> Vec<Batch> {
        let [x, y, _] = group.coordinates();
        if !self.has_pixels() {
            let count = (self.draw.vertex_count - x * GROUP_VERTICES).min(GROUP_VERTICES);
            return vec![Batch { present: Mask::of(0..count as usize), ..Batch::new(group) }];
        }
        let corner = [x * TILE, y * TILE];
        let [width, height] = [0, 1].map(|axis| (self.draw.size[axis] - corner[axis]).min(TILE));
        let inside: Coverage =
            std::array::from_fn(
                |y| if y < height as usize { u16::MAX >> (TILE - width) } else { 0 },
            );
        let bin = self.triangles.in_tile(group.index(self.dispatch.groups).unwrap_or(u64::MAX));
        let mut depths = (!bin.is_empty()).then(|| EarlyTest::new(self, corner)).flatten();
        let mut packer = Packer::new(group, self.fill, self.wave_size / 4);
        for &index in bin {
            let triangle = &self.triangles.all[index as usize];
            let mut add = |covered: Coverage| {
                let mut covered = std::array::from_fn(|y| covered[y] & inside[y]);
                depths.iter_mut().for_each(|test| test.apply(triangle, &mut covered));
                packer.add(index, corner, &covered);
            };
            let polygon = self.triangles.polygon(triangle);
            let pieces = polygon.windows(2).skip(1);
            let pieces = pieces.map(|pair| cover([polygon[0], pair[0], pair[1]], corner));
            match self.fill {
                Fill::Split => pieces.for_each(add),
                _ => {
                    add(pieces
                        .fold(Coverage::default(), |a, b| std::array::from_fn(|y| a[y] | b[y])))
                }
            }
        }
        packer.batches
    }

    /// The index of the thread in a slot.
    pub fn thread(&self, batch: &Batch, slot: usize) -> u32 {
        let Some(quad) = batch.quads.get(slot / 4) else { return slot as u32 };
        let (lane, triangle) = (slot as u32 % 4, self.triangles.all[quad.triangle as usize].number);
        Fragment { x: quad.x + lane % 2, y: quad.y + lane / 2, triangle }.thread()
    }
}

struct Packer {
    tile: Group,
    fill: Fill,
    /// The quads of a full wave.
    width: usize,
    batches: Vec<Batch>,
    /// The pixels that the last batch covers, by quad.
    taken: [u8; QUADS],
}

impl Packer {
    fn new(tile: Group, fill: Fill, width: usize) -> Self {
        Self { tile, fill, width, batches: Vec::new(), taken: [0; QUADS] }
    }

    /// Quads come in Z order, so that a full wave is a square or two, as on a device.
    fn add(&mut self, triangle: u32, corner: [u32; 2], covered: &Coverage) {
        if *covered == Coverage::default() {
            return;
        }
        let mut begins_wave = self.fill != Fill::Mixed;
        for place in 0..QUADS {
            let even_bits = |bits: usize| bits & 1 | bits >> 1 & 2 | bits >> 2 & 4;
            let (x, y) = (2 * even_bits(place), 2 * even_bits(place >> 1));
            let lanes = (covered[y] >> x & 3 | (covered[y + 1] >> x & 3) << 2) as u8;
            if lanes != 0 {
                let quad = Quad { x: corner[0] + x as u32, y: corner[1] + y as u32, triangle };
                self.push(quad, place, lanes, std::mem::take(&mut begins_wave));
            }
        }
    }

    fn push(&mut self, quad: Quad, place: usize, lanes: u8, begins_wave: bool) {
        let used = self.batches.last().map_or(QUADS, |batch| batch.quads.len());
        let is_half = self.fill == Fill::HalfEmpty && used & (self.width - 1) == self.width / 2;
        let mut at = if begins_wave || is_half { used.next_multiple_of(self.width) } else { used };
        if at == QUADS || self.taken[place] & lanes != 0 {
            let [x, y, _] = self.tile.coordinates();
            let after =
                |last: &Batch| last.group.coordinates()[2] + used.div_ceil(self.width) as u32;
            let mut batch =
                Batch::new(Group::Workgroup([x, y, self.batches.last().map_or(0, after)]));
            batch.quads.reserve(QUADS);
            self.batches.push(batch);
            (at, self.taken) = (0, [0; QUADS]);
        }
        self.taken[place] |= lanes;
        let batch = self.batches.last_mut().expect("the first quad began a batch");
        // Slots without a thread have the pixels of this quad, which keeps their inputs in range.
        batch.quads.resize(at + 1, quad);
        let (chunk, shift) = (at / 4, at % 4 * 4);
        batch.present.add(chunk, 0xf << shift);
        batch.helpers.add(chunk, u16::from(!lanes & 0xf) << shift);
    }
}

/// The depths of a tile, for a shader that asks for its tests to come first. A pixel that fails is
/// not covered. The shader's program stores the depths that pass.
struct EarlyTest {
    test: DepthTest,
    layout: &'static TexelLayout,
    corner: [u32; 2],
    depths: Vec<f32>,
}

impl EarlyTest {
    fn new(drawing: &Drawing<'_>, corner: [u32; 2]) -> Option<Self> {
        let (test, plan) = (drawing.draw.depth?, drawing.plan);
        plan.entry.mode(&plan.module, ExecutionMode::EarlyFragmentTests)?;
        let view = drawing.dispatch.attachment(DEPTH_SLOT)?;
        let (layout, (bytes, _)) =
            view.image.format.layout().zip(drawing.dispatch.bytes_at(DEPTH_SLOT))?;
        let depth = |index: u32| {
            let at = [corner[0] + index % TILE, corner[1] + index / TILE, 0];
            let offset = view.texel_offset(TexelPosition { mip: 0, layer: 0, at, sample: 0 });
            let own = offset.and_then(|offset| bytes.get(offset as usize..)).unwrap_or_default();
            f32::from_bits(read_texel(layout, own, [0; 2])[0] as u32)
        };
        Some(Self { test, layout, corner, depths: (0..TILE * TILE).map(depth).collect() })
    }

    fn apply(&mut self, triangle: &Triangle, covered: &mut Coverage) {
        for (index, old) in (0..).zip(&mut self.depths) {
            let (x, y) = (index % TILE, index / TILE);
            if covered[y as usize] >> x & 1 == 0 {
                continue;
            }
            let exact = triangle.depth(triangle.shares_at(self.corner[0] + x, self.corner[1] + y));
            let mut bytes = [0; 4];
            let texel = &mut bytes[..self.layout.bytes as usize];
            write_texel(self.layout, [exact.clamp(0.0, 1.0).to_bits().into(), 0, 0, 0], texel);
            let new = f32::from_bits(read_texel(self.layout, texel, [0; 2])[0] as u32);
            let passes = match self.test.compare {
                Compare::Never => false,
                Compare::Less => new < *old,
                Compare::Equal => new == *old,
                Compare::LessOrEqual => new <= *old,
                Compare::Greater => new > *old,
                Compare::NotEqual => new != *old,
                Compare::GreaterOrEqual => new >= *old,
                Compare::Always => true,
            };
            match passes {
                true if self.test.writes => *old = new,
                true => {}
                false => covered[y as usize] &= !(1 << x),
            }
        }
    }
}
