//! The debugger's questions about callers, races and addresses, and its functions.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        a_caller_has_its_own_variables_at_the_same_moment: Slangc,
        other_goes_between_the_two_accesses_of_a_race,
        the_origin_of_an_address_is_its_index,
        functions_reductions_and_slices_give_what_is_worked_out_by_hand,
        print_numbers_its_lanes,
    ]
}

fn answers(name: &str, shader: &str, options: &str, commands: &[&str]) -> Vec<Value> {
    let script: String = commands.iter().map(|command| format!(" -x '{command}'")).collect();
    Scratch::with(name, shader).run(&format!("run {name} {options} --json{script}")).json_lines()
}

fn a_caller_has_its_own_variables_at_the_same_moment() {
    let shader = "RWStructuredBuffer<uint> Out;
        uint inner(uint x) {
            return x + 1; }
        uint outer(uint x) {
            return inner(x * 10); }
        [numthreads(4, 1, 1)] void main(uint t : SV_GroupIndex) {
            uint x = t + 1;
            Out[t] = outer(x * 2); }";
    let commands =
        ["break 3", "continue", "p x", "up", "p x", "frame 2", "p x", "down 2", "p x", "up 3"];
    let all = answers("a.slang", shader, "--wave-size 4", &commands);
    let values = [2, 4, 6, 8].map(|at| all[at]["values"].clone());
    assert_eq!(
        json!(values),
        json!([[20, 40, 60, 80], [2, 4, 6, 8], [1, 2, 3, 4], [20, 40, 60, 80]])
    );
    assert_eq!(
        (&all[3]["function"], &all[3]["line"], &all[3]["step"]),
        (&json!("outer"), &json!(5), &all[1]["step"])
    );
    assert_eq!(all[9]["error"], "the frames are numbered 0 to 2");
}

/// Thread 5 of the dispatch gets the slot of thread 2.
const SCATTER: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(#{SIZE}) fn main(@builtin(global_invocation_id) id: vec3u) {
        let value = id.x + 100u;
        let slot = select(id.x, 2u, id.x == 5u);
        out[slot] = value;
    }";

fn other_goes_between_the_two_accesses_of_a_race() {
    let shapes = [
        ("-D SIZE=8 --wave-size 8", [0, 0, 5]),
        ("-D SIZE=8 --wave-size 4", [0, 1, 1]),
        ("-D SIZE=4 --groups 2", [1, 0, 1]),
    ];
    for (options, fifth) in shapes {
        let all = answers("a.wgsl", SCATTER, options, &["finding 1", "other", "other", "other"]);
        let who = |at: usize| {
            json!([all[at]["group"][0], all[at]["wave"], all[at]["lane"], all[at]["line"]])
        };
        let [second, fifth] = [json!([0, 0, 2, 5]), json!([fifth[0], fifth[1], fifth[2], 5])];
        assert_eq!([who(1), who(2), who(3)], [second.clone(), fifth, second], "{options}");
    }
    let all = answers("a.wgsl", SCATTER, "-D SIZE=4", &["other"]);
    assert!(all[0]["error"].as_str().is_some_and(|text| text.contains("no race")));
}

fn the_origin_of_an_address_is_its_index() {
    let all = answers(
        "a.wgsl",
        SCATTER,
        "-D SIZE=8",
        &["finding 1", "origin &", "origin &out[7]", "origin out[7]"],
    );
    assert_eq!([&all[1]["line"], &all[2]["line"], &all[2]["lane"], &all[3]["line"]], [4, 4, 7, 5]);
    assert!(!all[2]["text"].as_str().expect("it has text").contains("value"));
}

fn functions_reductions_and_slices_give_what_is_worked_out_by_hand() {
    let shader = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {
            let v = vec2f(3.0, 4.0) * f32(t);
            if t != 1u {
                out[t] = u32(v.x);
            }
        }";
    let all = |value: Value| json!([value, value, value, value]);
    let cases = [
        ("length(v)", json!([0.0, 5.0, 10.0, 15.0])),
        ("sqrt(t * t) + pow(2, t)", json!([1.0, 3.0, 6.0, 11.0])),
        ("clamp(t, 1, 2)", json!([1, 1, 2, 2])),
        ("lerp(10, 20, t / 4.0)", json!([10.0, 12.5, 15.0, 17.5])),
        ("round(t - 0.5)", json!([-0.0, 0.0, 2.0, 2.0])),
        ("firstbithigh(t)", json!([-1, 0, 1, 1])),
        ("sign(int(t) - 1)", json!([-1, 0, 1, 1])),
        ("sum(t + 1)", all(json!(8))),
        ("WaveActiveMax(v.y)", all(json!(12.0))),
        ("prefix(t + 1)", json!([0, null, 1, 4])),
        ("ballot(t > 0)", all(json!(0b1100))),
        ("count(t < 3) * 10 + any(t == 1)", all(json!(20))),
        ("shuffle(t, t + 1)", json!([1, 2, 3, null])),
        ("out[5..8]", all(json!([5, 6, 7]))),
        ("out[1:3] * 2", all(json!([2, 4]))),
    ];
    let prints = cases.iter().map(|(text, _)| format!("print {text}")).collect::<Vec<_>>();
    let commands: Vec<_> =
        ["until 5"].into_iter().chain(prints.iter().map(String::as_str)).collect();
    let answers = answers("a.wgsl", shader, "--wave-size 4 --buffer out=iota:8", &commands);
    for (at, (text, expected)) in cases.iter().enumerate() {
        assert_eq!(&answers[at + 1]["values"], expected, "{text}");
    }
}

fn print_numbers_its_lanes() {
    let all = answers("a.wgsl", SCATTER, "-D SIZE=12", &["print $lane * 5"]);
    let expected = "$lane * 5 = [ 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55 ]\n         lane 0             4               8";
    assert_eq!(all[0]["text"], expected);
}
