//! The debugger, `list`, `export` and `diff` on a trace of many dispatches.
//!
//! In five dispatches of 256 threads: `keys[i] = 3i`; the even keys gain 1; `spare[i] = keys[255 - i] + 100`;
//! the even elements of `spare` gain 1; `other[i] = 3i`.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{Backend, Trace, TraceWriter};

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        list_and_info_name_every_dispatch,
        a_dispatch_is_entered_where_it_was_left,
        origin_passes_dispatches_that_left_the_value_alone,
        origin_shows_the_tree_across_dispatches_and_walks_it,
        a_buffer_goes_by_its_jobs_name_in_any_later_dispatch,
        origin_guesses_nothing_on_a_device,
        a_link_that_does_not_lead_backwards_ends_the_trail,
        continue_reaches_a_breakpoint_in_other_dispatches,
        until_finding_goes_on_to_later_dispatches,
        notes_and_breakpoints_survive_moves_and_a_save_over_the_open_file,
        export_gives_the_events_of_all_dispatches_or_of_one,
        diff_reports_the_first_pair_that_differs,
        diff_does_not_judge_what_an_allowed_difference_feeds,
    ]
}

const FILL: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    let tripled = id.x * 3u;
    out[id.x] = tripled;
}";

const BUMP: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(64)
fn bump(@builtin(global_invocation_id) id: vec3u) {
    if id.x % 2u == 0u {
        data[id.x] = data[id.x] + 1u;
    }
}";

const MIRROR: &str = "@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(64)
fn mirror(@builtin(global_invocation_id) id: vec3u) {
    let moved = src[255u - id.x];
    dst[id.x] = moved + 100u;
}";

/// A shader's file, and the buffer that is bound to each of its names.
type Stage = (&'static str, &'static [(&'static str, &'static str)]);

const STAGES: [Stage; 5] = [
    ("fill.wgsl", &[("out", "keys")]),
    ("bump.wgsl", &[("data", "keys")]),
    ("mirror.wgsl", &[("src", "keys"), ("dst", "spare")]),
    ("bump.wgsl", &[("data", "spare")]),
    ("fill.wgsl", &[("out", "other")]),
];

/// Runs the stages one by one, each on what the earlier ones left.
fn record(scratch: &Scratch, stages: &[Stage]) -> Vec<Trace> {
    let mut writers = BTreeMap::new();
    let record = |(number, (shader, bindings)): (u32, &Stage)| {
        let mut line = format!("record {shader} --groups 4 -o stage.wavetrace");
        for (name, buffer) in *bindings {
            let is_written = writers.contains_key(buffer);
            let contents =
                if is_written { format!("@{buffer}.bin") } else { "zeros:256".to_owned() };
            line += &format!(" --buffer {name}={contents}");
        }
        scratch.run(&line).exits(0);
        let mut trace = Trace::open(&scratch.path("stage.wavetrace")).expect("it was just written");
        for (id, output) in trace.execution.outputs.iter() {
            let buffer = &mut trace.dispatch.buffers[id];
            let (_, name) =
                bindings.iter().find(|(own, _)| *own == buffer.name).expect("it is bound");
            (buffer.name, buffer.written_by) = ((*name).to_owned(), writers.get(name).copied());
            if let Some(contents) = output.as_ref().and_then(|output| output.contents.as_ref()) {
                scratch.write(&format!("{name}.bin"), &**contents);
                writers.insert(*name, (number, id));
            }
        }
        trace
    };
    (0..).zip(stages).map(record).collect()
}

fn write(scratch: &Scratch, name: &str, traces: &[Trace]) {
    let mut writer = TraceWriter::new(Vec::new()).expect("memory takes any bytes");
    traces.iter().for_each(|trace| writer.add(trace).expect("the trace is valid"));
    scratch.write(name, writer.finish(0).expect("memory takes any bytes").0);
}

/// A folder with the shaders and `t.wavetrace`, and the dispatches of that file.
fn chain() -> (Scratch, Vec<Trace>) {
    let scratch = Scratch::with("fill.wgsl", FILL);
    scratch.write("bump.wgsl", BUMP);
    scratch.write("mirror.wgsl", MIRROR);
    let traces = record(&scratch, &STAGES);
    write(&scratch, "t.wavetrace", &traces);
    (scratch, traces)
}

/// The answers to commands that are separated by `;`.
#[track_caller]
fn answers(scratch: &Scratch, commands: &str) -> Vec<Value> {
    let words: String = commands.split("; ").map(|line| format!(" -x '{line}'")).collect();
    scratch.run(&format!("replay t.wavetrace --json{words}")).exits(0).json_lines()
}

/// The dispatch, the workgroup's X and the line.
fn at(place: &Value) -> Value {
    json!([place["dispatch"], place["group"][0], place["line"]])
}

