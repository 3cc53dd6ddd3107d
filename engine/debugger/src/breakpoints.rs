//! Breakpoints, watchpoints and displays: setting them, and telling whether a step meets one.
//!
//! They belong to the session. Each holds in every dispatch whose shader has its line or its names.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use trace_format::{Group, Lane, LaneMask, Location, SiteId, SiteKind, Table};

use crate::expr::{Expression, ExpressionScope, Shortcuts};
use crate::nan::may_make_nan;
use crate::{CodePosition, Debugger, Error, Hits, Radix, Recording, Step, StopReason};

/// A breakpoint, a watchpoint or a display.
#[derive(Clone, Debug)]
pub struct Breakpoint {
    pub number: u32,
    pub kind: BreakpointKind,
    /// The text of its line, which tells its file from another of the same name.
    line_text: Option<String>,
    /// The dispatch that it was set for, and where it holds there.
    pub(crate) home: Option<(u32, Reach)>,
    /// Where it holds in the cursor's dispatch.
    reach: Option<Reach>,
    pub(crate) hits: Hits,
    /// Whether it is only reported, and stops nothing.
    pub(crate) is_silent: bool,
    /// The steps that meet it, in each wave whose hits have been counted.
    pub(crate) met: RefCell<BTreeMap<WaveKey, Vec<u32>>>,
    /// For the wave that was searched last.
    shortcuts: RefCell<(Option<WaveKey>, Shortcuts)>,
}

/// A dispatch, a workgroup and a wave.
type WaveKey = (u32, Group, u32);

#[derive(Clone, Debug, PartialEq)]
pub enum BreakpointKind {
    Break {
        at: CodePosition,
        condition: Option<Expression>,
    },
    /// Wherever a NaN is made, or an infinity from finite numbers.
    Nan,
    Watch(Expression),
    Display(Expression, Radix),
}

/// Where a breakpoint holds in one dispatch.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    location: Option<Location>,
    /// Whether it is to be tested at each site.
    sites: Table<SiteId, bool>,
    /// Whether it is a watch that is to be tested at all of them.
    is_everywhere: bool,
}

impl Breakpoint {
    fn new(kind: BreakpointKind) -> Self {
        let (line_text, home, reach, hits, is_silent, met, shortcuts) = Default::default();
        Self { number: 0, kind, line_text, home, reach, hits, is_silent, met, shortcuts }
    }

    /// As [`Self::test`], for a step at any site, and only if the hit counts.
    pub(crate) fn meets(&self, step: Step, lanes: LaneMask) -> Option<(Option<Lane>, StopReason)> {
        self.stops_at(step.site_id()).then(|| self.test(step, lanes))?.filter(|_| self.counts(step))
    }

    /// The line of a breakpoint, if the cursor's dispatch has it.
    pub fn location(&self) -> Option<Location> {
        self.reach.as_ref()?.location
    }

    /// The line of a breakpoint, in whichever dispatch it is known to hold.
    pub fn line(&self) -> Option<u32> {
        let at_home = || self.home.as_ref()?.1.location;
        self.location().or_else(at_home).map(|at| at.line).or(self.kind.line())
    }

    /// Whether it holds in the cursor's dispatch.
    pub fn is_bound(&self) -> bool {
        self.reach.is_some()
    }

    pub(crate) fn display(&self) -> Option<(&Expression, Radix)> {
        match &self.kind {
            BreakpointKind::Display(expression, radix) => Some((expression, *radix)),
            BreakpointKind::Break { .. } | BreakpointKind::Nan | BreakpointKind::Watch(_) => None,
        }
    }

    pub(crate) fn stops_at(&self, site: SiteId) -> bool {
        self.reach.as_ref().is_some_and(|reach| reach.sites[site])
    }

    /// Finds where it holds in a dispatch. It never slides to another line there.
    pub(crate) fn bind(&mut self, recording: &Recording) {
        self.shortcuts.take();
        self.reach = match &self.home {
            Some((home, reach)) if *home == recording.number => Some(reach.clone()),
            _ => self.kind.resolve(ExpressionScope::new(recording, None)).ok().and_then(
                |(kind, reach)| {
                    let text = kind.line_text(recording, &reach);
                    let is_same = self.line_text.is_none() || text == self.line_text;
                    (kind == self.kind && is_same).then_some(reach)
                },
            ),
        };
    }

