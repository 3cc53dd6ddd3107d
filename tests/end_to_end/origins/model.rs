//! Runs a program in one thread, with the history of each scalar beside it.

use std::ops::Range;

use super::program::{Index, Place, Program, Statement, Type, VARIABLES, Value};

/// A line at which a scalar had a value.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub line: usize,
    pub value: u32,
    /// Whether the line assigns it. Else it passes there, and a compiler need not write it.
    pub is_assignment: bool,
}

/// The first is where the scalar began.
type History = Vec<Hop>;

/// The history of each output.
pub fn run(program: &Program, thread: u32) -> Vec<History> {
    let mut frame = Frame::new(program, &VARIABLES, thread);
    frame.run(&program.body);
    program.outputs.iter().flat_map(|place| frame.read(place)).collect()
}

struct Frame<'p> {
    program: &'p Program,
    types: &'p [Type],
    variables: Vec<Vec<History>>,
    thread: u32,
    counter: u32,
}

/// The scalars after they were at a line, where `added` was added.
fn at(mut scalars: Vec<History>, line: usize, added: u32, is_assignment: bool) -> Vec<History> {
    for history in &mut scalars {
        let value = history.last().map_or(0, |hop| hop.value) + added;
        history.push(Hop { line, value, is_assignment });
    }
    scalars
}

impl<'p> Frame<'p> {
    fn new(program: &'p Program, types: &'p [Type], thread: u32) -> Self {
        let variables = types.iter().map(|ty| vec![History::new(); ty.scalars()]).collect();
        Self { program, types, variables, thread, counter: 0 }
    }

    fn index(&self, index: Index) -> usize {
        let number = match index {
            Index::Fixed(position) => position,
            Index::Thread(shift) => self.thread + shift,
            Index::Counter(shift) => self.counter + shift,
        };
        number as usize % 3
    }

    fn range(&self, place: &Place) -> Range<usize> {
        let (mut ty, mut start) = (self.types[place.variable], 0);
        for position in place.path.iter().map(|&index| self.index(index)) {
            start += (0..position).map(|before| ty.part(before).scalars()).sum::<usize>();
            ty = ty.part(position);
        }
        start..start + ty.scalars()
    }

    fn read(&self, place: &Place) -> Vec<History> {
        self.variables[place.variable][self.range(place)].to_vec()
    }

    fn write(&mut self, place: &Place, scalars: Vec<History>) {
        let range = self.range(place);
        self.variables[place.variable].splice(range, scalars);
    }

    fn run(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Assign { to, value, line } => {
                    let (scalars, added) = self.evaluate(value, *line);
                    let mut scalars = at(scalars, *line, added, true);
                    // A compiler may drop a write that changes nothing.
                    for (new, old) in scalars.iter_mut().zip(self.read(to)) {
                        if let (Some(new), Some(old)) = (new.last_mut(), old.last()) {
                            new.is_assignment = new.value != old.value;
                        }
                    }
                    self.write(to, scalars);
                }
                Statement::If(index, yes, no) => {
                    self.run(if self.index(*index) == 0 { yes } else { no })
                }
                Statement::Loop(body) => (0..2).for_each(|counter| {
                    self.counter = counter;
                    self.run(body);
                }),
            }
        }
    }

    fn evaluate(&mut self, value: &Value, line: usize) -> (Vec<History>, u32) {
        match value {
            Value::Fresh(constant) => (vec![History::new()], constant + self.thread),
            Value::Copy(from) => (self.read(from), 0),
            Value::Add(from, constant) => (self.read(from), *constant),
            Value::Rotated(from) => {
                ([1, 2, 0].map(|at| self.read(from).swap_remove(at)).to_vec(), 0)
            }
            Value::Select(even, odd) => {
                (self.read(if self.thread.is_multiple_of(2) { even } else { odd }), 0)
            }
            Value::Call(number, changed, given) => {
                let function = &self.program.functions[*number];
                let [header, end] = function.lines;
                let passes = |scalars, lines: [usize; 2]| {
                    lines.iter().fold(scalars, |it, &line| at(it, line, 0, false))
                };
                let mut callee = Frame::new(self.program, &function.variables, self.thread);
                callee.variables[0] = passes(self.read(changed), [line, header]);
                callee.variables[1] = passes(self.read(given), [line, header]);
                callee.run(&function.body);
                self.write(changed, passes(callee.variables[0].clone(), [end, line]));
                (at(callee.variables[2].clone(), end, 0, false), 0)
            }
        }
    }
}
