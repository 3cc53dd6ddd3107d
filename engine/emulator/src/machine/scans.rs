//! Reductions and scans. Floats are always combined in the order of their lanes.

use trace_format::{Lane, LaneMask, Operator, Scalar, Span};

use super::Context;
use crate::alu::bits;
use crate::ir::{Combiner, Inst, WaveKind};
use crate::lanes::{self, CHUNK, Chunk, Isa};
use crate::mask::Ones;

/// The fast forms, for scalars of 32 bits. False if there is none for the operator.
pub fn at_once(
    isa: Isa,
    context: &mut Context,
    inst: &Inst,
    combiner: Combiner,
    span: Span,
    cluster: u32,
) -> bool {
    let (identity, size) = (combiner.identity() as u32, cluster as usize);
    let repeats =
        matches!(combiner.operator, Operator::Max | Operator::Min | Operator::And | Operator::Or);
    if let Some(value) =
        context.registers.uniform(inst.args[0]).filter(|_| repeats && combiner.scalar.bits() < 64)
        && (span != Span::Exclusive || value == identity)
    {
        context.registers.set_uniform(inst.results[0], value);
        return true;
    }
    let shape = Shape { identity, span, size };
    macro_rules! scan {
        ($form:ident, $op:expr) => {
            isa.run(
                #[inline(always)]
                |isa| $form(isa, context, inst, shape, $op),
            )
        };
    }
    match (combiner.operator, combiner.scalar) {
        (Operator::Add, Scalar::Uint(32)) => scan!(by_doubling, u32::wrapping_add),
        (Operator::Min, Scalar::Uint(32)) => scan!(by_doubling, u32::min),
        (Operator::Max, Scalar::Uint(32)) => scan!(by_doubling, u32::max),
        (Operator::Min, Scalar::Int(32)) => {
            scan!(by_doubling, |a, b| (a as i32).min(b as i32) as u32)
        }
        (Operator::Max, Scalar::Int(32)) => {
            scan!(by_doubling, |a, b| (a as i32).max(b as i32) as u32)
        }
        (Operator::And, Scalar::Uint(..64) | Scalar::Bool) => scan!(by_doubling, |a, b| a & b),
        (Operator::Or, Scalar::Uint(..64) | Scalar::Bool) => scan!(by_doubling, |a, b| a | b),
        (Operator::Xor, Scalar::Uint(..64) | Scalar::Bool) => scan!(by_doubling, |a, b| a ^ b),
        (Operator::Add, Scalar::Float(32)) => scan!(in_order, |a, b| a + b),
        (Operator::Min, Scalar::Float(32)) => {
            scan!(in_order, |a, b| if b < a || a.is_nan() { b } else { a })
        }
        (Operator::Max, Scalar::Float(32)) => {
            scan!(in_order, |a, b| if a < b || a.is_nan() { b } else { a })
        }
        _ => return false,
    }
    true
}

#[derive(Clone, Copy)]
struct Shape {
    identity: u32,
    span: Span,
    /// The lanes of a cluster.
    size: usize,
}

/// Scans each chunk in up to four steps, and carries the total on to the cluster's next chunk.
#[inline(always)]
fn by_doubling(
    isa: Isa,
    context: &mut Context,
    inst: &Inst,
    shape: Shape,
    op: impl Fn(u32, u32) -> u32,
) {
    let Shape { identity, span, size } = shape;
    let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
    let (within, chunks) = (size.min(CHUNK) as u32 - 1, size.div_ceil(CHUNK));
    let mut rest = context.mask.occupied();
    while let Some(lowest) = Ones(rest).next() {
        let cluster = rest & (u64::MAX >> (64 - chunks)) << (lowest & !(chunks - 1));
        rest ^= cluster;
        let mut carry = identity;
        for chunk in Ones(cluster) {
            let mut sums =
                isa.blend(context.mask.chunk(chunk), values.chunk(chunk), &[identity; CHUNK]);
            for by in [1, 2, 4, 8] {
                let below = shifted(isa, &sums, within, by, identity);
                sums = lanes::by_lane(|at| op(below[at], sums[at]));
            }
            sums = lanes::by_lane(|at| op(carry, sums[at]));
            out[chunk] = match span {
                Span::Inclusive => sums,
                Span::Exclusive => shifted(isa, &sums, within, 1, carry),
                Span::Reduce => isa.permute(&sums, &lanes::by_lane(|at| at as u32 | within)),
            };
            carry = sums[CHUNK - 1];
        }
        if span == Span::Reduce && chunks > 1 {
            Ones(cluster).for_each(|chunk| out[chunk] = [carry; CHUNK]);
        }
    }
}

