//! The answers to commands, and what the shader printed.

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::layout::ScreenPart;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, FAINT, PLAIN};

/// The most lines of the shader's own output that are listed.
const MAX_PRINTS: usize = 500;

pub const PANE: PaneRules = PaneRules {
    steps_aside: true,
    ..PaneRules::new("Log", ScreenPart::Reports, Draw::Always(log))
};

fn log(app: &App, viewport: Viewport) -> Content {
    let prints = app.debugger.recording().trace().execution.prints.iter().take(MAX_PRINTS);
    let print = |print: &trace_format::Print| {
        let who = format!("{} wave {} lane {}  ", print.group, print.wave, print.lane);
        Line::new(who, FAINT).and(print.text.trim_end(), PLAIN)
    };
    let (mut rows, mut top) = (prints.map(print).collect::<Vec<_>>(), 0);
    for (command, answer) in &app.log[app.log.len().saturating_sub(50)..] {
        top = rows.len();
        rows.push(Line::new(format!(":{command}"), ACCENT));
        rows.extend(wrap(answer.as_ref().unwrap_or_else(|error| error), viewport.width, PLAIN));
    }
    if rows.is_empty() {
        return viewport
            .empty("The answers to commands, and what the shader prints, are kept here.");
    }
    Content { hint: "↑↓ scroll · + whole screen", ..viewport.page(rows, top, 0) }
}
