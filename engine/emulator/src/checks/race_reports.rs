//! Hands each access to the race check, and words what that finds.

use trace_format::Code;

use super::findings::Description;
use super::races::{Accesses, Conflict};
use crate::ir::{Access, Inst, Kind, Val};
use crate::machine::{Context, Machine};
use crate::mask::Mask;
use crate::sources::AccessKind;

impl Machine<'_> {
    /// `storage` is that of all lanes, if they have the same.
    #[inline(always)]
    pub fn check_races(
        &mut self,
        context: &Context,
        inst: &Inst,
        access: &Access,
        storage: Option<usize>,
    ) {
        match storage {
            _ if self.races.is_none() || access.quiet => {}
            Some(storage) => self.check_storage(context, inst, access, storage, &context.mask),
            None => self.check_each_storage(context, inst, access),
        }
    }

    fn check_each_storage(&mut self, context: &Context, inst: &Inst, access: &Access) {
        for slot in context.mask.slots() {
            if let Some((storage, _)) = self.address(context, inst, access, slot) {
                self.check_storage(context, inst, access, storage, &Mask::of([slot]));
            }
        }
    }

    fn check_storage(
        &mut self,
        context: &Context,
        inst: &Inst,
        access: &Access,
        storage: usize,
        threads: &Mask,
    ) {
        let job = self.job;
        let Some(races) = self.races.as_mut().filter(|_| job.layout.storages[storage].written)
        else {
            return;
        };
        let stored = if let Kind::Store(_) = inst.kind { inst.args[2] } else { Val::ZERO };
        let accesses = Accesses {
            site: access.id,
            kind: job.sources.access(access.id).kind,
            threads,
            offsets: context.registers.view(inst.args[1]),
            displacement: access.displacement as usize,
            bytes: access.bytes as usize,
            values: context.registers.view(stored),
        };
        job.isa.run(
            #[inline(always)]
            |isa| races.access(isa, &job.sources, storage, accesses),
        );
        if !races.conflicts.is_empty() {
            for conflict in std::mem::take(&mut races.conflicts) {
                self.report_race(access, &conflict);
            }
        }
    }

    fn report_race(&mut self, access: &Access, conflict: &Conflict) {
        let job = self.job;
        let [earlier, own] = [conflict.earlier.site(), access.id].map(|id| job.sources.access(id));
        let mut lines = [earlier.location, own.location];
        lines.sort();
        self.found((conflict.code, lines), &conflict.threads, |machine, slot| {
            let cell = machine.scalar_name(access.memory, conflict.offset);
            let group = machine
                .races
                .as_ref()
                .and_then(|races| races.order.other_group(conflict.earlier.time()));
            let other = match (job.threads[conflict.earlier.slot()], group) {
                (thread, Some([x, y, z])) => format!("thread {thread} of workgroup {x},{y},{z}"),
                (thread, None) => format!("thread {thread}"),
            };
            let between = match (conflict.code, group) {
                (Code::NarrowBarrier, _) => {
                    "the barrier between them covers only groupshared memory"
                }
                (_, Some(_)) => "nothing orders the two workgroups",
                _ if conflict.earlier.slot() / job.wave_size == slot / job.wave_size => {
                    "no barrier orders them (lanes of one wave need one too)"
                }
                _ => "no barrier orders them",
            };
            let (thread, does, did) = (job.threads[slot], verb(own.kind), verb(earlier.kind));
            Description {
                message: format!(
                    "thread {thread} {does} `{cell}`, {other} {did} it, and {between}"
                ),
                location: own.location,
                related: Some((earlier.location, format!("{other} {did} it here"))),
            }
        });
    }
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read | AccessKind::Poll => "reads",
        AccessKind::Write => "writes",
        AccessKind::AtomicRead => "atomically reads",
        AccessKind::AtomicWrite => "atomically changes",
    }
}
