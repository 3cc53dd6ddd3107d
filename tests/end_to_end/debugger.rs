//! Debugger commands through `-x`, on shaders whose lane values can be worked out by hand.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        origin_follows_the_element_that_was_read: Slangc,
        lanes_that_left_the_loop_do_not_join_the_sum: Slangc,
        why_names_the_loop_condition: Slangc,
        why_names_a_branch_a_break_a_continue_and_a_return: Slangc,
        next_steps_over_calls_and_step_goes_in: Slangc,
        a_condition_selects_the_first_lane_that_meets_it: Slangc,
        a_watchpoint_stops_at_each_change_in_both_directions: Slangc,
        a_watch_on_memory_passes_stores_that_change_nothing: Slangc,
        the_left_side_of_a_condition_guards_an_index: Slangc,
        follow_skips_what_the_lane_does_not_run: Slangc,
        an_array_holds_each_lanes_own_writes: Slangc,
        origin_leads_through_groupshared_memory_and_another_wave,
        origin_records_the_workgroup_that_wrote_an_output,
        a_thread_of_another_workgroup_is_recorded_on_demand,
        memory_that_another_workgroup_may_have_written_is_not_guessed,
        origin_visits_each_assignment_to_a_slang_variable: Slangc,
        finish_stops_once_the_out_arguments_are_back: Slangc,
        half_a_condition_is_not_quoted_as_the_whole: Slangc,
        a_wgsl_variable_gets_its_value_where_it_is_declared,
        a_module_without_lines_steps_by_event: Slangc,
        a_script_may_have_a_byte_order_mark_and_comments,
        a_mistyped_command_is_explained_and_exits_2,
    ]
}

fn options(commands: &str) -> String {
    commands.split("; ").map(|command| format!(" -x '{command}'")).collect()
}

/// Runs the commands on four lanes. The body starts on line 5, and `helper` is on line 2.
fn debug(body: &str, flags: &str, commands: &str) -> Ran {
    let source = format!(
        "RWStructuredBuffer<uint> result;\nuint helper(uint x) {{ return x + 1; }}\n\
         [MaximallyReconverges] [numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {{\n\
         uint n = 0;\n{body}\nresult[lane] = n;\n}}\n"
    );
    Scratch::with("a.slang", source)
        .run(&format!("run a.slang --wave-size 4 {flags}{}", options(commands)))
}