    /// True only if none of these lanes meets it, for a step at a site where it holds.
    fn is_surely_unmet(&self, step: Step, lanes: LaneMask) -> bool {
        let (wave, (known, shortcuts)) = (step.wave, &mut *self.shortcuts.borrow_mut());
        let key = Some((wave.recording.number, wave.group().group, wave.number));
        if *known != key {
            (*known, *shortcuts) = (key, Shortcuts::default());
        }
        match &self.kind {
            BreakpointKind::Break { condition: Some(condition), .. } => {
                !shortcuts.may_hold(condition, step, step.mask() & lanes)
            }
            BreakpointKind::Watch(expression)
                if self.reach.as_ref().is_some_and(|it| it.is_everywhere) =>
            {
                shortcuts.stays(expression, step, lanes)
            }
            // A watch on variables alone is only tested where they are written.
            BreakpointKind::Watch(expression) => shortcuts.is_unchanged(expression, step, lanes),
            _ => false,
        }
    }

    /// The first of these lanes that meets it, if the lanes matter, and the reason to stop.
    pub(crate) fn test(&self, step: Step, lanes: LaneMask) -> Option<(Option<Lane>, StopReason)> {
        (!self.is_surely_unmet(step, lanes)).then(|| self.evaluate(step, lanes))?
    }

    /// The same without shortcuts.
    fn evaluate(&self, step: Step, lanes: LaneMask) -> Option<(Option<Lane>, StopReason)> {
        let scope = |at| ExpressionScope::new(step.wave.recording, Some(at));
        let number = self.number;
        match &self.kind {
            BreakpointKind::Display(..) => None,
            BreakpointKind::Nan => {
                let met = step.lanes_that_leave_the_numbers() & lanes;
                Some((Some(met.first()?), StopReason::Breakpoint { number, lanes: Some(met) }))
            }
            BreakpointKind::Break { .. } if (step.mask() & lanes).is_empty() => None,
            BreakpointKind::Break { condition: None, .. } => {
                Some((None, StopReason::Breakpoint { number, lanes: None }))
            }
            BreakpointKind::Break { condition: Some(condition), .. } => {
                let rows = match scope(step).evaluate(condition) {
                    Ok(rows) => rows,
                    Err(error) => return Some((None, StopReason::Untestable { number, error })),
                };
                let met = rows.iter().fold(step.mask() & lanes, |met, row| met & row.truths());
                Some((Some(met.first()?), StopReason::Breakpoint { number, lanes: Some(met) }))
            }
            BreakpointKind::Watch(expression) => {
                let new = scope(step).evaluate(expression).ok()?;
                let before = step.before();
                let old = before.and_then(|before| scope(before).evaluate(expression).ok());
                let differs = |lane: &Lane| match &old {
                    Some(old) => old.iter().zip(&new).any(|(a, b)| a.cell(*lane) != b.cell(*lane)),
                    None => step.mask().contains(*lane),
                };
                let lanes: LaneMask = lanes.lanes().filter(differs).collect();
                let lane = (lanes & step.mask()).first().or(lanes.first())?;
                Some((Some(lane), StopReason::Watchpoint { number, lanes, lane, old, new }))
            }
        }
    }
}

/// The first of the breakpoints that one of these lanes meets at a step. They are bound to its dispatch.
pub(crate) fn met_at(
    breakpoints: &[Breakpoint],
    step: Step,
    lanes: LaneMask,
) -> Option<(Option<Lane>, StopReason)> {
    let mut stopping = breakpoints.iter().filter(|breakpoint| !breakpoint.is_silent);
    stopping.find_map(|breakpoint| breakpoint.meets(step, lanes))
}

