//! The interpreter: one CPU thread's machine, which runs one workgroup after the other.

mod access;
mod atomics;
mod context;
mod flow;
mod memory;
mod print;
mod record;
mod rows;
mod scans;
mod turns;
mod waves;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use trace_format::{Ending, GroupLog, Print, Writer};

use crate::checks::{Findings, Overlaps, Races, Scrutiny, StepCounter};
use crate::ir::{Check, Inst, Kind, Val, WideFn};
use crate::job::Job;
use crate::lanes::Bytes;
use crate::program::Program;
use crate::sources::UNWRITTEN;
pub use context::Context;
use memory::Memory;
use record::Recorder;

/// What the machines of one run change together.
pub struct Shared<'a> {
    /// The buffers, then the push constants.
    pub bytes: Vec<Bytes<'a>>,
    /// Held for each atomic instruction on a buffer.
    pub atomics: Mutex<()>,
    pub overlaps: Overlaps,
    /// Set when the run will start again.
    pub abandoned: AtomicBool,
}

/// Why no more workgroups run.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    Ended(Ending),
    /// There may be a race on this storage, and the records to judge that were not kept.
    Contested(usize, Scrutiny),
    /// The run must start again with one thread.
    Abandoned,
}

pub struct Machine<'a> {
    pub job: &'a Job<'a>,
    shared: &'a Shared<'a>,
    pub program: &'a Program,
    /// The workgroup that runs, and how many ran before it.
    pub group: [u32; 3],
    pub turn: u64,
    /// Whether the workgroup has met an undefined value. Until then every shadow is 0, and the
    /// instructions that compute shadows are skipped.
    tracking: bool,
    memory: Memory<'a>,
    pub races: Option<Races>,
    pub steps: StepCounter,
    pub findings: Findings,
    recorder: Recorder,
    prints: Vec<Print>,
    printed_bytes: usize,
    writer: Option<Writer>,
    /// Contexts for the current program that are not in use, and the bytes of all that were made.
    spare: Vec<Context>,
    context_bytes: u64,
}

/// What a machine has gathered.
pub struct Report {
    pub findings: Findings,
    pub prints: Vec<Print>,
    pub groups: Vec<GroupLog>,
    pub writer: Option<Writer>,
    /// For each storage, the bytes that hold undefined values.
    pub undefined: Vec<Vec<Range<u32>>>,
}

impl<'a> Machine<'a> {
    pub fn new(job: &'a Job<'a>, shared: &'a Shared<'a>, scrutiny: &[Scrutiny]) -> Self {
        Self {
            job,
            shared,
            program: &job.plain,
            group: [0; 3],
            turn: 0,
            tracking: false,
            memory: Memory::new(&job.layout, &shared.bytes),
            races: job.options.checks.then(|| Races::new(job, scrutiny)),
            steps: StepCounter::new(job),
            findings: Findings::default(),
            recorder: Recorder::default(),
            prints: Vec::new(),
            printed_bytes: 0,
            writer: None,
            spare: Vec::new(),
            context_bytes: 0,
        }
    }

    pub fn run_group(&mut self, turn: u64, index: u64) -> Result<(), Stop> {
        let job = self.job;
        self.poll()?;
        (self.turn, self.group) = (turn, job.group(index));
        let recording = job.recording.as_ref().filter(|_| job.options.record.includes(self.group));
        let has_room = recording.is_some() && self.recorder.begin(job, self.group);
        let program = recording.filter(|_| has_room).unwrap_or(&job.plain);
        if !std::ptr::eq(program, self.program) {
            self.program = program;
            self.spare.clear();
            self.context_bytes = 0;
        }
        if std::mem::take(&mut self.tracking) {
            self.spare.iter_mut().for_each(|context| context.clear_shadows(program));
        }
        self.memory.begin_group();
        self.steps.begin_group();
        if let Some(races) = &mut self.races {
            races.order.begin_group(self.group);
        }
        let ended = self.take_turns();
        self.recorder.end();
        job.control.progress.advance(1);
        let Some(races) = &mut self.races else { return ended };
        job.isa.run(
            #[inline(always)]
            |isa| races.end_group(isa, &self.shared.overlaps),
        );
        match races.wanted {
            Some((storage, scrutiny)) if ended != Err(Stop::Ended(Ending::Interrupted)) => {
                Err(Stop::Contested(storage, scrutiny))
            }
            _ => ended,
        }
    }

