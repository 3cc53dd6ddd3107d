//! The variables that a step can see, and what they hold: each lane's latest write, found by
//! looking back from the step.

use std::ops::Range;

use trace_format::{Lane, LaneMask, Role, Shape, Type, TypeId, VariableId};

use crate::cell::truncate;
use crate::event::column_cell;
use crate::index::{Extent, RegionKind};
use crate::program::{constructs_around, element_name};
use crate::recording::up_to;
use crate::sources::Scalars;
use crate::{Cell, Frame, Row, Step};

/// The most elements of an array that unfold.
const MAX_ELEMENTS: u32 = 256;

/// A variable, or a member or element of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// An expression for it.
    pub name: String,
    pub ty: TypeId,
    pub(crate) variable: VariableId,
    /// Its first flattened scalar within the variable.
    pub(crate) start: u64,
}

impl Frame<'_> {
    /// The variables in scope: those of the function as they were declared, then the static ones.
    pub fn locals(self) -> Vec<Part> {
        let (step, mut ids) = (self.step, self.candidates(None));
        let variables = &step.maps().variables;
        ids.retain(|id| step.is_in_block(*id) && step.program().scalars[variables[*id].ty] > 0);
        let mut names = std::collections::HashSet::new();
        ids.retain(|id| names.insert(&variables[*id].name));
        ids.sort_by_key(|id| (variables[*id].scope.is_none(), variables[*id].location, *id));
        ids.into_iter().map(|id| self.whole(id)).collect()
    }

    /// The variable that a name means here. One whose block has ended still answers to its name,
    /// unless another hides it.
    pub(crate) fn lookup(self, name: &str) -> Option<Part> {
        self.candidates(Some(name)).first().map(|id| self.whole(*id))
    }

    fn whole(self, variable: VariableId) -> Part {
        let declared = &self.step.maps().variables[variable];
        Part { name: declared.name.clone(), ty: declared.ty, variable, start: 0 }
    }

    /// The variables of the scopes around the step, best claim to its name first.
    fn candidates(self, name: Option<&str>) -> Vec<VariableId> {
        let (step, maps, here) = (self.step, self.step.maps(), self.location);
        let inner = |id: &trace_format::ScopeId| {
            let scope = &maps.scopes[*id];
            scope.parent.filter(|_| scope.kind == trace_format::ScopeKind::Block)
        };
        let scopes: Vec<_> = std::iter::successors(Some(self.scope), inner).collect();
        let (function, mut found) = (step.anchor().facts().function, Vec::new());
        let mut consider = |id: VariableId| {
            let variable = &maps.variables[id];
            let distance = match variable.scope {
                None => Some(scopes.len()),
                Some(scope) => scopes.iter().position(|around| *around == scope),
            };
            let is_own = variable.scope.map(|scope| maps.scopes[scope].function) == Some(function);
            let ended = (name.is_some() && is_own).then_some(usize::MAX);
            let Some(distance) = distance.or(ended) else { return };
            let written = step.writes_to(id).last().copied();
            let declared = variable.scope.is_none() || (here.is_some() && variable.location < here);
            let listed = name.is_some() || variable.scope.is_some();
            if written.is_some() || (declared && listed && distance != usize::MAX) {
                let ahead = variable.location > here && variable.scope.is_some();
                let recent = std::cmp::Reverse((variable.location.filter(|_| !ahead), written));
                found.push((!step.is_in_block(id), distance, recent, id));
            }
        };
        let is_meant = |own: &str| name.is_none_or(|name| name == own);
        maps.variables.iter().filter(|(_, it)| is_meant(&it.name)).for_each(|(id, _)| consider(id));
        found.sort();
        found.into_iter().map(|(.., id)| id).collect()
    }
}

impl<'a> Step<'a> {
    /// The step of the latest write to any of a part's variable.
    pub fn written_at(self, part: &Part) -> Option<u32> {
        self.writes_to(part.variable).last().copied()
    }

    fn is_in_block(self, id: VariableId) -> bool {
        let mut around = constructs_around(self.maps(), self.anchor().site().construct);
        self.program().homes[id].is_none_or(|home| around.any(|construct| construct == home))
    }

