//! Lowers SPIR-V to the register program, by running it once over values that are not known yet.
//!
//! What cannot be lowered becomes a trap, so it stops a run only if a lane gets there.

mod addresses;
mod arithmetic;
mod bitwise;
mod builder;
mod composite;
mod control;
mod convert;
mod derivatives;
mod descriptors;
mod domains;
mod floats;
mod geometry;
mod globals;
mod glsl;
mod handles;
mod helpers;
mod images;
mod instruction;
mod integers;
mod joins;
mod locals;
mod matrices;
mod memory;
mod minifloats;
mod numbers;
mod ordering;
mod packing;
mod picks;
mod ports;
mod probes;
mod rejoin;
mod rows;
mod texels;
mod unrolling;
mod value;
mod waves;

use std::rc::Rc;

use rustc_hash::FxHashSet;
use spirv::{ExecutionMode, Op};
use trace_format::{Location, MemoryId, Scalar, Type, TypeId};
use wavedbg_spirv::{Id, IdMap, Instruction, Module, Plan};

use crate::ir::Graph;
use crate::memory_model::Scope;
use crate::sources::{PathId, Sources};
use crate::{EmulatorError, ProgramKey};
use builder::Builder;
use unrolling::Rolled;
use value::{Cell, Pointer, Value};

/// The most instructions of a program, with every call inlined.
const MAX_PROGRAM_SIZE: usize = 4_000_000;
/// The most scalars of one value or one local variable.
const MAX_SCALARS: u64 = 1 << 17;

/// What a program is made for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub key: &'a ProgramKey,
    pub plan: &'a Plan,
    /// How many a workgroup has.
    pub waves: u32,
    pub records: bool,
    pub follows: Option<Followed>,
}

/// What the shadows of an experiment's program follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Followed {
    /// Each NaN and infinity, from where it is made.
    Numbers,
    /// Values that a race may change.
    Races,
}

/// Why an instruction cannot be lowered.
#[derive(Clone, Debug)]
enum Refusal {
    /// The emulator lacks it.
    Lacking,
    /// It lacks this, which the instruction needs.
    Needs(String),
    Invalid(&'static str),
}

impl Refusal {
    fn rounding() -> Self {
        Self::Needs("a rounding mode other than to nearest".to_owned())
    }
}

type Lowered<T> = Result<T, Refusal>;

const MISMATCH: Refusal = Refusal::Invalid("its operands do not have the types that it needs");

struct Lowering<'a> {
    target: Target<'a>,
    /// As one lane sees it, to which a cooperative matrix is an array of its own elements.
    plan: &'a Plan,
    /// The memory that device addresses reach.
    addressed: Option<MemoryId>,
    module: &'a Module,
    sources: &'a mut Sources,
    b: Builder,
    /// The values of the functions that are being inlined, the innermost last.
    ids: IdMap<Value>,
    /// Constants and the pointers to global variables.
    globals: IdMap<Value>,
    /// The variables of the thread: the globals, then those of each function on the way here.
    locals: Vec<locals::Local>,
    /// What each of them holds at this point.
    state: Vec<Value>,
    /// The variables that need rows, as far as that is known.
    indexed: &'a mut FxHashSet<Id>,
    /// Those whose shadows say which bits are undefined, as far as that is known.
    partial: &'a mut FxHashSet<bitwise::Holder>,
    /// The stores to other holders, each with its undefined bits.
    unpacked_stores: Vec<(bitwise::Holder, value::Bits)>,
    rolled: &'a mut Rolled,
    tally: unrolling::Tally,
    /// The variables that something reads.
    read: &'a FxHashSet<Id>,
    /// The memories that are coherent or volatile, in whole or in part, and those that hold texels.
    coherent: FxHashSet<MemoryId>,
    images: FxHashSet<MemoryId>,
    /// See [`ordering::widest_scopes`].
    widest_scopes: [Scope; 2],
    /// That of the instruction being lowered, in the module.
    position: usize,
    /// The execution modes, each with its first operand: for those of floats, their width.
    float_modes: Vec<(ExecutionMode, u32)>,
    /// The functions on the way here.
    calls: Vec<Id>,
    /// The copy and the line that called the last of them.
    caller: Option<(PathId, Option<Location>)>,
    /// The instructions that were looked at, which bounds the work even if all of them fold.
    visited: usize,
    /// The line being lowered, or that of the call if the function has none.
    location: Option<Location>,
    /// The last access to shared memory, for its probe.
    last_access: Option<memory::Accessed>,
}

/// What lowering finds out on its way. The next program of the same key begins with it, so that one has
/// the same loops and needs no second try.
#[derive(Default)]
pub struct Lessons {
    rolled: Rolled,
    indexed: FxHashSet<Id>,
    partial: FxHashSet<bitwise::Holder>,
}

impl Lessons {
    /// With the default, no loop is unrolled.
    pub fn for_unrolling() -> Self {
        Self { rolled: Rolled::SoFar(FxHashSet::default()), ..Self::default() }
    }
}

