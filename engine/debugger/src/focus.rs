//! Moving across the dispatch: to another lane, wave, workgroup, thread or finding. A workgroup that
//! the trace lacks is recorded on the way.

use trace_format::{Finding, Lane, Place, Progress};

use crate::command::Direction;
use crate::debugger::same_step;
use crate::{Answer, Debugger, Error, WaveRef, plural, triple};

impl Debugger {
    pub(crate) fn no_such_lane(&self, lane: Lane) -> Error {
        let lanes = self.scope().present().describe();
        Error::NotFound(format!("this wave has no lane {lane}; it has {lanes}"))
    }

    pub(crate) fn select_lane(&mut self, lane: Lane) -> Result<Answer, Error> {
        let step = self.step()?;
        let thread = step.wave.dispatch_thread(lane).ok_or_else(|| self.no_such_lane(lane))?;
        let active = step.mask().contains(lane);
        self.place.lane = lane;
        let state = if active { "active" } else { "off; `why` says why" };
        let answer =
            Answer::new(format!("Lane {lane} is thread {}, and is {state}.", triple(thread)));
        Ok(answer.with("lane", lane.index()).with("thread", thread).with("active", active))
    }

    pub(crate) fn select_wave(&mut self, wave: u32) -> Result<Answer, Error> {
        self.step()?;
        self.enter(self.place.group, wave, self.place.lane)
    }

    pub(crate) fn select_group(
        &mut self,
        group: [u32; 3],
        progress: &Progress,
    ) -> Result<Answer, Error> {
        self.ensure_group(group, progress)?;
        let wave = self.recording.wave(group, self.place.wave).map_or(0, |wave| wave.number);
        self.enter(group, wave, self.place.lane)
    }

    pub(crate) fn select_thread(
        &mut self,
        thread: [u32; 3],
        progress: &Progress,
    ) -> Result<Answer, Error> {
        let (size, groups) =
            (self.recording.maps().group_size, self.recording.trace.dispatch.groups);
        let missing = || {
            let threads = triple([0, 1, 2].map(|axis| size[axis].saturating_mul(groups[axis])));
            Error::NotFound(format!(
                "there is no thread {}; the dispatch has {threads} threads",
                triple(thread)
            ))
        };
        let group = [0, 1, 2].map(|axis| thread[axis] / size[axis]);
        if (0..3).any(|axis| group[axis] >= groups[axis]) {
            return Err(missing());
        }
        self.ensure_group(group, progress)?;
        let waves = self.recording.wave(group, 0).into_iter().flat_map(WaveRef::siblings);
        let mut lanes = waves.flat_map(|wave| wave.present().lanes().map(move |lane| (wave, lane)));
        let found = lanes.find(|(wave, lane)| wave.dispatch_thread(*lane) == Some(thread));
        let (wave, lane) = found.map(|(wave, lane)| (wave.number, lane)).ok_or_else(missing)?;
        drop(lanes);
        self.enter(group, wave, lane)
    }

    fn enter(&mut self, group: [u32; 3], number: u32, lane: Lane) -> Result<Answer, Error> {
        let wave = self.recording.wave(group, number).ok_or_else(|| {
            let count = self.recording.wave(group, 0).map_or(0, |wave| wave.siblings().len());
            Error::NotFound(format!(
                "there is no wave {number}; the workgroup has {}",
                plural(count, "wave")
            ))
        })?;
        let step = match self.here() {
            Some(here) if (group, number) == (self.place.group, self.place.wave) => Some(here),
            Some(here) if !self.fresh => here.meanwhile_in(wave),
            _ => wave.start(),
        };
        let step =
            step.ok_or_else(|| Error::NotFound(format!("no step of wave {number} is recorded")))?;
        let fresh = self.fresh;
        self.move_to(step.place(lane));
        self.fresh = fresh;
        self.stopped(Some(format!(
            "Workgroup {}, wave {number}, lane {}.",
            triple(group),
            self.place.lane
        )))
    }

