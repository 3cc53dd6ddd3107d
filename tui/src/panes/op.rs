//! The picture of a wave op: its inputs, a wire from the lanes that count to the selected lane, its
//! results, and a sentence.

use ratatui::style::Style;
use trace_format::{Lane, LaneMask};
use wavedbg_debugger::{Family, OpView, Row, Step, plural};

use super::{Content, Draw, PaneRules, Viewport, quads};
use crate::app::App;
use crate::grid::{Grid, GridRow};
use crate::layout::ScreenPart;
use crate::mask::MaskShape;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, CHANGED, FAINT, PLAIN, STRONG, WAVE_OP, partition};

pub const PANE: PaneRules = PaneRules {
    key: Some('2'),
    follows_cursor: true,
    ..PaneRules::new("Op", ScreenPart::Op, Draw::AtStep(wave_op))
};

fn wave_op(app: &App, step: Step, viewport: Viewport) -> Content {
    if let Some(matrix) = super::matrix::latest(app, step, viewport) {
        return matrix;
    }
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
    let is_quad = op.family() == Family::Quad;
    let rows = is_quad.then(|| quads::quads(&op, lane, app.radix, viewport.width, room)).flatten();
    let rows = rows.unwrap_or_else(|| columns(app, &op, viewport.width, room));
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
    // A mask that goes in or comes out is that of the selected lane, or else of the first active one.
    let rows_of = |label: &str, rows: &[Row], is_mask: bool, style: &dyn Fn(Lane) -> Style| {
        let mut holders = [selected].into_iter().chain(op.mask().lanes());
        let mask =
            holders.find_map(|lane| Some((lane, Row::mask(rows, lane).filter(|_| is_mask)?)));
        if let Some((lane, mask)) = mask {
            let varies = op.mask().lanes().any(|other| Row::mask(rows, other) != Some(mask));
            return vec![GridRow::mask(
                label.to_owned(),
                step,
                (mask, 128),
                CHANGED,
                varies.then_some(lane),
            )];
        }
        let row = |row: &Row| {
            let label = format!("{label}{}", row.path);
            GridRow::values(label, step, (row.clone(), app.radix), LaneMask::EMPTY, style)
        };
        rows.iter().map(row).collect()
    };
    let letter = |lane| group_of(lane).map_or(("·".to_owned(), FAINT), partition);
    let emphasis = |lane| if terms.contains(lane) { tint(lane).bold() } else { tint(lane) };
    let result = |lane| if lane == selected { CHANGED } else { tint(lane) };
    let values = [
        Vec::from_iter((!groups.is_empty()).then(|| GridRow::signs("part", step, letter))),
        rows_of("in", &op.inputs, op.takes_mask(), &emphasis),
        rows_of("from", op.sources().as_slice(), false, &|_| FAINT),
        rows_of("out", &op.results, op.gives_mask(), &result),
    ];
    let has_wire = !op.gives_mask() && op.family() != Family::Own;
    let rows = values.iter().flatten();
    let choices = Grid::choices(rows.clone(), step, (selected, app.look), 0, width);
    let fixed = |grid: &Grid| grid.bands().len() * (1 + usize::from(has_wire));
    let height =
        |grid: &Grid| values.iter().map(|rows| grid.height(rows)).sum::<usize>() + fixed(grid);
    let grid = Grid::best(&choices, rows.clone(), room.saturating_sub(groups.len().min(2)), height);
    // The sentence has the selected lane's values too, so captions are the first to go.
    let is_crowded = height(&grid) > room;
    let mut lines = Vec::new();
    for band in grid.bands() {
        lines.push(grid.numbers(&band));
        for (index, rows) in values.iter().enumerate() {
            lines.extend((index == 2 && has_wire).then(|| grid.wire(terms, &band, ACCENT)));
            let own = grid.rows(rows, &band).into_iter();
            lines.extend(own.take(if is_crowded { rows.len() } else { usize::MAX }));
        }
    }
    let left = room.saturating_sub(lines.len()).max(1);
    [lines, legend(op, &groups, selected, width, left)].concat()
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
            line.pad_to(widest).then(shape.at(op.step).draw(
                groups[index],
                LaneMask::EMPTY,
                partition(index).1,
            ))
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
