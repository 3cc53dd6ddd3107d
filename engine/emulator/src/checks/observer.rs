//! What a check sees of a run. The checks are one type, so each call is direct, and an event that a
//! check ignores costs it nothing.

use trace_format::{Code, Finding, Group, Related, Severity};

use super::findings::{Description, Findings, Key};
use super::races::Scrutiny;
use crate::ir::{Inst, Val};
use crate::job::Job;
use crate::machine::{Context, Recorder, Shared};
use crate::mask::Mask;
use crate::memory_model::Semantics;
use crate::program::Program;
use crate::sources::PathId;

/// The trait, with the ways to have no observer and to have two.
macro_rules! events {
    ($($(#[$doc:meta])* fn $event:ident($($name:ident: $ty:ty),*);)*) => {
        /// A check. Each CPU thread has its own, which sees one workgroup after the other.
        pub trait Observer {
            fn new(job: &Job<'_>, needs: &Needs) -> Self;

            fn is_wanted(job: &Job<'_>) -> bool {
                job.options.checks
            }

            $(
                $(#[$doc])*
                #[inline(always)]
                #[allow(unused_variables)]
                fn $event(&mut self, scene: &mut Scene<'_>, $($name: $ty),*) {}
            )*
        }

        /// None when it is not wanted.
        impl<T: Observer> Observer for Option<T> {
            fn new(job: &Job<'_>, needs: &Needs) -> Self {
                T::is_wanted(job).then(|| T::new(job, needs))
            }

            $(
                #[inline(always)]
                fn $event(&mut self, scene: &mut Scene<'_>, $($name: $ty),*) {
                    if let Some(observer) = self {
                        observer.$event(scene, $($name),*);
                    }
                }
            )*
        }

        impl<A: Observer, B: Observer> Observer for (A, B) {
            fn new(job: &Job<'_>, needs: &Needs) -> Self {
                (A::new(job, needs), B::new(job, needs))
            }

            $(
                #[inline(always)]
                fn $event(&mut self, scene: &mut Scene<'_>, $($name: $ty),*) {
                    self.0.$event(scene, $($name),*);
                    self.1.$event(scene, $($name),*);
                }
            )*
        }
    };
}

events! {
    fn begin_group();
    fn end_group();
    /// The active lanes are about to run an instruction that is not plain arithmetic.
    fn instruction(context: &Context, inst: &Inst);
    /// These threads of an access, at least one, are outside their view or their variable.
    fn out_of_bounds(context: &Context, inst: &Inst, threads: &Mask);
    /// The active lanes are about to branch.
    fn branch(context: &Context, condition: Val);
    /// No wave can run, and only the threads `here` wait at the barrier of the first context.
    fn missed_barrier(waiting: &[Context], here: &Mask);
    /// These threads, which are whole workgroups, go on from a workgroup barrier.
    fn barrier(threads: &Mask, semantics: Semantics);
}

/// One observer of several.
macro_rules! list {
    ($last:ty $(,)?) => { $last };
    ($first:ty, $($rest:ty),+ $(,)?) => { ($first, $crate::checks::observer::list![$($rest),+]) };
}
pub(super) use list;

/// What a check did not keep, since most runs do without it. The run starts again to give it that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// There may be a race on this allocation.
    Scrutiny(usize, Scrutiny),
    /// A barrier was missed.
    Branches,
    /// A [bundle](crate::bundle) has given up.
    NoBundles,
}

/// What earlier attempts have shown to be needed.
pub struct Needs {
    pub threads: usize,
    /// Whether small workgroups may run in bundles, for which nothing more may be needed.
    pub bundles: bool,
    /// For each allocation.
    pub(super) scrutiny: Vec<Scrutiny>,
    pub(super) branches: bool,
}

impl Needs {
    pub fn new(job: &Job<'_>, threads: usize) -> Self {
        let scrutiny = vec![Scrutiny::Screened; job.layout.usage.len()];
        Self { threads, bundles: true, scrutiny, branches: false }
    }

    pub fn add(&mut self, need: Need) {
        self.bundles = false;
        match need {
            Need::Scrutiny(allocation, scrutiny) => {
                self.scrutiny[allocation] = scrutiny;
                if scrutiny == Scrutiny::Dispatch {
                    self.threads = 1;
                }
            }
            Need::Branches => self.branches = true,
            Need::NoBundles => {}
        }
    }
}

/// Where a machine is, and where its checks report.
pub struct Scene<'a> {
    pub job: &'a Job<'a>,
    pub shared: &'a Shared<'a>,
    pub program: &'a Program,
    /// The workgroup that runs, and how many ran before it.
    pub group: Group,
    pub turn: u64,
    pub recorder: Recorder,
    pub findings: Findings,
    /// Set by a check that needs the run to start again.
    pub need: Option<Need>,
    /// The call that the current instruction is in.
    pub path: PathId,
    /// The slots that have a thread, and those of them that are helpers by now.
    pub present: Mask,
    pub helpers: Mask,
    /// None for a compute shader.
    pub batch: Option<crate::draw::Batch>,
}

impl Scene<'_> {
    /// Reports that it happened to these threads, if there are any. `describe` gets the first one's slot.
    pub(super) fn found(
        &mut self,
        key: Key,
        threads: &Mask,
        describe: impl FnOnce(usize) -> Description,
    ) {
        if !threads.is_empty() {
            self.found_as(wavedbg_findings::severity(key.0), key, threads, describe);
        }
    }

    /// The same, with a severity other than the usual one.
    pub(super) fn found_as(
        &mut self,
        severity: Severity,
        key: Key,
        threads: &Mask,
        describe: impl FnOnce(usize) -> Description,
    ) {
        let (size, code): (usize, Code) = (self.job.wave_size, key.0);
        let Some((start, lanes)) = threads.waves(size).next() else { return };
        // A bundle cannot tell which member would have been the first, but it can count.
        if self.job.is_bundled() && !self.findings.has(key) {
            self.need = Some(Need::NoBundles);
            return;
        }
        let count = threads.count().into();
        self.findings.add(self.turn, key, count, || {
            let Description { message, location, related } =
                describe(start + lanes.0.trailing_zeros() as usize);
            let related = related
                .into_iter()
                .filter_map(|(location, label)| Some(Related { location: location?, label }));
            let (group, wave) = self.job.place(self.group, start / size);
            let are_helpers = (lanes & !self.helpers.wave(start, size)).is_empty();
            let message = match are_helpers && code != wavedbg_findings::HELPER_LOOP {
                true => message + ", in a helper lane",
                false => message,
            };
            Finding {
                code,
                severity,
                message,
                location,
                related: related.collect(),
                group,
                wave,
                lanes,
                step: self.recorder.next_step(start / size),
                wave_size: size as u32,
                count,
                stack: self.job.sources.stack(&self.job.plan.maps, self.path, location),
                subject: None,
                help: None,
                other: None,
            }
        });
    }
}
