//! Follows a word of memory for each lane from step to step, for a [sieve](super::sieve). It looks only
//! at the stores between two steps, and leaves all but whole, defined words to the general evaluation.

use trace_format::{Lane, LaneMask, Leaf, Scalar, Type, View};

use super::eval::{Home, Value};
use super::{Expr, ExpressionScope};
use crate::{Error, ExpressionError, Step};

/// A scalar of 32 bits in an element of an array. A lone scalar is an array of one.
#[derive(Clone, Debug)]
pub struct Words {
    view: View,
    pub scalar: Scalar,
    /// Where that of the first element lies in the allocation, how far apart they are, and how many.
    start: u32,
    stride: u32,
    len: u32,
    /// Each lane's word, and the lanes whose value is known once `stores` of the workgroup's are done.
    offsets: Vec<u32>,
    known: LaneMask,
    stores: usize,
}

impl Words {
    /// With the index. None unless that is all that the place depends on.
    pub fn new(expr: &Expr, scope: ExpressionScope) -> Option<(Self, Expr)> {
        let (maps, mut root, mut indices) = (scope.recording.maps(), expr, Vec::new());
        while let Expr::Member(inner, _) | Expr::Index(inner, _) = root {
            scope.value(inner).ok().filter(|value| !scope.is_pointer(value))?;
            match root {
                Expr::Index(_, index) if !matches!(**index, Expr::Integer(..)) => {
                    indices.push(index)
                }
                _ => {}
            }
            root = inner;
        }
        let Expr::Name(name) = root else { return None };
        let is_variable = maps.variables.values().iter().any(|it| it.name == *name);
        if is_variable || indices.len() > 1 || scope.recording.is_from_device() {
            return None;
        }
        let element = |index: u32| scope.value(&with_index(expr, index));
        let place = |index| match element(index).ok()? {
            Value::Stored(Home::Memory(view), ty, offsets) => {
                Some((view, ty, u32::try_from(offsets.iter().find_map(|it| it.bits())?).ok()?))
            }
            _ => None,
        };
        let (view, ty, start) = place(0)?;
        let Type::Scalar(scalar @ (Scalar::Int(32) | Scalar::Uint(32) | Scalar::Float(32))) =
            maps.types[ty]
        else {
            return None;
        };
        let (stride, len) = match element(u32::MAX) {
            _ if indices.is_empty() => (0, 1),
            Err(Error::Expression(ExpressionError::OutOfBounds { len, .. })) => {
                (place(1).filter(|next| next.0 == view)?.2.checked_sub(start)?, len as u32)
            }
            _ => return None,
        };
        let (offsets, known) = (vec![0; scope.step?.wave.size() as usize], LaneMask::EMPTY);
        let index = indices.pop().map_or(literal(0), |index| (**index).clone());
        Some((Self { view, scalar, start, stride, len, offsets, known, stores: 0 }, index))
    }

    /// Brings `values` up to a step, in the lanes that are `wanted`. None if it cannot tell. Otherwise
    /// they must stay as they are until the next call.
    pub fn read(
        &mut self,
        step: Step,
        wanted: LaneMask,
        indices: &[u32],
        values: &mut [u32],
    ) -> Option<()> {
        let (mut kept, mut hull) = (std::mem::take(&mut self.known) & wanted, (u32::MAX, 0));
        for lane in wanted.lanes() {
            let index = Some(indices[lane.index()]).filter(|&index| index < self.len)?;
            let offset = self.start.checked_add(index.checked_mul(self.stride)?)?;
            if !offset.is_multiple_of(4) || !self.view.holds(Leaf { scalar: self.scalar, offset }) {
                return None;
            } else if std::mem::replace(&mut self.offsets[lane.index()], offset) != offset {
                kept &= !LaneMask::single(lane);
            }
            hull = (offset.min(hull.0), (offset + 4).max(hull.1));
        }
        let (allocation, bytes) = (self.view.allocation, hull.0..hull.1);
        let is_writable = step.wave.recording.memory.allocation(allocation).writable;
        let list = if is_writable { &step.wave.accesses().stores[..] } else { &[] };
        let store = |&(_, wave, index): &(u32, u32, u32)| step.wave.sibling(wave).at(index);
        let touches = |it: &(u32, u32, u32)| store(it).may_touch(allocation, &bytes);
        let before = self.stores;
        self.stores = step.count_done(list, before);
        if step.is_last() {
            return None;
        } else if self.stores < before && list[self.stores..before].iter().any(touches) {
            kept = LaneMask::EMPTY;
        }
        let (mut open, mut position) = (wanted, self.stores);
        while position > 0 && !(if position <= before { open & !kept } else { open }).is_empty() {
            position -= 1;
            // Finding out whether the latest store is near would cost as much as reading it.
            if position + 1 < self.stores && !touches(&list[position]) {
                continue;
            }
            let is_read = store(&list[position]).each_word(allocation, |offset, bits| {
                for lane in open.lanes().filter(|lane| self.offsets[lane.index()] == offset) {
                    (values[lane.index()], open) = (bits, open & !LaneMask::single(lane));
                }
            });
            if is_read.is_none() && touches(&list[position]) {
                return None;
            }
        }
        for lane in (open & !kept).lanes() {
            values[lane.index()] = self.initial(step, lane)?;
        }
        self.known = wanted;
        Some(())
    }

    /// For values that have been changed after all.
    pub fn forget(&mut self) {
        self.known = LaneMask::EMPTY;
    }

    fn initial(&self, step: Step, lane: Lane) -> Option<u32> {
        (0..4).rev().try_fold(0, |word, byte| {
            let (allocation, offset) = (self.view.allocation, self.offsets[lane.index()] + byte);
            let own = step.wave.recording.initial_byte(Some(step), allocation, offset)?;
            Some(word << 8 | own.bits()? as u32)
        })
    }
}

fn literal(number: u32) -> Expr {
    Expr::Integer(Scalar::Uint(32), number.into())
}

/// A chain of selections, with a number in place of each index that is none.
fn with_index(expr: &Expr, number: u32) -> Expr {
    let inside = |inner| Box::new(with_index(inner, number));
    match expr {
        Expr::Member(inner, name) => Expr::Member(inside(inner), name.clone()),
        Expr::Index(inner, index) if matches!(**index, Expr::Integer(..)) => {
            Expr::Index(inside(inner), index.clone())
        }
        Expr::Index(inner, _) => Expr::Index(inside(inner), Box::new(literal(number))),
        _ => expr.clone(),
    }
}
