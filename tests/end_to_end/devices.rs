//! `--backend vulkan`: what it records, and how it fails.

use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::json;
use trace_format::{Backend, Ending, Trace};

use crate::agreement::{assert_agreement, record_both};
use crate::support::{Ran, Scratch, device, project, trials};
use crate::terminal::Terminal;

pub fn tests() -> Vec<Trial> {
    trials![
        a_trace_names_its_device_and_is_never_extended: Vulkan,
        the_log_grows_to_fit: Vulkan,
        a_log_past_its_limit_is_marked_as_cut: Vulkan,
        workgroups_that_do_not_fit_are_named: Vulkan,
        outputs_that_recording_changes_are_reported: Vulkan + Glslang,
        tests_run_on_the_device: Vulkan,
        a_missing_loader_is_named,
        a_missing_device_is_named: Vulkan,
        what_a_device_lacks_is_named: Lavapipe,
        a_dispatch_that_never_ends_is_stopped: Lavapipe,
        a_uniform_block_past_the_limit_is_refused: Lavapipe,
        wgsl_stays_within_a_workgroup_array: Vulkan,
        texel_buffers_get_only_the_usage_that_they_need: Slangc + Vulkan,
        square_quads_run_under_either_name_of_their_extension: Slangc + Lavapipe + Recent,
        a_lost_device_is_named: Vulkan,
        a_debug_build_that_crashes_the_driver_gives_way: Vulkan + Glslang,
        a_driver_that_crashes_leaves_the_terminal_sane: Vulkan,
    ]
}

const POINTS_TO_EMULATOR: &str = "--backend emulator";

/// Each thread of eight sums the numbers below `turns` plus its index.
fn summing(turns: u32) -> Scratch {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n\
         @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{\n\
         var sum = 0u;\nfor (var i = 0u; i < {turns} + id.x % 8; i++) {{\nsum += i;\n}}\n\
         data[id.x] = sum;\n}}"
    );
    Scratch::with("a.wgsl", source)
}

fn open(scratch: &Scratch) -> Trace {
    Trace::open(&scratch.path("device.wavetrace")).unwrap()
}

fn a_trace_names_its_device_and_is_never_extended() {
    let (scratch, device) = (summing(2), device().unwrap());
    let line =
        "record a.wgsl --groups 3,2 --record 2,1,0 --backend vulkan --json -o device.wavetrace";
    let report = scratch.run(line).exits(0).json();
    assert_eq!(
        [&report["backend"], &report["wave_size"]],
        [&json!("vulkan"), &json!(device.wave_size)]
    );
    assert!(report["timing"]["dispatch_s"].as_f64().is_some());
    let execution = open(&scratch).execution;
    let (name, driver) = (device.name.clone(), device.driver.clone());
    assert_eq!(execution.backend, Backend::Vulkan { device: name, driver });
    assert_eq!(
        execution.groups.iter().map(|log| log.group.coordinates()).collect::<Vec<_>>(),
        [[2, 1, 0]]
    );
    scratch.run("replay device.wavetrace -x 'goto end' -x 'print id.x'").says("[ 16, 17, 18, 19");
    scratch.run("replay device.wavetrace -x 'group 0,0,0'").says("the emulator never adds");
    scratch.run("doctor").exits(0).says(&device.name);
}

fn the_log_grows_to_fit() {
    let (_, diff) =
        record_both(&summing(3000), "a.wgsl --buffer data=zeros:8", device().unwrap().wave_size);
    assert_agreement(&diff);
}

fn a_log_past_its_limit_is_marked_as_cut() {
    let scratch = summing(3000);
    let (report, diff) =
        record_both(&scratch, "a.wgsl --trace-memory 1", device().unwrap().wave_size);
    assert_eq!(report["buffers"]["data"][1], 3000 * 3001 / 2);
    assert!(report["notices"].to_string().contains("the recording is cut at 1 MiB"));
    assert!(open(&scratch).execution.groups[0].cut);
    diff.exits(0).says("a recording is cut");
}

