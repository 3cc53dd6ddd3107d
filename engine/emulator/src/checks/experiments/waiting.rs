//! `waits-for-workgroup`: a workgroup waits without bound for another.
//!
//! Workgroups run here in order, so one that waits for an earlier one never has to. A device may start
//! them in any order, and need not run two at once. So some run again without the ones before them, to
//! see whether they stall.

use std::hash::Hasher;

use rustc_hash::{FxHashSet, FxHasher};
use trace_format::{Ending, Finding, Group, Related, Severity};
use wavedbg_findings::{STEP_LIMIT, WAITS_FOR_WORKGROUP};

use super::{Experiment, conduct};
use crate::checks::observer::Scene;
use crate::ir::{Access, Inst, Val};
use crate::job::Job;
use crate::layout::Position;
use crate::machine::{Context, Machine, Stop};
use crate::mask::Mask;
use crate::sources::{AccessKind, PathId, memory_name, scalar_name};

/// A workgroup that has read something new this many times is at work, and is not watched further.
const MAX_NEWS: usize = 4096;
/// After this many pauses with nothing new read, a workgroup that passes the step limit has stalled.
const STALE: usize = 64;
/// The most addresses that are kept of those that a workgroup polls.
const MAX_POLLED: usize = 1024;

/// Tells whether one workgroup has stalled. It has if its state comes round again, since nothing else runs.
#[derive(Default)]
pub struct Watch {
    /// Whether the workgroup is to stop after its first atomic that takes a value from a buffer.
    stops_at_ticket: bool,
    pub has_ticket: bool,
    /// Of all that it has read since the last pause; and the same at each earlier pause.
    read: FxHasher,
    reads: FxHashSet<u64>,
    /// The pauses since it last read something new.
    stale: usize,
    states: FxHashSet<u64>,
    repeats: usize,
    has_stalled: bool,
    /// What it has polled in buffers since then, and the last instruction that did.
    polled: Vec<(Position, u32, u64)>,
    poll: Option<(Access, PathId, Mask)>,
    /// The header of the loop that it last paused in.
    header: usize,
}

impl Watch {
    pub fn executed(&mut self, scene: &Scene<'_>, context: &Context, inst: &Inst) {
        let (job, Some((access, address))) = (scene.job, inst.access()) else { return };
        let Some(&value) = inst.results().first() else { return };
        let values = context.registers.view(value);
        context.mask.slots().for_each(|slot| self.read.write_u32(values.at(slot)));
        if !polls(job, inst) {
            return;
        }
        self.has_ticket = self.stops_at_ticket
            && (self.has_ticket || job.sources.access(access.id).kind.writes());
        self.poll = Some((*access, scene.path, context.mask));
        for slot in context.mask.slots().take(MAX_POLLED - self.polled.len()) {
            let at = job.layout.position(&context.registers, access, address, slot);
            self.polled.extend(at.map(|at| (at, access.bytes, held(scene, at, access.bytes))));
        }
    }

    pub fn polling(
        &mut self,
        scene: &Scene<'_>,
        context: &Context,
        contexts: usize,
    ) -> Result<(), Stop> {
        self.header = context.block;
        if self.reads.insert(std::mem::take(&mut self.read).finish()) {
            (self.stale, self.repeats, self.poll) = (0, 0, None);
            self.polled.clear();
            return if self.reads.len() < MAX_NEWS { Ok(()) } else { Err(Stop::Abandoned) };
        }
        self.stale += 1;
        // The state is large, so it is looked at only for a while, now and then.
        if self.stale % MAX_NEWS >= STALE + 8 * contexts {
            self.states.clear();
            return Ok(());
        }
        let mut state = FxHasher::default();
        state.write_usize(context.block);
        for register in (scene.program.row(0).0..scene.program.shadows.start).map(Val) {
            let values = context.registers.view(register);
            context.mask.slots().for_each(|slot| state.write_u32(values.at(slot)));
        }
        context.mask.slots().for_each(|slot| state.write_usize(slot));
        self.repeats = if self.states.insert(state.finish()) { 0 } else { self.repeats + 1 };
        self.has_stalled = self.repeats > 2 * contexts;
        if self.has_stalled { Err(Stop::Abandoned) } else { Ok(()) }
    }

    /// `why` ends the message.
    fn finding(&self, job: &Job<'_>, index: u64, severity: Severity, why: &str) -> Option<Finding> {
        let (access, path, threads) = self.poll.as_ref()?;
        let (maps, group) = (&job.plan.maps, Group::at_index(index, job.dispatch.groups));
        let (name, location) =
            (memory_name(maps, access.memory), job.sources.access(access.id).location);
        let polled = self.polled.iter().rev().find_map(|(at, ..)| {
            let mut windows = (0..).zip(&job.layout.windows[access.memory]);
            let (element, window) = windows.find(|(_, it)| it.allocation == at.allocation)?;
            Some(scalar_name(
                job,
                access.memory,
                element,
                at.offset.checked_sub(window.start as usize)?,
            ))
        });
        let cell = polled.as_ref().unwrap_or(&name);
        let message =
            format!("workgroup {group} waits without bound for `{cell}` to change, {why}");
        let (start, lanes) = threads.waves(job.wave_size).next()?;
        let in_loop =
            job.plain.blocks[self.header].loop_location.filter(|&at| Some(at) != location);
        let related =
            in_loop.map(|location| Related { location, label: "in this loop".to_owned() });
        Some(Finding {
            location,
            related: related.into_iter().collect(),
            group,
            wave: (start / job.wave_size) as u32,
            lanes,
            stack: job.sources.stack(maps, *path, location),
            subject: Some(name),
            ..Finding::new(WAITS_FOR_WORKGROUP, severity, message, job.wave_size as u32)
        })
    }
}

