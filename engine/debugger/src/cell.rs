//! Values by lane, and their text. A lane without a value says why, and is never shown as zero.

use std::sync::Arc;

use trace_format::{Addresses, Lane, LaneMask, MatrixShape, Number, Scalar, TypeId};

use crate::Recording;

/// What a lane holds at one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Bits(u64),
    /// The specification gives it no value.
    Undefined,
    /// Nothing has been written yet.
    Unwritten,
    /// The lane took no part in the event.
    Inactive,
    /// The wave has no thread in this lane.
    Absent,
    /// The trace does not say.
    NotRecorded,
}

impl Cell {
    pub fn bits(self) -> Option<u64> {
        if let Self::Bits(bits) = self { Some(bits) } else { None }
    }

    pub fn text(self, scalar: Scalar, radix: Radix) -> String {
        match self {
            Self::Bits(bits) => radix.format(scalar, bits),
            Self::Undefined => "undef".to_owned(),
            Self::Unwritten | Self::Inactive | Self::Absent => "-".to_owned(),
            Self::NotRecorded => "?".to_owned(),
        }
    }
}

/// How numbers are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Radix {
    #[default]
    Natural,
    Hex,
    Binary,
    /// The bits, read as a float of the same width.
    Float,
}

impl Radix {
    fn format(self, scalar: Scalar, bits: u64) -> String {
        match self {
            _ if scalar == Scalar::Bool => Number::Bool(bits != 0).to_string(),
            Self::Hex => format!("{bits:#x}"),
            Self::Binary => format!("{bits:#b}"),
            Self::Float if scalar.bits() > 8 => {
                Scalar::Float(scalar.bits() as u8).number(bits).to_string()
            }
            Self::Natural | Self::Float => scalar.number(bits).to_string(),
        }
    }
}

/// One scalar in every lane of a wave.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The way from the whole value to this scalar, such as `.position.x`.
    pub path: String,
    pub scalar: Scalar,
    pub cells: Vec<Cell>,
    pub(crate) meaning: Meaning,
}

/// What is needed to show a scalar, besides its type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Meaning {
    Number,
    /// A pointer into one of these buffers.
    Pointer(Arc<Addresses>),
    /// An element of a cooperative matrix.
    Element(MatrixShape),
}

impl Meaning {
    fn text(&self, cell: Cell, scalar: Scalar, radix: Radix) -> String {
        match (self, cell, radix) {
            (Self::Pointer(buffers), Cell::Bits(address), Radix::Natural) => {
                buffers.describe(address)
            }
            _ => cell.text(scalar, radix),
        }
    }
}

impl Recording {
    pub(crate) fn meaning(&self, scalar: Scalar) -> Meaning {
        match scalar {
            Scalar::Address(_) => Meaning::Pointer(self.memory.addresses().clone()),
            _ => Meaning::Number,
        }
    }

    /// As [`Cell::text`], but a pointer is told by its buffer.
    pub fn cell_text(&self, cell: Cell, scalar: Scalar, radix: Radix) -> String {
        self.meaning(scalar).text(cell, scalar, radix)
    }

    /// One of the flattened scalars of a type.
    pub(crate) fn row(
        &self,
        ty: TypeId,
        index: u64,
        cells: impl FnOnce(Scalar) -> Vec<Cell>,
    ) -> Row {
        let (path, scalar) = self.program.leaf(&self.maps().types, ty, index);
        let meaning =
            self.matrix_around(ty, index).map_or_else(|| self.meaning(scalar), Meaning::Element);
        Row { path, scalar, cells: cells(scalar), meaning }
    }
}

impl Row {
    pub(crate) fn new(path: String, scalar: Scalar, cells: Vec<Cell>) -> Self {
        Self { path, scalar, cells, meaning: Meaning::Number }
    }

    /// The shape of the cooperative matrix that it is an element of.
    pub fn matrix(&self) -> Option<MatrixShape> {
        if let Meaning::Element(shape) = self.meaning { Some(shape) } else { None }
    }

    /// Whether it lies more than one step into its value, as in `[1][0]` or `.a.x`.
    pub(crate) fn is_nested(&self) -> bool {
        self.path.chars().skip(1).any(|c| ['.', '['].contains(&c))
    }

    pub fn cell(&self, lane: Lane) -> Cell {
        self.cells.get(lane.index()).copied().unwrap_or(Cell::Absent)
    }

    pub fn text(&self, lane: Lane, radix: Radix) -> String {
        self.meaning.text(self.cell(lane), self.scalar, radix)
    }

    /// The cell that these lanes share, if they all hold the same.
    pub fn uniform(&self, lanes: LaneMask) -> Option<Cell> {
        let first = self.cell(lanes.first()?);
        lanes.lanes().all(|lane| self.cell(lane) == first).then_some(first)
    }

    /// A lane's value as a real number, if it has one.
    pub fn real(&self, lane: Lane) -> Option<f64> {
        Some(self.scalar.number(self.cell(lane).bits()?).to_f64())
    }

