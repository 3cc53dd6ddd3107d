//! Operations on whole vectors and matrices. A matrix is its columns, one after the other.

use spirv::{GlslStd450Op as Glsl, Op};
use trace_format::Scalar;
use wavedbg_spirv::Instruction;

use super::floats::Float;
use super::value::Cell;
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::Val;

/// Float arithmetic at one width, with shadows.
struct Maths<'l, 'a> {
    lowering: &'l mut Lowering<'a>,
    width: u32,
}

impl<'a> Lowering<'a> {
    pub(super) fn product(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (left, right) = (self.cells(inst.id(0))?, self.cells(inst.id(1))?);
        // The length of the dot products that make up the result.
        let inner = match inst.op {
            Op::OuterProduct => 1,
            Op::Dot | Op::VectorTimesMatrix => left.len(),
            _ => self.columns(inst.id(0))?,
        };
        if inner == 0
            || left.len() % inner != 0
            || right.len() % inner != 0
            || left.len() > 256
            || right.len() > 256
        {
            return Err(MISMATCH);
        }
        let rows = left.len() / inner;
        let mut maths = self.maths(inst)?;
        let mut result = Vec::new();
        for column in right.chunks(inner) {
            for row in 0..rows {
                let row: Vec<Cell> = left[row..].iter().step_by(rows).copied().collect();
                result.push(maths.dot(&row, column));
            }
        }
        Ok(result)
    }

    /// The geometric and matrix functions of GLSL.std.450.
    pub(super) fn geometry(&mut self, inst: &Instruction, op: Glsl) -> Lowered<Vec<Cell>> {
        let mut operands =
            inst.ids_from(2).map(|id| self.cells(id)).collect::<Lowered<Vec<_>>>()?;
        if let (Glsl::Refract, Some(eta)) = (op, operands.get_mut(2).filter(|eta| eta.len() == 1)) {
            let (from, to) = (self.scalar_of(inst.id(4))?, self.scalar_of(inst.id(2))?);
            *eta = vec![Cell::new(self.convert(eta[0].bits(), from, to), eta[0].shadow)].into();
        }
        let operands: Vec<&[Cell]> = operands.iter().map(|cells| cells.as_slice()).collect();
        let mut m = self.maths(inst)?;
        Ok(match (op, operands.as_slice()) {
            (Glsl::Length, [x]) => vec![m.length(x)],
            (Glsl::Distance, [x, y]) => {
                let apart = m.zip(Float::Sub, x, y);
                vec![m.length(&apart)]
            }
            (Glsl::Normalize, [x]) => {
                let length = m.length(x);
                m.zip(Float::Div, x, &[length])
            }
            (Glsl::Cross, &[x @ [_, _, _], y @ [_, _, _]]) => [(1, 2), (2, 0), (0, 1)]
                .map(|(i, j)| m.determinant(&[x[i], y[i], x[j], y[j]]))
                .to_vec(),
            (Glsl::FaceForward, [normal, incident, reference]) => {
                let facing = m.dot(reference, incident);
                let keeps = m.is_negative(facing);
                let turn = |&cell: &Cell| {
                    let negated =
                        Cell::new(m.lowering.negate_float(m.width, cell.bits()), cell.shadow);
                    m.lowering.choose(keeps, cell, negated)
                };
                normal.iter().map(turn).collect()
            }
            (Glsl::Reflect, [incident, normal]) => {
                let along = m.dot(normal, incident);
                let twice = m.apply(Float::Add, [along, along]);
                let back = m.zip(Float::Mul, normal, &[twice]);
                m.zip(Float::Sub, incident, &back)
            }
            (Glsl::Refract, &[incident, normal, &[eta]]) => m.refract(incident, normal, eta),
            (Glsl::Determinant, [matrix]) if [4, 9, 16].contains(&matrix.len()) => {
                vec![m.determinant(matrix)]
            }
            (Glsl::MatrixInverse, [matrix]) if [4, 9, 16].contains(&matrix.len()) => {
                m.inverse(matrix)
            }
            _ => return Err(MISMATCH),
        })
    }

