//! A dispatch that is lowered and ready to run: all that its CPU threads share and never change.

use spirv::ExecutionMode;
use trace_format::{Dispatch, MAX_BUFFER_BYTES, Record, RunOptions, WAVE_SIZES};
use wavedbg_spirv::Plan;

use crate::ir::{AtomicOp, Kind};
use crate::lanes::{CHUNK, Isa};
use crate::layout::Layout;
use crate::lower::{Target, lower};
use crate::mask::Mask;
use crate::program::Program;
use crate::sources::Sources;
use crate::{Control, EmulatorError, passes};

/// The most for the register files of one CPU thread.
pub const MAX_REGISTER_BYTES: u64 = 1 << 30;

pub struct Job<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub control: Control<'a>,
    pub isa: Isa,
    pub sources: Sources,
    pub plain: Program,
    /// The same with probes, if any workgroup is recorded.
    pub recording: Option<Program>,
    pub layout: Layout,
    /// The thread in each slot, by its index in the workgroup.
    pub threads: Vec<u32>,
    /// The slots that have a thread.
    pub everyone: Mask,
    pub wave_size: usize,
    /// The slots of a register: whole waves and whole chunks.
    pub slots: usize,
    pub group_count: u64,
    pub step_limit: u64,
}

impl<'a> Job<'a> {
    pub fn new(
        dispatch: &'a Dispatch,
        plan: &'a Plan,
        options: &'a RunOptions,
        control: Control<'a>,
        isa: Isa,
    ) -> Result<Self, EmulatorError> {
        let group_count = validate(dispatch, options)?;
        let (threads, wave_size) = (slot_threads(plan), options.wave_size as usize);
        let slots = threads.len().next_multiple_of(wave_size.max(CHUNK));
        let mut sources = Sources::default();
        let mut compile = |records| {
            let target = Target { dispatch, plan, options, records };
            let program = passes::finish(lower(target, &mut sources)?, target, &sources, isa);
            match program.register_bytes(slots) {
                ..=MAX_REGISTER_BYTES => Ok(program),
                bytes => Err(EmulatorError::TooMuchMemory {
                    what: "the variables",
                    bytes,
                    limit: MAX_REGISTER_BYTES,
                }),
            }
        };
        let plain = compile(false)?;
        let records = options.record != Record::Groups(Vec::new());
        let recording = records.then(|| compile(true)).transpose()?;
        // An endless loop should stop within seconds, and a larger workgroup takes longer for a step.
        let default_limit = ((1 << 30) / threads.len() as u64).min(8_000_000);
        Ok(Self {
            dispatch,
            plan,
            options,
            control,
            isa,
            sources,
            layout: Layout::new(dispatch, plan, &plain)?,
            plain,
            recording,
            everyone: Mask::of(0..threads.len()),
            threads,
            wave_size,
            slots,
            group_count,
            step_limit: options.max_steps.unwrap_or(default_limit),
        })
    }

    /// The workgroup with this index.
    pub fn group(&self, index: u64) -> [u32; 3] {
        coordinates(index, self.dispatch.groups)
    }

    pub fn group_index(&self, [x, y, z]: [u32; 3]) -> Option<u64> {
        let [width, height, depth] = self.dispatch.groups;
        let row = u64::from(z) * u64::from(height) + u64::from(y);
        (x < width && y < height && z < depth).then(|| row * u64::from(width) + u64::from(x))
    }

    /// Whether the order of the atomics on these storages could show: one gives a value that is used,
    /// or does not commute with the others, or a load may see how far they have come.
    pub fn order_matters(&self, among: impl Fn(usize) -> bool) -> bool {
        let mut operators = vec![None; self.layout.storages.len()];
        let mut matters = false;
        for inst in self.plain.instructions() {
            let Kind::Atomic(access, op) = inst.kind else { continue };
            let commutes = matches!(op, AtomicOp::Combine(combiner) if combiner.is_exact());
            for &storage in
                self.layout.views[access.memory].iter().filter(|&&storage| among(storage))
            {
                let mixed = operators[storage].replace(op).is_some_and(|other| other != op);
                matters |= mixed || !commutes || !inst.results.is_empty();
            }
        }
        let polls = |inst: &crate::ir::Inst| match inst.kind {
            Kind::Load(access)
                if self.sources.access(access.id).kind == crate::sources::AccessKind::Poll =>
            {
                self.layout.views[access.memory].iter().any(|&storage| operators[storage].is_some())
            }
            _ => false,
        };
        matters || self.plain.instructions().any(polls)
    }
}

/// The place of an index in a grid, with X changing fastest.
pub fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(|len| u64::from(len.max(1)));
    [index % width, index / width % height, index / width / height].map(|at| at as u32)
}

/// Returns the number of workgroups.
fn validate(dispatch: &Dispatch, options: &RunOptions) -> Result<u64, EmulatorError> {
    if !WAVE_SIZES.contains(&options.wave_size) {
        return Err(EmulatorError::WaveSize(options.wave_size));
    }
    for buffer in dispatch.buffers.values() {
        if buffer.contents.is_none() {
            return Err(EmulatorError::InputDropped(buffer.name.clone()));
        } else if buffer.size > MAX_BUFFER_BYTES {
            return Err(EmulatorError::BufferSize(buffer.name.clone()));
        }
    }
    let count = dispatch.groups.iter().fold(1u64, |count, &len| count.saturating_mul(len.into()));
    if count <= 1 << 32 { Ok(count) } else { Err(EmulatorError::GroupCount(dispatch.groups)) }
}

/// Threads fill the waves in the order of their index, unless the shader asks for 2×2 quads.
fn slot_threads(plan: &Plan) -> Vec<u32> {
    let [width, height, _] = plan.maps.group_size;
    let wants_quads =
        plan.entry.mode(&plan.module, ExecutionMode::DerivativeGroupQuadsKHR).is_some();
    let thread = |slot: u32| {
        if !wants_quads || width % 2 != 0 || height % 2 != 0 {
            return slot;
        }
        let (quad, quads_in_row) = (slot / 4, width / 2);
        (quad / quads_in_row * 2 + slot % 4 / 2) * width + quad % quads_in_row * 2 + slot % 2
    };
    (0..plan.maps.group_threads()).map(thread).collect()
}
