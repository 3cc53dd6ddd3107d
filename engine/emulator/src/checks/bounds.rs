//! `out-of-bounds`: an index is past its buffer or its array.

use trace_format::Code;

use super::findings::Description;
use crate::alu::bad_index;
use crate::ir::{Access, Inst, Kind, Rows};
use crate::machine::{Context, Machine};
use crate::mask::Mask;

impl Machine<'_> {
    pub fn report_outside(
        &mut self,
        context: &Context,
        inst: &Inst,
        access: &Access,
        threads: &Mask,
    ) {
        if !self.job.options.checks {
            return;
        }
        let location = self.job.sources.access(access.id).location;
        self.found((Code::OutOfBounds, [location, None]), threads, |machine, slot| {
            let [element, offset] = [0, 1].map(|at| context.registers.view(inst.args[at]).at(slot));
            let (name, layout) = (machine.memory_name(access.memory), &machine.job.layout);
            let what = match (machine.address(context, inst, access, slot), bad_index(offset)) {
                (None, _) => {
                    let count = layout.views[access.memory].len();
                    format!("descriptor {element} of `{name}` is out of bounds, as it has {count}")
                }
                (_, Some(index)) => {
                    let maps = &machine.job.plan.maps;
                    let ty = maps.types.name(maps.memories[access.memory].ty);
                    format!("index {index} is out of bounds in `{name}`, a `{ty}`")
                }
                (Some((storage, offset)), None) => format!(
                    "`{}` is out of bounds: it lies at byte {offset}, and the buffer has {} bytes",
                    machine.scalar_name(access.memory, offset),
                    layout.storages[storage].size
                ),
            };
            Description { message: format!("{what}; {}", outcome(inst)), location, related: None }
        });
    }

    pub fn report_outside_rows(
        &mut self,
        context: &Context,
        inst: &Inst,
        rows: &Rows,
        threads: &Mask,
    ) {
        if !self.job.options.checks {
            return;
        }
        self.found((Code::OutOfBounds, [rows.location, None]), threads, |_, slot| {
            let index = bad_index(context.registers.view(inst.args[0]).at(slot));
            let index = index.map_or("an index".to_owned(), |index| format!("index {index}"));
            let name = if rows.name.is_empty() {
                "an array".to_owned()
            } else {
                format!("`{}`", rows.name)
            };
            let message = format!("{index} is out of bounds in {name}; {}", outcome(inst));
            Description { message, location: rows.location, related: None }
        });
    }
}

fn outcome(inst: &Inst) -> &'static str {
    match inst.kind {
        Kind::Load(_) | Kind::RowLoad(_) => "the read gives zero here",
        _ => "the write is dropped here",
    }
}
