//! What a name in an expression means: a special value, a variable, a memory, a constant or a buffer.

use trace_format::{AllocationId, MemoryId, Scalar, Space, Type};

use super::eval::{Home, Value};
use super::{Expression, ExpressionScope};
use crate::error::nearest;
use crate::event::MAX_ROWS;
use crate::images::Picture;
use crate::{Cell, Error, ExpressionError, Part, Recording, Row};

const SPECIALS: [&str; 7] = ["$lane", "$active", "$wave", "$thread", "$step", "$helper", "$pixel"];
/// Those of them that may change at any step.
pub(super) const RESTLESS: [&str; 3] = ["$active", "$step", "$helper"];

impl Recording {
    /// Every name that an expression may use somewhere in the shader.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let maps = self.maps();
        let variables = maps.variables.values().iter().map(|variable| variable.name.as_str());
        let memories = maps.memories.values().iter().flat_map(|memory| {
            let members = match &maps.types[memory.ty] {
                Type::Struct { members, .. } => members.as_slice(),
                _ => &[],
            };
            members.iter().map(|member| member.name.as_str()).chain([memory.name.as_str()])
        });
        let constants = maps.constants.iter().map(|constant| constant.name.as_str());
        let buffers =
            self.trace.dispatch.buffers.values().iter().map(|buffer| buffer.name.as_str());
        variables
            .chain(memories)
            .chain(constants)
            .chain(buffers)
            .chain(SPECIALS)
            .filter(|name| !name.is_empty())
    }

    fn unknown_name(&self, name: &str) -> Error {
        let name = name.to_owned();
        Error::from(if self.names().any(|known| known == name) {
            ExpressionError::OutOfScope(name)
        } else if name.starts_with('$') {
            ExpressionError::UnknownSpecial { name, known: &SPECIALS }
        } else {
            ExpressionError::UnknownName { nearest: nearest(&name, self.names()), name }
        })
    }
}

impl<'a> ExpressionScope<'a> {
    pub(crate) fn variable(self, name: &str) -> Option<Part> {
        self.step?.frame(self.frame).lookup(name)
    }

    /// Whether a name has a meaning at this step.
    pub fn knows(self, name: &str) -> bool {
        self.name(name).is_ok()
    }

    /// Whether each name of an expression has a meaning at some step.
    pub fn check_names(self, expression: &Expression) -> Result<(), Error> {
        let is_unknown = |name: &&str| !self.recording.names().any(|known| known == *name);
        let unknown = expression.names().into_iter().find(is_unknown);
        unknown.map_or(Ok(()), |name| Err(self.recording.unknown_name(name)))
    }

