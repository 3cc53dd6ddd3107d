//! Compares what two runs left in their buffers, which covers the workgroups that were not recorded.

use std::cell::LazyCell;

use trace_format::{
    AllocationId, ImageOp, LaneMask, NamedScalar, Output, Scalar, Site, SiteKind, Type,
};

use super::causes::{Causes, is_close, tolerance};
use super::{Cause, Caveat, Class, Comparison, Difference};
use crate::images::Picture;
use crate::wording::json;
use crate::{Cell, Radix, Recording, plural};

/// Returns whether every output was compared, by its bytes or by the hash that outlives them.
pub fn compare(a: &Recording, b: &Recording, causes: &Causes, comparison: &mut Comparison) -> bool {
    compare_bytes(a, b, causes, comparison);
    let [ours, theirs] = [a, b].map(written);
    let outputs = || ours.iter().chain(&theirs);
    if outputs().any(Option::is_none) {
        comparison.add_caveat(Caveat::LostOutputs);
        return false;
    } else if ours.len() != theirs.len() {
        comparison.add_caveat(Caveat::UnpairedOutput);
        return false;
    } else if outputs().flatten().all(|output| output.contents.is_some()) {
        return true;
    }
    // A user chose to drop an output and keep its hash. A damaged file should be replaced instead.
    let hash = |each: &Recording| {
        each.trace.outputs_hash().filter(|_| each.trace.provenance.damage.is_empty())
    };
    let [Some(our_hash), Some(their_hash)] = [a, b].map(hash) else {
        comparison.add_caveat(Caveat::DroppedOutput);
        return false;
    };
    comparison.add_caveat(Caveat::HashedOutput);
    if our_hash == their_hash || !comparison.differences.is_empty() {
        return our_hash == their_hash;
    }
    let is_told = matches!(causes.fallback, Class::Inputs | Class::Program);
    let class = if is_told { causes.fallback } else { Class::Hash };
    comparison.add(Cause { class, at: None }, |cause| {
        let values = [our_hash, their_hash].map(|hash| {
            let text: String = hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
            (text.clone(), text.into())
        });
        difference(cause, "the hash of the outputs".to_owned(), values)
    });
    true
}

/// The output of each writable buffer; none for one that the trace has lost.
fn written(recording: &Recording) -> Vec<Option<&Output>> {
    let buffers = recording.trace.dispatch.buffers.iter().filter(|(_, buffer)| buffer.writable);
    buffers.map(|(id, _)| recording.trace.execution.outputs[id].as_ref()).collect()
}

fn difference(
    cause: Cause,
    subject: String,
    values: [(String, serde_json::Value); 2],
) -> Difference {
    let (places, location, lanes) = (None, None, LaneMask::EMPTY);
    Difference { places, cause, location, lanes, kind: "output", subject, values }
}

