//! The lines that `printf` would have written, from the events that a device recorded.

use trace_format::{GroupLog, Print, SiteKind};
use wavedbg_spirv::{Plan, Source};

use crate::ir::PrintArgument;
use crate::printf;
use crate::prints::Prints;

/// By workgroup and wave, with the number of those that are dropped. Only the formatting is the emulator's.
pub fn recorded_prints(plan: &Plan, groups: &[GroupLog]) -> (Vec<Print>, u64) {
    let mut prints = Prints::default();
    let waves = groups.iter().flat_map(|log| (0..).zip(&log.waves).map(|wave| (log.group, wave)));
    for (group, (number, wave)) in waves {
        for step in 0..wave.log.len() {
            let id = wave.log.site(step);
            let site = &plan.maps.sites[id];
            let SiteKind::Print(format) = &site.kind else { continue };
            let argument = |(field, source): (&trace_format::Field, &Source)| {
                let leaves = plan.maps.types.leaves(field.ty);
                match (leaves.first(), source) {
                    (Some(leaf), _) => PrintArgument::Numbers(leaf.scalar, leaves.len()),
                    (None, &Source::Value(id)) => {
                        PrintArgument::Text(plan.module.string(id).unwrap_or_default())
                    }
                    (None, _) => PrintArgument::Text(String::new()),
                }
            };
            let arguments: Vec<_> = site
                .fields
                .iter()
                .zip(&plan.probes[id].sources)
                .filter(|(field, _)| field.role == trace_format::Role::Value)
                .map(argument)
                .collect();
            let columns = wave.log.columns(step);
            for lane in wave.log.mask(step).lanes() {
                let scalars = columns.iter().map(|column| column.bits.get(lane.index()).copied());
                let text = || printf::format(format, &arguments, scalars);
                prints.add(|| Print {
                    group,
                    wave: number,
                    lane,
                    location: site.location,
                    text: text(),
                });
            }
        }
    }
    (prints.kept, prints.dropped)
}
