//! Pointers, loads, stores and atomics.

use spirv::{Decoration, MemoryAccess, MemorySemantics, Op};
use trace_format::{Language, MemoryId, OUT_OF_BOUNDS, Operator, Scalar, Space, Type};
use wavedbg_spirv::{Atomic, Id, Instruction, PathStep};

use super::value::{Cell, Pointer, Root, Value, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Access, AtomicOp, Check, Combiner, Def, Kind, Use, Val};
use crate::sources::{AccessKind, AccessSite, Cause, Origin};

/// The largest sum of constant indices that is kept out of the offset.
const MAX_DISPLACEMENT: u64 = 1 << 29;

/// An access to shared memory, as its probe sees it.
#[derive(Clone)]
pub struct Accessed {
    pub memory: MemoryId,
    pub pointer: Pointer,
    /// What was read there, or what is there now.
    pub contents: Vec<Cell>,
}

impl Lowering<'_> {
    pub(super) fn access_chain(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let base = self.pointer(inst.id(0))?;
        inst.ids_from(1).try_fold(base, |pointer, index| self.step_into(pointer, index))
    }

    /// An access chain that first treats its base as an element of an array.
    pub(super) fn element_chain(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let mut base = self.pointer(inst.id(0))?;
        let (index, cell) = (self.index(inst.id(1))?, self.cell(inst.id(1))?);
        let stride =
            self.module.decoration(self.module.type_of(inst.id(0)), Decoration::ArrayStride);
        let stride = match base.root {
            Root::Memory(_) => stride.unwrap_or(self.plan.maps.types.size(base.ty) as u32),
            _ => return Err(Refusal::Needs("a pointer to a thread's own variable".to_owned())),
        };
        // This index alone may be negative, at any width.
        let mut steps = index.low;
        if self.scalar_of(inst.id(1))?.bits() == 64 {
            let (sign, huge) =
                (self.b.with(Alu::Sar, cell.low, 31), self.b.constant(u32::MAX >> 1));
            let fits = self.b.alu(Alu::Eq, [cell.high, sign]);
            steps = self.b.alu(Alu::Select, [fits, cell.low, huge]);
        }
        let (most, start) = ((OUT_OF_BOUNDS - 1) / stride.max(1), self.full_offset(base));
        let from_lowest = self.b.with(Alu::Add, steps, most);
        let is_near = self.b.with(Alu::ULe, from_lowest, 2 * most);
        let is_inside = self.b.with(Alu::ULt, start, OUT_OF_BOUNDS);
        let is_exact = self.b.alu(Alu::And, [is_near, is_inside]);
        let bytes = self.b.with(Alu::Mul, steps, stride);
        let sum = self.b.alu(Alu::Add, [start, bytes]);
        let (moved, outside) =
            (self.b.with(Alu::UMin, sum, OUT_OF_BOUNDS), self.b.constant(OUT_OF_BOUNDS));
        (base.offset, base.displacement) =
            (self.b.alu(Alu::Select, [is_exact, moved, outside]), Val::ZERO);
        base.shadow = self.b.any_shadow([base.shadow, index.shadow]);
        inst.ids_from(2).try_fold(base, |pointer, index| self.step_into(pointer, index))
    }

    /// An index as 32 bits. Indices are signed, and one that does not fit is out of every bound.
    pub(super) fn index(&mut self, id: Id) -> Lowered<Cell> {
        let cell = self.cell(id)?;
        let low = match self.scalar_of(id)? {
            Scalar::Int(width @ (8 | 16)) => self.sign_extend(cell.low, width.into()),
            _ => {
                let huge = self.b.constant(u32::MAX >> 1);
                self.b.alu(Alu::Select, [cell.high, huge, cell.low])
            }
        };
        Ok(Cell::new(narrow(low), cell.shadow))
    }

    fn step_into(&mut self, mut pointer: Pointer, id: Id) -> Lowered<Pointer> {
        let index = self.index(id)?;
        pointer.shadow = self.b.any_shadow([pointer.shadow, index.shadow]);
        if let Root::Descriptors(memory) = pointer.root {
            return Ok(Pointer { root: Root::Memory(memory), element: index.low, ..pointer });
        }
        let (step, ty) =
            PathStep::into(&self.plan.layouts, pointer.ty, id, self.b.known(index.low))
                .ok_or(MISMATCH)?;
        let unit = |bytes, scalars| if let Root::Local(_) = pointer.root { scalars } else { bytes };
        pointer.ty = ty;
        Ok(match step {
            PathStep::Member { bytes, scalars } => {
                let one = self.b.constant(1);
                self.advance(pointer, one, unit(bytes, scalars), None)
            }
            PathStep::Element { bytes, scalars, len, .. } => {
                self.advance(pointer, index.low, unit(bytes, scalars), len)
            }
        })
    }

    pub(super) fn advance(
        &mut self,
        mut pointer: Pointer,
        index: Val,
        stride: u32,
        len: Option<u32>,
    ) -> Pointer {
        let len = len.unwrap_or(u32::MAX).min(OUT_OF_BOUNDS / stride.max(1));
        let fixed = self.b.known(index).filter(|&index| index < len).and_then(|index| {
            let sum = u64::from(index * stride) + u64::from(self.b.known(pointer.displacement)?);
            (sum < MAX_DISPLACEMENT).then_some(sum as u32)
        });
        match fixed {
            Some(sum) => pointer.displacement = self.b.constant(sum),
            None => {
                let (stride, len) = (self.b.constant(stride), self.b.constant(len));
                pointer.offset = self.b.alu(Alu::Index, [pointer.offset, index, stride, len]);
            }
        }
        pointer
    }

    /// The offset with the displacement added. One that is out of bounds stays so.
    pub(super) fn full_offset(&mut self, pointer: Pointer) -> Val {
        let sum = self.b.alu(Alu::Add, [pointer.offset, pointer.displacement]);
        self.b.alu(Alu::UMax, [sum, pointer.offset])
    }

    /// The offset and the constant displacement that an access needs.
    pub(super) fn settle(&mut self, pointer: Pointer) -> (Val, u32) {
        match self.b.known(pointer.displacement) {
            Some(displacement) => (pointer.offset, displacement),
            None => (self.full_offset(pointer), 0),
        }
    }

    pub(super) fn check_use(&mut self, what: Use, shadow: Val) {
        if self.target.options.checks && shadow != Val::ZERO {
            self.b.emit(Kind::Check(Check::Use(what), self.location), &[shadow], []);
        }
    }

    /// `operands` is the mask of the load's memory operands.
    pub(super) fn load(&mut self, pointer: Pointer, operands: u32) -> Lowered<Value> {
        self.check_use(Use::Address, pointer.shadow);
        let value = match pointer.root {
            Root::Local(slot) => self.load_local(slot, pointer)?,
            Root::Memory(memory) if self.plan.maps.types[pointer.ty] != Type::Opaque => {
                let visible = MemoryAccess::VOLATILE | MemoryAccess::MAKE_POINTER_VISIBLE;
                let polls = self.coherent.contains(&memory) || operands & visible.bits() != 0;
                Value::data(self.load_shared(memory, pointer, polls)?)
            }
            Root::Memory(_) | Root::Descriptors(_) if !self.is_texels(pointer) => {
                return Err(Refusal::Needs("a pointer or a handle in a buffer".to_owned()));
            }
            Root::Memory(_) | Root::Descriptors(_) => return Ok(Value::Pointer(pointer)),
        };
        Ok(value.map(|val, def| match def {
            Def::Shadow => self.b.any_shadow([val, pointer.shadow]),
            _ => val,
        }))
    }

    pub(super) fn store(&mut self, pointer: Pointer, value: Value) -> Lowered<()> {
        self.check_use(Use::Address, pointer.shadow);
        match (pointer.root, value) {
            (_, Value::Data(cells)) if cells.len() != self.count(pointer.ty)? => Err(MISMATCH),
            (Root::Local(slot), value) => self.store_local(slot, pointer, value),
            (Root::Memory(memory), Value::Data(cells)) => {
                let scalars = self.pieces(pointer)?;
                self.store_shared(memory, pointer, &scalars, cells.to_vec())
            }
            _ => Err(Refusal::Needs("a pointer or a handle in a buffer".to_owned())),
        }
    }

    /// The scalars that a pointer points to, with their offsets from it.
    fn pieces(&self, pointer: Pointer) -> Lowered<Vec<(Scalar, u32)>> {
        self.count(pointer.ty)?;
        let leaves = self.plan.maps.types.leaves(pointer.ty);
        Ok(leaves.into_iter().map(|leaf| (leaf.scalar, leaf.offset)).collect())
    }

    fn load_shared(
        &mut self,
        memory: MemoryId,
        pointer: Pointer,
        polls: bool,
    ) -> Lowered<Vec<Cell>> {
        let scalars = self.pieces(pointer)?;
        self.load_scalars(memory, pointer, &scalars, polls)
    }

    pub(super) fn load_scalars(
        &mut self,
        memory: MemoryId,
        pointer: Pointer,
        scalars: &[(Scalar, u32)],
        polls: bool,
    ) -> Lowered<Vec<Cell>> {
        let (offset, access) =
            self.access(memory, pointer, if polls { AccessKind::Poll } else { AccessKind::Read })?;
        let mut contents = Vec::new();
        for &(scalar, at) in scalars {
            let mut load = |at| {
                let kind = Kind::Load(piece(access, scalar, at));
                self.b.emit(kind, &[pointer.element, offset], [Def::Computed, Def::Shadow])
            };
            let [low, shadow] = load(at);
            let [high, high_shadow] =
                if scalar.bits() == 64 { load(at.saturating_add(4)) } else { [Val::ZERO; 2] };
            contents.push(Cell { low, high, shadow: self.b.any_shadow([shadow, high_shadow]) });
        }
        self.last_access = Some(Accessed { memory, pointer, contents: contents.clone() });
        Ok(contents)
    }

    pub(super) fn store_shared(
        &mut self,
        memory: MemoryId,
        pointer: Pointer,
        scalars: &[(Scalar, u32)],
        contents: Vec<Cell>,
    ) -> Lowered<()> {
        let (offset, access) = self.access(memory, pointer, AccessKind::Write)?;
        self.check_stored(memory, &contents);
        for (&(scalar, at), cell) in scalars.iter().zip(&contents) {
            let high = (scalar.bits() == 64).then_some((at.saturating_add(4), cell.high));
            for (at, half) in [(at, cell.low)].into_iter().chain(high) {
                let kind = Kind::Store(piece(access, scalar, at));
                self.b.emit(kind, &[pointer.element, offset, half, cell.shadow], []);
            }
        }
        self.last_access = Some(Accessed { memory, pointer, contents });
        Ok(())
    }

    /// Groupshared memory only passes a value on; a buffer is where it shows.
    fn check_stored(&mut self, memory: MemoryId, cells: &[Cell]) {
        if self.plan.maps.memories[memory].space != Space::Shared {
            let shadow = self.b.any_shadow(cells.iter().map(|cell| cell.shadow));
            self.check_use(Use::Store(memory), shadow);
        }
    }

    fn access(
        &mut self,
        memory: MemoryId,
        pointer: Pointer,
        kind: AccessKind,
    ) -> Lowered<(Val, Access)> {
        let (location, name) = (self.location, &self.plan.maps.memories[memory].name);
        let id = (self.sources.access_id(AccessSite { kind, location })).ok_or_else(|| {
            Refusal::Needs("more than 65,536 lines that access memory".to_owned())
        })?;
        let unwritten =
            self.sources.shadow(Origin { cause: Cause::Unwritten, name: name.clone(), location });
        let reads = matches!(kind, AccessKind::Read | AccessKind::Poll);
        let outside = if reads { self.outside_shadow(name) } else { 0 };
        let (offset, displacement) = self.settle(pointer);
        Ok((
            offset,
            Access { memory, displacement, bytes: 0, id, unwritten, outside, quiet: false },
        ))
    }

    /// The shadow of a read past the end of `name`, in the one language where that is harmless.
    pub(super) fn outside_shadow(&mut self, name: &str) -> u32 {
        if self.target.dispatch.language != Language::Wgsl {
            return 0;
        }
        let (name, location) = (name.to_owned(), self.location);
        self.sources.shadow(Origin { cause: Cause::OutOfBounds, name, location })
    }

    /// Returns the old contents.
    pub(super) fn atomic(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let (pointer, atomic) = (self.pointer(inst.id(0))?, Atomic::decode(inst).ok_or(MISMATCH)?);
        let Root::Memory(memory) = pointer.root else {
            return Err(Refusal::Invalid("its variable is not shared between threads"));
        };
        let (_, pointee) = self.module.pointee(self.module.type_of(inst.id(0))).ok_or(MISMATCH)?;
        let ty = self.plan.layouts.of(pointee);
        if self.count(ty)? > 1 {
            return Err(Refusal::Needs("a vector".to_owned()));
        }
        let scalar = self.scalar(ty)?;
        let one = Cell::defined(self.b.constant(1));
        let mut operand = atomic.value.map_or(Ok(one), |id| self.cell(id))?;
        let comparator = atomic.comparator.map_or(Ok(Cell::default()), |id| self.cell(id))?;
        if matches!(inst.op, Op::AtomicISub | Op::AtomicIDecrement) {
            let negated =
                self.integer(Op::ISub, scalar.bits(), narrow(Val::ZERO), operand.bits())?;
            operand = Cell::new(negated, operand.shadow);
        }
        operand.shadow = self.b.any_shadow([operand.shadow, comparator.shadow]);
        let op = atomic_op(inst.op, scalar);
        let kind =
            if op == AtomicOp::Load { AccessKind::AtomicRead } else { AccessKind::AtomicWrite };
        let (offset, access) = self.access(memory, pointer, kind)?;
        self.check_use(Use::Address, pointer.shadow);
        self.check_stored(memory, &[operand]);
        let orders = self.semantics(inst.id(2)).intersects(
            MemorySemantics::ACQUIRE
                | MemorySemantics::RELEASE
                | MemorySemantics::ACQUIRE_RELEASE
                | MemorySemantics::SEQUENTIALLY_CONSISTENT,
        );
        if orders {
            self.fence(false, false);
        }
        let Cell { low, high, shadow } = operand;
        let args = [pointer.element, offset, low, high, shadow, comparator.low, comparator.high];
        let defs = std::array::from_fn(|at| if at < 4 { Def::Computed } else { Def::Shadow });
        let kind = Kind::Atomic(Access { bytes: scalar.bytes(), ..access }, op);
        let [old_low, old_high, new_low, new_high, old_shadow, new_shadow] =
            self.b.emit(kind, &args, defs);
        if orders {
            self.fence(false, false);
        }
        let high = |half| if scalar.bits() == 64 { half } else { Val::ZERO };
        let contents = vec![Cell::new([new_low, high(new_high)], new_shadow)];
        self.last_access = Some(Accessed { memory, pointer, contents });
        Ok(Cell::new([old_low, high(old_high)], old_shadow))
    }

    pub(super) fn array_length(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let pointer = self.pointer(inst.id(0))?;
        let types = &self.plan.maps.types;
        let Type::Struct { members, .. } = &types[pointer.ty] else { return Err(MISMATCH) };
        let member = members.get(inst.word(1) as usize).ok_or(MISMATCH)?;
        let Type::Sequence { stride, .. } = types[member.ty] else { return Err(MISMATCH) };
        self.elements(pointer, member.offset, stride)
    }

    /// How many elements of this stride a buffer holds behind its first `start` bytes.
    pub(super) fn elements(&mut self, pointer: Pointer, start: u32, stride: u32) -> Lowered<Cell> {
        let Root::Memory(memory) = pointer.root else { return Err(MISMATCH) };
        let [size] = self.b.emit(Kind::Size(memory), &[pointer.element], [Def::Computed]);
        let size = self.b.with(Alu::UMax, size, start);
        let bytes = self.b.with(Alu::Sub, size, start);
        Ok(Cell::new(narrow(self.b.with(Alu::UDiv, bytes, stride)), pointer.shadow))
    }
}

