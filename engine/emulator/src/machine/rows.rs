//! A thread's variables that are indexed at run time.

use super::access::{any_set, reaching, settle_shadow};
use super::{Context, Machine};
use crate::ir::{RowLoad, RowStore, Rows, Val};
use crate::lanes::{Isa, Registers};
use crate::mask::Mask;
use crate::sources::UNWRITTEN;

impl Machine<'_> {
    pub(super) fn reset_rows(&self, context: &mut Context, rows: &Rows) {
        // Lanes that are parked have not reached the variable's function, or have left it.
        for row in 0..rows.len {
            context.registers.set_uniform(self.scene.program.row(rows.values + row), 0);
            context.registers.set_uniform(self.scene.program.row(rows.shadows + row), UNWRITTEN);
        }
    }

    pub(super) fn load_row(&mut self, context: &mut Context, inst: &RowLoad) {
        let (program, isa) = (self.scene.program, self.job.isa);
        let &RowLoad { ref rows, index, value, shadow } = inst;
        if let Some(row) = context.registers.uniform(index).and_then(|index| row(rows, index)) {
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
        let parts = split_by_bounds(isa, context, index, rows);
        let Context { registers, mask, .. } = context;
        let [inside, outside] = parts.as_deref().map_or([&*mask, &Mask::EMPTY], <[_; 2]>::each_ref);
        let is_defined = outside.is_empty() && self.are_defined(registers, rows);
        let targets = [(value, rows.values, 0), (shadow, rows.shadows, rows.outside)];
        isa.run(
            #[inline(always)]
            |isa| {
                for &(to, first, otherwise) in &targets[..2 - usize::from(is_defined)] {
                    registers.pick(to, self.reach(rows, first), index, inside);
                    outside.slots().for_each(|slot| registers.output(to)[slot] = otherwise);
                }
                self.tracking |= !is_defined && settle_shadow(isa, registers, shadow, mask);
            },
        );
        if is_defined {
            self.set_defined(context, shadow);
        }
        parts.iter().for_each(|parts| self.report_outside(context, inst, &parts[1]));
    }

    pub(super) fn store_row(&mut self, context: &mut Context, inst: &RowStore) {
        let &RowStore { ref rows, index, value, shadow } = inst;
        let program = self.scene.program;
        let Context { registers, mask, parked, .. } = context;
        let targets = [(rows.values, value), (rows.shadows, shadow)];
        if let Some(row) = registers.uniform(index).and_then(|index| row(rows, index)) {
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
        let parts = split_by_bounds(self.job.isa, context, index, rows);
        let (registers, inside) =
            (&mut context.registers, parts.as_ref().map_or(&context.mask, |parts| &parts[0]));
        let is_defined = registers.uniform(shadow) == Some(0) && self.are_defined(registers, rows);
        for &(first, from) in &targets[..2 - usize::from(is_defined)] {
            registers.put(self.reach(rows, first), index, from, inside);
        }
        parts.iter().for_each(|parts| self.report_outside(context, inst, &parts[1]));
    }

    /// The first register that an index reaches among the rows from `first` on, and how many it may.
    fn reach(&self, rows: &Rows, first: u32) -> (Val, u32) {
        let skipped = rows.displacement.min(rows.len);
        (self.scene.program.row(first + skipped), rows.len - skipped)
    }

    /// Whether a variable is all defined. False also where it is too large for a quick look.
    fn are_defined(&self, registers: &Registers, rows: &Rows) -> bool {
        let (first, count) = self.reach(rows, rows.shadows);
        count as usize <= 2 * self.job.slots && registers.are_zero(first, count)
    }
}

/// The active lanes whose index is within the variable, and the others. None if there are no others.
#[inline(always)]
fn split_by_bounds(isa: Isa, context: &Context, index: Val, rows: &Rows) -> Option<Box<[Mask; 2]>> {
    let outside = reaching(isa, context, index, rows.len.saturating_sub(rows.displacement))?;
    Some(Box::new([context.mask.split(&outside)[1], outside]))
}

#[inline(always)]
fn row(rows: &Rows, index: u32) -> Option<u32> {
    index.checked_add(rows.displacement).filter(|&row| row < rows.len)
}
