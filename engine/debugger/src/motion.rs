//! Moving along one wave, in either direction, to the next step that a motion or a breakpoint wants.

use trace_format::{FileId, Lane, LaneMask, Location, Place, SiteId, SiteKind, Table};
use wavedbg_progress::Progress;

use crate::breakpoints::met_at;
use crate::recording::up_to;
use crate::{Debugger, Error, Step, Stop, StopReason, WaveEnd, WaveRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Step,
    Next,
    Finish,
    Event,
    Continue,
    WaveOp,
    Split,
    Join,
    Barrier,
    Iteration,
    Finding,
    /// To a line of the current file.
    Line(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goto {
    Start,
    End,
    Step(usize),
}

/// Where a search along a wave ended, and why if that is not simply where it was going.
struct Found {
    step: usize,
    lane: Option<Lane>,
    reason: Option<StopReason>,
}

impl Debugger {
    pub fn goto(&mut self, target: Goto) -> Result<Stop, Error> {
        let wave = self.step()?.wave;
        let step = match target {
            Goto::Start => wave.start(),
            Goto::End => wave.end(),
            Goto::Step(index) => wave.step(index),
        };
        let step = step.ok_or(Error::NoSuchStep { last: wave.step_count() - 1 })?;
        self.move_to(step.place(self.place.lane));
        self.fresh = target == Goto::Start;
        Ok(Stop::default())
    }

    /// Moves `count` times, or until something stops it. [`Motion::Continue`] counts breakpoints, and
    /// goes on into other dispatches.
    pub fn travel(
        &mut self,
        motion: Motion,
        direction: Direction,
        count: u32,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        if motion == Motion::Finding {
            return self.next_finding(direction, progress);
        }
        let (dispatch, mut stop) = (self.dispatch(), Stop::default());
        let mut place = self.step()?.place(self.place.lane);
        for round in 0..count {
            let from = self.recording.step(place).ok_or(Error::NothingRecorded)?;
            let found = self.search(from, motion, direction, self.fresh && round == 0, progress)?;
            let has_moved = found.step != from.index;
            // A hint at another wave is shown once, before `continue` leaves the dispatch.
            let is_over = match found.reason {
                Some(StopReason::WaveEnd { breakpoint_in, .. }) => {
                    breakpoint_in.is_none() || !has_moved
                }
                Some(StopReason::WaveStart) => true,
                _ => false,
            };
            if is_over && motion == Motion::Continue {
                let onward = self.continue_onward(direction, progress)?;
                stop.unsearched.extend(onward.unsearched);
                if onward.reason.is_some() {
                    (place, stop.reason) = (self.place, onward.reason);
                    continue;
                }
            }
            place =
                Place { step: found.step as u32, lane: found.lane.unwrap_or(place.lane), ..place };
            stop.reason = found.reason;
            if is_over
                || (!has_moved && round > 0)
                || (stop.reason.is_some() && motion != Motion::Continue)
            {
                break;
            }
        }
        self.move_to(place);
        Ok(Stop { changed_dispatch: dispatch != self.dispatch(), ..stop })
    }

    fn search(
        &self,
        from: Step,
        motion: Motion,
        direction: Direction,
        fresh: bool,
        progress: &Progress,
    ) -> Result<Found, Error> {
        let wave = from.wave;
        let lanes = if self.follow { LaneMask::single(self.place.lane) } else { wave.present() };
        if motion == Motion::Finish && from.depth() == 0 {
            return Err(Error::NoCaller);
        }
        let wanted = self.wanted_sites(from, motion)?;
        let breaks = matches!(motion, Motion::Continue | Motion::Next | Motion::Finish);
        let tested =
            |id| breaks && self.breakpoints.iter().any(|breakpoint| breakpoint.stops_at(id));
        let tested: Table<SiteId, bool> = wanted.iter().map(|(id, _)| tested(id)).collect();
        let (depth, lineless) =
            (from.depth(), from.location().is_none() && wave.index().has_statements);
        let arrives = |step: Step| match motion {
            _ if (step.mask() & lanes).is_empty() => false,
            Motion::Next => lineless || step.depth() <= depth,
            Motion::Finish => step.depth() < depth,
            Motion::Split => step.splits(),
            Motion::Join => step.joins(),
            _ => true,
        };
        let skip = usize::from(!(fresh && matches!(motion, Motion::Continue | Motion::Line(_))));
        // The scan begins at the nearest run of a site that could end it.
        let sites = wave.index().by_site.iter().filter(|&(id, _)| wanted[id] || tested[id]);
        let runs = sites.map(|(_, steps)| steps);
        let (later, earlier) = match direction {
            Direction::Forward => {
                let next =
                    runs.filter_map(|steps| steps.get(up_to(steps, from.index + skip).len()));
                (next.min().map_or(0..0, |&first| first as usize..wave.step_count()), 0..0)
            }
            Direction::Backward => {
                let latest = runs.filter_map(|steps| up_to(steps, from.index).last()).max();
                (0..0, 0..latest.map_or(0, |&last| last as usize + 1))
            }
        };
        for index in later.chain(earlier.rev()) {
            let (site, step) = (wave.log.site(index), Step { wave, index });
            if tested[site] {
                if progress.is_cancelled() {
                    return Err(Error::Cancelled);
                }
                if let Some(stop) = self.breakpoint_at(step, lanes) {
                    return Ok(stop);
                }
            }
            if wanted[site] && arrives(step) {
                let is_return = (motion, direction) == (Motion::Finish, Direction::Forward);
                let index = if is_return { step.handed_back() } else { index };
                return Ok(Found { step: index, lane: None, reason: None });
            }
        }
        Ok(self.fall_off(from, motion, direction, progress))
    }

    fn wanted_sites(&self, from: Step, motion: Motion) -> Result<Table<SiteId, bool>, Error> {
        let line = if let Motion::Line(line) = motion {
            let file = from.location().map_or(FileId(0), |at| at.file);
            self.recording.statements_from(Location { file, line })?.1
        } else {
            &[]
        };
        let by_event = !from.wave.index().has_statements;
        let wants = |(id, site): (SiteId, &trace_format::Site)| {
            let facts = self.recording.program.sites[id];
            facts.shown
                && match motion {
                    Motion::Step | Motion::Next => facts.statement || by_event,
                    Motion::Finish | Motion::Event | Motion::Split | Motion::Join => true,
                    Motion::Continue | Motion::Finding => false,
                    Motion::WaveOp => matches!(site.kind, SiteKind::WaveOp { .. }),
                    Motion::Barrier => matches!(site.kind, SiteKind::Barrier(_)),
                    Motion::Iteration => matches!(site.kind, SiteKind::Iteration(_)),
                    Motion::Line(_) => line.contains(&id),
                }
        };
        Ok(self.recording.maps().sites.iter().map(wants).collect())
    }

    fn breakpoint_at(&self, step: Step, lanes: LaneMask) -> Option<Found> {
        let (lane, reason) = met_at(&self.breakpoints, step, lanes)?;
        Some(Found { step: step.index, lane, reason: Some(reason) })
    }

    /// Stepping ends at the wave's start or end; a search for an event that is not there stays put.
    fn fall_off(
        &self,
        from: Step,
        motion: Motion,
        direction: Direction,
        progress: &Progress,
    ) -> Found {
        use Motion::*;
        let wave = from.wave;
        let (step, reason) = match (motion, direction) {
            (WaveOp | Split | Join | Barrier | Iteration | Finding | Line(_), _) => {
                (from.index, StopReason::NoSuchEvent(motion, direction))
            }
            (Step | Next | Finish | Event | Continue, Direction::Backward) => {
                (wave.start().map_or(0, |start| start.index.min(from.index)), StopReason::WaveStart)
            }
            (Step | Next | Finish | Event | Continue, Direction::Forward) => {
                let other = (motion == Continue).then(|| self.wave_that_stops(from, progress));
                let reason =
                    StopReason::WaveEnd { end: end_of(wave), breakpoint_in: other.flatten() };
                (wave.step_count() - 1, reason)
            }
        };
        Found { step, lane: None, reason: Some(reason) }
    }

    /// Another wave that meets a breakpoint, if this one never does. Its later steps have been searched.
    fn wave_that_stops(&self, from: Step, progress: &Progress) -> Option<u32> {
        let stops = |wave: &WaveRef| {
            let is_searched = wave.number == from.wave.number && !self.follow;
            let steps = wave.steps().take(if is_searched { from.index + 1 } else { usize::MAX });
            let mut steps = steps.take_while(|_| !progress.is_cancelled());
            steps.any(|step| self.breakpoint_at(step, wave.present()).is_some())
        };
        let has_lines = self.breakpoints.iter().any(|breakpoint| breakpoint.location().is_some());
        if !has_lines || stops(&from.wave) {
            return None;
        }
        from.wave
            .siblings()
            .find(|wave| wave.number != from.wave.number && stops(wave))
            .map(|wave| wave.number)
    }
}

impl Step<'_> {
    /// The last of the writes that follow a return and give the caller its `out` arguments.
    fn handed_back(self) -> usize {
        let is_write = |step: &Self| {
            matches!(step.site().kind, SiteKind::Write(_) | SiteKind::Temporary)
                || !step.is_shown() && step.location() == self.location()
        };
        let writes = self.later().take_while(is_write).filter(|step| step.is_shown());
        writes.last().map_or(self.index, |step| step.index)
    }
}

fn end_of(wave: WaveRef) -> WaveEnd {
    let finished = wave.end().is_some_and(|last| {
        last.wave.index().exits.last() == Some(&(last.index as u32))
            && last.exited() | last.mask() == wave.present()
    });
    match () {
        () if finished => WaveEnd::Finished,
        () if wave.group().cut => WaveEnd::Cut,
        () => WaveEnd::RunStopped,
    }
}
