//! Merges the logs of a wave's lanes into the wave's events.
//!
//! Each lane's log gives the order of its own events, and each ballot says which lanes shared one.
//! That leaves only the order between lanes that are apart, which a device does not tell. They are
//! laid out as the source nests: the lanes that are deepest in it go first, so one side of a branch
//! runs to its end, then the other, and only then what lies behind it.

use std::cmp::Reverse;

use half::f16;
use trace_format::{
    Addresses, Barrier, ColumnSource, Lane, LaneMask, Maps, ShaderStage, Site, SiteId, SiteKind,
    Wave, WaveLog,
};
use wavedbg_spirv::{Burst, Instrumented, MatrixLayout, Piece, Plan, UNKNOWN_MEMORY};

use crate::DeviceError;
use crate::draws::Part;
use crate::logs::Logs;
use crate::nesting::{Nesting, is_in};

/// The events of one workgroup.
pub struct Merged {
    pub waves: Vec<Wave>,
    pub cut: bool,
    /// False if a ballot named a lane that did not log the same event.
    pub is_consistent: bool,
}

/// What is needed to read the pieces that hold an address, or an element of a matrix.
#[derive(Default)]
pub struct Keys {
    pub addresses: Addresses,
    pub matrices: Vec<MatrixLayout>,
}

/// A burst as a lane logged it.
#[derive(Clone, Copy, PartialEq)]
struct Head {
    burst: usize,
    /// That of its first event.
    site: SiteId,
    mask: LaneMask,
}

/// How far one lane's log has been read.
#[derive(Clone, Copy, Default)]
struct Cursor {
    column: u32,
    cell: u32,
    /// The cells that it needed.
    end: u32,
    head: Option<Head>,
    /// The number of the wave's events up to its latest.
    latest: usize,
}

struct Merger<'a> {
    logs: &'a Logs,
    maps: &'a Maps,
    instrumented: &'a Instrumented,
    keys: &'a Keys,
    mask_words: usize,
    lanes: Vec<Cursor>,
    nesting: Nesting<'a>,
    /// For each burst, the number of the wave's events up to its latest run.
    last_runs: Vec<usize>,
    /// The lanes that have events left.
    live: LaneMask,
    /// The lanes that a mask may hold.
    present: LaneMask,
    /// Those that a ballot may name, though they log nothing.
    helpers: LaneMask,
    /// Whether a lane's next event did not fit the buffer.
    cut: bool,
    is_consistent: bool,
}

pub fn group(
    logs: &Logs,
    slot: u32,
    plan: &Plan,
    instrumented: &Instrumented,
    keys: &Keys,
    wave_size: u32,
) -> Result<Merged, DeviceError> {
    let part = |threads| Part { slot, threads, helpers: LaneMask::EMPTY };
    let parts = places(logs, slot, wave_size)?.into_iter().map(part).collect();
    waves(logs, parts, plan, instrumented, keys, wave_size)
}

pub fn waves(
    logs: &Logs,
    parts: Vec<Part>,
    plan: &Plan,
    instrumented: &Instrumented,
    keys: &Keys,
    wave_size: u32,
) -> Result<Merged, DeviceError> {
    let mut merged = Merged { waves: Vec::new(), cut: false, is_consistent: true };
    let has_pixels = plan.entry.stage() == Some(ShaderStage::Fragment);
    for Part { slot, threads, helpers } in parts {
        let filled = (0..).zip(&threads).filter_map(|(lane, thread)| thread.map(|_| Lane(lane)));
        let cursor = |(lane, thread): (u32, &Option<u32>)| {
            let column =
                slot * logs.threads + thread.map(|own| if has_pixels { lane } else { own })?;
            Some(Cursor { column, end: logs.summary(column).cells, ..Cursor::default() })
        };
        let mut merger = Merger {
            logs,
            maps: &plan.maps,
            instrumented,
            keys,
            mask_words: wave_size.div_ceil(32) as usize,
            lanes: (0..).zip(&threads).map(|thread| cursor(thread).unwrap_or_default()).collect(),
            nesting: Nesting::new(&plan.maps),
            last_runs: vec![0; instrumented.bursts.len()],
            live: LaneMask::first_lanes(wave_size),
            present: if has_pixels { filled.collect() } else { !LaneMask::EMPTY },
            helpers,
            cut: false,
            is_consistent: true,
        };
        merged.waves.push(Wave { log: merger.merge()?, threads, helpers });
        merged.cut |= merger.cut;
        merged.is_consistent &= merger.is_consistent;
    }
    Ok(merged)
}