    /// Of these lanes, one with the least finite value and one with the greatest.
    pub fn extremes(&self, lanes: LaneMask) -> Option<[Lane; 2]> {
        // Doubles cannot tell all 64-bit integers apart, so ties go by the bits.
        let key = |lane| {
            Some((self.real(lane).filter(|it| it.is_finite())?, self.cell(lane).bits(), lane))
        };
        let all = || lanes.lanes().filter_map(key);
        let order = |a: &(f64, _, _), b: &(f64, _, _)| {
            a.0.total_cmp(&b.0).then(Option::<u64>::cmp(&a.1, &b.1))
        };
        Some([all().min_by(order)?.2, all().max_by(order)?.2])
    }

    /// A lane's value as a mask of lanes, whose first word is the first row.
    pub fn mask(rows: &[Self], lane: Lane) -> Option<LaneMask> {
        let word = |mask: u128, row: &Self| {
            Some(mask << row.scalar.bits() | u128::from(row.cell(lane).bits()?))
        };
        rows.iter().rev().try_fold(0, word).filter(|_| !rows.is_empty()).map(LaneMask)
    }

    /// The lanes whose value is not zero.
    pub(crate) fn truths(&self) -> LaneMask {
        let holds =
            |cell: &Cell| cell.bits().is_some_and(|b| self.scalar.number(b).to_f64() != 0.0);
        (0..=u8::MAX)
            .zip(&self.cells)
            .filter(|(_, c)| holds(c))
            .map(|(lane, _)| Lane(lane))
            .collect()
    }

    /// A lane's whole value: `7`, or `(1, 2, 3)`.
    pub fn tuple(rows: &[Self], lane: Lane, radix: Radix) -> String {
        if let Some(shape) = rows
            .first()
            .and_then(Self::matrix)
            .filter(|it| rows.len() <= it.elements() as usize && rows.len() > 1)
        {
            let first: Vec<_> = rows.iter().take(4).map(|row| row.text(lane, radix)).collect();
            return format!("{}x{} ({}, ...)", shape.rows, shape.columns, first.join(", "));
        }
        let mut parts: Vec<_> = rows.iter().take(16).map(|row| row.text(lane, radix)).collect();
        if rows.len() > 16 {
            parts.push("...".to_owned());
        }
        if rows.len() == 1 { parts.remove(0) } else { format!("({})", parts.join(", ")) }
    }

    /// As [`Self::line`]. More lanes than are counted at a glance get their numbers below them, in
    /// lines of at most so many `columns`.
    pub(crate) fn labelled_lines(
        &self,
        name: &str,
        present: LaneMask,
        radix: Radix,
        columns: usize,
    ) -> Vec<String> {
        const GLANCE: usize = 8;
        let count = present.last().unwrap_or_default().index() + 1;
        if count <= GLANCE || self.uniform(present).and_then(Cell::bits).is_some() {
            return vec![self.line(name, present, radix)];
        }
        let texts: Vec<_> = (0..count).map(|lane| self.text(Lane(lane as u8), radix)).collect();
        let head = format!("{name}{} = [", self.path);
        let (indent, mut each) = (head.chars().count(), count.next_power_of_two());
        let width = |texts: &[String]| texts.iter().map(|text| text.len() + 2).sum::<usize>();
        while each > 1 && texts.chunks(each).any(|chunk| indent + width(chunk) >= columns) {
            each /= 2;
        }
        let mut lines = Vec::new();
        for (first, chunk) in (0..).step_by(each).zip(texts.chunks(each)) {
            let start = if first == 0 { head.as_str() } else { "" };
            let end = if first + each < count { "," } else { " ]" };
            lines.push(format!("{start:indent$} {}{end}", chunk.join(", ")));
            let quads = (first..).step_by(4).zip(chunk.chunks(4));
            let labels: String =
                quads.map(|(lane, quad)| format!("{lane:<0$}", width(quad))).collect();
            lines.push(format!("{:>indent$} {}", "lane", labels.trim_end()));
        }
        lines
    }

    /// The row as a line: `n = [ -, 3, 2, 1 ]`, or once if every lane has the same value.
    pub(crate) fn line(&self, name: &str, present: LaneMask, radix: Radix) -> String {
        let path = &self.path;
        if let Some(cell @ Cell::Bits(_)) = self.uniform(present).filter(|_| present.count() > 1) {
            return format!(
                "{name}{path} = {} in every lane",
                self.meaning.text(cell, self.scalar, radix)
            );
        }
        let lanes = 0..=present.last().unwrap_or_default().0;
        let cells: Vec<_> = lanes.map(|lane| self.text(Lane(lane), radix)).collect();
        format!("{name}{path} = [ {} ]", cells.join(", "))
    }
}

/// The low `width` bits.
pub(crate) fn truncate(bits: u64, width: u32) -> u64 {
    bits & (u64::MAX >> (64 - width))
}
