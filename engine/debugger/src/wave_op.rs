//! What a wave op did: whose value each lane got, and a sentence that says so.
//!
//! Results are always those that were recorded. Only the routes between lanes are worked out here.

use trace_format::{Among, Lane, LaneMask, Operator, Role, SiteKind, Span, WaveOp};

use crate::recording::up_to;
use crate::{Cell, Fact, Radix, Row, Step, plural};

/// The kinds of picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Reductions and scans over the wave, and votes.
    Combine,
    /// The same within clusters or partitions, and `match`.
    Grouped,
    /// Each lane reads one other.
    Route,
    /// Within 2×2 quads.
    Quad,
    /// A lane's result depends on nothing but its own operands.
    Own,
}

/// One run of a wave op.
pub struct OpView<'a> {
    pub step: Step<'a>,
    pub op: WaveOp,
    pub name: &'a str,
    pub inputs: Vec<Row>,
    pub selector: Vec<Row>,
    pub results: Vec<Row>,
}

impl<'a> Step<'a> {
    /// Its own wave op, if it is one.
    pub fn wave_op(self) -> Option<OpView<'a>> {
        let SiteKind::WaveOp { op, name } = &self.site().kind else { return None };
        let [inputs, selector, results] =
            [Role::Value, Role::Selector, Role::Result].map(|r| self.field(r));
        Some(OpView { step: self, op: *op, name, inputs, selector, results })
    }

    /// The wave op to show here: its own, the next one of the line that runs, or else the latest.
    pub fn nearest_op(self) -> Option<OpView<'a>> {
        let ops = &self.wave.index().wave_ops;
        let passed = up_to(ops, self.index).len();
        let ahead = ops.get(passed).map(|step| self.wave.at(*step)).filter(|next| {
            let mut between = self.later().take(next.index - self.index);
            next.index - self.index < 500 && between.all(|step| !step.facts().statement)
        });
        ahead.or_else(|| Some(self.wave.at(*ops[..passed].last()?)))?.wave_op()
    }
}

