//! Subgroup operations, from a few that see other lanes and arithmetic on masks.

use spirv::{BuiltIn, Op};
use trace_format::{Among, Operator, Scalar, Span, WaveOp};
use wavedbg_spirv::{Id, Instruction, WaveCall};

use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{
    Across, AcrossKind, BadCluster, Combine, Combiner, Def, Input, Inst, Partition, Shuffle,
    Uniform, Val,
};
use crate::sources::{Cause, Origin};

const UINT: Scalar = Scalar::Uint(32);

/// The lanes that a reduction or scan runs over.
#[derive(Clone, Copy)]
enum Members {
    Cluster(u32),
    Partition([Val; 4]),
}

impl Lowering<'_> {
    pub(super) fn wave_op(&mut self, inst: &Instruction, call: WaveCall) -> Lowered<Vec<Cell>> {
        let lane = self.b.input(Input::Lane);
        let Some(value) = call.value else {
            let first = self.first_lane(lane);
            return Ok(vec![Cell::defined(self.b.alu(Alu::Eq, [first, lane]))]);
        };
        let (cells, scalar) = (self.cells(value)?, self.scalar_of(value)?);
        let vote = |operator| Combiner { operator, scalar: UINT, flushes: false };
        let one = |cell| Ok(vec![cell]);
        match call.op {
            WaveOp::All | WaveOp::Any => {
                let cell = self.cell(value)?;
                one(self.vote(call.op, cell))
            }
            WaveOp::QuadAll | WaveOp::QuadAny => {
                let operator =
                    if call.op == WaveOp::QuadAll { Operator::And } else { Operator::Or };
                let cell = self.cell(value)?;
                one(self.combine(vote(operator), Span::Reduce, Members::Cluster(4), cell))
            }
            WaveOp::AllEqual => {
                let mut all = Cell::defined(self.b.constant(1));
                for cell in cells.iter() {
                    let first = cell.bits().map(|half| self.first_lane(half));
                    let same = self.same_number(scalar, cell.bits(), first);
                    all.low = self.b.alu(Alu::And, [all.low, same]);
                    all.shadow = self.b.any_shadow([all.shadow, cell.shadow]);
                }
                one(self.vote(WaveOp::All, all))
            }
            WaveOp::Ballot => {
                let cell = self.cell(value)?;
                Ok(self.ballot(cell).to_vec())
            }
            WaveOp::Combine(..) | WaveOp::Match if matches!(scalar, Scalar::Minifloat(_)) => {
                Err(MISMATCH)
            }
            WaveOp::Unknown => Err(super::Refusal::Lacking),
            WaveOp::Match => Ok(self.matching(scalar, &cells)),
            WaveOp::BroadcastFirst => {
                let first = |cell: &Cell| {
                    let shadow = self.across(AcrossKind::First, cell.shadow, Def::Shadow);
                    Cell::new(cell.bits().map(|half| self.first_lane(half)), shadow)
                };
                Ok(cells.iter().map(first).collect())
            }
            WaveOp::Combine(operator, span, among) => {
                let combiner =
                    Combiner { operator, scalar: operand_type(inst.op, scalar), flushes: false };
                let (members, shadow) = self.members(among, call.selector)?;
                let combine = |&cell: &Cell| {
                    let flush = |this: &mut Self, bits| match scalar {
                        Scalar::Float(width) => this.flush_if_declared(width.into(), bits),
                        _ => bits,
                    };
                    let operand = Cell::new(flush(self, cell.bits()), cell.shadow);
                    let result = self.combine(combiner, span, members, operand);
                    Cell::new(
                        flush(self, result.bits()),
                        self.b.any_shadow([result.shadow, shadow]),
                    )
                };
                Ok(cells.iter().map(combine).collect())
            }
            WaveOp::Elect
            | WaveOp::InverseBallot
            | WaveOp::BallotBitExtract
            | WaveOp::BallotBitCount(_)
            | WaveOp::BallotFindLsb
            | WaveOp::BallotFindMsb => one(self.read_mask(call, value)?),
            WaveOp::Broadcast
            | WaveOp::Shuffle
            | WaveOp::ShuffleXor
            | WaveOp::ShuffleUp
            | WaveOp::ShuffleDown
            | WaveOp::Rotate(_)
            | WaveOp::QuadBroadcast
            | WaveOp::QuadSwap(_) => self.shuffle(call, &cells),
        }
    }

    pub(super) fn first_lane(&mut self, val: Val) -> Val {
        self.across(AcrossKind::First, val, Def::Computed)
    }

    /// An op that gives a constant back as it is.
    fn across(&mut self, kind: AcrossKind, val: Val, def: Def) -> Val {
        if self.b.known(val).is_some() { val } else { self.emit_across(kind, val, def) }
    }

    fn emit_across(&mut self, kind: AcrossKind, value: Val, def: Def) -> Val {
        let tag = self.tag();
        self.b.emit([def], |[result]| Across { kind, value, tag, result })[0]
    }

    fn whole_wave(&self) -> Members {
        Members::Cluster(self.target.key.wave_size)
    }

    fn mask_words(&mut self, kind: fn(u32) -> AcrossKind, val: Val) -> [Val; 4] {
        let def = if self.b.graph.is_shadow(val) { Def::Shadow } else { Def::Computed };
        [0, 1, 2, 3].map(|word| match self.wave_mask(word) {
            0 => Val::ZERO,
            _ => self.emit_across(kind(word), val, def),
        })
    }

    /// Only the bits of the lanes whose value is undefined are undefined.
    pub(super) fn ballot(&mut self, cell: Cell) -> [Cell; 4] {
        let shadow = self.combined_shadow(Span::Reduce, self.whole_wave(), cell.shadow);
        let words = self.mask_words(AcrossKind::Ballot, cell.low);
        let open = match cell.shadow {
            Val::ZERO => [Val::ZERO; 4],
            shadow => self.mask_words(AcrossKind::Ballot, shadow),
        };
        [0, 1, 2, 3]
            .map(|word| self.partly_undefined(narrow(words[word]), narrow(open[word]), shadow))
    }

    /// One lane whose value is defined may settle a vote.
    fn vote(&mut self, op: WaveOp, cell: Cell) -> Cell {
        let is_all = op == WaveOp::All;
        let deciding = self.b.with(Alu::Xor, cell.low, is_all.into());
        let words = self.ballot(Cell::new(narrow(deciding), cell.shadow));
        let (mut any, mut settled) = (Val::ZERO, Val::ZERO);
        for word in words {
            let defined = self.b.alu(Alu::AndNot, [word.low, word.partial[0]]);
            any = self.b.alu(Alu::Or, [any, word.low]);
            settled = self.b.alu(Alu::Or, [settled, defined]);
        }
        let result = self.b.with(if is_all { Alu::Eq } else { Alu::Ne }, any, 0);
        let shadow = self.b.any_shadow(words.map(|word| word.shadow));
        Cell::new(narrow(result), self.b.track(Alu::Select, [settled, Val::ZERO, shadow]))
    }

    fn same_number(&mut self, scalar: Scalar, a: Bits, b: Bits) -> Val {
        match scalar {
            Scalar::Float(width) => self.compare(Alu::FEq, width.into(), a, b),
            _ => self.equal(a, b),
        }
    }

    /// Floats match by value: the two zeros are one, and a NaN is alone.
    fn matching(&mut self, scalar: Scalar, cells: &[Cell]) -> Vec<Cell> {
        let mut mask = [self.b.constant(u32::MAX); 4];
        for cell in cells {
            let mut keys = vec![cell.low, cell.high];
            if let Scalar::Float(_) = scalar {
                let zero = [Val::ZERO; 2];
                let is_zero = self.same_number(scalar, cell.bits(), zero);
                keys = self.pick(is_zero, zero, cell.bits()).to_vec();
                let (is_number, lane) =
                    (self.same_number(scalar, cell.bits(), cell.bits()), self.b.input(Input::Lane));
                keys.push(self.b.alu(Alu::Select, [is_number, Val::ZERO, lane]));
            }
            for (at, key) in keys.into_iter().enumerate() {
                if at == 0 || key != Val::ZERO {
                    let words = self.mask_words(AcrossKind::Match, key);
                    mask = [0, 1, 2, 3].map(|word| self.b.alu(Alu::And, [mask[word], words[word]]));
                }
            }
        }
        let shadow = self.b.any_shadow(cells.iter().map(|cell| cell.shadow));
        let shadow = self.combined_shadow(Span::Reduce, self.whole_wave(), shadow);
        mask.map(|word| Cell::new(narrow(word), shadow)).to_vec()
    }

    /// The lanes of a reduction or scan, and the shadow of that choice.
    fn members(&mut self, among: Among, selector: Option<Id>) -> Lowered<(Members, Val)> {
        Ok(match among {
            Among::Wave => (self.whole_wave(), Val::ZERO),
            Among::Cluster(size) => (Members::Cluster(self.cluster(size)), Val::ZERO),
            Among::Partition => {
                let cells = self.mask(selector.ok_or(MISMATCH)?)?;
                let words = cells.map(|cell| cell.low);
                let shadow = self.b.any_shadow(cells.map(|cell| cell.shadow));
                self.check(Partition { location: self.location, mask: words, tag: self.tag() });
                (Members::Partition(words), shadow)
            }
        })
    }

    /// A bad size is a finding, and counts as the wave's.
    fn cluster(&mut self, size: u32) -> u32 {
        let wave_size = self.target.key.wave_size;
        if size.is_power_of_two() && size <= wave_size {
            return size;
        }
        self.check(BadCluster { size, location: self.location });
        wave_size
    }

    /// Appends an instruction that only the checks look at.
    pub(super) fn check(&mut self, inst: impl Into<Inst>) {
        if self.target.key.checks {
            self.b.push(inst);
        }
    }

    fn combine(&mut self, combiner: Combiner, span: Span, members: Members, cell: Cell) -> Cell {
        let [low, high] = self.emit_combine(combiner, span, members, cell.bits(), Def::Computed);
        let high = if combiner.scalar.bits() == 64 { high } else { Val::ZERO };
        Cell::new([low, high], self.combined_shadow(span, members, cell.shadow))
    }

    /// The largest of a word in the wave.
    pub(super) fn wave_max(&mut self, word: Val) -> Val {
        let max = Combiner { operator: Operator::Max, scalar: UINT, flushes: false };
        self.emit_combine(max, Span::Reduce, self.whole_wave(), narrow(word), Def::Computed)[0]
    }

    fn combined_shadow(&mut self, span: Span, members: Members, shadow: Val) -> Val {
        let any = Combiner { operator: Operator::Max, scalar: UINT, flushes: false };
        match shadow {
            Val::ZERO => shadow,
            _ => self.emit_combine(any, span, members, narrow(shadow), Def::Shadow)[0],
        }
    }

    fn emit_combine(
        &mut self,
        combiner: Combiner,
        span: Span,
        members: Members,
        bits: Bits,
        def: Def,
    ) -> Bits {
        let (cluster, partition) = match members {
            Members::Cluster(size) => (size, None),
            Members::Partition(words) => (self.target.key.wave_size, Some(words)),
        };
        let (value, tag) = (bits, self.tag());
        self.b.emit([def; 2], |result| Combine {
            combiner,
            span,
            cluster,
            value,
            partition,
            tag,
            result,
        })
    }

    /// The bits of a `uint4` that stand for lanes.
    fn mask(&mut self, id: Id) -> Lowered<[Cell; 4]> {
        let cells = self.exactly::<4>(id)?;
        Ok([0, 1, 2, 3].map(|word| {
            let lanes = self.b.constant(self.wave_mask(word as u32));
            self.masked(cells[word], lanes)
        }))
    }

    /// The ops that only read a mask that they are given.
    fn read_mask(&mut self, call: WaveCall, value: Id) -> Lowered<Cell> {
        let (mut cells, wave_size) = (self.mask(value)?, self.target.key.wave_size);
        if call.op == WaveOp::InverseBallot {
            let what = format!("the mask of {}", call.name(self.target.key.language));
            for word in cells {
                self.check_uniform(wave_size, &what, word.low);
            }
        }
        let index = call.selector.map(|id| self.index(id)).transpose()?;
        let cut = match call.op {
            WaveOp::InverseBallot => Some(BuiltIn::SubgroupEqMask),
            WaveOp::BallotBitCount(Span::Inclusive) => Some(BuiltIn::SubgroupLeMask),
            WaveOp::BallotBitCount(Span::Exclusive) => Some(BuiltIn::SubgroupLtMask),
            _ => None,
        };
        for (at, word) in (0..).zip(&mut cells) {
            let kept = match (cut, index) {
                (Some(cut), _) => self.lane_mask(cut, at),
                (None, Some(index)) => {
                    let which = self.b.with(Alu::Shr, index.low, 5);
                    let here = self.b.with(Alu::Eq, which, at);
                    self.b.alu(Alu::Shl, [here, index.low])
                }
                (None, None) => break,
            };
            *word = self.masked(*word, kept);
        }
        let words = cells.map(|cell| cell.low);
        if let WaveOp::BallotFindLsb | WaveOp::BallotFindMsb = call.op {
            let find = if call.op == WaveOp::BallotFindLsb { Alu::FindLsb } else { Alu::FindMsb };
            let found =
                Cell::new(narrow(self.find_bit(find, &words)), self.search_shadow(find, &cells));
            let is_empty = self.b.with(Alu::Eq, found.low, u32::MAX);
            return Ok(self
                .undefined_where(found, &[(is_empty, "a bit is looked for in an empty ballot")]));
        }
        let count = words.into_iter().fold(Val::ZERO, |sum, word| {
            let count = self.b.alu(Alu::CountOnes, [word]);
            self.b.alu(Alu::Add, [sum, count])
        });
        let operands = cells.into_iter().chain(index);
        let result = Cell::new(narrow(count), self.b.any_shadow(operands.map(|cell| cell.shadow)));
        let Some(index) = index else { return Ok(result) };
        let last = self.b.constant(wave_size - 1);
        let past = self.b.alu(Alu::ULt, [last, index.low]);
        Ok(self.undefined_where(result, &[(past, "a ballot's bit is read past the wave size")]))
    }

    pub(super) fn check_uniform(&mut self, cluster: u32, what: &str, value: Val) {
        if self.b.known(value).is_none() {
            let (what, location) = (what.to_owned(), self.location);
            self.check(Uniform { cluster, what, location, value, tag: self.tag() });
        }
    }

    fn shuffle(&mut self, call: WaveCall, cells: &[Cell]) -> Lowered<Vec<Cell>> {
        let name = call.name(self.target.key.language);
        let selector = call.selector.map_or(Ok(Cell::default()), |id| self.index(id))?;
        let wave_size = self.target.key.wave_size;
        // Vulkan asks for a quad's index to be uniform only within that quad.
        let uniform = match call.op {
            WaveOp::Broadcast => Some((wave_size, "lane")),
            WaveOp::Rotate(_) => Some((wave_size, "distance")),
            WaveOp::QuadBroadcast => Some((4, "index")),
            _ => None,
        };
        if let Some((cluster, operand)) = uniform {
            self.check_uniform(cluster, &format!("the {operand} of {name}"), selector.low);
        }
        let source = self.source_lane(call.op, selector.low);
        let cells = self.read_lanes(name, source, cells);
        Ok(cells.into_iter().map(|cell| self.wholly_undefined(cell, selector.shadow)).collect())
    }

    /// The scalars of the lane `source`. They are undefined where that lane is not there.
    pub(super) fn read_lanes(&mut self, name: String, source: Val, cells: &[Cell]) -> Vec<Cell> {
        let location = self.location;
        let origin = self.sources.shadow(Origin { cause: Cause::InactiveLane, name, location });
        self.read_team(origin, self.tag(), source, cells)
    }

    /// The same among the lanes with one `tag`, with `origin` as the shadow of what is not there.
    pub(super) fn read_team(
        &mut self,
        origin: u32,
        tag: Val,
        source: Val,
        cells: &[Cell],
    ) -> Vec<Cell> {
        let read =
            |cell: &Cell| {
                let shadow = cell.shadow;
                let mut half =
                    |value| {
                        self.b.emit([Def::Computed, Def::Shadow], |[result, result_shadow]| {
                            Shuffle { origin, value, shadow, source, tag, result, result_shadow }
                        })
                    };
                let [low, shadow] = half(cell.low);
                let high = if cell.high == Val::ZERO { cell.high } else { half(cell.high)[0] };
                Cell::new([low, high], shadow)
            };
        cells.iter().map(read).collect()
    }

    /// The lane that each lane reads, which need not exist.
    fn source_lane(&mut self, op: WaveOp, selector: Val) -> Val {
        let lane = self.b.input(Input::Lane);
        // A distance this large leaves every wave, and cannot wrap around into it.
        let distance = self.b.with(Alu::UMin, selector, 256);
        match op {
            WaveOp::ShuffleXor => self.b.alu(Alu::Xor, [lane, selector]),
            WaveOp::ShuffleUp => self.b.alu(Alu::Sub, [lane, distance]),
            WaveOp::ShuffleDown => self.b.alu(Alu::Add, [lane, distance]),
            WaveOp::QuadSwap(flip) => self.b.with(Alu::Xor, lane, flip.into()),
            WaveOp::QuadBroadcast => {
                let (quad, outside) = (self.b.with(Alu::And, lane, !3), self.b.constant(u32::MAX));
                let (source, inside) =
                    (self.b.alu(Alu::Or, [quad, selector]), self.b.with(Alu::ULt, selector, 4));
                self.b.alu(Alu::Select, [inside, source, outside])
            }
            WaveOp::Rotate(cluster) => {
                let within = self.cluster(cluster.unwrap_or(self.target.key.wave_size)) - 1;
                let moved = self.b.alu(Alu::Add, [lane, selector]);
                let parts =
                    [self.b.with(Alu::And, moved, within), self.b.with(Alu::And, lane, !within)];
                self.b.alu(Alu::Or, parts)
            }
            _ => selector,
        }
    }
}

/// The opcode, not the type, says whether a minimum or a maximum is signed.
pub fn operand_type(op: Op, scalar: Scalar) -> Scalar {
    match (op, scalar) {
        (Op::GroupNonUniformSMin | Op::GroupNonUniformSMax, _) => Scalar::Int(scalar.bits() as u8),
        (_, Scalar::Int(width)) => Scalar::Uint(width),
        _ => scalar,
    }
}
