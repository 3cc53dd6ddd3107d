//! What each pane holds. A pane reads the state, and gives only the lines that are visible.
//!
//! A pane is one row of the table below, and one file with its [`PaneRules`]. Tabs, keys, the layout
//! and the help all come from the table.

mod dispatches;
mod findings;
mod help;
mod lanes;
mod log;
mod map;
mod matrix;
mod memory;
mod op;
mod origin;
mod picture;
mod quads;
mod source;
mod spirv;
mod stack;
mod timeline;
mod waves;

use std::ops::Range;

use wavedbg_debugger::Step;

pub use picture::Gaze;

use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::text::{Line, wrap};
use crate::theme::FAINT;

macro_rules! panes {
    ($($pane:ident: $file:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pane {
            $($pane,)*
        }

        impl Pane {
            pub const ALL: &[Self] = &[$(Self::$pane,)*];

            pub fn rules(self) -> &'static PaneRules {
                match self {
                    $(Self::$pane => &$file::PANE,)*
                }
            }
        }
    };
}

// In the order of the tabs.
panes! {
    Source: source,
    Lanes: lanes,
    Op: op,
    Timeline: timeline,
    Stack: stack,
    Waves: waves,
    Memory: memory,
    Findings: findings,
    Origin: origin,
    Map: map,
    Picture: picture,
    Spirv: spirv,
    Dispatches: dispatches,
    Log: log,
    Help: help,
}

/// All that there is to one pane.
pub struct PaneRules {
    pub name: &'static str,
    /// Where it goes on a large screen.
    pub area: ScreenPart,
    draw: Draw,
    /// The key that selects it.
    pub key: Option<char>,
    /// Whether its selected row goes back to the cursor's when that moves.
    pub follows_cursor: bool,
    /// Whether it makes way for the source when the cursor moves.
    pub steps_aside: bool,
    /// Whether this session has a tab for it.
    pub is_offered: fn(&App) -> bool,
    /// Whether its tab shows that something is wrong.
    pub has_trouble: fn(&App) -> bool,
    /// What the arrow keys do, in a pane that has a cursor of its own.
    pub arrows: Option<Arrows>,
}

type Arrows = fn(&App, [i32; 2]) -> Option<Action>;

enum Draw {
    Always(fn(&App, Viewport) -> Content),
    /// It has something to show only at a step.
    AtStep(fn(&App, Step, Viewport) -> Content),
}

impl PaneRules {
    const fn new(name: &'static str, area: ScreenPart, draw: Draw) -> Self {
        Self {
            name,
            area,
            draw,
            key: None,
            follows_cursor: false,
            steps_aside: false,
            is_offered: |_| true,
            has_trouble: |_| false,
            arrows: None,
        }
    }
}

impl Pane {
    pub fn name(self) -> &'static str {
        self.rules().name
    }

    pub fn content(self, app: &App, viewport: Viewport) -> Content {
        match (&self.rules().draw, app.debugger.here()) {
            (Draw::Always(draw), _) => draw(app, viewport),
            (Draw::AtStep(draw), Some(step)) => draw(app, step, viewport),
            (Draw::AtStep(_), None) => viewport.empty("No step is recorded."),
        }
    }
}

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
    /// What Enter does where there are no rows to choose from.
    pub action: Option<Action>,
}

impl Content {
    /// The lines that it fills.
    pub fn height(&self) -> usize {
        self.header.len()
            + self.rows.iter().map(|row| 1 + row.more.len()).sum::<usize>()
            + self.footer.len()
    }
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
