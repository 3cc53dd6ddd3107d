//! The cursor over kept traces: how a step was reached never shows, and no input panics.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use trace_format::Trace;
use wavedbg_debugger::{Debugger, NoHost};
use wavedbg_progress::Progress;

const TRACES: [&str; 4] = ["gallery-4", "gallery-32", "gallery-128", "wrong-scan"];
const PANES: [&str; 8] =
    ["lanes", "locals", "op", "stack", "source", "timeline", "waves", "memory"];
const MOVES: [&str; 14] = [
    "step",
    "next",
    "stepi",
    "finish",
    "until wave-op",
    "until split",
    "until join",
    "until iteration",
    "reverse-step",
    "reverse-next",
    "reverse-until wave-op",
    "continue",
    "wave 1",
    "origin",
];
const WORDS: [&str; 36] = [
    "print",
    "break",
    "watch",
    "origin",
    "goto",
    "until",
    "info",
    "why",
    "lane",
    "thread",
    "if",
    "pair",
    "pairs",
    "results",
    "totals",
    "scan",
    "$lane",
    "[",
    "]",
    "(",
    ")",
    ".",
    "weights",
    "xy",
    "-",
    "/",
    "<<",
    "?",
    ":",
    ",",
    "0",
    "3",
    "4294967295",
    "1e40",
    "é",
    "uint",
];

fn open(name: &str) -> Debugger {
    let path = format!("{}/../../tests/traces/{name}.wavetrace", env!("CARGO_MANIFEST_DIR"));
    let trace = Trace::open(path.as_ref()).expect("a kept trace opens");
    Debugger::new(wavedbg_spirv::upgraded(trace), Box::new(NoHost))
}

fn run(debugger: &mut Debugger, line: &str) -> String {
    debugger
        .run(line, &Progress::default())
        .map_or_else(|error| error.to_string(), |answer| answer.text)
}

/// All that can be seen at the cursor.
fn state(debugger: &mut Debugger) -> Vec<String> {
    let mut texts = PANES.map(|pane| run(debugger, &format!("info {pane}"))).to_vec();
    let views = debugger.recording().memory_views();
    texts.extend(views.iter().map(|view| run(debugger, &format!("info memory {}", view.name))));
    texts
}

fn walked() -> impl Strategy<Value = (&'static str, Vec<&'static str>)> {
    (
        prop::sample::select(&TRACES[..]),
        prop::collection::vec(prop::sample::select(&MOVES[..]), 0..25),
    )
}

fn walk(name: &str, moves: &[&str]) -> Debugger {
    let mut debugger = open(name);
    moves.iter().for_each(|line| drop(run(&mut debugger, line)));
    debugger
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_step_and_its_reverse_return_to_the_same_state(
        (name, moves) in walked(),
        step in prop::sample::select(&["step", "stepi"][..]),
    ) {
        let mut debugger = walk(name, &moves);
        // Stepping by line starts from a line, and has somewhere to go.
        run(&mut debugger, "reverse-step");
        let (place, before) = (debugger.place(), state(&mut debugger));
        run(&mut debugger, step);
        prop_assert_ne!(debugger.place(), place);
        run(&mut debugger, &format!("reverse-{step}"));
        prop_assert_eq!((debugger.place(), state(&mut debugger)), (place, before));
    }

    #[test]
    fn a_seek_gives_the_same_state_as_stepping_there((name, moves) in walked()) {
        let mut stepped = walk(name, &moves);
        let place = stepped.place();
        let seeks = [format!("wave {}", place.wave), format!("goto {}", place.step), format!("lane {}", place.lane)];
        let mut sought = walk(name, &seeks.each_ref().map(String::as_str));
        prop_assert_eq!(state(&mut sought), state(&mut stepped));
    }

    #[test]
    fn any_command_gets_an_answer_and_keeps_the_cursor_on_a_step(
        lines in prop::collection::vec((0..10usize, prop::collection::vec(prop::sample::select(&WORDS[..]), 0..6)), 40),
    ) {
        let mut debugger = walk("gallery-4", &["until barrier"]);
        for (command, words) in lines {
            prop_assert!(!run(&mut debugger, &[&[WORDS[command]], &words[..]].concat().join(" ")).is_empty());
            prop_assert!(debugger.here().is_some());
        }
    }
}

/// Expressions at the barrier of the gallery's first wave, at four lanes.
#[track_caller]
fn check(expression: &str, expected: &str) {
    let mut debugger = walk("gallery-4", &["until barrier"]);
    let answer = run(&mut debugger, &format!("print {expression}"));
    assert_eq!(answer.strip_prefix(&format!("{expression} = ")).unwrap_or(&answer), expected);
}

#[test]
fn expressions_follow_the_rules_of_c() {
    check("lane * 2 + 1 << 1", "[ 2, 6, 10, 14 ]");
    check("lane - 1", "[ 4294967295, 0, 1, 2 ]");
    check("int(lane) - 2 >> 1", "[ -1, -1, 0, 0 ]");
    check("6 / lane", "[ undef, 6, 3, 2 ]");
    check("lane != 0 && 6 / lane == 3", "[ false, false, true, false ]");
    check("$lane < 2 ? 1.5 : lane", "[ 1.5, 1.5, 2.0, 3.0 ]");
    check("asuint(1.0) == 0x3f800000", "true in every lane");
}

#[test]
fn members_swizzles_and_indices_are_per_lane() {
    check("pair.key", "[ 0, 1, 2, 0 ]");
    check("pair.weights[lane % 2]", "[ 0.0, 0.5, 2.0, 0.5 ]");
    check("pair.weights.yx.y", "[ 0.0, 1.0, 2.0, 3.0 ]");
    check("pairs.y", "6 in every lane");
    check("totals[lane * 20]", "[ 4, 4, undef, undef ]");
}

#[test]
fn a_mistyped_expression_is_explained() {
    check("scna", "the shader has nothing named `scna`; did you mean `scan`?");
    check("x", "`x` is not in scope at this step; `info locals` lists what is");
    check("pair.kye", "Pair has no `kye`; its members are key, weights");
    check("totals[32]", "index 32 is out of bounds: there are 32 elements");
    check("(lane + ", "expected a value after `(lane +`");
    check("lane = 1", "a trace cannot be changed; compare with `==`");
    check(&"(".repeat(5000), "the expression has more than 200 parts");
}

#[test]
fn a_trace_carries_breakpoints_and_no_other_command() {
    let mut trace = open("gallery-4").recording().trace().clone();
    trace.annotations.breakpoints =
        ["goto end", "note hello", "break 22"].map(str::to_owned).to_vec();
    let mut debugger = Debugger::new(trace, Box::new(NoHost));
    assert_eq!(debugger.place(), open("gallery-4").place());
    assert_eq!(run(&mut debugger, "info notes"), "There are no notes.");
    assert_eq!(run(&mut debugger, "info breakpoints"), "1  break gallery.slang:22");
}
