//! The events of one wave. Sites and masks are at hand; values are decoded when asked for.

use crate::{Lane, LaneMask, SiteId};

/// The events of one wave, in order. An event's position is its *step*.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WaveLog {
    sites: Vec<SiteId>,
    masks: Vec<LaneMask>,
    times: Vec<u32>,
    starts: Vec<u32>,
    values: Vec<u8>,
}

/// One scalar of an event, for every lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The bits by lane, up to the highest active one. Those of inactive lanes are zero.
    pub bits: Vec<u64>,
    /// The active lanes whose value is undefined.
    pub undefined: LaneMask,
    /// False where a device could not record the value, which leaves `bits` empty.
    pub recorded: bool,
}

/// One scalar of an event, as a recorder has it. Slices are indexed by lane.
#[derive(Clone, Copy, Debug)]
pub enum ColumnSource<'a> {
    /// The same bits in every lane.
    Uniform(u64),
    /// Up to 32 bits a lane.
    Narrow(&'a [u32]),
    /// The low and the high half of 64 bits a lane.
    Wide(&'a [u32], &'a [u32]),
    /// The back end could not record it.
    NotRecorded,
}

const NOT_RECORDED: u8 = 0;
const UNIFORM: u8 = 1;
const NARROW: u8 = 2;
const WIDE: u8 = 3;
const HAS_UNDEFINED: u8 = 0x80;

impl WaveLog {
    /// Appends an event. Its columns follow through [`Self::push_column`]. `time` orders the events
    /// of a workgroup: it never falls within a wave, and at equal times the lower wave is first.
    /// On a device it is the number of workgroup barriers passed, and says nothing more.
    pub fn push(&mut self, site: SiteId, mask: LaneMask, time: u32) {
        self.sites.push(site);
        self.masks.push(mask);
        self.times.push(time);
        self.starts.push(self.values.len() as u32);
    }

    /// Appends a column to the last event.
    pub fn push_column(&mut self, source: ColumnSource<'_>, undefined: LaneMask) {
        let mask = *self.masks.last().expect("a column follows its event");
        let flag = if undefined.is_empty() { 0 } else { HAS_UNDEFINED };
        let out = &mut self.values;
        match source {
            ColumnSource::NotRecorded => out.push(NOT_RECORDED | flag),
            ColumnSource::Uniform(bits) => {
                out.push(UNIFORM | flag);
                out.extend(bits.to_le_bytes());
            }
            ColumnSource::Narrow(low) => {
                out.push(NARROW | flag);
                mask.lanes().for_each(|lane| out.extend(low[lane.index()].to_le_bytes()));
            }
            ColumnSource::Wide(low, high) => {
                out.push(WIDE | flag);
                for lane in mask.lanes().map(Lane::index) {
                    out.extend((u64::from(high[lane]) << 32 | u64::from(low[lane])).to_le_bytes());
                }
            }
        }
        if flag != 0 {
            out.extend(undefined.0.to_le_bytes());
        }
    }

    /// The number of steps.
    pub fn len(&self) -> usize {
        self.sites.len()
    }

    /// Whether there are no steps.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Roughly the bytes of memory that the log holds.
    pub fn bytes(&self) -> usize {
        self.values.len() + self.len() * 28
    }

    /// The site of a step.
    pub fn site(&self, step: usize) -> SiteId {
        self.sites[step]
    }

    /// The lanes that took a step.
    pub fn mask(&self, step: usize) -> LaneMask {
        self.masks[step]
    }

    /// When a step happened; see [`Self::push`].
    pub fn time(&self, step: usize) -> u32 {
        self.times[step]
    }

    /// The values of a step: the flattened scalars of its site's fields, in order.
    pub fn columns(&self, step: usize) -> Vec<Column> {
        let end = self.starts.get(step + 1).map_or(self.values.len(), |&end| end as usize);
        let mut rest = &self.values[self.starts[step] as usize..end];
        let mask = self.masks[step];
        let take = |rest: &mut &[u8], count: usize| {
            let bytes = rest.split_off(..count).expect("the log wrote these bytes");
            bytes.iter().rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte))
        };
        let mut columns = Vec::new();
        while !rest.is_empty() {
            let tag = take(&mut rest, 1) as u8;
            let kind = tag & !HAS_UNDEFINED;
            let mut bits = Vec::new();
            if kind != NOT_RECORDED {
                bits.resize(mask.last().map_or(0, |lane| lane.index() + 1), 0);
                let uniform = (kind == UNIFORM).then(|| take(&mut rest, 8));
                for lane in mask.lanes() {
                    let size = if kind == WIDE { 8 } else { 4 };
                    bits[lane.index()] = uniform.unwrap_or_else(|| take(&mut rest, size)) as u64;
                }
            }
            let undefined = LaneMask(if tag == kind { 0 } else { take(&mut rest, 16) });
            columns.push(Column { bits, undefined, recorded: kind != NOT_RECORDED });
        }
        columns
    }
}
