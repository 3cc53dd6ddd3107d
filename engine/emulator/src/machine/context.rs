//! A set of waves that run in step, with their registers and the lanes that they have parked.

use trace_format::{Group, Lane, LaneMask, coordinates};

use crate::ir::{Def, Input, Val};
use crate::job::Job;
use crate::lanes::{Isa, Registers};
use crate::mask::Mask;
use crate::program::{Program, RunEdge, RunMove};

pub struct Context {
    pub registers: Registers,
    /// The block that runs next, or at whose barrier they wait, and the active lanes.
    pub block: usize,
    pub mask: Mask,
    /// The lanes that wait at later blocks, the lowest block last.
    pub parked: Vec<(usize, Mask)>,
    /// How much its loops have polled memory since another context last had a turn.
    pub polled: u32,
    /// A value for each active lane, the lowest first.
    pub scratch: Vec<u64>,
    /// For each axis, the register of the workgroup's coordinate.
    coordinates: [Option<Val>; 3],
}

impl Context {
    pub fn new(job: &Job<'_>, program: &Program) -> Self {
        let mut registers = Registers::new(program.shadows.end as usize, job.slots);
        let mut coordinates = [None; 3];
        for (register, def) in (0..).map(Val).zip(&program.fixed) {
            match *def {
                Def::Constant(bits) => registers.set_uniform(register, bits),
                Def::Input(Input::Groups(axis)) => {
                    registers.set_uniform(register, job.dispatch.groups[axis])
                }
                Def::Input(Input::Group(axis)) => coordinates[axis] = Some(register),
                Def::Input(Input::Fed(_)) | Def::Computed | Def::Shadow => {}
                Def::Input(Input::Wave) if job.threads.len().min(job.stride) <= job.wave_size => {}
                Def::Input(input) => {
                    for (slot, out) in registers.output(register).iter_mut().enumerate() {
                        *out = input_value(job, input, slot);
                    }
                }
            }
        }
        let (parked, scratch) = (Vec::new(), Vec::new());
        Self { registers, block: 0, mask: Mask::EMPTY, parked, polled: 0, scratch, coordinates }
    }

    /// Puts some threads at the entry. Each of the workgroups has `stride` slots.
    pub fn start(&mut self, groups: &[Group], stride: usize, threads: Mask) {
        for (axis, register) in self.coordinates.into_iter().enumerate() {
            let (Some(register), first) = (register, groups[0].coordinates()[axis]) else {
                continue;
            };
            let all = groups.iter().map(|group| group.coordinates()[axis]);
            if all.clone().all(|own| own == first) {
                self.registers.set_uniform(register, first);
            } else {
                let members = self.registers.output(register).chunks_mut(stride);
                members.zip(all).for_each(|(lanes, own)| lanes.fill(own));
            }
        }
        (self.block, self.mask, self.polled) = (0, threads, 0);
        self.parked.clear();
    }

    pub fn clear_shadows(&mut self, program: &Program) {
        program.shadows.clone().for_each(|register| self.registers.set_uniform(Val(register), 0));
    }

    /// Goes on with the lanes at the lowest block. False if none are left.
    #[inline(always)]
    pub fn resume(&mut self) -> bool {
        let Some((block, mask)) = self.parked.last() else { return false };
        self.block = *block;
        self.mask.set(mask);
        self.parked.truncate(self.parked.len() - 1);
        true
    }

    /// Sends all the active lanes along an edge.
    #[inline(always)]
    pub fn take(&mut self, isa: Isa, edge: &RunEdge, tracking: bool) {
        let lowest = self.parked.last().map_or(usize::MAX, |&(block, _)| block);
        if edge.target > lowest {
            let mut mask = Mask::EMPTY;
            mask.merge(&self.mask);
            self.park(isa, edge, &mask, tracking);
            self.resume();
            return;
        }
        let parked = Parked { at_target: edge.target == lowest, anywhere: lowest != usize::MAX };
        apply(&mut self.registers, isa, edge, &self.mask, parked, tracking);
        self.block = edge.target;
        if let Some((_, waiting)) = self.parked.last().filter(|_| parked.at_target) {
            self.mask.merge(waiting);
            self.parked.truncate(self.parked.len() - 1);
        }
    }

