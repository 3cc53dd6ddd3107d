//! A run as text: what ran, its outputs, its `printf` lines, its findings and its verdict.

use std::path::Path;

use trace_format::{Backend, BufferId, Ending, Number, Print, Trace, Verdict};
use wavedbg_debugger::{plural, triple};
use wavedbg_runner::{Report, Spot};

use crate::findings::Printer;
use crate::hint::{Hints, describe_blame};
use crate::terminal::{Tone, clean, paint};

/// The most scalars of one buffer that are printed.
const MAX_SHOWN: usize = 128;
const WIDTH: usize = 100;

pub fn text(report: &Report, file: &Path, hints: &Hints) -> String {
    let trace = &report.trace;
    let mut lines = vec![heading(trace, file)];
    lines.extend(trace.notices.iter().map(|notice| format!("note: {notice}")));
    for (buffer, _) in trace.execution.outputs.iter().filter(|(_, output)| output.is_some()) {
        lines.push(String::new());
        lines.extend(listing(report, buffer));
    }
    if !trace.execution.prints.is_empty() {
        lines.push(String::new());
        lines.extend(trace.execution.prints.iter().map(printed));
    }
    let mut text = clean(&lines.join("\n")) + "\n\n";
    for (index, finding) in trace.execution.findings.iter().enumerate() {
        let command = hints.at(finding, Spot::Finding(index));
        text += &Printer { maps: &trace.maps, main: file, note: None, command }.render(finding);
        text += "\n\n";
    }
    text + &verdict(report, hints)
}

/// The scalars of a buffer after the run; none for each that is undefined.
pub fn values(report: &Report, buffer: BufferId) -> impl Iterator<Item = Option<Number>> {
    let output = report.trace.execution.outputs[buffer].iter();
    let whole = output.filter_map(|output| Some((output, output.contents.as_ref()?)));
    whole.flat_map(move |(output, bytes)| {
        report.views[buffer].scalars(bytes.len() as u64).map(|(offset, scalar)| {
            let is_defined = !output.is_undefined(offset as u32..offset as u32 + scalar.bytes());
            scalar.read(bytes, offset).filter(|_| is_defined).map(|bits| scalar.number(bits))
        })
    })
}

fn heading(trace: &Trace, file: &Path) -> String {
    let place = match &trace.execution.backend {
        Backend::Emulator => "in the emulator".to_owned(),
        Backend::Vulkan { device, driver } => format!("on {device} ({driver})"),
    };
    let lanes = trace.options.wave_size;
    format!("{}: {}, in waves of {lanes}, {place}", file.display(), dispatch(trace))
}

/// `4 workgroups of 8x8x1 threads`.
pub fn dispatch(trace: &Trace) -> String {
    let count = |axes: [u32; 3], noun: &str| match axes {
        [x, 1, 1] => plural(x as usize, noun),
        [x, y, z] => format!("{x}x{y}x{z} {noun}s"),
    };
    let (groups, threads) = (trace.dispatch.groups, trace.maps.group_size);
    format!("{} of {}", count(groups, "workgroup"), count(threads, "thread"))
}

/// A title, then rows of values, each led by the index of its first.
fn listing(report: &Report, buffer: BufferId) -> Vec<String> {
    let (view, facts) = (&report.views[buffer], &report.trace.dispatch.buffers[buffer]);
    let count = view.scalar_count(facts.size);
    let show =
        |value: Option<Number>| value.map_or("undefined".to_owned(), |number| number.to_string());
    let mut cells: Vec<String> = values(report, buffer).take(MAX_SHOWN).map(show).collect();
    let width = cells.iter().map(String::len).max().unwrap_or(0) + 1;
    let per_row = 1 << ((WIDTH - 8) / width).clamp(1, 16).ilog2();
    let is_zero = |value: Option<Number>| value.is_some_and(|number| number.to_f64() == 0.0);
    let last_to_show =
        cells.iter().rposition(|cell| cell != "0" && cell != "0.0").map_or(0, |at| at + 1);
    let kept = last_to_show.max(1).next_multiple_of(per_row).min(cells.len());
    let rest_is_zero = values(report, buffer).skip(kept).all(is_zero);
    if rest_is_zero {
        cells.truncate(kept);
    }
    let mut lines = vec![format!(
        "{}: {}, {count} value{}",
        facts.name,
        view.element_name(),
        if count == 1 { "" } else { "s" }
    )];
    for (index, row) in cells.chunks(per_row).enumerate() {
        let row: String = row.iter().map(|cell| format!("{cell:>width$}")).collect();
        lines.push(format!("{:>5} |{row}", index * per_row));
    }
    match count - cells.len() as u64 {
        0 => {}
        rest if rest_is_zero => lines.push(format!("      | {rest} more, all zero")),
        rest => lines.push(format!("      | {rest} more; see --json or --save")),
    }
    lines
}

fn printed(print: &Print) -> String {
    let (group, text) = (triple(print.group), print.text.trim_end_matches('\n'));
    format!("[group {group} wave {} lane {}] {text}", print.wave, print.lane.0)
}

fn verdict(report: &Report, hints: &Hints) -> String {
    let trace = &report.trace;
    let stopped =
        |why| format!("{} {why}, so the outputs are incomplete\n", paint("stopped:", Tone::Bad));
    match (&trace.execution.ending, trace.judgement.verdict) {
        (Ending::StepLimit, _) if trace.execution.backend != Backend::Emulator => {
            stopped("the dispatch passed the time limit")
        }
        (Ending::StepLimit, _) => stopped("a wave passed the step limit"),
        (Ending::Interrupted, _) => stopped("the run was interrupted"),
        (Ending::Unsupported { .. }, _) => stopped("a wave reached an instruction that cannot run"),
        (Ending::Finished, Verdict::None) => {
            "done: there are no expectations to check\n".to_owned()
        }
        (Ending::Finished, Verdict::Pass) => {
            format!("{} every expectation holds\n", paint("pass:", Tone::Good))
        }
        (Ending::Finished, Verdict::Fail) => {
            format!("{} {}\n", paint("fail:", Tone::Bad), failure(report, hints))
        }
    }
}

/// The expectations that failed, who stored the first wrong value, and how to get there.
pub fn failure(report: &Report, hints: &Hints) -> String {
    let mut lines = report.trace.judgement.failures.clone();
    lines.extend(report.blame.as_ref().map(describe_blame));
    lines.push(format!("debug it: {}", hints.at_wrong_value(report.blame.as_ref())));
    clean(&lines.join("\n      "))
}
