//! Where the panes go. Panes that share a place are tabs, and the one used last is in front. Each takes
//! the lines that its content needs, and the source gets the rest.

use ratatui::layout::Rect;

use crate::app::App;
use crate::panes::{Content, Pane, Viewport};

/// The part of a large screen that a pane belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScreenPart {
    Source,
    Lanes,
    Op,
    /// Beside the source, from top to bottom.
    History,
    Threads,
    Reports,
    /// Over all the others.
    Whole,
}

/// A place on the screen, the panes that share it, and what the one in front holds.
pub struct Slot {
    pub area: Rect,
    pub panes: Vec<Pane>,
    pub front: Pane,
    pub content: Content,
}

impl Slot {
    pub fn new(app: &App, area: Rect, panes: Vec<Pane>) -> Self {
        let mut by_use = std::iter::once(&app.focus).chain(&app.recent);
        let front = by_use.find(|pane| panes.contains(pane)).copied().unwrap_or(Pane::Source);
        let viewport = Viewport {
            width: area.width.saturating_sub(FRAME).into(),
            height: area.height.saturating_sub(FRAME).into(),
            first: app.drawn.view(front).window.first,
            selected: app.selected[front as usize],
        };
        Self { area, panes, front, content: front.content(app, viewport) }
    }
}

/// The lines and columns of a pane's frame.
const FRAME: u16 = 2;
/// The fewest lines that the source is left with.
const SOURCE: u16 = 6;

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

pub fn slots(app: &App, mut area: Rect, screen_height: u16) -> Vec<Slot> {
    use ScreenPart::*;
    let tabs = app.tabs();
    let panes = |parts: &[ScreenPart]| {
        tabs.iter().copied().filter(|pane| parts.contains(&pane.rules().area)).collect::<Vec<_>>()
    };
    // Cuts off the bottom of an area what a slot needs, but no more than `most` lines.
    let take = |area: &mut Rect, parts: &[ScreenPart], most: u16| {
        let mut slot =
            Slot::new(app, Rect { height: most.min(area.height), ..*area }, panes(parts));
        let height = slot.area.height.min(slot.content.height().max(1) as u16 + FRAME);
        area.height -= height;
        slot.area = Rect { y: area.bottom(), height, ..*area };
        slot
    };
    let share = |area: Rect, percent: u32| (u32::from(area.height) * percent / 100) as u16;
    if area.width < 120 || screen_height < 30 {
        let front = app.recent.iter().find(|pane| **pane != Pane::Source);
        let is_list = front.is_some_and(|it| {
            matches!(it.rules().area, History | Threads | Reports) && it.rules().arrows.is_none()
        });
        let most =
            share(area, if is_list { 56 } else { 72 }).min(area.height.saturating_sub(SOURCE));
        let lower = take(&mut area, &[Lanes, Op, History, Threads, Reports], most);
        return vec![Slot::new(app, area, panes(&[Source])), lower];
    }
    // The panes beside the source leave the lanes more room while they are not in use.
    let is_aside = matches!(app.focus.rules().area, History | Threads | Reports);
    let below = share(area, if is_aside { 42 } else { 60 });
    let op = take(
        &mut area,
        &[Op],
        if is_aside { below / 2 } else { (below / 2).max(16).min(below - 5) },
    );
    let lanes = take(&mut area, &[Lanes], below - op.area.height);
    let source = Rect { width: if is_aside { area.width / 2 } else { area.width / 5 * 3 }, ..area };
    let mut side = Rect { x: source.right(), width: area.width - source.width, ..area };
    let mut slots = vec![Slot::new(app, source, panes(&[Source])), lanes, op];
    let most = |parts: &[ScreenPart], side: Rect| match app.focus.rules().area {
        part if parts.contains(&part) => share(side, 70),
        History => share(side, 25).min(6),
        _ => share(side, 36),
    };
    let lower: &[&[ScreenPart]] =
        if side.height >= 30 { &[&[Reports], &[Threads]] } else { &[&[Threads, Reports]] };
    for parts in lower {
        let most = most(parts, side).max(FRAME + 1);
        slots.push(take(&mut side, parts, most));
    }
    slots.push(Slot::new(app, side, panes(&[History])));
    slots
}
