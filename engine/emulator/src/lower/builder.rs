//! Appends instructions to the graph, folding constants and reusing what is already computed.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trace_format::MAX_GROUP_THREADS;

use crate::alu::Alu;
use crate::ir::{Block, Compute, Def, Graph, Input, Inst, Val, Wide, WideFn, Within};
use crate::sources::PathId;

/// How far up the dominators a computed value is looked for.
const REUSE_DEPTH: usize = 64;

/// How many operations deep a bound is looked for.
const BOUND_DEPTH: u32 = 6;

type Expression = (Alu, [Val; 4]);

pub struct Builder {
    pub graph: Graph,
    /// The instructions and moves so far.
    pub size: usize,
    /// The instructions so far that are there with or without checks.
    pub work: usize,
    /// The call that is being lowered, and the last that the current block has named.
    pub path: PathId,
    named_path: PathId,
    /// For each block, its immediate dominator.
    dominators: Vec<usize>,
    constants: FxHashMap<u32, Val>,
    inputs: FxHashMap<Input, Val>,
    computed: FxHashMap<(Expression, Def), (Val, usize)>,
    /// The keys that it has been given, in their order.
    journal: Vec<(Expression, Def)>,
    /// By value.
    expressions: Vec<Option<Expression>>,
}

/// How far a builder had come, in a block without an exit.
pub struct Checkpoint {
    pub block: usize,
    pub work: usize,
    /// That block without its instructions and lines, and how many of those it had.
    shell: Block,
    lens: [usize; 2],
    size: usize,
    rows: u32,
    paths: [PathId; 2],
    journal: usize,
}

impl Builder {
    pub fn new() -> Self {
        Self {
            graph: Graph {
                values: vec![Def::Constant(0)],
                blocks: vec![Block::default()],
                rows: 0,
            },
            size: 0,
            work: 0,
            path: PathId::default(),
            named_path: PathId::default(),
            dominators: vec![0],
            constants: FxHashMap::default(),
            inputs: FxHashMap::default(),
            computed: FxHashMap::default(),
            journal: Vec::new(),
            expressions: Vec::new(),
        }
    }

    /// The index of the block that is being filled, which is always the last.
    pub fn current(&self) -> usize {
        self.graph.blocks.len() - 1
    }

    pub fn block(&mut self) -> &mut Block {
        self.graph.blocks.last_mut().expect("there is an entry block")
    }

    /// Begins a block that these blocks branch to.
    pub fn open(&mut self, predecessors: impl Iterator<Item = usize>) -> usize {
        let common = |mut a: usize, mut b: usize| {
            while a != b {
                let later = if a > b { &mut a } else { &mut b };
                *later = self.dominators[*later];
            }
            a
        };
        self.dominators.push(predecessors.reduce(common).unwrap_or(0));
        self.graph.blocks.push(Block::default());
        self.size += 1;
        self.named_path = PathId::default();
        self.current()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let (block, &Self { work, size, .. }) = (self.current(), self);
        let own = &self.graph.blocks[block];
        let (insts, lines, edges, exit) = Default::default();
        let (shell, lens) =
            (Block { insts, lines, edges, exit, ..*own }, [own.insts.len(), own.lines.len()]);
        let (rows, paths, journal) =
            (self.graph.rows, [self.path, self.named_path], self.journal.len());
        Checkpoint { block, work, shell, lens, size, rows, paths, journal }
    }

