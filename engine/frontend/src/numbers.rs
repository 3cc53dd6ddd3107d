//! Numbers as text, and as the bits of a scalar. A number that does not fit is refused, not bent.

use trace_format::{Number, Scalar};

use crate::text::excerpt;

/// The bits of a number that a user wrote.
pub fn parse(text: &str, scalar: Scalar) -> Result<u64, String> {
    let misfit = || format!("{} does not fit the type {scalar}", excerpt(text));
    let no_number = || format!("`{}` is not a number", excerpt(text));
    let text = match text {
        "true" | "True" | "TRUE" => "1",
        "false" | "False" | "FALSE" => "0",
        "-nan(ind)" => "nan",
        number => number,
    };
    if scalar.is_float() {
        let bits = float_bits(text, scalar).ok_or_else(no_number)?;
        let (given, held) = (float(text).unwrap_or_default(), scalar.number(bits).to_f64());
        // One of the 8-bit floats has no infinity, and overflows to NaN.
        let overflowed = (held.is_infinite() && !text.to_lowercase().contains("inf"))
            || held.is_nan() != given.is_nan();
        return if overflowed { Err(misfit()) } else { Ok(bits) };
    }
    let value = match integer(text) {
        Some(value) => value,
        None => whole(float(text).ok_or_else(no_number)?).ok_or_else(misfit)?,
    };
    // Hex spells out bits, so it may set the sign.
    let as_bits = text.starts_with("0x") && scalar != Scalar::Bool;
    let unsigned = as_bits.then(|| fit(value, Scalar::Uint(scalar.bits() as u8))).flatten();
    unsigned.or_else(|| fit(value, scalar)).ok_or_else(misfit)
}

/// The bits of `number` in another type. Floats are rounded; integers must be exact.
pub fn convert(number: Number, scalar: Scalar) -> Option<u64> {
    match (number, scalar) {
        (_, Scalar::Float(_) | Scalar::Minifloat(_)) => {
            let bits = narrow(number.to_f64(), scalar);
            (scalar.number(bits).to_f64().is_finite() == number.to_f64().is_finite())
                .then_some(bits)
        }
        (Number::Int(value), _) => fit(value.into(), scalar),
        (Number::Uint(value), _) => fit(value.into(), scalar),
        (Number::Bool(_) | Number::Float(_) | Number::Double(_), _) => {
            fit(whole(number.to_f64())?, scalar)
        }
    }
}

fn whole(value: f64) -> Option<i128> {
    (value.fract() == 0.0 && value.abs() <= (1u64 << 53) as f64).then_some(value as i128)
}

/// The bits of an integer, if it is within the type's range.
pub fn fit(value: i128, scalar: Scalar) -> Option<u64> {
    let range = match scalar {
        Scalar::Bool => 0..2,
        Scalar::Int(bits) => -(1 << (bits - 1))..1 << (bits - 1),
        _ => 0..1 << scalar.bits(),
    };
    range.contains(&value).then(|| wrap(value as u64, scalar))
}

/// The low bits that the type holds.
pub fn wrap(bits: u64, scalar: Scalar) -> u64 {
    if scalar == Scalar::Bool { bits & 1 } else { bits & u64::MAX >> (64 - scalar.bits()) }
}

/// An integer in decimal, or behind `0x`, `0b` or `0o`.
pub fn integer(text: &str) -> Option<i128> {
    let (negative, rest) = split_sign(text);
    let (radix, digits) = match rest.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(("0o", digits)) => (8, digits),
        _ => (10, rest),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if negative { -value } else { value })
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// A float, as C's `strtod` reads it.
pub fn float(text: &str) -> Option<f64> {
    let (negative, rest) = split_sign(text);
    let Some(digits) = rest.strip_prefix("0x").or(rest.strip_prefix("0X")) else {
        return text.parse().ok();
    };
    let (mantissa, exponent) = digits.split_once(['p', 'P']).unwrap_or((digits, "0"));
    let point = if mantissa.contains('.') { "" } else { "." };
    let value =
        hexf_parse::parse_hexf64(&format!("0x{mantissa}{point}0p{exponent}"), false).ok()?;
    Some(if negative { -value } else { value })
}

