//! No command says that something holds which it has not seen to hold.

use libtest_mimic::Trial;
use serde_json::json;

use crate::debugger::TRIPLE;
use crate::number_files::KEEP;
use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        an_undefined_output_meets_no_expectation: Glslang,
        an_allowed_finding_lets_its_bits_count: Glslang,
        an_undefined_output_matches_no_text: Slangc,
        check_needs_its_checks,
        a_test_run_that_checked_nothing_is_an_error,
        an_unknown_key_of_a_pipeline_is_named,
        a_mistyped_check_or_input_is_named: Slangc,
        diff_claims_nothing_of_what_a_trace_has_lost,
        diff_compares_dropped_outputs_by_their_hash,
        every_wrong_value_is_marked,
        a_cut_recording_says_so,
        a_sum_that_cancels_is_zero_within_the_tolerance: Glslang,
        the_absolute_tolerance_suits_the_magnitude,
    ]
}

pub const UNWRITTEN: &str = "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { uint o[]; };
void main() {
    uint t = gl_LocalInvocationIndex, x;
    if (t == 0) x = 0;
    o[t] = x;
}";

fn an_undefined_output_meets_no_expectation() {
    let scratch = Scratch::with("a.comp", UNWRITTEN);
    for command in ["run", "run --no-checks", "run --no-checks --record none", "test", "check"] {
        let ran = scratch.run(&format!("{command} a.comp --buffer o=9,9,9,9 --expect o=0,0,0,0"));
        ran.exits(1).says("o[1] is undefined, expected 0").says("is allowed: uninitialized-read");
    }
    scratch.run("test a.comp --expect o=0").exits(0);
    let shuffle = "#version 450\n#extension GL_KHR_shader_subgroup_shuffle : enable
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer B { uint o[]; };
        void main() { uint t = gl_LocalInvocationIndex; if (t % 2 == 0) o[t] = subgroupShuffleXor(7u + o[t], 1); }";
    scratch.write("b.comp", shuffle);
    scratch.run("test b.comp --expect o=7,0,7,0").exits(1).says("o[0] is undefined, expected 7");
}

fn an_allowed_finding_lets_its_bits_count() {
    let scratch = Scratch::with("a.comp", UNWRITTEN);
    scratch
        .write("b.comp", UNWRITTEN.replace("= x;", "= x; // wavedbg: allow(uninitialized-read)"));
    for command in ["run", "run --no-checks --record none", "test"] {
        let run = |rest: &str| scratch.run(&format!("{command} {rest}"));
        run("a.comp --expect o=0,0,0,0 --allow uninitialized-read").exits(0);
        run("a.comp --expect o=0,0,0,0 --allow uninitialized-read:7").exits(0);
        run("b.comp --expect o=0,0,0,0").exits(0);
        run("a.comp --expect o=0,0,0,0 --allow uninitialized-read:2").exits(1);
        run("a.comp --expect o=0,0,0,0 --allow data-race").exits(1);
        run("b.comp --expect o=0,0,0,5").exits(1);
    }
}

const SLANG: &str = "//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type
//TEST_INPUT:ubuffer(data=[1 2 3 4], stride=4):out,name=values
RWStructuredBuffer<uint> values;
[numthreads(4, 1, 1)]
void computeMain(uint i : SV_GroupIndex) { values[i] = WavePrefixSum(values[i]); }
// CHECK: 0
// CHECK-NEXT: 1
// CHECK-NEXT: 3
// CHECK-NEXT: 6
";

fn an_undefined_output_matches_no_text() {
    let source = SLANG
        .replace("WavePrefixSum(values[i])", "WaveReadLaneAt(i * (i + 1) / 2, i == 3 ? 9 : i)");
    let scratch = Scratch::with("a.slang", &source);
    scratch.write(
        "b.slang",
        source.replace("(filecheck-buffer=CHECK)", "").replace("<uint>", "<float>"),
    );
    scratch.write("b.slang.expected.txt", "type: float\n0.0\n1.0\n3.0\n6.0\n");
    for file in ["a.slang", "b.slang"] {
        scratch.run(&format!("test {file}")).exits(1).says("values[3] is undefined");
        scratch.run(&format!("test {file} --allow inactive-lane-read")).exits(0);
    }
}

fn check_needs_its_checks() {
    Scratch::with("a.wgsl", TRIPLE).run("check a.wgsl --no-checks").exits(2).says("--no-checks");
}

