//! What is a finding, and what only looks like one.

use spirv::{Op, StorageClass};
use trace_format::{Code, Ending};
use wavedbg_findings::{
    DATA_RACE, DIVERGENT_BARRIER, INACTIVE_LANE_READ, INVALID_PARTITION, NARROW_BARRIER,
    NON_UNIFORM_OPERAND, OUT_OF_BOUNDS, UNINITIALIZED_READ,
};

use super::shader::{Ran, Shader, UINT, at_size, run};

const GROUPSHARED: u32 = 0x108;
const ALL_MEMORY: u32 = 0x148;

/// Runs four workgroups of 16 threads in waves of 8. `body` gets the thread's index in its workgroup.
#[track_caller]
fn check(expected: &[Code], body: impl FnOnce(&mut Shader, u32)) -> Ran {
    let mut s = Shader::new(16);
    let local = s.with(Op::UMod, s.thread, 16);
    body(&mut s, local);
    let ran = run(&s.finish(4, &[7; 64], 64), &at_size(8));
    assert_eq!(ran.codes(), expected);
    ran
}

/// Each thread writes its own word of an array, and then reads its neighbour's.
fn exchange(s: &mut Shader, array: u32, index: u32, between: impl FnOnce(&mut Shader)) {
    s.store(array, index, s.thread);
    between(s);
    let neighbour = s.with(Op::BitwiseXor, index, 1);
    let value = s.load(array, neighbour);
    s.use_value(value);
}

#[test]
fn only_a_barrier_orders_a_write_and_another_threads_read() {
    let shared = |expected, between: fn(&mut Shader)| {
        check(expected, |s, local| {
            let array = s.array(StorageClass::Workgroup, 16);
            exchange(s, array, local, between);
        })
    };
    assert_eq!(shared(&[DATA_RACE], |_| {}).execution.findings[0].count, 64);
    shared(&[DATA_RACE], Shader::fence);
    shared(&[], |s| s.barrier(GROUPSHARED));
    shared(&[], |s| {
        let operands = [3, 3, GROUPSHARED].map(|value| s.uint(value));
        s.emit(Op::ControlBarrier, &operands);
    });
}

#[test]
fn a_barrier_for_groupshared_memory_is_too_narrow_for_a_buffer() {
    check(&[NARROW_BARRIER], |s, _| exchange(s, s.output, s.thread, |s| s.barrier(GROUPSHARED)));
    check(&[], |s, _| exchange(s, s.output, s.thread, |s| s.barrier(ALL_MEMORY)));
    check(&[], |s, _| exchange(s, s.output, s.thread, |s| [s.fence(), s.barrier(GROUPSHARED)][0]));
}

#[test]
fn stores_race_only_if_their_values_differ() {
    check(&[DATA_RACE], |s, local| s.store(s.output, local, s.thread));
    check(&[], |s, local| s.store(s.output, local, local));
    check(&[], |s, _| {
        let five = s.uint(5);
        s.store(s.output, five, five);
        s.load(s.output, five);
    });
}

#[test]
fn atomics_race_with_plain_accesses_only() {
    let add = |s: &mut Shader, index| s.atomic(Op::AtomicIAdd, s.output, index, index);
    let ran = check(&[], |s, local| _ = add(s, local));
    assert_eq!(ran.output[3], Some(12));
    check(&[DATA_RACE], |s, local| {
        add(s, local);
        let value = s.load(s.output, local);
        s.use_value(value);
    });
}

#[test]
fn an_undefined_value_is_a_finding_only_where_it_is_used() {
    let from_below = |s: &mut Shader| {
        let (uint, one) = (s.ty(UINT), s.uint(1));
        let value = s.wave(Op::GroupNonUniformShuffleUp, uint, &[s.thread, one]);
        s.with(Op::IAdd, value, 1)
    };
    let ran = check(&[INACTIVE_LANE_READ], |s, _| {
        let value = from_below(s);
        s.store(s.output, s.thread, value);
    });
    assert_eq!(ran.output[7..10], [Some(7), None, Some(9)]);
    for op in [Op::Select, Op::IMul] {
        check(&[], |s, _| {
            let (value, lane) = (from_below(s), s.with(Op::UMod, s.thread, 8));
            let has_one = s.with(Op::INotEqual, lane, 0);
            let kept = if op == Op::Select {
                s.op(op, UINT, &[has_one, value, lane])
            } else {
                s.op(op, UINT, &[value, lane])
            };
            s.store(s.output, s.thread, kept);
        });
    }
    check(&[INACTIVE_LANE_READ], |s, _| {
        let value = from_below(s);
        let odd = s.with(Op::IEqual, value, 3);
        s.when(odd, |s| s.call(|_| {}));
    });
}

#[test]
fn what_was_never_written_is_undefined() {
    for class in [StorageClass::Workgroup, StorageClass::Private] {
        let ran = check(&[UNINITIALIZED_READ], |s, local| {
            let (array, writes) = (s.array(class, 16), s.with(Op::ULessThan, local, 15));
            s.when(writes, |s| s.store(array, local, local));
            let value = s.load(array, local);
            s.store(s.output, s.thread, value);
        });
        assert_eq!(ran.output[14..17], [Some(14), None, Some(0)]);
    }
}

