//! The findings on memory order, waiting, numbers and limits, and how `check` reports them.

use std::fs;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Need, Ran, Scratch, project, trial, trials, words};

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        each_weakening_of_a_look_back_is_found: Glslang,
        the_vulkan_memory_model_goes_by_each_access: Glslang,
        the_last_workgroup_may_reset_the_counter: Glslang,
        a_bounded_wait_and_a_lock_within_a_wave_are_not_waits_for_a_workgroup: Glslang,
        only_numbers_that_reach_an_output_are_findings: Glslang,
        break_nan_stops_where_one_is_made,
        a_race_is_harmless_only_while_its_value_is_dropped: Glslang,
        a_square_workgroup_may_be_packed_in_tiles: Glslang,
        the_verdict_names_the_lines_that_did_not_run: Glslang,
        consequences_stand_under_their_cause_with_its_stack: Glslang,
        the_help_fits_the_cause: Glslang,
        an_overrun_in_hlsl_is_a_note_until_its_value_is_used: Slangc,
        only_the_groupshared_memory_of_the_entry_point_counts,
        a_variable_of_wgsl_has_its_first_value_in_a_compound_assignment,
        saved_buffers_are_not_printed: Glslang,
        errors_of_a_compiler_come_before_its_warnings: Glslang,
    ];
    let table = fs::read_to_string(project("tests/bugs/reported/cases.tsv")).expect("it is there");
    for (number, row) in table.lines().skip(1).map(str::to_owned).enumerate() {
        let file = row.split('\t').next().unwrap_or_default();
        let needs: &[Need] = match file.rsplit('.').next() {
            Some("wgsl") => &[],
            Some("comp" | "frag") => &[Need::Glslang],
            _ => &[Need::Slangc],
        };
        tests.push(trial(&format!("findings::{number}::{file}"), needs, move || {
            reported_case(&row)
        }));
    }
    tests
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().expect("the findings are a list")
}

/// A case that `fails` has an error or a warning, and any other has at most notes.
fn reported_case(row: &str) {
    let [file, code, weight, lines, options] = row.split('\t').collect::<Vec<_>>()[..] else {
        panic!("`{row}` has not five columns")
    };
    let arguments =
        [vec!["check", file, "--json", "--max-steps", "200000"], words(options)].concat();
    let ran =
        Ran::of(Scratch::new().command(arguments).current_dir(project("tests/bugs/reported")));
    let report = ran.exits((weight == "fails").into()).json();
    let is_listed =
        |at: &Value| lines.split(',').any(|line| at["line"].as_u64() == line.parse().ok());
    let is_right = |found: &Value| {
        let related = found["related"].as_array().expect("the related lines are a list");
        found["code"] == code
            && (found["severity"] == "note") == (weight == "note")
            && (is_listed(found) || related.iter().any(is_listed))
    };
    match code {
        "none" => assert_eq!(report["findings"], json!([])),
        _ => assert!(findings(&report).iter().any(is_right), "{:#}", report["findings"]),
    }
}

/// A shader of `threads` threads with these globals and this body, in which `t` is the thread's index.
fn glsl(threads: &str, globals: &str, body: &str) -> Scratch {
    let extensions =
        ["shader_subgroup_arithmetic", "shader_subgroup_ballot", "memory_scope_semantics"];
    let extensions =
        extensions.map(|name| format!("#extension GL_KHR_{name} : require\n")).concat();
    let head = format!("#version 450\n{extensions}layout(local_size_x = {threads}) in;\n");
    Scratch::with(
        "k.comp",
        format!("{head}{globals}\nvoid main() {{ uint t = gl_LocalInvocationIndex;\n{body}\n}}\n"),
    )
}