impl BreakpointKind {
    /// Where it holds in a dispatch, and itself with its position spelled out in full.
    fn resolve(&self, scope: ExpressionScope) -> Result<(Self, Reach), Error> {
        let maps = scope.recording.maps();
        let reach = |location, stops: &dyn Fn(SiteId, &SiteKind) -> bool| Reach {
            location,
            is_everywhere: false,
            sites: maps.sites.iter().map(|(id, site)| stops(id, &site.kind)).collect(),
        };
        match self {
            Self::Break { at, condition } => {
                condition.iter().try_for_each(|condition| scope.check_names(condition))?;
                let (at, sites) = at.resolve(scope)?;
                let reach = reach(maps.sites[sites[0]].location, &|id, _| sites.contains(&id));
                Ok((Self::Break { at, condition: condition.clone() }, reach))
            }
            Self::Nan => Ok((Self::Nan, reach(None, &|id, _| may_make_nan(maps, id)))),
            Self::Display(expression, _) => {
                scope.check_names(expression)?;
                Ok((self.clone(), reach(None, &|_, _| false)))
            }
            Self::Watch(expression) => {
                scope.check_names(expression)?;
                let (names, variables) = (expression.names(), &maps.variables);
                // A name that is in scope means that variable, and not its namesakes in other functions.
                let means = |name: &str, id| match scope.variable(name) {
                    Some(part) => part.variable == id,
                    None => variables[id].name == name,
                };
                let ids = variables.iter().map(|(id, _)| id);
                let watched: Vec<_> =
                    ids.filter(|id| names.iter().any(|name| means(name, *id))).collect();
                let is_special = |name: &&str| name.starts_with('$');
                let is_memory = |name: &&str| {
                    !is_special(name) && watched.iter().all(|id| variables[*id].name != *name)
                };
                // Another wave may store between any two of this wave's steps.
                let is_everywhere = names.iter().any(is_memory)
                    || (names.iter().any(is_special) && watched.is_empty());
                let stops = |_, kind: &SiteKind| {
                    is_everywhere || matches!(kind, SiteKind::Write(id) if watched.contains(id))
                };
                Ok((self.clone(), Reach { is_everywhere, ..reach(None, &stops) }))
            }
        }
    }

    fn line(&self) -> Option<u32> {
        if let Self::Break { at: CodePosition::Line { line, .. }, .. } = self {
            Some(*line)
        } else {
            None
        }
    }

    fn line_text(&self, recording: &Recording, reach: &Reach) -> Option<String> {
        self.line().and(reach.location).map(|at| recording.line(at).to_owned())
    }

    fn set_for(&self, scope: ExpressionScope) -> Result<Breakpoint, Error> {
        let (kind, reach) = self.resolve(scope)?;
        let line_text = kind.line_text(scope.recording, &reach);
        let home = Some((scope.recording.number, reach));
        Ok(Breakpoint { line_text, home, ..Breakpoint::new(kind) })
    }
}

impl Debugger {
    /// Sets a breakpoint, watchpoint or display. A line without code stands for the next one that has
    /// some. A breakpoint may be in the shader of another dispatch.
    pub fn add_breakpoint(&mut self, kind: &BreakpointKind) -> Result<&Breakpoint, Error> {
        let mut best = kind.set_for(self.scope());
        let distance = |found: &Result<Breakpoint, Error>| match found {
            Ok(breakpoint) => breakpoint.kind.line().zip(kind.line()).map_or(0, |(a, b)| a - b),
            Err(_) => u32::MAX,
        };
        if let (BreakpointKind::Break { at, condition }, 1..) = (kind, distance(&best)) {
            let kind = BreakpointKind::Break {
                at: at.in_full(self.scope()),
                condition: condition.clone(),
            };
            for number in self.other_programs() {
                let found = self
                    .visit(number, |other| kind.set_for(ExpressionScope::new(other, None)))
                    .flatten();
                if distance(&found) < distance(&best) {
                    best = found;
                }
                if distance(&best) == 0 {
                    break;
                }
            }
        }
        Ok(self.push_breakpoint(best?))
    }

    /// The first dispatch of each shader and entry point but the cursor's.
    pub fn other_programs(&self) -> Vec<u32> {
        let program = |number: u32| {
            self.summaries()[number as usize].as_ref().map(|each| (&each.shader, &each.entry))
        };
        let mut seen = BTreeSet::from([program(self.dispatch())]);
        let all = (0..self.summaries().len() as u32).filter(|number| !self.is_left_out(*number));
        all.filter(|number| seen.insert(program(*number))).collect()
    }

    /// Takes over a breakpoint of a saved file, or of the run before an edit. In its `home` dispatch
    /// it is set anew; without one it holds wherever its very line is.
    pub(crate) fn adopt_breakpoint(&mut self, kind: BreakpointKind, home: Option<u32>) {
        let breakpoint = match home {
            Some(home) if home == self.dispatch() => kind.set_for(self.scope()),
            Some(home) => {
                self.visit(home, |other| kind.set_for(ExpressionScope::new(other, None))).flatten()
            }
            None => Ok(Breakpoint::new(kind)),
        };
        if let Ok(breakpoint) = breakpoint {
            self.push_breakpoint(breakpoint);
        }
    }

