//! Records cooperative matrices in rows and columns, however a device spreads them over its lanes.
//!
//! Each lane logs its own elements, which is safe in divergent flow too. To learn which those are, a
//! wave first loads two matrices of each type, whose elements are the numbers of their rows and of
//! their columns, and each lane writes down what it got.

use spirv::{CooperativeMatrixLayout, Op, StorageClass};
use trace_format::{Lane, MatrixShape, Minifloat, Scalar};

use super::Piece;
use super::values::Event;
use super::writer::Writer;
use crate::{Id, Plan, matrix_shape};

/// The buffer of words that those matrices are loaded from, and that the lanes answer in.
#[derive(Clone, Debug)]
pub struct MatrixTables {
    /// In descriptor set 0.
    pub binding: u32,
    pub contents: Vec<u8>,
    wave_size: u32,
    tables: Vec<Table>,
}

/// The part of the buffer for one type. Places and lengths are in words.
#[derive(Clone, Copy, Debug)]
struct Table {
    ty: Id,
    shape: MatrixShape,
    /// The matrix of row numbers, and that of column numbers.
    numbers: [u32; 2],
    stride: u32,
    /// For each lane and each of its elements, the two numbers.
    answers: u32,
}

/// Where a device keeps the elements of one type of matrix.
#[derive(Clone, Debug)]
pub struct MatrixLayout {
    /// For each element, row by row: its lane, and its position among that lane's own.
    pub holders: Vec<Option<(Lane, usize)>>,
    scalar: Scalar,
}

impl MatrixLayout {
    /// The bits of the element that a lane logged as this word.
    pub fn bits(&self, word: u32) -> u32 {
        match self.scalar {
            Scalar::Minifloat(kind) => kind.encode(f32::from_bits(word).into()),
            scalar => word & u32::MAX >> (32 - scalar.bits()),
        }
    }
}

/// The bits that stand for row or column 0. Those that follow are normal floats, which no move changes.
fn first_number(scalar: Scalar) -> u32 {
    match scalar {
        Scalar::Float(16) | Scalar::Minifloat(Minifloat::Bfloat16) => 0x3c00,
        Scalar::Float(_) => 1f32.to_bits(),
        Scalar::Minifloat(_) => 8,
        _ => 1,
    }
}

impl MatrixTables {
    /// None if the module has no matrix that can be recorded.
    pub(super) fn new(plan: &Plan, wave_size: u32, binding: u32) -> Option<Self> {
        let (mut contents, mut tables) = (Vec::new(), Vec::new());
        for ty in plan.module.matrix_types().take(u16::MAX.into()) {
            let shape = matrix_shape(&plan.module, &plan.constants, ty);
            let Some(shape) = shape.filter(|shape| shape.scalar.bits() <= 32) else { continue };
            let (first, bytes) = (first_number(shape.scalar), shape.scalar.bytes() as usize);
            let numbers = [true, false].map(|of_rows| {
                let start = contents.len() as u32 / 4;
                for row in 0..shape.rows {
                    for column in 0..shape.columns {
                        let number = first + if of_rows { row } else { column };
                        contents.extend(&number.to_le_bytes()[..bytes]);
                    }
                    contents.resize(contents.len().next_multiple_of(16), 0);
                }
                start
            });
            let (stride, answers) =
                ((numbers[1] - numbers[0]) / shape.rows, contents.len() as u32 / 4);
            contents.resize(
                contents.len() + 8 * shape.elements().next_multiple_of(wave_size) as usize,
                0,
            );
            tables.push(Table { ty: ty.result, shape, numbers, stride, answers });
        }
        (!tables.is_empty()).then_some(Self { binding, contents, wave_size, tables })
    }

