//! The places in the shader that shadows and race records refer to by number.
//!
//! All the programs of one run share one table, so their numbers mean the same.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use trace_format::Location;

/// The shadow of a value that nobody has written or read yet. A lower shadow marks a value that is
/// known, but that the shader should not rely on; a higher one, a value that is undefined.
pub const UNWRITTEN: u32 = 1 << 30;

/// Where an undefined value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub cause: Cause,
    /// The wave op, or the variable.
    pub name: String,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    InactiveLane,
    Unwritten,
    /// WGSL allows such a read, and we give it zero.
    OutOfBounds,
}

/// A line's reads or writes of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessSite {
    pub kind: AccessKind,
    pub location: Option<Location>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessId(pub u16);

#[derive(Debug, Default)]
pub struct Sources {
    origins: Numbered<Origin>,
    accesses: Numbered<AccessSite>,
}

impl Sources {
    /// The shadow of a value from this origin.
    pub fn shadow(&mut self, origin: Origin) -> u32 {
        let base = if origin.cause == Cause::OutOfBounds { 1 } else { UNWRITTEN + 1 };
        base + self.origins.number(origin) as u32
    }

    /// None for 0 and for [`UNWRITTEN`].
    pub fn origin(&self, shadow: u32) -> Option<&Origin> {
        self.origins.items.get((shadow % UNWRITTEN).checked_sub(1)? as usize)
    }

    /// None if there are too many.
    pub fn access_id(&mut self, site: AccessSite) -> Option<AccessId> {
        self.accesses.number(site).try_into().ok().map(AccessId)
    }

    pub fn access(&self, id: AccessId) -> AccessSite {
        self.accesses.items[usize::from(id.0)]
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
