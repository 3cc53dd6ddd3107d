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
        for (stretch, _) in program.stretches.iter().zip(taken).filter(|(_, taken)| **taken) {
            self.lines.extend(&stretch.lines);
            self.wrote |= stretch.writes;
        }
    }

    pub(crate) fn join(mut self, other: Self) -> Self {
        self.lines.extend(other.lines);
        Self { wrote: self.wrote || other.wrote, ..self }
    }
}
