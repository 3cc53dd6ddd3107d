//! What one event did, in words and as JSON.

use serde_json::{Value, json};
use trace_format::{Barrier, ImageOp, Lane, LaneMask, OUT_OF_BOUNDS, Role, SiteKind, Type};

use super::json::{by_lane, keys};
use crate::{Radix, Row, Step};

impl Step<'_> {
    /// A lane's value with this role, as text.
    pub(crate) fn value_text(self, role: Role, lane: Lane) -> String {
        Row::tuple(&self.field(role), lane, Radix::Natural)
    }

    /// The kind of event, as `export` names it.
    pub(crate) fn kind_name(self) -> &'static str {
        match self.site().kind {
            SiteKind::Unknown => "unknown",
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
            SiteKind::Matrix(_) => "matrix-op",
            SiteKind::Clock => "clock",
            SiteKind::Terminate => "terminate",
            SiteKind::Demote => "demote",
            SiteKind::Image(ImageOp::Unknown) => "unknown",
            SiteKind::Image(ImageOp::Read) => "image-load",
            SiteKind::Image(ImageOp::Write) => "image-store",
            SiteKind::Image(ImageOp::Sample { .. }) => "sample",
            SiteKind::Image(ImageOp::Gather { .. }) => "gather",
        }
    }

    /// What a lane writes or reads here, as the source would name it: `v.x`, `Out[3]`.
    pub(crate) fn target(self, lane: Lane) -> String {
        let SiteKind::Write(id) = self.site().kind else { return self.access_name(lane) };
        let (variable, program) = (&self.maps().variables[id], self.program());
        let (types, value) = (&self.maps().types, self.field_columns(Role::Value));
        let count = value.as_ref().map_or(0, |(_, columns)| columns.len() as u64);
        let offset = self.column(Role::Offset).and_then(|c| c.bits.get(lane.index()).copied());
        let (mut path, mut ty) = match offset.unwrap_or(0) {
            _ if count >= program.scalars[variable.ty] => (String::new(), variable.ty),
            offset if offset >= OUT_OF_BOUNDS.into() => {
                return format!("{}[out of bounds]", variable.name);
            }
            offset => program.path(types, variable.ty, offset, count),
        };
        // A struct has as many scalars as its only member, so the value's type says which was written.
        let is_array = value.is_some_and(|(ty, _)| matches!(types[ty], Type::Sequence { .. }));
        while let Type::Struct { members, .. } = &types[ty]
            && let ([only], true) = (&members[..], is_array)
        {
            (path, ty) = (format!("{path}.{}", only.name), only.ty);
        }
        format!("{}{path}", variable.name)
    }

    /// What happened, with the values of `lane`, or of the first active lane if that one is off.
    pub fn describe(self, lane: Lane) -> String {
        self.describe_in(lane, Radix::Natural)
    }

    pub fn describe_in(self, lane: Lane, radix: Radix) -> String {
        let known = self.mask() & !self.blind();
        let lane = if known.contains(lane) {
            lane
        } else {
            known.first().or(self.mask().first()).unwrap_or(lane)
        };
        let value = |role| Row::tuple(&self.field(role), lane, radix);
        let function = |id| &self.maps().functions[id].name;
        match &self.site().kind {
            SiteKind::Unknown | SiteKind::Image(ImageOp::Unknown) => {
                "an event of a later release of wavedbg".to_owned()
            }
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
            SiteKind::Iteration(_) => format!("turn {} of the loop", self.iteration().unwrap_or(1)),
            SiteKind::Break(_) => "break".to_owned(),
            SiteKind::Continue(_) => "continue".to_owned(),
            SiteKind::Join(_) => "join".to_owned(),
            SiteKind::Call { callee, .. } => format!("call {}", function(*callee)),
            SiteKind::Return if self.facts().function.0 == 0 => "end of the shader".to_owned(),
            SiteKind::Return if self.field_columns(Role::Value).is_none() => "return".to_owned(),
            SiteKind::Return => format!("return {}", value(Role::Value)),
            SiteKind::Returned(callee) => format!("back from {}", function(*callee)),
            SiteKind::Load => format!("load {} from {}", value(Role::Value), self.target(lane)),
            SiteKind::Store | SiteKind::Image(ImageOp::Write) => {
                format!("store {} = {}", self.target(lane), value(Role::Value))
            }
            SiteKind::Image(ImageOp::Read) => {
                format!("load {} from {}", value(Role::Result), self.target(lane))
            }
            SiteKind::Image(ImageOp::Sample { .. } | ImageOp::Gather { .. }) => {
                let (verb, result) = (self.kind_name(), value(Role::Result));
                format!("{verb} {result} from {}{}", self.target(lane), self.sampling_words(lane))
            }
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
            SiteKind::Matrix(op) => self.describe_matrix_op(*op, lane, None),
            SiteKind::Terminate => "discard: the lanes end".to_owned(),
            SiteKind::Demote => "discard: the lanes go on as helpers".to_owned(),
            SiteKind::Clock => format!("the clock reads {}", value(Role::Result)),
        }
    }

    /// As [`Self::describe`], for only some scalars of a value that is written or moved.
    fn describe_scalars(self, lane: Lane, scalars: &[u32], radix: Radix) -> String {
        let rows = self.field(Role::Value);
        let part = |row: &Row| {
            let (name, value) = (self.target(lane), row.text(lane, radix));
            let name = match (&self.site().kind, row.matrix()) {
                (SiteKind::Load | SiteKind::Store, Some(_)) => {
                    format!("{} of the matrix at {name}", row.path)
                }
                _ => format!("{name}{}", row.path),
            };
            match self.site().kind {
                SiteKind::Load => format!("{value} from {}", name.trim_start_matches('.')),
                _ => format!("{} = {value}", name.trim_start_matches('.')),
            }
        };
        let verb = match self.site().kind {
            _ if scalars.len() >= rows.len() => return self.describe_in(lane, radix),
            SiteKind::Write(_) => "",
            SiteKind::Load => "load ",
            SiteKind::Store => "store ",
            _ => return self.describe_in(lane, radix),
        };
        let parts: Vec<_> =
            scalars.iter().filter_map(|&at| rows.get(at as usize)).take(4).map(part).collect();
        match parts.len() {
            0 => self.describe_in(lane, radix),
            shown => format!(
                "{verb}{}{}",
                parts.join(", "),
                if shown < scalars.len() { ", ..." } else { "" }
            ),
        }
    }

    /// What happened in a lane, to some scalars or to all, with the whole story of a wave op.
    pub(crate) fn story(self, lane: Lane, scalars: Option<&[u32]>, radix: Radix) -> String {
        match (self.wave_op(), scalars) {
            _ if let SiteKind::Matrix(op) = self.site().kind => {
                self.describe_matrix_op(op, lane, scalars)
            }
            (Some(op), _) => format!("{}: {}", op.name, op.sentence(lane, radix)),
            (None, Some(scalars)) => self.describe_scalars(lane, scalars, radix),
            (None, None) => self.describe_in(lane, radix),
        }
    }

    /// Where it is, and all that it holds.
    pub fn event_json(self) -> Value {
        let (mut object, maps, size) = (keys(self.place_json()), self.maps(), self.wave.size());
        object.extend(keys(match &self.site().kind {
            SiteKind::Write(id) => json!({"variable": maps.variables[*id].name}),
            SiteKind::Call { callee, .. } | SiteKind::Returned(callee) => {
                json!({"function": maps.functions[*callee].name})
            }
            SiteKind::Atomic(kind) => json!({"op": kind.name()}),
            SiteKind::WaveOp { name, .. } => json!({"op": name}),
            SiteKind::Matrix(op) => json!({"op": super::matrices::op_name(*op)}),
            SiteKind::Barrier(_) => json!({"op": self.describe(Lane(0))}),
            SiteKind::Print(format) => json!({"format": format}),
            SiteKind::Iteration(_) => json!({"turn": self.iteration()}),
            _ => Value::Null,
        }));
        let mut arguments = Vec::new();
        for (role, ty, columns) in self.fields() {
            let values = || by_lane(&self.rows(ty, columns.clone()), size);
            let target = |lane| self.mask().contains(lane).then(|| self.target(lane));
            let (key, value) = match role {
                Role::Value if matches!(self.site().kind, SiteKind::Print(_)) => {
                    arguments.push(values());
                    continue;
                }
                Role::Element | Role::Sampler | Role::SamplerElement | Role::Detail => continue,
                Role::Coordinate => ("coordinates", values()),
                Role::Level => ("levels", values()),
                Role::Bias => ("biases", values()),
                Role::MinLevel => ("min_levels", values()),
                Role::GradientX => ("gradients_x", values()),
                Role::GradientY => ("gradients_y", values()),
                Role::TexelOffset => ("texel_offsets", values()),
                Role::Reference => ("references", values()),
                Role::Sample => ("samples", values()),
                Role::Memory => {
                    ("targets", (0..size).map(|lane| target(Lane(lane as u8))).collect())
                }
                Role::Offset => ("offsets", values()),
                Role::Value => ("values", values()),
                Role::RowStride => ("row_strides", values()),
                Role::ColumnStride => ("column_strides", values()),
                Role::Selector => ("selectors", values()),
                Role::Result => ("results", values()),
                Role::Stored => ("stored", values()),
            };
            object.insert(key.to_owned(), value);
        }
        if !arguments.is_empty() {
            object.insert("arguments".to_owned(), arguments.into());
        }
        object.into()
    }
}
