//! What only makes a run faster must not show: loads in machine code, marks, unrolled loops, and atomics
//! on several CPU threads.

use spirv::{BuiltIn, Op, StorageClass};
use trace_format::{RunOptions, Scalar};
use wavedbg_findings::{NAN_PRODUCED, OUT_OF_BOUNDS, UNINITIALIZED_READ};
use wavedbg_spirv::Plan;

use super::Random;
use super::shader::{Shader, UINT, at_size, run};
use crate::lanes::MARK;

const THREADS: u32 = 40;
const GROUPS: u32 = 5;

/// Runs `body` with the numbers below `count`, in a loop that can be unrolled.
fn count_to(s: &mut Shader, count: u32, body: impl FnOnce(&mut Shader, u32)) {
    let (counter, zero) = (s.array(StorageClass::Private, 1), s.uint(0));
    s.store(counter, zero, zero);
    s.repeat(
        |s, _| {
            let turn = s.load(counter, zero);
            body(s, turn);
        },
        |s| {
            let turn = s.load(counter, zero);
            let next = s.with(Op::IAdd, turn, 1);
            s.store(counter, zero, next);
            s.with(Op::ULessThan, next, count)
        },
    );
}

/// Threads load three neighbours from a buffer, or from a groupshared copy that may have holes.
#[test]
fn each_load_gives_its_own_element_however_the_lanes_lie() {
    let random = &mut Random(5);
    for case in 0..96 {
        let (bits, len) = ([32, 32, 16, 8][case % 4], [7, 70, 160, 1300][case / 4 % 4]);
        let (is_shared, stride) = (case % 4 > 0, [0, 1, 2, 4, 17, !0][random.below(6) as usize]);
        let (hole, limit) = (random.below(2 * len), if case % 3 == 0 { len + 2 } else { len - 3 });
        let word = |_| if random.below(2 * len) == 0 { MARK } else { random.bits() as u32 };
        let input: Vec<u32> = (0..len).map(word).collect();

        let mut s = Shader::new(THREADS);
        let (mut source, narrow) = (s.input, Scalar::Uint(bits));
        if is_shared {
            source = s.array_of(StorageClass::Workgroup, narrow, len);
            let local = s.built_in(BuiltIn::LocalInvocationId);
            count_to(&mut s, len.div_ceil(THREADS), |s, turn| {
                let first = s.with(Op::IMul, turn, THREADS);
                let at = s.op(Op::IAdd, UINT, &[first, local]);
                let tests = [s.with(Op::ULessThan, at, len), s.with(Op::INotEqual, at, hole)];
                let is_written = s.op(Op::LogicalAnd, Scalar::Bool, &tests);
                s.when(is_written, |s| {
                    let word = s.load(s.input, at);
                    let value = s.scalar_from_words(narrow, [word; 2]);
                    s.store(source, at, value);
                });
            });
            s.barrier(0x108);
        }
        let (is_odd_one, spread) =
            (s.with(Op::UMod, s.thread, 7), s.with(Op::IMul, s.thread, stride));
        let (takes_part, stem) =
            (s.with(Op::INotEqual, is_odd_one, 0), s.with(Op::UMod, spread, limit));
        let (step, distances) =
            (1 << random.below(3), [[1, 0, 3], [1, 0, 1], [2, 3, 0]][case % 5 % 3]);
        let stem = s.with(Op::UDiv, stem, step);
        s.when(takes_part, |s| {
            let stem = s.with(Op::IMul, stem, step);
            for (word, plus) in (0..).zip(distances) {
                let (at, own) = (s.with(Op::IAdd, stem, plus), s.own(word, 3));
                let value = s.load(source, at);
                let [value, _] = s.scalar_to_words(narrow, value);
                s.store(s.output, own, value);
            }
        });
        let ran = run(&s.finish(GROUPS, &input, (3 * THREADS * GROUPS) as usize), &at_size(8));

        let mut codes = Vec::new();
        let expected =
            (0..THREADS * GROUPS).flat_map(|thread| distances.map(|plus| (thread, plus)));
        let expected = expected.map(|(thread, plus)| {
            match thread.wrapping_mul(stride) % limit / step * step + plus {
                _ if thread % 7 == 0 => Some(0),
                at if at >= len => Some(0).inspect(|_| codes.push(OUT_OF_BOUNDS)),
                at if is_shared && at == hole => {
                    codes.push(UNINITIALIZED_READ);
                    None
                }
                at => Some(input[at as usize] & u32::MAX >> (32 - bits)),
            }
        });
        assert_eq!(ran.output, expected.collect::<Vec<_>>(), "case {case}");
        assert!(codes.iter().all(|code| ran.codes().contains(code)), "case {case}");
        assert!(ran.codes().iter().all(|code| codes.contains(code)), "case {case}");
    }
}

/// Loads that lie side by side share a stage, and none may reach past the last of them.
#[test]
fn scattered_threads_load_any_choice_of_neighbours() {
    let random = &mut Random(6);
    for _ in 0..24 {
        let distances: Vec<u32> = (0..12).filter(|&at| at == 0 || random.below(3) > 0).collect();
        let (count, len) =
            (distances.len() as u32, 71 * (THREADS - 1) + distances.last().unwrap_or(&0) + 1);
        let input: Vec<u32> = (0..len).map(|_| random.bits() as u32).collect();
        let mut s = Shader::new(THREADS);
        let local = s.built_in(BuiltIn::LocalInvocationId);
        let stem = s.with(Op::IMul, local, 71);
        let load = |&plus: &u32| {
            let at = s.with(Op::IAdd, stem, plus);
            s.load(s.input, at)
        };
        for (word, value) in (0..).zip(distances.iter().rev().map(load).collect::<Vec<_>>()) {
            let own = s.own(word, count);
            s.store(s.output, own, value);
        }
        let ran = run(&s.finish(GROUPS, &input, (count * THREADS * GROUPS) as usize), &at_size(8));
        let stems = (0..THREADS * GROUPS).map(|thread| thread % THREADS * 71);
        let places = stems.flat_map(|stem| distances.iter().rev().map(move |plus| stem + plus));
        assert_eq!(ran.output, places.map(|at| Some(input[at as usize])).collect::<Vec<_>>());
    }
}

