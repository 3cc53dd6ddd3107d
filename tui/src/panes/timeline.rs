//! The wave's whole life, with each row's mask, as a tree.

use trace_format::Place;
use wavedbg_debugger::{Step, TimelineKind, TimelineRow};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, CHANGED, FAINT, PLAIN, STRONG, WAVE_OP};

pub const PANE: PaneRules = PaneRules {
    key: Some('3'),
    follows_cursor: true,
    ..PaneRules::new("Timeline", ScreenPart::History, Draw::AtStep(timeline))
};

fn timeline(app: &App, step: Step, viewport: Viewport) -> Content {
    let (rows, current) = step.timeline(&app.folds);
    let (place, window) = (app.debugger.place(), viewport.window(rows.len(), current, 0));
    let shape = MaskShape::new(step.wave, place.lane, viewport.width * 3 / 8);
    let number = |row: &TimelineRow| row.location.map(|at| at.line.to_string()).unwrap_or_default();
    let digits = rows.iter().map(|row| number(row).len()).max().unwrap_or(0);
    let line = |index: usize| {
        let row = &rows[index];
        let (sign, style) = match row.kind {
            TimelineKind::Line => ("", PLAIN),
            TimelineKind::Split => ("┬ ", CHANGED),
            TimelineKind::Join => ("┴ ", CHANGED),
            TimelineKind::WaveOp => ("◆ ", WAVE_OP),
            TimelineKind::Barrier => ("═ ", ACCENT),
            TimelineKind::Exit => ("← ", CHANGED),
            TimelineKind::Loop => ("↻ ", STRONG),
            TimelineKind::Folded => ("▸ ", PLAIN),
            TimelineKind::Unfolded => ("▾ ", STRONG),
            TimelineKind::Gap => ("… ", FAINT),
        };
        let (arrow, gutter) =
            if index == current { ("▶", ACCENT.reversed()) } else { (" ", FAINT) };
        let own = step.wave.step(row.step);
        let (exited, shape) =
            own.map_or((Default::default(), shape), |it| (it.exited(), shape.at(it)));
        let mask =
            shape.draw(row.mask, exited, if index <= current { ACTIVE } else { ACTIVE.dim() });
        let folds =
            matches!(row.kind, TimelineKind::Folded | TimelineKind::Unfolded).then_some(row.step);
        Line::new(format!("{arrow}{:>digits$}", number(row)), gutter)
            .and(" ", PLAIN)
            .then(mask)
            .and(format!("  {}", "│ ".repeat(row.depth)), FAINT)
            .and(format!("{sign}{}", row.text), style)
            .on_enter(Action::Timeline(Place { step: row.step as u32, ..place }, folds))
    };
    Content {
        hint: "Enter goes there · Space unfolds",
        rows: window.range().map(line).collect(),
        window,
        ..Content::default()
    }
}
