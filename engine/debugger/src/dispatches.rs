//! The dispatches of a session: reading them when they are needed, and moving between them.
//!
//! Only a few are in memory at a time. What the user added to one outlives it there.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trace_format::{Finding, Group, Place, Summary, Trace, TraceError};
use wavedbg_progress::Progress;

use crate::error::ExpressionError;
use crate::expr::{Expression, ExpressionScope};
use crate::{Debugger, Error, HostError, Recording, Stop, StopReason, TraceSource};

/// How many dispatches stay in memory beside the cursor's and the pinned ones.
const RESTING: usize = 2;

pub struct Dispatches {
    pub source: Box<dyn TraceSource>,
    pub summaries: Vec<Option<Summary>>,
    /// Those in memory, other than the cursor's; the one used last comes last.
    resting: Vec<Recording>,
    /// Those that must stay in memory, since a tree of `origin` shows their steps.
    pub pinned: BTreeSet<u32>,
    /// Where the cursor left each.
    pub places: BTreeMap<u32, Place>,
    /// The traces of those that have notes and are no longer in memory.
    kept: BTreeMap<u32, Trace>,
}

impl Dispatches {
    pub fn new(source: Box<dyn TraceSource>) -> Self {
        Self {
            summaries: source.summaries(),
            source,
            resting: Vec::new(),
            pinned: BTreeSet::new(),
            places: BTreeMap::new(),
            kept: BTreeMap::new(),
        }
    }

    fn read(&self, number: u32) -> Result<Recording, Error> {
        let count = self.summaries.len();
        if number as usize >= count {
            return Err(Error::NoSuchDispatch { number, count });
        }
        let trace = self.kept.get(&number).cloned().map_or_else(|| self.source.read(number), Ok);
        let unreadable = |cause| match cause {
            TraceError::NotCaptured { .. } => Error::NotCaptured(Arc::new(cause)),
            _ => Error::UnreadableDispatch { number, cause: Arc::new(cause) },
        };
        Ok(Recording::numbered(number, trace.map_err(unreadable)?))
    }
}

impl Debugger {
    /// Each dispatch in brief; none where the file has lost that.
    pub fn summaries(&self) -> &[Option<Summary>] {
        &self.dispatches.summaries
    }

    pub fn has_many_dispatches(&self) -> bool {
        self.summaries().len() > 1
    }

    /// Whether a capture only lists this dispatch.
    pub fn is_left_out(&self, number: u32) -> bool {
        let summary = self.summaries().get(number as usize).and_then(Option::as_ref);
        summary.is_some_and(|summary| summary.left_out.is_some())
    }

    /// The number of the dispatch that the cursor is in.
    pub fn dispatch(&self) -> u32 {
        self.recording.number
    }

    /// Goes to a dispatch: to where the cursor left it, or else to its start. If none of its steps is
    /// recorded, its first workgroup is.
    pub fn select_dispatch(&mut self, number: u32, progress: &Progress) -> Result<Stop, Error> {
        let is_empty = self.load(number)?.waves().next().is_none();
        let left = self.dispatches.places.get(&number).filter(|_| number != self.dispatch());
        let wanted = left.map(|place| place.group).or(is_empty.then_some(Group::FIRST));
        let error = match wanted.map(|group| self.ensure_group(number, group, progress)) {
            Some(Err(Error::Cancelled)) => return Err(Error::Cancelled),
            result => result.and_then(Result::err),
        };
        let changed_dispatch = self.switch_to(number)?;
        if self.here().is_none() {
            self.resume();
        }
        let reason = StopReason::Dispatch(error.filter(|_| self.here().is_none()));
        Ok(Stop { changed_dispatch, ..reason.into() })
    }

    /// The same, but a captured dispatch stays as the device left it.
    pub fn view_dispatch(&mut self, number: u32, progress: &Progress) -> Result<(), Error> {
        match self.load(number)?.trace.is_as_captured() {
            true => self.switch_to(number).map(drop),
            false => self.select_dispatch(number, progress).map(drop),
        }
    }

