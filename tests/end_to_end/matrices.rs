//! Cooperative matrices, minifloats and the clock, against plain calculations.

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::WAVE_SIZES;

use crate::agreement::{assert_agreement, assert_valid, record_both};
use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        products_are_right_at_every_wave_size_and_shape: Glslang,
        lavapipe_holds_the_same_matrices_step_by_step: Lavapipe + Recent + Glslang + SpirvVal,
        the_sample_agrees_with_lavapipe: Lavapipe + Recent + Glslang,
        diff_allows_rounding_and_layout_but_no_wrong_element: Lavapipe + Recent + Glslang,
        a_shape_that_the_device_lacks_is_refused: Lavapipe + Recent + Glslang,
        a_sum_of_bytes_saturates_when_asked: Glslang,
        misuse_is_a_finding: Glslang,
        an_undefined_element_spoils_only_its_row: Glslang,
        the_debugger_shows_rows_and_columns: Glslang,
        minifloats_round_to_nearest_even: Glslang,
        the_clock_counts_its_readings: Glslang,
    ]
}

fn small(index: usize) -> i32 {
    ((index as u32).wrapping_mul(2_654_435_761) >> 28) as i32 - 8
}

/// The arguments that run tests/kernels/tiles.comp, with its inputs written to the scratch folder.
fn tiles(scratch: &Scratch, n: usize, k: usize) -> String {
    let list = |len: usize, scale: i32| -> String {
        (0..len).map(|at| format!("{}\n", small(at) * scale)).collect()
    };
    scratch.write("halves.txt", list(2 * n * n, 1));
    scratch.write("bytes.txt", list(2 * n * k, 15));
    let (file, len) = (project("tests/kernels/tiles.comp"), n * n);
    format!(
        "'{file}' -D N={n} -D K={k} --buffer halves=@halves.txt --buffer bytes=@bytes.txt --buffer floats=zeros:{len} --buffer ints=zeros:{len}"
    )
}

/// A shader of 32 threads with the matrices `a`, `b` and `c` of 8x8. Its body is on line 10.
fn shader(factor: &str, sum: &str, body: &str) -> Scratch {
    let source = format!(
        "#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#define M(type, use) coopmat<type, gl_ScopeSubgroup, 8, 8, gl_MatrixUse##use>
layout(local_size_x = 32) in;
layout(binding = 0) buffer Given {{ {factor} given[]; }}; layout(binding = 1) buffer Result {{ {sum} result[]; }};
shared {factor} tile[64];
void main() {{ uint i = gl_LocalInvocationIndex; M({factor}, A) a; M({factor}, B) b; M({sum}, Accumulator) c = M({sum}, Accumulator)(0);
{body}
}}"
    );
    Scratch::with("a.comp", source)
}

const PRODUCT: &str =
    "coopMatLoad(a, given, 0, 8, 0); coopMatLoad(b, given, 0, 8, 0); c = coopMatMulAdd(a, b, c);";

fn products_are_right_at_every_wave_size_and_shape() {
    // With 12 columns, the rows of a matrix end within a wave, and some lanes are left over.
    for (n, k, size) in [(16, 32, 32), (8, 8, 4), (8, 16, 16), (12, 4, 32), (16, 8, 8)] {
        let scratch = Scratch::new();
        let line = format!("run {} -D ELEMENTS --wave-size {size} --json", tiles(&scratch, n, k));
        let report = scratch.run(&line).exits(0).json();
        let float = |at: usize| {
            let product: i32 =
                (0..n).map(|i| small(at % n * n + i) * small(n * n + at / n * n + i)).sum();
            (2 * product - (product + 1)).max(0) as f32
        };
        let int = |at: usize| {
            5 + (0..k)
                .map(|i| 225 * small(at / n * k + i) * small(n * k + i * n + at % n))
                .sum::<i32>()
        };
        let wanted = json!([
            (0..n * n).map(float).collect::<Vec<_>>(),
            (0..n * n).map(int).collect::<Vec<_>>(),
            []
        ]);
        let got =
            json!([report["buffers"]["floats"], report["buffers"]["ints"], report["findings"]]);
        assert_eq!(got, wanted, "{n}x{n}x{k} at {size} lanes");
    }
    for size in WAVE_SIZES {
        let line = format!(
            "run '{}' -D TILE=8 --wave-size {size} --json",
            project("samples/matrix-product/product.toml")
        );
        let report = Scratch::new().run(&line).exits(0).json();
        assert_eq!([&report["verdict"], &report["findings"]], [&json!("pass"), &json!([])]);
    }
}

