//! The texels that one event reaches in each lane.

use trace_format::{
    ImageOp, Lane, MemoryId, Number, Role, Sampler, Scalar, SiteKind, Space, Swizzle, TexelPosition,
};
use wavedbg_texels::{Descriptors, Operands, Plain, step, write_texel};

use super::Picture;
use crate::links::Spot;
use crate::{Cell, Row, Step};

/// How far a device's sample may lie from the exact one, in texels and in mips. Vulkan asks for
/// four bits of each.
const PRECISION: f32 = 1.0 / 16.0;
/// How far off a level of detail may be that a device makes from gradients, which it may estimate.
const ESTIMATE: f32 = 1.5;

/// One lane's access to an image.
#[derive(Clone)]
pub struct Access {
    pub lane: Lane,
    pub memory: MemoryId,
    pub element: usize,
    /// None if the descriptor holds no image.
    pub picture: Option<Picture>,
    pub sampler: Option<Sampler>,
    /// None if the trace lacks one of them.
    operands: Option<Operands<Plain>>,
}

/// One texel of a sample or a gather.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    /// None for the border colour.
    pub texel: Option<TexelPosition>,
    /// Its weight; none in a gather.
    pub weight: Option<f32>,
}

impl Access {
    /// The texel of a read, a write or an atomic, whether or not the image has it.
    pub fn texel(&self) -> Option<TexelPosition> {
        let operands =
            self.operands.as_ref().filter(|it| matches!(it.op, ImageOp::Read | ImageOp::Write))?;
        Some(Descriptors::one(&self.picture.as_ref()?.image)?.addressed(operands).position())
    }

    /// The texels that count towards a sample, each once; or those of a gather, in its order.
    pub fn taps(&self) -> Option<Vec<Tap>> {
        let (picture, operands) = self.picture.as_ref().zip(self.operands.as_ref())?;
        let footprint =
            Descriptors::one(&picture.image)?.footprint(self.sampler.as_ref()?, operands);
        let texel = |at: usize| {
            let tap = footprint.taps[at];
            (tap.is_border.0 == 0).then(|| tap.place.position())
        };
        if let ImageOp::Gather { .. } = operands.op {
            return Some(
                footprint.gathered().map(|at| Tap { texel: texel(at), weight: None }).to_vec(),
            );
        }
        let mut taps = Vec::<Tap>::new();
        let weights = footprint.weights().into_iter().map(|weight| f32::from_bits(weight.0));
        for (at, weight) in weights.enumerate().filter(|(_, weight)| *weight != 0.0) {
            match taps.iter_mut().find(|known| known.texel == texel(at)) {
                Some(known) => known.weight = known.weight.map(|sum| sum + weight),
                None => taps.push(Tap { texel: texel(at), weight: Some(weight) }),
            }
        }
        Some(taps)
    }

    /// The bytes of the view before its texel, or before the first that it samples.
    pub fn offset(&self) -> Option<u32> {
        let first = || self.taps()?.into_iter().find_map(|tap| tap.texel);
        let picture = self.picture?;
        Some(picture.offset(self.texel().or_else(first)?)? - picture.bytes.offset)
    }

    /// Where each channel of its texel lies.
    pub fn spots(&self) -> Option<Vec<Spot>> {
        let (picture, texel) = self.picture.zip(self.texel())?;
        (0..picture.layout.channel_count()).map(|channel| picture.spot(texel, channel)).collect()
    }

    /// Each byte of its texel, if that has these channels. A sparse result's code is skipped.
    pub fn bytes(&self, rows: &[Row]) -> Option<Vec<Cell>> {
        let picture = self.picture.filter(|it| {
            it.layout.compression.is_none() && it.image.swizzle == Swizzle::IDENTITY
        })?;
        let (layout, rows) = (picture.layout, &rows[rows.len().saturating_sub(4)..]);
        let cell =
            |channel: usize| rows.get(channel).map_or(Cell::Bits(0), |row| row.cell(self.lane));
        let channels = [0, 1, 2, 3].map(|channel| {
            let (row, bits) = rows.get(channel).zip(cell(channel).bits())?;
            Some(if row.scalar.bits() < 32 { word(row.scalar.number(bits)).into() } else { bits })
        });
        let mut bytes = vec![0; layout.bytes as usize];
        write_texel(layout, channels.map(Option::unwrap_or_default), &mut bytes);
        let mut bytes: Vec<_> = bytes.into_iter().map(|byte| Cell::Bits(byte.into())).collect();
        let is_read = self.operands.as_ref()?.op == ImageOp::Read;
        for channel in (0..4).filter(|&channel| layout.channels[channel].is_some()) {
            let (own, leaf) = (
                if is_read && channel >= rows.len() { Cell::NotRecorded } else { cell(channel) },
                picture.leaf(channel),
            );
            if own.bits().is_none() {
                bytes[leaf.offset as usize..][..leaf.scalar.bytes() as usize].fill(own);
            }
        }
        Some(bytes)
    }

