//! The machine code of loads. Words that lie close together are loaded as whole vectors and then
//! picked. Others are loaded one by one, which on many CPUs is faster than the gather instruction.
//!
//! An *aim* leaves a line of the frame with the address that its indices count from, and their spread.
//! The indices of scattered words get a second line, and words that lie side by side for each lane are
//! copied to a [stage](super::stages) together.

use super::allot::Item;
use super::emit::{ACTIVE, Emitter, FRAME, R11, RAX, TEMPORARY, TESTED};
use super::frame::{self, source_room, source_start};
use super::micro::V;
use super::stages::Staged;
use super::x86::*;

/// How far apart the words of an aim lie.
#[derive(Clone, Copy)]
enum Spread {
    /// One instruction picks them.
    Narrow = 0,
    /// Two do.
    Wide = 1,
    Scattered = 2,
}

const SPREAD: i32 = 8;
const INDEX: Gpr = Gpr(1);

impl Emitter<'_> {
    /// The words that one instruction picks from.
    fn window(&self) -> u32 {
        if self.micros.is_wide { 32 } else { 8 }
    }

    /// `reach` is the greatest distance of a load from the aim, in bytes.
    pub fn aim(&mut self, item: &Item, source: usize, reach: i32) -> Option<()> {
        let (words, [line, list]) =
            (self.values.register(0)?, self.values.lines_for(item.value, item.part)?);
        let [wide, scattered, done] = [(); 3].map(|()| self.asm().label());
        let [first, indices] = TEMPORARY;
        for (spread, otherwise) in [(Spread::Narrow, wide), (Spread::Wide, scattered)] {
            let window = self.window() << spread as u32;
            self.asm().vector(LOAD, first, 0, FRAME.at(frame::FIRST_LANE[item.part]));
            self.asm().vector(PERMD, first, first, words);
            if let (Spread::Narrow, true) = (spread, self.micros.is_wide) {
                // Half the window has room for lanes that come before the first.
                let aligned = self.splat(!(window / 2 - 1));
                self.asm().vector(PAND, first, first, aligned);
            }
            self.asm().short(MOVD_TO_GPR, first, 0, RAX).vector(PSUBD, indices, words, first);
            let limit = self.splat(window);
            self.jump_unless_below(item, indices, limit, first, otherwise);
            let asm = self.asm();
            asm.quad(scalar::SHIFT, 4, RAX).bytes(&[2]);
            asm.quad(scalar::ADDRESS, R11.0, RAX.at(reach + 4 * window as i32));
            asm.quad(scalar::COMPARE, R11.0, FRAME.at(source_room(source)));
            asm.jump(Condition::Above, scattered);
            asm.quad(scalar::ADD, RAX.0, FRAME.at(source_start(source)));
            note_aim(asm, line, spread);
            if asm.is_aside {
                asm.jump(Condition::Always, done);
            }
            asm.is_aside = true;
            asm.place(otherwise);
        }
        let asm = &mut self.values.asm;
        match asm.is_wide {
            true => asm.masked(LOAD, Lanes::Zeroing(ACTIVE[item.part]), indices, 0, words.into()),
            false => asm.vector(PAND, indices, words, FRAME.at(frame::ACTIVE[item.part])),
        };
        asm.vector(STORE, indices, 0, FRAME.at(list));
        asm.quad(scalar::LOAD, RAX.0, FRAME.at(source_start(source)));
        note_aim(asm, line, Spread::Scattered);
        asm.jump(Condition::Always, done);
        asm.is_aside = false;
        asm.place(done);
        let to = self.values.result()?;
        self.asm().vector(LOAD, to, 0, indices);
        Some(())
    }

    pub fn fetch(&mut self, item: &Item, aim: V, distance: i32) -> Option<()> {
        let (indices, [line, list]) =
            (self.values.register(0)?, self.values.lines_for(aim, item.part)?);
        let (to, window) = (self.values.result_apart()?, self.window());
        let ([upper, _], is_upper) = (TEMPORARY, self.splat(window));
        let [wide, scattered, done] = [(); 3].map(|()| self.asm().label());
        let asm = &mut self.values.asm;
        asm.quad(scalar::LOAD, RAX.0, FRAME.at(line));
        asm.word(scalar::WITH_BYTE, 7, FRAME.at(line + SPREAD)).bytes(&[Spread::Narrow as u8]);
        asm.jump(Condition::NotZero, wide);
        pick(asm, to, indices, distance);
        asm.place(done);

        asm.is_aside = true;
        asm.place(wide);
        asm.word(scalar::WITH_BYTE, 7, FRAME.at(line + SPREAD)).bytes(&[Spread::Wide as u8]);
        asm.jump(Condition::NotZero, scattered);
        pick(asm, to, indices, distance);
        pick(asm, upper, indices, distance + 4 * window as i32);
        let other = TEMPORARY[1];
        if asm.is_wide {
            asm.vector(PTESTMD, TESTED, indices, is_upper);
            asm.masked(LOAD, Lanes::Merging(TESTED), to, 0, upper.into());
        } else {
            asm.vector(SHIFT, Shift::Left as u8, other, indices)
                .bytes(&[31 - window.ilog2() as u8]);
            asm.vector(BLENDVPS, to, to, upper).bytes(&[other << 4]);
        }
        asm.jump(Condition::Always, done);

        asm.place(scattered);
        let mut call = |asm: &mut Assembler, size: usize, distance: i32, indices: i32| {
            asm.quad(scalar::ADDRESS, RAX.0, RAX.at(distance));
            asm.quad(scalar::ADDRESS, R11.0, FRAME.at(indices));
            let routine = *self.routines[size].get_or_insert_with(|| asm.label());
            asm.jump(Condition::Call, routine);
        };
        if let Some(&Staged { stage, word, fills }) = self.stages.get(&(item.value, item.part)) {
            if let Some(size) = fills {
                asm.vector(LOAD, to, 0, FRAME.at(list)).vector(STORE, to, 0, FRAME.at(stage));
                call(asm, size, distance - 4 * i32::from(word), stage);
            }
            for (pair, register) in [(0, to), (2, upper)] {
                let [first, second] = [pair, pair + 1].map(|place| FRAME.at(stage + staged(place)));
                asm.vector(LOAD, register, 0, first);
                asm.vector(SHUFPS, register, register, second).bytes(&[word * 0b01_01_01_01]);
            }
            asm.vector(SHUFPS, to, to, upper).bytes(&[0b10_00_10_00]);
        } else {
            call(asm, 0, distance, list);
            asm.vector(LOAD, to, 0, TEMPORARY[0]);
        }
        asm.jump(Condition::Always, done);
        asm.is_aside = false;
        Some(())
    }

    /// Each loads from `RAX`, by the indices at `R11`.
    pub fn load_routines(&mut self) {
        let asm = &mut self.values.asm;
        asm.is_aside = true;
        for (size, label) in (0u8..).zip(self.routines).filter_map(|(size, it)| Some((size, it?))) {
            asm.place(label);
            asm.bytes(&[scalar::PUSH + INDEX.0]);
            if size == 0 {
                gather(asm)
            } else {
                fill_stage(asm, size == 2)
            }
            asm.bytes(&[scalar::POP + INDEX.0]).bytes(scalar::BACK);
        }
        asm.is_aside = false;
    }

    pub fn point(&mut self, item: &Item, source: usize) -> Option<()> {
        let (offset, [line, _]) = (self.values.register(0)?, self.values.lines_for(item.value, 0)?);
        let asm = self.asm();
        asm.short(MOVD_TO_GPR, offset, 0, RAX);
        asm.quad(scalar::ADD, RAX.0, FRAME.at(source_start(source)));
        asm.quad(scalar::STORE, RAX.0, FRAME.at(line));
        Some(())
    }

    pub fn peek(&mut self, point: V, distance: i32, bytes: u32) -> Option<()> {
        let ([line, _], to) = (self.values.lines_for(point, 0)?, self.values.result()?);
        let code = [BROADCAST_BYTE, BROADCAST_WORD, BROADCAST][bytes.ilog2() as usize];
        self.asm().quad(scalar::LOAD, RAX.0, FRAME.at(line)).vector(code, to, 0, RAX.at(distance));
        Some(())
    }

    fn splat(&mut self, bits: u32) -> Operand {
        FRAME.at(self.frame.constant(u64::from(bits) << 32 | u64::from(bits)))
    }
}

