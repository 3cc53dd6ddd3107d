//! Writes bursts to a thread's log.

use rustc_hash::FxHashMap;
use spirv::{Op, Scope};
use trace_format::SiteId;

use super::values::Event;
use super::writer::Writer;
use super::{Burst, EventLayout};
use crate::Id;

/// A burst ends at the first event that takes it past this many words. The longest one sets the
/// spare rows of the buffer.
const MAX_WORDS: usize = 128;
/// Where a thread's count of cells stops, so that it never wraps.
const MAX_COUNT: u32 = 1 << 30;

/// The burst that events are being added to.
#[derive(Default)]
pub(super) struct OpenBurst {
    /// The values that it has taken apart.
    pub values: FxHashMap<Id, Event>,
    events: Vec<EventLayout>,
    words: Vec<Id>,
    /// The thread's count before it.
    count: Id,
    width: Id,
    /// The index of its latest cell, or of its first while none is stored.
    cell: Id,
    stored: usize,
}

impl Writer<'_> {
    /// Begins a burst, unless one is open.
    pub fn open_burst(&mut self) {
        if self.open.is_some() {
            return;
        }
        let (scope, vector) = (self.constant(Scope::Subgroup as u32), self.vector(self.uint, 4));
        let yes = self.declare(Op::ConstantTrue, self.bool, &[]);
        let ballot = self.value(Op::GroupNonUniformBallot, vector, &[scope, yes]);
        let mut words = vec![self.constant(self.bursts.len() as u32)];
        words
            .extend((0..self.settings.wave_size.div_ceil(32)).map(|at| self.component(ballot, at)));
        let log = self.log;
        let [count, start, capacity, width] = [log.count, log.start, log.capacity, log.width]
            .map(|variable| self.word(Op::Load, &[variable]));
        let row = self.min(count, capacity);
        let cell = self.multiply_add(row, width, start);
        self.open = Some(OpenBurst { words, count, width, cell, ..OpenBurst::default() });
    }

    /// Adds an event to the open burst. Each cell is stored once it is full, to free its registers.
    pub fn log_event(&mut self, site: SiteId, event: Event) {
        let mut open = self.open.take().expect("a probe opens its burst");
        let mut positions = event.words.into_iter().map(|word| {
            open.words.iter().position(|&known| known == word).unwrap_or_else(|| {
                open.words.push(word);
                open.words.len() - 1
            })
        });
        let column = |piece: super::Piece| {
            let mut own = positions.by_ref().take(piece.words());
            (piece, std::array::from_fn(|_| own.next().unwrap_or(0)))
        };
        let columns = event.pieces.into_iter().map(column).collect();
        open.events.push(EventLayout { site, columns });
        let (cells, is_full) = (open.words.len() / 4, open.words.len() > MAX_WORDS);
        self.store_cells(&mut open, cells);
        self.open = Some(open);
        if is_full {
            self.close_burst();
        }
    }

    pub fn close_burst(&mut self) {
        let Some(mut open) = self.open.take() else { return };
        let cells = open.words.len().div_ceil(4);
        self.store_cells(&mut open, cells);
        let [added, most] = [cells as u32, MAX_COUNT].map(|word| self.constant(word));
        let count = self.word(Op::IAdd, &[open.count, added]);
        let count = self.min(count, most);
        self.effect(Op::Store, &[self.log.count, count]);
        self.bursts.push(Burst { events: open.events, cells: cells as u32 });
    }

    /// Stores those of the first `cells` cells that are not stored yet.
    fn store_cells(&mut self, open: &mut OpenBurst, cells: usize) {
        for words in open.words.chunks(4).take(cells).skip(open.stored) {
            if open.stored > 0 {
                open.cell = self.word(Op::IAdd, &[open.cell, open.width]);
            }
            self.store_cell(open.cell, words);
            open.stored += 1;
        }
    }
}
