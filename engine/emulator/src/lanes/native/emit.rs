//! From micro-operations to machine code: first what does not vary, then a loop over the active chunks.
//!
//! A turn of the loop computes one or two *parts*, each a vector wide. With AVX-512 a part is a chunk,
//! and with AVX2 half of one. Two parts go side by side where the registers suffice, so that the CPU
//! has something to do while it waits for a result.

use super::Outcome;
use super::allot::{Allotment, Item, schedule};
use super::frame::{self, Frame};
use super::micro::{Micro, Micros, V};
use super::stages::{self, Stages};
use super::translate::Case;
use super::x86::scalar::{self, RETURN};
use super::x86::*;
use crate::ir::Val;

// The arguments of the code, by the System V convention.
pub const FRAME: Gpr = Gpr(7);
const SLOTS: Gpr = Gpr(6);
const WORDS: Gpr = Gpr(2);
const MASK: Gpr = Gpr(1);
const CHUNKS: Gpr = Gpr(8);
/// For each part, the first lane of its chunk.
const PLACES: [Gpr; 2] = [Gpr(9), Gpr(10)];
/// No value stays in these past its micro-operation.
pub const RAX: Gpr = Gpr(0);
pub const R11: Gpr = Gpr(11);
pub const TEMPORARY: [u8; 2] = [0, 1];
pub const TESTED: u8 = 1;
/// With AVX-512, the mask register of each part.
pub const ACTIVE: [u8; 2] = [6, 7];

/// The bit of the status that an instruction sets when an operand is subnormal.
const MET_SUBNORMAL: u8 = 2;

pub struct Emitter<'a> {
    pub micros: &'a Micros,
    pub frame: &'a mut Frame,
    pub values: Allotment,
    /// Where the code goes to give each answer.
    ends: [Label; Outcome::ALL.len()],
    hopes: bool,
    /// The routines that load one, two and four scattered words for each lane, once a load needs them.
    pub routines: [Option<Label>; 3],
    pub stages: Stages,
}

/// None if the frame has no room for the run's values. `chunks` are those of a whole workgroup.
pub fn emit(case: Case<'_>, micros: &Micros, frame: &mut Frame, chunks: u32) -> Option<Vec<u8>> {
    frame.prepare();
    let (items, parts) = schedule(micros, chunks);
    let mut values = Allotment::new(micros, &items, frame);
    let (ends, turn) = (Outcome::ALL.map(|_| values.asm.label()), values.asm.label());
    let mut emitter = Emitter {
        micros,
        frame,
        values,
        ends,
        hopes: case.hopes,
        routines: [None; 3],
        stages: stages::plan(micros, &items),
    };
    for item in &items {
        if let Micro::Read { register, varies: false } = item.micro(micros) {
            emitter.asm().word(scalar::WITH_BYTE, 7, spread(register)).bytes(&[0]);
            emitter.asm().jump(Condition::NotZero, ends[Outcome::Varies as usize]);
        }
    }
    let (once, repeated) = items.split_at(items.partition_point(|it| !micros.varies(it.value)));
    for item in &items {
        if let (Micro::Write { register, value }, 0) = (item.micro(micros), item.part) {
            let all = if micros.varies(value) { [0xff; 4] } else { [0; 4] };
            emitter.asm().word(scalar::SET, 0, spread(register)).bytes(&all);
        }
    }
    once.iter().try_for_each(|item| emitter.item(item))?;
    if !repeated.is_empty() {
        emitter.values.empty_registers()?;
        emitter.asm().place(turn);
        let aims = repeated.iter().any(|item| matches!(item.micro(micros), Micro::Aim { .. }));
        let requires = repeated.iter().any(|item| matches!(item.micro(micros), Micro::Require(..)));
        emitter.begin_turn(parts, requires, aims);
        repeated.iter().try_for_each(|item| emitter.item(item))?;
        emitter.asm().quad(scalar::TEST, CHUNKS.0, CHUNKS).jump(Condition::NotZero, turn);
    }
    emitter.load_routines();
    let mut asm = emitter.values.asm;
    if case.hopes {
        asm.word(scalar::STATUS, 3, FRAME.at(frame::STATUS));
        asm.word(scalar::TEST_BITS, 0, FRAME.at(frame::STATUS)).bytes(&[MET_SUBNORMAL, 0, 0, 0]);
        asm.jump(Condition::NotZero, ends[Outcome::Subnormal as usize]);
    }
    for (label, outcome) in ends.into_iter().zip(Outcome::ALL) {
        asm.place(label);
        if outcome == Outcome::Subnormal {
            asm.word(scalar::WITH_BYTE, 4, FRAME.at(frame::STATUS)).bytes(&[!MET_SUBNORMAL]);
            asm.word(scalar::STATUS, 2, FRAME.at(frame::STATUS));
        }
        asm.word(scalar::SET, 0, RAX).bytes(&(outcome as u32).to_le_bytes()).bytes(RETURN);
    }
    Some(asm.finish())
}

