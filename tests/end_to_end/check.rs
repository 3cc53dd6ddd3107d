//! `wavedbg check`, on shaders with known mistakes and on correct ones.

use std::fs;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Need, Ran, Scratch, project, trial, trials, words};

const KERNELS: [&str; 8] =
    ["bitonic", "compact", "escape-time", "hash", "matmul", "radix-rank", "reduce", "scan"];

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        the_samples_are_clean: Slangc,
        the_benchmark_kernels_are_clean: Slangc,
        a_kernel_without_one_of_its_barriers_has_a_race: Slangc,
        a_size_that_the_shader_rules_out_is_left_out: Slangc,
        the_table_says_which_runs_agree: Slangc,
        expectations_are_judged_at_every_size,
        each_kind_of_access_to_a_varying_buffer_needs_its_mark: Glslang,
        a_mark_is_lost_in_a_variable: Slangc,
        a_dependence_can_be_allowed,
        a_run_that_was_cut_short_is_not_clean,
    ];
    let table = fs::read_to_string(project("tests/bugs/cases.tsv")).expect("the table is there");
    for row in table.lines().skip(1).map(str::to_owned) {
        let file = row.split('\t').next().unwrap_or_default();
        let needs: &[Need] = match file.rsplit('.').next() {
            Some("wgsl") => &[],
            Some("comp") => &[Need::Glslang],
            _ => &[Need::Slangc],
        };
        let name = format!("check::{file}");
        tests.push(trial(&name, needs, move || known_case(&row)));
    }
    tests
}

fn check(path: &str, options: &str) -> Ran {
    let arguments = [vec!["check", path, "--json"], words(options)].concat();
    Ran::of(&mut Scratch::new().command(arguments))
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().expect("the findings are a list")
}

/// The finding is there, at the right size and line, and its command leads to that line.
fn known_case(row: &str) {
    let [file, size, code, lines] = row.split('\t').collect::<Vec<_>>()[..] else {
        panic!("`{row}` has not four columns")
    };
    let ran = check(&project(&format!("tests/bugs/{file}")), "--max-steps 100000");
    let report = ran.exits((code != "none").into()).json();
    if code == "none" {
        return assert_eq!(report["findings"], json!([]));
    }
    let is_listed =
        |at: &Value| lines.split(',').any(|line| at["line"].as_u64() == line.parse().ok());
    let is_right = |found: &&Value| {
        let sizes = found["wave_sizes"].as_array().expect("the sizes are a list");
        let related = found["related"].as_array().expect("the related lines are a list");
        let is_placed = is_listed(found) || related.iter().any(is_listed);
        found["code"] == code && is_placed && sizes.iter().any(|s| s.as_u64() == size.parse().ok())
    };
    let found = findings(&report).iter().find(is_right).unwrap_or_else(|| panic!("{report:#}"));
    let command = found["command"].as_str().expect("a finding has a command");
    let line = format!("{} --json -x 'print 0'", command.trim_start_matches("wavedbg "));
    let stop = &Scratch::new().run(&line).json_lines()[0];
    // A run that never ends opens where it was stopped, somewhere in the body of its loop.
    let is_in_loop = stop["line"].as_u64() > found["line"].as_u64()
        && report["runs"].as_array().unwrap().iter().any(|run| run["ending"] == "step-limit");
    let is_there = stop["line"] == found["line"] || is_listed(stop) || is_in_loop;
    assert!(is_there, "{command} stops at {stop}");
}

fn the_samples_are_clean() {
    let files = fs::read_dir(project("samples")).expect("the folder is there");
    let paths = files.map(|file| file.expect("the folder can be read").path());
    let shaders: Vec<_> = paths.filter(|p| p.extension().is_some_and(|e| e == "slang")).collect();
    assert!(shaders.len() >= 7);
    for path in shaders {
        let report = check(&path.to_string_lossy(), "").exits(0).json();
        assert_eq!((&report["findings"], &report["verdict"]), (&json!([]), &json!("pass")));
    }
}

/// A kernel without its checksums, and with small buffers.
fn small_kernel(name: &str) -> String {
    let text = fs::read_to_string(project(&format!("benches/kernels/{name}.slang")));
    let text = text.expect("the kernel is there");
    let kept = text.lines().filter(|line| !line.starts_with("//TEST") && !line.contains("CHECK"));
    kept.collect::<Vec<_>>().join("\n")
}

fn check_kernel(text: &str, options: &str) -> Value {
    let mut line = format!("check k.slang --json --build debug --groups 2 {options}");
    for buffer in text.lines().filter(|line| line.contains("RWStructuredBuffer<")) {
        let name = buffer.trim_end_matches(';').rsplit(' ').next().unwrap_or_default();
        line += &format!(" --buffer {name}=zeros:16384");
    }
    Scratch::with("k.slang", text).run(&line).json()
}

fn the_benchmark_kernels_are_clean() {
    for name in KERNELS {
        assert_eq!(check_kernel(&small_kernel(name), "")["findings"], json!([]), "{name}");
    }
}

