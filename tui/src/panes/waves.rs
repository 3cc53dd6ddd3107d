//! Where each wave of the workgroup is at this moment.

use wavedbg_debugger::{Command, Step};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, ACTIVE, FAINT, PLAIN};

pub const PANE: PaneRules = PaneRules {
    key: Some('5'),
    follows_cursor: true,
    ..PaneRules::new("Waves", ScreenPart::Threads, Draw::AtStep(waves))
};

fn waves(app: &App, here: Step, viewport: Viewport) -> Content {
    let mut footer = Vec::new();
    if here.wave.recording.is_from_device() {
        footer = wrap("On a device, the order between waves is not known.", viewport.width, FAINT);
    }
    let count = here.wave.siblings().len();
    let window = viewport.window(count, here.wave.number as usize, footer.len());
    let digits = (count - 1).to_string().len();
    let shape_of = |wave| MaskShape::new(wave, app.debugger.place().lane, viewport.width * 3 / 8);
    let visible = || here.wave.siblings().skip(window.first).take(window.rows);
    let widest = visible().map(|wave| shape_of(wave).width()).max().unwrap_or(0);
    let rows = visible().map(|wave| {
        let (arrow, style) =
            if wave.number == here.wave.number { ("▶", ACCENT) } else { (" ", PLAIN) };
        let line = Line::new(format!("{arrow}wave {:>digits$}  ", wave.number), style);
        let Some(step) = here.meanwhile_in(wave) else { return line.and("not recorded", FAINT) };
        line.then(shape_of(wave).at(step).draw(step.mask(), step.exited(), ACTIVE).pad_to(widest))
            .and(format!("  {}  ", step.line_name()), FAINT)
            .and(step.wave_state(), PLAIN)
            .on_enter(Action::Run(Command::Wave(wave.number)))
    });
    Content {
        hint: "Enter goes to the wave",
        rows: rows.collect(),
        footer,
        window,
        ..Content::default()
    }
}
