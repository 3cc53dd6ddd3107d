//! Allocations and their views, as the debugger and `diff` show them from either back end.

use std::num::NonZeroU32;
use std::time::Duration;

use libtest_mimic::Trial;
use trace_format::{BufferId, BufferView, Role, SiteKind, Trace};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;
use wavedbg_vulkan::{Gpu, Settings};

use crate::agreement::assert_agreement;
use crate::support::{Scratch, device, trials};
use crate::terminal::Terminal;

pub fn tests() -> Vec<Trial> {
    trials![
        workgroup_memory_of_wgsl_starts_as_zero: Vulkan,
        aliased_groupshared_blocks_are_one_allocation: Glslang + Recent,
        the_65th_descriptor_is_as_any_other: Glslang + Recent,
        descriptors_may_be_overlapping_slices: Vulkan,
        a_slice_ends_where_its_view_ends,
        an_undefined_input_shows_as_undefined,
        a_trace_of_format_1_learns_its_zeroed_memory,
    ]
}

const TRACES: [&str; 2] = ["emulator.wavetrace", "device.wavetrace"];

/// Records a shader on both back ends, and holds the two traces to each other.
fn on_both(name: &str, source: &str, options: &str) -> Scratch {
    let (scratch, size) = (Scratch::with(name, source), device().unwrap().wave_size);
    for (trace, backend) in TRACES.into_iter().zip(["emulator", "vulkan"]) {
        let how = format!("--backend {backend} --wave-size {size}");
        scratch.run(&format!("record {name} {options} {how} -o {trace}")).exits(0);
    }
    assert_agreement(&scratch.run("diff emulator.wavetrace device.wavetrace"));
    scratch
}

/// Runs commands, which `;` parts, on a trace. Its answers must hold all of these texts.
#[track_caller]
fn answers(scratch: &Scratch, trace: &str, commands: &str, texts: &[&str]) {
    let commands: String = commands.split("; ").map(|command| format!(" -x '{command}'")).collect();
    let ran = scratch.run(&format!("replay {trace}{commands}"));
    texts.iter().for_each(|text| _ = ran.exits(0).says(text));
}

/// Steps through the Memory pane to a memory, whose rows must hold these words.
#[track_caller]
fn pane_shows(scratch: &Scratch, trace: &str, at: &str, (nth, name): (usize, &str), row: &str) {
    let mut terminal = Terminal::start(scratch, &format!("replay {trace} --at '{at}'"));
    terminal.press("", "lane 0");
    terminal.press(&"m".repeat(nth + 1), &format!("[{name}]"));
    terminal.wait(row, |screen| {
        screen.contents().split_whitespace().collect::<Vec<_>>().join(" ").contains(row)
    });
}

/// Changes the device's trace, as a device that erred would have, and returns what `diff` says.
fn diff_after(scratch: &Scratch, change: impl FnOnce(&mut Trace)) -> crate::support::Ran {
    let mut trace = Trace::open(&scratch.path(TRACES[1])).unwrap();
    change(&mut trace);
    scratch.write("wrong.wavetrace", trace.to_bytes().unwrap());
    scratch.run("diff emulator.wavetrace wrong.wavetrace")
}

/// Makes lane 2 load 9, wherever it loads.
fn change_loads(trace: &mut Trace) {
    let steps = (0..trace.execution.groups[0].waves[0].log.len()).collect();
    crate::diff::rewrite(trace, steps, |site, role, bits| {
        if (&site.kind, role) == (&SiteKind::Load, Role::Value) {
            bits[2] = 9;
        }
    });
}

fn change_output(trace: &mut Trace, buffer: BufferId, byte: usize) {
    let output = trace.execution.outputs[buffer].as_mut().unwrap();
    std::sync::Arc::make_mut(output.contents.as_mut().unwrap())[byte] ^= 1;
}

const ZEROED: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> tile: array<u32, 4>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {
    if t == 1 { tile[1] = 7; }
    workgroupBarrier();
    let held = tile[t];
    data[t] = held + 1;
}";

