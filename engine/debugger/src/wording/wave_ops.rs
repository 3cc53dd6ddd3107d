//! What a wave op did for a lane, in a sentence and as JSON.

use serde_json::{Value, json};
use trace_format::{Among, Lane, LaneMask, Operator, Span, WaveOp};

use super::json::{by_lane, merged};
use crate::{Family, OpView, Radix, Row, plural};

impl OpView<'_> {
    /// What kind of op it is, and on how many lanes: `exclusive scan`, `5 of 8 lanes`.
    pub fn traits(&self) -> Vec<String> {
        let mut traits = Vec::new();
        let span = match self.op {
            WaveOp::Combine(_, Span::Exclusive, _) => Some("exclusive"),
            WaveOp::Combine(_, Span::Inclusive, _) => Some("inclusive"),
            _ => None,
        };
        // The word is not repeated after a name such as `subgroupExclusiveAdd`.
        traits.extend(
            span.filter(|word| !self.name.to_lowercase().contains(word)).map(str::to_owned),
        );
        if self.family() == Family::Grouped {
            traits.push(plural(self.groups().len(), self.group_noun()));
        }
        traits.push(format!(
            "{} of {}",
            self.mask().count(),
            plural(self.step.wave.present().count() as usize, "lane")
        ));
        traits
    }

    pub(crate) fn group_noun(&self) -> &'static str {
        match self.op {
            WaveOp::Combine(_, _, Among::Cluster(_)) => "cluster",
            WaveOp::Match => "group",
            _ => "partition",
        }
    }

    /// What the op did for one lane.
    pub fn sentence(&self, lane: Lane, radix: Radix) -> String {
        if !self.mask().contains(lane) {
            return format!("lane {lane} is off, and takes no part");
        }
        let (terms, result) = (self.terms(lane), Row::tuple(&self.results, lane, radix));
        let input = Row::tuple(&self.inputs, lane, radix);
        let mask = |rows| {
            Row::mask(rows, lane).map_or("an undefined mask".to_owned(), |mask| mask.to_string())
        };
        let voters =
            || (self.inputs.first().map_or(LaneMask::EMPTY, Row::truths) & terms).describe();
        let gets = format!("lane {lane} gets {result}");
        match self.op {
            WaveOp::Unknown => format!("{gets}; a newer wavedbg can say how"),
            WaveOp::Combine(operator, ..) => self.combination(lane, operator, radix),
            WaveOp::Elect => {
                format!("{gets}: the first active lane is {}", self.mask().first().unwrap_or(lane))
            }
            WaveOp::All | WaveOp::Any | WaveOp::QuadAll | WaveOp::QuadAny => {
                format!("{gets}: of {}, the value is true in {}", terms.describe(), voters())
            }
            WaveOp::AllEqual => {
                let differs =
                    |other: &Lane| self.inputs.iter().any(|row| row.cell(*other) != row.cell(lane));
                match terms.lanes().filter(differs).collect() {
                    LaneMask::EMPTY => format!("{gets}: every active lane has {input}"),
                    others => format!("{gets}: it has {input}, unlike {}", others.describe()),
                }
            }
            WaveOp::Ballot => format!(
                "lane {lane} gets {}: the value is true in {}",
                mask(&self.results),
                voters()
            ),
            WaveOp::Match => format!(
                "lane {lane} gets {}: its {input} is in {}",
                mask(&self.results),
                terms.describe()
            ),
            WaveOp::InverseBallot => format!("{gets}: its own bit of {}", mask(&self.inputs)),
            WaveOp::BallotBitExtract => {
                format!(
                    "{gets}: bit {} of {}",
                    Row::tuple(&self.selector, lane, Radix::Natural),
                    mask(&self.inputs)
                )
            }
            WaveOp::BallotBitCount(span) => {
                let which = match span {
                    Span::Reduce => "",
                    Span::Inclusive => " up to its own",
                    Span::Exclusive => " below its own",
                };
                format!("{gets}: the bits of {}{which}", mask(&self.inputs))
            }
            WaveOp::BallotFindLsb => format!("{gets}: the lowest bit of {}", mask(&self.inputs)),
            WaveOp::BallotFindMsb => format!("{gets}: the highest bit of {}", mask(&self.inputs)),
            WaveOp::Broadcast
            | WaveOp::BroadcastFirst
            | WaveOp::Shuffle
            | WaveOp::ShuffleXor
            | WaveOp::ShuffleUp
            | WaveOp::ShuffleDown
            | WaveOp::Rotate(_)
            | WaveOp::QuadBroadcast
            | WaveOp::QuadSwap(_) => self.reading(lane, &gets),
        }
    }

    fn reading(&self, lane: Lane, gets: &str) -> String {
        let Some(source) = self.source(lane) else {
            return format!("{gets}: it names no valid lane");
        };
        let exists = u8::try_from(source)
            .is_ok_and(|source| self.step.wave.present().contains(Lane(source)));
        let state = match self.terms(lane) {
            LaneMask::EMPTY if exists => "is inactive",
            LaneMask::EMPTY => "does not exist",
            _ => return format!("{gets} from lane {source}"),
        };
        format!("lane {lane} reads lane {source}, which {state}, so its result is undefined")
    }

    fn combination(&self, lane: Lane, operator: Operator, radix: Radix) -> String {
        let (terms, result) = (self.terms(lane), Row::tuple(&self.results, lane, radix));
        if terms.is_empty() {
            let first = matches!(self.op, WaveOp::Combine(_, Span::Exclusive, _))
                && self.peers(lane).contains(lane);
            let why = if first {
                "it comes first, so it gets the identity"
            } else {
                "its mask does not hold it"
            };
            return format!("lane {lane} gets {result}: {why}");
        }
        let mut values: Vec<_> =
            terms.lanes().map(|term| Row::tuple(&self.inputs, term, radix)).collect();
        let kept = if self.inputs.len() > 1 { 2 } else { 6 };
        if values.len() > kept + 2 {
            values.splice(kept..values.len() - 1, ["...".to_owned()]);
        }
        let formula = match operator {
            Operator::Add => values.join(" + "),
            Operator::Mul => values.join(" * "),
            Operator::And => values.join(" & "),
            Operator::Or => values.join(" | "),
            Operator::Xor => values.join(" ^ "),
            Operator::Min => format!("min({})", values.join(", ")),
            Operator::Max => format!("max({})", values.join(", ")),
        };
        let formula = if values.len() > 1 { format!(" = {formula},") } else { String::new() };
        format!("lane {lane} gets {result}{formula} from {}", terms.describe())
    }

    pub(crate) fn json(&self) -> Value {
        let size = self.step.wave.size();
        let terms: Value = (0..size).map(|lane| self.terms(Lane(lane as u8)).to_string()).collect();
        let sources = self.sources().map(|row| json!({"sources": by_lane(&[row], size)}));
        let partitions = (self.family() == Family::Grouped).then(|| {
            json!({"partitions": self.groups().iter().map(LaneMask::to_string).collect::<Value>()})
        });
        merged(
            [self.step.event_json(), json!({"terms": terms})]
                .into_iter()
                .chain(sources)
                .chain(partitions),
        )
    }
}
