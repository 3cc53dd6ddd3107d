//! The kernels that compute in the register file, one for each operation and each kind of CPU.

use super::isa::{Level, for_x86};
use super::registers::Slot;
use super::{Chunk, Isa, Registers, by_lane};
use crate::alu::{Alu, Lanewise, Visitor};
use crate::ir::Val;
use crate::mask::Ones;

/// An operation with its registers, and the kernel for this CPU.
#[derive(Clone, Copy, Debug)]
pub struct AluStep {
    kernel: Kernel,
    /// None for a pair.
    pub(super) op: Option<Alu>,
    pub(super) result: Val,
    pub(super) args: [Val; 4],
}

type Kernel = unsafe fn(&mut Registers, &AluStep, u64);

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

/// Pairs are only for CPUs that get no machine code.
struct Portable;

impl Visitor for Portable {
    type Output = Kernel;

    fn visit<Op: Lanewise>(self) -> Kernel {
        kernel::<Op>
    }
}

impl AluStep {
    pub fn new(isa: Isa, op: Alu, result: Val, args: &[Val]) -> Self {
        Self { op: Some(op), ..Self::with(op.visit(Choose(isa)), result, args) }
    }

    pub fn pair(outer: Alu, inner: Alu, result: Val, args: &[Val]) -> Self {
        Self::with(outer.visit_pair(inner, Portable).expect("they pair"), result, args)
    }

    fn with(kernel: Kernel, result: Val, given: &[Val]) -> Self {
        let mut args = [Val::ZERO; 4];
        args[..given.len()].copy_from_slice(given);
        Self { kernel, op: None, result, args }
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
    let words = registers.words.as_mut_ptr();
    let first = |slot: Slot| words.wrapping_add(slot.start as usize).cast::<Chunk>();
    let out = first(*out);
    for chunk in Ones(if spread == 0 { 1 } else { chunks & registers.chunks }) {
        // SAFETY: a slot has room for all the chunks of a register, and the loop takes no others.
        unsafe {
            let read = |slot: Slot| first(slot).add(chunk & slot.spread as usize).read();
            let [a, b, c, d] = [read(args[0]), read(args[1]), read(args[2]), read(args[3])];
            out.add(chunk).write(by_lane(
                #[inline(always)]
                |at| Op::apply([a[at], b[at], c[at], d[at]]),
            ));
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
