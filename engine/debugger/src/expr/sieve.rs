//! Tells quickly that a condition holds in no lane, or that a value has not changed, which is so at
//! nearly every step of a long search.
//!
//! Operators on 32 bits work on plain arrays, and a variable or a word is read from its latest write. All
//! else is left to the general evaluation, which also has the last word wherever a search may stop.

use trace_format::{Lane, LaneMask, Role, Scalar, VariableId};

use super::eval::{Home, Value};
use super::names::RESTLESS;
use super::words::Words;
use super::{Expr, Expression, ExpressionScope, arithmetic};
use crate::{Cell, Row, Step};

const INT: Scalar = Scalar::Int(32);
const UINT: Scalar = Scalar::Uint(32);
const FLOAT: Scalar = Scalar::Float(32);

/// An expression, compiled for one site of one wave.
#[derive(Clone, Debug)]
pub struct Sieve(Node);

#[derive(Clone, Debug)]
struct Node {
    kind: Kind,
    /// Its latest value.
    lanes: Lanes,
}

#[derive(Clone, Debug)]
enum Kind {
    /// It has the same value at every step.
    Fixed,
    Variable(Variable),
    /// With the index, and the whole expression.
    Words(Words, Box<Node>, Expr),
    Not(Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    General(Expr),
}

/// One scalar of a variable.
#[derive(Clone, Debug)]
struct Variable {
    meaning: Meaning,
    scalar: u64,
    ty: Scalar,
    /// The write that the node's value is from.
    write: Option<u32>,
    expr: Expr,
}

/// The variable that a name meant at some step, and what could make it mean another.
#[derive(Clone, Debug)]
struct Meaning {
    name: String,
    id: VariableId,
    namesakes: Vec<VariableId>,
    /// The call and the namesakes' latest writes at that step.
    when: Vec<Option<u32>>,
}

/// A value for each lane, of one of the three types above. A truth value is an `int`.
#[derive(Clone, Debug)]
struct Lanes {
    scalar: Scalar,
    bits: Vec<u32>,
    /// The lanes that have a value.
    has: LaneMask,
}

/// Whether the general evaluation may help out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Little,
    Any,
}

impl Sieve {
    pub fn new(condition: &Expression, step: Step) -> Self {
        Self(Node::new(&condition.tree, step))
    }

    /// False only if the condition holds in none of these lanes, which are active at the step.
    pub fn may_hold(&mut self, step: Step, lanes: LaneMask) -> bool {
        let own = self.0.update(step, lanes, Effort::Any);
        own.is_none_or(|own| !(own.truths() & lanes).is_empty())
    }

    /// The type and each lane's bits, if all these lanes have a value that takes no general evaluation.
    pub fn value(&mut self, step: Step, lanes: LaneMask) -> Option<(Scalar, &[u32])> {
        let own = self.0.update(step, lanes, Effort::Little)?;
        (lanes & !own.has).is_empty().then_some((own.scalar, &own.bits))
    }
}

impl Expr {
    /// Whether it is made of literals, constants and what a lane knows of its place.
    fn is_fixed(&self, scope: ExpressionScope) -> bool {
        let maps = scope.recording.maps();
        let is_fixed = |name: &str| match scope.name(name) {
            _ if maps.variables.values().iter().any(|it| it.name == name) => false,
            Ok(Value::Rows(_)) => !RESTLESS.contains(&name),
            Ok(Value::Stored(Home::Memory(view), ..)) => {
                let own = scope.recording.memory.allocation(view.allocation);
                !own.writable && own.initial != trace_format::Initial::Dropped
            }
            _ => false,
        };
        self.nodes().all(|node| match node {
            Self::Name(name) => is_fixed(name),
            // A reduction goes by the active lanes, and a pointer may lead anywhere.
            Self::Call(..) | Self::Unary('*', _) => false,
            Self::Member(inner, _) | Self::Index(inner, _) => {
                scope.value(inner).is_ok_and(|value| !scope.is_pointer(&value))
            }
            _ => true,
        })
    }
}

impl Node {
    fn new(expr: &Expr, step: Step) -> Self {
        let scope = ExpressionScope::new(step.wave.recording, Some(step));
        let bits = vec![0; step.wave.size() as usize];
        let mut lanes = Lanes { scalar: INT, bits, has: LaneMask::EMPTY };
        let kind = match expr {
            _ if expr.is_fixed(scope) && lanes.evaluate(expr, step).is_some() => Kind::Fixed,
            Expr::Unary('!', inner) => Kind::Not(Box::new(Self::new(inner, step))),
            Expr::Binary(op, left, right) => {
                let mut operands = [left, right].map(|operand| Self::new(operand, step));
                // Other types have rules of their own, but what is made of them may be a truth value.
                match operands
                    .iter_mut()
                    .all(|it| it.update(step, step.mask(), Effort::Any).is_some())
                {
                    true => Kind::Binary(op, Box::new(operands)),
                    false => Kind::General(expr.clone()),
                }
            }
            _ if let Some(variable) = Variable::new(expr, scope) => Kind::Variable(variable),
            _ if let Some((words, index)) = Words::new(expr, scope) => {
                Kind::Words(words, Box::new(Self::new(&index, step)), expr.clone())
            }
            _ => Kind::General(expr.clone()),
        };
        Self { kind, lanes }
    }

