//! `wavedbg test`, and the two formats of test file.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_folder_gives_passes_failures_and_skips,
        junit_keeps_names_as_text,
        checks_read_the_pipeline_after_the_run,
        hlsl_sections_keep_their_lines_and_arrays: Slangc,
        test_inputs_reach_nested_parameters: Slangc,
        an_expected_file_is_compared_by_type: Slangc,
        simple_directives_check_the_compilers_text: Slangc,
        an_empty_expected_file_checks_nothing: Slangc,
        addresses_are_numbers_until_they_are_followed: Slangc,
        a_register_is_found_in_its_space: Slangc,
        what_wavedbg_lacks_is_not_blamed_on_the_shader: Slangc,
        a_normalized_texel_buffer_holds_the_nearest_code: Glslang,
    ]
}

/// A test that doubles three numbers, with `tail` behind its sections.
fn doubling(expected: &str, tail: &str) -> String {
    format!(
        "#--- source.wgsl
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) i: u32) {{ data[i] *= 2; }}
#--- pipeline.yaml
Buffers:
  - {{ Name: Data, Format: Float32, Data: [ .5, 0x1.8p1, -1e10 ] }}
  - {{ Name: Wanted, Format: Float32, Data: [ {expected} ] }}
Results:
  - {{ Result: R, Rule: BufferFloatULP, ULPT: 1, Actual: Data, Expected: Wanted }}
DescriptorSets:
  - Resources: [ {{ Name: Data, Kind: RWStructuredBuffer, VulkanBinding: {{ Binding: 0 }} }} ]
#--- end
{tail}"
    )
}

const RIGHT: &str = "1.0000001, 6, -2e10";

fn a_folder_gives_passes_failures_and_skips() {
    let scratch = Scratch::with("t/a.test", doubling(RIGHT, ""));
    scratch.write("t/b/b.test", doubling("1, 7, -2e10", ""));
    scratch.write("t/c.test", doubling(RIGHT, "# REQUIRES: Metal"));
    scratch.write("t/d.test", doubling("0, 0, 0", "# XFAIL: Vulkan"));
    scratch.write("t/e.wgsl", "@compute @workgroup_size(1) fn main() {}");
    scratch.write("t/settings.yaml", "a: 1");
    let report = scratch.run("test t --json --jobs 3").exits(1).json();
    assert_eq!(json!([report["passed"], report["failed"], report["skipped"]]), json!([1, 1, 3]));
    let wanted = [
        ("t/a.test", "pass", ""),
        (
            "t/b/b.test",
            "fail",
            "Data[1] is 6.0, expected 7.0\ndata[1] was stored at b.test:4 by thread 1,0,0",
        ),
        ("t/c.test", "skip", "REQUIRES: Metal"),
        ("t/d.test", "skip", "XFAIL"),
        ("t/e.wgsl", "skip", "nothing to check"),
    ];
    for (index, (path, status, reason)) in wanted.into_iter().enumerate() {
        let test = &report["tests"][index];
        assert_eq!(json!([test["path"], test["status"]]), json!([path, status]));
        assert!(test["reason"].as_str().unwrap_or_default().contains(reason), "{test}");
    }
    scratch.run("test t/a.test t/e.wgsl").exits(0).says("1 passed, 0 failed, 1 skipped");
}

fn junit_keeps_names_as_text() {
    let scratch = Scratch::with("<a&b>.test", doubling("0, 0, 0", ""));
    scratch.run("test . --junit out.xml").exits(1);
    let xml = String::from_utf8(scratch.read("out.xml")).expect("XML is text");
    assert!(
        xml.contains("name=\"./&lt;a&amp;b&gt;.test\"") && xml.contains("failures=\"1\""),
        "{xml}"
    );
}

fn checks_read_the_pipeline_after_the_run() {
    let run = "# RUN: %dxc_target -T cs_6_0 -Fo %t.o %t/source.wgsl\n# RUN: %offloader %t/pipeline.yaml %t.o | FileCheck %s";
    for (data, code) in [("1, 6, -2e+10", 0), ("0.5, 3, -1e+10", 1)] {
        let checks = format!(
            "# CHECK: Name: Data\n# CHECK-NEXT: Format: Float32\n# CHECK-NEXT: Data: [ {data} ]"
        );
        Scratch::with("a.test", doubling(RIGHT, &format!("{run}\n{checks}")))
            .run("test a.test")
            .exits(code);
    }
}

