//! The threads that run, and are recorded, together.

use std::cmp::Ordering;
use std::fmt;

/// Which set of threads of a dispatch is meant. It is neither a count of workgroups nor a size.
///
/// Groups sort in the order of their index, and print as `x,y,z`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group {
    /// The workgroup of a compute shader at these coordinates.
    Workgroup([u32; 3]),
}

impl Group {
    /// The workgroup with index 0.
    pub const FIRST: Self = Self::Workgroup([0; 3]);

    /// The workgroup with this index among `counts` of them along each axis. X changes fastest.
    pub fn at_index(index: u64, counts: [u32; 3]) -> Self {
        Self::Workgroup(coordinates(index, counts))
    }

    /// Its index among `counts` workgroups along each axis; none if it is not one of them.
    pub fn index(self, counts: [u32; 3]) -> Option<u64> {
        let ([x, y, z], [width, height, depth]) = (self.coordinates(), counts);
        let row = u64::from(z) * u64::from(height) + u64::from(y);
        let index = row.checked_mul(width.into())?.checked_add(x.into());
        index.filter(|_| x < width && y < height && z < depth)
    }

    /// Whether it is one of `counts` workgroups along each axis.
    pub fn is_within(self, counts: [u32; 3]) -> bool {
        self.coordinates().into_iter().zip(counts).all(|(at, count)| at < count)
    }

    /// Its X, Y and Z.
    pub fn coordinates(self) -> [u32; 3] {
        match self {
            Self::Workgroup(coordinates) => coordinates,
        }
    }

    /// The place in the whole dispatch of its thread with this index, if it has `size` threads along
    /// each axis.
    pub fn thread(self, index: u32, size: [u32; 3]) -> [u32; 3] {
        let (own, local) = (self.coordinates(), coordinates(index.into(), size));
        [0, 1, 2].map(|axis| own[axis].wrapping_mul(size[axis]).wrapping_add(local[axis]))
    }
}

/// The place of an index in a grid of this size, with X changing fastest.
pub fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(|len| u64::from(len.max(1)));
    [index % width, index / width % height, index / width / height].map(|at| at as u32)
}

impl Default for Group {
    fn default() -> Self {
        Self::FIRST
    }
}

impl Ord for Group {
    fn cmp(&self, other: &Self) -> Ordering {
        self.coordinates().iter().rev().cmp(other.coordinates().iter().rev())
    }
}

impl PartialOrd for Group {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.coordinates();
        write!(f, "{x},{y},{z}")
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.coordinates().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_count_and_sort_with_x_fastest() {
        let counts = [3, 2, 4];
        let all: Vec<_> = (0..24).map(|index| Group::at_index(index, counts)).collect();
        assert_eq!(all[10], Group::Workgroup([1, 1, 1]));
        assert!(all.is_sorted_by(|a, b| a < b));
        assert!(all.iter().map(|group| group.index(counts)).eq((0..24).map(Some)));
        assert_eq!(Group::Workgroup([0, 2, 0]).index(counts), None);
        assert_eq!(all[10].thread(5, [4, 2, 1]), [5, 3, 1]);
    }
}
