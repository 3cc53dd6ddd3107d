//! Samples and gathers, in two steps: which texels are read, and how they are joined.
//!
//! Weights keep the precision of a float, where a device has about eight bits. A sampler with
//! anisotropy samples as one without it, since the specification leaves that filter to the device.

use trace_format::{
    AddressMode, BitField, Border, Compare, Filter, ImageOp, Numeric, Reduction, Role, Sampler,
    Scalar,
};

use crate::cube::Face;
use crate::word::{Arithmetic, Word};
use crate::{Descriptors, Pieces, Place, codec};

/// The operands of an access as the shader gives them, each scalar in 32 bits.
#[derive(Clone, Debug)]
pub struct Operands<W> {
    pub op: ImageOp,
    pub given: Vec<(Role, Vec<W>)>,
}

impl<W: Word> Operands<W> {
    fn all(&self, role: Role) -> &[W] {
        self.given.iter().find(|(own, _)| *own == role).map_or(&[], |(_, words)| words)
    }

    fn first(&self, role: Role) -> Option<W> {
        self.all(role).first().copied()
    }

    /// Whether the caller must add gradients, as the differences of [`Descriptors::position`]
    /// within each quad.
    pub fn is_implicit(&self) -> bool {
        matches!(self.op, ImageOp::Sample { .. })
            && self.first(Role::Level).or(self.first(Role::GradientX)).is_none()
    }
}

/// One texel that a sample reads.
#[derive(Clone, Copy, Debug)]
pub struct Tap<W> {
    /// It is always within the view.
    pub place: Place<W>,
    /// Whether the border colour stands for it.
    pub is_border: W,
    /// Whether it lies past the corner of a cube, where the other three of its square stand for it.
    is_corner: W,
}

/// The texels of one sample or gather.
pub struct Footprint<'a, W> {
    images: Descriptors<'a, W>,
    sampler: Sampler,
    op: ImageOp,
    reference: Option<W>,
    /// With x changing fastest, then y, z and the mip. A gather has a square for each of its offsets.
    pub taps: Vec<Tap<W>>,
    /// For each mip and then each axis, the weight of the second texel. A nearest filter has none.
    shares: Vec<Vec<W>>,
    /// The weight of the second mip.
    mip_share: Option<W>,
}

/// Where a sample lies in the image, whatever the mip.
struct Point<W> {
    at: Vec<W>,
    layer: W,
    face: Option<Face<W>>,
    /// Whether the filter is linear.
    is_linear: W,
}

impl<'a, W: Word> Descriptors<'a, W> {
    /// The texel of a read or a write.
    pub fn addressed(&self, operands: &Operands<W>) -> Place<W> {
        let (zero, mut coordinates) =
            (self.element.constant(0), operands.all(Role::Coordinate).to_vec());
        for (coordinate, offset) in coordinates.iter_mut().zip(operands.all(Role::TexelOffset)) {
            *coordinate = coordinate.add(*offset);
        }
        let [mip, sample] =
            [Role::Level, Role::Sample].map(|it| operands.first(it).unwrap_or(zero));
        self.locate(&coordinates, mip, sample)
    }

    /// The coordinates of a sample after the projection, without the layer.
    pub fn position(&self, operands: &Operands<W>) -> Vec<W> {
        (0..self.dimensions())
            .map(|axis| self.projected(operands, Role::Coordinate, axis))
            .collect()
    }

    fn dimensions(&self) -> usize {
        if self.kind.is_cube() { 3 } else { self.kind.axes() }
    }

    fn scalar(&self, operands: &Operands<W>, role: Role, at: usize) -> W {
        operands.all(role).get(at).copied().unwrap_or(self.element.constant(0))
    }

    fn projected(&self, operands: &Operands<W>, role: Role, at: usize) -> W {
        let value = self.scalar(operands, role, at);
        match operands.op {
            ImageOp::Sample { projective: true } => {
                value.fdiv(self.scalar(operands, Role::Coordinate, self.dimensions()))
            }
            _ => value,
        }
    }

