//! Turns `printf` into lines.

use trace_format::{Ending, Lane, Print};

use super::{Context, Machine, Stop};
use crate::ir::{Inst, PrintCall, Val};
use crate::printf;
use crate::sources::UNWRITTEN;

/// The most memory that the lines of one CPU thread take before the run is stopped.
const MAX_BYTES: usize = 512 << 20;

impl Machine<'_> {
    pub(super) fn print(
        &mut self,
        context: &Context,
        inst: &Inst,
        call: &PrintCall,
    ) -> Result<(), Stop> {
        if self.printed_bytes >= MAX_BYTES {
            let reason = format!(
                "the emulator does not support more than {} MiB from printf",
                MAX_BYTES >> 20
            );
            return Err(Stop::Ended(Ending::Unsupported { reason, location: call.location }));
        }
        let size = self.job.wave_size;
        for slot in context.mask.slots() {
            let scalars = inst.args.as_chunks().0.iter().map(|cell: &[Val; 3]| {
                let [low, high, shadow] =
                    cell.map(|register| context.registers.view(register).at(slot));
                (shadow < UNWRITTEN).then_some(u64::from(high) << 32 | u64::from(low))
            });
            let text = printf::format(&call.format, &call.arguments, scalars);
            self.printed_bytes += size_of::<Print>() + text.len();
            self.prints.push(Print {
                group: self.group,
                wave: (slot / size) as u32,
                lane: Lane((slot % size) as u8),
                location: call.location,
                text,
            });
        }
        Ok(())
    }
}
