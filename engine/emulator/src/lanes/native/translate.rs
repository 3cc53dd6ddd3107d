//! From the steps of a run to micro-operations. At first they are for the case in which nothing goes
//! wrong: each index is within its array, and each value is defined. Only a run that often finds
//! otherwise gets code for that too.

use rustc_hash::FxHashMap;
use trace_format::OUT_OF_BOUNDS;

use super::arithmetic::Forms;
use super::frame::{source_len, source_room};
use super::micro::{Micro, Micros, Relation, Test, V};
use super::x86::{Code, PADDD, PAND, PMAXUD, PMINUD, PSRLVD, PSUBD, PXOR, Shift};
use super::{MARKED, Outcome, SHADOWED};
use crate::alu::Alu;
use crate::ir::{Access, Def, Input, Inst, Load, Size, Undefine, Val};
use crate::lanes::MARK;
use crate::program::{Action, Run, Step};
use crate::sources::{INHERITED, UNWRITTEN};

/// What a run is compiled for.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub run: &'a Run,
    pub steps: &'a [Step],
    /// What the first registers hold.
    pub fixed: &'a [Def],
    /// For each of its inputs, whether it varies by lane.
    pub varies: &'a [bool],
    /// See [`super::Circumstances`].
    pub granules: u64,
    /// Whether no float is expected to be subnormal.
    pub hopes: bool,
    /// Whether loads may give undefined values, and whether they may be out of bounds.
    pub takes_undefined: bool,
    pub takes_outside: bool,
    /// Whether the offsets of loads are wanted in their registers.
    pub shows_offsets: bool,
}

impl<'a> Case<'a> {
    /// The simplest one, for a run without constants.
    pub fn new(run: &'a Run, steps: &'a [Step], varies: &'a [bool]) -> Self {
        let (granules, hopes, takes_undefined, takes_outside, shows_offsets) = Default::default();
        Self {
            run,
            steps,
            fixed: &[],
            varies,
            granules,
            hopes,
            takes_undefined,
            takes_outside,
            shows_offsets,
        }
    }
}

/// The farthest that loads may lie apart and share a test of their bounds.
const MAX_REACH: i64 = 1 << 30;

/// Sums with one stem, which are tested together by the least and the greatest.
struct Span {
    least: i64,
    end: i64,
    /// The constants that get `least`, and the distance from there to `end`.
    first: V,
    reach: V,
}

/// Loads that lie at fixed distances from each other.
#[derive(Clone, Copy)]
struct Neighbours {
    span: usize,
    /// An `Aim` or a `Point`.
    aim: V,
    /// Where a narrow scalar lies in its word.
    shift: V,
}

struct Translation<'a> {
    case: Case<'a>,
    micros: Micros,
    registers: FxHashMap<Val, Forms>,
    spans: Vec<Span>,
    /// By stem and bound.
    indices: FxHashMap<(V, u32), usize>,
    /// By source, stem, size and alignment.
    loads: FxHashMap<(usize, V, u32, u32), Neighbours>,
    /// What shows an undefined value, which one test at the end looks for: the greatest shadow, and the
    /// least distance from a mark. Values that vary are kept apart from the others.
    doubts: Vec<((Code, bool), V)>,
}

/// None for the rare run that has no native form.
pub fn translate(case: Case<'_>, is_wide: bool) -> Option<Micros> {
    let (registers, spans, indices, loads, doubts) = Default::default();
    let micros = Micros::new(is_wide, case.run.len);
    let mut translation = Translation { case, micros, registers, spans, indices, loads, doubts };
    let mut outputs = case.run.outputs.iter().peekable();
    for (at, step) in case.run.members(case.steps) {
        translation.step(step)?;
        while let Some(output) = outputs.next_if(|output| output.at == at) {
            let (register, value) =
                (output.register, translation.registers[&output.register].exact);
            if output.is_used || case.shows_offsets {
                translation.micros.add(Micro::Write { register, value });
            }
        }
    }
    let Translation { mut micros, spans, doubts, .. } = translation;
    let [zero, one] = [0, 1].map(|bits| micros.constant(bits));
    for ((code, _), all) in doubts {
        if code == PMINUD || all != zero {
            let order = if code == PMINUD { [zero, all] } else { [all, one] };
            micros.add(Micro::Require(order, Outcome::Undefined));
        }
    }
    for Span { least, end, first, reach } in spans {
        micros.settle(first, least as u32);
        micros.settle(reach, Some(end - least).filter(|&reach| reach < MAX_REACH)? as u32);
    }
    Some(micros)
}

