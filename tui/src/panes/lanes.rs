//! The variables in scope, by lane. What the last line wrote stands out. Where they do not all fit, those
//! of the current line and those written last come first.

use std::cmp::Reverse;
use std::ops::Range;

use trace_format::{Lane, LaneMask};
use wavedbg_debugger::{Cell, Expression, Part, Radix, Row, Step, Subject};

use super::{Content, Draw, PaneRules, Viewport, Window};
use crate::app::App;
use crate::grid::{self, Grid, GridRow};
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::text::Line;
use crate::theme::{ACTIVE, CHANGED, FAINT, PLAIN};

pub const PANE: PaneRules = PaneRules {
    key: Some('1'),
    follows_cursor: true,
    ..PaneRules::new("Lanes", ScreenPart::Lanes, Draw::AtStep(lanes))
};

/// The lines of the lanes' numbers and of their states.
const HEADER: usize = 2;

#[derive(Clone)]
enum Entry {
    /// One scalar of a displayed expression, with its label.
    Display(String, Radix, Row, Subject),
    /// A part of a variable, with its label.
    Part(Part, String),
    /// A line of a cooperative matrix, with the row that it shows; the first line shows the whole.
    Matrix(Part, String),
}

/// An entry that has been read.
#[derive(Default)]
struct Shown {
    /// A label, and one text for all lanes.
    once: Option<(String, Line)>,
    /// The scalars that differ between lanes.
    rows: Vec<GridRow>,
    is_spelled_out: bool,
}

struct Lister<'a> {
    app: &'a App,
    step: Step<'a>,
    width: usize,
    entries: Vec<Entry>,
    /// Reading a variable may search far back, so only those in view are read.
    shown: Vec<std::cell::OnceCell<Shown>>,
}

fn lanes(app: &App, step: Step, viewport: Viewport) -> Content {
    let (entries, variables) = entries(app, step);
    let shown = entries.iter().map(|_| Default::default()).collect();
    let lister = Lister { app, step, width: viewport.width, entries, shown };
    let room = viewport.height.saturating_sub(HEADER).max(1);
    // The variables that are in view keep the order of their declarations.
    let mut order: Vec<usize> = variables.iter().flat_map(Range::clone).collect();
    let (mut count, mut first) = (lister.fitting(&order, room), 0);
    let whole =
        variables.iter().scan(0, |all, own| Some(*all + own.len()).inspect(|it| *all = *it));
    order[..whole.take_while(|all| *all <= count).last().unwrap_or(0)].sort_unstable();
    let selected = viewport.selected.unwrap_or(0).min(order.len().saturating_sub(1));
    if viewport.selected.is_some() && count < order.len() {
        first = viewport.first.clamp(selected.saturating_sub(room), selected);
        count = lister.fitting(&order[first..], room);
        while first + count <= selected {
            first += 1;
            count = lister.fitting(&order[first..], room);
        }
    }
    let visible = &order[first..first + count];
    let grid = lister.grid(visible, room);
    let bands = grid.bands();
    let row = |index: &usize| {
        Line::stacked(lister.lines(*index, &grid, &bands[0])).on_enter(
            match &lister.entries[*index] {
                Entry::Display(.., subject) => Action::Variable(subject.clone(), false),
                Entry::Matrix(part, _) => Action::Variable(Subject::Variable(part.clone()), false),
                Entry::Part(part, _) => {
                    Action::Variable(Subject::Variable(part.clone()), !step.is_small(part))
                }
            },
        )
    };
    let mut footer = Vec::new();
    for band in &bands[1..] {
        footer.extend([grid.numbers(band), grid.states(step, band)]);
        footer.extend(visible.iter().flat_map(|index| grid.rows(&lister.show(*index).rows, band)));
    }
    footer.extend(order.is_empty().then(|| Line::new("No variable is in scope.", FAINT)));
    let (depth, hidden) = (app.debugger.frame_depth(), order.len() - count);
    let caller = (depth > 0).then(|| format!("in {}", step.frame(depth).function));
    let notes: Vec<_> =
        caller.into_iter().chain((hidden > 0).then(|| format!("{hidden} more"))).collect();
    Content {
        title: (!notes.is_empty()).then(|| Line::new(notes.join(" · "), FAINT)),
        hint: "Enter origin · Space unfold · M map · x hex",
        header: vec![grid.numbers(&bands[0]), grid.states(step, &bands[0])],
        rows: visible.iter().map(row).collect(),
        footer,
        window: Window { first, rows: count, len: order.len(), selected: Some(selected) },
        action: None,
    }
}