/// The findings of `check` at 32 lanes, each as `severity[code]`, sorted and once.
#[track_caller]
fn kinds(scratch: &Scratch, options: &str) -> String {
    let report = scratch.run(&format!("check k.comp --json --wave-sizes 32 {options}")).json();
    let kind = |found: &Value| format!("{}[{}]", found["severity"], found["code"]).replace('"', "");
    let kinds: std::collections::BTreeSet<_> = findings(&report).iter().map(kind).collect();
    Vec::from_iter(kinds).join(" ")
}

fn each_weakening_of_a_look_back_is_found() {
    let text = fs::read_to_string(project("tests/kernels/hand-over.comp")).expect("it is there");
    let of = |text: &str| {
        kinds(&Scratch::with("k.comp", text), "--groups 8 --build debug --max-steps 100000")
    };
    assert_eq!(of(&text), "note[waits-for-workgroup]");
    let mut tried = 0;
    for (strong, weaker, kind) in [
        (" barrier();", &[" ", " memoryBarrierShared();"][..], "error[data-race]"),
        (
            "memoryBarrierBuffer();",
            &["", "groupMemoryBarrier();", "memoryBarrierShared();", "memoryBarrierImage();"],
            "error[data-race]",
        ),
        ("coherent buffer", &["buffer"], "error[not-coherent]"),
        ("atomicAdd(ticket, 1)", &["gl_WorkGroupID.x"], "warning[waits-for-workgroup]"),
    ] {
        for ((at, _), weak) in
            text.match_indices(strong).flat_map(|at| weaker.iter().map(move |weak| (at, weak)))
        {
            let found = of(&format!("{}{weak}{}", &text[..at], &text[at + strong.len()..]));
            assert!(found.contains(kind), "`{weak}` at byte {at} gives `{found}`");
            tried += 1;
        }
    }
    assert_eq!(tried, 16);
}

fn the_vulkan_memory_model_goes_by_each_access() {
    let of = |qualifier: &str, scope: &str, more: [&str; 2]| {
        let globals = format!(
            "#pragma use_vulkan_memory_model\nlayout(binding = 0) {qualifier} buffer B {{ uint flag, data, seen; }};"
        );
        let [available, visible] = more;
        let body = format!(
            "if (gl_WorkGroupID.x == 0) {{ data = 7;
                 atomicStore(flag, 1u, gl_Scope{scope}, gl_StorageSemanticsBuffer, gl_SemanticsRelease {available}); }}
             else if (atomicLoad(flag, gl_Scope{scope}, gl_StorageSemanticsBuffer, gl_SemanticsAcquire {visible}) == 1)
                 seen = data;"
        );
        kinds(&glsl("1", &globals, &body), "--groups 2")
    };
    let both = ["| gl_SemanticsMakeAvailable", "| gl_SemanticsMakeVisible"];
    assert_eq!(of("devicecoherent", "Device", [""; 2]), "");
    assert_eq!(of("nonprivate", "Device", both), "");
    assert_eq!(of("nonprivate", "Device", [both[0], ""]), "error[not-coherent]");
    assert_eq!(of("", "Device", both), "error[not-coherent]");
    assert_eq!(of("workgroupcoherent", "Device", [""; 2]), "error[not-coherent]");
    assert_eq!(of("devicecoherent", "Workgroup", [""; 2]), "error[data-race]");
}

fn the_last_workgroup_may_reset_the_counter() {
    let globals = "layout(binding = 0) buffer B { uint count, total; coherent uint parts[8]; }; shared bool last;";
    let of = |fence: &str| {
        let body = format!(
            "if (t == 1) parts[gl_WorkGroupID.x] = 5;
             memoryBarrierBuffer(); barrier();
             if (t == 0) {{ {fence} last = atomicAdd(count, 1) == 7; {fence} }}
             barrier();
             if (last && t == 40) {{ memoryBarrierBuffer(); count = 0; for (int i = 0; i < 8; i++) total += parts[i]; }}"
        );
        kinds(&glsl("64", globals, &body), "--groups 8")
    };
    assert_eq!(of("memoryBarrierBuffer();"), "");
    assert_eq!(of(""), "note[narrow-barrier]");
}

