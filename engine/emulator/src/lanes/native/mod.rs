//! Machine code for *runs*: stretches of arithmetic and loads, whose values then stay in the CPU's
//! registers. It exists for AVX2 and AVX-512.
//!
//! A run is compiled once it promises to run often, for the inputs that have been uniform so far.
//! It changes nothing but its outputs, which share no register with its inputs. So its code handles
//! only the usual case, and leaves any other to the interpreter, which begins the run again.

mod allot;
mod arithmetic;
mod doubles;
mod emit;
mod frame;
mod loads;
mod micro;
mod pages;
mod stages;
#[cfg(test)]
mod tests;
mod translate;
mod x86;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

use super::{AluStep, Bytes, CHUNK, Isa, Registers};
use crate::alu::Alu;
use crate::ir::{Def, Val};
use crate::mask::Mask;
use crate::program::{Action, Output, Run, Step};
pub use arithmetic::has_native_form;
use frame::Frame;
pub use frame::MAX_SOURCES;
use pages::{Entry, Pages};
use translate::Case;

/// Tests and debug builds compile each run at once, and hold its first results to the interpreter's.
const IS_TESTED: bool = cfg!(any(test, debug_assertions));
const TESTED_CALLS: u64 = 32;

/// The float operations on a chunk from which one look at the CPU's status costs less than flushing.
const HOPEFUL_WORK: u32 = 24;

/// The chunks of steps that take longer to interpret than it takes to make memory executable.
const URGENT_WORK: u32 = 8000;

const SHADOWED: u64 = 4;
const MARKED: u64 = 8;

/// How to tell the undefined values of an allocation, by the shift of its granule.
#[derive(Clone, Copy)]
pub enum Holes<'a> {
    None,
    /// They hold [`super::MARK`].
    Marked(u32),
    Shadowed(u32, Bytes<'a>),
}

/// What the code of a run answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Outcome {
    Done,
    /// An index or a load is out of bounds.
    Outside,
    /// A value is undefined.
    Undefined,
    /// An input that was uniform so far is not.
    Varies,
    /// Some instruction has met a subnormal float since the last such answer.
    Subnormal,
}

impl Outcome {
    const ALL: [Self; 5] =
        [Self::Done, Self::Outside, Self::Undefined, Self::Varies, Self::Subnormal];
}

/// The code of one program, for one CPU thread.
#[derive(Debug, Default)]
pub struct Native {
    /// For each run.
    versions: Vec<Vec<Version>>,
    frame: Frame,
    pages: Pages,
}

/// What the code of a run depends on, and may differ between calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Circumstances {
    /// Four bits for each source: the shift of its granule, with [`SHADOWED`] or [`MARKED`]; or else 0.
    granules: u64,
    /// Whether the checks want to know of loads that are out of bounds, and whether of all.
    wanted: [bool; 2],
}

/// A run, in some circumstances. The fields are those of a [`Case`].
#[derive(Debug)]
struct Version {
    circumstances: Circumstances,
    varies: Vec<bool>,
    hopes: bool,
    takes_undefined: bool,
    takes_outside: bool,
    /// How many more calls it must promise, while it has no code.
    wait: u64,
    entry: Option<Entry>,
    /// One more than the highest register that it names.
    registers: usize,
    calls: u64,
    /// How often it gave each answer.
    answers: [u64; Outcome::ALL.len()],
}

/// One call of a run, which is being given the memory that it loads from.
pub struct Sources<'a> {
    native: &'a mut Native,
    count: usize,
    granules: u64,
    borrow: PhantomData<Bytes<'a>>,
}

/// A run in its program.
#[derive(Clone, Copy)]
pub struct Callee<'a> {
    pub number: usize,
    pub run: &'a Run,
    /// From its first on.
    pub steps: &'a [Step],
    pub fixed: &'a [Def],
    /// How many calls are expected for each one that is made now.
    pub outlook: u64,
}

/// Why a run must be interpreted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Miss {
    /// It has met an undefined value, for which it has no code.
    Undefined,
    Other,
}

/// A run whose outputs are written.
#[derive(Clone, Copy)]
pub struct Called {
    /// Whether the offsets of its loads are among them, and whether those may be out of bounds.
    pub shows_offsets: bool,
    pub may_be_outside: bool,
    /// Whether to compare them with the interpreter's.
    pub is_on_trial: bool,
}