/// Asserts that the last answer ends with the expected text.
#[track_caller]
fn check(body: &str, commands: &str, expected: &str) {
    let ran = debug(body, "--json", commands);
    let last = ran.exits(0).json_lines().pop().expect("there is an answer");
    let text = last["text"].as_str().expect("an answer has a text");
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

/// One key of every answer.
fn column(ran: &Ran, key: &str) -> Value {
    ran.json_lines().iter().map(|answer| answer[key].clone()).collect()
}

const UNEVEN_LOOP: &str = "for (uint i = 0; i < lane; i++)\nn = WaveActiveSum(1u);";

fn lanes_that_left_the_loop_do_not_join_the_sum() {
    check(UNEVEN_LOOP, "break 7; continue; print n", "n = [ 0, 3, 2, 1 ]");
    let ran = debug(UNEVEN_LOOP, "--json", "until wave-op; until wave-op; until wave-op; print n");
    assert_eq!(column(&ran, "mask"), json!(["0xe", "0xc", "0x8", "0x8"]));
    assert_eq!(column(&ran, "values")[3], json!([0, 3, 2, 2]));
}

fn why_names_the_loop_condition() {
    let commands = "break 6; continue; continue; why 1";
    check(
        UNEVEN_LOOP,
        commands,
        "condition on line 5, in turn 2: `i < lane` was false. It rejoins at line 7",
    );
    check(UNEVEN_LOOP, "break 6; continue; why 1", "Lane 1 is active here.");
}

fn why_names_a_branch_a_break_a_continue_and_a_return() {
    let branch = "if (lane < 2)\nn = 1;\nelse\nn = 2;";
    check(
        branch,
        "until 6; why 3",
        "branch on line 5: `lane < 2` was false. It waits its turn at line 8",
    );
    check(branch, "until 8; why 0", "branch on line 5: `lane < 2` was true. It rejoins at line 9");
    let exits = "for (uint i = 0; i < 2; i++) {\nif (lane == 0)\nbreak;\nif (lane == 1)\ncontinue;\nif (lane == 2)\nreturn;\nn++;\n}";
    check(
        exits,
        "until 12; why 0",
        "left the loop by the break on line 7, in turn 1: on line 6, `lane == 0` was true",
    );
    check(exits, "until 12; why 1", "by the continue on line 9: on line 8, `lane == 1` was true");
    check(exits, "until 12; why 2", "ended at line 11: on line 10, `lane == 2` was true.");
}

fn next_steps_over_calls_and_step_goes_in() {
    let body = "n = helper(lane);\nn = WaveReadLaneAt(n, 0);";
    let ran = debug(body, "--json", "until 5; next; reverse-next; step; finish; step; step");
    assert_eq!(column(&ran, "line"), json!([5, 6, 5, 2, 5, 6, 7]));
    check(body, "break helper; continue; print x", "x = [ 0, 1, 2, 3 ]");
}

fn a_condition_selects_the_first_lane_that_meets_it() {
    let ran = debug(UNEVEN_LOOP, "--json", "break 6 if i == 1 && lane > 0; continue");
    let stop = &ran.json_lines()[1];
    assert_eq!((&stop["lane"], &stop["mask"]), (&json!(2), &json!("0xc")));
}

/// Lane 2 stores 0, 2, 4 and so on, so it passes 50 in turn 26.
fn a_watch_on_memory_passes_stores_that_change_nothing() {
    let body = "for (uint i = 0; i < 40; i++)\nresult[lane] = i * lane;\nn = result[lane];";
    for commands in ["continue", "continue; goto end; reverse-continue"] {
        check(body, &format!("watch result[2] > 50; {commands}; print i"), "i = 26 in every lane");
    }
    check(body, "break 6 if result[lane] == 50; continue; print i", "i = 26 in every lane");
}

fn the_left_side_of_a_condition_guards_an_index() {
    let guarded = "print 1 > 2 && result[99999] == 1";
    check(UNEVEN_LOOP, guarded, "= false in every lane");
    debug(UNEVEN_LOOP, "", "print 2 > 1 && result[99999] == 1").exits(2).says("out of bounds");
}

fn a_watchpoint_stops_at_each_change_in_both_directions() {
    check(
        UNEVEN_LOOP,
        "next; watch n; continue; continue",
        "n changed in lanes 2, 3; in lane 2 from 3 to 2.",
    );
    check(
        UNEVEN_LOOP,
        "goto end; watch n; reverse-continue",
        "n changed in lane 3; in lane 3 from 2 to 1.",
    );
    check(UNEVEN_LOOP, "watch result[1]; continue", "from 0 to 3.");
}

fn follow_skips_what_the_lane_does_not_run() {
    let ran = debug(
        "if (lane < 2)\nn = 1;\nelse\nn = 2;",
        "--json",
        "lane 3; follow on; next; next; next",
    );
    assert_eq!(column(&ran, "line"), json!([null, null, 5, 8, 9]));
}

fn an_array_holds_each_lanes_own_writes() {
    let body = "uint a[3];\na[lane % 2] = 7;\na[1] = lane;\nn = a[1];";
    check(
        body,
        "until 8; print a",
        "a[0] = [ 7, -, 7, - ]\na[1] = [ 0, 1, 2, 3 ]\na[2] = [ -, -, -, - ]",
    );
    check(body, "until 8; origin a[0]", "line 6, wave 0, lane 0: a[0] = 7");
}

fn origin_leads_through_groupshared_memory_and_another_wave() {
    let trace = project("tests/traces/wrong-scan.wavetrace");
    let commands = options("origin sums[32]; origin; origin; origin; origin; origin; origin back");
    let ran = Scratch::new().run(&format!("replay '{trace}' --json{commands}"));
    assert_eq!(column(&ran, "line"), json!([23, 22, 22, 17, 15, 15, 15]));
    assert_eq!(column(&ran, "wave"), json!([1, 1, 1, 0, 0, 0, 0]));
    assert_eq!(column(&ran, "lane"), json!([0, 0, 0, 31, 31, 31, 31]));
}

/// Eight workgroups of four threads, each of which triples its own element.
pub const TRIPLE: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    let old = data[id.x];
    data[id.x] = old * 3;
}";

fn triple(commands: &str) -> Vec<Value> {
    let line = format!("run a.wgsl --groups 8 --buffer data=iota:32 --json{}", options(commands));
    Scratch::with("a.wgsl", TRIPLE).run(&line).exits(0).json_lines()
}

fn origin_records_the_workgroup_that_wrote_an_output() {
    let store = &triple("origin data[22]")[0];
    assert_eq!(
        (&store["group"], &store["lane"], &store["line"]),
        (&json!([5, 0, 0]), &json!(2), &json!(4))
    );
}

fn a_thread_of_another_workgroup_is_recorded_on_demand() {
    let answers = triple("until 4; thread 29; print old");
    assert_eq!((&answers[1]["group"], &answers[1]["lane"]), (&json!([7, 0, 0]), &json!(1)));
    assert_eq!(
        answers[2]["values"].as_array().map(|values| &values[..5]),
        Some(&[json!(28), json!(29), json!(30), json!(31), json!(null)][..])
    );
}