fn compare_bytes(a: &Recording, b: &Recording, causes: &Causes, comparison: &mut Comparison) {
    let groups: u128 = a.trace.dispatch.groups.iter().map(|count| u128::from(*count)).product();
    let unseen = groups > comparison.groups as u128 || !comparison.caveats.is_empty();
    // What was allowed in the recorded workgroups may have happened in the others too.
    let seen = comparison
        .differences
        .iter()
        .map(|difference| difference.cause)
        .find(|cause| cause.class.is_allowed());
    let is_sample = |site: &Site| matches!(site.kind, SiteKind::Image(ImageOp::Sample { .. }));
    let samples = a.maps().sites.values().iter().any(is_sample);
    let scalars = a.maps().types.values().iter().filter_map(|ty| match ty {
        Type::Scalar(scalar @ Scalar::Float(_)) => Some(*scalar),
        Type::Scalar(Scalar::Minifloat(_)) => Some(Scalar::Float(16)),
        _ => None,
    });
    let narrowest = scalars.min_by_key(|scalar| scalar.bits());
    let mut has_far = false;
    for ((id, ours), theirs) in
        a.trace.execution.outputs.iter().zip(b.trace.execution.outputs.values())
    {
        let (Some(ours), Some(theirs)) = (ours, theirs) else { continue };
        let Some((our_bytes, their_bytes)) = ours.contents.as_ref().zip(theirs.contents.as_ref())
        else {
            continue;
        };
        let (allocation, name) = (AllocationId::Buffer(id), &a.trace.dispatch.buffers[id].name);
        if our_bytes.len() != their_bytes.len() {
            comparison.add(Cause { class: causes.fallback, at: None }, |cause| {
                difference(
                    cause,
                    format!("the size of the output {name}"),
                    [our_bytes.len(), their_bytes.len()]
                        .map(|len| (plural(len, "byte"), len.into())),
                )
            });
        }
        if ours.undefined != theirs.undefined {
            comparison.add_caveat(Caveat::UndefinedInOne { buffer: name.clone() });
        }
        let are_few = LazyCell::new(|| {
            let input =
                a.trace.dispatch.buffers[id].contents.as_deref().map_or(&[][..], Vec::as_slice);
            let input = input.iter().chain(std::iter::repeat(&0));
            let changed = our_bytes.iter().zip(input).filter(|(new, old)| new != old).count();
            our_bytes.iter().zip(their_bytes.iter()).filter(|(a, b)| a != b).count() * 64 <= changed
        });
        let mut offset = 0;
        while let Some(distance) = first_difference(our_bytes, their_bytes, offset) {
            let byte = offset + distance;
            let Unequal { expression, scalar, bytes, bits, step } =
                unequal(a, allocation, name, [our_bytes, their_bytes], byte);
            let start = bytes.start;
            offset = bytes.end;
            let [x, y] = bits.map(|bits| scalar.number(bits).to_f64());
            if bits[0] == bits[1] || (x.is_nan() && y.is_nan()) {
                continue;
            }
            let undefined =
                [ours, theirs].map(|output| output.is_undefined(start as u32..offset as u32));
            let guess = |class| Cause { class, at: None };
            let is_near = scalar.is_float() && (x - y).abs() <= x.abs().max(1.0) / 16.0;
            let cause = match causes.stored.get(&allocation).copied().or(causes.astray) {
                _ if undefined.contains(&true) => guess(Class::Undefined),
                Some(cause) => cause,
                None if causes.fallback == Class::Value && (x - y).abs() <= 1.001 * step => {
                    guess(if a.has_pixels() { Class::Interpolation } else { Class::Filtering })
                }
                None if causes.fallback == Class::Value
                    && a.has_pixels()
                    && is_close(scalar, bits, 1.0) =>
                {
                    guess(Class::Interpolation)
                }
                None if causes.fallback != Class::Value || !unseen => guess(causes.fallback),
                None if is_rounded(scalar, narrowest, [our_bytes, their_bytes], start) => {
                    guess(Class::FloatPrecision)
                }
                None if narrowest.is_some() && is_tipped(scalar, bits) && *are_few => {
                    guess(Class::FloatPrecision)
                }
                None if samples && is_near => guess(Class::Filtering),
                None => seen.unwrap_or(guess(if a.maps().atomic_order_shows() {
                    Class::AtomicsOrder
                } else {
                    Class::Value
                })),
            };
            let is_rounding = matches!(
                cause.class,
                Class::FloatOrder
                    | Class::FloatPrecision
                    | Class::Filtering
                    | Class::Interpolation
                    | Class::MatrixRounding
            );
            let is_far = scalar.is_float() && !is_near && (x - y).abs() > 1.001 * step;
            if unseen && is_rounding && is_far && !std::mem::replace(&mut has_far, true) {
                comparison.add_caveat(Caveat::FarApart { output: expression.clone() });
            }
            if !cause.class.is_allowed() {
                comparison.wrong.entry(id).or_default().push(start as u32);
            }
            comparison.add(cause, |cause| {
                difference(
                    cause,
                    format!("the output {expression}"),
                    [0, 1].map(|side| {
                        let cell =
                            if undefined[side] { Cell::Undefined } else { Cell::Bits(bits[side]) };
                        (a.cell_text(cell, scalar, Radix::Natural), json::cell(cell, scalar))
                    }),
                )
            });
        }
    }
}

/// Whether the scalars at a byte of two outputs are as close as arithmetic in the shader's `narrowest`
/// float explains. The scalars around them, taken to be of one type, show the magnitude that a sum may
/// have cancelled, and how much error a long sum gathers.
fn is_rounded(
    scalar: Scalar,
    narrowest: Option<Scalar>,
    outputs: [&[u8]; 2],
    start: usize,
) -> bool {
    /// How many times their median the largest of a million such errors may be.
    const TAIL: f64 = 16.0;
    /// The fewest that have a median worth the name.
    const FEWEST: usize = 16;
    let narrow = narrowest.filter(|narrow| narrow.bits() < scalar.bits()).unwrap_or(scalar);
    let Some(tolerance) = tolerance(scalar).and(tolerance(narrow)) else { return false };
    let pair = |at: isize| {
        let offset = start.checked_add_signed(at * scalar.bytes() as isize)?;
        Some([scalar.read(outputs[0], offset)?, scalar.read(outputs[1], offset)?])
    };
    let numbers = |bits: [u64; 2]| bits.map(|bits| scalar.number(bits).to_f64());
    let Some(bits) = pair(0) else { return false };
    let usual = median((-8..=8).filter_map(pair).map(|bits| numbers(bits)[0]));
    let [x, y] = numbers(bits);
    if is_close(scalar, bits, usual.max(1.0)) || (x - y).abs() <= tolerance * x.abs().max(usual) {
        return true;
    }
    // Equal values may be padding, which says nothing of the error.
    let others: Vec<_> = (-32..=32).filter_map(pair).filter(|[a, b]| a != b).map(numbers).collect();
    let noise = median(others.iter().map(|[x, y]| x - y));
    others.len() >= FEWEST
        && (x - y).abs() <= TAIL * noise
        && noise <= tolerance * median(others.iter().map(|[x, _]| *x))
}

