//! Traces that travel: saved, replayed elsewhere, damaged, and exported.

use libtest_mimic::Trial;
use serde_json::json;

use crate::debugger::TRIPLE;
use crate::support::{Ran, Scratch, trials, words};

pub fn tests() -> Vec<Trial> {
    trials![
        a_trace_replays_with_nothing_else,
        two_folders_give_the_same_bytes,
        notes_breakpoints_and_the_place_are_saved,
        dropping_buffers_says_what_is_lost,
        a_cut_trace_names_the_damage,
        control_characters_never_reach_the_output,
        the_events_are_exported_one_a_line,
        no_other_file_is_replaced,
    ]
}

fn recorded(source: &str, options: &str) -> Scratch {
    let scratch = Scratch::with("a.wgsl", source);
    scratch.run(&format!("record a.wgsl {options} -o t.wavetrace")).exits(0);
    scratch
}

fn a_trace_replays_with_nothing_else() {
    let commands = "-x 'until 4' -x 'info locals' -x 'group 6' -x 'origin old' -x 'info spirv'";
    let scratch = recorded(TRIPLE, "--groups 8 --buffer data=iota:32");
    let live = scratch.run(&format!("run a.wgsl --groups 8 --buffer data=iota:32 {commands}"));
    let elsewhere = Scratch::with("t.wavetrace", scratch.read("t.wavetrace"));
    let replayed =
        Ran::of(elsewhere.command(words(&format!("replay t.wavetrace {commands}"))).env_clear());
    assert_eq!(replayed.exits(0).says("load 24 from data[24]").stdout, live.stdout);
}

fn two_folders_give_the_same_bytes() {
    let [first, second] =
        [(); 2].map(|()| recorded(TRIPLE, "--groups 3 --record all").read("t.wavetrace"));
    assert!(first == second);
}

fn notes_breakpoints_and_the_place_are_saved() {
    let scratch = recorded(TRIPLE, "--groups 8");
    scratch.run("replay t.wavetrace -x 'thread 9' -x 'break 4 if old == 0' -x c -x 'lane 3' -x 'note look: é' -x 'save t.wavetrace'").exits(0);
    let answers = scratch.run("replay t.wavetrace --json").exits(0).json_lines();
    assert_eq!(
        [&answers[1]["group"], &answers[1]["line"], &answers[1]["lane"]],
        [&json!([2, 0, 0]), &json!(4), &json!(3)]
    );
    scratch.run("replay t.wavetrace -x 'info breakpoints'").says("1  break a.wgsl:4 if old == 0");
    scratch.run("export t.wavetrace --format text").says("^ note: look: é").says(">   4 ####");
}

fn dropping_buffers_says_what_is_lost() {
    let scratch =
        recorded(TRIPLE, "--groups 8192 --buffer data=random:32768 --record 0,0,0 --record 1,0,0");
    let saved =
        scratch.run("replay t.wavetrace -x 'save --drop-buffers --drop-groups small.wavetrace'");
    saved
        .exits(0)
        .says("Dropped the input data, the output data")
        .says("1 other workgroup; their steps are lost");
    assert!(scratch.read("small.wavetrace").len() < 8192);
    scratch.run("replay small.wavetrace -x 'group 1'").exits(2).says("the input data was dropped");
    let print =
        |file| scratch.run(&format!("replay {file} -x 'until 4' -x 'print data[id.x]'")).stdout;
    assert_eq!(print("small.wavetrace"), print("t.wavetrace"));
}

fn a_cut_trace_names_the_damage() {
    let scratch = recorded(TRIPLE, "--groups 64 --record all");
    let bytes = scratch.read("t.wavetrace");
    scratch.write("cut.wavetrace", &bytes[..bytes.len() / 2]);
    scratch
        .run("replay cut.wavetrace -x 'until 4'")
        .exits(0)
        .says("the file ends at byte")
        .says("steps are lost");
    scratch.write("cut.wavetrace", &bytes[..100]);
    scratch.run("replay cut.wavetrace").exits(2).says("cut.wavetrace: the trace is damaged");
    scratch.run("replay a.wgsl").exits(2).says("not a wavedbg trace");
}

fn control_characters_never_reach_the_output() {
    let scratch = recorded(&TRIPLE.replace("* 3;", "* 3; // \x1b[2J \x07 </text>&"), "");
    let place = "-x 'until 4' -x 'note \x1b]0;title\x07'";
    for line in [
        "replay t.wavetrace -x 'info source' -x 'info notes'",
        "export t.wavetrace --format text",
        "export t.wavetrace --format svg",
    ] {
        let ran = scratch.run(&format!("{line} {place}"));
        assert!(
            ran.exits(0).says("[2J").stdout.chars().all(|c| c == '\n' || !c.is_control()),
            "{line}"
        );
    }
    scratch.run("export t.wavetrace --format svg").says("&lt;/text&gt;&amp;");
}

fn the_events_are_exported_one_a_line() {
    let events = recorded(TRIPLE, "--wave-size 4 --buffer data=5,6,7,8")
        .run("export t.wavetrace --format jsonl")
        .json_lines();
    let store = events.iter().find(|event| event["kind"] == "store").expect("the shader stores");
    assert_eq!(
        [&store["file"], &store["line"], &store["mask"]],
        [&json!("a.wgsl"), &json!(4), &json!("0xf")]
    );
    assert_eq!(
        [&store["values"], &store["targets"][2]],
        [&json!([15, 18, 21, 24]), &json!("data[2]")]
    );
}

fn no_other_file_is_replaced() {
    let scratch = Scratch::with("a.wgsl", crate::debugger::TRIPLE);
    scratch.run("record a.wgsl -o a.wavetrace").exits(0);
    let trace = scratch.read("a.wavetrace");
    scratch.run("export a.wavetrace --format text -o ./a.wavetrace").exits(2).says("is a trace");
    scratch.run("replay a.wavetrace -x 'save a.wgsl'").exits(2).says("is a shader");
    assert_eq!(scratch.read("a.wavetrace"), trace);
    assert_eq!(scratch.read("a.wgsl"), crate::debugger::TRIPLE.as_bytes());
    scratch.run("replay a.wavetrace -x 'save a.wavetrace'").exits(0);
}
