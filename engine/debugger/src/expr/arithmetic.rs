//! Operators and functions on rows, with the conversions of C. A lane that lacks an operand lacks
//! the result for the same reason, and a division by zero is undefined.

use half::f16;
use trace_format::{Number, Scalar};

use crate::cell::truncate;
use crate::{Cell, Error, Row};

pub fn scalar_named(name: &str) -> Option<Scalar> {
    let sized =
        [8, 16, 32, 64].into_iter().flat_map(|bits| [Scalar::Int(bits), Scalar::Uint(bits)]);
    let mut all = sized.chain([16, 32, 64].map(Scalar::Float)).chain([Scalar::Bool]);
    all.find(|scalar| scalar.to_string() == name)
}

/// The bits of a number as another type.
pub fn encode(number: Number, to: Scalar) -> u64 {
    let real = number.to_f64();
    match (to, number) {
        (Scalar::Bool, _) => u64::from(real != 0.0),
        (Scalar::Minifloat(kind), _) => kind.encode(real).into(),
        (Scalar::Float(16), _) => f16::from_f64(real).to_bits().into(),
        (Scalar::Float(32), _) => (real as f32).to_bits().into(),
        (Scalar::Float(_), _) => real.to_bits(),
        (_, Number::Int(value)) => truncate(value as u64, to.bits()),
        (_, Number::Uint(value)) => truncate(value, to.bits()),
        _ => truncate(real as i128 as u64, to.bits()),
    }
}

pub fn map(row: &Row, scalar: Scalar, apply: impl Fn(u64) -> u64) -> Row {
    let cell = |cell: &Cell| cell.bits().map_or(*cell, |bits| Cell::Bits(apply(bits)));
    Row::new(row.path.clone(), scalar, row.cells.iter().map(cell).collect())
}

pub fn convert(row: &Row, to: Scalar) -> Row {
    if to == row.scalar {
        return row.clone();
    }
    map(row, to, |bits| encode(row.scalar.number(bits), to))
}

/// The type in which two values are combined.
pub fn common(a: Scalar, b: Scalar) -> Scalar {
    let [a, b] = [a, b].map(|scalar| match scalar {
        Scalar::Minifloat(_) => Scalar::Float(32),
        Scalar::Address(_) => Scalar::Uint(64),
        _ => scalar,
    });
    match (a, b) {
        (Scalar::Float(a), Scalar::Float(b)) => Scalar::Float(a.max(b)),
        (float @ Scalar::Float(_), _) | (_, float @ Scalar::Float(_)) => float,
        _ => {
            let width = a.bits().max(b.bits()).max(32) as u8;
            if [a, b].contains(&Scalar::Uint(width)) {
                Scalar::Uint(width)
            } else {
                Scalar::Int(width)
            }
        }
    }
}

fn integer(scalar: Scalar, bits: u64) -> i128 {
    if let Number::Int(value) = scalar.number(bits) { value.into() } else { bits.into() }
}

pub fn unary(op: char, row: &Row) -> Result<Row, Error> {
    let scalar = common(row.scalar, row.scalar);
    let (wide, width) = (convert(row, scalar), scalar.bits());
    Ok(match (op, scalar) {
        ('!', _) => map(&convert(row, Scalar::Bool), Scalar::Bool, |bits| bits ^ 1),
        ('-', Scalar::Float(_)) => map(&wide, scalar, |bits| bits ^ 1 << (width - 1)),
        ('-', _) => map(&wide, scalar, |bits| truncate(bits.wrapping_neg(), width)),
        ('~', Scalar::Float(_)) => return Err(needs_integers("~")),
        ('~', _) => map(&wide, scalar, |bits| truncate(!bits, width)),
        _ => wide,
    })
}

fn needs_integers(op: &str) -> Error {
    crate::ExpressionError::NeedsIntegers(op.to_owned()).into()
}

pub fn binary(op: &str, left: &Row, right: &Row) -> Result<Row, Error> {
    let (logical, shift) = (matches!(op, "&&" | "||"), matches!(op, "<<" | ">>"));
    let operands = match op {
        _ if logical => Scalar::Bool,
        _ if shift => common(left.scalar, left.scalar),
        _ => common(left.scalar, right.scalar),
    };
    let is_float = matches!(operands, Scalar::Float(_));
    if is_float && (shift || matches!(op, "&" | "|" | "^")) {
        return Err(needs_integers(op));
    }
    let compares = matches!(op, "==" | "!=" | "<" | "<=" | ">" | ">=");
    let real = |bits| operands.number(bits).to_f64();
    let apply = |a: u64, b: u64| -> Option<u64> {
        let (x, y) = (integer(operands, a), integer(operands, b));
        let order = if is_float { real(a).partial_cmp(&real(b)) } else { Some(x.cmp(&y)) };
        let holds = |test: fn(std::cmp::Ordering) -> bool| order.is_some_and(test);
        let float = |value: f64| encode(Number::Double(value), operands);
        let bits = match (op, is_float) {
            ("==", _) => holds(|order| order.is_eq()).into(),
            ("!=", _) => (!holds(|order| order.is_eq())).into(),
            ("<", _) => holds(|order| order.is_lt()).into(),
            ("<=", _) => holds(|order| order.is_le()).into(),
            (">", _) => holds(|order| order.is_gt()).into(),
            (">=", _) => holds(|order| order.is_ge()).into(),
            ("+", true) => float(real(a) + real(b)),
            ("-", true) => float(real(a) - real(b)),
            ("*", true) => float(real(a) * real(b)),
            ("/", true) => float(real(a) / real(b)),
            ("%", true) => float(real(a) % real(b)),
            ("min", true) => float(real(a).min(real(b))),
            ("max", true) => float(real(a).max(real(b))),
            ("+", _) => a.wrapping_add(b),
            ("-", _) => a.wrapping_sub(b),
            ("*", _) => a.wrapping_mul(b),
            ("/", _) => x.checked_div(y)? as u64,
            ("%", _) => x.checked_rem(y)? as u64,
            ("min", _) => x.min(y) as u64,
            ("max", _) => x.max(y) as u64,
            ("<<", _) => a << (b % u64::from(operands.bits())),
            (">>", _) => (x >> (b % u64::from(operands.bits()))) as u64,
            ("&" | "&&", _) => a & b,
            ("|" | "||", _) => a | b,
            _ => a ^ b,
        };
        Some(truncate(bits, operands.bits()))
    };
    let cell = |(a, b): (&Cell, &Cell)| match (op, *a, *b) {
        ("&&", Cell::Bits(0), _) | ("||", Cell::Bits(1), _) => *a,
        (_, Cell::Bits(a), Cell::Bits(b)) => apply(a, b).map_or(Cell::Undefined, Cell::Bits),
        (_, Cell::Bits(_), missing) | (_, missing, _) => missing,
    };
    let (a, b) = (convert(left, operands), convert(right, operands));
    let cells = a.cells.iter().zip(&b.cells).map(cell).collect();
    let path = if a.path.is_empty() { b.path } else { a.path };
    Ok(Row::new(path, if compares { Scalar::Bool } else { operands }, cells))
}
