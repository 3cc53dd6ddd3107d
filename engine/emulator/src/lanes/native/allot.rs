//! Puts micro-operations into an order, and gives their values the CPU's registers. When those run out,
//! the value that is needed last goes to the frame.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::emit::{FRAME, TEMPORARY};
use super::frame::{Frame, spare_lines};
use super::micro::{Micro, Micros, V};
use super::x86::{Assembler, LOAD, Operand, STORE};

const NEVER: u32 = u32::MAX;

/// A micro-operation for one part.
pub struct Item {
    pub value: V,
    pub part: usize,
    /// Its result, and then its operands.
    uses: SmallVec<[Use; 5]>,
}

#[derive(Clone, Copy)]
struct Use {
    /// Twice the index of the value, and its part if it varies.
    id: u32,
    /// The position of the next item that needs it.
    next: u32,
}

impl Item {
    pub fn micro(&self, micros: &Micros) -> Micro {
        micros.list[self.value.0 as usize]
    }
}

fn registers(micros: &Micros) -> u8 {
    if micros.is_wide { 32 } else { 16 }
}

/// The items, first those that do not vary, and the number of parts. `chunks` are those of a workgroup.
pub fn schedule(micros: &Micros, chunks: u32) -> (Vec<Item>, usize) {
    let needed = micros.needed();
    let is_work =
        |&V(at): &V| needed[at as usize] && !matches!(micros.list[at as usize], Micro::Constant(_));
    let (repeated, once): (Vec<V>, Vec<V>) =
        (0..micros.list.len() as u32).map(V).filter(is_work).partition(|&it| micros.varies(it));
    let has_room = 2 * most_alive(micros, &repeated) + 2 <= usize::from(registers(micros));
    let mut order: Vec<_> = once.iter().map(|&value| (value, 0)).collect();
    let parts = if micros.is_wide && !(has_room && chunks > 1) { 1 } else { 2 };
    if parts == 2 && has_room {
        order.extend(repeated.iter().flat_map(|&value| [(value, 0), (value, 1)]));
    } else {
        order.extend((0..parts).flat_map(|part| repeated.iter().map(move |&value| (value, part))));
    }
    let mut next = vec![NEVER; 2 * micros.list.len()];
    let item = |(position, (value, part)): (usize, (V, usize))| {
        let all = [value].into_iter().chain(micros.list[value.0 as usize].operands());
        let ids = all.map(|it| 2 * it.0 + if micros.varies(it) { part as u32 } else { 0 });
        let uses: SmallVec<_> = ids.map(|id| Use { id, next: next[id as usize] }).collect();
        uses.iter().for_each(|it: &Use| next[it.id as usize] = position as u32);
        Item { value, part, uses }
    };
    let mut items: Vec<_> = order.into_iter().enumerate().rev().map(item).collect();
    items.reverse();
    (items, parts)
}

fn most_alive(micros: &Micros, order: &[V]) -> usize {
    let (mut is_alive, mut alive, mut most) = (vec![false; micros.list.len()], 0, 0);
    for value in order.iter().rev() {
        alive -= usize::from(is_alive[value.0 as usize]);
        for operand in micros.list[value.0 as usize].operands() {
            let is_new = !std::mem::replace(&mut is_alive[operand.0 as usize], true);
            alive += usize::from(is_new && micros.varies(operand));
        }
        most = most.max(alive);
    }
    most
}

#[derive(Clone, Copy, Default)]
struct Place {
    register: Option<u8>,
    /// Its offset in the frame, and whether it must stay there for the next turn of the loop.
    line: Option<i32>,
    stays: bool,
    next: u32,
}

pub struct Allotment {
    pub asm: Assembler,
    places: Vec<Place>,
    /// For each register, the value in it.
    holders: Vec<Option<u32>>,
    /// The registers that the current item has been given, and its values.
    pinned: u32,
    uses: SmallVec<[Use; 5]>,
    spare: Vec<i32>,
    aims: FxHashMap<(V, usize), [i32; 2]>,
}

impl Allotment {
    pub fn new(micros: &Micros, items: &[Item], frame: &mut Frame) -> Self {
        let mut places = vec![Place::default(); 2 * micros.list.len()];
        for &Use { id, .. } in items.iter().flat_map(|item| &item.uses) {
            if let Micro::Constant(bits) = micros.list[id as usize / 2] {
                let place = &mut places[id as usize];
                (place.line, place.stays) =
                    (place.line.or_else(|| Some(frame.constant(bits))), true);
            }
        }
        Self {
            asm: Assembler::new(micros.is_wide),
            places,
            holders: vec![None; registers(micros).into()],
            pinned: 0,
            uses: SmallVec::new(),
            spare: spare_lines().rev().collect(),
            aims: FxHashMap::default(),
        }
    }