    fn push_breakpoint(&mut self, mut breakpoint: Breakpoint) -> &Breakpoint {
        self.numbered += 1;
        breakpoint.number = self.numbered;
        breakpoint.bind(&self.recording);
        self.breakpoints.push(breakpoint);
        &self.breakpoints[self.breakpoints.len() - 1]
    }

    /// Removes one breakpoint, watchpoint or display, or all, and returns them.
    pub fn delete_breakpoints(&mut self, number: Option<u32>) -> Result<Vec<Breakpoint>, Error> {
        let is_meant = |each: &mut Breakpoint| number.is_none_or(|number| number == each.number);
        let deleted: Vec<_> = self.breakpoints.extract_if(.., is_meant).collect();
        match number {
            Some(number) if deleted.is_empty() => Err(Error::NoSuchBreakpoint(number)),
            _ => Ok(deleted),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expressions over each variable and memory of a trace, in place of `A` and `B`.
    const CONDITIONS: [&str; 8] = [
        "A == 2 || B > 5 && !($lane % 3)",
        "A - 3 < B * -2",
        "(A >> 1 ^ $lane << 2) % 5 == 1",
        "A / ($lane - 1) >= 1.5",
        "A.x != A[1] && $step > 20",
        "A[$lane] <= B",
        "max(A) + 1 == B",
        "$active && -7 >> $lane == -4 && A",
    ];
    const WATCHES: [&str; 7] = [
        "A[1]",
        "A[$lane + 2] + B",
        "A[B]",
        "A[0].xy",
        "A[$thread] > 9",
        "A[B % 4] & 4",
        "B > 6 || A[2] == 3",
    ];

    #[test]
    fn the_shortcuts_pass_no_step_that_meets_a_breakpoint() {
        let (mut met, mut passed) = (0, 0);
        for name in ["gallery-4", "wrong-scan", "workgroup-scan", "noted", "nvidia-workgroup-scan"]
        {
            let path =
                format!("{}/../../tests/traces/{name}.wavetrace", env!("CARGO_MANIFEST_DIR"));
            let trace = trace_format::Trace::open(path.as_ref()).expect("a kept trace opens");
            let recording = Recording::new(wavedbg_spirv::upgraded(trace));
            let (maps, wave) = (recording.maps(), recording.waves().last().expect("it has a wave"));
            let variables: Vec<_> = maps.variables.values().iter().map(|it| &it.name).collect();
            let memories: Vec<_> = maps.memories.values().iter().map(|it| &it.name).collect();
            let fill = |text: &str, names: &[&String], at: usize| {
                let text = text.replace('A', names[at % names.len()]);
                Expression::parse(&text.replace('B', variables[at * 7 % variables.len()])).ok()
            };
            let conditions = (0..24).map(|at| BreakpointKind::Break {
                at: CodePosition::Line { file: None, line: 1 },
                condition: fill(CONDITIONS[at % CONDITIONS.len()], &variables, at + at / 8),
            });
            let on_memory =
                |at: usize| fill(WATCHES[at % WATCHES.len()], &memories, at / WATCHES.len());
            let watches = (0..4 * WATCHES.len()).filter_map(on_memory);
            let on_words = watches.clone().map(|condition| BreakpointKind::Break {
                at: CodePosition::Line { file: None, line: 1 },
                condition: Some(condition),
            });
            for kind in conditions.chain(on_words).chain(watches.map(BreakpointKind::Watch)) {
                let sites = maps.sites.iter().map(|_| true).collect();
                let reach = Some(Reach { location: None, sites, is_everywhere: true });
                let breakpoint = Breakpoint { reach, ..Breakpoint::new(kind) };
                let stops = |step| match breakpoint.evaluate(step, wave.present()) {
                    Some((_, StopReason::Untestable { .. })) | None => false,
                    Some(_) => true,
                };
                let steps: Vec<_> =
                    wave.steps().take(400).map(|step| (step, stops(step))).collect();
                for &(step, stops) in steps.iter().chain(steps.iter().rev()) {
                    let is_passed = breakpoint.is_surely_unmet(step, wave.present());
                    assert!(
                        !(stops && is_passed),
                        "{name}, step {}: {:?}",
                        step.index,
                        breakpoint.kind
                    );
                    (met, passed) = (met + usize::from(stops), passed + usize::from(is_passed));
                }
            }
        }
        assert!(met > 500 && passed > 500, "{met} steps meet one, and {passed} are passed");
    }
}
