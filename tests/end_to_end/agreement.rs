//! The emulator against devices: live ones, and the kept traces of a GPU.
//!
//! `WAVEDBG_GENERATED=1000 cargo test --test end_to_end generated` tries that many shaders.

use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{Backend, Record, SiteKind, SwitchGrouping, Trace, WaveLog, WaveOp};
use wavedbg_spirv::{Instrumenting, Plan, instrument};

use crate::shaders::generate;
use crate::support::{Need, Ran, Scratch, device, project, trial, trials};

const GENERATED: u64 = 36;

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        every_kind_of_resource_and_value_is_recorded: Recent + Glslang + SpirvVal,
        pointers_are_followed_through_calls: Vulkan + SpirvVal,
        the_emulator_does_what_a_gpu_did,
        a_gpus_grouping_is_pinned_to_its_switch,
    ];
    let files = std::fs::read_dir(project("samples")).expect("there are samples").flatten();
    let mut samples: Vec<_> = files.map(|entry| entry.path()).collect();
    samples.retain(|path| path.extension().is_some_and(|ending| ending == "slang"));
    for path in samples {
        let name = format!("agreement::sample::{}", path.file_stem().unwrap().display());
        let needs = [Need::Vulkan, Need::Slangc, Need::SpirvVal];
        tests.push(trial(&name, &needs, move || sample_agrees(&path)));
    }
    let count = std::env::var("WAVEDBG_GENERATED").map_or(GENERATED, |n| n.parse().unwrap());
    for seed in 0..count {
        let name = format!("agreement::generated::{seed:04}");
        tests.push(trial(&name, &[Need::Vulkan, Need::Glslang], move || generated_agrees(seed)));
    }
    tests
}

/// The sizes to try: lavapipe has one at a time, which its environment chooses.
pub fn wave_sizes() -> Vec<u32> {
    let device = device().expect("the test needs a device");
    if device.name.starts_with("llvmpipe") { vec![4, 8, 16] } else { device.wave_sizes.clone() }
}

/// Records a run on the device and in the emulator. Returns the device's report, and that of `diff`.
pub fn record_both(scratch: &Scratch, arguments: &str, wave_size: u32) -> (Value, Ran) {
    let line = format!("record {arguments} --wave-size {wave_size} --json");
    let width = (wave_size * 32).to_string();
    let on_device = format!("{line} --backend vulkan -o device.wavetrace");
    let report =
        scratch.run_with(&[("LP_NATIVE_VECTOR_WIDTH", &width)], &on_device).exits(0).json();
    scratch.run(&format!("{line} -o emulator.wavetrace")).exits(0);
    (report, scratch.run("diff emulator.wavetrace device.wavetrace"))
}

/// Nothing differs, and nothing was passed over.
#[track_caller]
pub fn assert_agreement(diff: &Ran) {
    diff.exits(0).says("The traces agree");
    assert!(!diff.stdout.contains("Note:"), "{}", diff.stdout);
}

/// Checks the instrumented module of the device's trace, with its plain copy and without.
pub fn assert_valid(scratch: &Scratch) {
    let trace = Trace::open(&scratch.path("device.wavetrace")).unwrap();
    let plan = Plan::new(&trace.dispatch).unwrap();
    for (wave_size, record) in [(trace.options.wave_size, Record::All), (128, trace.options.record)]
    {
        let how = Instrumenting {
            wave_size,
            groups: [9, 2, 2],
            record: &record,
            has: &|_| true,
            rolls_all_loops: true,
            drawing: Default::default(),
        };
        let words = instrument(&plan, how).unwrap().module.to_words();
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        scratch.write("instrumented.spv", bytes);
        let mut validate = Command::new("spirv-val");
        validate.args(["--target-env", "vulkan1.3"]).arg(scratch.path("instrumented.spv"));
        Ran::of(&mut validate).exits(0);
    }
}

