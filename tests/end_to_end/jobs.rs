//! Job files: many dispatches over buffers that live across them.

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{BufferId, TraceFile};

use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        buffers_live_across_dispatches,
        a_job_runs_on_a_device: Vulkan,
        the_command_line_wins,
        a_file_with_no_dispatch_table_is_one_dispatch,
        paths_count_from_the_file_however_it_was_saved,
        a_dispatch_refills_expects_and_saves,
        a_buffer_that_the_job_does_not_name_lives_on_too,
        two_names_for_one_buffer_race,
        a_name_picks_among_the_variables_of_one_binding: Glslang,
        mistakes_are_named_with_their_line,
        a_job_file_starts_no_program,
        an_undefined_value_stays_undefined,
        check_names_the_dispatch_that_depends_on_the_wave_size,
        a_dispatch_that_requires_a_size_keeps_it,
        test_takes_job_files_and_passes_over_other_toml,
        an_unfinished_dispatch_ends_the_job,
        a_trace_holds_every_dispatch_and_its_writers,
        a_long_command_line_is_shown_once,
        the_sample_sorts_what_an_independent_sort_does: Slangc,
        the_sample_sorts_on_a_device: Slangc + Vulkan,
        origin_leads_from_a_wrong_key_to_a_mistake_in_the_first_pass: Slangc,
    ]
}

const SHADER: &str = "\
struct Params { step: u32, scale: u32 }
@group(0) @binding(0) var<storage, read_write> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> sink: array<u32>;
@group(0) @binding(2) var<uniform> params: Params;
@compute @workgroup_size(4) fn add(@builtin(global_invocation_id) id: vec3u) {
    sink[id.x] = source[id.x] + params.step;
}
@compute @workgroup_size(4) fn times(@builtin(global_invocation_id) id: vec3u) {
    sink[id.x] = source[id.x] * params.scale;
}
@compute @workgroup_size(4) fn mirror(@builtin(global_invocation_id) id: vec3u) {
    sink[id.x] = source[3 - id.x];
}
@compute @workgroup_size(16) fn total(@builtin(local_invocation_index) i: u32) {
    let sum = subgroupAdd(source[i % 4]);
    if i < 4 { sink[i] = sum; }
}
@compute @workgroup_size(4) fn stray(@builtin(local_invocation_index) i: u32) {
    sink[i] = subgroupShuffle(source[i], i + 1);
}
@compute @workgroup_size(4) fn spin(@builtin(local_invocation_index) i: u32) {
    while source[0] != 99 { sink[i] += 1; }
}
";

const TOP: &str = r#"shader = "k.wgsl"
set = { step = 1, scale = 10 }
[buffers]
a = [1, 2, 3, 4]
b = "zeros:4"
"#;

/// A dispatch from one buffer to another.
fn dispatch(entry: &str, from: &str, to: &str) -> String {
    format!(
        "[[dispatch]]\nentry = \"{entry}\"\nbind = {{ source = \"{from}\", sink = \"{to}\" }}\n"
    )
}

/// `(a + 1) * 10 + 5`, which ends in `b`.
fn chain() -> String {
    let steps = [dispatch("add", "a", "b"), dispatch("times", "b", "a"), dispatch("add", "a", "b")];
    format!("{TOP}{}set = {{ step = 5 }}\n", steps.concat())
}

fn job(text: &str) -> Scratch {
    let scratch = Scratch::with("k.wgsl", SHADER);
    scratch.write("job.toml", text);
    scratch
}

fn buffers(scratch: &Scratch, options: &str) -> Value {
    scratch.run(&format!("run job.toml --json {options}")).exits(0).json()["buffers"].take()
}

fn buffers_live_across_dispatches() {
    let scratch = job(&chain());
    assert_eq!(buffers(&scratch, ""), json!({"a": [20, 30, 40, 50], "b": [25, 35, 45, 55]}));
    assert_eq!(buffers(&scratch, "--dispatch 0"), json!({"a": [1, 2, 3, 4], "b": [2, 3, 4, 5]}));
    scratch.run("run job.toml --expect b=25,35,45,55").exits(0).says("3 dispatches").says("pass:");
    scratch.run("run job.toml --dispatch 3").exits(2).says("there is no dispatch 3; the job has 3");
    scratch
        .run("run job.toml --expect b=25,35,46")
        .exits(1)
        .says("b[2] is 45, expected 46")
        .says("in dispatch 2, sink[2] was stored at k.wgsl:6")
        .says("--dispatch 2 --at 'origin sink[2]'");
}

