//! The lines of `printf` that a run keeps: the first ones, as many as a trace has room for.

use trace_format::{Group, Print};

const MAX_LINES: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// The first lines, and a count of the rest.
#[derive(Default)]
pub struct Prints {
    pub kept: Vec<Print>,
    pub dropped: u64,
    text_bytes: usize,
}

impl Prints {
    /// Adds a line. One that is dropped is never made.
    pub fn add(&mut self, line: impl FnOnce() -> Print) {
        if self.kept.len() >= MAX_LINES || self.text_bytes >= MAX_TEXT_BYTES {
            self.dropped += 1;
        } else {
            let line = line();
            self.text_bytes += line.text.len();
            self.kept.push(line);
        }
    }

    /// The lines of all machines, as one machine would have kept them. `turn` gives the order in
    /// which workgroups run.
    pub fn merge<K: Ord>(all: impl Iterator<Item = Self>, turn: impl Fn(Group) -> K) -> Self {
        let (mut merged, mut lines) = (Self::default(), Vec::new());
        for mut prints in all {
            merged.dropped += prints.dropped;
            lines.append(&mut prints.kept);
        }
        lines.sort_by_key(|line| turn(line.group));
        lines.into_iter().for_each(|line| merged.add(|| line));
        merged
    }
}
