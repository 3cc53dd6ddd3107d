//! The `SPEC` of `--buffer` and `--expect`: lists, generators and files, typed by the shader.

use std::path::Path;

use trace_format::{MAX_BUFFER_BYTES, Scalar};

use super::{npy, too_large};
use crate::error::{FrontendError, Result};
use crate::scan::pattern;
use crate::text::{excerpt, read_bytes, read_text};
use crate::{View, numbers};

const FORMS: &str = "1,2,3 or zeros:N, fill:N:V, iota:N, random:N[:SEED], @FILE";

/// The contents of a buffer.
pub struct Data {
    pub size: u64,
    /// Its first bytes; the rest are zero.
    pub contents: Vec<u8>,
    /// The bytes that the values cover, which is less than `size` for the start of a fixed block.
    pub covered: u64,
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
        [_] => filler.text(spec),
        ["zeros", count] => filler.sized(scalars(count)?),
        ["fill", count, value] => {
            let mut last = None;
            filler.fill(scalars(count)?, |_, scalar| match last {
                Some((known, bits)) if known == scalar => Ok(bits),
                _ => Ok(last.insert((scalar, numbers::parse(value, scalar)?)).1),
            })
        }
        ["iota", count] => filler.fill(scalars(count)?, |index, scalar| match scalar {
            Scalar::Float(_) => Ok(numbers::narrow(index as f64, scalar)),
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
fn random(seed: u64, index: u64, scalar: Scalar) -> u64 {
    let mut bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^= bits >> 31;
    let precision = match scalar {
        Scalar::Float(16) => 11,
        Scalar::Float(32) => 24,
        Scalar::Float(_) => 53,
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => return numbers::wrap(bits, scalar),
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
        Ok(Data { size, contents: Vec::new(), covered })
    }

    /// `count` scalars, each with the bits that `value` gives for its index and type.
    fn fill(
        &self,
        count: u64,
        mut value: impl FnMut(usize, Scalar) -> std::result::Result<u64, String>,
    ) -> Result<Data> {
        let mut data = self.sized(count)?;
        data.contents = vec![0; data.covered as usize];
        for (index, (offset, scalar)) in
            self.view.scalars(data.covered).take(count as usize).enumerate()
        {
            let bits = value(index, scalar).map_err(|problem| self.wrong(problem))?;
            let width = scalar.bytes() as usize;
            data.contents[offset..offset + width].copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        Ok(data)
    }

    fn file(&self, path: &Path) -> Result<Data> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let place = format!("{}: {}", self.place, path.display());
        let filler = Filler { place: &place, ..*self };
        match &*ending {
            "txt" | "csv" | "tsv" => filler.text(&read_text(path, MAX_BUFFER_BYTES)?),
            "npy" => {
                let bytes = read_bytes(path, MAX_BUFFER_BYTES)?;
                let array = npy::Array::parse(&bytes).map_err(|problem| filler.wrong(problem))?;
                filler.fill(array.len() as u64, |index, scalar| array.bits_as(index, scalar))
            }
            _ => filler.raw(read_bytes(path, MAX_BUFFER_BYTES)?),
        }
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
        Ok(Data { size, contents, covered: length })
    }

    fn text(&self, text: &str) -> Result<Data> {
        // Where `;` parts the cells, a comma is a decimal mark, and must not split a number in two.
        let separator =
            if value_lines(text, ';').any(|(_, line)| line.contains(';')) { ';' } else { ',' };
        let values = || {
            value_lines(text, separator).flat_map(move |(number, line)| {
                split_line(line, separator).map(move |cell| (number, cell))
            })
        };
        let mut rest = values();
        self.fill(values().count() as u64, |_, scalar| {
            let (line, cell) = rest.next().unwrap_or_default();
            let at = |problem| {
                if text.contains('\n') { format!("line {line}: {problem}") } else { problem }
            };
            match cell {
                "" => Err(at("a value is missing between two separators".to_owned())),
                _ => numbers::parse(cell, scalar).map_err(at),
            }
        })
    }
}

/// The lines that hold values, with their numbers, less comments and a final separator.
fn value_lines(text: &str, separator: char) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.split(['\n', '\r'])).map(move |(number, line)| {
        // What a spreadsheet writes for a failed cell is no comment: it would hide the rest of the row.
        let is_failed_cell = |rest| pattern!(r"^#(N/A|[A-Z/0]+[!?])").is_match(rest);
        let comment = line.find('#').filter(|&at| !is_failed_cell(&line[at..]));
        let line = &line[..comment.unwrap_or(line.len())];
        (number, line.trim_end_matches(|c: char| c == separator || c.is_whitespace()).trim_start())
    });
    lines.filter(|(_, line)| !line.is_empty())
}

/// The cells of a line. Blanks part them too, and what is in quotes stays whole.
fn split_line(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest.filter(|text| !text.is_empty())?;
        let (cell, tail) = match text.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
            Some((cell, tail)) => (cell.trim(), tail),
            None => text.split_at(text.find([separator, ' ', '\t']).unwrap_or(text.len())),
        };
        let tail = tail.trim_start();
        rest = Some(tail.strip_prefix(separator).unwrap_or(tail).trim_start());
        Some(cell)
    })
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
            ("\"1,5\",2", "`1,5` is not a number"),
            ("#DIV/0!,2\n3,4", "`#DIV/0!` is not a number"),
            ("1,2,#N/A,4", "`#N/A` is not a number"),
            ("iota:99999999999999", "at most 2 GiB"),
            ("ones:4", "is none of"),
        ] {
            assert!(check(spec, &pairs).is_err_and(|error| error.contains(why)), "{spec}");
        }
    }
}
