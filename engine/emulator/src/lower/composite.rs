//! Building and taking apart vectors, matrices, arrays and structs, and choosing between values.

use std::ops::Range;

use spirv::Op;
use trace_format::{Type, TypeId};
use wavedbg_spirv::{Id, Instruction, PathStep};

use super::value::{Bits, Cell, Value, narrow};
use super::{Lowered, Lowering, MAX_SCALARS, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Def, Unwritten, Val};

impl Lowering<'_> {
    pub(super) fn composite(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let count = self.count(self.plan.layouts.of(inst.ty))?;
        if inst.op == Op::CompositeConstruct {
            let mut cells = Vec::new();
            for id in inst.ids_from(0).take(MAX_SCALARS as usize) {
                cells.extend(self.cells(id)?.iter().take(count + 1 - cells.len()));
            }
            return Ok(cells);
        }
        let first = self.cells(inst.id(0))?;
        match inst.op {
            Op::CompositeExtract => {
                let part = self.part_of(self.layout_of(inst.id(0)), inst.words_from(1))?;
                Ok(first.get(part).ok_or(MISMATCH)?.to_vec())
            }
            Op::CompositeInsert => {
                let mut cells = self.cells(inst.id(1))?.to_vec();
                let part = self.part_of(self.layout_of(inst.id(1)), inst.words_from(2))?;
                let part = cells.get_mut(part).filter(|part| part.len() == first.len());
                part.ok_or(MISMATCH)?.copy_from_slice(&first);
                Ok(cells)
            }
            Op::VectorShuffle => {
                let both = [first.as_slice(), &self.cells(inst.id(1))?].concat();
                let pick = |&at: &u32| {
                    both.get(at as usize).copied().unwrap_or_else(|| self.unwritten_cell())
                };
                Ok(inst.words_from(2).iter().map(pick).collect())
            }
            Op::VectorExtractDynamic => {
                let index = self.index(inst.id(1))?;
                let mut picked = self.past_vector(Cell::default(), index, first.len());
                for (at, &cell) in (0..).zip(first.iter()) {
                    let here = self.b.with(Alu::Eq, index.low, at);
                    picked = self.choose(Cell::new(narrow(here), index.shadow), cell, picked);
                }
                Ok(vec![picked])
            }
            Op::VectorInsertDynamic => {
                let (new, index) = (self.cell(inst.id(1))?, self.index(inst.id(2))?);
                let replace = |(at, &old)| {
                    let here = self.b.with(Alu::Eq, index.low, at);
                    let cell = self.choose(Cell::new(narrow(here), index.shadow), new, old);
                    self.past_vector(cell, index, first.len())
                };
                Ok((0..).zip(first.iter()).map(replace).collect())
            }
            Op::Transpose => {
                let columns = self.columns(inst.id(0))?;
                let rows = first.len() / columns;
                Ok((0..rows * columns)
                    .map(|at| first[at % columns * rows + at / columns])
                    .collect())
            }
            _ => Ok(first.iter().copied().cycle().take(count).collect()),
        }
    }

    /// The number of vectors of a matrix.
    pub(super) fn columns(&self, matrix: Id) -> Lowered<usize> {
        match self.plan.maps.types[self.layout_of(matrix)] {
            Type::Sequence { len: Some(len @ 1..), .. } => Ok(len as usize),
            _ => Err(MISMATCH),
        }
    }

    fn past_vector(&mut self, cell: Cell, index: Cell, len: usize) -> Cell {
        let last = self.b.constant((len as u32).saturating_sub(1));
        let past = self.b.alu(Alu::ULt, [last, index.low]);
        self.undefined_where(cell, &[(past, "an index is past the end of its vector")])
    }

    fn unwritten_cell(&mut self) -> Cell {
        let [shadow] = self.b.emit([Def::Shadow], |[shadow]| Unwritten { shadow });
        Cell { shadow, ..Cell::default() }
    }

    /// The flattened scalars that literal indices lead to.
    fn part_of(&self, mut ty: TypeId, indices: &[u32]) -> Lowered<Range<usize>> {
        let mut start = 0usize;
        for &index in indices {
            let (step, inner) =
                PathStep::into(&self.plan.layouts, ty, Id::NONE, Some(index)).ok_or(MISMATCH)?;
            start = start.saturating_add(match step {
                PathStep::Member { scalars, .. } => scalars as usize,
                PathStep::Element { scalars, .. } => scalars as usize * index as usize,
            });
            ty = inner;
        }
        Ok(start..start.saturating_add(self.count(ty)?))
    }

    pub(super) fn select(&mut self, inst: &Instruction) -> Lowered<Value> {
        let conditions = self.cells(inst.id(0))?;
        let (yes, no) = (self.value(inst.id(1))?, self.value(inst.id(2))?);
        match (&yes, &no, conditions.as_slice()) {
            (Value::Data(yes), Value::Data(no), _) => {
                let choices = conditions.iter().cycle().zip(yes.iter().zip(no.iter()));
                Ok(Value::data(choices.map(|(&when, (&a, &b))| self.choose(when, a, b)).collect()))
            }
            (_, _, &[when]) if yes.same_shape(&no) => {
                let mut others = no.parts().into_iter();
                Ok(yes.map(|val, def| {
                    let args = [when.low, val, others.next().unwrap_or(Val::ZERO)];
                    if def == Def::Shadow {
                        self.b.track(Alu::Select, args)
                    } else {
                        self.b.alu(Alu::Select, args)
                    }
                }))
            }
            _ => Err(Refusal::Needs("pointers into different variables".to_owned())),
        }
    }

    /// The value that is not chosen may be undefined.
    pub(super) fn choose(&mut self, when: Cell, yes: Cell, no: Cell) -> Cell {
        let shadow = self.b.track(Alu::Select, [when.low, yes.shadow, no.shadow]);
        let partial = self.pick(when.low, yes.partial, no.partial);
        let home = self.b.alu(Alu::Select, [when.low, yes.home, no.home]);
        let chosen =
            Cell { partial, home, ..Cell::new(self.pick(when.low, yes.bits(), no.bits()), shadow) };
        self.wholly_undefined(chosen, when.shadow)
    }

    pub(super) fn pick(&mut self, when: Val, yes: Bits, no: Bits) -> Bits {
        [0, 1].map(|half| self.b.alu(Alu::Select, [when, yes[half], no[half]]))
    }
}
