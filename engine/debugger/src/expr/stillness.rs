//! Tells quickly that an expression over memory has the same value as at the step before. It knows
//! which bytes and variables the value was made of, and looks only at the events between the two steps.

use std::ops::{Range, RangeInclusive};

use trace_format::{AllocationId, SiteKind, VariableId};

use super::eval::{Home, Value, room};
use super::names::RESTLESS;
use super::{Expr, Expression, ExpressionScope};
use crate::Step;

/// For more bytes than this, it is not worth finding out whether a load could reveal one.
const MAX_PROBED_BYTES: usize = 4096;

/// What an expression depends on, over some steps of one wave.
#[derive(Clone, Debug)]
pub struct Stillness {
    steps: RangeInclusive<usize>,
    /// None where it may read any memory.
    bytes: Option<Vec<(AllocationId, Range<u32>)>>,
    /// Whether the trace lacks some of those, so that a load may tell what they are.
    has_gaps: bool,
    /// Each name that a variable has, with the variables of that name.
    names: Vec<(String, Vec<VariableId>)>,
    /// What each means, with its latest write.
    meanings: Vec<Option<(VariableId, Option<u32>)>>,
    /// How far the last step was into the workgroup's stores and its loads.
    cursors: [usize; 2],
    /// Whether any store and any write to one of the variables counts as a change, so that it needs
    /// nothing new after one.
    is_coarse: bool,
}

impl Stillness {
    /// None for an expression that may change at any step.
    pub fn new(expression: &Expression, step: Step) -> Option<Self> {
        let (recording, tree) = (step.wave.recording, &expression.tree);
        let scope = ExpressionScope::new(recording, Some(step));
        let is_restless = |node: &Expr| match node {
            Expr::Name(name) => RESTLESS.contains(&name.as_str()),
            Expr::Call(name, arguments) => {
                super::functions::sees_other_lanes(name, arguments.len())
            }
            _ => false,
        };
        if tree.nodes().any(is_restless) {
            return None;
        }
        let namesakes = |name: &str| {
            let all = step.maps().variables.iter().filter(|(_, it)| it.name == name);
            (name.to_owned(), all.map(|(id, _)| id).collect::<Vec<_>>())
        };
        let names =
            expression.names().into_iter().map(namesakes).filter(|(_, all)| !all.is_empty());
        let mut bytes = Vec::new();
        let bytes = scope.gather_bytes(tree, true, &mut bytes).map(|()| bytes);
        let has_gap = |(allocation, range): &(AllocationId, Range<u32>)| {
            let is_gap = |offset| recording.initial_byte(Some(step), *allocation, offset).is_none();
            range.len() > MAX_PROBED_BYTES || range.clone().any(is_gap)
        };
        let has_gaps = bytes.as_ref().is_none_or(|all| all.iter().any(has_gap));
        let (steps, names, meanings) = (step.index..=step.index, names.collect(), Vec::new());
        let own =
            Self { steps, bytes, has_gaps, names, meanings, cursors: [0; 2], is_coarse: false };
        Some(Self { meanings: own.meanings_at(step), ..own })
    }

    /// Whether it knows the value at this step or at the one before.
    pub fn reaches(&self, step: Step) -> bool {
        (*self.steps.start()..=self.steps.end() + 1).contains(&step.index)
    }

    /// True only if nothing that the value depends on has changed at a step that it reaches.
    pub fn lasts(&mut self, step: Step) -> bool {
        let Some(before) = step.before().filter(|_| !step.is_last()) else { return false };
        if self.may_mean_others(before, step)
            && (self.is_coarse
                || self.newer(step).is_none_or(|new| self.meanings_at(new) != self.meanings))
        {
            return false;
        }
        let accesses = step.wave.accesses();
        if self.is_touched(0, &accesses.stores, [before, step])
            || (self.has_gaps && self.is_touched(1, &accesses.loads, [before, step]))
        {
            return false;
        }
        self.extend(step);
        true
    }