fn workgroup_memory_of_wgsl_starts_as_zero() {
    let scratch = on_both("a.wgsl", ZEROED, "--expect data=1,8,1,1");
    for trace in TRACES {
        answers(&scratch, trace, "print tile[1]", &["tile[1] = 0"]);
        answers(&scratch, trace, "until 6; print tile[1]; print tile[2]", &["[1] = 7", "[2] = 0"]);
        answers(&scratch, trace, "origin data[2]", &["groupshared memory that starts as zero"]);
        answers(&scratch, trace, "origin tile[3]", &["it starts as zero"]);
        pane_shows(&scratch, trace, "until 6", (1, "tile"), "tile[2] 0 no thread");
    }
    // A device that gave anything but zero would be wrong, and not merely undefined.
    let ran = diff_after(&scratch, change_loads);
    ran.exits(1).says("tile[2]");
}

fn aliased_groupshared_blocks_are_one_allocation() {
    let source = "#version 460
#extension GL_EXT_shared_memory_block : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Out { uint data[]; };
shared Words { uint at[4]; } words;
shared Pairs { uvec2 at[2]; } pairs;
void main() {
    uint t = gl_LocalInvocationIndex;
    words.at[t] = 10 + t;
    barrier();
    data[t] = pairs.at[t / 2].y;
}";
    let scratch = on_both("a.comp", source, "--expect data=11,11,13,13");
    for trace in TRACES {
        answers(&scratch, trace, "until 11; print pairs.at[1].y", &["pairs.at[1].y = 13"]);
        answers(&scratch, trace, "origin data[2]", &["store words.at[3]"]);
        answers(&scratch, trace, "until 11; origin pairs.at[0].y", &["store words.at[1]"]);
        pane_shows(
            &scratch,
            trace,
            "until 11",
            (2, "pairs"),
            "pairs.at[1].x 12 line 9, wave 0, lane 2",
        );
    }
    // A value that is read through the other block was written, so nothing excuses a difference.
    let ran = diff_after(&scratch, change_loads);
    ran.exits(1).says("pairs.at[1].y");
    scratch.write("race.comp", source.replace("barrier();", ""));
    scratch.run("run race.comp").says("data-race");
}

fn the_65th_descriptor_is_as_any_other() {
    let source = "#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Part { uint at[]; } parts[66];
void main() {
    uint t = gl_LocalInvocationIndex;
    parts[64].at[t] = parts[65].at[t] + 1;
}";
    let options = "--buffer parts[65]=5,6,7,8 --expect parts[64]=6,7,8,9";
    let scratch = on_both("a.comp", source, options);
    for trace in TRACES {
        answers(&scratch, trace, "goto end; print parts[64].at[2]", &["parts[64].at[2] = 8"]);
        answers(
            &scratch,
            trace,
            "origin parts[64].at[2]",
            &["store parts[64].at[2]", "parts[65].at[2]"],
        );
        answers(&scratch, trace, "info memory", &["parts[64]:", "parts[65]:"]);
        pane_shows(&scratch, trace, "goto end", (64, "parts[64]"), "parts[64].at[2] 8 8 8 line 6");
    }
    let ran = diff_after(&scratch, |trace| {
        let buffer = trace.dispatch.bindings[0].views[64].buffer;
        change_output(trace, buffer, 8);
    });
    ran.exits(1).says("the output parts[64].at[2]");
}

const SLICES: &str = "@group(0) @binding(0) var<storage, read_write> whole: array<u32>;
@group(0) @binding(1) var<storage, read_write> part: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {
    part[t] = 1000 * arrayLength(&part) + t;
    storageBarrier();
    whole[t] = whole[64 + t] + 100;
}";

/// A trace of [`SLICES`] in which `part` is `len` words of `whole` from word 64 on, not run yet.
fn sliced(scratch: &Scratch, wave_size: u32, len: u32) -> Trace {
    scratch.write("a.wgsl", SLICES);
    let line =
        format!("record a.wgsl --buffer whole=iota:80 --wave-size {wave_size} -o a.wavetrace");
    scratch.run(&line).exits(0);
    let mut trace = Trace::open(&scratch.path("a.wavetrace")).unwrap();
    let whole = trace.dispatch.bindings[0].views[0];
    trace.dispatch.bindings[1].views[0] = BufferView { offset: 256, len: Some(4 * len), ..whole };
    trace
}

