//! Arithmetic on device addresses. They are numbers, and nothing is ever read or written through one.

use spirv::{Decoration, Op};
use wavedbg_spirv::{Id, Instruction, PathStep};

use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;

impl Lowering<'_> {
    /// The address that an access chain of any kind leads to.
    pub(super) fn address_chain(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let (mut address, base_type) = (self.cell(inst.id(0))?, self.module.type_of(inst.id(0)));
        let mut ty = self.plan.layouts.of(self.module.pointee(base_type).ok_or(MISMATCH)?.1);
        let mut indices = inst.ids_from(1);
        if matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let stride = self.module.decoration(base_type, Decoration::ArrayStride);
            let index = indices.next().ok_or(MISMATCH)?;
            address = self.add_elements(address, index, stride.ok_or(MISMATCH)?)?;
        }
        for index in indices {
            let constant = self.plan.constants.word(index);
            let step;
            (step, ty) = PathStep::into(&self.plan.layouts, ty, index, constant).ok_or(MISMATCH)?;
            address = match step {
                PathStep::Member { bytes, .. } => {
                    let bytes = narrow(self.b.constant(bytes));
                    Cell::new(self.integer(Op::IAdd, 64, address.bits(), bytes)?, address.shadow)
                }
                PathStep::Element { bytes, .. } => self.add_elements(address, index, bytes)?,
            };
        }
        Ok(address)
    }

    fn add_elements(&mut self, address: Cell, index: Id, stride: u32) -> Lowered<Cell> {
        let cell = self.cell(index)?;
        let count: Bits = match self.scalar_of(index)?.bits() {
            64 => cell.bits(),
            width => {
                let low = self.sign_extend(cell.low, width);
                [low, self.b.with(Alu::Sar, low, 31)]
            }
        };
        let stride = narrow(self.b.constant(stride));
        let bytes = self.integer(Op::IMul, 64, count, stride)?;
        let sum = self.integer(Op::IAdd, 64, address.bits(), bytes)?;
        Ok(Cell::new(sum, self.b.any_shadow([address.shadow, cell.shadow])))
    }
}
