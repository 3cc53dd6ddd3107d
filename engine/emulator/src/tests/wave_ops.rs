//! Every subgroup operation against its specification, written out for one lane at a time.

use half::f16;
use spirv::Op::{self, *};
use trace_format::{Scalar, WAVE_SIZES};

use super::Random;
use super::shader::{Shader, UINT, at_size, run};

/// The input words of a thread: whether it is active, its value, a selector and a mask.
const IN: u32 = 8;
const OUT: u32 = 4;

/// What the model knows of one wave. Only active lanes have an entry.
struct Wave {
    size: u32,
    lanes: Vec<Input>,
}

#[derive(Clone, Copy)]
struct Input {
    lane: u32,
    value: u64,
    selector: u32,
    mask: u128,
}

#[derive(Clone, Copy)]
struct Operands {
    ty: u32,
    value: u32,
    selector: u32,
    mask: u32,
}

/// The type of a result: a scalar, or else a mask.
type Gives = Option<Scalar>;

impl Wave {
    fn read(&self, lane: Option<u32>) -> Option<u128> {
        self.lanes.iter().find(|input| Some(input.lane) == lane).map(|input| input.value.into())
    }

    fn mask_of(&self, test: impl Fn(&Input) -> bool) -> u128 {
        self.lanes.iter().filter(|input| test(input)).map(|input| 1 << input.lane).sum()
    }
}

/// Runs an op in five waves at each size: full, partial, with one lane, with its lanes in runs, and
/// partly filled. `uniform` gives the lanes of a wave one selector.
#[track_caller]
fn check(
    name: &str,
    (scalar, gives, uniform): (Scalar, Gives, bool),
    emit: impl Fn(&mut Shader, Operands) -> u32,
    model: impl Fn(&Wave, Input) -> Option<u128>,
) {
    for size in WAVE_SIZES {
        let threads = 5 * size - 1;
        let mut random = Random(size.into());
        let waves: Vec<Wave> =
            (0..5).map(|nth| random_wave(&mut random, size, nth, scalar, uniform)).collect();
        let mut input = vec![0; (threads * IN) as usize];
        let mut expected = vec![Some(0); (threads * OUT) as usize];
        for (wave, first) in waves.iter().zip((0..).step_by(size as usize)) {
            for &own in &wave.lanes {
                let words = |bits: u128| [0, 32, 64, 96].map(|shift| (bits >> shift) as u32);
                let given = [
                    [1, own.value as u32, (own.value >> 32) as u32, own.selector],
                    words(own.mask),
                ];
                input[((first + own.lane) * IN) as usize..][..IN as usize]
                    .copy_from_slice(given.as_flattened());
                let result = model(wave, own);
                let used = gives.map_or(4, |scalar| scalar.bits().div_ceil(32)) as usize;
                for (at, out) in
                    expected[((first + own.lane) * OUT) as usize..][..used].iter_mut().enumerate()
                {
                    *out = result.map(|bits| words(bits)[at]);
                }
            }
        }
        let dispatch = shader(threads, scalar, gives, &emit).finish(1, &input, expected.len());
        let ran = run(&dispatch, &at_size(size));
        assert_eq!(ran.output, expected, "{name} of {scalar} with {size} lanes");
        assert_eq!(
            ran.codes().is_empty(),
            !expected.contains(&None),
            "findings of {name}: {:?}",
            ran.codes()
        );
    }
}

fn random_wave(random: &mut Random, size: u32, nth: u32, scalar: Scalar, uniform: bool) -> Wave {
    let (only, common) = (random.below(size), random.below(size));
    let classes: Vec<u32> = (0..size).map(|_| random.below(3)).collect();
    let lanes = (0..size).filter_map(|lane| {
        let active = [
            true,
            random.below(3) > 0,
            lane == only,
            lane / 2 % 16 > 8 || lane < 2,
            lane + 1 < size,
        ];
        // Floats are ±1 and a few 2s and halves, so that every sum and product is exact in any order.
        let float =
            [1.0, -1.0, if lane < 8 { 2.0 } else { 1.0 }, if lane < 4 { 0.5 } else { -1.0 }];
        let value = match scalar {
            Scalar::Bool => u64::from(nth == 0 || random.below(4) > 0),
            Scalar::Float(width) => encode(width, float[random.below(4) as usize]),
            _ if nth == 3 => u64::from(random.below(2)),
            _ => random.bits() >> (64 - scalar.bits()),
        };
        let selector = if uniform { common } else { random.below(size + 2) };
        // Bits past the wave's end are set, and must be ignored.
        let alike = |other: &u32| {
            classes.get(*other as usize).is_none_or(|&class| class == classes[lane as usize])
        };
        let mask = (0..128).filter(alike).map(|other| 1 << other).sum();
        active[nth as usize].then_some(Input { lane, value, selector, mask })
    });
    Wave { size, lanes: lanes.collect() }
}

