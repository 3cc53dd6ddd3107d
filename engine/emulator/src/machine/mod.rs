//! The interpreter: one CPU thread's machine, which runs one workgroup after the other.

mod access;
mod addresses;
mod atomics;
mod context;
mod draws;
mod flow;
mod matrices;
mod memory;
mod partial;
mod print;
mod record;
mod rows;
mod runs;
mod scans;
mod turns;
mod waves;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use trace_format::{Ending, Group, GroupLog, Order, Space, Writer};

use crate::checks::{
    Checks, Coverage, Experiment, Findings, Need, Needs, Observer, Overlaps, Scene, StepCounter,
    Suspicions,
};
use crate::ir::{Inst, Lookup, Undefine, Val, Wide};
use crate::job::Job;
use crate::lanes::{Native, SharedBytes, View};
use crate::mask::Mask;
use crate::prints::Prints;
use crate::reached::Reached;
use crate::sharing::Turnstile;
use crate::sources::{PathId, UNWRITTEN};
pub use access::{any_set, reaching};
pub use addresses::BadOffset;
pub use context::Context;
use memory::Memory;
use partial::PartialShadows;
pub use record::Recorder;

/// What the machines of one run change together.
pub struct Shared<'a> {
    /// For each machine: the buffers, then the push constants.
    pub bytes: Vec<Vec<SharedBytes<'a>>>,
    /// Held for an atomic instruction on a buffer.
    pub atomics: Mutex<()>,
    pub turnstile: Turnstile,
    pub overlaps: Overlaps,
    pub coverage: Coverage,
    pub suspicions: Mutex<Suspicions>,
    /// Set when the run will start again.
    pub abandoned: AtomicBool,
}

/// Why no more workgroups run.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    Ended(Ending),
    /// The run must start again, and give a check this.
    Needs(Need),
    /// The run must start again with one thread; or an experiment has seen enough.
    Abandoned,
}

pub struct Machine<'a> {
    job: &'a Job<'a>,
    pub scene: Scene<'a>,
    /// The workgroup that runs, or those of the bundle.
    members: Vec<Group>,
    checks: Checks,
    /// In place of the checks, in a run that follows up what they suspect.
    pub experiment: Option<Box<Experiment<'a>>>,
    /// Whether the workgroup has met an undefined value. Until then every shadow is 0, and the
    /// instructions that compute shadows are skipped.
    tracking: bool,
    memory: Memory<'a>,
    partial: PartialShadows,
    matrices: matrices::MatrixRoom,
    /// How often the workgroup has read the clock.
    clock: u64,
    pub steps: StepCounter,
    prints: Prints,
    writer: Option<Writer>,
    /// Contexts for the current program that are not in use, and the bytes of all that were made.
    spare: Vec<Context>,
    context_bytes: u64,
    /// For each stretch of the current program, whether it ran; and what ran in the other program.
    taken: Vec<bool>,
    reached: Reached,
    /// The workgroups that have run, and are not in the progress yet.
    uncounted: u64,
    native: Option<Lease<'a>>,
    /// How many workgroups or bundles it is expected to run for each one so far. That decides when
    /// machine code pays.
    pub outlook: u64,
    /// Which of the run's machines it is.
    pub number: usize,
    /// Whether the workgroup has waited at the turnstile, and how long all have.
    has_turn: bool,
    pub waited: Duration,
    /// The block from which the workgroup leaves the turnstile, and that of the plain program.
    free_from: usize,
    first_free_block: usize,
    feeder: Option<Box<crate::draw::Feeder>>,
}

/// Machine code that goes back to its program in the end, for the next dispatch.
struct Lease<'a> {
    native: Native,
    home: &'a Mutex<Vec<Native>>,
}

impl<'a> Lease<'a> {
    fn new(job: &Job<'a>) -> Self {
        let home = &job.plain.natives[usize::from(job.is_bundled())];
        let known = home.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Self { native: known.unwrap_or_default(), home }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut known = self.home.lock().unwrap_or_else(PoisonError::into_inner);
        known.push(std::mem::take(&mut self.native));
    }
}

/// What a machine has gathered.
pub struct Report {
    pub findings: Findings,
    pub prints: Prints,
    pub reached: Reached,
    pub groups: Vec<GroupLog>,
    pub writer: Option<Writer>,
    /// For each allocation, the bytes that hold undefined values.
    pub undefined: Vec<Vec<Range<u32>>>,
}

