//! `wavedbg diff`. For a difference that no device gives on request, a trace is edited or run under another schedule.

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{ColumnSource, LaneMask, Order, Role, SiteKind, Trace, WaveLog};
use wavedbg_progress::Progress;

use crate::agreement::assert_agreement;
use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        the_same_run_agrees,
        the_order_of_a_branchs_sides_does_not_matter,
        switch_grouping_is_pinned_to_its_switch,
        a_switch_may_not_part_lanes_with_one_selector,
        a_switch_is_judged_by_the_selectors_of_the_trace_that_splits,
        an_index_past_the_end_is_the_same_however_far,
        a_wrong_value_is_forbidden,
        rounding_is_allowed_and_hides_no_wrong_value,
        what_follows_from_the_order_of_atomics_is_allowed,
        wave_sizes_are_compared_by_thread,
        a_value_that_was_not_recorded_is_a_gap,
        outputs_of_different_sizes_differ,
        a_finding_that_excuses_a_difference_is_named,
    ]
}

/// Eight threads. The body starts on line 6.
fn recorded(body: &str, options: [&str; 2]) -> Scratch {
    let source = format!(
        "enable subgroups;\n@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n\
         var<workgroup> counter: atomic<u32>;\n@compute @workgroup_size(8)\n\
         fn main(@builtin(local_invocation_index) t: u32) {{\n{body}\n}}"
    );
    let scratch = Scratch::with("a.wgsl", source);
    for (name, options) in ["a", "b"].into_iter().zip(options) {
        scratch.run(&format!("record a.wgsl {options} -o {name}.wavetrace")).exits(0);
    }
    scratch
}

fn edit(scratch: &Scratch, change: impl FnOnce(&mut Trace)) {
    let mut trace = Trace::open(&scratch.path("b.wavetrace")).unwrap();
    change(&mut trace);
    scratch.write("b.wavetrace", trace.to_bytes().unwrap());
}

/// Writes the first wave again, with these steps in this order, and each column as `change` leaves it.
pub fn rewrite(
    trace: &mut Trace,
    steps: Vec<usize>,
    change: impl Fn(&trace_format::Site, Role, &mut Vec<u32>),
) {
    let (old, mut new) = (&trace.execution.groups[0].waves[0].log, WaveLog::default());
    for step in steps {
        let site = &trace.maps.sites[old.site(step)];
        new.push(old.site(step), old.mask(step), 0);
        for (field, column) in site.fields.iter().zip(old.columns(step)) {
            let mut bits = column.bits.iter().map(|bits| *bits as u32).collect();
            change(site, field.role, &mut bits);
            let source = if bits.is_empty() {
                ColumnSource::NotRecorded
            } else {
                ColumnSource::Narrow(&bits)
            };
            new.push_column(source, LaneMask::EMPTY);
        }
    }
    trace.execution.groups[0].waves[0].log = new;
}

/// Changes the values that are written to variables on a line.
fn change_writes(scratch: &Scratch, line: u32, change: impl Fn(&mut Vec<u32>)) {
    edit(scratch, |trace| {
        rewrite(trace, (0..trace.steps()).collect(), |site, role, bits| {
            let is_write = matches!(site.kind, SiteKind::Write(_)) && role == Role::Value;
            if is_write && site.location.is_some_and(|at| at.line == line) {
                change(bits);
            }
        });
    });
}

/// The class and line of each difference, once the exit statuses are seen to fit them.
#[track_caller]
fn classes(scratch: &Scratch) -> Value {
    let ran = scratch.run("diff a.wavetrace b.wavetrace --json");
    let report = ran.json();
    ran.exits(i32::from(report["same"] == false));
    scratch
        .run("diff a.wavetrace b.wavetrace --forbidden-only")
        .exits(i32::from(report["forbidden"] == true));
    let differences = report["differences"].as_array().unwrap().iter();
    differences.map(|each| json!([each["class"], each["line"], each["allowed"]])).collect()
}

const BRANCH: &str =
    "var n = 0u;\nif t < 3 {\nn = subgroupAdd(t);\n} else {\nn = subgroupMax(t);\n}\ndata[t] = n;";

fn the_same_run_agrees() {
    recorded(BRANCH, ["", "--threads 1"])
        .run("diff a.wavetrace b.wavetrace")
        .exits(0)
        .says("The traces agree");
}

fn the_order_of_a_branchs_sides_does_not_matter() {
    let scratch = recorded(BRANCH, ["", ""]);
    edit(&scratch, |trace| {
        let log = &trace.execution.groups[0].waves[0].log;
        let mut steps: Vec<usize> = (0..log.len()).collect();
        let side = |mask| steps.iter().filter(|step| log.mask(**step) == LaneMask(mask)).count();
        let (first, second) = (side(0x07), side(0xf8));
        let start = steps.iter().position(|step| log.mask(*step) == LaneMask(0x07)).unwrap();
        steps[start..start + first + second].rotate_left(first);
        rewrite(trace, steps, |_, _, _| {});
    });
    assert_eq!(classes(&scratch), json!([]));
}

fn switch_grouping_is_pinned_to_its_switch() {
    let body = "var n = 0u;\nswitch t % 4 {\ncase 0, 1: {\nn = subgroupAdd(1u);\n}\ndefault: {}\n}\ndata[t] = n;";
    let scratch = recorded(body, ["", "--switch by-value"]);
    assert_eq!(classes(&scratch), json!([["switch-grouping", 9, true]]));
    scratch
        .run("diff a.wavetrace b.wavetrace")
        .says("the switch on line 7")
        .says("0x33")
        .says("0x11");
}