pub fn lower(
    target: Target<'_>,
    sources: &mut Sources,
    Lessons { rolled, indexed, partial }: &mut Lessons,
) -> Result<Graph, EmulatorError> {
    let for_one_lane = target.plan.for_one_lane(target.key.wave_size);
    let read = locals::read_variables(&target.plan.module);
    loop {
        let known = (indexed.len(), partial.len());
        let mut lowering = Lowering {
            target,
            plan: for_one_lane.as_ref().unwrap_or(target.plan),
            addressed: target.plan.addressed(),
            module: &target.plan.module,
            sources,
            b: Builder::new(),
            ids: IdMap::default(),
            globals: IdMap::default(),
            locals: Vec::new(),
            state: Vec::new(),
            indexed,
            partial,
            unpacked_stores: Vec::new(),
            rolled,
            tally: Default::default(),
            read: &read,
            coherent: FxHashSet::default(),
            images: FxHashSet::default(),
            widest_scopes: ordering::widest_scopes(target.plan),
            position: 0,
            float_modes: float_modes(target.plan),
            calls: Vec::new(),
            caller: None,
            visited: 0,
            location: None,
            last_access: None,
        };
        lowering.entry_point();
        lowering.find_partial_holders();
        let (is_too_large, graph) = (lowering.is_too_large(), lowering.b.graph);
        if matches!(rolled, Rolled::SoFar(_)) && is_too_large {
            *rolled = Rolled::All;
        } else if is_too_large {
            return Err(EmulatorError::TooLarge { limit: MAX_PROGRAM_SIZE });
        } else if (indexed.len(), partial.len()) == known {
            // Otherwise it was lowered wrongly: a variable turned out to be indexed at run time or
            // partly undefined.
            *rolled = std::mem::take(rolled).settled();
            return Ok(graph);
        }
    }
}

fn float_modes(plan: &Plan) -> Vec<(ExecutionMode, u32)> {
    let declares =
        |inst: &&Instruction| inst.op == Op::ExecutionMode && inst.id(0) == plan.entry.function;
    let modes = plan.module.globals().iter().filter(declares);
    modes.filter_map(|inst| Some((ExecutionMode::from_u32(inst.word(1))?, inst.word(2)))).collect()
}

impl Lowering<'_> {
    fn is_too_large(&self) -> bool {
        self.b.size.max(self.visited / 4) > MAX_PROGRAM_SIZE
    }

    fn value(&mut self, id: Id) -> Lowered<Value> {
        let value = match self.ids.get(id) {
            Some(value) => value.clone(),
            None => self.global(id)?,
        };
        self.visited += value.part_count() / 8;
        Ok(value)
    }

    fn cells(&mut self, id: Id) -> Lowered<Rc<Vec<Cell>>> {
        match self.value(id)? {
            Value::Data(cells) => Ok(cells),
            Value::Pointer(_) | Value::Unset | Value::Ambiguous => {
                Err(Refusal::Needs("pointers or handles used as data".to_owned()))
            }
        }
    }

    /// An operand with exactly `N` scalars.
    fn exactly<const N: usize>(&mut self, id: Id) -> Lowered<[Cell; N]> {
        self.cells(id)?.as_slice().try_into().map_err(|_| MISMATCH)
    }

    fn cell(&mut self, id: Id) -> Lowered<Cell> {
        Ok(self.exactly::<1>(id)?[0])
    }

    fn pointer(&mut self, id: Id) -> Lowered<Pointer> {
        match self.value(id)? {
            Value::Pointer(pointer) => Ok(pointer),
            Value::Ambiguous => {
                Err(Refusal::Needs("a pointer that may point into several variables".to_owned()))
            }
            Value::Data(cells) => match cells[..] {
                [address] if self.module.is_address(self.module.type_of(id)) => {
                    self.resolve(id, address)
                }
                _ => Err(MISMATCH),
            },
            Value::Unset => {
                Err(Refusal::Needs("a pointer or a handle that comes from memory".to_owned()))
            }
        }
    }

    fn layout_of(&self, value: Id) -> TypeId {
        self.plan.layouts.of(self.module.type_of(value))
    }

    /// The number of flattened scalars of a type.
    fn count(&self, ty: TypeId) -> Lowered<usize> {
        match self.plan.maps.types.scalar_count(ty) {
            count if count <= MAX_SCALARS => Ok(count as usize),
            _ => Err(Refusal::Needs(format!("a value of more than {MAX_SCALARS} scalars"))),
        }
    }

    /// The scalar of a scalar, vector or matrix type.
    fn scalar(&self, ty: TypeId) -> Lowered<Scalar> {
        match &self.plan.maps.types[ty] {
            Type::Scalar(Scalar::Address(_)) => Ok(Scalar::Uint(64)),
            Type::Scalar(scalar) => Ok(*scalar),
            Type::Sequence { element, .. } => self.scalar(*element),
            Type::Struct { .. } => Err(MISMATCH),
            Type::Opaque => Err(Refusal::Needs("a type that is no plain number".to_owned())),
        }
    }

    fn scalar_of(&self, value: Id) -> Lowered<Scalar> {
        self.scalar(self.layout_of(value))
    }
}