    pub fn has_undefined_outputs(&self) -> bool {
        self.memory.has_undefined_outputs()
    }

    pub fn report(mut self) -> Report {
        let groups = self.recorder.finish();
        self.findings.keep_steps_within(&groups);
        let undefined = self.memory.undefined_ranges();
        Report {
            findings: self.findings,
            prints: self.prints,
            groups,
            writer: self.writer,
            undefined,
        }
    }

    /// The number that a wave's next event will have, if it is being recorded.
    pub fn next_step(&self, wave: usize) -> Option<u32> {
        self.recorder.next_step(wave)
    }

    /// Whether the run should go on.
    pub fn poll(&self) -> Result<(), Stop> {
        if self.job.control.progress.is_cancelled() {
            Err(Stop::Ended(Ending::Interrupted))
        } else if self.shared.abandoned.load(Ordering::Relaxed) {
            Err(Stop::Abandoned)
        } else if let Some(Races { wanted: Some((storage, scrutiny)), .. }) = self.races {
            Err(Stop::Contested(storage, scrutiny))
        } else {
            Ok(())
        }
    }

    /// Runs an instruction that is not plain arithmetic.
    fn execute(&mut self, context: &mut Context, inst: &Inst) -> Result<(), Stop> {
        match &inst.kind {
            Kind::Alu(_) | Kind::Pair { .. } => unreachable!("arithmetic has a step of its own"),
            Kind::Wide(function) => wide(context, inst, *function),
            Kind::Unwritten => {
                self.tracking = true;
                context.registers.set_uniform(inst.results[0], UNWRITTEN);
            }
            Kind::Load(access) => self.load(context, inst, access),
            Kind::Store(access) => self.store(context, inst, access),
            Kind::Atomic(access, op) => self.atomic(context, inst, access, *op),
            Kind::Size(memory) => self.size(context, inst, *memory),
            Kind::RowLoad(rows) => self.load_row(context, inst, rows),
            Kind::RowStore(rows) => self.store_row(context, inst, rows),
            Kind::RowReset(rows) => self.reset_rows(context, rows),
            Kind::Wave(kind) => self.wave_op(context, inst, *kind),
            Kind::Check(check, location) => match check {
                Check::Use(what) => self.check_use(context, inst.args[0], *what, *location),
                Check::Uniform { cluster, what } => {
                    self.check_uniform(context, inst, *cluster, what, *location)
                }
                Check::Partition => self.check_partition(context, inst, *location),
                Check::ClusterSize(size) => self.check_cluster_size(context, *size, *location),
            },
            Kind::Fence(fence) => {
                if let Some(races) = &mut self.races {
                    races.order.fence(&context.mask, *fence);
                }
            }
            Kind::Probe(site) => self.recorder.record(self.job, context, *site, &inst.args),
            Kind::Print(call) => return self.print(context, inst, call),
        }
        Ok(())
    }

    /// Gives a register the shadow of values that are all defined.
    #[inline(always)]
    fn set_defined(&self, context: &mut Context, shadow: Val) {
        if self.tracking {
            context.registers.set_uniform(shadow, 0);
        }
    }
}

fn wide(context: &mut Context, inst: &Inst, function: WideFn) {
    let Context { registers, mask, .. } = context;
    let args: [Val; 6] = inst.args[..].try_into().expect("a wide operation has three operands");
    let is_uniform = args.iter().all(|&arg| registers.uniform(arg).is_some());
    let views = args.map(|arg| registers.view(arg));
    let compute = |slot: usize| {
        let operand =
            |at: usize| u64::from(views[at + 1].at(slot)) << 32 | u64::from(views[at].at(slot));
        function(operand(0), operand(2), operand(4))
    };
    if is_uniform {
        let bits = compute(0);
        registers.set_uniform(inst.results[0], bits as u32);
        return registers.set_uniform(inst.results[1], (bits >> 32) as u32);
    }
    context.scratch.clear();
    context.scratch.extend(mask.slots().map(compute));
    context.spread_scratch(inst.results[0], inst.results[1]);
}