fn a_job_runs_on_a_device() {
    let scratch = job(&format!("backend = \"vulkan\"\n{}", chain()));
    let report = scratch.run("run job.toml --json").exits(0).json();
    assert_eq!(
        (&report["backend"], &report["buffers"]["b"]),
        (&json!("vulkan"), &json!([25, 35, 45, 55]))
    );
    scratch.run("test job.toml --expect b=25,35,45,55").exits(0);
    scratch.run("check job.toml --backend emulator").exits(0);
}

fn the_command_line_wins() {
    let scratch = job(&chain());
    assert_eq!(buffers(&scratch, "--set scale=2 --buffer a=0,0,1,1")["b"], json!([7, 7, 9, 9]));
    assert_eq!(buffers(&scratch, "--set step=0")["b"], json!([10, 20, 30, 40]));
    scratch.run("run job.toml --set stpe=1").exits(2).says("did you mean `params.step`?");
}

fn a_file_with_no_dispatch_table_is_one_dispatch() {
    let scratch = job(
        "shader = 'k.wgsl'\nentry = 'add'\ngroups = [2, 1, 1]\nwave_size = 8\nset.params.step = 0x10\nbuffer.source = 'iota:8'",
    );
    let report = scratch.run("run job.toml --json").exits(0).json();
    assert_eq!((&report["wave_size"], &report["buffers"]["sink"][7]), (&json!(8), &json!(23)));
}

fn paths_count_from_the_file_however_it_was_saved() {
    let text = chain()
        .replace("[1, 2, 3, 4]", "\"@données/in.csv\"")
        .replace("\n[buffers]", "\nsave = { b = 'out.txt' }\n[buffers]");
    let scratch = Scratch::with("my jobs/k.wgsl", SHADER);
    scratch.write("my jobs/données/in.csv", "1\n2\n3\n4\n");
    scratch.write(
        "my jobs/JOB.TOML",
        format!("\u{feff}{}", text.replace('\n', "\r\n").replace(" = ", "\t=\t")),
    );
    scratch.run("run 'my jobs/JOB.TOML' --save a=a.txt").exits(0);
    assert_eq!(scratch.read("my jobs/out.txt"), b"25\n35\n45\n55\n");
    assert_eq!(scratch.read("a.txt"), b"20\n30\n40\n50\n");
    scratch
        .run("record 'my jobs/JOB.TOML' -o 'my jobs/JOB.TOML'")
        .exits(2)
        .says("would be replaced");
    scratch
        .run("run 'my jobs/JOB.TOML' --save 'a=my jobs/JOB.TOML'")
        .exits(2)
        .says("would be replaced");
}

fn a_dispatch_refills_expects_and_saves() {
    let first = dispatch("add", "a", "b")
        + "expect = { b = [2, 3, 4, 6] }\nsave = { sink = 'first.txt' }\n";
    let scratch =
        job(&format!("{TOP}{first}{}buffer = {{ a = 'fill:4:7' }}\n", dispatch("times", "a", "b")));
    let report = scratch.run("run job.toml --json").exits(1).json();
    assert_eq!(report["failures"], json!(["after dispatch 0, b[3] is 5, expected 6"]));
    assert_eq!(report["buffers"]["b"], json!([70, 70, 70, 70]));
    assert_eq!(scratch.read("first.txt"), b"2\n3\n4\n5\n");
}

fn a_buffer_that_the_job_does_not_name_lives_on_too() {
    let first = "shader = 'k.wgsl'\nset = { step = 3, scale = 2 }\n[[dispatch]]\nentry = 'add'\n";
    let scratch = job(&format!("{first}{}groups = 100\n", dispatch("times", "sink", "source")));
    let report = scratch.run("run job.toml --json").exits(0).json();
    let source = report["buffers"]["source"].as_array().unwrap();
    assert_eq!((source.len(), &source[3], &source[4]), (400, &json!(6), &json!(0)));
    assert_eq!(report["findings"], json!([]));
}

