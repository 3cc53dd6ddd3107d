//! Lanes, and sets of the lanes of one wave.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// The wave sizes that exist.
pub const WAVE_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// A position within one wave, below 128. Not a thread's index in its workgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub u8);

impl Lane {
    /// The position, to index a list of values by lane.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of lanes, with lane 0 as bit 0. It prints in hex: `0x3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneMask(pub u128);

impl LaneMask {
    /// No lane.
    pub const EMPTY: Self = Self(0);

    /// Lanes `0..count`.
    pub fn first_lanes(count: u32) -> Self {
        Self(1u128.checked_shl(count).unwrap_or(0).wrapping_sub(1))
    }

    /// One lane alone.
    #[inline]
    pub fn single(lane: Lane) -> Self {
        Self(1u128.checked_shl(lane.0.into()).unwrap_or(0))
    }

    /// Whether the lane is in the set.
    #[inline]
    pub fn contains(self, lane: Lane) -> bool {
        !(self & Self::single(lane)).is_empty()
    }

    /// Whether no lane is in the set.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of lanes.
    #[inline]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest lane.
    #[inline]
    pub fn first(self) -> Option<Lane> {
        (self.0 != 0).then(|| Lane(self.0.trailing_zeros() as u8))
    }

    /// The highest lane.
    #[inline]
    pub fn last(self) -> Option<Lane> {
        self.0.checked_ilog2().map(|lane| Lane(lane as u8))
    }

    /// The lanes, lowest first.
    #[inline]
    pub fn lanes(mut self) -> impl Iterator<Item = Lane> + Clone {
        std::iter::from_fn(move || {
            let lane = self.first()?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }

    /// The set in words, with runs folded: `lane 3`, `lanes 0-2, 7`.
    pub fn describe(self) -> String {
        let mut runs = Vec::new();
        let mut rest = self;
        while let Some(Lane(start)) = rest.first() {
            let end = u32::from(start) + (rest.0 >> start).trailing_ones();
            runs.push(match end - u32::from(start) {
                1 => start.to_string(),
                2 => format!("{start}, {}", end - 1),
                _ => format!("{start}-{}", end - 1),
            });
            rest &= !Self::first_lanes(end);
        }
        match self.count() {
            0 => "no lane".to_owned(),
            1 => format!("lane {}", runs[0]),
            _ => format!("lanes {}", runs.join(", ")),
        }
    }
}

impl fmt::Display for LaneMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl FromIterator<Lane> for LaneMask {
    fn from_iter<Lanes: IntoIterator<Item = Lane>>(lanes: Lanes) -> Self {
        lanes.into_iter().fold(Self::EMPTY, |mask, lane| mask | Self::single(lane))
    }
}

impl BitAnd for LaneMask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for LaneMask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for LaneMask {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitAndAssign for LaneMask {
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for LaneMask {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_lanes_are_folded() {
        assert_eq!(LaneMask(0b1011_0111).describe(), "lanes 0-2, 4, 5, 7");
        assert_eq!(LaneMask(8).describe(), "lane 3");
        assert_eq!(LaneMask::first_lanes(128).describe(), "lanes 0-127");
    }
}