/// Each lane takes the value from `by` lanes below it in its cluster, or else `fill`.
#[inline(always)]
fn shifted(isa: Isa, chunk: &Chunk, within: u32, by: u32, fill: u32) -> Chunk {
    let moved = isa.permute(chunk, &lanes::by_lane(|at| (at as u32).wrapping_sub(by)));
    lanes::by_lane(|at| if at as u32 & within >= by { moved[at] } else { fill })
}

#[inline(always)]
fn in_order(
    _: Isa,
    context: &mut Context,
    inst: &Inst,
    shape: Shape,
    op: impl Fn(f32, f32) -> f32,
) {
    let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
    let out = out.as_flattened_mut();
    for (start, lanes) in context.mask.waves(shape.size) {
        let mut total: Option<f32> = None;
        for slot in lanes.lanes().map(|lane| start + lane.index()) {
            let (before, value) = (total, f32::from_bits(values.at(slot)));
            total = Some(before.map_or(value, |before| op(before, value)));
            let shown = if shape.span == Span::Exclusive { before } else { total };
            out[slot] = shown.map_or(shape.identity, bits);
        }
        if let (Span::Reduce, Some(total)) = (shape.span, total) {
            out[start..start + shape.size].fill(bits(total));
        }
    }
}

/// The plain form, for every type and every way to choose the lanes.
pub fn by_lane(context: &mut Context, inst: &Inst, kind: WaveKind, wave_size: usize) {
    let (WaveKind::Combine(combiner, span, _) | WaveKind::Partitioned(combiner, span)) = kind
    else {
        return;
    };
    let teams = context.teams(wave_size, *inst.args.last().expect("a wave op has a tag"));
    for (start, team) in teams {
        let arg =
            |at: usize, lane: Lane| context.registers.view(inst.args[at]).at(start + lane.index());
        let members = |lane: Lane| match kind {
            WaveKind::Combine(.., size) => {
                team & LaneMask(LaneMask::first_lanes(size).0 << (u32::from(lane.0) / size * size))
            }
            _ => {
                team & LaneMask(
                    (2..6).rev().fold(0, |mask, at| mask << 32 | u128::from(arg(at, lane))),
                )
            }
        };
        let mut results = [0; 128];
        let mut rest = team;
        // All the lanes that name the same members are done in one pass over those.
        while let Some(first) = rest.first() {
            let own = members(first);
            let alike: LaneMask = rest.lanes().filter(|&lane| members(lane) == own).collect();
            let mut total = None;
            for lane in (own | alike).lanes() {
                let (before, value) =
                    (total, u64::from(arg(1, lane)) << 32 | u64::from(arg(0, lane)));
                if own.contains(lane) {
                    total = Some(before.map_or(value, |before| combiner.apply(before, value)));
                }
                if alike.contains(lane) {
                    results[lane.index()] = if span == Span::Exclusive { before } else { total }
                        .unwrap_or(combiner.identity());
                }
            }
            if span == Span::Reduce {
                alike
                    .lanes()
                    .for_each(|lane| results[lane.index()] = total.unwrap_or(combiner.identity()));
            }
            rest &= !alike;
        }
        for (&register, shift) in inst.results.iter().zip([0, 32]) {
            let out = &mut context.registers.output(register)[start..];
            team.lanes()
                .for_each(|lane| out[lane.index()] = (results[lane.index()] >> shift) as u32);
        }
    }
}
