//! Types with their memory layouts.
//!
//! A value is always stored as its *flattened scalars*: depth first, in the order of declaration.

use std::fmt;

use crate::{Minifloat, Table, TypeId};

/// The type of one number or truth value. Its bits sit in the low end of a `u64`, the rest zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// Zero or one; four bytes in memory.
    Bool,
    /// A signed integer of 8, 16, 32 or 64 bits.
    Int(u8),
    /// An unsigned integer of 8, 16, 32 or 64 bits.
    Uint(u8),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u8),
    /// bfloat16, or a float of 8 bits.
    Minifloat(Minifloat),
    /// A device address of 64 bits, with the position of what it points to in
    /// [`crate::Maps::pointees`].
    Address(u16),
}

impl Scalar {
    /// The width in bits.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 32,
            Self::Int(bits) | Self::Uint(bits) | Self::Float(bits) => bits.into(),
            Self::Minifloat(kind) => kind.bits(),
            Self::Address(_) => 64,
        }
    }

    /// Whether it is a float of any kind.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Minifloat(_))
    }

    /// The size in memory.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// The bits of the little-endian scalar at `offset`, if it lies within `memory`.
    pub fn read(self, memory: &[u8], offset: usize) -> Option<u64> {
        let bytes = memory.get(offset..offset.checked_add(self.bytes() as usize)?)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// What the bits mean.
    pub fn number(self, bits: u64) -> Number {
        match self {
            Self::Bool => Number::Bool(bits != 0),
            Self::Int(width) => Number::Int((bits << (64 - width)) as i64 >> (64 - width)),
            Self::Uint(_) | Self::Address(_) => Number::Uint(bits),
            Self::Minifloat(kind) => Number::Float(kind.decode(bits as u32)),
            Self::Float(16) => Number::Float(half::f16::from_bits(bits as u16).to_f32()),
            Self::Float(32) => Number::Float(f32::from_bits(bits as u32)),
            Self::Float(_) => Number::Double(f64::from_bits(bits)),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(32) => f.write_str("int"),
            Self::Uint(32) => f.write_str("uint"),
            Self::Int(bits) => write!(f, "int{bits}_t"),
            Self::Uint(bits) => write!(f, "uint{bits}_t"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Minifloat(kind) => f.write_str(kind.name()),
            Self::Address(_) => f.write_str("pointer"),
        }
    }
}

/// A decoded scalar. It prints in the shortest form that reads back to the same value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A truth value.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A `half` or a `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Uint(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Uint(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
            Self::Double(value) => fmt::Debug::fmt(value, f),
        }
    }
}

/// A type. It refers only to types with lower ids. Offsets and strides are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One scalar.
    Scalar(Scalar),
    /// A vector, a matrix or an array.
    Sequence {
        /// Which of the three it is.
        shape: Shape,
        /// The type of `value[i]`.
        element: TypeId,
        /// The number of elements; none for an array that fills the rest of its buffer.
        len: Option<u32>,
        /// The distance between two elements.
        stride: u32,
    },
    /// A struct.
    Struct {
        /// The name in the source, or empty.
        name: String,
        /// The members, as declared.
        members: Vec<Member>,
    },
    /// A pointer that is no address, an image or another handle: it has no scalars and no size.
    Opaque,
}

/// The kinds of [`Type::Sequence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Scalars that can be swizzled.
    Vector,
    /// Vectors, in the order in which the source indexes them.
    Matrix,
    /// Elements of any type.
    Array,
    /// The rows of a cooperative matrix, each an array of scalars.
    Cooperative,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The name in the source, or the member's position.
    pub name: String,
    /// Its type.
    pub ty: TypeId,
    /// Bytes from the start of the struct.
    pub offset: u32,
}

/// One of the flattened scalars of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// Its type.
    pub scalar: Scalar,
    /// Bytes from the start of the value.
    pub offset: u32,
}

/// All the types of a module.
pub type Types = Table<TypeId, Type>;

impl Types {
    /// The number of flattened scalars. An array without a length counts as empty.
    pub fn scalar_count(&self, ty: TypeId) -> u64 {
        match &self[ty] {
            Type::Scalar(_) => 1,
            Type::Sequence { element, len, .. } => {
                self.scalar_count(*element).saturating_mul(len.unwrap_or(0).into())
            }
            Type::Struct { members, .. } => members
                .iter()
                .fold(0, |sum, member| sum.saturating_add(self.scalar_count(member.ty))),
            Type::Opaque => 0,
        }
    }

