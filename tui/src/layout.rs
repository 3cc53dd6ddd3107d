//! Where the panes go. Panes that share a place are tabs, and the one used last is in front.

use ratatui::layout::Rect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Source,
    Lanes,
    Op,
    Timeline,
    Stack,
    Waves,
    Memory,
    Findings,
    Origin,
    Spirv,
    Output,
    Help,
}

use Pane::*;

/// The panes that Tab goes through. The digits count them from 0.
pub const TABS: [Pane; 11] =
    [Source, Lanes, Op, Timeline, Stack, Waves, Memory, Findings, Origin, Spirv, Output];

impl Pane {
    pub fn name(self) -> &'static str {
        match self {
            Source => "Source",
            Lanes => "Lanes",
            Op => "Op",
            Timeline => "Timeline",
            Stack => "Stack",
            Waves => "Waves",
            Memory => "Memory",
            Findings => "Findings",
            Origin => "Origin",
            Spirv => "SPIR-V",
            Output => "Log",
            Help => "Help",
        }
    }
}

/// A place on the screen, and the panes that share it.
pub struct Slot {
    pub area: Rect,
    pub panes: &'static [Pane],
}

/// Cuts rows off the top of an area.
pub fn take_top(area: &mut Rect, rows: u16) -> Rect {
    let top = Rect { height: rows.min(area.height), ..*area };
    (area.y, area.height) = (area.y + top.height, area.height - top.height);
    top
}

pub fn take_left(area: &mut Rect, columns: u16) -> Rect {
    let left = Rect { width: columns.min(area.width), ..*area };
    (area.x, area.width) = (area.x + left.width, area.width - left.width);
    left
}

/// The shares come from the height of the whole screen, so that a longer message shrinks only the
/// lowest panes.
pub fn slots(mut area: Rect, screen_height: u16) -> Vec<Slot> {
    let rows = |percent: u32| (u32::from(screen_height) * percent / 100) as u16;
    let slot = |area, panes| Slot { area, panes };
    if area.width < 120 || screen_height < 30 {
        return vec![slot(take_top(&mut area, rows(46)), &TABS[..1]), slot(area, &TABS[1..])];
    }
    let (mut right, roomy) = (area, area.width >= 160 && screen_height >= 48);
    let mut left = take_left(&mut right, area.width / 2);
    let mut slots = vec![
        slot(take_top(&mut left, rows(56)), &[Source]),
        slot(take_top(&mut right, rows(if roomy { 27 } else { 30 })), &[Lanes]),
        slot(take_top(&mut right, rows(if roomy { 35 } else { 34 })), &[Op]),
        slot(left, &[Timeline, Origin, Spirv]),
    ];
    if roomy {
        slots.push(slot(take_top(&mut right, rows(14)), &[Stack, Waves]));
        slots.push(slot(right, &[Memory, Findings, Output]));
    } else {
        slots.push(slot(right, &[Stack, Waves, Memory, Findings, Output]));
    }
    slots
}