fn lavapipe_holds_the_same_matrices_step_by_step() {
    let scratch = Scratch::new();
    let (report, diff) = record_both(&scratch, &tiles(&scratch, 8, 8), 8);
    assert_eq!(report["notices"], json!([]));
    assert_agreement(&diff);
    assert_valid(&scratch);
}

fn the_sample_agrees_with_lavapipe() {
    let arguments = format!("'{}' -D TILE=8", project("samples/matrix-product/product.toml"));
    let (report, diff) = record_both(&Scratch::new(), &arguments, 8);
    assert_eq!(report["verdict"], "pass");
    assert_agreement(&diff);
}

fn diff_allows_rounding_and_layout_but_no_wrong_element() {
    let store = "if (i < 8) coopMatStore(c, result, 0, 8, 0);";
    let scratch = shader("float16_t", "float16_t", &format!("{PRODUCT} {store}"));
    let (_, diff) = record_both(&scratch, "a.comp --buffer given=random:64", 8);
    diff.exits(1).says("Allowed (matrix-rounding)").says("the result of the multiply-add at [");

    // A lane holds other elements in waves of another size.
    let scratch = shader("float16_t", "float", &format!("{PRODUCT} result[i] = c[1];"));
    let record =
        |options: &str| drop(scratch.run(&format!("record a.comp {options}")).exits(0).json());
    record("--json --buffer given=iota:64 --wave-size 8 -o a.wavetrace");
    record("--json --buffer given=iota:64 --wave-size 16 -o b.wavetrace");
    record("--json --buffer given=fill:64:2 --wave-size 8 -o c.wavetrace");
    scratch.run("diff a.wavetrace b.wavetrace --forbidden-only").exits(0).says("matrix-layout");
    scratch.run("diff a.wavetrace c.wavetrace").exits(1).says("at [7][7]");
}

fn a_shape_that_the_device_lacks_is_refused() {
    let line = format!("run '{}' --backend vulkan", project("samples/matrix-product/product.toml"));
    Scratch::new()
        .run(&line)
        .exits(2)
        .says("lacks cooperative matrices of 16x16")
        .says("8x8x8 half into float");
}

fn a_sum_of_bytes_saturates_when_asked() {
    for (flags, wanted) in [
        ("0", i32::MAX.wrapping_add(7 * 100)),
        ("gl_MatrixOperandsSaturatingAccumulation", i32::MAX),
    ] {
        let body = format!(
            "a = M(int8_t, A)(-10); b = M(int8_t, B)(-10); c = M(int, Accumulator)(2147483547);
            coopMatStore(coopMatMulAdd(a, b, c, {flags}), result, 0, 8, 0);"
        );
        let report = shader("int8_t", "int", &body).run("run a.comp --json").exits(0).json();
        assert_eq!(report["buffers"]["result"][63], wanted);
    }
}

fn findings(body: &str, options: &str) -> Vec<Value> {
    let report = shader("float", "float", body).run(&format!("run a.comp {options} --json")).json();
    report["findings"].as_array().unwrap().clone()
}

