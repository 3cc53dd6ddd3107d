//! Loads and stores. Each has a fast way for all lanes at once, and a way for one lane at a time that
//! handles everything: mixed descriptors, bad indices, scalars of several granules and the watched byte.

use trace_format::{Order, Writer};

use super::{Context, Machine};
use crate::ir::{Access, Load, Size, Store, Val};
use crate::lanes::{Isa, Registers, by_lane};
use crate::layout::{Position, Window};
use crate::mask::Mask;
use crate::sources::{INHERITED, UNWRITTEN};

impl Machine<'_> {
    pub(super) fn load(&mut self, context: &mut Context, load: &Load) {
        let window = self.job.layout.one_window(&context.registers, &load.access, load.address);
        let done = window.is_some_and(|window| {
            self.job.isa.run(
                #[inline(always)]
                |isa| self.load_at_once(isa, context, load, window),
            )
        });
        if !done {
            self.load_by_lane(context, load);
        }
    }

    pub(super) fn store(&mut self, context: &mut Context, store: &Store) {
        let window = self.job.layout.one_window(&context.registers, &store.access, store.address);
        let done = window.filter(|_| self.stores_at_once()).is_some_and(|window| {
            self.job.isa.run(
                #[inline(always)]
                |isa| self.store_at_once(isa, context, store, window),
            )
        });
        if !done {
            self.store_by_lane(context, store);
        }
    }

    pub(super) fn size(&mut self, context: &mut Context, &Size { memory, element, bytes }: &Size) {
        let size = |element| self.job.layout.window(memory, element).map_or(0, |window| window.len);
        match context.registers.uniform(element) {
            Some(element) => context.registers.set_uniform(bytes, size(element)),
            None => {
                let (out, [elements]) = context.registers.split(bytes, [element]);
                for slot in context.mask.slots() {
                    out.as_flattened_mut()[slot] = size(elements.at(slot));
                }
            }
        }
    }

    /// Whether no byte is watched, and the lanes write in the order of a vector's.
    #[inline(always)]
    pub(super) fn stores_at_once(&self) -> bool {
        self.job.control.watch.is_none() && self.job.options.schedule.order == Order::Rising
    }

    /// The active lanes, in the order in which they write.
    pub(super) fn in_order<'m>(&self, mask: &'m Mask) -> impl Iterator<Item = usize> + use<'m> {
        let (mut slots, rising) = (mask.slots(), self.job.options.schedule.order == Order::Rising);
        std::iter::from_fn(move || if rising { slots.next() } else { slots.next_back() })
    }

    /// Notes a store, if it covers the watched byte.
    pub(super) fn note_writer(&mut self, access: &Access, at: Position, slot: usize) {
        if let Some((buffer, byte)) = self.job.control.watch
            && buffer.0 as usize == at.allocation
            && (at.offset..at.offset + access.bytes as usize).contains(&(byte as usize))
        {
            let (group, location) = (self.scene.group, self.job.sources.access(access.id).location);
            let (thread, (group, _)) = (self.job.thread(group, slot), self.job.place(group, 0));
            self.writer = Some(Writer { group, thread, location });
        }
    }

    #[inline(always)]
    fn load_at_once(
        &mut self,
        isa: Isa,
        context: &mut Context,
        load: &Load,
        window: Window,
    ) -> bool {
        let &Load { ref access, address, value, shadow } = load;
        let (room, bytes) = (window.after(access.displacement), access.bytes as usize);
        let Context { registers, mask, .. } = context;
        let area = &mut self.memory.areas[window.allocation];
        if let Some(offset) = registers.uniform(address.offset) {
            if offset as usize + bytes > room.len() {
                return false;
            }
            let (bits, held) = area.read(room.start + offset as usize, bytes);
            registers.set_uniform(value, bits as u32);
            registers.set_uniform(shadow, named(held, access));
            self.tracking |= held != 0;
            return true;
        }
        let (out, [offsets]) = registers.split(value, [address.offset]);
        if !area.bytes().part(&room).gather(isa, bytes, offsets, mask, out) {
            return false;
        }
        if area.is_marked && any_is(isa, registers, value, area.mark(bytes), mask) {
            return false;
        }
        if !area.tainted {
            self.set_defined(context, shadow);
            return true;
        }
        let (out, [offsets]) = registers.split(shadow, [address.offset]);
        let Some((scale, room)) = area.shadow_room(bytes, &room) else { return false };
        let shadows = area.shadows().part(&room);
        for (chunk, bits) in mask.chunks() {
            let own = offsets.chunk(chunk);
            let Some(held) = shadows.gather_words(isa, &by_lane(|at| own[at] << scale), bits)
            else {
                return false;
            };
            out[chunk] = by_lane(|at| named(held[at], access));
        }
        self.tracking |= settle_shadow(isa, registers, shadow, mask);
        true
    }

    fn load_by_lane(&mut self, context: &mut Context, load: &Load) {
        let (access, mut outside) = (&load.access, Mask::EMPTY);
        context.scratch.clear();
        for slot in context.mask.slots() {
            let at = self.job.layout.position(&context.registers, access, load.address, slot);
            if at.is_none() {
                outside.insert(slot);
            }
            let (bits, shadow) = at.map_or((0, access.outside), |at| {
                self.memory.areas[at.allocation].read(at.offset, access.bytes as usize)
            });
            context.scratch.push(u64::from(named(shadow, access)) << 32 | bits);
        }
        self.report_outside(context, load, &outside);
        context.spread_scratch([load.value, load.shadow]);
        self.tracking |=
            settle_shadow(self.job.isa, &mut context.registers, load.shadow, &context.mask);
    }

    #[inline(always)]
    fn store_at_once(
        &mut self,
        isa: Isa,
        context: &Context,
        store: &Store,
        window: Window,
    ) -> bool {
        let (&Store { ref access, address, value, shadow }, Context { registers, mask, .. }) =
            (store, context);
        let (offsets, values) = (registers.view(address.offset), registers.view(value));
        let (room, area) =
            (window.after(access.displacement), &mut self.memory.areas[window.allocation]);
        let is_undefined = self.tracking && any_set(isa, registers, shadow, mask);
        if area.is_marked
            && (is_undefined
                || any_is(isa, registers, value, area.mark(access.bytes as usize), mask))
        {
            area.unmark();
        }
        if !area.bytes().part(&room).scatter(isa, access.bytes as usize, offsets, mask, values) {
            return false;
        }
        if !area.tainted && !is_undefined {
            return true;
        }
        let Some((scale, room)) = area.shadow_room(access.bytes as usize, &room) else {
            return false;
        };
        let (shadows, given) = (area.taint().part(&room), registers.view(shadow));
        for (chunk, bits) in mask.chunks() {
            let own = offsets.chunk(chunk);
            if !shadows.scatter_words(
                isa,
                &by_lane(|at| own[at] << scale),
                bits,
                given.chunk(chunk),
            ) {
                return false;
            }
        }
        true
    }

    fn store_by_lane(&mut self, context: &Context, store: &Store) {
        let (access, registers) = (&store.access, &context.registers);
        let (values, shadows) = (registers.view(store.value), registers.view(store.shadow));
        let mut outside = Mask::EMPTY;
        for slot in self.in_order(&context.mask) {
            let Some(at) = self.job.layout.position(registers, access, store.address, slot) else {
                outside.insert(slot);
                continue;
            };
            let area = &mut self.memory.areas[at.allocation];
            area.write(at.offset, access.bytes as usize, values.at(slot).into(), shadows.at(slot));
            self.note_writer(access, at, slot);
        }
        self.report_outside(context, store, &outside);
    }
}

