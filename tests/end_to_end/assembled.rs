//! Instructions that no compiler of ours emits on request, in modules written as assembly.

use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_pointer_moves_back_and_never_wraps: SpirvVal,
        a_copy_is_a_store: SpirvVal,
        a_multiply_add_rounds_once: SpirvVal,
    ]
}

/// A folder with this text as `a.spv`.
pub fn assemble(text: &str) -> Scratch {
    let scratch = Scratch::with("a.txt", text);
    let mut command = Command::new("spirv-as");
    command.args(["--target-env", "spv1.3", "a.txt", "-o", "a.spv"]).current_dir(scratch.path(""));
    Ran::of(&mut command).exits(0);
    scratch
}

/// One thread, with `%first` and `%third` pointing into the words of `data`.
fn module(constants: &str, body: &str) -> Scratch {
    assemble(&format!(
        r#"OpCapability Shader
        OpCapability VariablePointers
        OpCapability Int64
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpName %data "data"
        OpDecorate %words ArrayStride 4
        OpDecorate %to_word ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        %void = OpTypeVoid
        %int = OpTypeInt 32 1
        %long = OpTypeInt 64 1
        %float = OpTypeFloat 32
        %words = OpTypeRuntimeArray %int
        %block = OpTypeStruct %words
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %int
        %action = OpTypeFunction %void
        %zero = OpConstant %int 0
        %two = OpConstant %int 2
        {constants}
        %data = OpVariable %to_block StorageBuffer
        %main = OpFunction %void None %action
        %1 = OpLabel
        %first = OpAccessChain %to_word %data %zero %zero
        %third = OpAccessChain %to_word %data %zero %two
        {body}
        OpReturn
        OpFunctionEnd"#
    ))
}

fn report(scratch: &Scratch, words: &str) -> Value {
    scratch.run(&format!("run a.spv --buffer data={words} --json")).exits(0).json()
}

fn a_pointer_moves_back_and_never_wraps() {
    let store = |step: &str| {
        let body = "%moved = OpPtrAccessChain %to_word %third %step\nOpStore %moved %two";
        let report = report(&module(&format!("%step = OpConstant {step}"), body), "0,0,0,0");
        json!([report["buffers"]["data"], report["findings"][0]["code"]])
    };
    for step in ["%int -1", "%long -1"] {
        assert_eq!(store(step), json!([[0, 2, 0, 0], null]), "{step}");
    }
    for step in ["%int -3", "%int 1073741824", "%long 4294967296", "%long -4294967297"] {
        assert_eq!(store(step), json!([[0, 0, 0, 0], "out-of-bounds"]), "{step}");
    }
}

fn a_copy_is_a_store() {
    let scratch = module("", "OpCopyMemory %first %third");
    assert_eq!(report(&scratch, "1,2,3")["buffers"]["data"], json!([3, 2, 3]));
    scratch.run("record a.spv --buffer data=1,2,3 -o a.wavetrace").exits(0);
    let events = scratch.run("export a.wavetrace --format jsonl").json_lines();
    let store = events.iter().find(|event| event["kind"] == "store").unwrap();
    assert_eq!(store["values"][0], 3);
}

/// (1 + 2⁻¹²)² lies halfway between two floats, and adding 2⁻⁶⁰ tips it upwards.
fn a_multiply_add_rounds_once() {
    let body = "%2 = OpLoad %int %first\n%a = OpBitcast %float %2
        %3 = OpLoad %int %third\n%c = OpBitcast %float %3
        %4 = OpExtInst %float %glsl Fma %a %a %c\n%5 = OpBitcast %int %4\nOpStore %first %5";
    let report = report(&module("", body), "0x3f800800,0,0x21800000");
    assert_eq!(report["buffers"]["data"][0], 0x3f80_1001);
}