/// Whether an instruction takes a value from a buffer that another workgroup may be changing.
fn polls(job: &Job<'_>, inst: &Inst) -> bool {
    inst.access().is_some_and(|(access, _)| {
        let is_written =
            |window: &crate::layout::Window| job.layout.usage[window.allocation].written;
        !inst.results().is_empty()
            && job.sources.access(access.id).kind != AccessKind::Read
            && job.is_in_buffer(access.memory)
            && job.layout.windows[access.memory].iter().any(is_written)
    })
}

/// Whether a loop takes values from a buffer that another workgroup may be changing.
pub fn may_wait(job: &Job<'_>) -> bool {
    let blocks = &job.plain.blocks;
    let mut bodies =
        blocks.iter().enumerate().flat_map(|(at, header)| &blocks[at..header.loop_end.max(at)]);
    job.drawing.is_none()
        && job.group_count > 1
        && job.plain.distinct_accesses().any(|inst| polls(job, inst))
        && bodies.any(|block| block.instructions().any(|inst| polls(job, inst)))
}

fn held(scene: &Scene<'_>, at: Position, bytes: u32) -> u64 {
    scene.shared.bytes[0][at.allocation].bytes().read(at.offset, bytes as usize).unwrap_or(0)
}

/// Runs one workgroup under a watch, and returns that if the workgroup stalls.
fn stall(machine: &mut Machine<'_>, index: u64, watch: Watch) -> Option<Watch> {
    machine.experiment = Some(Box::new(Experiment::Waiting(watch.into())));
    let passed_limit = machine.run_group(index, index) == Err(Stop::Ended(Ending::StepLimit));
    let Experiment::Waiting(watch) = *machine.experiment.take()? else { return None };
    (watch.has_stalled || (passed_limit && watch.stale > STALE)).then_some(*watch)
}

/// After a run that finished: whether a workgroup would stall if it came first, or if the one before it
/// had only taken its ticket.
pub fn in_other_orders(job: &Job<'_>) -> Option<Finding> {
    if !may_wait(job) {
        return None;
    }
    let job = &Job { recording: None, ..job.clone() };
    let try_after = |ticket: bool, index| {
        conduct(job, Experiment::Waiting(Box::default()), |mut machine| {
            if ticket {
                stall(&mut machine, 0, Watch { stops_at_ticket: true, ..Watch::default() });
            }
            stall(&mut machine, index, Watch::default())
        })
    };
    let mut first = vec![1, job.group_count - 1];
    first.dedup();
    let alone = first.into_iter().find_map(|index| {
        let why =
            "and a device need not start the workgroup that changes it until this one has ended";
        try_after(false, index)?.finding(job, index, Severity::Warning, why)
    });
    alone.or_else(|| {
        let why = "which a workgroup does that has started; most devices let that one run, but Vulkan does not promise it";
        try_after(true, 1)?.finding(job, 1, Severity::Note, why)
    })
}

/// After a run that passed the step limit: names the cause, if a later workgroup would have ended the wait.
pub fn explain_step_limit(job: &Job<'_>, findings: &mut [Finding]) {
    let Some(stop) = findings.iter_mut().find(|finding| finding.code == STEP_LIMIT) else { return };
    let Some(stuck) = stop.group.index(job.dispatch.groups).filter(|_| may_wait(job)) else {
        return;
    };
    let job = &Job { recording: None, ..job.clone() };
    let found = conduct(job, Experiment::Waiting(Box::default()), |mut machine| {
        machine.experiment = None;
        (0..stuck).try_for_each(|index| machine.run_group(index, index)).ok()?;
        let watch = stall(&mut machine, stuck, Watch::default())?;
        let mut later =
            (stuck + 1..job.group_count).take_while(|_| !job.control.progress.is_cancelled());
        later.find(|&index| {
            stall(&mut machine, index, Watch::default());
            watch.polled.iter().any(|&(at, bytes, value)| held(&machine.scene, at, bytes) != value)
        })?;
        let why = "which only later workgroups do, and a device need not start those until this one has ended";
        watch.finding(job, stuck, Severity::Error, why)
    });
    if let Some(found) = found {
        let help =
            "split the work into two dispatches, or let the workgroup that comes last do the rest";
        *stop = Finding {
            step: stop.step.filter(|_| found.wave == stop.wave),
            help: Some(help.to_owned()),
            ..found
        };
    }
}
