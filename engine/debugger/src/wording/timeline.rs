//! A wave's whole life as a tree: splits and joins, calls, loops by iteration, wave ops and barriers.
//!
//! Only the calls and iterations around the cursor are unfolded, so its size follows the code and not the
//! number of steps.

use std::collections::BTreeSet;
use std::ops::Range;

use trace_format::{ConstructId, Lane, LaneMask, Location, SiteKind};

use crate::index::{Region, RegionKind};
use crate::{Step, plural};

const MAX_ROWS: usize = 3000;
/// How many iterations are listed on each side of one that matters.
const NEAR_ITERATIONS: usize = 4;

/// The first steps of the calls and iterations that the user has folded or unfolded.
pub type Folds = BTreeSet<usize>;

#[derive(Clone, Debug)]
pub struct TimelineRow {
    pub kind: TimelineKind,
    pub depth: usize,
    /// The first step that it stands for.
    pub first: usize,
    /// The step that it leads to.
    pub step: usize,
    pub location: Option<Location>,
    pub mask: LaneMask,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimelineKind {
    Line,
    Split,
    Join,
    WaveOp,
    Barrier,
    /// A `break`, a `continue` or an early `return`.
    Exit,
    Loop,
    /// A call or an iteration whose inside is hidden.
    Folded,
    Unfolded,
    /// Iterations that are not listed.
    Gap,
}

impl TimelineKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Line => "line",
            Self::Split => "split",
            Self::Join => "join",
            Self::WaveOp => "wave-op",
            Self::Barrier => "barrier",
            Self::Exit => "exit",
            Self::Loop => "loop",
            Self::Folded => "folded",
            Self::Unfolded => "unfolded",
            Self::Gap => "gap",
        }
    }
}

impl Step<'_> {
    /// The rows, and the position of the one that holds this step.
    pub fn timeline(self, folds: &Folds) -> (Vec<TimelineRow>, usize) {
        let mut builder = TimelineBuilder { cursor: self, folds, rows: Vec::new() };
        builder.steps(0..self.wave.step_count(), 0);
        let current = builder.rows.iter().rposition(|row| row.first <= self.index).unwrap_or(0);
        (builder.rows, current)
    }
}

struct TimelineBuilder<'a, 'b> {
    cursor: Step<'a>,
    folds: &'b Folds,
    rows: Vec<TimelineRow>,
}