/// The median magnitude of those that are finite.
fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut sizes: Vec<_> = numbers.map(f64::abs).filter(|size| size.is_finite()).collect();
    let middle = sizes.len() / 2;
    if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// Whether two integers may be one float that was rounded up and down: they differ by one, as a whole
/// or in one of the bytes or halves that are packed in them.
fn is_tipped(scalar: Scalar, [a, b]: [u64; 2]) -> bool {
    let is_next = |width: u32, shift: u32| {
        let mask = u64::MAX >> (64 - width);
        let distance = (a >> shift).wrapping_sub(b >> shift) & mask;
        (distance == 1 || distance == mask) && (a ^ b) & !(mask << shift) == 0
    };
    let mut widths = [8, 16, scalar.bits()].into_iter().filter(|width| *width <= scalar.bits());
    matches!(scalar, Scalar::Int(_) | Scalar::Uint(_))
        && widths.any(|width| {
            (0..scalar.bits()).step_by(width as usize).any(|shift| is_next(width, shift))
        })
}

/// A scalar, or a channel of a texel, in two outputs.
struct Unequal {
    expression: String,
    scalar: Scalar,
    bytes: std::ops::Range<usize>,
    bits: [u64; 2],
    /// How far the next value of a channel's format is.
    step: f64,
}

/// The scalar that holds a byte. Of a texel it is the channel that differs by the most steps.
fn unequal(
    recording: &Recording,
    allocation: AllocationId,
    name: &str,
    outputs: [&[u8]; 2],
    byte: usize,
) -> Unequal {
    let (maps, table) = (recording.maps(), &recording.memory);
    let texel = table.reaching(allocation, byte as u32).find_map(|(memory, element, within)| {
        let picture = Picture::of(table.views(memory)[element])?;
        let (texel, layout) = (picture.image.texel_at(within.into())?, picture.layout);
        let (start, scalar) = (picture.offset(texel)? as usize, layout.scalar());
        let held = outputs.map(|bytes| picture.held_by(bytes, texel));
        let channel = |channel: usize| {
            let bits = held.map(|texel| texel[channel].bits().unwrap_or(0));
            let [a, b] = bits.map(|bits| scalar.number(bits).to_f64());
            let step = wavedbg_texels::step(layout, channel, a.abs().max(b.abs()));
            let expression = table.named(maps, memory, element).0 + &picture.path(texel, channel);
            let bytes = start..start + layout.bytes as usize;
            let distance =
                if a.is_nan() && b.is_nan() { 0.0 } else { (a - b).abs() / step.max(f64::EPSILON) };
            (
                (bits[0] != bits[1], distance.to_bits()),
                Unequal { expression, scalar, bytes, bits, step },
            )
        };
        Some((0..layout.channel_count()).rev().map(channel).max_by_key(|it| it.0)?.1)
    });
    texel.unwrap_or_else(|| {
        let NamedScalar { expression, scalar, offset } =
            table.scalar_at(maps, allocation, byte as u32).unwrap_or_else(|| {
                let expression = format!("{name} at byte {byte}");
                NamedScalar { expression, scalar: Scalar::Uint(8), offset: byte as u32 }
            });
        let start = offset as usize;
        let bits = outputs.map(|bytes| scalar.read(bytes, start).unwrap_or(0));
        Unequal {
            expression,
            scalar,
            bytes: start..start + scalar.bytes() as usize,
            bits,
            step: 0.0,
        }
    })
}

fn first_difference(a: &[u8], b: &[u8], from: usize) -> Option<usize> {
    a.get(from..)?.iter().zip(b.get(from..)?).position(|(a, b)| a != b)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In outputs of 100 floats near 1, the one in the middle is off by `own` and the others by `noise`.
    fn is_explained(own: f32, noise: f32) -> bool {
        let output = |errors: [f32; 2]| -> Vec<u8> {
            (0..100).flat_map(|at| (1.0 + errors[usize::from(at != 50)]).to_le_bytes()).collect()
        };
        let (exact, other) = (output([0.0; 2]), output([own, noise]));
        is_rounded(Scalar::Float(32), Some(Scalar::Float(16)), [&exact, &other], 200)
    }

    #[test]
    fn a_long_sum_of_halves_may_be_off_as_its_neighbours_are() {
        assert!(is_explained(0.015, 0.0));
        assert!(is_explained(0.05, 0.006));
        assert!(!is_explained(0.05, 0.001), "it stands out");
        assert!(!is_explained(0.05, 0.05), "all are wrong");
    }
}
