//! NumPy's `.npy` files, of plain numbers.

use trace_format::Scalar;

use crate::numbers;

/// The numbers of a file, flattened as they are indexed.
pub struct Array<'b> {
    pub scalar: Scalar,
    big_endian: bool,
    pub axes: Vec<usize>,
    /// Whether the first axis changes fastest in the file, as in a transposed array.
    fortran_order: bool,
    data: &'b [u8],
}

impl<'b> Array<'b> {
    /// Little-endian numbers in C order.
    pub fn new(scalar: Scalar, axes: Vec<usize>, data: &'b [u8]) -> Self {
        Self { scalar, big_endian: false, axes, fortran_order: false, data }
    }

    pub fn parse(bytes: &'b [u8]) -> Result<Self, String> {
        let (header, data) = split(bytes).ok_or("it is no .npy file, or its header is cut off")?;
        let header: String = String::from_utf8_lossy(header).replace([' ', '\'', '"'], "");
        let field =
            |name: &str, end| Some(header.split_once(name)?.1.split(end).next()?.to_owned());
        let descr = field("descr:", ',').unwrap_or_default();
        let width = descr.get(2..).and_then(|bytes| bytes.parse::<u8>().ok());
        let scalar = match (descr.get(1..2), width) {
            (Some("i"), Some(bytes @ (1 | 2 | 4 | 8))) => Scalar::Int(bytes * 8),
            (Some("u" | "b"), Some(bytes @ (1 | 2 | 4 | 8))) => Scalar::Uint(bytes * 8),
            (Some("f"), Some(bytes @ (2 | 4 | 8))) => Scalar::Float(bytes * 8),
            _ => {
                return Err(
                    "its type is no plain integer or float; save raw bytes with tofile".into()
                );
            }
        };
        let shape = field("shape:(", ')').ok_or("its header has no shape")?;
        let axes = shape.split(',').filter(|axis| !axis.is_empty()).map(str::parse::<usize>);
        let axes: Vec<usize> =
            axes.collect::<Result<_, _>>().map_err(|_| "its shape is damaged")?;
        let fortran_order = header.contains("fortran_order:True");
        let size =
            axes.iter().fold(scalar.bytes() as usize, |size, &axis| size.saturating_mul(axis));
        if size != data.len() {
            return Err(format!("its shape needs {size} bytes, but it has {}", data.len()));
        }
        Ok(Self { scalar, big_endian: descr.starts_with('>'), axes, fortran_order, data })
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.scalar.bytes() as usize
    }

    pub fn number(&self, index: usize) -> trace_format::Number {
        self.scalar.number(self.bits(index))
    }

    fn bits(&self, index: usize) -> u64 {
        let transposed =
            |(rest, place): (usize, usize), axis: &usize| (rest / axis, place * axis + rest % axis);
        let place = if self.fortran_order {
            self.axes.iter().rev().fold((index, 0), transposed).1
        } else {
            index
        };
        let bits = self.scalar.read(self.data, place * self.scalar.bytes() as usize).unwrap_or(0);
        if self.big_endian { bits.swap_bytes() >> (64 - self.scalar.bits()) } else { bits }
    }

    /// The value at `index`, as the bits of another type.
    pub fn bits_as(&self, index: usize, scalar: Scalar) -> Result<u64, String> {
        let bits = self.bits(index);
        if scalar == self.scalar {
            return Ok(bits);
        }
        let number = self.scalar.number(bits);
        numbers::convert(number, scalar).ok_or_else(|| {
            format!("value {index} is {number}, which does not fit the type {scalar}")
        })
    }
}

/// The start of a file that holds little-endian numbers in C order.
pub fn header(scalar: Scalar, axes: &[u64]) -> Vec<u8> {
    let letter = match scalar {
        Scalar::Int(_) => 'i',
        Scalar::Uint(_) | Scalar::Bool | Scalar::Address(_) | Scalar::Minifloat(_) => 'u',
        Scalar::Float(_) => 'f',
    };
    let shape: String = axes.iter().map(|axis| format!("{axis},")).collect();
    let text = format!(
        "{{'descr': '<{letter}{}', 'fortran_order': False, 'shape': ({shape}), }}",
        scalar.bytes()
    );
    // The format pads the header with blanks, so that the data begins at a multiple of 64.
    let text = format!("{text:width$}\n", width = (text.len() + 11).next_multiple_of(64) - 11);
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let ([major, _], rest) = bytes.strip_prefix(b"\x93NUMPY")?.split_first_chunk()?;
    let length = if *major == 1 { Scalar::Uint(16) } else { Scalar::Uint(32) };
    rest.get(length.bytes() as usize..)?.split_at_checked(length.read(rest, 0)? as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_convert_and_a_cut_file_is_refused() {
        let header = b"{'descr': '>i2', 'fortran_order': False, 'shape': (2, 1), }\n";
        let file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header, &[1, 0, 255, 255]]
            .concat();
        let array = Array::parse(&file).expect("the file is whole");
        assert_eq!(array.bits_as(0, Scalar::Float(32)), Ok(256f32.to_bits().into()));
        assert_eq!(array.bits_as(1, Scalar::Int(32)), Ok(0xffff_ffff));
        assert!(array.bits_as(1, Scalar::Uint(32)).is_err());
        assert!((0..file.len()).all(|end| Array::parse(&file[..end]).is_err()));
    }
}