    /// The level of detail before it is clamped, by the sections on the scale factor and the LOD.
    fn biased_level(&self, sampler: &Sampler, operands: &Operands<W>) -> W {
        let zero = self.element.constant(0);
        let bias = self.scalar(operands, Role::Bias, 0).fadd(sampler.lod_bias.get());
        if let Some(level) = operands.first(Role::Level) {
            return level.fadd(bias);
        }
        let squared_length = |role| {
            let mut gradient = [0, 1, 2].map(|axis| self.scalar(operands, role, axis));
            if self.kind.is_cube() {
                let direction = [0, 1, 2].map(|at| self.scalar(operands, Role::Coordinate, at));
                let face = Face::of(direction);
                let ([s, t, r], [ds, dt, dr]) = (face.project(direction), face.project(gradient));
                let on_face = |it: W, change| r.fmul(change).fsub(it.fmul(dr)).fdiv(r.fmul(r));
                gradient = [on_face(s, ds).fmul(0.5), on_face(t, dt).fmul(0.5), zero];
            }
            let axes = gradient.into_iter().zip(self.size(zero)).take(self.kind.axes());
            let texels = axes.map(|(change, size)| change.fmul(size.to_float()));
            texels.fold(zero, |sum, texels| texels.fma(texels, sum))
        };
        let longer = squared_length(Role::GradientX).fmax(squared_length(Role::GradientY));
        longer.log2().fmul(0.5).fadd(bias)
    }

    /// The level of detail, and the mip with a fraction that it selects.
    fn level(&self, sampler: &Sampler, operands: &Operands<W>) -> (W, W) {
        let level = self.biased_level(sampler, operands).fmax(sampler.min_lod.get());
        let level = operands.first(Role::MinLevel).map_or(level, |least| level.fmax(least));
        let level = level.fmin(sampler.max_lod.get());
        let last = self.fact(|view| view.mips - 1).to_float();
        let mip = if last.known() == Some(0) { last } else { level.fmax(0.0).fmin(last) };
        let is_linear = sampler.mip == Filter::Linear && self.filters();
        (level, if is_linear { mip } else { mip.fadd(0.5).ceil().fsub(1.0) })
    }

    /// What `OpImageQueryLod` gives: the mip, and the level of detail before it is clamped.
    pub fn query_level(&self, sampler: &Sampler, operands: &Operands<W>) -> [W; 2] {
        [self.level(sampler, operands).1, self.biased_level(sampler, operands)]
    }

    /// Integers are never filtered.
    fn filters(&self) -> bool {
        self.layout.scalar() == Scalar::Float(32)
    }

    /// The texels of a sample or a gather.
    pub fn footprint(self, sampler: &Sampler, operands: &Operands<W>) -> Footprint<'a, W> {
        let (zero, axes) = (self.element.constant(0), self.kind.axes());
        let reference = operands.first(Role::Reference).map(|_| {
            let reference = self.projected(operands, Role::Reference, 0);
            let is_fixed = self.layout.numeric == Numeric::Unorm;
            if is_fixed { reference.fmax(0.0).fmin(1.0) } else { reference }
        });
        let (op, taps, shares) = (operands.op, Vec::new(), Vec::new());
        let mut footprint = Footprint {
            images: self,
            sampler: *sampler,
            op,
            reference,
            taps,
            shares,
            mip_share: None,
        };
        let (mut point, offsets) = (self.point(operands), operands.all(Role::TexelOffset));
        if let ImageOp::Gather { .. } = op {
            let squares = if offsets.len() == 4 * axes { 4 } else { 1 };
            for square in 0..squares {
                footprint.add_mip(&point, zero, &offsets[square * axes..]);
            }
            return footprint;
        }
        let (level, mip) = self.level(sampler, operands);
        let [magnify, minify] = [sampler.magnify, sampler.minify]
            .map(|filter| u32::from(filter == Filter::Linear && self.filters()));
        point.is_linear = level.fle(0.0).select(magnify, minify);
        let (first, share) = (mip.floor().to_int(), mip.fsub(mip.floor()));
        footprint.add_mip(&point, first, offsets);
        if sampler.mip == Filter::Linear && self.filters() && share.known() != Some(0) {
            footprint.add_mip(&point, first.add(1).umin(self.fact(|view| view.mips - 1)), offsets);
            footprint.mip_share = Some(share);
        }
        footprint
    }

    fn point(&self, operands: &Operands<W>) -> Point<W> {
        let (mut at, zero) = (self.position(operands), self.element.constant(0));
        let faces = if self.kind.is_cube() { 6 } else { 1 };
        let layer = match self.kind.is_array() {
            true => {
                let given = self.scalar(operands, Role::Coordinate, self.dimensions());
                let last = self.fact(|view| (view.layers / faces).max(1) - 1);
                given.round().to_int().smax(0).smin(last).mul(faces)
            }
            false => zero,
        };
        let face = self.kind.is_cube().then(|| {
            let direction = [at[0], at[1], at[2]];
            let face = Face::of(direction);
            let [s, t, towards] = face.project(direction);
            at = [s, t].map(|it| it.fdiv(towards).fma(0.5, 0.5)).to_vec();
            face
        });
        Point { at, layer, face, is_linear: zero.constant(1) }
    }
}

