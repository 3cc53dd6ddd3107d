//! Turns probes into events.

use trace_format::{ColumnSource, GroupLog, LaneMask, SiteId, Wave, WaveLog};

use super::Context;
use crate::ir::Val;
use crate::job::Job;
use crate::sources::UNWRITTEN;

/// The most that one run records. Past either, a workgroup's log is marked as cut.
const MAX_EVENTS: usize = 4 << 20;
const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Recorder {
    groups: Vec<GroupLog>,
    /// Whether the last of the groups is running, and has room.
    open: bool,
    time: u32,
    events: usize,
    bytes: usize,
}

impl Recorder {
    /// False if there is no room for the workgroup's events.
    pub fn begin(&mut self, job: &Job<'_>, group: [u32; 3]) -> bool {
        let was_cut = self.groups.last().is_some_and(|log| log.cut);
        if !was_cut {
            let wave = |threads: &[u32]| Wave {
                threads: (0..job.wave_size).map(|lane| threads.get(lane).copied()).collect(),
                log: WaveLog::default(),
            };
            let waves = job.threads.chunks(job.wave_size).map(wave).collect();
            self.groups.push(GroupLog { group, waves, cut: false });
        }
        (self.open, self.time) = (!was_cut, 0);
        self.open
    }

    pub fn end(&mut self) {
        self.open = false;
    }

    pub fn finish(&mut self) -> Vec<GroupLog> {
        std::mem::take(&mut self.groups)
    }

    pub fn next_step(&self, wave: usize) -> Option<u32> {
        Some(self.groups.last().filter(|_| self.open)?.waves[wave].log.len() as u32)
    }

    pub fn record(&mut self, job: &Job<'_>, context: &Context, site: SiteId, columns: &[Val]) {
        let Some(group) = self.groups.last_mut().filter(|_| self.open) else { return };
        if self.events >= MAX_EVENTS || self.bytes >= MAX_BYTES {
            (group.cut, self.open) = (true, false);
            return;
        }
        self.time += 1;
        let (columns, tag) = columns.as_chunks();
        let teams = tag.first().map(|&tag| context.teams(job.wave_size, tag));
        let waves = teams.is_none().then(|| context.mask.waves(job.wave_size));
        for (start, lanes) in waves.into_iter().flatten().chain(teams.into_iter().flatten()) {
            let log = &mut group.waves[start / job.wave_size].log;
            let before = log.bytes();
            log.push(site, lanes, self.time);
            for column in columns {
                push_column(log, context, column, start..start + job.wave_size, lanes);
            }
            self.events += 1;
            self.bytes += log.bytes().saturating_sub(before);
        }
    }
}

fn push_column(
    log: &mut WaveLog,
    context: &Context,
    column: &[Val; 3],
    slots: std::ops::Range<usize>,
    lanes: LaneMask,
) {
    let [low, high, shadow] = column.map(|register| context.registers.view(register));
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