    fn maths<'l>(&'l mut self, inst: &Instruction) -> Lowered<Maths<'l, 'a>> {
        match self.scalar(self.plan.layouts.of(inst.ty))? {
            Scalar::Float(width) => Ok(Maths { lowering: self, width: width.into() }),
            _ => Err(MISMATCH),
        }
    }
}

impl Maths<'_, '_> {
    fn apply<const N: usize>(&mut self, function: Float, cells: [Cell; N]) -> Cell {
        let bits = self.lowering.float(function, self.width, &cells.map(Cell::bits));
        Cell::new(bits, self.lowering.b.any_shadow(cells.map(|cell| cell.shadow)))
    }

    /// By component; `b` may be one scalar for all.
    fn zip(&mut self, function: Float, a: &[Cell], b: &[Cell]) -> Vec<Cell> {
        a.iter().zip(b.iter().cycle()).map(|(&a, &b)| self.apply(function, [a, b])).collect()
    }

    fn dot(&mut self, a: &[Cell], b: &[Cell]) -> Cell {
        let products = self.zip(Float::Mul, a, b).into_iter();
        products.reduce(|sum, product| self.apply(Float::Add, [sum, product])).unwrap_or_default()
    }

    fn length(&mut self, x: &[Cell]) -> Cell {
        if let [only] = x {
            return Cell::new(self.lowering.float_abs(self.width, only.bits()), only.shadow);
        }
        let square = self.dot(x, x);
        self.apply(Float::Sqrt, [square])
    }

    fn is_negative(&mut self, x: Cell) -> Cell {
        let below = self.lowering.compare(Alu::FLt, self.width, x.bits(), [Val::ZERO; 2]);
        Cell { shadow: x.shadow, ..Cell::defined(below) }
    }

    fn refract(&mut self, incident: &[Cell], normal: &[Cell], eta: Cell) -> Vec<Cell> {
        let one = Cell::new(self.lowering.float_constant(self.width, 1.0), Val::ZERO);
        let cosine = self.dot(normal, incident);
        let [cosine2, eta2] = [cosine, eta].map(|x| self.apply(Float::Mul, [x, x]));
        let sine2 = self.apply(Float::Sub, [one, cosine2]);
        let bent = self.apply(Float::Mul, [eta2, sine2]);
        let k = self.apply(Float::Sub, [one, bent]);
        let terms = [self.apply(Float::Mul, [eta, cosine]), self.apply(Float::Sqrt, [k])];
        let scale = self.apply(Float::Add, terms);
        let (ahead, back) =
            (self.zip(Float::Mul, incident, &[eta]), self.zip(Float::Mul, normal, &[scale]));
        let (ray, reflected) = (self.zip(Float::Sub, &ahead, &back), self.is_negative(k));
        ray.into_iter().map(|cell| self.lowering.choose(reflected, Cell::default(), cell)).collect()
    }

    fn determinant(&mut self, matrix: &[Cell]) -> Cell {
        if let [only] = matrix {
            return *only;
        }
        let size = matrix.len().isqrt();
        let cofactors: Vec<Cell> = (0..size).map(|row| self.cofactor(matrix, 0, row)).collect();
        self.dot(&matrix[..size], &cofactors)
    }

    fn cofactor(&mut self, matrix: &[Cell], column: usize, row: usize) -> Cell {
        let size = matrix.len().isqrt();
        let kept = (0..matrix.len()).filter(|at| at / size != column && at % size != row);
        let minor = self.determinant(&kept.map(|at| matrix[at]).collect::<Vec<_>>());
        match (column + row) % 2 {
            0 => minor,
            _ => Cell::new(self.lowering.negate_float(self.width, minor.bits()), minor.shadow),
        }
    }

    fn inverse(&mut self, matrix: &[Cell]) -> Vec<Cell> {
        let (size, determinant) = (matrix.len().isqrt(), self.determinant(matrix));
        let adjugate: Vec<Cell> =
            (0..matrix.len()).map(|at| self.cofactor(matrix, at % size, at / size)).collect();
        let is_zero =
            self.lowering.compare(Alu::FEq, self.width, determinant.bits(), [Val::ZERO; 2]);
        let fault = (is_zero, "a singular matrix is inverted");
        let determinant = self.lowering.undefined_where(determinant, &[fault]);
        self.zip(Float::Div, &adjugate, &[determinant])
    }
}
