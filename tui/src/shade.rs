//! Numbers as heights and colours, and floats in fewer digits.

use ratatui::style::{Color, Style};
use trace_format::{Number, Scalar};
use wavedbg_debugger::{Cell, Radix};

use crate::theme::{BAD, FAINT, Look};

/// From the least value to the greatest.
pub const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
const ASCII_BARS: [char; 7] = ['_', ',', ':', '=', '+', '%', '@'];

/// The least and the greatest of some finite numbers.
#[derive(Clone, Copy)]
pub struct Span {
    pub low: Number,
    pub high: Number,
}

/// How far one number lies above another. Integers are subtracted exactly, so that large ones which
/// differ in their last bits still get different shades.
fn above(a: Number, b: Number) -> f64 {
    match (a, b) {
        (Number::Uint(a), Number::Uint(b)) => (i128::from(a) - i128::from(b)) as f64,
        (Number::Int(a), Number::Int(b)) => (i128::from(a) - i128::from(b)) as f64,
        _ => a.to_f64() / 2.0 - b.to_f64() / 2.0,
    }
}

impl Span {
    pub fn of(cells: impl Iterator<Item = Cell>, scalar: Scalar) -> Option<Self> {
        let numbers = cells.filter_map(Cell::bits).map(|bits| scalar.number(bits));
        let all = numbers.filter(|it| it.to_f64().is_finite()).map(|it| Self { low: it, high: it });
        all.reduce(|all, one| Self {
            low: if above(one.low, all.low) < 0.0 { one.low } else { all.low },
            high: if above(one.high, all.high) > 0.0 { one.high } else { all.high },
        })
    }

    /// From 0 to 1.
    pub fn share(self, number: Number) -> f64 {
        let whole = above(self.high, self.low);
        if whole > 0.0 { above(number, self.low) / whole } else { 0.0 }
    }

    pub fn text(self) -> String {
        let end = |number: Number| match number {
            Number::Int(_) | Number::Uint(_) | Number::Bool(_) => number.to_string(),
            _ => shorten(number.to_f64(), &number.to_string(), 7),
        };
        format!("{} to {}", end(self.low), end(self.high))
    }

    /// The ends of unsigned integers are shown as the values are.
    pub fn text_in(self, scalar: Scalar, radix: Radix) -> String {
        match [self.low, self.high] {
            [Number::Uint(low), Number::Uint(high)] if radix == Radix::Hex => {
                let [low, high] = [low, high].map(|bits| Cell::Bits(bits).text(scalar, radix));
                format!("{low} to {high}")
            }
            _ => self.text(),
        }
    }
}

/// A cell's number if it is finite, and else the mark that stands for it.
pub fn finite(cell: Cell, scalar: Scalar) -> Result<Number, (char, Style)> {
    match cell {
        Cell::Bits(bits) => match scalar.number(bits) {
            number if number.to_f64().is_nan() => Err(('N', BAD)),
            number if number.to_f64().is_infinite() => Err(('I', BAD)),
            number => Ok(number),
        },
        Cell::Undefined => Err(('U', BAD)),
        Cell::Unwritten => Err(('-', FAINT)),
        Cell::Inactive => Err(('·', FAINT)),
        Cell::Absent => Err((' ', FAINT)),
        Cell::NotRecorded => Err(('?', FAINT)),
    }
}

/// Only the least value gets the lowest bar, and only the greatest the highest.
pub fn bar(share: f64, look: Look) -> char {
    let inner = 1 + ((share * 5.0) as usize).min(4);
    let level = if share <= 0.0 {
        0
    } else if share >= 1.0 {
        6
    } else {
        inner
    };
    if look.ascii { ASCII_BARS[level] } else { BARS[level] }
}

/// From dark blue through green to yellow, growing lighter all the way.
pub fn heat(share: f64) -> Color {
    const STOPS: [[f64; 3]; 4] =
        [[52., 40., 120.], [40., 130., 170.], [80., 195., 110.], [245., 225., 60.]];
    let place = share.clamp(0.0, 1.0) * 3.0;
    let (index, rest) = ((place as usize).min(2), place - place.floor().min(2.0));
    let [r, g, b] =
        [0, 1, 2].map(|it| STOPS[index][it] + (STOPS[index + 1][it] - STOPS[index][it]) * rest);
    Color::Rgb(r as u8, g as u8, b as u8)
}

/// A float in at most `width` characters, with as many of its digits as fit. One that is not zero never
/// looks so. `exact` is its whole text.
pub fn shorten(value: f64, exact: &str, width: usize) -> String {
    if exact.len() <= width || !value.is_finite() {
        return exact.to_owned();
    }
    let sign = usize::from(value < 0.0);
    let digits =
        |text: &str| text.trim_start_matches(['-', '0', '.']).matches(char::is_numeric).count();
    let whole = format!("{:.0}", value.abs().min(1e18)).len() + sign;
    let plain = format!("{value:.0$}", width.saturating_sub(whole + 1));
    let exponent = format!("{value:.0e}").len();
    let decimals = width.saturating_sub(exponent + 1);
    match plain.len() <= width && digits(&plain) > decimals {
        true => plain,
        false => format!("{value:.decimals$e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_the_digits_that_fit() {
        let cases = [
            (0.123456789, 6, "0.1235"),
            (-12.3456, 6, "-12.35"),
            (0.00001234, 6, "1.2e-5"),
            (123456789.0, 6, "1.23e8"),
            (99.9996, 5, "100.0"),
            (0.5, 5, "0.5"),
        ];
        for (value, width, expected) in cases {
            assert_eq!(shorten(value, &format!("{value:?}"), width), expected);
        }
    }

    #[test]
    fn large_integers_that_differ_get_different_shades() {
        let cells = [0, 1, 2].map(|low| Cell::Bits((1 << 63) + low));
        let span = Span::of(cells.into_iter(), Scalar::Uint(64)).unwrap();
        assert_eq!(span.share(Number::Uint((1 << 63) + 1)), 0.5);
    }
}
