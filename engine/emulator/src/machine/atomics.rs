//! Atomics, which the lanes carry out one after the other.

use std::sync::atomic::Ordering;

use trace_format::{Operator, Scalar};

use super::access::{any_set, named, settle_shadow};
use super::{Context, Machine};
use crate::ir::{Atomic, AtomicOp, Change, Combiner, Tracked};
use crate::lanes::CHUNK;
use crate::mask::{Mask, Ones};

impl Machine<'_> {
    pub(super) fn atomic(&mut self, context: &mut Context, atomic: &Atomic) {
        let shared = self.scene.shared;
        let precaution = shared.turnstile.precautions[atomic.access.memory];
        if precaution.waits {
            self.enter_turnstile();
        }
        let _alone = precaution.locks.then(|| shared.atomics.lock());
        if !self.combine_at_once(context, atomic) {
            self.atomic_by_lane(context, atomic);
        }
    }

    /// Waits until the earlier workgroups have done their ordered atomics, or the run is given up.
    pub(super) fn enter_turnstile(&mut self) {
        if !std::mem::replace(&mut self.has_turn, true) {
            let (turnstile, turn) = (&self.scene.shared.turnstile, self.scene.turn);
            self.waited +=
                turnstile.wait(turn, || self.scene.shared.abandoned.load(Ordering::Relaxed));
        }
    }

    /// Lets later workgroups do their ordered atomics.
    #[cold]
    pub(super) fn leave_turnstile(&mut self) {
        self.free_from = usize::MAX;
        self.scene.shared.turnstile.claim(self.number, self.scene.turn + self.members.len() as u64);
    }

    /// Counters and histograms: 32 bits in one view, all defined and within the bounds.
    fn combine_at_once(&mut self, context: &mut Context, atomic: &Atomic) -> bool {
        let &Atomic { ref access, op, address, operand, contents, .. } = atomic;
        let Context { registers, mask, scratch, .. } = context;
        let window = self.job.layout.one_window(registers, access, address);
        let (AtomicOp::Combine(combiner), Some(window), 4, true) =
            (op, window, access.bytes, self.stores_at_once())
        else {
            return false;
        };
        let (offsets, operands) = (registers.view(address.offset), registers.view(operand.low));
        let (room, area) =
            (window.after(access.displacement), &mut self.memory.areas[window.allocation]);
        let is_fit = self.job.isa.run(
            #[inline(always)]
            |isa| {
                !any_set(isa, registers, operand.shadow, mask)
                    && area.has_defined_words(isa, &room, offsets, mask)
            },
        );
        if !is_fit {
            return false;
        }
        let bytes = area.bytes().part(&room);
        scratch.clear();
        for (chunk, bits) in mask.chunks() {
            let (offsets, operands) = (offsets.chunk(chunk), operands.chunk(chunk));
            for at in Ones(bits.into()) {
                let offset = offsets[at % CHUNK] as usize;
                let old = bytes.read(offset, 4).unwrap_or(0);
                let new = combine(combiner, old, operands[at % CHUNK].into());
                bytes.write(offset, 4, new);
                if contents.is_some() {
                    scratch.push(new << 32 | old);
                }
            }
        }
        if let Some(Change { old, new }) = contents {
            context.spread_scratch([old.low, new.low]);
            for register in [old.high, new.high, old.shadow, new.shadow] {
                context.registers.set_uniform(register, 0);
            }
        }
        true
    }

    fn atomic_by_lane(&mut self, context: &mut Context, atomic: &Atomic) {
        let &Atomic { ref access, op, address, operand, comparator, contents } = atomic;
        let (mask, bytes) = (context.mask, access.bytes as usize);
        let mut outside = Mask::EMPTY;
        for slot in self.in_order(&mask) {
            let registers = &mut context.registers;
            let (value, shadow) = (
                registers.wide([operand.low, operand.high], slot),
                registers.view(operand.shadow).at(slot),
            );
            let at = self.job.layout.position(registers, access, address, slot);
            let (old, old_shadow) =
                at.map_or((0, 0), |at| self.memory.areas[at.allocation].read(at.offset, bytes));
            let old_shadow = named(self.partial.whole(old_shadow), access);
            let stored = match op {
                AtomicOp::Load => None,
                AtomicOp::Exchange => Some((value, shadow)),
                AtomicOp::CompareExchange => (old == registers.wide(comparator, slot))
                    .then(|| (value, old_shadow.max(shadow))),
                AtomicOp::Combine(combiner) => {
                    Some((combine(combiner, old, value), old_shadow.max(shadow)))
                }
            };
            match (at, stored) {
                (None, _) => outside.insert(slot),
                (Some(at), Some((bits, shadow))) => {
                    self.memory.areas[at.allocation].write(at.offset, bytes, bits, shadow);
                    self.note_writer(access, at, slot);
                }
                (Some(_), None) => {}
            }
            let mut give = |to: Tracked, (bits, shadow): (u64, u32)| {
                registers.output(to.low)[slot] = bits as u32;
                registers.output(to.high)[slot] = (bits >> 32) as u32;
                registers.output(to.shadow)[slot] = shadow;
            };
            if let Some(change) = contents {
                give(change.old, (old, old_shadow));
                give(change.new, stored.unwrap_or((old, old_shadow)));
            }
        }
        self.report_outside(context, atomic, &outside);
        for shadow in contents.iter().flat_map(|change| [change.old.shadow, change.new.shadow]) {
            self.tracking |= settle_shadow(self.job.isa, &mut context.registers, shadow, &mask);
        }
    }
}

#[inline(always)]
fn combine(combiner: Combiner, a: u64, b: u64) -> u64 {
    match (combiner.operator, combiner.scalar) {
        (Operator::Add, Scalar::Uint(32)) => (a as u32).wrapping_add(b as u32).into(),
        (Operator::Min, Scalar::Uint(_)) => a.min(b),
        (Operator::Max, Scalar::Uint(_)) => a.max(b),
        (Operator::Or, _) => a | b,
        _ => combiner.apply(a, b),
    }
}
