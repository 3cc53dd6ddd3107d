//! A script's `EXPECT` commands.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use trace_format::{BufferId, Expected, Judgement, Scalar};
use wavedbg_frontend::Result;
use wavedbg_frontend::judge::{Expectation, Memory, UNDEFINED, and_more};

use super::buffers::Buffer;
use super::script::{Declared, Held};
use super::words::Words;

/// What Amber allows where a script gives no tolerance: a share of a float, and an amount for a channel
/// of a colour.
const FLOAT_ERROR: f64 = 1e-8;
const COLOR_ERROR: f64 = 0.002;

#[derive(Clone, Debug)]
pub struct Expect {
    line: usize,
    actual: Operand,
    rule: Rule,
    /// One for each channel of a colour, or else one for all. Each has whether it is in percent.
    tolerances: Vec<(f64, bool)>,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub index: usize,
    buffer: Buffer,
    pub held: Held,
    /// Its id in the dispatch, if it holds what a run has left.
    pub id: Option<BufferId>,
}

#[derive(Clone, Debug)]
enum Rule {
    /// The scalars from a byte on, and the ways in which each may compare with its value.
    Values { start: usize, passes: &'static [Ordering], values: Vec<u64> },
    /// X, Y, width and height.
    Color { area: [u32; 4], channels: Vec<f64> },
    /// With `is_rms`, only the root of the mean square of the differences counts.
    Buffer { other: Box<Operand>, is_rms: bool },
}

/// A scalar that fails: its offset, and what is expected there.
type Wrong = (usize, String);

impl Operand {
    fn read(words: &mut Words<'_>, declared: &Declared) -> Result<Self> {
        let index = declared.buffer(words)?;
        Ok(Self { index, buffer: declared.buffers[index].clone(), held: None, id: None })
    }

    fn bytes<'m>(&self, memory: &'m Memory<'_>) -> Cow<'m, [u8]> {
        self.id.map(|id| memory.bytes(id)).unwrap_or_else(|| {
            let mut bytes = self.held.as_deref().cloned().unwrap_or_default();
            bytes.resize(self.buffer.size as usize, 0);
            bytes.into()
        })
    }