fn a_name_picks_among_the_variables_of_one_binding() {
    let source = "#version 460
        layout(binding = 0) buffer A { uint words[]; }; layout(binding = 0) buffer B { vec2 pairs[]; };
        void main() { words[0] = words[3]; pairs[1].x = 7; }";
    let scratch = Scratch::with("a.comp", source);
    scratch.write("job.toml", "shader = 'a.comp'\n[buffers]\npairs = [1, 2, 3, 4]\n");
    let report = scratch.run("run job.toml --json").exits(0).json();
    assert_eq!(report["buffers"]["pairs"], json!([4.0, 2.0, 7.0, 4.0]));
}

fn two_names_for_one_buffer_race() {
    let scratch =
        job(&format!("{TOP}{}{}", dispatch("add", "a", "b"), dispatch("mirror", "b", "b")));
    let finding = &scratch.run("check job.toml --json").exits(1).json()["findings"][0];
    assert_eq!((&finding["code"], &finding["dispatch"]), (&json!("data-race"), &json!(1)));
}

fn mistakes_are_named_with_their_line() {
    for (old, new, message) in [
        ("shader =", "shadre =", "job.toml:1: there is no key `shadre`; did you mean `shader`?"),
        (
            "entry = \"times\"",
            "entry = \"times\"\ngruops = 2",
            "job.toml:11: there is no key `gruops`; did you mean `groups`?",
        ),
        ("[buffers]", "[bufers]", "did you mean `buffers`?"),
        ("[buffers]", "wave-size = 5\n[buffers]", "job.toml:3: `wave-size`: a wave has 4, 8"),
        ("[buffers]", "order = 'up'\n[buffers]", "`order`: write one of rising, falling"),
        ("[buffers]", "groups = { x = 1 }\n[buffers]", "`groups` takes no table here"),
        ("[buffers]", "[buffers", "job.toml:3: "),
        ("entry = \"times\"", "backend = 'vulkan'", "`backend` holds for the whole job"),
        ("shader = \"k.wgsl\"", "", "dispatch 0 has no shader"),
        ("k.wgsl", "gone.wgsl", "dispatch 0: cannot read gone.wgsl"),
        ("\"times\"", "\"tmes\"", "dispatch 1: k.wgsl has no compute entry point named `tmes`"),
        ("scale = 10", "scale = 10, size = 1", "set size: no dispatch has this name"),
        ("step = 5", "size = 5", "set size: no dispatch has this name"),
        ("b = \"zeros:4\"", "b = \"zeros:4\"\nc = 1", "buffer c: no dispatch uses this buffer"),
        (
            "source = \"b\"",
            "source = \"bb\"",
            "bind to bb: [buffers] has no such buffer, and [images] no such image; did you mean `b`?",
        ),
        (
            "source = \"b\"",
            "sorce = \"b\"",
            "bind sorce: no dispatch has this name; did you mean `source",
        ),
        ("step = 5 }", "step = 5 }\n[expect]\nc = 1", "expect c: no dispatch uses this buffer"),
        (
            "step = 5 }",
            "step = 5 }\n[expect]\nb = 'iota:5'",
            "it has 5 values, but the buffer holds 4",
        ),
    ] {
        job(&chain().replacen(old, new, 1)).run("run job.toml").exits(2).says(message);
    }
    job(&"[[dispatch]]\n".repeat(10_001))
        .run("run job.toml")
        .exits(2)
        .says("at most 10000 dispatches");
}

fn a_job_file_starts_no_program() {
    job(&format!("compiler = './slangc'\n{}", chain()))
        .run("test job.toml")
        .exits(2)
        .says("may not name a program");
    job(&format!("flag = ['-o', 'k.wgsl']\n{}", chain()))
        .run("run job.toml")
        .exits(2)
        .says("write a file");
}

