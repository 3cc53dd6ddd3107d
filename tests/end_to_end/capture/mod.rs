//! `capture`, and what is done with its file: `list`, `check`, `replay`, `record` and `extract`.

pub mod program;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{Trace, TraceFile, TraceWriter};
use wavedbg_frontend::Tool;

use crate::support::{Ran, Scratch, project, trials, words};

/// With this argument the tests' own binary is [`program`].
pub const PROGRAM_ARGUMENT: &str = "--vulkan-program";

pub fn tests() -> Vec<Trial> {
    trials![
        every_way_to_submit_and_to_bind_is_captured_and_agrees: Glslang + Recent,
        the_first_of_each_shader_or_the_chosen_ones_keep_their_data: Glslang + Recent,
        wgpu_is_captured_and_agrees: Wgpu + Vulkan,
        children_are_captured_and_the_status_is_the_programs: Glslang + Recent,
        a_crash_keeps_what_came_before_and_the_inputs_of_a_hang: Glslang + Lavapipe + Recent,
        a_program_without_vulkan_replaces_no_file_and_is_told_why,
        the_file_is_private_and_tells_nothing_of_the_machine: Glslang + Recent,
        check_names_the_line_and_knows_robust_access: Glslang + Recent,
        check_says_when_the_device_gave_something_else: Glslang + Recent,
        a_dispatch_steps_by_line_and_origin_crosses_into_earlier_ones: Glslang + Recent,
        a_module_without_lines_steps_through_its_listing: Glslang + Recent,
        a_dispatch_is_recorded_again_on_both_back_ends: Glslang + Recent,
        an_extracted_job_runs_an_edited_source: Glslang + Recent,
    ]
}

/// A folder with the shader, and its module as glslang makes it with these flags.
fn built(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(&["tests/end_to_end/capture/add.comp"]);
    let mut glslang = Command::new(Tool::Glslang.find().ok().flatten().expect("it is installed"));
    glslang
        .args(words(&format!("-V --target-env vulkan1.1 {flags} -o add.spv")))
        .arg(scratch.path("add.comp"));
    Ran::of(glslang.current_dir(scratch.path(""))).exits(0);
    scratch
}

fn program(arguments: &str) -> String {
    format!(
        "'{}' {PROGRAM_ARGUMENT} add.spv {arguments}",
        std::env::current_exe().expect("there is one").display()
    )
}