/// The two fields of a register's slot.
fn start(register: Val) -> Operand {
    SLOTS.at(8 * register.0 as i32)
}

fn spread(register: Val) -> Operand {
    SLOTS.at(8 * register.0 as i32 + 4)
}

impl Emitter<'_> {
    pub fn asm(&mut self) -> &mut Assembler {
        &mut self.values.asm
    }

    /// Takes the next chunks. The last one stands for both parts if no other is left.
    fn begin_turn(&mut self, parts: usize, requires: bool, aims: bool) {
        let (asm, [temporary, _]) = (&mut self.values.asm, TEMPORARY);
        let chunks = if asm.is_wide { parts } else { 1 };
        for (part, place) in PLACES[..chunks].iter().enumerate() {
            asm.bytes(scalar::COUNTING).quad(scalar::LOWEST_BIT, place.0, CHUNKS);
            if part == 1 {
                asm.quad(scalar::TEST, CHUNKS.0, CHUNKS);
                asm.word(scalar::LOAD_IF_ZERO, place.0, PLACES[0]);
            }
            asm.short(BLSR, 1, CHUNKS.0, CHUNKS);
        }
        for part in 0..parts {
            let (load, bits) = match asm.is_wide {
                true => (scalar::LOAD_HALF, MASK.indexed(PLACES[part].0, 1, 0)),
                false => (scalar::LOAD_BYTE, MASK.indexed(PLACES[0].0, 1, part as i32)),
            };
            if asm.is_wide {
                asm.short(KMOVW, ACTIVE[part], 0, bits);
            } else if requires {
                asm.vector(BROADCAST_BYTE, temporary, 0, bits);
                asm.vector(PAND, temporary, temporary, FRAME.at(frame::LANE_BITS));
                asm.vector(PCMPEQD, temporary, temporary, FRAME.at(frame::LANE_BITS));
                asm.vector(STORE, temporary, 0, FRAME.at(frame::ACTIVE[part]));
            }
            if aims {
                asm.word(load, RAX.0, bits);
                asm.bytes(scalar::COUNTING).word(scalar::LOWEST_BIT, RAX.0, RAX);
                asm.short(MOVD_TO_VECTOR, temporary, 0, RAX);
                asm.vector(BROADCAST, temporary, 0, temporary);
                asm.vector(STORE, temporary, 0, FRAME.at(frame::FIRST_LANE[part]));
            }
        }
        for &place in &PLACES[..chunks] {
            asm.word(scalar::SHIFT, 4, place).bytes(&[4]);
        }
    }

    /// The lanes whose results count. Others must not be taken for subnormal floats.
    pub fn active(&self, item: &Item, masking: fn(u8) -> Lanes) -> Lanes {
        if self.micros.varies(item.value) { masking(ACTIVE[item.part]) } else { Lanes::All }
    }

    /// Where a part of a register lies. For a read it may turn out to be uniform.
    fn lanes_of(&mut self, register: Val, item: &Item, is_read: bool) -> Operand {
        let (varies, asm) = (self.micros.varies(item.value), &mut self.values.asm);
        if !varies {
            asm.word(scalar::LOAD, RAX.0, start(register));
            return WORDS.indexed(RAX.0, 2, 0);
        }
        let (place, half) = if asm.is_wide { (item.part, 0) } else { (0, item.part) };
        asm.word(scalar::LOAD, RAX.0, PLACES[place]);
        if is_read {
            asm.word(scalar::AND, RAX.0, spread(register));
        }
        asm.word(scalar::ADD, RAX.0, start(register));
        WORDS.indexed(RAX.0, 2, 32 * half as i32)
    }

    fn item(&mut self, item: &Item) -> Option<()> {
        self.values.begin(item);
        let (is_wide, [temporary, _]) = (self.micros.is_wide, TEMPORARY);
        let quiet = if self.hopes { self.active(item, Lanes::Zeroing) } else { Lanes::All };
        match item.micro(self.micros) {
            Micro::Constant(_) => unreachable!("constants lie in the frame"),
            Micro::Field(offset) => {
                let to = self.values.result()?;
                self.asm().vector(BROADCAST, to, 0, FRAME.at(offset));
            }
            Micro::Read { register, .. } => {
                let (to, from) = (self.values.result()?, self.lanes_of(register, item, true));
                self.asm().vector(LOAD, to, 0, from);
            }
            Micro::Write { register, value } => {
                let (from, to) = (self.values.register(0)?, self.lanes_of(register, item, false));
                self.asm().vector(STORE, from, 0, to);
                if !is_wide && !self.micros.varies(value) {
                    self.asm().vector(STORE, from, 0, WORDS.indexed(RAX.0, 2, 32));
                }
            }
            Micro::Unary(code @ (CVTPS2PH | PMOVDW), _, byte) => {
                let (from, to) = (self.values.register(0)?, self.values.result()?);
                self.asm().vector(code, from, 0, to).bytes(byte.as_slice());
            }
            Micro::Unary(code, _, byte) => {
                let (from, to) = (self.values.anywhere(0), self.values.result()?);
                self.asm().vector(code, to, 0, from).bytes(byte.as_slice());
            }
            Micro::Binary(code, .., byte) => {
                let (a, b) = (self.values.register(0)?, self.values.anywhere(1));
                let is_float = matches!(code, ADDPS | SUBPS | MULPS | DIVPS | MINPS | MAXPS);
                let (to, lanes) =
                    (self.values.result()?, if is_float { quiet } else { Lanes::All });
                self.asm().masked(code, lanes, to, a, b).bytes(byte.as_slice());
            }
            Micro::Shift(code, shift, _, by) => {
                let (from, to) = (self.values.register(0)?, self.values.result()?);
                self.asm().vector(code, shift as u8, to, from).bytes(&[by]);
            }
            Micro::Fma([a, b, _]) => {
                let first = usize::from(!self.micros.varies(a) && self.micros.varies(b));
                let (a, b) = (self.values.register(first)?, self.values.anywhere(1 - first));
                let to = self.values.result_from(2)?;
                self.asm().masked(FMADD231PS, quiet, to, a, b);
            }
            Micro::OddFma(_) => {
                let (a, b) = (self.values.register(0)?, self.values.register(1)?);
                let (c, one) = (self.values.anywhere(2), self.values.anywhere(3));
                self.asm().vector(LOAD, temporary, 0, c).rounding(
                    FMADD231PS,
                    true,
                    [temporary, a, b],
                );
                self.asm().vector(PTESTMD, TESTED, temporary, one);
                let to = self.values.result_from(2)?;
                self.asm().rounding(FMADD231PS, false, [to, a, b]);
                self.asm().masked(LOAD, Lanes::Merging(TESTED), to, 0, temporary.into());
            }
            Micro::Flush(_) => self.flush()?,
            Micro::Choose(code, predicate, [.., no]) => {
                let (a, b) = (self.values.register(0)?, self.values.anywhere(1));
                let lanes = self.active(item, Lanes::Merging);
                self.asm().masked(code, lanes, TESTED, a, b).bytes(predicate.as_slice());
                let is_zero = self.micros.bits(no) == Some(0);
                let no = if is_zero { 0 } else { self.values.register(3)? };
                let (yes, to) = (self.values.anywhere(2), self.values.result()?);
                match is_zero {
                    true => self.asm().masked(LOAD, Lanes::Zeroing(TESTED), to, 0, yes),
                    false => self.asm().masked(PBLENDMD, Lanes::Merging(TESTED), to, no, yes),
                };
            }
            Micro::Blend(_) => {
                let (holds, no) = (self.values.register(0)?, self.values.register(2)?);
                let (yes, to) = (self.values.anywhere(1), self.values.result()?);
                self.asm().vector(BLENDVPS, to, no, yes).bytes(&[holds << 4]);
            }
            Micro::Require(_, otherwise) => {
                let (a, limit) = (self.values.register(0)?, self.values.anywhere(1));
                self.jump_unless_below(item, a, limit, temporary, self.ends[otherwise as usize]);
            }
            Micro::Aim { source, reach, .. } => self.aim(item, source, self.late(reach))?,
            Micro::Fetch { aim, distance, first } => {
                self.fetch(item, aim, (distance - i64::from(self.late(first))) as i32)?
            }
            Micro::Point { source, .. } => self.point(item, source)?,
            Micro::Peek { point, distance, first, bytes } => {
                self.peek(point, (distance - i64::from(self.late(first))) as i32, bytes)?
            }
        }
        self.values.end();
        Some(())
    }

    fn late(&self, constant: V) -> i32 {
        self.micros.bits(constant).expect("its bits are known by now") as i32
    }

    fn flush(&mut self) -> Option<()> {
        let (a, [temporary, _]) = (self.values.register(0)?, TEMPORARY);
        let (exponent, sign) = (self.values.anywhere(1), self.values.anywhere(2));
        if self.micros.is_wide {
            self.asm().vector(PTESTNMD, TESTED, a, exponent);
            let to = self.values.result_from(0)?;
            self.asm().masked(PAND, Lanes::Merging(TESTED), to, to, sign);
            return Some(());
        }
        let (to, zero) = (self.values.result()?, FRAME.at(self.frame.constant(0)));
        let asm = self.asm();
        asm.vector(PAND, temporary, a, exponent).vector(PCMPEQD, temporary, temporary, zero);
        asm.vector(SHIFT, Shift::Right as u8, temporary, temporary).bytes(&[1]);
        asm.vector(PANDN, to, temporary, a);
        Some(())
    }

    /// Jumps unless `a` is below the limit in every active lane.
    pub fn jump_unless_below(&mut self, item: &Item, a: u8, limit: Operand, spare: u8, to: Label) {
        const NOT_BELOW: u8 = 5;
        let (lanes, varies) = (self.active(item, Lanes::Merging), self.micros.varies(item.value));
        let asm = self.asm();
        if asm.is_wide {
            asm.masked(PCMPUD, lanes, TESTED, a, limit).bytes(&[NOT_BELOW]);
            asm.short(KORTESTW, TESTED, 0, TESTED);
        } else {
            asm.vector(PMAXUD, spare, a, limit).vector(PCMPEQD, spare, spare, a);
            let active = if varies { FRAME.at(frame::ACTIVE[item.part]) } else { spare.into() };
            asm.vector(PTEST, spare, 0, active);
        }
        asm.jump(Condition::NotZero, to);
    }
}
