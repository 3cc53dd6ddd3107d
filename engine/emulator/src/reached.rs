//! Which of a shader's lines a run came to.

use std::collections::BTreeSet;

use trace_format::Location;

use crate::program::Program;

/// What at least one thread did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reached {
    /// The lines of the statements that ran.
    pub lines: BTreeSet<Location>,
    /// Whether anything was printed, or stored to a buffer or an image.
    pub wrote: bool,
}

impl Reached {
    /// Adds the stretches of a program that were taken.
    pub(crate) fn add(&mut self, program: &Program, taken: &[bool]) {
        let taken = program.stretches.iter().zip(taken).filter(|(_, taken)| **taken);
        self.wrote |= taken.clone().any(|(stretch, _)| stretch.writes);
        let mut ran = vec![false; program.lines.len()];
        taken.flat_map(|(stretch, _)| &stretch.lines).for_each(|&line| ran[line as usize] = true);
        let lines = program.lines.iter().zip(ran).filter_map(|(&line, ran)| ran.then_some(line));
        self.lines.append(&mut lines.collect());
    }

    pub(crate) fn join(mut self, mut other: Self) -> Self {
        self.lines.append(&mut other.lines);
        Self { wrote: self.wrote || other.wrote, ..self }
    }
}