/// Lane 3 reads lane 4, which has no thread.
fn an_undefined_value_stays_undefined() {
    let steps =
        [dispatch("stray", "a", "b"), dispatch("mirror", "b", "a"), dispatch("add", "a", "b")];
    let scratch = job(&format!("{TOP}{}", steps.concat()));
    let report = scratch.run("run job.toml --json").exits(0).json();
    assert_eq!(report["buffers"]["b"], json!([null, 5, 4, 3]));
    let finding = &report["findings"][0];
    assert_eq!((&finding["code"], &finding["dispatch"]), (&json!("inactive-lane-read"), &json!(0)));
    for command in ["run", "test"] {
        // Where bits are needed, the read gives the lane's own value.
        let line = format!("{command} job.toml --expect b=5,5,4,3");
        scratch
            .run(&line)
            .exits(1)
            .says("unless its finding is allowed: inactive-lane-read at k.wgsl:19");
        scratch.run(&format!("{line} --allow inactive-lane-read")).exits(0);
    }
    scratch.run("check job.toml --allow inactive-lane-read --wave-sizes 8,32").exits(0);
}

fn check_names_the_dispatch_that_depends_on_the_wave_size() {
    let steps = [("add", "a", "b"), ("total", "b", "a"), ("mirror", "a", "b"), ("times", "b", "a")];
    let scratch =
        job(&format!("{TOP}{}", steps.map(|(entry, from, to)| dispatch(entry, from, to)).concat()));
    let finding = &scratch.run("check job.toml --json").exits(1).json()["findings"][0];
    let seen = ["code", "dispatch", "line", "wave_sizes"].map(|key| finding[key].clone());
    assert_eq!(seen, [json!("wave-size-dependent"), json!(1), json!(15), json!([4, 8])]);
    let command = finding["command"].as_str().unwrap().strip_prefix("wavedbg ").unwrap();
    scratch.run(&format!("{command} -x 'info op'")).exits(0).says("subgroupAdd");
    scratch.run("check job.toml --dispatch 0").exits(0);
}

fn a_dispatch_that_requires_a_size_keeps_it() {
    let scratch = job(&format!(
        "{TOP}{}wave-size = 8\n{}",
        dispatch("total", "a", "b"),
        dispatch("add", "b", "a")
    ));
    assert_eq!(buffers(&scratch, "--wave-size 64")["a"], json!([21, 21, 21, 21]));
    scratch.run("check job.toml").exits(0).says("it requires 8 lanes");
}

fn test_takes_job_files_and_passes_over_other_toml() {
    let scratch = job(&(chain() + "[expect]\nb = [25, 35, 45, 55]\n"));
    scratch.write("Cargo.toml", "[package]\nname = 'x'\n[dispatch]\nkind = 1\n");
    scratch.write("idle.toml", chain());
    scratch.write("broken.toml", chain() + "[expect\n");
    scratch.write("wrong.toml", chain() + "[expect]\na = 21\n");
    let report = scratch.run("test . --json").exits(1).json();
    let outcome = |test: &Value| {
        format!("{} {}", test["path"].as_str().unwrap(), test["status"].as_str().unwrap())
    };
    let outcomes: Vec<_> = report["tests"].as_array().unwrap().iter().map(outcome).collect();
    let expected = [
        "./broken.toml fail",
        "./idle.toml skip",
        "./job.toml pass",
        "./k.wgsl skip",
        "./wrong.toml fail",
    ];
    assert_eq!(outcomes, expected);
    assert!(
        report["tests"][4]["reason"]
            .as_str()
            .unwrap()
            .contains("--dispatch 2 --at 'origin source[0]'")
    );
}

fn an_unfinished_dispatch_ends_the_job() {
    let steps = [dispatch("add", "a", "b"), dispatch("spin", "b", "a"), dispatch("add", "a", "b")];
    let scratch = job(&format!("max-steps = 100\n{TOP}{}[expect]\nb = 1\n", steps.concat()));
    scratch
        .run("record job.toml -o t.wavetrace --save b=b.txt")
        .exits(1)
        .says("in dispatch 1, a wave passed the step limit");
    assert!(!scratch.path("b.txt").exists());
    assert_eq!(TraceFile::open(&scratch.path("t.wavetrace")).unwrap().dispatches().len(), 2);
    scratch
        .run("test job.toml")
        .exits(1)
        .says("in dispatch 1, k.wgsl:22: a wave passed the step limit");
}

