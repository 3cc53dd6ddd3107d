//! Vertex and fragment shaders: in the emulator, against a device, in the debugger and in Amber files.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Random, Scratch, device, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        random_triangles_cover_the_pixels_that_a_device_does: Slangc + Lavapipe,
        every_language_has_both_stages: Slangc + Glslang,
        a_terminated_lane_leaves_its_quad_and_a_demoted_one_stays: Glslang,
        the_level_of_detail_comes_from_the_quad: Glslang,
        a_quad_votes_with_its_helpers: Glslang,
        the_debugger_finds_pixels_and_explains_helpers,
        a_search_sees_a_lane_become_a_helper,
        a_job_tests_depth_blends_and_reads_its_target,
        a_device_records_what_the_emulator_does: Slangc + Vulkan,
        diff_names_the_pixel,
        what_cannot_be_drawn_is_refused,
        amber_files_compute_and_draw: Glslang,
        the_lowest_location_takes_the_vertices: Glslang,
        amber_compares_floats_and_lays_out_data_as_its_runner_does: Glslang,
        a_triangle_of_undefined_place_leaves_the_target_undefined: Glslang,
        a_helper_stores_nothing_through_modf: SpirvVal,
    ]
}

fn bytes(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

/// The channels of the target, row by row.
#[track_caller]
fn drawn(scratch: &Scratch, line: &str) -> Vec<f32> {
    scratch.run(&format!("run {line} --save target=out.bin")).exits(0);
    floats(&scratch.read("out.bin"))
}

fn random_triangles_cover_the_pixels_that_a_device_does() {
    const COUNT: usize = 200;
    const SIDE: usize = 24;
    let scratch = Scratch::new();
    scratch.copy(&["tests/kernels/triangles.slang"]);
    // How far the vertices reach, and the lowest w. The first lie on centres and corners of pixels.
    for (seed, (reach, lowest)) in (0..).zip([(1.0, 1.0), (1.0, 0.5), (3.0, 0.5), (3.0, -1.0)]) {
        let mut random = Random(seed);
        let mut share = |steps: u32| random.below(steps + 1) as f32 / steps as f32;
        let steps = if seed == 0 { 2 * SIDE as u32 } else { 1 << 20 };
        let vertex = |_| {
            let w = if seed == 0 { 1.0 } else { lowest + 3.0 * share(1 << 20) };
            let [x, y] = [(); 2].map(|()| (2.0 * share(steps) - 1.0) * reach * w);
            let z = if lowest < 0.0 { 2.0 * share(1 << 20) - 0.5 } else { share(1 << 20) };
            [x, y, z * w, w, share(1 << 20)]
        };
        let vertices: Vec<[f32; 5]> = (0..3 * COUNT).map(vertex).collect();
        scratch.write(
            "places.bin",
            vertices.iter().flat_map(|it| bytes(&it[..4])).collect::<Vec<_>>(),
        );
        scratch
            .write("given.bin", vertices.iter().flat_map(|it| bytes(&it[4..])).collect::<Vec<_>>());
        let [(our_cover, ours), (their_cover, theirs)] = ["emulator", "vulkan"].map(|backend| {
            let zeros = format!("zeros:{}", COUNT * SIDE * SIDE);
            let line = format!(
                "run triangles.slang --target {SIDE}x{SIDE} --vertices @places.bin --buffer curved=@given.bin \
                 --buffer straight=@given.bin --buffer covered={zeros} --buffer values={zeros} \
                 --save covered=covered.bin --save values=values.bin --record none --build plain --backend {backend}"
            );
            scratch.run(&line).exits(0);
            (scratch.read("covered.bin"), floats(&scratch.read("values.bin")))
        });
        assert!(our_cover == their_cover, "seed {seed}: the coverage differs");
        assert!(our_cover.iter().filter(|&&byte| byte > 0).count() > 5000);
        for (at, (&ours, &theirs)) in ours.iter().zip(&theirs).enumerate() {
            let (pixel, triangle) = (at / 4 % (SIDE * SIDE), at / 4 / (SIDE * SIDE));
            // Lavapipe loses an input without perspective when it clips.
            let expected = match at % 4 {
                _ if our_cover[at / 4 * 4] == 0 => 0.0,
                1 if lowest < 0.0 => continue,
                1 if reach > 1.0 => {
                    let place = [pixel % SIDE, pixel / SIDE]
                        .map(|it| (it as f32 + 0.5) * 2.0 / SIDE as f32 - 1.0);
                    on_the_screen(&vertices[3 * triangle..][..3], place)
                }
                _ => theirs,
            };
            // Lavapipe interpolates between the vertices as they were before they were snapped.
            let error = if seed == 0 { 1e-4 } else { 0.03 * expected.abs().max(1.0) };
            assert!(
                (ours - expected).abs() <= error,
                "seed {seed}, value {at}: {ours}, not {expected}"
            );
        }
    }
}

/// The last number of three vertices, mixed by the areas around a place.
fn on_the_screen(vertices: &[[f32; 5]], [x, y]: [f32; 2]) -> f32 {
    let from_here = |at: usize| {
        let own = vertices[at % 3];
        [own[0] / own[3] - x, own[1] / own[3] - y]
    };
    let areas = [0, 1, 2].map(|at| {
        let (a, b) = (from_here(at + 1), from_here(at + 2));
        a[0] * b[1] - a[1] * b[0]
    });
    areas.iter().zip(vertices).map(|(area, own)| area * own[4]).sum::<f32>()
        / areas.iter().sum::<f32>()
}

fn every_language_has_both_stages() {
    let slang = "struct V { float4 p : SV_Position; float u : U; };
        V vs(uint i : SV_VertexID) { V v; v.u = i == 1 ? 8 : 0; v.p = float4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1); return v; }
        float2 fs(V v) : SV_Target { return float2(v.u, ddx(v.u)); }";
    let scratch = Scratch::with("a.slang", slang);
    scratch.write("a.hlsl", slang);
    scratch.write(
        "a.wgsl",
        "struct V { @builtin(position) p: vec4f, @location(0) u: f32 }
        @vertex fn vs(@builtin(vertex_index) i: u32) -> V {
            return V(vec4f(select(-1., 3., i == 1), select(-1., 3., i == 2), 0, 1), select(0., 8., i == 1));
        }
        @fragment fn fs(v: V) -> @location(0) vec2f { return vec2f(v.u, dpdx(v.u)); }",
    );
    scratch.write(
        "a.vert",
        "#version 450\nlayout(location = 0) out float u;
        void main() { int i = gl_VertexIndex; u = i == 1 ? 8 : 0; gl_Position = vec4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1); }",
    );
    scratch.write(
        "a.frag",
        "#version 450\nlayout(location = 0) in float u; layout(location = 0) out vec2 target;
        void main() { target = vec2(u, dFdx(u)); }",
    );
    let own = ["a.slang", "a.hlsl", "a.wgsl"].map(|file| format!("{file} --vertex-entry vs"));
    for shaders in own.iter().map(String::as_str).chain(["a.frag --vertex a.vert"]) {
        let target = drawn(&scratch, &format!("{shaders} --target 2x1:rg32f"));
        assert_eq!(target, [1.0, 2.0, 3.0, 2.0], "{shaders}");
    }
    scratch.run("run a.vert --expect u=0,8,0").exits(0).says("3 vertices");
}

