//! How far a float may be from the value that `--expect` gives for it.

use std::str::FromStr;

use trace_format::Scalar;

/// `REL[,ABS]`. A float matches if it is within either; what is not given has a default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// As a share of the larger of the two values.
    pub relative: Option<f64>,
    pub absolute: Option<f64>,
}

impl Tolerance {
    /// Whether two different floats count as the same. `magnitude` is the usual one of the values
    /// around them: a sum that nearly cancels keeps the rounding error of its terms.
    pub(crate) fn allows(self, [a, b]: [f64; 2], scalar: Scalar, magnitude: f64) -> bool {
        let (usual, exact_below) = match scalar.bits() {
            16 => (2e-3, 2048.0),
            32 => (1e-5, 16_777_216.0),
            _ => (1e-12, 9e15),
        };
        // Two whole numbers, well within what the type holds exactly, differ by a real mistake.
        let whole = |value: f64| value.fract() == 0.0 && value.abs() < exact_below / 16.0;
        let default = if whole(a) && whole(b) { 0.0 } else { usual };
        let relative = self.relative.unwrap_or(default);
        let absolute = self.absolute.unwrap_or(relative.min(default) * magnitude);
        (a - b).is_finite() && (a - b).abs() <= absolute.max(relative * a.abs().max(b.abs()))
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let error = |text: &str| {
            let error =
                text.trim().parse().ok().filter(|error| (0.0..f64::INFINITY).contains(error));
            error.ok_or("write REL or REL,ABS, each zero or more, such as 1e-4,1e-6")
        };
        let (relative, absolute) = text.split_once(',').map_or((text, None), |(a, b)| (a, Some(b)));
        Ok(Self { relative: Some(error(relative)?), absolute: absolute.map(error).transpose()? })
    }
}