    /// The value at a step, which is right in the lanes that are `wanted`. None if it cannot tell.
    fn update(&mut self, step: Step, wanted: LaneMask, effort: Effort) -> Option<&Lanes> {
        let lanes = &mut self.lanes;
        let evaluate = |lanes: &mut Lanes, expr: &Expr| {
            (effort == Effort::Any).then(|| lanes.evaluate(expr, step))?
        };
        match &mut self.kind {
            Kind::Fixed => {}
            Kind::General(expr) => evaluate(lanes, expr)?,
            Kind::Variable(variable) => {
                if variable.read(step, wanted, lanes).is_none() {
                    variable.write = None;
                    evaluate(lanes, &variable.expr)?;
                }
            }
            Kind::Words(words, index, expr) => {
                let index = index.update(step, wanted, effort);
                let index = index.filter(|it| it.scalar != FLOAT && (wanted & !it.has).is_empty());
                (lanes.scalar, lanes.has) = (words.scalar, wanted);
                if index
                    .and_then(|it| words.read(step, wanted, &it.bits, &mut lanes.bits))
                    .is_none()
                {
                    words.forget();
                    evaluate(lanes, expr)?;
                }
            }
            Kind::Not(inner) => {
                let inner = inner.update(step, wanted, effort)?;
                lanes.set_truths(!inner.truths(), inner.has);
            }
            Kind::Binary(op @ ("&&" | "||"), operands) => {
                let ([left, right], is_or) = (&mut **operands, *op == "||");
                let left = left.update(step, wanted, effort)?;
                let settled = left.has & if is_or { left.truths() } else { !left.truths() };
                let (open, known) =
                    (wanted & left.has & !settled, if is_or { settled } else { LaneMask::EMPTY });
                let right =
                    if open.is_empty() { None } else { Some(right.update(step, open, effort)?) };
                let (truths, has) = right.map_or_else(Default::default, |it| (it.truths(), it.has));
                lanes.set_truths(known | truths & open, settled | has & open);
            }
            Kind::Binary(op, operands) => {
                let [left, right] = &mut **operands;
                lanes.binary(
                    op,
                    left.update(step, wanted, effort)?,
                    right.update(step, wanted, effort)?,
                )?;
            }
        }
        Some(&self.lanes)
    }
}

impl Variable {
    /// None unless it is the same scalar of a variable at every step and in every lane.
    fn new(expr: &Expr, scope: ExpressionScope) -> Option<Self> {
        let mut root = expr;
        while let Expr::Member(inner, _) | Expr::Index(inner, _) = root {
            if matches!(root, Expr::Index(_, index) if !matches!(**index, Expr::Integer(..))) {
                return None;
            }
            root = inner;
        }
        let (Expr::Name(name), Ok(Value::Stored(Home::Variable(id), ty, offsets))) =
            (root, scope.value(expr))
        else {
            return None;
        };
        let (maps, step) = (scope.recording.maps(), scope.step?);
        let trace_format::Type::Scalar(ty @ (INT | UINT | FLOAT)) = maps.types[ty] else {
            return None;
        };
        let function = |id: VariableId| maps.variables[id].scope.map(|it| maps.scopes[it].function);
        let is_namesake = |&other: &VariableId| {
            other != id
                && maps.variables[other].name == *name
                && function(other).is_none_or(|it| it == step.facts().function)
        };
        let namesakes = maps.variables.iter().map(|(id, _)| id).filter(is_namesake).collect();
        let meaning = Meaning { name: name.clone(), id, namesakes, when: Vec::new() };
        let scalar = offsets.iter().find_map(|cell| cell.bits())?;
        Some(Self { meaning, scalar, ty, write: None, expr: expr.clone() })
    }

    /// None unless the latest write gave the wanted lanes the whole variable.
    fn read(&mut self, step: Step, wanted: LaneMask, lanes: &mut Lanes) -> Option<()> {
        let id = self.meaning.id;
        let write =
            step.wave.at(*step.writes_to(id).last().filter(|_| self.meaning.holds_at(step))?);
        if !(wanted & !write.mask()).is_empty() {
            return None;
        } else if self.write.replace(write.index as u32) == Some(write.index as u32) {
            return Some(());
        }
        let total = step.program().scalars[step.maps().variables[id].ty];
        let (_, columns) =
            write.field_columns(Role::Value).filter(|(_, all)| all.len() as u64 >= total)?;
        let at = columns.start + self.scalar as usize;
        let undefined = step.wave.log.words(write.index, &mut [(at, &mut lanes.bits[..])])?;
        (lanes.scalar, lanes.has) = (self.ty, write.mask() & !undefined);
        Some(())
    }
}

