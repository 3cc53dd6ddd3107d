//! Cooperative matrices. To a lane, one is an array of its own elements, so arithmetic, conversions
//! and element access need nothing here. Lane `l` holds the elements `l`, `l + size` and so on, counted
//! row by row; where lanes are left over, the count starts again.

use spirv::{CooperativeMatrixOperands as Flags, CooperativeMatrixReduce as Reduce, Op};
use trace_format::{MatrixShape, OUT_OF_BOUNDS, Scalar};
use wavedbg_spirv::{Id, Instruction, MatrixAccess};

use super::memory::Accessed;
use super::value::{Cell, Pointer, Root, Value, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Def, Input, MultiplyAdd, Products, Rearrange, Use, Val, WholeWave};

const FLOAT: Scalar = Scalar::Float(32);

impl Lowering<'_> {
    /// The result of an instruction that only matrices have; none for any other.
    pub(super) fn matrix_op(&mut self, inst: &Instruction) -> Option<Lowered<Vec<Cell>>> {
        Some(match inst.op {
            Op::CooperativeMatrixLoadKHR => self.move_matrix(inst),
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(inst),
            Op::CooperativeMatrixLengthKHR => self
                .count(self.plan.layouts.of(inst.id(0)))
                .map(|len| vec![Cell::defined(self.b.constant(len as u32))]),
            Op::CooperativeMatrixConvertNV => self.cells(inst.id(0)).map(|cells| cells.to_vec()),
            Op::CooperativeMatrixTransposeNV => self.transpose_matrix(inst),
            Op::CooperativeMatrixPerElementOpNV => self.map_matrix(inst),
            Op::CooperativeMatrixReduceNV => self.reduce_matrix(inst),
            Op::CompositeConstruct
                if self.module.op_of(inst.ty) == Op::TypeCooperativeMatrixKHR =>
            {
                let count = self.count(self.plan.layouts.of(inst.ty));
                count.and_then(|count| Ok(vec![self.cell(inst.id(0))?; count]))
            }
            _ => return None,
        })
    }

    fn shape_of(&self, matrix: Id) -> Lowered<MatrixShape> {
        self.target.plan.maps.types.matrix(self.layout_of(matrix)).ok_or(MISMATCH)
    }

    fn own_elements(&self, shape: MatrixShape) -> u32 {
        shape.elements().div_ceil(self.target.key.wave_size)
    }

    fn needs_whole_wave(&mut self, what: &'static str) {
        self.check(WholeWave { what, location: self.location });
    }

    /// The row and the column of one of the lane's elements, each as a value plus a constant.
    fn place_of(&mut self, shape: MatrixShape, own: u32) -> [(Val, u32); 2] {
        let (size, columns) = (self.target.key.wave_size, shape.columns);
        let (mut index, mut first) = (self.b.input(Input::Lane), own * size);
        let tiles = size.is_multiple_of(columns) || columns.is_multiple_of(size);
        if !tiles || !shape.elements().is_multiple_of(size) {
            let counted = self.b.with(Alu::Add, index, std::mem::take(&mut first));
            index = self.b.with(Alu::URem, counted, shape.elements());
        }
        [Alu::UDiv, Alu::URem]
            .map(|part| (self.b.with(part, index, columns), part.apply([first, columns, 0, 0])))
    }

    /// A load or a store, as one access for each of the lane's elements. Returns the elements.
    pub(super) fn move_matrix(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let layout = || Refusal::Needs("a layout other than by rows or by columns".to_owned());
        let access = self.target.plan.matrix_access(inst).ok_or_else(layout)?;
        let MatrixAccess { matrix, shape, by_rows, stride_operand, unit } = access;
        let (mut start, stride) = (self.pointer(inst.id(0))?, self.index(inst.id(stride_operand))?);
        let Root::Memory(memory) = start.root else { return Err(MISMATCH) };
        let is_load = matrix == inst.result;
        let what = if is_load { "load of a matrix" } else { "store of a matrix" };
        self.needs_whole_wave(what);
        let size = self.target.key.wave_size;
        let operands =
            [("buffer", start.element), ("offset", start.offset), ("stride", stride.low)];
        for (operand, value) in operands {
            self.check_uniform(size, &format!("the {operand} of a {what}"), value);
        }
        start.shadow = self.b.any_shadow([start.shadow, stride.shadow]);
        self.check_use(Use::Address, start.shadow);

        let most = self.b.with(Alu::UMin, stride.low, (OUT_OF_BOUNDS - 1) / unit.max(1));
        let bytes = self.b.with(Alu::Mul, most, unit);
        let (reach, step) = (self.b.constant(OUT_OF_BOUNDS - 1), self.b.with(Alu::UMax, bytes, 1));
        let lines = self.b.alu(Alu::UDiv, [reach, step]);
        let mut contents = if is_load { Vec::new() } else { self.cells(matrix)?.to_vec() };
        for own in 0..self.own_elements(shape) {
            let [row, column] = self.place_of(shape, own);
            let (line, within) = if by_rows { (row, column) } else { (column, row) };
            let mut at = self.advance(start, within.0, shape.scalar.bytes(), None);
            for index in [line.0, self.b.constant(line.1)] {
                at.offset = self.b.alu(Alu::Index, [at.offset, index, bytes, lines]);
            }
            let scalar = [(shape.scalar, within.1 * shape.scalar.bytes())];
            if is_load {
                let cell = self.load_scalars(memory, at, &scalar)?[0];
                contents.push(self.wholly_undefined(cell, start.shadow));
            } else {
                let cell = *contents.get(own as usize).ok_or(MISMATCH)?;
                self.store_shared(memory, at, &scalar, vec![cell])?;
            }
        }
        self.last_access = Some(Accessed { memory, pointer: start, contents: Vec::new() });
        Ok(contents)
    }

    /// Floats are multiplied and added as `float`, one fused step a product, and rounded once more to
    /// the result's type. Integers wrap, but the addition of `C` may saturate.
    fn multiply_add(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let [a, b, c] = [0, 1, 2].map(|at| self.shape_of(inst.id(at)));
        let ([a, b, c], result) = ([a?, b?, c?], self.shape_of(inst.result)?);
        let sides = [result.rows, result.columns, a.columns];
        let is_float = result.scalar.is_float();
        if [a.rows, b.columns, b.rows] != sides
            || [c.rows, c.columns] != sides[..2]
            || [a, b, c].iter().any(|shape| shape.scalar.is_float() != is_float)
        {
            return Err(MISMATCH);
        } else if [a, b, c, result].iter().any(|shape| shape.scalar.bits() == 64) {
            return Err(Refusal::Needs("elements of 64 bits".to_owned()));
        }
        self.needs_whole_wave("multiply-add of matrices");
        let flags = Flags::from_bits_truncate(inst.word(3));
        let kind = |shape: MatrixShape, signed| match shape.scalar.bits() as u8 {
            _ if is_float => shape.scalar,
            bits if flags.contains(signed) => Scalar::Int(bits),
            bits => Scalar::Uint(bits),
        };
        let kinds = [
            kind(a, Flags::MATRIX_A_SIGNED_COMPONENTS_KHR),
            kind(b, Flags::MATRIX_B_SIGNED_COMPONENTS_KHR),
            kind(c, Flags::MATRIX_C_SIGNED_COMPONENTS_KHR),
        ];
        let to = kind(result, Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
        let wide = if is_float { FLOAT } else { Scalar::Int(32) };
        let [mut values, mut shadows] = <[[Vec<Val>; 3]; 2]>::default();
        for (at, from) in kinds.into_iter().enumerate() {
            for cell in self.cells(inst.id(at))?.iter() {
                values[at].push(self.convert(cell.bits(), from, wide)[0]);
                shadows[at].push(cell.shadow);
            }
        }
        let saturates = !is_float && flags.contains(Flags::SATURATING_ACCUMULATION_KHR);
        let addends = values[2].clone();
        if saturates {
            values[2].fill(Val::ZERO);
        }
        let products = if is_float { Products::Floats } else { Products::Integers };
        let sums = self.emit_products(products, sides, values);
        let shadows = self.emit_products(Products::Shadows, sides, shadows);
        let element = |((sum, addend), shadow)| {
            let bits = match saturates {
                true => narrow(self.held_sum(to, sum, addend)?),
                false => self.convert(narrow(sum), wide, to),
            };
            Ok(Cell::new(bits, shadow))
        };
        sums.into_iter().zip(addends).zip(shadows).map(element).collect()
    }

    fn emit_products(
        &mut self,
        products: Products,
        sides: [u32; 3],
        all: [Vec<Val>; 3],
    ) -> Vec<Val> {
        let is_zero = all.iter().flatten().all(|&val| val == Val::ZERO);
        let [a, b, c] = all;
        if is_zero {
            return c;
        }
        let def = if products == Products::Shadows { Def::Shadow } else { Def::Computed };
        let result: Vec<Val> = c.iter().map(|_| self.b.graph.add_value(def)).collect();
        self.b.push(MultiplyAdd { products, sides, a, b, c, result: result.clone() });
        result
    }

    /// The sum of two integers of 32 bits, held within the range of `to`.
    fn held_sum(&mut self, to: Scalar, a: Val, b: Val) -> Lowered<Val> {
        let (is_signed, most) = (matches!(to, Scalar::Int(_)), u32::MAX >> (32 - to.bits()));
        let [sum, _] = self.saturating_add(is_signed, 32, narrow(a), narrow(b))?;
        if !is_signed {
            return Ok(self.b.with(Alu::UMin, sum, most));
        }
        let lowered = self.b.with(Alu::SMin, sum, most >> 1);
        let held = self.b.with(Alu::SMax, lowered, !(most >> 1));
        Ok(self.wrap(held, to.bits()))
    }

    /// A matrix of this shape, each element of which is the one of `cells` that `source` names for
    /// its row and column.
    fn rearranged(
        &mut self,
        cells: &[Cell],
        shape: MatrixShape,
        source: impl Fn(u32, u32) -> u32,
    ) -> Vec<Cell> {
        let sources =
            (0..shape.elements()).map(|at| source(at / shape.columns, at % shape.columns));
        let (sources, len): (std::sync::Arc<[u32]>, _) =
            (sources.collect(), self.own_elements(shape));
        let mut part = |of: fn(&Cell) -> Val, def| -> Vec<Val> {
            let elements: Vec<Val> = cells.iter().map(of).collect();
            if elements.iter().all(|&val| val == Val::ZERO) {
                return vec![Val::ZERO; len as usize];
            }
            let result: Vec<Val> = (0..len).map(|_| self.b.graph.add_value(def)).collect();
            self.b.push(Rearrange { sources: sources.clone(), elements, result: result.clone() });
            result
        };
        let (low, high) = (part(|it| it.low, Def::Computed), part(|it| it.high, Def::Computed));
        let shadows = part(|it| it.shadow, Def::Shadow);
        (0..len as usize).map(|at| Cell::new([low[at], high[at]], shadows[at])).collect()
    }

    fn transpose_matrix(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (from, to) = (self.shape_of(inst.id(0))?, self.shape_of(inst.result)?);
        if (from.rows, from.columns) != (to.columns, to.rows) {
            return Err(MISMATCH);
        }
        self.needs_whole_wave("transposition of a matrix");
        let cells = self.cells(inst.id(0))?;
        Ok(self.rearranged(&cells, to, |row, column| column * from.columns + row))
    }

    fn apply(&mut self, function: Id, arguments: Vec<Value>) -> Lowered<Cell> {
        let location = self.location;
        let result = self.call(function, arguments)?;
        self.location = location;
        match result {
            Some(Value::Data(cells)) if cells.len() == 1 && !self.is_too_large() => Ok(cells[0]),
            _ => Err(Refusal::Needs("this function for its elements".to_owned())),
        }
    }

    /// The function gets the row, the column, the element, and the further operands. Of those that
    /// are matrices it gets the same element.
    fn map_matrix(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (shape, one) = (self.shape_of(inst.id(0))?, |cell| Value::data(vec![cell]));
        let len = self.own_elements(shape);
        let element = |own: u32| {
            let place = self.place_of(shape, own);
            let place =
                place.map(|(val, more)| one(Cell::defined(self.b.with(Alu::Add, val, more))));
            let mut arguments = place.to_vec();
            for id in [inst.id(0)].into_iter().chain(inst.ids_from(2)) {
                arguments.push(match self.shape_of(id) {
                    Ok(_) => one(*self.cells(id)?.get(own as usize).ok_or(MISMATCH)?),
                    Err(_) => self.value(id)?,
                });
            }
            self.apply(inst.id(1), arguments)
        };
        (0..len).map(element).collect()
    }

    /// The elements are combined row by row, from the first on.
    fn reduce_matrix(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (from, to) = (self.shape_of(inst.id(0))?, self.shape_of(inst.result)?);
        let mode = Reduce::from_bits_truncate(inst.word(1));
        // For rows and for columns: how many are combined, and how far the next result's lie.
        let spans = |whole: Reduce, len: u32| match mode {
            _ if mode.contains(whole) => (len, 0),
            _ if mode.contains(Reduce::_2X2) => (2, 2),
            _ => (1, 1),
        };
        let (rows, columns) = (spans(Reduce::COLUMN, from.rows), spans(Reduce::ROW, from.columns));
        let fits =
            |(count, step): (u32, u32), results: u32, len| (results - 1) * step + count <= len;
        if !fits(rows, to.rows, from.rows) || !fits(columns, to.columns, from.columns) {
            return Err(MISMATCH);
        }
        self.needs_whole_wave("reduction of a matrix");
        let (cells, mut result) = (self.cells(inst.id(0))?, Vec::new());
        for term in 0..rows.0 * columns.0 {
            let terms = self.rearranged(&cells, to, |row, column| {
                (row * rows.1 + term / columns.0) * from.columns
                    + column * columns.1
                    + term % columns.0
            });
            let combine = |(so_far, next): (&Cell, &Cell)| {
                self.apply(inst.id(2), [*so_far, *next].map(|it| Value::data(vec![it])).to_vec())
            };
            result = match term {
                0 => terms,
                _ => result.iter().zip(&terms).map(combine).collect::<Lowered<_>>()?,
            };
        }
        Ok(result)
    }

    /// The pointer to the matrix, for one to an element of it; else the same pointer.
    pub(super) fn whole_pointer(&mut self, id: Id) -> Lowered<Pointer> {
        if self.target.plan.path(id).is_none_or(|path| path.own_element.is_none()) {
            return self.pointer(id);
        }
        let (root, mut indices) = self.module.pointer_links(id);
        indices.pop();
        let root = self.pointer(root)?;
        indices.into_iter().try_fold(root, |pointer, index| self.step_into(pointer, index))
    }
}
