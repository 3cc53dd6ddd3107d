//! The memory that native code works in, besides the register file: lines of one vector each.

use rustc_hash::FxHashMap;

use crate::lanes::CHUNK;

/// The most views that one run loads from.
pub const MAX_SOURCES: usize = 16;

pub const LINE: i32 = size_of::<Line>() as i32;
const SOURCE_BYTES: i32 = 32;

/// Where the status of the vector unit is put, to look at it.
pub const STATUS: i32 = 0;
/// A vector in which each lane has the bit of its number.
pub const LANE_BITS: i32 = LINE;
/// For each part that is computed side by side, its first active lane, and with AVX2 its mask.
pub const FIRST_LANE: [i32; 2] = [2 * LINE, 3 * LINE];
pub const ACTIVE: [i32; 2] = [4 * LINE, 5 * LINE];
const SOURCES: i32 = 6 * LINE;
/// The lines for values that have no register.
const SPARE: std::ops::Range<i32> = SOURCES + 2 * MAX_SOURCES as i32 * SOURCE_BYTES..1536 * LINE;
/// The stages. Each has a line of indices, and four of words. The constants follow.
const STAGES: std::ops::Range<i32> = SPARE.end..2048 * LINE;
const STAGE_BYTES: i32 = 5 * LINE;

/// Each view has two entries: the even one for its bytes, and the next for their shadows.
pub fn source_start(entry: usize) -> i32 {
    SOURCES + entry as i32 * SOURCE_BYTES
}

pub fn source_len(entry: usize) -> i32 {
    source_start(entry) + 8
}

/// The bytes from its start to the end of its allocation.
pub fn source_room(entry: usize) -> i32 {
    source_start(entry) + 16
}

/// The offsets of the spare lines.
pub fn spare_lines() -> impl DoubleEndedIterator<Item = i32> {
    (SPARE.start / LINE..SPARE.end / LINE).map(|line| line * LINE)
}

/// The offsets of the stages.
pub fn stages() -> impl DoubleEndedIterator<Item = i32> {
    (0..(STAGES.end - STAGES.start) / STAGE_BYTES).map(|number| STAGES.start + number * STAGE_BYTES)
}

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Line([u64; CHUNK / 2]);

#[derive(Debug, Default)]
pub struct Frame {
    /// Empty until a run is called.
    lines: Vec<Line>,
    constants: FxHashMap<u64, i32>,
}

impl Frame {
    #[inline]
    pub fn prepare(&mut self) {
        if self.lines.is_empty() {
            self.lines.resize((STAGES.end / LINE) as usize, Line([0; CHUNK / 2]));
            let pair = |pair: usize| (1 | 2 << 32) << (2 * pair);
            self.lines[(LANE_BITS / LINE) as usize] = Line(std::array::from_fn(pair));
        }
    }

    /// The offset of a line that has these bits in each pair of lanes.
    pub fn constant(&mut self, bits: u64) -> i32 {
        *self.constants.entry(bits).or_insert_with(|| {
            self.lines.push(Line([bits; CHUNK / 2]));
            (self.lines.len() as i32 - 1) * LINE
        })
    }

    #[inline(always)]
    pub fn set_source(&mut self, entry: usize, start: *const u8, len: usize, room: usize) {
        let word = source_start(entry) as usize / 8;
        let fields = [start.expose_provenance(), len, room].map(|field| field as u64);
        self.lines[word / 8].0[word % 8..][..3].copy_from_slice(&fields);
    }

    pub fn as_mut_ptr(&mut self) -> *mut Line {
        self.lines.as_mut_ptr()
    }
}