    /// The writes up to and including this step; for a local, those of the current call.
    pub(crate) fn writes_to(self, id: VariableId) -> &'a [u32] {
        let maps = self.maps();
        let owner = maps.variables[id].scope.map(|scope| maps.scopes[scope].function);
        let call = self.regions().find(|region| Some(region.kind) == owner.map(RegionKind::Call));
        let writes = up_to(&self.wave.index().writes[id], self.index + 1);
        &writes[up_to(writes, call.map_or(0, |region| region.start as usize)).len()..]
    }

    /// Whether a part holds what a ballot or a match gave, perhaps through a few copies.
    pub fn holds_mask(self, part: &Part, lane: Lane) -> bool {
        let count = self.program().scalars[part.ty];
        let is_whole = || self.maps().types.leaves(part.ty).iter().all(|it| !it.scalar.is_float());
        let scalars = part.start..part.start + count.min(4);
        let write = ((1..=4).contains(&count) && is_whole())
            .then(|| self.last_write(part.variable, scalars, lane));
        let source = |step: &Self| {
            let mut sources = step.source_events(lane);
            sources.next().filter(|_| sources.next().is_none())
        };
        let mut chain =
            std::iter::successors(write.flatten().map(|(step, _)| step), source).take(6);
        chain.find_map(Step::wave_op).filter(|op| op.gives_mask()).is_some_and(|op| {
            let rows = self.read(part, count);
            let held = LaneMask::first_lanes(rows.iter().map(|row| row.scalar.bits()).sum());
            let given = Row::mask(&op.results, lane).map(|mask| mask & held);
            rows[0].scalar.bits() >= 32 && given.is_some() && given == Row::mask(&rows, lane)
        })
    }

    /// The members or elements of a part; none for a scalar.
    pub fn unfold(self, part: &Part) -> Vec<Part> {
        let scalars = &self.program().scalars;
        let mut start = part.start;
        let mut child = |step: String, ty: TypeId| {
            let child = Part { name: format!("{}{step}", part.name), ty, start, ..*part };
            start = start.saturating_add(scalars[ty]);
            child
        };
        match &self.maps().types[part.ty] {
            Type::Sequence { shape, element, len, .. } => (0..len.unwrap_or(0).min(MAX_ELEMENTS))
                .map(|index| child(element_name(*shape, index.into()), *element))
                .collect(),
            Type::Struct { members, .. } => {
                members.iter().map(|member| child(format!(".{}", member.name), member.ty)).collect()
            }
            Type::Scalar(_) | Type::Opaque => Vec::new(),
        }
    }

    /// Whether a part belongs to a function, and not to a static or built-in variable.
    pub fn is_local(self, part: &Part) -> bool {
        self.maps().variables[part.variable].scope.is_some()
    }

    /// Whether a part is a scalar or a vector, which read well without being unfolded.
    pub fn is_small(self, part: &Part) -> bool {
        matches!(
            self.maps().types[part.ty],
            Type::Scalar(_) | Type::Sequence { shape: Shape::Vector, .. }
        )
    }

    /// The first `limit` scalars of a part, in every lane.
    pub fn read(self, part: &Part, limit: u64) -> Vec<Row> {
        let count = self.program().scalars[part.ty].min(limit);
        let scalars = part.start..part.start.saturating_add(count);
        let cells = self.read_scalars(part.variable, scalars, self.wave.present());
        let row = |(index, mut cells): (u64, Vec<Cell>)| {
            self.wave.recording.row(part.ty, index, |scalar| {
                for cell in &mut cells {
                    if let Cell::Bits(bits) = cell {
                        *bits = truncate(*bits, scalar.bits());
                    }
                }
                cells
            })
        };
        (0..).zip(cells).map(row).collect()
    }

    /// The lanes that wrote a part since the line before this one began, or mid-line since this one did.
    pub fn just_written(self, part: &Part) -> LaneMask {
        let depth = self.depth();
        let mut earlier = self.earlier().take(10_000);
        let since = earlier
            .find(|step| step.is_line_stop() && step.depth() <= depth)
            .map_or(0, |step| step.index);
        let mut lanes = LaneMask::EMPTY;
        if self.writes_to(part.variable).last().is_some_and(|last| *last as usize > since) {
            let count = self.program().scalars[part.ty].min(16);
            let scalars = part.start..part.start.saturating_add(count);
            self.search_writes(part.variable, scalars, self.wave.present(), |write, hits| {
                lanes |= hits.iter().filter(|_| write.index > since).map(|hit| hit.lane).collect();
            });
        }
        lanes
    }

    /// For each of these scalars of a variable, a cell for each lane of the wave.
    fn read_scalars(self, id: VariableId, scalars: Range<u64>, lanes: LaneMask) -> Vec<Vec<Cell>> {
        let untold =
            if self.wave.shows_helpers() { LaneMask::EMPTY } else { self.wave.data().helpers };
        let blank = |lane| match Lane(lane as u8) {
            lane if !lanes.contains(lane) => Cell::Absent,
            lane if untold.contains(lane) => Cell::NotRecorded,
            _ => Cell::Unwritten,
        };
        let count = (scalars.end - scalars.start) as usize;
        let mut cells = vec![(0..self.wave.size()).map(blank).collect::<Vec<_>>(); count];
        self.search_writes(id, scalars, lanes, |write, hits| {
            let start = write.field_columns(Role::Value).map_or(0, |(_, columns)| columns.start);
            let low = hits.iter().filter_map(|hit| hit.column).min().unwrap_or(0);
            let high = hits.iter().filter_map(|hit| hit.column).max().unwrap_or(0);
            let columns = self.wave.log.some_columns(write.index, start + low..start + high + 1);
            let blind = write.blind();
            for hit in hits {
                let column = hit.column.filter(|_| !blind.contains(hit.lane));
                let column = column.and_then(|column| columns.get(column - low));
                cells[hit.scalar][hit.lane.index()] = column_cell(column, hit.lane);
            }
        });
        cells
    }

    /// The latest write that gave a lane any of these scalars of a variable, and which scalars of its
    /// value those are, if that is known.
    pub(crate) fn last_write(
        self,
        id: VariableId,
        scalars: Range<u64>,
        lane: Lane,
    ) -> Option<(Self, Option<Scalars>)> {
        let mut last = None;
        self.search_writes(id, scalars, LaneMask::single(lane), |write, hits| {
            last.get_or_insert_with(|| {
                (write, hits.iter().map(|hit| Some(hit.column? as u32)).collect())
            });
        });
        last
    }

    /// Goes back through the writes until each lane has one for each scalar.
    fn search_writes(
        self,
        id: VariableId,
        scalars: Range<u64>,
        lanes: LaneMask,
        mut found: impl FnMut(Self, &[Hit]),
    ) {
        let mut pending = vec![lanes; (scalars.end - scalars.start) as usize];
        let total = self.program().scalars[self.maps().variables[id].ty];
        let (mut hits, lanes) = (Vec::new(), std::cell::Cell::new(lanes));
        let batches = self.writes_to(id).rchunks(64);
        let batches = batches.filter(|steps| self.wave.index().may_run(lanes.get(), steps));
        for &step in batches.flat_map(|steps| steps.iter().rev()) {
            let taking = self.wave.log.mask(step as usize) & lanes.get();
            if taking.is_empty() {
                continue;
            }
            let write = self.wave.at(step);
            let count = write.field_columns(Role::Value).map_or(0, |(_, c)| c.len() as u64);
            let mut offsets = None;
            if count < total {
                let Extent { start, end, .. } = write.extent();
                let mut touched = scalars.start.max(start.into())..scalars.end.min(end.into());
                let wanted = |scalar| pending[(scalar - scalars.start) as usize] & taking;
                if touched.all(|scalar| wanted(scalar).is_empty()) {
                    continue;
                }
                offsets = Some(write.column(Role::Offset));
            }
            hits.clear();
            for lane in taking.lanes() {
                // A write whose place was not recorded may have hit anything.
                let offset =
                    offsets.as_ref().map_or(Some(0), |c| Some(c.as_ref()?.bits[lane.index()]));
                let written = offset.map_or(0..u64::MAX, |at| at..at.saturating_add(count));
                for at in written.start.max(scalars.start)..written.end.min(scalars.end) {
                    let scalar = (at - scalars.start) as usize;
                    if pending[scalar].contains(lane) {
                        pending[scalar] &= !LaneMask::single(lane);
                        hits.push(Hit { lane, scalar, column: offset.map(|o| (at - o) as usize) });
                    }
                }
            }
            if !hits.is_empty() {
                found(write, &hits);
            }
            lanes.set(pending.iter().fold(LaneMask::EMPTY, |all, lanes| all | *lanes));
            if lanes.get().is_empty() {
                break;
            }
        }
    }
}

/// One scalar that a write gave one lane.
struct Hit {
    lane: Lane,
    /// Its position among those asked for.
    scalar: usize,
    /// Its position in the written value, if that is known.
    column: Option<usize>,
}