fn glsl(globals: &str, body: &str) -> Scratch {
    let names = [
        "EXT_terminate_invocation",
        "EXT_demote_to_helper_invocation",
        "KHR_shader_subgroup_vote",
        "EXT_shader_quad_control",
    ];
    let extensions = names.map(|name| format!("#extension GL_{name} : require\n")).concat();
    let text = format!(
        "#version 450\n{extensions}{globals}\nlayout(location = 0) out float target;
        void main() {{ vec2 p = gl_FragCoord.xy;\n{body}\n}}"
    );
    Scratch::with("a.frag", text)
}

fn a_terminated_lane_leaves_its_quad_and_a_demoted_one_stays() {
    let scratch = glsl(
        "layout(binding = 0) buffer B { uint count[1]; };",
        "if (p.x < 1) END;\natomicAdd(count[0], 1); target = dFdx(p.x * 3);",
    );
    assert_eq!(
        drawn(&scratch, "a.frag --target 2x1:r32f -D END=demote --expect count=1"),
        [0.0, 3.0]
    );
    let ran = scratch.run("check a.frag --target 2x1:r32f -D END=terminateInvocation");
    ran.exits(1).says("error[divergent-derivative]");

    let head = "@fragment fn main(@builtin(position) p: vec4f) -> @location(0) f32";
    scratch
        .write("a.wgsl", format!("{head} {{ if p.x < 1 {{ discard; }} return dpdx(p.x * 3); }}"));
    scratch.write("b.wgsl", format!("{head} {{ if p.x > 1 {{ return 3; }} discard; }}"));
    for file in ["a.wgsl", "b.wgsl"] {
        assert_eq!(
            drawn(&scratch, &format!("{file} --target 2x1:r32f --expect target=0,3")),
            [0.0, 3.0]
        );
    }
}

