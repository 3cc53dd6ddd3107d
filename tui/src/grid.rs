//! Values in columns, one a lane, in as many lanes as fit.

use std::ops::Range;

use ratatui::style::Style;
use trace_format::{Lane, LaneMask};
use wavedbg_debugger::{Cell, Radix, Row, Step};

use crate::input::Action;
use crate::text::{Line, fit};
use crate::theme::{ACCENT, ACTIVE, BAD, FAINT, PLAIN};

/// A label, and a text for each lane of the wave.
pub struct GridRow {
    pub label: String,
    pub cells: Vec<(String, Style)>,
}

impl GridRow {
    pub fn new(
        label: impl Into<String>,
        step: Step,
        cell: impl Fn(Lane) -> (String, Style),
    ) -> Self {
        let lanes = 0..=step.wave.present().last().unwrap_or_default().0;
        Self { label: label.into(), cells: lanes.map(|lane| cell(Lane(lane))).collect() }
    }
}

/// A lane's value, in which each reason for having none has its own glyph.
pub fn value(rows: &[Row], lane: Lane, radix: Radix, style: Style) -> (String, Style) {
    let all = |cell| rows.iter().all(|row| row.cell(lane) == cell);
    match rows {
        _ if all(Cell::Absent) => (String::new(), PLAIN),
        _ if all(Cell::Inactive) => ("·".to_owned(), FAINT),
        _ if all(Cell::Unwritten) => ("-".to_owned(), FAINT),
        _ if all(Cell::Undefined) => ("undef".to_owned(), BAD),
        _ => (Row::tuple(rows, lane, radix).replace(", ", ","), style),
    }
}

/// The columns that some rows share.
pub struct Grid {
    label: usize,
    cell: usize,
    lanes: usize,
    /// How many lanes fit side by side.
    per_band: usize,
    selected: Lane,
}

impl Grid {
    pub fn new<'a>(
        rows: impl Iterator<Item = &'a GridRow> + Clone,
        step: Step,
        selected: Lane,
        label: usize,
        width: usize,
    ) -> Self {
        let lanes = step.wave.present().last().unwrap_or_default().index() + 1;
        let label = rows
            .clone()
            .map(|row| row.label.chars().count())
            .fold(label.max(6), usize::max)
            .min(width / 3);
        let room = width.saturating_sub(label + 2);
        let widest = rows
            .flat_map(|row| &row.cells)
            .map(|(text, _)| text.chars().count())
            .max()
            .unwrap_or(0);
        let cell = (widest.max((lanes - 1).to_string().len()) + 1)
            .max(if lanes <= 16 { 4 } else { 3 })
            .min(room.max(2));
        let fits = |count: &usize| count * cell + (count - 1) / 4 <= room;
        let most = (1..=lanes).rev().find(fits).unwrap_or(1);
        let per_band = if most == lanes || most < 8 { most } else { most / 4 * 4 };
        Self { label, cell, lanes, per_band, selected }
    }

    /// The lanes of up to `count` bands, among them that of the selected lane.
    pub fn bands(&self, count: usize) -> Vec<Range<usize>> {
        let (count, total) = (count.max(1), self.lanes.div_ceil(self.per_band));
        let first = (self.selected.index() / self.per_band / count * count)
            .min(total.saturating_sub(count));
        // A band that stands alone is filled up from the left, and several share the lanes evenly.
        let even = self.lanes.div_ceil(total).next_multiple_of(4).min(self.per_band);
        let size = if count >= total { even } else { self.per_band };
        let band = |band: usize| {
            let end = ((band + 1) * size).min(self.lanes);
            (if count == 1 { end.saturating_sub(size) } else { band * size })..end
        };
        (first..total.min(first + count)).map(band).collect()
    }

    pub fn label(&self, text: &str, style: Style) -> Line {
        Line::new(fit(text, self.label), style).and(" ", PLAIN)
    }

    fn line(
        &self,
        mut line: Line,
        band: &Range<usize>,
        cell: impl Fn(Lane) -> (String, Style),
    ) -> Line {
        for lane in band.clone() {
            if lane % 4 == 0 && lane > band.start {
                line.push(" ", PLAIN);
            }
            let lane = Lane(lane as u8);
            let (mut text, style) = cell(lane);
            if text.chars().count() > self.cell {
                text = fit(&text, self.cell);
            }
            line.push(" ".repeat(self.cell - text.chars().count().min(self.cell)), PLAIN);
            line.button(
                text,
                if lane == self.selected { style.underlined() } else { style },
                Action::Lane(lane),
            );
        }
        line
    }

    pub fn row(&self, row: &GridRow, band: &Range<usize>) -> Line {
        self.line(self.label(&row.label, PLAIN), band, |lane| row.cells[lane.index()].clone())
    }

    /// The lanes' numbers, with arrows where there are more to the side.
    pub fn numbers(&self, band: &Range<usize>) -> Line {
        let label = self.label(if band.start > 0 { "lane ‹" } else { "lane" }, FAINT);
        let line = self.line(label, band, |lane| match lane == self.selected {
            true => (format!("▸{lane}"), ACCENT),
            false => (lane.to_string(), FAINT),
        });
        line.and(if band.end < self.lanes { "›" } else { "" }, FAINT)
    }

    /// Which lanes are active, and which have ended.
    pub fn states(&self, step: Step, band: &Range<usize>) -> Line {
        let (mask, exited, present) = (step.mask(), step.exited(), step.wave.present());
        self.line(self.label("active", FAINT), band, |lane| match lane {
            _ if mask.contains(lane) => ("■".to_owned(), ACTIVE),
            _ if exited.contains(lane) => ("×".to_owned(), FAINT),
            _ => (if present.contains(lane) { "·" } else { "" }.to_owned(), FAINT),
        })
    }

    /// A wire from the inputs of some lanes, above, to the result of the selected one, below.
    pub fn wire(&self, sources: LaneMask, band: &Range<usize>, style: Style) -> Line {
        let ends = sources | LaneMask::single(self.selected);
        let (low, high) = (ends.first().unwrap_or_default(), ends.last().unwrap_or_default());
        let mut text = String::new();
        for index in band.clone().filter(|_| !sources.is_empty()) {
            let lane = Lane(index as u8);
            let (left, right) = (low < lane && lane <= high, low <= lane && lane < high);
            let gap = self.cell - 1 + usize::from(index % 4 == 0 && index > band.start);
            text.extend(std::iter::repeat_n(if left { '─' } else { ' ' }, gap));
            let joints = match (sources.contains(lane), lane == self.selected) {
                (true, true) => ['│', '├', '┤', '┼'],
                (true, false) => [' ', '└', '┘', '┴'],
                (false, true) => [' ', '┌', '┐', '┬'],
                (false, false) => [' ', ' ', ' ', '─'],
            };
            text.push(joints[usize::from(left) * 2 + usize::from(right)]);
        }
        self.label("", PLAIN).and(text, style)
    }
}
