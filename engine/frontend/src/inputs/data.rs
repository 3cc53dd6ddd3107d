//! The `SPEC` of `--buffer` and `--expect`: lists, generators and files, typed by the shader.

use std::path::Path;

use trace_format::{MAX_BUFFER_BYTES, Scalar};
use wavedbg_files::Kind;

use super::sheet::Sheet;
use super::{check_memory, npy, too_large};
use crate::error::{FrontendError, Result};
use crate::text::{excerpt, read_bytes, read_text};
use crate::{View, numbers};

const FORMS: &str = "1,2,3 or zeros:N, fill:N:V, iota:N, random:N[:SEED], @FILE";

/// How a file holds a buffer's values, as its ending says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFormat {
    Text { separator: char },
    Npy,
    Raw,
}

impl DataFormat {
    pub fn of(path: &Path) -> std::result::Result<Self, String> {
        Ok(match &*wavedbg_files::ending(path) {
            "txt" => Self::Text { separator: ' ' },
            "csv" => Self::Text { separator: ',' },
            "tsv" => Self::Text { separator: '\t' },
            "npy" => Self::Npy,
            ending @ ("png" | "exr") => {
                return Err(format!(
                    ".{ending} is a format for images, not for a buffer; use .npy, .csv, .tsv, .txt or .bin"
                ));
            }
            _ => Self::Raw,
        })
    }
}

/// The contents of a buffer.
pub struct Data {
    pub size: u64,
    /// Its first bytes; the rest are zero.
    pub contents: Vec<u8>,
    /// The bytes that the values cover, which is less than `size` for the start of a fixed block.
    pub covered: u64,
    /// Its shape, if it is an image.
    pub image: Option<trace_format::Image>,
}

/// Reads a `SPEC`. `place` names the option in errors.
pub fn read(spec: &str, view: &View, place: &str) -> Result<Data> {
    let filler = Filler { view, place };
    if let Some(path) = spec.strip_prefix('@') {
        return filler.file(Path::new(path));
    }
    let parts: Vec<&str> = spec.trim().split(':').collect();
    let number = |text: &str| {
        let value = numbers::integer(text).and_then(|value| u64::try_from(value).ok());
        value.ok_or_else(|| filler.wrong(format!("`{}` is not a count", excerpt(text))))
    };
    let (head, element) = view.counts();
    let scalars =
        |count| Ok::<_, FrontendError>(number(count)?.saturating_mul(element).saturating_add(head));
    match parts[..] {
        _ if spec.contains(['\n', '#']) => filler.sheet(spec, ' '),
        [_] => filler.list(spec),
        ["zeros", count] => filler.sized(scalars(count)?),
        ["fill", count, value] => {
            let mut last = None;
            filler.fill(scalars(count)?, |_, scalar| match last {
                Some((known, bits)) if known == scalar => Ok(bits),
                _ => Ok(last.insert((scalar, numbers::parse(value, scalar)?)).1),
            })
        }
        ["iota", count] => filler.fill(scalars(count)?, |index, scalar| match scalar {
            _ if scalar.is_float() => Ok(numbers::narrow(index as f64, scalar)),
            _ => Ok(numbers::wrap(index as u64, scalar)),
        }),
        ["random", count] | ["random", count, _] => {
            let seed = parts.get(2).map_or(Ok(0), |seed| number(seed))?;
            filler.fill(scalars(count)?, |index, scalar| Ok(random(seed, index as u64, scalar)))
        }
        _ => Err(filler.wrong(format!("`{}` is none of {FORMS}", excerpt(spec)))),
    }
}

/// SplitMix64. An integer takes its whole range, and a float lies in [0, 1).
pub fn random(seed: u64, index: u64, scalar: Scalar) -> u64 {
    let mut bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^= bits >> 31;
    let precision = match scalar {
        Scalar::Float(16) => 11,
        Scalar::Float(32) => 24,
        Scalar::Float(_) => 53,
        Scalar::Minifloat(kind) => kind.fraction_bits() + 1,
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) | Scalar::Address(_) => {
            return numbers::wrap(bits, scalar);
        }
    };
    numbers::narrow((bits >> (64 - precision)) as f64 / (1u64 << precision) as f64, scalar)
}

struct Filler<'a> {
    view: &'a View,
    place: &'a str,
}