fn the_level_of_detail_comes_from_the_quad() {
    let scratch =
        glsl("layout(binding = 0) uniform sampler2D t;", "target = texture(t, p * STEP / 4).r;");
    let mips = format!("{},{},7", ["1"; 16].join(","), ["3"; 4].join(","));
    for (step, wanted) in [(1, 1.0), (2, 3.0), (4, 7.0)] {
        let line =
            format!("a.frag --target 1x1:r32f --image t=4x4:r32f:mips:{mips} -D STEP={step}");
        assert_eq!(drawn(&scratch, &line), [wanted]);
    }
}

fn a_quad_votes_with_its_helpers() {
    let scratch = glsl(
        "layout(full_quads) in;",
        "target = (subgroupQuadAny(gl_HelperInvocation) ? 1 : 0) + (subgroupQuadAll(p.x < 2) ? 2 : 0);",
    );
    let target = drawn(&scratch, "a.frag --target 3x2:r32f --helpers left-out");
    assert_eq!(target, [2.0, 2.0, 1.0, 2.0, 2.0, 1.0]);
}

const SHADE: &str = "@fragment
fn main(@builtin(position) p: vec4f) -> @location(0) vec4f {
    var sum = p.x + p.y;
    if p.x > 17 { sum *= 2; }
    return vec4f(sum);
}";

/// It covers the pixels whose x and y add up to less than 20, in a target of 32 by 32.
const CORNER: &str =
    "--target 32x32 --viewport 0,0,32,32 --vertices -1,-1,0,1,0.28125,-1,0,1,-1,0.28125,0,1";

/// The left pixels are discarded in the third turn.
fn a_search_sees_a_lane_become_a_helper() {
    let source = "@fragment fn main(@builtin(position) p: vec4f) -> @location(0) vec4f {
        var sum = 0.0;
        for (var i = 0u; i < 4u; i++) {
            if (i == 2u && p.x < 1.0) { discard; }
            sum += dpdx(p.x);
        }
        return vec4(sum); }";
    let scratch = Scratch::with("a.wgsl", source);
    for search in ["break 5 if $helper", "watch $helper"] {
        let commands = format!("-x '{search}' -x continue -x 'print i'");
        scratch
            .run(&format!("run a.wgsl --target 2x2 --wave-size 4 {commands}"))
            .says("i = 2 in every lane");
    }
}

fn the_debugger_finds_pixels_and_explains_helpers() {
    let scratch = Scratch::with("a.wgsl", SHADE);
    scratch.run(&format!("record a.wgsl {CORNER} -o a.wavetrace")).exits(0);
    let ask = |commands: &[&str]| {
        let commands: String = commands.iter().map(|it| format!(" -x '{it}'")).collect();
        scratch.run(&format!("replay a.wavetrace --json{commands}"))
    };
    let answers =
        ask(&["pixel 18,1", "print $pixel", "pixel 19,1", "why", "print $helper", "info lanes"]);
    let answers = answers.exits(0).json_lines();
    let facts = |it: &Value| json!([it["group"], it["pixel"], it["helper"]]);
    assert_eq!(facts(&answers[0]), json!([[1, 0, 0], [18, 1], false]));
    assert_eq!(facts(&answers[2]), json!([[1, 0, 0], [19, 1], true]));
    let lane = |answer: usize| answers[answer]["lane"].as_u64().expect("it has a lane") as usize;
    assert_eq!(answers[1]["values"][lane(0)], json!([18, 1]));
    assert_eq!(answers[4]["values"][lane(2)], true);
    assert_eq!(answers[5]["lanes"][lane(2)]["helper"], true);
    let told = scratch
        .run("replay a.wavetrace -x 'pixel 19,1' -x why -x 'info lanes' -x 'origin target[18,1]'");
    told.exits(0).says("triangle 0 does not cover pixel 19,1").says("...h...h").says("sum = 40.0");
    scratch.run("extract a.wavetrace --dispatch 0 -o again").exits(0);
    scratch.run("run again/job.toml").exits(0).says("pass");
    ask(&["pixel 31,31"]).exits(2).says("no triangle is shaded at pixel 31,31");
    ask(&["pixel 32,0"]).exits(2).says("there is no pixel 32,0");
}

