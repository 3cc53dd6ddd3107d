//! Where two traces part, and whether the specification allows it.
//!
//! Each thread's events are lined up on their own, so it does not matter in which order a back end
//! ran the sides of a branch or the waves of a workgroup. The comparison goes on behind an allowed
//! difference, and tells what merely follows from it from what is new.

mod causes;
mod outputs;
mod walk;

use trace_format::{Ending, LaneMask, Location, Place};

pub use causes::is_close;

use crate::{Answer, Fact, Recording, plural, triple};

/// The kinds of difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    SwitchGrouping,
    Reconvergence,
    FloatOrder,
    FloatPrecision,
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
}

impl Class {
    /// Its name, whether the specification allows it, and why.
    fn meaning(self) -> (&'static str, bool, &'static str) {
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
        }
    }

    fn is_allowed(self) -> bool {
        self.meaning().1
    }
}

/// What a difference goes back to.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cause {
    class: Class,
    at: Option<Location>,
}

/// One place where two traces part.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The step in each trace; none for an output of a workgroup that is not recorded.
    pub places: Option<[Place; 2]>,
    cause: Cause,
    location: Option<Location>,
    /// In the first trace.
    lanes: LaneMask,
    /// `mask`, `value`, `path`, `output` or `ending`.
    kind: &'static str,
    subject: String,
    /// What each trace has there.
    values: [(String, Fact); 2],
}

/// The result of comparing two traces.
#[derive(Default)]
pub struct Comparison {
    /// The first difference of each class, in the order in which they happened.
    differences: Vec<Difference>,
    groups: usize,
    steps: usize,
    has_outputs: bool,
    /// What could not be compared.
    gaps: Vec<String>,
}

impl Comparison {
    pub fn new(a: &Recording, b: &Recording) -> Self {
        let mut comparison = Self::default();
        let mut causes = causes::Causes::new(a, b);
        let (ours, theirs) = (&a.trace.execution, &b.trace.execution);
        if a.maps().group_size == b.maps().group_size {
            for group in ours.groups.iter().map(|log| log.group) {
                if let Some((a, b)) = a.wave(group, 0).zip(b.wave(group, 0)) {
                    comparison.groups += 1;
                    walk::compare_group(a, b, &mut causes, &mut comparison);
                }
            }
        }
        if comparison.groups == 0 {
            comparison.gaps.push(
                "the traces record no workgroup in common, so no step is compared".to_owned(),
            );
        }
        match [ours, theirs].map(|execution| execution.ending == Ending::Finished) {
            [true, true] => {
                comparison.has_outputs = true;
                outputs::compare(a, b, &causes, &mut comparison);
            }
            [false, false] => comparison
                .gaps
                .push("neither run finished, so the outputs are not compared".to_owned()),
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
        if causes.fallback == Class::Program && a.trace.dispatch.sources == b.trace.dispatch.sources
        {
            comparison.add_gap("one source gave two modules; record both with the same --build, macros and compiler");
        }
        let is_excused = comparison.differences.iter().any(|it| it.cause.class == causes.fallback);
        if let Some((owner, finding)) =
            causes::excuse([a, b], causes.fallback).filter(|_| is_excused)
        {
            let at = finding.location.map(|at| format!(" on {}", owner.line_name(at)));
            comparison.add_gap(&format!(
                "the {} finding{} lets any value differ; mend it, and compare again",
                finding.code.name(),
                at.unwrap_or_default()
            ));
        }
        if causes.given_differs {
            comparison.add_gap("the inputs or the modules differ too, which only $wave excuses");
        }
        comparison
    }

    /// Whether the traces hold no step and no output in common, and end alike.
    pub fn is_void(&self) -> bool {
        self.steps == 0 && !self.has_outputs && self.differences.is_empty()
    }

    fn add(&mut self, cause: Cause, describe: impl FnOnce(Cause) -> Difference) {
        if self.differences.iter().all(|known| known.cause.class != cause.class) {
            self.differences.push(describe(cause));
        }
    }

    fn add_gap(&mut self, gap: &str) {
        if !self.gaps.iter().any(|known| known == gap) {
            self.gaps.push(gap.to_owned());
        }
    }

    pub fn first(&self) -> Option<&Difference> {
        self.differences.first()
    }

    /// The first difference that the specification does not allow.
    pub fn first_forbidden(&self) -> Option<&Difference> {
        self.differences.iter().find(|difference| !difference.cause.class.is_allowed())
    }

    /// The report, led by `shown`. `a` is the first trace, and `names` say what each is.
    pub fn report(&self, shown: Option<&Difference>, a: &Recording, names: [&str; 2]) -> Answer {
        let compared = format!(
            "{} in {}{}",
            plural(self.steps, "step"),
            plural(self.groups, "workgroup"),
            if self.has_outputs { ", and the outputs" } else { "" }
        );
        let mut lines = vec![match shown {
            Some(difference) => difference.text(a, names),
            None if self.differences.is_empty() => {
                format!("The traces agree. Compared: {compared}.")
            }
            None => {
                format!("The traces differ only as the specification allows. Compared: {compared}.")
            }
        }];
        for other in self
            .differences
            .iter()
            .filter(|other| !shown.is_some_and(|shown| std::ptr::eq(shown, *other)))
        {
            let (name, allowed, _) = other.cause.class.meaning();
            let at =
                other.location.map(|at| format!(" on {}", a.line_name(at))).unwrap_or_default();
            let verdict = if allowed { "allowed" } else { "NOT allowed" };
            lines.push(format!("Also: {}{at} differs ({name}, {verdict}).", other.subject));
        }
        lines.extend(self.gaps.iter().map(|gap| format!("Note: {gap}.")));
        Answer::lines(lines, "")
            .with("same", self.differences.is_empty())
            .with("forbidden", self.first_forbidden().is_some())
            .with("difference", shown.map(|difference| difference.fact(a)))
            .with("differences", self.differences.iter().map(|each| each.fact(a)).collect::<Fact>())
            .with("steps", self.steps)
            .with("groups", self.groups)
            .with("notes", self.gaps.iter().map(String::as_str).collect::<Fact>())
    }
}

impl Difference {
    /// Whether it is allowed, and why.
    fn verdict(&self, a: &Recording) -> String {
        let (name, allowed, why) = self.cause.class.meaning();
        let origin = match (self.cause.class, self.cause.at) {
            (Class::SwitchGrouping, Some(at)) => {
                format!(" It comes from the switch on {}.", a.line_name(at))
            }
            (_, Some(at)) if Some(at) != self.location => {
                format!(" It follows from {}.", a.line_name(at))
            }
            _ => String::new(),
        };
        format!("{} ({name}): {why}.{origin}", if allowed { "Allowed" } else { "NOT allowed" })
    }

