//! The events of one wave. Sites and masks are at hand; values are decoded when asked for.
//!
//! Values from a file stay compressed, so nothing has checked their shape: decoding stops quietly
//! where they make no sense, and a reader takes a missing column as not recorded.

use std::ops::Range;
use std::sync::Arc;

use crate::file::Packed;
use crate::{Lane, LaneMask, SiteId};

/// The most columns of one event. Further ones read as missing.
pub const MAX_COLUMNS: usize = 1 << 16;

/// A block ends at the first event that finds it this full.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCK_STEPS: usize = 1 << 16;

const NOT_RECORDED: u8 = 0;
const UNIFORM: u8 = 1;
const NARROW: u8 = 2;
const WIDE: u8 = 3;
const HAS_UNDEFINED: u8 = 0x80;

/// The events of one wave, in order. An event's position is its *step*.
#[derive(Clone, Debug, Default)]
pub struct WaveLog {
    pub(crate) sites: Vec<SiteId>,
    pub(crate) masks: Vec<LaneMask>,
    pub(crate) times: Vec<u32>,
    /// Where each event's values begin within its block.
    pub(crate) starts: Vec<u32>,
    /// The finished blocks, each with the step behind its last.
    blocks: Vec<(usize, Block)>,
    /// The values of the events behind the finished blocks.
    open: Vec<u8>,
}

/// The values of a run of events.
#[derive(Clone, Debug)]
pub(crate) enum Block {
    Plain(Arc<Vec<u8>>),
    Packed(Arc<Packed>),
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

impl WaveLog {
    /// Appends an event. Its columns follow through [`Self::push_column`]. `time` orders the events
    /// of a workgroup: it never falls within a wave, and at equal times the lower wave is first.
    /// On a device it is the number of workgroup barriers passed, and says nothing more.
    #[inline]
    pub fn push(&mut self, site: SiteId, mask: LaneMask, time: u32) {
        if self.open.len() >= BLOCK_BYTES || self.len() - self.first_open_step() >= BLOCK_STEPS {
            let values = std::mem::take(&mut self.open);
            self.end_block(Block::Plain(Arc::new(values)));
        }
        self.sites.push(site);
        self.masks.push(mask);
        self.times.push(time);
        self.starts.push(self.open.len() as u32);
    }

    /// Appends a column to the last event.
    pub fn push_column(&mut self, source: ColumnSource<'_>, undefined: LaneMask) {
        let mask = *self.masks.last().expect("a column follows its event");
        let flag = if undefined.is_empty() { 0 } else { HAS_UNDEFINED };
        let out = &mut self.open;
        match source {
            ColumnSource::NotRecorded => out.push(NOT_RECORDED | flag),
            ColumnSource::Uniform(bits) => {
                out.push(UNIFORM | flag);
                out.extend_from_slice(&bits.to_le_bytes());
            }
            ColumnSource::Narrow(low) => {
                out.push(NARROW | flag);
                let count = mask.count();
                if mask == LaneMask::first_lanes(count) {
                    out.extend(low[..count as usize].iter().flat_map(|bits| bits.to_le_bytes()));
                } else {
                    mask.lanes().for_each(|lane| out.extend(low[lane.index()].to_le_bytes()));
                }
            }
            ColumnSource::Wide(low, high) => {
                out.push(WIDE | flag);
                for lane in mask.lanes().map(Lane::index) {
                    out.extend((u64::from(high[lane]) << 32 | u64::from(low[lane])).to_le_bytes());
                }
            }
        }
        if flag != 0 {
            out.extend_from_slice(&undefined.0.to_le_bytes());
        }
    }

    /// The number of steps.
    #[inline]
    pub fn len(&self) -> usize {
        self.sites.len()
    }

    /// Whether there are no steps.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Roughly the bytes of memory that a recording holds.
    pub fn bytes(&self) -> usize {
        self.blocks.len() * BLOCK_BYTES + self.open.len() + self.len() * 28
    }

    /// The site of a step.
    #[inline]
    pub fn site(&self, step: usize) -> SiteId {
        self.sites[step]
    }

    /// The lanes that took a step.
    #[inline]
    pub fn mask(&self, step: usize) -> LaneMask {
        self.masks[step]
    }

    /// When a step happened; see [`Self::push`].
    #[inline]
    pub fn time(&self, step: usize) -> u32 {
        self.times[step]
    }

    /// The values of a step: the flattened scalars of its site's fields, in order.
    pub fn columns(&self, step: usize) -> Vec<Column> {
        self.some_columns(step, 0..MAX_COLUMNS)
    }

    /// A range of [`Self::columns`], without the cost of decoding the others.
    pub fn some_columns(&self, step: usize, wanted: Range<usize>) -> Vec<Column> {
        let mask = self.masks[step];
        self.with_values(step, |mut rest| {
            let encoded = std::iter::from_fn(|| Encoded::split_off(&mut rest, mask));
            let wanted = encoded.take(wanted.end.min(MAX_COLUMNS)).skip(wanted.start);
            wanted.map(|column| column.decode(mask)).collect()
        })
    }

