//! Quad ops as 2×2 cells: each quad's inputs with their swaps, and beside them its results.

use trace_format::{Lane, WaveOp};
use wavedbg_debugger::{OpView, Radix, Row};

use crate::grid;
use crate::input::Action;
use crate::text::Line;
use crate::theme::{ACCENT, CHANGED, FAINT, PLAIN};

/// The rows of one quad: its name, its two rows of lanes, and the one between.
const HEIGHT: usize = 4;

/// None unless every quad fits.
pub fn quads(
    op: &OpView,
    selected: Lane,
    radix: Radix,
    width: usize,
    room: usize,
) -> Option<Vec<Line>> {
    let count = op.step.wave.present().last().unwrap_or_default().index() / 4 + 1;
    let lanes = (0..count * 4).map(|lane| Lane(lane as u8));
    let widest = |rows: &[Row]| {
        lanes
            .clone()
            .map(|lane| grid::value(rows, lane, radix, PLAIN).0.chars().count())
            .fold(2, usize::max)
    };
    let picture =
        Picture { op, selected, radix, input: widest(&op.inputs), output: widest(&op.results) };
    let quad_width = 2 * (picture.input + picture.output) + 11;
    let per_band = width / quad_width;
    (count <= per_band * (room / HEIGHT)).then_some(())?;
    let shown: Vec<usize> = (0..count).collect();
    let mut lines = Vec::new();
    for band in shown.chunks(per_band) {
        let mut rows: [Line; HEIGHT] = Default::default();
        for quad in band {
            for (row, part) in rows.iter_mut().zip(picture.quad(*quad)) {
                *row = std::mem::take(row).then(part.pad_to(quad_width.min(width)));
            }
        }
        lines.extend(rows);
    }
    Some(lines)
}

struct Picture<'a> {
    op: &'a OpView<'a>,
    selected: Lane,
    radix: Radix,
    /// The widths of an input and of a result.
    input: usize,
    output: usize,
}

impl Picture<'_> {
    fn quad(&self, quad: usize) -> [Line; HEIGHT] {
        let (across, down, middle) = match self.op.op {
            WaveOp::QuadSwap(1) => ("⇄", "", " "),
            WaveOp::QuadSwap(2) => (" ", "⇅", " "),
            WaveOp::QuadSwap(_) => (" ", "", "╳"),
            _ => (" ", "", " "),
        };
        let row = |left: usize| {
            let (left, right) = (Lane(left as u8), Lane(left as u8 + 1));
            let inputs = self
                .input_cell(left)
                .and(format!(" {across}"), ACCENT)
                .then(self.input_cell(right));
            inputs
                .and("   ", PLAIN)
                .then(self.result_cell(left))
                .and(" ", PLAIN)
                .then(self.result_cell(right))
        };
        let width = self.input + 1;
        let between =
            Line::new(format!("{down:>width$} {middle}{down:>width$}"), ACCENT).and(" →", FAINT);
        let style = if self.selected.index() / 4 == quad { ACCENT } else { FAINT };
        let name = Line::new(format!("quad {quad}"), style)
            .and(format!(" ({}-{})", quad * 4, quad * 4 + 3), FAINT);
        [name, row(quad * 4), between, row(quad * 4 + 2)]
    }

    /// A broadcast's source is marked, since no arrow shows it.
    fn input_cell(&self, lane: Lane) -> Line {
        let peers = self.op.peers(lane);
        let is_read = |reader| self.op.source(reader) == Some(lane.0.into());
        let mark = if self.op.op == WaveOp::QuadBroadcast && peers.lanes().any(is_read) {
            "▸"
        } else {
            ""
        };
        let style = if self.op.terms(self.selected).contains(lane) { ACCENT } else { PLAIN };
        self.cell(&self.op.inputs, lane, mark, self.input + 1, style)
    }

    fn result_cell(&self, lane: Lane) -> Line {
        let style = if lane == self.selected { CHANGED.underlined() } else { PLAIN };
        self.cell(&self.op.results, lane, "", self.output, style)
    }

    fn cell(
        &self,
        rows: &[Row],
        lane: Lane,
        mark: &str,
        width: usize,
        style: ratatui::style::Style,
    ) -> Line {
        let (text, style) = grid::value(rows, lane, self.radix, style);
        // A quad keeps its shape where the wave has no thread.
        let (text, style) = if text.is_empty() { ("_".to_owned(), FAINT) } else { (text, style) };
        let mut line = Line::default()
            .pad_to(width.saturating_sub(text.chars().count() + mark.chars().count()));
        line.button(format!("{mark}{text}"), style, Action::Lane(lane));
        line
    }
}