impl Native {
    #[inline(always)]
    pub fn sources(&mut self) -> Sources<'_> {
        self.frame.prepare();
        Sources { native: self, count: 0, granules: 0, borrow: PhantomData }
    }

    /// Notes which inputs vary, and compiles the run if its time has come. The first call shows too
    /// little of that, since it is the first turn of any loop.
    #[inline(never)]
    fn warm(
        &mut self,
        isa: Isa,
        callee: Callee<'_>,
        circumstances: Circumstances,
        registers: &Registers,
    ) -> Option<(usize, Entry)> {
        let Callee { number, run, steps, fixed, outlook } = callee;
        if self.versions.len() <= number {
            self.versions.resize_with(number + 1, Vec::new);
        }
        let (versions, chunks) = (&mut self.versions[number], registers.chunks.count_ones());
        let at =
            versions.iter().position(|it| it.circumstances == circumstances).unwrap_or_else(|| {
                versions.push(Version::new(callee, circumstances, chunks, isa));
                versions.len() - 1
            });
        let version = &mut versions[at];
        version.note_inputs(run, registers);
        (version.wait, version.calls) = (version.wait.saturating_sub(outlook), version.calls + 1);
        if version.wait > 0 || version.calls == 1 {
            return None;
        }
        let Version { ref varies, hopes, takes_undefined, takes_outside, .. } = *version;
        let (granules, shows_offsets) = (circumstances.granules, version.shows_offsets());
        let case = Case {
            run,
            steps,
            fixed,
            varies,
            granules,
            hopes,
            takes_undefined,
            takes_outside,
            shows_offsets,
        };
        version.entry = compile(isa, case, chunks, &mut self.frame, &mut self.pages);
        version.wait = if version.entry.is_some() { patience(run, chunks) } else { u64::MAX };
        // The code of short runs is made executable together, at their next call.
        Some((at, version.entry?)).filter(|_| run.len as u32 * (6 + chunks) >= URGENT_WORK)
    }
}

impl Version {
    fn new(
        Callee { run, steps, .. }: Callee<'_>,
        circumstances: Circumstances,
        chunks: u32,
        isa: Isa,
    ) -> Self {
        let is_float = |(_, step): &(usize, &Step)| {
            let Action::Alu(AluStep { op: Some(op), .. }) = step.action else { return false };
            matches!(op, Alu::FAdd | Alu::FSub | Alu::FMul | Alu::Fma)
        };
        let work = run.members(steps).filter(is_float).count() as u32 * chunks;
        let is_shadowed = |source: usize| circumstances.granules >> (4 * source) & SHADOWED != 0;
        let named = run.inputs.iter().chain(run.outputs.iter().map(|output| &output.register));
        Self {
            circumstances,
            takes_undefined: run.tracks && (0..MAX_SOURCES).any(is_shadowed),
            takes_outside: false,
            varies: vec![false; run.inputs.len()],
            hopes: work >= if IS_TESTED { 2 } else { HOPEFUL_WORK } && notes_subnormals(isa),
            wait: patience(run, chunks),
            entry: None,
            registers: named.map(|register| register.index() + 1).max().unwrap_or(0),
            calls: 0,
            answers: Default::default(),
        }
    }

    #[inline(always)]
    fn shows_offsets(&self) -> bool {
        self.circumstances.wanted[usize::from(!self.takes_outside)]
    }

    fn note_inputs(&mut self, run: &Run, registers: &Registers) {
        for (varies, &input) in self.varies.iter_mut().zip(&run.inputs) {
            *varies |= registers.uniform(input).is_none();
        }
    }

    /// Drops the code if it fails too often in a way that other code would not.
    #[cold]
    fn learn(
        &mut self,
        Callee { run, outlook, .. }: Callee<'_>,
        outcome: Outcome,
        registers: &Registers,
    ) {
        self.note_inputs(run, registers);
        self.answers[outcome as usize] += 1;
        let answers = self.answers[outcome as usize];
        let is_usual = IS_TESTED || (answers > 1 + self.calls / 8 && answers * outlook > self.wait);
        let is_mended = match outcome {
            Outcome::Varies => true,
            Outcome::Outside if is_usual => !std::mem::replace(&mut self.takes_outside, true),
            Outcome::Undefined if is_usual && run.tracks => {
                !std::mem::replace(&mut self.takes_undefined, true)
            }
            Outcome::Subnormal if is_usual => std::mem::take(&mut self.hopes),
            Outcome::Done | Outcome::Outside | Outcome::Undefined | Outcome::Subnormal => false,
        };
        self.entry.take_if(|_| is_mended);
    }
}

/// The calls of a run at which interpreting costs about what compiling does. To begin a
/// step costs as much as six of its chunks.
fn patience(run: &Run, chunks: u32) -> u64 {
    if IS_TESTED { 0 } else { (24 + 2048 / run.len as u64) * 24 / u64::from(6 + chunks) }
}

fn compile(
    isa: Isa,
    case: Case<'_>,
    chunks: u32,
    frame: &mut Frame,
    pages: &mut Pages,
) -> Option<Entry> {
    let micros = translate::translate(case, isa.vector_bits()? == 512)?;
    pages.add(&emit::emit(case, &micros, frame, chunks)?)
}

