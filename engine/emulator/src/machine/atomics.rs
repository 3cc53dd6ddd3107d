//! Atomics, which the lanes carry out one after the other.

use trace_format::{Operator, Order, Scalar};

use super::access::{any_set, named, settle_shadow};
use super::{Context, Machine};
use crate::ir::{Access, AtomicOp, Combiner, Inst};
use crate::lanes::CHUNK;
use crate::layout::StorageKind;
use crate::mask::{Mask, Ones};

impl Machine<'_> {
    pub(super) fn atomic(
        &mut self,
        context: &mut Context,
        inst: &Inst,
        access: &Access,
        op: AtomicOp,
    ) {
        let (job, shared) = (self.job, self.shared);
        let storage = self.one_storage(context, inst, access);
        let first = job.layout.storage(access.memory, 0);
        let on_buffer = first.is_some_and(|at| job.layout.storages[at].kind == StorageKind::Buffer);
        self.check_races(context, inst, access, storage);
        if let Some(races) = &mut self.races {
            races.order.atomic(
                &context.mask,
                on_buffer,
                op != AtomicOp::Load,
                !inst.results.is_empty(),
            );
        }
        let _alone = on_buffer.then(|| shared.atomics.lock());
        if !self.combine_at_once(context, inst, access, op) {
            self.atomic_by_lane(context, inst, access, op);
        }
    }

    /// Counters and histograms: 32 bits in one storage, all defined and within the bounds.
    fn combine_at_once(
        &mut self,
        context: &mut Context,
        inst: &Inst,
        access: &Access,
        op: AtomicOp,
    ) -> bool {
        let (AtomicOp::Combine(combiner), Some(storage)) =
            (op, self.one_storage(context, inst, access))
        else {
            return false;
        };
        let (job, skip) = (self.job, access.displacement as usize);
        let Context { registers, mask, scratch, .. } = context;
        let [offsets, operands] = [1, 2].map(|at| registers.view(inst.args[at]));
        let area = &mut self.memory.areas[storage];
        let plain = job.control.watch.is_none() && job.options.schedule.order == Order::Rising;
        let is_fit = job.isa.run(
            #[inline(always)]
            |isa| {
                !any_set(isa, registers, inst.args[4], mask)
                    && area.has_defined_words(isa, skip, offsets, mask)
            },
        );
        if !plain || access.bytes != 4 || !is_fit {
            return false;
        }
        let bytes = area.bytes().skip(skip);
        scratch.clear();
        for (chunk, bits) in mask.chunks() {
            let (offsets, operands) = (offsets.chunk(chunk), operands.chunk(chunk));
            for at in Ones(bits.into()) {
                let offset = offsets[at % CHUNK] as usize;
                let old = bytes.read(offset, 4).unwrap_or(0);
                let new = combine(combiner, old, operands[at % CHUNK].into());
                bytes.write(offset, 4, new);
                if !inst.results.is_empty() {
                    scratch.push(new << 32 | old);
                }
            }
        }
        if let [old, old_high, new, new_high, old_shadow, new_shadow] = inst.results[..] {
            context.spread_scratch(old, new);
            for register in [old_high, new_high, old_shadow, new_shadow] {
                context.registers.set_uniform(register, 0);
            }
        }
        true
    }

    fn atomic_by_lane(
        &mut self,
        context: &mut Context,
        inst: &Inst,
        access: &Access,
        op: AtomicOp,
    ) {
        let (mask, bytes) = (context.mask, access.bytes as usize);
        let mut outside = Mask::EMPTY;
        for slot in self.in_order(&mask) {
            let arg = |at: usize| context.registers.view(inst.args[at]).at(slot);
            let halves = |at| u64::from(arg(at + 1)) << 32 | u64::from(arg(at));
            let address = self.address(context, inst, access, slot);
            let held = address
                .and_then(|(storage, offset)| self.memory.areas[storage].read(offset, bytes));
            let (old, old_shadow) =
                held.map_or((0, 0), |(bits, shadow)| (bits, named(shadow, access)));
            let (new, new_shadow) = match op {
                AtomicOp::Load => (old, old_shadow),
                AtomicOp::Exchange => (halves(2), arg(4)),
                AtomicOp::CompareExchange if old == halves(5) => {
                    (halves(2), old_shadow.max(arg(4)))
                }
                AtomicOp::CompareExchange => (old, old_shadow),
                AtomicOp::Combine(combiner) => {
                    (combine(combiner, old, halves(2)), old_shadow.max(arg(4)))
                }
            };
            match address.filter(|_| held.is_some()) {
                Some(_) if op == AtomicOp::Load => {}
                Some((storage, offset)) => {
                    self.memory.areas[storage].write(offset, bytes, new, new_shadow);
                    if op != AtomicOp::CompareExchange || old == halves(5) {
                        self.note_writer(access, (storage, offset), slot);
                    }
                }
                None => outside.insert(slot),
            }
            let results = [
                old as u32,
                (old >> 32) as u32,
                new as u32,
                (new >> 32) as u32,
                old_shadow,
                new_shadow,
            ];
            for (&register, value) in inst.results.iter().zip(results) {
                context.registers.output(register)[slot] = value;
            }
        }
        self.report_outside(context, inst, access, &outside);
        for &shadow in inst.results.iter().skip(4) {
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