fn workgroups_that_do_not_fit_are_named() {
    let scratch = summing(100);
    let arguments = "a.wgsl --groups 30 --record all --trace-memory 1";
    let (report, diff) = record_both(&scratch, arguments, device().unwrap().wave_size);
    let groups = open(&scratch).execution.groups;
    assert!(groups.len() > 1 && groups[groups.len() - 1].cut);
    assert!(report["notices"].to_string().contains(&format!("first {} of 30", groups.len())));
    diff.exits(0);
}

fn outputs_that_recording_changes_are_reported() {
    let source = "#version 460\n#extension GL_ARB_shader_clock : require\n\
        layout(binding = 0) buffer B { uint ticks[]; };\nvoid main() { ticks[1] = clock2x32ARB().x; }";
    let ran = Scratch::with("a.comp", source).run("run a.comp --backend vulkan --build debug");
    ran.exits(0).says("ticks[1] is").says("without recording");
}

fn tests_run_on_the_device() {
    let scratch = summing(2);
    scratch.run("test a.wgsl --backend vulkan --expect data=1,3,6").exits(0).says("1 passed");
    scratch
        .run("test a.wgsl --backend vulkan --expect data=1,3,7")
        .exits(1)
        .says("--backend vulkan");
}

fn a_missing_loader_is_named() {
    let scratch = summing(2);
    scratch.write("libvulkan.so.1", "no library");
    let folder = [("LD_LIBRARY_PATH", scratch.path(""))];
    let ran = scratch.run_with(&folder, "run a.wgsl --backend vulkan");
    ran.exits(2).says("no Vulkan loader").says(POINTS_TO_EMULATOR);
    scratch.run_with(&folder, "doctor").exits(0).says("no Vulkan loader");
}

fn a_missing_device_is_named() {
    let scratch = summing(2);
    for command in ["run", "test"] {
        let line = format!("{command} a.wgsl --backend vulkan");
        let ran = scratch.run_with(&[("VK_DRIVER_FILES", "none.json")], &line);
        ran.exits(2).says("no Vulkan device").says(POINTS_TO_EMULATOR);
    }
    let ran = scratch.run("run a.wgsl --device abacus");
    ran.exits(2).says("matches `abacus`").says(&device().unwrap().name).says(POINTS_TO_EMULATOR);
}

fn what_a_device_lacks_is_named() {
    let scratch = summing(2);
    let ran = scratch.run("run a.wgsl --device lavapipe --wave-size 64");
    ran.exits(2).says("lanes, not 64").says(POINTS_TO_EMULATOR);
    let ran = scratch.run("run a.wgsl --device lavapipe --groups 1,70000 --buffer data=zeros:8");
    ran.exits(2).says("70000 workgroups along Y").says(POINTS_TO_EMULATOR);
}

fn a_dispatch_that_never_ends_is_stopped() {
    let source = "@group(0) @binding(0) var<storage, read_write> flag: atomic<u32>;\n\
        @compute @workgroup_size(8) fn main() { while atomicOr(&flag, 2) != 1 {} }";
    let scratch = Scratch::with("a.wgsl", source);
    // Old versions of lavapipe end each loop after 65535 iterations, so there are many workgroups too.
    let endless = "a.wgsl --groups 65535,100 --device lavapipe --timeout 0.5";
    let ran = scratch.run(&format!("record {endless} -o device.wavetrace"));
    ran.exits(1).says("had not ended after 0.5 s").says(POINTS_TO_EMULATOR);
    assert_eq!(open(&scratch).execution.ending, Ending::StepLimit);
    scratch.run("replay device.wavetrace -x 'info trace'").says("time limit");
    scratch.run("diff device.wavetrace device.wavetrace").exits(2).says("nothing to compare");
    let ran = scratch.run(&format!("test {endless} --expect flag=1"));
    ran.exits(1).says(POINTS_TO_EMULATOR);
}