impl<'a> TimelineBuilder<'a, '_> {
    fn at(&self, index: usize) -> Step<'a> {
        Step { index, ..self.cursor }
    }

    fn steps(&mut self, mut range: Range<usize>, depth: usize) {
        while let Some(index) = range.next() {
            if self.rows.len() >= MAX_ROWS {
                // Without room for everything, the part around the cursor is kept.
                if index > self.cursor.index + 500 {
                    return;
                }
                self.rows.drain(..MAX_ROWS / 4);
            }
            let step = self.at(index);
            let Some(region) = step.wave.index().opened_by(index) else {
                self.event(step, depth);
                continue;
            };
            let inside = index + 1..(region.end as usize).max(index + 1);
            range.start = inside.end;
            match region.kind {
                RegionKind::Loop(id) | RegionKind::Iteration(id, _) => {
                    self.a_loop(step, id, region, depth)
                }
                RegionKind::Choice(_) if step.splits() => {
                    self.event(step, depth);
                    self.steps(inside, depth + 1);
                }
                RegionKind::Choice(_) => self.steps(inside, depth),
                RegionKind::Call(callee) => {
                    let name = &step.maps().functions[callee].name;
                    let parts = |step: Step| {
                        step.splits() || matches!(step.site().kind, SiteKind::Iteration(_))
                    };
                    if step.is_shown()
                        || inside.clone().take(2000).any(|index| parts(self.at(index)))
                    {
                        self.foldable(step, step.mask(), format!("{name}()"), inside, depth);
                    } else {
                        self.steps(inside, depth);
                    }
                }
            }
        }
    }

    fn event(&mut self, step: Step, depth: usize) {
        let describe = || step.describe(Lane(0));
        let (kind, text) = match &step.site().kind {
            _ if !step.is_shown() => return,
            SiteKind::Statement => (TimelineKind::Line, step.source().to_owned()),
            SiteKind::Branch { leaves_loop_on: Some(_), .. } if step.splits() => {
                (TimelineKind::Split, describe())
            }
            SiteKind::Branch { .. } | SiteKind::Switch { .. } if step.splits() => {
                let on = step.condition().map(|text| format!(" on {text}")).unwrap_or_default();
                (TimelineKind::Split, format!("split{on}"))
            }
            SiteKind::Join(_) | SiteKind::Returned(_) if step.joins() => {
                (TimelineKind::Join, "join".to_owned())
            }
            SiteKind::WaveOp { name, .. } => (TimelineKind::WaveOp, name.clone()),
            SiteKind::Barrier(_) => (TimelineKind::Barrier, describe()),
            SiteKind::Break(_) | SiteKind::Continue(_) | SiteKind::Terminate | SiteKind::Demote => {
                (TimelineKind::Exit, describe())
            }
            SiteKind::Return if matches!(step.region().kind, RegionKind::Choice(_)) => {
                (TimelineKind::Exit, "return".to_owned())
            }
            _ => return,
        };
        self.push(kind, step, step.mask(), text, depth);
    }

    /// A line gives way to what happens on it, and is not repeated after that.
    fn push(&mut self, kind: TimelineKind, step: Step, mask: LaneMask, text: String, depth: usize) {
        let (location, mut first) = (step.location(), step.index);
        if let Some(last) = self.rows.last()
            && (last.location, last.mask) == (location, mask)
            && (last.depth == depth || last.kind == TimelineKind::Unfolded)
        {
            if kind == TimelineKind::Line {
                return;
            }
            if last.kind == TimelineKind::Line {
                first = last.first;
                self.rows.pop();
            }
        }
        self.rows.push(TimelineRow { kind, depth, first, step: step.index, location, mask, text });
    }

    fn foldable(
        &mut self,
        step: Step,
        mask: LaneMask,
        mut text: String,
        inside: Range<usize>,
        depth: usize,
    ) {
        if inside.contains(&self.cursor.index) != self.folds.contains(&step.index) {
            self.push(TimelineKind::Unfolded, step, mask, text, depth);
            return self.steps(inside, depth + 1);
        }
        let ops = &step.wave.index().wave_ops;
        let ops = &ops[ops.partition_point(|op| (*op as usize) < inside.start)..];
        let mut names: Vec<&str> = Vec::new();
        for op in ops.iter().take(32).take_while(|op| inside.contains(&(**op as usize))) {
            if let SiteKind::WaveOp { name, .. } = &self.at(*op as usize).site().kind
                && !names.contains(&name.as_str())
            {
                names.push(name);
            }
        }
        if !names.is_empty() {
            let more = if names.len() > 3 { ", ..." } else { "" };
            text += &format!(": {}{more}", names[..names.len().min(3)].join(", "));
        }
        self.push(TimelineKind::Folded, step, mask, text, depth);
    }

    fn a_loop(&mut self, first: Step<'a>, id: ConstructId, region: &Region, depth: usize) {
        let all = &first.wave.index().by_site[first.site_id()];
        let position = |step: usize| all.partition_point(|iteration| (*iteration as usize) < step);
        let iterations = &all[position(first.index)..position(region.end as usize)];
        let Some(last) = iterations.last().map(|last| first.wave.at(*last)) else { return };
        let count = iterations.len() - usize::from(body_lanes(last, id).is_empty());
        self.push(
            TimelineKind::Loop,
            first,
            first.mask(),
            format!("loop, {}", plural(count, "turn")),
            depth,
        );
        let current = iterations
            .partition_point(|iteration| *iteration as usize <= self.cursor.index)
            .saturating_sub(1);
        let near = |iteration: usize| {
            iteration.saturating_sub(NEAR_ITERATIONS)
                ..(iteration + NEAR_ITERATIONS + 1).min(iterations.len())
        };
        let listed: BTreeSet<usize> =
            [0, current, iterations.len() - 1].into_iter().flat_map(near).collect();
        let mut next = 0;
        for iteration in listed {
            if iteration > next {
                let (step, text) =
                    (first.wave.at(iterations[next]), plural(iteration - next, "more turn"));
                self.push(TimelineKind::Gap, step, step.mask(), text, depth + 1);
            }
            next = iteration + 1;
            let step = first.wave.at(iterations[iteration]);
            let following = iterations.get(next).map(|next| first.wave.at(*next));
            let body = body_lanes(step, id);
            let mut text = format!("turn {next}");
            let (at_top, later) =
                (step.mask() & !body, following.map_or(LaneMask::EMPTY, |f| body & !f.mask()));
            if body.is_empty() {
                text = format!("the loop ends for {}", briefly(at_top));
            } else if !at_top.is_empty() {
                text += &format!(", without {}", briefly(at_top));
            } else if !later.is_empty() {
                text += &format!(", the last for {}", briefly(later));
            }
            let end = following.map_or(region.end as usize, |next| next.index);
            self.foldable(step, body, text, step.index + 1..end, depth + 1);
        }
    }
}

/// The lanes of an iteration that pass the condition at the top of the loop, if it has one there.
fn body_lanes(iteration: Step, id: ConstructId) -> LaneMask {
    let mut statements = 0;
    for step in iteration.later().take(256) {
        statements +=
            usize::from(step.facts().statement && step.location() != iteration.location());
        match step.site().kind {
            _ if statements > 0 => break,
            SiteKind::Branch { construct, leaves_loop_on: Some(leave) }
                if construct == Some(id) =>
            {
                return iteration.mask() & !step.lanes_with(leave);
            }
            SiteKind::Iteration(_) | SiteKind::WaveOp { .. } if step.location().is_none() => break,
            SiteKind::Iteration(other) | SiteKind::Join(other) if other == id => break,
            _ => {}
        }
    }
    iteration.mask()
}

/// The lanes by name if that is short, and else their number.
fn briefly(lanes: LaneMask) -> String {
    Some(lanes.describe())
        .filter(|text| text.len() <= 16)
        .unwrap_or_else(|| plural(lanes.count() as usize, "lane"))
}
