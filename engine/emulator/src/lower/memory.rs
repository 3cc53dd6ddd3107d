//! Pointers, loads, stores and atomics.

use spirv::{Decoration, Op};
use trace_format::{Language, MemoryId, OUT_OF_BOUNDS, Operator, Scalar, Space, Type};
use wavedbg_spirv::{Atomic, Id, Instruction, PathStep};

use super::bitwise::Holder;
use super::value::{Cell, Pointer, Root, Value, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{
    self, Access, Address, AtomicOp, Change, Combiner, Def, Load, Size, Store, Tracked, Use, Used,
    Val,
};
use crate::memory_model::Semantics;
use crate::robustness::BufferOverrun;
use crate::sources::{AccessKind, Cause, Origin, memory_name};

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

    pub(super) fn step_into(&mut self, mut pointer: Pointer, id: Id) -> Lowered<Pointer> {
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
                let is_local = matches!(pointer.root, Root::Local(_));
                self.tally.local_indices += usize::from(is_local && self.ids.contains(id));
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
        if shadow != Val::ZERO {
            self.check(Used { what, location: self.location, shadow });
        }
    }

    pub(super) fn load(&mut self, pointer: Pointer) -> Lowered<Value> {
        self.check_use(Use::Address, pointer.shadow);
        let value = match pointer.root {
            Root::Local(slot) => self.load_local(slot, pointer)?,
            Root::Memory(memory) if self.plan.maps.types[pointer.ty] != Type::Opaque => {
                let scalars = self.pieces(pointer)?;
                Value::data(self.load_scalars(memory, pointer, &scalars)?)
            }
            Root::Memory(memory) | Root::Descriptors(memory)
                if !self.is_texels(pointer) && !self.is_opaque(memory) =>
            {
                return Err(Refusal::Needs("a pointer or a handle in a buffer".to_owned()));
            }
            Root::Memory(_) | Root::Descriptors(_) => return Ok(Value::Pointer(pointer)),
        };
        Ok(match value {
            _ if pointer.shadow == Val::ZERO => value,
            Value::Data(cells) => Value::data(
                cells.iter().map(|&cell| self.wholly_undefined(cell, pointer.shadow)).collect(),
            ),
            Value::Pointer(held) => Value::Pointer(Pointer {
                shadow: self.b.any_shadow([held.shadow, pointer.shadow]),
                ..held
            }),
            Value::Unset | Value::Ambiguous => value,
        })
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

    pub(super) fn load_scalars(
        &mut self,
        memory: MemoryId,
        pointer: Pointer,
        scalars: &[(Scalar, u32)],
    ) -> Lowered<Vec<Cell>> {
        let (address, access) = self.access(memory, pointer, AccessKind::Read)?;
        let mut contents = Vec::new();
        for &(scalar, at) in scalars {
            let mut load = |at| {
                let access = piece(access, scalar, at);
                self.b.emit([Def::Computed, Def::Shadow], |[value, shadow]| Load {
                    access,
                    address,
                    value,
                    shadow,
                })
            };
            let [low, shadow] = load(at);
            let [high, high_shadow] =
                if scalar.bits() == 64 { load(at.saturating_add(4)) } else { [Val::ZERO; 2] };
            let shadow = self.b.any_shadow([shadow, high_shadow]);
            contents.push(self.unpacked(Holder::Memory(memory), [low, high], shadow));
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
        let (address, access) = self.access(memory, pointer, AccessKind::Write)?;
        if !self.is_opaque(memory) && !self.is_sink(memory) {
            self.check_stored(memory, &contents);
        }
        for (&(scalar, at), cell) in scalars.iter().zip(&contents) {
            let shadow = self.packed_shadow(Holder::Memory(memory), *cell);
            let high = (scalar.bits() == 64).then_some((at.saturating_add(4), cell.high));
            for (at, half) in [(at, cell.low)].into_iter().chain(high) {
                let access = piece(access, scalar, at);
                self.b.push(Store { access, address, value: half, shadow });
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
    ) -> Lowered<(Address, Access)> {
        let (location, name) = (self.location, &memory_name(&self.plan.maps, memory));
        let site = self.access_site(memory, kind);
        self.tally.polls += usize::from(!matches!(site.kind, AccessKind::Read | AccessKind::Write));
        let id = self.sources.access_id(site).ok_or_else(|| {
            Refusal::Needs("more than 65,536 lines that access memory".to_owned())
        })?;
        let [unwritten, inherited] = [Cause::Unwritten, Cause::EarlierDispatch]
            .map(|cause| self.sources.shadow(Origin { cause, name: name.clone(), location }));
        let reads = matches!(kind, AccessKind::Read | AccessKind::Poll);
        let is_contained = self.target.key.robustness.buffers == BufferOverrun::Contained
            && matches!(self.plan.maps.memories[memory].space, trace_format::Space::Buffer { .. });
        let outside = match (reads, self.is_opaque(memory)) {
            (true, true) if self.is_robust_image(memory) => 0,
            (true, true) => self.harmless_shadow(name),
            (true, false) if is_contained => self.harmless_shadow(name),
            (true, false) => self.outside_shadow(name),
            (false, _) => 0,
        };
        let (offset, displacement) = self.settle(pointer);
        Ok((
            Address { element: pointer.element, offset },
            Access {
                memory,
                displacement,
                bytes: 0,
                id,
                unwritten,
                inherited,
                outside,
                quiet: self.is_sink(memory),
            },
        ))
    }

    /// Whether a memory takes the outputs of a draw's stage, in an order that the device keeps.
    fn is_sink(&self, memory: MemoryId) -> bool {
        self.plan.sinks.iter().any(|sink| sink.memory == memory)
    }

    /// Whether a read past its edge is defined to give zero.
    fn is_robust_image(&self, memory: MemoryId) -> bool {
        let (key, space) = (&self.target.key, self.plan.maps.memories[memory].space);
        let trace_format::Space::Buffer { set, binding, .. } = space else { return false };
        let own = key.formats.iter().filter(|(slot, _)| *slot == (set, binding));
        key.robustness.images && own.flat_map(|(_, all)| all).any(|format| format.image().is_some())
    }

    /// The shadow of a read past the end of `name`, in the languages where that is harmless.
    pub(super) fn outside_shadow(&mut self, name: &str) -> u32 {
        if matches!(self.target.key.language, Language::Wgsl | Language::Hlsl) {
            self.harmless_shadow(name)
        } else {
            0
        }
    }

    /// The shadow of a read past the end of `name` that is a finding only if its value is used.
    pub(super) fn harmless_shadow(&mut self, name: &str) -> u32 {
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
        let op = atomic_op(inst.op, scalar, self.must_flush(scalar.bits()));
        let kind =
            if op == AtomicOp::Load { AccessKind::AtomicRead } else { AccessKind::AtomicWrite };
        let (address, access) = self.access(memory, pointer, kind)?;
        self.check_use(Use::Address, pointer.shadow);
        self.check_stored(memory, &[operand]);
        let semantics = self.semantics(inst.id(1), inst.id(2));
        self.fence(Semantics { acquires: false, ..semantics });
        let mut tracked = || {
            let defs = [Def::Computed, Def::Computed, Def::Shadow];
            let [low, high, shadow] = defs.map(|def| self.b.graph.add_value(def));
            Tracked { low, high, shadow }
        };
        let (old, new) = (tracked(), tracked());
        self.b.push(ir::Atomic {
            access: Access { bytes: scalar.bytes(), ..access },
            op,
            address,
            operand: operand.tracked(),
            comparator: comparator.bits(),
            contents: Some(Change { old, new }),
        });
        self.fence(Semantics { releases: false, ..semantics });
        let cell = |Tracked { low, high, shadow }| {
            Cell::new([low, if scalar.bits() == 64 { high } else { Val::ZERO }], shadow)
        };
        self.last_access = Some(Accessed { memory, pointer, contents: vec![cell(new)] });
        if self.is_opaque(memory) {
            let shadow = self.past_edge(pointer, &memory_name(&self.plan.maps, memory));
            return Ok(self.wholly_undefined(cell(old), shadow));
        }
        Ok(cell(old))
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
        let [size] = self.b.emit([Def::Computed], |[bytes]| Size {
            memory,
            element: pointer.element,
            bytes,
        });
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

fn atomic_op(op: Op, scalar: Scalar, flushes: bool) -> AtomicOp {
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
    AtomicOp::Combine(Combiner { operator, scalar, flushes })
}