fn misuse_is_a_finding() {
    for (body, options, code, words) in [
        (
            "if (i < 20) coopMatStore(c, result, 0, 8, 0);",
            "",
            "divergent-matrix",
            "without lanes 20-31",
        ),
        (
            "coopMatStore(c, result, 0, 8, 0);",
            "--wave-size 64",
            "divergent-matrix",
            "workgroup of 32 threads",
        ),
        (
            "coopMatLoad(a, given, i, 8, 0);",
            "",
            "non-uniform-operand",
            "the offset of a load of a matrix",
        ),
        (
            "coopMatLoad(a, given, 0, 8, 0);",
            "--buffer given=zeros:63",
            "out-of-bounds",
            "`given[63]`",
        ),
        (
            "tile[i] = 1; tile[i + 32] = 2; coopMatLoad(a, tile, 0, 8, 1); coopMatStore(a, result, 0, 8, 0);",
            "",
            "data-race",
            "`tile[",
        ),
    ] {
        let all = findings(body, options);
        let said = |finding: &Value| {
            finding["code"] == code && finding["message"].as_str().unwrap().contains(words)
        };
        assert!(all.len() == 1 && all.iter().all(said), "{body}: {all:?}");
    }
}

fn an_undefined_element_spoils_only_its_row() {
    let body =
        "tile[i] = 1; if (i != 10) tile[i + 32] = 1; barrier(); coopMatLoad(a, tile, 0, 8, 0);
        b = M(float, B)(1); coopMatStore(coopMatMulAdd(a, b, c), result, 0, 8, 0);";
    let report =
        shader("float", "float", body).run("run a.comp --buffer result=zeros:64 --json").json();
    let wanted: Vec<_> = (0..64).map(|at| (at / 8 != 5).then_some(8.0)).collect();
    assert_eq!(report["buffers"]["result"], json!(wanted));
    assert_eq!(report["findings"][0]["code"], "uninitialized-read");
}

fn the_debugger_shows_rows_and_columns() {
    let scratch =
        shader("float", "float", &format!("{PRODUCT}\ncoopMatStore(c, result, 0, 8, 1);"));
    let commands =
        "-x 'break 11' -x continue -x 'print a' -x 'print c[1][2]' -x 'origin result[17]'";
    // Row 1 is 8 to 15, and column 2 is 2, 10, ... 58.
    let element: u32 = (0..8).map(|k| (8 + k) * (8 * k + 2)).sum();
    (scratch.run(&format!("run a.comp --buffer given=iota:64 {commands}")).exits(0))
        .says("a = 8x8 float matrix of the whole wave\n")
        .says("\n  [1]  8.0  9.0 10.0 11.0 12.0 13.0 14.0 15.0\n")
        .says(&format!("c[1][2] = {element}.0"))
        .says(&format!("row 1 of A times column 2 of B, plus C[1][2], is {element}.0"))
        .says("b[0][2] = 2.0, b[1][2] = 10.0");
}

fn minifloats_round_to_nearest_even() {
    // Each row is a value as bfloat16, as E4M3, as E5M2, and as E4M3 with saturation.
    let given = "1.0625,1.1875,-3.3,448,465,61440,0.001,1.00390625";
    let wanted = "1.0625,1,1,1, 1.1875,1.25,1.25,1.25, -3.296875,-3.25,-3.5,-3.25, 448,448,448,448, 464,nan,448,448, \
        61440,nan,inf,448, 0.00099945068359375,0.001953125,0.0009765625,0.001953125, 1,1,1,1";
    let (file, wanted) = (project("tests/kernels/minifloats.comp"), wanted.replace(' ', ""));
    let line = format!("test '{file}' --buffer given={given} --expect back={wanted} --tolerance 0");
    Scratch::new().run(&line).exits(0).says("1 passed");
}

fn the_clock_counts_its_readings() {
    let source = "#version 460
        #extension GL_ARB_shader_clock : require
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Result { uint result[]; };
        void main() {
            uint start = clock2x32ARB().x, turns = 0;
            while (clock2x32ARB().x - start < 10) turns++;
            result[gl_GlobalInvocationID.x] = turns;
        }";
    let report = Scratch::with("a.comp", source)
        .run("run a.comp --groups 2 --buffer result=zeros:16 --json")
        .json();
    assert_eq!(report["buffers"]["result"], json!(vec![9; 16]));
}