#[test]
fn a_bad_read_gives_zero_and_a_bad_write_is_dropped() {
    let ran = check(&[OUT_OF_BOUNDS], |s, _| {
        let next = s.with(Op::IAdd, s.thread, 1);
        let value = s.load(s.input, next);
        s.store(s.output, s.thread, value);
    });
    assert_eq!(ran.output[62..], [Some(7), Some(0)]);
    for class in [StorageClass::Workgroup, StorageClass::Private] {
        let ran = check(&[OUT_OF_BOUNDS], |s, local| {
            let (array, before) = (s.array(class, 16), s.with(Op::ISub, local, 1));
            s.store(array, before, local);
        });
        assert!(ran.execution.findings[0].message.starts_with("index -1 is out of bounds"));
    }
}

#[test]
fn a_missed_barrier_is_released() {
    for count in [5, 8] {
        let ran = check(&[DIVERGENT_BARRIER], |s, local| {
            let some = s.with(Op::ULessThan, local, count);
            s.when(some, |s| s.barrier(GROUPSHARED));
            s.store(s.output, s.thread, local);
        });
        assert_eq!(ran.output, (0..64).map(|thread| Some(thread % 16)).collect::<Vec<_>>());
    }
}

#[test]
fn operands_of_wave_ops_are_held_to_their_rules() {
    check(&[NON_UNIFORM_OPERAND], |s, local| {
        let (uint, lane) = (s.ty(UINT), s.with(Op::UMod, local, 2));
        s.wave(Op::GroupNonUniformBroadcast, uint, &[local, lane]);
    });
    check(&[NON_UNIFORM_OPERAND], |s, local| {
        let (uint, cluster) = (s.ty(UINT), s.uint(16));
        s.wave(Op::GroupNonUniformIAdd, uint, &[3, local, cluster]);
    });
    check(&[INVALID_PARTITION], |s, local| {
        let (uint, quad, low) = (s.ty(UINT), s.words(4), s.uint(0xf));
        let mask = s.typed(Op::CompositeConstruct, quad, &[low; 4]);
        s.wave(Op::GroupNonUniformIAdd, uint, &[6, local, mask]);
    });
}

#[test]
fn an_instruction_that_we_lack_stops_only_a_run_that_reaches_it() {
    let ending = |threads| {
        let ran = check(&[], |s, _| {
            let reaches = s.with(Op::ULessThan, s.thread, threads);
            s.when(reaches, |s| _ = s.op(Op::SatConvertSToU, UINT, &[s.thread]));
        });
        ran.execution.ending
    };
    assert_eq!(ending(0), Ending::Finished);
    assert!(
        matches!(ending(1), Ending::Unsupported { reason, .. } if reason.contains("OpSatConvertSToU"))
    );
}

#[test]
fn a_bit_field_that_was_written_is_defined_in_memory_too() {
    for class in [StorageClass::Workgroup, StorageClass::Private] {
        let with_field = |codes: &[Code], read: u32, is_atomic: bool| {
            check(codes, |s, local| {
                let (array, [offset, count]) = (s.array(class, 16), [8, 4].map(|it| s.uint(it)));
                let word = s.load(array, local);
                let word = s.op(Op::BitFieldInsert, UINT, &[word, local, offset, count]);
                s.store(array, local, word);
                if is_atomic {
                    s.atomic(Op::AtomicIAdd, array, local, count);
                }
                let word = s.load(array, local);
                let field = s.with(Op::BitwiseAnd, word, read);
                s.store(s.output, s.thread, field);
            })
        };
        assert_eq!(with_field(&[], 0xf00, false).output[21], Some(0x500));
        assert_eq!(with_field(&[UNINITIALIZED_READ], 0xf80, false).output[21], None);
        if class == StorageClass::Workgroup {
            // A carry from the undefined bits below may reach the field.
            assert_eq!(with_field(&[UNINITIALIZED_READ], 0xf00, true).output[21], None);
        }
    }
}

/// A loop carries a word whose upper bits are undefined, and then it passes through groupshared memory.
#[test]
fn undefined_bits_stay_apart_through_a_loop_and_groupshared_memory() {
    for (kept, expected) in [(0xff, &[][..]), (0x1ff, &[UNINITIALIZED_READ])] {
        check(expected, |s, local| {
            let (own, shared) =
                (s.array(StorageClass::Private, 3), s.array(StorageClass::Workgroup, 16));
            let [unwritten, word, turn] = [0, 1, 2].map(|at| s.uint(at));
            let junk = s.load(own, unwritten);
            let upper = s.with(Op::BitwiseAnd, junk, !0xff);
            s.store(own, word, upper);
            s.store(own, turn, local);
            let again = |s: &mut Shader| {
                let left = s.load(own, turn);
                let less = s.with(Op::ShiftRightLogical, left, 1);
                s.store(own, turn, less);
                s.with(Op::INotEqual, less, 0)
            };
            s.repeat(|_, _| {}, again);
            let carried = s.load(own, word);
            s.store(shared, local, carried);
            let back = s.load(shared, local);
            let masked = s.with(Op::BitwiseAnd, back, kept);
            s.store(s.output, s.thread, masked);
        });
    }
}