fn memory_that_another_workgroup_may_have_written_is_not_guessed() {
    let answers =
        triple("group 3; until 4; print data[5]; print data[13]; goto end; print data[5]");
    assert_eq!(
        [2, 3, 5].map(|answer| answers[answer]["values"][0].clone()),
        [json!(null), json!(13), json!(15)]
    );
}

fn origin_visits_each_assignment_to_a_slang_variable() {
    let body = "n = lane * 3;\nif (lane > 0)\nn += 10;\nif (lane > 1)\nn += 5;";
    let ran = debug(body, "--json", "origin result[2]");
    let sources = &ran.json_lines()[0]["sources"];
    let texts = [0, 1, 2].map(|index| &sources[index]["text"]);
    assert_eq!(json!(texts), json!(["line 9: n = 21", "line 7: n = 16", "line 5: n = 6"]));
}

fn finish_stops_once_the_out_arguments_are_back() {
    let source = "RWStructuredBuffer<uint> result;\nvoid twice(inout uint x) {\nx *= 2;\n}\n\
        [numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {\n\
        uint n = lane;\ntwice(n);\nresult[lane] = n;\n}";
    let line = format!("run a.slang{}", options("break twice; continue; finish; print n"));
    Scratch::with("a.slang", source).run(&line).says("n = [ 0, 2, 4, 6 ]");
}

fn half_a_condition_is_not_quoted_as_the_whole() {
    let body = "if (lane > 0 && helper(lane) > 3)\nn = 1;";
    check(body, "until split", "the condition holds in lanes 1-3");
    check(body, "until split; until split", "helper(lane) > 3 holds in lane 3");
}

fn a_wgsl_variable_gets_its_value_where_it_is_declared() {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(1) fn main(@builtin(local_invocation_index) thread: u32) {
            var sum: i32;
            var factors = vec2(2, 3);
            for (var i = 1; i < 3; i++) {
                sum += i * factors.x;
            }
            if thread == 0u {
                for (var i = 5; i < 6; i++) { sum += i * factors.y; }
            }
            out[0] = sum;
        }";
    let commands = options("print thread; until 6; print i; goto end; print out[0]");
    let ran = Scratch::with("a.wgsl", source).run(&format!("run a.wgsl --json{commands}"));
    let answers = ran.exits(0).json_lines();
    assert_eq!(answers[0]["line"], 3);
    assert_eq!(json!([&answers[2]["values"][0], &answers[4]["values"][0]]), json!([1, 21]));
}

fn a_module_without_lines_steps_by_event() {
    let ran = debug(UNEVEN_LOOP, "--build plain", "step; until wave-op; info spirv; why 0");
    ran.exits(0).says("OpGroupNonUniformIAdd").says("Lane 0 left the loop");
}

fn a_script_may_have_a_byte_order_mark_and_comments() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.write(
        "my script",
        "\u{feff}# the load\r\nuntil 4\r\n\r\n\tprint/x old + 15\r\nquit\r\nnonsense\r\n",
    );
    let ran = scratch.run("run a.wgsl --buffer data=iota:4 --script 'my script'");
    ran.exits(0).says("old + 15 = [ 0xf, 0x10, 0x11, 0x12 ]");
}

fn a_mistyped_command_is_explained_and_exits_2() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("run a.wgsl -x contniue").exits(2).says("did you mean `continue`?");
    scratch.run("run a.wgsl -x 'until lunch'").exits(2).says("one of wave-op, split, join");
    scratch.run("run a.wgsl -x 'group 1'").exits(2).says("the dispatch has 1,1,1 workgroups");
    let ran = scratch.run("run a.wgsl --json -x 'break 99'");
    assert_eq!(ran.exits(2).json()["error"], "there is no code at or after line 99");
}

fn origin_follows_the_element_that_was_read() {
    let source = "RWStructuredBuffer<uint> Out;
        [shader(\"compute\"), numthreads(4, 1, 1)] void main(uint t : SV_GroupIndex) {
            uint a[4];
            for (uint i = 0; i < 4; i++) {
                uint v = 100 * (i + 1) + t;
                a[i] = v;
            }
            for (uint i = 0; i < 4; i++)
                a[i] += 5;
            Out[t] = a[0];
        }";
    let answer =
        Scratch::with("a.slang", source).run("run a.slang --json -x 'origin Out[0]'").json();
    let texts: Vec<_> = answer["sources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["text"].as_str().unwrap())
        .collect();
    assert_eq!(
        texts,
        ["line 9: a[0] = 105", "line 6: a[0] = 100", "line 5: v = 100", "line 4: i = 0"]
    );
}
