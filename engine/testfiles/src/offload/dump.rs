//! The buffers of a pipeline as the suite prints them after a run, for FileCheck to read.

use std::fmt::Write;
use std::sync::Arc;

use trace_format::Judgement;
use trace_format::{BufferId, Scalar, Texel};
use wavedbg_frontend::Result;
use wavedbg_frontend::judge::{Expectation, Memory, UNDEFINED};
use wavedbg_frontend::numbers;
use wavedbg_frontend::text::excerpt;

use super::schema::{Format, Shape};
use crate::filecheck::Checks;

/// One item of the pipeline's `Buffers`.
#[derive(Debug)]
pub struct Entry {
    pub name: String,
    pub format: Format,
    pub texel: Texel,
    pub stride: u32,
    pub shape: Option<Shape>,
    /// The bytes of each buffer of the array, before the run.
    pub initial: Vec<Vec<u8>>,
    /// Empty if nothing binds it.
    pub buffers: Vec<BufferId>,
    pub counters: Vec<BufferId>,
}

#[derive(Debug)]
pub struct Dump {
    pub(super) entries: Vec<Entry>,
    /// Those of each prefix.
    pub(super) checks: Arc<[Checks]>,
}

impl Expectation for Dump {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        judgement.failures.extend(self.failure(memory)?);
        Ok(())
    }
}

impl Dump {
    fn failure(&self, memory: &Memory<'_>) -> Result<Option<String>> {
        let mut text = "Buffers:\n".to_owned();
        for entry in &self.entries {
            entry.print(memory, &mut text).expect("a string takes any text");
        }
        if self.checks.iter().all(Checks::is_empty) {
            return Ok(Some(
                "the output goes to FileCheck, but the file has no check line".to_owned(),
            ));
        }
        let first = self.checks.iter().find_map(|checks| checks.judge(&text).transpose());
        let Some(mismatch) = first.transpose()? else { return Ok(None) };
        let data = text.lines().skip(mismatch.output_line).find(|line| line.contains('['));
        Ok(Some(match data {
            Some(line) => {
                format!("{}; the next data is `{}`", mismatch.message, excerpt(line.trim()))
            }
            None => mismatch.message,
        }))
    }
}

impl Entry {
    fn print(&self, memory: &Memory<'_>, out: &mut String) -> std::fmt::Result {
        writeln!(out, "  - Name: {}\n    Format: {:?}", self.name, self.format)?;
        let count = self.initial.len();
        let numbers = [
            ("Channels", self.texel.channels.into(), 1),
            ("Stride", self.stride as usize, 0),
            ("ArraySize", count, 1),
        ];
        for (key, value, _) in numbers.into_iter().filter(|(_, value, default)| value != default) {
            writeln!(out, "    {key}: {value}")?;
        }
        let counter =
            |&id: &BufferId| Scalar::Uint(32).read(&memory.bytes(id), 0).unwrap_or(0).to_string();
        match &self.counters.iter().map(counter).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => writeln!(out, "    Counter: {only}")?,
            all => writeln!(out, "    Counters: [ {} ]", all.join(", "))?,
        }
        out.push_str(if count == 1 { "    Data:" } else { "    Data:\n" });
        for (index, initial) in self.initial.iter().enumerate() {
            let bytes = self.buffers.get(index).map_or(initial.into(), |&id| memory.bytes(id));
            let scalar = self.texel.scalar;
            let offsets = (0..bytes.len()).step_by(scalar.bytes() as usize);
            let is_undefined = |at| {
                self.buffers
                    .get(index)
                    .is_some_and(|&id| memory.is_undefined(id, at, scalar.bytes() as usize))
            };
            let values: Vec<_> = offsets
                .filter_map(|at| Some((at, scalar.read(&bytes, at)?)))
                .map(
                    |(at, bits)| {
                        if is_undefined(at) { UNDEFINED.to_owned() } else { self.show(bits) }
                    },
                )
                .collect();
            writeln!(out, "{} [ {} ]", if count == 1 { "" } else { "      -" }, values.join(", "))?;
        }
        if let Some(Shape { width, height, depth, .. }) = self.shape {
            writeln!(
                out,
                "    OutputProps:\n      Height: {height}\n      Width: {width}\n      Depth: {depth}"
            )?;
        }
        Ok(())
    }

    fn show(&self, bits: u64) -> String {
        let number = self.texel.scalar.number(bits);
        match self.format {
            Format::Hex8 | Format::Hex16 | Format::Hex32 | Format::Hex64 | Format::Float16 => {
                format!("0x{bits:X}")
            }
            Format::Float32 | Format::Float64 | Format::Depth32 => {
                numbers::general(number.to_f64())
            }
            Format::UInt16
            | Format::UInt32
            | Format::UInt64
            | Format::Int16
            | Format::Int32
            | Format::Int64
            | Format::Bool => number.to_string(),
        }
    }
}
