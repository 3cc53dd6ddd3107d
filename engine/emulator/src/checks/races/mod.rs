//! `data-race`, `narrow-barrier` and `not-coherent`: two threads touch the same bytes of an allocation,
//! through whichever views, one writes, and the memory model does not order them or pass the data on.

mod clocks;
mod ordering;
mod overlaps;
mod records;
mod report;
mod screen;

use trace_format::Order;

use super::observer::{Need, Needs, Observer, Scene};
use crate::ir::{Access, Address, Fence, Inst, Val};
use crate::job::Job;
use crate::layout::Window;
use crate::machine::Context;
use crate::mask::Mask;
use crate::memory_model::{Class, Scope, Semantics};
use crate::sources::AccessKind;
use clocks::Exchange;
pub use overlaps::Overlaps;
pub use records::Scrutiny;
use records::{Accesses, Records};

pub struct Races(Records);

impl Observer for Races {
    fn new(job: &Job<'_>, needs: &Needs) -> Self {
        Self(Records::new(job, &needs.scrutiny))
    }

    fn is_wanted(job: &Job<'_>) -> bool {
        let mut windows = job.layout.windows.values().iter().flatten();
        job.options.checks || (job.is_bundled() && windows.any(|window| window.is_written))
    }

    fn begin_group(&mut self, scene: &mut Scene<'_>) {
        self.0.begin_group(scene.job, scene.group);
    }

    fn end_group(&mut self, scene: &mut Scene<'_>) {
        let contested = scene.job.isa.run(
            #[inline(always)]
            |isa| self.0.end_group(isa, &scene.shared.overlaps),
        );
        if let Some(allocation) = contested {
            scene.need = Some(Need::Scrutiny(allocation, Scrutiny::Dispatch));
        }
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        match inst {
            Inst::Load(load) if load.access.quiet => {}
            Inst::Store(store) if store.access.quiet => {}
            Inst::Load(load) => {
                self.access(scene, context, &load.access, load.address, Val::ZERO);
                if self.0.order.has_clocks() {
                    self.synchronize(scene.job, context, &load.access, load.address, true);
                }
            }
            Inst::Store(store) => {
                self.access(scene, context, &store.access, store.address, store.value)
            }
            Inst::Atomic(atomic) => {
                self.access(scene, context, &atomic.access, atomic.address, Val::ZERO);
                if self.0.order.has_clocks() {
                    self.synchronize(
                        scene.job,
                        context,
                        &atomic.access,
                        atomic.address,
                        atomic.contents.is_some(),
                    );
                }
            }
            &Inst::Fence(Fence { semantics, joins_wave }) => {
                self.0.order.fence(&context.mask, &scene.job.everyone, semantics, joins_wave)
            }
            _ => {}
        }
    }

    fn barrier(&mut self, scene: &mut Scene<'_>, threads: &Mask, semantics: Semantics) {
        self.0.barrier(scene.job, threads, semantics);
    }
}

impl Races {
    /// Passes releases on through an atomic, or through a coherent read of what an atomic wrote.
    #[inline(never)]
    fn synchronize(
        &mut self,
        job: &Job<'_>,
        context: &Context,
        access: &Access,
        address: Address,
        reads: bool,
    ) {
        let site = job.sources.access(access.id);
        if site.kind == AccessKind::Read {
            return;
        }
        let widest = if site.class == Class::Shared { Scope::Workgroup } else { Scope::Device };
        let exchange = Exchange {
            scope: site.coherence.min(widest),
            reads: reads && !site.replaces,
            writes: site.kind.writes(),
            replaces: site.replaces,
        };
        let mut slots: Vec<usize> = context.mask.slots().collect();
        if job.options.schedule.order == Order::Falling {
            slots.reverse();
        }
        for slot in slots {
            if let Some(at) = job.layout.position(&context.registers, access, address, slot) {
                self.0.order.atomic(slot, at, exchange);
            }
        }
    }

    #[inline(always)]
    fn access(
        &mut self,
        scene: &mut Scene<'_>,
        context: &Context,
        access: &Access,
        address: Address,
        stored: Val,
    ) {
        let (layout, registers) = (&scene.job.layout, &context.registers);
        let values = [address.offset, stored];
        match layout.one_window(registers, access, address) {
            Some(window) if !window.is_written => {}
            // A helper reads for a pixel that another triangle may own, and drops what it gets.
            Some(window) if !scene.helpers.is_empty() => {
                let [_, pixels] = context.mask.split(&scene.helpers);
                self.record(scene, context, access, window, &pixels, values)
            }
            Some(window) => self.record(scene, context, access, window, &context.mask, values),
            None => self.record_by_lane(scene, context, access, address, values),
        }
    }

    #[inline(never)]
    fn record_by_lane(
        &mut self,
        scene: &mut Scene<'_>,
        context: &Context,
        access: &Access,
        address: Address,
        values: [Val; 2],
    ) {
        let (layout, registers) = (&scene.job.layout, &context.registers);
        for slot in context.mask.split(&scene.helpers)[1].slots() {
            if let Some(window) =
                layout.window(access.memory, registers.view(address.element).at(slot))
                && window.is_written
            {
                self.record(scene, context, access, window, &Mask::of([slot]), values);
            }
        }
    }

    #[inline(never)]
    fn record(
        &mut self,
        scene: &mut Scene<'_>,
        context: &Context,
        access: &Access,
        window: Window,
        threads: &Mask,
        [offset, stored]: [Val; 2],
    ) {
        let job = scene.job;
        let is_suspect = job.isa.run(
            #[inline(always)]
            |isa| {
                let room = window.after(access.displacement);
                let accesses = Accesses {
                    site: access.id,
                    threads,
                    offsets: context.registers.view(offset),
                    start: room.start,
                    end: room.end,
                    bytes: access.bytes as usize,
                    values: context.registers.view(stored),
                    is_store: job.sources.access(access.id).kind == AccessKind::Write,
                };
                self.0.access(isa, job.sources, window.allocation, accesses)
            },
        );
        if is_suspect {
            scene.need = Some(Need::Scrutiny(window.allocation, Scrutiny::Workgroup));
        }
        if !self.0.conflicts.is_empty() {
            report::report(scene, &self.0.order, access, window, &mut self.0.conflicts);
        }
    }
}
