//! The picture of a wave op: its inputs, a wire from the lanes that count to the selected lane, its
//! results, and a sentence.

use ratatui::style::Style;
use trace_format::{Lane, LaneMask, WaveOp};
use wavedbg_debugger::{Family, OpView, Row, Step, plural};

use super::{Content, Viewport, quads};
use crate::app::App;
use crate::grid::{self, Grid, GridRow};
use crate::mask::MaskShape;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, CHANGED, FAINT, PLAIN, STRONG, WAVE_OP, partition};

pub fn wave_op(app: &App, step: Step, viewport: Viewport) -> Content {
    let Some(op) = step.nearest_op() else {
        return viewport.empty("No wave op has run yet. Press o to go to the next one.");
    };
    let lane = app.debugger.place().lane;
    let mut footer = wrap(&op.sentence(lane, app.radix), viewport.width, STRONG);
    if footer.len() > 2 {
        footer.truncate(2);
        footer[1].push(" …", STRONG);
    }
    let fixed = 1 + footer.len();
    let room = viewport.height.saturating_sub(fixed);
    let rows = match op.family() {
        Family::Quad => quads::quads(&op, lane, app.radix, viewport.width, room),
        Family::Combine | Family::Grouped | Family::Route | Family::Own => {
            columns(app, &op, viewport.width, room)
        }
    };
    Content { header: vec![heading(&op, step)], footer, ..viewport.page(rows, 0, fixed) }
}

fn heading(op: &OpView, step: Step) -> Line {
    let mut traits = op.traits();
    if let (position, count @ 2..) = op.position() {
        traits.insert(0, format!("op {position} of {count}"));
    }
    match op.step.index.cmp(&step.index) {
        std::cmp::Ordering::Less => traits.insert(0, format!("ran on {}", op.step.line_name())),
        std::cmp::Ordering::Equal => {}
        std::cmp::Ordering::Greater => traits.insert(0, "about to run".to_owned()),
    }
    traits
        .iter()
        .fold(Line::new(op.name, WAVE_OP), |line, text| line.and(" · ", FAINT).and(text, PLAIN))
}

/// The picture for ops whose lanes stand side by side.
fn columns(app: &App, op: &OpView, width: usize, room: usize) -> Vec<Line> {
    let (step, selected) = (op.step, app.debugger.place().lane);
    let groups = if op.family() == Family::Grouped { op.groups() } else { Vec::new() };
    let group_of = |lane: Lane| {
        groups
            .iter()
            .position(|group| *group == op.peers(lane))
            .filter(|_| op.mask().contains(lane))
    };
    let tint = |lane| group_of(lane).map_or(PLAIN, |group| partition(group).1);
    let terms = op.terms(selected);
    let taken = if op.gives_mask() { 3 } else { 4 };
    let legend = legend(op, &groups, selected, width, room.saturating_sub(taken).max(1));
    // Vectors get a row for each component where there is room, and else tuples.
    let spread = op.inputs.len() + op.results.len() + 3 + legend.len() <= room;
    let rows_of =
        |label: &str, rows: &[Row], is_mask: bool, style: &dyn Fn(Lane) -> Style| -> Vec<GridRow> {
            let make = |label: String, rows: &[Row]| {
                GridRow::new(label, step, |lane| match op.mask_in(rows, lane).filter(|_| is_mask) {
                    Some(mask) => (mask.to_string(), style(lane)),
                    None => grid::value(rows, lane, app.radix, style(lane)),
                })
            };
            match rows {
                [] => Vec::new(),
                _ if is_mask || !spread => vec![make(label.to_owned(), rows)],
                _ => {
                    rows.chunks(1).map(|row| make(format!("{label}{}", row[0].path), row)).collect()
                }
            }
        };
    let mut above = Vec::new();
    if !groups.is_empty() {
        let letter = |lane| group_of(lane).map_or(("·".to_owned(), FAINT), partition);
        above.push(GridRow::new("part", step, letter));
    }
    above.extend(rows_of("in", &op.inputs, op.takes_mask(), &|lane| {
        if terms.contains(lane) { tint(lane).bold() } else { tint(lane) }
    }));
    let mut below = rows_of("from", op.sources().as_slice(), false, &|_| FAINT);
    if !op.gives_mask() {
        below.extend(rows_of("out", &op.results, false, &|lane| {
            if lane == selected { CHANGED } else { tint(lane) }
        }));
    }
    let grid = Grid::new(above.iter().chain(&below), step, selected, 0, width);
    let mut tail = legend;
    if let (WaveOp::Ballot, Some(mask)) =
        (op.op, op.mask().first().and_then(|lane| op.mask_in(&op.results, lane)))
    {
        let picture =
            MaskShape::new(step.wave, selected, width.saturating_sub(mask.to_string().len() + 10))
                .draw(mask, LaneMask::EMPTY, CHANGED);
        tail.push(grid.label("out", PLAIN).and(format!(" {mask}  "), CHANGED).then(picture));
    }
    let mut lines = Vec::new();
    let height = above.len() + below.len() + 2;
    for band in grid.bands(room.saturating_sub(tail.len()) / height) {
        lines.push(grid.numbers(&band));
        lines.extend(above.iter().map(|row| grid.row(row, &band)));
        if !below.is_empty() && (height + tail.len() <= room || tail.is_empty()) {
            lines.push(grid.wire(terms, &band, ACCENT));
        }
        lines.extend(below.iter().map(|row| grid.row(row, &band)));
    }
    lines.extend(tail);
    lines
}

/// Each partition's letter, mask and size: with a picture where there is a line for each.
fn legend(
    op: &OpView,
    groups: &[LaneMask],
    selected: Lane,
    width: usize,
    room: usize,
) -> Vec<Line> {
    let entry = |(index, group): (usize, &LaneMask)| {
        let (letter, style) = partition(index);
        Line::new(format!("{letter} = {group}"), style)
            .and(format!(" ({})", plural(group.count() as usize, "lane")), PLAIN)
    };
    let entries: Vec<Line> = groups.iter().enumerate().map(entry).collect();
    let widest = entries.iter().map(Line::width).max().unwrap_or(0) + 2;
    if entries.len() <= room.min(8) {
        let shape = MaskShape::new(op.step.wave, selected, width.saturating_sub(widest));
        let picture = |(index, line): (usize, Line)| {
            line.pad_to(widest).then(shape.draw(groups[index], LaneMask::EMPTY, partition(index).1))
        };
        return entries.into_iter().enumerate().map(picture).collect();
    }
    let mut lines = vec![Line::default()];
    let mut own = 0;
    for (entry, group) in entries.into_iter().zip(groups) {
        let last = lines.pop().unwrap_or_default();
        match last.width() + entry.width() + 2 <= width || last.width() == 0 {
            true => lines.push(last.then(entry).and("  ", PLAIN)),
            false => lines.extend([last, entry.and("  ", PLAIN)]),
        }
        own = if group.contains(selected) { lines.len() - 1 } else { own };
    }
    let count = room.min(3);
    lines.into_iter().skip(own / count * count).take(count).collect()
}