    /// Removes all that came later. Its values stay, unused.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        let Checkpoint { block, work, shell, lens, size, rows, paths, journal } = checkpoint;
        self.graph.blocks.truncate(block + 1);
        self.dominators.truncate(block + 1);
        let Block { mut insts, mut lines, .. } = std::mem::take(self.block());
        insts.truncate(lens[0]);
        lines.truncate(lens[1]);
        *self.block() = Block { insts, lines, ..shell };
        for key in self.journal.drain(journal..) {
            self.computed.remove(&key);
        }
        (self.work, self.size, self.graph.rows, [self.path, self.named_path]) =
            (work, size, rows, paths);
    }

    pub fn constant(&mut self, bits: u32) -> Val {
        if bits == 0 {
            return Val::ZERO;
        }
        *self.constants.entry(bits).or_insert_with(|| self.graph.add_value(Def::Constant(bits)))
    }

    pub fn input(&mut self, input: Input) -> Val {
        *self.inputs.entry(input).or_insert_with(|| self.graph.add_value(Def::Input(input)))
    }

    pub fn known(&self, val: Val) -> Option<u32> {
        if let Def::Constant(bits) = self.graph.values[val.index()] { Some(bits) } else { None }
    }

    /// Appends the instruction that `make` builds around new values of these kinds, and returns those.
    pub fn emit<const N: usize, I: Into<Inst>>(
        &mut self,
        defs: [Def; N],
        make: impl FnOnce([Val; N]) -> I,
    ) -> [Val; N] {
        let results = defs.map(|def| self.graph.add_value(def));
        self.push(make(results));
        results
    }

    /// Appends an instruction.
    pub fn push(&mut self, inst: impl Into<Inst>) {
        let inst = inst.into();
        self.size += 1 + inst.args().len() / 4;
        let result = inst.results().first().copied();
        let is_store = matches!(inst, Inst::Store(_) | Inst::RowStore(_));
        self.work += usize::from(result.map_or(is_store, |val| !self.graph.is_shadow(val)));
        let may_be_found = inst.access().is_some()
            || matches!(inst, Inst::RowLoad(_) | Inst::Classified(_))
            || result.is_none();
        if self.path != self.named_path && may_be_found {
            self.named_path = self.path;
            let path = self.path;
            self.block().insts.push(Within { path }.into());
        }
        self.block().insts.push(inst);
    }

    /// What is computed from a shadow is one too, and is skipped while all shadows are 0.
    pub fn alu<const N: usize>(&mut self, op: Alu, args: [Val; N]) -> Val {
        let tracks = args.iter().any(|&arg| self.graph.is_shadow(arg));
        self.compute(op, padded(args), N, if tracks { Def::Shadow } else { Def::Computed })
    }

    /// An operation whose second operand is a constant.
    pub fn with(&mut self, op: Alu, a: Val, constant: u32) -> Val {
        let b = self.constant(constant);
        self.alu(op, [a, b])
    }

    /// An operation that gives a shadow, and 0 where all the shadows among its operands are 0.
    pub fn track<const N: usize>(&mut self, op: Alu, args: [Val; N]) -> Val {
        self.compute(op, padded(args), N, Def::Shadow)
    }

    /// The shadow of a value that needs all of these.
    pub fn any_shadow(&mut self, shadows: impl IntoIterator<Item = Val>) -> Val {
        let shadows = shadows.into_iter().filter(|&shadow| shadow != Val::ZERO);
        shadows.reduce(|all, shadow| self.track(Alu::UMax, [all, shadow])).unwrap_or(Val::ZERO)
    }

    /// Applies a function to up to three pairs of halves.
    pub fn wide(&mut self, function: WideFn, operands: &[[Val; 2]]) -> [Val; 2] {
        let mut args = [[Val::ZERO; 2]; 3];
        args[..operands.len()].copy_from_slice(operands);
        let join = |[low, high]: [Val; 2]| {
            Some(u64::from(self.known(high)?) << 32 | u64::from(self.known(low)?))
        };
        match args.map(join) {
            [Some(a), Some(b), Some(c)] => {
                let bits = function(a, b, c);
                [self.constant(bits as u32), self.constant((bits >> 32) as u32)]
            }
            _ => self.emit([Def::Computed; 2], |result| Wide { function, operands: args, result }),
        }
    }

    fn expression(&self, val: Val) -> Option<Expression> {
        self.expressions.get(val.index()).copied().flatten()
    }

    fn compute(&mut self, op: Alu, mut args: [Val; 4], arity: usize, def: Def) -> Val {
        let order = |val| (self.known(val).is_some(), val);
        if op.commutes() && order(args[0]) > order(args[1]) {
            args.swap(0, 1);
        }
        if let Some(a) = self.known(args[0])
            && let Some(b) = self.known(args[1])
            && let Some(c) = self.known(args[2])
            && let Some(d) = self.known(args[3])
        {
            return self.constant(op.apply([a, b, c, d]));
        }
        if let Some(simpler) = self.simplify(op, args) {
            return simpler;
        }
        let key = ((op, args), def);
        if let Some(&(val, block)) = self.computed.get(&key)
            && std::iter::successors(Some(self.current()), |&at| Some(self.dominators[at]))
                .take(REUSE_DEPTH)
                .find(|&above| above <= block)
                == Some(block)
        {
            return val;
        }
        let [val] = self.emit([def], |[result]| Compute {
            op,
            operands: SmallVec::from_buf_and_len(args, arity),
            result,
        });
        self.computed.insert(key, (val, self.current()));
        self.journal.push(key);
        self.expressions.resize(val.index(), None);
        self.expressions.push(Some((op, args)));
        val
    }

    fn simplify(&mut self, op: Alu, [a, b, c, _]: [Val; 4]) -> Option<Val> {
        use Alu::*;
        Some(match (op, self.known(a), self.known(b)) {
            (Add | Sub | Or | Xor | AndNot | Shl | Shr | Sar | UMax | Index, _, Some(0))
            | (Mul | UDiv | SDiv, _, Some(1))
            | (And, _, Some(u32::MAX)) => a,
            (Mul | And | MulHigh, _, Some(0))
            | (Shl | Shr | Sar | UnlessTimesZero | UndefinedBits | ReadAt, Some(0), _) => Val::ZERO,
            (UndefinedAnd | UndefinedOr, Some(0), _) if c == Val::ZERO => Val::ZERO,
            (ULt, Some(bound), _) if self.at_most(b, 0) <= bound => Val::ZERO,
            (SLt, _, Some(0)) if self.at_most(a, 0) <= i32::MAX as u32 => Val::ZERO,
            (And | Or | UMax, ..) if a == b => a,
            (Select, Some(0), _) => c,
            (Select, Some(_), _) => b,
            (Select, ..) if b == c => b,
            (UDiv, _, Some(by)) if by.is_power_of_two() => self.with(Shr, a, by.ilog2()),
            (URem, _, Some(by)) if by.is_power_of_two() => self.with(And, a, by - 1),
            (Flush, ..) if self.expression(a)?.0.keeps_flushed() => a,
            (Or, ..) => self.rotation(a, b).or_else(|| self.rotation(b, a))?,
            _ => return None,
        })
    }

    /// A bound on a value without a sign, by which most checks of a domain fold away.
    fn at_most(&self, val: Val, depth: u32) -> u32 {
        let expression = self.expression(val).filter(|_| depth < BOUND_DEPTH);
        let Some((op, [a, b, ..])) = expression else {
            return match self.graph.values[val.index()] {
                Def::Constant(bits) => bits,
                Def::Input(Input::Local(_) | Input::LocalIndex | Input::Lane | Input::Wave) => {
                    MAX_GROUP_THREADS - 1
                }
                _ => u32::MAX,
            };
        };
        let bound = |val| self.at_most(val, depth + 1);
        match (op, self.known(b)) {
            (Alu::And | Alu::UMin, _) => bound(a).min(bound(b)),
            (Alu::Add, _) => bound(a).saturating_add(bound(b)),
            (Alu::Mul, _) => bound(a).saturating_mul(bound(b)),
            (Alu::Shr, Some(by)) => bound(a).wrapping_shr(by),
            (Alu::Shl, Some(by)) => bound(a).saturating_mul(1u32.wrapping_shl(by)),
            (Alu::UDiv, Some(by @ 1..)) => bound(a) / by,
            (Alu::URem, Some(by @ 1..)) => by - 1,
            _ => u32::MAX,
        }
    }

    /// `x >> n | x << (32 - n)` as one operation.
    fn rotation(&mut self, right: Val, left: Val) -> Option<Val> {
        let ((Alu::Shr, [x, down, ..]), (Alu::Shl, [y, up, ..])) =
            (self.expression(right)?, self.expression(left)?)
        else {
            return None;
        };
        let whole = self.known(down)?.checked_add(self.known(up)?) == Some(32);
        (x == y && whole).then(|| self.alu(Alu::RotateRight, [x, down]))
    }
}

fn padded<const N: usize>(args: [Val; N]) -> [Val; 4] {
    std::array::from_fn(|at| args.get(at).copied().unwrap_or(Val::ZERO))
}
