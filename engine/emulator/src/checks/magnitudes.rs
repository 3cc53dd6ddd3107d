//! The quick first stage of the check on numbers. It looks only where a NaN or an infinity would leave
//! the shader or turn into a finite number, and notes the workgroup for an experiment.

use super::observer::{Needs, Observer, Scene};
use crate::ir::{Inst, Magnitudes};
use crate::job::Job;
use crate::lanes::by_lane;
use crate::machine::Context;

/// Whether the workgroup is noted already.
pub struct Screen(bool);

impl Observer for Screen {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self(false)
    }

    fn end_group(&mut self, scene: &mut Scene<'_>) {
        if std::mem::take(&mut self.0) {
            let mut suspicions =
                scene.shared.suspicions.lock().expect("no thread panics with the lock");
            suspicions.numbers.push(scene.turn);
        }
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        if let Inst::Magnitudes(inst) = inst {
            self.0 = self.0 || is_any_large(scene.job, context, inst);
        }
    }
}

#[inline(never)]
fn is_any_large(
    job: &Job<'_>,
    context: &Context,
    &Magnitudes { mask, limit, ref values }: &Magnitudes,
) -> bool {
    job.isa.run(
        #[inline(always)]
        |isa| {
            let mut large = 0;
            for &value in values {
                let view = context.registers.view(value);
                for (chunk, bits) in context.mask.chunks() {
                    let own = view.chunk(chunk);
                    large |= bits & isa.nonzero(&by_lane(|at| (own[at] & mask >= limit).into()));
                }
            }
            large != 0
        },
    )
}
