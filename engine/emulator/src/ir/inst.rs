//! The instructions, one row each: `Name { constants } (arguments) -> (results)`.

// Two addresses of one function only make two instructions seem to differ.
#![allow(unpredictable_function_pointer_comparisons)]

use std::sync::Arc;

use smallvec::SmallVec;
use trace_format::{Location, MemoryId, Scalar, SiteId, Span};

use super::Val;
use super::operands::{Operand, Side, Vals, ValsMut, instructions, operands};
use crate::alu::Alu;
use crate::memory_model::Semantics;
use crate::sources::{AccessId, PathId};

instructions! {
    Compute { op: Alu } (operands: SmallVec<[Val; 4]>) -> (result: Val);
    /// `outer(inner(a, b), c)`.
    Pair { outer: Alu, inner: Alu } (a: Val, b: Val, c: Val) -> (result: Val);
    /// For what is too rare to have a vector form.
    Wide { function: WideFn } (operands: [Halves; 3]) -> (result: Halves);
    /// The entry at an index, or the last one.
    Lookup { table: Arc<[u32]> } (index: Val) -> (result: Val);
    /// Gives the shadow of what was never written.
    Unwritten {} () -> (shadow: Val);
    /// Gives the shadow `origin` where the condition holds, else 0.
    Undefine { origin: u32 } (condition: Val) -> (shadow: Val);
    /// Joins a shadow and the mask of its undefined bits in one shadow, for a store.
    Pack {} (shadow: Val, bits: Halves) -> (packed: Val);
    /// The reverse, after a load.
    Unpack {} (packed: Val) -> (shadow: Val, bits: Halves);

    Load { access: Access } (address: Address) -> (value: Val, shadow: Val);
    Store { access: Access } (address: Address, value: Val, shadow: Val) -> ();
    /// It has no `contents` if nothing uses them.
    Atomic { access: Access, op: AtomicOp }
        (address: Address, operand: Tracked, comparator: Halves) -> (contents: Option<Change>);
    /// The bytes of a view.
    Size { memory: MemoryId } (element: Val) -> (bytes: Val);
    /// The home that is `known`, or else that of the buffer which the address points into.
    Locate {} (address: Halves, known: Val) -> (home: Val);
    /// The buffer and the offset for an access at a device address.
    Resolve { alignment: u32 } (address: Halves, home: Val) -> (element: Val, offset: Val);
    /// `a × b + c` on cooperative matrices. The `sides` are the rows and columns of `c`, and the columns of `a`.
    MultiplyAdd { products: Products, sides: [u32; 3] } (a: Vec<Val>, b: Vec<Val>, c: Vec<Val>) -> (result: Vec<Val>);
    /// A cooperative matrix, each element of which is the element of another that `sources` names.
    Rearrange { sources: Arc<[u32]> } (elements: Vec<Val>) -> (result: Vec<Val>);
    /// The active lanes become helpers.
    Demote {} () -> ();
    /// How often the workgroup has read the clock.
    Clock {} () -> (count: Halves);
    RowLoad { rows: Rows } (index: Val) -> (value: Val, shadow: Val);
    RowStore { rows: Rows } (index: Val, value: Val, shadow: Val) -> ();
    /// Makes a variable unwritten.
    RowReset { rows: Rows } () -> ();

    /// A wave op with one word in and out. In every wave op, only lanes with one `tag` see each other.
    Across { kind: AcrossKind } (value: Val, tag: Val) -> (result: Val);
    /// A lane whose source is not there gets the shadow `origin`.
    Shuffle { origin: u32 }
        (value: Val, shadow: Val, source: Val, tag: Val) -> (result: Val, result_shadow: Val);
    /// A reduction or scan over each `cluster` lanes, or over the lanes of a `partition`'s mask.
    Combine { combiner: Combiner, span: Span, cluster: u32 }
        (value: Halves, partition: Option<[Val; 4]>, tag: Val) -> (result: Halves);

    /// A use of a value, whose shadow must be 0. Only checks look at this and the next five.
    Used { what: Use, location: Option<Location> } (shadow: Val) -> ();
    /// A value that must be the same in each `cluster` lanes.
    Uniform { cluster: u32, what: String, location: Option<Location> } (value: Val, tag: Val) -> ();
    /// Masks that must form a partition.
    Partition { location: Option<Location> } (mask: [Val; 4], tag: Val) -> ();
    /// An op on matrices, which no lane of a wave may miss.
    WholeWave { what: &'static str, location: Option<Location> } () -> ();
    /// A cluster size that is not allowed.
    BadCluster { size: u32, location: Option<Location> } () -> ();
    /// With `joins_wave` it also waits for the wave.
    Fence { semantics: Semantics, joins_wave: bool } () -> ();
    /// An index into an array of `count` images or samplers. Only checks look at this and the next two.
    Descriptor { memory: MemoryId, count: u32, location: Option<Location> } (element: Val) -> ();
    /// A store or an atomic goes to a texel, in the lanes that have `picked` its format.
    TexelStore { memory: MemoryId, location: Option<Location> }
        (texel: Texel, picked: Val, offset: Val) -> ();
    /// The shadow of a texel that was just loaded, or that is about to be stored.
    TexelValue { memory: MemoryId, is_stored: bool, location: Option<Location> }
        (texel: Texel, shadow: Val) -> ();

    /// Floats that are large if their bits within `mask` reach `limit`. Only checks look at this.
    Magnitudes { mask: u32, limit: u32 } (values: Vec<Val>) -> ();
    /// The shadow of a float operation's result. The `classes` are the worst of its operands and that
    /// of its result: 0 for a finite number, 1 for an infinity and 2 for a NaN.
    Classified { operation: FloatOperation }
        (classes: [Val; 2], operands: Vec<Val>, shadow: Val) -> (result_shadow: Val);
    /// The rest of the block belongs to this call. It becomes a number in each step.
    Within { path: PathId } () -> ();
    /// Lanes with different tags get an event each.
    Probe { site: SiteId, matrices: Vec<MatrixColumns> } (columns: Vec<Tracked>, tag: Option<Val>) -> ();
    Print { call: Box<PrintCall> } (scalars: Vec<Tracked>) -> ();
}

/// The low and the high half of a scalar.
pub type Halves = [Val; 2];

/// A function of up to three 64-bit operands.
pub type WideFn = fn(u64, u64, u64) -> u64;

operands! {
    /// Where in a memory a lane's access goes.
    Address {
        /// The index into a descriptor array.
        element: Val,
        /// Bytes from the start of the view.
        offset: Val,
    }
    /// A texel, by its descriptor and its coordinates.
    Texel { element: Val, mip: Val, layer: Val, at: [Val; 3], sample: Val }
    /// A scalar with its shadow.
    Tracked { low: Val, high: Val, shadow: Val }
    /// What an atomic found in memory, and what it left there.
    Change { old: Tracked, new: Tracked }
}

impl Inst {
    /// What it does to memory that threads share.
    #[inline(always)]
    pub fn access(&self) -> Option<(&Access, Address)> {
        match self {
            Self::Load(Load { access, address, .. })
            | Self::Store(Store { access, address, .. })
            | Self::Atomic(Atomic { access, address, .. }) => Some((access, *address)),
            _ => None,
        }
    }
}

/// One scalar, or half of one, in memory that threads share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub memory: MemoryId,
    /// Bytes to add to the offset.
    pub displacement: u32,
    pub bytes: u32,
    pub id: AccessId,
    /// The shadow of a value that was never written.
    pub unwritten: u32,
    /// The shadow of a value that an earlier dispatch left undefined.
    pub inherited: u32,
    /// The shadow of a read that is out of bounds; 0 where that is a finding at once.
    pub outside: u32,
    /// Whether it is known never to race.
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    Exchange,
    CompareExchange,
    Combine(Combiner),
}

