//! Waves and workgroups that wait for each other.

use spirv::{Op, StorageClass};
use trace_format::{Ending, Order, RunOptions, Scalar, Schedule, WAVE_SIZES};
use wavedbg_findings::{DATA_RACE, STEP_LIMIT, WAITS_FOR_WORKGROUP};

use super::shader::{Shader, UINT, at_size, run};

/// Threads add one to a count inside a groupshared lock: all of them, or the first of each wave.
fn lock(threads: u32, first_lanes_only: bool) -> trace_format::Dispatch {
    let mut s = Shader::new(threads);
    let (shared, bool) = (s.array(StorageClass::Workgroup, 2), s.ty(Scalar::Bool));
    let (zero, one) = (s.uint(0), s.uint(1));
    let is_first = s.with(Op::IEqual, s.thread, 0);
    s.when(is_first, |s| [zero, one].into_iter().for_each(|index| s.store(shared, index, zero)));
    s.barrier(0x108);
    let takes = match first_lanes_only {
        true => s.wave(Op::GroupNonUniformElect, bool, &[]),
        false => s.with(Op::ULessThan, s.thread, threads),
    };
    s.when(takes, |s| {
        s.repeat(
            |_, _| {},
            |s| {
                let held = s.atomic(Op::AtomicExchange, shared, zero, one);
                s.with(Op::INotEqual, held, 0)
            },
        );
        s.fence();
        let count = s.load(shared, one);
        let count = s.with(Op::IAdd, count, 1);
        s.store(shared, one, count);
        s.fence();
        s.atomic(Op::AtomicExchange, shared, zero, zero);
    });
    s.barrier(0x108);
    let count = s.load(shared, one);
    s.store(s.output, s.thread, count);
    s.finish(1, &[], threads as usize)
}

#[test]
fn the_first_lane_of_each_wave_takes_a_lock_in_turn() {
    for (size, order) in
        WAVE_SIZES.into_iter().flat_map(|size| [(size, Order::Rising), (size, Order::Falling)])
    {
        let options =
            RunOptions { schedule: Schedule { order, ..Schedule::default() }, ..at_size(size) };
        let ran = run(&lock(256, true), &options);
        assert_eq!(
            (ran.codes(), ran.output),
            (vec![], vec![Some(256 / size); 256]),
            "{size} lanes"
        );
    }
}

#[test]
fn a_lane_that_waits_for_its_own_wave_meets_the_step_limit() {
    let ran = run(&lock(8, false), &RunOptions { max_steps: Some(5000), ..at_size(32) });
    assert_eq!((ran.codes(), &ran.execution.ending), (vec![STEP_LIMIT], &Ending::StepLimit));
    assert_eq!(ran.execution.findings[0].lanes.0, 0xfe);
}

/// Each workgroup of one thread waits for the flag of the one before, then adds to its value.
fn chain(with_fences: bool) -> trace_format::Dispatch {
    let mut s = Shader::new(1);
    s.make_output_coherent();
    let (zero, one) = (s.uint(0), s.uint(1));
    let [flag, value, next_flag, next_value] = [0, 1, 2, 3].map(|word| s.own(word, 2));
    let follows = s.with(Op::INotEqual, s.thread, 0);
    s.when(follows, |s| {
        s.repeat(
            |_, _| {},
            |s| {
                let ready = s.atomic(Op::AtomicOr, s.output, flag, zero);
                s.with(Op::IEqual, ready, 0)
            },
        );
    });
    let fence = |s: &mut Shader| with_fences.then(|| s.fence());
    fence(&mut s);
    let before = s.load(s.output, value);
    let after = s.op(Op::IAdd, UINT, &[before, s.thread]);
    s.store(s.output, next_value, after);
    fence(&mut s);
    s.atomic(Op::AtomicExchange, s.output, next_flag, one);
    s.finish(50, &[], 102)
}

#[test]
fn fences_around_an_atomic_order_two_workgroups() {
    let ran = run(&chain(true), &at_size(32));
    assert_eq!((ran.codes(), ran.output[101]), (vec![WAITS_FOR_WORKGROUP], Some(49 * 50 / 2)));
    assert_eq!(run(&chain(false), &at_size(32)).codes(), [DATA_RACE, WAITS_FOR_WORKGROUP]);
}
