//! The quick first stage of the check on numbers. It looks only where a NaN or an infinity would leave
//! the shader or turn into a finite number, and notes the workgroup for an experiment.

use super::observer::{Needs, Observer, Scene};
use crate::ir::{Inst, Magnitudes};
use crate::job::Job;
use crate::lanes::{CHUNK, by_lane};
use crate::machine::Context;
use crate::mask::Ones;

/// A bit for the workgroup, or for each member of its bundle, that is not noted yet.
pub struct Screen(u64);

impl Observer for Screen {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self(0)
    }

    fn begin_group(&mut self, scene: &mut Scene<'_>) {
        self.0 = u64::MAX >> (64 - scene.job.members);
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        if let Inst::Magnitudes(inst) = inst
            && self.0 != 0
        {
            self.look(scene, context, inst);
        }
    }
}

impl Screen {
    #[inline(never)]
    fn look(&mut self, scene: &Scene<'_>, context: &Context, inst: &Magnitudes) {
        let &Magnitudes { mask, limit, ref values } = inst;
        scene.job.isa.run(
            #[inline(always)]
            |isa| {
                for &value in values {
                    let view = context.registers.view(value);
                    for (chunk, bits) in context.mask.chunks() {
                        let own = view.chunk(chunk);
                        let large =
                            bits & isa.nonzero(&by_lane(|at| (own[at] & mask >= limit).into()));
                        if large != 0 {
                            self.note(scene, chunk, large);
                        }
                    }
                }
            },
        )
    }

    #[cold]
    fn note(&mut self, scene: &Scene<'_>, chunk: usize, lanes: u16) {
        for member in Ones(lanes.into()).map(|lane| (chunk * CHUNK + lane) / scene.job.stride) {
            if self.0 & 1 << member != 0 {
                self.0 ^= 1 << member;
                let suspicions = scene.shared.suspicions.lock();
                suspicions
                    .expect("no thread panics with the lock")
                    .numbers
                    .push(scene.turn + member as u64);
            }
        }
    }
}