fn hlsl_sections_keep_their_lines_and_arrays() {
    let text = "# REQUIRES: WaveSize_64
#--- source.hlsl
RWBuffer<int> Out[2] : register(u0);
[[vk::constant_id(1)]] const int Step = 0;
[numthreads(2,1,1)]
void entry(uint i : SV_GroupIndex) {
    half big = 100000;
    Out[i][0] = Out[i][0] + Step + WaveGetLaneCount() + int(big) + MORE;
}
//--- pipeline.yaml
Shaders:
  - Stage: Compute
    Entry: entry
    SpecializationConstants: [ { ConstantID: 1, Type: Int32, Value: -100000 } ]
Buffers:
  - { Name: Out, Format: Int32, ArraySize: 2, Data: [ [ 1 ], [ -2 ] ] }
  - Name: Wanted
    Format: Int32
    ArraySize: 2
    Data:
      - [ 65 ]
      - [ 62 ]
Results: [ { Result: R, Rule: BufferExact, Actual: Out, Expected: Wanted } ]
DescriptorSets:
  - Resources: [ { Name: Out, Kind: RWBuffer, DirectXBinding: { Register: 0, Space: 0 } } ]
# RUN: %dxc_target -T cs_6_6 -E entry -Fo %t.o %t/source.hlsl
# RUN: %offloader %t/pipeline.yaml %t.o
";
    let scratch = Scratch::with("a.test", text);
    scratch.run("test a.test -D MORE=0").exits(0).says("1 passed");
    scratch
        .run("test a.test -D MORE=i")
        .exits(1)
        .says("Out[1][0] is 63, expected 62")
        .says("a.test:8 by thread 1");
}

fn test_inputs_reach_nested_parameters() {
    let text = "//TEST:COMPARE_COMPUTE(filecheck-buffer=OUT):-vk -compute-dispatch 2,1,1
struct Inner { uint2 add; RWStructuredBuffer<uint> source; }
//TEST_INPUT: set block = new Inner { {0, 0x10}, ubuffer(data=[1 2], stride=4) }
ParameterBlock<Inner> block;
//TEST_INPUT: uniform(data=[0x100]):name=loose
uniform uint loose;
//TEST_INPUT: set own = 0xA000
//TEST_INPUT: ubuffer(count=2, stride=4):out,name=result
[numthreads(1,1,1)]
void computeMain(uint i : SV_GroupID, uniform uint own, uniform RWStructuredBuffer<uint> result) {
    result[i] = block.source[i] + block.add.y + loose + own;
}
// OUT: A111
// OUT-NEXT: A112
";
    Scratch::with("a.slang", text).run("test a.slang").exits(0).says("1 passed");
    let ran = Scratch::with("a.slang", text.replace("A112", "A113")).run("test a.slang");
    ran.exits(1).says("result[1] is A112 in hex: `OUT-NEXT: A113` on line 14");
}

fn an_expected_file_is_compared_by_type() {
    let text = "//TEST:COMPARE_COMPUTE:-output-using-type
//TEST_INPUT:ubuffer(data=[1.0 3.0], stride=4):out,name=o
RWStructuredBuffer<float> o;
[numthreads(2,1,1)] void computeMain(uint i : SV_GroupIndex) { o[i] /= 3; }";
    let scratch = Scratch::with("a.slang", text);
    scratch.run("test a.slang").exits(2).says("nothing to check");
    for (expected, code) in [("0.33333\r\n1", 0), ("0.33333\n1.01", 1), ("0.33333\n1\n0", 1)] {
        scratch.write("a.slang.expected.txt", format!("type: float\n{expected}\n"));
        scratch.run("test a.slang").exits(code);
    }
}

