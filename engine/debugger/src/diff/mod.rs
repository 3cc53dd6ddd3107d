//! Where two traces part, and whether the specification allows it.
//!
//! Each thread's events are lined up on their own, so it does not matter in which order a back end
//! ran the sides of a branch or the waves of a workgroup. The comparison goes on after an allowed
//! difference, and tells what merely follows from it from what is new.

mod causes;
mod files;
mod outputs;
mod walk;

use std::collections::BTreeMap;

use serde_json::Value;
use trace_format::{BufferId, Code, Ending, LaneMask, Location, Place};

pub use causes::is_close;

pub use files::FileComparison;

use crate::Recording;

/// The kinds of difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    SwitchGrouping,
    Reconvergence,
    FloatOrder,
    FloatPrecision,
    Filtering,
    Interpolation,
    Derivative,
    Helpers,
    MatrixRounding,
    MatrixLayout,
    Clock,
    AtomicsOrder,
    Polling,
    Race,
    Undefined,
    WaveSize,
    Program,
    Inputs,
    Mask,
    Value,
    Ending,
    Hash,
}

impl Class {
    /// Its name, whether the specification allows it, and why.
    pub fn meaning(self) -> (&'static str, bool, &'static str) {
        match self {
            Self::SwitchGrouping => (
                "switch-grouping",
                true,
                "a device may group the lanes of a switch by target or by value, as the emulator does with --switch by-target or by-value",
            ),
            Self::Reconvergence => (
                "reconvergence",
                true,
                "the shader does not ask for maximal reconvergence, so lanes may rejoin elsewhere",
            ),
            Self::FloatOrder => ("float-order", true, "a wave op may combine floats in any order"),
            Self::FloatPrecision => (
                "float-precision",
                true,
                "float arithmetic may be fused, reordered and approximated",
            ),
            Self::Filtering => (
                "filtering",
                true,
                "a device places, decodes, weighs and rounds texels with fewer bits than a float has",
            ),
            Self::Interpolation => (
                "interpolation",
                true,
                "a device places vertices, interpolates, blends and rounds pixels with a precision of its own",
            ),
            Self::Derivative => {
                ("derivative", true, "a device chooses which pixels of a quad give a derivative")
            }
            Self::Helpers => {
                ("helpers", true, "a device chooses whether helper lanes take part in a wave op")
            }
            Self::MatrixRounding => (
                "matrix-rounding",
                true,
                "a device chooses the order and the precision of the sums in a multiply-add",
            ),
            Self::MatrixLayout => (
                "matrix-layout",
                true,
                "a device chooses which elements of a matrix each lane holds",
            ),
            Self::Clock => ("clock", true, "each run has a clock of its own"),
            Self::AtomicsOrder => {
                ("atomics-order", true, "threads may reach an atomic in any order")
            }
            Self::Polling => ("polling", true, "a thread may see another's store sooner or later"),
            Self::Race => (
                "data-race",
                true,
                "the shader has a data race, so any order of its accesses may show",
            ),
            Self::Undefined => ("undefined", true, "the value is undefined"),
            Self::WaveSize => ("wave-size", true, "the two runs put different threads into a wave"),
            Self::Program => ("program", false, "the two traces are of different programs"),
            Self::Inputs => ("inputs", false, "the two runs had different inputs"),
            Self::Mask => {
                ("mask", false, "maximal reconvergence fixes which lanes run together here")
            }
            Self::Value => ("value", false, "nothing that it is computed from differs"),
            Self::Ending => ("ending", false, "only one of the runs finished"),
            Self::Hash => (
                "hash",
                false,
                "a trace has only a hash of an output, so nothing can excuse the difference",
            ),
        }
    }

    fn is_allowed(self) -> bool {
        self.meaning().1
    }
}

/// What limits the worth of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Caveat {
    NoCommonGroup,
    NeitherFinished,
    LostSteps,
    UnpairedGroups,
    TwoBuilds,
    InputsDifferToo,
    LostOutputs,
    UnpairedOutput,
    DroppedOutput,
    HashedOutput,
    CutRecording,
    ValuesNotRecorded,
    UndefinedInOne {
        buffer: String,
    },
    /// An output is put down to rounding, though it is far off and its workgroup may not be recorded.
    FarApart {
        output: String,
    },
    /// A finding lets any value differ. Its line is named as its own trace names it.
    Excused {
        code: Code,
        line: Option<String>,
    },
}

/// What a difference goes back to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cause {
    pub(crate) class: Class,
    pub(crate) at: Option<Location>,
}

/// One place where two traces part.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The step in each trace; none for an output of a workgroup that is not recorded.
    pub places: Option<[Place; 2]>,
    pub(crate) cause: Cause,
    pub(crate) location: Option<Location>,
    /// In the first trace.
    pub(crate) lanes: LaneMask,
    /// `mask`, `value`, `path`, `output` or `ending`.
    pub(crate) kind: &'static str,
    pub(crate) subject: String,
    /// What each trace has there.
    pub(crate) values: [(String, Value); 2],
}

