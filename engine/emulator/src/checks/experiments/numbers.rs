//! `nan-produced` and `float-overflow`: an output depends on an operation that made a NaN, or an
//! infinity from finite operands.
//!
//! The workgroups that the screen noted run again, in a program whose shadows name that operation. An
//! infinity of the inputs or the constants has no shadow. A shadow ends where its value rightly becomes
//! finite again, as in `exp(-inf)`, `min(inf, x)` or a comparison.

use rustc_hash::FxHashMap;
use trace_format::{Finding, Group, LaneMask, Location, MemoryId, Number, Related, Severity};
use wavedbg_findings::{FLOAT_OVERFLOW, NAN_PRODUCED};

use super::{Experiment, conduct, used_shadow};
use crate::checks::observer::Scene;
use crate::ir::{Classified, FloatFamily, FloatOperation, Inst, TexelValue, Used, Val};
use crate::job::Job;
use crate::lanes::CHUNK;
use crate::layout::Usage;
use crate::lower::Followed;
use crate::machine::{Context, any_set};
use crate::mask::Mask;
use crate::sources::{PathId, UNWRITTEN, memory_name};

/// The shadows count down from here, so that the first operation wins where two meet. Those of a `tanh`,
/// which only some devices get wrong, count down from half as high.
const FIRST_SHADOW: u32 = UNWRITTEN - 1;
const FIRST_OF_TANH: u32 = FIRST_SHADOW / 2;
const MAX_BIRTHS: usize = 1 << 20;
const NAN: u32 = 2;

/// The first time that an operation left the finite numbers in one thread.
struct Birth {
    operation: FloatOperation,
    is_nan: bool,
    operands: Vec<f32>,
    path: PathId,
    group: Group,
    wave: usize,
    lanes: LaneMask,
    step: Option<u32>,
}

#[derive(Default)]
pub struct Births {
    all: Vec<Birth>,
    /// How many of them a buffer may hold the shadow of.
    kept: usize,
    /// The shadows of this workgroup, by the address of the instruction and the slot.
    shadows: FxHashMap<(usize, usize), u32>,
}

/// `turns` are those of the workgroups that the screen noted.
pub fn trace(job: &Job<'_>, index: &dyn Fn(u64) -> u64, turns: &[u64]) -> Vec<Finding> {
    let Some(&last) = turns.iter().max() else { return Vec::new() };
    let Some(job) = &job.programs.following(job, Followed::Numbers) else { return Vec::new() };
    let mut turns =
        if job.order_matters(Usage::is_buffer) { (0..=last).collect() } else { turns.to_vec() };
    turns.sort_unstable();
    conduct(job, Experiment::Numbers(Births::default()), |mut machine| {
        _ = turns.into_iter().try_for_each(|turn| machine.run_group(turn, index(turn)));
        let mut findings = crate::checks::Findings::merge([machine.report().findings].into_iter());
        findings.retain(|finding| matches!(finding.code, NAN_PRODUCED | FLOAT_OVERFLOW));
        findings
    })
}

impl Births {
    pub fn begin_group(&mut self) {
        self.all.truncate(self.kept);
        self.shadows.clear();
    }

    pub fn is_full(&self) -> bool {
        self.all.len() >= MAX_BIRTHS
    }

    pub fn executed(&mut self, scene: &mut Scene<'_>, context: &mut Context, inst: &Inst) -> bool {
        match (inst, used_shadow(inst)) {
            (Inst::Classified(inst), _) => return self.classified(scene, context, inst),
            (
                Inst::Used(Used { location, .. }) | Inst::TexelValue(TexelValue { location, .. }),
                Some((shadow, Some(memory))),
            ) => {
                self.stored(scene, context, shadow, memory, *location);
            }
            _ => {}
        }
        false
    }

    fn birth(&self, shadow: u32) -> Option<&Birth> {
        let first = if shadow > FIRST_OF_TANH { FIRST_SHADOW } else { FIRST_OF_TANH };
        self.all.get(first.checked_sub(shadow)? as usize)
    }

