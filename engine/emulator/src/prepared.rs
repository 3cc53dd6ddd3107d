//! A shader that is lowered once and runs many times, and the rule for when it may.

use std::sync::{Arc, OnceLock};

use trace_format::{
    Blend, DepthTest, Dispatch, Fill, Format, Helpers, Language, Maps, MemoryTable, Record, Rejoin,
    RunOptions, Sampler, ShaderStage, SourceFile, Space, SwitchGrouping, WAVE_SIZES,
};
use wavedbg_spirv::Plan;

use crate::bundle::MAX_MEMBER_SLOTS;
use crate::experience::Experience;
use crate::fill::{fills, slot_threads};
use crate::ir::Graph;
use crate::job::{Job, MAX_REGISTER_BYTES, register_slots};
use crate::lanes::Isa;
use crate::layout::Layout;
use crate::lower::{Followed, Lessons, Target, lower};
use crate::program::Program;
use crate::robustness::Robustness;
use crate::sources::Sources;
use crate::{Control, EmulatorError, Outcome, attempts, copies, passes};

/// All that a plan and a lowered program depend on. Lowering sees nothing else of a dispatch.
///
/// Runs with equal keys can share one [`Prepared`]. They may differ in their buffers, in the views
/// and the number of the descriptors of those, in the texels of their images, in push constants and workgroup counts, and in the order,
/// a high step limit and which workgroups are recorded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProgramKey {
    module: Arc<Vec<u32>>,
    entry: String,
    sources: Vec<SourceFile>,
    specialization: Vec<(u32, u64)>,
    pub(crate) language: Language,
    pub(crate) robustness: Robustness,
    /// By set and binding, the formats of the views, wherever they are more than bytes.
    pub(crate) formats: Vec<((u32, u32), Vec<Format>)>,
    pub(crate) samplers: Vec<((u32, u32), Vec<Sampler>)>,
    pub(crate) wave_size: u32,
    pub(crate) switch: SwitchGrouping,
    pub(crate) rejoin: Rejoin,
    fill: Fill,
    pub(crate) stage: ShaderStage,
    pub(crate) helpers: Helpers,
    pub(crate) depth: Option<DepthTest>,
    pub(crate) blend: Option<Blend>,
    pub(crate) checks: bool,
    /// Whether any workgroup is recorded.
    records: bool,
    /// False under a step limit so low that a short loop could pass it.
    unrolls: bool,
}

impl ProgramKey {
    pub fn new(dispatch: &Dispatch, options: &RunOptions) -> Self {
        let formats = dispatch.bindings.iter().filter_map(|slot| {
            let mut formats: Vec<_> = slot.views.iter().map(|view| view.format).collect();
            if formats.iter().all(|format| format.image().is_none()) {
                formats.dedup();
            }
            let matters = formats.iter().any(|&format| format != Format::Bytes);
            matters.then_some(((slot.set, slot.binding), formats))
        });
        Self {
            module: dispatch.module.clone(),
            entry: dispatch.entry.clone(),
            sources: dispatch.sources.values().to_vec(),
            specialization: dispatch.specialization.clone(),
            language: dispatch.language,
            robustness: Robustness::of(dispatch),
            formats: formats.collect(),
            samplers: (dispatch.bindings.iter().filter(|slot| !slot.samplers.is_empty()))
                .map(|slot| ((slot.set, slot.binding), slot.samplers.clone()))
                .collect(),
            wave_size: options.wave_size,
            switch: options.schedule.switch,
            rejoin: options.schedule.rejoin,
            // A draw packs its waves as it runs.
            fill: if dispatch.draw.is_some() { Fill::InOrder } else { options.schedule.fill },
            stage: dispatch.stage(),
            helpers: options.schedule.helpers,
            depth: dispatch.draw.as_ref().and_then(|draw| draw.depth),
            blend: dispatch.draw.as_ref().and_then(|draw| draw.blend),
            checks: options.checks,
            records: options.record != Record::Groups(Vec::new()),
            unrolls: options.max_steps.is_none_or(|limit| limit >= 1 << 20),
        }
    }
}

