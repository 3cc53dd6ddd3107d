//! Findings by coordinates, and texels in the debugger and in `diff`.

use libtest_mimic::Trial;
use serde_json::json;

use super::{COPY, copier, shader};
use crate::support::{device, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_race_names_its_texel: Glslang,
        a_dropped_store_is_a_note_until_texels_stay_unwritten: Glslang,
        a_read_past_the_edge_counts_only_if_it_is_used: Glslang,
        an_undefined_texel_is_named_in_both_dispatches: Glslang,
        a_derivative_needs_its_whole_quad: Glslang,
        texels_print_and_lead_to_their_stores: Glslang,
        the_origin_of_a_sample_lists_its_texels_and_weights: Glslang,
        diff_allows_a_devices_filter_and_no_other_sampler: Glslang + Recent,
    ]
}

fn a_race_names_its_texel() {
    let scratch = copier("r32f", "imageStore(target, p == ivec2(0) ? ivec2(3, 2) : p, vec4(p.x));");
    scratch.run("check a.comp").exits(1).says("data-race").says("`target[3,2]`");
}

fn a_dropped_store_is_a_note_until_texels_stay_unwritten() {
    for (shift, severity, end) in
        [(0, "note", "is dropped"), (1, "warning", "the first of them `target[0,0]`")]
    {
        let scratch =
            copier("rgba8", &format!("imageStore(target, p + ivec2({shift}, 0), vec4(1));"));
        let ran = scratch.run("check a.comp --groups 2,1 --image target=6x4 --json");
        let findings = ran.exits(shift).json()["findings"].clone();
        assert_eq!(
            (&findings[0]["code"], &findings[0]["severity"]),
            (&json!("out-of-bounds"), &json!(severity))
        );
        let message = findings[0]["message"].as_str().unwrap();
        assert!(
            message.starts_with("`target[6,0]` is past the edge") && message.ends_with(end),
            "{message}"
        );
    }
}

fn a_read_past_the_edge_counts_only_if_it_is_used() {
    let scratch = copier("rgba8", COPY);
    scratch.run("check a.comp --image source=3x3 --image target=3x3").exits(0);
    let ran = scratch.run("check a.comp --image source=4x3");
    ran.exits(1)
        .says("`source[0,3]` is read out of bounds, and that value is stored to `target[0,3]`");
}

fn an_undefined_texel_is_named_in_both_dispatches() {
    let body = "float v; if (p != ivec2(2, 1)) v = textureLod(source, (p + 0.5) / 4, 0).x; imageStore(target, p, vec4(v));";
    let scratch = copier("r32f", body);
    let next =
        String::from_utf8(scratch.read("a.comp")).unwrap().replace("if (p != ivec2(2, 1))", "");
    scratch.write("b.comp", next);
    scratch.write(
        "job.toml",
        "[[dispatch]]\nshader = \"a.comp\"\n[[dispatch]]\nshader = \"b.comp\"\nbind = { source = \"target\", target = \"source\" }\n",
    );
    let findings = scratch.run("run job.toml --json").json()["findings"].clone();
    assert!(
        findings[0]["message"].as_str().unwrap().ends_with("is stored to `target[2,1]`"),
        "{findings}"
    );
    assert!(
        findings[1]["message"].as_str().unwrap().starts_with("`source[2,1]` is read where"),
        "{findings}"
    );
    // Its neighbours give it no weight.
    assert_eq!(findings[1]["count"], 1);
}

fn a_derivative_needs_its_whole_quad() {
    let declarations = "#extension GL_NV_compute_shader_derivatives : require\nlayout(derivative_group_quadsNV) in;\n\
        layout(binding = 0, r32f) uniform image2D o;";
    let scratch =
        shader([2, 2], declarations, "if (p.x == 0) imageStore(o, p, vec4(dFdx(float(p.x))));");
    scratch.run("check a.comp").exits(1).says("a derivative reads a lane that is inactive");
}

fn texels_print_and_lead_to_their_stores() {
    let scratch = copier("rgb10_a2", "vec4 v = vec4(p / 3.0, 0, 1);\nimageStore(target, p, v);");
    let run = |commands: &str| {
        let commands = commands.replace("; ", "' -x '");
        scratch.run(&format!("run a.comp --groups 2,2 --image target=8x8 -x '{commands}'"))
    };
    run("break 7; continue; print target[3,0].x").says("0.0");
    run("break 7; continue; next; print target[3,0].x").says("1.0");
    run("continue; print target[p].y").says("0.33333334");
    run("origin target[5,6].y").says("workgroup 1,1,0").says("store target[5,6]");
    run("continue; info memory target 12").says("target[3,0].x = 1.0");
    run("print target[8,0]").says("there is no texel [8,0] in a 2-D image of 8x8 rgb10_a2");
    run("print target[1]").says("takes 2 whole numbers");
}

fn the_origin_of_a_sample_lists_its_texels_and_weights() {
    let scratch =
        copier("r32f", "imageStore(target, p, textureLod(source, (p + vec2(0.75, 1)) / 4, 0));");
    let ran = scratch.run(
        "run a.comp --image source=4x4:r32f:iota --sampler source=border -x 'origin target[1,3]'",
    );
    ran.says("0.375 x source[1,3] = 13.0")
        .says("0.125 x source[2,3] = 14.0")
        .says("0.5 x the border");
}

fn diff_allows_a_devices_filter_and_no_other_sampler() {
    let body = "vec2 at = p * vec2(0.2371, 0.1913) - 0.3107;
        imageStore(target, p, textureLod(source, at, 0.3) + textureGrad(source, at, vec2(p.x * 0.03, 0), vec2(0, 0.05)));";
    let scratch = copier("rgba8", body);
    let record = |file: &str, options: &str| {
        let lanes = device().unwrap().wave_size;
        let given =
            format!("--groups 2,2 --image source=12x8:rgba32f:mips:random --wave-size {lanes}");
        scratch.run(&format!("record a.comp -o {file} {given} {options}")).exits(0);
    };
    record("a.wavetrace", "");
    record("b.wavetrace", "--backend vulkan");
    record("c.wavetrace", "--sampler source=nearest");
    scratch.run("diff a.wavetrace b.wavetrace --forbidden-only").exits(0).says("filtering");
    scratch.run("diff a.wavetrace c.wavetrace").exits(1).says("inputs");
}
