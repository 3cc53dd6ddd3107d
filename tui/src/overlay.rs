//! What a draw adds to the picture of its target: the quads of the wave, and the edge of the triangle.

use ratatui::style::Color;
use trace_format::LaneMask;
use wavedbg_debugger::{Coverage, Debugger};

use crate::canvas::Dot;
use crate::theme::{ACTIVE, CHANGED, FAINT, HELPER};

const EDGE: Dot = Dot { colour: Color::Rgb(235, 205, 60), glyph: ('+', CHANGED), is_marked: false };

pub struct Overlay {
    coverage: Coverage,
    active: LaneMask,
    helpers: LaneMask,
    ended: LaneMask,
    /// Those along a side of a pixel.
    dots: u32,
}

impl Overlay {
    pub fn new(debugger: &Debugger, dots: u32) -> Option<Self> {
        let (coverage, step) = debugger.coverage().zip(debugger.here())?;
        Some(Self {
            coverage,
            active: step.mask(),
            helpers: step.helpers(),
            ended: step.exited(),
            dots,
        })
    }

    /// What becomes of one of the dots of a pixel.
    pub fn over(&self, dot: Dot, pixel: [u32; 2], within: [u32; 2]) -> Dot {
        let lane = self.coverage.at(pixel).and_then(|it| it.lane);
        // Every other quad is a little darker, and a black one still stands out.
        let (share, lift) = match lane {
            Some(_) if (pixel[0] / 2 + pixel[1] / 2).is_multiple_of(2) => (0.8, 50.0),
            Some(_) => (0.7, 30.0),
            None => (0.4, 0.0),
        };
        let colour = match dot.colour {
            Color::Rgb(r, g, b) => {
                let [r, g, b] = [r, g, b].map(|it| (f32::from(it) * share + lift) as u8);
                Color::Rgb(r, g, b)
            }
            other => other,
        };
        let is_edge = self.is_edge(pixel, within);
        let dot = if is_edge { EDGE } else { Dot { colour, ..dot } };
        let Some(lane) = lane.filter(|_| within == [self.dots / 2; 2]) else { return dot };
        let (glyph, is_marked) = match self.active.contains(lane) {
            true if self.helpers.contains(lane) => (('□', HELPER), true),
            true => (('■', ACTIVE), false),
            false if self.ended.contains(lane) => (('×', FAINT), true),
            false => (('·', FAINT), true),
        };
        Dot { colour, glyph, is_marked }
    }

    /// Whether a dot lies outside the triangle, and touches it.
    fn is_edge(&self, pixel: [u32; 2], within: [u32; 2]) -> bool {
        let is_inside = |at| self.coverage.at(at).map(|it| it.is_inside);
        let touches = |(axis, side, by): (usize, u32, i32)| {
            let mut beside = pixel;
            beside[axis] = pixel[axis].wrapping_add_signed(by);
            within[axis] == side && is_inside(beside) == Some(true)
        };
        let last = self.dots - 1;
        is_inside(pixel) == Some(false)
            && [(0, 0, -1), (0, last, 1), (1, 0, -1), (1, last, 1)].into_iter().any(touches)
    }
}
