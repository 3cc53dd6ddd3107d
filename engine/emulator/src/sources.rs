//! The places in the shader that shadows and race records refer to by number.
//!
//! All the programs of one run share one table, so their numbers mean the same.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use trace_format::{Location, Maps, MemoryId, ScopeId, ScopeKind, Space, StackFrame, Type};

use crate::job::Job;
use crate::memory_model::{Class, Scope};

/// The shadow of a value that nobody has written or read yet. A lower shadow marks a value that is
/// known, but that the shader should not rely on; a higher one, a value that is undefined.
pub const UNWRITTEN: u32 = 1 << 30;

/// The shadow of memory that an earlier dispatch left undefined, until something reads it.
pub const INHERITED: u32 = UNWRITTEN + 1;

/// What the shadow of the first origin adds to 0 or to [`UNWRITTEN`].
const FIRST_ORIGIN: u32 = 2;

/// Where an undefined value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub cause: Cause,
    /// The wave op, the variable, or a clause on what is wrong with the operands.
    pub name: String,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    InactiveLane,
    Unwritten,
    EarlierDispatch,
    /// An operation's operands are outside its domain.
    Operands,
    /// A read past the edge of an image, or of anything in WGSL. It gives zero.
    OutOfBounds,
    /// A derivative of a fragment shader lacks a lane of its quad.
    BrokenQuad,
    /// A helper lane has no such value.
    Helper,
    /// The stage or the buffer before an input gives it nothing.
    Unset,
}

/// A line's reads or writes of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessSite {
    pub kind: AccessKind,
    pub location: Option<Location>,
    pub path: PathId,
    pub class: Class,
    /// The threads for which it is atomic, or coherent.
    pub coherence: Scope,
    /// Whether it is an atomic store, which passes on nothing that earlier atomics released.
    pub replaces: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    /// A coherent or volatile read, which may poll an atomic.
    Poll,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessId(pub u16);

/// One inlined copy of a function's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallPath {
    /// The body, which the compiler may have inlined into its function.
    pub scope: ScopeId,
    /// The copy that calls that function, and the line of the call.
    pub caller: Option<(PathId, Option<Location>)>,
}

/// The default is the body of the entry point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PathId(u32);

#[derive(Debug, Default)]
pub struct Sources {
    paths: Numbered<CallPath>,
    origins: Numbered<Origin>,
    accesses: Numbered<AccessSite>,
}

impl Sources {
    /// The shadow of a value from this origin.
    pub fn shadow(&mut self, origin: Origin) -> u32 {
        let base = if origin.cause == Cause::OutOfBounds { 0 } else { UNWRITTEN };
        base + FIRST_ORIGIN + self.origins.number(origin) as u32
    }

    /// None for 0, [`UNWRITTEN`] and [`INHERITED`].
    pub fn origin(&self, shadow: u32) -> Option<&Origin> {
        self.origins.items.get((shadow % UNWRITTEN).checked_sub(FIRST_ORIGIN)? as usize)
    }

    pub fn path_id(&mut self, path: CallPath) -> PathId {
        PathId(self.paths.number(path) as u32)
    }

    /// The user's functions around a line of one copy, innermost first.
    pub fn stack(&self, maps: &Maps, path: PathId, line: Option<Location>) -> Vec<StackFrame> {
        let (mut frames, mut next) = (Vec::new(), Some((path, line)));
        while let Some((path, mut location)) = next {
            let Some(&CallPath { scope, caller }) = self.paths.items.get(path.0 as usize) else {
                break;
            };
            for scope in std::iter::successors(Some(scope), |&id| maps.scopes[id].parent) {
                if let ScopeKind::Inlined { name, call } = &maps.scopes[scope].kind {
                    let location = std::mem::replace(&mut location, *call);
                    frames.push(StackFrame { function: name.clone(), location });
                }
            }
            let function = &maps.functions[maps.scopes[scope].function];
            if function.location.is_some() || caller.is_none() {
                frames.push(StackFrame { function: function.name.clone(), location });
            }
            next = caller;
        }
        frames
    }

    /// None if there are too many. When half the ids are taken, the calls of a line begin to share one.
    pub fn access_id(&mut self, mut site: AccessSite) -> Option<AccessId> {
        if self.accesses.items.len() > usize::from(u16::MAX / 2)
            && !self.accesses.numbers.contains_key(&site)
        {
            site.path = PathId::default();
        }
        self.accesses.number(site).try_into().ok().map(AccessId)
    }

    pub fn access(&self, id: AccessId) -> AccessSite {
        self.accesses.items[usize::from(id.0)]
    }
}

/// What the source calls a memory.
pub fn memory_name(maps: &Maps, memory: MemoryId) -> String {
    let trace_format::Memory { name, ty, .. } = &maps.memories[memory];
    match &maps.types[*ty] {
        _ if !name.is_empty() => name.clone(),
        Type::Struct { members, .. } if members.len() == 1 => members[0].name.clone(),
        _ => maps.types.name(*ty),
    }
}

/// What the source calls the scalar at an offset of a view, such as `particles[3].mass`.
pub fn scalar_name(job: &Job<'_>, memory: MemoryId, element: u32, offset: usize) -> String {
    let maps = &job.plan.maps;
    let (name, ty) = match &maps.memories[memory] {
        own if own.space == Space::Addressed => {
            job.layout.table.named(maps, memory, element as usize)
        }
        own => (own.name.clone(), own.ty),
    };
    match maps.types.path_at(ty, offset as u64) {
        Some((path, _)) => format!("{name}{path}").trim_start_matches('.').to_owned(),
        None if maps.memories[memory].space == Space::Addressed => format!("{name}+{offset}"),
        None => memory_name(maps, memory),
    }
}

#[derive(Debug)]
struct Numbered<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}
