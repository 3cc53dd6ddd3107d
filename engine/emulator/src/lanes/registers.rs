//! The register file.
//!
//! A register is *uniform* when all its lanes are equal. It then keeps one chunk, which every
//! index reads, so that kernels need no second form. Only chunks with an active lane are computed;
//! the other lanes of a register hold leftovers.

use trace_format::LaneMask;

use super::{CHUNK, Chunk, Isa};
use crate::ir::Val;
use crate::mask::{Mask, Ones};

/// Up to this many rows, it pays to give each all its lanes before some are stored to.
const FEW_ROWS: u32 = 64;

/// Where a register's lanes are. A whole register's lanes from `start` on are always within the file.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Slot {
    pub start: u32,
    /// What to `and` a lane's index with: 0 if the register is uniform, else all ones.
    pub spread: u32,
}

impl Slot {
    #[inline(always)]
    fn lane(self, slot: usize) -> usize {
        self.start as usize + (slot & self.spread as usize)
    }
}

#[derive(Debug)]
pub struct Registers {
    pub(super) slots: Vec<Slot>,
    pub(super) words: Vec<u32>,
    lanes: usize,
    /// A bit for each chunk of a register.
    pub(super) chunks: u64,
}

/// A register, to read single lanes from.
#[derive(Clone, Copy)]
pub struct View<'a> {
    lanes: &'a [u32],
    spread: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn at(self, slot: usize) -> u32 {
        self.lanes[slot & self.spread]
    }

    #[inline(always)]
    pub fn chunk(self, chunk: usize) -> &'a Chunk {
        &self.lanes.as_chunks().0[chunk & self.spread]
    }

    #[inline(always)]
    pub fn uniform(self) -> Option<u32> {
        (self.spread == 0).then(|| self.lanes[0])
    }

    /// All its lanes, unless it is uniform.
    pub fn varying(self) -> Option<&'a [u32]> {
        (self.spread != 0).then_some(self.lanes)
    }
}

impl Registers {
    /// All start as 0. `lanes` is a multiple of [`CHUNK`] up to 1024, and the file has at most 2^31
    /// words.
    pub fn new(count: usize, lanes: usize) -> Self {
        assert!(lanes.is_multiple_of(CHUNK) && (CHUNK..=64 * CHUNK).contains(&lanes));
        let chunks = u64::MAX >> (64 - lanes / CHUNK);
        // With an odd number of chunks between them, the registers use all the sets of the CPU's cache.
        let pitch = if lanes > 4 * CHUNK { lanes | CHUNK } else { lanes };
        assert!(count <= (1 << 31) / pitch && count < 1 << 27);
        let words = vec![0; count * pitch + CHUNK];
        let first = words.as_ptr().addr().wrapping_neg() % size_of::<Chunk>() / size_of::<u32>();
        let slot = |index| Slot { start: (first + index * pitch) as u32, spread: 0 };
        Self { slots: (0..count).map(slot).collect(), words, lanes, chunks }
    }