impl OpView<'_> {
    pub fn mask(&self) -> LaneMask {
        self.step.mask()
    }

    pub fn family(&self) -> Family {
        use WaveOp::*;
        match self.op {
            All | Any | AllEqual | Ballot | Combine(_, _, Among::Wave) => Family::Combine,
            Match | Combine(..) => Family::Grouped,
            Broadcast | BroadcastFirst | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown
            | Rotate(_) => Family::Route,
            QuadBroadcast | QuadSwap(_) | QuadAll | QuadAny => Family::Quad,
            Elect | InverseBallot | BallotBitExtract | BallotBitCount(_) | BallotFindLsb
            | BallotFindMsb => Family::Own,
        }
    }

    /// Whether the input is a mask of lanes.
    pub fn takes_mask(&self) -> bool {
        self.family() == Family::Own && self.op != WaveOp::Elect
    }

    /// Whether the result is a mask of lanes.
    pub fn gives_mask(&self) -> bool {
        matches!(self.op, WaveOp::Ballot | WaveOp::Match)
    }

    /// What kind of op it is, and on how many lanes: `exclusive scan`, `5 of 8 lanes`.
    pub fn traits(&self) -> Vec<String> {
        let mut traits = Vec::new();
        match self.op {
            _ if self.name.contains("clusive") => {}
            WaveOp::Combine(_, Span::Exclusive, _) => traits.push("exclusive".to_owned()),
            WaveOp::Combine(_, Span::Inclusive, _) => traits.push("inclusive".to_owned()),
            _ => {}
        }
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

    /// Which of its line's wave ops it is, from 1, and how many this run of the line has.
    pub fn position(&self) -> (usize, usize) {
        let in_line = |step: &Step| !step.facts().statement;
        let is_op = |step: &Step| matches!(step.site().kind, SiteKind::WaveOp { .. });
        let before = self.step.earlier().take(2000).take_while(in_line).filter(is_op).count();
        let after = self.step.later().take(2000).take_while(in_line).filter(is_op).count();
        if self.step.wave.index().has_statements {
            (before + 1, before + 1 + after)
        } else {
            (1, 1)
        }
    }

    /// A lane's value that is a mask of lanes.
    pub fn mask_in(&self, rows: &[Row], lane: Lane) -> Option<LaneMask> {
        let word = |mask: u128, row: &Row| {
            Some(mask << row.scalar.bits() | u128::from(row.cell(lane).bits()?))
        };
        rows.iter().rev().try_fold(0, word).map(LaneMask)
    }

    /// The lanes of an active lane's cluster, partition or quad, or of the whole wave.
    pub fn peers(&self, lane: Lane) -> LaneMask {
        let aligned = |size: u32| {
            let start = u32::from(lane.0) / size.max(1) * size.max(1);
            LaneMask::first_lanes(start.saturating_add(size)) & !LaneMask::first_lanes(start)
        };
        self.mask()
            & match self.op {
                WaveOp::Combine(_, _, Among::Cluster(size)) => aligned(size),
                WaveOp::Combine(_, _, Among::Partition) => {
                    self.mask_in(&self.selector, lane).unwrap_or_default()
                }
                WaveOp::Match => self.mask_in(&self.results, lane).unwrap_or_default(),
                _ if self.family() == Family::Quad => aligned(4),
                _ => self.mask(),
            }
    }

    /// The different sets of [`Self::peers`], in the order of their first lanes.
    pub fn groups(&self) -> Vec<LaneMask> {
        let mut groups = Vec::new();
        for peers in self.mask().lanes().map(|lane| self.peers(lane)) {
            if !groups.contains(&peers) {
                groups.push(peers);
            }
        }
        groups
    }

    /// The lane that a lane reads, for an op that moves values. It may lie outside the wave.
    pub fn source(&self, lane: Lane) -> Option<i64> {
        let own = i64::from(lane.0);
        let selector = || {
            Some(i64::from(self.selector.first()?.cell(lane).bits()?.min(u32::MAX.into()) as u32))
        };
        Some(match self.op {
            _ if !self.mask().contains(lane) => return None,
            WaveOp::Broadcast | WaveOp::Shuffle => selector()?,
            WaveOp::BroadcastFirst => self.mask().first()?.0.into(),
            WaveOp::ShuffleXor => own ^ selector()?,
            WaveOp::ShuffleUp => own - selector()?,
            WaveOp::ShuffleDown => own + selector()?,
            WaveOp::Rotate(cluster) => {
                let size = i64::from(cluster.unwrap_or(self.step.wave.size()).max(1));
                own / size * size + (own + selector()?) % size
            }
            WaveOp::QuadBroadcast => Some(selector()?).filter(|index| *index < 4)? + (own & !3),
            WaveOp::QuadSwap(pattern) => own ^ i64::from(pattern),
            _ => return None,
        })
    }

    /// The active lanes whose input counts towards a lane's result.
    pub fn terms(&self, lane: Lane) -> LaneMask {
        let below = LaneMask::first_lanes(lane.0.into());
        match (self.op, self.family()) {
            _ if !self.mask().contains(lane) => LaneMask::EMPTY,
            (WaveOp::Combine(_, Span::Exclusive, _), _) => self.peers(lane) & below,
            (WaveOp::Combine(_, Span::Inclusive, _), _) => {
                self.peers(lane) & (below | LaneMask::single(lane))
            }
            (WaveOp::QuadAll | WaveOp::QuadAny, _) | (_, Family::Combine | Family::Grouped) => {
                self.peers(lane)
            }
            (_, Family::Own) => LaneMask::single(lane),
            (_, Family::Route | Family::Quad) => {
                let source = self.source(lane).and_then(|source| u8::try_from(source).ok());
                source
                    .map_or(LaneMask::EMPTY, |source| LaneMask::single(Lane(source)) & self.mask())
            }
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
            self.mask_in(rows, lane).map_or("an undefined mask".to_owned(), |mask| mask.to_string())
        };
        let voters =
            || (self.inputs.first().map_or(LaneMask::EMPTY, Row::truths) & terms).describe();
        let gets = format!("lane {lane} gets {result}");
        match self.op {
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

    /// For each lane, the lane that it reads.
    pub fn sources(&self) -> Option<Row> {
        let cell = |lane| {
            self.source(Lane(lane as u8)).map_or(Cell::Inactive, |source| Cell::Bits(source as u64))
        };
        let cells: Vec<_> = (0..self.step.wave.size()).map(cell).collect();
        let any = cells.iter().any(|cell| *cell != Cell::Inactive);
        any.then_some(Row { path: String::new(), scalar: trace_format::Scalar::Int(64), cells })
    }

    pub(crate) fn facts(&self) -> Vec<(&'static str, Fact)> {
        let (mut facts, size) = (self.step.event_facts(), self.step.wave.size());
        facts.push(("terms", (0..size).map(|lane| self.terms(Lane(lane as u8))).collect()));
        facts.extend(self.sources().map(|row| ("sources", Row::facts(&[row], size))));
        if self.family() == Family::Grouped {
            facts.push(("partitions", self.groups().into_iter().collect()));
        }
        facts
    }
}
