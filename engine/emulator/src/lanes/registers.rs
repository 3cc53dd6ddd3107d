//! The register file, and the kernels that compute in it.
//!
//! A register is *uniform* when all its lanes are equal. It then keeps one chunk, which every chunk
//! index reads, so that kernels need no second form. Only chunks with an active lane are computed;
//! the other lanes of a register hold leftovers.

use super::isa::{Level, for_x86};
use super::{CHUNK, Chunk, Isa, by_lane};
use crate::alu::{Alu, Lanewise, Visitor};
use crate::ir::Val;
use crate::mask::{Mask, Ones};

/// Where a register's lanes are. A whole register's lanes from `start` on are always within the file.
#[derive(Clone, Copy, Debug)]
struct Slot {
    start: u32,
    /// What to `and` a lane's index with: 0 if the register is uniform, else all ones.
    spread: u32,
}

#[derive(Debug)]
pub struct Registers {
    slots: Vec<Slot>,
    words: Vec<u32>,
    lanes: usize,
    /// A bit for each chunk of a register.
    chunks: u64,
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
        assert!(count <= (1 << 31) / lanes);
        let words = vec![0; count * lanes + CHUNK];
        let first = words.as_ptr().addr().wrapping_neg() % size_of::<Chunk>() / size_of::<u32>();
        let slot = |index| Slot { start: (first + index * lanes) as u32, spread: 0 };
        let chunks = u64::MAX >> (64 - lanes / CHUNK);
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

/// An operation with its registers, and the kernel for this CPU.
#[derive(Clone, Copy, Debug)]
pub struct AluStep {
    kernel: Kernel,
    result: Val,
    args: [Val; 4],
}

type Kernel = unsafe fn(&mut Registers, &AluStep, u64);

impl AluStep {
    pub fn new(isa: Isa, op: Alu, result: Val, given: &[Val]) -> Self {
        struct Choose(Isa);
        impl Visitor for Choose {
            type Output = Kernel;
            fn visit<Op: Lanewise>(self) -> Kernel {
                match self.0.0 {
                    Level::Portable => kernel::<Op>,
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx2 => kernel_avx2::<Op>,
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => kernel_avx512::<Op>,
                }
            }
        }
        let mut args = [Val::ZERO; 4];
        args[..given.len()].copy_from_slice(given);
        Self { kernel: op.visit(Choose(isa)), result, args }
    }

    /// Computes the chunks whose bits are set.
    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, chunks: u64) {
        // SAFETY: an `Isa` proved that the CPU has the kernel's features.
        unsafe { (self.kernel)(registers, self, chunks) }
    }
}

for_x86! {
    fn kernel_avx2, kernel_avx512 [Op: Lanewise] => (registers: &mut Registers, step: &AluStep, chunks: u64) {
        kernel::<Op>(registers, step, chunks)
    }
}

#[inline(always)]
fn kernel<Op: Lanewise>(registers: &mut Registers, step: &AluStep, chunks: u64) {
    let mut args = [Slot { start: 0, spread: 0 }; 4];
    let mut spread = 0;
    for (arg, register) in args.iter_mut().zip(step.args).take(Op::ARITY) {
        *arg = registers.slots[register.index()];
        spread |= arg.spread;
    }
    let out = &mut registers.slots[step.result.index()];
    out.spread = spread;
    let (out, words) = (out.start as usize, registers.words.as_mut_ptr());
    for chunk in Ones(if spread == 0 { 1 } else { chunks & registers.chunks }) {
        let offset = (chunk * CHUNK) as u32;
        // SAFETY: a slot has room for all the lanes of a register, and `offset` is the first lane of
        // one of its chunks.
        unsafe {
            let read = |slot: Slot| {
                words
                    .add(slot.start as usize)
                    .add((offset & slot.spread) as usize)
                    .cast::<Chunk>()
                    .read()
            };
            let [a, b, c, d] = [read(args[0]), read(args[1]), read(args[2]), read(args[3])];
            let result = by_lane(
                #[inline(always)]
                |at| Op::apply([a[at], b[at], c[at], d[at]]),
            );
            words.add(out + offset as usize).cast::<Chunk>().write(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_of_vector_instructions_gives_the_bits_of_the_scalar_operation() {
        let floats =
            [1.5f32, -2.5, 1e-40, 3e38, f32::INFINITY, f32::NAN, -0.0, 65520.0].map(f32::to_bits);
        let samples =
            [[0, 1, 7, 33, u32::MAX, i32::MAX as u32, 0xffc0_1234, 0x7c01], floats].concat();
        let arg = |operand: usize, lane: usize| {
            samples[(lane / (1 + operand % 2 * 15) + operand / 2 * 5) % 16]
        };
        let mut registers = Registers::new(5, 256);
        for operand in 0..4 {
            let lanes = registers.output(Val(operand as u32));
            lanes.iter_mut().enumerate().for_each(|(lane, out)| *out = arg(operand, lane));
        }
        for (isa, &op) in
            Isa::available().into_iter().flat_map(|isa| Alu::ALL.iter().map(move |op| (isa, op)))
        {
            AluStep::new(isa, op, Val(4), &[0, 1, 2, 3].map(Val)).run(&mut registers, u64::MAX);
            for lane in 0..256 {
                let args = [0, 1, 2, 3].map(|operand| arg(operand, lane));
                assert_eq!(
                    registers.view(Val(4)).at(lane),
                    op.apply(args),
                    "{op:?} of {args:x?} with {isa:?}"
                );
            }
        }
    }
}
