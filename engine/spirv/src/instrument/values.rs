//! Values of every type, as the words of a log.

use spirv::{Capability, Op};
use trace_format::{Scalar, Type, TypeId};

use super::Piece;
use super::writer::Writer;
use crate::{Atomic, Id, Instruction, scalar_type};

/// The most scalars of one value that are recorded. Each costs instructions of its own.
const MAX_SCALARS: u64 = 1024;

/// An event, or a part of one.
#[derive(Clone, Default)]
pub(super) struct Event {
    pub words: Vec<Id>,
    pub pieces: Vec<Piece>,
}

impl Event {
    pub fn append(&mut self, other: Self) {
        self.words.extend(other.words);
        self.pieces.extend(other.pieces);
    }
}

impl Writer<'_> {
    /// The flattened scalars of a value. None if they are too many, or of a type that the device lacks.
    pub fn flatten(&mut self, value: Id, ty: Id) -> Option<Event> {
        let (types, whole) = (&self.plan.maps.types, self.plan.layouts.of(ty));
        let sharing = if types.holds_matrix(whole) { self.settings.wave_size } else { 1 };
        let most = (MAX_SCALARS * u64::from(sharing)).min(trace_format::MAX_COLUMNS as u64);
        (types.scalar_count(whole) <= most).then_some(())?;
        let mut leaves = Vec::new();
        self.find_leaves(ty, &mut vec![value.0], &mut leaves);
        leaves.iter().try_for_each(|(scalar, ..)| self.allow_arithmetic(*scalar))?;
        let mut event = Event::default();
        for (scalar, ty, path) in leaves {
            let leaf =
                if path.len() == 1 { value } else { self.raw(Op::CompositeExtract, ty, path) };
            event.append(match self.module.op_of(ty) {
                Op::TypeCooperativeMatrixKHR => self.matrix_words(leaf, ty)?,
                _ => self.scalar_words(leaf, ty, scalar),
            });
        }
        Some(event)
    }

    /// Each scalar or cooperative matrix with its type, and with the operands that extract it.
    fn find_leaves(&self, ty: Id, path: &mut Vec<u32>, leaves: &mut Vec<(Scalar, Id, Vec<u32>)>) {
        let (types, own) = (&self.plan.maps.types, self.plan.layouts.of(ty));
        let scalar = if let Type::Scalar(scalar) = types[own] { Some(scalar) } else { None };
        if let Some(scalar) = scalar.or(types.matrix(own).map(|shape| shape.scalar)) {
            return leaves.push((scalar, ty, path.clone()));
        }
        let has_scalars = self.plan.maps.types.scalar_count(self.plan.layouts.of(ty)) > 0;
        let Some(def) = self.module.def(ty).filter(|_| has_scalars) else { return };
        let len = match def.op {
            Op::TypeStruct => def.operands.len() as u32,
            Op::TypeArray => self.plan.constants.word(def.id(1)).unwrap_or(0),
            _ => def.word(1),
        };
        for index in 0..len {
            let part = def.id(if def.op == Op::TypeStruct { index as usize } else { 0 });
            // A type is declared behind its parts, unless the module is invalid.
            if self.module.position(part) < self.module.position(ty) {
                path.push(index);
                self.find_leaves(part, path, leaves);
                path.pop();
            }
        }
    }

    /// A module may hold a small type that it only loads and stores.
    pub fn allow_arithmetic(&mut self, scalar: Scalar) -> Option<()> {
        let needed = match scalar {
            Scalar::Float(16) => Capability::Float16,
            Scalar::Int(16) | Scalar::Uint(16) => Capability::Int16,
            Scalar::Int(8) | Scalar::Uint(8) => Capability::Int8,
            _ => return Some(()),
        };
        (self.settings.has)(needed).then_some(())?;
        if !self.capabilities.contains(&needed) {
            self.capabilities.push(needed);
        }
        Some(())
    }

    /// The type of an address's bits. Only a device that has it gets a module with addresses.
    pub fn long(&mut self) -> Id {
        if !self.capabilities.contains(&Capability::Int64) {
            self.capabilities.push(Capability::Int64);
        }
        self.declare(Op::TypeInt, Id::NONE, &[64, 0])
    }

    pub fn scalar_words(&mut self, value: Id, ty: Id, scalar: Scalar) -> Event {
        let word = match scalar {
            Scalar::Uint(32) => value,
            Scalar::Int(32) | Scalar::Float(32) => self.word(Op::Bitcast, &[value]),
            Scalar::Bool => {
                let [one, zero] = [1, 0].map(|word| self.constant(word));
                self.word(Op::Select, &[value, one, zero])
            }
            Scalar::Float(16) => {
                let pair = self.vector(ty, 2);
                let twice = self.value(Op::CompositeConstruct, pair, &[value, value]);
                self.word(Op::Bitcast, &[twice])
            }
            Scalar::Int(8 | 16) | Scalar::Uint(8 | 16) => self.word(Op::UConvert, &[value]),
            Scalar::Minifloat(kind) => {
                let float = self.declare(Op::TypeFloat, Id::NONE, &[32]);
                let wider = self.value(Op::FConvert, float, &[value]);
                let words = vec![self.word(Op::Bitcast, &[wider])];
                return Event { words, pieces: vec![Piece::Minifloat(kind)] };
            }
            Scalar::Address(_) => {
                let long = self.long();
                let bits = self.value(Op::ConvertPtrToU, long, &[value]);
                return self.scalar_words(bits, long, Scalar::Uint(64));
            }
            Scalar::Int(_) | Scalar::Uint(_) | Scalar::Float(_) => {
                let pair = self.vector(self.uint, 2);
                let halves = self.value(Op::Bitcast, pair, &[value]);
                let words = vec![self.component(halves, 0), self.component(halves, 1)];
                return Event { words, pieces: vec![Piece::Pair] };
            }
        };
        Event { words: vec![word], pieces: vec![Piece::Bits(scalar.bits())] }
    }

    /// A texel, as its buffer holds it in the format `held`.
    pub fn texel(&mut self, value: Id, held: TypeId) -> Option<Event> {
        let (types, ty) = (&self.plan.maps.types, self.module.type_of(value));
        let mut words = self.flatten(value, ty)?.words;
        let (channels, given) = (types.leaves(held), types.leaves(self.plan.layouts.of(ty)));
        let (from, to) = (given.first()?.scalar, channels.first()?.scalar);
        let piece = match (from, to) {
            _ if from.bits() == 64 && to.bits() == 64 => Piece::Pair,
            _ if from.bits() == to.bits() => Piece::Bits(to.bits()),
            (Scalar::Float(32), Scalar::Float(16)) => Piece::Half,
            (Scalar::Int(32) | Scalar::Uint(32), Scalar::Int(8 | 16) | Scalar::Uint(8 | 16)) => {
                Piece::Bits(to.bits())
            }
            _ => return None,
        };
        let known = channels.len().min(given.len());
        words.truncate(known * piece.words());
        let mut pieces = vec![piece; known];
        pieces.resize(channels.len(), Piece::Missing);
        Some(Event { words, pieces })
    }

    /// What an atomic left in memory, from what it found there. A second load could see more.
    pub fn stored(&mut self, inst: &Instruction) -> Option<Event> {
        let (atomic, old, ty) = (Atomic::decode(inst)?, inst.result, inst.ty);
        let given = atomic.value.unwrap_or(old);
        if matches!(inst.op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange) {
            return self.flatten(given, self.module.type_of(given));
        }
        let scalar = scalar_type(self.module, ty)?;
        let one = &[1, 0][..scalar.bits().div_ceil(32) as usize];
        let given = atomic.value.unwrap_or_else(|| self.declare(Op::Constant, ty, one));
        let mut replaced_if = |test, other| {
            let replaces = self.test(test, &[other, old]);
            self.value(Op::Select, ty, &[replaces, given, old])
        };
        let new = match inst.op {
            Op::AtomicSMin => replaced_if(Op::SLessThan, given),
            Op::AtomicUMin => replaced_if(Op::ULessThan, given),
            Op::AtomicFMinEXT => replaced_if(Op::FOrdLessThan, given),
            Op::AtomicSMax => replaced_if(Op::SGreaterThan, given),
            Op::AtomicUMax => replaced_if(Op::UGreaterThan, given),
            Op::AtomicFMaxEXT => replaced_if(Op::FOrdGreaterThan, given),
            Op::AtomicIAdd | Op::AtomicIIncrement => self.value(Op::IAdd, ty, &[old, given]),
            Op::AtomicISub | Op::AtomicIDecrement => self.value(Op::ISub, ty, &[old, given]),
            Op::AtomicFAddEXT => self.value(Op::FAdd, ty, &[old, given]),
            Op::AtomicAnd => self.value(Op::BitwiseAnd, ty, &[old, given]),
            Op::AtomicOr => self.value(Op::BitwiseOr, ty, &[old, given]),
            Op::AtomicXor => self.value(Op::BitwiseXor, ty, &[old, given]),
            _ => replaced_if(Op::IEqual, atomic.comparator?),
        };
        self.flatten(new, ty)
    }
}