fn a_bounded_wait_and_a_lock_within_a_wave_are_not_waits_for_a_workgroup() {
    let globals = "layout(binding = 0) buffer B { uint flags[5]; uint tries[4]; };";
    let wait = |bound: &str| {
        let body = format!(
            "uint g = gl_WorkGroupID.x, n = 0;
             while (g > 0 && atomicOr(flags[g], 0) == 0 {bound}) n++;
             atomicOr(flags[g + 1], 1); tries[g] = n;"
        );
        kinds(&glsl("1", globals, &body), "--groups 4 --max-steps 100000")
    };
    assert_eq!(wait("&& n < 3000"), "");
    assert_eq!(wait(""), "warning[waits-for-workgroup]");
    let lock = "while (atomicExchange(flags[0], 1) != 0) {} atomicExchange(flags[0], 0);";
    assert_eq!(
        kinds(&glsl("8", globals, lock), "--groups 4 --max-steps 100000"),
        "error[step-limit]"
    );
}

fn only_numbers_that_reach_an_output_are_findings() {
    let globals = "layout(binding = 0) buffer B { float o[32]; };";
    for (value, expected) in [
        ("x / x", "warning[nan-produced]"),
        ("x == 0 ? 1 : x / x", ""),
        ("exp(x * 10)", "warning[float-overflow]"),
        ("1 / (1 + exp(x * 10))", ""),
        ("min(1 / x, 5)", ""),
        ("x * inversesqrt(1 + (x * 1e19) * (x * 1e19))", "warning[float-overflow]"),
        ("subgroupAdd(x * 1e37)", "warning[float-overflow]"),
        ("masked", ""),
        ("exp(masked - subgroupMax(masked)) / subgroupAdd(exp(masked - subgroupMax(masked)))", ""),
        ("exp(masked - masked)", "warning[nan-produced]"),
        ("uintBitsToFloat(packHalf2x16(vec2(x * 1e4, 1)))", "warning[float-overflow]"),
    ] {
        let body = format!("float x = t, masked = t < 8 ? x : -1.0 / 0.0;\no[t] = {value};");
        assert_eq!(kinds(&glsl("32", globals, &body), ""), expected, "{value}");
    }
    assert_eq!(
        kinds(&glsl("32", globals, "o[t] = 1 / float(t);"), "--expect o=inf,1"),
        "note[float-overflow]"
    );
}

fn break_nan_stops_where_one_is_made() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/bugs/reported/half-sums-overflow.bug.wgsl"]);
    let script = "-x 'break nan' -x continue -x continue -x continue";
    let answers =
        scratch.run(&format!("run half-sums-overflow.bug.wgsl --json {script}")).json_lines();
    let lines: Vec<_> = answers[1..].iter().map(|stop| stop["line"].as_u64()).collect();
    // The squares pass 65504 first, then the sum, and the variance is infinity less infinity.
    assert_eq!(lines, [Some(16), Some(15), Some(19)]);
}

