//! Helper lanes: they store nothing, and a device may leave them out of wave ops.
//!
//! Whether a lane is a helper is a variable of its thread. In other stages it is the constant 0, and
//! none of this leaves an instruction.

use spirv::{BuiltIn, Op};
use trace_format::{Helpers, ShaderStage, WaveOp};
use wavedbg_spirv::{Atomic, ExtSet, Id, Instruction, Link, WaveCall, When};

use super::locals::Local;
use super::value::{Cell, Value, narrow};
use super::waves::operand_type;
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Combiner, Def, Demote, Exit, Feed, Input, Undefine, Val};
use crate::sources::{Cause, Origin};

/// The place of that variable in the state.
const FLAG: usize = 1;

impl Lowering<'_> {
    pub(super) fn has_helpers(&self) -> bool {
        self.target.key.stage == ShaderStage::Fragment
    }

    pub(super) fn declare_helper_flag(&mut self) {
        if self.has_helpers() {
            let is_helper = self.fed(Feed::Helper);
            self.locals.push(Local::hidden());
            self.state.push(Value::data(vec![Cell::defined(is_helper)]));
        }
    }

    pub(super) fn is_helper(&self) -> Val {
        match self.state.get(FLAG) {
            Some(Value::Data(cells)) if self.has_helpers() => cells[0].low,
            _ => Val::ZERO,
        }
    }

    pub(super) fn demote(&mut self) -> Lowered<()> {
        let yes = Value::data(vec![Cell::defined(self.b.constant(1))]);
        self.b.push(Demote {});
        self.state[FLAG] = yes.clone();
        let mut inputs = self.plan.ports.inputs.iter();
        let Some(port) = inputs.find(|port| port.link == Link::BuiltIn(BuiltIn::HelperInvocation))
        else {
            return Ok(());
        };
        let pointer = self.pointer(port.variable)?;
        self.store(pointer, yes)
    }

    /// Lowers `body` for the lanes where `skips` is 0. Its values are `otherwise` in the others.
    pub(super) fn unless(
        &mut self,
        skips: Val,
        otherwise: Vec<Value>,
        body: impl FnOnce(&mut Self) -> Lowered<Vec<Value>>,
    ) -> Lowered<Vec<Value>> {
        if skips == Val::ZERO {
            return body(self);
        }
        let len = self.state.len();
        self.b.block().exit = Exit::Branch(skips);
        let (skipping, running) = (self.depart(otherwise.clone()), self.depart(Vec::new()));
        self.arrive(vec![running]);
        let values = body(self);
        let done = self.jump(values.clone().unwrap_or(otherwise));
        self.arrive(vec![skipping, done]);
        let joined = self.state.split_off(len);
        values.map(|_| joined)
    }

    /// Whether an instruction does something that a helper does not.
    pub(super) fn skips_helpers(&self, inst: &Instruction) -> bool {
        self.has_helpers()
            && match inst.op {
                Op::Store | Op::CopyMemory => self.module.is_shared(inst.id(0)),
                Op::ImageWrite => true,
                Op::ExtInst => matches!(self.module.extended(inst), Some((ExtSet::Printf, _))),
                _ => Atomic::decode(inst).is_some(),
            }
    }

    /// Such an instruction with its probes. A helper's atomic gives no defined value.
    pub(super) fn without_helpers(&mut self, inst: &Instruction) -> Lowered<()> {
        let (is_helper, mut otherwise) = (self.is_helper(), Vec::new());
        let has_result = inst.result != Id::NONE && inst.op != Op::ExtInst;
        if has_result {
            let shadow = self.undefined_in(is_helper, "an atomic gives a helper lane no value");
            otherwise.push(Value::data(vec![Cell { shadow, ..Cell::default() }]));
        }
        let mut values = self.unless(is_helper, otherwise, |this| {
            this.instruction(inst)?;
            this.probes(this.position, When::After);
            has_result.then(|| this.value(inst.result)).into_iter().collect()
        })?;
        self.ids.extend(values.pop().map(|value| (inst.result, value)));
        Ok(())
    }

    /// The shadow of a value that is undefined in the helpers.
    fn undefined_in(&mut self, condition: Val, clause: &str) -> Val {
        let (name, location) = (clause.to_owned(), self.location);
        let origin = self.sources.shadow(Origin { cause: Cause::Helper, name, location });
        self.b.emit([Def::Shadow], |[shadow]| Undefine { origin, condition, shadow })[0]
    }

    pub(super) fn leaves_helpers_out(&self) -> bool {
        self.has_helpers()
            && self.target.key.helpers == Helpers::LeftOut
            && !self.plan.maps.maximal_reconvergence
    }

    /// A wave op in which a helper's operand changes no result. The helper gets what the other lanes
    /// make, as it does from a scalar register.
    pub(super) fn wave_op_of_pixels(
        &mut self,
        inst: &Instruction,
        call: WaveCall,
    ) -> Lowered<Vec<Cell>> {
        let (is_helper, lane) = (self.is_helper(), self.b.input(Input::Lane));
        let Some(id) = call.value else {
            let first = self.first_pixel();
            return Ok(vec![Cell::defined(self.b.alu(Alu::Eq, [first, lane]))]);
        };
        let (cells, scalar) = (self.cells(id)?, self.scalar_of(id)?);
        let name = call.name(self.target.key.language);
        let mut all = |bits: u64| vec![Cell::new(self.constant_bits(bits), Val::ZERO); cells.len()];
        let neutral = match call.op {
            WaveOp::Any | WaveOp::Ballot => all(0),
            WaveOp::All => all(1),
            WaveOp::Combine(operator, ..) => {
                let scalar = operand_type(inst.op, scalar);
                all(Combiner { operator, scalar, flushes: false }.identity())
            }
            WaveOp::BroadcastFirst => return Ok(self.of_first_pixel(name, &cells, scalar.bits())),
            WaveOp::AllEqual => self.of_first_pixel(name, &cells, scalar.bits()),
            WaveOp::Match => return self.match_of_pixels(inst, call),
            WaveOp::Broadcast
            | WaveOp::Shuffle
            | WaveOp::ShuffleXor
            | WaveOp::ShuffleUp
            | WaveOp::ShuffleDown
            | WaveOp::Rotate(_) => {
                let shadow = self.undefined_in(is_helper, &format!("{name} reads a helper lane"));
                cells.iter().map(|&cell| self.wholly_undefined(cell, shadow)).collect()
            }
            _ => return self.wave_op(inst, call),
        };
        let pairs = neutral.into_iter().zip(cells.iter());
        let operand =
            pairs.map(|(yes, &no)| self.choose(Cell::defined(is_helper), yes, no)).collect();
        let (count, own) = (self.ids.count(), self.ids.insert(id, Value::data(operand)));
        let result = self.wave_op(inst, call);
        self.ids.truncate(count);
        self.ids.extend(own.map(|own| (id, own)));
        result
    }

    /// The lowest active lane that is no helper, or a number past every wave.
    fn first_pixel(&mut self) -> Val {
        let (is_helper, lane) = (self.is_helper(), self.b.input(Input::Lane));
        let from_top = self.b.with(Alu::Xor, lane, 255);
        let own = self.b.alu(Alu::Select, [is_helper, Val::ZERO, from_top]);
        let highest = self.wave_max(own);
        self.b.with(Alu::Xor, highest, 255)
    }

    /// Where only helpers are active, each gets a value other than its own, as it may on a device.
    fn of_first_pixel(&mut self, name: String, cells: &[Cell], width: u32) -> Vec<Cell> {
        let first = self.first_pixel();
        let is_none = self.b.with(Alu::Eq, first, 255);
        let flip = self.b.with(Alu::Shl, is_none, width.min(32).saturating_sub(2));
        let read = self.read_lanes(name, first, cells).into_iter();
        read.map(|cell| Cell { low: self.b.alu(Alu::Xor, [cell.low, flip]), ..cell }).collect()
    }

    /// A helper matches itself alone.
    fn match_of_pixels(&mut self, inst: &Instruction, call: WaveCall) -> Lowered<Vec<Cell>> {
        let is_helper = self.is_helper();
        let words: [Cell; 4] = self.wave_op(inst, call)?.try_into().map_err(|_| MISMATCH)?;
        let helpers = self.ballot(Cell::defined(is_helper));
        let word = |at: usize| {
            let others = self.b.alu(Alu::AndNot, [words[at].low, helpers[at].low]);
            let own = self.lane_mask(BuiltIn::SubgroupEqMask, at as u32);
            Cell::new(narrow(self.b.alu(Alu::Select, [is_helper, own, others])), words[at].shadow)
        };
        Ok((0..4).map(word).collect())
    }
}
