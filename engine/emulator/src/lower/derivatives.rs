//! Derivatives, as differences between the lanes of a quad.

use spirv::Op;
use trace_format::{Operator, Scalar, Span};
use wavedbg_spirv::Instruction;

use super::floats::Float;
use super::value::Cell;
use super::{Lowered, Lowering};
use crate::alu::Alu;
use crate::ir::{Combine, Combiner, Def, Input, Undefine, Val};
use crate::sources::{Cause, Origin};

#[derive(Clone, Copy)]
pub struct Derivative {
    /// 0 for x, and 1 for y.
    pub axis: u32,
    /// Whether it is taken in the lane's own row or column, and not in the quad's first.
    pub is_fine: bool,
}

impl Lowering<'_> {
    /// Where the shader leaves the choice to the device, a derivative is coarse.
    pub(super) fn derivative_op(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (cells, width) = (self.cells(inst.id(0))?, self.scalar_of(inst.id(0))?.bits());
        let is_fine = matches!(inst.op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine);
        let mut along =
            |axis| self.derivative("a derivative", Derivative { axis, is_fine }, width, &cells);
        Ok(match inst.op {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => along(0),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => along(1),
            _ => {
                let pairs = along(0).into_iter().zip(along(1));
                let sum = |(x, y): (Cell, Cell)| {
                    let sizes = [x, y].map(|cell| self.float_abs(width, cell.bits()));
                    let shadow = self.b.any_shadow([x.shadow, y.shadow]);
                    Cell::new(self.float(Float::Add, width, &sizes), shadow)
                };
                pairs.map(sum).collect()
            }
        })
    }

    /// `name` is what a finding calls it, if a lane of the quad is missing.
    pub(super) fn derivative(
        &mut self,
        name: &str,
        how: Derivative,
        width: u32,
        cells: &[Cell],
    ) -> Vec<Cell> {
        let (lane, step) = (self.b.input(Input::Lane), 1 << how.axis);
        let first = self.b.with(Alu::And, lane, if how.is_fine { !step } else { !3 });
        let second = self.b.with(Alu::Or, first, step);
        let ([low, high], broken) = match self.has_helpers() {
            true => {
                let (origin, broken) = self.broken_quads(name);
                (
                    [first, second].map(|source| self.read_team(origin, Val::ZERO, source, cells)),
                    broken,
                )
            }
            false => {
                ([first, second].map(|it| self.read_lanes(name.to_owned(), it, cells)), Val::ZERO)
            }
        };
        let difference = |(low, high): (Cell, Cell)| {
            let shadow = self.b.any_shadow([low.shadow, high.shadow, broken]);
            Cell::new(self.float(Float::Sub, width, &[high.bits(), low.bits()]), shadow)
        };
        low.into_iter().zip(high).map(difference).collect()
    }

    /// A device may take a derivative of pixels from any lanes of the quad, so all four must be active.
    /// Gives the shadow for a quad that is not whole, and a value that has it in such quads.
    fn broken_quads(&mut self, name: &str) -> (u32, Val) {
        let (name, location) = (name.to_owned(), self.location);
        let origin = self.sources.shadow(Origin { cause: Cause::BrokenQuad, name, location });
        let combiner =
            Combiner { operator: Operator::Add, scalar: Scalar::Uint(32), flushes: false };
        let (span, value, tag) = (Span::Reduce, [self.b.constant(1), Val::ZERO], Val::ZERO);
        let [count, _] = self.b.emit([Def::Computed; 2], |result| Combine {
            combiner,
            span,
            cluster: 4,
            value,
            partition: None,
            tag,
            result,
        });
        let condition = self.b.with(Alu::Ne, count, 4);
        (origin, self.b.emit([Def::Shadow], |[shadow]| Undefine { origin, condition, shadow })[0])
    }
}
