//! NumPy's `.npy` files, of plain numbers in C order.

use trace_format::Scalar;

use crate::numbers;

/// The numbers of a file, flattened.
pub struct Array<'b> {
    scalar: Scalar,
    big_endian: bool,
    data: &'b [u8],
}

impl<'b> Array<'b> {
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
        if header.contains("fortran_order:True")
            && axes.iter().filter(|&&axis| axis > 1).count() > 1
        {
            return Err("it is in Fortran order; save numpy.ascontiguousarray of it".into());
        }
        let size =
            axes.iter().fold(scalar.bytes() as usize, |size, &axis| size.saturating_mul(axis));
        if size != data.len() {
            return Err(format!("its shape needs {size} bytes, but it has {}", data.len()));
        }
        Ok(Self { scalar, big_endian: descr.starts_with('>'), data })
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.scalar.bytes() as usize
    }

    /// The value at `index`, as the bits of another type.
    pub fn bits_as(&self, index: usize, scalar: Scalar) -> Result<u64, String> {
        let bits = self.scalar.read(self.data, index * self.scalar.bytes() as usize).unwrap_or(0);
        let bits =
            if self.big_endian { bits.swap_bytes() >> (64 - self.scalar.bits()) } else { bits };
        if scalar == self.scalar {
            return Ok(bits);
        }
        let number = self.scalar.number(bits);
        numbers::convert(number, scalar).ok_or_else(|| {
            format!("value {index} is {number}, which does not fit the type {scalar}")
        })
    }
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
