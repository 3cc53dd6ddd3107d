//! Random accesses and barriers, against a list of who touched what.

use spirv::{Op, StorageClass};
use trace_format::Scalar;
use wavedbg_findings::{DATA_RACE, HARMLESS_RACE};

use super::Random;
use super::shader::{Shader, at_size, run};

const THREADS: u32 = 48;
const WORDS: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

/// The threads below `threads` touch the word `(thread / divisor * stride + start) % WORDS`.
#[derive(Clone, Copy)]
struct Access {
    kind: Kind,
    phase: u32,
    threads: u32,
    divisor: u32,
    stride: u32,
    start: u32,
}

fn random_accesses(random: &mut Random) -> Vec<Access> {
    let mut phase = 0;
    let access = |_| {
        phase += random.below(3) / 2;
        let mut pick = |choices: &[u32]| choices[random.below(choices.len() as u32) as usize];
        let kind = [Kind::Read, Kind::Write, Kind::Atomic][pick(&[0, 0, 1, 1, 2]) as usize];
        Access {
            kind,
            phase,
            threads: pick(&[1, 19, THREADS, 2 * THREADS]),
            divisor: if kind == Kind::Write { 1 } else { pick(&[1, 1, 2, 16]) },
            stride: pick(&[1, 1, 4, 37, WORDS - 1]),
            start: pick(&[0, 0, 1, 47, 48, 500]),
        }
    };
    (0..3).map(access).collect()
}

/// Threads count on through both workgroups, which share a buffer and no barrier.
fn races(accesses: &[Access], is_buffer: bool) -> bool {
    let touches = accesses.iter().flat_map(|&access| {
        let word = move |thread| (thread / access.divisor * access.stride + access.start) % WORDS;
        (0..access.threads).map(move |thread| (access, thread, word(thread)))
    });
    let touches: Vec<_> = touches.collect();
    touches.iter().any(|&(a, one, word)| {
        touches.iter().any(|&(b, other, other_word)| {
            let meet =
                if one / THREADS == other / THREADS { a.phase == b.phase } else { is_buffer };
            word == other_word
                && one != other
                && meet
                && (a.kind != b.kind || a.kind == Kind::Write)
        })
    })
}

#[test]
fn a_race_is_found_exactly_where_two_threads_meet() {
    let (mut random, mut racy) = (Random(11), 0);
    for case in 0..200 {
        let (accesses, is_buffer) = (random_accesses(&mut random), case % 2 == 0);
        let mut s = Shader::new(THREADS);
        let array = if is_buffer { s.output } else { s.array(StorageClass::Workgroup, WORDS) };
        let mut phase = 0;
        for access in &accesses {
            if std::mem::replace(&mut phase, access.phase) != access.phase {
                s.barrier(0x148);
            }
            let steps = [Op::UDiv, Op::IMul, Op::IAdd, Op::UMod];
            let index = steps.into_iter().zip([access.divisor, access.stride, access.start, WORDS]);
            let index = index.fold(s.thread, |index, (op, by)| s.with(op, index, by));
            let takes_part = s.with(Op::ULessThan, s.thread, access.threads);
            s.when(takes_part, |s| match access.kind {
                Kind::Read => {
                    let value = s.load(array, index);
                    s.use_value(value);
                }
                Kind::Write => s.store(array, index, s.thread),
                Kind::Atomic => _ = s.atomic(Op::AtomicIAdd, array, index, s.thread),
            });
        }
        let found = run(&s.finish(2, &[0], WORDS as usize), &at_size(16)).codes();
        let is_found = found.contains(&DATA_RACE) || found.contains(&HARMLESS_RACE);
        assert_eq!(is_found, races(&accesses, is_buffer), "case {case}");
        racy += u32::from(races(&accesses, is_buffer));
    }
    assert!((50..150).contains(&racy), "{racy} cases race, so one side is hardly tried");
}

/// All threads store 7 to one of four words, and then the threads from `first` on store `again` there.
#[test]
fn stores_of_one_value_do_not_race_until_another_follows() {
    for (first, again, races) in
        [(THREADS, 8, false), (0, 7, false), (44, 7, false), (0, 8, true), (44, 8, true)]
    {
        let mut s = Shader::new(THREADS);
        let (word, [seven, again]) =
            (s.with(Op::UMod, s.thread, 4), [7, again].map(|it| s.uint(it)));
        s.store(s.output, word, seven);
        let first = s.uint(first);
        let is_late = s.op(Op::UGreaterThanEqual, Scalar::Bool, &[s.thread, first]);
        s.when(is_late, |s| s.store(s.output, word, again));
        let found = run(&s.finish(1, &[], 4), &at_size(16)).codes();
        assert_eq!(found.contains(&DATA_RACE), races, "{found:?}");
    }
}

/// Thread 0 stores `first`, then all store 7, and then all read the word back.
#[test]
fn a_value_that_all_store_is_read_back_safely_only_if_no_other_may_come_between() {
    for (first, is_ordered, races) in [(7, false, false), (8, false, true), (8, true, false)] {
        let mut s = Shader::new(16);
        let (word, [zero, seven, first]) =
            (s.array(StorageClass::Workgroup, 1), [0, 7, first].map(|it| s.uint(it)));
        let leads = s.with(Op::IEqual, s.thread, 0);
        s.when(leads, |s| s.store(word, zero, first));
        if is_ordered {
            let of_the_wave = [3, 3, 0x108].map(|value| s.uint(value));
            s.emit(Op::ControlBarrier, &of_the_wave);
        }
        s.store(word, zero, seven);
        let value = s.load(word, zero);
        s.store(s.output, s.thread, value);
        let found = run(&s.finish(1, &[], 16), &at_size(16)).codes();
        assert_eq!(found.contains(&DATA_RACE), races, "{found:?}");
    }
}
