//! The functions of expressions: casts, maths on each lane's value, and reductions over the wave.
//!
//! Maths is done in doubles and then rounded, so it may differ from a shader's in the last digit.

use trace_format::{Lane, LaneMask, Number, Scalar};

use super::arithmetic::{binary, common, convert, encode, map, scalar_named, unary};
use super::eval::{select, zip_rows};
use super::{Expr, ExpressionScope};
use crate::cell::truncate;
use crate::{Cell, Error, ExpressionError, Row};

#[rustfmt::skip]
pub const FUNCTIONS: &[&str] = &[
    "abs", "acos", "all", "any", "asfloat", "asin", "asint", "asuint", "atan", "atan2", "ballot",
    "ceil", "clamp", "cos", "count", "countbits", "dot", "exp", "exp2", "firstbithigh", "firstbitlow",
    "float", "floor", "fma", "frac", "int", "isinf", "isnan", "length", "lerp", "log", "log2", "max",
    "min", "pow", "prefix", "product", "round", "rsqrt", "saturate", "shuffle", "sign", "sin", "sqrt",
    "sum", "tan", "tanh", "trunc", "uint",
];

/// Our name for what a shading language calls so.
fn own_name(name: &str) -> &str {
    match name {
        "WaveActiveSum" | "subgroupAdd" => "sum",
        "WaveActiveProduct" | "subgroupMul" => "product",
        "WaveActiveMin" | "subgroupMin" => "min",
        "WaveActiveMax" | "subgroupMax" => "max",
        "WaveActiveAnyTrue" | "subgroupAny" => "any",
        "WaveActiveAllTrue" | "subgroupAll" => "all",
        "WaveActiveCountBits" => "count",
        "WaveActiveBallot" | "subgroupBallot" => "ballot",
        "WavePrefixSum" | "subgroupExclusiveAdd" => "prefix",
        "WaveReadLaneAt" | "subgroupShuffle" | "subgroupBroadcast" => "shuffle",
        "bitCount" | "countOneBits" => "countbits",
        "findLSB" | "firstTrailingBit" => "firstbitlow",
        "findMSB" | "firstLeadingBit" => "firstbithigh",
        "inversesqrt" | "inverseSqrt" => "rsqrt",
        "fract" => "frac",
        "mix" => "lerp",
        "mad" => "fma",
        _ => name,
    }
}

/// Whether a call's value may depend on which lanes are active.
pub(super) fn sees_other_lanes(name: &str, arguments: usize) -> bool {
    match own_name(name) {
        "min" | "max" => arguments == 1,
        name => {
            ["all", "any", "ballot", "count", "prefix", "product", "shuffle", "sum"].contains(&name)
        }
    }
}