impl<W: Word> Footprint<'_, W> {
    fn add_mip(&mut self, point: &Point<W>, mip: W, offsets: &[W]) {
        let (size, zero, is_linear) = (self.images.size(mip), mip.constant(0), point.is_linear);
        let (mut firsts, mut shares) = (Vec::new(), Vec::new());
        for (axis, &at) in point.at.iter().enumerate() {
            let mut at =
                if self.sampler.unnormalized { at } else { at.fmul(size[axis].to_float()) };
            if let Some(offset) = offsets.get(axis) {
                at = at.fadd(offset.to_float());
            }
            if is_linear.known() != Some(0) {
                at = match is_linear.known() {
                    Some(_) => at.off_centres(),
                    None => is_linear.select(at.off_centres(), at.floor()),
                };
                shares.push(at.share());
            }
            firsts.push(at.texel_index());
        }
        for corner in 0..1usize << shares.len() {
            let mut at = [zero; 3];
            for (axis, first) in firsts.iter().enumerate() {
                at[axis] = first.add((corner >> axis & 1) as u32);
            }
            let tap = self.tap(point, mip, at, size);
            self.taps.push(tap);
        }
        self.shares.push(shares);
    }

    /// By the sections "Wrapping Operation" and "Cube Map Edge Handling".
    fn tap(&self, point: &Point<W>, mip: W, mut at: [W; 3], size: [W; 3]) -> Tap<W> {
        let zero = mip.constant(0);
        let (mut layer, mut is_border, mut is_corner) = (point.layer, zero, zero);
        let clamped = |index: W, size: W| index.smax(0).smin(size.sub(1));
        match point.face {
            Some(face) if self.sampler.seamless_cube => {
                let side = size[0];
                let [x, y] = [at[0], at[1]].map(|index| {
                    point.is_linear.select(index.smax(u32::MAX).smin(side), clamped(index, side))
                });
                let (own, [i, j]) = match point.is_linear.known() {
                    Some(0) => (face.layer(), [x, y]),
                    _ => face.wrap([x, y], side),
                };
                is_corner = x.below(side).or(y.below(side)).xor(1);
                (layer, at) = (layer.add(own), [i, j, zero]);
            }
            face => {
                layer = face.map_or(layer, |face| layer.add(face.layer()));
                for axis in 0..point.at.len() {
                    let (index, size) = (at[axis], size[axis]);
                    at[axis] = match self.sampler.address[axis] {
                        AddressMode::Repeat => modulo(index, size),
                        AddressMode::MirroredRepeat => {
                            size.sub(1).sub(mirror(modulo(index, size.shl(1)).sub(size)))
                        }
                        AddressMode::ClampToEdge => clamped(index, size),
                        AddressMode::ClampToBorder => {
                            is_border = is_border.or(index.below(size).xor(1));
                            clamped(index, size)
                        }
                        AddressMode::MirrorClampToEdge => mirror(index).smin(size.sub(1)),
                    };
                }
            }
        }
        Tap { place: self.images.place(mip, layer, at, zero), is_border, is_corner }
    }

    /// The result, from the pieces at each tap. That of a sample with a reference is in each channel.
    pub fn join(&self, words: &[Vec<W>]) -> [W; 4] {
        if self.mixes_bytes() {
            return self.joined_bytes(words);
        }
        let mut texels: Vec<_> =
            self.taps.iter().zip(words).map(|(tap, words)| self.texel(tap, words)).collect();
        if self.images.filters() && self.sampler.reduction == Reduction::Average {
            self.fill_corners(&mut texels);
        }
        self.reduced(&texels, |a, b, share| match self.sampler.reduction {
            _ if a.known().is_some() && a.known() == b.known() => a,
            Reduction::Average => a.lerp(b, share),
            Reduction::Min => share.feq(0.0).select(a, a.fmin(b)),
            Reduction::Max => share.feq(0.0).select(a, a.fmax(b)),
        })
    }

    /// Whether it is a plain linear filter over normalized bytes.
    fn mixes_bytes(&self) -> bool {
        let layout = self.images.layout;
        let is_byte = |field: &BitField| field.bits == 8 && field.shift.is_multiple_of(8);
        let is_inside = |tap: &Tap<W>| [tap.is_border, tap.is_corner].map(W::known) == [Some(0); 2];
        matches!(self.op, ImageOp::Sample { .. })
            && (layout.numeric, self.sampler.reduction) == (Numeric::Unorm, Reduction::Average)
            && layout.compression.is_none()
            && layout.channels.iter().flatten().all(is_byte)
            && self.reference.is_none()
            && !self.shares[0].is_empty()
            && self.taps.iter().all(is_inside)
    }

    /// Mixes the codes and divides only the result, which takes half the steps.
    fn joined_bytes(&self, words: &[Vec<W>]) -> [W; 4] {
        let (layout, zero) = (self.images.layout, self.images.element.constant(0));
        let halved = |values: Vec<W>, share: &W| {
            values.chunks(2).map(|two| two[0].mix(two[1], *share)).collect()
        };
        let channel = |channel: usize| {
            let Some(field) = layout.channels[channel] else {
                return [zero.constant(if channel == 3 { 1f32.to_bits() } else { 0 }), zero];
            };
            let (at, shift) = Pieces::of(layout).locate(field);
            let mips = words.chunks(words.len() / self.shares.len()).zip(&self.shares);
            let mips = mips.map(|(words, shares)| {
                let pairs =
                    words.chunks(2).map(|two| two[0][at].mix_bytes(two[1][at], shift, shares[0]));
                shares[1..].iter().fold(pairs.collect(), halved)[0]
            });
            [self.mip_share.iter().fold(mips.collect(), halved)[0].byte_fraction(), zero]
        };
        self.images.swizzled(std::array::from_fn(channel)).map(|[low, _]| low)
    }

    /// For each scalar of the result, the greatest of the marks of the channels that count towards it.
    pub fn greatest(&self, marks: &[[W; 4]]) -> [W; 4] {
        let own = |(tap, marks): (&Tap<W>, &[W; 4])| marks.map(|it| tap.is_border.select(0, it));
        let marks: Vec<_> = self.taps.iter().zip(marks).map(own).collect();
        self.reduced(&marks, |a, b, share| share.select(a.umax(b), a))
    }

    /// Picks the channels of a gather, or joins neighbours in pairs, once for each share.
    fn reduced(&self, texels: &[[W; 4]], pair: impl Fn(W, W, W) -> W) -> [W; 4] {
        if let ImageOp::Gather { channel } = self.op {
            return self.gathered().map(|tap| texels[tap][usize::from(channel) % 4]);
        }
        let halved = |values: Vec<W>, share: &W| {
            values.chunks(2).map(|two| pair(two[0], two[1], *share)).collect()
        };
        let per_mip = texels.len() / self.shares.len();
        std::array::from_fn(|channel| {
            let mips = texels.chunks(per_mip).zip(&self.shares).map(|(texels, shares)| {
                shares.iter().fold(texels.iter().map(|texel| texel[channel]).collect(), halved)[0]
            });
            self.mip_share.iter().fold(mips.collect(), halved)[0]
        })
    }

    /// The tap of each scalar of a gather's result.
    pub fn gathered(&self) -> [usize; 4] {
        match self.taps.len() {
            4 => [2, 3, 1, 0],
            all => [0, 1, 2, 3].map(|square| square * all / 4),
        }
    }

    /// The weight of each tap in a sample, as a float.
    pub fn weights(&self) -> Vec<W> {
        let one = self.images.element.constant(1f32.to_bits());
        let side = |share: W, is_second| if is_second { share } else { one.fsub(share) };
        let mut weights = Vec::new();
        for (mip, shares) in self.shares.iter().enumerate() {
            let of_mip = self.mip_share.map_or(one, |share| side(share, mip == 1));
            weights.extend((0..1 << shares.len()).map(|corner: usize| {
                let sides =
                    shares.iter().enumerate().map(|(at, it)| side(*it, corner >> at & 1 == 1));
                sides.fold(of_mip, |all, side| all.fmul(side))
            }));
        }
        for (weights, taps) in weights.chunks_mut(4).zip(self.taps.chunks(4)) {
            if taps.iter().any(|tap| tap.is_corner.known() != Some(0)) {
                let corner = weights.iter().zip(taps).map(|(it, tap)| tap.is_corner.select(*it, 0));
                let third = corner.fold(one.constant(0), |sum, it| sum.fadd(it)).fdiv(3.0);
                for (weight, tap) in weights.iter_mut().zip(taps) {
                    *weight = tap.is_corner.select(0, weight.fadd(third));
                }
            }
        }
        weights
    }

    /// After the border, the comparison and the swizzle.
    fn texel(&self, tap: &Tap<W>, words: &[W]) -> [W; 4] {
        let (images, layout) = (&self.images, self.images.layout);
        let (mut texel, one) = (images.decoded(&tap.place, words), codec::one(layout)[0]);
        let border = match self.sampler.border {
            Border::TransparentBlack => [0; 4],
            Border::OpaqueBlack => [0, 0, 0, one],
            Border::OpaqueWhite => [one; 4],
            Border::Custom(bits) => bits,
        };
        for channel in (0..4).filter(|&channel| layout.channels[channel].is_some()) {
            texel[channel][0] = tap.is_border.select(border[channel], texel[channel][0]);
        }
        let (Some(reference), depth) = (self.reference, texel[0][0]) else {
            return images.swizzled(texel).map(|[low, _]| low);
        };
        let passes = match self.sampler.compare.unwrap_or(Compare::Never) {
            Compare::Never => depth.constant(0),
            Compare::Less => reference.flt(depth),
            Compare::Equal => reference.feq(depth),
            Compare::LessOrEqual => reference.fle(depth),
            Compare::Greater => depth.flt(reference),
            Compare::NotEqual => reference.feq(depth).xor(1),
            Compare::GreaterOrEqual => depth.fle(reference),
            Compare::Always => depth.constant(1),
        };
        [passes.to_float(); 4]
    }

    fn fill_corners(&self, texels: &mut [[W; 4]]) {
        for (texels, taps) in texels.chunks_mut(4).zip(self.taps.chunks(4)) {
            if taps.iter().all(|tap| tap.is_corner.known() == Some(0)) {
                continue;
            }
            for channel in 0..4 {
                // Differences from one of the three keep the mean of equal texels exact.
                let base = texels[0][channel];
                let others = texels.iter().zip(taps);
                let others =
                    others.map(|(it, tap)| tap.is_corner.select(0, it[channel].fsub(base)));
                let mean =
                    others.fold(base.constant(0), |sum, it| sum.fadd(it)).fdiv(3.0).fadd(base);
                for (texel, tap) in texels.iter_mut().zip(taps) {
                    texel[channel] = tap.is_corner.select(mean, texel[channel]);
                }
            }
        }
    }
}

/// The remainder that is never negative.
fn modulo<W: Word>(index: W, size: W) -> W {
    if let Some(size) = size.known().filter(|size| size.is_power_of_two()) {
        return index.and(size - 1);
    }
    let rest = index.srem(size);
    rest.add(rest.sar(31).and(size))
}

/// `n` for `n >= 0`, and `-(1 + n)` below.
fn mirror<W: Word>(index: W) -> W {
    index.xor(index.sar(31))
}
