//! Runs small workgroups in *bundles*: several in one register file, as if they were the waves of a large
//! one. What it costs to begin a step, a block or a run is then paid once for all the *members*.
//!
//! A bundle gives the result of running its members one after the other, or it gives up, and the dispatch
//! starts again without bundles. The lowest block runs first, so each member takes the very steps that it
//! would take alone. It gives up where
//! - two members may touch the same bytes of a buffer, which is screened for even with the checks off;
//! - the waves of a member would take turns, at a barrier or in a loop;
//! - a check has something new to report, or the run would end early.

use std::sync::OnceLock;

use trace_format::{MAX_GROUP_THREADS, Order};

use crate::checks::may_wait;
use crate::ir::Inst;
use crate::job::{Job, register_slots};
use crate::layout::{Usage, Window};
use crate::mask::Mask;

/// The most slots of a bundle, which is what a mask holds, and of one member.
const MAX_SLOTS: usize = MAX_GROUP_THREADS as usize;
pub const MAX_MEMBER_SLOTS: usize = 256;
/// A larger member saves less than a screen costs that only the bundle needs.
const MAX_SCREENED_SLOTS: usize = 64;
/// Each has a bit in [`Mask::members`].
const MAX_MEMBERS: usize = u64::BITS as usize;
/// The most bytes for a bundle's registers and groupshared memory, which should stay in the CPU's cache.
const MAX_BYTES: usize = 512 << 10;
/// The steps of a dispatch from which bundles save more than it takes to set them up. Tests and debug
/// builds bundle whatever they can.
const MIN_STEPS: u64 = if cfg!(any(test, debug_assertions)) { 0 } else { 4000 };

/// How the workgroups of a job are bundled.
pub struct Bundles<'a> {
    job: &'a Job<'a>,
    pub members: usize,
    stride: usize,
    /// Those of a workgroup in the last dispatch, if that was calm.
    known_steps: Option<u64>,
    bundled: OnceLock<Job<'a>>,
}

impl<'a> Bundles<'a> {
    /// None where the workgroups cannot run in bundles.
    pub fn new(job: &'a Job<'a>, cpu_threads: usize) -> Option<Self> {
        let stride = job.threads.len().next_power_of_two().max(job.wave_size);
        let bytes = job.plain.register_bytes(stride) + job.layout.shared_bytes();
        let most = (MAX_SLOTS / stride).min(MAX_BYTES / bytes as usize).min(MAX_MEMBERS);
        // All the bundles are about as large, and each CPU thread gets as many.
        let share = job.group_count.div_ceil(cpu_threads as u64);
        let members = share.div_ceil(share.div_ceil(most.max(1) as u64).max(1)) as usize;
        let needs_screen =
            !job.options.checks && (0..job.layout.usage.len()).any(|at| may_collide(job, at));
        let widest = if needs_screen { MAX_SCREENED_SLOTS } else { MAX_MEMBER_SLOTS };
        let known_steps = job.programs.experience.calm_steps();
        let bundles = Self { job, members, stride, known_steps, bundled: OnceLock::new() };
        (members > 1
            && job.group_count > 3
            && stride <= widest
            && job.drawing.is_none()
            && may_bundle(job))
        .then_some(bundles)
    }

    /// The job for bundles, if it is known to pay before any workgroup has run.
    pub fn known_job(&self) -> Option<&Job<'a>> {
        self.job(self.known_steps?)
    }

    /// The first turn that no bundle takes. A bundle gives up on a new finding, and most are made by each
    /// workgroup or only by the last.
    pub fn end(&self) -> u64 {
        self.job.group_count - u64::from(self.job.options.checks && self.known_steps.is_none())
    }

    /// The job whose machines run them, if they pay for workgroups that take this many steps.
    pub fn job(&self, steps: u64) -> Option<&Job<'a>> {
        let pays = steps.saturating_mul(self.job.group_count).checked_sub(MIN_STEPS);
        pays.map(|_| self.bundled.get_or_init(|| self.widen()))
    }

    fn widen(&self) -> Job<'a> {
        let &Self { job, members, stride, .. } = self;
        let plain = job.programs.bundled(&job.layout, &job.plan.maps);
        let mut layout = job.layout.repeated(members);
        if !job.options.checks {
            let is_screened: Vec<_> =
                (0..layout.usage.len()).map(|at| may_collide(job, at)).collect();
            for window in layout.windows.values_mut().iter_mut().flatten() {
                window.is_written &= is_screened[window.allocation];
            }
        }
        let thread = |slot: usize| job.threads.get(slot % stride).copied().unwrap_or(0);
        let used = 0..members * stride;
        Job {
            plain,
            recording: None,
            layout,
            threads: used.clone().map(thread).collect(),
            everyone: Mask::of(used.filter(|slot| job.everyone.contains(slot % stride))),
            slots: register_slots(members * stride, job.options.wave_size),
            members,
            stride,
            ..job.clone()
        }
    }
}

fn may_bundle(job: &Job<'_>) -> bool {
    // Lanes do an atomic in the order of their slots, which is that of the members.
    let keeps_order = |(allocation, usage): (usize, &Usage)| {
        !usage.is_buffer()
            || !job.order_matters(|other| other.id == usage.id)
            || is_one_step(job, |window| window.allocation == allocation)
    };
    job.options.schedule.order == Order::Rising
        && job.step_limit >= 1 << 20
        && !may_wait(job)
        && !job.plain.is_solitary
        && job.layout.usage.iter().enumerate().all(keeps_order)
}

/// Whether it could show in an allocation that the members do not run one after the other.
fn may_collide(job: &Job<'_>, allocation: usize) -> bool {
    let is_part = |window: &Window| window.allocation == allocation && window.is_written;
    let mut accesses = job.plain.distinct_accesses().filter(|inst| reaches(job, inst, is_part));
    job.layout.usage[allocation].is_buffer()
        && !accesses.all(|inst| matches!(inst, Inst::Atomic(_)))
        && !is_one_step(job, is_part)
}

/// Whether at most one instruction reaches these windows, and no loop repeats it.
fn is_one_step(job: &Job<'_>, is_among: impl Fn(&Window) -> bool + Copy) -> bool {
    let mut accesses = job.plain.accesses.iter().filter(|(inst, _)| reaches(job, inst, is_among));
    accesses.next().is_none_or(|(_, is_repeated)| !is_repeated) && accesses.next().is_none()
}

fn reaches(job: &Job<'_>, inst: &Inst, is_among: impl Fn(&Window) -> bool) -> bool {
    inst.access().is_some_and(|(access, _)| job.layout.windows[access.memory].iter().any(is_among))
}
