//! A test's `out` buffers as Slang's runner lists them, and the judging of that text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{BufferId, Expected, Judgement, Scalar};
use wavedbg_frontend::Result;
use wavedbg_frontend::judge::{Expectation, Memory, UNDEFINED, and_more};
use wavedbg_frontend::numbers;
use wavedbg_frontend::text::{MAX_SOURCE_BYTES, excerpt, read_text};

use super::ComputeTest;
use crate::filecheck::Checks;

/// The most bytes of a test's `out` buffers.
const MAX_LISTED_BYTES: u64 = 16 << 20;

/// What the listing is held against.
#[derive(Debug)]
pub enum Wanted {
    /// The text of an expected file.
    Text(String),
    Checks(Checks),
}

impl Wanted {
    /// What the test expects, if anything. `text` is that of the test at `path`.
    pub fn of(test: &ComputeTest, path: &Path, text: &str, file: &str) -> Result<Option<Self>> {
        if let Some(prefix) = test.directive.option("filecheck-buffer") {
            return Ok(Some(Self::Checks(Checks::parse(text, prefix, file)?)));
        }
        let found = Self::file(test, path).map(|path| read_text(&path, MAX_SOURCE_BYTES));
        Ok(found.transpose()?.filter(|text| !text.trim().is_empty()).map(Self::Text))
    }

    /// The test's expected file, if it has one.
    pub fn file(test: &ComputeTest, path: &Path) -> Option<PathBuf> {
        let numbered = format!("{}.expected.txt", test.directive.index);
        let endings =
            [&numbered, "expected.txt"].into_iter().skip(usize::from(test.directive.index == 0));
        endings.map(|ending| path.with_added_extension(ending)).find(|path| path.is_file())
    }
}

#[derive(Debug)]
pub struct Listing {
    /// Each with its scalar, if it is listed by type.
    pub buffers: Vec<(BufferId, Option<Scalar>)>,
    pub wanted: Wanted,
}

/// A line of the listing: a value, or the header of a buffer.
struct Line {
    buffer: BufferId,
    /// None for a header.
    offset: Option<usize>,
    /// None for a word in hex.
    scalar: Option<Scalar>,
    text: String,
}

impl Expectation for Listing {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        let bytes: u64 = self.buffers.iter().map(|&(id, _)| memory.dispatch.buffers[id].size).sum();
        if bytes > MAX_LISTED_BYTES {
            let limit = MAX_LISTED_BYTES >> 20;
            judgement
                .failures
                .push(format!("the `out` buffers have over {limit} MiB, too much to list"));
            return Ok(());
        }
        let lines = self.lines(memory);
        let expected = |buffer, contents, wrong: &[&Line]| {
            let own = wrong.iter().filter(|line| line.buffer == buffer);
            Expected {
                buffer,
                contents: Arc::new(contents),
                wrong: own.filter_map(|line| Some(line.offset? as u32)).collect(),
            }
        };
        match &self.wanted {
            Wanted::Checks(checks) if checks.is_empty() => {
                judgement
                    .failures
                    .push("the directive names a check prefix that no line has".to_owned());
            }
            Wanted::Checks(checks) => {
                let text: String = lines.iter().flat_map(|line| [&line.text, "\n"]).collect();
                let Some(mismatch) = checks.judge(&text)? else { return Ok(()) };
                let line =
                    lines.iter().skip(mismatch.output_line).find(|line| line.offset.is_some());
                judgement.failures.push(match line {
                    Some(line) => format!("{}: {}", line.describe(memory), mismatch.message),
                    None => format!("{} in the {} lines of output", mismatch.message, lines.len()),
                });
                judgement
                    .expected
                    .extend(line.map(|line| expected(line.buffer, Vec::new(), &[line])));
            }
            Wanted::Text(text) => {
                let wanted: Vec<&str> = text.trim_end().lines().map(str::trim).collect();
                let pairs = || lines.iter().zip(wanted.iter().copied());
                let (wrong, should): (Vec<&Line>, Vec<&str>) =
                    pairs().filter(|(line, wanted)| !line.agrees(wanted)).unzip();
                if let (Some(line), Some(should)) = (wrong.first(), should.first()) {
                    let (is, more) = (line.describe(memory), and_more(wrong.len()));
                    judgement.failures.push(format!("{is}, expected {}{more}", excerpt(should)));
                } else if wanted.len() > lines.len() {
                    judgement.failures.push(format!(
                        "the output has {} lines, expected {}",
                        lines.len(),
                        wanted.len()
                    ));
                }
                for &(buffer, _) in &self.buffers {
                    let own =
                        pairs().filter(|(line, _)| line.buffer == buffer && line.offset.is_some());
                    let contents =
                        own.map_while(|(line, wanted)| line.bytes_of(wanted)).flatten().collect();
                    judgement.expected.push(expected(buffer, contents, &wrong));
                }
            }
        }
        Ok(())
    }
}

