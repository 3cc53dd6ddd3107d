//! Workgroups that share a register file give what they would one after the other.

use spirv::{BuiltIn, Op, StorageClass};
use trace_format::{BufferId, Code, Dispatch, RunOptions, Scalar};
use wavedbg_findings::{DATA_RACE, DIVERGENT_BARRIER, NAN_PRODUCED, OUT_OF_BOUNDS};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;

use super::shader::{Ran, Shader, UINT, at_size, run};
use crate::bundle::Bundles;
use crate::checks::{Needs, Overlaps};
use crate::copies::Copies;
use crate::job::Job;
use crate::lanes::Isa;
use crate::machine::Machine;
use crate::prepared::Programs;
use crate::worker::Worker;
use crate::{Control, Prepared, ProgramKey};

const GROUPS: u32 = 23;
const SHARED: u32 = 0x108;

/// Whether the workgroups run in bundles, of which none gives up.
fn runs_bundled(dispatch: &Dispatch, options: &RunOptions) -> bool {
    let (plan, progress) = (Plan::new(dispatch).expect("it is valid"), Progress::default());
    let key = ProgramKey::new(dispatch, options);
    let programs = Programs::new(dispatch, &key, &plan, Isa::best()).expect("it is lowered");
    let control = Control { threads: 1, progress: &progress, watch: None };
    let job = Job::new(&programs, dispatch, &plan, options, control).expect("it can start");
    let (needs, mut copies) = (Needs::new(&job, 1), Copies::new(&job, Vec::new(), 1));
    let (shared, bundles) =
        (copies.share(&job, Overlaps::new(&job, &needs)), Bundles::new(&job, 1));
    let mut worker = Worker::new(Machine::new(&job, &shared, &needs, 0), bundles.as_ref());
    let mut turns = 0..job.group_count;
    while !turns.is_empty() {
        if worker.run_some(&mut turns, |turn| turn).is_err() {
            return false;
        }
    }
    worker.bundler.is_some()
}

/// A shader, with the index of the workgroup and that of the thread within it.
fn shader(threads: u32) -> (Shader, u32, u32) {
    let mut s = Shader::new(threads);
    let [group, local] =
        [BuiltIn::WorkgroupId, BuiltIn::LocalInvocationId].map(|it| s.built_in(it));
    (s, group, local)
}

/// Each finding's code, workgroup and count.
fn sightings(ran: &Ran) -> Vec<(Code, u32, u64)> {
    let all = ran.execution.findings.iter();
    all.map(|it| (it.code, it.group.coordinates()[0], it.count)).collect()
}

/// Workgroup `g` rotates its threads' values by one place, `g % 4 + 1` times.
#[test]
fn members_have_their_own_groupshared_memory_and_barriers() {
    for (threads, size) in [(3, 4), (8, 8), (8, 32), (24, 4), (40, 16), (64, 128), (200, 32)] {
        let (mut s, group, local) = shader(threads);
        let (ring, own) =
            (s.array(StorageClass::Workgroup, threads), s.array(StorageClass::Private, 2));
        let [value, turn] = [0, 1].map(|at| s.uint(at));
        let (turns, next) = (s.with(Op::UMod, group, 4), s.with(Op::IAdd, local, 1));
        let next = s.with(Op::UMod, next, threads);
        s.store(own, value, s.thread);
        s.store(own, turn, turns);
        s.repeat(
            |s, _| {
                let held = s.load(own, value);
                s.store(ring, local, held);
                s.barrier(SHARED);
                let taken = s.load(ring, next);
                s.store(own, value, taken);
                s.barrier(SHARED);
            },
            |s| {
                let left = s.load(own, turn);
                let fewer = s.with(Op::ISub, left, 1);
                s.store(own, turn, fewer);
                s.with(Op::INotEqual, left, 0)
            },
        );
        let held = s.load(own, value);
        s.store(s.output, s.thread, held);
        let dispatch = s.finish(GROUPS, &[], (threads * GROUPS) as usize);
        let ran = run(&dispatch, &at_size(size));
        let rotated = |at: u32| Some(at - at % threads + (at + at / threads % 4 + 1) % threads);
        assert_eq!(ran.output, (0..threads * GROUPS).map(rotated).collect::<Vec<_>>());
        assert_eq!(ran.codes(), []);
        assert!(runs_bundled(&dispatch, &at_size(size)), "{threads} threads");
    }
}

