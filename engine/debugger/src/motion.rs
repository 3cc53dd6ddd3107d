//! Moving along one wave, in either direction, to the next step that a motion or a breakpoint wants.

use trace_format::{Ending, FileId, Lane, LaneMask, Location, Progress, SiteId, SiteKind, Table};

use crate::command::{Direction, Motion};
use crate::recording::up_to;
use crate::{Answer, Debugger, Error, Step, WaveRef};

/// Where a motion ended, and why if that is not simply where it was going.
struct Stop {
    step: usize,
    lane: Option<Lane>,
    reason: Option<String>,
}

impl Debugger {
    pub(crate) fn travel(
        &mut self,
        motion: Motion,
        direction: Direction,
        count: u32,
        progress: &Progress,
    ) -> Result<Answer, Error> {
        if motion == Motion::Finding {
            return self.next_finding(direction, progress);
        }
        let (mut from, mut lane, mut reason) = (self.step()?, self.place.lane, None);
        for turn in 0..count {
            let stop = self.search(from, motion, direction, self.fresh && turn == 0, progress)?;
            let stuck = stop.step == from.index && turn > 0;
            from.index = stop.step;
            (lane, reason) = (stop.lane.unwrap_or(lane), stop.reason);
            if stuck || (reason.is_some() && motion != Motion::Continue) {
                break;
            }
        }
        self.move_to(from.place(lane));
        self.stopped(reason)
    }

    fn search(
        &self,
        from: Step,
        motion: Motion,
        direction: Direction,
        fresh: bool,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let wave = from.wave;
        let lanes = if self.follow { LaneMask::single(self.place.lane) } else { wave.present() };
        if motion == Motion::Finish && from.depth() == 0 {
            return Err(Error::NotFound(
                "this is the entry point; `continue` runs to its end".to_owned(),
            ));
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
        let (ahead, behind) = match direction {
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
        for index in ahead.chain(behind.rev()) {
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
                return Ok(Stop { step: index, lane: None, reason: None });
            }
        }
        self.fall_off(from, motion, direction, progress)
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

    fn breakpoint_at(&self, step: Step, lanes: LaneMask) -> Option<Stop> {
        let mut here =
            self.breakpoints.iter().filter(|breakpoint| breakpoint.stops_at(step.site_id()));
        let (lane, reason) = here.find_map(|breakpoint| breakpoint.test(step, lanes))?;
        Some(Stop { step: step.index, lane, reason: Some(reason) })
    }

    /// Stepping ends at the wave's start or end; a search for an event that is not there stays put.
    fn fall_off(
        &self,
        from: Step,
        motion: Motion,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let sought = match motion {
            Motion::WaveOp => Some("wave op"),
            Motion::Split => Some("split"),
            Motion::Join => Some("join"),
            Motion::Barrier => Some("barrier"),
            Motion::Iteration => Some("turn of a loop"),
            Motion::Finding => Some("finding"),
            Motion::Line(_) => Some("run of that line"),
            Motion::Step | Motion::Next | Motion::Finish | Motion::Event | Motion::Continue => None,
        };
        let wave = from.wave;
        let (step, reason) = match (sought, direction) {
            (Some(what), Direction::Forward) => {
                (from.index, format!("This wave has no later {what}."))
            }
            (Some(what), Direction::Backward) => {
                (from.index, format!("This wave has no earlier {what}."))
            }
            (None, Direction::Backward) => {
                let start = wave.start().map_or(0, |start| start.index.min(from.index));
                (start, "The wave starts here.".to_owned())
            }
            (None, Direction::Forward) => {
                let other =
                    (motion == Motion::Continue).then(|| self.wave_that_stops(wave, progress));
                let hint = other.flatten().map(|wave| format!(" Wave {wave} meets a breakpoint."));
                (wave.step_count() - 1, format!("{}{}", end_of(wave), hint.unwrap_or_default()))
            }
        };
        Ok(Stop { step, lane: None, reason: Some(reason) })
    }

    /// Another wave that meets a breakpoint, if this one never does.
    fn wave_that_stops(&self, own: WaveRef, progress: &Progress) -> Option<u32> {
        let stops = |wave: &WaveRef| {
            let mut steps = wave.steps().take_while(|_| !progress.is_cancelled());
            steps.any(|step| self.breakpoint_at(step, wave.present()).is_some())
        };
        if self.breakpoints.iter().all(|breakpoint| breakpoint.location.is_none()) || stops(&own) {
            return None;
        }
        own.siblings().find(stops).map(|wave| wave.number)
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

fn end_of(wave: WaveRef) -> String {
    let finished = wave.end().is_some_and(|last| {
        last.wave.index().exits.last() == Some(&(last.index as u32))
            && last.exited() | last.mask() == wave.present()
    });
    match &wave.recording.trace.execution.ending {
        _ if finished => "The wave ends here.".to_owned(),
        _ if wave.group().cut => "The recording is cut here; the wave ran on.".to_owned(),
        Ending::Finished => "The wave ends here.".to_owned(),
        Ending::StepLimit => "The run stopped here, at its step limit.".to_owned(),
        Ending::Interrupted => "The run was interrupted here.".to_owned(),
        Ending::Unsupported { reason, .. } => format!("The run stopped here: {reason}"),
    }
}
