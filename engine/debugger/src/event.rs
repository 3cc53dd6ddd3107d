//! What one event holds: its values by lane, and which way it sends its lanes.

use std::ops::Range;

use trace_format::{Column, Lane, LaneMask, Role, SiteKind, TypeId};

use crate::cell::truncate;
use crate::index::RegionKind;
use crate::{Cell, Row, Step, program};

/// The most scalars of one value that are shown at once.
pub const MAX_ROWS: u64 = 1024;

impl<'a> Step<'a> {
    /// The type and the columns of the first field with this role.
    pub(crate) fn field_columns(self, role: Role) -> Option<(TypeId, Range<usize>)> {
        self.fields().find(|(own, ..)| *own == role).map(|(_, ty, columns)| (ty, columns))
    }

    pub(crate) fn fields(self) -> impl Iterator<Item = (Role, TypeId, Range<usize>)> {
        self.site().fields.iter().scan(0, move |start, field| {
            let end = *start + self.program().scalars[field.ty] as usize;
            Some((field.role, field.ty, std::mem::replace(start, end)..end))
        })
    }

    /// The value with this role: a row for each scalar, or none if the event has no such value.
    pub(crate) fn field(self, role: Role) -> Vec<Row> {
        self.field_columns(role).map_or(Vec::new(), |(ty, columns)| self.rows(ty, columns))
    }

    pub(crate) fn rows(self, ty: TypeId, columns: Range<usize>) -> Vec<Row> {
        let count = columns.len().min(MAX_ROWS as usize);
        let decoded = self.wave.log.some_columns(self.index, columns.start..columns.start + count);
        (0..count).map(|index| self.decoded_row(ty, index as u64, decoded.get(index))).collect()
    }

    /// One scalar of the value whose columns begin at `start`.
    pub(crate) fn one_row(self, ty: TypeId, start: usize, index: u64) -> Row {
        let at = start + index as usize;
        self.decoded_row(ty, index, self.wave.log.some_columns(self.index, at..at + 1).first())
    }

    fn decoded_row(self, ty: TypeId, index: u64, column: Option<&Column>) -> Row {
        let (mask, present, blind) = (self.mask(), self.wave.present(), self.blind());
        let cell = |lane, bits| match column_cell(column, lane) {
            _ if !present.contains(lane) => Cell::Absent,
            _ if !mask.contains(lane) => Cell::Inactive,
            _ if blind.contains(lane) => Cell::NotRecorded,
            Cell::Bits(own) => Cell::Bits(truncate(own, bits)),
            other => other,
        };
        self.wave.recording.row(ty, index, |scalar| {
            (0..self.wave.size()).map(|lane| cell(Lane(lane as u8), scalar.bits())).collect()
        })
    }

    /// The first column of a field, as it was recorded.
    pub(crate) fn column(self, role: Role) -> Option<Column> {
        let start = self.field_columns(role).filter(|(_, columns)| !columns.is_empty())?.1.start;
        self.wave.log.some_columns(self.index, start..start + 1).pop().filter(|c| c.recorded)
    }

    /// For a branch or a switch, each value of its condition with the lanes that have it. An
    /// undefined condition still sends its lane one way, by the bits that were recorded.
    pub(crate) fn ways(self) -> Vec<(u64, LaneMask)> {
        let mut ways: Vec<(u64, LaneMask)> = Vec::new();
        let Some(column) = self.column(Role::Value) else { return ways };
        for lane in (self.mask() & !self.blind()).lanes() {
            let bits = column.bits[lane.index()];
            match ways.iter_mut().find(|(value, _)| *value == bits) {
                Some((_, lanes)) => *lanes |= LaneMask::single(lane),
                None => ways.push((bits, LaneMask::single(lane))),
            }
        }
        ways
    }

    /// For a branch, the lanes whose condition is `value`.
    pub(crate) fn lanes_with(self, value: bool) -> LaneMask {
        let ways = self.ways().into_iter().filter(|(bits, _)| (*bits != 0) == value);
        ways.fold(LaneMask::EMPTY, |all, (_, lanes)| all | lanes)
    }

    /// Whether it sends its lanes different ways.
    pub(crate) fn splits(self) -> bool {
        match &self.site().kind {
            _ if self.mask().count() < 2 || !self.is_shown() => false,
            SiteKind::Branch { .. } => self.ways().len() > 1,
            SiteKind::Switch { .. } => {
                let next = self.wave.step(self.index + 1);
                self.ways().len() > 1 && next.is_some_and(|next| next.mask() != self.mask())
            }
            _ => false,
        }
    }

    /// Whether lanes that had parted are together again here.
    pub(crate) fn joins(self) -> bool {
        let may_join = matches!(
            self.site().kind,
            SiteKind::Join(_) | SiteKind::Iteration(_) | SiteKind::Returned(_)
        );
        let grew = |before: Self| !(self.mask() & !before.mask()).is_empty();
        may_join && self.is_shown() && self.before().is_some_and(grew)
    }

    /// Whether the run of a line that begins here splits its lanes.
    pub fn line_splits(self) -> bool {
        self.later().take(200).take_while(|step| !step.facts().statement).any(Step::splits)
    }

    /// The source text of a branch's condition, where it can be told.
    pub(crate) fn condition(self) -> Option<&'a str> {
        let (site, maps) = (self.site(), self.maps());
        let line = self.wave.recording.line(site.location?);
        // The branch of a `&&`, a `||` or a `?:` tests only a part of the line's condition.
        let is_part = matches!(site.kind, SiteKind::Branch { construct: Some(id), leaves_loop_on: None }
            if maps.constructs[id].merge == site.location);
        let has_parts = ["&&", "||", "?"].iter().any(|sign| line.contains(sign));
        program::condition(line).filter(|_| !(is_part && has_parts))
    }

    /// The iteration of the innermost loop around it, from 1.
    pub(crate) fn iteration(self) -> Option<u32> {
        self.regions().find_map(|region| match region.kind {
            RegionKind::Iteration(_, number) => Some(number),
            RegionKind::Call(_) | RegionKind::Choice(_) | RegionKind::Loop(_) => None,
        })
    }
}

/// What an active lane holds in a column, which a damaged trace may lack.
pub(crate) fn column_cell(column: Option<&Column>, lane: Lane) -> Cell {
    match column {
        Some(column) if column.undefined.contains(lane) => Cell::Undefined,
        Some(column) => column.bits.get(lane.index()).map_or(Cell::NotRecorded, |b| Cell::Bits(*b)),
        None => Cell::NotRecorded,
    }
}
