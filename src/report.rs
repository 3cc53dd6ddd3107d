//! A run as text: what ran, its outputs, its `printf` lines, its findings and its verdict.

use std::collections::BTreeSet;
use std::path::Path;

use trace_format::{Backend, Ending, Finding, Image, ImageView, Number, Print, Verdict};
use wavedbg_debugger::plural;
use wavedbg_frontend::{Snapshot, images};
use wavedbg_runner::{Occurrence, Ran, Report, Spot};

use crate::findings::{Printer, grouped};
use crate::hint::{Hints, describe_blame};
use crate::terminal::{Tone, clean, paint};

/// The most dispatches that are listed.
const MAX_LISTED: usize = 24;
/// The most outputs whose values are printed.
const MAX_OUTPUTS: usize = 6;
/// The most scalars of one buffer that are printed.
const MAX_SHOWN: usize = 128;
/// The most lines of one image.
const MAX_LINES: usize = 8;
const WIDTH: usize = 100;

pub fn text(report: &Report, file: &Path, hints: &Hints) -> String {
    let mut lines = vec![heading(report, file)];
    if report.dispatches.len() > 1 {
        let row = |ran: &Ran| {
            let name = ran.shader.file_name().unwrap_or_default().display();
            format!("{:>5}  {name}, {}: {}", ran.number, ran.entry(), shape(ran))
        };
        lines.extend(report.dispatches.iter().take(MAX_LISTED).map(row));
        let rest = report.dispatches.len().saturating_sub(MAX_LISTED);
        lines.extend((rest > 0).then(|| format!("       and {rest} more")));
    }
    lines.extend(report.notices().iter().map(|notice| format!("note: {notice}")));
    lines.extend(outputs(report));
    if report.dispatches.iter().any(|ran| !ran.prints.is_empty()) {
        lines.push(String::new());
        for ran in &report.dispatches {
            let dispatch = (report.dispatches.len() > 1).then_some(ran.number);
            lines.extend(ran.prints.iter().map(|print| printed(dispatch, print)));
        }
    }
    clean(&lines.join("\n")) + "\n\n" + &findings(report, hints) + &verdict(report, hints)
}

/// The first values of each output. One that is saved, or one of many, gets only its title.
fn outputs(report: &Report) -> Vec<String> {
    let (mut lines, are_many) = (Vec::new(), report.outputs.len() > MAX_OUTPUTS);
    let is_finished = report.last().ending == Ending::Finished;
    for (index, snapshot) in report.outputs.values().enumerate() {
        let mut own =
            snapshot.view.image.map_or_else(|| listing(snapshot), |it| texels(snapshot, it));
        let is_saved =
            is_finished && report.saves.iter().any(|(_, saved)| saved.name == snapshot.name);
        if is_saved || are_many {
            own.truncate(1);
            own[0] += if is_saved { ", saved" } else { "" };
        }
        lines.extend((index == 0 || !are_many).then(String::new));
        lines.extend(own);
    }
    lines.extend(are_many.then(|| "(for their values, see --json or --save)".to_owned()));
    lines
}

/// Each finding once, however many dispatches have it.
fn findings(report: &Report, hints: &Hints) -> String {
    let mut all = Vec::<(&Ran, usize, BTreeSet<usize>)>::new();
    for ran in &report.dispatches {
        for (index, finding) in ran.findings.iter().enumerate() {
            let is_same = |first: &Ran, other: &Finding| {
                (&first.shader, first.entry(), other.code, other.location, &other.related)
                    == (&ran.shader, ran.entry(), finding.code, finding.location, &finding.related)
            };
            match all.iter_mut().find(|(first, at, _)| {
                first.number != ran.number && is_same(first, &first.findings[*at])
            }) {
                Some((.., others)) => drop(others.insert(ran.number)),
                None => all.push((ran, index, BTreeSet::new())),
            }
        }
    }
    let occurrences = all.iter().map(|&(ran, index, _)| Occurrence {
        finding: &ran.findings[index],
        dispatch: ran.number,
        only_with: None,
    });
    let printer = |position: usize, is_whole: bool| {
        let (ran, index, ref others) = all[position];
        let (finding, hints) = (&ran.findings[index], hints.of_dispatch(Some(ran.number)));
        let command = is_whole.then(|| hints.at(finding, Spot::Finding(index))).flatten();
        let again = if others.is_empty() {
            String::new()
        } else {
            format!(", and in {} more", others.len())
        };
        let note = (report.dispatches.len() > 1)
            .then(|| format!("this happens in dispatch {}{again}", ran.number));
        Printer { maps: ran.maps(), stage: ran.stage(), main: &ran.shader, note, command }
    };
    let parts = grouped(&occurrences.collect::<Vec<_>>(), printer);
    parts.into_iter().map(|part| part + "\n\n").collect()
}

/// The scalars of a buffer or the channels of an image; none for each that is undefined.
pub fn values(snapshot: &Snapshot) -> impl Iterator<Item = Option<Number>> {
    snapshot.view.values(snapshot.bytes()).map(move |value| {
        (!snapshot.output.is_undefined(value.bytes)).then(|| value.scalar.number(value.bits))
    })
}