    /// Sends some lanes along an edge, to wait at its target.
    #[inline(always)]
    pub fn park(&mut self, isa: Isa, edge: &RunEdge, lanes: &Mask, tracking: bool) {
        let later = self.parked.iter().rposition(|&(block, _)| block >= edge.target);
        let same = later.filter(|&at| self.parked[at].0 == edge.target);
        let parked = Parked { at_target: same.is_some(), anywhere: !self.parked.is_empty() };
        apply(&mut self.registers, isa, edge, lanes, parked, tracking);
        let at = same.unwrap_or_else(|| {
            let at = later.map_or(0, |at| at + 1);
            self.parked.push((edge.target, Mask::EMPTY));
            (at + 1..self.parked.len()).rev().for_each(|at| self.parked.swap(at - 1, at));
            at
        });
        self.parked[at].1.merge(lanes);
    }

    /// The lanes that have not ended.
    pub fn alive(&self) -> Mask {
        let mut alive = self.mask;
        self.parked.iter().for_each(|(_, lanes)| alive.merge(lanes));
        alive
    }

    /// Writes [`Self::scratch`] to the active lanes of two registers.
    pub fn spread_scratch(&mut self, [low, high]: [Val; 2]) {
        for (register, shift) in [(low, 0), (high, 32)] {
            let (out, mut values) = (self.registers.output(register), self.scratch.iter());
            self.mask.slots().for_each(|slot| {
                out[slot] = values.next().map_or(0, |bits| (bits >> shift) as u32)
            });
        }
    }

    /// The first slot and the lanes of each set of active lanes that see each other in a wave op.
    pub fn teams(&self, wave_size: usize, tag: Val) -> Vec<(usize, LaneMask)> {
        let tags = self.registers.view(tag);
        let mut teams = Vec::new();
        for (start, mut rest) in self.mask.waves(wave_size) {
            while let Some(first) = rest.first() {
                let same =
                    |lane: &Lane| tags.at(start + lane.index()) == tags.at(start + first.index());
                let team = if tags.uniform().is_some() {
                    rest
                } else {
                    rest.lanes().filter(same).collect()
                };
                teams.push((start, team));
                rest &= !team;
            }
        }
        teams
    }
}

/// Where other lanes wait, whose values a move must keep.
#[derive(Clone, Copy)]
struct Parked {
    at_target: bool,
    anywhere: bool,
}

#[inline(always)]
fn apply(
    registers: &mut Registers,
    isa: Isa,
    edge: &RunEdge,
    lanes: &Mask,
    parked: Parked,
    tracking: bool,
) {
    let all = if tracking { edge.moves.len() } else { edge.shadows_from };
    for &RunMove { to, from, escapes, swaps } in &edge.moves[..all] {
        if if escapes { parked.anywhere } else { parked.at_target } {
            registers.blend(isa, to, from, lanes);
        } else if swaps {
            registers.swap(to, from);
        } else {
            registers.copy(to, from, lanes);
        }
    }
}

fn input_value(job: &Job<'_>, input: Input, slot: usize) -> u32 {
    let thread = job.threads.get(slot).copied().unwrap_or(0);
    let lane = (slot % job.wave_size) as u32;
    match input {
        Input::Group(_) | Input::Groups(_) | Input::Fed(_) => 0,
        Input::Local(axis) => coordinates(thread.into(), job.plan.maps.group_size)[axis],
        Input::LocalIndex => thread,
        Input::Lane => lane,
        Input::Wave => (slot % job.stride / job.wave_size) as u32,
        Input::Member(factor) => (slot / job.stride) as u32 * factor,
        Input::LanesBelow(word) => (LaneMask::first_lanes(lane).0 >> (32 * word)) as u32,
        Input::OwnLane(word) => (1u128 << lane >> (32 * word)) as u32,
    }
}