    /// Of a step that it reaches and the one before, one whose value it may not know.
    pub fn newer<'a>(&self, step: Step<'a>) -> Option<Step<'a>> {
        if step.index > *self.steps.end() { Some(step) } else { step.before() }
    }

    pub fn is_coarse(&self) -> bool {
        self.is_coarse
    }

    /// Goes on past a step at which a [sieve](super::sieve) has found the value unchanged.
    pub fn pass(&mut self, step: Step) {
        (self.is_coarse, self.bytes, self.has_gaps) = (true, None, false);
        self.extend(step);
    }

    fn extend(&mut self, step: Step) {
        self.steps = (step.index - 1).min(*self.steps.start())..=step.index.max(*self.steps.end());
    }

    fn meanings_at(&self, step: Step) -> Vec<Option<(VariableId, Option<u32>)>> {
        let parts = self.names.iter().map(|(name, _)| step.frame(0).lookup(name));
        parts.map(|part| part.map(|part| (part.variable, step.written_at(&part)))).collect()
    }

    fn may_mean_others(&self, before: Step, step: Step) -> bool {
        let is_moved = || {
            before.anchor().site().scope != step.anchor().site().scope
                || before.region().frame != step.region().frame
        };
        self.names.iter().zip(&self.meanings).any(|((_, all), meaning)| {
            // Of namesakes, and of a variable without a write, the line decides too.
            let is_plain = all.len() == 1 && matches!(meaning, Some((_, Some(_))));
            matches!(step.site().kind, SiteKind::Write(id) if all.contains(&id))
                || is_moved()
                || !is_plain && before.site_id() != step.site_id()
        })
    }

    /// Whether an access in a list, after one step and up to the next, may touch the bytes.
    fn is_touched(&mut self, cursor: usize, list: &[(u32, u32, u32)], steps: [Step; 2]) -> bool {
        let (wave, bytes) = (steps[1].wave, &self.bytes);
        let touches = |&(_, own, index): &(u32, u32, u32)| {
            let access = wave.sibling(own).at(index);
            bytes
                .as_ref()
                .is_none_or(|all| all.iter().any(|(id, range)| access.may_touch(*id, range)))
        };
        let from = steps[0].count_done(list, self.cursors[cursor]);
        let to = steps[1].count_done(list, from);
        self.cursors[cursor] = to;
        // On a device, all that the other waves do up to their next barrier comes into doubt at once.
        (wave.recording.is_from_device() && steps[0].time() != steps[1].time())
            || list.get(from..to).is_none_or(|between| between.iter().any(touches))
    }
}

impl ExpressionScope<'_> {
    /// Adds the bytes that an expression reads. Of one that `is_whole`, no part is selected. None if
    /// there is no simple answer.
    fn gather_bytes(
        self,
        expr: &Expr,
        is_whole: bool,
        all: &mut Vec<(AllocationId, Range<u32>)>,
    ) -> Option<()> {
        match self.value(expr) {
            Ok(value) if self.is_pointer(&value) => return None,
            Ok(Value::Stored(Home::Memory(view), ty, offsets)) if is_whole => {
                let starts = offsets.iter().filter_map(|it| it.bits());
                let size = self.extent_of(ty, room(view, &offsets));
                let clamp = |offset: u64| offset.min(u32::MAX.into()) as u32;
                let range = starts.clone().min().zip(starts.max());
                all.extend(range.map(|(low, high)| {
                    (view.allocation, clamp(low)..clamp(high.saturating_add(size)))
                }));
            }
            Ok(Value::Image(_) | Value::Apart(_)) => return None,
            _ => {}
        }
        // A swizzle gives rows, and has read all of its vector.
        let selects = matches!(expr, Expr::Member(..) | Expr::Index(..))
            && !matches!(self.value(expr), Ok(Value::Rows(_)));
        let mut parts = expr.children().into_iter().enumerate();
        parts.try_for_each(|(at, part)| self.gather_bytes(part, at > 0 || !selects, all))
    }

    /// The end of the last scalar of a type that has `room` bytes to fill.
    fn extent_of(self, ty: trace_format::TypeId, room: u64) -> u64 {
        let count = self.recording.scalars_within(ty, room);
        let leaves = (0..count).map(|index| self.recording.memory_leaf(ty, index));
        let ends = leaves.map(|it| {
            it.map_or(room, |(_, leaf)| u64::from(leaf.offset) + u64::from(leaf.scalar.bytes()))
        });
        if count <= 64 { ends.max().unwrap_or(0) } else { room }
    }
}