impl Translation<'_> {
    fn step(&mut self, step: &Step) -> Option<()> {
        let defined = self.micros.known(0);
        let (register, value) = match &step.action {
            Action::Alu(alu) => {
                let (op, mut operands) = (alu.op?, [defined; 4]);
                for (operand, &register) in operands.iter_mut().zip(&alu.args[..op.arity()]) {
                    *operand = self.read(register);
                }
                match op {
                    Alu::Index if !self.case.takes_outside => {
                        let offset = self.case.fixed.get(alu.args[0].index());
                        let is_small = matches!(offset, Some(Def::Input(Input::Member(_))));
                        (alu.result, self.index(operands, is_small)?)
                    }
                    _ => (alu.result, self.micros.operation(op, operands, self.case.hopes)),
                }
            }
            Action::Other(inst, _) => match **inst {
                Inst::Load(Load { ref access, address, value, shadow }) => {
                    let source = self.case.run.source(access.memory, address.element);
                    let offset = self.read(address.offset);
                    let [loaded, own] = self.scalar(source, offset, access)?;
                    let own = self.shadow(own);
                    self.registers.insert(shadow, own);
                    (value, Forms::plain(loaded))
                }
                Inst::Size(Size { memory, element, bytes }) => {
                    let len = source_len(2 * self.case.run.source(memory, element));
                    (bytes, Forms::plain(self.micros.add(Micro::Field(len))))
                }
                Inst::Undefine(Undefine { origin, condition, shadow }) => {
                    let operands =
                        [self.read(condition), self.micros.known(origin), defined, defined];
                    let own = self.micros.operation(Alu::Select, operands, false);
                    (shadow, self.shadow(own.exact))
                }
                _ => return Some(()),
            },
        };
        self.registers.insert(register, value);
        Some(())
    }

    fn read(&mut self, register: Val) -> Forms {
        if let Some(&known) = self.registers.get(&register) {
            return known;
        } else if let Some(&Def::Constant(bits)) = self.case.fixed.get(register.index()) {
            return self.micros.known(bits);
        }
        let input = self.case.run.inputs.binary_search(&register).expect("it is an input");
        Forms::plain(self.micros.add(Micro::Read { register, varies: self.case.varies[input] }))
    }

    /// With `is_small` the offset is known to be below 2^30.
    fn index(&mut self, [offset, index, stride, len]: [Forms; 4], is_small: bool) -> Option<Forms> {
        let (stride, len) = (self.micros.bits(stride.exact)?, self.micros.bits(len.exact)?);
        let distance = self.micros.scaled(index, stride);
        let sum = self.micros.operation(Alu::Add, [offset, distance, offset, offset], false);
        self.require_below(index, len);
        if is_small && u64::from(len) * u64::from(stride) <= 1 << 30 {
            return Some(sum);
        }
        if self.micros.bits(offset.exact) != Some(0) {
            self.require_below(offset, OUT_OF_BOUNDS);
        }
        if self.micros.bits(offset.exact) != Some(0)
            || u64::from(len) * u64::from(stride) > OUT_OF_BOUNDS.into()
        {
            self.require_below(sum, OUT_OF_BOUNDS);
        }
        Some(sum)
    }

    fn require_below(&mut self, value: Forms, bound: u32) {
        let span = self.indices.get(&(value.stem, bound)).copied().unwrap_or_else(|| {
            let (span, bound_value) = (self.new_span(), self.micros.constant(bound));
            let least = self.micros.binary(PADDD, value.stem, self.spans[span].first);
            let limit = self.less(bound_value, self.spans[span].reach);
            self.micros.add(Micro::Require([least, limit], Outcome::Outside));
            self.indices.insert((value.stem, bound), span);
            span
        });
        self.widen(span, value.plus, 0);
    }

    /// A new shadow. A run that does not track undefined values gives up at one.
    fn shadow(&mut self, shadow: V) -> Forms {
        if self.case.takes_undefined && self.case.run.tracks {
            return Forms::plain(shadow);
        }
        self.doubt(PMAXUD, shadow);
        self.micros.known(0)
    }

    /// Adds to [`Self::doubts`].
    fn doubt(&mut self, code: Code, value: V) {
        let key = (code, self.micros.varies(value));
        match self.doubts.iter_mut().find(|(other, _)| *other == key) {
            Some((_, all)) => *all = self.micros.binary(code, *all, value),
            None => self.doubts.push((key, value)),
        }
    }

    /// The value and the shadow that a load gives.
    fn scalar(&mut self, source: usize, mut offset: Forms, access: &Access) -> Option<[V; 2]> {
        let &Access { displacement, bytes, .. } = access;
        let mut is_inside = None;
        if self.case.takes_outside {
            // The lanes that are outside load the last scalar, and drop it.
            let len = self.micros.add(Micro::Field(source_len(2 * source)));
            let end = self.micros.constant(displacement.saturating_add(bytes));
            let last = self.less(len, end);
            is_inside = Some(Test::new(Relation::Below, last, offset.exact).negated());
            let whole = self.micros.with(PAND, last, !(bytes - 1));
            let held = self.micros.choose(is_inside?, offset.exact, whole);
            offset = Forms::plain(held);
        }
        let mut value = self.load(2 * source, offset, displacement.into(), bytes);
        let (zero, mut shadow) =
            (self.micros.constant(0), self.held_shadow(source, offset, access)?);
        if let Some(is_inside) = is_inside {
            let outside = self.micros.constant(access.outside);
            value = self.micros.choose(is_inside, value, zero);
            shadow = self.micros.choose(is_inside, shadow, outside);
        }
        if let Some(shift) = self.granule(source, MARKED) {
            let mark = (bytes == 1 << shift).then(|| MARK >> (32 - 8 * bytes))?;
            let distance = self.micros.with(PXOR, value, mark);
            self.doubt(PMINUD, distance);
        }
        Some([value, shadow])
    }

    /// The shift of a source's granule, if it is marked or shadowed as `kind` says.
    fn granule(&self, source: usize, kind: u64) -> Option<u32> {
        let bits = self.case.granules >> (4 * source);
        (bits & kind != 0).then_some(bits as u32 & 3)
    }

    fn held_shadow(&mut self, source: usize, offset: Forms, access: &Access) -> Option<V> {
        let mut held = self.micros.constant(0);
        let Some(shift) = self.granule(source, SHADOWED) else {
            return Some(held);
        };
        let (scale, granules) = (2 - shift, access.bytes >> shift);
        if granules == 0 || !access.displacement.is_multiple_of(1 << shift) {
            return None;
        }
        let offset = self.micros.scaled(offset, 1 << scale);
        for granule in 0..i64::from(granules) {
            let displacement = (i64::from(access.displacement) << scale) + 4 * granule;
            let shadow = self.load(2 * source + 1, offset, displacement, 4);
            held = self.micros.binary(PMAXUD, held, shadow);
        }
        if !(self.case.takes_undefined && self.case.run.tracks) {
            return Some(held);
        }
        let names = [(UNWRITTEN, access.unwritten), (INHERITED, access.inherited)];
        Some(names.into_iter().fold(held, |named, (nameless, name)| {
            let [nameless, name] = [nameless, name].map(|bits| self.micros.constant(bits));
            self.micros.choose(Test::new(Relation::Equal, held, nameless), name, named)
        }))
    }

    fn load(&mut self, source: usize, offset: Forms, displacement: i64, bytes: u32) -> V {
        let (plus, within) = (offset.plus & !3, (i64::from(offset.plus) + displacement) & 3);
        if bytes < 4 && within + i64::from(bytes) <= 4 && self.micros.is_aligned(offset.stem, 4) {
            // The scalars of one word share its load.
            let displacement = displacement + i64::from(offset.plus - plus) - within;
            let offset = self.micros.sum(offset.stem, plus);
            let word = self.load(source, offset, displacement, 4);
            let low = self.micros.shift(Shift::Right, word, 8 * within as u32);
            return self.micros.with(PAND, low, u32::MAX >> (32 - 8 * bytes));
        }
        let key = (source, offset.stem, bytes, offset.plus as u32 % bytes);
        let Neighbours { span, aim, shift } = self.loads.get(&key).copied().unwrap_or_else(|| {
            let neighbours = self.aim(source, offset.stem, bytes);
            self.loads.insert(key, neighbours);
            neighbours
        });
        self.widen(span, offset.plus, displacement);
        let (distance, first) = (i64::from(offset.plus) + displacement, self.spans[span].first);
        let micros = &mut self.micros;
        let word = match micros.varies(aim) {
            true => micros.add(Micro::Fetch { aim, distance, first }),
            false => micros.add(Micro::Peek { point: aim, distance, first, bytes }),
        };
        let is_inside = bytes < 4 && micros.varies(aim);
        let low = if is_inside { micros.binary(PSRLVD, word, shift) } else { word };
        micros.with(PAND, low, u32::MAX >> (32 - 8 * bytes))
    }

    /// Tests the bounds of all the loads with a stem, and finds where the first of them goes.
    fn aim(&mut self, source: usize, stem: V, bytes: u32) -> Neighbours {
        let span = self.new_span();
        let Span { first, reach, .. } = self.spans[span];
        let offset = self.micros.binary(PADDD, stem, first);
        let mut len = self.micros.add(Micro::Field(source_len(source)));
        if bytes < 4 && self.micros.varies(stem) {
            // A whole word is read for it, which must not leave the allocation.
            let (room, more) = (Micro::Field(source_room(source)), self.micros.constant(4 - bytes));
            let room = self.micros.add(room);
            let room = self.less(room, more);
            len = self.micros.binary(PMINUD, len, room);
        }
        let left = self.less(len, reach);
        let micros = &mut self.micros;
        let count = micros.shift(Shift::Right, left, bytes.ilog2());
        // Lanes that are not active may load the first word.
        let zero = micros.constant(0);
        if micros.varies(stem) {
            micros.add(Micro::Require([zero, count], Outcome::Outside));
        }
        // An offset that is no multiple of the size becomes too large.
        let index = micros.shift(Shift::RotateRight, offset, bytes.ilog2());
        micros.add(Micro::Require([index, count], Outcome::Outside));
        let (words, byte) = (micros.shift(Shift::Right, offset, 2), micros.with(PAND, offset, 3));
        let aim = micros.add(match micros.varies(stem) {
            true => Micro::Aim { source, words: if bytes == 4 { index } else { words }, reach },
            false => Micro::Point { source, offset },
        });
        Neighbours { span, aim, shift: micros.shift(Shift::Left, byte, 3) }
    }

    /// `a - b`, or 0.
    fn less(&mut self, a: V, b: V) -> V {
        let larger = self.micros.binary(PMAXUD, a, b);
        self.micros.binary(PSUBD, larger, b)
    }

    fn new_span(&mut self) -> usize {
        let (first, reach) = (self.micros.open_constant(), self.micros.open_constant());
        self.spans.push(Span { least: i64::MAX, end: i64::MIN, first, reach });
        self.spans.len() - 1
    }

    fn widen(&mut self, span: usize, plus: i32, displacement: i64) {
        let Span { least, end, .. } = &mut self.spans[span];
        (*least, *end) = (i64::from(plus).min(*least), (i64::from(plus) + displacement).max(*end));
    }
}
