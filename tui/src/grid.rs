//! Values in columns, one a lane, always for every lane.
//!
//! A row shows numbers if they fit its columns, floats in fewer digits if those do, and else a strip with
//! a bar for each lane. What a row leaves out is in its caption: the selected lane's value, and the range.

use std::ops::Range;

use ratatui::style::Style;
use trace_format::{Lane, LaneMask, Number, Scalar};
use wavedbg_debugger::{Cell, Radix, Row, Step};

use crate::input::Action;
use crate::shade::{Span, bar, finite, shorten};
use crate::text::{Line, fit, flow};
use crate::theme::{ACCENT, ACTIVE, BAD, FAINT, HELPER, Look, PLAIN};

/// The fewest characters that a float is shortened to.
const SHORTEST: usize = 5;
/// The room that a caption needs beside its row.
const CAPTION: usize = 28;
const UNDEFINED: &str = "undef";

/// A label, and a text for each lane of the wave.
pub struct GridRow {
    pub label: String,
    cells: Vec<(String, Style)>,
    widest: usize,
    /// Its integers rise or fall in equal steps, so that a few of them stand for all.
    is_series: bool,
    content: RowContent,
}

enum RowContent {
    Signs,
    /// The signs of a mask, with its number, and with its lane if the lanes have different ones.
    Mask(Line, Option<Lane>),
    Values {
        row: Row,
        radix: Radix,
        off: LaneMask,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Exact,
    Series,
    Shortened,
    Strip,
}

fn lanes_of(step: Step) -> impl Iterator<Item = Lane> {
    (0..=step.wave.present().last().unwrap_or_default().0).map(Lane)
}

impl GridRow {
    fn with(label: String, cells: Vec<(String, Style)>, content: RowContent) -> Self {
        // A lane without a number has a mark of one letter, so it never makes its row a strip.
        let numbers = cells.iter().filter(|(text, _)| text != UNDEFINED);
        let widest = numbers.map(|(text, _)| text.chars().count()).fold(1, usize::max);
        Self { label, cells, widest, is_series: false, content }
    }

    pub fn signs(
        label: impl Into<String>,
        step: Step,
        cell: impl Fn(Lane) -> (String, Style),
    ) -> Self {
        Self::with(label.into(), lanes_of(step).map(cell).collect(), RowContent::Signs)
    }

    /// A mask of the first `bits` lanes.
    pub fn mask(
        label: String,
        step: Step,
        (mask, bits): (LaneMask, u32),
        style: Style,
        holder: Option<Lane>,
    ) -> Self {
        let cell = |lane: Lane| match u32::from(lane.0) < bits {
            true if mask.contains(lane) => ("■".to_owned(), style),
            held => (if held { "·" } else { "" }.to_owned(), FAINT),
        };
        let content = RowContent::Mask(Line::new(mask.to_string(), style), holder);
        Self::with(label, lanes_of(step).map(cell).collect(), content)
    }

    /// The lanes that are `off` keep their numbers, but have no bar.
    pub fn values(
        label: String,
        step: Step,
        (row, radix): (Row, Radix),
        off: LaneMask,
        style: impl Fn(Lane) -> Style,
    ) -> Self {
        let cell = |lane| match row.cell(lane) {
            Cell::Bits(bits) if row.scalar == Scalar::Bool => {
                (if bits == 0 { "F" } else { "T" }.to_owned(), style(lane))
            }
            _ => value(std::slice::from_ref(&row), lane, radix, style(lane)),
        };
        Self::with(
            label,
            lanes_of(step).map(cell).collect(),
            RowContent::Values { row, radix, off },
        )
    }

    /// Lets a row such as a thread's index be spelled `0, 1, 2, … 63` where its numbers do not fit.
    pub fn or_series(self) -> Self {
        let RowContent::Values { row, .. } = &self.content else { return self };
        let integer = |cell: &Cell| match row.scalar.number(cell.bits()?) {
            Number::Uint(value) => Some(i128::from(value)),
            Number::Int(value) => Some(i128::from(value)),
            _ => None,
        };
        let all: Option<Vec<_>> = row.cells.iter().take(self.cells.len()).map(integer).collect();
        let is_even = |all: Vec<i128>| all.windows(3).all(|it| it[1] - it[0] == it[2] - it[1]);
        Self { is_series: self.cells.len() >= 8 && all.is_some_and(is_even), ..self }
    }