#[test]
fn a_barrier_of_the_other_members_hides_no_race() {
    let (mut s, group, local) = shader(8);
    let (ring, other) = (s.array(StorageClass::Workgroup, 8), s.with(Op::BitwiseXor, local, 1));
    s.store(ring, local, s.thread);
    let waits = s.with(Op::INotEqual, group, 9);
    s.when(waits, |s| s.barrier(SHARED));
    let taken = s.load(ring, other);
    s.store(s.output, s.thread, taken);
    let ran = run(&s.finish(GROUPS, &[], 8 * GROUPS as usize), &at_size(8));
    assert_eq!(sightings(&ran), [(DATA_RACE, 9, 8)]);
}

#[test]
fn a_barrier_that_some_of_one_member_miss_is_found() {
    let (mut s, ..) = shader(8);
    let waits = s.with(Op::INotEqual, s.thread, 9 * 8 + 3);
    s.when(waits, |s| s.barrier(SHARED));
    let ran = run(&s.finish(GROUPS, &[], 1), &at_size(4));
    assert_eq!(sightings(&ran), [(DIVERGENT_BARRIER, 9, 7)]);
}

/// The workgroups from 5 on add one to a word. With a barrier before the store, it orders none of them.
#[test]
fn workgroups_that_race_still_run_in_their_order() {
    for has_barrier in [false, true] {
        let (mut s, group, _) = shader(1);
        let [zero, five] = [0, 5].map(|it| s.uint(it));
        let counts = s.op(Op::UGreaterThanEqual, Scalar::Bool, &[group, five]);
        s.when(counts, |s| {
            let count = s.load(s.output, zero);
            let more = s.with(Op::IAdd, count, 1);
            if has_barrier {
                s.barrier(0x148);
            }
            s.store(s.output, zero, more);
        });
        let ran = run(&s.finish(GROUPS, &[], 1), &at_size(4));
        assert_eq!(ran.output, [Some(GROUPS - 5)]);
        assert!(ran.codes().contains(&DATA_RACE));
    }
}

/// Workgroup 9 stores to a word first, and workgroup 8 in a later step.
#[test]
fn the_last_workgroup_to_store_wins() {
    let (mut s, group, _) = shader(1);
    for storer in [9, 8] {
        let (stores, zero) = (s.with(Op::IEqual, group, storer), s.uint(0));
        s.when(stores, |s| s.store(s.output, zero, group));
    }
    assert_eq!(run(&s.finish(GROUPS, &[], 1), &at_size(4)).output, [Some(9)]);
}

#[test]
fn tickets_are_bundled_only_where_each_thread_takes_one() {
    for each in [1, 2] {
        let (mut s, ..) = shader(4);
        let (zero, one) = (s.uint(0), s.uint(1));
        let ticket = (0..each).fold(0, |_, _| s.atomic(Op::AtomicIAdd, s.output, zero, one));
        // It shows in the findings, since `output` is the counter's alone.
        let lucky = s.with(Op::IEqual, ticket, 4 * each * 10 - 1);
        s.when(lucky, |s| {
            let value = s.load(s.input, zero);
            s.use_value(value);
        });
        let dispatch = s.finish(GROUPS, &[], 1);
        let ran = run(&dispatch, &at_size(4));
        assert_eq!(sightings(&ran), [(OUT_OF_BOUNDS, 9, 1)]);
        let unchecked = RunOptions { checks: false, ..at_size(4) };
        assert_eq!(runs_bundled(&dispatch, &unchecked), each == 1);
    }
}

/// Nothing follows the atomic's block, so only the next turn lets later workgroups go on.
#[test]
fn a_ticket_in_the_last_block_holds_no_thread_up() {
    let (mut s, ..) = shader(32);
    let (zero, one, own) = (s.uint(0), s.uint(1), s.with(Op::IAdd, s.thread, 1));
    let ticket = s.atomic(Op::AtomicIAdd, s.input, zero, one);
    s.store(s.output, own, ticket);
    let mut dispatch = s.finish(GROUPS, &[0], 1 + 32 * GROUPS as usize);
    dispatch.buffers[BufferId(0)].writable = true;
    let tickets = [0].into_iter().chain(0..32 * GROUPS).map(Some);
    assert_eq!(run(&dispatch, &at_size(32)).output, tickets.collect::<Vec<_>>());
    assert!(runs_bundled(&dispatch, &at_size(32)));
}

