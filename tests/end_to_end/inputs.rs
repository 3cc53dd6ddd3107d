//! A user's own kernel, fed from the command line.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        values_follow_the_shaders_layout,
        what_nothing_names_is_zero_and_said_to_be,
        a_wrong_name_lists_the_right_ones,
        data_that_does_not_fit_says_why,
        saved_buffers_chain_two_passes,
        a_pipeline_feeds_any_language,
        floats_are_expected_within_a_tolerance,
        uniforms_of_every_kind_are_set_by_name: Slangc,
        a_required_wave_size_is_the_default: Slangc,
        files_read_the_same_however_they_were_saved: Slangc + Glslang,
    ]
}

const SCALE: &str = "
struct Item { at: vec3f, count: i32, weight: f32 }
struct Params { gain: f32, shift: vec2i }
@group(0) @binding(0) var<storage, read_write> items: array<Item>;
@group(1) @binding(3) var<uniform> p: Params;
override step: i32 = 1;
@compute @workgroup_size(2)
fn main(@builtin(global_invocation_id) id: vec3u) {
    items[id.x].at *= p.gain;
    items[id.x].count += step + p.shift.y;
}";
const ITEMS: &str = "--buffer items=1,2,3,4,5,6,7,8,9,10";

fn values_follow_the_shaders_layout() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    let line = format!(
        "run a.wgsl {ITEMS} --set gain=0.5 --set p.shift=0,-10 --set step=$wave --wave-size 8"
    );
    let report = scratch.run(&format!("{line} --json --save items=items.bin")).exits(0).json();
    assert_eq!(
        report["buffers"],
        json!({"items": [0.5, 1.0, 1.5, 2, 5.0, 3.0, 3.5, 4.0, 7, 10.0]})
    );
    assert_eq!((&report["verdict"], &report["notices"]), (&json!("none"), &json!([])));
    // WGSL pads each item to 32 bytes.
    assert_eq!(scratch.read("items.bin")[32..36], 3f32.to_le_bytes());
}

fn what_nothing_names_is_zero_and_said_to_be() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    scratch
        .run("run a.wgsl --set gain=1")
        .exits(0)
        .says("256 elements of zeros")
        .says("nothing sets `p.shift`, so");
    scratch
        .run("run a.wgsl --groups 500")
        .exits(0)
        .says("1000 elements")
        .says("500 workgroups of 2 threads");
}

fn a_wrong_name_lists_the_right_ones() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    for option in ["--buffer", "--expect", "--save"] {
        scratch
            .run(&format!("run a.wgsl {option} item=1"))
            .exits(2)
            .says("`item`; it has items (0.0), p (1.3)");
    }
    scratch.run("run a.wgsl --set gian=1").exits(2).says("it has p.gain, p.shift, step");
}

fn data_that_does_not_fit_says_why() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    scratch.write("odd.bin", [0; 33]);
    scratch.write("titled.csv", "x,y,z,count,weight\n1,2,z,4,5\n");
    for (options, why) in [
        ("--buffer items=1,2,3", "Item takes 5 each"),
        ("--buffer items=1,2,3,4.5,5", "4.5 does not fit the type int"),
        ("--buffer items=@odd.bin", "33 bytes make no whole number of elements"),
        ("--buffer items=@titled.csv", "titled.csv: line 2: `z` is not a number"),
        (
            "--buffer items=zeros:1 --expect items=iota:2",
            "it has 10 values, but the buffer holds 5",
        ),
        ("--set shift=1", "int2 takes 2 values, not 1"),
        ("--groups 0", "a dispatch has 1 to"),
        ("--record 1", "cannot be recorded"),
    ] {
        scratch.run(&format!("run a.wgsl {options}")).exits(2).says(why);
    }
}

fn saved_buffers_chain_two_passes() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    scratch.run(&format!("run a.wgsl {ITEMS} --set gain=2 --save items=pass.bin")).exits(0);
    scratch
        .run("run a.wgsl --buffer items=@pass.bin --set gain=3 --expect items=6,12,18,6,5")
        .exits(0)
        .says("pass:");
}

const PIPELINE: &str = "# Écrit à la main.
Buffers:
  - { Name: In, Format: UInt32, Data: [ 0x1, 2,, 3 ] }
  - { Name: Out, Format: UInt32, FillSize: 12, FillValue: 9 }
  - { Name: Wanted, Format: Hex32, Data: [ 1, 1, 4 ] }
Results:
  - { Result: Sums, Rule: BufferExact, Actual: Out, Expected: Wanted }
