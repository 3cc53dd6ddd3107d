//! The entries of a tree of `origin`, and the reasons for which a trail ends.

use std::fmt;

use trace_format::{Group, Place};

use crate::{Debugger, End, Gap, Lead, OriginEntry, Radix, Relation, Step};

/// One entry in words. It names the dispatch, workgroup, wave and lane only where they differ from
/// those of the entry that it feeds.
pub struct SourceWords {
    /// What it is to that entry, and where it happens; empty if there is nothing to say.
    pub place: String,
    pub what: String,
    /// Whether it happens in another lane, wave or dispatch.
    pub is_far: bool,
}

impl fmt::Display for SourceWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.place, self.what)
    }
}

impl Debugger {
    /// The step of an entry of [`Self::last_origin`], if it is an event.
    pub fn source_step(&self, entry: &OriginEntry) -> Option<Step<'_>> {
        self.loaded(entry.dispatch)?.step(entry.lead.place()?)
    }

    /// An entry of [`Self::last_origin`] in words.
    pub fn source_words(&self, entry: &OriginEntry, radix: Radix) -> SourceWords {
        let parent = entry.parent.and_then(|index| self.last_origin().get(index)?.event());
        let is_elsewhere = parent.is_none_or(|(dispatch, _)| dispatch != entry.dispatch);
        let mut parts = Vec::new();
        if is_elsewhere && self.has_many_dispatches() && !matches!(entry.lead, Lead::Earlier(..)) {
            parts.push(self.dispatch_name(entry.dispatch));
        }
        let near = parent.map(|(_, place)| place).filter(|_| !is_elsewhere);
        let mut is_far = is_elsewhere;
        let what = match (&entry.lead, self.source_step(entry)) {
            (Lead::Event(place, scalars), Some(step)) => {
                let who = who(*place, near);
                is_far = !who.is_empty();
                parts.extend([step.line_name()].into_iter().chain(who));
                step.story(place.lane, scalars.as_deref(), radix)
            }
            (Lead::Event(..), None) => String::new(),
            (Lead::Earlier(dispatch, ..), _) => {
                format!("what {} left there", self.dispatch_name(*dispatch))
            }
            (Lead::Elsewhere(..), _) => "the input, or a store of another workgroup".to_owned(),
            (Lead::End(end), _) => end.text(),
        };
        let texel = || {
            let (Relation::Texel(index), (dispatch, place)) = (entry.relation, parent?) else {
                return None;
            };
            Some(self.loaded(dispatch)?.step(place)?.tap_words(place.lane, index.into())? + ": ")
        };
        let relation = match entry.relation {
            Relation::Texel(_) => &texel().unwrap_or_default(),
            Relation::Value => "",
            Relation::OldValue => "old value: ",
            Relation::Index => "index: ",
            Relation::Selector => "selector: ",
        };
        let place =
            format!("{relation}{}{}", parts.join(", "), if parts.is_empty() { "" } else { ": " });
        SourceWords { place, what, is_far }
    }
}

fn who(place: Place, parent: Option<Place>) -> Vec<String> {
    let has_group = place.group != parent.map_or(Group::FIRST, |parent| parent.group);
    let has_wave = has_group || parent.is_none_or(|parent| parent.wave != place.wave);
    let has_lane = has_wave || parent.is_some_and(|parent| parent.lane != place.lane);
    let parts = [
        has_group.then(|| format!("workgroup {}", place.group)),
        has_wave.then(|| format!("wave {}", place.wave)),
        has_lane.then(|| format!("lane {}", place.lane)),
    ];
    parts.into_iter().flatten().collect()
}

impl End {
    pub fn text(&self) -> String {
        match self {
            Self::Gap(Gap::Unwritten(name)) if name.is_empty() => {
                "a value that was never written".to_owned()
            }
            Self::Gap(Gap::Unwritten(name)) => format!("`{name}`, which was never written"),
            Self::Gap(Gap::OutOfBounds) => "the index is out of bounds".to_owned(),
            Self::Gap(Gap::Untold) => "the trace cannot tell which way this value came".to_owned(),
            Self::Gap(Gap::TooMany) => {
                "more sources than are followed; ask for one element".to_owned()
            }
            Self::Constant => "this value depends only on constants and built-in values".to_owned(),
            Self::FixedAddress => {
                "this address depends only on constants and built-in values".to_owned()
            }
            Self::Input => "an input of the dispatch".to_owned(),
            Self::Border => "the colour of the sampler".to_owned(),
            Self::HoldsInput(None) => "no thread writes it; it holds its input".to_owned(),
            Self::HoldsInput(Some(name)) => {
                format!("no thread writes `{name}`; it holds its input")
            }
            Self::Groupshared { is_zeroed: true } => {
                "groupshared memory that starts as zero".to_owned()
            }
            Self::Groupshared { is_zeroed: false } => {
                "groupshared memory that no thread had written".to_owned()
            }
            Self::NeverStored { name, is_zeroed: true } => {
                format!("no thread writes `{name}`; it starts as zero")
            }
            Self::NeverStored { name, is_zeroed: false } => format!("no thread writes `{name}`"),
            Self::NotWrittenYet(lane, name) => format!("lane {lane} has not written `{name}` yet"),
            Self::UnknownWrite(name) => format!("the trace cannot tell which write gave `{name}`"),
            Self::OtherTerms(lanes) => format!("and the inputs of {}", lanes.describe()),
            Self::WriterIsCut(group) => {
                format!("workgroup {} stores it, but its recording is cut", group)
            }
            Self::Overwritten(group) => {
                format!("it is an earlier store; workgroup {} overwrites it later", group)
            }
        }
    }
}
