//! A thread's variables that are indexed at run time.

use super::access::{any_set, settle_shadow};
use super::{Context, Machine};
use crate::ir::{Inst, Rows};
use crate::lanes::{Isa, by_lane};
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
        let [inside, outside] = split_by_bounds(isa, context, inst, rows);
        let Context { registers, mask, .. } = context;
        for (to, first, otherwise) in
            [(value, rows.values, 0), (shadow, rows.shadows, rows.outside)]
        {
            registers.pick(
                to,
                program.row(first + rows.displacement.min(rows.len)),
                inst.args[0],
                &inside,
            );
            outside.slots().for_each(|slot| registers.output(to)[slot] = otherwise);
        }
        self.tracking |= isa.run(
            #[inline(always)]
            |isa| settle_shadow(isa, registers, shadow, mask),
        );
        if rows.outside == 0 {
            self.report_outside_rows(context, inst, rows, &outside);
        }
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
        let [inside, outside] = split_by_bounds(self.job.isa, context, inst, rows);
        for (first, from) in targets {
            let first = program.row(first + rows.displacement.min(rows.len));
            context.registers.put(first, inst.args[0], from, &inside);
        }
        self.report_outside_rows(context, inst, rows, &outside);
    }
}

/// The active lanes whose index is within the variable, and the others.
fn split_by_bounds(isa: Isa, context: &Context, inst: &Inst, rows: &Rows) -> [Mask; 2] {
    let (indices, room) =
        (context.registers.view(inst.args[0]), rows.len.saturating_sub(rows.displacement));
    let mut parts = [Mask::EMPTY; 2];
    isa.run(
        #[inline(always)]
        |isa| {
            for (chunk, bits) in context.mask.chunks() {
                let indices = indices.chunk(chunk);
                let inside = isa.nonzero(&by_lane(|at| (indices[at] < room).into()));
                parts[0].add(chunk, bits & inside);
                parts[1].add(chunk, bits & !inside);
            }
        },
    );
    parts
}

#[inline(always)]
fn row(rows: &Rows, index: u32) -> Option<u32> {
    index.checked_add(rows.displacement).filter(|&row| row < rows.len)
}