impl Listing {
    fn lines(&self, memory: &Memory<'_>) -> Vec<Line> {
        let mut lines = Vec::new();
        for &(buffer, typed) in &self.buffers {
            let header = typed.map(|scalar| match scalar {
                Scalar::Int(32) | Scalar::Uint(32) => format!("type: {scalar}32_t"),
                _ => format!("type: {scalar}"),
            });
            lines.extend(header.map(|text| Line { buffer, offset: None, scalar: None, text }));
            let (bytes, scalar) =
                (memory.bytes(buffer), typed.filter(|&scalar| scalar != Scalar::Bool));
            let word = scalar.unwrap_or(Scalar::Uint(32));
            for offset in (0..bytes.len()).step_by(word.bytes() as usize) {
                let Some(bits) = word.read(&bytes, offset) else { break };
                let text = match scalar {
                    _ if memory.is_undefined(buffer, offset, word.bytes() as usize) => {
                        UNDEFINED.to_owned()
                    }
                    None => format!("{bits:X}"),
                    Some(Scalar::Float(_)) => numbers::fixed(word.number(bits).to_f64()),
                    Some(_) => word.number(bits).to_string(),
                };
                lines.push(Line { buffer, offset: Some(offset), scalar, text });
            }
        }
        lines
    }
}

impl Line {
    /// Floats are compared as printed, which is what lets 1e-8 match 0.
    fn agrees(&self, wanted: &str) -> bool {
        let Some(Scalar::Float(_)) = self.scalar else {
            return self.text == wanted && wanted != UNDEFINED;
        };
        let (Some(a), Some(b)) = (leading_float(&self.text), leading_float(wanted)) else {
            return false;
        };
        a == b || (a != 0.0 && b != 0.0 && (a - b).abs() < 1e-4 * (a.abs() + b.abs()))
    }

    fn bytes_of(&self, wanted: &str) -> Option<Vec<u8>> {
        let bits = match self.scalar {
            Some(scalar) => numbers::parse(wanted, scalar).ok()?,
            None => u64::from_str_radix(wanted, 16).ok()?,
        };
        Some(bits.to_le_bytes()[..self.width()].to_vec())
    }

    fn width(&self) -> usize {
        self.scalar.map_or(4, |scalar| scalar.bytes() as usize)
    }

    fn describe(&self, memory: &Memory<'_>) -> String {
        let (name, text) = (memory.name(self.buffer), &self.text);
        match (self.offset, self.scalar) {
            (Some(offset), _) if memory.is_undefined(self.buffer, offset, self.width()) => {
                format!("{name}[{}] is undefined", offset / self.width())
            }
            (Some(offset), Some(_)) => format!("{name}[{}] is {text}", offset / self.width()),
            (Some(offset), None) => format!("{name}[{}] is {text} in hex", offset / 4),
            (None, _) => format!("{name} starts with `{text}`"),
        }
    }
}

/// The longest start that is a number, as C's `atof` takes it.
fn leading_float(text: &str) -> Option<f64> {
    (1..=text.len().min(400)).rev().find_map(|end| text.get(..end)?.parse().ok())
}