/// The result of comparing two traces.
#[derive(Default)]
pub struct Comparison {
    /// The first difference of each class, in the order in which they happened.
    pub(crate) differences: Vec<Difference>,
    pub(crate) groups: usize,
    pub(crate) steps: usize,
    /// Whether all the outputs were compared.
    pub(crate) has_outputs: bool,
    /// Whether a trace has lost something that could hold a difference.
    pub(crate) is_incomplete: bool,
    /// What could not be compared.
    pub(crate) caveats: Vec<Caveat>,
    /// The offsets of the scalars of each output that differ and may not, rising.
    wrong: BTreeMap<BufferId, Vec<u32>>,
}

impl Comparison {
    pub fn new(a: &Recording, b: &Recording) -> Self {
        let mut comparison = Self::default();
        let mut causes = causes::Causes::new(a, b);
        let (ours, theirs) = (&a.trace.execution, &b.trace.execution);
        if a.maps().group_size == b.maps().group_size {
            for group in ours.groups.iter().map(|log| log.group) {
                if let Some((a, b)) = a.wave(group, 0).zip(b.wave(group, 0)) {
                    let before = comparison.steps;
                    walk::compare_group(a, b, &mut causes, &mut comparison);
                    comparison.groups += usize::from(comparison.steps > before);
                }
            }
        }
        if comparison.groups == 0 {
            comparison.add_caveat(Caveat::NoCommonGroup);
        }
        match [ours, theirs].map(|execution| execution.ending == Ending::Finished) {
            [true, true] => {
                comparison.has_outputs = outputs::compare(a, b, &causes, &mut comparison);
                comparison.is_incomplete = !comparison.has_outputs;
            }
            [false, false] => comparison.add_caveat(Caveat::NeitherFinished),
            finished => {
                comparison.add(Cause { class: Class::Ending, at: None }, |cause| Difference {
                    places: None,
                    cause,
                    location: None,
                    lanes: LaneMask::EMPTY,
                    kind: "ending",
                    subject: "the end of the run".to_owned(),
                    values: finished.map(|done| {
                        (if done { "finished" } else { "stopped early" }.to_owned(), done.into())
                    }),
                })
            }
        }
        let has_lost_steps = |each: &Recording| {
            let groups = &each.trace.execution.groups;
            !each.trace.provenance.damage.is_empty()
                && (groups.is_empty() || groups.iter().any(|log| log.cut))
        };
        if has_lost_steps(a) || has_lost_steps(b) {
            comparison.is_incomplete = true;
            comparison.add_caveat(Caveat::LostSteps);
        }
        if comparison.groups > 0 && ours.groups.len().max(theirs.groups.len()) > comparison.groups {
            comparison.add_caveat(Caveat::UnpairedGroups);
        }
        if causes.fallback == Class::Program && a.trace.dispatch.sources == b.trace.dispatch.sources
        {
            comparison.add_caveat(Caveat::TwoBuilds);
        }
        let is_excused = comparison.differences.iter().any(|it| it.cause.class == causes.fallback);
        if let Some((owner, finding)) =
            causes::excuse([a, b], causes.fallback).filter(|_| is_excused)
        {
            let line = finding.location.map(|at| owner.line_name(at));
            comparison.add_caveat(Caveat::Excused { code: finding.code, line });
        }
        if causes.given_differs {
            comparison.add_caveat(Caveat::InputsDifferToo);
        }
        comparison.is_incomplete |= comparison.steps == 0 && !comparison.has_outputs;
        comparison
    }

    /// Whether finding no difference proves nothing, since a trace has lost outputs or steps, or the
    /// traces hold nothing in common.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    fn add(&mut self, cause: Cause, describe: impl FnOnce(Cause) -> Difference) {
        if self.differences.iter().all(|known| known.cause.class != cause.class) {
            self.differences.push(describe(cause));
        }
    }

    fn add_caveat(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    pub fn first(&self) -> Option<&Difference> {
        self.differences.first()
    }

    /// The first difference that is allowed only because the shader has a bug.
    pub fn first_excused_by_finding(&self) -> Option<&Difference> {
        self.differences.iter().find(|it| matches!(it.cause.class, Class::Race | Class::Undefined))
    }

    /// The offsets of the scalars of an output whose difference is not allowed, rising.
    pub fn wrong_outputs(&self, buffer: BufferId) -> &[u32] {
        self.wrong.get(&buffer).map_or(&[], Vec::as_slice)
    }

    /// The first difference that the specification does not allow.
    pub fn first_forbidden(&self) -> Option<&Difference> {
        self.differences.iter().find(|difference| !difference.cause.class.is_allowed())
    }
}