    /// The bytes from the start of a value to the end of its last scalar.
    pub fn size(&self, ty: TypeId) -> u64 {
        match &self[ty] {
            Type::Scalar(scalar) => scalar.bytes().into(),
            Type::Sequence { len: None | Some(0), .. } | Type::Opaque => 0,
            Type::Sequence { element, len: Some(len), stride, .. } => {
                (u64::from(len - 1) * u64::from(*stride)).saturating_add(self.size(*element))
            }
            Type::Struct { members, .. } => {
                let end =
                    |member: &Member| self.size(member.ty).saturating_add(member.offset.into());
                members.iter().map(end).max().unwrap_or(0)
            }
        }
    }

    /// The bytes of its scalars alone, without any padding.
    pub fn packed_size(&self, ty: TypeId) -> u64 {
        match &self[ty] {
            Type::Scalar(scalar) => scalar.bytes().into(),
            Type::Sequence { element, len, .. } => {
                self.packed_size(*element).saturating_mul(len.unwrap_or(0).into())
            }
            Type::Struct { members, .. } => members
                .iter()
                .map(|member| self.packed_size(member.ty))
                .fold(0, u64::saturating_add),
            Type::Opaque => 0,
        }
    }

    /// The flattened scalars. Look at [`Self::scalar_count`] first if the type may be huge.
    pub fn leaves(&self, ty: TypeId) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, ty: TypeId, offset: u32, leaves: &mut Vec<Leaf>) {
        match &self[ty] {
            Type::Scalar(scalar) => leaves.push(Leaf { scalar: *scalar, offset }),
            Type::Sequence { element, len, stride, .. } if self.scalar_count(*element) > 0 => {
                for index in 0..len.unwrap_or(0) {
                    let offset = offset.saturating_add(index.saturating_mul(*stride));
                    self.collect_leaves(*element, offset, leaves);
                }
            }
            Type::Struct { members, .. } => {
                for member in members {
                    self.collect_leaves(member.ty, offset.saturating_add(member.offset), leaves);
                }
            }
            Type::Sequence { .. } | Type::Opaque => {}
        }
    }

    /// The type as HLSL spells it: `uint`, `float3x4`, `Light[8]`.
    pub fn name(&self, ty: TypeId) -> String {
        match &self[ty] {
            Type::Scalar(scalar) => scalar.to_string(),
            Type::Sequence { shape, element, len, .. } => {
                let len = len.map(|len| len.to_string()).unwrap_or_default();
                let inner = self.name(*element);
                match (shape, &self[*element]) {
                    (Shape::Matrix, Type::Sequence { element, len: Some(width), .. }) => {
                        format!("{}{len}x{width}", self.name(*element))
                    }
                    (Shape::Cooperative, Type::Sequence { element, len: Some(width), .. }) => {
                        format!("coopmat<{}, {len}x{width}>", self.name(*element))
                    }
                    (Shape::Vector, _) => format!("{inner}{len}"),
                    (Shape::Matrix | Shape::Array | Shape::Cooperative, _) => {
                        let (base, rest) = inner.split_at(inner.find('[').unwrap_or(inner.len()));
                        format!("{base}[{len}]{rest}")
                    }
                }
            }
            Type::Struct { name, .. } if name.is_empty() => "struct".to_owned(),
            Type::Struct { name, .. } => name.clone(),
            Type::Opaque => "handle".to_owned(),
        }
    }

    /// How the source reaches the scalar that covers byte `offset`, such as `[3].position.x`.
    pub fn path_at(&self, ty: TypeId, offset: u64) -> Option<(String, Scalar)> {
        let (step, inner, offset) = match &self[ty] {
            Type::Scalar(scalar) => {
                return (offset < scalar.bytes().into()).then(|| (String::new(), *scalar));
            }
            Type::Sequence { shape, element, len, stride } => {
                let stride = u64::from(*stride).max(1);
                // The vectors of a transposed matrix interleave, so division does not find them.
                let index = match shape {
                    Shape::Matrix => (0..=(offset / stride).min(3))
                        .find(|index| self.path_at(*element, offset - index * stride).is_some())?,
                    Shape::Vector | Shape::Array | Shape::Cooperative => offset / stride,
                };
                if len.is_some_and(|len| index >= len.into()) {
                    return None;
                }
                let step = match (shape, ["x", "y", "z", "w"].get(index as usize)) {
                    (Shape::Vector, Some(letter)) => format!(".{letter}"),
                    _ => format!("[{index}]"),
                };
                (step, *element, offset - index * stride)
            }
            Type::Struct { members, .. } => {
                let before = members.iter().filter(|member| u64::from(member.offset) <= offset);
                let member = before.max_by_key(|member| member.offset)?;
                (format!(".{}", member.name), member.ty, offset - u64::from(member.offset))
            }
            Type::Opaque => return None,
        };
        self.path_at(inner, offset).map(|(rest, scalar)| (step + &rest, scalar))
    }
}
