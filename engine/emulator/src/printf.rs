//! The formats of NonSemantic.DebugPrintf: those of C, and `%v3f` for vectors.

use trace_format::{Number, Scalar};

use crate::ir::PrintArgument;

/// The largest width or precision.
const MAX_DIGITS: usize = 1024;

#[derive(Default)]
struct Specifier<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

/// `scalars` are the bits of the arguments' numbers, none where one is undefined. A specifier
/// without an argument is left as it is.
pub fn format(
    mut format: &str,
    arguments: &[PrintArgument],
    mut scalars: impl Iterator<Item = Option<u64>>,
) -> String {
    let mut arguments = arguments.iter();
    let mut text = String::new();
    while let Some((before, rest)) = format.split_once('%') {
        text += before;
        let (specifier, after) = parse(rest);
        format = after;
        match (specifier.conversion != '%').then(|| arguments.next()) {
            None => text.push('%'),
            Some(None) => text += &format!("%{}", &rest[..rest.len() - after.len()]),
            Some(Some(PrintArgument::Text(argument))) => {
                text += &specifier.pad("", argument, false)
            }
            Some(Some(&PrintArgument::Numbers(scalar, count))) => {
                let show = |bits: Option<u64>| {
                    bits.map_or("undefined".to_owned(), |bits| specifier.number(scalar, bits))
                };
                text += &scalars.by_ref().take(count).map(show).collect::<Vec<_>>().join(", ");
            }
        }
    }
    text + format
}

fn parse(text: &str) -> (Specifier<'_>, &str) {
    let number = |text: &str| {
        let digits = text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        (text[..digits].parse().unwrap_or(0).min(MAX_DIGITS), digits)
    };
    let (flags, rest) =
        text.split_at(text.len() - text.trim_start_matches(['-', '+', ' ', '#', '0']).len());
    let (width, digits) = number(rest);
    let mut rest = &rest[digits..];
    let precision = rest.strip_prefix('.').map(|after| {
        let (precision, digits) = number(after);
        rest = &after[digits..];
        precision
    });
    // The argument's type gives its width and its length.
    let mut chars = rest.trim_start_matches(['v', '2', '3', '4', 'l', 'h', 'z']).chars();
    let conversion = chars.next().unwrap_or('%');
    // `%ul` is debug printf's other spelling of `%lu`.
    let after = chars.as_str();
    let after = after.strip_prefix('l').filter(|_| conversion == 'u').unwrap_or(after);
    (Specifier { flags, width, precision, conversion }, after)
}

impl Specifier<'_> {
    fn number(&self, scalar: Scalar, bits: u64) -> String {
        let number = scalar.number(bits);
        let is_float = scalar.is_float();
        let (negative, digits) = match (self.conversion.to_ascii_lowercase(), number) {
            ('x' | 'p', _) => (false, self.at_least(format!("{bits:x}"))),
            ('o', _) => (false, self.at_least(format!("{bits:o}"))),
            ('c', _) => (false, char::from(bits as u8).to_string()),
            ('f' | 'e' | 'g' | 'a', _) => {
                (number.to_f64().is_sign_negative(), self.float(number.to_f64().abs()))
            }
            (_, Number::Float(_) | Number::Double(_)) => (false, number.to_string()),
            ('u', _) => (false, self.at_least(bits.to_string())),
            _ => match Scalar::Int(scalar.bits() as u8).number(bits) {
                Number::Int(value) => (value < 0, self.at_least(value.unsigned_abs().to_string())),
                other => (false, other.to_string()),
            },
        };
        let signed = is_float || "di".contains(self.conversion);
        let prefix = match self.conversion {
            _ if negative => "-",
            'x' if self.flags.contains('#') && bits != 0 => "0x",
            'X' if self.flags.contains('#') && bits != 0 => "0X",
            _ if signed && self.flags.contains('+') => "+",
            _ if signed && self.flags.contains(' ') => " ",
            _ => "",
        };
        let upper = self.conversion.is_ascii_uppercase();
        self.pad(
            prefix,
            &if upper { digits.to_uppercase() } else { digits },
            self.flags.contains('0'),
        )
    }

    fn at_least(&self, digits: String) -> String {
        format!("{digits:0>0$}", self.precision.unwrap_or(0))
    }

    fn float(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
            (digits.to_owned(), exponent.parse::<i32>().expect("an exponent is a number"))
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.flags.contains('#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        match self.conversion.to_ascii_lowercase() {
            'f' => format!("{value:.precision$}"),
            'e' => format!("{}e{:+03}", scientific(precision).0, scientific(precision).1),
            'a' if value == 0.0 => "0x0p+0".to_owned(),
            'a' => {
                let (fraction, exponent) = libm::frexp(value);
                let digits = trimmed(format!("1.{:013x}", fraction.to_bits() & ((1 << 52) - 1)));
                format!("0x{digits}p{:+}", exponent - 1)
            }
            _ => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => trimmed(
                    format!("{value:.0$}", (precision.max(1) as i32 - 1 - exponent) as usize),
                ),
                (digits, exponent) => format!("{}e{exponent:+03}", trimmed(digits)),
            },
        }
    }

    fn pad(&self, prefix: &str, digits: &str, with_zeros: bool) -> String {
        let gap = self.width.saturating_sub(prefix.len() + digits.chars().count());
        match (self.flags.contains('-'), with_zeros) {
            (true, _) => format!("{prefix}{digits}{}", " ".repeat(gap)),
            (false, true) => format!("{prefix}{}{digits}", "0".repeat(gap)),
            (false, false) => format!("{}{prefix}{digits}", " ".repeat(gap)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(specifier: &str, scalar: Scalar, values: &[Option<u64>], expected: &str) {
        let arguments = [PrintArgument::Numbers(scalar, values.len())];
        assert_eq!(format(specifier, &arguments, values.iter().copied()), expected);
    }

    #[test]
    fn numbers_print_as_c_prints_them() {
        let (int, double) = (Scalar::Int(32), Scalar::Float(64));
        check("%05d%%", int, &[Some(-42i32 as u32 as u64)], "-0042%");
        check("%u %d", int, &[Some(u32::MAX.into())], "4294967295 %d");
        check("%#06x|", int, &[Some(255)], "0x00ff|");
        check("%-4d|", int, &[Some(7)], "7   |");
        check("%v2d", int, &[Some(1), None], "1, undefined");
        check("%8.3f", double, &[Some((-1.5f64).to_bits())], "  -1.500");
        check("%e", double, &[Some(1234.5f64.to_bits())], "1.234500e+03");
        check("%g", double, &[Some(0.000_012_5f64.to_bits())], "1.25e-05");
        check("%g", double, &[Some(100f64.to_bits())], "100");
        check("%a", double, &[Some(3f64.to_bits())], "0x1.8p+1");
    }
}
