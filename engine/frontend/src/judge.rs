//! Expectations, and how a run's outputs compare with them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::Debug;
use std::sync::Arc;

use trace_format::{BufferId, Dispatch, Execution, Expected, Judgement, Scalar, Table, Verdict};

use crate::error::{FrontendError, Result};
use crate::inputs::{Data, check_memory};
use crate::{Tolerance, View};

/// The most wrong scalars that a trace has room to mark.
const MAX_MARKED: usize = 1 << 24;
/// How an undefined value is written in text.
pub const UNDEFINED: &str = "undefined";

/// What an undefined output is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// It meets no expectation.
    Wrong,
    /// The bits that the emulator happened to leave, since the user has allowed its finding.
    Bits,
}

/// Something that must hold after the run.
pub trait Expectation: Debug + Send + Sync {
    /// Adds a sentence for each way in which it fails, and marks the wrong values.
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()>;
}

pub type Expectations = Vec<Box<dyn Expectation>>;

/// An expectation that fails whatever the outputs are, for this reason.
#[derive(Debug)]
pub struct Impossible(pub String);

impl Expectation for Impossible {
    fn judge(&self, _: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        judgement.failures.push(self.0.clone());
        Ok(())
    }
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
#[derive(Clone, Debug)]
pub enum Rule {
    /// By their bits.
    Exact,
    Within(Tolerance),
    Other(Arc<dyn Closeness>),
}

/// A test format's own tolerance.
pub trait Closeness: Debug + Send + Sync {
    /// Whether the bits of two floats, which are neither equal nor NaN, are close enough.
    fn allows(&self, actual: u64, expected: u64, scalar: Scalar) -> bool;
}

/// The buffers as a run left them.
pub struct Memory<'r> {
    pub dispatch: &'r Dispatch,
    pub execution: &'r Execution,
    pub views: &'r Table<BufferId, View>,
    pub undefined: Undefined,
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
        let undefined = output.map_or(&self.dispatch.buffers[id].undefined, |it| &it.undefined);
        self.undefined == Undefined::Wrong
            && trace_format::overlaps(undefined, offset as u32..(offset + len) as u32)
    }

    pub fn name(&self, id: BufferId) -> &str {
        &self.dispatch.buffers[id].name
    }
}

/// The smallest usual magnitude of the floats that go into a dispatch.
pub(crate) fn input_magnitude(dispatch: &Dispatch, views: &Table<BufferId, View>) -> Option<f64> {
    let inputs = dispatch.buffers.iter();
    inputs.filter_map(|(id, it)| views[id].usual_magnitude(it.contents.as_ref()?)).reduce(f64::min)
}

pub(crate) fn judge(expectations: &Expectations, memory: &Memory<'_>) -> Result<Judgement> {
    let mut judgement = Judgement::default();
    expectations.iter().try_for_each(|expectation| expectation.judge(memory, &mut judgement))?;
    merge_marks(&mut judgement);
    if !expectations.is_empty() {
        judgement.verdict =
            if judgement.failures.is_empty() { Verdict::Pass } else { Verdict::Fail };
    }
    Ok(judgement)
}

/// Leaves one entry for each buffer, with all its wrong scalars as far as there is room.
fn merge_marks(judgement: &mut Judgement) {
    let mut merged = Vec::<Expected>::new();
    for mut next in std::mem::take(&mut judgement.expected) {
        let Some(known) = merged.iter_mut().find(|known| known.buffer == next.buffer) else {
            merged.push(next);
            continue;
        };
        if known.wrong.is_empty() && !next.wrong.is_empty() {
            known.contents = next.contents;
        }
        known.wrong.append(&mut next.wrong);
    }
    let mut room = MAX_MARKED;
    for expected in &mut merged {
        expected.wrong.sort_unstable();
        expected.wrong.dedup();
        expected.wrong.truncate(room);
        room -= expected.wrong.len();
    }
    if let (0, Some(last)) = (room, judgement.failures.last_mut()) {
        *last += &format!("; the debugger marks only the first {MAX_MARKED} wrong values");
    }
    judgement.expected = merged;
}

/// ` (and 2 more values differ)`, when more than the one that is named do.
pub fn and_more(wrong: usize) -> String {
    match wrong {
        0 | 1 => String::new(),
        2 => " (and 1 more value differs)".to_owned(),
        _ => format!(" (and {} more values differ)", wrong - 1),
    }
}