fn heading(report: &Report, file: &Path) -> String {
    let place = match &report.last().backend {
        Backend::Emulator => "in the emulator".to_owned(),
        Backend::Vulkan { device, driver } => format!("on {device} ({driver})"),
    };
    let (file, work, lanes) = (file.display(), work(report), report.wave_size);
    format!("{file}: {work}, in waves of {lanes}, {place}, compiled by {}", compilers(report))
}

pub fn compilers(report: &Report) -> String {
    let names: BTreeSet<_> = report.dispatches.iter().map(|ran| ran.compiler).collect();
    Vec::from_iter(names).join(" and ")
}

/// `12 dispatches`, or the shape of the only one.
pub fn work(report: &Report) -> String {
    match &report.dispatches[..] {
        [only] => shape(only),
        all => format!("{} dispatches", all.len()),
    }
}

/// `4 workgroups of 8x8x1 threads`.
fn shape(ran: &Ran) -> String {
    if let Some(draw) = &ran.draw {
        return draw.outline();
    }
    let count = |axes: [u32; 3], noun: &str| match axes {
        [x, 1, 1] => plural(x as usize, noun),
        [x, y, z] => format!("{x}x{y}x{z} {noun}s"),
    };
    format!("{} of {}", count(ran.groups, "workgroup"), count(ran.maps().group_size, "thread"))
}

/// A title, then rows of values, each led by the index of its first.
fn listing(snapshot: &Snapshot) -> Vec<String> {
    let view = &snapshot.view;
    let count = view.scalar_count(snapshot.bytes().len() as u64);
    let show =
        |value: Option<Number>| value.map_or("undefined".to_owned(), |number| number.to_string());
    let mut cells: Vec<String> = values(snapshot).take(MAX_SHOWN).map(show).collect();
    let width = cells.iter().map(String::len).max().unwrap_or(0) + 1;
    let per_row = 1 << ((WIDTH - 8) / width).clamp(1, 16).ilog2();
    let is_zero = |value: Option<Number>| value.is_some_and(|number| number.to_f64() == 0.0);
    let last_to_show =
        cells.iter().rposition(|cell| cell != "0" && cell != "0.0").map_or(0, |at| at + 1);
    let kept = last_to_show.max(1).next_multiple_of(per_row).min(cells.len());
    let rest_is_zero = values(snapshot).skip(kept).all(is_zero);
    if rest_is_zero {
        cells.truncate(kept);
    }
    let mut lines = vec![format!(
        "{}: {}, {count} value{}",
        snapshot.name,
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

/// A title, then the first texels, each line led by the coordinates of its first.
fn texels(snapshot: &Snapshot, image: Image) -> Vec<String> {
    let mut lines =
        vec![format!("{}: {}, {}", snapshot.name, image.kind.name(), images::describe(&image))];
    let Some(layout) = image.format.layout() else { return lines };
    let show = |value: Option<Number>| value.map_or("undefined".to_owned(), |it| it.to_string());
    let cells: Vec<String> = values(snapshot).take(MAX_SHOWN).map(show).collect();
    let (channels, view) = (layout.channel_count(), ImageView::whole(image));
    let width = cells.iter().map(String::len).max().unwrap_or(0) + 1;
    let mut shown = 0;
    for (index, texel) in (0u64..).zip(cells.chunks_exact(channels)) {
        let Some(position) = view.texel_at(index * u64::from(layout.bytes)) else { break };
        let text: String = texel.iter().map(|cell| format!("{cell:>width$}")).collect();
        let text = if channels > 1 { text + " |" } else { text };
        let is_full = lines.len() > MAX_LINES;
        match lines.last_mut().filter(|line| position.at[0] > 0 && line.len() + text.len() <= WIDTH)
        {
            Some(line) => *line += &text,
            None if is_full => break,
            None => lines.push(format!("{:>9} |{text}", view.subscript(position))),
        }
        shown += 1;
    }
    let rest = image.bytes() / u64::from(layout.bytes) - shown;
    lines.extend((rest > 0).then(|| format!("          | {rest} more; see --json or --save")));
    lines
}

fn printed(dispatch: Option<usize>, print: &Print) -> String {
    let dispatch = dispatch.map(|number| format!("dispatch {number} ")).unwrap_or_default();
    let (group, text) = (print.group, print.text.trim_end_matches('\n'));
    format!("[{dispatch}group {group} wave {} lane {}] {text}", print.wave, print.lane.0)
}

fn verdict(report: &Report, hints: &Hints) -> String {
    let (last, place) = (report.last(), report.place("in", report.last().number));
    let stopped = |why| {
        format!("{} {place}{why}, so the outputs are incomplete\n", paint("stopped:", Tone::Bad))
    };
    match (&last.ending, report.verdict) {
        (Ending::StepLimit, _) if last.backend != Backend::Emulator => {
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
    let (mut lines, ran) = (report.failures(), report.first_failed().unwrap_or(report.last()));
    let place = report.place("in", ran.number);
    lines.extend(ran.blame.as_ref().map(|blame| place + &describe_blame(blame)));
    let hints = hints.of_dispatch(Some(ran.number));
    lines.push(format!("debug it: {}", hints.at_wrong_value(ran.blame.as_ref())));
    clean(&lines.join("\n      "))
}
