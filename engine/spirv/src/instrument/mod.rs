//! Makes a module record its sites on a device.
//!
//! A new entry point sends each workgroup to the plain code or to a copy with probes. A probe adds
//! no branch and no atomic: each thread appends to a log of its own, at a place that is clamped by
//! a select. Instructions that we do not know pass through.
//!
//! The unit of a log is a *burst*: the sites of a run of code with no branch, call or barrier in
//! it. Lanes neither part nor meet there, so one ballot serves all its events, and a value that
//! several of them hold is written once. That keeps a driver's compile time down.
//!
//! The *log buffer* is an array of cells of four words. Cell 0 is its [`LogShape`]. The others form
//! rows with a column for each recorded thread, so that a wave writes neighbouring cells. Row 0
//! holds each thread's summary: its cells, its wave, its lane and the wave size. Its log fills the
//! rows below, and what does not fit lands in spare rows behind them.

mod address;
mod burst;
mod copy;
mod entry;
mod matrices;
mod pixels;
mod probe;
mod strip;
mod values;
mod writer;

use spirv::{Capability, Decoration, Op};
use trace_format::{Record, ShaderStage, SiteId};

use crate::{Id, Instruction, Module, Plan, SpirvError};
pub use matrices::{MatrixLayout, MatrixTables};
pub use pixels::{Drawing, with_instance_output};
pub use strip::stripped;
use writer::Writer;

/// What a [`Piece::Memory`] holds when the pointer could not be followed to its variable.
pub const UNKNOWN_MEMORY: u32 = u32::MAX;

/// What a module is instrumented for.
#[derive(Clone, Copy)]
pub struct Instrumenting<'a> {
    pub wave_size: u32,
    /// The workgroups of the dispatch.
    pub groups: [u32; 3],
    /// The recorded ones get their slots in this order.
    pub record: &'a Record,
    /// Whether the device has arithmetic on a small type, which recording its values needs.
    pub has: &'a dyn Fn(Capability) -> bool,
    /// Whether the code without probes keeps its loops too, for a driver that compiles slowly.
    pub rolls_all_loops: bool,
    /// For a fragment shader.
    pub drawing: Drawing,
}

/// A module that records, and how to read what it wrote.
#[derive(Clone, Debug)]
pub struct Instrumented {
    pub module: Module,
    /// The binding of the log buffer, in descriptor set 0.
    pub binding: u32,
    pub bursts: Vec<Burst>,
    /// The buffer by which it finds out where the elements of its cooperative matrices lie.
    pub matrices: Option<MatrixTables>,
}

/// What a thread logs in one go: the burst's number, a ballot of one word for each 32 lanes, and
/// the words of its events.
#[derive(Clone, Debug, Default)]
pub struct Burst {
    /// At least one.
    pub events: Vec<EventLayout>,
    pub cells: u32,
}

#[derive(Clone, Debug)]
pub struct EventLayout {
    pub site: SiteId,
    /// Each column's piece, and the positions of its words in the burst.
    pub columns: Vec<(Piece, [usize; 2])>,
}

/// How one column of an event is held in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// In no word: the module fixes it.
    Fixed(u32),
    /// In the low bits of one word.
    Bits(u32),
    /// In two words, the low one first.
    Pair,
    /// In one word, as a `float` that memory holds as a `half`.
    Half,
    /// In one word, which may be [`UNKNOWN_MEMORY`]. Then the next two columns mean nothing.
    Memory,
    /// In one word, as a `float` that holds it exactly.
    Minifloat(trace_format::Minifloat),
    /// In two words, as the device address that gives this `Element` of an access.
    BufferAt,
    /// The same for the `Offset`.
    OffsetAt,
    /// In one word: one of the lane's own elements of a cooperative matrix, whose type has this
    /// position in the [`MatrixTables`]. A matrix has as many pieces as elements, and these come first.
    OwnElement(u16),
    /// In the words of other lanes: the rest of the pieces of such a matrix.
    OthersElement,
    /// Not at all.
    Missing,
}

impl Piece {
    pub fn words(self) -> usize {
        match self {
            Self::Fixed(_) | Self::Missing | Self::OthersElement => 0,
            Self::Bits(_)
            | Self::Half
            | Self::Memory
            | Self::Minifloat(_)
            | Self::OwnElement(_) => 1,
            Self::Pair | Self::BufferAt | Self::OffsetAt => 2,
        }
    }
}

/// The size of a log buffer. The host may change it without compiling the module again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogShape {
    /// The cells that each thread's log has room for.
    pub capacity: u32,
    /// The columns of a row.
    pub width: u32,
    /// How many of the chosen workgroups record.
    pub slots: u32,
}