    /// The name of the buffer that a name stands for.
    pub fn buffer_bound_to(self, name: &str) -> Option<&'a str> {
        let view = match self.name(name).ok()? {
            Value::Stored(Home::Memory(view), ..) => view,
            Value::Image(texels) => texels.picture().bytes,
            _ => return None,
        };
        let AllocationId::Buffer(id) = view.allocation else { return None };
        Some(&self.recording.trace.dispatch.buffers[id].name)
    }

    /// The buffer of this name, with the type of the first memory that begins where it does.
    fn buffer(self, name: &str) -> Option<Value> {
        let recording = self.recording;
        let (buffer, _) =
            recording.trace.dispatch.buffers.iter().find(|(_, each)| each.name == name)?;
        recording.maps().memories.iter().find_map(|(id, _)| {
            let mut views = recording.memory.views(id).iter();
            let element = views.position(|view| {
                (view.allocation, view.offset) == (AllocationId::Buffer(buffer), 0)
            })?;
            match self.memory(id, element as u64).ok()? {
                Value::Image(texels) => Some(self.image(texels.picture().whole())),
                value => Some(value),
            }
        })
    }

    /// The target of this name, which the shader's output of the same name hides.
    pub(super) fn target_named(self, name: &str) -> Option<Value> {
        let is_it = |memory: &trace_format::Memory| {
            memory.name == name
                && matches!(memory.space, Space::Buffer { set, .. } if trace_format::is_draw_set(set))
        };
        let (id, _) = self.recording.maps().memories.iter().find(|(_, memory)| is_it(memory))?;
        self.memory(id, 0).ok()
    }

    /// The shader's own names come before those of the job's buffers.
    pub(super) fn name(self, name: &str) -> Result<Value, Error> {
        if self.reader.is_some() {
            return self
                .buffer(name)
                .ok_or_else(|| ExpressionError::Unbound(name.to_owned()).into());
        }
        let (maps, uint) = (self.recording.maps(), Scalar::Uint(32));
        if SPECIALS.contains(&name) {
            let step = self.step.ok_or(Error::NothingRecorded)?;
            if name == "$pixel" {
                let axis = |(axis, path): (usize, &str)| {
                    let own =
                        |lane| step.wave.dispatch_thread(lane).map_or(0, |id| id[axis].into());
                    Row { path: path.to_owned(), ..self.scalar(uint, own) }
                };
                return Ok(Value::Rows([(0, ".x"), (1, ".y")].map(axis).to_vec()));
            }
            let helpers = step.helpers();
            return Ok(Value::Rows(vec![match name {
                "$helper" => self.scalar(Scalar::Bool, |lane| helpers.contains(lane).into()),
                "$lane" => self.scalar(uint, |lane| lane.0.into()),
                "$active" => self.scalar(Scalar::Bool, |lane| step.mask().contains(lane).into()),
                "$wave" => self.scalar(uint, |_| step.wave.number.into()),
                "$thread" => self.scalar(uint, |lane| step.wave.thread(lane).unwrap_or(0).into()),
                _ => self.scalar(uint, |_| step.index as u64),
            }]));
        }
        if let Some(part) = self.variable(name) {
            return Ok(Value::Stored(
                Home::Variable(part.variable),
                part.ty,
                self.by_lane(|_| Cell::Bits(0)),
            ));
        }
        if let Some((id, memory)) = maps.memories.iter().find(|(_, memory)| memory.name == name) {
            return match memory.space {
                Space::Buffer { arrayed: true, .. } => Ok(Value::Descriptors(id)),
                Space::Buffer { .. }
                | Space::Addressed
                | Space::Push
                | Space::Shared
                | Space::Unknown => self.memory(id, 0),
            };
        }
        if let Some(constant) = maps.constants.iter().find(|constant| constant.name == name) {
            let row = |(index, bits): (u64, &u64)| {
                let (path, scalar) = self.recording.program.leaf(&maps.types, constant.ty, index);
                Row { path, ..self.scalar(scalar, |_| *bits) }
            };
            return Ok(Value::Rows((0..MAX_ROWS).zip(&constant.bits).map(row).collect()));
        }
        // The members of a constant buffer or of a block without a name are globals.
        let declared = maps.memories.iter().filter(|(_, memory)| memory.space != Space::Addressed);
        let mut blocks = declared.filter_map(|(id, _)| self.memory(id, 0).ok());
        let member = blocks.find_map(|block| match block {
            Value::Stored(_, ty, _) if matches!(maps.types[ty], Type::Struct { .. }) => {
                self.member(block, name).ok()
            }
            _ => None,
        });
        member.or_else(|| self.buffer(name)).ok_or_else(|| self.recording.unknown_name(name))
    }

    pub(super) fn memory(self, id: MemoryId, element: u64) -> Result<Value, Error> {
        let memory = &self.recording.maps().memories[id];
        let unbound = || Error::from(ExpressionError::Unbound(memory.name.clone()));
        let view = self.recording.view(id, element);
        if let (None, Space::Buffer { set, binding, .. }) = (view, memory.space)
            && let Some(sampler) =
                self.recording.trace.dispatch.samplers(set, binding).get(element as usize)
        {
            let (name, words) = (memory.name.clone(), wavedbg_texels::sampler_words(sampler));
            return Err(ExpressionError::Sampler { name, words }.into());
        }
        let view = view.ok_or_else(unbound)?;
        if let Some(picture) = Picture::of(view) {
            return Ok(self.image(picture));
        }
        let start = self.by_lane(|_| Cell::Bits(view.offset.into()));
        let (_, ty) = self.recording.memory.named(self.recording.maps(), id, element as usize);
        Ok(Value::Stored(Home::Memory(view), ty, start))
    }
}