fn emulate(scratch: &Scratch, trace: &mut Trace) {
    let (plan, progress) = (Plan::new(&trace.dispatch).unwrap(), Progress::default());
    let control = wavedbg_emulator::Control { threads: 1, progress: &progress, watch: None };
    let outcome = wavedbg_emulator::run(&trace.dispatch, &plan, &trace.options, control);
    trace.execution = outcome.unwrap().execution;
    scratch.write(TRACES[0], trace.to_bytes().unwrap());
}

fn descriptors_may_be_overlapping_slices() {
    let scratch = Scratch::new();
    let mut trace = sliced(&scratch, device().unwrap().wave_size, 6);
    emulate(&scratch, &mut trace);
    let gpu = Gpu::new(Settings {
        program: env!("CARGO_BIN_EXE_wavedbg").into(),
        device: None,
        time_limit: Duration::from_secs(60),
        repeat: NonZeroU32::MIN,
        log_bytes: 1 << 24,
    });
    let plan = Plan::new(&trace.dispatch).unwrap();
    let run = |trace: &Trace| gpu.run(&trace.dispatch, &plan, &trace.options, &Progress::default());
    trace.execution = run(&trace).unwrap().execution;
    scratch.write(TRACES[1], trace.to_bytes().unwrap());
    assert_agreement(&scratch.run("diff emulator.wavetrace device.wavetrace"));
    for trace in TRACES {
        answers(&scratch, trace, "print part[5]", &["part[5] = 69"]);
        answers(&scratch, trace, "until 6; print whole[66]", &["whole[66] = 6002"]);
        answers(&scratch, trace, "goto end; print whole[2]; info memory", &["= 6102", "6 scalars"]);
        answers(&scratch, trace, "origin whole[2]", &["whole[66]", "store part[2]"]);
        pane_shows(&scratch, trace, "goto end", (1, "part"), "part[4] 68 68 no thread");
    }
    trace.dispatch.bindings[1].views[0].offset = 2;
    let refusal = run(&trace).err().unwrap().to_string();
    assert!(refusal.contains("minStorageBufferOffsetAlignment"), "{refusal}");
}

fn a_slice_ends_where_its_view_ends() {
    let scratch = Scratch::new();
    let mut trace = sliced(&scratch, 4, 3);
    emulate(&scratch, &mut trace);
    assert_eq!(trace.execution.findings[0].code.name(), "out-of-bounds");
    answers(
        &scratch,
        TRACES[0],
        "until 6; print whole[66]; print whole[67]",
        &["= 3002", "[67] = 67"],
    );
    answers(&scratch, TRACES[0], "origin whole[3]", &["an input of the dispatch"]);
    scratch
        .run("replay emulator.wavetrace -x 'print part[3]'")
        .exits(2)
        .says("there are 3 elements");
}

fn an_undefined_input_shows_as_undefined() {
    let scratch = Scratch::new();
    let mut trace = sliced(&scratch, 4, 1);
    let whole = trace.dispatch.bindings[0].views[0].buffer;
    trace.dispatch.buffers[whole].undefined = vec![256..260, 264..268];
    emulate(&scratch, &mut trace);
    answers(&scratch, TRACES[0], "print part[0]", &["part[0] = [ undef,"]);
    let commands = "goto end; print whole[0]; print whole[2]; print whole[66]; info findings";
    let texts = [
        "[0] = 1100",
        "[2] = [ undef,",
        "[66] = [ undef,",
        "an earlier dispatch left it undefined",
    ];
    answers(&scratch, TRACES[0], commands, &texts);
}

fn a_trace_of_format_1_learns_its_zeroed_memory() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/traces/zeroed-workgroup.wavetrace"]);
    answers(&scratch, "zeroed-workgroup.wavetrace", "print tile[2]", &["tile[2] = 0"]);
}