/// A scratch folder with a loader that has this fault, and the environment that puts it in place.
fn faulty(fault: &str) -> (Scratch, [(&'static str, PathBuf); 3]) {
    let scratch = summing(2);
    let mut build = Command::new("rustc");
    build.args(["--edition=2024", "--crate-type=cdylib", "-o"]).arg(scratch.path("libvulkan.so.1"));
    Ran::of(build.arg(project("engine/vulkan/tests/faulty_loader/loader.rs"))).exits(0);
    let own = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let usual = [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64".to_owned()];
    let folders = std::env::split_paths(&own).chain(usual.map(PathBuf::from));
    let real = folders.map(|folder| folder.join("libvulkan.so.1")).find(|path| path.exists());
    let real = real.expect("the loader is in a usual place");
    let environment =
        [("LD_LIBRARY_PATH", scratch.path("")), ("REAL_LOADER", real), ("FAULT", fault.into())];
    (scratch, environment)
}

fn a_lost_device_is_named() {
    let (scratch, environment) = faulty("lose");
    let ran = scratch.run_with(&environment, "run a.wgsl --backend vulkan");
    ran.exits(2).says("the device was lost while").says(POINTS_TO_EMULATOR);
}

fn a_debug_build_that_crashes_the_driver_gives_way() {
    let (scratch, environment) = faulty("crash-once");
    scratch.write(
        "a.comp",
        "#version 460\nlayout(binding = 0) buffer B { uint n; };\nvoid main() { n = 7; }",
    );
    let ran = scratch.run_with(&environment, "run a.comp --backend vulkan --expect n=7");
    ran.exits(0).says("the plain build is shown").says("assertion failed in the compiler");
}

fn a_driver_that_crashes_leaves_the_terminal_sane() {
    let (scratch, environment) = faulty("crash");
    let mut terminal = Terminal::start_with(&scratch, &environment, "run a.wgsl --backend vulkan");
    terminal.press("", "the driver crashed while compiling the shader");
    terminal.press("", "--record none");
    terminal.press("", "the emulator needs no device");
    assert_eq!(terminal.ends(), 2);
}

fn a_uniform_block_past_the_limit_is_refused() {
    let source = "@group(0) @binding(0) var<uniform> u: array<vec4u, 5000>;
        @group(0) @binding(1) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(1) fn main() { o[0] = u[4999].x; }";
    Scratch::with("a.wgsl", source)
        .run("run a.wgsl --backend vulkan")
        .exits(2)
        .says("maxUniformBufferRange");
}

/// WGSL gives a value of the same variable, or zero.
fn wgsl_stays_within_a_workgroup_array() {
    let source = "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
        var<workgroup> a: array<u32, 8>;
        var<workgroup> b: array<u32, 8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) t: u32) {
            a[t] = 1; b[t] = 2;
            workgroupBarrier();
            o[t] = a[t + o[8]] * b[t];
        }";
    let report = Scratch::with("a.wgsl", source)
        .run("run a.wgsl --backend vulkan --buffer o=fill:9:8 --json");
    let values = report.exits(0).json()["buffers"]["o"].take();
    assert!((0..8).all(|at| values[at] == 0 || values[at] == 2), "{values}");
}

/// Three channels can be read but not stored, which the validation layer holds against a buffer's usage.
fn texel_buffers_get_only_the_usage_that_they_need() {
    let source = "RWBuffer<float4> Out; Buffer<float3> A; RWBuffer<uint> C;
        [numthreads(2,1,1)] void main(uint t : SV_GroupIndex) { Out[t] = float4(A[t], t); InterlockedAdd(C[0], 1); }";
    let line =
        "run a.hlsl --backend vulkan --buffer A=iota:2 --expect Out=0,1,2,0,3,4,5,1 --expect C=2";
    Scratch::with("a.hlsl", source).run(line).exits(0);
}

fn square_quads_run_under_either_name_of_their_extension() {
    let source = "RWStructuredBuffer<uint> Out;
        [numthreads(4,2,1)] void main(uint t : SV_GroupIndex) { Out[t] = QuadReadAcrossY(t); }";
    Scratch::with("a.hlsl", source)
        .run("run a.hlsl --backend vulkan --expect Out=4,5,6,7,0,1,2,3")
        .exits(0);
}
