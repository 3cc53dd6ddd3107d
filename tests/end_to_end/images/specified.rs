//! Values that were worked out by hand from the Vulkan specification's chapter "Image Operations".

use libtest_mimic::Trial;

use super::{assert_close, shader};
use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        each_address_mode_wraps_as_specified: Glslang,
        levels_gradients_and_filters_choose_the_texels: Glslang,
        gathers_and_comparisons_keep_their_order: Glslang,
        a_cube_is_filtered_across_its_edges_and_corners: Glslang,
        layers_and_slices_are_picked_and_counted: Glslang,
        derivatives_give_an_implicit_level: Glslang,
        lanes_pick_among_images_of_other_sizes_and_formats: Glslang,
        atomics_and_normalized_texel_buffers_work: Glslang,
        wgsl_and_hlsl_have_samplers_of_their_own: Slangc,
        the_mip_chain_passes_on_a_device: Slangc + Vulkan,
    ]
}

const OUT: &str = "layout(binding = 9) buffer O { float o[]; };";

/// Runs one thread that computes these floats from `t`.
#[track_caller]
fn check(ty: &str, options: &str, cases: &[(&str, f64)]) {
    let lines = cases.iter().enumerate().map(|(at, (code, _))| format!("o[{at}] = {code};\n"));
    let declarations = format!("layout(binding = 0) uniform {ty} t; {OUT}");
    let ran = shader([1, 1], &declarations, &lines.collect::<String>())
        .run(&format!("run a.comp --json {options}"));
    assert_close(
        &ran.exits(0).json()["buffers"]["o"],
        &cases.iter().map(|case| case.1).collect::<Vec<_>>(),
    );
}

fn each_address_mode_wraps_as_specified() {
    // The texels -5, -1, 3 and 7 of three.
    let at = [-4.5, -0.5, 3.5, 7.5].map(|u| format!("textureLod(t, {u} / 3.0, 0).x"));
    for (mode, values) in [
        ("repeat", [20.0, 30.0, 10.0, 20.0]),
        ("mirror", [20.0, 10.0, 30.0, 20.0]),
        ("clamp", [10.0, 10.0, 30.0, 30.0]),
        ("border,white", [1.0; 4]),
        ("mirror-once", [30.0, 10.0, 30.0, 30.0]),
    ] {
        let cases: Vec<_> = at.iter().map(String::as_str).zip(values).collect();
        for filter in ["nearest", "linear"] {
            check(
                "sampler1D",
                &format!("--image t=3:r32f:10,20,30 --sampler t={filter},{mode}"),
                &cases,
            );
        }
    }
}

fn levels_gradients_and_filters_choose_the_texels() {
    let image = "--image t=2x2:r32f:mips:0,1,2,3,100";
    let cases = [
        ("textureLod(t, vec2(0.375, 0.625), 0).x", 0.25 + 2.0 * 0.75),
        ("textureLod(t, vec2(0.25), 0.25).x", 25.0),
        ("textureLod(t, vec2(0.25), 9).x", 100.0),
        ("textureGrad(t, vec2(0.25), vec2(0.5, 0.5), vec2(0)).x", 50.0),
        ("textureLodOffset(t, vec2(0.25), 0, ivec2(1, 1)).x", 3.0),
        ("textureProjLod(t, vec3(1.5, 0.5, 2), 0).x", 1.0),
        ("texelFetch(t, ivec2(0), 1).x + texelFetch(t, ivec2(0), 0).w", 101.0),
        ("textureQueryLevels(t)", 2.0),
    ];
    check("sampler2D", image, &cases);
    let cases = [
        ("textureLod(t, vec2(0.375, 0.25), 0).x", 0.25),
        ("textureLod(t, vec2(0.375, 0.25), 0.5).x", 0.0),
        ("textureLod(t, vec2(0.375, 0.25), 0.51).x", 100.0),
    ];
    check("sampler2D", &format!("{image} --sampler t=nearest,mag:linear"), &cases);
    check(
        "sampler2D",
        &format!("{image} --sampler t=max"),
        &[("textureLod(t, vec2(0.25, 0.3), 0).x", 2.0)],
    );
}

fn gathers_and_comparisons_keep_their_order() {
    let weighed = |call: &str| format!("dot({call}, vec4(1000, 100, 10, 1))");
    let gather = weighed("textureGather(t, vec2(0.5), 1)");
    check("sampler2D", "--image t=2x2:rg32f:0,1,0,2,0,3,0,4", &[(&gather, 3421.0)]);
    let gather = weighed("textureGather(t, vec2(0.5), 0.25)");
    let cases = [(&*gather, 1100.0), ("textureLod(t, vec3(0.5, 0.375, 0.25), 0)", 0.25)];
    check("sampler2DShadow", "--image t=2x2:0.1,0.2,0.3,0.4 --sampler t=less", &cases);
}