    /// What a scalar of the allocation holds, if it lies within its texel and that has these channels.
    pub fn held(&self, rows: &[Row], spot: Spot) -> Option<Cell> {
        let picture = self.picture.filter(|it| it.bytes.allocation == spot.allocation)?;
        let start = spot.leaf.offset.checked_sub(picture.offset(self.texel()?)?)? as usize;
        let bytes = self.bytes(rows)?;
        let own = bytes.get(start..start + spot.leaf.scalar.bytes() as usize)?;
        Some(own.iter().rev().fold(Cell::Bits(0), |whole, byte| match (whole, *byte) {
            (Cell::Bits(high), Cell::Bits(low)) => Cell::Bits(high << 8 | low),
            (Cell::Bits(_), missing) | (missing, _) => missing,
        }))
    }
}

/// A number in 32 bits.
fn word(number: Number) -> u32 {
    match number {
        Number::Int(value) => value as u32,
        Number::Uint(value) => value as u32,
        _ => (number.to_f64() as f32).to_bits(),
    }
}

impl Step<'_> {
    /// Whether it reaches the texels of an image.
    pub(crate) fn is_on_image(self) -> bool {
        self.site().fields.iter().any(|field| field.role == Role::Coordinate)
    }

    /// For each of these lanes that is active.
    pub(crate) fn image_accesses(self, only: Option<Lane>) -> Vec<Access> {
        let op = match self.site().kind {
            _ if !self.is_on_image() => return Vec::new(),
            SiteKind::Image(op) => op,
            _ => ImageOp::Write,
        };
        let is_operand =
            |role| !matches!(role, Role::Value | Role::Result | Role::Stored | Role::Detail);
        let fields = self.fields().filter(|(role, ..)| is_operand(*role));
        let fields: Vec<_> =
            fields.map(|(role, ty, columns)| (role, self.rows(ty, columns))).collect();
        let words = |rows: &[Row], lane| -> Option<Vec<Plain>> {
            rows.iter()
                .map(|row| Some(Plain(word(row.scalar.number(row.cell(lane).bits()?)))))
                .collect()
        };
        let operands = |lane| {
            let given = fields.iter().map(|(role, rows)| Some((*role, words(rows, lane)?)));
            Some(Operands { op, given: given.collect::<Option<_>>()? })
                .filter(|_| op != ImageOp::Unknown)
        };
        let (recording, memories) = (self.wave.recording, &self.maps().memories);
        let access = |lane: Lane| {
            let number =
                |role| Some(words(&fields.iter().find(|it| it.0 == role)?.1, lane)?.first()?.0);
            let (memory, element) = (MemoryId(number(Role::Memory)?), number(Role::Element)?);
            memories.get(memory)?;
            let picture = recording
                .view(memory, element.into())
                .and_then(|it| Picture::with(it, it.image()?));
            let sampler = || match memories.get(MemoryId(number(Role::Sampler)?))?.space {
                Space::Buffer { set, binding, .. } => recording
                    .trace
                    .dispatch
                    .samplers(set, binding)
                    .get(number(Role::SamplerElement)? as usize)
                    .copied(),
                _ => None,
            };
            let own = operands(lane).filter(|own| !own.is_implicit()).or_else(|| {
                let (mut own, picture) = (operands(lane)?, picture?);
                let position = |at| {
                    Some(
                        Descriptors::one(&picture.image)?
                            .position(&operands(Lane(lane.0 & !3 | at))?),
                    )
                };
                for (role, corner) in [(Role::GradientX, 1), (Role::GradientY, 2)] {
                    let change = |(a, b): (Plain, Plain)| {
                        Plain((f32::from_bits(b.0) - f32::from_bits(a.0)).to_bits())
                    };
                    own.given.push((
                        role,
                        position(0)?.into_iter().zip(position(corner)?).map(change).collect(),
                    ));
                }
                Some(own)
            });
            Some(Access {
                lane,
                memory,
                element: element as usize,
                picture,
                sampler: sampler(),
                operands: own,
            })
        };
        self.mask()
            .lanes()
            .filter(|lane| only.is_none_or(|only| only == *lane))
            .filter_map(access)
            .collect()
    }

    pub(crate) fn image_access(self, lane: Lane) -> Option<Access> {
        self.image_accesses(Some(lane)).pop()
    }

    /// Whether two results of a read, a sample or a gather differ by no more than devices may.
    /// Where the trace lacks the texels, it cannot say that they do.
    pub(crate) fn is_within_precision(self, lane: Lane, scalar: Scalar, bits: [u64; 2]) -> bool {
        let Some(Access { picture: Some(picture), sampler, operands: Some(operands), .. }) =
            self.image_access(lane)
        else {
            return true;
        };
        let ([a, b], layout) = (bits.map(|bits| scalar.number(bits).to_f64()), picture.layout);
        let larger = a.abs().max(b.abs());
        // Devices filter in few bits, and decode sRGB and blocks in their own ways.
        let steps = (0..4).map(|channel| step(layout, channel, larger)).fold(0.0, f64::max);
        let slack = match scalar.is_float() {
            true => steps * if layout.compression.is_some() { 8.0 } else { 2.0 } + larger * 2e-3,
            false => 0.0,
        };
        let Some(sampler) = sampler.filter(|_| (a - b).abs() > slack) else {
            return (a - b).abs() <= slack;
        };
        let Some(results) = self.nearby_results(picture, &sampler, &operands) else { return true };
        // A filter has kinks, so a result may lie beyond those at the corners, but not by more than
        // they lie apart.
        let explains = |channel: usize| {
            let all =
                results.iter().map(|it| layout.scalar().number(it[channel].0.into()).to_f64());
            let (least, most) =
                (all.clone().fold(f64::MAX, f64::min), all.fold(f64::MIN, f64::max));
            let reach = most - least + slack;
            (a - b).abs() <= reach && (least - reach..=most + reach).contains(&a)
        };
        sampler.max_anisotropy.is_some() || (0..4).any(explains)
    }

    /// The results at the corners of the box within which a device may sample.
    fn nearby_results(
        self,
        picture: Picture,
        sampler: &Sampler,
        operands: &Operands<Plain>,
    ) -> Option<Vec<[Plain; 4]>> {
        let (images, kind) = (Descriptors::one(&picture.image)?, picture.image.kind);
        let is_estimated = operands.given.iter().any(|(role, _)| *role == Role::GradientX);
        let (taps, mut results) = (images.footprint(sampler, operands).taps, Vec::new());
        let size = picture.image.mip_size(taps.last()?.place.mip.0);
        let axes = if kind.is_cube() { 3 } else { kind.axes() };
        let direction = images.position(operands).into_iter().map(|it| f32::from_bits(it.0).abs());
        let major = direction.fold(0.0, f32::max);
        for (corner, bias) in
            (0..1 << axes).flat_map(|corner| [-1.0, 0.0, 1.0].map(|it| (corner, it)))
        {
            let mut moved = operands.clone();
            let coordinate = &mut moved.given.iter_mut().find(|it| it.0 == Role::Coordinate)?.1;
            for (axis, own) in coordinate.iter_mut().enumerate().take(axes) {
                let texel = match kind.is_cube() {
                    true => 2.0 * major / size[0] as f32,
                    false if sampler.unnormalized => 1.0,
                    false => 1.0 / size[axis] as f32,
                };
                let sign = if corner >> axis & 1 == 0 { -1.0 } else { 1.0 };
                own.0 = (f32::from_bits(own.0) + sign * PRECISION * texel).to_bits();
            }
            let bias =
                sampler.lod_bias.get() + bias * if is_estimated { ESTIMATE } else { PRECISION };
            let footprint = images.footprint(
                &Sampler { lod_bias: trace_format::FloatBits::new(bias), ..*sampler },
                &moved,
            );
            let words = footprint.taps.iter().map(|tap| {
                let leaves: Vec<_> = picture.pieces(tap.place.position()).collect();
                let cells =
                    self.wave.recording.read_memory(Some(self), picture.bytes.allocation, &leaves);
                let words = cells.into_iter().map(|(cell, _)| Some(Plain(cell.bits()? as u32)));
                words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty())
            });
            results.push(footprint.join(&words.collect::<Option<Vec<_>>>()?));
        }
        Some(results)
    }
}