/// The first read of a value that is unwritten, or undefined from the start, becomes its origin.
#[inline(always)]
pub fn named(shadow: u32, access: &Access) -> u32 {
    let named = if shadow == UNWRITTEN { access.unwritten } else { shadow };
    if shadow == INHERITED { access.inherited } else { named }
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

/// Whether any active lane of a register holds these bits. True if there are none.
#[inline(always)]
fn any_is(isa: Isa, registers: &Registers, register: Val, bits: Option<u32>, mask: &Mask) -> bool {
    let Some(bits) = bits else { return true };
    let (view, mut any) = (registers.view(register), 0);
    for (chunk, active) in mask.chunks() {
        let own = view.chunk(chunk);
        any |= active & isa.nonzero(&by_lane(|at| (own[at] == bits).into()));
    }
    any != 0
}

/// The active lanes in which a register has reached a limit. None if there are none.
pub fn reaching(isa: Isa, context: &Context, register: Val, limit: u32) -> Option<Mask> {
    let values = context.registers.view(register);
    isa.run(
        #[inline(always)]
        |isa| {
            let mut lanes = None;
            for (chunk, bits) in context.mask.chunks() {
                let values = values.chunk(chunk);
                let bits = bits & isa.nonzero(&by_lane(|at| (values[at] >= limit).into()));
                if bits != 0 {
                    lanes.get_or_insert(Mask::EMPTY).add(chunk, bits);
                }
            }
            lanes
        },
    )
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
