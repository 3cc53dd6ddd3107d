//! `divergent-matrix`: a cooperative matrix is loaded, stored or multiplied without its whole wave.

use trace_format::LaneMask;
use wavedbg_findings::DIVERGENT_MATRIX;

use super::findings::Description;
use super::observer::{Needs, Observer, Scene};
use crate::ir::{Inst, WholeWave};
use crate::job::Job;
use crate::machine::Context;
use crate::mask::Mask;

pub struct Matrices;

impl Observer for Matrices {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        if let Inst::WholeWave(inst) = inst {
            check(scene, context, inst);
        }
    }
}

#[inline(never)]
fn check(scene: &mut Scene<'_>, context: &Context, &WholeWave { what, location }: &WholeWave) {
    let (job, size) = (scene.job, scene.job.wave_size);
    let whole = LaneMask::first_lanes(size as u32);
    let parts = context.mask.waves(size).filter(|&(_, lanes)| lanes != whole);
    let slots =
        parts.flat_map(|(start, lanes)| lanes.lanes().map(move |lane| start + lane.index()));
    scene.found((DIVERGENT_MATRIX, [location, None]), &Mask::of(slots), |slot| {
        let start = slot / size * size;
        let (here, present) = (context.mask.wave(start, size), job.everyone.wave(start, size));
        let missing = match here == present {
            true => {
                format!("a workgroup of {} threads leaves this wave short", job.everyone.count())
            }
            false => format!("it runs without {}", (present & !here).describe()),
        };
        let message = format!("a {what} needs all {size} lanes of its wave, but {missing}");
        Description { message, location, related: Vec::new() }
    });
}
