//! Turns probes into events.

use trace_format::{ColumnSource, Group, GroupLog, LaneMask, Wave, WaveLog};

use super::Context;
use crate::draw::Batch;
use crate::ir::{Probe, Tracked};
use crate::job::Job;
use crate::sources::UNWRITTEN;

/// The most that one run records. Past either, a workgroup's log is marked as cut.
const MAX_EVENTS: usize = 4 << 20;
const MAX_BYTES: usize = 256 << 20;
/// The most waves of a group that a trace holds.
const MAX_WAVES: usize = 256;

#[derive(Default)]
pub struct Recorder {
    groups: Vec<GroupLog>,
    /// Whether the last of the groups is running, and has room.
    open: bool,
    /// How many of its waves ran in earlier batches.
    earlier: usize,
    time: u32,
    events: usize,
    bytes: usize,
}

impl Recorder {
    /// False if there is no room for the workgroup's events.
    pub fn begin(&mut self, job: &Job<'_>, group: Group, batch: Option<&Batch>) -> bool {
        let ((group, earlier), drawn) = (job.place(group, 0), job.drawing.zip(batch));
        let present = batch.map_or(job.everyone, |batch| batch.present);
        let thread = |slot| match drawn {
            _ if !present.contains(slot) => None,
            Some((drawing, batch)) => Some(drawing.thread(batch, slot)),
            None => Some(job.threads[slot]),
        };
        let wave = |(start, _)| Wave {
            threads: (start..start + job.wave_size).map(thread).collect(),
            log: WaveLog::default(),
            helpers: batch.map_or(LaneMask::EMPTY, |it| it.helpers.wave(start, job.wave_size)),
        };
        let waves = present.waves(job.wave_size).map(wave);
        let is_full = self.events >= MAX_EVENTS || self.bytes >= MAX_BYTES;
        (self.open, self.earlier) = (false, earlier as usize);
        match self.groups.last_mut() {
            Some(last) if last.cut && (is_full || last.group == group) => return false,
            Some(last) if last.group == group && earlier > 0 => {
                let waves: Vec<_> = waves.collect();
                last.cut = last.waves.len() + waves.len() > MAX_WAVES;
                last.waves.extend(waves.into_iter().filter(|_| !last.cut));
                self.open = !last.cut;
            }
            _ => {
                self.groups.push(GroupLog { group, waves: waves.collect(), cut: false });
                (self.open, self.time) = (true, 0);
            }
        }
        self.open
    }

    pub fn end(&mut self) {
        self.open = false;
    }

    pub fn finish(&mut self) -> Vec<GroupLog> {
        std::mem::take(&mut self.groups)
    }

    /// The number that a wave's next event will have, if it is being recorded.
    pub fn next_step(&self, wave: usize) -> Option<u32> {
        Some(self.groups.last().filter(|_| self.open)?.waves[self.earlier + wave].log.len() as u32)
    }

    pub fn record(&mut self, job: &Job<'_>, context: &Context, probe: &Probe) {
        let Some(group) = self.groups.last_mut().filter(|_| self.open) else { return };
        if self.events >= MAX_EVENTS || self.bytes >= MAX_BYTES {
            (group.cut, self.open) = (true, false);
            return;
        }
        self.time += 1;
        let teams = probe.tag.map(|tag| context.teams(job.wave_size, tag));
        let waves = teams.is_none().then(|| context.mask.waves(job.wave_size));
        for (start, lanes) in waves.into_iter().flatten().chain(teams.into_iter().flatten()) {
            let log = &mut group.waves[self.earlier + start / job.wave_size].log;
            let before = log.bytes();
            log.push(probe.site, lanes, self.time);
            let (slots, mut next) = (start..start + job.wave_size, 0);
            for matrix in &probe.matrices {
                for column in &probe.columns[next..matrix.first] {
                    push_column(log, context, column, slots.clone(), lanes);
                }
                next = matrix.first + matrix.elements.div_ceil(job.wave_size);
                let places = probe.columns[matrix.first..next]
                    .iter()
                    .flat_map(|own| slots.clone().map(move |slot| (own, slot)));
                for (column, slot) in places.take(matrix.elements) {
                    push_element(log, context, column, slot, lanes);
                }
            }
            for column in &probe.columns[next..] {
                push_column(log, context, column, slots.clone(), lanes);
            }
            self.events += 1;
            self.bytes += log.bytes().saturating_sub(before);
        }
    }
}

/// One element of a cooperative matrix, for all lanes. That of a lane which is off is not known.
fn push_element(log: &mut WaveLog, context: &Context, own: &Tracked, slot: usize, lanes: LaneMask) {
    let registers = &context.registers;
    if !context.mask.contains(slot) {
        return log.push_column(ColumnSource::NotRecorded, LaneMask::EMPTY);
    }
    let is_defined = registers.view(own.shadow).at(slot) < UNWRITTEN;
    let bits = ColumnSource::Uniform(registers.wide([own.low, own.high], slot));
    log.push_column(bits, if is_defined { LaneMask::EMPTY } else { lanes });
}

fn push_column(
    log: &mut WaveLog,
    context: &Context,
    column: &Tracked,
    slots: std::ops::Range<usize>,
    lanes: LaneMask,
) {
    let [low, high, shadow] =
        [column.low, column.high, column.shadow].map(|register| context.registers.view(register));
    let undefined = match shadow.uniform() {
        Some(..UNWRITTEN) => LaneMask::EMPTY,
        _ => lanes
            .lanes()
            .filter(|lane| shadow.at(slots.start + lane.index()) >= UNWRITTEN)
            .collect(),
    };
    match (low.varying(), high.uniform()) {
        (None, Some(high)) => {
            log.push_column(
                ColumnSource::Uniform(u64::from(high) << 32 | u64::from(low.at(0))),
                undefined,
            );
        }
        (Some(low), Some(0)) => log.push_column(ColumnSource::Narrow(&low[slots]), undefined),
        _ => {
            let [low, high] =
                [low, high].map(|half| slots.clone().map(|slot| half.at(slot)).collect::<Vec<_>>());
            log.push_column(ColumnSource::Wide(&low, &high), undefined);
        }
    }
}