impl Meaning {
    /// For a step of the same site at which the variable has been written.
    fn holds_at(&mut self, step: Step) -> bool {
        let writes = self.namesakes.iter().map(|&id| step.writes_to(id).last().copied());
        let now = writes.chain([Some(step.region().frame)]);
        if step.region().anchor.is_some() {
            return false;
        } else if self.namesakes.is_empty() || self.when.iter().copied().eq(now.clone()) {
            return true;
        }
        let holds = step.frame(0).lookup(&self.name).is_some_and(|part| part.variable == self.id);
        self.when = now.filter(|_| holds).collect();
        holds
    }
}

impl Lanes {
    /// By the general evaluation. None for an error, and for a type without a place here.
    fn evaluate(&mut self, expr: &Expr, step: Step) -> Option<()> {
        let rows = ExpressionScope::new(step.wave.recording, Some(step)).rows(expr).ok()?;
        let [row @ Row { scalar: Scalar::Bool | INT | UINT | FLOAT, .. }] = &rows[..] else {
            return None;
        };
        let row = arithmetic::convert(row, arithmetic::common(row.scalar, row.scalar));
        (self.scalar, self.has) = (row.scalar, LaneMask::EMPTY);
        for ((lane, own), cell) in (0..=u8::MAX).zip(&mut self.bits).zip(row.cells) {
            if let Cell::Bits(bits) = cell {
                (*own, self.has) = (bits as u32, self.has | LaneMask::single(Lane(lane)));
            }
        }
        Some(())
    }

    fn truths(&self) -> LaneMask {
        let matters = if self.scalar == FLOAT { u32::MAX >> 1 } else { u32::MAX };
        let word = |bits: &[u32]| {
            bits.iter().rev().fold(0, |all, bits| all << 1 | u32::from(bits & matters != 0))
        };
        LaneMask(self.bits.chunks(32).rev().fold(0, |all, bits| all << 32 | u128::from(word(bits))))
            & self.has
    }

    fn set_truths(&mut self, truths: LaneMask, has: LaneMask) {
        for (word, bits) in self.bits.chunks_mut(32).enumerate() {
            let own = (truths.0 >> (32 * word)) as u32;
            (0..).zip(bits).for_each(|(at, bits)| *bits = own >> at & 1);
        }
        (self.scalar, self.has) = (INT, has);
    }

    /// As [`arithmetic::binary`]. None for what it leaves to that.
    fn binary(&mut self, op: &str, a: &Self, b: &Self) -> Option<()> {
        let common = arithmetic::common(a.scalar, b.scalar);
        let scalar = if matches!(op, "<<" | ">>") && common != FLOAT { a.scalar } else { common };
        (self.scalar, self.has) = (scalar, a.has & b.has);
        let float = |from: Scalar, bits: u32| match from {
            FLOAT => f32::from_bits(bits),
            INT => bits as i32 as f32,
            _ => bits as f32,
        };
        // Signed numbers compare as those without a sign do, once this is flipped.
        let sign = if scalar == INT { 1 << 31 } else { 0 };
        // A lane without a value may hold a zero, which must not be a divisor.
        let least = u32::from(matches!(op, "/" | "%"));
        macro_rules! each {
            ($x:ident, $y:ident => $bits:expr) => {
                for (own, (&$x, &$y)) in self.bits.iter_mut().zip(a.bits.iter().zip(&b.bits)) {
                    *own = $bits;
                }
            };
        }
        macro_rules! operators {
            ($($text:literal $test:tt)*; $($name:literal $real:tt $whole:ident)*) => {
                match (op, scalar) {
                    $(($text, _) => {
                        self.scalar = INT;
                        match scalar {
                            FLOAT => each!(x, y => (float(a.scalar, x) $test float(b.scalar, y)).into()),
                            _ => each!(x, y => (x ^ sign $test y ^ sign).into()),
                        }
                    })*
                    $(($name, FLOAT) => each!(x, y => (float(a.scalar, x) $real float(b.scalar, y)).to_bits()),)*
                    (_, FLOAT) => return None,
                    ("/" | "%", _) if b.truths() != b.has => return None,
                    $(($name, INT) => each!(x, y => (x as i32).$whole(y.max(least) as i32) as u32),)*
                    $(($name, _) => each!(x, y => x.$whole(y.max(least))),)*
                    ("&", _) => each!(x, y => x & y),
                    ("|", _) => each!(x, y => x | y),
                    ("^", _) => each!(x, y => x ^ y),
                    ("<<", _) => each!(x, y => x.wrapping_shl(y)),
                    (">>", INT) => each!(x, y => (x as i32).wrapping_shr(y) as u32),
                    (">>", _) => each!(x, y => x.wrapping_shr(y)),
                    _ => return None,
                }
            };
        }
        operators! {
            "==" == "!=" != "<" < "<=" <= ">" > ">=" >=;
            "+" + wrapping_add "-" - wrapping_sub "*" * wrapping_mul "/" / wrapping_div "%" % wrapping_rem
        }
        Some(())
    }
}
