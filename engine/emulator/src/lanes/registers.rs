//! The register file.
//!
//! A register is *uniform* when all its lanes are equal. It then keeps one block, which every
//! index reads, so that kernels need no second form. Only chunks with an active lane are computed;
//! the other lanes of a register hold leftovers.

use super::{CHUNK, Chunk, Isa};
use crate::ir::Val;
use crate::mask::{Mask, Ones};

/// The chunks that a kernel computes in one turn of its loop.
pub(super) const BLOCK: usize = 4;

/// Where a register's lanes are. A whole register's lanes from `start` on are always within the file.
#[derive(Clone, Copy, Debug)]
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
        let lanes = Self::room(lanes);
        assert!(count <= (1 << 31) / lanes);
        let words = vec![0; count * lanes + CHUNK];
        let first = words.as_ptr().addr().wrapping_neg() % size_of::<Chunk>() / size_of::<u32>();
        let slot = |index| Slot { start: (first + index * lanes) as u32, spread: 0 };
        Self { slots: (0..count).map(slot).collect(), words, lanes, chunks }
    }

    /// The words that a register with this many lanes takes.
    pub fn room(lanes: usize) -> usize {
        lanes.max(BLOCK * CHUNK)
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

    #[inline(always)]
    pub fn set_uniform(&mut self, register: Val, value: u32) {
        let slot = &mut self.slots[register.index()];
        slot.spread = 0;
        self.words[slot.start as usize..][..BLOCK * CHUNK].fill(value);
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

    /// Gives each lane of a mask its own lane of the register that lies its index past `first`.
    pub fn pick(&mut self, to: Val, first: Val, indices: Val, mask: &Mask) {
        let (slots, index) = (&self.slots[first.index()..], self.slots[indices.index()]);
        let start = self.slots[to.index()].start as usize;
        for (chunk, bits) in mask.chunks() {
            for slot in Ones(bits.into()).map(|at| chunk * CHUNK + at) {
                let from = slots[self.words[index.lane(slot)] as usize];
                self.words[start + slot] = self.words[from.lane(slot)];
            }
        }
        self.output(to);
    }

    /// The reverse of [`Self::pick`].
    pub fn put(&mut self, first: Val, indices: Val, from: Val, mask: &Mask) {
        let (index, from) = (self.slots[indices.index()], self.slots[from.index()]);
        for (chunk, bits) in mask.chunks() {
            for slot in Ones(bits.into()).map(|at| chunk * CHUNK + at) {
                let (to, value) =
                    (Val(first.0 + self.words[index.lane(slot)]), self.words[from.lane(slot)]);
                if self.uniform(to) != Some(value) {
                    self.lanes_mut(to)[slot] = value;
                }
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