impl ExpressionScope<'_> {
    pub(super) fn call(self, name: &str, arguments: &[Expr]) -> Result<Vec<Row>, Error> {
        let bad =
            || Error::from(ExpressionError::BadCall { name: name.to_owned(), known: FUNCTIONS });
        let name = own_name(name);
        if let ("min" | "max", [left, right]) = (name, arguments) {
            return self.binary(name, left, right);
        }
        let values = arguments.iter().map(|it| self.rows(it)).collect::<Result<Vec<_>, _>>()?;
        let dot = |a: &Vec<Row>, b: &Vec<Row>| {
            let mut terms =
                zip_rows(&[a.clone(), b.clone()], |[a, b]| binary("*", a, b))?.into_iter();
            let first = terms.next().ok_or_else(bad)?;
            let sum = terms.try_fold(first, |sum, term| binary("+", &sum, &term))?;
            Ok::<_, Error>(Row { path: String::new(), ..sum })
        };
        match (name, values.as_slice()) {
            (_, parts) if is_vector(name) => {
                let placed = |(at, row): (usize, Row)| Row { path: format!("[{at}]"), ..row };
                Ok(parts.concat().into_iter().enumerate().map(placed).collect())
            }
            ("dot", [a, b]) => Ok(vec![dot(a, b)?]),
            ("length", [a]) => Ok(vec![real([&dot(a, a)?], |[x]| x.sqrt())]),
            ("ballot", [a]) if a.len() == 1 => Ok(self.ballot(&a[0])),
            (_, [a]) => {
                let apply = |row| self.reduction(name, row).or_else(|| of_one(name, row));
                a.iter().map(apply).collect::<Option<_>>().ok_or_else(bad)
            }
            (_, [a, b]) => zip_rows(&[a.clone(), b.clone()], |[a, b]| match name {
                "pow" => Ok(real([a, b], |[x, y]| x.powf(y))),
                "atan2" | "atan" => Ok(real([a, b], |[y, x]| y.atan2(x))),
                "shuffle" => Ok(self.shuffle(a, b)),
                _ => Err(bad()),
            }),
            (_, [a, b, c]) => {
                zip_rows(&[a.clone(), b.clone(), c.clone()], |[a, b, c]| match name {
                    "clamp" => binary("min", &binary("max", a, b)?, c),
                    "lerp" => Ok(real([a, b, c], |[x, y, t]| x + (y - x) * t)),
                    "fma" if [a, b, c].iter().any(|row| row.scalar.is_float()) => {
                        Ok(real([a, b, c], |[x, y, z]| x.mul_add(y, z)))
                    }
                    "fma" => binary("+", &binary("*", a, b)?, c),
                    _ => Err(bad()),
                })
            }
            _ => Err(bad()),
        }
    }

    fn active(self) -> LaneMask {
        self.reader().step.map_or(self.present(), |step| step.mask())
    }

    /// Combines the active lanes' values in rising order. If one has no value, nor has the result.
    fn reduction(self, name: &str, row: &Row) -> Option<Row> {
        let truths = || convert(row, Scalar::Bool);
        let (op, terms) = match name {
            "sum" | "prefix" => ("+", unary('+', row).ok()?),
            "product" => ("*", unary('+', row).ok()?),
            "min" | "max" => (name, unary('+', row).ok()?),
            "count" => ("+", convert(&truths(), Scalar::Uint(32))),
            "any" => ("||", truths()),
            "all" => ("&&", truths()),
            _ => return None,
        };
        let alone = |cell| Row::new(String::new(), terms.scalar, vec![cell]);
        let (mut total, mut before) = (None, self.by_lane(|_| Cell::Inactive));
        for lane in self.active().lanes() {
            before[lane.index()] = total.unwrap_or(Cell::Bits(0));
            total = Some(match total {
                Some(total) => binary(op, &alone(total), &alone(terms.cell(lane))).ok()?.cells[0],
                None => terms.cell(lane),
            });
        }
        let cells = if name == "prefix" {
            before
        } else {
            self.by_lane(|_| total.unwrap_or(Cell::Inactive))
        };
        Some(Row::new(row.path.clone(), terms.scalar, cells))
    }

    /// One word, or two for a wave of 128 lanes.
    fn ballot(self, row: &Row) -> Vec<Row> {
        let missing =
            self.active().lanes().map(|lane| row.cell(lane)).find(|it| it.bits().is_none());
        let (mask, words) = ((row.truths() & self.active()).0, row.cells.len().div_ceil(64));
        let word = |index: usize| {
            let cell = missing.unwrap_or(Cell::Bits((mask >> (64 * index)) as u64));
            let path = if words > 1 { format!("[{index}]") } else { String::new() };
            Row::new(path, Scalar::Uint(64), self.by_lane(|_| cell))
        };
        (0..words).map(word).collect()
    }

    /// What the other lane holds, whether or not it is active.
    fn shuffle(self, row: &Row, from: &Row) -> Row {
        let from = convert(from, Scalar::Int(64));
        let cell = |lane| match from.cell(lane) {
            Cell::Bits(other @ 0..128) if self.present().contains(Lane(other as u8)) => {
                row.cell(Lane(other as u8))
            }
            Cell::Bits(_) => Cell::Undefined,
            missing => missing,
        };
        Row { cells: self.by_lane(cell), ..row.clone() }
    }
}

