//! Seeded programs of nested branches, loops, switches and calls, against a model of maximal
//! reconvergence that walks the program's tree with one wave's set of lanes.

use spirv::{Op, StorageClass};
use trace_format::{RunOptions, Schedule, SwitchGrouping, WAVE_SIZES};

use super::Random;
use super::shader::{Shader, UINT, at_size, run};

/// Each thread has one word of state, which decides its branches and takes in what wave ops give.
enum Statement {
    /// Mixes the sum of the active lanes' states into the own.
    Sum,
    /// Tests two bits of the state.
    If(u32, Vec<Statement>, Vec<Statement>),
    /// Runs up to three turns.
    Loop(Vec<Statement>),
    /// On two bits of the state: case 0, cases 1 and 2, which may fall through, and the default.
    Switch {
        shift: u32,
        cases: [Vec<Statement>; 3],
        falls: bool,
    },
    Call(Vec<Statement>),
    Break,
    Continue,
    Return,
}

#[derive(Clone, Copy, Default)]
struct Allowed {
    breaks: bool,
    continues: bool,
}

fn generate(random: &mut Random, depth: u32, allowed: Allowed) -> Vec<Statement> {
    let mut body = Vec::new();
    for _ in 0..=random.below(3) {
        let shift = random.below(30);
        let choice = if depth == 0 { 0 } else { random.below(9) };
        let mut inner = |allowed| generate(random, depth - 1, allowed);
        let mut leave = |jump| {
            Statement::If(shift, inner(allowed).into_iter().chain([jump]).collect(), Vec::new())
        };
        body.push(match choice {
            0 => continue,
            1 if allowed.breaks => leave(Statement::Break),
            2 if allowed.continues => leave(Statement::Continue),
            3 => leave(Statement::Return),
            4 | 5 => Statement::Loop(inner(Allowed { breaks: true, continues: true })),
            6 => Statement::Call(inner(Allowed::default())),
            7 => {
                let cases = [(); 3].map(|()| inner(Allowed { breaks: true, ..allowed }));
                Statement::Switch { shift, cases, falls: shift.is_multiple_of(2) }
            }
            _ => Statement::If(shift, inner(allowed), inner(allowed)),
        });
        body.push(Statement::Sum);
    }
    body.insert(0, Statement::Sum);
    body
}

struct Model {
    states: Vec<u32>,
    grouping: SwitchGrouping,
    /// The lanes that wait at the end of the innermost construct that takes each kind of jump.
    broke: u128,
    continued: u128,
}

impl Model {
    fn lanes_where(&self, lanes: u128, test: impl Fn(u32) -> bool) -> u128 {
        (0..self.states.len())
            .filter(|&lane| test(self.states[lane]))
            .map(|lane| 1 << lane)
            .sum::<u128>()
            & lanes
    }

    /// Returns the lanes that reach the end of the body.
    fn walk(&mut self, body: &[Statement], lanes: u128) -> u128 {
        body.iter().fold(
            lanes,
            |lanes, statement| if lanes == 0 { 0 } else { self.step(statement, lanes) },
        )
    }

    fn step(&mut self, statement: &Statement, mut lanes: u128) -> u128 {
        match statement {
            Statement::Sum => {
                let active = (0..self.states.len()).filter(|lane| lanes >> lane & 1 != 0);
                let sum =
                    active.clone().fold(0u32, |sum, lane| sum.wrapping_add(self.states[lane]));
                active.for_each(|lane| {
                    self.states[lane] =
                        (self.states[lane].wrapping_mul(0x0100_0193) ^ sum).rotate_right(7)
                });
                lanes
            }
            Statement::If(shift, yes, no) => {
                let taken = self.lanes_where(lanes, |state| state >> shift & 3 == 0);
                self.walk(yes, taken) | self.walk(no, lanes & !taken)
            }
            Statement::Loop(body) => {
                let outer = (std::mem::take(&mut self.broke), std::mem::take(&mut self.continued));
                for _ in 0..3 {
                    lanes = self.walk(body, lanes) | std::mem::take(&mut self.continued);
                    let done = self.lanes_where(lanes, |state| state & 3 == 0);
                    (self.broke, lanes) = (self.broke | done, lanes & !done);
                }
                self.continued = outer.1;
                lanes | std::mem::replace(&mut self.broke, outer.0)
            }
            Statement::Switch { shift, cases, falls } => {
                let outer = std::mem::take(&mut self.broke);
                let by_value = [0, 1, 2, 3]
                    .map(|value| self.lanes_where(lanes, |state| state >> shift & 3 == value));
                let groups = if self.grouping == SwitchGrouping::ByValue {
                    by_value.to_vec()
                } else {
                    vec![lanes]
                };
                for group in groups {
                    self.broke |= self.walk(&cases[0], by_value[0] & group);
                    let through = self.walk(&cases[1], (by_value[1] | by_value[2]) & group);
                    let (fallen, done) = if *falls { (through, 0) } else { (0, through) };
                    self.broke |= done | self.walk(&cases[2], by_value[3] & group | fallen);
                }
                std::mem::replace(&mut self.broke, outer)
            }
            Statement::Call(body) => {
                self.walk(body, lanes);
                lanes
            }
            Statement::Break => {
                self.broke |= lanes;
                0
            }
            Statement::Continue => {
                self.continued |= lanes;
                0
            }
            Statement::Return => 0,
        }
    }
}

