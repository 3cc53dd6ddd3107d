//! The files that commands write: their formats, and what they never replace.

use libtest_mimic::Trial;
use serde_json::json;

use crate::debugger::TRIPLE;
use crate::number_files::{KEEP, npy};
use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        no_writer_replaces_a_shader_or_another_kind_of_file,
        a_glob_after_junit_loses_no_shader,
        save_writes_the_format_of_its_ending,
        one_data_file_is_read_and_saved,
        save_refuses_before_the_run,
        save_shows_no_guess_for_an_undefined_value: Glslang,
        an_included_table_is_a_source: Glslang,
        millions_of_printf_lines_cost_lines_and_not_the_trace: Glslang,
        too_little_memory_is_an_error,
    ]
}

fn no_writer_replaces_a_shader_or_another_kind_of_file() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("record a.wgsl -o t.wavetrace").exits(0);
    let writers = [
        ("own.wavetrace", "record a.wgsl -o FILE"),
        ("own.wavetrace", "replay t.wavetrace -x 'save FILE'"),
        ("own.xml", "test a.wgsl --expect data=0 --junit FILE"),
        ("own.svg", "export t.wavetrace --format svg -o FILE"),
        ("own.jsonl", "export t.wavetrace --format jsonl -o FILE"),
        ("own.md", "export t.wavetrace --format text -o FILE"),
        ("own.dat", "run a.wgsl --save data=FILE"),
        ("own.dat", "check a.wgsl --wave-size 4 --save data=FILE"),
    ];
    for (own, line) in writers.iter().chain(&writers) {
        scratch.run(&line.replace("FILE", own)).exits(0);
    }
    let others: [(&str, &[u8]); 8] = [
        ("a.wgsl", TRIPLE.as_bytes()),
        ("B.COMP", b"void main() {}"),
        ("kernel.txt", b"#version 450\nvoid main() {}\n"),
        ("module.bin", b"\x03\x02\x23\x07\0\0\x01\0"),
        ("pom.xml", b"<?xml version=\"1.0\"?>\n<project/>\n"),
        ("notes.md", b"Remember the milk.\n"),
        ("in.dat", b"1 2 3 4\n"),
        ("z.npz", b"PK\x03\x04\x14\0\0\0"),
    ];
    others.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
    std::os::unix::fs::symlink("a.wgsl", scratch.path("link.raw")).unwrap();
    let names = others.iter().map(|(name, _)| name).chain(writers.iter().map(|(own, _)| own));
    for name in names.chain(&["link.raw"]) {
        let before = scratch.read(name);
        for (_, line) in writers.iter().filter(|(own, _)| own != name) {
            scratch.run(&line.replace("FILE", name)).exits(2).says(name).says("give another name");
            assert_eq!(scratch.read(name), before, "{line} on {name}");
        }
    }
    scratch.write("notes.txt", "Remember the milk.\n");
    scratch.run("run a.wgsl --save data=notes.txt").exits(2).says("notes.txt is a text file");
}

fn a_glob_after_junit_loses_no_shader() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.write("b.wgsl", TRIPLE);
    let ran = scratch.run("test --expect data=0 --junit a.wgsl b.wgsl");
    assert_eq!(ran.exits(2).says("a.wgsl is a shader").stdout, "");
    assert_eq!(scratch.read("a.wgsl"), TRIPLE.as_bytes());
}

fn save_writes_the_format_of_its_ending() {
    let scratch = Scratch::with("a.wgsl", KEEP);
    let values = "--buffer v3=1,2,3,0.1,-inf,6 --buffer u=7,4294967295 --buffer m=1,0.5";
    let saves = "--save v3=v.csv --save v3=v.TSV --save v3=v.txt --save v3=v.npy --save u=u.bin --save m=m.npy";
    scratch.run(&format!("run a.wgsl {values} {saves}")).exits(0);
    let rows = "1.0,2.0,3.0\n0.1,-inf,6.0\n";
    for (file, separator) in [("v.csv", ","), ("v.TSV", "\t"), ("v.txt", " ")] {
        assert_eq!(scratch.read(file), rows.replace(',', separator).as_bytes());
    }
    let floats = [1.0, 2.0, 3.0, 0.1, f32::NEG_INFINITY, 6.0].map(f32::to_le_bytes);
    assert_eq!(scratch.read("v.npy"), npy("<f4", "False", "2,3,", floats.as_flattened()));
    let doubles = [1.0, 0.5].map(f64::to_le_bytes);
    assert_eq!(scratch.read("m.npy"), npy("<f8", "False", "1,2,", doubles.as_flattened()));
    assert_eq!(scratch.read("u.bin"), [7, 0, 0, 0, 255, 255, 255, 255]);
    for file in ["v.csv", "v.TSV", "v.txt", "v.npy"] {
        let report = scratch.run(&format!("run a.wgsl --buffer v3=@{file} --json")).exits(0).json();
        assert_eq!(report["buffers"]["v3"], json!([1.0, 2.0, 3.0, 0.1, "-inf", 6.0]), "{file}");
    }
}