fn simple_directives_check_the_compilers_text() {
    let text = "//TEST:SIMPLE(filecheck=SPV): -target spirv -entry main -stage compute
//TEST:SIMPLE(filecheck=SPV): -target dxil -entry main
//TEST:SIMPLE(filecheck=SPV): -target spirv -o written.spv
RWStructuredBuffer<uint> o;
[numthreads(4,1,1)] void main() { o[0] = WaveActiveSum(o[1]); }
// SPV: OpGroupNonUniformIAdd %uint %uint_3 Reduce";
    let scratch = Scratch::with("a.slang", text);
    scratch
        .run("test a.slang")
        .exits(0)
        .says("1 passed")
        .says("dxil needs another compiler")
        .says("-o would write");
    assert!(!scratch.path("written.spv").exists());
    scratch.write("a.slang", text.replace("IAdd", "IMul"));
    scratch.run("test a.slang").exits(1).says("SIMPLE on line 1");
}

fn an_empty_expected_file_checks_nothing() {
    let source = "//TEST:COMPARE_COMPUTE:-vk
        //TEST_INPUT:ubuffer(data=[0], stride=4):out,name=values
        RWStructuredBuffer<uint> values;
        [numthreads(1, 1, 1)] void computeMain() { values[0] = 1; }";
    let scratch = Scratch::with("a.slang", source);
    scratch.write("a.slang.expected.txt", "\n");
    assert_eq!(scratch.run("test a.slang --json").json()["tests"][0]["status"], "skip");
}

fn a_normalized_texel_buffer_holds_the_nearest_code() {
    let source = "#version 450\nlayout(binding = 0, rgba8) uniform imageBuffer colours;
        void main() { imageStore(colours, 0, vec4(0.25)); }";
    let scratch = Scratch::with("a.comp", source);
    scratch.run("run a.comp --buffer colours=zeros:1 --save colours=a.bin").exits(0);
    assert_eq!(scratch.read("a.bin"), [64; 4]);
}

fn addresses_are_numbers_until_they_are_followed() {
    let source = "struct Item { uint key; uint parts[4]; }
        RWStructuredBuffer<int64_t> values;
        [numthreads(1, 1, 1)] void computeMain() {
            Item* item = (Item*)values[0];
            values[0] = (int64_t)(item + int(values[1]));
            values[1] = (int64_t)&item[2].parts[uint(values[2])];
        }";
    // An item has 20 bytes, and its parts begin at 4.
    let line = "test a.slang --buffer values=4294967296,-3,3 --expect values=4294967236,4294967352";
    Scratch::with("a.slang", source).run(line).exits(0).says("1 passed");
    let followed = source.replace("(int64_t)&item", "item");
    Scratch::with("a.slang", followed).run("run a.slang").says("the pointer is");
}

fn a_register_is_found_in_its_space() {
    let test = "#--- source.hlsl
RWStructuredBuffer<uint> Out : register(u1, space4);
[numthreads(1, 1, 1)] void main() { Out[0] = 7; }
#--- pipeline.yaml
Buffers: [{ Name: Got, Format: UInt32, FillSize: 4 }, { Name: Wanted, Format: UInt32, Data: [ 7 ] }]
DescriptorSets:
  - Resources: [{ Name: Got, Kind: RWStructuredBuffer, DirectXBinding: { Register: 1, Space: 4 } }]
Results: [{ Result: Seven, Rule: BufferExact, Actual: Got, Expected: Wanted }]
";
    Scratch::with("a.test", test).run("test a.test").exits(0).says("1 passed");
}

fn what_wavedbg_lacks_is_not_blamed_on_the_shader() {
    let shader = |head: &str, body: &str| {
        let main = format!("[numthreads(1, 1, 1)] void main() {{ {body} }}");
        Scratch::with("a.slang", format!("{head}\nRWStructuredBuffer<half2> o;\n{main}"))
    };
    let vector = shader("", "__atomic_reduce_add(o[0], half2(1, 2));");
    vector.run("run a.slang").exits(2).says("does not support OpAtomicFAddEXT with a vector");
    let checks =
        "//TEST:SIMPLE(filecheck=C): -target spirv -entry main -stage compute -capability abort";
    let newer = shader(&format!("{checks}\n// C: OpAbortKHR"), "abort(\"stop\");");
    newer.run("test a.slang").exits(2).says("1 skipped").says("cannot name");
    newer.run("run a.slang").exits(2).says("does not support opcode");
}