/// Captures the program into `c.wavetrace`, above the validation layer where CI asks for that.
fn capture(scratch: &Scratch, options: &str, arguments: &str) -> Ran {
    let layers = std::env::var_os("WAVEDBG_VALIDATE")
        .map(|_| ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"));
    let ran = scratch.run_with(
        layers.as_slice(),
        &format!("capture -o c.wavetrace {options} -- {}", program(arguments)),
    );
    assert!(!ran.stdout.contains("Validation"), "{}", ran.stdout);
    ran
}

fn captured(flags: &str) -> Scratch {
    let scratch = built(flags);
    capture(&scratch, "--all", "").exits(0);
    scratch
}

/// One key of each dispatch in an answer.
fn column(answer: &Ran, key: &str) -> Value {
    answer.json()["dispatches"]
        .as_array()
        .expect("it is a list")
        .iter()
        .map(|it| it[key].clone())
        .collect()
}

/// What thread `i` leaves in the result, by the table in [`program`].
fn result(i: u32) -> u32 {
    if i == 7 { 0 } else { 3 * 2 * (i + 1 + 2) + 3 + i + 4 }
}

fn every_way_to_submit_and_to_bind_is_captured_and_agrees() {
    let scratch = built("-g");
    let sum: u32 = (0..256).map(result).sum();
    capture(&scratch, "--all", "")
        .exits(0)
        .says(&format!("sum {sum} "))
        .says("the data of 5 of 5 dispatches");
    let list = scratch.run("list c.wavetrace --json");
    assert_eq!(column(&list, "shader"), json!(["plain", "plain", "plain", "add.comp", "add.comp"]));
    assert_eq!(column(&list, "groups"), json!(vec![[4, 1, 1]; 5]));
    assert_eq!(column(&list, "uses_waves"), json!(vec![true; 5]));
    assert_eq!(column(&list, "outputs")[4], json!(["result"]));
    let check = scratch.run("check c.wavetrace --json");
    assert_eq!(column(check.exits(0), "agrees"), json!(vec![true; 5]));
    assert_eq!(column(&check, "difference"), json!(vec![Value::Null; 5]));
    let last = scratch.run("run c.wavetrace --dispatch 4 --json").exits(0).json();
    assert_eq!(last["buffers"]["result"], json!((0..256).map(result).collect::<Vec<_>>()));
    assert_eq!((&last["verdict"], &last["dispatches"][0]["number"]), (&json!("pass"), &json!(4)));
}

fn the_first_of_each_shader_or_the_chosen_ones_keep_their_data() {
    let scratch = built("-g");
    for (options, kept) in [
        ("", "10010"),
        ("--only 1,3-9", "01011"),
        ("--only PLAIN", "11100"),
        ("--only waves", "11111"),
    ] {
        capture(&scratch, options, "").exits(0);
        let list = scratch.run("list c.wavetrace --json");
        assert_eq!(
            column(&list, "captured"),
            kept.chars().map(|it| it == '1').collect::<Value>(),
            "{options}"
        );
        assert_eq!(column(&list, "groups")[3], json!([4, 1, 1]));
    }
    capture(&scratch, "--only 2", "").exits(0);
    assert_eq!(column(&scratch.run("check c.wavetrace --json"), "number"), json!([2]));
    scratch
        .run("replay c.wavetrace --dispatch 1")
        .exits(2)
        .says("dispatch 1 was not captured; capture it with --only 1");
    scratch.run("replay c.wavetrace -x 'save again.wavetrace'").exits(0);
    assert_eq!(
        column(&scratch.run("list again.wavetrace --json"), "captured"),
        json!([false, false, true, false, false])
    );
    assert_eq!(column(&scratch.run("check again.wavetrace --json"), "agrees"), json!([true]));
    capture(&scratch, "--all --budget 1K", "")
        .exits(0)
        .says("does not fit in what is left of --budget");
    scratch.run("check c.wavetrace").exits(2).says("holds the data of no dispatch");
}

fn wgpu_is_captured_and_agrees() {
    let (scratch, python) =
        (Scratch::new(), std::env::var("WAVEDBG_WGPU_PYTHON").expect("the test needs it"));
    let line = format!(
        "capture -o c.wavetrace --all -- '{python}' '{}'",
        project("tests/end_to_end/capture/halve.py")
    );
    scratch.run(&line).exits(0).says(&format!("total {}", (0..128).sum::<u32>()));
    let (list, check) =
        (scratch.run("list c.wavetrace --json"), scratch.run("check c.wavetrace --json"));
    let entries = column(&list, "entry");
    let own: Vec<_> =
        entries.as_array().into_iter().flatten().filter(|entry| *entry != "main").collect();
    assert_eq!(own, ["sum", "sum", "halve"]);
    assert_eq!(column(check.exits(0), "agrees"), column(&list, "captured"));
}

fn children_are_captured_and_the_status_is_the_programs() {
    let scratch = built("");
    scratch.write("both.sh", format!("{0} & {0}; wait; echo err >&2; exit 3", program("")));
    let ran = scratch.run("capture -o c.wavetrace --all sh both.sh");
    assert!(ran.exits(3).stderr.starts_with("err\n") && ran.stdout.lines().count() == 2, "{ran:?}");
    assert_eq!(column(&scratch.run("check c.wavetrace --json"), "agrees"), json!(vec![true; 10]));
}

fn a_crash_keeps_what_came_before_and_the_inputs_of_a_hang() {
    let scratch = built("");
    let line = format!("capture -o c.wavetrace --all -- {}", program("crash"));
    assert_eq!(scratch.command(words(&line)).output().expect("it starts").status.signal(), Some(6));
    assert_eq!(column(&scratch.run("check c.wavetrace --json"), "agrees"), json!(vec![true; 3]));
    capture(&scratch, "--all", "hang").says("dispatch 3 began and never ended");
    assert_eq!(
        column(&scratch.run("list c.wavetrace --json"), "finished"),
        json!([true, true, true, false])
    );
    let hung = TraceFile::open(&scratch.path("c.wavetrace"))
        .and_then(|file| file.trace(3))
        .expect("it opens");
    let source = hung
        .dispatch
        .buffers
        .values()
        .iter()
        .find(|it| !it.writable)
        .and_then(|it| it.contents.clone());
    assert_eq!(source.as_deref(), Some(&(0..256u32).flat_map(u32::to_le_bytes).collect()));
}

fn a_program_without_vulkan_replaces_no_file_and_is_told_why() {
    let scratch = Scratch::with("old.wavetrace", b"\x89WAVETR\nold");
    scratch
        .run("capture -o old.wavetrace -- sh -c 'exit 5'")
        .exits(5)
        .says("the layer never loaded");
    scratch.run("capture -o old.wavetrace -- ./missing").exits(2).says("cannot run ./missing");
    assert_eq!(scratch.read("old.wavetrace"), b"\x89WAVETR\nold");
    scratch.write("scan.comp", "#version 450");
    scratch.run("capture -o scan.comp -- touch ran").exits(2).says("would be replaced");
    assert!(!scratch.path("ran").exists());
    let signalled = scratch.run("capture -o t.wavetrace -- sh -c 'trap \"exit 9\" TERM; kill $PPID; for i in $(seq 300); do sleep 0.1; done'");
    assert!(signalled.code == Some(9), "{signalled:?}");
}

fn the_file_is_private_and_tells_nothing_of_the_machine() {
    let scratch = built("-gVS");
    capture(&scratch, "--all", "secret-argument").exits(0).says("only you can read it");
    scratch.run("replay c.wavetrace -x 'save saved.wavetrace'").exits(0);
    scratch.run("record c.wavetrace -o recorded.wavetrace").exits(0);
    scratch.run("extract c.wavetrace -o job").exits(0);
    for name in
        ["c.wavetrace", "saved.wavetrace", "recorded.wavetrace", "job", "job/inputs.wavetrace"]
    {
        assert_eq!(
            scratch.path(name).metadata().expect("it exists").permissions().mode() & 0o77,
            0,
            "{name}"
        );
    }
    let trace = Trace::open(&scratch.path("c.wavetrace")).expect("it opens");
    let module: Vec<u8> =
        trace.dispatch.module.iter().flat_map(|word| word.to_le_bytes()).collect();
    let all = format!("{trace:?}{}", String::from_utf8_lossy(&module));
    for secret in ["wavedbg test", "/home", "secret-argument", "VK_"] {
        assert!(!all.contains(secret), "{secret}");
    }
}

fn check_names_the_line_and_knows_robust_access() {
    let scratch = built("-g");
    for (arguments, severity) in [("overrun", "error"), ("overrun robust", "warning")] {
        capture(&scratch, "--all", arguments).exits(0);
        let findings = scratch.run("check c.wavetrace --json").exits(1).json()["findings"].take();
        let [finding] = &findings.as_array().expect("it is a list")[..] else {
            panic!("{findings}")
        };
        assert_eq!(
            [&finding["code"], &finding["severity"], &finding["file"]],
            ["out-of-bounds", severity, "add.comp"]
        );
        assert!(finding["line"] == 11 || finding["related"][0]["line"] == 11, "{finding}");
        assert_eq!(finding["dispatches"], json!([0]));
        let command =
            finding["command"].as_str().expect("it has one").trim_start_matches("wavedbg ");
        scratch.run(&format!("{command} -x 'print i'")).says("255");
    }
}

fn check_says_when_the_device_gave_something_else() {
    let scratch = captured("-g");
    let mut trace = Trace::open(&scratch.path("c.wavetrace")).expect("it opens");
    for bytes in trace
        .execution
        .outputs
        .values_mut()
        .iter_mut()
        .flatten()
        .filter_map(|it| it.contents.as_mut())
    {
        std::sync::Arc::make_mut(bytes)[4 * 9] += 1;
    }
    let mut writer = TraceWriter::new(Vec::new()).expect("memory takes it");
    writer.add(&trace).expect("it is valid");
    scratch.write("c.wavetrace", writer.finish(0).expect("memory takes it").0);
    assert_eq!(column(scratch.run("check c.wavetrace --json").exits(1), "agrees"), json!([false]));
    scratch
        .run("check c.wavetrace")
        .exits(1)
        .says("sink[9] is 10, and the device has 11; that is more than rounding");
    scratch
        .run("run c.wavetrace --no-tui")
        .exits(1)
        .says("sink[9] was stored at add.comp:13 by thread 9,0,0");
}

fn a_dispatch_steps_by_line_and_origin_crosses_into_earlier_ones() {
    for flags in ["-g", "-gVS"] {
        let scratch = captured(flags);
        let ran = scratch.run("replay c.wavetrace --dispatch 2 -x 'break 13' -x continue -x 'print value' -x 'why 7' -x 'origin value'");
        ran.exits(0).says("[ 3, 4, 5, 6,").says("line 12").says("dispatch 0");
    }
}

fn a_module_without_lines_steps_through_its_listing() {
    let scratch = captured("-g0");
    scratch.run("extract c.wavetrace -o job").exits(0).says("the module has none");
    let listing = String::from_utf8(scratch.read("job/plain.listing")).expect("it is text");
    for part in [
        "buffer uint[] buffer0;  // set 0, binding 0",
        "= gl_GlobalInvocationID.x % 256;",
        "= subgroupMax(push._0);",
        " != 7) {",
    ] {
        assert!(listing.contains(part), "`{part}` is not in:\n{listing}");
    }
    let (at, store) = (1..)
        .zip(listing.lines())
        .find(|(_, line)| line.starts_with("    buffer1["))
        .expect("it has the store");
    let index = store.split(['[', ']']).nth(1).expect("it has an index");
    let ran = scratch.run(&format!("replay c.wavetrace -x 'break {at}' -x continue -x 'print {index}' -x 'why 7' -x next -x 'origin buffer1[3]'"));
    ran.exits(0).says("[ 0, 1, 2, 3,").says(" != 7").says("buffer0[3]");
}

fn a_dispatch_is_recorded_again_on_both_back_ends() {
    let scratch = captured("-g");
    scratch.run("record c.wavetrace --dispatch 3 -o a.wavetrace").exits(0).says("pass:");
    scratch
        .run("record c.wavetrace --dispatch 3 -o b.wavetrace --backend vulkan")
        .exits(0)
        .says("pass:");
    let both = scratch.run("diff a.wavetrace b.wavetrace --json").exits(0).json();
    assert!(both["steps"].as_u64() > Some(0), "{both}");
    scratch.run("diff c.wavetrace a.wavetrace --dispatch 3").exits(0);
    scratch.run("diff c.wavetrace c.wavetrace").exits(0);
}

fn an_extracted_job_runs_an_edited_source() {
    let scratch = captured("-g");
    scratch.run("extract c.wavetrace --dispatch 3 -o 'a job'").exits(0);
    scratch.run("extract c.wavetrace -o 'a job'").exits(2).says("not empty");
    std::fs::remove_file(scratch.path("c.wavetrace")).expect("it exists");
    scratch.run("test 'a job'").exits(0).says("1 passed");
    let text = |name| String::from_utf8(scratch.read(name)).expect("it is text");
    assert_eq!(text("a job/add.comp"), text("add.comp"));
    scratch.write("a job/job.toml", text("a job/job.toml").replace("shader.spv", "add.comp"));
    scratch.run("run 'a job/job.toml' --no-tui").exits(0).says("pass:");
    let changed = scratch.run("run 'a job/job.toml' --set step=5 --json").exits(0).json();
    assert_eq!(
        (&changed["verdict"], &changed["buffers"]["result"][0]),
        (&json!("none"), &json!(3 * 2 * 3 + 5))
    );
    scratch.write("a job/add.comp", text("add.comp").replace("i != 7", "i != 8"));
    scratch
        .run("run 'a job/job.toml' --no-tui")
        .exits(1)
        .says("sink[7] is 3, and the device has 0");
}