/// The thread in each lane of each wave, as the threads themselves report it.
fn places(logs: &Logs, slot: u32, wave_size: u32) -> Result<Vec<Vec<Option<u32>>>, DeviceError> {
    let mut waves = std::collections::BTreeMap::new();
    for thread in 0..logs.threads {
        let summary = logs.summary(slot * logs.threads + thread);
        let lanes = waves.entry(summary.wave).or_insert_with(|| vec![None; wave_size as usize]);
        let fault = match (summary.wave_size, lanes.get_mut(summary.lane as usize)) {
            (0, _) => "never reached its end".to_owned(),
            (size, _) if size != wave_size => format!("ran in a wave of {size} lanes"),
            (_, Some(place @ None)) => {
                *place = Some(thread);
                continue;
            }
            _ => {
                format!("claims lane {} of wave {}, which is not free", summary.lane, summary.wave)
            }
        };
        return Err(DeviceError::Garbled(format!("thread {thread} {fault}")));
    }
    Ok(waves.into_values().collect())
}

impl Merger<'_> {
    fn merge(&mut self) -> Result<WaveLog, DeviceError> {
        let (mut log, mut barriers) = (WaveLog::default(), 0);
        self.read_heads(self.live)?;
        let mut ready = Vec::new();
        while !self.cut && !self.live.is_empty() {
            let Head { burst: number, mask: all, .. } = self.next_burst(&mut ready);
            let mask = all & !self.helpers;
            let burst = &self.instrumented.bursts[number];
            for event in &burst.events {
                let site = &self.maps.sites[event.site];
                log.push(
                    event.site,
                    if site.kind.leaves_helpers_out() { mask } else { all },
                    barriers,
                );
                self.push_columns(&mut log, &event.columns, mask);
                match site.kind {
                    SiteKind::Demote => self.helpers |= all,
                    SiteKind::Terminate => self.present &= !all,
                    _ => {}
                }
                self.nesting.pass(site, mask);
                barriers += u32::from(site.kind == SiteKind::Barrier(Barrier::Workgroup));
            }
            for lane in mask.lanes() {
                let cursor = &mut self.lanes[lane.index()];
                cursor.cell += burst.cells;
                cursor.latest = log.len();
            }
            self.last_runs[number] = log.len();
            self.read_heads(mask)?;
        }
        Ok(log)
    }

    fn read_heads(&mut self, lanes: LaneMask) -> Result<(), DeviceError> {
        let capacity = self.logs.shape.capacity;
        for lane in lanes.lanes() {
            let cursor = &mut self.lanes[lane.index()];
            cursor.head = None;
            if cursor.cell >= cursor.end.min(capacity) {
                self.live &= !LaneMask::single(lane);
                self.cut |= cursor.cell < cursor.end;
                continue;
            }
            let word = |word| self.logs.word(cursor.column, cursor.cell, word);
            let burst = word(0) as usize;
            let garbled = || DeviceError::Garbled(format!("it names probe {burst}"));
            let Burst { events, cells } =
                self.instrumented.bursts.get(burst).ok_or_else(garbled)?;
            self.cut |= cursor.cell + cells > capacity;
            let mask =
                (0..self.mask_words).fold(0, |all, at| all | u128::from(word(1 + at)) << (32 * at));
            cursor.head =
                Some(Head { burst, site: events[0].site, mask: LaneMask(mask) & self.present });
        }
        Ok(())
    }

    /// `ready` is room to work in.
    fn next_burst(&mut self, ready: &mut Vec<Head>) -> Head {
        ready.clear();
        let (mut unseen, mut first) = (self.live, None);
        while let Some(lane) = unseen.first() {
            let head = self.lanes[lane.index()].head.expect("a live lane has an event");
            let has_it = |other: &Lane| self.lanes[other.index()].head == Some(head);
            let sharing = (head.mask & self.live).lanes().filter(has_it).chain([lane]).collect();
            ready.extend((sharing == head.mask & !self.helpers).then_some(head));
            first = first.or(Some(Head { mask: sharing, ..head }));
            unseen &= !sharing;
        }
        if let [only] = ready[..] {
            return only;
        }
        let urgency = |head: &&Head| {
            let waits = ready.iter().any(|&other| self.has_overtaken(**head, other));
            let depth = self.nesting.depth(&self.maps.sites[head.site], head.mask);
            (depth, !waits, self.latest(head.mask), Reverse((head.site, head.mask.first())))
        };
        let best = ready.iter().max_by_key(urgency).copied();
        self.is_consistent &= best.is_some();
        best.or(first).expect("a lane is live")
    }

    /// The number of the wave's events up to the latest of any of these lanes.
    fn latest(&self, lanes: LaneMask) -> usize {
        lanes.lanes().map(|lane| self.lanes[lane.index()].latest).max().unwrap_or(0)
    }

    /// Whether `own` jumped over the code that `other` is at, or to the next turn of its loop. It
    /// need not wait for lanes that never come, but it is shown behind them. Lanes that merely ran
    /// the same code first, since the device did not rejoin them, go on.
    fn has_overtaken(&self, own: Head, other: Head) -> bool {
        let maps = self.maps;
        let [ours, theirs] = [own, other].map(|head| &maps.sites[head.site]);
        let is_next_turn = |turn: &Site, body: &Site| match turn.kind {
            SiteKind::Iteration(id) => is_in(maps, body, id),
            _ => false,
        };
        let is_behind =
            !is_next_turn(theirs, ours) && (is_next_turn(ours, theirs) || other.site < own.site);
        is_behind
            && maps.scopes[ours.scope].function == maps.scopes[theirs.scope].function
            && self.last_runs[other.burst] <= self.latest(other.mask)
    }

    /// Adds the matrix that the columns begin with, row by row, and returns the columns after it.
    fn push_matrix<'c>(
        &self,
        log: &mut WaveLog,
        layout: &MatrixLayout,
        columns: &'c [(Piece, [usize; 2])],
        mask: LaneMask,
    ) -> &'c [(Piece, [usize; 2])] {
        for holder in &layout.holders {
            let source = match holder.filter(|&(lane, _)| mask.contains(lane)) {
                Some((lane, own)) => {
                    let cursor = &self.lanes[lane.index()];
                    let word = self.logs.word(cursor.column, cursor.cell, columns[own].1[0]);
                    ColumnSource::Uniform(layout.bits(word).into())
                }
                None => ColumnSource::NotRecorded,
            };
            log.push_column(source, LaneMask::EMPTY);
        }
        &columns[layout.holders.len()..]
    }

    fn push_columns(&self, log: &mut WaveLog, columns: &[(Piece, [usize; 2])], mask: LaneMask) {
        let [mut low, mut high] = [[0; 128]; 2];
        let mut unknown = 0u32;
        let mut rest = columns;
        while let [(piece, words), after @ ..] = rest {
            let (piece, words) = (*piece, *words);
            if let Piece::OwnElement(table) = piece {
                rest = self.push_matrix(log, &self.keys.matrices[usize::from(table)], rest, mask);
                continue;
            }
            rest = after;
            for (half, word) in [&mut low, &mut high].into_iter().zip(words).take(piece.words()) {
                for lane in mask.lanes() {
                    let cursor = &self.lanes[lane.index()];
                    half[lane.index()] = self.logs.word(cursor.column, cursor.cell, word);
                }
            }
            if let Piece::BufferAt | Piece::OffsetAt = piece {
                for lane in mask.lanes().map(Lane::index) {
                    let place = self
                        .keys
                        .addresses
                        .resolve(u64::from(high[lane]) << 32 | u64::from(low[lane]));
                    low[lane] = place[usize::from(piece == Piece::OffsetAt)];
                }
            }
            let mut convert = |to: &dyn Fn(u32) -> Option<u32>| {
                mask.lanes()
                    .try_for_each(|lane| to(low[lane.index()]).map(|new| low[lane.index()] = new))
            };
            let is_known = match piece {
                Piece::Bits(bits @ ..32) => {
                    convert(&|word| Some(word & ((1 << bits) - 1))).is_some()
                }
                Piece::Half => convert(&exact_half).is_some(),
                Piece::Memory if convert(&|id| (id != UNKNOWN_MEMORY).then_some(id)).is_none() => {
                    unknown = 3;
                    false
                }
                Piece::Minifloat(kind) => {
                    convert(&|word| Some(kind.encode(f32::from_bits(word).into()))).is_some()
                }
                Piece::BufferAt | Piece::OffsetAt => true,
                Piece::Missing | Piece::OwnElement(_) | Piece::OthersElement => false,
                Piece::Fixed(_) | Piece::Bits(_) | Piece::Pair | Piece::Memory => true,
            };
            let first = low[mask.first().map_or(0, Lane::index)];
            let source = match piece {
                _ if !is_known || unknown > 0 => ColumnSource::NotRecorded,
                Piece::Fixed(word) => ColumnSource::Uniform(word.into()),
                Piece::Pair => ColumnSource::Wide(&low, &high),
                _ if mask.lanes().all(|lane| low[lane.index()] == first) => {
                    ColumnSource::Uniform(first.into())
                }
                _ => ColumnSource::Narrow(&low),
            };
            log.push_column(source, LaneMask::EMPTY);
            unknown = unknown.saturating_sub(1);
        }
    }
}

