//! Styled lines, and the only way in which text gets onto the screen. No control character passes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use trace_format::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::input::Action;
use crate::theme::FAINT;

#[derive(Clone, Debug, Default)]
pub struct Line {
    spans: Vec<(String, Style, Option<Action>)>,
    /// What Enter does on it.
    pub action: Option<Action>,
    /// Further lines of the same row of a pane.
    pub more: Vec<Self>,
}

impl Line {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().and(text, style)
    }

    pub fn and(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn push(&mut self, text: impl AsRef<str>, style: Style) {
        self.spans.push((printable(text.as_ref()).replace('\n', " "), style, None));
    }

    /// Appends text that does something when it is clicked.
    pub fn button(&mut self, text: impl AsRef<str>, style: Style, action: Action) {
        self.push(text, style);
        self.spans.last_mut().expect("a span was just pushed").2 = Some(action);
    }

    pub fn then(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        self
    }

    pub fn on_enter(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }

    pub fn patch(mut self, style: Style) -> Self {
        self.spans.iter_mut().for_each(|span| span.1 = span.1.patch(style));
        self
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| span.0.width()).sum()
    }

    /// Without its first characters.
    pub fn skip(mut self, mut count: usize) -> Self {
        for (text, ..) in &mut self.spans {
            let cut = text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
            count -= text.drain(..cut).count();
        }
        self
    }

    /// One row of a pane, out of its lines.
    pub fn stacked(mut lines: Vec<Self>) -> Self {
        let more = lines.split_off(lines.len().min(1));
        Self { more, ..lines.pop().unwrap_or_default() }
    }

    /// Its first characters, broken at a blank or after a comma or a bracket if there is one, and the rest.
    pub fn split(self, width: usize) -> (Self, Self) {
        let text: Vec<char> = self.spans.iter().flat_map(|span| span.0.chars()).collect();
        let mut used = 0;
        let fitting = text.iter().take_while(|c| {
            used += c.width().unwrap_or(0);
            used <= width
        });
        let limit = fitting.count().max(1).min(text.len());
        let after = (limit / 2..limit).rev().find(|at| " ,(".contains(text[*at])).map(|at| at + 1);
        let mut count = after.filter(|_| limit < text.len()).unwrap_or(limit);
        let (rest, mut first) = (self.clone().skip(count), self);
        for (text, ..) in &mut first.spans {
            text.truncate(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at));
            count -= text.chars().count();
        }
        (first, rest)
    }

    /// The blanks that it begins with; none if it has nothing else.
    pub fn indentation(&self) -> Option<usize> {
        self.spans.iter().flat_map(|span| span.0.chars()).position(|c| c != ' ')
    }

    pub fn pad_to(self, width: usize) -> Self {
        let gap = " ".repeat(width.saturating_sub(self.width()));
        self.and(gap, Style::new())
    }

    /// Draws it in the first row of an area, with a mark where it is cut off.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer, buttons: &mut Vec<(Rect, Action)>) {
        let area = area.intersection(buffer.area);
        if area.is_empty() {
            return;
        }
        let mut x = area.x;
        for (text, style, action) in &self.spans {
            let end = buffer.set_stringn(x, area.y, text, usize::from(area.right() - x), *style).0;
            buttons.extend(action.clone().map(|action| (Rect::new(x, area.y, end - x, 1), action)));
            x = end;
        }
        if self.width() > area.width.into() {
            buffer.set_string(area.right() - 1, area.y, "…", FAINT);
        }
    }
}

/// Pieces side by side, in as few indented lines as hold them.
pub fn flow(pieces: impl Iterator<Item = Line>, indent: usize, width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for piece in pieces {
        let line = lines.pop_if(|last| last.width() + 3 + piece.width() <= width);
        let start =
            line.map_or(Line::default().pad_to(indent), |line| line.and("   ", Style::new()));
        lines.push(start.then(piece));
    }
    lines
}

/// Text cut or padded to a width.
pub fn fit(text: &str, width: usize) -> String {
    let mut kept: String = text.chars().take(width + 1).collect();
    if kept.width() > width {
        while kept.width() >= width && kept.pop().is_some() {}
        kept.push('…');
    }
    let gap = " ".repeat(width.saturating_sub(kept.width()));
    kept + &gap
}

/// Text broken into lines at spaces. A word that is too long is broken too.
pub fn wrap(text: &str, width: usize, style: Style) -> Vec<Line> {
    let mut lines = Vec::new();
    for mut rest in text.lines() {
        while let Some((limit, _)) = rest.char_indices().nth(width.max(1)) {
            let space = rest[..limit].rfind(' ').filter(|at| !rest[..*at].trim().is_empty());
            let (line, more) = rest.split_at(if rest[limit..].starts_with(' ') {
                limit
            } else {
                space.unwrap_or(limit)
            });
            lines.push(Line::new(line, style));
            rest = more.trim_start();
        }
        lines.push(Line::new(rest, style));
    }
    lines
}