    #[inline(always)]
    pub fn view(&self, register: Val) -> View<'_> {
        let Slot { start, spread } = self.slots[register.index()];
        View { lanes: &self.words[start as usize..][..self.lanes], spread: spread as usize }
    }

    #[inline(always)]
    pub fn uniform(&self, register: Val) -> Option<u32> {
        let Slot { start, spread } = self.slots[register.index()];
        (spread == 0).then(|| self.words[start as usize])
    }

    /// One lane of a scalar of 64 bits.
    #[inline(always)]
    pub fn wide(&self, [low, high]: [Val; 2], slot: usize) -> u64 {
        u64::from(self.view(high).at(slot)) << 32 | u64::from(self.view(low).at(slot))
    }

    /// One lane of a mask of four words.
    #[inline(always)]
    pub fn lane_mask(&self, [a, b, c, d]: [Val; 4], slot: usize) -> LaneMask {
        LaneMask(u128::from(self.wide([c, d], slot)) << 64 | u128::from(self.wide([a, b], slot)))
    }

    #[inline(always)]
    pub fn set_uniform(&mut self, register: Val, value: u32) {
        let slot = &mut self.slots[register.index()];
        slot.spread = 0;
        self.words[slot.start as usize..][..CHUNK].fill(value);
    }

    /// The lanes of a register, to overwrite: what they hold is not its value.
    #[inline(always)]
    pub fn output(&mut self, register: Val) -> &mut [u32] {
        let slot = &mut self.slots[register.index()];
        slot.spread = u32::MAX;
        &mut self.words[slot.start as usize..][..self.lanes]
    }

    /// The lanes of a register, to change some of them.
    #[inline(always)]
    pub fn lanes_mut(&mut self, register: Val) -> &mut [u32] {
        let uniform = self.uniform(register);
        let lanes = self.output(register);
        if let Some(value) = uniform {
            lanes.fill(value);
        }
        lanes
    }

    /// The chunks of one register to overwrite, and other registers to read meanwhile.
    #[inline(always)]
    pub fn split<const N: usize>(
        &mut self,
        output: Val,
        inputs: [Val; N],
    ) -> (&mut [Chunk], [View<'_>; N]) {
        let slot = &mut self.slots[output.index()];
        slot.spread = u32::MAX;
        let (before, rest) = self.words.split_at_mut(slot.start as usize);
        let (own, after) = rest.split_at_mut(self.lanes);
        let mut views = [View { lanes: &[], spread: 0 }; N];
        for (view, input) in views.iter_mut().zip(inputs) {
            let Slot { start, spread } = self.slots[input.index()];
            let lanes = match (start as usize).checked_sub(before.len() + self.lanes) {
                Some(start) => &after[start..],
                None => &before[start as usize..],
            };
            *view = View { lanes: &lanes[..self.lanes], spread: spread as usize };
        }
        (own.as_chunks_mut().0, views)
    }

    #[inline(always)]
    pub fn swap(&mut self, a: Val, b: Val) {
        self.slots.swap(a.index(), b.index());
    }

    /// Copies the lanes of a mask, and leaves leftovers in the others.
    #[inline(always)]
    pub fn copy(&mut self, to: Val, from: Val, mask: &Mask) {
        match self.uniform(from) {
            Some(value) => self.set_uniform(to, value),
            None if to == from => {}
            None => {
                let (out, [from]) = self.split(to, [from]);
                for chunk in Ones(mask.occupied()) {
                    out[chunk] = *from.chunk(chunk);
                }
            }
        }
    }

    /// Copies the lanes of a mask, and keeps the others.
    #[inline(always)]
    pub fn blend(&mut self, isa: Isa, to: Val, from: Val, mask: &Mask) {
        if to == from || self.uniform(from).is_some_and(|value| self.uniform(to) == Some(value)) {
            return;
        }
        self.lanes_mut(to);
        let (out, [from]) = self.split(to, [from]);
        for (chunk, bits) in mask.chunks() {
            out[chunk] = isa.blend(bits, from.chunk(chunk), &out[chunk]);
        }
    }

    /// Whether all these registers are 0 in every lane.
    #[inline(always)]
    pub fn are_zero(&self, first: Val, count: u32) -> bool {
        let slots = &self.slots[first.index()..][..count as usize];
        slots.iter().fold(0, |any, slot| any | slot.spread | self.words[slot.start as usize]) == 0
    }

    /// Gives each lane of a mask its own lane of the register that lies its index past `first`. The
    /// indices are below `count`.
    #[inline(always)]
    pub fn pick(&mut self, to: Val, (first, count): (Val, u32), indices: Val, mask: &Mask) {
        self.output(to);
        let (to, words) = (self.slots[to.index()], self.words.as_mut_ptr());
        // SAFETY: each register has each lane of a chunk of the file.
        self.each_row(first, count, indices, mask, |row, slot| unsafe {
            *words.add(to.start as usize + slot) = *words.add(row.lane(slot));
        });
    }

    /// The reverse of [`Self::pick`].
    #[inline(always)]
    pub fn put(&mut self, (first, count): (Val, u32), indices: Val, from: Val, mask: &Mask) {
        let (index, from) = (self.slots[indices.index()], self.slots[from.index()]);
        if count > FEW_ROWS {
            for slot in mask.slots() {
                let (to, value) =
                    (Val(first.0 + self.words[index.lane(slot)]), self.words[from.lane(slot)]);
                if self.uniform(to) != Some(value) {
                    self.lanes_mut(to)[slot] = value;
                }
            }
            return;
        }
        let spread = |all, slot: &Slot| all & slot.spread;
        if self.slots[first.index()..][..count as usize].iter().fold(u32::MAX, spread) == 0 {
            (first.0..first.0 + count).for_each(|row| _ = self.lanes_mut(Val(row)));
        }
        let words = self.words.as_mut_ptr();
        // SAFETY: as above.
        self.each_row(first, count, indices, mask, |row, slot| unsafe {
            *words.add(row.start as usize + slot) = *words.add(from.lane(slot));
        });
    }

    /// Visits each lane of a mask that the file has, with the register that its index names.
    #[inline(always)]
    fn each_row(
        &self,
        first: Val,
        count: u32,
        indices: Val,
        mask: &Mask,
        visit: impl Fn(Slot, usize),
    ) {
        let (rows, index) =
            (&self.slots[first.index()..][..count as usize], self.slots[indices.index()]);
        let words = self.words.as_ptr();
        for chunk in Ones(mask.occupied() & self.chunks) {
            let lane = |at: usize| {
                let slot = chunk * CHUNK + at;
                // SAFETY: the file has the chunk.
                visit(rows[unsafe { *words.add(index.lane(slot)) } as usize], slot);
            };
            match mask.chunk(chunk) {
                u16::MAX => (0..CHUNK).for_each(lane),
                bits => Ones(bits.into()).for_each(lane),
            }
        }
    }

    /// Takes over the registers from `first` on of another file of the same size, for the lanes of a mask.
    pub fn adopt(&mut self, isa: Isa, other: &Self, first: Val, mask: &Mask, others_matter: bool) {
        for register in (first.0..self.slots.len() as u32).map(Val) {
            let from = other.view(register);
            match from.uniform() {
                Some(value) if !others_matter || self.uniform(register) == Some(value) => {
                    self.set_uniform(register, value);
                }
                _ => {
                    let lanes = if others_matter {
                        self.lanes_mut(register)
                    } else {
                        self.output(register)
                    };
                    let out = lanes.as_chunks_mut().0;
                    for (chunk, bits) in mask.chunks() {
                        out[chunk] = isa.blend(bits, from.chunk(chunk), &out[chunk]);
                    }
                }
            }
        }
    }
}