impl<'a> Machine<'a> {
    pub fn new(job: &'a Job<'a>, shared: &'a Shared<'a>, needs: &Needs, number: usize) -> Self {
        let mut machine = Self::unchecked(job, shared, number);
        // Waves that start one by one are no single context, nor are the batches of a tile.
        let is_one = job.options.schedule.order == Order::Rising && job.drawing.is_none();
        if shared.turnstile.is_needed() && is_one {
            machine.first_free_block = shared.turnstile.first_free_block(job, job.plain);
        }
        Self { checks: Observer::new(job, needs), native: Some(Lease::new(job)), ..machine }
    }

    pub fn for_experiment(
        job: &'a Job<'a>,
        shared: &'a Shared<'a>,
        experiment: Experiment<'a>,
    ) -> Self {
        Self { experiment: Some(Box::new(experiment)), ..Self::unchecked(job, shared, 0) }
    }

    fn unchecked(job: &'a Job<'a>, shared: &'a Shared<'a>, number: usize) -> Self {
        let scene = Scene {
            job,
            shared,
            program: job.plain,
            group: Group::FIRST,
            turn: 0,
            recorder: Recorder::default(),
            findings: Findings::default(),
            need: None,
            path: PathId::default(),
            present: job.everyone,
            helpers: Mask::EMPTY,
            batch: None,
        };
        Self {
            job,
            scene,
            members: Vec::new(),
            checks: Checks::default(),
            experiment: None,
            tracking: false,
            memory: Memory::new(&job.layout, &shared.bytes[number]),
            partial: PartialShadows::default(),
            matrices: Default::default(),
            clock: 0,
            steps: StepCounter::new(job),
            prints: Prints::default(),
            writer: None,
            spare: Vec::new(),
            context_bytes: 0,
            taken: vec![false; job.plain.stretches.len()],
            reached: Reached::default(),
            uncounted: 0,
            native: None,
            outlook: 1,
            number,
            has_turn: false,
            waited: Duration::ZERO,
            free_from: usize::MAX,
            first_free_block: usize::MAX,
            feeder: None,
        }
    }

    pub fn run_group(&mut self, turn: u64, index: u64) -> Result<(), Stop> {
        let (job, group) = (self.job, Group::at_index(index, self.job.dispatch.groups));
        self.scene.turn = turn;
        let ended = match job.drawing {
            Some(drawing) => self.run_batches(drawing, group),
            None => self.run_threads(group),
        };
        self.count(self.experiment.is_none().into());
        ended
    }

    /// Runs the workgroups with these indices, which are also their turns, as one bundle.
    pub fn run_bundle(&mut self, indices: Range<u64>) -> Result<(), Stop> {
        let (job, count) = (self.job, indices.end - indices.start);
        self.scene.turn = indices.start;
        self.members.clear();
        self.members.extend(indices.map(|index| Group::at_index(index, job.dispatch.groups)));
        self.scene.present = job.everyone;
        if self.members.len() < job.members {
            [self.scene.present, _] =
                job.everyone.split(&Mask::of(0..self.members.len() * job.stride));
        }
        match self.run_members() {
            Ok(()) if !self.has_undefined_outputs() => self.count(count),
            Err(stop @ (Stop::Abandoned | Stop::Ended(Ending::Interrupted))) => return Err(stop),
            _ => return Err(Stop::Needs(Need::NoBundles)),
        }
        Ok(())
    }

    fn count(&mut self, groups: u64) {
        // All CPU threads write that count, so it is not worth keeping exact.
        self.uncounted += groups;
        if self.uncounted > self.job.group_count / 512 {
            self.job.control.progress.advance(std::mem::take(&mut self.uncounted));
        }
    }

    /// Runs a workgroup, or a batch of a draw.
    fn run_threads(&mut self, group: Group) -> Result<(), Stop> {
        self.members.clear();
        self.members.push(group);
        self.run_members()
    }