    /// Makes a dispatch the cursor's, and returns whether that was another.
    pub(crate) fn switch_to(&mut self, number: u32) -> Result<bool, Error> {
        if number == self.dispatch() {
            return Ok(false);
        }
        self.load(number)?;
        if !self.fresh && self.here().is_some() {
            self.dispatches.places.insert(self.recording.number, self.place);
        }
        let loaded = self.dispatches.resting.last_mut().expect("it was just loaded");
        std::mem::swap(&mut self.recording, loaded);
        (self.finding, self.disassembly) = (None, OnceCell::new());
        self.breakpoints.iter_mut().for_each(|breakpoint| breakpoint.bind(&self.recording));
        self.resume();
        Ok(true)
    }

    /// Puts the cursor where it left this dispatch, or where that was saved, or at its first line.
    pub(crate) fn resume(&mut self) {
        let recording = &self.recording;
        let is_valid = |place: &Place| {
            recording.step(*place).is_some_and(|step| step.wave.present().contains(place.lane))
        };
        let left = self.dispatches.places.get(&recording.number).copied().filter(is_valid);
        let known = left.or(recording.trace.annotations.place.filter(is_valid));
        let start = || recording.waves().find_map(|wave| wave.start());
        let lane =
            |step: crate::Step| (step.mask() & !step.helpers()).first().or(step.mask().first());
        let start = || start().map(|step| step.place(lane(step).unwrap_or_default()));
        (self.place, self.fresh) = (known.or_else(start).unwrap_or_default(), known.is_none());
        self.frame = 0;
    }

    /// A dispatch, if it is in memory.
    pub(crate) fn loaded(&self, number: u32) -> Option<&Recording> {
        let mut all = std::iter::once(&self.recording).chain(&self.dispatches.resting);
        all.find(|recording| recording.number == number)
    }

    /// Brings a dispatch into memory, where it stays until a few others have been loaded.
    pub(crate) fn load(&mut self, number: u32) -> Result<&mut Recording, Error> {
        if number == self.dispatch() {
            return Ok(&mut self.recording);
        }
        let dispatches = &mut self.dispatches;
        let recording = match dispatches.resting.iter().position(|each| each.number == number) {
            Some(position) => dispatches.resting.remove(position),
            None => dispatches.read(number)?,
        };
        let is_free = |each: &Recording| !dispatches.pinned.contains(&each.number);
        let free = dispatches.resting.iter().filter(|each| is_free(each)).count();
        let excess = (free + 1).saturating_sub(RESTING);
        for old in dispatches.resting.extract_if(.., |each| is_free(each)).take(excess) {
            let (number, trace) = (old.number, old.trace);
            if self.notes.iter().any(|note| note.dispatch == number) {
                dispatches.kept.insert(number, trace);
            }
        }
        dispatches.resting.push(recording);
        Ok(dispatches.resting.last_mut().expect("it was just pushed"))
    }

    /// Looks at any dispatch, and keeps nothing in memory for it.
    pub fn visit<T>(&self, number: u32, look: impl FnOnce(&Recording) -> T) -> Result<T, Error> {
        match self.loaded(number) {
            Some(recording) => Ok(look(recording)),
            None => Ok(look(&self.dispatches.read(number)?)),
        }
    }

    /// A dispatch's trace, with the workgroups that were recorded since it was read.
    pub(crate) fn trace_of(&self, number: u32) -> Result<Trace, Error> {
        match self.loaded(number) {
            Some(recording) => Ok(recording.trace.clone()),
            None => Ok(self.dispatches.read(number)?.trace),
        }
    }

