//! Branches that only pick values, as those of `&&`, `||` and `?:` do. The condition of such a branch is
//! not used yet: its shadow passes to the values that were picked, which may be dropped in the end.

use spirv::Op;
use wavedbg_spirv::{Atomic, ExtSet, Flow, Instruction};

use super::value::{Pointer, Root, Value};
use super::{Followed, Lowering};
use crate::ir::Val;

/// Such a branch, whose merge block is still to come.
pub struct Pick {
    shadow: Val,
    /// The thread's variables before it.
    state: Vec<Value>,
}

impl Lowering<'_> {
    /// For the branch that ends a block: its merge block, if it only picks values.
    pub(super) fn begin_pick(
        &self,
        flow: &Flow,
        index: usize,
        shadow: Val,
    ) -> Option<(usize, Pick)> {
        let header = &flow.blocks[index];
        let is_wanted =
            matches!(self.target.follows, None | Some(Followed::Races)) && !header.is_loop();
        let merge = header.merge.filter(|_| is_wanted && shadow != Val::ZERO)?;
        let only_picks = (index..merge).all(|at| {
            let block = &flow.blocks[at];
            let mut instructions = self.module.instructions()[block.range.clone()].iter();
            !block.successors.is_empty()
                && block.successors.iter().all(|next| (at + 1..=merge).contains(next))
                && (at == index || instructions.all(|inst| self.has_no_effect(inst)))
        });
        only_picks.then(|| (merge, Pick { shadow, state: self.state.clone() }))
    }

    /// At the merge block, where the state also holds the values of its phis.
    pub(super) fn end_pick(&mut self, pick: &Pick) {
        for slot in 0..self.state.len() {
            let before = pick.state.get(slot);
            self.state[slot] = match self.state[slot].clone() {
                same if Some(&same) == before => same,
                Value::Data(cells) => {
                    let is_same = |at, cell| matches!(before, Some(Value::Data(old)) if old.get(at) == Some(cell));
                    let picked =
                        cells.iter().enumerate().map(|(at, cell)| match is_same(at, cell) {
                            true => *cell,
                            false => self.wholly_undefined(*cell, pick.shadow),
                        });
                    Value::data(picked.collect())
                }
                Value::Pointer(pointer) => Value::Pointer(Pointer {
                    shadow: self.b.any_shadow([pointer.shadow, pick.shadow]),
                    ..pointer
                }),
                other @ (Value::Unset | Value::Ambiguous) => other,
            };
        }
    }

    /// Whether an instruction changes nothing but the thread's state, and needs no other lane.
    fn has_no_effect(&self, inst: &Instruction) -> bool {
        match inst.op {
            Op::Store => {
                let root = self.module.pointer_root(inst.id(0));
                let variable = self.ids.get(root).or(self.globals.get(root));
                matches!(variable, Some(&Value::Pointer(Pointer { root: Root::Local(slot), .. }))
                    if self.locals.get(slot).is_some_and(|local| !local.has_rows()))
            }
            Op::ExtInst => !matches!(self.module.extended(inst), Some((ExtSet::Printf, _))),
            Op::CopyMemory
            | Op::FunctionCall
            | Op::ImageWrite
            | Op::ControlBarrier
            | Op::CooperativeMatrixStoreKHR => false,
            _ => !inst.is_subgroup_operation() && Atomic::decode(inst).is_none(),
        }
    }
}
