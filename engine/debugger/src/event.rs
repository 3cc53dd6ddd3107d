//! What one event holds, and what it did, in words and as facts.

use std::ops::Range;

use trace_format::{Barrier, Column, Lane, LaneMask, OUT_OF_BOUNDS, Role, SiteKind, TypeId};

use crate::cell::truncate;
use crate::index::RegionKind;
use crate::{Cell, Fact, Radix, Row, Step, program};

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

    fn rows(self, ty: TypeId, columns: Range<usize>) -> Vec<Row> {
        let count = columns.len().min(MAX_ROWS as usize);
        let decoded = self.wave.log.some_columns(self.index, columns.start..columns.start + count);
        let (mask, present) = (self.mask(), self.wave.present());
        let row = |index: usize| {
            let (path, scalar) = self.program().leaf(&self.maps().types, ty, index as u64);
            let cell = |lane| match column_cell(decoded.get(index), lane) {
                _ if !present.contains(lane) => Cell::Absent,
                _ if !mask.contains(lane) => Cell::Inactive,
                Cell::Bits(bits) => Cell::Bits(truncate(bits, scalar.bits())),
                other => other,
            };
            let cells = (0..self.wave.size()).map(|lane| cell(Lane(lane as u8))).collect();
            Row { path, scalar, cells }
        };
        (0..count).map(row).collect()
    }

    /// The first column of a field, as it was recorded.
    pub(crate) fn column(self, role: Role) -> Option<Column> {
        let start = self.field_columns(role).filter(|(_, columns)| !columns.is_empty())?.1.start;
        self.wave.log.some_columns(self.index, start..start + 1).pop().filter(|c| c.recorded)
    }

    /// A lane's value with this role, as text.
    pub(crate) fn value_text(self, role: Role, lane: Lane) -> String {
        Row::tuple(&self.field(role), lane, Radix::Natural)
    }

    /// For a branch or a switch, each value of its condition with the lanes that have it. An
    /// undefined condition still sends its lane one way, by the bits that were recorded.
    pub(crate) fn ways(self) -> Vec<(u64, LaneMask)> {
        let mut ways: Vec<(u64, LaneMask)> = Vec::new();
        let Some(column) = self.column(Role::Value) else { return ways };
        for lane in self.mask().lanes() {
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
        may_join && self.is_shown() && self.earlier().next().is_some_and(grew)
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

    /// The turn of the innermost loop around it, from 1.
    pub(crate) fn turn(self) -> Option<u32> {
        self.regions().find_map(|region| match region.kind {
            RegionKind::Turn(_, number) => Some(number),
            RegionKind::Call(_) | RegionKind::Choice(_) | RegionKind::Loop(_) => None,
        })
    }

    /// The kind of event, as `export` names it.
    pub(crate) fn kind_name(self) -> &'static str {
        match self.site().kind {
            SiteKind::Statement => "statement",
            SiteKind::Write(_) => "write",
            SiteKind::Temporary => "temporary",
            SiteKind::Branch { .. } => "branch",
            SiteKind::Switch { .. } => "switch",
            SiteKind::Iteration(_) => "iteration",
            SiteKind::Break(_) => "break",
            SiteKind::Continue(_) => "continue",
            SiteKind::Join(_) => "join",
            SiteKind::Call { .. } => "call",
            SiteKind::Return => "return",
            SiteKind::Returned(_) => "returned",
            SiteKind::Load => "load",
            SiteKind::Store => "store",
            SiteKind::Atomic(_) => "atomic",
            SiteKind::WaveOp { .. } => "wave-op",
            SiteKind::Barrier(_) => "barrier",
            SiteKind::Print(_) => "print",
        }
    }

    /// What a lane writes or reads here, as the source would name it: `v.x`, `Out[3]`.
    pub(crate) fn target(self, lane: Lane) -> String {
        let SiteKind::Write(id) = self.site().kind else { return self.access_name(lane) };
        let (variable, program) = (&self.maps().variables[id], self.program());
        let count = self.field_columns(Role::Value).map_or(0, |(_, columns)| columns.len() as u64);
        let offset = self.column(Role::Offset).and_then(|c| c.bits.get(lane.index()).copied());
        let path = match offset.unwrap_or(0) {
            _ if count >= program.scalars[variable.ty] => String::new(),
            offset if offset >= OUT_OF_BOUNDS.into() => "[out of bounds]".to_owned(),
            offset => program.path(&self.maps().types, variable.ty, offset, count).0,
        };
        format!("{}{path}", variable.name)
    }

    /// What happened, with the values of `lane`, or of the first active lane if that one is off.
    pub fn describe(self, lane: Lane) -> String {
        let lane =
            if self.mask().contains(lane) { lane } else { self.mask().first().unwrap_or(lane) };
        let value = |role| self.value_text(role, lane);
        let function = |id| &self.maps().functions[id].name;
        match &self.site().kind {
            SiteKind::Statement => self.source().to_owned(),
            SiteKind::Write(_) => format!("{} = {}", self.target(lane), value(Role::Value)),
            SiteKind::Temporary => "a temporary of the compiler".to_owned(),
            SiteKind::Branch { leaves_loop_on: Some(leave), .. } => match self.lanes_with(*leave) {
                LaneMask::EMPTY => "every lane stays in the loop".to_owned(),
                lanes => format!("the loop ends for {}", lanes.describe()),
            },
            SiteKind::Branch { .. } => {
                let condition = self.condition().unwrap_or("the condition");
                format!("{condition} holds in {}", self.lanes_with(true).describe())
            }
            SiteKind::Switch { .. } => {
                format!("switch on {}", self.condition().map_or(value(Role::Value), str::to_owned))
            }
            SiteKind::Iteration(_) => format!("turn {} of the loop", self.turn().unwrap_or(1)),
            SiteKind::Break(_) => "break".to_owned(),
            SiteKind::Continue(_) => "continue".to_owned(),
            SiteKind::Join(_) => "join".to_owned(),
            SiteKind::Call { callee, .. } => format!("call {}", function(*callee)),
            SiteKind::Return if self.facts().function.0 == 0 => "end of the shader".to_owned(),
            SiteKind::Return if self.site().fields.is_empty() => "return".to_owned(),
            SiteKind::Return => format!("return {}", value(Role::Value)),
            SiteKind::Returned(callee) => format!("back from {}", function(*callee)),
            SiteKind::Load => format!("load {} from {}", value(Role::Value), self.target(lane)),
            SiteKind::Store => format!("store {} = {}", self.target(lane), value(Role::Value)),
            SiteKind::Atomic(name) => {
                let old = self.field_columns(Role::Result).map(|_| value(Role::Result));
                let old = old.map(|old| format!("{old} -> ")).unwrap_or_default();
                format!("{name} on {}: {old}{}", self.target(lane), value(Role::Stored))
            }
            SiteKind::WaveOp { name, .. } => format!("{name} gives {}", value(Role::Result)),
            SiteKind::Barrier(Barrier::Workgroup) => "workgroup barrier".to_owned(),
            SiteKind::Barrier(Barrier::Wave) => "wave barrier".to_owned(),
            SiteKind::Barrier(Barrier::Memory) => "memory barrier".to_owned(),
            SiteKind::Print(format) => format!("printf {format:?}"),
        }
    }

    /// Where it is.
    pub(crate) fn place_facts(self) -> Vec<(&'static str, Fact)> {
        let at = self.location();
        vec![
            ("group", self.wave.group().group.into()),
            ("wave", self.wave.number.into()),
            ("step", self.index.into()),
            ("kind", self.kind_name().into()),
            ("file", at.map(|at| self.maps().files[at.file].name.as_str()).into()),
            ("line", at.map(|at| at.line).into()),
            ("mask", self.mask().into()),
        ]
    }

    /// Where it is, and all that it holds.
    pub fn event_facts(self) -> Vec<(&'static str, Fact)> {
        let (mut facts, maps, size) = (self.place_facts(), self.maps(), self.wave.size());
        let by_lane = |entry: &dyn Fn(Lane) -> Fact| -> Fact {
            let active = |lane| if self.mask().contains(lane) { entry(lane) } else { Fact::None };
            (0..size).map(|lane| active(Lane(lane as u8))).collect()
        };
        let mut name = |key, text: &str| facts.push((key, text.into()));
        match &self.site().kind {
            SiteKind::Write(id) => name("variable", &maps.variables[*id].name),
            SiteKind::Call { callee, .. } | SiteKind::Returned(callee) => {
                name("function", &maps.functions[*callee].name);
            }
            SiteKind::Atomic(op) | SiteKind::WaveOp { name: op, .. } => name("op", op),
            SiteKind::Barrier(_) => name("op", &self.describe(Lane(0))),
            SiteKind::Print(format) => name("format", format),
            SiteKind::Iteration(_) => facts.push(("turn", self.turn().into())),
            _ => {}
        }
        let mut arguments = Vec::new();
        for (role, ty, columns) in self.fields() {
            let values = || Row::facts(&self.rows(ty, columns.clone()), size);
            match role {
                Role::Value if matches!(self.site().kind, SiteKind::Print(_)) => {
                    arguments.push(values())
                }
                Role::Memory => facts.push(("targets", by_lane(&|lane| self.target(lane).into()))),
                Role::Element => {}
                Role::Offset => facts.push(("offsets", values())),
                Role::Value => facts.push(("values", values())),
                Role::Selector => facts.push(("selectors", values())),
                Role::Result => facts.push(("results", values())),
                Role::Stored => facts.push(("stored", values())),
            }
        }
        facts.extend((!arguments.is_empty()).then_some(("arguments", Fact::List(arguments))));
        facts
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
