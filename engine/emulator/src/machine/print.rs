//! Turns `printf` into lines.

use trace_format::{Lane, Print};

use super::{Context, Machine};
use crate::ir::{self, Tracked};
use crate::printf;
use crate::sources::UNWRITTEN;

impl Machine<'_> {
    pub(super) fn print(&mut self, context: &Context, inst: &ir::Print) {
        let (size, call, registers) = (self.job.wave_size, &inst.call, &context.registers);
        for slot in context.mask.slots() {
            let scalars = inst.scalars.iter().map(|&Tracked { low, high, shadow }| {
                (registers.view(shadow).at(slot) < UNWRITTEN)
                    .then(|| registers.wide([low, high], slot))
            });
            let (group, wave) = self.job.place(self.scene.group, slot / size);
            self.prints.add(|| Print {
                group,
                wave,
                lane: Lane((slot % size) as u8),
                location: call.location,
                text: printf::format(&call.format, &call.arguments, scalars),
            });
        }
    }
}
