//! The log buffer on the host's side: how large it should be, and what each thread wrote to it.

use trace_format::Fragment;
use wavedbg_spirv::LogShape;

use crate::DeviceError;

/// The first try takes about this much, which most shaders fit.
const FIRST_BYTES: u64 = 32 << 20;
const FIRST_ROWS: std::ops::RangeInclusive<u32> = 64..=16384;

/// What a log buffer has to fit into.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// Of one workgroup.
    pub threads: u32,
    pub spare_rows: u32,
}

impl Room {
    pub fn buffer_bytes(self, shape: LogShape) -> u64 {
        shape.bytes(shape.capacity + self.spare_rows)
    }

    /// The capacity of a buffer of this size, for this many workgroups.
    fn capacity(self, bytes: u64, slots: u32) -> u32 {
        let empty = LogShape::new(0, slots, self.threads);
        let row = u64::from(empty.width) * LogShape::CELL_BYTES;
        (bytes.saturating_sub(self.buffer_bytes(empty)) / row) as u32
    }

    pub fn first_shape(self, chosen: u64) -> LogShape {
        let rows = u64::from(FIRST_ROWS.start() + self.spare_rows + 2);
        let most = self.bytes / (rows * u64::from(self.threads) * LogShape::CELL_BYTES);
        let slots = chosen.min(most).max(1) as u32;
        let wanted =
            self.capacity(FIRST_BYTES, slots).clamp(*FIRST_ROWS.start(), *FIRST_ROWS.end());
        LogShape::new(wanted.min(self.capacity(self.bytes, slots)), slots, self.threads)
    }

    /// A shape that holds more of what a run needed, if it needed more and there is one. Whole
    /// workgroups are left out before any is cut.
    pub fn larger_shape(self, logs: &Logs) -> Option<LogShape> {
        let needs = (0..logs.shape.slots).scan(0, |most, slot| {
            *most = logs.cells_needed(slot).max(*most);
            Some((slot + 1, *most))
        });
        let needs: Vec<_> = needs.collect();
        needs.last().filter(|(_, cells)| *cells > logs.shape.capacity)?;
        let fits = |(slots, cells): &&(u32, u32)| *cells <= self.capacity(self.bytes, *slots);
        let &(slots, cells) = needs.iter().take_while(fits).last().or(needs.first())?;
        // A shader that polls or takes locks needs more in one run than in another.
        let capacity = (cells + cells / 4).min(self.capacity(self.bytes, slots));
        Some(LogShape::new(capacity, slots, self.threads)).filter(|shape| *shape != logs.shape)
    }
}

/// The first rows of a log buffer.
pub struct Logs {
    bytes: Vec<u8>,
    pub shape: LogShape,
    pub threads: u32,
}

/// What a thread says of itself when it ends.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// What its events needed, whether or not they fit.
    pub cells: u32,
    pub wave: u32,
    pub lane: u32,
    pub wave_size: u32,
}

impl Logs {
    /// `bytes` hold the summaries and this many rows of the logs.
    pub fn new(
        bytes: Vec<u8>,
        shape: LogShape,
        threads: u32,
        rows: u32,
    ) -> Result<Self, DeviceError> {
        match bytes.len() as u64 == shape.bytes(rows) {
            true => Ok(Self { bytes, shape, threads }),
            false => Err(DeviceError::Garbled("a part of it is missing".to_owned())),
        }
    }

    /// A column is a thread's index, plus the threads of the slots before its own.
    pub fn summary(&self, column: u32) -> Summary {
        let [cells, wave, lane, wave_size] = [0, 1, 2, 3].map(|word| self.at(column, 0, word));
        Summary { cells, wave, lane, wave_size }
    }

    /// The pixel of a column of a fragment shader, and its wave size. None for a helper.
    pub fn fragment(&self, column: u32) -> Option<(Fragment, u32)> {
        let [place, triangle, size] = [1, 2, 3].map(|word| self.at(column, 0, word));
        (size > 0).then_some((Fragment { x: place & 0xffff, y: place >> 16, triangle }, size))
    }

    /// The slots that the waves of a fragment shader asked for.
    pub fn slots_taken(&self) -> u32 {
        self.bytes.as_chunks().0.get(3).map_or(0, |&word| u32::from_le_bytes(word))
    }

    /// A word of the burst that begins at this cell of a thread's log; zero behind the last row.
    #[inline]
    pub fn word(&self, column: u32, cell: u32, word: usize) -> u32 {
        self.at(column, 1 + cell as usize + word / 4, word % 4)
    }

    #[inline]
    fn at(&self, column: u32, row: usize, word: usize) -> u32 {
        let cell = (LogShape::FIRST_CELL + column) as usize + row * self.shape.width as usize;
        self.bytes.as_chunks().0.get(cell * 4 + word).map_or(0, |&word| u32::from_le_bytes(word))
    }

    fn cells_needed(&self, slot: u32) -> u32 {
        let columns = slot * self.threads..(slot + 1) * self.threads;
        columns.map(|column| self.summary(column).cells.min(1 << 30)).max().unwrap_or(0)
    }

    /// The rows that hold any event.
    pub fn rows_used(&self) -> u32 {
        let needed = (0..self.shape.slots).map(|slot| self.cells_needed(slot)).max();
        needed.unwrap_or(0).min(self.shape.capacity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Room = Room { bytes: 1 << 20, threads: 64, spare_rows: 2 };

    /// The shape that follows a run in which each workgroup's first thread needed this many cells.
    fn after(shape: LogShape, needs: &[u32]) -> Option<LogShape> {
        let mut bytes = vec![0; shape.bytes(0) as usize];
        for (slot, cells) in needs.iter().enumerate() {
            bytes[(8 + slot * 64) * 16..][..4].copy_from_slice(&cells.to_le_bytes());
        }
        let larger = ROOM.larger_shape(&Logs::new(bytes, shape, 64, 0).unwrap());
        assert!(larger.is_none_or(|shape| ROOM.buffer_bytes(shape) <= ROOM.bytes));
        larger
    }

    #[test]
    fn a_log_grows_then_loses_workgroups_and_is_cut_last() {
        let small = LogShape::new(10, 3, 64);
        assert_eq!(after(small, &[10, 3, 10]), None);
        assert_eq!(after(small, &[10, 100, 10]), Some(LogShape::new(125, 3, 64)));
        assert_eq!(after(small, &[40, 8, 5000]), Some(LogShape::new(50, 2, 64)));
        let whole = after(small, &[5000, 1, 1]).unwrap();
        assert_eq!((whole.slots, after(whole, &[5000])), (1, None));
        assert!(ROOM.buffer_bytes(ROOM.first_shape(u64::MAX)) <= ROOM.bytes);
    }
}