fn sample_agrees(path: &Path) {
    let (scratch, file) = (Scratch::new(), format!("'{}'", path.display()));
    let is_partitioned = std::fs::read_to_string(path).unwrap().contains("WaveMatch(");
    if is_partitioned && !device().unwrap().has_partitioned_ops() {
        let ran = scratch.run(&format!("run {file} --backend vulkan"));
        ran.exits(2).says("lacks partitioned wave ops").says("--backend emulator");
        return;
    }
    for wave_size in wave_sizes() {
        let (report, diff) = record_both(&scratch, &file, wave_size);
        // A notice would say that the plain module gave other outputs.
        let seen = [&report["verdict"], &report["notices"], &report["findings"]];
        assert_eq!(seen, [&json!("pass"), &json!([]), &json!([])], "at {wave_size} lanes");
        assert_agreement(&diff);
        assert_valid(&scratch);
    }
}

fn generated_agrees(seed: u64) {
    let (source, sizes) = (generate(seed), wave_sizes());
    let wave_size = sizes[seed as usize % sizes.len()];
    let scratch = Scratch::with("a.comp", &source);
    let arguments = "a.comp --build debug --buffer results=zeros:256";
    let (report, diff) = record_both(&scratch, arguments, wave_size);
    let agrees = diff.code == Some(0) && !diff.stdout.contains("Note:");
    let notices = &report["notices"];
    assert!(
        agrees && *notices == json!([]),
        "{source}\nat {wave_size} lanes: {notices}\n{}",
        diff.stdout
    );
    // The steps of lanes that are apart are laid out as the emulator runs them.
    let [ours, theirs] = ["emulator.wavetrace", "device.wavetrace"].map(|name| {
        let waves = Trace::open(&scratch.path(name)).unwrap().execution.groups.remove(0).waves;
        let sites = |log: &WaveLog| (0..log.len()).map(|step| log.site(step)).collect::<Vec<_>>();
        waves.iter().map(|wave| sites(&wave.log)).collect::<Vec<_>>()
    });
    assert!(ours == theirs, "{source}\nat {wave_size} lanes, the steps are in another order");
}

fn every_kind_of_resource_and_value_is_recorded() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/kernels/every-kind.comp"]);
    let arguments = "every-kind.comp --groups 3 --record 2,0,0 --record 1,0,0 --set SCALE=3 \
        --set offset=-9 --set axes=1,2,3,4,5,6 --buffer tables[0]=5,6 --buffer tables[1]=iota:12 \
        --buffer palette=iota:12 --buffer counters=zeros:288 --buffer hits=fill:36:100";
    let (report, diff) = record_both(&scratch, arguments, wave_sizes()[0]);
    assert_agreement(&diff);
    assert_valid(&scratch);
    // Thread 3 of the first workgroup, worked out from the source.
    assert_eq!(
        report["buffers"]["counters"].as_array().unwrap()[24..31],
        [-3, -3, 0, 1, 77, 0, 106]
    );
    let prints: Vec<_> =
        report["prints"].as_array().unwrap().iter().map(|it| &it["text"]).collect();
    assert_eq!(prints, ["thread 17 has 3, 5", "thread 29 has 3, 5"]);
}