fn a_cube_is_filtered_across_its_edges_and_corners() {
    // Face n holds 4n to 4n + 3. The directions meet +X, its edge with -Z, and the corner of +X, +Y and +Z.
    let cases = [
        ("textureLod(t, vec3(1, 0.5, 0.5), 0).x", 0.0),
        ("textureLod(t, vec3(0.5, -1, -0.5), 0).x", 15.0),
        ("textureLod(t, vec3(1, 0.5, -1), 0).x", (1.0 + 20.0) / 2.0),
        ("textureLod(t, vec3(-0.5, 1, 0.9999999), 0).x", (10.0 + 16.0) / 2.0),
        ("textureLod(t, vec3(1, 1, 1), 0).x", (0.0 + 11.0 + 17.0) / 3.0),
    ];
    check("samplerCube", "--image t=2x2:r32f:iota", &cases);
}

fn layers_and_slices_are_picked_and_counted() {
    let cases = [("textureLod(t, vec3(0.25, 0.5, 1.5), 0).x", 4.0), ("textureSize(t, 0).z", 3.0)];
    check("sampler2DArray", "--image t=2x1x3:r32f:iota", &cases);
    check("sampler3D", "--image t=2x1x2:r32f:iota", &[("textureLod(t, vec3(0.5), 0).x", 1.5)]);
    let cases = [("textureLod(t, vec4(0, 0, -1, 1), 0).x", 11.0), ("textureSize(t, 0).z", 2.0)];
    check("samplerCubeArray", "--image t=1x1x12:r32f:iota", &cases);
}

fn derivatives_give_an_implicit_level() {
    let declarations = format!(
        "#extension GL_NV_compute_shader_derivatives : require\nlayout(derivative_group_quadsNV) in;\n\
         layout(binding = 0) uniform sampler2D t; {OUT}"
    );
    let body = "float v = p.x * (3 + p.y) + p.y;\n\
        vec4 all = vec4(texture(t, vec2(p)).x, dFdxFine(v), dFdxCoarse(v), fwidthFine(v));\n\
        if (p == ivec2(1)) for (int i = 0; i < 4; i++) o[i] = all[i];";
    let ran = shader([2, 2], &declarations, body)
        .run("run a.comp --json --image t=2x2:r32f:mips:0,0,0,0,7");
    assert_close(&ran.exits(0).json()["buffers"]["o"], &[7.0, 4.0, 3.0, 6.0]);
}

fn lanes_pick_among_images_of_other_sizes_and_formats() {
    let declarations = format!(
        "#extension GL_EXT_nonuniform_qualifier : require\nlayout(binding = 0) uniform sampler2D t[3]; {OUT}"
    );
    let body = "o[p.x] = textureLod(t[nonuniformEXT(p.x)], vec2(0.5), 0).x;";
    let options = "--image t[0]=2x1:r32f:1,2 --image t[1]=1x1:r8:0.2 --image t[2]=4x1:r32f:1,2,5,9 --sampler t[2]=nearest";
    let ran = shader([3, 1], &declarations, body).run(&format!("run a.comp --json {options}"));
    assert_close(&ran.exits(0).json()["buffers"]["o"], &[1.5, 0.2, 5.0]);
    let ran = shader([4, 1], &declarations, body).run(&format!("check a.comp {options}"));
    ran.exits(1).says("descriptor 3 of `t` is out of bounds");
}

fn atomics_and_normalized_texel_buffers_work() {
    let declarations = "layout(binding = 0, r32ui) uniform uimage2D counts; layout(binding = 1, rg8) uniform imageBuffer row;";
    let body = "imageAtomicAdd(counts, p / 2, 1 + p.x); if (p.y == 0) imageStore(row, p.x, imageLoad(row, p.x).yxzw);";
    let ran = shader([4, 2], declarations, body)
        .run("run a.comp --json --image counts=2x1 --buffer row=iota:4");
    let images = &ran.exits(0).json()["images"];
    assert_close(&images["counts"]["values"], &[6.0, 14.0]);
    assert_close(&images["row"]["values"], &[1.0, 0.0, 3.0, 2.0].map(|code| code / 255.0));
}

fn wgsl_and_hlsl_have_samplers_of_their_own() {
    let scratch = Scratch::with(
        "a.wgsl",
        "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;\n\
         @group(0) @binding(2) var o: texture_storage_2d<r32float, write>;\n\
         fn look(t: texture_2d<f32>, s: sampler) -> vec4f { return textureSampleLevel(t, s, vec2f(1.0, 0.5), 0.0); }\n\
         @compute @workgroup_size(1) fn main() { textureStore(o, vec2i(0), look(t, s)); }",
    );
    scratch.write(
        "a.hlsl",
        "Texture2D<float> t : register(t0); SamplerState s : register(s0); RWTexture2D<float> o : register(u0);\n\
         float look(Texture2D<float> t, SamplerState s) { return t.SampleLevel(s, float2(1, 0.5), 0); }\n\
         [numthreads(1, 1, 1)] void main() { o[uint2(0, 0)] = look(t, s); }",
    );
    for file in ["a.wgsl", "a.hlsl"] {
        let line = format!("run {file} --image t=2x1:r32f:2,4");
        scratch.run(&format!("{line} --expect o=4")).exits(0).says("`s`, so it is linear,clamp");
        scratch.run(&format!("{line} --sampler s=linear,repeat --expect o=3")).exits(0);
    }
}

fn the_mip_chain_passes_on_a_device() {
    let job = project("samples/mip-chain/chain.toml");
    Scratch::new().run(&format!("run '{job}' --backend vulkan")).exits(0).says("pass:");
}
