//! Masks as pictures, lane 0 first. A wide wave is packed two, four or eight lanes to a cell.

use ratatui::style::Style;
use trace_format::{Lane, LaneMask};
use wavedbg_debugger::{Step, WaveRef};

use crate::input::Action;
use crate::text::Line;
use crate::theme::{ACCENT, FAINT, HELPER};

const HALVES: [char; 4] = ['·', '▌', '▐', '█'];
const QUADS: [char; 16] =
    ['·', '▘', '▝', '▀', '▖', '▌', '▞', '▛', '▗', '▚', '▐', '▜', '▄', '▙', '▟', '█'];
/// The dot of a braille cell for each of eight lanes: down the left column, then down the right.
const DOTS: [u32; 8] = [0x01, 0x02, 0x04, 0x40, 0x08, 0x10, 0x20, 0x80];

/// The parts of a cell that a glyph of a mask fills: its rows, and a bit for each half row.
pub fn parts(glyph: char) -> Option<(u32, usize)> {
    let position =
        |glyphs: &[char]| glyphs[1..].iter().position(|own| *own == glyph).map(|at| at + 1);
    let dots = u32::from(glyph).checked_sub(0x2800).filter(|dots| *dots < 0x100).map(|dots| {
        let lanes = (0..8).filter(|&lane| dots & DOTS[lane] != 0);
        lanes.map(|lane| 1 << (lane % 4 * 2 + lane / 4)).sum()
    });
    let halves = position(&HALVES).map(|bits| (1, bits));
    halves.or(position(&QUADS).map(|bits| (2, bits))).or(dots.map(|bits| (4, bits)))
}

/// How the masks of one wave are drawn within a width.
#[derive(Clone, Copy)]
pub struct MaskShape {
    present: LaneMask,
    helpers: LaneMask,
    selected: Lane,
    /// The lanes up to the last quad that has a thread.
    lanes: usize,
    per_cell: usize,
    /// The lanes between two gaps.
    per_group: usize,
}

impl MaskShape {
    pub fn new(wave: WaveRef, selected: Lane, room: usize) -> Self {
        let present = wave.present();
        let lanes = (present.last().unwrap_or_default().index() + 1).next_multiple_of(4);
        let shape = |(per_cell, per_group)| Self {
            present,
            helpers: LaneMask::EMPTY,
            selected,
            lanes,
            per_cell,
            per_group,
        };
        let roomy = (1, if lanes <= 16 { 4 } else { 8 });
        let choices = [roomy, (1, 128), (2, 16), (2, 128), (4, 32), (4, 128)];
        choices
            .map(shape)
            .into_iter()
            .find(|shape| shape.width() <= room)
            .unwrap_or(shape((8, 128)))
    }

    /// The same, with a mark on the lanes that are helpers at a step.
    pub fn at(self, step: Step) -> Self {
        Self { helpers: step.helpers(), ..self }
    }

    pub fn width(self) -> usize {
        self.lanes.div_ceil(self.per_cell) + (self.lanes - 1) / self.per_group
    }

    fn column(self, lane: usize) -> usize {
        lane / self.per_cell + lane / self.per_group
    }

    pub fn draw(self, mask: LaneMask, exited: LaneMask, style: Style) -> Line {
        let mut line = Line::default();
        for first in (0..self.lanes).step_by(self.per_cell) {
            if first > 0 && first % self.per_group == 0 {
                line.push(" ", Style::new());
            }
            let part = |mask: LaneMask| (mask.0 >> first) as usize & ((1 << self.per_cell) - 1);
            let (bits, present) = (part(mask), part(self.present));
            let helpers = bits & part(self.helpers);
            let glyph = match self.per_cell {
                _ if present == 0 => ' ',
                _ if bits == 0 && part(exited) == present => '×',
                _ if bits == 0 => '·',
                _ if helpers == present => '□',
                _ if helpers != 0 && bits == present => '▣',
                1 => '■',
                2 => HALVES[bits],
                4 => QUADS[bits],
                _ => {
                    let dots: u32 =
                        (0..8).filter(|lane| bits >> lane & 1 == 1).map(|lane| DOTS[lane]).sum();
                    char::from_u32(0x2800 + dots).unwrap_or('?')
                }
            };
            let style = match helpers {
                _ if bits == 0 => FAINT,
                0 => style,
                _ if helpers == bits => style.patch(HELPER),
                _ if bits == present => style,
                _ => style.underlined(),
            };
            line.button(glyph.to_string(), style, Action::Lane(Lane(first as u8)));
        }
        line
    }

    /// The lanes' numbers, with a mark over the selected one.
    pub fn ruler(self) -> Line {
        let mut cells = vec![' '; self.width()];
        let mark = self.column(self.selected.index()).min(cells.len() - 1);
        let every = if self.lanes <= 8 && self.per_cell == 1 {
            1
        } else {
            self.per_group.min(8 * self.per_cell)
        };
        for lane in (0..self.lanes).step_by(every) {
            let (text, start) = (lane.to_string(), self.column(lane));
            if !(start..start + text.len()).contains(&mark) {
                cells
                    .iter_mut()
                    .skip(start)
                    .zip(text.chars())
                    .for_each(|(cell, digit)| *cell = digit);
            }
        }
        let text = |cells: &[char]| cells.iter().collect::<String>();
        Line::new(text(&cells[..mark]), FAINT).and("▾", ACCENT).and(text(&cells[mark + 1..]), FAINT)
    }
}