impl Expectation for Comparison {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        let (actual, name) = (memory.bytes(self.buffer), memory.name(self.buffer));
        let expected = &self.expected[..];
        let pair = |offset, scalar: Scalar| {
            Some((scalar.read(&actual, offset)?, scalar.read(expected, offset)?))
        };
        let magnitudes = OnceCell::new();
        let magnitude = |index: usize| {
            let all = magnitudes.get_or_init(|| self.magnitudes(memory));
            all[self.view.member_of(index)]
        };
        let is_undefined = |offset, width| memory.is_undefined(self.buffer, offset, width);
        let differs = |&(index, (offset, scalar)): &(usize, (usize, Scalar))| {
            is_undefined(offset, scalar.bytes() as usize)
                || pair(offset, scalar).is_none_or(|(a, b)| {
                    a != b && !self.rule.allows(a, b, scalar, || magnitude(index))
                })
        };
        let is_equal = actual.starts_with(expected) && !is_undefined(0, expected.len());
        let scalars = self.view.scalars(if is_equal { 0 } else { expected.len() as u64 });
        let mut rest = scalars.enumerate().filter(differs).map(|(_, place)| place).peekable();
        let first = rest.peek().copied();
        let wrong: Vec<u32> =
            rest.by_ref().take(MAX_MARKED).map(|(offset, _)| offset as u32).collect();
        if let Some((offset, scalar)) = first {
            let show = |bytes| {
                scalar
                    .read(bytes, offset)
                    .map_or("missing".into(), |bits| scalar.number(bits).to_string())
            };
            let (mut is, mut should) = (show(&actual), show(expected));
            if memory.is_undefined(self.buffer, offset, scalar.bytes() as usize) {
                is = UNDEFINED.to_owned();
            } else if let Some((a, b)) = pair(offset, scalar).filter(|_| is == should) {
                (is, should) = (format!("{is} ({a:#x})"), format!("{should} ({b:#x})"));
            }
            let (path, more) = (self.view.path_at(offset), and_more(wrong.len() + rest.count()));
            judgement.failures.push(format!("{name}{path} is {is}, expected {should}{more}"));
        }
        judgement.expected.push(Expected {
            buffer: self.buffer,
            contents: self.expected.clone(),
            wrong,
        });
        Ok(())
    }
}

impl Comparison {
    /// Expects `data` at the start of a buffer that holds `held` bytes.
    pub(crate) fn new(
        place: &str,
        (buffer, held): (BufferId, u64),
        view: View,
        Data { mut contents, covered, .. }: Data,
        tolerance: Tolerance,
    ) -> Result<Self> {
        if covered > held {
            let [given, held] = [covered, held].map(|size| view.scalar_count(size));
            let problem = format!("it has {given} values, but the buffer holds {held}");
            return Err(FrontendError::input(place, problem));
        }
        check_memory(place, covered.saturating_sub(contents.len() as u64))?;
        contents.resize(covered as usize, 0);
        Ok(Self { buffer, expected: Arc::new(contents), view, rule: Rule::Within(tolerance) })
    }

    /// For each member of the view, the usual magnitude of what is expected of it. One that should
    /// be zero throughout takes the smallest of the others, or else that of the inputs.
    fn magnitudes(&self, memory: &Memory<'_>) -> Vec<f64> {
        let own = self.view.member_magnitudes(&self.expected);
        let smallest = own.iter().flatten().copied().reduce(f64::min);
        let fallback =
            smallest.or_else(|| input_magnitude(memory.dispatch, memory.views)).unwrap_or(0.0);
        own.into_iter().map(|magnitude| magnitude.unwrap_or(fallback)).collect()
    }
}

impl Rule {
    /// Whether two scalars whose bits differ still count as the same.
    pub(crate) fn allows(
        &self,
        actual: u64,
        expected: u64,
        scalar: Scalar,
        magnitude: impl Fn() -> f64,
    ) -> bool {
        if !scalar.is_float() {
            return false;
        }
        let (a, b) = (scalar.number(actual).to_f64(), scalar.number(expected).to_f64());
        match self {
            Self::Exact => false,
            _ if a == b || a.is_nan() || b.is_nan() => a == b || (a.is_nan() && b.is_nan()),
            Self::Other(rule) => rule.allows(actual, expected, scalar),
            Self::Within(tolerance) => tolerance.allows([a, b], scalar, magnitude()),
        }
    }
}