/// None if the float has to be rounded, since only the device knows which way it did.
fn exact_half(bits: u32) -> Option<u32> {
    let half = f16::from_f32(f32::from_bits(bits));
    (half.to_f32().to_bits() == bits).then_some(half.to_bits().into())
}

#[cfg(test)]
mod tests {
    use trace_format::Trace;
    use wavedbg_spirv::{Instrumenting, LogShape, instrument};

    use super::*;

    /// What the lanes of a wave wrote for these events, without the values.
    fn logs_of(log: &WaveLog, instrumented: &Instrumented, threads: u32) -> Logs {
        let shape = LogShape::new(64, 1, threads);
        let mut cells = vec![[0; 4]; (shape.bytes(shape.capacity) / LogShape::CELL_BYTES) as usize];
        for lane in 0..threads {
            let cell = |row: u32| (LogShape::FIRST_CELL + row * shape.width + lane) as usize;
            let mut count = 0;
            for step in (0..log.len()).filter(|&step| log.mask(step).0 >> lane & 1 == 1) {
                let mut bursts = (0..).zip(&instrumented.bursts);
                if let Some((number, burst)) =
                    bursts.find(|(_, burst)| burst.events[0].site == log.site(step))
                {
                    cells[cell(1 + count)] = [number, log.mask(step).0 as u32, 0, 0];
                    count += burst.cells;
                }
            }
            cells[cell(0)] = [count, 0, lane, 32];
        }
        let bytes = cells.into_iter().flatten().flat_map(u32::to_le_bytes).collect();
        Logs::new(bytes, shape, threads, shape.capacity).unwrap()
    }

