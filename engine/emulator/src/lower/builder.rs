//! Appends instructions to the graph, folding constants and reusing what is already computed.

use rustc_hash::FxHashMap;

use crate::alu::Alu;
use crate::ir::{Block, Def, Graph, Input, Inst, Kind, Val, Vals, WideFn};

/// How far up the dominators a computed value is looked for.
const REUSE_DEPTH: usize = 64;

type Expression = (Alu, [Val; 4]);

pub struct Builder {
    pub graph: Graph,
    /// The instructions and moves so far.
    pub size: usize,
    /// For each block, its immediate dominator.
    dominators: Vec<usize>,
    pinned: FxHashMap<Def, Val>,
    computed: FxHashMap<(Expression, Def), (Val, usize)>,
    expressions: FxHashMap<Val, Expression>,
}

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self {
            graph: Graph { blocks: vec![Block::default()], ..Graph::default() },
            size: 0,
            dominators: vec![0],
            pinned: FxHashMap::default(),
            computed: FxHashMap::default(),
            expressions: FxHashMap::default(),
        };
        assert_eq!(builder.constant(0), Val::ZERO);
        builder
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
        self.current()
    }

    pub fn constant(&mut self, bits: u32) -> Val {
        self.pin(Def::Constant(bits))
    }

    pub fn input(&mut self, input: Input) -> Val {
        self.pin(Def::Input(input))
    }

    pub fn known(&self, val: Val) -> Option<u32> {
        if let Def::Constant(bits) = self.graph.values[val.index()] { Some(bits) } else { None }
    }

    pub fn emit<const N: usize>(&mut self, kind: Kind, args: &[Val], defs: [Def; N]) -> [Val; N] {
        let results = defs.map(|def| self.graph.add_value(def));
        let inst = Inst { kind, args: Vals::from_slice(args), results: Vals::from_slice(&results) };
        self.size += 1 + args.len() / 4;
        self.block().insts.push(inst);
        results
    }

    pub fn alu<const N: usize>(&mut self, op: Alu, args: [Val; N]) -> Val {
        self.compute(op, &args, Def::Computed)
    }

    /// An operation whose second operand is a constant.
    pub fn with(&mut self, op: Alu, a: Val, constant: u32) -> Val {
        let b = self.constant(constant);
        self.alu(op, [a, b])
    }

    /// An operation that gives a shadow, and 0 where all the shadows among its operands are 0.
    pub fn track<const N: usize>(&mut self, op: Alu, args: [Val; N]) -> Val {
        self.compute(op, &args, Def::Shadow)
    }

    /// The shadow of a value that needs all of these.
    pub fn any_shadow(&mut self, shadows: impl IntoIterator<Item = Val>) -> Val {
        shadows.into_iter().fold(Val::ZERO, |all, shadow| self.track(Alu::UMax, [all, shadow]))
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
            _ => self.emit(Kind::Wide(function), args.as_flattened(), [Def::Computed; 2]),
        }
    }

    fn pin(&mut self, def: Def) -> Val {
        *self.pinned.entry(def).or_insert_with(|| self.graph.add_value(def))
    }

    fn compute(&mut self, op: Alu, given: &[Val], def: Def) -> Val {
        let mut args = [Val::ZERO; 4];
        args[..given.len()].copy_from_slice(given);
        let order = |val| (self.known(val).is_some(), val);
        if op.commutes() && order(args[0]) > order(args[1]) {
            args.swap(0, 1);
        }
        if let [Some(a), Some(b), Some(c), Some(d)] = args.map(|val| self.known(val)) {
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
        let [val] = self.emit(Kind::Alu(op), &args[..given.len()], [def]);
        self.computed.insert(key, (val, self.current()));
        self.expressions.insert(val, (op, args));
        val
    }

    fn simplify(&mut self, op: Alu, [a, b, c, _]: [Val; 4]) -> Option<Val> {
        use Alu::*;
        Some(match (op, self.known(a), self.known(b)) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar | UMax | Index, _, Some(0))
            | (Mul | UDiv | SDiv, _, Some(1))
            | (And, _, Some(u32::MAX)) => a,
            (Mul | And | MulHigh, _, Some(0))
            | (Shl | Shr | UnlessAbsorbed | ReadAt, Some(0), _) => Val::ZERO,
            (And | Or | UMax, ..) if a == b => a,
            (Select, Some(0), _) => c,
            (Select, Some(_), _) => b,
            (Select, ..) if b == c => b,
            (UDiv, _, Some(by)) if by.is_power_of_two() => self.with(Shr, a, by.ilog2()),
            (URem, _, Some(by)) if by.is_power_of_two() => self.with(And, a, by - 1),
            (Flush, ..) if self.expressions.get(&a)?.0.keeps_flushed() => a,
            (Or, ..) => self.rotation(a, b).or_else(|| self.rotation(b, a))?,
            _ => return None,
        })
    }

    /// `x >> n | x << (32 - n)` as one operation.
    fn rotation(&mut self, right: Val, left: Val) -> Option<Val> {
        let (&(Alu::Shr, [x, down, ..]), &(Alu::Shl, [y, up, ..])) =
            (self.expressions.get(&right)?, self.expressions.get(&left)?)
        else {
            return None;
        };
        let whole = self.known(down)?.checked_add(self.known(up)?) == Some(32);
        (x == y && whole).then(|| self.alu(Alu::RotateRight, [x, down]))
    }
}