impl LogShape {
    /// The cell at which row 0 begins. With this, every row begins on a cache line.
    pub const FIRST_CELL: u32 = 8;
    pub const CELL_BYTES: u64 = 16;

    pub fn new(capacity: u32, slots: u32, group_threads: u32) -> Self {
        // The column behind the last slot takes what the other workgroups write, if they have probes.
        let width = (slots * group_threads + 1).next_multiple_of(Self::FIRST_CELL);
        Self { capacity, width, slots }
    }

    /// The contents of cell 0.
    pub fn header(self) -> [u32; 4] {
        [self.capacity, self.width, self.slots, 0]
    }

    /// The bytes from the start of the buffer to the end of the first `rows` rows of the logs.
    pub fn bytes(self, rows: u32) -> u64 {
        let cells = (u64::from(rows) + 1) * u64::from(self.width);
        (u64::from(Self::FIRST_CELL) + cells) * Self::CELL_BYTES
    }
}

impl Instrumented {
    /// The rows that a buffer needs behind its capacity.
    pub fn spare_rows(&self) -> u32 {
        self.bursts.iter().map(|burst| burst.cells).max().unwrap_or(1)
    }
}

pub fn instrument(plan: &Plan, settings: Instrumenting<'_>) -> Result<Instrumented, SpirvError> {
    let module = &plan.module;
    let binding = free_binding(module, settings.drawing.first_binding);
    let mut writer = Writer::new(plan, settings, binding);
    writer.matrices =
        MatrixTables::new(plan, settings.wave_size, free_binding(module, binding + 1));
    let total = settings.groups.iter().map(|&len| u128::from(len)).product::<u128>();
    let records_all = match settings.record {
        Record::All => true,
        Record::Groups(chosen) => chosen.len() as u128 >= total,
    };
    // A helper does not learn whether its wave records, and must run the same code as its quad.
    let has_pixels = plan.entry.stage() == Some(ShaderStage::Fragment);
    let plain = if records_all || has_pixels { None } else { writer.copy_functions() };
    writer.pixel = has_pixels.then(|| std::array::from_fn(|_| writer.private()));
    for function in module.functions() {
        writer.probe_function(function);
    }
    let entry = writer.entry_point(plain);

    let mut globals = module.globals().to_vec();
    globals.iter_mut().for_each(|inst| retarget(inst, plan, entry, &writer.interface));
    let first_type = globals.iter().position(|inst| inst.name().starts_with("OpType"));
    let at = first_type.unwrap_or(globals.len());
    globals.splice(at..at, writer.decorations);
    let declare = |capability: &Capability| {
        Instruction::new(Op::Capability, Id::NONE, Id::NONE, vec![*capability as u32])
    };
    let mut instructions: Vec<_> = writer.capabilities.iter().map(declare).collect();
    instructions.retain(|inst| !globals.contains(inst));
    instructions.extend(globals.into_iter().chain(writer.globals).chain(writer.code));
    // Ballots and storage buffers came with version 1.3.
    let version = module.version.max(0x1_03_00);
    let whole = Module::assemble(version, module.generator, writer.bound, instructions)?;
    Ok(Instrumented {
        module: stripped(&whole, entry)?,
        binding,
        bursts: writer.bursts,
        matrices: writer.matrices,
    })
}

/// The lowest binding of set 0, from `first` on, that no variable has.
fn free_binding(module: &Module, first: u32) -> u32 {
    let variables = module.globals().iter().filter(|inst| inst.op == Op::Variable);
    let in_first_set = |inst: &&Instruction| {
        module.decoration(inst.result, Decoration::DescriptorSet).unwrap_or(0) == 0
    };
    let taken: Vec<u32> = (variables.filter(in_first_set))
        .filter_map(|inst| module.decoration(inst.result, Decoration::Binding))
        .collect();
    (first..)
        .find(|binding| !taken.contains(binding))
        .expect("a module has fewer than 2^32 variables")
}

/// Gives the declaration and the modes of the entry point to the new function.
fn retarget(inst: &mut Instruction, plan: &Plan, entry: Id, interface: &[Id]) {
    let old = plan.entry.function;
    match inst.op {
        Op::EntryPoint if inst.id(1) == old && inst.string(2).0 == plan.entry.name => {
            inst.operands[1] = entry.0;
            let listed = inst.words_from(inst.string(2).1).to_vec();
            inst.operands.extend(interface.iter().map(|id| id.0).filter(|id| !listed.contains(id)));
        }
        Op::ExecutionMode | Op::ExecutionModeId if inst.id(0) == old => inst.operands[0] = entry.0,
        _ => {}
    }
}