/// A lowered shader. It holds no buffer.
#[derive(Debug)]
pub struct Prepared {
    key: ProgramKey,
    plan: Arc<Plan>,
    programs: Programs,
}

impl Prepared {
    /// Lowers the dispatch that `plan` was made from.
    pub fn new(
        dispatch: &Dispatch,
        plan: Arc<Plan>,
        options: &RunOptions,
    ) -> Result<Self, EmulatorError> {
        let key = ProgramKey::new(dispatch, options);
        Ok(Self { programs: Programs::new(dispatch, &key, &plan, Isa::best())?, key, plan })
    }

    pub fn key(&self) -> &ProgramKey {
        &self.key
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Runs a dispatch with the same [`ProgramKey`], and refuses any other.
    pub fn run(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Outcome, EmulatorError> {
        if ProgramKey::new(dispatch, options) != self.key {
            return Err(EmulatorError::OtherProgram);
        }
        self.programs.run(dispatch, &self.plan, options, control)
    }
}

/// The programs of one key, for one kind of CPU.
#[derive(Debug)]
pub(crate) struct Programs {
    pub isa: Isa,
    pub fill: Fill,
    pub sources: Sources,
    pub plain: Program,
    /// The same with probes, if any workgroup is recorded.
    pub recording: Option<Program>,
    pub experience: Experience,
    /// For small workgroups with groupshared memory: the graph of `plain`, and the program for bundles
    /// once one has needed it.
    bundled: Option<(Graph, OnceLock<Program>)>,
    /// The same again for each thing that an experiment follows, once one has needed it.
    followers: [OnceLock<Option<Box<Self>>>; 2],
}

impl Programs {
    pub fn new(
        dispatch: &Dispatch,
        key: &ProgramKey,
        plan: &Plan,
        isa: Isa,
    ) -> Result<Self, EmulatorError> {
        Self::compile(dispatch, key, plan, isa, None)
    }

    /// The same job with the programs of an experiment. None if those would be too large.
    pub fn following<'a>(&'a self, job: &Job<'a>, followed: Followed) -> Option<Job<'a>> {
        let programs = self.followers[followed as usize].get_or_init(|| {
            let key = ProgramKey::new(job.dispatch, job.options);
            let key = ProgramKey { records: key.records && followed == Followed::Numbers, ..key };
            Self::compile(job.dispatch, &key, job.plan, self.isa, Some(followed)).ok().map(Box::new)
        });
        let own = Job::new(programs.as_ref()?, job.dispatch, job.plan, job.options, job.control);
        Some(Job { drawing: job.drawing, ..own.ok()? })
    }

    /// The program for bundles. It depends only on the groupshared memory of the layout.
    pub fn bundled(&self, layout: &Layout, maps: &Maps) -> &Program {
        let Some((graph, program)) = &self.bundled else { return &self.plain };
        program.get_or_init(|| {
            let mut graph = graph.clone();
            passes::separate_groupshared(&mut graph, layout);
            passes::allocate(graph, maps, self.isa, self.isa.vector_bits().is_some())
        })
    }

    fn compile(
        dispatch: &Dispatch,
        key: &ProgramKey,
        plan: &Plan,
        isa: Isa,
        follows: Option<Followed>,
    ) -> Result<Self, EmulatorError> {
        let mut lowerer = Lowerer::new(dispatch, key, plan, follows)?;
        let (used, is_native) = (lowerer.threads.len(), isa.vector_bits().is_some());
        let shares = plan.maps.memories.values().iter().any(|memory| memory.space == Space::Shared);
        let mut bundled = None;
        let mut compile = |records: bool| {
            let graph = lowerer.graph(records, !is_native)?;
            let is_plain = !records && follows.is_none();
            if is_plain && shares && used <= MAX_MEMBER_SLOTS {
                bundled = Some((graph.clone(), OnceLock::new()));
            }
            let program = passes::allocate(graph, &plan.maps, isa, is_native && is_plain);
            match program.register_bytes(register_slots(used, key.wave_size)) {
                ..=MAX_REGISTER_BYTES => Ok(program),
                bytes => Err(EmulatorError::TooMuchMemory {
                    what: "the variables",
                    bytes,
                    limit: MAX_REGISTER_BYTES,
                }),
            }
        };
        let plain = compile(false)?;
        let recording = key.records.then(|| compile(true)).transpose()?;
        let Lowerer { fill, sources, .. } = lowerer;
        let (experience, followers) = Default::default();
        Ok(Self { isa, fill, sources, plain, recording, experience, bundled, followers })
    }

    pub fn run(
        &self,
        dispatch: &Dispatch,
        plan: &Plan,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Outcome, EmulatorError> {
        let job = Job::new(self, dispatch, plan, options, control)?;
        copies::check_memory(&job)?;
        if dispatch.draw.is_some() {
            return crate::draw::run(job, attempts::run);
        }
        Ok(attempts::run(&job))
    }
}

/// Makes the graphs of one key, which share their sources and their loops.
struct Lowerer<'a> {
    target: Target<'a>,
    fill: Fill,
    /// The thread in each slot.
    threads: Vec<Option<u32>>,
    sources: Sources,
    lessons: Lessons,
}

impl<'a> Lowerer<'a> {
    fn new(
        dispatch: &Dispatch,
        key: &'a ProgramKey,
        plan: &'a Plan,
        follows: Option<Followed>,
    ) -> Result<Self, EmulatorError> {
        if !WAVE_SIZES.contains(&key.wave_size) {
            return Err(EmulatorError::WaveSize(key.wave_size));
        }
        let may = |fill: &Fill| fills(dispatch, plan, key.wave_size).contains(fill);
        let fill = Some(key.fill).filter(may).unwrap_or_default();
        let threads = slot_threads(plan, fill, key.wave_size);
        let waves = (threads.len() as u32).div_ceil(key.wave_size);
        // A folded operation could not say where its NaN comes from, nor a turn be moved behind its loop.
        let unrolls = key.unrolls
            && follows != Some(Followed::Numbers)
            && key.rejoin != Rejoin::ExitsBehindLoop;
        let lessons = if unrolls { Lessons::for_unrolling() } else { Lessons::default() };
        let target = Target { key, plan, waves, records: false, follows };
        Ok(Self { target, fill, threads, sources: Sources::default(), lessons })
    }

    fn graph(&mut self, records: bool, fuses: bool) -> Result<Graph, EmulatorError> {
        let target = Target { records, ..self.target };
        let mut graph = lower(target, &mut self.sources, &mut self.lessons)?;
        passes::optimize(&mut graph, target, &self.sources, fuses);
        Ok(graph)
    }
}

/// Whether two builds of a compute shader are one program to the emulator, so that they store the same
/// bits. The dispatches differ in their modules alone. False says nothing.
pub fn are_one_program(builds: [(&Dispatch, &Plan); 2], options: &RunOptions) -> bool {
    let essence = |(dispatch, plan): (&Dispatch, &Plan)| {
        let key =
            ProgramKey { checks: false, records: false, ..ProgramKey::new(dispatch, options) };
        let mut lowerer =
            Lowerer::new(dispatch, &key, plan, None).ok().filter(|_| dispatch.draw.is_none())?;
        let graph = passes::bare(lowerer.graph(false, false).ok()?)?;
        Some((graph, lowerer.threads, plan.maps.group_size, MemoryTable::new(dispatch, &plan.maps)))
    };
    essence(builds[0]).is_some_and(|first| essence(builds[1]) == Some(first))
}