fn one_data_file_is_read_and_saved() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.write("in.txt", "1 2 3 4\n");
    for _ in 0..2 {
        scratch.run("run a.wgsl --buffer data=@in.txt --save data=in.txt").exits(0);
    }
    assert_eq!(scratch.read("in.txt"), b"9\n18\n27\n36\n");
}

fn save_refuses_before_the_run() {
    let scratch = Scratch::with("a.wgsl", KEEP);
    for (saves, why) in [
        ("u=u.png", ".png is a format for images"),
        ("u=u.EXR", ".exr is a format for images"),
        ("u=x.csv --save f=./x.csv", "another buffer is saved to ./x.csv too"),
        ("u=missing/u.csv", "cannot write missing/u.csv"),
    ] {
        scratch.run(&format!("run a.wgsl --save f=first.csv --save {saves}")).exits(2).says(why);
    }
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 1);
}

fn save_shows_no_guess_for_an_undefined_value() {
    let scratch = Scratch::with("a.comp", crate::verdicts::UNWRITTEN);
    let ran = scratch.run("run a.comp --buffer o=9,9,9,9 --save o=o.txt --save o=o.npy");
    ran.exits(0).says("whose bits in o.npy mean nothing");
    assert_eq!(scratch.read("o.txt"), b"0\nundefined\nundefined\nundefined\n");
}

fn an_included_table_is_a_source() {
    let source = "#version 450\n#extension GL_GOOGLE_include_directive : require
        layout(binding = 0) buffer B { uint o[]; };
        const uint table[] = {\n#include \"table.txt\"\n};
        void main() { o[0] = table[1]; }";
    let scratch = Scratch::with("a.comp", source);
    scratch.write("table.txt", "1, 2\n");
    scratch.run("run a.comp --save o=table.txt").exits(2).says("a shader's source");
}

fn millions_of_printf_lines_cost_lines_and_not_the_trace() {
    let source = "#version 450\n#extension GL_EXT_debug_printf : enable
        layout(local_size_x = 64) in;
        void main() { debugPrintfEXT(\"t=%u\\n\", gl_GlobalInvocationID.x); }";
    let scratch = Scratch::with("a.comp", source);
    let line = "record a.comp --groups 62500 --build debug -o t.wavetrace -x 'info trace'";
    scratch.run(line).exits(0).says("the first 1048576 lines of printf are kept, and 2951424 more");
    let prints = trace_format::Trace::open(&scratch.path("t.wavetrace")).unwrap().execution.prints;
    assert!(prints.iter().enumerate().all(|(thread, print)| print.text == format!("t={thread}\n")));
    assert_eq!(prints.len(), 1 << 20);
}

fn too_little_memory_is_an_error() {
    let source = "
        @group(0) @binding(0) var<storage, read> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(256)
        fn main(@builtin(global_invocation_id) g: vec3u) { o[g.x] = a[g.x]; }";
    let scratch = Scratch::with("a.wgsl", source);
    scratch.write("p.yaml", "Buffers: [{ Name: o, Format: UInt32, FillSize: 2147483648 }]");
    for options in [
        "--groups 4000000",
        "--buffer a=iota:536870912",
        "--expect o=zeros:536870912",
        "--pipeline p.yaml",
    ] {
        let ran = scratch.run_limited("-v 2000000", &format!("run a.wgsl {options}"));
        ran.exits(2).says("more memory than the system grants");
    }
}
