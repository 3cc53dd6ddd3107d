//! A table of ratios between the times of several cases, with their geometric means.

use std::process::Command;

use anyhow::Result;

/// Each time is the best of this many, taken in turns so that a slow spell hits all cases alike.
const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
pub enum Clock {
    /// The best of the dispatches of `--repeat`, without compiling or lowering.
    Dispatch,
    /// From the module's words to the outputs.
    Execute,
    /// From the start of the process to its end.
    Process,
}

impl Clock {
    /// Its key in the `timing` of a report.
    pub fn key(self) -> Option<&'static str> {
        match self {
            Self::Dispatch => Some("dispatch_s"),
            Self::Execute => Some("execute_s"),
            Self::Process => None,
        }
    }
}

pub struct Case {
    pub options: &'static str,
    pub clock: Clock,
    is_avx2: bool,
}

impl Case {
    pub const fn new(options: &'static str, clock: Clock) -> Self {
        Self { options, clock, is_avx2: false }
    }

    /// The same as a CPU without AVX-512 runs it.
    pub const fn with_avx2(self) -> Self {
        Self { is_avx2: true, ..self }
    }

    /// Gives lavapipe one thread, and vectors of 512 bits if it `may_be_wide`.
    pub fn choose_vectors(&self, command: &mut Command, may_be_wide: bool) {
        let width = if may_be_wide && !self.is_avx2 { "512" } else { "256" };
        command.envs([("LP_NUM_THREADS", "1"), ("LP_NATIVE_VECTOR_WIDTH", width)]);
        command.envs(self.is_avx2.then_some(("WAVEDBG_VECTORS", "avx2")));
    }
}

/// A heading, with the cases that it shows.
pub enum Column {
    Milliseconds(&'static str, usize),
    Ratio(&'static str, usize, usize),
}

pub struct Table<'a> {
    cases: &'a [Case],
    columns: &'a [Column],
    rows: Vec<Vec<f64>>,
}

impl<'a> Table<'a> {
    pub fn new(cases: &'a [Case], columns: &'a [Column]) -> Self {
        let heading =
            |(Column::Milliseconds(text, _) | Column::Ratio(text, ..)): &Column| text.to_string();
        print_row("", columns.iter().map(heading));
        Self { cases, columns, rows: Vec::new() }
    }

    /// Times each case, and prints the row.
    pub fn add(&mut self, name: &str, time: impl Fn(&Case) -> Result<f64>) -> Result<()> {
        let mut best = vec![f64::INFINITY; self.cases.len()];
        for _ in 0..ROUNDS {
            for (best, case) in best.iter_mut().zip(self.cases) {
                *best = best.min(time(case)?);
            }
        }
        self.print(name, &best);
        self.rows.push(best);
        Ok(())
    }

    pub fn finish(self) {
        let mean = |case: usize| {
            (self.rows.iter().map(|row| row[case].ln()).sum::<f64>() / self.rows.len() as f64).exp()
        };
        self.print("geometric mean", &(0..self.cases.len()).map(mean).collect::<Vec<_>>());
    }

    fn print(&self, name: &str, times: &[f64]) {
        let cell = |column: &Column| match *column {
            Column::Milliseconds(_, case) => format!("{:.2} ms", times[case] * 1e3),
            Column::Ratio(_, above, below) => format!("{:.2}", times[above] / times[below]),
        };
        print_row(name, self.columns.iter().map(cell));
    }
}

fn print_row(name: &str, cells: impl Iterator<Item = String>) {
    println!("{name:32}{}", cells.map(|cell| format!("{cell:>11}")).collect::<String>());
}