    fn is_undefined(&self, memory: &Memory<'_>, offset: usize, len: usize) -> bool {
        self.id.is_some_and(|id| memory.is_undefined(id, offset, len))
    }
}

impl Expect {
    pub fn read(words: &mut Words<'_>, declared: &Declared) -> Result<Self> {
        use Ordering::{Equal, Greater, Less};
        let (line, actual) = (words.line, Operand::read(words, declared)?);
        let mut tolerances = Vec::new();
        let rule = match words.word()? {
            word @ ("EQ_BUFFER" | "RMSE_BUFFER") => Rule::Buffer {
                other: Box::new(Operand::read(words, declared)?),
                is_rms: word == "RMSE_BUFFER",
            },
            "IDX" => match (
                words.number::<u32>()?,
                words.peek().is_some_and(|it| it.parse::<u32>().is_ok()),
            ) {
                (x, true) => {
                    let area = [x, words.number()?, words.number_of("SIZE")?, words.number()?];
                    let count = words.choice(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
                    let channels = (0..count).map(|_| words.number().map(|code: f64| code / 255.0));
                    Rule::Color { area, channels: channels.collect::<Result<_>>()? }
                }
                (start, false) => {
                    tolerances = read_tolerances(words)?;
                    let passes = words.choice::<&[Ordering]>(&[
                        ("EQ", &[Equal]),
                        ("NE", &[Less, Greater]),
                        ("LT", &[Less]),
                        ("LE", &[Less, Equal]),
                        ("GT", &[Greater]),
                        ("GE", &[Greater, Equal]),
                    ])?;
                    let mut values = Vec::new();
                    while let Some(word) =
                        if values.is_empty() { Some(words.word()?) } else { words.next() }
                    {
                        values.push(actual.buffer.element.bits(word, words)?);
                    }
                    Rule::Values { start: start as usize, passes, values }
                }
            },
            "EQ_HISTOGRAM_EMD_BUFFER" => return Err(words.unsupported("comparisons of histograms")),
            word => return Err(words.unknown(word)),
        };
        tolerances.extend(read_tolerances(words)?);
        Ok(Self { line, actual, rule, tolerances })
    }

    pub fn operands(&mut self) -> impl Iterator<Item = &mut Operand> {
        let other =
            if let Rule::Buffer { other, .. } = &mut self.rule { Some(&mut **other) } else { None };
        [&mut self.actual].into_iter().chain(other)
    }

    fn allows(&self, at: usize, [is, wanted]: [f64; 2], usual: f64) -> bool {
        let own = self.tolerances.get(if self.tolerances.len() == 4 { at } else { 0 });
        let limit = own.map_or(
            usual,
            |&(it, is_percent)| if is_percent { it / 100.0 * wanted.abs() } else { it },
        );
        is == wanted || (is - wanted).abs() <= limit || (is.is_nan() && wanted.is_nan())
    }

    /// The scalars that fail, after `expected` has got what should be there; or why nothing can hold.
    fn wrong(
        &self,
        memory: &Memory<'_>,
        bytes: &[u8],
        expected: &mut [u8],
    ) -> std::result::Result<Vec<Wrong>, String> {
        let (buffer, element) = (&self.actual.buffer, &self.actual.buffer.element);
        let (scalar, width) = (element.scalar, element.scalar.bytes() as usize);
        let is_defined = |offset| !self.actual.is_undefined(memory, offset, width);
        let too_short = || format!("`{}` ends before what is expected of it", buffer.name);
        let mut wrong = Vec::new();
        match &self.rule {
            Rule::Values { start, passes, values } => {
                for (at, &bits) in values.iter().enumerate() {
                    let offset = start + element.offset(at);
                    let own = scalar.read(bytes, offset).ok_or_else(too_short)?;
                    let numbers = [own, bits].map(|it| scalar.number(it).to_f64());
                    let is_equality =
                        passes.contains(&Ordering::Less) == passes.contains(&Ordering::Greater);
                    let order = match scalar {
                        Scalar::Float(_) if is_equality => {
                            let is_equal = self.allows(
                                0,
                                numbers,
                                FLOAT_ERROR * numbers[1].abs().min(f64::MAX),
                            );
                            Some(if is_equal { Ordering::Equal } else { Ordering::Less })
                        }
                        Scalar::Float(_) => numbers[0].partial_cmp(&numbers[1]),
                        _ if !self.tolerances.is_empty() && self.allows(0, numbers, 0.0) => {
                            Some(Ordering::Equal)
                        }
                        _ => Some(numbers[0].total_cmp(&numbers[1]).then(own.cmp(&bits))),
                    };
                    expected[offset..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
                    if !order.is_some_and(|order| passes.contains(&order)) || !is_defined(offset) {
                        let how = match passes {
                            [Ordering::Equal] => "",
                            [Ordering::Less] => "below ",
                            [Ordering::Greater] => "above ",
                            [Ordering::Less, Ordering::Equal] => "at most ",
                            [Ordering::Greater, _] => "at least ",
                            _ => "other than ",
                        };
                        wrong.push((offset, format!("{how}{}", scalar.number(bits))));
                    }
                }
            }
            Rule::Buffer { other, is_rms } => {
                let theirs = other.bytes(memory);
                if theirs.len() != bytes.len() {
                    return Err(format!(
                        "`{}` has {} bytes, but `{}` has {}",
                        buffer.name,
                        bytes.len(),
                        other.buffer.name,
                        theirs.len()
                    ));
                }
                expected.copy_from_slice(&theirs);
                let (count, mut squares) =
                    (bytes.len() / element.stride * element.offsets.len(), 0.0);
                for offset in (0..count).map(|at| element.offset(at)) {
                    let [own, wanted] =
                        [bytes, &theirs].map(|it| scalar.read(it, offset).unwrap_or(0));
                    squares +=
                        (scalar.number(own).to_f64() - scalar.number(wanted).to_f64()).powi(2);
                    if other.is_undefined(memory, offset, width) {
                        wrong.push((
                            offset,
                            format!("what `{}` has, which is {UNDEFINED}", other.buffer.name),
                        ));
                    } else if (own != wanted && !is_rms) || !is_defined(offset) {
                        wrong.push((
                            offset,
                            format!("{}, as in `{}`", scalar.number(wanted), other.buffer.name),
                        ));
                    }
                }
                let error = (squares / count.max(1) as f64).sqrt();
                if *is_rms && !self.allows(0, [error, 0.0], 0.0) {
                    return Err(format!(
                        "`{}` differs from `{}` by {error} in the root mean square",
                        buffer.name, other.buffer.name
                    ));
                }
            }
            Rule::Color { area: [x, y, across, down], channels } => {
                let image =
                    buffer.image().ok_or_else(|| format!("`{}` is no image", buffer.name))?;
                let layout = image.format.layout().ok_or_else(too_short)?;
                if x.saturating_add(*across) > image.size[0]
                    || y.saturating_add(*down) > image.size[1]
                {
                    return Err(too_short());
                }
                for texel in (*y..y + down).flat_map(|row| {
                    (*x..x + across)
                        .map(move |it| row as usize * image.size[0] as usize + it as usize)
                }) {
                    let start = texel * layout.bytes as usize;
                    let own = wavedbg_texels::read_texel(
                        layout,
                        bytes.get(start..).ok_or_else(too_short)?,
                        [0; 2],
                    );
                    for (at, &wanted) in
                        channels.iter().enumerate().filter(|(at, _)| layout.channels[*at].is_some())
                    {
                        let (is, offset) = (
                            layout.scalar().number(own[at]).to_f64(),
                            start + layout.channel_byte(at) as usize,
                        );
                        if !self.allows(at, [is, wanted], COLOR_ERROR)
                            || self.actual.is_undefined(memory, offset, 1)
                        {
                            wrong.push((offset, format!("{} of 255", (wanted * 255.0).round())));
                        }
                    }
                }
            }
        }
        Ok(wrong)
    }
}

fn read_tolerances(words: &mut Words<'_>) -> Result<Vec<(f64, bool)>> {
    let (mut all, is_there) = (Vec::new(), words.has("TOLERANCE"));
    while let Some(word) = words.peek().filter(|_| is_there)
        && let Ok(number) = word.trim_end_matches('%').parse()
    {
        words.next();
        all.push((number, word.ends_with('%') || words.has("%")));
    }
    Ok(all)
}

impl Expectation for Expect {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        let (bytes, Operand { buffer, id, .. }) = (self.actual.bytes(memory), &self.actual);
        let mut expected = bytes.to_vec();
        let failure = match self.wrong(memory, &bytes, &mut expected) {
            Err(why) => why,
            Ok(wrong) => {
                let Some((offset, wanted)) = wrong.first() else { return Ok(()) };
                let (scalar, view) = (
                    buffer.element.scalar,
                    buffer.image().map_or(buffer.element.view(), wavedbg_frontend::View::of_image),
                );
                let is = match scalar.read(&bytes, *offset) {
                    Some(bits) if !self.actual.is_undefined(memory, *offset, 1) => {
                        scalar.number(bits).to_string()
                    }
                    _ => UNDEFINED.to_owned(),
                };
                let contents =
                    if let Rule::Color { .. } = self.rule { Vec::new() } else { expected };
                let offsets = wrong.iter().map(|(offset, _)| *offset as u32).collect();
                judgement.expected.extend(id.map(|buffer| Expected {
                    buffer,
                    contents: Arc::new(contents),
                    wrong: offsets,
                }));
                format!(
                    "{}{} is {is}, expected {wanted}{}",
                    buffer.name,
                    view.path_at(*offset),
                    and_more(wrong.len())
                )
            }
        };
        judgement.failures.push(format!("line {}: {failure}", self.line));
        Ok(())
    }
}
