//! Going to a finding: by its number, or to the next one, which may lie in another dispatch.

use trace_format::Severity;
use wavedbg_findings::STEP_LIMIT;
use wavedbg_progress::Progress;

use crate::debugger::same_step;
use crate::{Debugger, Direction, Error, Recording, Stop, StopReason, WaveRef};

impl Recording {
    /// The indices of the findings in the order in which they are visited: notes come last.
    pub fn findings_in_order(&self) -> Vec<usize> {
        let findings = &self.trace.execution.findings;
        let mut order: Vec<_> = (0..findings.len()).collect();
        order.sort_by_key(|index| findings[*index].severity == Severity::Note);
        order
    }
}

impl Debugger {
    /// From a finding, its neighbour in the list; else the nearest one in this wave, or the first.
    pub(crate) fn next_finding(
        &mut self,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let (findings, place) = (&self.recording.trace.execution.findings, self.place);
        let order = self.recording.findings_in_order();
        let in_wave = order.iter().enumerate().filter_map(|(rank, index)| {
            let finding = &findings[*index];
            let own = (finding.group, finding.wave) == (place.group, place.wave) && !self.fresh;
            Some((finding.step.filter(|_| own)?, rank))
        });
        let current = self.finding.filter(|(_, at)| same_step(*at, place));
        let current = current.and_then(|(own, _)| order.iter().position(|index| *index == own));
        let rank = match (current, direction) {
            (Some(rank), Direction::Forward) => rank + 1,
            (Some(rank), Direction::Backward) => rank.wrapping_sub(1),
            (None, Direction::Forward) => {
                in_wave.filter(|f| f.0 > place.step).min().map_or(0, |f| f.1)
            }
            (None, Direction::Backward) => {
                in_wave.filter(|f| f.0 < place.step).max().map_or(usize::MAX, |f| f.1)
            }
        };
        if let Some(index) = order.get(rank) {
            return self.go_to_finding(*index, progress);
        }
        let has_findings = |number: &u32| {
            self.summaries()[*number as usize].as_ref().is_some_and(|summary| summary.findings > 0)
        };
        let other = self.dispatches_towards(direction).find(has_findings);
        let Some(other) = other else {
            return self.step().map(|_| StopReason::NoFurtherFinding.into());
        };
        let recording = self.load(other)?;
        let order = recording.findings_in_order();
        let index = match direction {
            Direction::Forward => order.first(),
            Direction::Backward => order.last(),
        };
        let index = *index.ok_or(Error::NoSuchFinding { count: 0 })?;
        let group = recording.trace.execution.findings[index].group;
        self.ensure_group(other, group, progress)?;
        let changed_dispatch = self.switch_to(other)?;
        Ok(Stop { changed_dispatch, ..self.go_to_finding(index, progress)? })
    }

    /// Goes to the step and lane of a finding, by its index in the list of the cursor's dispatch.
    pub fn go_to_finding(&mut self, index: usize, progress: &Progress) -> Result<Stop, Error> {
        let findings = &self.recording.trace.execution.findings;
        let group =
            findings.get(index).ok_or(Error::NoSuchFinding { count: findings.len() })?.group;
        self.ensure_group(self.dispatch(), group, progress)?;
        let finding = self.recording.trace.execution.findings[index].clone();
        let wave = self.recording.wave(finding.group, finding.wave);
        let exact = wave.zip(finding.step).and_then(|(wave, step)| wave.step(step as usize));
        let on_line =
            || wave?.steps().find(|step| step.is_shown() && step.location() == finding.location);
        let is_past_cut = wave.is_some_and(|wave| wave.group().cut)
            && finding.location.is_some()
            && exact.is_none_or(|step| step.is_last() && finding.code == STEP_LIMIT);
        let end = wave.filter(|_| is_past_cut || finding.step.is_some()).and_then(WaveRef::end);
        let on_line = || finding.location.filter(|_| !is_past_cut).and_then(|_| on_line());
        let step = exact.or(end).or_else(on_line);
        if let Some(step) = step {
            let lane = finding.lanes.first().unwrap_or(self.place.lane);
            self.move_to(step.place(lane));
        }
        (self.finding, self.fresh) = (Some((index, self.place)), false);
        self.step().map(|_| StopReason::Finding { index, is_past_cut }.into())
    }
}