    /// The difference in a sentence or two.
    pub fn summary(&self, a: &Recording) -> String {
        let [(left, _), (right, _)] = &self.values;
        format!("They part at {}: {left} against {right}. {}", self.subject, self.verdict(a))
    }

    fn text(&self, a: &Recording, names: [&str; 2]) -> String {
        let mut text = "The traces part".to_owned();
        if let Some(at) = self.location {
            text += &format!(" at {}:{}", a.maps().files[at.file].name, at.line);
        }
        if let Some([place, _]) = self.places {
            text += &format!(
                ", in workgroup {}, wave {}, {}",
                triple(place.group),
                place.wave,
                self.lanes.describe()
            );
        }
        text.extend(self.location.map(|at| format!("\n{:>5} | {}", at.line, a.line(at).trim())));
        text += &format!("\n  {}:", self.subject);
        let width = names[0].chars().count().max(names[1].chars().count());
        for (side, (name, (value, _))) in names.iter().zip(&self.values).enumerate() {
            let step = self.places.map(|places| {
                format!("  (wave {}, step {})", places[side].wave, places[side].step)
            });
            text += &format!("\n    {name:width$}  {value}{}", step.unwrap_or_default());
        }
        format!("{text}\n{}", self.verdict(a))
    }

    fn fact(&self, a: &Recording) -> Fact {
        let (class, allowed, _) = self.cause.class.meaning();
        let side = |side: usize| {
            let place = self.places.map(|places| places[side]);
            Fact::Record(vec![
                ("wave", place.map(|place| place.wave).into()),
                ("step", place.map(|place| place.step).into()),
                ("lane", place.map(|place| place.lane.index()).into()),
                ("value", self.values[side].1.clone()),
            ])
        };
        Fact::Record(vec![
            ("kind", self.kind.into()),
            ("class", class.into()),
            ("allowed", allowed.into()),
            ("subject", self.subject.as_str().into()),
            ("file", self.location.map(|at| a.maps().files[at.file].name.as_str()).into()),
            ("line", self.location.map(|at| at.line).into()),
            ("cause_line", self.cause.at.map(|at| at.line).into()),
            ("group", self.places.map(|[place, _]| place.group).into()),
            ("lanes", self.lanes.into()),
            ("a", side(0)),
            ("b", side(1)),
            ("message", self.verdict(a).into()),
        ])
    }
}
