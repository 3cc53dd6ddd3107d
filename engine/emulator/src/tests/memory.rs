//! Views that overlap in one allocation, inputs that are undefined, and programs that run again.

use std::ops::Range;
use std::sync::Arc;

use spirv::{BuiltIn, Op};
use trace_format::{BufferId, BufferView, Code, Dispatch, Format, RunOptions, Texel};
use wavedbg_findings::{DATA_RACE, OUT_OF_BOUNDS, UNDEFINED_INPUT};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;

use super::shader::{Ran, Shader, UINT, at_size, run};
use crate::{Control, EmulatorError, Prepared, ProgramKey};

const INPUT: BufferId = BufferId(0);
const OUTPUT: BufferId = BufferId(1);

fn bytes(words: impl IntoIterator<Item = u32>) -> Option<Arc<Vec<u8>>> {
    Some(Arc::new(words.into_iter().flat_map(u32::to_le_bytes).collect()))
}

/// `output[i] = input[i] + 100`, in workgroups of 16 threads.
fn copying(groups: u32) -> Dispatch {
    let mut s = Shader::new(16);
    let value = s.load(s.input, s.thread);
    let value = s.with(Op::IAdd, value, 100);
    s.store(s.output, s.thread, value);
    s.finish(groups, &(0..16 * groups).collect::<Vec<_>>(), 16 * groups as usize)
}

/// Copies between these words of one buffer, which holds 0 to 99.
#[track_caller]
fn copy_within(groups: u32, views: [Range<u32>; 2], codes: &[Code]) -> Ran {
    let mut dispatch = copying(groups);
    (dispatch.buffers[OUTPUT].size, dispatch.buffers[OUTPUT].contents) = (400, bytes(0..100));
    for (binding, words) in dispatch.bindings.iter_mut().zip(views) {
        let (offset, len) = (4 * words.start, Some(4 * words.len() as u32));
        binding.views = vec![BufferView { offset, len, ..BufferView::whole(OUTPUT) }];
    }
    let ran = run(&dispatch, &at_size(8));
    assert_eq!(ran.codes(), codes);
    ran
}

#[test]
fn a_view_reaches_its_own_part_of_the_allocation() {
    let ran = copy_within(2, [3..35, 50..82], &[]);
    let expected = (0..100).map(|at| Some(if (50..82).contains(&at) { at + 53 } else { at }));
    assert_eq!(ran.output, expected.collect::<Vec<_>>());
}

#[test]
fn bounds_are_those_of_the_view() {
    let ran = copy_within(1, [3..18, 50..66], &[OUT_OF_BOUNDS]);
    assert_eq!(ran.output[64..67], [Some(117), Some(100), Some(66)]);
    assert!(ran.execution.findings[0].message.contains("has 60 bytes"));
    let ran = copy_within(1, [3..19, 50..65], &[OUT_OF_BOUNDS]);
    assert_eq!(ran.output[64..66], [Some(117), Some(65)]);
}

#[test]
fn races_are_those_of_the_allocation() {
    copy_within(2, [7..39, 7..39], &[]);
    copy_within(1, [7..23, 8..24], &[DATA_RACE]);
    let ran = copy_within(2, [7..39, 23..55], &[DATA_RACE]);
    assert!(ran.execution.findings[0].message.contains("of workgroup 0,0,0"));
    // The lanes that are out of bounds would reach the other view, but they touch nothing.
    copy_within(1, [0..8, 8..24], &[OUT_OF_BOUNDS]);
}

#[test]
fn an_undefined_input_is_found_where_it_is_used() {
    let mut dispatch = copying(4);
    dispatch.buffers[INPUT].undefined = vec![8..12, 161..162];
    let ran = run(&dispatch, &at_size(8));
    assert_eq!((ran.codes(), ran.execution.findings[0].count), (vec![UNDEFINED_INPUT], 2));
    assert!(ran.execution.findings[0].message.contains("an earlier dispatch left it undefined"));
    let expected = (0..64).map(|at| (at != 2 && at != 40).then_some(at + 100));
    assert_eq!(ran.output, expected.collect::<Vec<_>>());
}

#[test]
fn undefined_bytes_stay_until_they_are_overwritten() {
    let mut dispatch = copying(4);
    dispatch.buffers[OUTPUT].size = 301;
    dispatch.buffers[OUTPUT].undefined = vec![4..8, 250..263, 297..301];
    let ran = run(&dispatch, &at_size(8));
    assert_eq!(ran.codes(), []);
    assert_eq!(ran.execution.outputs[OUTPUT].as_ref().unwrap().undefined, [256..263, 297..301]);

    let mut untouched = Shader::new(16).finish(2, &[], 4);
    untouched.buffers[OUTPUT].undefined = vec![1..2, 4..8];
    assert_eq!(run(&untouched, &at_size(8)).output, [None, None, Some(0), Some(0)]);
}

#[test]
fn a_prepared_program_runs_over_other_buffers_and_workgroups() {
    let mut s = Shader::new(16);
    let (groups, value) = (s.built_in(BuiltIn::NumWorkgroups), s.load(s.input, s.thread));
    let product = s.op(Op::IMul, UINT, &[groups, value]);
    s.store(s.output, s.thread, product);
    let (mut dispatch, options, progress) = (s.finish(1, &[], 0), at_size(8), Progress::default());
    let plan = Arc::new(Plan::new(&dispatch).unwrap());
    let prepared = Prepared::new(&dispatch, plan, &options).unwrap();
    let control = Control { threads: 2, progress: &progress, watch: None };
    for groups in [1, 5, 2] {
        let words = groups..17 * groups;
        dispatch.groups[0] = groups;
        dispatch
            .buffers
            .values_mut()
            .iter_mut()
            .for_each(|buffer| buffer.size = 64 * u64::from(groups));
        dispatch.buffers[INPUT].contents = bytes(words.clone());
        let outputs = prepared.run(&dispatch, &options, control).unwrap().execution.outputs;
        assert_eq!(
            outputs[OUTPUT].as_ref().unwrap().contents,
            bytes(words.map(|word| word * groups))
        );
    }

    let wider = RunOptions { wave_size: 16, ..options.clone() };
    assert_eq!(prepared.run(&dispatch, &wider, control).err(), Some(EmulatorError::OtherProgram));
    dispatch.bindings[0].views[0].format = Format::Texels(Texel { scalar: UINT, channels: 1 });
    assert_ne!(&ProgramKey::new(&dispatch, &options), prepared.key());
}

/// The first machine code of this shader asks for a length, and loads nothing.
#[test]
fn a_length_is_right_in_every_workgroup() {
    let mut s = Shader::new(4);
    let length = s.op(Op::ArrayLength, UINT, &[s.input, 0]);
    s.store(s.output, s.thread, length);
    assert_eq!(run(&s.finish(40, &[0; 5], 160), &at_size(4)).output, [Some(5); 160]);
}
