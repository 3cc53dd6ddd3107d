//! The report on two traces.

use serde_json::{Value, json};

use super::dispatch_list;
use super::json::line;
use crate::diff::{Caveat, Class};
use crate::{Answer, Comparison, Debugger, Difference, FileComparison, Recording, plural};

impl Comparison {
    /// The report, led by `shown`. `a` is the first trace, and `names` say what each is.
    pub fn report(&self, shown: Option<&Difference>, a: &Recording, names: [&str; 2]) -> Answer {
        let compared = format!(
            "{} in {}{}",
            plural(self.steps, "step"),
            plural(self.groups, a.group_noun()),
            if self.has_outputs { ", and the outputs" } else { "" }
        );
        let mut lines = vec![match shown {
            Some(difference) => difference.text(a, names),
            None if self.is_incomplete => {
                format!(
                    "There is nothing to compare, or too little, to tell whether the runs are the same. Compared: {compared}."
                )
            }
            None if self.differences.is_empty() => {
                let extent =
                    if self.caveats.is_empty() { "" } else { " in what both of them hold" };
                format!("The traces agree{extent}. Compared: {compared}.")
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
        let notes: Vec<_> = self.caveats.iter().map(Caveat::text).collect();
        lines.extend(notes.iter().map(|note| format!("Note: {note}.")));
        Answer::lines(lines, "").with(json!({
            "same": self.differences.is_empty() && !self.is_incomplete,
            "incomplete": self.is_incomplete,
            "forbidden": self.first_forbidden().is_some(),
            "difference": shown.map(|difference| difference.json(a)),
            "differences": self.differences.iter().map(|each| each.json(a)).collect::<Value>(),
            "steps": self.steps,
            "groups": self.groups,
            "outputs": self.has_outputs,
            "notes": notes,
        }))
    }
}

impl Caveat {
    fn text(&self) -> String {
        String::from(match self {
            Self::NoCommonGroup => {
                "the traces record no workgroup in common, so no step is compared"
            }
            Self::NeitherFinished => "neither run finished, so the outputs are not compared",
            Self::LostSteps => "a file is damaged, and the steps that it has lost are not compared",
            Self::UnpairedGroups => {
                "the steps of a workgroup that only one trace records are not compared"
            }
            Self::TwoBuilds => {
                "one source gave two modules; record both with the same --build, macros and compiler"
            }
            Self::InputsDifferToo => {
                "the inputs or the modules differ too, which only $wave excuses"
            }
            Self::LostOutputs => "a trace has lost its outputs, which are not compared",
            Self::UnpairedOutput => {
                "one trace has an output that the other lacks, which is not compared"
            }
            Self::DroppedOutput => "a trace lacks the contents of an output, which is not compared",
            Self::HashedOutput => {
                "a trace lacks the contents of an output, which is compared by its hash"
            }
            Self::CutRecording => "a recording is cut, and is compared only as far as it goes",
            Self::ValuesNotRecorded => {
                "a device could not record some values, which are not compared"
            }
            Self::FarApart { output } => {
                return format!(
                    "{output} differs by far more than rounding, perhaps in a workgroup that is not recorded; record the one that writes it, and compare again"
                );
            }
            Self::UndefinedInOne { buffer } => {
                return format!(
                    "{buffer} has values that are undefined in only one trace, so their bits prove nothing"
                );
            }
            Self::Excused { code, line } => {
                let at = line.as_ref().map(|line| format!(" on {line}")).unwrap_or_default();
                return format!(
                    "the {} finding{at} lets any value differ; mend it, and compare again",
                    code.name()
                );
            }
        })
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

    /// The name of its class.
    pub fn class_name(&self) -> &'static str {
        self.cause.class.meaning().0
    }

    /// The difference of a run from a stored one, which is `whose`.
    pub fn against(&self, whose: &str) -> String {
        let [(left, _), (right, _)] = &self.values;
        let why = match self.cause.class.meaning() {
            (name, true, why) => format!("is allowed ({name}): {why}"),
            (_, false, _) => "is more than rounding explains".to_owned(),
        };
        format!("{} is {left}, and {whose} has {right}; that {why}", self.subject)
    }

    /// The difference in a sentence or two.
    pub fn summary(&self, a: &Recording) -> String {
        let [(left, _), (right, _)] = &self.values;
        format!("They part at {}: {left} against {right}. {}", self.subject, self.verdict(a))
    }

    fn fragment(&self, a: &Recording) -> Option<trace_format::Fragment> {
        let [place, _] = self.places?;
        a.step(place)?.wave.fragment(place.lane)
    }

    fn text(&self, a: &Recording, names: [&str; 2]) -> String {
        let mut text = "The traces part".to_owned();
        if let Some(at) = self.location {
            text += &format!(" at {}:{}", a.maps().files[at.file].name, at.line);
        }
        if let Some([place, _]) = self.places {
            text += &format!(
                "{}, in {} {}, wave {}, {}",
                self.fragment(a).map(|own| format!(", at {own}")).unwrap_or_default(),
                a.group_noun(),
                place.group,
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

    fn json(&self, a: &Recording) -> Value {
        let (class, allowed, _) = self.cause.class.meaning();
        let side = |side: usize| {
            let place = self.places.map(|places| places[side]);
            json!({
                "wave": place.map(|place| place.wave),
                "step": place.map(|place| place.step),
                "lane": place.map(|place| place.lane.0),
                "value": self.values[side].1,
            })
        };
        json!({
            "kind": self.kind,
            "class": class,
            "allowed": allowed,
            "subject": self.subject,
            "file": self.location.map(|at| &a.maps().files[at.file].name),
            "line": line(self.location),
            "cause_line": line(self.cause.at),
            "dispatch": a.number,
            "group": self.places.map(|[place, _]| place.group.coordinates()),
            "pixel": self.fragment(a).map(|own| [own.x, own.y]),
            "lanes": self.lanes.to_string(),
            "a": side(0),
            "b": side(1),
            "message": self.verdict(a),
        })
    }
}

impl FileComparison {
    /// The report on two files. `pair` is that on the dispatch at which they part, if they do.
    pub fn report(&self, pair: Option<Answer>, a: &Debugger, names: [&str; 2]) -> Answer {
        let ([ours, theirs], mut notes) = (self.counts, Vec::new());
        let lists = [
            (&self.allowed, "only what the specification allows differs in"),
            (
                &self.unjudged,
                "an allowed difference changes the inputs, so nothing can be judged, in",
            ),
            (&self.incomplete, "too little can be compared in"),
            (&self.partial, "only a part of the steps is compared in"),
        ];
        for (numbers, text) in lists.into_iter().filter(|(numbers, _)| !numbers.is_empty()) {
            notes.push(format!("{text} {}", dispatch_list(numbers)));
        }
        let lengths = format!(
            "the number of dispatches is {ours} in {} and {theirs} in {}",
            names[0], names[1]
        );
        let mut answer = match pair.zip(self.parting) {
            Some((pair, number)) => {
                notes.extend((ours != theirs).then_some(lengths));
                let heading = format!("The first difference is in {}.", a.dispatch_name(number));
                Answer::new(heading).and_lines([pair.text]).with(pair.json.into())
            }
            None => self.overall(&lengths),
        };
        if let Some(Value::Array(all)) = answer.json.get_mut("notes") {
            all.extend(notes.iter().map(|note| json!(note)));
        }
        answer
            .and_lines(notes.iter().map(|note| format!("Note: {note}.")))
            .with(json!({"dispatch": self.parting, "dispatches": self.counts}))
    }

    fn overall(&self, lengths: &str) -> Answer {
        let [ours, theirs] = self.counts;
        let verdict = match () {
            () if ours != theirs => format!("The traces differ: {lengths}."),
            () if self.is_incomplete() => {
                "Too little can be compared to tell whether the runs are the same.".to_owned()
            }
            () if !self.allowed.is_empty() => {
                "The traces differ only as the specification allows.".to_owned()
            }
            () if !self.partial.is_empty() => {
                "The traces agree in what both of them hold.".to_owned()
            }
            () => "The traces agree.".to_owned(),
        };
        let difference = (ours != theirs).then(|| {
            json!({
                "kind": "dispatches",
                "class": Class::Program.meaning().0,
                "allowed": false,
                "subject": "the number of dispatches",
                "dispatch": ours.min(theirs),
                "a": {"value": ours},
                "b": {"value": theirs},
                "message": verdict,
            })
        });
        let (steps, groups) = (plural(self.steps, "step"), plural(self.groups, "workgroup"));
        let pairs = plural(ours.min(theirs), "pair");
        Answer::new(format!("{verdict} Compared: {pairs} of dispatches, with {steps} in {groups}."))
            .with(json!({
                "same": ours == theirs && self.allowed.is_empty() && !self.is_incomplete(),
                "incomplete": self.is_incomplete(),
                "forbidden": ours != theirs,
                "difference": difference,
                "differences": Vec::from_iter(difference.clone()),
                "steps": self.steps,
                "groups": self.groups,
                "outputs": !self.is_incomplete(),
                "notes": [],
            }))
    }
}