#[test]
fn a_loop_gives_the_same_whether_or_not_it_is_unrolled() {
    // Past 128 turns the inner loop stays one, and with a step limit both do.
    for (turns, max_steps) in [(5, None), (130, None), (5, Some(100_000))] {
        let mut s = Shader::new(16);
        let (sums, zero) = (s.array(StorageClass::Private, 4), s.uint(0));
        count_to(&mut s, 4, |s, row| {
            s.store(sums, row, s.thread);
            count_to(s, turns, |s, turn| {
                let is_early = s.op(Op::ULessThan, Scalar::Bool, &[turn, s.thread]);
                s.when(is_early, |s| {
                    let (sum, term) = (s.load(sums, row), s.op(Op::IMul, UINT, &[row, turn]));
                    let sum = s.op(Op::IAdd, UINT, &[sum, term]);
                    s.store(sums, row, sum);
                });
            });
        });
        let (three, first) = (s.uint(3), s.load(sums, zero));
        let last = s.load(sums, three);
        let both = s.op(Op::IAdd, UINT, &[first, last]);
        s.store(s.output, s.thread, both);
        let ran = run(&s.finish(2, &[], 32), &RunOptions { max_steps, ..at_size(8) });
        let sum = |thread: u32| Some(2 * thread + 3 * (0..thread.min(turns)).sum::<u32>());
        assert_eq!(ran.output, (0..32).map(sum).collect::<Vec<_>>());
        assert_eq!(ran.codes(), []);
    }
}

#[test]
fn a_nan_is_found_even_if_unrolling_folds_it() {
    let mut s = Shader::new(1);
    let floats = s.view_of_output(Scalar::Float(32));
    count_to(&mut s, 3, |s, turn| {
        let number = s.op(Op::ConvertUToF, Scalar::Float(32), &[turn]);
        let ratio = s.op(Op::FDiv, Scalar::Float(32), &[number, number]);
        s.store(floats, turn, ratio);
    });
    assert_eq!(run(&s.finish(1, &[], 3), &at_size(8)).codes(), [NAN_PRODUCED]);
}

#[test]
fn builds_are_one_program_only_if_they_store_the_same() {
    // Thread `t` stores `input[t + plus]`, through groupshared memory of some length.
    let build = |op, plus, len, is_padded| {
        let mut s = Shader::new(4);
        if is_padded {
            let unused = s.with(Op::IMul, s.thread, 99);
            s.load(s.input, unused);
        }
        let (copy, at) = (s.array(StorageClass::Workgroup, len), s.with(op, s.thread, plus));
        let value = s.load(s.input, at);
        s.store(copy, s.thread, value);
        let value = s.load(copy, s.thread);
        s.store(s.output, s.thread, value);
        let dispatch = s.finish(1, &[0; 8], 4);
        (Plan::new(&dispatch).expect("it is valid"), dispatch)
    };
    let (plan, dispatch) = &build(Op::IAdd, 1, 4, false);
    let is_same = |(other_plan, other): (Plan, _)| {
        crate::are_one_program([(dispatch, plan), (&other, &other_plan)], &at_size(4))
    };
    assert!(is_same(build(Op::IAdd, 1, 4, true)));
    assert!(!is_same(build(Op::IAdd, 2, 4, false)));
    assert!(!is_same(build(Op::BitwiseXor, 1, 4, false)));
    assert!(!is_same(build(Op::IAdd, 1, 3, false)));
}

#[test]
fn tickets_come_in_the_order_of_the_workgroups() {
    let mut s = Shader::new(4);
    let (zero, one) = (s.uint(0), s.uint(1));
    let ticket = s.atomic(Op::AtomicIAdd, s.output, zero, one);
    let is_third = s.with(Op::UMod, ticket, 3);
    let is_third = s.with(Op::IEqual, is_third, 0);
    let own = s.with(Op::IAdd, s.thread, 1);
    s.when(is_third, |s| s.store(s.output, own, ticket));
    let ran = run(&s.finish(300, &[], 1201), &at_size(4));
    let tickets = (0..1200).map(|thread| if thread % 3 == 0 { thread } else { 0 });
    assert_eq!(ran.output, [1200].into_iter().chain(tickets).map(Some).collect::<Vec<_>>());
}

#[test]
fn the_tallies_of_all_threads_are_combined() {
    type Combine = fn(u32, u32) -> u32;
    let sums: [(Op, Combine); 3] = [
        (Op::AtomicIAdd, u32::wrapping_add),
        (Op::AtomicUMax, u32::max),
        (Op::AtomicSMin, |a, b| (a as i32).min(b as i32) as u32),
    ];
    for (op, combine) in sums {
        let mut s = Shader::new(4);
        let (bin, value) = (s.with(Op::UMod, s.thread, 5), s.with(Op::IMul, s.thread, 0x9e37_79b9));
        s.atomic(op, s.output, bin, value);
        let values = |bin| (bin..1200u32).step_by(5).map(|thread| thread.wrapping_mul(0x9e37_79b9));
        let expected = (0..5).map(|bin| values(bin).fold(0, combine)).chain([0]);
        let ran = run(&s.finish(300, &[], 6), &at_size(4));
        assert_eq!(ran.output, expected.map(Some).collect::<Vec<_>>());
    }
}
