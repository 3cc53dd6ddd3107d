//! `continue` past the end of a wave, to a breakpoint in another dispatch.

use trace_format::{Group, LaneMask, Place};
use wavedbg_progress::Progress;

use crate::breakpoints::met_at;
use crate::{Breakpoint, Debugger, Direction, Error, Step, Stop, StopReason, WaveRef};

impl Debugger {
    /// The numbers of the dispatches after the cursor's, or before it, the nearest first.
    pub(crate) fn dispatches_towards(
        &self,
        direction: Direction,
    ) -> impl Iterator<Item = u32> + use<> {
        let (later, earlier) = match direction {
            Direction::Forward => (self.dispatch() + 1..self.summaries().len() as u32, 0..0),
            Direction::Backward => (0..0, 0..self.dispatch()),
        };
        let all = later.chain(earlier.rev()).filter(|number| !self.is_left_out(*number));
        all.collect::<Vec<_>>().into_iter()
    }

    /// Goes to the nearest dispatch that meets a breakpoint. The stop has no reason if there is none.
    pub(crate) fn continue_onward(
        &mut self,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let mut stop = Stop::default();
        if self
            .breakpoints
            .iter()
            .all(|breakpoint| breakpoint.display().is_some() || breakpoint.is_silent)
        {
            return Ok(stop);
        }
        for number in self.dispatches_towards(direction) {
            match self.first_stop_in(number, direction, progress) {
                _ if progress.is_cancelled() => return Err(Error::Cancelled),
                Ok(None) => {}
                Ok(Some((place, reason))) => {
                    (stop.changed_dispatch, stop.reason) = (self.switch_to(number)?, Some(reason));
                    self.move_to(place);
                    break;
                }
                Err(_) => stop.unsearched.push(number),
            }
        }
        Ok(stop)
    }

    /// It searches the cursor's workgroup if the dispatch has or can record that, and else its first
    /// recorded one; the cursor's wave comes before the others.
    fn first_stop_in(
        &mut self,
        number: u32,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Option<(Place, StopReason)>, Error> {
        let mut breakpoints: Vec<Breakpoint> = self.breakpoints.clone();
        let recording = self.load(number)?;
        breakpoints.iter_mut().for_each(|breakpoint| breakpoint.bind(recording));
        breakpoints.retain(|breakpoint| breakpoint.is_bound() && breakpoint.display().is_none());
        if breakpoints.is_empty() {
            return Ok(None);
        }
        let first = recording.trace.execution.groups.first().map_or(Group::FIRST, |log| log.group);
        let Place { group, wave: own, lane, .. } = self.place;
        let group = match self.ensure_group(number, group, progress) {
            Ok(()) => group,
            Err(_) => self.ensure_group(number, first, progress).map(|()| first)?,
        };
        let followed = self.follow.then_some(LaneMask::single(lane));
        let waves = self.load(number)?.wave(group, 0).into_iter().flat_map(WaveRef::siblings);
        let mut waves: Vec<_> =
            waves.filter(|wave| followed.is_none() || wave.number == own).collect();
        waves.sort_by_key(|wave| wave.number != own);
        let test = |step: Step| {
            if progress.is_cancelled() {
                return None;
            }
            let (met, reason) =
                met_at(&breakpoints, step, followed.unwrap_or(step.wave.present()))?;
            // At a wave's first step a value has not changed; there is only nothing to compare it with.
            let is_real = step.index > 0 || !matches!(reason, StopReason::Watchpoint { .. });
            is_real.then(|| (step.place(met.unwrap_or(lane)), reason))
        };
        Ok(waves.into_iter().find_map(|wave| match direction {
            Direction::Forward => wave.steps().find_map(test),
            Direction::Backward => wave.steps().rev().find_map(test),
        }))
    }
}