fn list_and_info_name_every_dispatch() {
    let (scratch, _) = chain();
    let list = scratch.run("list t.wavetrace --json").exits(0).json();
    let keys = [
        "number",
        "shader",
        "entry",
        "groups",
        "group_size",
        "wave_size",
        "uses_waves",
        "captured",
    ];
    assert_eq!(
        json!(keys.map(|key| &list["dispatches"][2][key])),
        json!([2, "mirror.wgsl", "mirror", [4, 1, 1], [64, 1, 1], 32, false, true])
    );
    let info = &answers(&scratch, "dispatch 3; info dispatches")[1];
    assert_eq!((&info["dispatches"], &info["current"]), (&list["dispatches"], &json!(3)));
    assert_eq!(scratch.run("list t.wavetrace").exits(0).stdout.lines().count(), 6);
    scratch.run("replay t.wavetrace --dispatch 5").exits(2).says("there is no dispatch 5");
    scratch.run("replay t.wavetrace -x 'dispatch 5'").exits(2).says("the trace has 5");
}

fn a_dispatch_is_entered_where_it_was_left() {
    let (scratch, mut traces) = chain();
    traces[4].execution.groups.clear();
    write(&scratch, "t.wavetrace", &traces);
    let all = answers(
        &scratch,
        "group 2; until 5; dispatch 1; dispatch 2; dispatch 3; dispatch 4; dispatch 0",
    );
    assert_eq!((&all[5]["dispatch"], &all[5]["group"]), (&json!(4), &json!([0, 0, 0])));
    assert_eq!(at(&all[6]), json!([0, 2, 5]));
    let opened = scratch.run("replay t.wavetrace --dispatch 4 --json -x 'until 5'").exits(0).json();
    assert_eq!(at(&opened), json!([4, 0, 5]));
}

fn origin_passes_dispatches_that_left_the_value_alone() {
    let (scratch, _) = chain();
    let all = answers(
        &scratch,
        "dispatch 3; origin data[201]; dispatch 1; origin keys[201]; origin back",
    );
    assert_eq!((at(&all[1]), &all[1]["lane"]), (json!([2, 3, 6]), &json!(201 % 32)));
    assert_eq!(at(&all[3]), json!([0, 3, 5]));
    assert!(all[3]["text"].as_str().is_some_and(|text| text.contains("store out[201] = 603")));
    assert_eq!(all[4]["dispatch"], 1);
}

fn origin_shows_the_tree_across_dispatches_and_walks_it() {
    let (scratch, _) = chain();
    // spare[17] is keys[238] + 100, and keys[238] was bumped.
    let all = answers(&scratch, &format!("dispatch 4; origin spare[17]{}", "; origin".repeat(9)));
    assert_eq!(at(&all[1]), json!([2, 0, 6]));
    let sources: Vec<_> = all[1]["sources"].as_array().into_iter().flatten().map(at).collect();
    let walk: Vec<_> = all.iter().map(at).collect();
    for store in [json!([1, 3, 5]), json!([0, 3, 5]), json!([0, 3, 4])] {
        assert!(sources.contains(&store) && walk.contains(&store), "{store}: {sources:?} {walk:?}");
    }
    let text = all[1]["text"].as_str().unwrap_or_default();
    assert!(
        text.contains("dispatch 0 (fill.wgsl), line 5, workgroup 3,0,0, wave 1, lane 14"),
        "{text}"
    );
}

fn a_buffer_goes_by_its_jobs_name_in_any_later_dispatch() {
    let (scratch, _) = chain();
    let all =
        answers(&scratch, "dispatch 4; goto end; print spare[17]; print keys[$lane] + other[1]");
    assert_eq!(all[2]["values"][0], 238 * 3 + 1 + 100);
    let sums: Vec<_> = (0..32).map(|lane| lane * 3 + (lane + 1) % 2 + 3).collect();
    assert_eq!(all[3]["values"], json!(sums));
    scratch
        .run("replay t.wavetrace -x 'print spare[0]'")
        .exits(2)
        .says("the first that does is dispatch 2");
}

fn origin_guesses_nothing_on_a_device() {
    let (scratch, mut traces) = chain();
    for trace in &mut traces {
        trace.execution.backend =
            Backend::Vulkan { device: "a GPU".to_owned(), driver: String::new() };
    }
    write(&scratch, "t.wavetrace", &traces);
    assert_eq!(at(&answers(&scratch, "dispatch 2; origin keys[2]")[1]), json!([1, 0, 5]));
    // Dispatch 1 left this key as it was, but a workgroup that is not recorded may have stored it.
    let ran = scratch.run("replay t.wavetrace --dispatch 2 -x 'origin keys[201]'");
    ran.exits(2).says("no recorded workgroup of dispatch 1 stored that value").says("a GPU");
}

fn a_link_that_does_not_lead_backwards_ends_the_trail() {
    let (scratch, mut traces) = chain();
    let (id, _) = traces[1].dispatch.buffers.iter().next().expect("it has a buffer");
    for link in [(1, id), (0, trace_format::BufferId(9))] {
        traces[1].dispatch.buffers[id].written_by = Some(link);
        write(&scratch, "t.wavetrace", &traces);
        scratch
            .run("replay t.wavetrace --dispatch 1 -x 'origin keys[1]'")
            .exits(0)
            .says("cannot tell");
    }
}

