//! `non-uniform-operand` and `invalid-partition`: an operand is one that the specification forbids.

use trace_format::{Lane, LaneMask};
use wavedbg_findings::{INVALID_PARTITION, NON_UNIFORM_OPERAND};

use super::findings::Description;
use super::observer::{Needs, Observer, Scene};
use crate::ir::{BadCluster, Inst, Partition, Uniform};
use crate::job::Job;
use crate::machine::Context;
use crate::mask::Mask;

pub struct Operands;

impl Observer for Operands {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        match inst {
            Inst::Uniform(inst) => check_uniform(scene, context, inst),
            Inst::BadCluster(inst) => report_cluster(scene, context, inst),
            Inst::Partition(inst) => check_partition(scene, context, inst),
            _ => {}
        }
    }
}

#[inline(never)]
fn check_uniform(scene: &mut Scene<'_>, context: &Context, inst: &Uniform) {
    let &Uniform { cluster, ref what, location, value, tag } = inst;
    let (values, size) = (context.registers.view(value), scene.job.wave_size);
    let is_even = |lanes: &[u32]| lanes.iter().fold(0, |any, lane| any | (lane ^ lanes[0])) == 0;
    if values.varying().is_none_or(|all| all.chunks(cluster as usize).all(is_even)) {
        return;
    }
    let mut threads = Mask::EMPTY;
    let mut example = None;
    for (start, team) in context.teams(cluster as usize, tag) {
        let first = start + team.0.trailing_zeros() as usize;
        for slot in team
            .lanes()
            .map(|lane| start + lane.index())
            .filter(|&slot| values.at(slot) != values.at(first))
        {
            threads.insert(slot);
            example.get_or_insert([first, slot]);
        }
    }
    scene.found((NON_UNIFORM_OPERAND, [location, None]), &threads, |_| {
        let [a, b] = example
            .unwrap_or_default()
            .map(|slot| format!("{} in lane {}", values.at(slot), slot % size));
        let among = if cluster as usize == size { "all lanes" } else { "all lanes of a quad" };
        Description {
            message: format!("{what} must be the same in {among}, but is {a} and {b}"),
            location,
            related: Vec::new(),
        }
    });
}

#[cold]
fn report_cluster(
    scene: &mut Scene<'_>,
    context: &Context,
    &BadCluster { size, location }: &BadCluster,
) {
    let lanes = scene.job.wave_size;
    scene.found((NON_UNIFORM_OPERAND, [location, None]), &context.mask, |_| {
        let message = format!(
            "the cluster size is {size}, but must be a power of two up to the wave's {lanes} lanes"
        );
        Description { message, location, related: Vec::new() }
    });
}

/// Each mask must hold its own lane, and the active lanes in it must hold the same one.
#[inline(never)]
fn check_partition(scene: &mut Scene<'_>, context: &Context, inst: &Partition) {
    let &Partition { location, mask: words, tag } = inst;
    let mut threads = Mask::EMPTY;
    let mut example = None;
    for (start, team) in context.teams(scene.job.wave_size, tag) {
        let mask = |lane: Lane| team & context.registers.lane_mask(words, start + lane.index());
        let mut rest = team;
        while let Some(lane) = rest.first() {
            let own = mask(lane);
            let fault = match own.lanes().find(|&other| mask(other) != own) {
                _ if !own.contains(lane) => {
                    format!("the mask of lane {lane} is {own}, which leaves out that lane itself")
                }
                Some(other) => format!(
                    "the mask of lane {lane} is {own}, but that of its member {other} is {}",
                    mask(other)
                ),
                None => {
                    rest &= !own;
                    continue;
                }
            };
            example.get_or_insert(fault);
            threads.insert(start + lane.index());
            rest &= !LaneMask::single(lane);
        }
    }
    scene.found((INVALID_PARTITION, [location, None]), &threads, |_| Description {
        message: format!("the masks do not form a partition: {}", example.unwrap_or_default()),
        location,
        related: Vec::new(),
    });
}
