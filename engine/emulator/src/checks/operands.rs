//! `non-uniform-operand` and `invalid-partition`: an operand is one that the specification forbids.

use trace_format::{Code, Lane, LaneMask, Location};

use super::findings::Description;
use crate::ir::Inst;
use crate::machine::{Context, Machine};
use crate::mask::Mask;

impl Machine<'_> {
    pub fn check_uniform(
        &mut self,
        context: &Context,
        inst: &Inst,
        cluster: u32,
        what: &str,
        location: Option<Location>,
    ) {
        let (values, size) = (context.registers.view(inst.args[0]), self.job.wave_size);
        if values.uniform().is_some() {
            return;
        }
        let mut threads = Mask::EMPTY;
        let mut example = None;
        for (start, team) in context.teams(cluster as usize, inst.args[1]) {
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
        self.found((Code::NonUniformOperand, [location, None]), &threads, |_, _| {
            let [a, b] = example
                .unwrap_or_default()
                .map(|slot| format!("{} in lane {}", values.at(slot), slot % size));
            let among = if cluster as usize == size { "all lanes" } else { "all lanes of a quad" };
            Description {
                message: format!("{what} must be the same in {among}, but is {a} and {b}"),
                location,
                related: None,
            }
        });
    }

    pub fn check_cluster_size(&mut self, context: &Context, size: u32, location: Option<Location>) {
        self.found((Code::NonUniformOperand, [location, None]), &context.mask, |machine, _| {
            let lanes = machine.job.wave_size;
            let message = format!("the cluster size is {size}, but must be a power of two up to the wave's {lanes} lanes");
            Description { message, location, related: None }
        });
    }

    /// Each mask must hold its own lane, and the active lanes in it must hold the same one.
    pub fn check_partition(&mut self, context: &Context, inst: &Inst, location: Option<Location>) {
        let words = [3, 2, 1, 0].map(|at| context.registers.view(inst.args[at]));
        let mut threads = Mask::EMPTY;
        let mut example = None;
        for (start, team) in context.teams(self.job.wave_size, inst.args[4]) {
            let mask =
                |lane: Lane| {
                    team & LaneMask(words.iter().fold(0, |mask, word| {
                        mask << 32 | u128::from(word.at(start + lane.index()))
                    }))
                };
            let mut rest = team;
            while let Some(lane) = rest.first() {
                let own = mask(lane);
                let fault = match own.lanes().find(|&other| mask(other) != own) {
                    _ if !own.contains(lane) => format!(
                        "the mask of lane {lane} is {own}, which leaves out that lane itself"
                    ),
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
        self.found((Code::InvalidPartition, [location, None]), &threads, |_, _| Description {
            message: format!("the masks do not form a partition: {}", example.unwrap_or_default()),
            location,
            related: None,
        });
    }
}
