//! Buffers and groupshared memory as of this step, beside their final and expected contents.

use wavedbg_debugger::{Cell, Command, MemoryCell, MemoryView, Subject};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::text::{Line, fit};
use crate::theme::{ACCENT, ACTIVE, BAD, FAINT, PLAIN};

pub const PANE: PaneRules = PaneRules {
    key: Some('6'),
    ..PaneRules::new("Memory", ScreenPart::Reports, Draw::Always(memory))
};

type Reading = fn(&MemoryCell) -> Option<Cell>;

fn memory(app: &App, viewport: Viewport) -> Content {
    let (recording, step) = (app.debugger.recording(), app.debugger.here());
    let views = recording.memory_views();
    let Some(view) = views.get(app.memory) else {
        return viewport.empty("The shader uses no memory.");
    };
    let wrong = recording.next_wrong(view, 0);
    let window =
        viewport.window(view.len.min(u32::MAX.into()) as usize, wrong.unwrap_or(0) as usize, 2);
    let cells = recording.memory_cells(step, view, window.first as u64..window.range().end as u64);

    let columns: [(&str, Reading); 3] = [
        ("now", |cell| Some(cell.now)),
        ("in the end", |cell| cell.last),
        ("expected", |cell| cell.expected.map(Cell::Bits)),
    ];
    let name_width = cells
        .iter()
        .map(|cell| cell.name.chars().count())
        .max()
        .unwrap_or(0)
        .min(viewport.width / 2);
    let mut heading = Line::default().pad_to(name_width + 2);
    let start = |cell: &MemoryCell| {
        let (mark, style) = if cell.wrong { ("✗ ", BAD) } else { ("  ", PLAIN) };
        Line::new(format!("{mark}{}", fit(&cell.name, name_width)), style)
    };
    let mut rows: Vec<Line> = cells.iter().map(start).collect();
    for (position, (title, value)) in columns.into_iter().enumerate() {
        let text = |cell: &MemoryCell| {
            value(cell)
                .map(|value| app.debugger.recording().cell_text(value, cell.scalar, app.radix))
        };
        let Some(width) =
            cells.iter().filter_map(text).map(|text| text.len().max(title.len()) + 2).max()
        else {
            continue;
        };
        heading.push(format!("{title:>width$}"), FAINT);
        for (row, cell) in rows.iter_mut().zip(&cells) {
            let style = match (position, value(cell)) {
                (_, Some(Cell::Undefined)) => BAD,
                (0, _) if cell.writer.is_none() && view.writable => FAINT,
                (1, _) if cell.wrong => BAD,
                (2, _) if cell.wrong => ACTIVE,
                _ => PLAIN,
            };
            row.push(format!("{:>width$}", text(cell).unwrap_or_default()), style);
        }
    }
    let end = step.and_then(|step| step.wave.end());
    let in_the_end =
        recording.memory_cells(end, view, window.first as u64..window.range().end as u64);
    let trace = recording.trace();
    let is_whole =
        trace.dispatch.groups == [1; 3] && step.is_some_and(|step| !step.wave.group().cut);
    let finish = |(index, (row, (cell, last))): (u64, (Line, (&MemoryCell, &MemoryCell)))| {
        let writer = cell.writer.or(last.writer).and_then(|at| Some((at, recording.step(at)?)));
        let when = if cell.writer.is_some() { "" } else { "later: " };
        let text = match writer {
            Some((at, step)) => {
                format!("  {when}{}, wave {}, lane {}", step.line_name(), at.wave, at.lane)
            }
            None if view.writable && is_whole => "  no thread".to_owned(),
            None if view.writable => "  no recorded thread".to_owned(),
            None => String::new(),
        };
        row.and(text, FAINT)
            .on_enter(Action::Run(Command::Origin(Subject::Cell(view.clone(), index))))
    };
    Content {
        hint: if wrong.is_none() {
            "Enter goes to its store · m next buffer"
        } else {
            "Enter goes to its store · e next wrong · m next buffer"
        },
        header: vec![
            names(app, &views, viewport.width),
            heading.and(if view.writable { "  written by" } else { "" }, FAINT),
        ],
        rows: (window.first as u64..)
            .zip(rows.into_iter().zip(cells.iter().zip(&in_the_end)))
            .map(finish)
            .collect(),
        window,
        ..Content::default()
    }
}

/// The memories to choose from, from as far left as leaves the chosen one in view.
fn names(app: &App, views: &[MemoryView], width: usize) -> Line {
    let name = |(index, view): (usize, &MemoryView)| {
        let buffer = app.debugger.recording().buffer_name(view);
        let name = match buffer.filter(|_| app.debugger.has_many_dispatches()) {
            Some(buffer) if buffer != view.name => format!("{}={buffer}", view.name),
            _ => view.name.clone(),
        };
        let mut line = Line::default();
        let (text, style) = if index == app.memory {
            (format!("[{name}]"), ACCENT)
        } else {
            (format!(" {name} "), FAINT)
        };
        line.button(text, style, Action::Memory(index));
        match app.debugger.recording().wrong_count(view) {
            0 => line,
            count => line.and(format!("✗{count} "), BAD),
        }
    };
    let mut names: Vec<Line> = views.iter().enumerate().take(app.memory + 16).map(name).collect();
    let fits =
        |first: &usize| names[*first..=app.memory].iter().map(Line::width).sum::<usize>() <= width;
    let first = (0..app.memory).find(fits).unwrap_or(app.memory);
    names.drain(first..).fold(Line::default(), Line::then)
}