fn continue_reaches_a_breakpoint_in_other_dispatches() {
    let (scratch, _) = chain();
    let all = answers(
        &scratch,
        "group 1; break bump.wgsl:5; continue; continue; continue; reverse-continue 2",
    );
    assert_eq!(
        [at(&all[2]), at(&all[3]), at(&all[5])],
        [1, 3, 1].map(|number| json!([number, 1, 5]))
    );
    assert_eq!(
        (&all[4]["dispatch"], &all[4]["reason"]),
        (&json!(3), &json!("The wave ends here."))
    );
    assert_eq!(answers(&scratch, "continue; continue")[1]["dispatch"], 0);
    assert_eq!(
        at(&answers(&scratch, "break mirror.wgsl:6 if moved == 765; continue")[1]),
        json!([2, 0, 6])
    );
}

fn until_finding_goes_on_to_later_dispatches() {
    let (scratch, _) = chain();
    scratch.write("race.wgsl", FILL.replace("out[id.x]", "out[0]"));
    let traces = record(&scratch, &[STAGES[0], STAGES[1], ("race.wgsl", &[("out", "other")])]);
    write(&scratch, "t.wavetrace", &traces);
    let all = answers(&scratch, "info findings; until finding; info findings");
    assert_eq!(all[0]["other_dispatches"], json!([2]));
    assert_eq!((&all[1]["dispatch"], &all[1]["code"]), (&json!(2), &json!("data-race")));
    assert_eq!(all[2]["findings"][0]["dispatch"], 2);
}

fn notes_and_breakpoints_survive_moves_and_a_save_over_the_open_file() {
    let (scratch, _) = chain();
    let first = "group 2; until 5; note first; break 4; dispatch 1; dispatch 2; until 6; note second; \
                 break 6; dispatch 4; dispatch 3; until 5; save t.wavetrace; dispatch 0; info notes";
    let notes = answers(&scratch, first).pop().expect("there is an answer")["notes"].take();
    assert_eq!([at(&notes[0]), at(&notes[1])], [json!([0, 2, 5]), json!([2, 0, 6])]);
    let all = answers(&scratch, "dispatch; info notes; info breakpoints; continue; dispatch 0");
    assert_eq!((at(&all[0]), &all[1]["notes"]), (json!([3, 0, 5]), &notes));
    assert_eq!(all[2]["breakpoints"][1]["command"], "break mirror.wgsl:6");
    assert_eq!([at(&all[3]), at(&all[4])], [json!([4, 0, 4]), json!([0, 2, 5])]);
}

fn export_gives_the_events_of_all_dispatches_or_of_one() {
    let (scratch, _) = chain();
    let all = scratch.run("export t.wavetrace").exits(0).json_lines();
    let mut numbers: Vec<_> = all.iter().map(|event| &event["dispatch"]).collect();
    numbers.dedup();
    assert_eq!(json!(numbers), json!([0, 1, 2, 3, 4]));
    let third: Vec<_> = all.iter().filter(|event| event["dispatch"] == 2).cloned().collect();
    assert_eq!(scratch.run("export t.wavetrace --dispatch 2").exits(0).json_lines(), third);
    scratch.run("export t.wavetrace --format svg --dispatch 2").exits(0).says("Dispatches");
}

fn diff_reports_the_first_pair_that_differs() {
    let (scratch, traces) = chain();
    assert_eq!(scratch.run("diff t.wavetrace t.wavetrace --json").exits(0).json()["same"], true);
    for count in [1, 4] {
        write(&scratch, "short.wavetrace", &traces[..count]);
        let report =
            scratch.run("diff t.wavetrace short.wavetrace --forbidden-only --json").exits(1).json();
        assert_eq!((&report["same"], &report["dispatches"]), (&json!(false), &json!([5, count])));
    }
    scratch.write("mirror.wgsl", MIRROR.replace("100u", "101u"));
    write(&scratch, "u.wavetrace", &record(&scratch, &STAGES));
    let difference =
        &scratch.run("diff t.wavetrace u.wavetrace --json").exits(1).json()["difference"];
    assert_eq!(at(difference), json!([2, 0, 6]));
    scratch.run("diff t.wavetrace u.wavetrace --dispatch 4").exits(0);
    scratch.run("diff t.wavetrace u.wavetrace --dispatch 3").exits(1).says("different inputs");
}

fn diff_does_not_judge_what_an_allowed_difference_feeds() {
    let (scratch, _) = chain();
    let sized =
        FILL.replace("vec3u)", "vec3u, @builtin(subgroup_size) size: u32)").replace("3u;", "size;");
    scratch.write("sized.wgsl", sized);
    for (name, first) in [("t", "sized.wgsl --wave-size 8"), ("u", "sized.wgsl --wave-size 16")] {
        let traces = record(&scratch, &[(first, STAGES[0].1), STAGES[1]]);
        write(&scratch, &format!("{name}.wavetrace"), &traces);
    }
    scratch.run("diff t.wavetrace u.wavetrace").exits(1).says("dispatch 0").says("wave-size");
    let ran = scratch.run("diff t.wavetrace u.wavetrace --forbidden-only");
    ran.exits(2).says("nothing can be judged, in dispatch 1");
}