    pub(crate) fn ensure_group(
        &mut self,
        group: [u32; 3],
        progress: &Progress,
    ) -> Result<(), Error> {
        let (trace, name) = (&self.recording.trace, triple(group));
        if trace.execution.groups.iter().any(|log| log.group == group) {
            return Ok(());
        }
        if (0..3).any(|axis| group[axis] >= trace.dispatch.groups[axis]) {
            let groups = triple(trace.dispatch.groups);
            return Err(Error::NotFound(format!(
                "there is no workgroup {name}; the dispatch has {groups} workgroups"
            )));
        }
        let recorded = self.host.record(trace, group, progress);
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let refused = |why| Error::Refused(format!("cannot record workgroup {name}: {why}"));
        let execution = recorded.map_err(refused)?;
        let log =
            execution.groups.into_iter().find(|log| log.group == group && !log.waves.is_empty());
        self.recording
            .add_group(log.ok_or_else(|| refused("the run stops before it begins".to_owned()))?);
        let key = |finding: &Finding| (finding.code, finding.location, finding.group, finding.wave);
        for finding in &mut self.recording.trace.execution.findings {
            let again = execution.findings.iter().find(|again| key(again) == key(finding));
            finding.step = finding.step.or(again.and_then(|again| again.step));
        }
        Ok(())
    }

    /// From a finding, its neighbour in the list; else the nearest one in this wave, or the first.
    pub(crate) fn next_finding(
        &mut self,
        direction: Direction,
        progress: &Progress,
    ) -> Result<Answer, Error> {
        let (findings, place) = (&self.recording.trace.execution.findings, self.place);
        let in_wave = findings.iter().enumerate().filter_map(|(index, finding)| {
            let own = (finding.group, finding.wave) == (place.group, place.wave) && !self.fresh;
            Some((finding.step.filter(|_| own)?, index))
        });
        let current = self.finding.filter(|(_, at)| same_step(*at, place)).map(|(index, _)| index);
        let index = match (current, direction) {
            (Some(index), Direction::Forward) => index + 1,
            (Some(index), Direction::Backward) => index.wrapping_sub(1),
            (None, Direction::Forward) => {
                in_wave.filter(|f| f.0 > place.step).min().map_or(0, |f| f.1)
            }
            (None, Direction::Backward) => {
                in_wave.filter(|f| f.0 < place.step).max().map_or(usize::MAX, |f| f.1)
            }
        };
        if index >= findings.len() {
            let reason = if findings.is_empty() {
                "The run has no findings."
            } else {
                "There is no further finding."
            };
            return self.stopped(Some(reason.to_owned()));
        }
        self.go_to_finding(index, progress)
    }

    pub(crate) fn go_to_finding(
        &mut self,
        index: usize,
        progress: &Progress,
    ) -> Result<Answer, Error> {
        let findings = &self.recording.trace.execution.findings;
        let missing =
            || Error::NotFound(format!("the run has {}", plural(findings.len(), "finding")));
        self.ensure_group(findings.get(index).ok_or_else(missing)?.group, progress)?;
        let finding = self.recording.trace.execution.findings[index].clone();
        let wave = self.recording.wave(finding.group, finding.wave);
        let exact = wave.zip(finding.step).and_then(|(wave, step)| wave.step(step as usize));
        let on_line =
            || wave?.steps().find(|step| step.is_shown() && step.location() == finding.location);
        let cut_off = wave.filter(|_| finding.step.is_some()).and_then(WaveRef::end);
        let step = exact.or(cut_off).or_else(|| finding.location.and_then(|_| on_line()));
        if let Some(step) = step {
            let lane = finding.lanes.first().unwrap_or(self.place.lane);
            self.move_to(step.place(lane));
        }
        (self.finding, self.fresh) = (Some((index, self.place)), false);
        let (severity, code) = (finding.code.severity().name(), finding.code.name());
        let reason = format!("{severity}[{code}]: {}", finding.message);
        Ok(self.stopped(Some(reason))?.with("finding", index + 1).with("code", code))
    }

    /// Goes straight to a place, as a click on it does.
    pub fn jump(&mut self, place: Place) {
        self.move_to(place);
    }
}
