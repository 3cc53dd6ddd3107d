//! Cooperative matrices: where the elements of one lie in memory, and which of them feed a result.

use trace_format::{Leaf, MatrixOp, MatrixShape, Role, Type, TypeId};

use crate::sources::Scalars;
use crate::{Recording, Step};

impl Recording {
    /// The matrix that one of the flattened scalars of a type is an element of.
    pub(crate) fn matrix_around(&self, ty: TypeId, index: u64) -> Option<MatrixShape> {
        let (types, scalars) = (&self.maps().types, &self.program.scalars);
        match &types[ty] {
            _ if !self.program.has_matrices => None,
            Type::Sequence { element, .. } => types
                .matrix(ty)
                .or_else(|| self.matrix_around(*element, index.checked_rem(scalars[*element])?)),
            Type::Struct { members, .. } => {
                let mut rest = index;
                let mut holds =
                    |ty| rest.checked_sub(scalars[ty]).map(|left| rest = left).is_none();
                let member = members.iter().find(|member| holds(member.ty))?;
                self.matrix_around(member.ty, rest)
            }
            _ => None,
        }
    }
}

impl Step<'_> {
    /// The shape of the field with this role, if that is a matrix.
    pub(crate) fn matrix(self, role: Role) -> Option<MatrixShape> {
        self.maps().types.matrix(self.field_columns(role)?.0)
    }

    /// For a load or a store of a matrix: its elements, row by row, with their offsets from its start.
    pub(crate) fn matrix_leaves(self) -> Option<Vec<Leaf>> {
        let MatrixShape { rows, columns, scalar } = self.matrix(Role::Value)?;
        let lane = self.mask().first()?.index();
        let stride = |role| Some(*self.column(role)?.bits.get(lane)? as u32);
        let strides = [stride(Role::RowStride), stride(Role::ColumnStride)];
        strides[0].or(strides[1])?;
        let [down, across] = strides.map(|stride| stride.unwrap_or(scalar.bytes()));
        let offset = |at: u32| {
            (at / columns)
                .saturating_mul(down)
                .saturating_add((at % columns).saturating_mul(across))
        };
        Some((0..rows * columns).map(|at| Leaf { scalar, offset: offset(at) }).collect())
    }

    /// The scalars of a matrix op's operands that these scalars of its result are made of. None for all.
    pub(crate) fn matrix_sources(self, op: MatrixOp, scalars: Option<&[u32]>) -> Option<Scalars> {
        let MatrixShape { rows, columns, .. } = self.matrix(Role::Result)?;
        let all: Scalars = (0..rows * columns).collect();
        let places = scalars.unwrap_or(&all).iter().map(|at| (at / columns, at % columns));
        let mut sources: Scalars = match op {
            MatrixOp::MultiplyAdd(depth @ ..=trace_format::MAX_MATRIX_SIDE) => {
                let (b, c) = (rows * depth, (rows + columns) * depth);
                let terms = |(row, column): (u32, u32)| {
                    let factors =
                        (0..depth).flat_map(move |k| [row * depth + k, b + k * columns + column]);
                    factors.chain([c + row * columns + column])
                };
                places.flat_map(terms).collect()
            }
            MatrixOp::Transpose => places.map(|(row, column)| column * rows + row).collect(),
            MatrixOp::Map => places.map(|(row, column)| row * columns + column).collect(),
            _ => return None,
        };
        sources.sort_unstable();
        sources.dedup();
        Some(sources)
    }
}