fn shader(
    threads: u32,
    scalar: Scalar,
    gives: Gives,
    emit: impl Fn(&mut Shader, Operands) -> u32,
) -> Shader {
    let mut s = Shader::new(threads);
    let words: [u32; IN as usize] = std::array::from_fn(|word| {
        let index = s.own(word as u32, IN);
        s.load(s.input, index)
    });
    let (active, quad) = (s.with(INotEqual, words[0], 0), s.words(4));
    let operands = Operands {
        ty: gives.map_or(quad, |scalar| s.ty(scalar)),
        value: s.scalar_from_words(scalar, [words[1], words[2]]),
        selector: words[3],
        mask: s.typed(CompositeConstruct, quad, &words[4..]),
    };
    s.when(active, |s| {
        let result = emit(s, operands);
        let parts = match gives {
            Some(scalar) => s.scalar_to_words(scalar, result).to_vec(),
            None => (0..4).map(|word| s.op(CompositeExtract, UINT, &[result, word])).collect(),
        };
        for (word, part) in (0..).zip(parts) {
            let index = s.own(word, OUT);
            s.store(s.output, index, part);
        }
    });
    s
}

fn encode(width: u8, value: f64) -> u64 {
    match width {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

const BOOL: Scalar = Scalar::Bool;

#[test]
fn votes_and_ballots() {
    let unary = |op| move |s: &mut Shader, o: Operands| s.wave(op, o.ty, &[o.value]);
    let scopeless = |op| move |s: &mut Shader, o: Operands| s.typed(op, o.ty, &[o.value]);
    let vote = (BOOL, Some(BOOL), false);
    let truths = |wave: &Wave| wave.mask_of(|input| input.value != 0);
    let lies = |wave: &Wave| wave.mask_of(|input| input.value == 0);
    let quad = |own: Input| 0xf << (own.lane / 4 * 4);
    let elect = |s: &mut Shader, o: Operands| s.wave(GroupNonUniformElect, o.ty, &[]);
    check("elect", vote, elect, |wave, own| Some((own.lane == wave.lanes[0].lane).into()));
    check("all", vote, unary(GroupNonUniformAll), |wave, _| Some((lies(wave) == 0).into()));
    check("any", vote, unary(GroupNonUniformAny), |wave, _| Some((truths(wave) != 0).into()));
    check("quad all", vote, scopeless(GroupNonUniformQuadAllKHR), |wave, own| {
        Some((lies(wave) & quad(own) == 0).into())
    });
    check("quad any", vote, scopeless(GroupNonUniformQuadAnyKHR), |wave, own| {
        Some((truths(wave) & quad(own) != 0).into())
    });
    check("ballot", (BOOL, None, false), unary(GroupNonUniformBallot), |wave, _| {
        Some(truths(wave))
    });
    for scalar in [BOOL, UINT, Scalar::Int(64), Scalar::Float(16), Scalar::Float(64)] {
        let same = |wave: &Wave, own: Input| wave.mask_of(|other| other.value == own.value);
        check(
            "match",
            (scalar, None, false),
            scopeless(GroupNonUniformPartitionEXT),
            |wave, own| Some(same(wave, own)),
        );
        check(
            "all equal",
            (scalar, Some(BOOL), false),
            unary(GroupNonUniformAllEqual),
            |wave, own| Some((same(wave, own) == wave.mask_of(|_| true)).into()),
        );
    }
}

#[test]
fn masks_are_read_as_given() {
    let bits = |wave: &Wave, own: Input| (0..wave.size).filter(move |bit| own.mask >> bit & 1 != 0);
    let of_mask = |op| move |s: &mut Shader, o: Operands| s.wave(op, o.ty, &[o.mask]);
    let (number, truth) = ((UINT, Some(UINT), true), (UINT, Some(BOOL), true));
    check("lowest", number, of_mask(GroupNonUniformBallotFindLSB), |wave, own| {
        bits(wave, own).min().map(u128::from)
    });
    check("highest", number, of_mask(GroupNonUniformBallotFindMSB), |wave, own| {
        bits(wave, own).max().map(u128::from)
    });
    let extract = |s: &mut Shader, o: Operands| {
        s.wave(GroupNonUniformBallotBitExtract, o.ty, &[o.mask, o.selector])
    };
    check("extract", truth, extract, |_, own| Some(own.mask >> own.selector & 1));
    let inverse = |s: &mut Shader, o: Operands| {
        let quad = s.words(4);
        let mask = s.wave(GroupNonUniformBroadcastFirst, quad, &[o.mask]);
        s.wave(GroupNonUniformInverseBallot, o.ty, &[mask])
    };
    check("inverse", truth, inverse, |wave, own| Some(wave.lanes[0].mask >> own.lane & 1));
    for span in 0..3 {
        let count = |s: &mut Shader, o: Operands| {
            s.wave(GroupNonUniformBallotBitCount, o.ty, &[span, o.mask])
        };
        check("count", number, count, |wave, own| {
            Some(
                bits(wave, own)
                    .filter(|&bit| [true, bit <= own.lane, bit < own.lane][span as usize])
                    .count() as u128,
            )
        });
    }
}

#[test]
fn reads_of_other_lanes_are_undefined_where_those_are_inactive() {
    for scalar in [UINT, Scalar::Float(16), Scalar::Int(64), BOOL] {
        let (varying, uniform) = ((scalar, Some(scalar), false), (scalar, Some(scalar), true));
        let binary =
            |op| move |s: &mut Shader, o: Operands| s.wave(op, o.ty, &[o.value, o.selector]);
        let first =
            |s: &mut Shader, o: Operands| s.wave(GroupNonUniformBroadcastFirst, o.ty, &[o.value]);
        check("first", varying, first, |wave, _| wave.read(Some(wave.lanes[0].lane)));
        check("broadcast", uniform, binary(GroupNonUniformBroadcast), |wave, own| {
            wave.read(Some(own.selector))
        });
        check("shuffle", varying, binary(GroupNonUniformShuffle), |wave, own| {
            wave.read(Some(own.selector))
        });
        check("xor", varying, binary(GroupNonUniformShuffleXor), |wave, own| {
            wave.read(Some(own.lane ^ own.selector))
        });
        check("up", varying, binary(GroupNonUniformShuffleUp), |wave, own| {
            wave.read(own.lane.checked_sub(own.selector))
        });
        check("down", varying, binary(GroupNonUniformShuffleDown), |wave, own| {
            wave.read(Some(own.lane + own.selector))
        });
        check("rotate", uniform, binary(GroupNonUniformRotateKHR), |wave, own| {
            wave.read(Some((own.lane + own.selector) % wave.size))
        });
        let in_fours = |s: &mut Shader, o: Operands| {
            let four = s.uint(4);
            s.wave(GroupNonUniformRotateKHR, o.ty, &[o.value, o.selector, four])
        };
        check("rotate in fours", uniform, in_fours, |wave, own| {
            wave.read(Some(own.lane / 4 * 4 + (own.lane + own.selector) % 4))
        });
        let quad = |s: &mut Shader, o: Operands| {
            let index = s.with(UMod, o.selector, 5);
            s.wave(GroupNonUniformQuadBroadcast, o.ty, &[o.value, index])
        };
        check("quad broadcast", uniform, quad, |wave, own| {
            wave.read((own.selector % 5 < 4).then_some(own.lane / 4 * 4 + own.selector % 5))
        });
        for (direction, partners) in (0..).zip([[1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]]) {
            let swap = |s: &mut Shader, o: Operands| {
                let direction = s.uint(direction);
                s.wave(GroupNonUniformQuadSwap, o.ty, &[o.value, direction])
            };
            check("quad swap", varying, swap, |wave, own| {
                wave.read(Some(own.lane / 4 * 4 + partners[own.lane as usize % 4]))
            });
        }
    }
}

/// The result of an arithmetic op over some values, or its identity.
fn fold(op: Op, scalar: Scalar, values: impl Iterator<Item = u64>) -> u64 {
    let width = scalar.bits();
    let ones = if scalar == BOOL { 1 } else { u64::MAX >> (64 - width) };
    let signed = |bits: &u64| (bits << (64 - width)) as i64;
    if let Scalar::Float(width) = scalar {
        let floats = values.map(|bits| scalar.number(bits).to_f64());
        return encode(
            width,
            match op {
                GroupNonUniformFAdd => floats.fold(0.0, |sum, value| sum + value),
                GroupNonUniformFMul => floats.product(),
                GroupNonUniformFMin => floats.fold(f64::INFINITY, f64::min),
                _ => floats.fold(f64::NEG_INFINITY, f64::max),
            },
        );
    }
    ones & match op {
        GroupNonUniformIAdd => values.fold(0, u64::wrapping_add),
        GroupNonUniformIMul => values.fold(1, u64::wrapping_mul),
        GroupNonUniformUMin => values.min().unwrap_or(ones),
        GroupNonUniformUMax => values.max().unwrap_or(0),
        GroupNonUniformSMin => values.min_by_key(signed).unwrap_or(ones / 2),
        GroupNonUniformSMax => values.max_by_key(signed).unwrap_or(ones / 2 + 1),
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => {
            values.fold(ones, |all, bits| all & bits)
        }
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => {
            values.fold(0, |any, bits| any | bits)
        }
        _ => values.fold(0, |odd, bits| odd ^ bits),
    }
}

/// Reduce, both scans, clusters of two and four, and the three partitioned forms.
fn check_arithmetic(op: Op, scalar: Scalar) {
    for (form, cluster) in [(0, 0), (1, 0), (2, 0), (3, 2), (3, 4), (6, 0), (7, 0), (8, 0)] {
        let emit = |s: &mut Shader, o: Operands| match form {
            0..3 => s.wave(op, o.ty, &[form, o.value]),
            3 => {
                let cluster = s.uint(cluster);
                s.wave(op, o.ty, &[form, o.value, cluster])
            }
            _ => s.wave(op, o.ty, &[form, o.value, o.mask]),
        };
        check(
            &format!("{op:?} in form {form}"),
            (scalar, Some(scalar), false),
            emit,
            |wave, own| {
                let counts = |other: &&Input| {
                    let member = match form {
                        3 => other.lane / cluster == own.lane / cluster,
                        6.. => own.mask >> other.lane & 1 != 0,
                        _ => true,
                    };
                    member
                        && [true, other.lane <= own.lane, other.lane < own.lane][form as usize % 3]
                };
                Some(
                    fold(op, scalar, wave.lanes.iter().filter(counts).map(|other| other.value))
                        .into(),
                )
            },
        );
    }
}

#[test]
fn integer_reductions_and_scans() {
    let ops = [
        GroupNonUniformIAdd,
        GroupNonUniformIMul,
        GroupNonUniformUMin,
        GroupNonUniformUMax,
        GroupNonUniformSMin,
        GroupNonUniformSMax,
    ];
    for (op, other) in ops.into_iter().zip([
        Scalar::Int(64),
        Scalar::Uint(8),
        Scalar::Uint(64),
        Scalar::Uint(16),
        Scalar::Int(8),
        Scalar::Int(64),
    ]) {
        check_arithmetic(op, UINT);
        check_arithmetic(op, other);
    }
}

#[test]
fn bitwise_and_logical_reductions_and_scans() {
    for op in [GroupNonUniformBitwiseAnd, GroupNonUniformBitwiseOr, GroupNonUniformBitwiseXor] {
        [UINT, Scalar::Int(16), Scalar::Uint(64)]
            .into_iter()
            .for_each(|scalar| check_arithmetic(op, scalar));
    }
    for op in [GroupNonUniformLogicalAnd, GroupNonUniformLogicalOr, GroupNonUniformLogicalXor] {
        check_arithmetic(op, BOOL);
    }
}

#[test]
fn float_reductions_and_scans() {
    for op in [GroupNonUniformFAdd, GroupNonUniformFMul, GroupNonUniformFMin, GroupNonUniformFMax] {
        [16, 32, 64].into_iter().for_each(|width| check_arithmetic(op, Scalar::Float(width)));
    }
}