fn a_job_tests_depth_blends_and_reads_its_target() {
    let scratch = Scratch::with(
        "a.wgsl",
        "@fragment fn paint(@location(0) tint: f32) -> @location(0) f32 { return tint; }
        @group(0) @binding(0) var picture: texture_2d<f32>;
        @group(0) @binding(1) var<storage, read_write> total: array<f32, 1>;
        @compute @workgroup_size(1) fn sum() { total[0] = textureLoad(picture, vec2(1, 1), 0).r; }",
    );
    let draw = |z: f32, tint: u32| {
        format!(
            "[[draw]]\ndepth = \"less\"\nblend = \"add\"\nvertices = [-1, -1, {z}, 1, 3, -1, {z}, 1, -1, 3, {z}, 1]
            buffers = {{ tint = [{tint}, {tint}, {tint}] }}\n"
        )
    };
    let draws = [draw(0.5, 1), draw(0.75, 2), draw(0.25, 4)].concat();
    scratch.write(
        "a.toml",
        format!(
            "shader = \"a.wgsl\"\n[images]\ntarget = \"2x2:r32f\"\ndepth = \"2x2:d32f:fill:1\"\n{draws}
            [[dispatch]]\nentry = \"sum\"\nbind = {{ picture = \"target\" }}
            [expect]\ntotal = [5]\ndepth = [0.25, 0.25, 0.25, 0.25]\n"
        ),
    );
    scratch.run("check a.toml").exits(0);
    if device().is_some() {
        scratch.run("run a.toml --backend vulkan").exits(0);
    }
}

fn a_device_records_what_the_emulator_does() {
    let (scratch, lanes) = (Scratch::new(), device().expect("there is a device").wave_size);
    let both = |line: &str| {
        let line = format!("record {line} --wave-size {lanes} --build debug --record all");
        scratch.run(&format!("{line} -o ours.wavetrace")).exits(0);
        scratch.run(&format!("{line} -o theirs.wavetrace --backend vulkan")).exits(0);
        let report = scratch.run("diff ours.wavetrace theirs.wavetrace --json").json();
        assert!(report["forbidden"] == false && report["steps"].as_u64() > Some(100), "{report:#}");
        report
    };
    both(&format!("'{}'", project("samples/light-loop/lights.toml")));
    let ran =
        scratch.run("replay theirs.wavetrace -x 'pixel 0,1' -x next -x 'print normal.z' -x why");
    ran.exits(0).says("?").says("is a helper");

    // A device chooses between a coarse and a fine derivative, whatever the source calls it.
    let slope = "#define SLOPE ddx\nfloat4 main(float4 p: SV_Position): SV_Target {
        float area = p.x * p.y * p.y;\nfloat slope = SLOPE(area);\nreturn slope; }";
    scratch.write("slope.slang", slope);
    both("slope.slang --stage fragment --target 32x32");

    scratch.copy(&["tests/kernels/instances.hlsl"]);
    let line =
        "instances.hlsl --vertex-entry place --target 32x16 --indices 0,1,2,2,1,3 --instances 3";
    for more in ["", "--depth less", "--blend alpha --cull back --front clockwise"] {
        assert_eq!(both(&format!("{line} {more}"))["groups"], 2);
    }
    let pixel = scratch.run("replay theirs.wavetrace --json -x 'pixel 16,8'").exits(0).json();
    assert_eq!(pixel["triangles"], json!([1, 3, 4]));
}

fn diff_names_the_pixel() {
    let scratch = Scratch::with("a.wgsl", SHADE);
    scratch.write("b/a.wgsl", SHADE.replace("*= 2", "*= 3"));
    for name in ["a", "b/a"] {
        scratch
            .run(&format!("record {name}.wgsl {CORNER} --record all -o {name}.wavetrace"))
            .exits(0);
    }
    scratch
        .run("diff a.wavetrace b/a.wavetrace")
        .exits(1)
        .says("a.wgsl:4, at pixel 17,0, in tile 1,0,0");
}

