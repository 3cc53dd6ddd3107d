//! Reductions and scans. Floats are always combined in the order of their lanes.

use trace_format::{Lane, LaneMask, Operator, Scalar, Span};

use super::Context;
use crate::alu::bits;
use crate::ir::{Combine, Val};
use crate::job::Job;
use crate::lanes::{self, CHUNK, Chunk, Isa};
use crate::mask::Ones;

pub fn combine(job: &Job<'_>, context: &mut Context, inst: &Combine) {
    let is_plain = inst.partition.is_none() && context.registers.uniform(inst.tag).is_some();
    if !(is_plain && at_once(job.isa, context, inst)) {
        by_lane(context, inst, job.wave_size);
    }
}

/// The fast forms, for scalars of 32 bits. False if there is none for the operator.
fn at_once(isa: Isa, context: &mut Context, inst: &Combine) -> bool {
    let &Combine { combiner, span, cluster, value: [value, _], result: [result, _], .. } = inst;
    let (identity, size) = (combiner.identity() as u32, cluster as usize);
    let repeats =
        matches!(combiner.operator, Operator::Max | Operator::Min | Operator::And | Operator::Or);
    let is_plain = combiner.scalar.bits() == 32 || combiner.scalar == Scalar::Bool;
    if let Some(bits) = context.registers.uniform(value).filter(|_| repeats && is_plain)
        && (span != Span::Exclusive || bits == identity)
    {
        let is_float = combiner.scalar == Scalar::Float(32);
        let same = if is_float { crate::alu::bits(f32::from_bits(bits)) } else { bits };
        context.registers.set_uniform(result, same);
        return true;
    }
    let shape = Shape { identity, span, size, value, result };
    macro_rules! scan {
        ($form:ident, $op:expr) => {
            isa.run(
                #[inline(always)]
                |isa| $form(isa, context, shape, $op),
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
    value: Val,
    result: Val,
}

/// Scans each chunk in up to four steps, and carries the total on to the cluster's next chunk.
#[inline(always)]
fn by_doubling(isa: Isa, context: &mut Context, shape: Shape, op: impl Fn(u32, u32) -> u32) {
    let Shape { identity, span, size, .. } = shape;
    let (out, [values]) = context.registers.split(shape.result, [shape.value]);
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
fn in_order(_: Isa, context: &mut Context, shape: Shape, op: impl Fn(f32, f32) -> f32) {
    let (out, [values]) = context.registers.split(shape.result, [shape.value]);
    let out = out.as_flattened_mut();
    for (start, lanes) in context.mask.waves(shape.size) {
        if let (Span::Reduce, Some(all)) = (shape.span, values.varying())
            && lanes == LaneMask::first_lanes(shape.size as u32)
        {
            let total =
                all[start..][..shape.size].iter().map(|&bits| f32::from_bits(bits)).reduce(&op);
            out[start..][..shape.size].fill(total.map_or(shape.identity, bits));
            continue;
        }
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
fn by_lane(context: &mut Context, inst: &Combine, wave_size: usize) {
    let &Combine { combiner, span, cluster, value, partition, tag, result } = inst;
    for (start, team) in context.teams(wave_size, tag) {
        let registers = &context.registers;
        let members = |lane: Lane| {
            team & match partition {
                Some(words) => registers.lane_mask(words, start + lane.index()),
                None => {
                    let first = u32::from(lane.0) / cluster * cluster;
                    LaneMask(LaneMask::first_lanes(cluster).0 << first)
                }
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
                let (before, value) = (total, registers.wide(value, start + lane.index()));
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
        for (register, shift) in result.into_iter().zip([0, 32]) {
            let out = &mut context.registers.output(register)[start..];
            team.lanes()
                .for_each(|lane| out[lane.index()] = (results[lane.index()] >> shift) as u32);
        }
    }
}
