//! Shadows that are exact to the bit, so that a bit which is masked away or overwritten is defined again.
//!
//! Values in registers know their undefined bits, and keep them in groupshared memory and in variables
//! that are indexed at run time. In a buffer, or in aliased blocks, a scalar is undefined as a whole.

use rustc_hash::FxHashSet;
use spirv::Op;
use trace_format::{MemoryId, Scalar, Space};
use wavedbg_spirv::Id;

use super::integers::ones;
use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering};
use crate::alu::Alu;
use crate::ir::{Def, Pack, Unpack, Val};

/// Where scalars are stored with their shadows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    Memory(MemoryId),
    Rows(Id),
}

impl Lowering<'_> {
    /// The result `bits` of an operation on integers, with the shadow that its operands give it.
    pub(super) fn shadowed(
        &mut self,
        op: Op,
        (from, to): (Scalar, Scalar),
        operands: [Cell; 4],
        bits: Bits,
    ) -> Lowered<Cell> {
        let [a, b, c, d] = operands;
        let shadow = self.b.any_shadow(operands.map(|cell| cell.shadow));
        if shadow == Val::ZERO {
            return Ok(Cell::new(bits, shadow));
        }
        let width = if from == Scalar::Bool { 1 } else { from.bits() };
        let [open_a, open_b] = [a, b].map(|cell| self.undefined_bits(cell, width));
        // `controls` are the operands that say where bits go, which no bit survives being undefined.
        let (open, controls): (Bits, &[Cell]) = match op {
            Op::BitwiseAnd | Op::BitwiseOr | Op::LogicalAnd | Op::LogicalOr => {
                let is_and = matches!(op, Op::BitwiseAnd | Op::LogicalAnd);
                let rule = if is_and { Alu::UndefinedAnd } else { Alu::UndefinedOr };
                let half = |half: usize| {
                    self.b.track(rule, [open_a[half], a.bits()[half], open_b[half], b.bits()[half]])
                };
                ([0, 1].map(half), &[])
            }
            Op::BitwiseXor => (self.integer(Op::BitwiseOr, width, open_a, open_b)?, &[]),
            Op::Not => (open_a, &[]),
            Op::BitReverse | Op::UConvert | Op::SConvert => {
                (self.component(op, from, to, [open_a; 4])?, &[])
            }
            Op::ShiftLeftLogical
            | Op::ShiftRightLogical
            | Op::ShiftRightArithmetic
            | Op::BitFieldSExtract
            | Op::BitFieldUExtract => {
                let moved = [open_a, b.bits(), c.bits(), d.bits()];
                (self.component(op, from, to, moved)?, &operands[1..3])
            }
            Op::BitFieldInsert => (
                self.component(op, from, to, [open_a, open_b, c.bits(), d.bits()])?,
                &operands[2..],
            ),
            Op::IMul => {
                let shadows = [(a, b), (b, a)].map(|(own, other)| {
                    let any = self.b.alu(Alu::Or, other.bits());
                    self.b.track(Alu::UnlessTimesZero, [own.shadow, any, other.shadow])
                });
                return Ok(Cell::new(bits, self.b.any_shadow(shadows)));
            }
            Op::IEqual | Op::INotEqual if a.is_partial() || b.is_partial() => {
                // One defined bit that differs settles it.
                let open = self.integer(Op::BitwiseOr, width, open_a, open_b)?;
                let differ = self.integer(Op::BitwiseXor, width, a.bits(), b.bits())?;
                let sides =
                    [0, 1].map(|half| self.b.track(Alu::AndNot, [differ[half], open[half]]));
                let settled = self.b.track(Alu::Or, sides);
                return Ok(Cell::new(
                    bits,
                    self.b.track(Alu::Select, [settled, Val::ZERO, shadow]),
                ));
            }
            _ => return Ok(Cell::new(bits, shadow)),
        };
        let cell = self.partly_undefined(bits, open, shadow);
        let controls = self.b.any_shadow(controls.iter().map(|cell| cell.shadow));
        Ok(self.wholly_undefined(cell, controls))
    }

    /// The shadow to store with a scalar. A holder that gets undefined bits is noted, and the
    /// program will be lowered again, so that all its loads unpack them.
    pub(super) fn packed_shadow(&mut self, holder: Holder, cell: Cell) -> Val {
        let memories = self.plan.maps.memories.values();
        let keeps_bits = || match holder {
            Holder::Rows(_) => true,
            Holder::Memory(id) => {
                let own = &self.plan.maps.memories[id];
                let is_aliased =
                    own.aliases.is_some() || memories.iter().any(|other| other.aliases == Some(id));
                own.space == Space::Shared && !is_aliased
            }
        };
        if !cell.is_partial() || !keeps_bits() {
            return cell.shadow;
        }
        if !self.partial.contains(&holder) {
            self.unpacked_stores.push((holder, cell.partial));
            return cell.shadow;
        }
        let (shadow, bits) = (cell.shadow, cell.partial);
        self.b.emit([Def::Shadow], |[packed]| Pack { shadow, bits, packed })[0]
    }

    /// A scalar that was loaded with this shadow.
    pub(super) fn unpacked(&mut self, holder: Holder, value: Bits, packed: Val) -> Cell {
        if !self.partial.contains(&holder) {
            return Cell::new(value, packed);
        }
        let [shadow, low, high] = self.b.emit([Def::Shadow; 3], |[shadow, low, high]| Unpack {
            packed,
            shadow,
            bits: [low, high],
        });
        let high = if value[1] == Val::ZERO { Val::ZERO } else { high };
        Cell { partial: [low, high], ..Cell::new(value, shadow) }
    }

    /// Notes the holders that should have got packed shadows. A loop carries the undefined bits of each
    /// variable, so only at the end does it show that most of those are always 0.
    pub(super) fn find_partial_holders(&mut self) {
        if self.unpacked_stores.is_empty() {
            return;
        }
        let inputs = self.b.graph.move_inputs();
        let mut zeros = FxHashSet::from_iter([Val::ZERO]);
        for (holder, bits) in self.unpacked_stores.drain(..) {
            let (mut pending, mut seen) = (bits.to_vec(), FxHashSet::default());
            while let Some(val) = pending.pop().filter(|_| !self.partial.contains(&holder)) {
                match inputs.get(&val) {
                    _ if zeros.contains(&val) || !seen.insert(val) => {}
                    Some(from) => pending.extend(from),
                    None => drop(self.partial.insert(holder)),
                }
            }
            if !self.partial.contains(&holder) {
                zeros.extend(seen);
            }
        }
    }

    /// A mask of the undefined bits of a scalar.
    pub(super) fn undefined_bits(&mut self, cell: Cell, width: u32) -> Bits {
        let all = self.constant_bits(ones(width));
        [0, 1].map(|half| match all[half] {
            Val::ZERO => Val::ZERO,
            all => {
                let [own, other] = [cell.partial[half], cell.partial[1 - half]];
                self.b.track(Alu::UndefinedBits, [cell.shadow, own, other, all])
            }
        })
    }

    /// A scalar of which the bits in `open` are undefined, for the reason that `shadow` names.
    pub(super) fn partly_undefined(&mut self, bits: Bits, open: Bits, shadow: Val) -> Cell {
        let any = self.b.track(Alu::Or, open);
        Cell {
            partial: open,
            ..Cell::new(bits, self.b.track(Alu::Select, [any, shadow, Val::ZERO]))
        }
    }

    /// The same scalar, but with all its bits undefined where `shadow` is not 0.
    pub(super) fn wholly_undefined(&mut self, cell: Cell, shadow: Val) -> Cell {
        Cell {
            shadow: self.b.any_shadow([cell.shadow, shadow]),
            partial: cell.partial.map(|half| self.b.track(Alu::Select, [shadow, Val::ZERO, half])),
            ..cell
        }
    }

    /// The shadow of a search for the lowest or highest set bit of some words. The search is defined
    /// if it ends at one bit, whatever the undefined ones hold.
    pub(super) fn search_shadow(&mut self, find: Alu, words: &[Cell]) -> Val {
        let shadow = self.b.any_shadow(words.iter().map(|word| word.shadow));
        if !words.iter().any(|word| word.is_partial()) {
            return shadow;
        }
        let ends = [Alu::AndNot, Alu::Or].map(|fill| {
            let filled = |word: &Cell| {
                let [open, _] = self.undefined_bits(*word, 32);
                self.b.alu(fill, [word.low, open])
            };
            let words: Vec<Val> = words.iter().map(filled).collect();
            self.find_bit(find, &words)
        });
        let differ = self.b.alu(Alu::Ne, ends);
        self.b.track(Alu::Select, [differ, shadow, Val::ZERO])
    }

    /// The bits of a word that are set in `kept`.
    pub(super) fn masked(&mut self, word: Cell, kept: Val) -> Cell {
        let [open, _] = self.undefined_bits(word, 32);
        let [bits, open] = [word.low, open].map(|val| narrow(self.b.alu(Alu::And, [val, kept])));
        self.partly_undefined(bits, open, word.shadow)
    }
}
