//! A thread's variables that are indexed at run time.

use super::access::{any_set, settle_shadow};
use super::{Context, Machine};
use crate::ir::{Inst, Rows};
use crate::mask::Mask;
use crate::sources::UNWRITTEN;

impl Machine<'_> {
    pub(super) fn reset_rows(&self, context: &mut Context, rows: &Rows) {
        // Lanes that are parked have not reached the variable's function, or have left it.
        for row in 0..rows.len {
            context.registers.set_uniform(self.program.row(rows.values + row), 0);
            context.registers.set_uniform(self.program.row(rows.shadows + row), UNWRITTEN);
        }
    }

    pub(super) fn load_row(&mut self, context: &mut Context, inst: &Inst, rows: &Rows) {
        let (program, isa) = (self.program, self.job.isa);
        let (value, shadow) = (inst.results[0], inst.results[1]);
        if let Some(row) =
            context.registers.uniform(inst.args[0]).and_then(|index| row(rows, index))
        {
            let Context { registers, mask, .. } = context;
            let held = program.row(rows.shadows + row);
            return isa.run(
                #[inline(always)]
                |isa| {
                    registers.copy(value, program.row(rows.values + row), mask);
                    self.tracking = self.tracking || any_set(isa, registers, held, mask);
                    if self.tracking {
                        registers.copy(shadow, held, mask);
                    }
                },
            );
        }
        let mut outside = Mask::EMPTY;
        let Context { registers, mask, scratch, .. } = context;
        let indices = registers.view(inst.args[0]);
        scratch.clear();
        mask.slots().for_each(|slot| {
            let read = |row| u64::from(registers.view(program.row(row)).at(slot));
            let held = row(rows, indices.at(slot))
                .map(|row| read(rows.shadows + row) << 32 | read(rows.values + row));
            if held.is_none() && rows.outside == 0 {
                outside.insert(slot);
            }
            scratch.push(held.unwrap_or(u64::from(rows.outside) << 32));
        });
        self.report_outside_rows(context, inst, rows, &outside);
        context.spread_scratch(value, shadow);
        self.tracking |= settle_shadow(isa, &mut context.registers, shadow, &context.mask);
    }

    pub(super) fn store_row(&mut self, context: &mut Context, inst: &Inst, rows: &Rows) {
        let program = self.program;
        let Context { registers, mask, parked, .. } = context;
        let targets = [(rows.values, inst.args[1]), (rows.shadows, inst.args[2])];
        if let Some(row) = registers.uniform(inst.args[0]).and_then(|index| row(rows, index)) {
            return self.job.isa.run(
                #[inline(always)]
                |isa| {
                    for (first, from) in targets {
                        match parked.is_empty() {
                            true => registers.copy(program.row(first + row), from, mask),
                            false => registers.blend(isa, program.row(first + row), from, mask),
                        }
                    }
                },
            );
        }
        let mut outside = Mask::EMPTY;
        mask.slots().for_each(|slot| {
            let Some(row) = row(rows, registers.view(inst.args[0]).at(slot)) else {
                return outside.insert(slot);
            };
            for (first, from) in targets {
                let (to, value) = (program.row(first + row), registers.view(from).at(slot));
                if registers.uniform(to) != Some(value) {
                    registers.lanes_mut(to)[slot] = value;
                }
            }
        });
        self.report_outside_rows(context, inst, rows, &outside);
    }
}

#[inline(always)]
fn row(rows: &Rows, index: u32) -> Option<u32> {
    index.checked_add(rows.displacement).filter(|&row| row < rows.len)
}
