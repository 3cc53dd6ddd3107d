//! `inactive-lane-read` and `uninitialized-read`: an undefined value is stored to a buffer, or decides
//! a branch or an address. Copying it, or dropping it, is no finding.

use trace_format::{Code, Location};

use super::findings::Description;
use crate::ir::{Use, Val};
use crate::machine::{Context, Machine};
use crate::mask::Mask;
use crate::sources::Cause;

impl Machine<'_> {
    pub fn check_use(
        &mut self,
        context: &Context,
        shadow: Val,
        what: Use,
        location: Option<Location>,
    ) {
        let shadows = context.registers.view(shadow);
        if shadows.uniform() == Some(0) {
            return;
        }
        let mut rest = Mask::EMPTY;
        for (chunk, bits) in context.mask.chunks() {
            rest.add(chunk, self.job.isa.nonzero(shadows.chunk(chunk)) & bits);
        }
        while !rest.is_empty() {
            let shadow = rest.slots().next().map_or(0, |slot| shadows.at(slot));
            let threads = Mask::of(rest.slots().filter(|&slot| shadows.at(slot) == shadow));
            rest = rest.split(&threads)[1];
            self.report_use(shadow, &threads, what, location);
        }
    }

    fn report_use(&mut self, shadow: u32, threads: &Mask, what: Use, location: Option<Location>) {
        let origin = self.job.sources.origin(shadow);
        let code = match origin.map(|origin| origin.cause) {
            Some(Cause::InactiveLane) => Code::InactiveLaneRead,
            Some(Cause::OutOfBounds) => Code::OutOfBounds,
            Some(Cause::Unwritten) | None => Code::UninitializedRead,
        };
        // One bad read is one finding, wherever its value goes.
        let key = (code, [origin.and_then(|origin| origin.location).or(location), None]);
        self.found(key, threads, |machine, _| {
            let used = match what {
                Use::Store(memory) => format!("is stored to `{}`", machine.memory_name(memory)),
                Use::Branch => "decides a branch".to_owned(),
                Use::Address => "decides an address".to_owned(),
            };
            let read = origin.map(|origin| match origin.cause {
                Cause::InactiveLane => {
                    format!("{} reads a lane that is inactive or absent", origin.name)
                }
                Cause::Unwritten => format!("`{}` is read before it is written", origin.name),
                Cause::OutOfBounds => format!("`{}` is read out of bounds", origin.name),
            });
            let message = match &read {
                Some(read) => format!("{read}, and that value {used}"),
                None => format!("a value that was never written {used}"),
            };
            Description {
                message,
                location,
                related: origin.map(|origin| origin.location).zip(read),
            }
        });
    }
}