    fn run_members(&mut self) -> Result<(), Stop> {
        let (job, group) = (self.job, self.members[0]);
        self.poll()?;
        let scene = &mut self.scene;
        scene.group = group;
        self.experiment.iter_mut().for_each(|experiment| experiment.begin_group());
        let recording =
            job.recording.filter(|_| job.options.record.includes(job.place(group, 0).0));
        let has_room =
            recording.is_some() && scene.recorder.begin(job, group, scene.batch.as_ref());
        let program = recording.filter(|_| has_room).unwrap_or(job.plain);
        if !std::ptr::eq(program, scene.program) {
            self.reached.add(scene.program, &self.taken);
            self.taken = vec![false; program.stretches.len()];
            scene.program = program;
            self.spare.clear();
            self.context_bytes = 0;
        }
        if std::mem::take(&mut self.tracking) {
            self.spare.iter_mut().for_each(|context| context.clear_shadows(program));
            self.partial.clear();
        }
        self.memory.begin_group();
        self.steps.begin_group();
        let is_plain = std::ptr::eq(program, job.plain);
        self.free_from = if is_plain { self.first_free_block } else { usize::MAX };
        (self.clock, self.has_turn) = (0, false);
        self.taken[0] = true;
        self.checks.begin_group(&mut self.scene);
        let ended = self.take_turns();
        self.scene.recorder.end();
        self.checks.end_group(&mut self.scene);
        match self.scene.need {
            Some(need) if ended != Err(Stop::Ended(Ending::Interrupted)) => Err(Stop::Needs(need)),
            _ => ended,
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.job.control.progress.is_cancelled()
    }

    pub fn has_undefined_outputs(&self) -> bool {
        self.memory.has_undefined_outputs()
    }

    pub fn report(mut self) -> Report {
        self.job.control.progress.advance(self.uncounted);
        self.reached.add(self.scene.program, &self.taken);
        let Scene { mut recorder, mut findings, .. } = self.scene;
        let groups = recorder.finish();
        findings.keep_steps_within(&groups);
        let undefined = self.memory.undefined_ranges();
        let Self { prints, reached, writer, .. } = self;
        Report { findings, prints, reached, groups, writer, undefined }
    }

    /// Whether the run should go on.
    fn poll(&self) -> Result<(), Stop> {
        if self.is_cancelled() {
            Err(Stop::Ended(Ending::Interrupted))
        } else if self.scene.shared.abandoned.load(Ordering::Relaxed)
            || self.experiment.as_ref().is_some_and(|experiment| experiment.is_over())
        {
            Err(Stop::Abandoned)
        } else {
            self.scene.need.map_or(Ok(()), |need| Err(Stop::Needs(need)))
        }
    }

    /// Runs an instruction that is not plain arithmetic.
    fn execute(&mut self, context: &mut Context, inst: &Inst) {
        self.checks.instruction(&mut self.scene, context, inst);
        match inst {
            Inst::Compute(_) | Inst::Pair(_) => unreachable!("arithmetic has a step of its own"),
            Inst::Wide(inst) => wide(context, inst),
            Inst::Lookup(inst) => self.job.isa.run(
                #[inline(always)]
                |_| look_up(context, inst),
            ),
            Inst::Unwritten(inst) => {
                self.tracking = true;
                context.registers.set_uniform(inst.shadow, UNWRITTEN);
            }
            Inst::Undefine(inst) => self.undefine(context, inst),
            Inst::Pack(inst) => self.partial.pack(context, inst),
            Inst::Unpack(inst) => self.partial.unpack(context, inst),
            Inst::Load(load) => {
                if self.scene.shared.turnstile.holds_up(self.job, inst) {
                    self.enter_turnstile();
                }
                self.load(context, load)
            }
            Inst::Store(inst) => self.store(context, inst),
            Inst::Atomic(inst) => self.atomic(context, inst),
            Inst::Size(inst) => self.size(context, inst),
            Inst::Locate(inst) => addresses::locate(self.job, context, inst),
            Inst::Resolve(inst) => addresses::resolve(self.job, context, inst),
            Inst::MultiplyAdd(inst) => self.matrices.multiply_add(self.job, context, inst),
            Inst::Rearrange(inst) => self.matrices.rearrange(self.job, context, inst),
            Inst::Clock(inst) => {
                self.clock += 1;
                context.registers.set_uniform(inst.count[0], self.clock as u32);
                context.registers.set_uniform(inst.count[1], (self.clock >> 32) as u32);
            }
            Inst::Demote(_) => self.scene.helpers.merge(&context.mask),
            Inst::RowLoad(inst) => self.load_row(context, inst),
            Inst::RowStore(inst) => self.store_row(context, inst),
            Inst::RowReset(inst) => self.reset_rows(context, &inst.rows),
            Inst::Across(inst) => self.across(context, inst),
            Inst::Shuffle(inst) => self.shuffle(context, inst),
            Inst::Combine(inst) => scans::combine(self.job, context, inst),
            Inst::Used(_)
            | Inst::Descriptor(_)
            | Inst::TexelStore(_)
            | Inst::TexelValue(_)
            | Inst::Uniform(_)
            | Inst::Partition(_)
            | Inst::BadCluster(_)
            | Inst::WholeWave(_)
            | Inst::Within(_)
            | Inst::Magnitudes(_)
            | Inst::Classified(_)
            | Inst::Fence(_) => {}
            Inst::Probe(inst) => self.scene.recorder.record(self.job, context, inst),
            Inst::Print(inst) => self.print(context, inst),
        }
        if self.experiment.is_some() {
            self.experiment_on(context, inst);
        }
    }

    #[cold]
    fn experiment_on(&mut self, context: &mut Context, inst: &Inst) {
        let Some(experiment) = &mut self.experiment else { return };
        self.tracking |= experiment.executed(&mut self.scene, context, inst);
        if experiment.is_over() {
            self.steps.hasten();
        }
    }

    /// Tells the checks of the threads of an access that are out of bounds, if there are any.
    #[inline(always)]
    fn report_outside(
        &mut self,
        context: &Context,
        inst: &(impl Clone + Into<Inst>),
        threads: &Mask,
    ) {
        if threads.is_empty() {
            return;
        }
        let inst: Inst = inst.clone().into();
        let space =
            inst.access().map(|(access, _)| self.job.plan.maps.memories[access.memory].space);
        if self.job.is_bundled() && space == Some(Space::Shared) {
            self.scene.need = Some(Need::NoBundles);
        }
        self.checks.out_of_bounds(&mut self.scene, context, &inst, threads);
    }

    fn undefine(
        &mut self,
        context: &mut Context,
        &Undefine { origin, condition, shadow }: &Undefine,
    ) {
        let holds = self.job.isa.run(
            #[inline(always)]
            |isa| access::any_set(isa, &context.registers, condition, &context.mask),
        );
        if !holds {
            return self.set_defined(context, shadow);
        }
        self.tracking = true;
        let (out, [conditions]) = context.registers.split(shadow, [condition]);
        for (chunk, _) in context.mask.chunks() {
            out[chunk] = conditions.chunk(chunk).map(|holds| if holds != 0 { origin } else { 0 });
        }
    }

    /// Gives a register the shadow of values that are all defined.
    #[inline(always)]
    fn set_defined(&self, context: &mut Context, shadow: Val) {
        if self.tracking {
            context.registers.set_uniform(shadow, 0);
        }
    }
}

#[inline(always)]
fn look_up(context: &mut Context, &Lookup { ref table, index, result }: &Lookup) {
    let Some(last) = table.len().checked_sub(1) else { return };
    let entry = |index: u32| table[(index as usize).min(last)];
    if let Some(index) = context.registers.uniform(index) {
        return context.registers.set_uniform(result, entry(index));
    }
    let (out, [indices]) = context.registers.split(result, [index]);
    for (chunk, _) in context.mask.chunks() {
        out[chunk] = indices.chunk(chunk).map(entry);
    }
}

fn wide(context: &mut Context, &Wide { function, operands, result }: &Wide) {
    let Context { registers, mask, scratch, .. } = context;
    let views = operands.map(|halves| halves.map(|half| registers.view(half)));
    let compute = |slot: usize| {
        let join =
            |[low, high]: &[View<'_>; 2]| u64::from(high.at(slot)) << 32 | u64::from(low.at(slot));
        let [a, b, c] = &views;
        function(join(a), join(b), join(c))
    };
    if views.as_flattened().iter().all(|view| view.uniform().is_some()) {
        let (bits, [low, high]) = (compute(0), result);
        registers.set_uniform(low, bits as u32);
        return registers.set_uniform(high, (bits >> 32) as u32);
    }
    scratch.clear();
    scratch.extend(mask.slots().map(compute));
    context.spread_scratch(result);
}
