//! The source, with the mask of each line's latest run. Where there are no lines, the instructions
//! stand in for it.

use trace_format::Location;
use wavedbg_debugger::{Command, Direction, Motion, Note, Step, Travel};

use super::spirv::instructions;
use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, BAD, CHANGED, FAINT, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    key: Some('0'),
    follows_cursor: true,
    ..PaneRules::new("Source", ScreenPart::Source, Draw::Always(source))
};

fn source(app: &App, viewport: Viewport) -> Content {
    let step = app.debugger.here();
    let (recording, file) = (app.debugger.recording(), app.selected_line().file);
    let frame = app.debugger.frame();
    let here = frame.and_then(|frame| frame.location);
    let len = recording.maps().files.get(file).map_or(0, |_| recording.line_count(file));
    match step {
        Some(step) if step.nearest_line().is_none() || len == 0 => {
            return instructions(app, step, viewport);
        }
        None if len == 0 => return viewport.empty("The trace holds no source."),
        _ => {}
    }
    let digits = len.to_string().len();
    let anchor = (app.selected_line().line as usize).saturating_sub(1);
    let mut window = viewport.window(len, anchor, 1);
    let lines: Vec<_> = window.range().map(|row| Location { file, line: row as u32 + 1 }).collect();
    let runs: Vec<_> = lines.iter().map(|at| step.and_then(|step| step.runs_of(*at))).collect();
    let counts = runs.iter().flatten().filter(|(count, _)| *count > 1);
    let count_width = counts.map(|(count, _)| count.to_string().len() + 2).max().unwrap_or(0);
    let texts: Vec<_> =
        lines.iter().map(|at| app.highlighter.borrow_mut().line(recording, *at)).collect();
    // A directive or a comment at the margin says nothing of how deep the code lies.
    let code =
        lines.iter().zip(&texts).filter(|(at, _)| !recording.line(**at).starts_with(['#', '/']));
    let indent = code.filter_map(|(_, text)| text.indentation()).min().unwrap_or(0);
    // The masks get what the code leaves, but at least a cell for each quad of 32 lanes.
    let longest =
        (1..=len as u32).map(|line| recording.line(Location { file, line }).len().min(100));
    let longest = longest.skip(anchor.saturating_sub(200)).take(400).max().unwrap_or(0);
    let room = viewport
        .width
        .saturating_sub(longest + digits + 8)
        .clamp(8, viewport.width.max(20) * 2 / 5);
    let shape = step.map(|step| MaskShape::new(step.wave, app.debugger.place().lane, room));
    let margin = digits + 3 + shape.map_or(0, MaskShape::width);
    let row = |(&at, runs): (&Location, Option<(usize, Step)>), text: Line| {
        let is_current = here == Some(at);
        let mut line = gutter(app, at, is_current, digits);
        let current = step.filter(|_| is_current && app.debugger.frame_depth() == 0);
        if let Some((shape, latest)) = shape.zip(current.or(runs.map(|(_, latest)| latest))) {
            let style = if is_current { ACTIVE.bold() } else { ACTIVE.dim() };
            line = line.then(shape.at(latest).draw(latest.mask(), latest.exited(), style));
        }
        let count = runs.filter(|(count, _)| *count > 1).map(|(count, _)| format!("x{count}"));
        let splits = runs.is_some_and(|(_, latest)| latest.line_splits());
        line = line.pad_to(margin).and(if splits { "┬" } else { " " }, CHANGED);
        line = line.and(format!("{:<1$}", count.unwrap_or_default(), count_width.max(1)), FAINT);
        let dropped = text.indentation().unwrap_or(0).min(indent);
        let has_run = here.is_some_and(|here| at.line < here.line) && runs.is_some();
        let direction = if has_run { Direction::Backward } else { Direction::Forward };
        let command = Command::Move(Travel { motion: Motion::Line(at.line), direction, count: 1 });
        let lines = match is_current {
            true => folded(line, text.skip(dropped).patch(STRONG), viewport),
            false => vec![line.then(text.skip(dropped + app.panned))],
        };
        Line::stacked(lines).on_enter(Action::Run(command))
    };
    let mut rows: Vec<Line> =
        lines.iter().zip(runs).zip(texts).map(|(place, text)| row(place, text)).collect();
    // The further lines of the current one take the place of those farthest from the selected one.
    while rows.len() > 1
        && rows.iter().map(|row| 1 + row.more.len()).sum::<usize>() >= viewport.height
    {
        let is_top = anchor.saturating_sub(window.first) > rows.len() / 2;
        rows.remove(if is_top { 0 } else { rows.len() - 1 });
        (window.first, window.rows) = (window.first + usize::from(is_top), rows.len());
    }
    let is_cut = rows.iter().any(|row| row.width() > viewport.width);
    let function = frame.map(|frame| frame.function);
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

/// The current line is never cut, but goes on below.
fn folded(mut start: Line, mut text: Line, viewport: Viewport) -> Vec<Line> {
    let (mut lines, margin) = (Vec::new(), start.width());
    loop {
        let (first, rest) = text.split(viewport.width.saturating_sub(start.width()).max(8));
        lines.push(start.then(first));
        if rest.indentation().is_none() || lines.len() + 1 >= viewport.height {
            return lines;
        }
        (start, text) = (Line::default().pad_to(margin).and("  ↳ ", FAINT), rest);
    }
}

/// The marks and the number of a line. A click on them sets a breakpoint.
fn gutter(app: &App, at: Location, is_current: bool, digits: usize) -> Line {
    let recording = app.debugger.recording();
    let trace = recording.trace();
    let noted = |Note { place, .. }: &Note| {
        let is_near =
            (place.group, place.wave) == (app.debugger.place().group, app.debugger.place().wave);
        is_near && recording.step(*place).and_then(Step::location) == Some(at)
    };
    let (mark, style) = match () {
        () if app.debugger.breakpoints().iter().any(|each| each.location() == Some(at)) => {
            ("●", BAD)
        }
        () if trace.execution.findings.iter().any(|finding| finding.location == Some(at)) => {
            ("✗", BAD)
        }
        () if app.debugger.notes_in_dispatch().any(noted) => ("✎", CHANGED),
        () => (" ", PLAIN),
    };
    let mut line = Line::default();
    line.button(mark, style, Action::Breakpoint(at));
    let (arrow, style) = if is_current { ("▶", ACCENT.reversed()) } else { (" ", FAINT) };
    line.button(format!("{arrow}{:>digits$}", at.line), style, Action::Breakpoint(at));
    line.and(" ", PLAIN)
}