fn what_cannot_be_drawn_is_refused() {
    let scratch = Scratch::with("a.wgsl", SHADE);
    for (options, why) in [
        ("--target 0x4", "0x4"),
        ("--target 4x4:bc7", "bc7 is compressed"),
        ("--image target=4x4:samples=4", "sampl"),
        ("--vertices zeros:3 --indices 0,1,3", "reads vertex 3"),
        ("--viewport 0,0,0,4", "a viewport has"),
        ("--instances 16777216", "at most 16777215 vertices"),
    ] {
        scratch.run(&format!("run a.wgsl {options}")).exits(2).says(why);
    }
}

const AMBER: &str = "#!amber
SHADER compute double GLSL
#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer B { float data[]; };
void main() { data[gl_LocalInvocationIndex] *= 2; }
END
SHADER vertex place PASSTHROUGH
SHADER fragment paint GLSL
#version 450
layout(binding = 0) buffer B { float data[]; };
layout(location = 0) out vec4 color;
void main() { color = vec4(data[0], data[1], 0, 1); }
END
BUFFER numbers DATA_TYPE float DATA 0.5 0 END
BUFFER frame FORMAT B8G8R8A8_UNORM
PIPELINE compute first
  ATTACH double
  BIND BUFFER numbers AS storage DESCRIPTOR_SET 0 BINDING 0
END
PIPELINE graphics second
  ATTACH place
  ATTACH paint
  FRAMEBUFFER_SIZE 8 8
  BIND BUFFER numbers AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER frame AS color LOCATION 0
END
RUN first 1 1 1
EXPECT numbers IDX 0 EQ 1.0 0.0
CLEAR_COLOR second 0 0 255 255
CLEAR second
RUN second DRAW_RECT POS 0 0 SIZE 4 8
EXPECT frame IDX 0 0 SIZE 4 8 EQ_RGBA 255 0 0 255
EXPECT frame IDX 4 0 SIZE 4 8 EQ_RGBA 0 0 255 255
";

fn amber_files_compute_and_draw() {
    let scratch = Scratch::with("t/a.amber", AMBER);
    scratch.write("t/b.amber", AMBER.replace("SIZE 4 8 EQ_RGBA 255", "SIZE 5 8 EQ_RGBA 255"));
    scratch.write("t/c.amber", AMBER.replace("EQ 1.0 0.0", "EQ 0.5 0.0"));
    scratch.write(
        "t/d.amber",
        AMBER.replace("SHADER vertex place PASSTHROUGH", "SHADER geometry place GLSL\nEND"),
    );
    let report = scratch.run("test t --json").exits(1).json();
    assert_eq!(
        json!([report["passed"], report["failed"], report["skipped"]]),
        json!([1, 2, 1]),
        "{report:#}"
    );
    scratch
        .run("run t/a.amber --dispatch 1 -x 'pixel 3,7' -x continue -x 'print color.r'")
        .exits(0)
        .says("1.0");
    if device().is_some() {
        scratch.run("test t/a.amber --backend vulkan").exits(0);
    }
}

fn the_lowest_location_takes_the_vertices() {
    let scratch = Scratch::with(
        "a.vert",
        "#version 450\nlayout(location = 0) in vec4 place; layout(location = 1) in float tint;
        layout(location = 0) out float given; void main() { given = tint; gl_Position = place; }",
    );
    scratch.write(
        "a.frag",
        "#version 450\nlayout(location = 0) in float given; layout(location = 0) out float color;
        void main() { color = given + 1; }",
    );
    let line = "a.frag --vertex a.vert --vertices=-1,-1,0,1,3,-1,0,1,-1,3,0,1 --target 2x2:r32f";
    assert_eq!(drawn(&scratch, line), [1.0; 4]);
}