const SECTIONS: &str = "#--- source.wgsl
@group(0) @binding(0) var<storage, read_write> Out: array<u32>;
@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) t: u32) { Out[t] = t; }
#--- pipeline.yaml
Shaders: [{ Stage: Compute, Entry: main, SpecializationConstants: [{ ConstantID: 0, Type: UInt32, Value: 1 }] }]
DispatchParameters: { DispatchGroupCount: [1, 1, 1] }
Buffers:
  - { Name: Out, Format: UInt32, FillSize: 16, FillValue: 7, OutputProps: { Width: 4 } }
  - { Name: Wanted, Format: UInt32, Data: [ 0, 1, 2, 3 ] }
  - { Name: Unused, Format: Float32, Data: [ 1e30 ] }
DescriptorSets:
  - Resources:
    - { Name: Out, Kind: RWStructuredBuffer, DirectXBinding: { Register: 0, Space: 0 }, VulkanBinding: { Binding: 0 } }
PushConstants: [{ Stage: Compute, Values: [{ Format: UInt32, Offset: 0, Data: [ 1 ] }] }]
Results:
  - { Result: Sums, Rule: BufferExact, Actual: Out, Expected: Wanted, DenormMode: Any }
";

fn a_test_run_that_checked_nothing_is_an_error() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("test .").exits(2).says("1 skipped").says("nothing was checked");
    assert_eq!(scratch.run("test a.wgsl --json").exits(2).json()["skipped"], 1);
    scratch.write("b.test", SECTIONS);
    scratch.run("test .").exits(0).says("1 passed, 0 failed, 1 skipped");
}

fn an_unknown_key_of_a_pipeline_is_named() {
    for (right, wrong, named) in [
        ("Results:", "results:", "results"),
        ("DispatchParameters:", "DispatchParameter:", "DispatchParameter`"),
        ("DispatchGroupCount", "GroupCount", "`GroupCount"),
        ("Entry:", "Entyr:", "Entyr"),
        ("Stage: Compute", "Stage: Compte", "Compte"),
        ("Value: 1", "Value: 1, Name: n", "`Name"),
        ("FillValue", "FillVaule", "FillVaule"),
        ("Width", "Widht", "Widht"),
        ("Resources", "Resource", "Resource`"),
        ("VulkanBinding", "VulkanBindings", "VulkanBindings"),
        ("Space", "Spaec", "Spaec"),
        ("Binding: 0", "Binding: 0, Set: 1", "`Set"),
        ("Values", "Vaules", "Vaules"),
        ("Offset", "Ofset", "Ofset"),
        ("DenormMode", "Denorm", "Denorm`"),
        ("Any", "Preserv", "Preserv`"),
        ("1e30", "1e300", "1e300 does not fit"),
        ("Unused", "Wanted", "two Buffers"),
    ] {
        Scratch::with("a.test", SECTIONS.replacen(right, wrong, 1))
            .run("test a.test")
            .exits(2)
            .says(named);
    }
}

fn a_mistyped_check_or_input_is_named() {
    Scratch::with("a.slang", SLANG.replace("NEXT: 6", "NEXT 6")).run("test a.slang").exits(0);
    for (right, wrong, why) in [
        ("CHECK-NEXT: 6", "CHECK-NEXT 99", "a.slang:9: `CHECK-NEXT 99` lacks its colon"),
        ("CHECK-NEXT: 6", "CHECK-NXET: 99", "did you mean `CHECK-NEXT`?"),
        ("[1 2", "[1 4294967298", "4294967298 does not fit"),
        ("[1 2", "[1 -2147483649", "-2147483649 does not fit"),
        ("[1 2", "[1 99999999999999999999", "does not fit"),
        ("[1 2", "[1 1e39", "1e39 does not fit"),
        ("4], stride=4", "256], stride=1", "256 does not fit the stride of 1"),
        (":out,", ":otu,", "`otu`"),
    ] {
        Scratch::with("a.slang", SLANG.replace(right, wrong))
            .run("test a.slang")
            .exits(2)
            .says(why);
    }
}

fn diff_claims_nothing_of_what_a_trace_has_lost() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("record a.wgsl --buffer data=1,2,3,4 -o a.wavetrace").exits(0);
    scratch.run("record a.wgsl --buffer data=5,6,7,8 -o b.wavetrace").exits(0);
    let bytes = scratch.read("b.wavetrace");
    let mut codes = Vec::new();
    for end in (0..bytes.len()).step_by(37) {
        scratch.write("cut.wavetrace", &bytes[..end]);
        for pair in ["a.wavetrace cut.wavetrace", "cut.wavetrace a.wavetrace --forbidden-only"] {
            let ran = scratch.run(&format!("diff {pair}"));
            assert!(
                matches!(ran.code, Some(1 | 2)) && !ran.stdout.contains("agree"),
                "{end}: {ran:?}"
            );
            codes.push(ran.code);
        }
    }
    assert!(codes.contains(&Some(1)) && codes.contains(&Some(2)));
    let steps = bytes.windows(4).position(|tag| tag == b"STEP").unwrap();
    scratch.write("cut.wavetrace", &bytes[..steps]);
    let report = scratch.run("diff b.wavetrace cut.wavetrace --json").exits(2).json();
    let seen = ["same", "incomplete", "steps", "groups"].map(|key| report[key].clone());
    assert_eq!(seen, [json!(false), json!(true), json!(0), json!(0)]);
}