DescriptorSets:
  - Resources:
    - { Name: In, Kind: StructuredBuffer, VulkanBinding: { Binding: 0 } }
    - { Name: Out, Kind: RWStructuredBuffer, VulkanBinding: { Binding: 1 } }
";

fn a_pipeline_feeds_any_language() {
    let scratch = Scratch::with("p.yaml", PIPELINE);
    scratch.copy(&["tests/kernels/scan.wgsl"]);
    let report = scratch.run("run scan.wgsl --pipeline p.yaml --json").exits(0).json();
    assert_eq!(
        (&report["verdict"], &report["buffers"]["Out"]),
        (&json!("pass"), &json!([1, 1, 4]))
    );
    scratch
        .run("test scan.wgsl --pipeline p.yaml --set scale=2")
        .exits(1)
        .says("Out[0] is 2, expected 1");
    scratch.write("p.yaml", "\n");
    scratch.run("run scan.wgsl --pipeline p.yaml").exits(2).says("the pipeline is empty");
}

fn floats_are_expected_within_a_tolerance() {
    let scratch = Scratch::with("a.wgsl", SCALE);
    let run = |gain: &str, rest: &str| {
        scratch.run(&format!(
            "run a.wgsl --buffer items=1,0,0,0,0 --set gain={gain} --expect items={rest}"
        ))
    };
    run("0.33333334", "0.333333,0,0,1,0").exits(0);
    run("0.33333334", "0.333,0,0,1,0").exits(1).says("items[0].at.x is 0.33333334, expected 0.333");
    run("0.33333334", "0.333,0,0,1,0 --tolerance 0.01").exits(0);
    run("500001", "500000,0,0,1,0").exits(1);
}

fn uniforms_of_every_kind_are_set_by_name() {
    let source = "
        cbuffer Sizes : register(b0) { uint a; uint list[2]; };
        StructuredBuffer<uint> input : register(t0);
        RWStructuredBuffer<uint> o : register(u0);
        RWByteAddressBuffer pair[2];
        Buffer<uint2> texels;
        uniform uint b;
        [vk::constant_id(3)] const uint c = 0;
        [numthreads(1,1,1)] void main(uniform uint d) {
            uint all[] = { a, list[1], b, c, d, input[0], pair[1].Load(0), texels[0].y };
            for (uint i = 0; i < 8; i++) o[i] = all[i];
        }";
    let sets = "--set Sizes.a=1 --set list[1]=2 --set b=3 --set id:3=4 --set d=5";
    let buffers = "--buffer input=6 --buffer pair[1]=7 --buffer texels=0,8";
    Scratch::with("a.slang", source)
        .run(&format!("run a.slang {sets} {buffers} --expect o=1,2,3,4,5,6,7,8"))
        .exits(0);
}

fn a_required_wave_size_is_the_default() {
    let source = "RWStructuredBuffer<uint> o;\n[WaveSize(64)] [numthreads(1,1,1)] void main() { o[0] = WaveGetLaneCount(); }";
    let scratch = Scratch::with("a.hlsl", source);
    scratch.run("run a.hlsl --expect o=64").exits(0);
    scratch.run("run a.hlsl --wave-size 32").exits(2).says("requires a wave size of 64");
}

fn files_read_the_same_however_they_were_saved() {
    let savers: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
    ];
    for save in savers {
        let scratch = Scratch::with("my files/p é.yaml", save(PIPELINE));
        scratch.write("my files/in put.csv", save("1,\n2,3,\n"));
        scratch.write("my files/one é.h", save("// Größe\n#define ONE 1\n"));
        for ending in ["slang", "hlsl", "comp", "wgsl"] {
            scratch.copy(&[&format!("tests/kernels/scan.{ending}")]);
            let mut text =
                String::from_utf8(scratch.read(&format!("scan.{ending}"))).expect("it is text");
            if ending != "wgsl" {
                text =
                    text.replace("// An", "#include \"one é.h\"\n// Une").replace("& 1)", "& ONE)");
            }
            let file = format!("my files/scan é.{ending}");
            scratch.write(&file, save(&format!("{text}// Déjà vu.\n")));
            scratch
                .run(&format!(
                    "run '{file}' --buffer 'values=@my files/in put.csv' --expect sums=1,1,4"
                ))
                .exits(0);
        }
        scratch
            .run("run 'my files/scan é.wgsl' --pipeline 'my files/p é.yaml'")
            .exits(0)
            .says("pass:");
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}
