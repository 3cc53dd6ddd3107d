//! Integers of every width and conversions, against Rust's own arithmetic on 128 bits.

use half::f16;
use spirv::Op::{self, *};
use spirv::{Decoration, FPRoundingMode};
use trace_format::Scalar;

use super::Random;
use super::shader::{Shader, UINT, at_size, run};

/// `model` gives none where the specification leaves the result undefined.
#[track_caller]
fn check(
    op: Op,
    (from, to): (Scalar, Scalar),
    arity: usize,
    model: impl Fn(u64, u64) -> Option<u64>,
) {
    let (mut random, spare) = (Random(7), 64 - from.bits());
    let edges = [0, 1, 5, 31, 33, 63, u64::MAX, 1 << 63, u64::MAX >> 1, 3 << 62];
    let mut values: Vec<u64> =
        edges.map(|bits| if bits < 64 { bits } else { bits >> spare }).to_vec();
    values.extend((0..6).map(|_| random.bits() >> spare));
    let pairs: Vec<[u64; 2]> =
        values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    let mut s = Shader::new(pairs.len() as u32);
    let operands = [0, 2].map(|first| {
        let words =
            [first, first + 1].map(|word| s.own(word, 4)).map(|index| s.load(s.input, index));
        s.scalar_from_words(from, words)
    });
    let result = s.op(op, to, &operands[..arity]);
    for (word, half) in (0..).zip(s.scalar_to_words(to, result)) {
        let index = s.own(word, 2);
        s.store(s.output, index, half);
    }
    let input: Vec<u32> =
        pairs.as_flattened().iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]).collect();
    let output = run(&s.finish(1, &input, 2 * pairs.len()), &at_size(32)).output;
    for (&[a, b], halves) in pairs.iter().zip(output.chunks(2)) {
        let expected = model(a, b).map(|bits| bits & u64::MAX >> (64 - to.bits()));
        let what = format!("{op:?} of {from} {a:#x} and {b:#x}");
        assert_eq!(halves[0], expected.map(|bits| bits as u32), "{what}");
        assert!(expected.is_none_or(|bits| halves[1] == Some((bits >> 32) as u32)), "{what}");
    }
}

fn signed(bits: u64, width: u8) -> i128 {
    i128::from(bits) - (i128::from(bits >> (width - 1)) << width)
}

#[test]
fn integer_arithmetic_wraps_at_each_width() {
    for width in [8, 16, 32, 64] {
        let (ty, s) = (Scalar::Uint(width), |bits| signed(bits, width));
        let (same, test) = ((ty, ty), (ty, Scalar::Bool));
        let shift = |by: u64| (by < width.into()).then_some(by);
        check(IAdd, same, 2, |a, b| Some(a.wrapping_add(b)));
        check(ISub, same, 2, |a, b| Some(a.wrapping_sub(b)));
        check(IMul, same, 2, |a, b| Some(a.wrapping_mul(b)));
        check(UDiv, same, 2, u64::checked_div);
        check(UMod, same, 2, u64::checked_rem);
        let fits = |value: &i128| *value < 1 << (width - 1);
        check(SDiv, same, 2, |a, b| Some(s(a).checked_div(s(b)).filter(fits)? as u64));
        for op in [SRem, SMod] {
            check(op, same, 2, |a, b| a.checked_rem(b).filter(|_| s(a) >= 0 && s(b) >= 0));
        }
        check(SNegate, same, 1, |a, _| Some(a.wrapping_neg()));
        check(Not, same, 1, |a, _| Some(!a));
        check(ShiftLeftLogical, same, 2, |a, b| Some(a << shift(b)?));
        check(ShiftRightLogical, same, 2, |a, b| Some(a >> shift(b)?));
        check(ShiftRightArithmetic, same, 2, |a, b| Some((s(a) >> shift(b)?) as u64));
        check(BitCount, same, 1, |a, _| Some(a.count_ones().into()));
        check(BitReverse, same, 1, |a, _| Some(a.reverse_bits() >> (64 - width)));
        check(INotEqual, test, 2, |a, b| Some((a != b).into()));
        check(ULessThan, test, 2, |a, b| Some((a < b).into()));
        check(UGreaterThanEqual, test, 2, |a, b| Some((a >= b).into()));
        check(SGreaterThan, test, 2, |a, b| Some((s(a) > s(b)).into()));
        check(SLessThanEqual, test, 2, |a, b| Some((s(a) <= s(b)).into()));
    }
}

#[test]
fn conversions_keep_the_value() {
    for from in [8, 16, 32, 64] {
        let (int, s) = (Scalar::Int(from), |bits| signed(bits, from));
        for to in [8, 16, 32, 64].into_iter().filter(|&to| to != from) {
            check(SConvert, (int, Scalar::Int(to)), 1, |a, _| Some(s(a) as u64));
            check(UConvert, (int, Scalar::Uint(to)), 1, |a, _| Some(a));
        }
        check(ConvertSToF, (int, Scalar::Float(32)), 1, |a, _| {
            Some((s(a) as f32).to_bits().into())
        });
        check(ConvertUToF, (int, Scalar::Float(32)), 1, |a, _| Some((a as f32).to_bits().into()));
        check(ConvertSToF, (int, Scalar::Float(64)), 1, |a, _| Some((s(a) as f64).to_bits()));
        check(ConvertUToF, (int, Scalar::Float(16)), 1, |a, _| {
            Some(f16::from_f32(a as f32).to_bits().into())
        });
    }
    for width in [16, 32, 64] {
        let float = Scalar::Float(width);
        let number = |bits| Some(float.number(bits).to_f64()).filter(|value| value.abs() < 1e18);
        check(ConvertFToS, (float, Scalar::Int(64)), 1, |a, _| Some(number(a)? as i64 as u64));
        let seen = |bits| match float.number(bits).to_f64() {
            value if width == 32 => flushed(value),
            value => value,
        };
        check(FOrdLessThan, (float, Scalar::Bool), 2, |a, b| Some((seen(a) < seen(b)).into()));
        check(FUnordNotEqual, (float, Scalar::Bool), 2, |a, b| Some((seen(a) != seen(b)).into()));
    }
}