fn a_race_is_harmless_only_while_its_value_is_dropped() {
    let globals = "layout(binding = 0) buffer B { uint o[32]; }; shared uint s[64];";
    for (middle, expected) in [
        ("uint v = s[t ^ 1];\ns[t] = 5; o[t] = t > 99 ? v : 0;", "note[harmless-race]"),
        ("uint v = s[t ^ 1];\ns[t] = 5; o[t] = t > 30 ? v : 0;", "error[data-race]"),
        (
            "uint v = s[t ^ 1];\ns[t] = subgroupInclusiveAdd(v); barrier(); o[t] = s[t];",
            "note[harmless-race]",
        ),
        (
            "uint v = s[t ^ 1];\ns[t] = v + subgroupAdd(t); barrier(); o[t] = s[t];",
            "error[data-race]",
        ),
        ("uint v = s[t]; o[t] = v;\nif (t < 16) s[t + 16] = subgroupAdd(v);", "error[data-race]"),
        (
            "uint a = s[t & 30], b = s[t | 1], other = t ^ 1;\nif ((a > 9 || s[b] > a) && other > t) s[t] = b; barrier(); o[t] = s[t];",
            "note[harmless-race]",
        ),
        (
            "uint a = s[t & 30], b = 0; if (a > 99) b = 1;\nif (t % 2 == 0) s[t] = 5; o[t] = b;",
            "error[data-race]",
        ),
        ("s[t < 8 ? t : 63] = t; barrier();\no[t] = s[t % 8];", "note[harmless-race]"),
        ("s[t < 8 ? t : 63] = t; barrier();\no[t] = s[63];", "error[data-race]"),
    ] {
        let body = format!("s[t] = t; barrier();\n{middle}");
        assert_eq!(kinds(&glsl("32", globals, &body), ""), expected, "{middle}");
    }
}

fn a_square_workgroup_may_be_packed_in_tiles() {
    let of = |wave: &str| {
        let body = format!(
            "uint sum = subgroupAdd(t); if (subgroupElect()) s[{wave}] = sum; barrier();\nif (t == 0) for (int i = 0; i < 8; i++) total += s[i];"
        );
        let globals = "layout(binding = 0) buffer B { uint total; }; shared uint s[8];";
        kinds(&glsl("16, local_size_y = 16", globals, &body), "")
    };
    assert_eq!(of("gl_SubgroupID"), "");
    assert_eq!(of("t / gl_SubgroupSize"), "warning[layout-dependent]");
}

fn the_verdict_names_the_lines_that_did_not_run() {
    let scratch = Scratch::new();
    scratch.copy(&["tests/bugs/reported/nothing-ran.comp"]);
    let ran = scratch.run("check nothing-ran.comp --lcov a.info");
    ran.exits(0).says("inconclusive: no thread wrote").says("did not: nothing-ran.comp:11-1");
    assert!(!ran.stdout.contains("clean"));
    let lcov = String::from_utf8(scratch.read("a.info")).expect("it is text");
    assert!(
        lcov.contains("DA:10,1\nDA:11,0\nDA:12,0\n") && lcov.ends_with("end_of_record\n"),
        "{lcov}"
    );
    let all = &scratch.run("check nothing-ran.comp --set n=1 --json").exits(1).json()["coverage"];
    assert_eq!((&all["lines_run"], &all["wrote"]), (&all["lines"], &json!(true)));
    scratch.run("test nothing-ran.comp --expect o=0 --lcov a.info").exits(0);
    assert_eq!(scratch.read("a.info"), lcov.as_bytes());
    scratch.run("check nothing-ran.comp --lcov nothing-ran.comp").exits(2);
}

fn consequences_stand_under_their_cause_with_its_stack() {
    let globals = "layout(binding = 0) buffer B { uint o[64]; }; shared uint s[4];\nvoid put(uint at, uint value) { s[at] = value; }";
    let body = "if (t < 4) put(t, 0);\nbarrier(); if (subgroupElect()) put(gl_SubgroupID, min(gl_SubgroupSize, 64));
        barrier(); uint sum = 0;\nfor (uint i = 0; i < gl_NumSubgroups; i++) sum += s[i];\no[t] = sum;";
    let scratch = glsl("64", globals, body);
    let ran = scratch.run("check k.comp");
    ran.exits(1)
        .says("found: 1 error, and 2 likely consequences")
        .says("in put, called from main at k.comp:10");
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("error")).count(), 1);
    let report = scratch.run("check k.comp --json").json();
    let frame = |function, line| json!({"function": function, "file": "k.comp", "line": line});
    assert_eq!(findings(&report)[0]["stack"], json!([frame("put", 7), frame("main", 10)]));
    assert_eq!(findings(&report)[2]["cause"], 0);
}