    /// The layout of each type, from the buffer as a dispatch left it.
    pub fn layouts(&self, buffer: &[u8]) -> Vec<MatrixLayout> {
        let layout = |&Table { shape, answers, .. }: &Table| {
            let holders = vec![None; shape.elements() as usize];
            let mut layout = MatrixLayout { holders, scalar: shape.scalar };
            let own = shape.elements().div_ceil(self.wave_size);
            for at in (0..own * self.wave_size).rev() {
                let [row, column] = [0, 1].map(|half| {
                    let word =
                        Scalar::Uint(32).read(buffer, 4 * (answers + 2 * at + half) as usize);
                    layout.bits(word.unwrap_or(0) as u32).wrapping_sub(first_number(shape.scalar))
                });
                if row < shape.rows && column < shape.columns {
                    layout.holders[(row * shape.columns + column) as usize] =
                        Some((Lane((at / own) as u8), (at % own) as usize));
                }
            }
            layout
        };
        self.tables.iter().map(layout).collect()
    }
}

impl Writer<'_> {
    /// At the entry, where the whole wave is together.
    pub fn find_matrix_layouts(&mut self, lane: Id) {
        let Some(MatrixTables { binding, tables, .. }) = self.matrices.clone() else { return };
        let (buffer, zero) = (self.storage_buffer(self.uint, 4, binding), self.constant(0));
        let class = StorageClass::StorageBuffer as u32;
        let pointer = self.declare(Op::TypePointer, Id::NONE, &[class, self.uint.0]);
        let by_rows = self.constant(CooperativeMatrixLayout::RowMajorKHR as u32);
        for table in tables {
            if self.allow_arithmetic(table.shape.scalar).is_none() {
                continue;
            }
            for (half, start) in (0..).zip(table.numbers) {
                let [start, stride] = [start, table.stride].map(|words| self.constant(words));
                let from = self.value(Op::AccessChain, pointer, &[buffer, zero, start]);
                let numbers =
                    self.value(Op::CooperativeMatrixLoadKHR, table.ty, &[from, by_rows, stride]);
                let words = self.matrix_words(numbers, table.ty).unwrap_or_default().words;
                let each_lane = self.constant(2 * words.len() as u32);
                for (own, word) in (0..).zip(words) {
                    let first = self.constant(table.answers + 2 * own + half);
                    let index = self.multiply_add(lane, each_lane, first);
                    let to = self.value(Op::AccessChain, pointer, &[buffer, zero, index]);
                    self.effect(Op::Store, &[to, word]);
                }
            }
        }
    }

    /// The lane's own elements of a matrix. Every device gives a lane at least its share.
    pub fn matrix_words(&mut self, matrix: Id, ty: Id) -> Option<Event> {
        let tables = &self.matrices.as_ref()?.tables;
        let position = tables.iter().position(|table| table.ty == ty)?;
        let (shape, component) = (tables[position].shape, self.module.def(ty)?.id(0));
        let mut event = Event::default();
        for own in 0..shape.elements().div_ceil(self.settings.wave_size) {
            let element = self.raw(Op::CompositeExtract, component, vec![matrix.0, own]);
            event.words.extend(self.scalar_words(element, component, shape.scalar).words);
            event.pieces.push(Piece::OwnElement(position as u16));
        }
        event.pieces.resize(shape.elements() as usize, Piece::OthersElement);
        Some(event)
    }

    /// The pointer to the matrix, for one to an element of it, else the same pointer; and its pointee.
    pub fn whole_pointer(&mut self, pointer: Id) -> Option<(Id, Id)> {
        let module = self.module;
        let (class, pointee) = module.pointee(module.type_of(pointer))?;
        if self.plan.path(pointer).is_none_or(|path| path.own_element.is_none()) {
            return Some((pointer, pointee));
        }
        let (root, mut indices) = module.pointer_links(pointer);
        indices.pop();
        let matrix =
            indices.iter().try_fold(module.pointee(module.type_of(root))?.1, |ty, &index| {
                let def = module.def(ty)?;
                let member = (def.op == Op::TypeStruct).then(|| self.plan.constants.word(index));
                Some(def.id(member.unwrap_or(Some(0))? as usize))
            })?;
        if indices.is_empty() {
            return Some((root, matrix));
        }
        let ty = self.declare(Op::TypePointer, Id::NONE, &[class as u32, matrix.0]);
        Some((self.value(Op::AccessChain, ty, &[&[root], &indices[..]].concat()), matrix))
    }
}
