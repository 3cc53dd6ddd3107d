//! What `run` and `record` print, and how they exit.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_finding_reads_like_a_compilers_error,
        a_finding_is_silenced_by_option_or_comment,
        undefined_values_are_never_numbers,
        a_check_line_quotes_no_undefined_value: Slangc,
        a_failure_names_the_store_and_the_way_there,
        an_endless_loop_stops_with_a_trace,
        record_never_overwrites_its_source,
        printf_is_shown_by_lane: Slangc,
        completions_name_the_options,
        record_and_check_answer_commands,
        json_escapes_what_a_terminal_acts_on,
    ]
}

/// A shader of four threads, whose `body` is on line 4.
fn shader(body: &str) -> Scratch {
    let head = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n@compute @workgroup_size(4)";
    let main = "fn main(@builtin(global_invocation_id) id: vec3u) {";
    Scratch::with("my a.wgsl", format!("{head}\n{main}\n    {body}\n}}\n"))
}

const SHUFFLE: &str = "out[id.x] = subgroupShuffle(id.x, id.x + 1);";

fn a_finding_reads_like_a_compilers_error() {
    let scratch = shader(&format!("{SHUFFLE} // \x1b[2J"));
    let ran = scratch.run("run 'my a.wgsl' --wave-size 8");
    ran.exits(0)
        .says("error[inactive-lane-read]")
        .says("--> my a.wgsl:4:5")
        .says("lane 3 of wave 0");
    ran.says("debug it: wavedbg run 'my a.wgsl' --wave-size 8 --at 'finding 1'");
    assert!(!ran.stdout.contains('\x1b'));
    let finding = &scratch.run("run 'my a.wgsl' --json").json()["findings"][0];
    let keys = ["code", "severity", "file", "line", "lanes"].map(|key| &finding[key]);
    assert_eq!(json!(keys), json!(["inactive-lane-read", "error", "my a.wgsl", 4, "0x8"]));
}

fn a_finding_is_silenced_by_option_or_comment() {
    let count = |scratch: &Scratch, options: &str| {
        scratch.run(&format!("run 'my a.wgsl' --json {options}")).json()["findings"]
            .as_array()
            .map(Vec::len)
    };
    let plain = shader(SHUFFLE);
    assert_eq!(count(&plain, "--allow inactive-lane-read:3 --allow data-race"), Some(1));
    assert_eq!(count(&plain, "--allow inactive-lane-read:4"), Some(0));
    assert_eq!(
        count(&shader(&format!("{SHUFFLE} // wavedbg: allow(inactive-lane-read)")), ""),
        Some(0)
    );
    plain.run("run 'my a.wgsl' --allow race").exits(2).says("data-race");
}

fn undefined_values_are_never_numbers() {
    let (scratch, line) = (shader(SHUFFLE), "run 'my a.wgsl' --buffer out=zeros:4");
    scratch.run(line).says("3 undefined");
    let expecting = format!("{line} --expect out=1,2,3,4");
    scratch.run(&expecting).exits(1).says("out[3] is undefined, expected 4");
    assert_eq!(
        scratch.run(&format!("{line} --json")).json()["buffers"]["out"],
        json!([1, 2, 3, null])
    );
}

fn a_check_line_quotes_no_undefined_value() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/bugs/neighbour-read-inside-branch.bug.slang"]);
    let ran = scratch.run("test neighbour-read-inside-branch.bug.slang");
    ran.exits(1).says("output[1] is undefined: `CHECK");
}

fn a_failure_names_the_store_and_the_way_there() {
    let scratch = shader("out[id.x] = id.x + u32(id.x == 6);");
    for command in ["run", "test"] {
        let ran = scratch.run(&format!("{command} 'my a.wgsl' --groups 2 --expect out=iota:8"));
        ran.exits(1)
            .says("out[6] is 7, expected 6")
            .says("at my a.wgsl:4 by thread 6,0,0 (workgroup 1,0,0)");
        ran.says("wavedbg run 'my a.wgsl' --groups 2 --expect out=iota:8 --record 1,0,0 --at 'origin out[6]'");
    }
    scratch.run("run 'my a.wgsl' --expect out=iota:5").exits(1).says("no thread stored out[4]");
    scratch.run("record 'my a.wgsl' --expect out=9 -o t.wavetrace").exits(0).says("fail:");
}

fn an_endless_loop_stops_with_a_trace() {
    let scratch = shader("while out[0] == 0 { out[1 + id.x] += 1; }");
    let ran = scratch.run("record 'my a.wgsl' --max-steps 1000 -o t.wavetrace --save out=out.bin");
    ran.exits(1).says("error[step-limit]").says("stopped:");
    assert!(!scratch.path("out.bin").exists());
    assert!(scratch.run("export t.wavetrace --format jsonl").exits(0).json_lines().len() > 100);
    scratch.run("test 'my a.wgsl' --max-steps 1000 --expect out=0").exits(1).says("step limit");
}

fn record_never_overwrites_its_source() {
    let scratch = shader(SHUFFLE);
    scratch.run("record 'my a.wgsl' -o 'my a.wgsl'").exits(2).says("is a shader");
    assert!(scratch.read("my a.wgsl").starts_with(b"@group"));
}

fn printf_is_shown_by_lane() {
    let source = "[numthreads(3,1,1)] void main(uint i : SV_GroupIndex) { if (i > 0) printf(\"%u of %.1f\\n\", i, 1.5); }";
    let ran = Scratch::with("a.slang", source).run("run a.slang");
    ran.exits(0)
        .says("[group 0,0,0 wave 0 lane 1] 1 of 1.5\n[group 0,0,0 wave 0 lane 2] 2 of 1.5\n");
}

fn completions_name_the_options() {
    Scratch::new().run("completions bash").exits(0).says("--wave-size");
}

fn record_and_check_answer_commands() {
    let scratch = shader("out[id.x] = id.x * 11;");
    let options = "'my a.wgsl' --buffer out=zeros:4 -x 'until 4' -x 'print id.x * 11'";
    scratch.run(&format!("record {options} -o a.wavetrace")).exits(0).says("33");
    scratch.run(&format!("check {options} --save out=out.bin")).exits(0).says("33");
    assert_eq!(scratch.read("out.bin"), [0u32, 11, 22, 33].map(u32::to_le_bytes).concat());
    scratch.run("check 'my a.wgsl' -x prnt").exits(2).says("print");
}

fn json_escapes_what_a_terminal_acts_on() {
    let (scratch, note) = (shader(""), "é\u{9b}2J\u{202e}");
    let ran = scratch.run(&format!("run 'my a.wgsl' --json -x 'note {note}'"));
    assert!(!ran.stdout.contains(['\u{9b}', '\u{202e}']) && ran.stdout.contains('é'));
    assert_eq!(ran.json()["command"], format!("note {note}"));
}