/// The access to a scalar, or to one half of a scalar of 64 bits.
fn piece(access: Access, scalar: Scalar, offset: u32) -> Access {
    let displacement = access.displacement.saturating_add(offset);
    Access { displacement, bytes: scalar.bytes().min(4), ..access }
}

fn atomic_op(op: Op, scalar: Scalar) -> AtomicOp {
    let width = scalar.bits() as u8;
    let (operator, scalar) = match op {
        Op::AtomicLoad => return AtomicOp::Load,
        Op::AtomicStore | Op::AtomicExchange => return AtomicOp::Exchange,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            return AtomicOp::CompareExchange;
        }
        Op::AtomicSMin => (Operator::Min, Scalar::Int(width)),
        Op::AtomicSMax => (Operator::Max, Scalar::Int(width)),
        Op::AtomicUMin => (Operator::Min, Scalar::Uint(width)),
        Op::AtomicUMax => (Operator::Max, Scalar::Uint(width)),
        Op::AtomicFMinEXT => (Operator::Min, scalar),
        Op::AtomicFMaxEXT => (Operator::Max, scalar),
        Op::AtomicFAddEXT => (Operator::Add, scalar),
        Op::AtomicAnd => (Operator::And, Scalar::Uint(width)),
        Op::AtomicOr => (Operator::Or, Scalar::Uint(width)),
        Op::AtomicXor => (Operator::Xor, Scalar::Uint(width)),
        _ => (Operator::Add, Scalar::Uint(width)),
    };
    AtomicOp::Combine(Combiner { operator, scalar })
}
