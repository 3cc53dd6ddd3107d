//! The weakest reconvergence that a device must give: only a whole wave, or only a whole
//! workgroup, is sure to rejoin.
//!
//! Under those rules each lane carries a *tag*, a hash of the branches that it took
//! since its wave was last whole, and a wave op sees only the lanes with the own tag. Otherwise the
//! tag is the constant 0, and none of this leaves an instruction.

use spirv::ExecutionMode;
use trace_format::Rejoin;

use super::Lowering;
use super::locals::Local;
use super::value::{Cell, Value};
use crate::alu::Alu;
use crate::ir::{Across, AcrossKind, Def, Val};

/// What was true before a construct.
#[derive(Clone, Copy)]
pub struct Split {
    whole: Val,
    tag: Val,
}

impl Lowering<'_> {
    /// The tag is the thread's first variable.
    pub(super) fn declare_tag(&mut self) {
        self.locals.push(Local::hidden());
        self.state.push(Value::data(vec![Cell::default()]));
    }

    pub(super) fn tag(&self) -> Val {
        match &self.state[0] {
            Value::Data(cells) if self.keeps_lanes_apart() => cells[0].low,
            _ => Val::ZERO,
        }
    }

    /// Notes the start of a construct.
    pub(super) fn split(&mut self) -> Split {
        let tag = self.tag();
        let of_waves = ExecutionMode::SubgroupUniformControlFlowKHR;
        let needs_workgroup = self.target.key.rejoin == Rejoin::WholeWorkgroupOnly
            && self.float_modes.iter().all(|&(mode, _)| mode != of_waves);
        let kind = if needs_workgroup { AcrossKind::WholeWorkgroup } else { AcrossKind::Whole };
        let [whole] = match self.keeps_lanes_apart() {
            true => self.b.emit([Def::Computed], |[result]| Across {
                kind,
                value: Val::ZERO,
                tag,
                result,
            }),
            false => [Val::ZERO],
        };
        Split { whole, tag }
    }

    /// Parts the lanes where a condition holds from the others.
    pub(super) fn part(&mut self, condition: Val) {
        if self.keeps_lanes_apart() {
            let marked = self.b.alu(Alu::Add, [self.tag(), condition]);
            let marked = self.b.with(Alu::Add, marked, 1);
            let mixed = self.b.with(Alu::Mul, marked, 0x9e37_79b1);
            let tag = self.b.with(Alu::RotateRight, mixed, 15);
            self.state[0] = Value::data(vec![Cell::defined(tag)]);
        }
    }

    /// Notes the end of a construct.
    pub(super) fn rejoin(&mut self, split: Split) {
        if self.keeps_lanes_apart() {
            let tag = self.b.alu(Alu::Select, [split.whole, split.tag, self.tag()]);
            self.state[0] = Value::data(vec![Cell::defined(tag)]);
        }
    }

    fn keeps_lanes_apart(&self) -> bool {
        matches!(self.target.key.rejoin, Rejoin::WholeWaveOnly | Rejoin::WholeWorkgroupOnly)
            && !self.plan.maps.maximal_reconvergence
    }
}
