//! The instructions of GLSL.std.450 that pack a vector into one scalar, and unpack it.

use spirv::GlslStd450Op as Glsl;
use trace_format::Scalar;
use wavedbg_spirv::Id;

use super::floats::Float;
use super::value::{Bits, Cell};
use super::{Lowered, Lowering};

const FLOAT: Scalar = Scalar::Float(32);

impl Lowering<'_> {
    /// None for any other instruction.
    pub(super) fn packing(&mut self, op: Glsl, operand: Id) -> Option<Lowered<Vec<Cell>>> {
        let (packs, field) = match op {
            Glsl::PackSnorm4x8 => (true, Scalar::Int(8)),
            Glsl::PackUnorm4x8 => (true, Scalar::Uint(8)),
            Glsl::PackSnorm2x16 => (true, Scalar::Int(16)),
            Glsl::PackUnorm2x16 => (true, Scalar::Uint(16)),
            Glsl::PackHalf2x16 => (true, Scalar::Float(16)),
            Glsl::UnpackSnorm4x8 => (false, Scalar::Int(8)),
            Glsl::UnpackUnorm4x8 => (false, Scalar::Uint(8)),
            Glsl::UnpackSnorm2x16 => (false, Scalar::Int(16)),
            Glsl::UnpackUnorm2x16 => (false, Scalar::Uint(16)),
            Glsl::UnpackHalf2x16 => (false, Scalar::Float(16)),
            Glsl::PackDouble2x32 => {
                return Some(self.cells(operand).map(|c| self.regroup(&c, 32, 64)));
            }
            Glsl::UnpackDouble2x32 => {
                return Some(self.cells(operand).map(|c| self.regroup(&c, 64, 32)));
            }
            _ => return None,
        };
        Some(self.cells(operand).map(|cells| {
            if packs {
                let encode = |cell: &Cell| Cell::new(self.encode(field, cell.bits()), cell.shadow);
                let fields: Vec<Cell> = cells.iter().map(encode).collect();
                self.regroup(&fields, field.bits(), 32)
            } else {
                let fields = self.regroup(&cells, 32, field.bits());
                fields
                    .iter()
                    .map(|cell| Cell::new(self.decode(field, cell.bits()), cell.shadow))
                    .collect()
            }
        }))
    }

    fn encode(&mut self, field: Scalar, mut value: Bits) -> Bits {
        if let Some([low, high, scale]) = self.normalized(field) {
            let clamped = self.clamp_float(32, value, low, high);
            let scaled = self.float(Float::Mul, 32, &[clamped, scale]);
            value = self.float(Float::RoundEven, 32, &[scaled]);
        }
        self.convert(value, FLOAT, field)
    }

    fn decode(&mut self, field: Scalar, bits: Bits) -> Bits {
        let Some([low, high, scale]) = self.normalized(field) else {
            return self.convert_float(bits, field, FLOAT);
        };
        let value = self.convert(bits, field, FLOAT);
        let scaled = self.float(Float::Div, 32, &[value, scale]);
        self.clamp_float(32, scaled, low, high)
    }

    /// The least and the most that a normalized field stands for, and the integer that stands for 1.
    fn normalized(&mut self, field: Scalar) -> Option<[Bits; 3]> {
        let (low, digits) = match field {
            Scalar::Int(width) => (-1.0, width - 1),
            Scalar::Uint(width) => (0.0, width),
            _ => return None,
        };
        Some([low, 1.0, f64::from((1 << digits) - 1)].map(|value| self.float_constant(32, value)))
    }
}