    fn form(&self, pitch: usize) -> Form {
        let room = pitch.saturating_sub(1).max(1);
        match &self.content {
            _ if self.is_series && self.widest > room => Form::Series,
            RowContent::Values { row, radix, .. } if self.widest > room => {
                let is_real = row.scalar.is_float() && *radix == Radix::Natural;
                if is_real && room >= SHORTEST { Form::Shortened } else { Form::Strip }
            }
            _ => Form::Exact,
        }
    }

    /// Every lane's whole value, in as many lines as that takes. Each begins with its first lane.
    pub fn spelled_out(&self, width: usize, selected: Lane) -> Vec<Line> {
        let widest = self.cells.iter().map(|(text, _)| text.chars().count()).max().unwrap_or(0);
        let fitting = (width.saturating_sub(8) / (widest + 1)).max(1);
        let each = 1 << fitting.ilog2();
        let line = |(first, cells): (usize, &[(String, Style)])| {
            let mut line = Line::new(format!("{first:>6}:"), FAINT);
            for (lane, (text, style)) in (first..).map(|lane| Lane(lane as u8)).zip(cells) {
                line.push(" ".repeat(widest + 1 - text.chars().count()), PLAIN);
                line.button(
                    text,
                    if lane == selected { style.underlined() } else { *style },
                    Action::Lane(lane),
                );
            }
            line
        };
        (0..).step_by(each).zip(self.cells.chunks(each)).map(line).collect()
    }
}

/// A lane's value, in which each reason for having none has its own glyph.
pub fn value(rows: &[Row], lane: Lane, radix: Radix, style: Style) -> (String, Style) {
    let all = |cell| rows.iter().all(|row| row.cell(lane) == cell);
    match rows {
        _ if all(Cell::Absent) => (String::new(), PLAIN),
        _ if all(Cell::Inactive) => ("·".to_owned(), FAINT),
        _ if all(Cell::Unwritten) => ("-".to_owned(), FAINT),
        _ if all(Cell::Undefined) => (UNDEFINED.to_owned(), BAD),
        _ => (Row::tuple(rows, lane, radix).replace(", ", ","), style),
    }
}

/// The columns that some rows share.
#[derive(Clone, Copy)]
pub struct Grid {
    look: Look,
    selected: Lane,
    lanes: usize,
    width: usize,
    label: usize,
    /// The lanes that stand side by side, the columns of each, and the lanes between two gaps.
    per_band: usize,
    pitch: usize,
    per_group: usize,
}

impl Grid {
    /// The ways to lay out rows with labels of this width, the one that takes the fewest lines first.
    pub fn choices<'a>(
        rows: impl Iterator<Item = &'a GridRow> + Clone,
        step: Step,
        (selected, look): (Lane, Look),
        label: usize,
        width: usize,
    ) -> Vec<Self> {
        let lanes = lanes_of(step).count();
        let label =
            rows.clone().map(|row| row.label.chars().count()).fold(label.max(6), usize::max);
        let mut all = Vec::new();
        for bands in [1, 2, 4, 8].into_iter().filter(|bands| *bands == 1 || lanes / bands >= 8) {
            let per_band = lanes.div_ceil(bands).next_multiple_of(4).min(lanes);
            let label = label.min(width / 4).min(width.saturating_sub(per_band + 1).max(6));
            for reserved in [CAPTION, 0] {
                let room = width.saturating_sub(label + 1 + reserved);
                let Some(most) = room.checked_div(per_band).filter(|most| *most > 0) else {
                    continue;
                };
                // It is no wider than its widest numbers need.
                let needs = rows
                    .clone()
                    .filter(|row| matches!(row.form(most), Form::Exact | Form::Shortened))
                    .map(|row| row.widest + 1);
                let pitch = needs.fold(if lanes <= 16 { 4 } else { 3 }, usize::max).min(most);
                let fits = |group: &usize| per_band * pitch + (per_band - 1) / group <= room;
                let per_group = [4, 8, 16].into_iter().find(fits).unwrap_or(per_band);
                all.push(Self { look, selected, lanes, width, label, per_band, pitch, per_group });
            }
        }
        let narrowest =
            Self { look, selected, lanes, width, label: 6, per_band: 8, pitch: 1, per_group: 8 };
        all.extend(all.is_empty().then_some(narrowest));
        all
    }

