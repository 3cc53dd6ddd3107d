//! What each pane holds. A pane reads the state, and gives only the lines that are visible.

mod lanes;
mod memory;
mod op;
mod quads;
mod reports;
mod source;
mod timeline;
mod waves;

use std::ops::Range;

use crate::app::App;
use crate::layout::Pane;
use crate::text::{Line, wrap};
use crate::theme::FAINT;

/// The room that a pane has, and where the user left it.
#[derive(Clone, Copy)]
pub struct Viewport {
    pub width: usize,
    pub height: usize,
    pub first: usize,
    pub selected: Option<usize>,
}

/// The visible part of a pane's rows.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub first: usize,
    pub rows: usize,
    pub len: usize,
    /// None where rows cannot be chosen.
    pub selected: Option<usize>,
}

#[derive(Default)]
pub struct Content {
    pub title: Option<Line>,
    /// What the keys do here.
    pub hint: &'static str,
    pub header: Vec<Line>,
    pub window: Window,
    pub rows: Vec<Line>,
    pub footer: Vec<Line>,
}

impl Viewport {
    /// Scrolls as little as keeps the selected row, or else `anchor`, in view with some rows around
    /// it. `fixed` rows go to the header and the footer.
    fn window(self, len: usize, anchor: usize, fixed: usize) -> Window {
        let rows = self.height.saturating_sub(fixed).max(1);
        let selected = self.selected.unwrap_or(anchor).min(len.saturating_sub(1));
        let margin = (rows - 1) / 3;
        let is_far = selected + rows < self.first || selected >= self.first + rows + margin;
        let first = match is_far {
            true => selected.saturating_sub(margin),
            false => self.first.clamp(
                (selected + margin + 1).saturating_sub(rows),
                selected.saturating_sub(margin),
            ),
        };
        Window { first: first.min(len.saturating_sub(rows)), rows, len, selected: Some(selected) }
    }

    /// A list of rows to choose from.
    fn list(self, mut rows: Vec<Line>, anchor: usize, fixed: usize) -> Content {
        let window = self.window(rows.len(), anchor, fixed);
        Content { rows: rows.drain(window.range()).collect(), window, ..Content::default() }
    }

    /// Text to scroll through, which starts out with the row `top` at the top.
    fn page(self, mut rows: Vec<Line>, top: usize, fixed: usize) -> Content {
        let (len, count) = (rows.len(), self.height.saturating_sub(fixed).max(1));
        let first =
            self.selected.map_or(top, |row| self.first.clamp((row + 1).saturating_sub(count), row));
        let window = Window {
            first: first.min(len.saturating_sub(count)),
            rows: count,
            len,
            selected: None,
        };
        Content { rows: rows.drain(window.range()).collect(), window, ..Content::default() }
    }

    /// A pane with nothing to show says how to get something.
    fn empty(self, text: &str) -> Content {
        self.page(wrap(text, self.width, FAINT), 0, 0)
    }
}

impl Window {
    fn range(self) -> Range<usize> {
        self.first..(self.first + self.rows).min(self.len)
    }
}

pub fn content(app: &App, pane: Pane, viewport: Viewport) -> Content {
    match (pane, app.debugger.here()) {
        (Pane::Source, step) => source::source(app, step, viewport),
        (Pane::Memory, _) => memory::memory(app, viewport),
        (Pane::Findings, _) => reports::findings(app, viewport),
        (Pane::Origin, _) => reports::origin(app, viewport),
        (Pane::Output, _) => reports::log(app, viewport),
        (Pane::Help, _) => reports::help(viewport),
        (_, None) => viewport.empty("No step is recorded."),
        (Pane::Lanes, Some(step)) => lanes::lanes(app, step, viewport),
        (Pane::Op, Some(step)) => op::wave_op(app, step, viewport),
        (Pane::Timeline, Some(step)) => timeline::timeline(app, step, viewport),
        (Pane::Stack, Some(step)) => waves::stack(app, step, viewport),
        (Pane::Waves, Some(step)) => waves::waves(app, step, viewport),
        (Pane::Spirv, Some(step)) => source::instructions(app, step, viewport),
    }
}
