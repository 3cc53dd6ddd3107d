//! Carrying a session over to the trace of a new run, after the source was edited.

use trace_format::{Location, Place, Progress, Trace};

use crate::recording::up_to;
use crate::{Debugger, Step, WaveRef};

impl Debugger {
    /// Takes the trace of a new run of the same shader, and keeps the breakpoints and, as far as
    /// the source still allows, the place and the notes.
    pub fn replace_trace(&mut self, mut trace: Trace, progress: &Progress) {
        trace.annotations.breakpoints =
            self.breakpoints.iter().map(|b| b.command.clone()).collect();
        let host = std::mem::replace(&mut self.host, Box::new(crate::NoHost));
        let old = std::mem::replace(self, Self::new(trace, host));
        self.follow = old.follow;
        for (at, text) in &old.recording.trace.annotations.notes {
            let place = self.counterpart(&old, *at, progress);
            self.recording.trace.annotations.notes.extend(place.map(|at| (at, text.clone())));
        }
        if let Some(place) = self.counterpart(&old, old.place, progress) {
            self.move_to(place);
        }
    }

    fn counterpart(&mut self, old: &Self, at: Place, progress: &Progress) -> Option<Place> {
        let step = old.recording.step(at)?;
        self.ensure_group(at.group, progress).ok()?;
        Some(step.counterpart(self.recording.wave(at.group, at.wave)?)?.place(at.lane))
    }
}

impl Step<'_> {
    /// The step of a new run that best stands for this one, after the source was edited: the same
    /// run of the nearest line with the same text.
    fn counterpart<'b>(self, wave: WaveRef<'b>) -> Option<Step<'b>> {
        let Some(at) = self.location().filter(|_| !self.is_last()) else {
            return wave.step(self.index).filter(|_| !self.is_last()).or(wave.end());
        };
        let (old, new) = (self.wave.recording, wave.recording);
        let same_file =
            |line: &Location| new.maps().files[line.file].name == old.maps().files[at.file].name;
        let lines = new.program.statements.iter().filter(|(line, _)| same_file(line));
        let changed = |line: &Location| new.line(*line).trim() != self.source();
        let (_, sites) =
            lines.min_by_key(|(line, _)| (changed(line), line.line.abs_diff(at.line)))?;
        let old_sites = old.program.statements.get(&at).into_iter().flatten();
        let runs: usize =
            old_sites.map(|id| up_to(&self.wave.index().by_site[*id], self.index + 1).len()).sum();
        let mut steps: Vec<u32> =
            sites.iter().flat_map(|id| &wave.index().by_site[*id]).copied().collect();
        steps.sort_unstable();
        let statement = wave.at(*steps.get(runs.saturating_sub(1)).or(steps.last())?);
        let into = std::iter::once(self)
            .chain(self.earlier())
            .take_while(|step| !step.facts().statement)
            .count();
        let within =
            wave.step(statement.index + into).filter(|step| step.kind_name() == self.kind_name());
        within.or(Some(statement))
    }
}