/// Two pointers into buffers go through a select and a call, and are then moved along.
const POINTERS: &str = r#"
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index
OpExecutionMode %main LocalSize 4 1 1
OpName %a "a"
OpName %b "b"
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpDecorate %to_word ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %a DescriptorSet 0
OpDecorate %a Binding 0
OpDecorate %b DescriptorSet 0
OpDecorate %b Binding 1
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 1
%words = OpTypeRuntimeArray %int
%block = OpTypeStruct %words
%to_block = OpTypePointer StorageBuffer %block
%to_word = OpTypePointer StorageBuffer %int
%to_input = OpTypePointer Input %int
%action = OpTypeFunction %void
%setter = OpTypeFunction %void %to_word %int
%zero = OpConstant %int 0
%two = OpConstant %int 2
%a = OpVariable %to_block StorageBuffer
%b = OpVariable %to_block StorageBuffer
%index = OpVariable %to_input Input
%set = OpFunction %void None %setter
%target = OpFunctionParameter %to_word
%value = OpFunctionParameter %int
%1 = OpLabel
%moved = OpPtrAccessChain %to_word %target %two
OpStore %moved %value
OpReturn
OpFunctionEnd
%main = OpFunction %void None %action
%2 = OpLabel
%t = OpLoad %int %index
%in_a = OpAccessChain %to_word %a %zero %t
%in_b = OpAccessChain %to_word %b %zero %t
%is_low = OpSLessThan %bool %t %two
%chosen = OpSelect %to_word %is_low %in_a %in_b
%3 = OpFunctionCall %void %set %chosen %t
OpReturn
OpFunctionEnd
"#;

fn pointers_are_followed_through_calls() {
    let scratch = crate::assembled::assemble(POINTERS);
    scratch.run("record a.spv --backend vulkan -o device.wavetrace").exits(0);
    assert_valid(&scratch);
    let trace = Trace::open(&scratch.path("device.wavetrace")).unwrap();
    let log = &trace.execution.groups[0].waves[0].log;
    let is_store = |step: &usize| trace.maps.sites[log.site(*step)].kind == SiteKind::Store;
    let columns = log.columns((0..log.len()).find(is_store).unwrap());
    let bits: Vec<_> = columns.into_iter().map(|column| column.bits).collect();
    assert_eq!(bits, [[0, 0, 1, 1], [0, 0, 0, 0], [8, 12, 16, 20], [0, 1, 2, 3]]);
}

/// Runs a kept trace again in the emulator, from the module and inputs that it holds, and compares the two.
fn diff_with_emulator(kept: &Path, switch: SwitchGrouping) -> Ran {
    let (scratch, mut trace) = (Scratch::new(), Trace::open(kept).unwrap());
    trace.options.schedule.switch = switch;
    let progress = Default::default();
    let control = wavedbg_emulator::Control { threads: 1, progress: &progress, watch: None };
    let again = wavedbg_runner::execute(&trace.dispatch, &trace.options, control).unwrap();
    (trace.maps, trace.execution) = (again.plan.maps.clone(), again.outcome.execution);
    scratch.write("emulator.wavetrace", trace.to_bytes().unwrap());
    scratch.run(&format!("diff emulator.wavetrace '{}'", kept.display()))
}

fn the_emulator_does_what_a_gpu_did() {
    let (mut count, mut has_partitions) = (0, false);
    for entry in std::fs::read_dir(project("tests/traces")).unwrap().flatten() {
        if !entry.file_name().to_string_lossy().starts_with("nvidia-") {
            continue;
        }
        let trace = Trace::open(&entry.path()).unwrap();
        assert!(
            matches!(&trace.execution.backend, Backend::Vulkan { device, .. } if device.contains("NVIDIA"))
        );
        let is_match = |kind: &SiteKind| matches!(kind, SiteKind::WaveOp { op: WaveOp::Match, .. });
        has_partitions |= trace.maps.sites.values().iter().any(|site| is_match(&site.kind));
        assert_agreement(&diff_with_emulator(&entry.path(), SwitchGrouping::ByValue));
        count += 1;
    }
    assert!(count >= 5 && has_partitions);
}

/// Cases 0 and 1 share line 19, where the GPU ran each on its own.
fn a_gpus_grouping_is_pinned_to_its_switch() {
    let kept = project("tests/traces/nvidia-switch-grouping.wavetrace");
    diff_with_emulator(kept.as_ref(), SwitchGrouping::ByTarget)
        .exits(1)
        .says("switch-grouping.slang:19")
        .says("0x3 (lanes 0, 1)")
        .says("0x1 (lane 0)")
        .says("Allowed (switch-grouping)")
        .says("the switch on line 15");
}
