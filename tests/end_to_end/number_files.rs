//! Files of numbers, as spreadsheets, NumPy and editors save them.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::debugger::TRIPLE;
use crate::support::{Ran, Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_table_gives_its_values_however_it_was_saved,
        a_list_may_be_wrapped_and_grouped,
        what_could_be_misread_is_refused,
        an_array_must_have_the_shape_of_the_elements,
        text_and_archives_are_not_taken_for_raw_bytes,
        scripts_and_shaders_may_have_any_line_ends,
    ]
}

/// A shader that leaves its buffers as they are.
pub const KEEP: &str = "
struct Mixed { count: i32, weight: f32 }
@group(0) @binding(0) var<storage, read_write> f: array<f32>;
@group(0) @binding(1) var<storage, read_write> u: array<u32>;
@group(0) @binding(2) var<storage, read_write> v3: array<vec3f>;
@group(0) @binding(3) var<storage, read_write> v4: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> m: array<Mixed>;
@compute @workgroup_size(1)
fn main() { f[0] = f[0]; u[0] = u[0]; v3[0] = v3[0]; v4[0] = v4[0]; m[0] = m[0]; }";

/// A file as NumPy's format, version 1, lays it out.
pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

fn read(buffer: &str, file: &str, contents: impl AsRef<[u8]>) -> Ran {
    let scratch = Scratch::with("a.wgsl", KEEP);
    scratch.write(file, contents);
    scratch.run(&format!("run a.wgsl --buffer {buffer}=@{file} --json"))
}

#[track_caller]
fn check(buffer: &str, file: &str, text: &str, values: &Value) {
    let ran = read(buffer, file, text);
    assert_eq!(ran.stderr, "", "{text:?}");
    assert_eq!(&ran.json()["buffers"][buffer], values, "{text:?}");
}

fn a_table_gives_its_values_however_it_was_saved() {
    for (file, text) in [
        ("a.csv", "1.5,-2.25\n3000.75,4\n"),
        ("a.csv", "x,y\r1.5,-2.25\r3000.75,4"),
        ("a.csv", "Run 3; final,\n,\n\"x, in m\",\"y\nin m\"\n1.5,-2.25\n\n3000.75,4\n,\n"),
        ("a.csv", "\u{feff}sep=;\r\nx;y\r\n1,5;-2,25\r\n3000,75;4\r\n"),
        ("a.csv", "sep=|\n1.5|-2.25\n3000.75|4\n"),
        ("a.csv", "Größe;Höhe;;\n1,5;\u{2212}2,25;;\n3.000,75;4;;\n"),
        ("a.csv", "1,5;-2,25\n3\u{202f}000,75;4\n"),
        ("a.csv", "1,5;-2,25\n3 000,75;4\n"),
        ("a.csv", "1.5;-2.25\n3'000.75;4\n"),
        ("a.csv", "\"1,5\",\"-2,25\"\n\"3000,75\",4\n"),
        ("a.csv", "1.5, -2.25\n\"3,000.75\", \"4\"\n"),
        ("a.csv", ",,\n,x,y\n,1.5,-2.25\n,3000.75,4\n"),
        ("a.csv", ",0,1\n0,1.5,-2.25\n1,3000.75,4.0\n"),
        ("a.csv", "\"\",\"x\",\"y\"\n\"1\",1.5,-2.25\n\"2\",3000.75,4\n"),
        ("a.csv", "value\n1.5\n-2.25\n3000.75\n4\n\n"),
        ("a.csv", "Report\n\"\"\nvalue\n1.5\n-2.25\n3000.75\n4\n"),
        ("a.csv", "x,y\nm,-\n1.5,-2.25\n3000.75,4\n"),
        ("a.csv", "sep=;\n1,5\n-2,25\n3000,75\n4\n"),
        ("a.tsv", "1,5\t-2,25\r\n3000,75\t4\r\n"),
        ("a.tsv", "1.5\t-2.25\n3,000.75\t4\n"),
        ("a.txt", "# x, y; saved by NumPy\n1.500e+00 -2.250e+00\n3.00075e+03 4.000e+00\n"),
        ("a.txt", "Results, final\n   x      y\n----- -----\n   1.5  -2.25 # first\n3000.75 4\n"),
        ("a.txt", "[[ 1.5 -2.25]\n [ 3000.75 4. ]]\n"),
        ("a.txt", "[1.5, -2.25, 3000.75, 4]"),
        ("a.txt", "\t1.5,\t-2.25,\n\t3000.75,\t4,\n"),
    ] {
        check("f", file, text, &json!([1.5, -2.25, 3000.75, 4.0]));
    }
}

fn a_list_may_be_wrapped_and_grouped() {
    for text in
        ["1,2,3,\n4,5\n", "1, 2, 3,\n4, 5,\n", "1 2\n\n3\n4 5", "1,2\n3,4\n5", "TRUE\n\n2\n3\n4\n5"]
    {
        check("u", "a.txt", text, &json!([1, 2, 3, 4, 5]));
    }
    check("f", "a.csv", "x,y\n1,5\n2,25\n", &json!([1.0, 5.0, 2.0, 25.0]));
    check("f", "a.csv", "sep=,\n1,5\n2,25\n", &json!([1.0, 5.0, 2.0, 25.0]));
    check("f", "a.csv", "1,125;2,375\n", &json!([1.125, 2.375]));
    check("m", "a.csv", "1,5\n2,25\n", &json!([1, 5.0, 2, 25.0]));
    check("u", "a.tsv", "1,000\t2,500,000\n", &json!([1000, 2500000]));
}

