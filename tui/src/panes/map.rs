//! The workgroup as a map, coloured by who is active or by an expression.

use ratatui::style::Color;
use wavedbg_debugger::{Command, MappedThread, Step, ThreadMap, pixel_text, triple};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::canvas::{self, Dot, Palette};
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::text::{Line, wrap};
use crate::theme::{ACTIVE, FAINT, HELPER, PLAIN};

pub const PANE: PaneRules = PaneRules {
    arrows: Some(arrows),
    ..PaneRules::new("Map", ScreenPart::History, Draw::AtStep(map))
};

/// The most dots on a side of one thread.
const LARGEST: u32 = 4;

fn own(app: &App, map: &ThreadMap) -> Option<usize> {
    let place = app.debugger.place();
    let is_own = |it: MappedThread| (it.place.wave, it.place.lane) == (place.wave, place.lane);
    map.threads.iter().position(|thread| thread.is_some_and(is_own))
}

fn arrows(app: &App, [across, down]: [i32; 2]) -> Option<Action> {
    let map = app.debugger.thread_map(None).ok()?;
    let next = own(app, &map)?.checked_add_signed((across + down * map.size[0] as i32) as isize)?;
    Some(Action::Run(Command::Thread((*map.threads.get(next)?)?.id)))
}

fn map(app: &App, _: Step, viewport: Viewport) -> Content {
    let expression = app.mapped.as_ref();
    let map = match app.debugger.thread_map(expression) {
        Ok(map) => map,
        Err(error) => return viewport.empty(&error.to_string()),
    };
    let values = map.threads.iter().flatten().map(|thread| &thread.value);
    let (palette, own) = (Palette::new(values, map.scalar, map.channels, app.look), own(app, &map));
    let mut caption = String::new();
    if let Some(thread) = own.and_then(|index| map.threads[index]) {
        caption = match app.debugger.fragment() {
            Some(own) => format!("◆ {own}"),
            None => format!("◆ thread {}", triple(thread.id)),
        };
        if map.channels > 0 {
            caption +=
                &format!(": {}", pixel_text(&thread.value[..map.channels], map.scalar, app.radix));
        }
    }
    caption += &match (palette.span, expression) {
        (Some(span), _) => format!(" · {}", span.text()),
        (None, Some(_)) => " · no thread has a value just now".to_owned(),
        (None, None) => {
            let active = map.threads.iter().flatten().filter(|thread| thread.is_active);
            format!(" · {} of {} active", active.count(), map.threads.len())
        }
    };
    let footer = wrap(&caption, viewport.width, PLAIN);
    let room =
        canvas::capacity(app.look, viewport.width, viewport.height.saturating_sub(footer.len()));
    let scale = (room[0] / map.size[0]).min(room[1] / map.size[1]).clamp(1, LARGEST);
    // In a map that is too large, the part with the selected thread is shown.
    let at = own.map_or([0, 0], |index| [index as u32 % map.size[0], index as u32 / map.size[0]]);
    let size = [0, 1].map(|axis| (map.size[axis] * scale).min(room[axis]));
    let corner = [0, 1]
        .map(|axis| (at[axis] / room[axis] * room[axis]).min(map.size[axis] - size[axis] / scale));
    let rows = canvas::draw(app.look, size, |x, y| {
        let index = ((corner[1] + y / scale) * map.size[0] + corner[0] + x / scale) as usize;
        let Some(Some(thread)) = map.threads.get(index) else {
            return (Dot::mark(' ', FAINT), Action::Show(super::Pane::Map));
        };
        let dot = match thread {
            _ if map.channels > 0 => palette.dot(&thread.value),
            _ if thread.is_active && thread.is_helper => {
                Dot { colour: Color::Rgb(70, 110, 210), glyph: ('□', HELPER), is_marked: false }
            }
            _ if thread.is_active => {
                Dot { colour: Color::Rgb(110, 190, 90), glyph: ('■', ACTIVE), is_marked: false }
            }
            _ if thread.has_ended => Dot::mark('×', FAINT),
            _ => Dot { is_marked: false, ..Dot::mark('·', FAINT) },
        };
        let is_centre = own == Some(index) && [x, y].map(|it| it % scale) == [scale / 2; 2];
        (if is_centre { dot.selected() } else { dot }, Action::Run(Command::Thread(thread.id)))
    });
    Content {
        title: Some(Line::new(expression.map_or("who is active", |it| &it.text), PLAIN)),
        hint: "arrows select a thread · :map EXPR",
        rows,
        footer,
        ..Content::default()
    }
}