impl<'a> Sources<'a> {
    /// Adds the run's next source: a range of an allocation's bytes.
    #[inline(always)]
    pub fn add(&mut self, bytes: Bytes<'a>, view: Range<usize>, holes: Holes<'a>) {
        assert!(self.count < MAX_SOURCES);
        let mut set = |entry, bytes: Bytes<'_>, view: Range<usize>| {
            let ((start, len), (_, room)) =
                (bytes.part(&view).raw(), bytes.part(&(view.start..usize::MAX)).raw());
            // No larger offset is taken for one that is inside.
            self.native.frame.set_source(entry, start, len.min(1 << 31), room.min(1 << 31));
        };
        set(2 * self.count, bytes, view.clone());
        let granule = match holes {
            Holes::None => 0,
            Holes::Marked(shift) => MARKED | u64::from(shift.min(2)),
            Holes::Shadowed(shift, shadows) => {
                // The offset of a shadow must fit in a word too.
                let end =
                    if view.end >> shift < 1 << 29 { view.end.div_ceil(1 << shift) } else { 0 };
                set(2 * self.count + 1, shadows, 4 * (view.start >> shift)..4 * end);
                SHADOWED | u64::from(shift.min(2))
            }
        };
        self.granules |= granule << (4 * self.count);
        self.count += 1;
    }

    /// Computes the outputs of a run for the active lanes. `wanted` says whether the checks want to know of
    /// loads that are out of bounds, and whether of all.
    #[inline(always)]
    pub fn call(
        self,
        isa: Isa,
        callee: Callee<'_>,
        wanted: [bool; 2],
        registers: &mut Registers,
        mask: &Mask,
    ) -> Result<Called, Miss> {
        let Self { native, count, granules, .. } = self;
        assert!(count == callee.run.sources.len());
        let circumstances = Circumstances { granules, wanted };
        let find = |native: &Native| {
            let mut versions = native.versions.get(callee.number)?.iter().enumerate();
            let (at, version) = versions.find(|(_, it)| it.circumstances == circumstances)?;
            Some((at, version.entry?))
        };
        let found = find(native).or_else(|| native.warm(isa, callee, circumstances, registers));
        let (at, entry) = found.ok_or(Miss::Other)?;
        let version = &mut native.versions[callee.number][at];
        assert!(version.registers <= registers.slots.len());
        version.calls += 1;
        for _ in 0..2 {
            // SAFETY: the code was made for this frame and for this CPU. The frame holds each source
            // of the run, whose bytes are still borrowed, and the file has each register that it names.
            let outcome = unsafe { native.pages.enter(entry, &mut native.frame, registers, mask) };
            if outcome == Outcome::Done {
                return Ok(Called {
                    shows_offsets: version.shows_offsets(),
                    may_be_outside: version.takes_outside,
                    is_on_trial: IS_TESTED && version.calls <= TESTED_CALLS,
                });
            }
            version.learn(callee, outcome, registers);
            match outcome {
                // The first time, it may have been other code that met it.
                Outcome::Subnormal => {}
                Outcome::Undefined => return Err(Miss::Undefined),
                Outcome::Done | Outcome::Outside | Outcome::Varies => break,
            }
        }
        Err(Miss::Other)
    }
}

/// Whether the CPU notes subnormal operands, which one that is emulated might not.
fn notes_subnormals(isa: Isa) -> bool {
    static NOTES: OnceLock<bool> = OnceLock::new();
    let notes = |op: Alu| {
        let steps = [Step::new(Action::Alu(AluStep::new(isa, op, Val(1), &[Val(0); 3])))];
        let outputs = vec![Output { at: 0, register: Val(1), is_used: true }];
        let run = Run { len: 1, inputs: vec![Val(0)], outputs, ..Run::default() };
        let case = Case { hopes: true, ..Case::new(&run, &steps, &[true]) };
        let (mut native, mut registers) = (Native::default(), Registers::new(2, CHUNK));
        let Some(entry) = compile(isa, case, 1, &mut native.frame, &mut native.pages) else {
            return false;
        };
        let [_, normal, subnormal] = [0, 1f32.to_bits(), 1].map(|bits| {
            registers.set_uniform(Val(0), bits);
            // SAFETY: the code was made for this frame and this CPU, and names these two registers.
            unsafe { native.pages.enter(entry, &mut native.frame, &mut registers, &Mask::of([0])) }
        });
        (normal, subnormal) == (Outcome::Done, Outcome::Subnormal)
    };
    *NOTES.get_or_init(|| [Alu::FAdd, Alu::FSub, Alu::FMul, Alu::Fma].into_iter().all(notes))
}
