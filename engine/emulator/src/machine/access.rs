//! Loads and stores. Each has a fast way for all lanes at once, and a way for one lane at a time that
//! handles everything: mixed descriptors, bad indices, narrow shadows and the watched byte.

use trace_format::{MemoryId, Order, Writer};

use super::{Context, Machine};
use crate::ir::{Access, Inst, Val};
use crate::lanes::{Isa, Registers, by_lane};
use crate::mask::Mask;
use crate::sources::UNWRITTEN;

impl Machine<'_> {
    pub(super) fn load(&mut self, context: &mut Context, inst: &Inst, access: &Access) {
        let storage = self.one_storage(context, inst, access);
        self.check_races(context, inst, access, storage);
        let done = storage.is_some_and(|storage| {
            self.job.isa.run(
                #[inline(always)]
                |isa| self.load_at_once(isa, context, inst, access, storage),
            )
        });
        if !done {
            self.load_by_lane(context, inst, access);
        }
    }

    pub(super) fn store(&mut self, context: &mut Context, inst: &Inst, access: &Access) {
        let storage = self.one_storage(context, inst, access);
        self.check_races(context, inst, access, storage);
        let plain =
            self.job.control.watch.is_none() && self.job.options.schedule.order == Order::Rising;
        let done = storage.filter(|_| plain).is_some_and(|storage| {
            self.job.isa.run(
                #[inline(always)]
                |isa| self.store_at_once(isa, context, inst, access, storage),
            )
        });
        if !done {
            self.store_by_lane(context, inst, access);
        }
    }

    pub(super) fn size(&mut self, context: &mut Context, inst: &Inst, memory: MemoryId) {
        let layout = &self.job.layout;
        let size = |element| {
            layout.storage(memory, element).map_or(0, |at| layout.storages[at].size as u32)
        };
        match context.registers.uniform(inst.args[0]) {
            Some(element) => context.registers.set_uniform(inst.results[0], size(element)),
            None => {
                let (out, [elements]) = context.registers.split(inst.results[0], [inst.args[0]]);
                context
                    .mask
                    .slots()
                    .for_each(|slot| out.as_flattened_mut()[slot] = size(elements.at(slot)));
            }
        }
    }

    /// The storage of an access, if it is the same for all lanes.
    #[inline(always)]
    pub(super) fn one_storage(
        &self,
        context: &Context,
        inst: &Inst,
        access: &Access,
    ) -> Option<usize> {
        self.job.layout.storage(access.memory, context.registers.uniform(inst.args[0])?)
    }

    /// The storage and the offset of one lane's access.
    pub fn address(
        &self,
        context: &Context,
        inst: &Inst,
        access: &Access,
        slot: usize,
    ) -> Option<(usize, usize)> {
        let [element, offset] = [0, 1].map(|at| context.registers.view(inst.args[at]).at(slot));
        Some((
            self.job.layout.storage(access.memory, element)?,
            offset as usize + access.displacement as usize,
        ))
    }

    /// The active lanes, in the order in which they write.
    pub(super) fn in_order<'m>(&self, mask: &'m Mask) -> impl Iterator<Item = usize> + use<'m> {
        let (mut slots, rising) = (mask.slots(), self.job.options.schedule.order == Order::Rising);
        std::iter::from_fn(move || if rising { slots.next() } else { slots.next_back() })
    }

    /// Notes a store, if it covers the watched byte.
    pub(super) fn note_writer(
        &mut self,
        access: &Access,
        (storage, offset): (usize, usize),
        slot: usize,
    ) {
        if let Some((buffer, byte)) = self.job.control.watch
            && buffer.0 as usize == storage
            && (offset..offset + access.bytes as usize).contains(&(byte as usize))
        {
            let location = self.job.sources.access(access.id).location;
            self.writer =
                Some(Writer { group: self.group, thread: self.job.threads[slot], location });
        }
    }

    #[inline(always)]
    fn load_at_once(
        &mut self,
        isa: Isa,
        context: &mut Context,
        inst: &Inst,
        access: &Access,
        storage: usize,
    ) -> bool {
        let (offset, value, shadow) = (inst.args[1], inst.results[0], inst.results[1]);
        let (skip, bytes) = (access.displacement as usize, access.bytes as usize);
        let Context { registers, mask, .. } = context;
        let area = &mut self.memory.areas[storage];
        if let Some(offset) = registers.uniform(offset) {
            let Some((bits, held)) = area.read(offset as usize + skip, bytes) else { return false };
            registers.set_uniform(value, bits as u32);
            registers.set_uniform(shadow, named(held, access));
            self.tracking |= held != 0;
            return true;
        }
        let (out, [offsets]) = registers.split(value, [offset]);
        if !area.bytes().skip(skip).gather(isa, bytes, offsets, mask, out) {
            return false;
        }
        if !area.tainted {
            self.set_defined(context, shadow);
            return true;
        }
        let (out, [offsets]) = registers.split(shadow, [offset]);
        if area.storage.shift != 2 || !area.shadows().skip(skip).gather(isa, 4, offsets, mask, out)
        {
            return false;
        }
        for (chunk, _) in mask.chunks() {
            out[chunk] = by_lane(|at| named(out[chunk][at], access));
        }
        self.tracking |= settle_shadow(isa, registers, shadow, mask);
        true
    }

    fn load_by_lane(&mut self, context: &mut Context, inst: &Inst, access: &Access) {
        let mut outside = Mask::EMPTY;
        context.scratch.clear();
        for slot in context.mask.slots() {
            let address = self.address(context, inst, access, slot);
            let held = address.and_then(|(storage, offset)| {
                self.memory.areas[storage].read(offset, access.bytes as usize)
            });
            if held.is_none() && access.outside == 0 {
                outside.insert(slot);
            }
            let (bits, shadow) = held.unwrap_or((0, access.outside));
            context.scratch.push(u64::from(named(shadow, access)) << 32 | bits);
        }
        self.report_outside(context, inst, access, &outside);
        context.spread_scratch(inst.results[0], inst.results[1]);
        self.tracking |=
            settle_shadow(self.job.isa, &mut context.registers, inst.results[1], &context.mask);
    }

    #[inline(always)]
    fn store_at_once(
        &mut self,
        isa: Isa,
        context: &Context,
        inst: &Inst,
        access: &Access,
        storage: usize,
    ) -> bool {
        let Context { registers, mask, .. } = context;
        let (offsets, values) = (registers.view(inst.args[1]), registers.view(inst.args[2]));
        let (skip, area) = (access.displacement as usize, &mut self.memory.areas[storage]);
        if !area.bytes().skip(skip).scatter(isa, access.bytes as usize, offsets, mask, values) {
            return false;
        }
        if !area.tainted && (!self.tracking || !any_set(isa, registers, inst.args[3], mask)) {
            return true;
        }
        area.storage.shift == 2
            && area.taint().skip(skip).scatter(isa, 4, offsets, mask, registers.view(inst.args[3]))
    }

    fn store_by_lane(&mut self, context: &Context, inst: &Inst, access: &Access) {
        let [values, shadows] = [2, 3].map(|at| context.registers.view(inst.args[at]));
        let mut outside = Mask::EMPTY;
        for slot in self.in_order(&context.mask) {
            let stored = self.address(context, inst, access, slot).filter(|&(storage, offset)| {
                self.memory.areas[storage].write(
                    offset,
                    access.bytes as usize,
                    values.at(slot).into(),
                    shadows.at(slot),
                )
            });
            match stored {
                Some(address) => self.note_writer(access, address, slot),
                None => outside.insert(slot),
            }
        }
        self.report_outside(context, inst, access, &outside);
    }
}

/// The first read of an unwritten value becomes its origin.
#[inline(always)]
pub fn named(shadow: u32, access: &Access) -> u32 {
    if shadow == UNWRITTEN { access.unwritten } else { shadow }
}

/// Whether any active lane of a register is not 0.
#[inline(always)]
pub fn any_set(isa: Isa, registers: &Registers, register: Val, mask: &Mask) -> bool {
    let view = registers.view(register);
    let mut any = view.uniform().unwrap_or(0) != 0;
    if view.uniform().is_none() {
        for (chunk, bits) in mask.chunks() {
            any |= isa.nonzero(view.chunk(chunk)) & bits != 0;
        }
    }
    any
}

/// Makes a shadow that is 0 in all active lanes uniform. True if it is not.
#[inline(always)]
pub fn settle_shadow(isa: Isa, registers: &mut Registers, shadow: Val, mask: &Mask) -> bool {
    let any = any_set(isa, registers, shadow, mask);
    if !any {
        registers.set_uniform(shadow, 0);
    }
    any
}