impl Filler<'_> {
    fn wrong(&self, problem: impl ToString) -> FrontendError {
        FrontendError::input(self.place, problem)
    }

    /// Zeros, in a buffer of the size that `count` scalars make.
    fn sized(&self, count: u64) -> Result<Data> {
        let (head, element) = self.view.counts();
        let name = self.view.element_name();
        let elements = count.saturating_sub(head).div_ceil(element);
        let size = self.view.size(self.view.fixed_len().unwrap_or(elements));
        if size > MAX_BUFFER_BYTES {
            return Err(too_large(self.place));
        }
        let covered = match self.view.fixed_len() {
            _ if count == 0 => return Err(self.wrong("it has no values")),
            Some(len) if elements > len => {
                return Err(self.wrong(format!(
                    "it has {count} values, but {name} holds {}",
                    head + len * element
                )));
            }
            Some(_) => {
                let ends = self.view.scalars(size).take(count as usize);
                ends.map(|(offset, scalar)| offset as u64 + u64::from(scalar.bytes()))
                    .max()
                    .unwrap_or(0)
            }
            None if count != head + elements * element => {
                let after =
                    if head > 0 { format!(" after its first {head}") } else { String::new() };
                return Err(self.wrong(format!(
                    "{count} values make no whole number of elements: {name} takes {element} each{after}"
                )));
            }
            None => size,
        };
        Ok(Data { size, contents: Vec::new(), covered, image: None })
    }

    /// `count` scalars, each with the bits that `value` gives for its index and type.
    fn fill(
        &self,
        count: u64,
        mut value: impl FnMut(usize, Scalar) -> std::result::Result<u64, String>,
    ) -> Result<Data> {
        let mut data = self.sized(count)?;
        check_memory(self.place, data.covered)?;
        data.contents = vec![0; data.covered as usize];
        // Iterators and ranges are slow here: the build shares their code with crates that it does not optimize.
        let (bytes, gapless) = (data.contents.as_mut_slice(), self.view.gapless_scalar());
        let (mut places, mut index, mut end) = (self.view.scalars(data.covered), 0, 0);
        while index < count as usize {
            let place = match gapless {
                Some(scalar) if end + scalar.bytes() as usize > bytes.len() => None,
                Some(scalar) => Some((end, scalar)),
                None => places.next(),
            };
            let Some((mut at, scalar)) = place else { break };
            let mut bits = value(index, scalar).map_err(|problem| self.wrong(problem))?;
            (index, end) = (index + 1, at + scalar.bytes() as usize);
            while at < end {
                (bytes[at], bits, at) = (bits as u8, bits >> 8, at + 1);
            }
        }
        Ok(data)
    }

    fn file(&self, path: &Path) -> Result<Data> {
        let place = format!("{}: {}", self.place, path.display());
        let filler = Filler { place: &place, ..*self };
        match DataFormat::of(path).map_err(|problem| filler.wrong(problem))? {
            DataFormat::Text { separator } => {
                filler.sheet(&read_text(path, MAX_BUFFER_BYTES)?, separator)
            }
            DataFormat::Npy => {
                let bytes = read_bytes(path, MAX_BUFFER_BYTES)?;
                let array = npy::Array::parse(&bytes).map_err(|problem| filler.wrong(problem))?;
                filler.check_shape(&array.axes)?;
                filler.fill(array.len() as u64, |index, scalar| array.bits_as(index, scalar))
            }
            DataFormat::Raw => {
                let bytes = read_bytes(path, MAX_BUFFER_BYTES)?;
                match Kind::of(path, &bytes) {
                    Kind::Bytes => filler.raw(bytes),
                    kind => Err(filler.wrong(format!(
                        "it is {kind}, but its ending stands for raw bytes; numbers are read from .txt, .csv, .tsv and .npy files, and the bytes of a .raw file are taken whatever they are"
                    ))),
                }
            }
        }
    }

    /// Refuses an array whose rows would be torn apart to fill the elements.
    fn check_shape(&self, axes: &[usize]) -> Result<()> {
        let (columns, name) = (self.view.columns(), self.view.element_name());
        let long: Vec<usize> = axes.iter().copied().filter(|&axis| axis > 1).collect();
        let [_, .., last] = long[..] else { return Ok(()) };
        // A row may hold several elements, and a matrix or a struct may take several rows.
        if last.is_multiple_of(columns)
            || (columns > 4 && columns.is_multiple_of(last))
            || long.ends_with(&[2, 2]) && long.len() > 2 && columns == 4
        {
            return Ok(());
        }
        let shape: Vec<String> = axes.iter().map(usize::to_string).collect();
        Err(self.wrong(format!(
            "its shape is {}, so a row has {last} values, but {name} takes {columns}; give rows of {columns}, or flatten it to one row or column",
            shape.join("x")
        )))
    }

    /// A text file of numbers, whose ending suggests `separator`.
    fn sheet(&self, text: &str, separator: char) -> Result<Data> {
        let sheet =
            Sheet::read(text, separator, self.view).map_err(|problem| self.wrong(problem))?;
        sheet.shape().map_or(Ok(()), |shape| self.check_shape(&shape))?;
        let mut cells = sheet.cells();
        self.fill(sheet.cells().count() as u64, |_, scalar| {
            let (line, cell) = cells.next().unwrap_or_default();
            sheet.notation.parse(cell, scalar).map_err(|problem| format!("line {line}: {problem}"))
        })
    }

    /// A list on the command line.
    fn list(&self, text: &str) -> Result<Data> {
        // Where `;` parts the values, a comma must not split a number in two.
        let separator = if text.contains(';') { ';' } else { ',' };
        let text = text.trim().trim_end_matches(separator);
        if !text.is_empty() && text.split(separator).any(|cell| cell.trim().is_empty()) {
            return Err(self.wrong("a value is missing between two separators"));
        }
        let values = || text.split(separator).flat_map(str::split_whitespace);
        let mut rest = values();
        self.fill(values().count() as u64, |_, scalar| {
            numbers::parse(rest.next().unwrap_or_default().trim_matches('"'), scalar)
        })
    }

    fn raw(&self, contents: Vec<u8>) -> Result<Data> {
        let (length, start) = (contents.len() as u64, self.view.size(0));
        let (stride, name) = (self.view.size(1) - start, self.view.element_name());
        let size = match self.view.fixed_len() {
            _ if length == 0 => return Err(self.wrong("it is empty")),
            // A block is padded to 16 bytes at most.
            Some(len) if length > self.view.size(len).next_multiple_of(16) => {
                return Err(self.wrong(format!(
                    "it has {length} bytes, but {name} takes {}",
                    self.view.size(len)
                )));
            }
            Some(len) => self.view.size(len).max(length),
            None if length < start || (length - start) % stride != 0 => {
                return Err(self.wrong(format!(
                    "{length} bytes make no whole number of elements: {name} takes {stride} each"
                )));
            }
            None => length,
        };
        Ok(Data { size, contents, covered: length, image: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(spec: &str, view: &View) -> std::result::Result<Vec<u8>, String> {
        read(spec, view, "in").map(|data| data.contents).map_err(|error| error.to_string())
    }

    #[test]
    fn lists_and_generators_run_over_the_scalars() {
        let pairs = View::packed(Scalar::Uint(8), 2);
        assert_eq!(check("1, 2 3,4,", &pairs), Ok(vec![1, 2, 3, 4]));
        assert_eq!(check("\"1\";2 # one\n\n3;4", &pairs), Ok(vec![1, 2, 3, 4]));
        assert_eq!(check("iota:2", &pairs), Ok(vec![0, 1, 2, 3]));
        assert_eq!(check("fill:1:7", &pairs), Ok(vec![7, 7]));
        // SplitMix64 starts 0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4 from seed 0.
        assert_eq!(check("random:1", &pairs), Ok(vec![0xaf, 0xf4]));
    }

    #[test]
    fn data_that_does_not_fit_says_why() {
        let pairs = View::packed(Scalar::Float(32), 2);
        for (spec, why) in [
            ("1,2,3", "no whole number of elements"),
            ("1,,2,3", "a value is missing"),
            ("1,5;2,5", "`1,5` is not a number"),
            ("#DIV/0!,2\n3,4", "`#DIV/0!` is not a number"),
            ("1,2,#N/A,4", "`#N/A` is not a number"),
            ("iota:99999999999999", "at most 2 GiB"),
            ("ones:4", "is none of"),
        ] {
            assert!(check(spec, &pairs).is_err_and(|error| error.contains(why)), "{spec}");
        }
    }
}
