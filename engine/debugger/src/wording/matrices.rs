//! Cooperative matrices in rows and columns, and their ops in words.

use trace_format::{Lane, MatrixOp, MatrixShape, Role};

use crate::{Radix, Row, Step};

impl Row {
    /// The matrix that the rows begin with, as lines: one with the numbers of its columns, and one for
    /// each of its rows. It is the matrix as this lane last saw it.
    pub fn matrix_lines(rows: &[Self], lane: Lane, radix: Radix) -> Option<Vec<String>> {
        let shape = rows.first()?.matrix()?;
        let elements = rows.iter().take(shape.elements() as usize);
        let texts: Vec<String> = elements.map(|row| row.text(lane, radix)).collect();
        let numbers: Vec<String> = (0..shape.columns).map(|column| format!("[{column}]")).collect();
        let width = texts.iter().chain(&numbers).map(String::len).max().unwrap_or(0);
        let line = |label: &str, cells: &[String]| {
            cells
                .iter()
                .fold(format!("{label:>5}"), |line, cell| line + &format!(" {cell:>width$}"))
        };
        let body = (0..)
            .zip(texts.chunks(numbers.len()))
            .map(|(row, cells)| line(&format!("[{row}]"), cells));
        Some([line("", &numbers)].into_iter().chain(body).collect())
    }

    /// The same after a heading, and how many of the rows that covers.
    pub(crate) fn matrix_block(
        rows: &[Self],
        name: &str,
        lane: Lane,
        radix: Radix,
    ) -> Option<(Vec<String>, usize)> {
        let (mut lines, shape) = (Self::matrix_lines(rows, lane, radix)?, rows[0].matrix()?);
        let path = rows[0].path.strip_suffix("[0][0]")?;
        lines.insert(0, format!("{name}{path} = {} of the whole wave", matrix_name(shape)));
        Some((lines, rows.len().min(shape.elements() as usize)))
    }
}

pub fn matrix_name(MatrixShape { rows, columns, scalar }: MatrixShape) -> String {
    format!("{rows}x{columns} {scalar} matrix")
}

pub fn op_name(op: MatrixOp) -> &'static str {
    match op {
        MatrixOp::Unknown => "matrix op",
        MatrixOp::MultiplyAdd(_) => "multiply-add",
        MatrixOp::GetElement => "element read",
        MatrixOp::SetElement => "element write",
        MatrixOp::Length => "element count",
        MatrixOp::Transpose => "transposition",
        MatrixOp::Reduce => "reduction",
        MatrixOp::Map => "element-wise function",
    }
}

impl Step<'_> {
    /// What a matrix op gave, or one scalar of that.
    pub(crate) fn describe_matrix_op(
        self,
        op: MatrixOp,
        lane: Lane,
        scalars: Option<&[u32]>,
    ) -> String {
        let (rows, name) = (self.field(Role::Result), op_name(op));
        let one =
            if let Some(&[at]) = scalars { rows.get(at as usize).zip(Some(at)) } else { None };
        match (op, one.zip(self.matrix(Role::Result))) {
            (MatrixOp::MultiplyAdd(_), Some(((element, at), shape))) => {
                let (row, column) = (at / shape.columns, at % shape.columns);
                let (place, value) = (&element.path, element.text(lane, Radix::Natural));
                format!(
                    "{name}: row {row} of A times column {column} of B, plus C{place}, is {value}"
                )
            }
            (_, Some(((element, _), _))) => {
                format!("{name} gives {} at {}", element.text(lane, Radix::Natural), element.path)
            }
            (MatrixOp::GetElement, None) => {
                format!("one of the lane's own elements is {}", self.value_text(Role::Result, lane))
            }
            (_, None) => format!("{name} gives {}", self.value_text(Role::Result, lane)),
        }
    }

    /// The latest such event up to this one, with its name and its matrix.
    pub fn latest_matrix_event(self) -> Option<(Self, (String, Vec<Row>))> {
        let earlier = self.earlier().take(if self.program().has_matrices { 10_000 } else { 0 });
        [self].into_iter().chain(earlier).find_map(|step| Some((step, step.matrix_event()?)))
    }

    /// For an op, a load or a store of a matrix: what it does, and the matrix that it gives or moves.
    fn matrix_event(self) -> Option<(String, Vec<Row>)> {
        let role =
            [Role::Result, Role::Value].into_iter().find(|&role| self.matrix(role).is_some())?;
        let (lane, shape) = (self.mask().first()?, matrix_name(self.matrix(role)?));
        let what = match self.site().kind {
            trace_format::SiteKind::Matrix(op) => op_name(op).to_owned(),
            trace_format::SiteKind::Load => format!("load from {}", self.target(lane)),
            trace_format::SiteKind::Store => format!("store to {}", self.target(lane)),
            _ => return None,
        };
        Some((format!("{what} · {shape}"), self.field(role)))
    }
}
