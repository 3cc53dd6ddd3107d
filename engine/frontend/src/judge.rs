//! Expectations, and how a run's outputs compare with them.

use std::borrow::Cow;
use std::sync::Arc;

use trace_format::{BufferId, Dispatch, Execution, Expected, Judgement, Scalar, Verdict};

use crate::{View, offload, slang_test};

/// The most wrong scalars of one buffer that are kept.
const MAX_WRONG: usize = 4096;

/// Something that must hold after the run.
#[derive(Debug)]
pub enum Expectation {
    Buffer(Comparison),
    /// A Slang test's `out` buffers, as text.
    Listing(slang_test::Listing),
    /// A pipeline's buffers, as text.
    Dump(offload::Dump),
    /// One that fails whatever the outputs are, for this reason.
    Impossible(String),
}

/// What the first bytes of a buffer should be.
#[derive(Debug)]
pub struct Comparison {
    pub buffer: BufferId,
    pub expected: Arc<Vec<u8>>,
    pub view: View,
    pub rule: Rule,
}

/// When two floats count as the same. Integers are always compared exactly.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// By their bits.
    Exact,
    /// By this relative error, or by a default for their type.
    Relative(Option<f64>),
    Offload(offload::FloatRule),
}

/// The buffers as a run left them.
pub struct Memory<'r> {
    pub dispatch: &'r Dispatch,
    pub execution: &'r Execution,
}

impl Memory<'_> {
    pub fn bytes(&self, id: BufferId) -> Cow<'_, [u8]> {
        let output =
            self.execution.outputs.get(id).and_then(|output| output.as_ref()?.contents.as_ref());
        if let Some(bytes) = output {
            return Cow::Borrowed(bytes);
        }
        let buffer = &self.dispatch.buffers[id];
        let mut bytes = buffer.contents.as_deref().cloned().unwrap_or_default();
        bytes.resize(buffer.size as usize, 0);
        Cow::Owned(bytes)
    }

    /// Whether the run left any of `len` bytes undefined, so that their bits mean nothing.
    pub fn is_undefined(&self, id: BufferId, offset: usize, len: usize) -> bool {
        let output = self.execution.outputs.get(id).and_then(Option::as_ref);
        output.is_some_and(|output| output.is_undefined(offset as u32..(offset + len) as u32))
    }

    pub fn name(&self, id: BufferId) -> &str {
        &self.dispatch.buffers[id].name
    }
}

pub fn judge(expectations: &[Expectation], memory: &Memory<'_>) -> Judgement {
    let mut judgement = Judgement::default();
    for expectation in expectations {
        match expectation {
            Expectation::Buffer(comparison) => comparison.judge(memory, &mut judgement),
            Expectation::Listing(listing) => listing.judge(memory, &mut judgement),
            Expectation::Dump(dump) => judgement.failures.extend(dump.failure(memory)),
            Expectation::Impossible(why) => judgement.failures.push(why.clone()),
        }
    }
    judgement.expected.iter_mut().for_each(|expected| expected.wrong.truncate(MAX_WRONG));
    if !expectations.is_empty() {
        judgement.verdict =
            if judgement.failures.is_empty() { Verdict::Pass } else { Verdict::Fail };
    }
    judgement
}

/// ` (and 2 more values differ)`, when more than the one that is named do.
pub fn and_more(wrong: usize) -> String {
    match wrong {
        0 | 1 => String::new(),
        2 => " (and 1 more value differs)".to_owned(),
        _ => format!(" (and {} more values differ)", wrong - 1),
    }
}

impl Comparison {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) {
        let (actual, name) = (memory.bytes(self.buffer), memory.name(self.buffer));
        let expected = &self.expected[..];
        let pair = |offset, scalar: Scalar| {
            Some((scalar.read(&actual, offset)?, scalar.read(expected, offset)?))
        };
        let differs = |&(offset, scalar): &(usize, Scalar)| {
            pair(offset, scalar).is_none_or(|(a, b)| a != b && !self.rule.allows(a, b, scalar))
        };
        let mut wrong = self.view.scalars(expected.len() as u64).filter(differs);
        let first: Vec<_> = if actual.starts_with(expected) {
            Vec::new()
        } else {
            wrong.by_ref().take(MAX_WRONG).collect()
        };
        if let Some(&(offset, scalar)) = first.first() {
            let show = |bytes| {
                scalar
                    .read(bytes, offset)
                    .map_or("missing".into(), |bits| scalar.number(bits).to_string())
            };
            let (mut is, mut should) = (show(&actual), show(expected));
            if memory.is_undefined(self.buffer, offset, scalar.bytes() as usize) {
                is = "undefined".to_owned();
            } else if let Some((a, b)) = pair(offset, scalar).filter(|_| is == should) {
                (is, should) = (format!("{is} ({a:#x})"), format!("{should} ({b:#x})"));
            }
            let (path, more) = (self.view.path_at(offset), and_more(first.len() + wrong.count()));
            judgement.failures.push(format!("{name}{path} is {is}, expected {should}{more}"));
        }
        let mut wrong: Vec<u32> = first.iter().map(|&(offset, _)| offset as u32).collect();
        wrong.sort_unstable();
        judgement.expected.push(Expected {
            buffer: self.buffer,
            contents: self.expected.clone(),
            wrong,
        });
    }
}

impl Rule {
    /// Whether two scalars whose bits differ still count as the same.
    fn allows(self, actual: u64, expected: u64, scalar: Scalar) -> bool {
        let Scalar::Float(width) = scalar else { return false };
        let (a, b) = (scalar.number(actual).to_f64(), scalar.number(expected).to_f64());
        match self {
            Self::Exact => false,
            _ if a == b || a.is_nan() || b.is_nan() => a == b || (a.is_nan() && b.is_nan()),
            Self::Offload(rule) => rule.allows(actual, expected, scalar),
            Self::Relative(given) => {
                // Two whole numbers, well within what the type holds exactly, differ by a real mistake.
                let (default, exact_below) = match width {
                    16 => (2e-3, 2048.0),
                    32 => (1e-5, 16_777_216.0),
                    _ => (1e-12, 9e15),
                };
                let whole = |value: f64| value.fract() == 0.0 && value.abs() < exact_below / 16.0;
                let tolerance = given.unwrap_or(if whole(a) && whole(b) { 0.0 } else { default });
                (a - b).is_finite() && (a - b).abs() <= tolerance * a.abs().max(b.abs())
            }
        }
    }
}