/// All the entries, and those of each variable, the variable that matters most first.
fn entries(app: &App, step: Step) -> (Vec<Entry>, Vec<Range<usize>>) {
    let mut entries = Vec::new();
    for (expression, radix, rows) in app.debugger.displays() {
        let radix = if radix == Radix::Natural { app.radix } else { radix };
        entries.extend(displayed(expression, radix, rows));
    }
    let frame = step.frame(app.debugger.frame_depth());
    let line = frame.location.map_or("", |at| step.wave.recording.line(at));
    let is_named =
        |name: &str| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == name);
    let mut variables = vec![((0, Reverse(None)), 0..entries.len())];
    let locals = frame.locals();
    let latest = locals.iter().filter_map(|part| step.written_at(part)).max();
    for part in locals {
        let (start, written) = (entries.len(), step.written_at(&part));
        let rank = match () {
            () if written.is_some() && (is_named(&part.name) || written == latest) => 1,
            () if step.is_local(&part) => 2,
            () => 3,
        };
        // Of an array or a struct, the parts that the line names stand before the whole.
        let named =
            accesses(line, &part.name).filter(|_| written.is_some() && !step.is_small(&part));
        for expression in named.filter_map(|text| Expression::parse(text).ok()) {
            let rows = app.debugger.scope().evaluate(&expression).unwrap_or_default();
            let is_new = |it: &Entry| !matches!(it, Entry::Display(.., Subject::Scalar(own, _)) if own.text == expression.text);
            if rows.len() <= 4 && entries.iter().all(is_new) {
                entries.extend(displayed(&expression, app.radix, rows));
            }
        }
        list(app, step, part, "", 0, &mut entries);
        variables.push(((rank, Reverse(written)), start..entries.len()));
    }
    variables.sort_by_key(|(rank, _)| *rank);
    (entries, variables.into_iter().map(|(_, own)| own).collect())
}

fn displayed(expression: &Expression, radix: Radix, rows: Vec<Row>) -> impl Iterator<Item = Entry> {
    (0..16).zip(rows).map(move |(index, row)| {
        let label = format!("{}{}", expression.stem(), row.path);
        Entry::Display(label, radix, row, Subject::Scalar(expression.clone(), index))
    })
}

/// Each place in a line where a name begins a word, with the members and indices that follow it.
fn accesses<'a>(line: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let starts = line.match_indices(name).filter(move |(at, _)| {
        !line[..*at].ends_with(is_word) && line[at + name.len()..].starts_with(['.', '['])
    });
    starts.map(move |(at, _)| {
        let mut depth = 0;
        let ends = |c: char| {
            let is_inside = depth > 0 || c == '[';
            depth += i32::from(c == '[') - i32::from(c == ']');
            !is_inside && !is_word(c)
        };
        line[at..].split(ends).next().unwrap_or_default()
    })
}

fn list(app: &App, step: Step, part: Part, parent: &str, depth: usize, entries: &mut Vec<Entry>) {
    let (children, open) = (step.unfold(&part), app.unfolded.contains(&part.name));
    let sign = match () {
        () if children.is_empty() => "",
        () if open => "▾",
        () => "▸",
    };
    let name = part.name.clone();
    let is_matrix = open && step.wave.recording.maps().types.matrix(part.ty).is_some();
    let rows = if is_matrix { step.read(&part, 1024) } else { Vec::new() };
    let whole = part.clone();
    entries
        .push(Entry::Part(part, format!("{}{}{sign}", " ".repeat(depth), &name[parent.len()..])));
    if let Some(lines) = Row::matrix_lines(&rows, app.debugger.place().lane, app.radix) {
        let parts = [whole].into_iter().chain(children);
        return entries.extend(parts.zip(lines).map(|(part, line)| Entry::Matrix(part, line)));
    }
    for child in children.into_iter().filter(|_| open) {
        list(app, step, child, &name, depth + 1, entries);
    }
}