fn amber_compares_floats_and_lays_out_data_as_its_runner_does() {
    let scratch = Scratch::new();
    for (buffer, expectation, passes) in [
        ("DATA_TYPE float DATA 0 0", "IDX 0 EQ 0.0000009", false),
        ("DATA_TYPE float DATA 0.0000005 0", "IDX 0 NE 0.0", true),
        ("DATA_TYPE float DATA 0x80000000 0", "IDX 0 GE 0.0", true),
        ("DATA_TYPE float DATA 0x80000000 0", "IDX 0 LT 0.0", false),
        ("DATA_TYPE float DATA 0 0", "IDX 0 TOLERANCE 0.1 5 EQ 0.0 3.0", false),
        ("FORMAT R32G32B32_SFLOAT DATA 1 2 3 4 5 6", "IDX 16 EQ 8.0", false),
        ("FORMAT R32G32B32_SFLOAT DATA 1 2 3 4 5 6", "IDX 16 EQ 4.0", true),
    ] {
        let script = AMBER.replace("DATA_TYPE float DATA 0.5 0", buffer);
        let (script, _) = script.split_once("EXPECT").expect("it has one");
        scratch.write("a.amber", format!("{script}EXPECT numbers {expectation}\n"));
        scratch.run("test a.amber").exits(i32::from(!passes));
    }
}

fn a_triangle_of_undefined_place_leaves_the_target_undefined() {
    let shader = "GLSL\n#version 450\nlayout(location = 0) in vec4 place;
        void main() { gl_Position.xyw = place.xyw; }\nEND";
    let scratch = Scratch::with("place.amber", AMBER.replace("PASSTHROUGH", shader));
    scratch.run("test place.amber").exits(1).says("is undefined");
    let script = AMBER
        .replace(
            "void main() { data[gl_LocalInvocationIndex] *= 2; }",
            "shared float s; void main() { data[2] = s; }",
        )
        .replace(
            "DATA 0.5 0 END",
            "DATA 0 0 0 END\nBUFFER places DATA_TYPE vec2<float> DATA 0 0 END",
        )
        .replace(
            "  FRAMEBUFFER_SIZE",
            "  VERTEX_DATA places LOCATION 0\n  INDEX_DATA numbers\n  FRAMEBUFFER_SIZE",
        )
        .replace("DRAW_RECT POS 0 0 SIZE 4 8", "DRAW_ARRAY AS TRIANGLE_LIST INDEXED");
    scratch.write("index.amber", script);
    scratch.run("run index.amber").exits(1).says("left index 2 in `numbers` undefined");
}

/// Compilers copy such a result through a variable, so the module is written out.
fn a_helper_stores_nothing_through_modf() {
    let script = "#!amber
SHADER vertex place PASSTHROUGH
SHADER fragment paint SPIRV-ASM TARGET_ENV spv1.3
OpCapability Shader
%glsl = OpExtInstImport \"GLSL.std.450\"
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %main \"main\" %pixel %color
OpExecutionMode %main OriginUpperLeft
OpDecorate %pixel BuiltIn FragCoord
OpDecorate %color Location 0
OpDecorate %floats ArrayStride 4
OpMemberDecorate %block 0 Offset 0
OpDecorate %block Block
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%function = OpTypeFunction %void
%float = OpTypeFloat 32
%uint = OpTypeInt 32 0
%vector = OpTypeVector %float 4
%floats = OpTypeRuntimeArray %float
%block = OpTypeStruct %floats
%to_block = OpTypePointer StorageBuffer %block
%to_float = OpTypePointer StorageBuffer %float
%to_input = OpTypePointer Input %vector
%to_output = OpTypePointer Output %vector
%buffer = OpVariable %to_block StorageBuffer
%pixel = OpVariable %to_input Input
%color = OpVariable %to_output Output
%zero = OpConstant %uint 0
%number = OpConstant %float 7.5
%main = OpFunction %void None %function
%start = OpLabel
%place = OpLoad %vector %pixel
%x = OpCompositeExtract %float %place 0
%column = OpConvertFToU %uint %x
%whole = OpAccessChain %to_float %buffer %zero %column
%fraction = OpExtInst %float %glsl Modf %number %whole
OpStore %color %place
OpReturn
OpFunctionEnd
END
BUFFER frame FORMAT B8G8R8A8_UNORM
BUFFER wholes DATA_TYPE float DATA 0 0 END
PIPELINE graphics main
  ATTACH place
  ATTACH paint
  FRAMEBUFFER_SIZE 1 1
  BIND BUFFER frame AS color LOCATION 0
  BIND BUFFER wholes AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN main DRAW_RECT POS 0 0 SIZE 1 1
EXPECT wholes IDX 0 EQ 7.0 0.0
";
    Scratch::with("a.amber", script).run("test a.amber").exits(0);
}
