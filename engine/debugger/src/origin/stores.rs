//! Finds the store that left a value in a buffer, in whichever workgroup or earlier dispatch.

use trace_format::{AllocationId, BufferId, Ending, Group, Leaf, Place};
use wavedbg_progress::Progress;

use super::Located;
use crate::links::{End, Lead, Spot};
use crate::sources::Gap;
use crate::{Cell, Debugger, Error, Recording};

impl Debugger {
    /// Takes a lead into memory one dispatch further: to the store, to its end, or to a still earlier
    /// dispatch if this one left the scalar alone.
    pub(super) fn find_store(
        &mut self,
        (dispatch, lead): Located,
        progress: &Progress,
    ) -> Result<Located, Error> {
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        match lead {
            Lead::Event(..) | Lead::End(_) => Ok((dispatch, lead)),
            Lead::Elsewhere(spot, value) => {
                Ok((dispatch, self.find_writer(dispatch, spot, value, progress)?))
            }
            Lead::Earlier(earlier, buffer, leaf) => {
                // A file may claim anything, and only a link backwards lets the walk end.
                if earlier >= dispatch
                    || self.load(earlier)?.trace.dispatch.buffers.get(buffer).is_none()
                {
                    return Ok((dispatch, Lead::End(End::Gap(Gap::Untold))));
                }
                let spot = Spot { allocation: AllocationId::Buffer(buffer), leaf };
                if self.load(earlier)?.trace.is_as_captured() {
                    self.ensure_group(earlier, Group::FIRST, progress)?;
                }
                if !self.load(earlier)?.repeats_device(buffer, leaf) {
                    return Ok((dispatch, Lead::End(End::Gap(Gap::Untold))));
                }
                match self.load(earlier)?.lead_at_end(spot) {
                    lead @ Lead::Elsewhere(..) => self.find_store((earlier, lead), progress),
                    lead => Ok((earlier, lead)),
                }
            }
        }
    }

    fn find_writer(
        &mut self,
        dispatch: u32,
        spot: Spot,
        value: Cell,
        progress: &Progress,
    ) -> Result<Lead, Error> {
        let AllocationId::Buffer(buffer) = spot.allocation else {
            return Ok(Lead::End(End::Input));
        };
        self.load(dispatch)?;
        let recording = self.loaded(dispatch).expect("it was just loaded");
        let writer = self.host.last_writer(&recording.trace, (buffer, spot.leaf.offset), progress);
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let group = match writer {
            Ok(Some(writer)) => writer.group,
            Ok(None) => return Ok(recording.input_lead(spot, End::HoldsInput(None))),
            Err(cause) => {
                let mut groups = recording.trace.execution.groups.iter().rev();
                let store = groups.find_map(|log| recording.store_in(log.group, spot, value));
                return match store {
                    Some(store) => Ok(recording.store_lead(store, spot)),
                    None if recording.never_stores(spot) => {
                        Ok(recording.input_lead(spot, End::HoldsInput(None)))
                    }
                    None => {
                        let dispatch = Some(dispatch).filter(|number| *number != self.dispatch());
                        Err(Error::UnknownWriter { dispatch, cause })
                    }
                };
            }
        };
        self.ensure_group(dispatch, group, progress)?;
        let recording = self.load(dispatch)?;
        let is_cut = recording.wave(group, 0).is_none_or(|wave| wave.group().cut);
        Ok(match recording.store_in(group, spot, value) {
            _ if is_cut => Lead::End(End::WriterIsCut(group)),
            Some(store) => recording.store_lead(store, spot),
            None if recording.holds_input(spot, value) => recording.input_lead(spot, End::Input),
            None => Lead::End(End::Overwritten(group)),
        })
    }
}

impl Recording {
    /// Where the trail of a scalar goes, as the dispatch left it.
    pub(super) fn lead_at_end(&self, spot: Spot) -> Lead {
        if !self.is_writable(spot.allocation) {
            return self.input_lead(spot, End::HoldsInput(None));
        }
        let value = self.final_value(spot.allocation, spot.leaf).unwrap_or(Cell::NotRecorded);
        let is_alone = self.trace.dispatch.groups == [1; 3] && self.is_fully_recorded();
        match self.store_in(Group::FIRST, spot, value).filter(|_| is_alone) {
            Some(store) => self.store_lead(store, spot),
            None if self.never_stores(spot) => self.input_lead(spot, End::HoldsInput(None)),
            None => Lead::Elsewhere(spot, value),
        }
    }

    /// In a capture, a later dispatch read what the device left, which the emulator may not repeat.
    fn repeats_device(&self, buffer: BufferId, leaf: Leaf) -> bool {
        if self.trace.dispatch.capture.is_none() {
            return true;
        }
        let device = self.trace.judgement.expected.iter().find(|it| it.buffer == buffer);
        let device = device.and_then(|it| leaf.scalar.read(&it.contents, leaf.offset as usize));
        let own = self.final_value(AllocationId::Buffer(buffer), leaf).and_then(Cell::bits);
        own.zip(device).is_some_and(|(a, b)| a == b || crate::is_close(leaf.scalar, [a, b], 0.0))
    }

    fn store_in(&self, group: Group, spot: Spot, value: Cell) -> Option<Place> {
        self.wave(group, 0)?.end()?.final_store(spot, value)
    }

    fn is_fully_recorded(&self) -> bool {
        let (dispatch, execution) = (&self.trace.dispatch, &self.trace.execution);
        let count: u128 = dispatch.groups.iter().map(|count| u128::from(*count)).product();
        execution.ending == Ending::Finished
            && execution.groups.len() as u128 == count
            && execution.groups.iter().all(|log| !log.cut)
    }

    /// Whether the recorded steps prove that no thread stores to a scalar.
    fn never_stores(&self, spot: Spot) -> bool {
        let leaves_alone = |group| {
            let end = self.wave(group, 0).and_then(|wave| wave.end());
            end.is_some_and(|end| end.last_stores(spot).iter().all(Option::is_none))
        };
        self.is_fully_recorded()
            && self.trace.execution.groups.iter().all(|log| leaves_alone(log.group))
    }
}