/// The bits of a float in text, rounded once.
pub fn float_bits(text: &str, scalar: Scalar) -> Option<u64> {
    match text.parse::<f32>() {
        Ok(value) if scalar == Scalar::Float(32) => Some(value.to_bits().into()),
        _ => Some(narrow(float(text)?, scalar)),
    }
}

/// The bits of the nearest float of this width.
#[inline]
pub fn narrow(value: f64, scalar: Scalar) -> u64 {
    if let Scalar::Minifloat(kind) = scalar {
        return kind.encode(value).into();
    }
    let single = value as f32;
    match scalar.bits() {
        16 => {
            // Rounding to odd first keeps the second rounding from going the wrong way at a tie.
            let inexact = single.is_finite() && f64::from(single) != value;
            let toward_zero =
                single.to_bits() - u32::from(inexact && f64::from(single).abs() > value.abs());
            half::f16::from_f32(f32::from_bits(toward_zero | u32::from(inexact))).to_bits().into()
        }
        32 => single.to_bits().into(),
        _ => value.to_bits(),
    }
}

/// Appends the little-endian bytes of a scalar.
pub fn push(bytes: &mut Vec<u8>, bits: u64, scalar: Scalar) {
    bytes.extend_from_slice(&bits.to_le_bytes()[..scalar.bytes() as usize]);
}

/// C's `%f`.
pub fn fixed(value: f64) -> String {
    special(value).unwrap_or_else(|| format!("{value:.6}"))
}

/// C's `%g`.
pub fn general(value: f64) -> String {
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    special(value).unwrap_or_else(|| {
        let scientific = format!("{value:.5e}");
        let (digits, exponent) = scientific.split_once('e').expect("`e` formats with an exponent");
        match exponent.parse::<i32>().expect("an exponent is an integer") {
            exponent @ -4..6 => trim(&format!("{value:.*}", (5 - exponent) as usize)),
            exponent => format!("{}e{exponent:+03}", trim(digits)),
        }
    })
}

fn special(value: f64) -> Option<String> {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    (!value.is_finite()).then(|| format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        assert_eq!(parse("-128", Scalar::Int(8)), Ok(0x80));
        assert_eq!(parse("0xffffffff", Scalar::Int(32)), Ok(0xffff_ffff));
        assert_eq!(parse("3.0e2", Scalar::Uint(32)), Ok(300));
        assert_eq!(parse("18446744073709551615", Scalar::Uint(64)), Ok(u64::MAX));
        for (text, scalar) in [
            ("128", Scalar::Int(8)),
            ("-1", Scalar::Uint(32)),
            ("1.5", Scalar::Int(32)),
            ("70000", Scalar::Float(16)),
            ("1,5", Scalar::Float(32)),
        ] {
            assert!(parse(text, scalar).is_err(), "{text} as {scalar}");
        }
    }

    #[test]
    fn floats_are_read_as_c_reads_them() {
        let single = |text| float_bits(text, Scalar::Float(32));
        assert_eq!(single("0x1.8p1"), Some(0x4040_0000));
        assert_eq!(single("0x10"), Some(0x4180_0000));
        assert_eq!(single("1.4E-45"), Some(1));
        assert_eq!(single("-Inf"), Some(0xff80_0000));
        // Just above the tie between 1 and the next half, by less than a float can tell.
        assert_eq!(float_bits("1.00048828125001", Scalar::Float(16)), Some(0x3c01));
    }

    #[test]
    fn floats_print_as_c_prints_them() {
        let printed =
            [0.0, 1.5, 100000.0, 1234567.0, 0.0001, 0.00001234, -f64::INFINITY].map(general);
        assert_eq!(printed, ["0", "1.5", "100000", "1.23457e+06", "0.0001", "1.234e-05", "-inf"]);
        assert_eq!(fixed(-0.0), "-0.000000");
    }
}
