//! What a wave op did: whose value each lane got.
//!
//! Results are always those that were recorded. Only the routes between lanes are worked out here.

use trace_format::{Among, Helpers, Lane, LaneMask, Role, SiteKind, Span, WaveOp};

use crate::recording::up_to;
use crate::{Cell, Row, Step};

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
        (*op != WaveOp::Unknown).then_some(())?;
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

    /// The active lanes that count for it. Helpers may be left out of all but a quad's ops.
    pub fn voters(&self) -> LaneMask {
        let recording = self.step.wave.recording;
        let are_left_out = recording.trace.options.schedule.helpers == Helpers::LeftOut
            && !recording.maps().maximal_reconvergence
            && self.family() != Family::Quad;
        if are_left_out { self.mask() & !self.step.helpers() } else { self.mask() }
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
            | BallotFindMsb | Unknown => Family::Own,
        }
    }

    /// Whether the input is a mask of lanes.
    pub fn takes_mask(&self) -> bool {
        self.family() == Family::Own && !matches!(self.op, WaveOp::Elect | WaveOp::Unknown)
    }

    /// Whether the result is a mask of lanes.
    pub fn gives_mask(&self) -> bool {
        matches!(self.op, WaveOp::Ballot | WaveOp::Match)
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

    /// The lanes of an active lane's cluster, partition or quad, or of the whole wave.
    pub fn peers(&self, lane: Lane) -> LaneMask {
        let aligned = |size: u32| {
            let start = u32::from(lane.0) / size.max(1) * size.max(1);
            LaneMask::first_lanes(start.saturating_add(size)) & !LaneMask::first_lanes(start)
        };
        self.voters()
            & match self.op {
                WaveOp::Combine(_, _, Among::Cluster(size)) => aligned(size),
                WaveOp::Combine(_, _, Among::Partition) => {
                    Row::mask(&self.selector, lane).unwrap_or_default()
                }
                WaveOp::Match => Row::mask(&self.results, lane).unwrap_or_default(),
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
            WaveOp::BroadcastFirst => self.voters().first()?.0.into(),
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

    /// For each lane, the lane that it reads.
    pub fn sources(&self) -> Option<Row> {
        let cell = |lane| {
            self.source(Lane(lane as u8)).map_or(Cell::Inactive, |source| Cell::Bits(source as u64))
        };
        let cells: Vec<_> = (0..self.step.wave.size()).map(cell).collect();
        let any = cells.iter().any(|cell| *cell != Cell::Inactive);
        any.then_some(Row::new(String::new(), trace_format::Scalar::Int(64), cells))
    }
}