fn diff_compares_dropped_outputs_by_their_hash() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    for (name, last) in [("a", "1"), ("b", "2")] {
        scratch.write("in.txt", "1\n".repeat(19_999) + last);
        let record = "record a.wgsl --groups 5000 --buffer data=@in.txt";
        scratch
            .run(&format!(
                "{record} -o {name}.wavetrace -x 'save --drop-buffers small-{name}.wavetrace'"
            ))
            .exits(0);
    }
    scratch.run("diff a.wavetrace small-a.wavetrace").exits(0).says("compared by its hash");
    scratch.run("diff a.wavetrace small-b.wavetrace").exits(1).says("the hash of the outputs");
}

fn every_wrong_value_is_marked() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    let run = "run a.wgsl --groups 2560 --buffer data=fill:10240:1 --expect data=zeros:10240";
    let ran = scratch.run(&format!("{run} -x 'info memory' -x 'info memory data 10239'"));
    ran.exits(1).says("10240 wrong").says("in the end 3, WRONG: expected 0");
    let twice =
        "run a.wgsl --buffer data=1,1,1,1 --expect data=3 --expect data=3,3,0 -x 'info memory'";
    scratch.run(twice).exits(1).says("1 wrong");
}

fn a_cut_recording_says_so() {
    let source = "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(1024)
        fn main(@builtin(local_invocation_index) t: u32) {
            var acc = t;
            for (var i = 0u; i < 4000u; i++) {
                acc = acc * 3u + i;
            }
            o[t + 1u] = acc;
        }";
    let scratch = Scratch::with("a.wgsl", source);
    let line = "record a.wgsl --wave-size 4 --buffer o=zeros:1024 -o t.wavetrace --json";
    let report = scratch.run(line).exits(0).json();
    assert!(report["notices"][0].as_str().unwrap().contains("the recording is cut"));
    let answers =
        scratch.run("replay t.wavetrace -x 'finding 1' -x 'goto end' --json").exits(0).json_lines();
    assert!(answers[0]["text"].as_str().unwrap().contains("on line 8, lies past the cut"));
    assert_eq!((&answers[0]["past_cut"], &answers[0]["step"]), (&json!(true), &answers[1]["step"]));
}

fn a_sum_that_cancels_is_zero_within_the_tolerance() {
    let source = "#version 450\n#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 4) in;
        layout(binding = 0) readonly buffer A { float a[]; };
        layout(binding = 1) buffer B { float o[]; };
        void main() { o[0] = subgroupAdd(a[gl_LocalInvocationIndex]); }";
    let scratch = Scratch::with("a.comp", source);
    let run = |rest: &str| scratch.run(&format!("run a.comp --expect o=0 --buffer a={rest}"));
    run("0.1,0.2,0.4,-0.7").exits(0);
    run("0.1,0.2,0.4,-0.7 --tolerance 0.5").exits(0);
    run("0.1,0.2,0.4,-0.7 --tolerance 0").exits(1);
    run("0.1,0.2,0.4,-0.699 --tolerance 0.5").exits(1);
}

fn the_absolute_tolerance_suits_the_magnitude() {
    let scratch = Scratch::with("a.wgsl", KEEP);
    for (options, code) in [
        ("--buffer f=100,200,1e-4 --expect f=100,200,0", 0),
        ("--buffer f=100,200,0.01 --expect f=100,200,0", 1),
        ("--buffer f=1e-9,2e-9,1e-9 --expect f=1e-9,2e-9,0", 1),
        ("--buffer f=1e6,1e6,1 --expect f=1e6,1e6,0", 1),
        ("--buffer v3=1e6,1e6,0.5 --expect v3=1e6,1e6,0.25", 1),
        ("--buffer f=0.01 --expect f=0 --tolerance 0,0.02", 0),
        ("--buffer f=100,200,1e-4 --expect f=100,200,0 --tolerance 1e-5,0", 1),
        ("--tolerance=-1", 2),
        ("--tolerance 1,nan", 2),
        ("--tolerance 1,2,3", 2),
    ] {
        assert_eq!(scratch.run(&format!("run a.wgsl {options}")).code, Some(code), "{options}");
    }
}