    /// Records a workgroup of any dispatch, unless its trace has it.
    pub(crate) fn ensure_group(
        &mut self,
        dispatch: u32,
        group: Group,
        progress: &Progress,
    ) -> Result<(), Error> {
        self.load(dispatch)?;
        let trace = &self.loaded(dispatch).expect("it was just loaded").trace;
        if trace.execution.groups.iter().any(|log| log.group == group) {
            return Ok(());
        }
        if !group.is_within(trace.dispatch.groups) {
            return Err(Error::NoSuchGroup { group, groups: trace.dispatch.groups });
        }
        if trace.is_as_captured() {
            return self.emulate(dispatch, group, progress);
        }
        let recorded = self.host.record(trace, group, progress);
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let refused = |cause| Error::CannotRecord { group, cause };
        let execution = recorded.map_err(refused)?;
        let log =
            execution.groups.into_iter().find(|log| log.group == group && !log.waves.is_empty());
        let recording = self.load(dispatch)?;
        let is_empty = recording.has_pixels() && execution.ending == trace_format::Ending::Finished;
        let missing =
            || if is_empty { Error::EmptyTile(group) } else { refused(HostError::NeverBegins) };
        recording.add_group(log.ok_or_else(missing)?);
        let key = |finding: &Finding| (finding.code, finding.location, finding.group, finding.wave);
        for finding in &mut recording.trace.execution.findings {
            let again = execution.findings.iter().find(|again| key(again) == key(finding));
            finding.step = finding.step.or(again.and_then(|again| again.step));
        }
        Ok(())
    }

    /// Puts the emulator's run of a captured dispatch in the place of the device's, which has no steps.
    fn emulate(&mut self, number: u32, group: Group, progress: &Progress) -> Result<(), Error> {
        let captured = &self.loaded(number).expect("it was just loaded").trace;
        let trace = self.host.emulate(captured, group, progress);
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let trace = trace.map_err(|cause| Error::CannotRecord { group, cause })?;
        self.dispatches.summaries[number as usize] = Some(trace.summary());
        *self.load(number)? = Recording::numbered(number, trace);
        self.breakpoints.iter_mut().for_each(|breakpoint| breakpoint.bind(&self.recording));
        Ok(())
    }

    /// The dispatches that bind a buffer of this name, in order. In a capture there are none, since
    /// one name need not mean one buffer there.
    pub(crate) fn binders(&self, name: &str) -> impl DoubleEndedIterator<Item = u32> {
        let all =
            if self.recording.trace.dispatch.capture.is_some() { &[] } else { self.summaries() };
        all.iter().enumerate().filter_map(move |(number, summary)| {
            let Summary { inputs, outputs, .. } = summary.as_ref()?;
            inputs.iter().chain(outputs).any(|own| own == name).then_some(number as u32)
        })
    }

    /// Looks at the cursor's scope, widened by the latest dispatch that binds each buffer which the
    /// expression names and the cursor's dispatch lacks.
    pub(crate) fn with_buffers_of<T>(
        &mut self,
        expression: &Expression,
        look: impl FnOnce(ExpressionScope<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut binders = Vec::new();
        for name in expression.names().into_iter().filter(|name| !self.scope().knows(name)) {
            let earlier = self.binders(name).rfind(|number| *number < self.dispatch());
            match (earlier, self.binders(name).find(|number| *number > self.dispatch())) {
                (Some(number), _) => binders.push((name, number)),
                (None, Some(dispatch)) if !self.recording.names().any(|own| own == name) => {
                    let name = name.to_owned();
                    return Err(ExpressionError::BoundLater { name, dispatch }.into());
                }
                (None, _) => {}
            }
        }
        let pinned = self.dispatches.pinned.clone();
        self.dispatches.pinned.extend(binders.iter().map(|(_, number)| *number));
        let result = binders.iter().try_for_each(|(_, number)| self.load(*number).map(drop));
        self.dispatches.pinned = pinned;
        result?;
        let earlier = binders.iter().filter_map(|&(name, at)| Some((name, self.loaded(at)?)));
        look(self.scope().with_earlier(&earlier.collect::<Vec<_>>()))
    }
}
