//! The tree of the last `origin`.

use wavedbg_debugger::{Command, OriginEntry, Subject};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::keys::Effect;
use crate::layout::ScreenPart;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, FAINT, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    key: Some('8'),
    follows_cursor: true,
    steps_aside: true,
    ..PaneRules::new("Origin", ScreenPart::History, Draw::Always(origin))
};

fn origin(app: &App, viewport: Viewport) -> Content {
    let Some((root, sources)) = app.debugger.last_origin().split_first() else {
        return viewport.empty("Select a variable in Lanes or a cell in Memory, and press Enter to see where its value came from.");
    };
    let row = |(number, source): (usize, &OriginEntry)| {
        let words = app.debugger.source_words(source, app.radix);
        Line::new(format!("{}← ", " ".repeat(source.depth - 1)), FAINT)
            .and(words.place, if words.is_far { ACCENT } else { FAINT })
            .and(words.what, PLAIN)
            .on_enter(Action::Run(Command::Origin(Subject::Entry(number))))
    };
    let mut header =
        wrap(&app.debugger.source_words(root, app.radix).to_string(), viewport.width, STRONG);
    header.truncate(2);
    // Each operand has a line, and the rest of the room goes to what lies behind the first ones.
    let room = viewport.height.saturating_sub(header.len());
    let operands = sources.iter().filter(|source| source.depth == 1).count();
    let is_crowded = sources.len() > room && !app.zoomed;
    let mut spare = if is_crowded { room.saturating_sub(operands + 1) } else { usize::MAX };
    let mut is_shown = |source: &OriginEntry| {
        source.depth == 1 || spare.checked_sub(1).map(|left| spare = left).is_some()
    };
    let mut rows: Vec<_> =
        (1..).zip(sources).filter(|(_, source)| is_shown(source)).map(row).collect();
    if let hidden @ 1.. = sources.len() - rows.len() {
        let text = format!("… and {hidden} deeper; + shows them all");
        rows.push(Line::new(text, FAINT).on_enter(Action::Key(Effect::Zoom)));
    }
    let list = viewport.list(rows, 0, header.len());
    let footer = Vec::from_iter(
        sources.is_empty().then(|| Line::new("← only constants and built-in values", FAINT)),
    );
    Content { hint: "Enter follows · Backspace returns", header, footer, ..list }
}
