//! Which of a shader's lines a run came to.

use trace_format::Location;

use crate::program::Program;

/// What at least one thread did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reached {
    /// The lines of the statements that ran, in their order.
    lines: Vec<Location>,
    /// Whether anything was printed, or stored to a buffer or an image.
    pub wrote: bool,
}

impl Reached {
    /// Whether a statement at this place ran.
    pub fn has(&self, line: Location) -> bool {
        self.lines.binary_search(&line).is_ok()
    }

    /// Adds the stretches of a program that were taken.
    pub(crate) fn add(&mut self, program: &Program, taken: &[bool]) {
        let taken = program.stretches.iter().zip(taken).filter(|(_, taken)| **taken);
        self.wrote |= taken.clone().any(|(stretch, _)| stretch.writes);
        let mut ran = vec![false; program.lines.len()];
        taken.flat_map(|(stretch, _)| &stretch.lines).for_each(|&line| ran[line as usize] = true);
        let lines = program.lines.iter().zip(ran).filter_map(|(&line, ran)| ran.then_some(line));
        self.extend(lines);
    }

    pub(crate) fn join(mut self, other: Self) -> Self {
        self.extend(other.lines);
        Self { wrote: self.wrote || other.wrote, ..self }
    }

    fn extend(&mut self, lines: impl IntoIterator<Item = Location>) {
        self.lines.extend(lines);
        self.lines.sort();
        self.lines.dedup();
    }
}