fn a_trace_holds_every_dispatch_and_its_writers() {
    let scratch = job(&chain());
    scratch.run("record job.toml -o t.wavetrace --dispatch 1").exits(0);
    let file = TraceFile::open(&scratch.path("t.wavetrace")).unwrap();
    let entries: Vec<_> =
        file.dispatches().iter().flatten().map(|summary| &*summary.entry).collect();
    assert_eq!((entries, file.opening()), (vec!["add", "times", "add"], 1));
    let [second, third] = [1, 2].map(|number| file.trace(number).unwrap());
    let (_, a) = third.dispatch.buffers.iter().find(|(_, buffer)| buffer.name == "a").unwrap();
    let (writer, id): (u32, BufferId) = a.written_by.unwrap();
    assert_eq!(
        (writer, &a.contents),
        (1, &second.execution.outputs[id].as_ref().unwrap().contents)
    );
}

fn a_long_command_line_is_shown_once() {
    let steps =
        [dispatch("stray", "a", "b"), dispatch("mirror", "a", "a"), dispatch("add", "a", "b")];
    let scratch = job(&format!("{TOP}{}", steps.concat()));
    let options = "--buffer a=100000,200000,300000,400000 --buffer b=500000,600000,700000,800000";
    let ran = scratch.run(&format!("run job.toml {options}"));
    assert_eq!(
        ran.says("wavedbg run job.toml (the options above) --dispatch 1")
            .stdout
            .matches(options)
            .count(),
        1
    );
    assert_eq!(
        scratch.run(&format!("check job.toml {options} --json")).stdout.matches("above").count(),
        0
    );
}

fn sorts(options: &str) {
    // The generator of Numerical Recipes, cut to 20 bits so that many keys are equal.
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let keys = std::iter::successors(Some(1), next).map(|state| state & 0xff0f_f00f).take(65_536);
    let bytes =
        |keys: &[u32]| -> Vec<u8> { keys.iter().flat_map(|key| key.to_le_bytes()).collect() };
    let mut keys: Vec<u32> = keys.collect();
    let scratch = Scratch::with("keys.raw", bytes(&keys));
    keys.sort_unstable();
    scratch.write("sorted.raw", bytes(&keys));
    let job = project("samples/radix-sort/sort.toml");
    scratch
        .run(&format!("test '{job}' --buffer keys=@keys.raw --expect keys=@sorted.raw {options}"))
        .exits(0);
}

/// Its own keys are sorted at every size, with the other samples.
fn the_sample_sorts_what_an_independent_sort_does() {
    sorts("");
}

fn the_sample_sorts_on_a_device() {
    sorts("--backend vulkan");
}

/// The mistake changes the lowest bit of the smallest key, which therefore stays first.
fn origin_leads_from_a_wrong_key_to_a_mistake_in_the_first_pass() {
    let scratch = Scratch::new();
    scratch.copy(&["samples/radix-sort/sort.toml", "samples/radix-sort/sorted.npy"]);
    let shader = std::fs::read_to_string(project("samples/radix-sort/sort.slang")).unwrap();
    let (before, after) = shader.split_once("        target[start").unwrap();
    let mistake = "if (pass.shift == 0 && key < 200000) key ^= 1;";
    scratch.write("sort.slang", format!("{before}{mistake}\ntarget[start{after}"));
    let ran = scratch.run("run sort.toml");
    let command =
        ran.exits(1).says("keys[0] is").stdout.split_once("debug it: wavedbg ").unwrap().1;
    let answer = scratch.run(&format!("{} --json", command.replace("--at", "-x"))).json();
    let line = before.lines().count() + 1;
    let is_mistake = |source: &Value| source["dispatch"] == 2 && source["line"] == line;
    assert!(answer["sources"].as_array().unwrap().iter().any(is_mistake), "{}", answer["text"]);
}