fn what_could_be_misread_is_refused() {
    for (buffer, file, text, why) in [
        (
            "f",
            "a.csv",
            "1,5\r\n2\r\n3,75\r\n",
            "line 1: `1,5` may be several numbers, or one with a decimal comma",
        ),
        ("f", "a.csv", "Wert\n1,5\n2,25\n", "a decimal comma"),
        ("f", "a.txt", "1,5 2,25\n", "both blanks and commas"),
        ("f", "a.txt", "1,000.5 2\n", "both blanks and commas"),
        ("f", "a.tsv", "1,000.5\n2\n", "a mark between thousands"),
        ("u", "a.txt", "1 000\n2 500\n", "a mark between thousands"),
        ("u", "a.txt", "100 200; 300 400\n", "a blank between thousands"),
        ("f", "a.tsv", "1,250\t2\n", "the comma in `1,250` may be a decimal mark"),
        ("u", "a.csv", "1.000;250\n", "the point in `1.000` may be a decimal mark"),
        ("f", "a.csv", "1.5;2\n3,5;4\n", "line 1 has a decimal point in `1.5`, but line 2"),
        ("f", "a.tsv", "1\t\t3\n4\t5\t6\n", "line 1: a value is missing in column 2"),
        ("f", "a.tsv", "1\t2\t3\n\t5\t6\n", "line 2: a value is missing in column 1"),
        ("f", "a.tsv", "1\t2\n4\t5\t6\n", "line 1: a value is missing in column 3"),
        ("f", "a.csv", "1,2,3\n\n4,5,\n", "line 3: a value is missing in column 3"),
        ("f", "a.csv", "1\n\n3\n4\n", "line 2 is empty"),
        ("f", "a.csv", "1\n\"\"\n3\n", "line 2: a value is missing"),
        ("v3", "a.txt", "1 2 3\n4   6\n7 8 9\n1", "line 2: a value is missing"),
        ("f", "a.csv", "x,2,3\n4,5,6\n", "line 1: `x` is not a number"),
        ("f", "a.csv", "NA\n2\n", "line 1: `NA` is not a number"),
        ("f", "a.csv", "#DIV/0!,2.5\n3,4\n", "`#DIV/0!` is not a number"),
        ("f", "a.csv", "1;#WERT!\n3;4\n", "`#WERT!` is not a number"),
        ("f", "a.csv", "1.5,2\nTotal,3.5\n", "line 2: `Total` is not a number"),
        ("f", "a.csv", "0,1\n1.5,2.5\n", "a header of column numbers"),
        ("v3", "a.csv", "z,y,x\n1,2,3\n", "float3 has the order x, y, z"),
        ("f", "a.csv", "x,y\n1.5,\n2.5,\n", "a value is missing under `y`"),
        ("f", "a.csv", "count\nabout 5\n6\n", "`about` is not a number"),
        ("f", "a.txt", "[1 2 ... 8 9]", "`...` is not a number"),
        ("f", "a.txt", "\0\0\0\0", "it is not text"),
        ("v4", "a.csv", "1,2,3\n4,5,6\n7,8,9\n1,2,3\n", "its shape is 4x3"),
    ] {
        let ran = read(buffer, file, text);
        assert!(ran.code == Some(2) && ran.stderr.contains(why), "{text:?}: {ran:?}");
    }
}

fn an_array_must_have_the_shape_of_the_elements() {
    let bytes: Vec<u8> = (0..12).collect();
    let rising: Vec<f32> = bytes.iter().map(|&byte| byte.into()).collect();
    read("v4", "a.npy", npy("|u1", "False", "4, 3", &bytes))
        .exits(2)
        .says("a row has 3 values, but float4 takes 4");
    read("v3", "a.npy", npy("|u1", "False", "3, 4", &bytes)).exits(2).says("its shape is 3x4");
    for (buffer, shape) in [("v3", "4, 3"), ("v4", "12,"), ("v4", "12, 1"), ("f", "4, 3")] {
        let report = read(buffer, "a.npy", npy("|u1", "False", shape, &bytes)).exits(0).json();
        assert_eq!(report["buffers"][buffer], json!(rising));
    }
    let transposed = read("u", "a.npy", npy("|u1", "True", "2, 3", &bytes[..6])).exits(0).json();
    assert_eq!(transposed["buffers"]["u"], json!([0, 2, 4, 1, 3, 5]));
}

fn text_and_archives_are_not_taken_for_raw_bytes() {
    for (file, bytes, what) in [
        ("n.dat", &b"1\n2\n3\n4\n5\n6\n"[..], "it is a text file of numbers"),
        ("n.bin", b"1 2 3 4\n", "it is a text file of numbers"),
        ("n.json", b"[1, 2, 3, 4]", "it is a text file of numbers"),
        ("n", b"{\"values\": [1]}\n", "it is a text file"),
        ("z.npz", b"PK\x03\x04\x14\0\0\0", "it is a zip archive"),
        ("a.dat", &npy("|u1", "False", "4,", &[0; 4]), "it is a NumPy array"),
        ("a.png", &[0; 4], "a format for images"),
    ] {
        read("u", file, bytes).exits(2).says(what);
    }
    check("u", "a.raw", "1 2\n", &json!([0x0a32_2031]));
    check("u", "a.dat", "\n\0\0\0", &json!([10]));
}

fn scripts_and_shaders_may_have_any_line_ends() {
    let scratch = Scratch::with("a.wgsl", format!("// A comment.\n{TRIPLE}").replace('\n', "\r"));
    scratch.write("s.wdb", "# A comment.\runtil 5\rprint id.x\r");
    scratch.run("run a.wgsl --script s.wdb").exits(0).says("line 5").says("id.x = [ 0, 1, 2, 3");
}