    pub fn begin(&mut self, item: &Item) {
        (self.uses, self.pinned) = (item.uses.clone(), 0);
        for &Use { id, next } in &item.uses {
            let place = &mut self.places[id as usize];
            place.next = next;
            self.pinned |= place.register.map_or(0, |register| 1 << register);
        }
    }

    pub fn end(&mut self) {
        for at in 0..self.uses.len() {
            self.release(at);
            let place = &mut self.places[self.uses[at].id as usize];
            if place.next == NEVER && !place.stays {
                self.spare.extend(place.line.take());
            }
        }
    }

    /// An operand of the current item, in a register.
    pub fn register(&mut self, operand: usize) -> Option<u8> {
        match self.anywhere(operand) {
            Operand::Register(register) => Some(register),
            line => {
                let register = self.take(self.uses[operand + 1].id)?;
                self.asm.vector(LOAD, register, 0, line);
                Some(register)
            }
        }
    }

    pub fn anywhere(&self, operand: usize) -> Operand {
        match self.places[self.uses[operand + 1].id as usize] {
            Place { register: Some(register), .. } => register.into(),
            Place { line, .. } => FRAME.at(line.expect("a value is somewhere until its last use")),
        }
    }

    /// The register for the result, which may be that of an operand.
    pub fn result(&mut self) -> Option<u8> {
        (1..self.uses.len()).for_each(|at| self.release(at));
        self.result_apart()
    }

    /// The same, but none that an operand is in.
    pub fn result_apart(&mut self) -> Option<u8> {
        self.take(self.uses[0].id)
    }

    /// The register for the result, which begins as a copy of one operand.
    pub fn result_from(&mut self, operand: usize) -> Option<u8> {
        let from = self.anywhere(operand);
        self.release(operand + 1);
        if let Operand::Register(own) = from
            && self.holders[usize::from(own)].is_none()
        {
            return Some(self.give(own, self.uses[0].id));
        }
        let to = self.result_apart()?;
        self.asm.vector(LOAD, to, 0, from);
        Some(to)
    }

    /// The lines of the frame in which an aim is noted.
    pub fn lines_for(&mut self, aim: V, part: usize) -> Option<[i32; 2]> {
        if !self.aims.contains_key(&(aim, part)) {
            self.aims.insert((aim, part), [self.spare.pop()?, self.spare.pop()?]);
        }
        self.aims.get(&(aim, part)).copied()
    }

    /// Before the loop: what it needs goes to the frame, and stays there.
    pub fn empty_registers(&mut self) -> Option<()> {
        (0..self.holders.len() as u8).try_for_each(|register| self.evict(register))?;
        self.places.iter_mut().for_each(|place| place.stays |= place.line.is_some());
        Some(())
    }

    /// Frees the register of a value that is not needed again.
    fn release(&mut self, at: usize) {
        let place = &mut self.places[self.uses[at].id as usize];
        if let Some(register) = place.register.take_if(|_| place.next == NEVER) {
            self.holders[usize::from(register)] = None;
            self.pinned &= !(1 << register);
        }
    }

    fn take(&mut self, id: u32) -> Option<u8> {
        let all = TEMPORARY.len() as u8..self.holders.len() as u8;
        let unpinned = all.filter(|register| self.pinned >> register & 1 == 0);
        let holder = |register: &u8| self.holders[usize::from(*register)];
        let next_use = |register: &u8| holder(register).map(|id| self.places[id as usize].next);
        let empty = unpinned.clone().find(|register| holder(register).is_none());
        let register = empty.or_else(|| unpinned.max_by_key(next_use))?;
        self.evict(register)?;
        Some(self.give(register, id))
    }

    fn give(&mut self, register: u8, id: u32) -> u8 {
        (self.holders[usize::from(register)], self.places[id as usize].register) =
            (Some(id), Some(register));
        self.pinned |= 1 << register;
        register
    }

    fn evict(&mut self, register: u8) -> Option<()> {
        let Some(id) = self.holders[usize::from(register)].take() else { return Some(()) };
        let place = &mut self.places[id as usize];
        place.register = None;
        if place.line.is_none() {
            let line = *place.line.insert(self.spare.pop()?);
            self.asm.vector(STORE, register, 0, FRAME.at(line));
        }
        Some(())
    }
}
