//! Carrying a session over to the trace of a new run, after the source was edited.

use std::mem::discriminant;

use trace_format::{Location, Place};
use wavedbg_progress::Progress;

use crate::recording::up_to;
use crate::{Debugger, NoHost, Note, Step, TraceSource, WaveRef};

impl Debugger {
    /// Takes the traces of a new run of the same program, and keeps the dispatch, the breakpoints and,
    /// as far as the source still allows, the place and the notes.
    pub fn replace_traces(&mut self, source: Box<dyn TraceSource>, progress: &Progress) {
        let same = source.read(self.dispatch()).map(|trace| (self.dispatch(), trace));
        let (number, trace) = same.unwrap_or_else(|_| source.opening());
        let host = std::mem::replace(&mut self.host, Box::new(NoHost));
        let mut old = std::mem::replace(self, Self::open(source, number, trace, host));
        (self.follow, self.is_noted) = (old.follow, old.is_noted);
        for breakpoint in std::mem::take(&mut old.breakpoints) {
            let home = breakpoint.home.map(|(dispatch, _)| dispatch);
            self.adopt_breakpoint(breakpoint.kind, home);
        }
        for note in old.notes.clone() {
            let place = self.counterpart(&mut old, note.dispatch, note.place, progress);
            self.notes.extend(place.map(|place| Note { place, ..note }));
        }
        let (dispatch, place) = (old.dispatch(), old.place);
        if let Some(place) = self.counterpart(&mut old, dispatch, place, progress) {
            self.move_to(place);
        }
    }

    fn counterpart(
        &mut self,
        old: &mut Self,
        dispatch: u32,
        at: Place,
        progress: &Progress,
    ) -> Option<Place> {
        let step = old.load(dispatch).ok()?.step(at)?;
        self.ensure_group(dispatch, at.group, progress).ok()?;
        Some(step.counterpart(self.loaded(dispatch)?.wave(at.group, at.wave)?)?.place(at.lane))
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
        let within = wave
            .step(statement.index + into)
            .filter(|step| discriminant(&step.site().kind) == discriminant(&self.site().kind));
        within.or(Some(statement))
    }
}