#[test]
fn only_floats_flush_what_is_subnormal() {
    let (float, double) = (Scalar::Float(32), Scalar::Float(64));
    let product = |a: u64, b: u64| {
        let result =
            flushed(f64::from(f32::from_bits(a as u32))) * flushed(f32::from_bits(b as u32).into());
        Some(if result.is_nan() { f32::NAN } else { flushed(result) as f32 }.to_bits().into())
    };
    check(FMul, (float, float), 2, product);
    let exact = |op: fn(f64, f64) -> f64| {
        move |a, b| {
            let result = op(f64::from_bits(a), f64::from_bits(b));
            Some(if result.is_nan() { f64::NAN } else { result }.to_bits())
        }
    };
    check(FAdd, (double, double), 2, exact(|a, b| a + b));
    check(FSub, (double, double), 2, exact(|a, b| a - b));
    check(FMul, (double, double), 2, exact(|a, b| a * b));
}

fn flushed(float: f64) -> f64 {
    if float.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(float) } else { float }
}

#[test]
fn a_conversion_rounds_as_it_is_told() {
    // Between the halves 1 and 1 + 2^-10, and past the largest.
    let input = [1.0009f32, -1.0009, 1.0001, -1.0001, 1e6].map(f32::to_bits);
    for (mode, halves) in [
        (FPRoundingMode::RTE, [0x3c01, 0xbc01, 0x3c00, 0xbc00, 0x7c00]),
        (FPRoundingMode::RTZ, [0x3c00, 0xbc00, 0x3c00, 0xbc00, 0x7bff]),
        (FPRoundingMode::RTP, [0x3c01, 0xbc00, 0x3c01, 0xbc00, 0x7c00]),
        (FPRoundingMode::RTN, [0x3c00, 0xbc01, 0x3c00, 0xbc01, 0x7bff]),
    ] {
        let mut s = Shader::new(5);
        let word = s.load(s.input, s.thread);
        let float = s.scalar_from_words(Scalar::Float(32), [word; 2]);
        let half = s.op(FConvert, Scalar::Float(16), &[float]);
        s.decorate(half, Decoration::FPRoundingMode, mode as u32);
        let [word, _] = s.scalar_to_words(Scalar::Float(16), half);
        s.store(s.output, s.thread, word);
        assert_eq!(run(&s.finish(1, &input, 5), &at_size(8)).output, halves.map(Some), "{mode:?}");
    }
}

#[test]
fn two_operations_in_a_row_keep_the_order_of_their_operands() {
    type Model = (Op, fn(u32, u32) -> u32);
    let inners: [Model; 4] = [
        (IAdd, |a, b| a + b),
        (ISub, |a, b| a - b),
        (IMul, |a, b| a * b),
        (BitwiseAnd, |a, b| a & b),
    ];
    let outers: [Model; 7] = [
        (ShiftLeftLogical, |a, b| a << b),
        (ShiftRightArithmetic, |a, b| a >> b),
        (BitwiseXor, |a, b| a ^ b),
        (ULessThan, |a, b| (a < b).into()),
        (ULessThanEqual, |a, b| (a <= b).into()),
        (SLessThan, |a, b| (a < b).into()),
        (SGreaterThanEqual, |a, b| (a >= b).into()),
    ];
    // Small enough that every result is a valid shift, and none is negative.
    let input: Vec<u32> = (0..32).flat_map(|t| [3 + t % 4, t % 3, t * 7 % 13]).collect();
    for ((inner, first), (outer, second)) in inners.into_iter().flat_map(|i| outers.map(|o| (i, o)))
    {
        let mut s = Shader::new(32);
        let [a, b, c] = [0, 1, 2].map(|word| s.own(word, 3)).map(|index| s.load(s.input, index));
        // Each order has its own first operation, since one with two users is not fused.
        let two = s.uint(2);
        let (left, right) = (s.op(inner, UINT, &[a, b]), s.op(inner, UINT, &[a, two]));
        for (word, operands) in (0..).zip([[left, c], [c, right]]) {
            let result = if !matches!(outer, ShiftLeftLogical | ShiftRightArithmetic | BitwiseXor) {
                let operands = [s.op(outer, Scalar::Bool, &operands), s.uint(1), s.uint(0)];
                s.op(Select, UINT, &operands)
            } else {
                s.op(outer, UINT, &operands)
            };
            let index = s.own(word, 2);
            s.store(s.output, index, result);
        }
        let wanted = input
            .as_chunks()
            .0
            .iter()
            .flat_map(|&[a, b, c]| [second(first(a, b), c), second(c, first(a, 2))].map(Some));
        let output = run(&s.finish(1, &input, 64), &at_size(32)).output;
        assert_eq!(output, wanted.collect::<Vec<_>>(), "{outer:?} of {inner:?}");
    }
}