#[test]
fn an_index_past_groupshared_memory_reaches_no_other_member() {
    let (mut s, group, local) = shader(8);
    let (ring, strays) = (s.array(StorageClass::Workgroup, 8), s.with(Op::IEqual, group, 9));
    s.store(ring, local, s.thread);
    let beyond = s.with(Op::IAdd, local, 8);
    s.when(strays, |s| s.store(ring, beyond, local));
    let kept = s.load(ring, local);
    s.store(s.output, s.thread, kept);
    let ran = run(&s.finish(GROUPS, &[], 8 * GROUPS as usize), &at_size(8));
    assert_eq!(ran.output, (0..8 * GROUPS).map(Some).collect::<Vec<_>>());
    assert_eq!(sightings(&ran), [(OUT_OF_BOUNDS, 9, 8)]);
}

#[test]
fn a_known_finding_is_counted_and_a_new_one_names_its_workgroup() {
    for first in [0, 9] {
        let (mut s, group, local) = shader(8);
        let from = s.uint(first);
        let reads = s.op(Op::UGreaterThanEqual, Scalar::Bool, &[group, from]);
        s.when(reads, |s| {
            let value = s.load(s.input, local);
            s.store(s.output, s.thread, value);
        });
        let dispatch = s.finish(GROUPS, &[1; 6], 8 * GROUPS as usize);
        let count = 2 * u64::from(GROUPS - first);
        assert_eq!(sightings(&run(&dispatch, &at_size(8))), [(OUT_OF_BOUNDS, first, count)]);
        assert_eq!(runs_bundled(&dispatch, &at_size(8)), first == 0);
    }
}

#[test]
fn a_nan_is_traced_in_its_own_member() {
    let (mut s, group, _) = shader(8);
    let (floats, nine) = (s.view_of_output(Scalar::Float(32)), s.uint(9));
    let distance = s.op(Op::ISub, UINT, &[group, nine]);
    let number = s.op(Op::ConvertUToF, Scalar::Float(32), &[distance]);
    let ratio = s.op(Op::FDiv, Scalar::Float(32), &[number, number]);
    s.store(floats, s.thread, ratio);
    let dispatch = s.finish(GROUPS, &[], 8 * GROUPS as usize);
    assert_eq!(sightings(&run(&dispatch, &at_size(8))), [(NAN_PRODUCED, 9, 8)]);
    assert!(runs_bundled(&dispatch, &at_size(8)));
}

#[test]
fn without_the_checks_only_other_members_are_rivals() {
    for (threads, per_word) in [(8, 8), (32, 4), (8, 16)] {
        let (mut s, ..) = shader(threads);
        let word = s.with(Op::UDiv, s.thread, per_word);
        let before = s.load(s.output, word);
        let sum = s.op(Op::IAdd, UINT, &[before, s.thread]);
        s.store(s.output, word, sum);
        let dispatch = s.finish(GROUPS, &[], (threads * GROUPS).div_ceil(per_word) as usize);
        run(&dispatch, &at_size(8));
        let unchecked = RunOptions { checks: false, ..at_size(8) };
        assert_eq!(runs_bundled(&dispatch, &unchecked), per_word <= threads);
    }
}

/// Only the last workgroup reads past the shorter input.
#[test]
fn a_finding_after_a_calm_dispatch_is_not_missed() {
    let [calm, short] = [0, 3].map(|missing| {
        let (mut s, ..) = shader(8);
        let value = s.load(s.input, s.thread);
        s.store(s.output, s.thread, value);
        s.finish(GROUPS, &vec![1; 8 * GROUPS as usize - missing], 8 * GROUPS as usize)
    });
    let (plan, progress) = (Plan::new(&calm).expect("it is valid"), Progress::default());
    let prepared = Prepared::new(&calm, plan.into(), &at_size(8)).expect("it is lowered");
    let control = Control { threads: 1, progress: &progress, watch: None };
    let found = [&calm, &calm, &short, &calm].map(|dispatch| {
        let outcome = prepared.run(dispatch, &at_size(8), control).expect("it can start");
        sightings(&Ran { output: Vec::new(), execution: outcome.execution })
    });
    assert_eq!(found, [vec![], vec![], vec![(OUT_OF_BOUNDS, GROUPS - 1, 3)], vec![]]);
}
