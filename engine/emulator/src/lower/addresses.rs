//! Device addresses. One is a number of 64 bits, and beside it stands its *home*: the buffer that it
//! was computed from. An access is judged by that buffer, even where it lands in another.
//!
//! A pointer that is stored to memory loses its home, and gets that of its bits when it is used again.

use spirv::{Decoration, Op};
use trace_format::TypeId;
use wavedbg_spirv::{Id, Instruction, PathStep};

use super::value::{Bits, Cell, Pointer, Root, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Def, Locate, Resolve, Val};

impl Lowering<'_> {
    /// The address that an access chain of any kind leads to.
    pub(super) fn address_chain(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let (base, mut ty) = (self.cell(inst.id(0))?, self.pointee_layout(inst.id(0))?);
        let (mut address, mut indices) = (base, inst.ids_from(1));
        if matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let base_type = self.module.type_of(inst.id(0));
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
                    self.moved(address, bytes)?
                }
                PathStep::Element { bytes, .. } => self.add_elements(address, index, bytes)?,
            };
        }
        Ok(Cell { home: self.home(base), ..address })
    }

    /// What a pointer points to, with the layout that a matrix has from the member that holds it.
    fn pointee_layout(&self, pointer: Id) -> Lowered<TypeId> {
        Ok(self.plan.path(pointer).ok_or(MISMATCH)?.ty)
    }

    fn moved(&mut self, address: Cell, bytes: Bits) -> Lowered<Cell> {
        if bytes == [Val::ZERO; 2] {
            return Ok(address);
        }
        Ok(Cell::new(self.integer(Op::IAdd, 64, address.bits(), bytes)?, address.shadow))
    }

    fn add_elements(&mut self, address: Cell, index: Id, stride: u32) -> Lowered<Cell> {
        let cell = self.cell(index)?;
        let bytes = match self.scalar_of(index)?.bits() {
            64 => {
                let stride = narrow(self.b.constant(stride));
                self.integer(Op::IMul, 64, cell.bits(), stride)?
            }
            width => {
                let count = self.sign_extend(cell.low, width);
                [Alu::Mul, Alu::SMulHigh].map(|half| self.b.with(half, count, stride))
            }
        };
        let sum = self.moved(address, bytes)?;
        Ok(Cell::new(sum.bits(), self.b.any_shadow([address.shadow, cell.shadow])))
    }

    /// The home that a number has, or else the buffer that it points into.
    fn home(&mut self, cell: Cell) -> Val {
        let is_small = cell.high == Val::ZERO && self.b.known(cell.low).is_some();
        if self.addressed.is_none() || is_small {
            return Val::ZERO;
        }
        let (address, known) = (cell.bits(), cell.home);
        self.b.emit([Def::Computed], |[home]| Locate { address, known, home })[0]
    }

    /// The home of a result of 64 bits. A sum has that of its one term that is an address, and the
    /// difference of two addresses has none.
    pub(super) fn home_of_result(&mut self, op: Op, a: Cell, b: Cell) -> Val {
        match op {
            Op::UConvert | Op::SConvert => a.home,
            Op::IAdd | Op::ISub => {
                let [first, second] = [a, b].map(|term| self.home(term));
                let alone = if op == Op::IAdd { second } else { Val::ZERO };
                let with_second = self.b.alu(Alu::Select, [first, Val::ZERO, alone]);
                self.b.alu(Alu::Select, [second, with_second, first])
            }
            _ => Val::ZERO,
        }
    }

    /// The place in a buffer that an address stands for.
    pub(super) fn resolve(&mut self, id: Id, cell: Cell) -> Lowered<Pointer> {
        let (memory, ty) = (self.addressed.ok_or(MISMATCH)?, self.pointee_layout(id)?);
        let alignment = self.plan.layouts.alignment(ty);
        let (address, home) = (cell.bits(), cell.home);
        let [element, offset] = self.b.emit([Def::Computed; 2], |[element, offset]| Resolve {
            alignment,
            address,
            home,
            element,
            offset,
        });
        Ok(Pointer {
            element,
            offset,
            shadow: cell.shadow,
            ..Pointer::new(Root::Memory(memory), ty)
        })
    }
}
