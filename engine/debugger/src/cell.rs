//! Values by lane, and their text. A lane without a value says why, and is never shown as zero.

use trace_format::{Lane, LaneMask, Number, Scalar};

use crate::Fact;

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

    pub(crate) fn fact(self, scalar: Scalar) -> Fact {
        self.bits().map(|bits| scalar.number(bits)).into()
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The way from the whole value to this scalar, such as `.position.x`.
    pub path: String,
    pub scalar: Scalar,
    pub cells: Vec<Cell>,
}

impl Row {
    /// Whether it lies more than one step into its value, as in `[1][0]` or `.a.x`.
    pub(crate) fn is_nested(&self) -> bool {
        self.path.chars().skip(1).any(|c| ['.', '['].contains(&c))
    }

    pub fn cell(&self, lane: Lane) -> Cell {
        self.cells.get(lane.index()).copied().unwrap_or(Cell::Absent)
    }

    pub fn text(&self, lane: Lane, radix: Radix) -> String {
        self.cell(lane).text(self.scalar, radix)
    }

    /// The cell that these lanes share, if they all hold the same.
    pub fn uniform(&self, lanes: LaneMask) -> Option<Cell> {
        let first = self.cell(lanes.first()?);
        lanes.lanes().all(|lane| self.cell(lane) == first).then_some(first)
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
        let mut parts: Vec<_> = rows.iter().take(16).map(|row| row.text(lane, radix)).collect();
        if rows.len() > 16 {
            parts.push("...".to_owned());
        }
        if rows.len() == 1 { parts.remove(0) } else { format!("({})", parts.join(", ")) }
    }

    /// One entry a lane: a number, a list of the flattened scalars, or nothing.
    pub(crate) fn facts(rows: &[Self], lanes: u32) -> Fact {
        (0..lanes).map(|lane| Self::lane_fact(rows, Lane(lane as u8))).collect()
    }

    pub(crate) fn lane_fact(rows: &[Self], lane: Lane) -> Fact {
        match rows {
            [row] => row.cell(lane).fact(row.scalar),
            _ if rows.iter().all(|row| row.cell(lane).bits().is_none()) => Fact::None,
            _ => rows.iter().map(|row| row.cell(lane).fact(row.scalar)).collect(),
        }
    }

    /// The row as a line: `n = [ -, 3, 2, 1 ]`, or once if every lane has the same value.
    pub(crate) fn line(&self, name: &str, present: LaneMask, radix: Radix) -> String {
        let path = &self.path;
        if let Some(cell @ Cell::Bits(_)) = self.uniform(present).filter(|_| present.count() > 1) {
            return format!("{name}{path} = {} in every lane", cell.text(self.scalar, radix));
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