fn a_switch_may_not_part_lanes_with_one_selector() {
    let scratch = recorded("switch t % 2 {\ncase 0: {\ndata[t] = 1;\n}\ndefault: {}\n}", ["", ""]);
    edit(&scratch, |trace| {
        let (wave, mut split) = (&mut trace.execution.groups[0].waves[0], WaveLog::default());
        for step in 0..wave.log.len() {
            let mask = wave.log.mask(step);
            for part in if mask.0 == 0x55 { vec![0x05, 0x50] } else { vec![mask.0] } {
                split.push(wave.log.site(step), LaneMask(part), 0);
                for column in wave.log.columns(step) {
                    let bits: Vec<_> = column.bits.iter().map(|bits| *bits as u32).collect();
                    split.push_column(ColumnSource::Narrow(&bits), LaneMask::EMPTY);
                }
            }
        }
        (wave.log, trace.maps.maximal_reconvergence) = (split, true);
    });
    scratch
        .run("diff b.wavetrace a.wavetrace --forbidden-only")
        .exits(1)
        .says("NOT allowed (mask)");
}

/// The first switch changes the selector of lanes 3 to 5 in the second: to 4, from the 3 of lanes 0 to 2.
fn a_switch_is_judged_by_the_selectors_of_the_trace_that_splits() {
    let body = "var n = 0u;\nswitch t % 2 {\ncase 0, 1: { n = subgroupAdd(1u); }\ndefault: {}\n}\n\
        switch 3 + u32(t > 5) + u32(t > 2) * u32(t < 6) * u32(n != 8) {\n\
        case 3, 4: { data[t] = subgroupAdd(1u); }\ndefault: {}\n}";
    let scratch = recorded(body, ["", "--switch by-value"]);
    assert_eq!(classes(&scratch), json!([["switch-grouping", 8, true]]));
}

fn an_index_past_the_end_is_the_same_however_far() {
    let scratch = recorded("data[t + 0x7000000f] = 1;", ["", ""]);
    edit(&scratch, |trace| {
        rewrite(trace, (0..trace.steps()).collect(), |site, role, bits| {
            if site.kind == SiteKind::Store && role == Role::Offset {
                bits.iter_mut().for_each(|offset| *offset ^= 1);
            }
        });
    });
    assert_eq!(classes(&scratch), json!([]));
}

fn a_wrong_value_is_forbidden() {
    let scratch = recorded(BRANCH, ["", ""]);
    change_writes(&scratch, 10, |bits| bits[5] = 6);
    assert_eq!(classes(&scratch), json!([["value", 10, false]]));
    let difference = &scratch.run("diff a.wavetrace b.wavetrace --json").json()["difference"];
    assert_eq!(
        [&difference["lanes"], &difference["a"]["value"], &difference["b"]["value"]],
        [&json!("0x20"), &json!(7), &json!(6)]
    );
}

fn rounding_is_allowed_and_hides_no_wrong_value() {
    let scratch = recorded("let x = sin(f32(t));\nlet n = t * 5;\ndata[t] = n + u32(x);", ["", ""]);
    change_writes(&scratch, 6, |bits| bits[2] += 2);
    assert_eq!(classes(&scratch), json!([["float-precision", 6, true]]));
    change_writes(&scratch, 7, |bits| bits[2] += 1);
    assert_eq!(classes(&scratch), json!([["float-precision", 6, true], ["value", 7, false]]));
}

fn what_follows_from_the_order_of_atomics_is_allowed() {
    let body = "let slot = atomicAdd(&counter, 1u);\nvar n = 0u;\nfor (var i = 0u; i < slot; i++) {\nn += subgroupAdd(t);\n}\ndata[slot] = n;";
    let scratch = recorded(body, ["", ""]);
    edit(&scratch, |trace| {
        trace.options.schedule.order = Order::Falling;
        let control =
            wavedbg_emulator::Control { threads: 1, progress: &Progress::default(), watch: None };
        trace.execution = wavedbg_runner::execute(&trace.dispatch, &trace.options, control)
            .unwrap()
            .outcome
            .execution;
    });
    assert_eq!(classes(&scratch), json!([["atomics-order", 6, true]]));
}

fn wave_sizes_are_compared_by_thread() {
    let sizes = ["--wave-size 4", "--wave-size 8"];
    assert_eq!(
        classes(&recorded("if t > 2 {\ndata[t] = quadSwapX(t) * 0 + t;\n}", sizes))[0][0],
        json!(null)
    );
    assert_eq!(classes(&recorded(BRANCH, sizes)), json!([["wave-size", 10, true]]));
}

fn a_value_that_was_not_recorded_is_a_gap() {
    let scratch = recorded(BRANCH, ["", ""]);
    change_writes(&scratch, 10, Vec::clear);
    scratch.run("diff a.wavetrace b.wavetrace").exits(0).says("could not record some values");
    scratch
        .run("replay b.wavetrace -x 'goto end' -x 'print n'")
        .says("n = [ 3, 3, 3, ?, ?, ?, ?, ? ]");
}

fn outputs_of_different_sizes_differ() {
    let scratch = recorded("data[t] = t;", ["--buffer data=zeros:8", "--buffer data=zeros:9"]);
    scratch.run("diff a.wavetrace b.wavetrace").exits(1).says("32 bytes").says("36 bytes");
}

fn a_finding_that_excuses_a_difference_is_named() {
    let scratch = recorded("let n = t * 5;\ndata[0] = n;", ["", ""]);
    assert_agreement(&scratch.run("diff a.wavetrace b.wavetrace"));
    change_writes(&scratch, 6, |bits| bits[2] += 1);
    assert_eq!(classes(&scratch), json!([["data-race", 6, true]]));
    scratch.run("diff a.wavetrace b.wavetrace").says("the data-race finding on line 7");
}
