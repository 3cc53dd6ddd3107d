//! HLSL without dxc: facts come from the compiler, and results are dxc's or the shader is refused.
//!
//! The expected values are those of dxc 1.9.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_wave_size_counts_after_preprocessing: Slangc,
        a_wave_size_in_dead_code_rules_nothing_out: Slangc,
        half_has_16_bits_only_if_live_code_asks: Slangc,
        registers_of_two_classes_are_two_buffers: Slangc,
        a_texel_has_the_channels_of_its_declaration: Slangc,
        a_workgroup_with_rows_has_square_quads: Slangc,
        a_static_starts_as_zero: Slangc,
        buffers_have_dxcs_layout: Slangc,
        only_a_matrix_of_integers_is_read_from_raw_bytes: Slangc,
        a_literal_that_becomes_a_double_keeps_its_digits: Slangc,
        intrinsics_give_dxcs_values: Slangc,
        what_slangc_computes_otherwise_is_refused_by_its_line: Slangc,
        what_slangc_rejects_points_to_dxc: Slangc,
        reports_and_traces_name_their_compiler: Slangc,
    ]
}

fn command(name: &str, source: &str, options: &str) -> Ran {
    let scratch = Scratch::with("a.hlsl", source);
    scratch.write("wide.hlsli", "#define LANES (2 * 4)\n");
    scratch.run(&format!("{name} a.hlsl --compiler slangc {options}"))
}

/// `Out` after a run without findings.
fn out(source: &str, options: &str) -> Value {
    let mut report = command("run", source, &format!("--json {options}")).exits(0).json();
    assert_eq!(report["findings"], json!([]));
    report["buffers"]["Out"].take()
}

const OUT: &str = "RWStructuredBuffer<uint> Out;\n";

fn a_wave_size_counts_after_preprocessing() {
    let main = "[numthreads(64,1,1)] void main(uint t : SV_GroupIndex) { uint n = WaveGetLaneCount(); if (t == 0) Out[0] = n; }";
    for (attribute, size) in [
        ("#if WIDE\n[WaveSize(64)]\n#else\n[WaveSize(16)]\n#endif", 16),
        ("/* [WaveSize(64)] */ // [WaveSize(4)]", 32),
        ("#include \"wide.hlsli\"\n[WaveSize(LANES)]", 8),
        ("[WaveSize(4)] [numthreads(1,1,1)] void other() {}", 32),
    ] {
        assert_eq!(
            out(&format!("{OUT}{attribute}\n{main}"), "--entry main --buffer Out=0"),
            json!([size])
        );
    }
}

fn a_wave_size_in_dead_code_rules_nothing_out() {
    let source = "#if defined(PIN)\n[WaveSize(32)]\n#endif\n[numthreads(64,1,1)]
        void main(uint t : SV_GroupIndex) { Out[t] = countbits(WaveActiveBallot(true).x) == WaveGetLaneCount(); }";
    command("check", &format!("{OUT}{source}"), "").exits(1).says("wave-size-dependent");
    command("check", &format!("{OUT}{source}"), "-D PIN")
        .exits(0)
        .says("rules out 4, 8, 16, 64 and 128");
}

fn half_has_16_bits_only_if_live_code_asks() {
    let source = "#ifdef NARROW\ntypedef float16_t real;\n#else\ntypedef half real;\n#endif
        RWStructuredBuffer<float> Out;
        [numthreads(1,1,1)] void main() { real x = (real)Out[0]; Out[1] = x * x; }";
    assert_eq!(out(source, "--buffer Out=300,0"), json!([300.0, 90000.0]));
    assert_eq!(
        out(source, "--buffer Out=300,0 -D NARROW --allow float-overflow"),
        json!([300.0, "inf"])
    );
}

fn registers_of_two_classes_are_two_buffers() {
    let source = "[[vk::binding(0, 1)]] StructuredBuffer<uint> A;
        [[vk::binding(0, 2)]] StructuredBuffer<uint> B;
        StructuredBuffer<uint> In : register(t0);
        RWStructuredBuffer<uint> Out : register(u0);
        [numthreads(2,1,1)] void main(uint t : SV_GroupIndex) { Out[t] += In[t] + A[0] + B[0]; }";
    assert_eq!(out(source, "--buffer In=1,2 --buffer Out=10,20"), json!([11, 22]));
}

fn a_texel_has_the_channels_of_its_declaration() {
    let main = "[numthreads(2,1,1)] void main(uint t : SV_GroupIndex) { Out[t] = A[t].x; }";
    for (declaration, second) in
        [("// was: Buffer<uint4> A;\nBuffer<uint> A;", 1), ("typedef uint2 T; Buffer<T> A;", 2)]
    {
        let source = format!("{OUT}{declaration}\n{main}");
        assert_eq!(
            out(&source, "--buffer A=0,1,2,3,4,5,6,7 --buffer Out=zeros:2"),
            json!([0, second])
        );
    }
}

