//! The calls around the cursor, and the lanes that are parked.

use trace_format::LaneMask;
use wavedbg_debugger::{Command, FrameChoice, Goto, Step};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::wrap;
use crate::theme::{ACCENT, ACTIVE, CHANGED, FAINT, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    key: Some('4'),
    ..PaneRules::new("Stack", ScreenPart::Threads, Draw::AtStep(stack))
};

fn stack(app: &App, step: Step, viewport: Viewport) -> Content {
    let shape =
        MaskShape::new(step.wave, app.debugger.place().lane, viewport.width * 3 / 8).at(step);
    let mut rows = Vec::new();
    for (depth, frame) in step.frames().into_iter().enumerate() {
        let at = frame.location.map(|at| format!(" {}", step.wave.recording.line_name(at)));
        let lanes = if depth == 0 { step.mask() } else { frame.lanes };
        let line =
            shape.draw(lanes, LaneMask::EMPTY, ACTIVE).and(format!("  {}", frame.function), STRONG);
        let line = line.and(at.unwrap_or_default(), FAINT);
        let is_selected = depth > 0 && depth == app.debugger.frame_depth();
        let line = line.and(if is_selected { " ◆" } else { "" }, ACCENT);
        rows.push(line.on_enter(Action::Run(Command::Frame(FrameChoice::Depth(depth)))));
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
            rows.push(start.then(line).on_enter(Action::Run(Command::Goto(Goto::Step(by.index)))));
        }
    }
    Content { hint: "Enter selects a call, or goes to a split", ..viewport.list(rows, 0, 0) }
}
