//! What the specifications leave undefined is undefined, to the bit, and nothing else is.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        operands_outside_their_domain_give_no_value: Glslang,
        operands_at_the_edge_of_their_domain_give_one: Glslang,
        a_dropped_undefined_result_is_no_finding: Glslang,
        a_branch_that_only_picks_a_value_passes_it_on: Glslang,
        only_the_lanes_with_a_negative_remainder_are_undefined: Glslang,
        wgsl_defines_every_operation_on_integers,
        hlsl_takes_a_shift_modulo_the_width: Slangc,
        an_overwritten_bit_is_defined_again: Glslang,
        a_bit_that_survives_stays_undefined: Glslang,
        the_mask_of_an_inverse_ballot_must_be_uniform: Glslang,
        declared_flushing_holds_for_every_operation: Glslang,
        a_vector_of_specialization_constants_sizes_an_array: Glslang,
        printf_takes_both_spellings_of_64_bits: Glslang,
        a_missed_barrier_names_the_branch: Glslang,
    ]
}

const HEAD: &str = "#version 450
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) buffer O { uint o[]; };
";

/// The line of the first of the statements that [`run`] is given.
const FIRST_LINE: u64 = 11;

/// Runs statements, one on each line, in which `i` is the thread and `zero` is unknown to the compiler.
fn run(threads: u32, outputs: usize, lines: &[impl AsRef<str>]) -> Value {
    let body: Vec<&str> = lines.iter().map(AsRef::as_ref).collect();
    let text = format!(
        "{HEAD}layout(local_size_x = {threads}) in;\nvoid main() {{\n\
         uint i = gl_LocalInvocationIndex; int zero = int(gl_WorkGroupID.x + o.length()) - {outputs};\n{}\n}}",
        body.join("\n")
    );
    let line = format!("run a.comp --json --buffer o=zeros:{outputs}");
    Scratch::with("a.comp", text).run(&line).exits(0).json()
}

fn stored(expressions: &[&str]) -> Value {
    let store = |(at, text)| format!("o[{at}] = uint({text});");
    run(1, expressions.len(), &expressions.iter().enumerate().map(store).collect::<Vec<_>>())
}

fn findings(report: &Value) -> Vec<(&str, u64)> {
    let findings = report["findings"].as_array().into_iter().flatten();
    findings.filter_map(|each| each["code"].as_str().zip(each["line"].as_u64())).collect()
}

fn operands_outside_their_domain_give_no_value() {
    let expressions = [
        "1 << (zero + 32)",
        "-8 >> (zero - 1)",
        "uint16_t(1) << uint16_t(zero + 16)",
        "1ul << (zero + 64)",
        "(zero - 1) % 3",
        "7 % (zero - 3)",
        "7 / zero",
        "7u % uint(zero)",
        "7ul / uint64_t(zero)",
        "(zero - 2147483647 - 1) / (zero - 1)",
        "int(float(zero) + 2147483648.0)",
        "float(zero) - 1.0",
        "int8_t(float(zero) + 128.0)",
        "int(intBitsToFloat(zero + 0x7fc00000))",
        "bitfieldExtract(zero - 1, zero + 20, 13)",
        "bitfieldInsert(0, 1, zero - 1, 2)",
        "pow(float(zero) - 2.0, 2.0)",
        "pow(float(zero), 0.0)",
        "sqrt(float(zero) - 1.0) > 0",
        "inversesqrt(float(zero)) > 0",
        "log(float(zero)) > 0",
        "asin(float(zero) + 1.5) > 0",
        "atan(float(zero), 0.0)",
        "mod(1.0, float(zero)) > 0",
        "clamp(1.0, float(zero) + 3.0, 2.0)",
        "clamp(1, zero + 3, 2)",
        "smoothstep(float(zero) + 1.0, 0.0, 0.5)",
        "inverse(mat2(zero))[0][0] > 0",
        "subgroupBallotFindLSB(subgroupBallot(zero == 7))",
        "subgroupBallotFindMSB(subgroupBallot(zero == 7))",
    ];
    let report = stored(&expressions);
    assert_eq!(report["buffers"]["o"], json!(vec![Value::Null; expressions.len()]));
    let lines = (FIRST_LINE..).take(expressions.len()).map(|line| ("undefined-result", line));
    assert_eq!(findings(&report), lines.collect::<Vec<_>>());
}

