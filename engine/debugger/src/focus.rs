//! Moving across a dispatch: to another lane, wave, workgroup or thread. A workgroup that the trace
//! lacks is recorded on the way.

use trace_format::{Group, Lane};
use wavedbg_progress::Progress;

use crate::{Debugger, Error, Stop, StopReason, WaveRef};

impl Debugger {
    /// Selects a lane, and returns its thread's place in the dispatch.
    pub fn select_lane(&mut self, lane: Lane) -> Result<[u32; 3], Error> {
        let wave = self.step()?.wave;
        let missing = Error::NoSuchLane { lane, present: wave.present() };
        let thread = wave.dispatch_thread(lane).ok_or(missing)?;
        self.place.lane = lane;
        Ok(thread)
    }

    pub fn select_wave(&mut self, wave: u32) -> Result<Stop, Error> {
        self.step()?;
        self.enter(self.place.group, wave, self.place.lane)
    }

    pub fn select_group(&mut self, group: Group, progress: &Progress) -> Result<Stop, Error> {
        self.ensure_group(self.dispatch(), group, progress)?;
        let wave = self.recording.wave(group, self.place.wave).map_or(0, |wave| wave.number);
        self.enter(group, wave, self.place.lane)
    }

    pub fn select_thread(&mut self, thread: [u32; 3], progress: &Progress) -> Result<Stop, Error> {
        if self.recording.has_pixels() {
            return self.select_pixel([thread[0], thread[1]], Some(thread[2]), progress);
        }
        let (size, groups) =
            (self.recording.maps().group_size, self.recording.trace.dispatch.groups);
        let threads = [0, 1, 2].map(|axis| size[axis].saturating_mul(groups[axis]));
        let missing = Error::NoSuchThread { thread, threads };
        let group = Group::Workgroup([0, 1, 2].map(|axis| thread[axis] / size[axis]));
        if !group.is_within(groups) {
            return Err(missing);
        }
        self.ensure_group(self.dispatch(), group, progress)?;
        let waves = self.recording.wave(group, 0).into_iter().flat_map(WaveRef::siblings);
        let mut lanes = waves.flat_map(|wave| wave.present().lanes().map(move |lane| (wave, lane)));
        let found = lanes.find(|(wave, lane)| wave.dispatch_thread(*lane) == Some(thread));
        let (wave, lane) = found.map(|(wave, lane)| (wave.number, lane)).ok_or(missing)?;
        drop(lanes);
        self.enter(group, wave, lane)
    }

    pub(crate) fn enter(&mut self, group: Group, number: u32, lane: Lane) -> Result<Stop, Error> {
        let wave = self.recording.wave(group, number).ok_or_else(|| {
            let count = self.recording.wave(group, 0).map_or(0, |wave| wave.siblings().len());
            Error::NoSuchWave { wave: number, count }
        })?;
        let step = match self.here() {
            Some(here) if (group, number) == (self.place.group, self.place.wave) => Some(here),
            Some(here) if !self.fresh => here.meanwhile_in(wave),
            _ => wave.start(),
        };
        let (place, fresh) = (step.ok_or(Error::EmptyWave(number))?.place(lane), self.fresh);
        self.move_to(place);
        self.fresh = fresh;
        Ok(StopReason::Wave.into())
    }
}