/// Whether a call puts scalars together. The parser gives those between brackets no name.
fn is_vector(name: &str) -> bool {
    let stem = name.strip_suffix(['2', '3', '4']);
    name.is_empty() || matches!(stem, Some("int" | "uint" | "ivec" | "uvec"))
}

/// A function of real numbers, in the widest float among its operands.
fn real<const N: usize>(rows: [&Row; N], apply: impl Fn([f64; N]) -> f64) -> Row {
    let widest = rows.iter().fold(rows[0].scalar, |all, row| common(all, row.scalar));
    let scalar = if widest.is_float() { widest } else { Scalar::Float(32) };
    let cell = |index: usize| {
        let missing = rows.iter().map(|row| row.cells[index]).find(|cell| cell.bits().is_none());
        let number = |row: &Row| row.scalar.number(row.cells[index].bits().unwrap_or(0)).to_f64();
        missing
            .unwrap_or_else(|| Cell::Bits(encode(Number::Double(apply(rows.map(number))), scalar)))
    };
    let path = rows.iter().map(|row| &row.path).max().cloned().unwrap_or_default();
    Row::new(path, scalar, (0..rows[0].cells.len()).map(cell).collect())
}

fn of_one(name: &str, row: &Row) -> Option<Row> {
    let (scalar, width) = (row.scalar, row.scalar.bits() as u8);
    let number = |bits| scalar.number(bits).to_f64();
    let position = |bit: Option<u32>| u64::from(bit.unwrap_or(u32::MAX));
    let maths: fn(f64) -> f64 = match name {
        "asuint" => return Some(map(row, Scalar::Uint(width), |bits| bits)),
        "asint" => return Some(map(row, Scalar::Int(width), |bits| bits)),
        "asfloat" => return Some(map(row, Scalar::Float(width.max(16)), |bits| bits)),
        "countbits" => return Some(map(row, Scalar::Uint(32), |bits| bits.count_ones().into())),
        "isnan" => return Some(map(row, Scalar::Bool, |bits| number(bits).is_nan().into())),
        "isinf" => return Some(map(row, Scalar::Bool, |bits| number(bits).is_infinite().into())),
        "abs" if scalar.is_float() => {
            return Some(map(row, scalar, |bits| truncate(bits, scalar.bits() - 1)));
        }
        "abs" => {
            let negated = |bits: u64| truncate(bits.wrapping_neg(), scalar.bits());
            return Some(map(
                row,
                scalar,
                |bits| if number(bits) < 0.0 { negated(bits) } else { bits },
            ));
        }
        "firstbitlow" => {
            let lowest = |bits: u64| position((bits != 0).then(|| bits.trailing_zeros()));
            return Some(map(row, Scalar::Int(32), lowest));
        }
        // In a negative number it is the highest bit that is not set.
        "firstbithigh" => {
            let plain =
                |bits: u64| if number(bits) < 0.0 { truncate(!bits, scalar.bits()) } else { bits };
            return Some(map(row, Scalar::Int(32), |bits| position(plain(bits).checked_ilog2())));
        }
        "sign" => {
            let zero = map(row, scalar, |_| 0);
            let [above, below] = [">", "<"].map(|op| binary(op, row, &zero).ok());
            let minus = map(row, Scalar::Int(32), |_| u32::MAX.into());
            return Some(select(&below?, &minus, &convert(&above?, Scalar::Int(32))));
        }
        "sqrt" => f64::sqrt,
        "rsqrt" => |x| x.sqrt().recip(),
        "exp" => f64::exp,
        "exp2" => f64::exp2,
        "log" => f64::ln,
        "log2" => f64::log2,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "tanh" => f64::tanh,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "round" => f64::round_ties_even,
        "frac" => |x| x - x.floor(),
        "saturate" => |x| if x > 0.0 { x.min(1.0) } else { 0.0 },
        _ => return Some(convert(row, scalar_named(name)?)),
    };
    Some(real([row], |[x]| maths(x)))
}
