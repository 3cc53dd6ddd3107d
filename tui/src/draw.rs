//! Puts the panes on the screen, each in its frame, and remembers where things are for the mouse.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::app::App;
use crate::chrome;
use crate::input::Action;
use crate::layout::{self, Pane, Slot, TABS, take_left, take_top};
use crate::panes::{self, Viewport, Window};
use crate::text::{Line, fit};
use crate::theme::{ACCENT, BAD, FAINT, PLAIN, SELECTED, STRONG};

/// What the last drawing put where.
#[derive(Default)]
pub struct Drawn {
    pub width: usize,
    pub views: Vec<View>,
    pub buttons: Vec<(Rect, Action)>,
}

/// One pane as it was drawn.
#[derive(Clone)]
pub struct View {
    pub pane: Pane,
    pub area: Rect,
    /// The screen's row that holds the first visible row.
    pub rows_top: usize,
    pub window: Window,
    /// What Enter does on the selected row.
    pub action: Option<Action>,
}

impl Drawn {
    pub fn view(&self, pane: Pane) -> View {
        let hidden =
            View { pane, area: Rect::ZERO, rows_top: 0, window: Window::default(), action: None };
        self.views.iter().find(|view| view.pane == pane).cloned().unwrap_or(hidden)
    }
}

impl App {
    /// Draws the whole screen, and returns where the text cursor belongs.
    pub fn render(&mut self, buffer: &mut Buffer) -> Option<Position> {
        render_side_by_side(std::slice::from_mut(self), buffer)
    }
}

/// Draws each app in a column of its own, above the message and the prompt of the first.
pub fn render_side_by_side(apps: &mut [App], buffer: &mut Buffer) -> Option<Position> {
    let (screen, look) = (buffer.area, apps.first()?.look);
    let (mut footer, mut buttons) = (screen, Vec::new());
    let (lines, column) = chrome::footer(&apps[0], screen.width.into(), screen.height.into());
    let mut body = take_top(&mut footer, screen.height.saturating_sub(lines.len() as u16));
    for line in &lines {
        line.draw(take_top(&mut footer, 1), buffer, &mut buttons);
    }
    let width = screen.width.div_ceil(apps.len() as u16);
    for app in apps {
        let mut drawn =
            Drawn { width: screen.width.into(), views: Vec::new(), buttons: buttons.clone() };
        draw_body(app, take_left(&mut body, width), buffer, &mut drawn);
        app.drawn = drawn;
    }
    look.apply(buffer);
    column.map(|column| Position::new(screen.x + column, screen.bottom().saturating_sub(1)))
}

fn draw_body(app: &App, mut area: Rect, buffer: &mut Buffer, drawn: &mut Drawn) {
    chrome::header(app, area.width.into()).draw(take_top(&mut area, 1), buffer, &mut drawn.buttons);
    if app.focus == Pane::Help {
        return draw_pane(app, Pane::Help, &Slot { area, panes: &[Pane::Help] }, buffer, drawn);
    }
    if app.zoomed || area.height < 10 {
        return draw_pane(app, app.focus, &Slot { area, panes: &TABS }, buffer, drawn);
    }
    for slot in layout::slots(area, buffer.area.height) {
        let mut by_use = std::iter::once(&app.focus).chain(&app.recent);
        if let Some(pane) = by_use.find(|pane| slot.panes.contains(pane)) {
            draw_pane(app, *pane, &slot, buffer, drawn);
        }
    }
}