fn operands_at_the_edge_of_their_domain_give_one() {
    let cases = [
        ("1 << (zero + 31)", 1 << 31),
        ("(1ul << (zero + 63)) >> 60", 8),
        ("zero % 3", 0),
        ("(zero - 7) / 2", -3i32 as u32),
        ("int(float(zero) - 2147483648.0)", 1 << 31),
        ("float(zero) - 0.75", 0),
        ("int8_t(float(zero) + 127.5)", 127),
        ("bitfieldExtract(uint(zero - 1), zero + 20, 12)", 0xfff),
        ("bitfieldExtract(zero - 1, zero + 32, 0)", 0),
        ("pow(float(zero), 2.0)", 0),
        ("sqrt(float(zero))", 0),
        ("clamp(1, zero + 2, 2)", 2),
    ];
    let report = stored(&cases.map(|case| case.0));
    assert_eq!(report["buffers"]["o"], json!(cases.map(|case| case.1)));
    assert_eq!(findings(&report), []);
}

fn a_dropped_undefined_result_is_no_finding() {
    let report = stored(&["mix(7 / zero, 5, zero == 0)", "(7 / zero) * zero", "(7 / zero) & zero"]);
    assert_eq!((&report["buffers"]["o"], findings(&report)), (&json!([5, 0, 0]), vec![]));
}

fn a_branch_that_only_picks_a_value_passes_it_on() {
    let pick = "uint x = 7 / zero, y = 1; if (x == 0) y = 2;";
    assert_eq!(findings(&run(1, 1, &[pick, "if (zero > 0) o[0] = y;"])), []);
    let report = run(1, 1, &[pick, "o[0] = y;"]);
    assert_eq!((&report["buffers"]["o"], findings(&report).len()), (&json!([null]), 1));
    assert_eq!(findings(&run(1, 1, &["if (7 / zero == 0) o[0] = 2;"])).len(), 1);
}

fn only_the_lanes_with_a_negative_remainder_are_undefined() {
    let report = run(8, 8, &["o[i] = (int(i) - 4) % (zero + 3);"]);
    assert_eq!(report["buffers"]["o"], json!([null, null, null, null, 0, 1, 2, 0]));
    assert_eq!(findings(&report), [("undefined-result", FIRST_LINE)]);
}

/// The results are those of the WGSL specification's tables.
fn wgsl_defines_every_operation_on_integers() {
    let text = "@group(0) @binding(0) var<storage, read_write> o: array<i32>;
        @compute @workgroup_size(1) fn main() {
            let zero = o[0];
            o[0] = 7 / zero; o[1] = 7 % zero; o[2] = (zero - 7) % 3; o[3] = 1 << u32(zero + 33);
            o[4] = i32(f32(zero) - 1e20); o[5] = extractBits(zero - 1, 20u, u32(zero + 20));
            o[6] = clamp(1, zero + 3, 2);
        }";
    let report = Scratch::with("a.wgsl", text).run("run a.wgsl --json --buffer o=zeros:7").json();
    assert_eq!(report["buffers"]["o"], json!([7, 0, -1, 2, i32::MIN, -1, 2]));
    assert_eq!(findings(&report), []);
}

fn hlsl_takes_a_shift_modulo_the_width() {
    let text = "RWStructuredBuffer<uint> o;
        [numthreads(1, 1, 1)] void main() { o[0] = 1u << o[0]; o[1] = 7 / o[1]; }";
    let report = Scratch::with("a.hlsl", text).run("run a.hlsl --json --buffer o=33,0").json();
    assert_eq!(report["buffers"]["o"], json!([2, null]));
}

/// Threads 0, 3 and 6 begin a run of equal keys. Lane 0 compares its key with that of no lane.
const HEADS: &str =
    "uint k = i / 3; bool head = subgroupShuffleUp(k, 1) != k; uvec4 b = subgroupBallot(head);";

fn an_overwritten_bit_is_defined_again() {
    let cases = [
        ("b.x | 1u", 0b100_1001),
        ("b.x & ~1u", 0b100_1000),
        ("b.x >> 1", 0b10_0100),
        ("(~b.x ^ 8u) & 14u", 0b1110),
        ("bitfieldInsert(b.x, 1u, 0, 1)", 0b100_1001),
        ("bitfieldExtract(b.x, 3, 4)", 0b1001),
        ("bitfieldReverse(b.x) << 1 >> 26", 0b1001),
        ("(packUint2x32(b.xy) | 1ul) + 1ul", 0b100_1010),
        ("bitCount(zero == 0 ? b.x | 1u : b.x)", 3),
        ("b.y", 0),
        ("b.x != 0", 1),
        ("findMSB(b.x)", 6),
        ("subgroupBallotFindMSB(b)", 6),
        ("subgroupBallotBitExtract(b, 3)", 1),
        ("subgroupAny(head)", 1),
        ("subgroupAll(head)", 0),
    ];
    for chunk in cases.chunks(8) {
        let store = |(at, case): (usize, &(&str, u32))| format!("o[{at}] = uint({});", case.0);
        let lines: Vec<_> =
            [HEADS.to_owned()].into_iter().chain(chunk.iter().enumerate().map(store)).collect();
        let report = run(8, chunk.len(), &lines);
        assert_eq!(report["buffers"]["o"], chunk.iter().map(|case| case.1).collect::<Value>());
        assert_eq!(findings(&report), []);
    }
}

