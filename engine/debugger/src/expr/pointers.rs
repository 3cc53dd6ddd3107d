//! Expressions follow pointers, as in C: `p[i]`, `*p`, `p->member` or `p.member`, and `p + i`.

use trace_format::{Lane, Scalar, Shape, Type, TypeId};

use super::eval::{Home, Value};
use super::{ExpressionScope, arithmetic};
use crate::{Cell, Error, ExpressionError, Row};

impl ExpressionScope<'_> {
    /// Whether a value is one pointer.
    pub(super) fn is_pointer(self, value: &Value) -> bool {
        match value {
            Value::Rows(rows) => matches!(rows[..], [Row { scalar: Scalar::Address(_), .. }]),
            Value::Stored(_, ty, _) => {
                matches!(self.recording.maps().types[*ty], Type::Scalar(Scalar::Address(_)))
            }
            Value::Descriptors(_) | Value::Apart(_) | Value::Image(_) => false,
        }
    }

    /// What a pointer points to, and the distance to the next of those. There is no next after a
    /// block that fills its buffer.
    fn pointee(self, pointer: &Row) -> Option<(TypeId, Option<u32>)> {
        let (maps, Scalar::Address(number)) = (self.recording.maps(), pointer.scalar) else {
            return None;
        };
        let contents = *maps.pointees.get(usize::from(number))?;
        Some(match maps.types[contents] {
            Type::Sequence { shape: Shape::Array, element, stride, .. } => (element, Some(stride)),
            _ => (contents, None),
        })
    }

    /// `pointer + count` or `pointer - count`; none if the operands are others.
    pub(super) fn moved(self, op: &str, pointer: &[Row], count: &[Row]) -> Option<Row> {
        let ("+" | "-", [pointer], [count @ Row { scalar: Scalar::Int(_) | Scalar::Uint(_), .. }]) =
            (op, pointer, count)
        else {
            return None;
        };
        let stride = self.pointee(pointer)?.1.unwrap_or(1);
        let stride = self.scalar(Scalar::Int(64), |_| stride.into());
        let bytes = arithmetic::binary("*", count, &stride).ok()?;
        Some(Row { cells: arithmetic::binary(op, pointer, &bytes).ok()?.cells, ..pointer.clone() })
    }

    /// What a pointer points to. With an index it is an element of what lies there.
    pub(super) fn follow(self, pointer: Value, index: Option<&[Row]>) -> Result<Value, Error> {
        let rows = self.load(pointer)?;
        let not_one = || Error::from(ExpressionError::NoPointer);
        let [pointer] = &rows[..] else { return Err(not_one()) };
        let (ty, stride) = self.pointee(pointer).ok_or_else(not_one)?;
        let target = match index.filter(|_| stride.is_some()) {
            Some(index) => self.moved("+", &rows, index).ok_or(ExpressionError::BadIndex)?,
            None => pointer.clone(),
        };
        let addresses = self.recording.memory.addresses();
        let home = |lane: Lane| addresses.nearest(pointer.cell(lane).bits()?);
        let mut homes: Vec<usize> = self.present().lanes().filter_map(home).collect();
        homes.sort_unstable();
        homes.dedup();
        let part = |&element: &usize| {
            let buffer = &addresses.buffers()[element];
            let offset = |lane| match (target.cell(lane), home(lane)) {
                (Cell::Bits(address), Some(own)) if own == element => {
                    let offset = address.wrapping_sub(buffer.start);
                    if offset < buffer.len.into() { Cell::Bits(offset) } else { Cell::Undefined }
                }
                (Cell::Bits(_), Some(_)) => Cell::Absent,
                (Cell::Bits(_), None) => Cell::Undefined,
                (missing, _) => missing,
            };
            Value::Stored(Home::Memory(buffer.view()), ty, self.by_lane(offset))
        };
        let mut parts: Vec<Value> = homes.iter().map(part).collect();
        let value = match parts.len() {
            0 => {
                let first = self.present().first().unwrap_or_default();
                let text = pointer.text(first, crate::Radix::Natural);
                return Err(ExpressionError::PointsNowhere(text).into());
            }
            1 => parts.remove(0),
            _ => Value::Apart(parts),
        };
        match index.filter(|_| stride.is_none()) {
            Some(index) => self.index(value, index),
            None => Ok(value),
        }
    }

    /// The rows of a value that lies in another buffer for some lanes.
    pub(super) fn load_apart(self, parts: Vec<Value>) -> Result<Vec<Row>, Error> {
        let mut all = parts.into_iter().map(|part| self.load(part));
        let mut rows = all.next().unwrap_or(Ok(Vec::new()))?;
        for others in all {
            for (row, other) in rows.iter_mut().zip(others?) {
                let open =
                    row.cells.iter_mut().zip(other.cells).filter(|(own, _)| **own == Cell::Absent);
                open.for_each(|(own, cell)| *own = cell);
            }
        }
        Ok(rows)
    }
}
