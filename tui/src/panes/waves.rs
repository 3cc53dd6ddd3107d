//! Who else is where: the calls and the parked lanes of this wave, and the other waves.

use trace_format::LaneMask;
use wavedbg_debugger::Step;

use super::{Content, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::mask::MaskShape;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, ACTIVE, CHANGED, FAINT, PLAIN, STRONG};

pub fn stack(app: &App, step: Step, viewport: Viewport) -> Content {
    let shape = MaskShape::new(step.wave, app.debugger.place().lane, viewport.width * 3 / 8);
    let mut rows = Vec::new();
    for (depth, frame) in step.frames().into_iter().enumerate() {
        let at = frame.location.map(|at| format!(" {}", step.wave.recording.line_name(at)));
        let lanes = if depth == 0 { step.mask() } else { frame.lanes };
        let line =
            shape.draw(lanes, LaneMask::EMPTY, ACTIVE).and(format!("  {}", frame.function), STRONG);
        let line = line.and(at.unwrap_or_default(), FAINT);
        rows.push(if depth == 0 {
            line
        } else {
            line.on_enter(Action::Run(format!("reverse-finish {depth}")))
        });
    }
    for parked in step.parked() {
        let Some(by) = parked.by else { continue };
        let outlook = parked.outlook().map(|text| format!("; {text}")).unwrap_or_default();
        let text = wrap(
            &format!("{}{outlook}", parked.summary()),
            viewport.width.saturating_sub(shape.width() + 2),
            PLAIN,
        );
        let mut picture = Some(shape.draw(parked.lanes, LaneMask::EMPTY, CHANGED));
        for line in text {
            let start = picture.take().unwrap_or_default().pad_to(shape.width() + 2);
            rows.push(start.then(line).on_enter(Action::Run(format!("goto {}", by.index))));
        }
    }
    Content { hint: "Enter goes there", ..viewport.list(rows, 0, 0) }
}

pub fn waves(app: &App, here: Step, viewport: Viewport) -> Content {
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
        line.then(shape_of(wave).draw(step.mask(), step.exited(), ACTIVE).pad_to(widest))
            .and(format!("  {}  ", step.line_name()), FAINT)
            .and(step.wave_state(), PLAIN)
            .on_enter(Action::Run(format!("wave {}", wave.number)))
    });
    Content {
        hint: "Enter goes to the wave",
        rows: rows.collect(),
        footer,
        window,
        ..Content::default()
    }
}
