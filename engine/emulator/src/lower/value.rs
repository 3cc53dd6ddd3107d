//! What a SPIR-V id or variable stands for while it is lowered.

use std::rc::Rc;

use trace_format::{MemoryId, TypeId};

use crate::ir::{Def, Tracked, Val};

/// One scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub low: Val,
    /// The constant 0, unless the scalar has 64 bits.
    pub high: Val,
    pub shadow: Val,
    /// Where the shadow is not 0: the undefined bits, or 0 if all are.
    pub partial: Bits,
    /// For a device address, the buffer that it was computed from; 0 where that is not known.
    pub home: Val,
}

/// The low and the high half of a scalar.
pub type Bits = [Val; 2];

impl Cell {
    pub fn new([low, high]: Bits, shadow: Val) -> Self {
        Self { low, high, shadow, ..Self::default() }
    }

    pub fn defined(low: Val) -> Self {
        Self { low, ..Self::default() }
    }

    /// Whether some of its bits may be defined while others are not.
    pub fn is_partial(self) -> bool {
        self.partial != [Val::ZERO; 2]
    }

    pub fn tracked(self) -> Tracked {
        Tracked { low: self.low, high: self.high, shadow: self.shadow }
    }

    pub fn bits(self) -> Bits {
        [self.low, self.high]
    }
}

pub fn narrow(low: Val) -> Bits {
    [low, Val::ZERO]
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// The flattened scalars.
    Data(Rc<Vec<Cell>>),
    /// A pointer, or the handle of a texel buffer.
    Pointer(Pointer),
    /// A pointer or a handle that was not assigned.
    Unset,
    /// A pointer whose variable depends on the path taken.
    Ambiguous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub root: Root,
    pub ty: TypeId,
    /// The index into a descriptor array.
    pub element: Val,
    /// With the displacement: bytes from the start of a memory, or scalars from that of a local.
    pub offset: Val,
    /// The constant indices, kept apart so that they need no instruction.
    pub displacement: Val,
    pub shadow: Val,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Memory(MemoryId),
    /// An array of descriptors, before its index.
    Descriptors(MemoryId),
    /// A thread's own variable, by its place among the locals.
    Local(usize),
}

impl Pointer {
    pub fn new(root: Root, ty: TypeId) -> Self {
        let zero = Val::ZERO;
        Self { root, ty, element: zero, offset: zero, displacement: zero, shadow: zero }
    }
}

impl Value {
    pub fn data(cells: Vec<Cell>) -> Self {
        Self::Data(Rc::new(cells))
    }

    /// Whether the two can be told apart by their [`Self::parts`] alone.
    pub fn same_shape(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Data(a), Self::Data(b)) => a.len() == b.len(),
            (Self::Pointer(a), Self::Pointer(b)) => (a.root, a.ty) == (b.root, b.ty),
            _ => self == other,
        }
    }

    pub fn part_count(&self) -> usize {
        match self {
            Self::Data(cells) => cells.len() * 6,
            Self::Pointer(_) => 4,
            Self::Unset | Self::Ambiguous => 0,
        }
    }

    /// All that can differ between lanes.
    pub fn parts(&self) -> Vec<Val> {
        let mut parts = Vec::with_capacity(self.part_count());
        self.map(|val, _| {
            parts.push(val);
            val
        });
        parts
    }

    /// Replaces each of the parts. The function also learns whether that part is a shadow.
    pub fn map(&self, mut replace: impl FnMut(Val, Def) -> Val) -> Self {
        match self {
            Self::Data(cells) => {
                let cell = |cell: &Cell| Cell {
                    low: replace(cell.low, Def::Computed),
                    high: replace(cell.high, Def::Computed),
                    shadow: replace(cell.shadow, Def::Shadow),
                    partial: cell.partial.map(|half| replace(half, Def::Shadow)),
                    home: replace(cell.home, Def::Computed),
                };
                Self::data(cells.iter().map(cell).collect())
            }
            Self::Pointer(pointer) => Self::Pointer(Pointer {
                element: replace(pointer.element, Def::Computed),
                offset: replace(pointer.offset, Def::Computed),
                displacement: replace(pointer.displacement, Def::Computed),
                shadow: replace(pointer.shadow, Def::Shadow),
                ..*pointer
            }),
            Self::Unset | Self::Ambiguous => self.clone(),
        }
    }
}