fn a_workgroup_with_rows_has_square_quads() {
    let source =
        "[numthreads(4,4,1)] void main(uint t : SV_GroupIndex) { Out[t] = QuadReadAcrossY(t); }";
    let below: Value = (0..16).map(|thread| thread ^ 4).collect();
    assert_eq!(out(&format!("{OUT}{source}"), "--buffer Out=zeros:16"), below);
}

fn a_static_starts_as_zero() {
    let source = "static uint total;
        uint next() { static uint count; return ++count; }
        [numthreads(2,1,1)] void main(uint t : SV_GroupIndex) { total += t; next(); Out[t] = total + next(); }";
    assert_eq!(out(&format!("{OUT}{source}"), "--buffer Out=zeros:2"), json!([2, 3]));
}

fn buffers_have_dxcs_layout() {
    let source = "struct S { uint a; uint3 b; uint4 c; };
        StructuredBuffer<S> In;
        cbuffer C { uint a; uint3 b; uint4 c; };
        [numthreads(1,1,1)] void main() { Out[0] = b.x; Out[1] = c.x; Out[2] = In[0].b.x; Out[3] = In[0].c.x; }";
    let scratch = Scratch::with("a.hlsl", format!("{OUT}{source}"));
    scratch.write("words.raw", (0..8u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    let inputs = "--buffer C=@words.raw --buffer In=@words.raw";
    scratch.run(&format!("run a.hlsl --compiler slangc {inputs} --expect Out=1,4,1,4")).exits(0);
}

fn only_a_matrix_of_integers_is_read_from_raw_bytes() {
    let source = format!(
        "{OUT}ByteAddressBuffer In;\n[numthreads(1,1,1)] void main() {{ Out[0] = In.Load<M>(0)[2][0]; }}"
    );
    let options = "--buffer In=iota:6 --buffer Out=0 -X -fspv-use-legacy-buffer-matrix-order";
    assert_eq!(out(&source, &format!("{options} -D M=int3x2")), json!([4]));
    command("run", &source, &format!("{options} -D M=float3x2"))
        .exits(2)
        .says("a matrix or a vector of `bool`");
}

fn a_literal_that_becomes_a_double_keeps_its_digits() {
    let source = "RWStructuredBuffer<double> Out;
        [numthreads(1,1,1)] void main() { Out[0] = dot(double(1.125), double(7.29)); Out[1] = (double)-0.1 * 3; }";
    assert_eq!(out(source, "--buffer Out=0,0"), json!([1.125 * 7.29, -0.1 * 3.0]));
}

fn intrinsics_give_dxcs_values() {
    let source = "[numthreads(4,1,1)] void main(uint t : SV_GroupIndex) {
            bool2 same = WaveActiveAllEqual(uint2(7, t));
            if (t == 0) { Out[0] = abs(Out[0]); Out[1] = 1u << Out[1]; Out[2] = same.x; Out[3] = same.y; }
        }";
    assert_eq!(
        out(&format!("{OUT}{source}"), "--buffer Out=4294967295,33,9,9"),
        json!([u32::MAX, 2, 1, 0])
    );
}

fn what_slangc_computes_otherwise_is_refused_by_its_line() {
    for (statement, options, what) in [
        ("Out[t] = t < 4 ? WaveActiveSum(1u) : 0;", "-X -HV -X 2018", "`?` in HLSL 2018"),
        ("Out[t] = sizeof(bool);", "", "`sizeof` of a `bool`"),
        ("Out[t++] = t;", "", "an assignment that steps `t`"),
        ("Out[t] *= 0.5f * t;", "", "`*=` of an integer and a float"),
    ] {
        let source = format!(
            "{OUT}[numthreads(8,1,1)] void main(uint t : SV_GroupIndex) {{\n{statement}\n}}"
        );
        let ran = command("run", &source, options);
        ran.exits(2)
            .says("a.hlsl:3: slangc would not give dxc's results")
            .says(what)
            .says("WAVEDBG_DXC");
    }
}

fn what_slangc_rejects_points_to_dxc() {
    let source = "[numthreads(32,1,1)] void main(uint t : SV_GroupIndex) { Out[t] = (uint)WaveActiveBallot(t & 1); }";
    let ran = command("run", &format!("{OUT}{source}"), "");
    ran.exits(2).says("type mismatch").says("dxc accepts HLSL that slangc does not");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

fn reports_and_traces_name_their_compiler() {
    let source = format!("{OUT}[numthreads(1,1,1)] void main() {{ Out[0] = 1; }}");
    for name in ["run", "check", "test"] {
        command(name, &source, "--expect Out=1").exits(0).says("compiled by slangc");
        command(name, &source, "--expect Out=1 --json").says("\"compiler\":\"slangc\"");
    }
    command("run", &source, "-x 'info trace'").says("compiler   slangc");
}
