//! Pixels on the screen. In colour a cell holds two, one above the other. Without colour or Unicode each
//! is a bar of two cells, whose height is its value.

use ratatui::style::{Color, Style};
use trace_format::Scalar;
use wavedbg_debugger::Pixel;

use crate::input::Action;
use crate::shade::{Span, bar, finite, heat};
use crate::text::Line;
use crate::theme::{ACCENT, BAD, Look, PLAIN};

/// How one pixel is drawn.
#[derive(Clone, Copy, PartialEq)]
pub struct Dot {
    pub colour: Color,
    /// What stands for it where there is no colour.
    pub glyph: (char, Style),
    /// Whether the glyph is shown in colour too.
    pub is_marked: bool,
}

const GREY: Color = Color::Rgb(70, 70, 70);

impl Dot {
    pub fn mark(glyph: char, style: Style) -> Self {
        Self { colour: GREY, glyph: (glyph, style), is_marked: true }
    }

    pub fn wrong(self) -> Self {
        Self { glyph: ('✗', BAD), is_marked: true, ..self }
    }

    pub fn selected(self) -> Self {
        Self { glyph: ('◆', ACCENT), is_marked: true, ..self }
    }
}

/// Turns values into dots. Three channels or more are a colour, and fewer a place on a scale.
pub struct Palette {
    scalar: Scalar,
    channels: usize,
    look: Look,
    pub span: Option<Span>,
}

impl Palette {
    pub fn new<'a>(
        pixels: impl Iterator<Item = &'a Pixel>,
        scalar: Scalar,
        channels: usize,
        look: Look,
    ) -> Self {
        let channels = channels.min(3);
        let span = Span::of(pixels.flat_map(|pixel| &pixel[..channels]).copied(), scalar);
        Self { scalar, channels, look, span }
    }

    pub fn dot(&self, pixel: &Pixel) -> Dot {
        let mut shares = [0.0; 3];
        for (share, cell) in shares.iter_mut().zip(&pixel[..self.channels]) {
            *share = match (finite(*cell, self.scalar), self.span) {
                (Err((glyph, style)), _) => return Dot::mark(glyph, style),
                (Ok(number), Some(span)) if !self.is_true_colour(span) => span.share(number),
                (Ok(number), _) => number.to_f64(),
            };
        }
        let [r, g, b] = shares.map(|share| (share * 255.0).round() as u8);
        let colour = if self.channels == 1 { heat(shares[0]) } else { Color::Rgb(r, g, b) };
        let level = shares.iter().sum::<f64>() / self.channels as f64;
        Dot { colour, glyph: (bar(level, self.look), PLAIN), is_marked: false }
    }

    /// Colours from 0 to 1 are shown as they are, and others are stretched to fit.
    fn is_true_colour(&self, span: Span) -> bool {
        self.channels > 1
            && self.scalar.is_float()
            && span.low.to_f64() >= 0.0
            && span.high.to_f64() <= 1.0
    }
}

pub fn has_half_blocks(look: Look) -> bool {
    look.colour && !look.ascii
}

/// How many dots fit so many columns and lines.
pub fn capacity(look: Look, width: usize, height: usize) -> [u32; 2] {
    let dots = if has_half_blocks(look) { [width, height * 2] } else { [width / 2, height] };
    dots.map(|count| count.max(1) as u32)
}

/// `dot` gives each with what a click on it does.
pub fn draw(
    look: Look,
    [width, height]: [u32; 2],
    dot: impl Fn(u32, u32) -> (Dot, Action),
) -> Vec<Line> {
    let is_halved = has_half_blocks(look);
    let row = |y| {
        let mut line = Line::default();
        for x in 0..width {
            let (top, action) = dot(x, y);
            let bottom = (is_halved && y + 1 < height).then(|| dot(x, y + 1).0);
            let marks = [Some(top), bottom].into_iter().flatten().filter(|it| it.is_marked);
            let (text, style) = match (is_halved, marks.max_by_key(|it| it.glyph.1 == ACCENT)) {
                (false, _) => (top.glyph.0.to_string().repeat(2), top.glyph.1),
                (true, Some(Dot { glyph: (glyph, style), colour, .. })) => {
                    let ink = if style.fg.is_some() { style } else { Style::new().gray() };
                    let is_signal = style == BAD || style == ACCENT;
                    (
                        glyph.to_string(),
                        if is_signal { ink.bg(Color::Rgb(0, 0, 0)) } else { ink.bg(colour) },
                    )
                }
                (true, None) => (
                    "▀".to_owned(),
                    Style::new().fg(top.colour).bg(bottom.map_or(Color::Reset, |it| it.colour)),
                ),
            };
            line.button(text, style, action);
        }
        line
    };
    (0..height).step_by(if is_halved { 2 } else { 1 }).map(row).collect()
}