impl Lister<'_> {
    fn lane(&self) -> Lane {
        self.app.debugger.place().lane
    }

    fn show(&self, index: usize) -> &Shown {
        self.shown[index].get_or_init(|| self.read(&self.entries[index]))
    }

    /// How many of these entries fit, of which the first is always shown.
    fn fitting(&self, order: &[usize], room: usize) -> usize {
        let mut least = 0;
        let most = order.iter().take_while(|index| {
            let Shown { once, rows, .. } = self.show(**index);
            least += rows.len() + usize::from(once.is_some());
            least <= room
        });
        let fits =
            |count: &usize| self.height(&order[..*count], &self.grid(&order[..*count], 0)) <= room;
        (1..=most.count()).rev().find(fits).unwrap_or(order.len().min(1))
    }

    fn height(&self, visible: &[usize], grid: &Grid) -> usize {
        let own = |index: &usize| {
            let shown = self.show(*index);
            grid.height(&shown.rows)
                + usize::from(shown.once.is_some())
                + self.spelled_out(shown).len()
        };
        visible.iter().map(own).sum::<usize>() + (grid.bands().len() - 1) * HEADER
    }

    fn grid(&self, visible: &[usize], room: usize) -> Grid {
        let shown = || visible.iter().map(|index| self.show(*index));
        let rows = visible.iter().flat_map(|index| &self.show(*index).rows);
        let label = shown().filter_map(|it| Some(it.once.as_ref()?.0.chars().count())).max();
        let choices = Grid::choices(
            rows.clone(),
            self.step,
            (self.lane(), self.app.look),
            label.unwrap_or(0),
            self.width,
        );
        Grid::best(&choices, rows, room, |grid| self.height(visible, grid))
    }

    fn spelled_out(&self, shown: &Shown) -> Vec<Line> {
        let row = shown.rows.first().filter(|_| shown.is_spelled_out);
        row.map(|row| row.spelled_out(self.width, self.lane())).unwrap_or_default()
    }

    fn lines(&self, index: usize, grid: &Grid, band: &Range<usize>) -> Vec<Line> {
        let shown = self.show(index);
        let once =
            shown.once.iter().map(|(label, text)| grid.label(label, PLAIN).then(text.clone()));
        grid.rows(&shown.rows, band)
            .into_iter()
            .chain(once)
            .chain(self.spelled_out(shown))
            .collect()
    }

    fn read(&self, entry: &Entry) -> Shown {
        let (step, app) = (self.step, self.app);
        let once =
            |label: &str, line| Shown { once: Some((label.to_owned(), line)), ..Shown::default() };
        let (label, part) = match entry {
            Entry::Matrix(_, line) => return once("", Line::new(line, PLAIN)),
            Entry::Display(label, radix, row, _) => {
                let row = Row::clone(row);
                return self.by_lane(label, vec![row], *radix, LaneMask::EMPTY);
            }
            Entry::Part(part, label) => (label, part),
        };
        let (is_open, is_scalar) =
            (app.unfolded.contains(&part.name), !label.ends_with(['▸', '▾']));
        if !step.is_small(part) || (is_open && !is_scalar) {
            let ty = step.wave.recording.maps().types.name(part.ty);
            return once(label, Line::new(format!(" {ty}"), FAINT));
        }
        let (rows, written) = (step.read(part, 16), step.just_written(part));
        let holder = [self.lane()].into_iter().chain(step.wave.present().lanes());
        let mut masks = holder.filter_map(|lane| Some((lane, Row::mask(&rows, lane)?)));
        match masks.next().filter(|(lane, _)| !is_open && step.holds_mask(part, *lane)) {
            Some((lane, mask)) => {
                let varies = masks.any(|(_, other)| other != mask) || lane != self.lane();
                let holder = varies.then_some(lane);
                let bits = rows.iter().map(|row| row.scalar.bits()).sum();
                let style = if written.is_empty() { ACTIVE } else { CHANGED };
                let row = GridRow::mask(starred(label, written), step, (mask, bits), style, holder);
                Shown { rows: vec![row], ..Shown::default() }
            }
            None => {
                Shown { is_spelled_out: is_open, ..self.by_lane(label, rows, app.radix, written) }
            }
        }
    }

    fn by_lane(&self, label: &str, rows: Vec<Row>, radix: Radix, written: LaneMask) -> Shown {
        let (step, present) = (self.step, self.step.wave.present());
        let (lane, count) = (present.first().unwrap_or_default(), rows.len());
        let (same, varying): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| present.count() > 1 && row.uniform(present).is_some());
        let (text, style) =
            grid::value(&same, lane, radix, if written.is_empty() { PLAIN } else { CHANGED });
        let stem = label.trim_end_matches('▸');
        let once = match varying.len() {
            0 if same.iter().all(|row| row.cell(lane) == Cell::Unwritten) => {
                Some((label.to_owned(), Line::new(" not written yet", FAINT)))
            }
            0 => Some((
                starred(label, written),
                Line::new(format!(" = {text}"), style).and(" in every lane", FAINT),
            )),
            // A thread's id often varies in one component only, and is zero in the others.
            _ if same.iter().all(|row| row.cell(lane) == Cell::Bits(0)) && varying.len() == 1 => {
                None
            }
            _ if same.is_empty() => None,
            _ => {
                let names: String =
                    same.iter().map(|row| row.path.trim_start_matches('.')).collect();
                Some((
                    format!("{stem}.{names}"),
                    Line::new(format!(" = {text}"), style).and(" in every lane", FAINT),
                ))
            }
        };
        let style = |lane| match (written.contains(lane), step.mask().contains(lane)) {
            (true, true) => CHANGED,
            (true, false) => CHANGED.dim(),
            (false, is_active) => {
                if is_active {
                    PLAIN
                } else {
                    FAINT
                }
            }
        };
        let row = |row: Row| {
            let label = if count > 1 { format!("{stem}{}", row.path) } else { label.to_owned() };
            GridRow::values(
                starred(&label, written),
                step,
                (row, radix),
                present & !step.mask(),
                style,
            )
            .or_series()
        };
        Shown { once, rows: varying.into_iter().map(row).collect(), is_spelled_out: false }
    }
}

fn starred(label: &str, written: LaneMask) -> String {
    if written.is_empty() { label.to_owned() } else { format!("*{label}") }
}

#[test]
fn a_line_names_parts_of_a_variable() {
    let found: Vec<_> = accesses("g[a.o[i + 1].x] = ba[0] + b.a[1] + f(a[2], a);", "a").collect();
    assert_eq!(found, ["a.o[i + 1].x", "a[2]"]);
}