    /// Decodes some columns of 32 bits, each into the active lanes of its slice, without allocating.
    /// Returns the lanes in which any is undefined. None unless all are recorded, and no wider.
    pub fn words(&self, step: usize, wanted: &mut [(usize, &mut [u32])]) -> Option<LaneMask> {
        let (mask, last) = (self.masks[step], wanted.iter().map(|it| it.0).max()?);
        self.with_values(step, |mut rest| {
            let mut undefined = LaneMask::EMPTY;
            for at in 0..last + 1 {
                let column = Encoded::split_off(&mut rest, mask).filter(|_| at < MAX_COLUMNS)?;
                for (_, words) in wanted.iter_mut().filter(|it| it.0 == at) {
                    column.decode_words(mask, words)?;
                    undefined |= column.undefined(mask);
                }
            }
            Some(undefined)
        })
    }

    fn with_values<T>(&self, step: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        let block = self.blocks.get(self.blocks.partition_point(|(end, _)| *end <= step));
        let held = block.map(|(_, block)| block.values());
        let values = held.as_deref().unwrap_or(&self.open);
        let is_last = step + 1 == block.map_or(self.len(), |(end, _)| *end);
        let end = if is_last { values.len() } else { self.starts[step + 1] as usize };
        read(values.get(self.starts[step] as usize..end).unwrap_or_default())
    }

    #[inline]
    fn first_open_step(&self) -> usize {
        self.blocks.last().map_or(0, |(end, _)| *end)
    }

    /// Gives the events behind the last block their values.
    pub(crate) fn end_block(&mut self, block: Block) {
        self.blocks.push((self.len(), block));
    }

    /// Every block with its steps, the unfinished one too.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (Range<usize>, Block)> {
        let open = (self.first_open_step() < self.len())
            .then(|| (self.len(), Block::Plain(Arc::new(self.open.clone()))));
        let blocks = self.blocks.iter().cloned().chain(open);
        blocks.scan(0, |start, (end, block)| Some((std::mem::replace(start, end)..end, block)))
    }
}

/// Two logs are equal when their events are, however those are stored.
impl PartialEq for WaveLog {
    fn eq(&self, other: &Self) -> bool {
        (&self.sites, &self.masks, &self.times) == (&other.sites, &other.masks, &other.times)
            && (0..self.len()).all(|step| self.columns(step) == other.columns(step))
    }
}

impl Block {
    fn values(&self) -> Arc<Vec<u8>> {
        match self {
            Self::Plain(values) => values.clone(),
            Self::Packed(packed) => packed.unpack_cached(),
        }
    }
}

/// A column whose extent is known.
struct Encoded<'a> {
    kind: u8,
    bits: &'a [u8],
    undefined: &'a [u8],
}

impl<'a> Encoded<'a> {
    fn split_off(rest: &mut &'a [u8], mask: LaneMask) -> Option<Self> {
        let tag = *rest.split_off_first()?;
        let kind = tag & !HAS_UNDEFINED;
        let size = match kind {
            NOT_RECORDED => 0,
            UNIFORM => 8,
            NARROW => 4 * mask.count() as usize,
            WIDE => 8 * mask.count() as usize,
            _ => return None,
        };
        let bits = rest.split_off(..size)?;
        let undefined = rest.split_off(..if tag == kind { 0 } else { 16 })?;
        Some(Self { kind, bits, undefined })
    }

    fn decode(&self, mask: LaneMask) -> Column {
        let recorded = self.kind != NOT_RECORDED;
        let mut bits = Vec::new();
        if recorded {
            bits.resize(mask.last().map_or(0, |lane| lane.index() + 1), 0);
            let (narrow, wide) = (self.bits.as_chunks().0, self.bits.as_chunks().0);
            for (position, lane) in mask.lanes().enumerate() {
                bits[lane.index()] = match self.kind {
                    NARROW => u32::from_le_bytes(narrow[position]).into(),
                    WIDE => u64::from_le_bytes(wide[position]),
                    _ => u64::from_le_bytes(wide[0]),
                };
            }
        }
        Column { bits, undefined: self.undefined(mask), recorded }
    }

    fn decode_words(&self, mask: LaneMask, words: &mut [u32]) -> Option<()> {
        let narrow = self.bits.as_chunks().0;
        let step = match self.kind {
            NARROW => 1,
            UNIFORM if narrow[1] == [0; 4] => 0,
            _ => return None,
        };
        let mut position = 0;
        for lane in mask.lanes() {
            *words.get_mut(lane.index())? = u32::from_le_bytes(narrow[position]);
            position += step;
        }
        Some(())
    }

    fn undefined(&self, mask: LaneMask) -> LaneMask {
        LaneMask(self.undefined.try_into().map_or(0, u128::from_le_bytes)) & mask
    }
}