fn the_help_fits_the_cause() {
    let globals = "layout(binding = 0) buffer B { uint o[64]; };";
    for (body, options) in
        [("o[t / 2] = t;", ""), ("o[t / 2] += t;", ""), ("o[t] += 1;", "--groups 2")]
    {
        let ran = glsl("32", globals, body).run(&format!("check k.comp {options}"));
        assert!(
            !ran.exits(1).says("data-race").stdout.to_lowercase().contains("barrier"),
            "{}",
            ran.stdout
        );
    }
    let scratch = Scratch::new();
    scratch.copy(&[
        "tests/bugs/reported/vec3-array-over-packed-floats.bug.comp",
        "tests/bugs/reported/four-points.bin",
    ]);
    scratch
        .run("check vec3-array-over-packed-floats.bug.comp --buffer points=@four-points.bin")
        .says("a stride of 16 bytes");
}

fn saved_buffers_are_not_printed() {
    let scratch = glsl("4", "layout(binding = 0) buffer B { uint o[]; };", "o[t] = 4711;");
    scratch.run("run k.comp --no-tui").says("4711");
    assert!(!scratch.run("run k.comp --no-tui --save o=o.txt").exits(0).stdout.contains("4711"));
}

fn errors_of_a_compiler_come_before_its_warnings() {
    let ran = glsl("4", "#extension GL_EXT_none_such : warn", "missing = 1;").run("check k.comp");
    let places = ["ERROR", "WARNING"].map(|word| ran.stderr.find(word));
    assert!(places[0].is_some() && places[0] < places[1], "{}", ran.stderr);
}

fn an_overrun_in_hlsl_is_a_note_until_its_value_is_used() {
    let source = "RWStructuredBuffer<uint> Out; groupshared uint s[4];
        [numthreads(4, 1, 1)] void main(uint t : SV_GroupIndex, uint g : SV_GroupID) {
            s[t] = t; GroupMemoryBarrierWithGroupSync();
            uint next = s[t + 1];
            Out[4 * g + t] = t < 3 || g == USES ? next : 0; }";
    for (group, severity) in [(99, "note"), (7, "error")] {
        let line = format!("run k.hlsl --json --groups 8 --threads 2 -D USES={group}");
        let report = Scratch::with("k.hlsl", source).run(&line).json();
        let seen: Vec<_> =
            findings(&report).iter().map(|it| (&it["severity"], &it["line"])).collect();
        assert_eq!(seen, [(&json!(severity), &json!(4))]);
    }
}

fn only_the_groupshared_memory_of_the_entry_point_counts() {
    let source = "var<workgroup> small: array<u32, 4096>;\nvar<workgroup> more: u32;
        @compute @workgroup_size(1) fn fits() { small[0] = 1u; }
        @compute @workgroup_size(1) fn passes() { small[0] = more; }";
    let of = |entry| Scratch::with("k.wgsl", source).run(&format!("check k.wgsl --entry {entry}"));
    assert!(!of("fits").exits(0).stdout.contains("device-limit"));
    of("passes").exits(0).says("may take 16388 bytes, and the limit is 16384").says("k.wgsl:1");
}

fn a_variable_of_wgsl_has_its_first_value_in_a_compound_assignment() {
    let source = "@group(0) @binding(0) var<storage, read_write> o: array<f32, 2>;
        @compute @workgroup_size(1) fn main() {
            let d = o[0]; var a = 6.0; a -= d * (1. / 4.); o[0] = a;
            var v = vec2(1., 2.); v.y += d * (1. / 2.); o[1] = v.y; }";
    let report = Scratch::with("k.wgsl", source).run("run k.wgsl --json --buffer o=8,0").json();
    assert_eq!((&report["buffers"]["o"], &report["findings"]), (&json!([4.0, 6.0]), &json!([])));
}
