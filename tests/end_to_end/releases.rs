//! Traces of other releases: those of format version 1, and those with things of a later release.

use libtest_mimic::Trial;
use serde_json::json;

use crate::hostile::{sealed, unpacked};
use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        kept_traces_give_the_events_that_their_release_gave,
        an_old_trace_keeps_its_notes_and_findings,
        an_old_trace_records_its_other_workgroups,
        an_old_trace_keeps_what_it_lost,
        an_old_trace_is_of_the_same_program_as_a_new_one,
        an_unknown_finding_wave_op_and_chunk_open,
    ]
}

fn kept(name: &str) -> Scratch {
    Scratch::with("old.wavetrace", std::fs::read(project(&format!("tests/traces/{name}"))).unwrap())
}

/// Also after the trace was saved in the current format.
fn kept_traces_give_the_events_that_their_release_gave() {
    let list = std::fs::read_to_string(project("tests/traces/events.txt")).unwrap();
    let files = std::fs::read_dir(project("tests/traces")).unwrap().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|it| it == "wavetrace"));
    assert_eq!(files.count(), list.lines().count());
    for line in list.lines() {
        let (name, expected) = line.split_once(' ').unwrap();
        let scratch = kept(name);
        let answers =
            scratch.run("replay old.wavetrace --json -x 'info trace' -x 'save new.wavetrace'");
        let info = &answers.exits(0).json_lines()[0];
        assert_eq!([&info["damage"], &info["format_version"]], [&json!([]), &json!(1)]);
        assert_eq!([scratch.read("old.wavetrace")[8], scratch.read("new.wavetrace")[8]], [1, 2]);
        for file in ["old.wavetrace", "new.wavetrace"] {
            let events = scratch
                .run(&format!("export {file} --format jsonl"))
                .stdout
                .replace(",\"dispatch\":0", "");
            let seen =
                format!("{} {:08x}", events.lines().count(), crc32fast::hash(events.as_bytes()));
            assert_eq!(seen, expected, "{name} as {file}");
        }
    }
}

fn an_old_trace_keeps_its_notes_and_findings() {
    kept("noted.wavetrace")
        .run("replay old.wavetrace -x 'info notes' -x 'info breakpoints' -x 'info findings'")
        .exits(0)
        .says("step 10, line 12: lane 1 is not active here")
        .says("break race.comp:12")
        .says("1  error[data-race] on line 10")
        .says("2  error[inactive-lane-read] on line 12");
}

/// Thread 33 is lane 1 of the third workgroup, and stores its own number plus one.
fn an_old_trace_records_its_other_workgroups() {
    kept("noted.wavetrace")
        .run("replay old.wavetrace -x 'origin sums[33]'")
        .exits(0)
        .says("store sums[33] = 34")
        .says("line 9: parts[1] = 33");
}

/// The modules differ in what they say of their source, and the runs in their inputs.
fn an_old_trace_is_of_the_same_program_as_a_new_one() {
    let scratch = kept("noted.wavetrace");
    scratch.write("race.comp", std::fs::read(project("tests/kernels/noted.comp")).unwrap());
    scratch.run("record race.comp --wave-size 8 --groups 2 --buffer data=fill:32768:1 --buffer sums=fill:256:9 -o new.wavetrace");
    let differences = scratch.run("diff old.wavetrace new.wavetrace --json").exits(1).json();
    assert_eq!(differences["differences"][0]["class"], "inputs");
}

fn an_old_trace_keeps_what_it_lost() {
    kept("dropped-buffers.wavetrace")
        .run("replay old.wavetrace -x 'goto end' -x 'print parts[0]' -x 'group 2'")
        .exits(2)
        .says("[ 0, 1, 2, 3, 4, 5, 6, 7 ]")
        .says("the input data was dropped");
}

fn an_unknown_finding_wave_op_and_chunk_open() {
    let scratch = kept("noted.wavetrace");
    scratch.run("replay old.wavetrace -x 'save new.wavetrace'").exits(0);
    let mut file = unpacked(&scratch.read("new.wavetrace"));
    let mut replace = |old: &[u8], new: &[u8]| {
        let at = file.windows(old.len()).position(|bytes| bytes == old).unwrap();
        file[at..at + old.len()].copy_from_slice(new);
    };
    replace(b"\x69data-race", b"\x69later-bug");
    // Site kind 16, with op 99 in place of op 13.
    replace(b"\x83\x10\x0d\x6fsubgroupShuffle", b"\x83\x10\x18\x63\x6esubgroupJuggle");
    let chunk = [b"LATE".as_slice(), &[0; 13], &[2, 0, 0, 0], &[0; 8], b"hi"].concat();
    file.splice(12..12, chunk);
    scratch.write("later.wavetrace", sealed(&file));
    let ran = scratch
        .run("replay later.wavetrace -x 'info findings' -x 'until wave-op' -x 'info op' -x origin");
    ran.exits(0).says("error[later-bug] on line 10: thread 1 writes `last`").says("subgroupJuggle");
    assert_eq!(ran.stderr, "");
    scratch.run("export later.wavetrace --format svg --at 'until wave-op'").exits(0);
}