/// `targets` are where `break` and `continue` go.
fn emit(s: &mut Shader, state: u32, body: &[Statement], targets: [u32; 2]) {
    let zero = s.uint(0);
    let bits = |s: &mut Shader, shift| {
        let value = s.load(state, zero);
        let shifted = s.with(Op::ShiftRightLogical, value, shift);
        s.with(Op::BitwiseAnd, shifted, 3)
    };
    let arm = |s: &mut Shader, label, body: &[Statement], targets, next| {
        s.label(label);
        emit(s, state, body, targets);
        s.emit(Op::Branch, &[next]);
    };
    for statement in body {
        let [first, second, third, merge] = [(); 4].map(|()| s.id());
        match statement {
            Statement::Sum => {
                let (value, uint) = (s.load(state, zero), s.ty(UINT));
                let terms = [
                    s.with(Op::IMul, value, 0x0100_0193),
                    s.wave(Op::GroupNonUniformIAdd, uint, &[0, value]),
                ];
                let mixed = s.op(Op::BitwiseXor, UINT, &terms);
                let halves = [
                    s.with(Op::ShiftRightLogical, mixed, 7),
                    s.with(Op::ShiftLeftLogical, mixed, 25),
                ];
                let rotated = s.op(Op::BitwiseOr, UINT, &halves);
                s.store(state, zero, rotated);
                continue;
            }
            Statement::Call(body) => {
                s.call(|s| emit(s, state, body, [0; 2]));
                continue;
            }
            Statement::Loop(body) => {
                let turns = s.array(StorageClass::Private, 1);
                s.store(turns, zero, zero);
                s.repeat(
                    |s, targets| emit(s, state, body, targets),
                    |s| {
                        let (before, low) = (s.load(turns, zero), bits(s, 0));
                        let after = s.with(Op::IAdd, before, 1);
                        s.store(turns, zero, after);
                        let tests =
                            [s.with(Op::ULessThan, after, 3), s.with(Op::INotEqual, low, 0)];
                        s.op(Op::LogicalAnd, trace_format::Scalar::Bool, &tests)
                    },
                );
                continue;
            }
            Statement::If(shift, yes, no) => {
                let value = bits(s, *shift);
                let condition = s.with(Op::IEqual, value, 0);
                s.emit(Op::SelectionMerge, &[merge, 0]);
                s.emit(Op::BranchConditional, &[condition, first, second]);
                arm(s, first, yes, targets, merge);
                arm(s, second, no, targets, merge);
            }
            Statement::Switch { shift, cases, falls } => {
                let selector = bits(s, *shift);
                s.emit(Op::SelectionMerge, &[merge, 0]);
                s.emit(Op::Switch, &[selector, third, 0, first, 1, second, 2, second]);
                let nexts = [merge, if *falls { third } else { merge }, merge];
                for ((label, case), next) in
                    [first, second, third].into_iter().zip(cases).zip(nexts)
                {
                    arm(s, label, case, [merge, targets[1]], next);
                }
            }
            Statement::Break => s.emit(Op::Branch, &targets[..1]),
            Statement::Continue => s.emit(Op::Branch, &targets[1..]),
            Statement::Return => s.emit(Op::Return, &[]),
        }
        s.label(merge);
    }
}

fn check(seed: u64, grouping: SwitchGrouping) {
    let mut random = Random(seed);
    let program = generate(&mut random, 3, Allowed::default());
    let input: Vec<u32> = (0..150).map(|_| random.bits() as u32).collect();
    let mut s = Shader::new(input.len() as u32);
    let (state, zero) = (s.array(StorageClass::Private, 1), s.uint(0));
    let first = s.load(s.input, s.thread);
    s.store(state, zero, first);
    s.call(|s| emit(s, state, &program, [0; 2]));
    let last = s.load(state, zero);
    s.store(s.output, s.thread, last);
    let dispatch = s.finish(1, &input, input.len());
    for size in WAVE_SIZES {
        let expected = input.chunks(size as usize).flat_map(|states| {
            let mut model = Model { states: states.to_vec(), grouping, broke: 0, continued: 0 };
            model.walk(&program, model.lanes_where(u128::MAX, |_| true));
            model.states.into_iter().map(Some)
        });
        let options = RunOptions {
            schedule: Schedule { switch: grouping, ..Schedule::default() },
            ..at_size(size)
        };
        assert_eq!(
            run(&dispatch, &options).output,
            expected.collect::<Vec<_>>(),
            "seed {seed} with {size} lanes"
        );
    }
}

#[test]
fn lanes_rejoin_as_the_model_has_it() {
    (0..40).for_each(|seed| check(seed, SwitchGrouping::ByTarget));
}

#[test]
fn a_switch_can_run_each_value_apart() {
    (40..70).for_each(|seed| check(seed, SwitchGrouping::ByValue));
}