fn a_kernel_without_one_of_its_barriers_has_a_race() {
    let mut removed = 0;
    for name in KERNELS {
        let text = small_kernel(name);
        for (at, call) in text.match_indices("MemoryBarrierWithGroupSync();") {
            let start = text[..at].trim_end_matches(char::is_alphabetic).len();
            let broken = format!("{};{}", &text[..start], &text[at + call.len()..]);
            let report = check_kernel(&broken, "--wave-sizes 4,32");
            let races = findings(&report).iter().filter(|found| found["code"] == "data-race");
            let line = text[..at].lines().count();
            assert!(races.count() > 0, "{name}, line {line}: {}", report["findings"]);
            removed += 1;
        }
    }
    assert_eq!(removed, 19, "the kernels have that many barriers");
}

fn a_size_that_the_shader_rules_out_is_left_out() {
    let path = project("tests/bugs/lane-as-thread-index.fixed.hlsl");
    let report = check(&path, "").exits(0).json();
    let runs = report["runs"].as_array().expect("the runs are a list");
    assert!(!runs.is_empty() && runs.iter().all(|run| run["wave_size"] == 32));
    check(&path, "--wave-sizes 8,16").exits(2).says("32");
}

fn the_table_says_which_runs_agree() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/bugs/ballot-first-word-only.bug.slang"]);
    let ran = scratch.run("check ballot-first-word-only.bug.slang");
    let row = |title: &str| {
        let line = ran.stdout.lines().find_map(|line| line.trim().strip_prefix(title));
        line.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(row("outputs"), "A A A A B C");
    assert_eq!(row("expectations"), "pass pass pass pass fail fail");
    ran.exits(1).says("`output[0]` is 43 with 4, 8, 16 or 32 lanes").says("WaveActiveBallot");
}

/// The lines of the findings, which are all about an operand that varies.
fn non_uniform_lines(ran: &Ran) -> Vec<u64> {
    let report = ran.json();
    assert!(findings(&report).iter().all(|it| it["code"] == "non-uniform-operand"), "{report:#}");
    findings(&report).iter().filter_map(|found| found["line"].as_u64()).collect()
}

/// Lines 10 to 17 each reach one of two buffers, by lane. Line 18 picks one for the whole workgroup.
const VARYING_BUFFERS: &str = "\
#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Table { uint entries[]; } tables[2];
layout(binding = 1) uniform Setting { uint gain; } settings[2];
layout(binding = 2, r32ui) uniform uimageBuffer images[2];
layout(binding = 3) uniform utextureBuffer texels[2];
void main() {
    uint t = gl_LocalInvocationIndex, i = t % 2;
    uint x = tables[MARK(i)].entries[t];
    x += settings[MARK(i)].gain;
    x += imageLoad(images[MARK(i)], int(t)).x;
    x += texelFetch(texels[MARK(i)], int(t)).x;
    imageStore(images[MARK(i)], int(t), uvec4(x));
    imageAtomicAdd(images[MARK(i)], 9, 1u);
    atomicAdd(tables[MARK(i)].entries[9], 1u);
    tables[MARK(i)].entries[t] = x;
    tables[gl_WorkGroupID.x].entries[16 + t] = x;
}";

fn each_kind_of_access_to_a_varying_buffer_needs_its_mark() {
    let scratch = Scratch::with("a.comp", VARYING_BUFFERS);
    let lines = |mark| non_uniform_lines(&scratch.run(&format!("run a.comp --json -DMARK={mark}")));
    assert_eq!(lines("uint"), (10..=17).collect::<Vec<_>>());
    assert_eq!(lines("nonuniformEXT"), [0; 0]);
}

/// The module marks the two pointers that go into `table`, and not the one that comes out.
fn a_mark_is_lost_in_a_variable() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/kernels/chosen-table.hlsl"]);
    assert_eq!(non_uniform_lines(&scratch.run("run chosen-table.hlsl --json")), [11]);
}

const LANE_COUNT: &str = "\
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) i: u32) {
    out[i] = subgroupAdd(1u);
}";

fn expectations_are_judged_at_every_size() {
    let scratch = Scratch::with("a.wgsl", LANE_COUNT);
    let report = scratch.run("check a.wgsl --json --expect out=fill:128:$wave").exits(0).json();
    assert_eq!((&report["findings"], &report["verdict"]), (&json!([]), &json!("pass")));
    let report = scratch.run("check a.wgsl --json --expect out=8").exits(1).json();
    assert_eq!(report["verdict"], "fail");
    assert_eq!(findings(&report)[0]["message"], "`out[0]` is 8 with 8 lanes, but 16 with 16");
    assert_eq!(findings(&report)[0]["wave_sizes"], json!([4, 16, 32, 64, 128]));
}

fn a_dependence_can_be_allowed() {
    let commented = LANE_COUNT.replace("(1u);", "(1u); // wavedbg: allow(wave-size-dependent)");
    let scratch = Scratch::with("a.wgsl", LANE_COUNT);
    scratch.write("b.wgsl", commented);
    scratch.run("check a.wgsl --allow wave-size-dependent:3").exits(1);
    scratch.run("check a.wgsl --allow wave-size-dependent:4").exits(0);
    scratch.run("check b.wgsl").exits(0);
}

fn a_run_that_was_cut_short_is_not_clean() {
    let endless = crate::debugger::TRIPLE.replace("data[id.x] = old * 3;", "while old == 0 {}");
    let line = "check a.wgsl --buffer data=zeros:4 --max-steps 100 --allow step-limit";
    Scratch::with("a.wgsl", endless).run(line).exits(1).says("the check is incomplete");
}