    /// Of the choices whose `height` fits the room, the one that shows the most numbers; else the lowest.
    pub fn best<'a>(
        choices: &[Self],
        rows: impl Iterator<Item = &'a GridRow> + Clone,
        room: usize,
        height: impl Fn(&Self) -> usize,
    ) -> Self {
        let loss = |grid: &Self| {
            let lost = rows.clone().map(|row| row.form(grid.pitch) as usize);
            // Digits with no blank between them are hard to read.
            lost.sum::<usize>() * 2 + usize::from(grid.pitch == 1)
        };
        let rank = |grid: &&Self| match height(grid) {
            lines if lines <= room => (0, loss(grid), lines),
            lines => (lines, loss(grid), 0),
        };
        *choices.iter().min_by_key(rank).expect("there is always a choice")
    }

    pub fn bands(&self) -> Vec<Range<usize>> {
        (0..self.lanes)
            .step_by(self.per_band)
            .map(|first| first..self.lanes.min(first + self.per_band))
            .collect()
    }

    pub fn label(&self, text: &str, style: Style) -> Line {
        Line::new(fit(text, self.label), style).and(" ", PLAIN)
    }

    /// The column at which the cell of a band's lane ends, counted from the label's end.
    fn end_of(&self, position: usize) -> usize {
        (position + 1) * self.pitch + position / self.per_group
    }

    fn line(
        &self,
        mut line: Line,
        band: &Range<usize>,
        cell: impl Fn(Lane) -> (String, Style),
    ) -> Line {
        for (position, lane) in band.clone().map(|lane| Lane(lane as u8)).enumerate() {
            let (mut text, style) = cell(lane);
            if text == UNDEFINED && text.len() >= self.pitch {
                text = "U".to_owned();
            }
            text = text.chars().take(self.pitch).collect();
            let gap = usize::from(position > 0 && position.is_multiple_of(self.per_group));
            line.push(" ".repeat(gap + self.pitch - text.chars().count()), PLAIN);
            line.button(
                text,
                if lane == self.selected { style.underlined() } else { style },
                Action::Lane(lane),
            );
        }
        line
    }

    /// What a row does not show by itself.
    fn caption(&self, row: &GridRow) -> Option<Line> {
        let (form, (exact, style)) = (row.form(self.pitch), row.cells.get(self.selected.index())?);
        match &row.content {
            RowContent::Signs => None,
            RowContent::Mask(number, Some(lane)) => {
                Some(number.clone().and(format!(" in lane {lane}"), FAINT))
            }
            RowContent::Mask(number, None) => {
                (number.width() <= self.beside()).then(|| number.clone())
            }
            RowContent::Values { .. } if matches!(form, Form::Exact | Form::Series) => None,
            RowContent::Values { row, off, radix } => {
                let span = span_of(row, *off).filter(|_| form == Form::Strip);
                let range = span.map(|span| format!("  {}", span.text_in(row.scalar, *radix)));
                let range = range.unwrap_or_default();
                Some(Line::new("▸", ACCENT).and(exact, style.not_dim()).and(range, FAINT))
            }
        }
    }

    fn beside(&self) -> usize {
        self.width.saturating_sub(self.label + 1 + self.end_of(self.per_band - 1) + 2)
    }

    /// The captions of a value's rows if they do not fit beside them, for a band that has the selected lane.
    fn below(&self, rows: &[GridRow]) -> Vec<Line> {
        let captions = || rows.iter().filter_map(|row| Some((row, self.caption(row)?)));
        if captions().all(|(_, caption)| caption.width() <= self.beside()) {
            return Vec::new();
        }
        let named = captions().map(|(row, caption)| {
            let name =
                row.label.rfind(['.', '[']).filter(|_| rows.len() > 1).map(|at| &row.label[at..]);
            Line::new(
                name.map(|name| format!("{} ", name.trim_end_matches('▸'))).unwrap_or_default(),
                FAINT,
            )
            .then(caption)
        });
        flow(named, 2, self.width)
    }

    /// The lines that the rows of one value take over all bands.
    pub fn height(&self, rows: &[GridRow]) -> usize {
        rows.len() * self.lanes.div_ceil(self.per_band) + self.below(rows).len()
    }

    /// The rows of one value in a band, with their captions.
    pub fn rows(&self, rows: &[GridRow], band: &Range<usize>) -> Vec<Line> {
        let has_captions = band.contains(&self.selected.index());
        let below = if has_captions { self.below(rows) } else { Vec::new() };
        let line = |row| match self.caption(row).filter(|_| has_captions && below.is_empty()) {
            Some(caption) => self.row(row, band).and("  ", PLAIN).then(caption),
            None => self.row(row, band),
        };
        let lines: Vec<_> = rows.iter().map(line).collect();
        [lines, below].concat()
    }

    fn row(&self, own: &GridRow, band: &Range<usize>) -> Line {
        let (label, room) = (self.label(&own.label, PLAIN), self.pitch.saturating_sub(1).max(1));
        match (&own.content, own.form(self.pitch)) {
            (_, Form::Series) => {
                let text = |lane: usize| own.cells[lane.min(band.end - 1)].0.as_str();
                let [a, b, last] = [band.start, band.start + 1, band.end].map(text);
                let (exact, style) = own.cells.get(self.selected.index()).unwrap_or(&own.cells[0]);
                let line = label.and(format!("{a}, {b}, … {last}  "), style.not_dim());
                match band.contains(&self.selected.index()) && self.selected.index() < self.lanes {
                    true => line.and("▸", ACCENT).and(exact, style.not_dim()),
                    false => line,
                }
            }
            (RowContent::Values { row, .. }, Form::Shortened) => {
                let short = |lane: Lane, room| {
                    let exact = &own.cells[lane.index()].0;
                    row.real(lane).map_or(exact.clone(), |value| shorten(value, exact, room))
                };
                let all: Vec<_> =
                    (0..self.lanes).map(|lane| short(Lane(lane as u8), room)).collect();
                self.line(label, band, |lane| {
                    let (text, cell) = (&all[lane.index()], row.cell(lane));
                    let mut others = all.iter().zip(&row.cells);
                    let is_ambiguous =
                        others.any(|(other, theirs)| other == text && *theirs != cell);
                    (
                        if is_ambiguous { format!("~{text}") } else { text.clone() },
                        own.cells[lane.index()].1,
                    )
                })
            }
            (RowContent::Values { row, off, .. }, Form::Strip) => {
                let span = span_of(row, *off);
                self.line(label, band, |lane| match (finite(row.cell(lane), row.scalar), span) {
                    _ if off.contains(lane) => ("·".to_owned(), FAINT),
                    (Ok(number), Some(span)) => {
                        let style = own.cells[lane.index()].1;
                        let glyph = bar(span.share(number), self.look).to_string();
                        (
                            glyph.repeat(room),
                            if style.fg.is_some() { style } else { style.light_blue() },
                        )
                    }
                    (other, _) => other
                        .err()
                        .map_or_else(Default::default, |(mark, style)| (mark.to_string(), style)),
                })
            }
            _ => self.line(label, band, |lane| own.cells[lane.index()].clone()),
        }
    }

    /// The lanes' numbers, or as many as fit, with a mark on the selected one.
    pub fn numbers(&self, band: &Range<usize>) -> Line {
        let digits = (self.lanes - 1).to_string().len();
        if self.pitch > digits {
            return self.line(self.label("lane", FAINT), band, |lane| {
                match lane == self.selected {
                    true => (format!("▸{lane}"), ACCENT),
                    false => (lane.to_string(), FAINT),
                }
            });
        }
        let start = |lane: usize| self.end_of(lane - band.start) - 1;
        let own = format!("▾{}", self.selected);
        let mark = band.contains(&self.selected.index()).then(|| start(self.selected.index()));
        let is_clear = |lane: &usize| {
            mark.is_none_or(|mark| {
                start(*lane) + digits < mark || start(*lane) > mark + own.chars().count()
            })
        };
        let every = if self.pitch * 4 > digits + 2 || self.per_group == 4 { 4 } else { 8 };
        let plain = band
            .clone()
            .step_by(every)
            .filter(is_clear)
            .map(|lane| (start(lane), lane.to_string(), FAINT));
        let mut all: Vec<_> = plain.chain(mark.map(|mark| (mark, own.clone(), ACCENT))).collect();
        all.sort_by_key(|(column, ..)| *column);
        all.into_iter().fold(self.label("lane", FAINT), |line, (column, text, style)| {
            line.pad_to(self.label + 1 + column).and(text, style)
        })
    }

    /// Which lanes are active, and which have ended.
    pub fn states(&self, step: Step, band: &Range<usize>) -> Line {
        let (mask, exited, present) = (step.mask(), step.exited(), step.wave.present());
        let helpers = mask & step.helpers();
        self.line(self.label("active", FAINT), band, |lane| match lane {
            _ if helpers.contains(lane) => ("□".to_owned(), HELPER),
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
            let position = index - band.start;
            let gap = self.pitch - 1
                + usize::from(position > 0 && position.is_multiple_of(self.per_group));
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

/// The range of the lanes that have a bar.
fn span_of(row: &Row, off: LaneMask) -> Option<Span> {
    let lanes =
        (0..row.cells.len()).map(|lane| Lane(lane as u8)).filter(|lane| !off.contains(*lane));
    Span::of(lanes.map(|lane| row.cell(lane)), row.scalar)
}