    fn classified(&mut self, scene: &Scene<'_>, context: &mut Context, inst: &Classified) -> bool {
        let &Classified { operation, classes, ref operands, shadow, result_shadow } = inst;
        let Context { registers, mask, .. } = context;
        let is_zero = |val| !any_set(scene.job.isa, registers, val, mask);
        if is_zero(classes[1]) && is_zero(shadow) {
            registers.set_uniform(result_shadow, 0);
            return false;
        }
        let is_tanh = operation.family == FloatFamily::Tanh;
        let [before, after] = classes.map(|class| registers.view(class));
        let mut makes = Mask::EMPTY;
        for (chunk, bits) in mask.chunks() {
            let (before, after) = (before.chunk(chunk), after.chunk(chunk));
            let grows = (0..CHUNK).fold(0, |all, at| all | u16::from(after[at] > before[at]) << at);
            makes.add(chunk, bits & grows);
        }
        // An infinity of the inputs is only handed on.
        if makes.is_empty() && is_zero(shadow) {
            registers.set_uniform(result_shadow, 0);
            return false;
        }
        let mut shadows = Vec::new();
        for slot in mask.slots() {
            let own = registers.view(shadow).at(slot);
            let vanishes = before.at(slot) > 0 && (is_tanh || after.at(slot) == 0);
            let is_lost = |birth: &Birth| {
                let families = (birth.operation.family, operation.family);
                families == (FloatFamily::Arithmetic, FloatFamily::Division)
            };
            shadows.push(if makes.contains(slot) && own <= FIRST_OF_TANH {
                let key = (std::ptr::from_ref(inst).addr(), slot);
                *self.shadows.entry(key).or_insert_with(|| {
                    let (size, wave) = (scene.job.wave_size, slot / scene.job.wave_size);
                    self.all.push(Birth {
                        operation,
                        is_nan: after.at(slot) == NAN,
                        operands: operands
                            .iter()
                            .map(|&val| f32::from_bits(registers.view(val).at(slot)))
                            .collect(),
                        path: scene.path,
                        group: scene.job.place(scene.group, wave).0,
                        wave: scene.job.place(scene.group, wave).1 as usize,
                        lanes: makes.wave(wave * size, size),
                        step: scene.recorder.next_step(wave),
                    });
                    (if is_tanh { FIRST_OF_TANH } else { FIRST_SHADOW }) + 1 - self.all.len() as u32
                })
            } else if vanishes && self.birth(own).is_some_and(|birth| !is_lost(birth)) {
                0
            } else {
                own
            });
        }
        let out = registers.output(result_shadow);
        mask.slots().zip(shadows).for_each(|(slot, shadow)| out[slot] = shadow);
        true
    }

    fn stored(
        &mut self,
        scene: &mut Scene<'_>,
        context: &Context,
        shadow: Val,
        memory: MemoryId,
        store: Option<Location>,
    ) {
        let shadows = context.registers.view(shadow);
        for slot in context.mask.slots().take_while(|_| shadows.uniform() != Some(0)) {
            let Some(birth) = self.birth(shadows.at(slot)) else { continue };
            let code = if birth.is_nan { NAN_PRODUCED } else { FLOAT_OVERFLOW };
            let job = scene.job;
            scene.findings.add(scene.turn, (code, [birth.operation.location, None]), 1, || {
                birth.finding(job, code, memory_name(&job.plan.maps, memory), store)
            });
            self.kept = self.all.len();
        }
    }
}

impl Birth {
    fn finding(
        &self,
        job: &Job<'_>,
        code: trace_format::Code,
        output: String,
        store: Option<Location>,
    ) -> Finding {
        let FloatOperation { name, family, scalar, location } = self.operation;
        let operands: Vec<String> =
            self.operands.iter().map(|&it| Number::Float(it).to_string()).collect();
        let of = if operands.is_empty() {
            String::new()
        } else {
            format!(" of {}", operands.join(" and "))
        };
        let (what, severity, help) = match family {
            _ if self.is_nan => ("gives NaN".to_owned(), Severity::Warning, None),
            FloatFamily::Tanh => (
                "overflows within, and gives NaN, on devices that compute it from exponentials"
                    .to_owned(),
                Severity::Note,
                Some("clamp its operand, for example to -10 and 10, which keeps the result"),
            ),
            FloatFamily::Division | FloatFamily::Other if self.operands.contains(&0.0) => (
                "gives infinity".to_owned(),
                Severity::Warning,
                Some("keep the operand away from zero, or drop the result with a select"),
            ),
            FloatFamily::Arithmetic | FloatFamily::Division | FloatFamily::Other => (
                format!("is too large for `{scalar}`, and gives infinity"),
                Severity::Warning,
                None,
            ),
        };
        let message = format!("{name}{of} {what}; `{output}` depends on it");
        let store = store.filter(|&at| Some(at) != location);
        let related = store
            .map(|location| Related { location, label: format!("it reaches `{output}` here") });
        Finding {
            location,
            related: related.into_iter().collect(),
            group: self.group,
            wave: self.wave as u32,
            lanes: self.lanes,
            step: self.step,
            stack: job.sources.stack(&job.plan.maps, self.path, location),
            subject: Some(output),
            help: help.map(str::to_owned),
            ..Finding::new(code, severity, message, job.wave_size as u32)
        }
    }
}