/// The parts of 128 bits in a vector.
fn quarters(asm: &Assembler) -> u8 {
    if asm.is_wide { 4 } else { 2 }
}

/// Where a lane's first word lies.
fn word_of(asm: &mut Assembler, lane: u8) -> Operand {
    asm.word(scalar::LOAD, INDEX.0, R11.at(4 * i32::from(lane)));
    RAX.indexed(INDEX.0, 2, 0)
}

/// One word goes to each lane of the first temporary.
fn gather(asm: &mut Assembler) {
    for quarter in 0..quarters(asm) {
        let (to, from) = (TEMPORARY[usize::from(quarter > 0)], word_of(asm, 4 * quarter));
        asm.short(MOVD_TO_VECTOR, to, 0, from);
        for place in 1..4 {
            let from = word_of(asm, 4 * quarter + place);
            asm.short(PINSRD, to, to, from).bytes(&[place]);
        }
        if quarter > 0 {
            asm.vector(INSERT_128, TEMPORARY[0], TEMPORARY[0], to).bytes(&[quarter]);
        }
    }
}

/// Where in a stage the words of the lanes with this place in their quarter lie.
fn staged(place: u8) -> i32 {
    frame::LINE * (1 + i32::from(place))
}

/// Two words of each lane, or four, go to the stage at `R11`.
fn fill_stage(asm: &mut Assembler, are_four: bool) {
    let [all, one] = TEMPORARY;
    for place in 0..4 {
        let from = word_of(asm, place);
        asm.short(if are_four { LOAD } else { MOVQ_TO_VECTOR }, all, 0, from);
        for quarter in 1..quarters(asm) {
            let mut from = word_of(asm, 4 * quarter + place);
            if !are_four {
                asm.short(MOVQ_TO_VECTOR, one, 0, from);
                from = one.into();
            }
            asm.vector(INSERT_128, all, all, from).bytes(&[quarter]);
        }
        asm.vector(STORE, all, 0, R11.at(staged(place)));
    }
}

fn note_aim(asm: &mut Assembler, line: i32, spread: Spread) {
    asm.quad(scalar::STORE, RAX.0, FRAME.at(line));
    asm.word(scalar::SET, 0, FRAME.at(line + SPREAD)).bytes(&[spread as u8, 0, 0, 0]);
}

fn pick(asm: &mut Assembler, to: u8, indices: u8, distance: i32) {
    if asm.is_wide {
        asm.vector(LOAD, to, 0, RAX.at(distance)).vector(
            PERMT2D,
            to,
            indices,
            RAX.at(distance + 64),
        );
    } else {
        asm.vector(PERMD, to, indices, RAX.at(distance));
    }
}
