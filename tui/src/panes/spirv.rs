//! The instructions of the module, around the cursor's.

use trace_format::LaneMask;
use wavedbg_debugger::{CodeKind, Step};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, FAINT, PLAIN, STRONG, WAVE_OP};

pub const PANE: PaneRules = PaneRules {
    key: Some('9'),
    follows_cursor: true,
    ..PaneRules::new("SPIR-V", ScreenPart::History, Draw::AtStep(instructions))
};

pub fn instructions(app: &App, step: Step, viewport: Viewport) -> Content {
    let lines = match app.debugger.disassembly() {
        Ok(lines) => lines,
        Err(error) => return viewport.empty(&error.to_string()),
    };
    let current = step.site().instruction as usize;
    let own = app.debugger.instructions().unwrap_or_default();
    let shown: Vec<usize> = (0..lines.len()).filter(|index| app.debugger.is_code(*index)).collect();
    let window = viewport.window(shown.len(), shown.partition_point(|index| *index < current), 0);
    let shape = MaskShape::new(step.wave, app.debugger.place().lane, viewport.width / 4);
    let row = |&index: &usize| {
        let text = lines[index].text.trim();
        let style = match () {
            () if lines[index].kind == CodeKind::WaveOp => WAVE_OP,
            () if index == current => STRONG,
            () if own.contains(&index) || step.location().is_none() => PLAIN,
            () => FAINT,
        };
        let gutter = match index == current {
            true => Line::new("▶ ", ACCENT).then(shape.at(step).draw(
                step.mask(),
                LaneMask::EMPTY,
                ACTIVE,
            )),
            false => Line::default(),
        };
        gutter.pad_to(shape.width() + 3).and(text, style)
    };
    let function = step.frames().first().map_or("", |frame| frame.function);
    let title = if step.location().is_some() {
        step.line_name()
    } else {
        format!("{function} has no lines")
    };
    Content {
        title: Some(Line::new(title, FAINT)),
        rows: shown[window.range()].iter().map(row).collect(),
        window,
        ..Content::default()
    }
}