    #[test]
    fn every_run_of_a_case_comes_before_the_code_behind_its_switch() {
        let root = env!("CARGO_MANIFEST_DIR");
        let path = format!("{root}/../../tests/traces/nvidia-return-in-case.wavetrace");
        let trace = Trace::open(path.as_ref()).unwrap();
        let (plan, record) = (Plan::new(&trace.dispatch).unwrap(), &trace.options.record);
        let how = Instrumenting {
            wave_size: 32,
            groups: [1; 3],
            record,
            has: &|_| true,
            rolls_all_loops: true,
            drawing: Default::default(),
        };
        let instrumented = instrument(&plan, how).unwrap();
        let logs = logs_of(&trace.execution.groups[0].waves[0].log, &instrumented, 4);

        let log = group(&logs, 0, &plan, &instrumented, &Keys::default(), 32)
            .unwrap()
            .waves
            .remove(0)
            .log;
        let site = |step: usize| &plan.maps.sites[log.site(step)];
        let ops = (0..log.len()).filter(|&step| matches!(site(step).kind, SiteKind::WaveOp { .. }));
        let order: Vec<_> =
            ops.map(|step| (site(step).location.unwrap().line, log.mask(step).0)).collect();
        assert_eq!(order, [(12, 0b0001), (16, 0b0010), (16, 0b0100), (19, 0b1001)]);
    }
}