fn draw_pane(app: &App, pane: Pane, slot: &Slot, buffer: &mut Buffer, drawn: &mut Drawn) {
    let (area, focused) = (slot.area, app.focus == pane);
    if area.width < 5 || area.height < 3 {
        return;
    }
    let border = if focused { PLAIN.cyan() } else { FAINT };
    Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, buffer);
    let mut inner = area.inner(Margin::new(1, 1));
    let viewport = Viewport {
        width: inner.width.into(),
        height: inner.height.into(),
        first: app.drawn.view(pane).window.first,
        selected: app.selected[pane as usize],
    };
    let content = panes::content(app, pane, viewport);
    let (window, buttons) = (content.window, &mut drawn.buttons);

    let mut title = Line::new(" ", PLAIN);
    if slot.panes.len() == 1 {
        title.push(format!("{} ", pane.name()), if focused { ACCENT } else { STRONG });
    } else {
        title = tabs(app, pane, slot.panes, inner.width.into());
    }
    let edge = Rect { y: area.y, ..inner };
    let mut header = content.header;
    let mut bottom = Line::default();
    match content.title {
        Some(own) if title.width() + own.width() < inner.width.into() => {
            title = title.then(own).and(" ", PLAIN)
        }
        Some(own) if pane == Pane::Source => {
            title = Line::new(" ", PLAIN).then(own).and(" ", PLAIN)
        }
        Some(own) => bottom = Line::new(" ", PLAIN).then(own).and(" ", PLAIN),
        None => {}
    }
    if focused
        && !content.hint.is_empty()
        && bottom.width() + content.hint.len() < inner.width.into()
    {
        bottom.push(format!(" {} ", content.hint), FAINT);
    }
    for (line, y) in [(title, area.y), (bottom, area.bottom() - 1)] {
        let edge = Rect { y, height: 1, width: edge.width.min(line.width() as u16), ..edge };
        ratatui::widgets::Clear.render(edge, buffer);
        line.draw(edge, buffer, buttons);
    }

    header.truncate(inner.height.into());
    for line in &header {
        line.draw(take_top(&mut inner, 1), buffer, buttons);
    }
    let (rows_top, mut action) = (inner.y, None);
    for (index, line) in (window.first..).zip(content.rows) {
        let row = take_top(&mut inner, 1);
        line.draw(row, buffer, buttons);
        if Some(index) == window.selected && !row.is_empty() {
            action = line.action;
            if focused && (pane != Pane::Source || viewport.selected.is_some()) {
                buffer.set_style(row, SELECTED);
            }
        }
    }
    for line in &content.footer {
        line.draw(take_top(&mut inner, 1), buffer, buttons);
    }
    for (more, y, arrow) in [
        (window.first > 0, rows_top, "↑"),
        (window.first + window.rows < window.len, area.bottom() - 2, "↓"),
    ] {
        if more {
            buffer.set_string(area.right() - 1, y.min(area.bottom() - 2), arrow, border);
        }
    }
    drawn.views.push(View { pane, area, rows_top: rows_top.into(), window, action });
}

/// The names of the panes that share a frame, as long as there is room for.
fn tabs(app: &App, front: Pane, panes: &[Pane], width: usize) -> Line {
    let has_findings = !app.debugger.recording().trace().execution.findings.is_empty();
    let with = |numbered: bool, letters: usize| {
        let mut line = Line::new(" ", PLAIN);
        for &pane in panes {
            let name = match pane.name() {
                name if pane == front || name.len() <= letters => name.to_owned(),
                name => fit(&name[..letters], letters),
            };
            let style = match pane {
                _ if pane == front && app.focus == pane => ACCENT.reversed(),
                _ if pane == front => STRONG.underlined(),
                Pane::Findings if has_findings => BAD,
                _ => FAINT,
            };
            let digit = if numbered && (pane as usize) < 10 {
                format!("{} ", pane as usize)
            } else {
                String::new()
            };
            line.button(format!("{digit}{name}"), style, Action::Show(pane));
            line.push(if numbered { "  " } else { " " }, PLAIN);
        }
        line
    };
    let mut choices =
        [(true, 8), (false, 8), (false, 4), (false, 2)].into_iter().map(|(a, b)| with(a, b));
    choices
        .find(|line| line.width() <= width)
        .unwrap_or_else(|| Line::new(format!(" {} ", front.name()), STRONG))
}
