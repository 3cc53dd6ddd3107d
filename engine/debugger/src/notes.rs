//! What a user adds to a trace, and saving the trace with it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use trace_format::{Backend, Contents, Entry, GroupLog, Place, Summary, Trace};
use wavedbg_progress::Progress;

use crate::debugger::same_step;
use crate::{Breakpoint, Debugger, Error};

/// `save --drop-buffers` keeps buffers up to this many bytes.
const SMALL_BUFFER: usize = 64 << 10;

/// A remark on a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub dispatch: u32,
    pub place: Place,
    pub text: String,
}

/// Where to save, and what to leave out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaveOptions {
    pub path: PathBuf,
    /// The contents of large buffers.
    pub drop_buffers: bool,
    /// In each dispatch, every recorded workgroup but the cursor's.
    pub drop_groups: bool,
}

/// What a saved file holds and lacks.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    pub bytes: u64,
    /// Each with the name of its buffer, and listed once however many dispatches lost it.
    pub dropped_buffers: Vec<(Contents, String)>,
    pub dropped_groups: usize,
    /// Whether a dispatch of the file cannot run again, to record another workgroup.
    pub cannot_rerun: bool,
}

impl Debugger {
    pub(crate) fn restore_notes(&mut self) {
        for dispatch in 0..self.summaries().len() as u32 {
            let notes = match dispatch == self.dispatch() {
                true => self.recording.trace.annotations.notes.clone(),
                // A dispatch whose notes cannot be read cannot be opened or saved either.
                false => self.dispatches.source.annotations(dispatch).unwrap_or_default().notes,
            };
            self.notes.extend(notes.into_iter().map(|(place, text)| Note {
                dispatch,
                place,
                text,
            }));
        }
    }

    /// The notes of all dispatches.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The notes of the cursor's dispatch.
    pub fn notes_in_dispatch(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(|note| note.dispatch == self.dispatch())
    }

    /// The notes on the current step.
    pub fn notes_here(&self) -> impl Iterator<Item = &str> {
        let notes = self.notes_in_dispatch().filter(|note| same_step(note.place, self.place));
        notes.map(|note| note.text.as_str())
    }

    /// Pins a remark to the current step.
    pub fn add_note(&mut self, text: &str) -> Result<(), Error> {
        self.step()?;
        let note = Note { dispatch: self.dispatch(), place: self.place, text: text.to_owned() };
        self.notes.insert(self.notes.partition_point(|old| old.dispatch <= note.dispatch), note);
        self.is_noted = true;
        Ok(())
    }

    /// Removes the remarks of the current step, and returns how many there were.
    pub fn remove_notes(&mut self) -> Result<usize, Error> {
        self.step()?;
        let (dispatch, place) = (self.dispatch(), self.place);
        let is_here = |note: &mut Note| note.dispatch == dispatch && same_step(note.place, place);
        Ok(self.notes.extract_if(.., is_here).count())
    }

    /// Whether leaving now would lose a note.
    pub fn has_unsaved_notes(&self) -> bool {
        self.is_noted && !self.notes.is_empty()
    }

    /// Writes every dispatch, one at a time, with the notes, the breakpoints and the cursor.
    pub fn save(&mut self, save: &SaveOptions, progress: &Progress) -> Result<Saved, Error> {
        let (mut saved, mut seen) = (Saved::default(), BTreeSet::new());
        let mut traces = (0..self.summaries().len() as u32).map(|number| {
            if progress.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if let Some(summary) =
                &self.summaries()[number as usize].as_ref().filter(|_| self.is_left_out(number))
            {
                return Ok(Entry::Listed(Box::new(Summary::clone(summary))));
            }
            let mut trace = self.annotated(number)?;
            if save.drop_buffers {
                let dropped = trace.drop_buffers(SMALL_BUFFER).into_iter();
                saved.dropped_buffers.extend(dropped.filter(|each| seen.insert(each.clone())));
            }
            let groups = &mut trace.execution.groups;
            let kept = trace.annotations.place.map(|at| at.group);
            let kept = kept.or(groups.first().map(|log| log.group));
            let is_other = |log: &mut GroupLog| save.drop_groups && Some(log.group) != kept;
            saved.dropped_groups += groups.extract_if(.., is_other).count();
            let buffers = trace.dispatch.buffers.values();
            saved.cannot_rerun |= (trace.execution.backend != Backend::Emulator
                && !trace.is_as_captured())
                || buffers.iter().any(|buffer| buffer.contents.is_none());
            Ok(Entry::Whole(Box::new(trace)))
        });
        saved.bytes = self.host.save(&mut traces, self.dispatch(), &save.path)?;
        self.is_noted = false;
        Ok(saved)
    }

    /// Each dispatch gets all the breakpoints, so that the file has them wherever it is opened.
    fn annotated(&self, number: u32) -> Result<Trace, Error> {
        let mut trace = self.trace_of(number)?;
        let notes = self.notes.iter().filter(|note| note.dispatch == number);
        trace.annotations.notes = notes.map(|note| (note.place, note.text.clone())).collect();
        trace.annotations.breakpoints = self.breakpoints.iter().map(Breakpoint::command).collect();
        let is_recorded =
            |at: &Place| trace.execution.groups.iter().any(|log| log.group == at.group);
        let left = self.dispatches.places.get(&number).copied().filter(is_recorded);
        trace.annotations.place = match number == self.dispatch() {
            true => self.here().map(|_| self.place),
            false => left.or(trace.annotations.place),
        };
        Ok(trace)
    }
}
