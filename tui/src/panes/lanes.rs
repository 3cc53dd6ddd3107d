//! The variables in scope, by lane. What the last line wrote stands out.

use trace_format::LaneMask;
use wavedbg_debugger::{Part, Radix, Row, Step};

use super::{Content, Viewport};
use crate::app::App;
use crate::grid::{self, Grid, GridRow};
use crate::input::Action;
use crate::text::Line;
use crate::theme::{CHANGED, FAINT, PLAIN};

enum Entry {
    Display(String, Radix, Row),
    /// A part of a variable, with its label.
    Part(Part, String),
}

enum Shown {
    ByLane(GridRow),
    /// A label, and one text for all lanes.
    Once(String, Line),
}

pub fn lanes(app: &App, step: Step, viewport: Viewport) -> Content {
    let mut entries = Vec::new();
    for (name, radix, rows) in app.debugger.displays() {
        let radix = if radix == Radix::Natural { app.radix } else { radix };
        entries.extend(
            rows.into_iter()
                .take(16)
                .map(|row| Entry::Display(format!("{name}{}", row.path), radix, row)),
        );
    }
    let displays = entries.len();
    for part in step.locals() {
        list(app, step, part, "", 0, &mut entries);
    }
    // A local that was just written is kept in view; the statics only if no local was.
    let fresh = entries.iter().enumerate().filter_map(|(row, entry)| match entry {
        Entry::Part(part, _) if step.is_small(part) && !step.just_written(part).is_empty() => {
            Some((step.is_local(part), row))
        }
        Entry::Part(..) | Entry::Display(..) => None,
    });
    let anchor = if displays > 0 { 0 } else { fresh.max().map_or(viewport.first, |(_, row)| row) };
    let window = viewport.window(entries.len(), anchor, 2);
    let shown: Vec<_> =
        entries[window.range()].iter().map(|entry| show(app, step, entry)).collect();

    let by_lane = shown
        .iter()
        .filter_map(|shown| if let Shown::ByLane(row) = shown { Some(row) } else { None });
    let label = entries
        .iter()
        .map(|(Entry::Display(label, ..) | Entry::Part(_, label))| label.chars().count())
        .max();
    let grid =
        Grid::new(by_lane, step, app.debugger.place().lane, label.unwrap_or(0), viewport.width);
    // With room to spare, further lanes follow in bands of their own.
    let bands = grid.bands((viewport.height + 1) / (entries.len() + 3));
    let line = |shown: &Shown, band| match shown {
        Shown::ByLane(row) => grid.row(row, band),
        Shown::Once(label, text) => grid.label(label, PLAIN).then(text.clone()),
    };
    let with_action = |(shown, entry): (&Shown, &Entry)| {
        line(shown, &bands[0]).on_enter(match entry {
            Entry::Display(name, ..) => Action::Variable(name.clone(), false),
            Entry::Part(part, _) => Action::Variable(part.name.clone(), !step.is_small(part)),
        })
    };
    let mut footer = Vec::new();
    for band in &bands[1..] {
        footer.extend([Line::default(), grid.numbers(band), grid.states(step, band)]);
        footer.extend(
            shown
                .iter()
                .filter(|shown| matches!(shown, Shown::ByLane(_)))
                .map(|shown| line(shown, band)),
        );
    }
    if entries.is_empty() {
        footer.push(Line::new("No variable is in scope.", FAINT));
    }
    Content {
        hint: "Enter origin · Space unfold · x hex",
        header: vec![grid.numbers(&bands[0]), grid.states(step, &bands[0])],
        rows: shown.iter().zip(&entries[window.range()]).map(with_action).collect(),
        footer,
        window,
        ..Content::default()
    }
}

fn list(app: &App, step: Step, part: Part, parent: &str, depth: usize, entries: &mut Vec<Entry>) {
    let (children, open) = (step.unfold(&part), app.unfolded.contains(&part.name));
    let sign = match () {
        () if children.is_empty() => "",
        () if open => "▾",
        () => "▸",
    };
    let name = part.name.clone();
    entries
        .push(Entry::Part(part, format!("{}{}{sign}", " ".repeat(depth), &name[parent.len()..])));
    for child in children.into_iter().filter(|_| open) {
        list(app, step, child, &name, depth + 1, entries);
    }
}

fn show(app: &App, step: Step, entry: &Entry) -> Shown {
    let (label, rows, radix, written) = match entry {
        Entry::Display(label, radix, row) => (label, vec![row.clone()], *radix, LaneMask::EMPTY),
        Entry::Part(part, label) if !step.is_small(part) || app.unfolded.contains(&part.name) => {
            let ty = step.wave.recording.maps().types.name(part.ty);
            return Shown::Once(label.clone(), Line::new(format!(" {ty}"), FAINT));
        }
        Entry::Part(part, label) => {
            (label, step.read(part, 16), app.radix, step.just_written(part))
        }
    };
    let (present, mask) = (step.wave.present(), step.mask());
    let is_uniform = |row: &Row| row.uniform(present).is_some();
    if let Some(lane) =
        present.first().filter(|_| present.count() > 1 && rows.iter().all(is_uniform))
    {
        let (text, style) =
            grid::value(&rows, lane, radix, if written.is_empty() { PLAIN } else { CHANGED });
        let line = match text.as_str() {
            "-" => Line::new(" not written yet", FAINT),
            _ => Line::new(if written.is_empty() { " = " } else { "*= " }, style)
                .and(text, style)
                .and(" in every lane", FAINT),
        };
        return Shown::Once(label.clone(), line);
    }
    // A vector that varies in one component only, as a thread's id does, is shown as that one.
    let varying: Vec<_> = rows.iter().filter(|row| !is_uniform(row)).cloned().collect();
    let is_zero = |row: &&Row| row.uniform(present).and_then(|cell| cell.bits()) == Some(0);
    let (label, rows) = match varying.as_slice() {
        [only] if rows.len() > 1 && rows.iter().filter(is_zero).count() == rows.len() - 1 => {
            (label.replace('▸', &format!("{}▸", only.path)), varying)
        }
        _ => (label.clone(), rows),
    };
    Shown::ByLane(GridRow::new(label, step, |lane| {
        let (text, style) =
            grid::value(&rows, lane, radix, if mask.contains(lane) { PLAIN } else { FAINT });
        if written.contains(lane) {
            (format!("*{text}"), CHANGED.patch(style))
        } else {
            (text, style)
        }
    }))
}