/// An operation that may make a NaN or an infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatOperation {
    /// With its article.
    pub name: &'static str,
    pub family: FloatFamily,
    /// The type of its result.
    pub scalar: Scalar,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFamily {
    /// Sums, products and conversions, whose infinity stands for a number that may be of any size.
    Arithmetic,
    /// It turns an infinity into zero, though the true quotient may be far from that.
    Division,
    /// Devices may overflow within it. The class of its result is 1 where its operand is large.
    Tanh,
    Other,
}

/// What the elements of a multiply-add are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    Floats,
    Integers,
    /// A sum is undefined if any of its terms is.
    Shadows,
}

/// The columns of a probe that are one cooperative matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatrixColumns {
    pub first: usize,
    /// Those of the whole matrix.
    pub elements: usize,
}

/// An operator with the type that it works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combiner {
    pub operator: trace_format::Operator,
    pub scalar: Scalar,
    /// Whether subnormal operands and results become zero.
    pub flushes: bool,
}

/// A variable that is indexed at run time: a row for each scalar, and one for each shadow.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub values: u32,
    pub shadows: u32,
    pub len: u32,
    /// Scalars to add to the index.
    pub displacement: u32,
    /// As in [`Access`].
    pub outside: u32,
    pub name: Arc<str>,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AcrossKind {
    /// This word of the mask of the lanes where the value is not 0.
    Ballot(u32),
    /// This word of the mask of the lanes with the same value.
    Match(u32),
    /// The value of the lowest lane.
    First,
    /// Whether the whole wave is here. The value does not matter.
    Whole,
    /// Whether the whole workgroup is here.
    WholeWorkgroup,
}

/// The ways to use a value that an undefined one must not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Store(MemoryId),
    Branch,
    Address,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PrintCall {
    pub format: String,
    pub arguments: Vec<PrintArgument>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PrintArgument {
    Text(String),
    /// A scalar, or a vector of this many.
    Numbers(Scalar, usize),
}