fn a_bit_that_survives_stays_undefined() {
    let lines = [
        HEADS,
        "if (i == 0) { o[0] = b.x | 2u; o[1] = b.x << 1 & 2u; o[2] = findLSB(b.x); o[3] = b.x + 1u | 1u; }",
    ];
    let report = run(8, 4, &lines);
    assert_eq!(report["buffers"]["o"], json!([null, null, null, null]));
    assert_eq!(findings(&report), [("inactive-lane-read", FIRST_LINE + 1)]);
}

fn the_mask_of_an_inverse_ballot_must_be_uniform() {
    let report = run(4, 4, &["o[i] = uint(subgroupInverseBallot(uvec4(1u << i, 0, 0, 0)));"]);
    assert_eq!(findings(&report), [("non-uniform-operand", FIRST_LINE)]);
}

fn declared_flushing_holds_for_every_operation() {
    let mode = |width| {
        format!(
            "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4465], 4460, {width});\n"
        )
    };
    let text = format!(
        "{HEAD}#extension GL_EXT_spirv_intrinsics : require
        #extension GL_EXT_shader_atomic_float : require
        {}{}layout(binding = 1) buffer I {{ float x; float y; float sum; }};
        void main() {{
            o[0] = floatBitsToUint(-x) << 1; o[1] = floatBitsToUint(abs(x));
            o[2] = floatBitsToUint(subgroupMax(x)); o[3] = uint(float16BitsToUint16(float16_t(y)));
            o[4] = floatBitsToUint(max(x, 0.0)); o[5] = floatBitsToUint(unpackHalf2x16(o[5]).x);
            atomicAdd(sum, x); o[6] = floatBitsToUint(sum);
        }}",
        mode(32),
        mode(16)
    );
    let line = "run a.comp --json --buffer I=1e-40,1e-6,0 --buffer o=1,1,1,1,1,1,1";
    assert_eq!(Scratch::with("a.comp", text).run(line).json()["buffers"]["o"], json!(vec![0; 7]));
}

fn a_vector_of_specialization_constants_sizes_an_array() {
    let text = format!(
        "{HEAD}layout(local_size_x_id = 0, local_size_y_id = 1) in;
        const uvec2 TILE = gl_WorkGroupSize.xy; const uvec2 HALO = TILE.yx * 2 + uvec2(1, 3);
        shared uint s[TILE.x]; shared uint t[HALO.y];
        void main() {{ s[0] = 1; t[0] = 1; o[0] = s.length(); o[1] = t.length(); }}"
    );
    let line = "run a.comp --json --set id:0=4 --set id:1=2 --buffer o=zeros:2";
    assert_eq!(Scratch::with("a.comp", text).run(line).json()["buffers"]["o"], json!([4, 11]));
}

fn printf_takes_both_spellings_of_64_bits() {
    let text = format!(
        "{HEAD}#extension GL_EXT_debug_printf : require
        void main() {{ debugPrintfEXT(\"a=%ul b=%lu\", 5ul, 6ul); }}"
    );
    let report = Scratch::with("a.comp", text).run("run a.comp --json").json();
    assert_eq!(report["prints"][0]["text"], "a=5 b=6");
}

fn a_missed_barrier_names_the_branch() {
    let cases: [(&[&str], _); 5] = [
        (&["if (i < 32)", "{ if (i == 0) o[0] = 1;", "barrier(); }"], 0),
        (&["if (i == 0) o[0] = 1;", "if (i >= 40) return;", "barrier();"], 1),
        (&["if (zero == 0)", "if (i != 5)", "barrier();"], 1),
        (&["for (int n = 0; n < 3; n++)", "if (i < 32)", "barrier();"], 1),
        (&["for (uint n = i; n < 100; n += 64)", "{ barrier();", "if (i == 0) o[0] = 1; }"], 0),
    ];
    for (lines, branch) in cases {
        let finding = &run(64, 1, lines)["findings"][0];
        assert_eq!(finding["related"][0]["line"], FIRST_LINE + branch as u64, "{finding}");
        let words = format!("the others skipped it at `{}`", lines[branch]);
        assert!(finding["message"].as_str().is_some_and(|text| text.contains(&words)), "{finding}");
    }
}
