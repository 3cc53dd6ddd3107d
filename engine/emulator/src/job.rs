//! A dispatch that is lowered and ready to run: all that its CPU threads share and never change.

use trace_format::{Dispatch, MAX_BUFFER_BYTES, MemoryId, MemoryTable, RunOptions, Space};
use wavedbg_spirv::Plan;

use crate::draw::Drawing;
use crate::fill::slot_threads;
use crate::ir::{AtomicOp, Inst, Load};
use crate::lanes::{CHUNK, Isa};
use crate::layout::{Layout, Usage};
use crate::mask::Mask;
use crate::prepared::Programs;
use crate::program::Program;
use crate::sources::{AccessKind, Sources};
use crate::{Control, EmulatorError};

/// The most for the register files of one CPU thread.
pub const MAX_REGISTER_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub struct Job<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub control: Control<'a>,
    pub isa: Isa,
    pub programs: &'a Programs,
    pub sources: &'a Sources,
    pub plain: &'a Program,
    /// The same with probes, if any workgroup is recorded.
    pub recording: Option<&'a Program>,
    pub layout: Layout,
    /// The thread in each slot, by its index in the workgroup; 0 where there is none.
    pub threads: Vec<u32>,
    /// The slots that have a thread.
    pub everyone: Mask,
    pub wave_size: usize,
    /// See [`register_slots`].
    pub slots: usize,
    /// The workgroups of a [bundle](crate::bundle), and the slots of each. Without bundles, 1 and all.
    pub members: usize,
    pub stride: usize,
    pub group_count: u64,
    pub step_limit: u64,
    /// None for a compute shader.
    pub drawing: Option<&'a Drawing<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(
        programs: &'a Programs,
        dispatch: &'a Dispatch,
        plan: &'a Plan,
        options: &'a RunOptions,
        control: Control<'a>,
    ) -> Result<Self, EmulatorError> {
        let group_count = validate(dispatch)?;
        let threads = slot_threads(plan, programs.fill, options.wave_size);
        let (table, memories) = (MemoryTable::new(dispatch, &plan.maps), plan.maps.memories.iter());
        // An endless loop should stop within seconds, and a larger workgroup takes longer for a step.
        let default_limit = ((1 << 30) / u64::from(plan.maps.group_threads())).min(8_000_000);
        let slots = register_slots(threads.len(), options.wave_size);
        Ok(Self {
            dispatch,
            plan,
            options,
            control,
            isa: programs.isa,
            programs,
            sources: &programs.sources,
            plain: &programs.plain,
            recording: programs.recording.as_ref(),
            layout: Layout::new(table, memories.map(|(id, _)| id), programs)?,
            everyone: Mask::of((0..threads.len()).filter(|&slot| threads[slot].is_some())),
            slots,
            members: 1,
            stride: slots,
            threads: threads.into_iter().map(Option::unwrap_or_default).collect(),
            wave_size: options.wave_size as usize,
            group_count,
            step_limit: options.max_steps.unwrap_or(default_limit),
            drawing: None,
        })
    }

    #[inline(always)]
    pub fn is_bundled(&self) -> bool {
        self.members > 1
    }

    pub fn is_in_buffer(&self, memory: MemoryId) -> bool {
        matches!(self.plan.maps.memories[memory].space, Space::Buffer { .. } | Space::Addressed)
    }

    /// Whether the order of the atomics on these allocations could show: one gives a value that is
    /// used, or does not commute with the others, or a load may see how far they have come.
    pub fn order_matters(&self, among: impl Fn(Usage) -> bool) -> bool {
        let allocations =
            |memory: MemoryId| self.layout.windows[memory].iter().map(|window| window.allocation);
        let mut operators = vec![None; self.layout.usage.len()];
        let mut matters = false;
        for inst in self.plain.distinct_accesses() {
            let Inst::Atomic(atomic) = inst else { continue };
            let commutes = matches!(atomic.op, AtomicOp::Combine(combiner) if combiner.is_exact());
            for at in allocations(atomic.access.memory).filter(|&at| among(self.layout.usage[at])) {
                let mixed =
                    operators[at].replace(atomic.op).is_some_and(|other| other != atomic.op);
                matters |= mixed || !commutes || atomic.contents.is_some();
            }
        }
        let polls = |inst: &Inst| match inst {
            Inst::Load(Load { access, .. })
                if self.sources.access(access.id).kind == AccessKind::Poll =>
            {
                allocations(access.memory).any(|at| operators[at].is_some())
            }
            _ => false,
        };
        matters || self.plain.distinct_accesses().any(polls)
    }
}

/// The slots of a register: whole waves and whole chunks.
pub fn register_slots(used: usize, wave_size: u32) -> usize {
    used.next_multiple_of(CHUNK.max(wave_size as usize))
}

/// Returns the number of workgroups.
fn validate(dispatch: &Dispatch) -> Result<u64, EmulatorError> {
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
