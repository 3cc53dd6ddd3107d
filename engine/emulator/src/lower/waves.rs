//! Subgroup operations, from a few that see other lanes and arithmetic on masks.

use spirv::{BuiltIn, Op};
use trace_format::{Among, Operator, Scalar, Span, WaveOp};
use wavedbg_spirv::{Id, Instruction, WaveCall};

use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Check, Combiner, Def, Input, Kind, Val, WaveKind};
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
        let (lane, wave) = (self.b.input(Input::Lane), self.whole_wave());
        let Some(value) = call.value else {
            let first = self.first_lane(lane);
            return Ok(vec![Cell::defined(self.b.alu(Alu::Eq, [first, lane]))]);
        };
        let (cells, scalar) = (self.cells(value)?, self.scalar_of(value)?);
        let vote = |operator| Combiner { operator, scalar: UINT };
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
                let shadow = self.combined_shadow(Span::Reduce, wave, cell.shadow);
                let words = self.mask_words(WaveKind::Ballot, cell.low);
                Ok(words.map(|word| Cell::new(narrow(word), shadow)).to_vec())
            }
            WaveOp::Match => Ok(self.matching(scalar, &cells)),
            WaveOp::BroadcastFirst => {
                let first = |cell: &Cell| {
                    let shadow = self.across(WaveKind::First, cell.shadow, Def::Shadow);
                    Cell::new(cell.bits().map(|half| self.first_lane(half)), shadow)
                };
                Ok(cells.iter().map(first).collect())
            }
            WaveOp::Combine(operator, span, among) => {
                let combiner = Combiner { operator, scalar: operand_type(inst.op, scalar) };
                let (members, shadow) = self.members(among, call.selector)?;
                let combine = |&cell: &Cell| {
                    let result = self.combine(combiner, span, members, cell);
                    Cell { shadow: self.b.any_shadow([result.shadow, shadow]), ..result }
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
        self.across(WaveKind::First, val, Def::Computed)
    }

    /// An op that gives a constant back as it is.
    fn across(&mut self, kind: WaveKind, val: Val, def: Def) -> Val {
        if self.b.known(val).is_some() {
            val
        } else {
            self.b.emit(Kind::Wave(kind), &[val, self.tag()], [def])[0]
        }
    }

    fn whole_wave(&self) -> Members {
        Members::Cluster(self.target.options.wave_size)
    }

    fn mask_words(&mut self, kind: fn(u32) -> WaveKind, val: Val) -> [Val; 4] {
        [0, 1, 2, 3].map(|word| match self.wave_mask(word) {
            0 => Val::ZERO,
            _ => self.b.emit(Kind::Wave(kind(word)), &[val, self.tag()], [Def::Computed])[0],
        })
    }

    fn vote(&mut self, op: WaveOp, cell: Cell) -> Cell {
        let is_all = op == WaveOp::All;
        let deciding = self.b.with(Alu::Xor, cell.low, is_all.into());
        let words = self.mask_words(WaveKind::Ballot, deciding);
        let any = words.into_iter().fold(Val::ZERO, |any, word| self.b.alu(Alu::Or, [any, word]));
        let result = self.b.with(if is_all { Alu::Eq } else { Alu::Ne }, any, 0);
        Cell::new(
            narrow(result),
            self.combined_shadow(Span::Reduce, self.whole_wave(), cell.shadow),
        )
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
                    let words = self.mask_words(WaveKind::Match, key);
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
                let (words, shadow) = self.mask(selector.ok_or(MISMATCH)?)?;
                self.check(Check::Partition, &words);
                (Members::Partition(words), shadow)
            }
        })
    }

    /// A bad size is a finding, and counts as the wave's.
    fn cluster(&mut self, size: u32) -> u32 {
        let wave_size = self.target.options.wave_size;
        if size.is_power_of_two() && size <= wave_size {
            return size;
        }
        self.check(Check::ClusterSize(size), &[]);
        wave_size
    }

    pub(super) fn check(&mut self, check: Check, args: &[Val]) {
        if self.target.options.checks {
            self.b.emit(Kind::Check(check, self.location), &[args, &[self.tag()]].concat(), []);
        }
    }

    fn combine(&mut self, combiner: Combiner, span: Span, members: Members, cell: Cell) -> Cell {
        let [low, high] = self.emit_combine(combiner, span, members, cell.bits(), Def::Computed);
        let high = if combiner.scalar.bits() == 64 { high } else { Val::ZERO };
        Cell { low, high, shadow: self.combined_shadow(span, members, cell.shadow) }
    }

    fn combined_shadow(&mut self, span: Span, members: Members, shadow: Val) -> Val {
        let any = Combiner { operator: Operator::Max, scalar: UINT };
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
        let (kind, words) = match &members {
            Members::Cluster(size) => (WaveKind::Combine(combiner, span, *size), &[][..]),
            Members::Partition(words) => (WaveKind::Partitioned(combiner, span), &words[..]),
        };
        self.b.emit(Kind::Wave(kind), &[&bits, words, &[self.tag()]].concat(), [def; 2])
    }

    /// The bits of a `uint4` that stand for lanes, and their shadow.
    fn mask(&mut self, id: Id) -> Lowered<([Val; 4], Val)> {
        let cells = self.exactly::<4>(id)?;
        let words = [0, 1, 2, 3]
            .map(|word| self.b.with(Alu::And, cells[word].low, self.wave_mask(word as u32)));
        let used = self.target.options.wave_size.div_ceil(32) as usize;
        Ok((words, self.b.any_shadow(cells[..used].iter().map(|cell| cell.shadow))))
    }

    /// The ops that only read a mask that they are given.
    fn read_mask(&mut self, call: WaveCall, value: Id) -> Lowered<Cell> {
        let (mut words, mut shadow) = self.mask(value)?;
        let cut = match call.op {
            WaveOp::InverseBallot => Some(BuiltIn::SubgroupEqMask),
            WaveOp::BallotBitCount(Span::Inclusive) => Some(BuiltIn::SubgroupLeMask),
            WaveOp::BallotBitCount(Span::Exclusive) => Some(BuiltIn::SubgroupLtMask),
            _ => None,
        };
        for (at, word) in (0..).zip(&mut words) {
            if let Some(lanes) = cut.map(|cut| self.lane_mask(cut, at)) {
                *word = self.b.alu(Alu::And, [*word, lanes]);
            }
        }
        let result = match (call.op, call.selector) {
            (WaveOp::BallotFindLsb, _) => self.find_bit(Alu::FindLsb, &words),
            (WaveOp::BallotFindMsb, _) => self.find_bit(Alu::FindMsb, &words),
            (_, Some(selector)) => {
                let index = self.index(selector)?;
                shadow = self.b.any_shadow([shadow, index.shadow]);
                let which = self.b.with(Alu::Shr, index.low, 5);
                let word = (0..).zip(words).fold(Val::ZERO, |picked, (at, word)| {
                    let here = self.b.with(Alu::Eq, which, at);
                    self.b.alu(Alu::Select, [here, word, picked])
                });
                let shifted = self.b.alu(Alu::Shr, [word, index.low]);
                self.b.with(Alu::And, shifted, 1)
            }
            (_, None) => words.into_iter().fold(Val::ZERO, |sum, word| {
                let count = self.b.alu(Alu::CountOnes, [word]);
                self.b.alu(Alu::Add, [sum, count])
            }),
        };
        Ok(Cell::new(narrow(result), shadow))
    }

    fn shuffle(&mut self, call: WaveCall, cells: &[Cell]) -> Lowered<Vec<Cell>> {
        let name = call.name(self.target.dispatch.language);
        let selector = call.selector.map_or(Ok(Cell::default()), |id| self.index(id))?;
        let wave_size = self.target.options.wave_size;
        // Vulkan asks for a quad's index to be uniform only within that quad.
        let uniform = match call.op {
            WaveOp::Broadcast => Some((wave_size, "lane")),
            WaveOp::Rotate(_) => Some((wave_size, "distance")),
            WaveOp::QuadBroadcast => Some((4, "index")),
            _ => None,
        };
        if let Some((cluster, operand)) = uniform.filter(|_| self.b.known(selector.low).is_none()) {
            self.check(
                Check::Uniform { cluster, what: format!("the {operand} of {name}") },
                &[selector.low],
            );
        }
        let source = self.source_lane(call.op, selector.low);
        let origin = self.sources.shadow(Origin {
            cause: Cause::InactiveLane,
            name,
            location: self.location,
        });
        let read = |cell: &Cell| {
            let mut half = |val| {
                let args = [val, cell.shadow, source, self.tag()];
                self.b.emit(
                    Kind::Wave(WaveKind::Shuffle(origin)),
                    &args,
                    [Def::Computed, Def::Shadow],
                )
            };
            let [low, shadow] = half(cell.low);
            let high = if cell.high == Val::ZERO { cell.high } else { half(cell.high)[0] };
            Cell { low, high, shadow: self.b.any_shadow([shadow, selector.shadow]) }
        };
        Ok(cells.iter().map(read).collect())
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
                let within = self.cluster(cluster.unwrap_or(self.target.options.wave_size)) - 1;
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
fn operand_type(op: Op, scalar: Scalar) -> Scalar {
    match (op, scalar) {
        (Op::GroupNonUniformSMin | Op::GroupNonUniformSMax, _) => Scalar::Int(scalar.bits() as u8),
        (_, Scalar::Int(width)) => Scalar::Uint(width),
        _ => scalar,
    }
}
