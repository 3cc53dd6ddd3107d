//! Cooperative matrices. One belongs to its wave, so an event holds all its elements, row by row,
//! and the same in each lane. No trace says which lane of a device held which element.

use crate::{Scalar, Shape, Type, TypeId, Types};

/// The most rows or columns of a cooperative matrix.
pub const MAX_MATRIX_SIDE: u32 = 128;

/// The shape of a cooperative matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// The number of rows.
    pub rows: u32,
    /// The number of columns.
    pub columns: u32,
    /// The type of an element.
    pub scalar: Scalar,
}

impl MatrixShape {
    /// The number of its elements.
    pub fn elements(self) -> u32 {
        self.rows * self.columns
    }
}

/// What a wave does with cooperative matrices, besides loads, stores and arithmetic by element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixOp {
    /// An op of a later release.
    Unknown,
    /// `A × B + C`, where `A` has this many columns. The site's value is `A`, `B` and `C` in a row.
    MultiplyAdd(u32),
    /// Each lane reads one of its own elements. The device chooses which those are.
    GetElement,
    /// Each lane replaces one of its own elements.
    SetElement,
    /// The number of elements that each lane has.
    Length,
    /// The rows become columns.
    Transpose,
    /// Rows, columns or squares are combined by a function.
    Reduce,
    /// A function is applied to each element.
    Map,
}

impl Types {
    /// The shape of a type that is a cooperative matrix.
    pub fn matrix(&self, ty: TypeId) -> Option<MatrixShape> {
        let Type::Sequence { shape: Shape::Cooperative, element, len: Some(rows), .. } = self[ty]
        else {
            return None;
        };
        let Type::Sequence { element, len: Some(columns), .. } = self[element] else { return None };
        let Type::Scalar(scalar) = self[element] else { return None };
        let fits = [rows, columns].iter().all(|side| (1..=MAX_MATRIX_SIDE).contains(side));
        fits.then_some(MatrixShape { rows, columns, scalar })
    }

    /// Whether a type is a cooperative matrix, or has one among its parts.
    pub fn holds_matrix(&self, ty: TypeId) -> bool {
        match &self[ty] {
            Type::Sequence { shape, element, .. } => {
                *shape == Shape::Cooperative || self.holds_matrix(*element)
            }
            Type::Struct { members, .. } => members.iter().any(|it| self.holds_matrix(it.ty)),
            _ => false,
        }
    }

    /// The cooperative matrices within a value, each with the number of scalars before it. Look at
    /// [`Self::scalar_count`] first if the type may be huge.
    pub fn matrices(&self, ty: TypeId) -> Vec<(u64, MatrixShape)> {
        let parts: Vec<TypeId> = match (&self[ty], self.matrix(ty)) {
            (_, Some(shape)) => return vec![(0, shape)],
            _ if !self.holds_matrix(ty) => return Vec::new(),
            (Type::Sequence { element, len, .. }, _) => vec![*element; len.unwrap_or(0) as usize],
            (Type::Struct { members, .. }, _) => members.iter().map(|it| it.ty).collect(),
            _ => Vec::new(),
        };
        let (mut found, mut start) = (Vec::new(), 0u64);
        for part in parts {
            found.extend(self.matrices(part).into_iter().map(|(at, shape)| (start + at, shape)));
            start = start.saturating_add(self.scalar_count(part));
        }
        found
    }
}
