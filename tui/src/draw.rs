//! Puts the panes on the screen, each in its frame, and remembers where things are for the mouse.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::app::App;
use crate::chrome;
use crate::input::Action;
use crate::layout::{self, ScreenPart, Slot, take_left, take_top};
use crate::panes::{Pane, Window};
use crate::text::{Line, fit};
use crate::theme::{ACCENT, BAD, FAINT, PLAIN, SELECTED, STRONG};

/// What the last drawing put where.
#[derive(Default)]
pub struct Drawn {
    pub width: usize,
    pub views: Vec<DrawnPane>,
    pub buttons: Vec<(Rect, Action)>,
}

/// One pane as it was drawn.
#[derive(Clone)]
pub struct DrawnPane {
    pub pane: Pane,
    pub area: Rect,
    /// Where each visible row is.
    pub rows: Vec<Rect>,
    pub window: Window,
    /// What Enter does on the selected row.
    pub action: Option<Action>,
}

impl Drawn {
    pub fn view(&self, pane: Pane) -> DrawnPane {
        let hidden = DrawnPane {
            pane,
            area: Rect::ZERO,
            rows: Vec::new(),
            window: Window::default(),
            action: None,
        };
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
    let slots = match app.focus.rules().area {
        ScreenPart::Whole => vec![Slot::new(app, area, vec![app.focus])],
        _ if app.zoomed || area.height < 10 => vec![Slot::new(app, area, app.tabs())],
        _ => layout::slots(app, area, buffer.area.height),
    };
    slots.into_iter().for_each(|slot| draw_pane(app, slot, buffer, drawn));
}

fn draw_pane(app: &App, slot: Slot, buffer: &mut Buffer, drawn: &mut Drawn) {
    let Slot { area, panes, front: pane, content } = slot;
    let focused = app.focus == pane;
    if area.width < 5 || area.height < 3 {
        return;
    }
    let border = if focused { PLAIN.cyan() } else { FAINT };
    Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, buffer);
    let mut inner = area.inner(Margin::new(1, 1));
    let (window, buttons) = (content.window, &mut drawn.buttons);

    let mut title = Line::new(" ", PLAIN);
    if panes.len() == 1 {
        title.push(format!("{} ", pane.name()), if focused { ACCENT } else { STRONG });
    } else {
        title = tabs(app, pane, &panes, inner.width.into());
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
    let (rows_top, mut action, mut rows) = (inner.y, content.action, Vec::new());
    for (index, line) in (window.first..).zip(content.rows) {
        let row = take_top(&mut inner, 1);
        line.draw(row, buffer, buttons);
        line.more.iter().for_each(|more| more.draw(take_top(&mut inner, 1), buffer, buttons));
        rows.push(Rect { height: inner.y - row.y, ..row });
        if Some(index) == window.selected && !row.is_empty() {
            action = line.action;
            if focused && (pane != Pane::Source || app.selected[pane as usize].is_some()) {
                // Bars would turn upside down, so a row of lanes is marked at its label.
                let width = if pane == Pane::Lanes { row.width.min(6) } else { row.width };
                buffer.set_style(Rect { width, ..row }, SELECTED);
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
    drawn.views.push(DrawnPane { pane, area, rows, window, action });
}

/// The names of the panes that share a frame, as long as there is room for.
fn tabs(app: &App, front: Pane, panes: &[Pane], width: usize) -> Line {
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
                _ if (pane.rules().has_trouble)(app) => BAD,
                _ => FAINT,
            };
            let key = pane.rules().key.filter(|_| numbered).map(|key| format!("{key} "));
            line.button(key.unwrap_or_default() + &name, style, Action::Show(pane));
            line.push(if numbered { "  " } else { " " }, PLAIN);
        }
        line
    };
    let mut choices =
        [(true, 10), (false, 10), (false, 4), (false, 2)].into_iter().map(|(a, b)| with(a, b));
    choices
        .find(|line| line.width() <= width)
        .unwrap_or_else(|| Line::new(format!(" {} ", front.name()), STRONG))
}
