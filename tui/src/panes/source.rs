//! The source, with the mask of each line's latest run; and the instructions, which stand in for it
//! where there are no lines.

use trace_format::{LaneMask, Location};
use wavedbg_debugger::Step;

use super::{Content, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::mask::MaskShape;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, BAD, CHANGED, FAINT, PLAIN, STRONG, WAVE_OP};

pub fn source(app: &App, step: Option<Step>, viewport: Viewport) -> Content {
    let (recording, file) = (app.debugger.recording(), app.selected_line().file);
    let here = step.and_then(Step::location);
    let len = recording.maps().files.get(file).map_or(0, |_| recording.line_count(file));
    match step {
        Some(step) if step.nearest_line().is_none() || len == 0 => {
            return instructions(app, step, viewport);
        }
        None if len == 0 => return viewport.empty("The trace holds no source."),
        _ => {}
    }
    let shape = step
        .map(|step| MaskShape::new(step.wave, app.debugger.place().lane, viewport.width * 2 / 5));
    let shape = shape.map(|wide| match step {
        Some(step) if viewport.width < wide.width() + 60 => {
            MaskShape::new(step.wave, app.debugger.place().lane, (viewport.width / 4).max(9))
        }
        _ => wide,
    });
    let digits = len.to_string().len();
    let window = viewport.window(len, (app.selected_line().line as usize).saturating_sub(1), 1);
    let lines: Vec<_> = window.range().map(|row| Location { file, line: row as u32 + 1 }).collect();
    let runs: Vec<_> = lines.iter().map(|at| step.and_then(|step| step.runs_of(*at))).collect();
    let count_width =
        runs.iter().flatten().map(|(count, _)| count.to_string().len() + 1).fold(3, usize::max);
    let row = |(&at, runs): (&Location, Option<(usize, Step)>)| {
        let current = step.filter(|_| here == Some(at));
        let mut line = gutter(app, at, current.is_some(), digits);
        let latest = current.or(runs.map(|(_, latest)| latest));
        let width = line.width() + shape.map_or(0, MaskShape::width);
        if let Some((shape, latest)) = shape.zip(latest) {
            let style = if current.is_some() { ACTIVE.bold() } else { ACTIVE.dim() };
            line = line.then(shape.draw(latest.mask(), latest.exited(), style));
        }
        let count = runs.filter(|(count, _)| *count > 1).map(|(count, _)| format!("x{count}"));
        let splits = runs.is_some_and(|(_, latest)| latest.line_splits());
        line = line.pad_to(width).and(if splits { " ┬" } else { "  " }, CHANGED);
        let text = app.highlighter.borrow_mut().line(recording, at).skip(app.panned);
        let line = line.and(format!("{:<count_width$} ", count.unwrap_or_default()), FAINT);
        let behind = here.is_some_and(|here| at.line < here.line) && runs.is_some();
        let command = format!("{}until {}", if behind { "reverse-" } else { "" }, at.line);
        line.then(if current.is_some() { text.patch(STRONG) } else { text })
            .on_enter(Action::Run(command))
    };
    let rows: Vec<Line> = lines.iter().zip(runs).map(row).collect();
    let is_cut = |(at, row): (&Location, &Line)| here == Some(*at) && row.width() > viewport.width;
    let is_cut = lines.iter().zip(&rows).any(is_cut);
    let function = step.and_then(|step| Some(step.frames().first()?.function));
    let title = Line::new(&recording.maps().files[file].name, PLAIN);
    let aside =
        if here.is_none() && step.is_some() { " has no lines; 9 shows its code" } else { "" };
    Content {
        title: Some(
            title
                .and(function.map(|name| format!(" · {name}")).unwrap_or_default(), FAINT)
                .and(aside, CHANGED),
        ),
        hint: match viewport.selected {
            Some(_) => "Enter runs to this line · b breakpoint",
            None if app.panned > 0 || is_cut => "H L scroll sideways",
            None => "",
        },
        header: vec![
            Line::default()
                .pad_to(digits + 3)
                .then(shape.map(MaskShape::ruler).unwrap_or_default()),
        ],
        rows,
        window,
        ..Content::default()
    }
}

/// The marks and the number of a line. A click on them sets a breakpoint.
fn gutter(app: &App, at: Location, is_current: bool, digits: usize) -> Line {
    let recording = app.debugger.recording();
    let trace = recording.trace();
    let noted = |place: &trace_format::Place| {
        let is_near =
            (place.group, place.wave) == (app.debugger.place().group, app.debugger.place().wave);
        is_near && recording.step(*place).and_then(Step::location) == Some(at)
    };
    let (mark, style) = match () {
        () if app.debugger.breakpoints().iter().any(|each| each.location == Some(at)) => ("●", BAD),
        () if trace.execution.findings.iter().any(|finding| finding.location == Some(at)) => {
            ("✗", BAD)
        }
        () if trace.annotations.notes.iter().any(|(place, _)| noted(place)) => ("✎", CHANGED),
        () => (" ", PLAIN),
    };
    let mut line = Line::default();
    line.button(mark, style, Action::Breakpoint(at));
    let (arrow, style) = if is_current { ("▶", ACCENT.reversed()) } else { (" ", FAINT) };
    line.button(format!("{arrow}{:>digits$}", at.line), style, Action::Breakpoint(at));
    line.and(" ", PLAIN)
}

pub fn instructions(app: &App, step: Step, viewport: Viewport) -> Content {
    let lines = match app.debugger.disassembly() {
        Ok(lines) => lines,
        Err(error) => return viewport.empty(&error.to_string()),
    };
    let current = step.site().instruction as usize;
    let own = app.debugger.instructions().unwrap_or_default();
    let shown: Vec<usize> = (0..lines.len()).filter(|index| app.debugger.is_code(*index)).collect();
    let window = viewport.window(shown.len(), shown.partition_point(|index| *index < current), 0);
    let shape = MaskShape::new(step.wave, app.debugger.place().lane, viewport.width / 4);
    let row = |&index: &usize| {
        let text = lines[index].trim();
        let style = match () {
            () if text.contains("OpGroupNonUniform") => WAVE_OP,
            () if index == current => STRONG,
            () if own.contains(&index) || step.location().is_none() => PLAIN,
            () => FAINT,
        };
        let gutter = match index == current {
            true => Line::new("▶ ", ACCENT).then(shape.draw(step.mask(), LaneMask::EMPTY, ACTIVE)),
            false => Line::default(),
        };
        gutter.pad_to(shape.width() + 3).and(text, style)
    };
    let function = step.frames().first().map_or("", |frame| frame.function);
    let title = if step.location().is_some() {
        step.line_name()
    } else {
        format!("{function} has no lines")
    };
    Content {
        title: Some(Line::new(title, FAINT)),
        rows: shown[window.range()].iter().map(row).collect(),
        window,
        ..Content::default()
    }
}
