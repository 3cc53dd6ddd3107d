//! The machine code of loads. Words that lie close together are loaded as whole vectors and then
//! picked. Others are loaded one by one, which on many CPUs is faster than the gather instruction.
//!
//! An *aim* leaves a line of the frame with the address that its indices count from, and their spread.
//! The indices of scattered words get a second line. Scattered vectors are copied to a *stage* first,
//! where they lie close together.

use super::allot::Item;
use super::emit::{ACTIVE, Emitter, FRAME, R11, RAX, TEMPORARY, TESTED};
use super::frame::{self, source_room, source_start};
use super::micro::V;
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
/// Where the words of a stage begin.
const STAGED: i32 = 64;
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
        let (is_wide, size) = (self.micros.is_wide, (reach as u32 / 4 + 1).ilog2() as u8);
        let stage = frame::stage(self.stages).filter(|_| reach == 4 || reach == 12 && is_wide);
        let asm = &mut self.values.asm;
        match is_wide {
            true => asm.masked(LOAD, Lanes::Zeroing(ACTIVE[item.part]), indices, 0, words.into()),
            false => asm.vector(PAND, indices, words, FRAME.at(frame::ACTIVE[item.part])),
        };
        asm.vector(STORE, indices, 0, FRAME.at(stage.unwrap_or(list))).quad(
            scalar::LOAD,
            RAX.0,
            FRAME.at(source_start(source)),
        );
        if let Some(stage) = stage {
            let routine = *self.routines[usize::from(size)].get_or_insert_with(|| asm.label());
            asm.quad(scalar::ADDRESS, R11.0, FRAME.at(stage)).jump(Condition::Call, routine);
            asm.quad(scalar::ADDRESS, RAX.0, R11.at(STAGED));
            asm.vector(LOAD, indices, 0, FRAME.at(frame::LANES));
            asm.vector(SHIFT, Shift::Left as u8, indices, indices).bytes(&[size]);
            note_aim(asm, line, if is_wide && size == 1 { Spread::Narrow } else { Spread::Wide });
            self.stages += 1;
        } else {
            note_aim(asm, line, Spread::Scattered);
        }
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
        let gather = *self.routines[0].get_or_insert_with(|| asm.label());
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
        asm.quad(scalar::ADDRESS, RAX.0, RAX.at(distance)).quad(
            scalar::ADDRESS,
            R11.0,
            FRAME.at(list),
        );
        asm.jump(Condition::Call, gather);
        asm.vector(LOAD, to, 0, TEMPORARY[0]);
        asm.jump(Condition::Always, done);
        asm.is_aside = false;
        Some(())
    }

    /// Each loads from `RAX`, by the indices at `R11`.
    pub fn load_routines(&mut self) {
        let asm = &mut self.values.asm;
        asm.is_aside = true;
        for (size, label) in (0..).zip(self.routines).filter_map(|(size, it)| Some((size, it?))) {
            asm.place(label);
            asm.bytes(&[scalar::PUSH + INDEX.0]);
            (0..if asm.is_wide { 16 } else { 8 }).for_each(|lane| load_lane(asm, size, lane));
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

/// One word goes to its lane of the first temporary. Two or four words go to the stage, by whole vectors.
fn load_lane(asm: &mut Assembler, size: u8, lane: u8) {
    let (each, quarters) = (4 >> size, if asm.is_wide { 4 } else { 2 });
    let (vector, quarter, place) = (lane / each / quarters, lane / each % quarters, lane % each);
    let (to, from) = (TEMPORARY[usize::from(quarter > 0)], RAX.indexed(INDEX.0, 2, 0));
    asm.word(scalar::LOAD, INDEX.0, R11.at(4 * i32::from(lane)));
    match place {
        0 => asm.short([MOVD_TO_VECTOR, MOVQ_TO_VECTOR, LOAD][usize::from(size)], to, 0, from),
        _ => asm.short(if size == 0 { PINSRD } else { PINSRQ }, to, to, from).bytes(&[place]),
    };
    if place + 1 == each && quarter > 0 {
        asm.vector(INSERT_128, TEMPORARY[0], TEMPORARY[0], to).bytes(&[quarter]);
        if size > 0 && quarter + 1 == quarters {
            let offset = STAGED + 16 * i32::from(quarters) * i32::from(vector);
            asm.vector(STORE, TEMPORARY[0], 0, R11.at(offset));
        }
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
