//! The checks, one a file. They only watch: a run gives the same results without them.

mod barriers;
mod bounds;
mod findings;
mod operands;
mod ordering;
mod overlaps;
mod race_reports;
mod races;
mod screen;
mod step_limit;
mod undefined;

pub use findings::Findings;
pub use overlaps::Overlaps;
pub use races::{Races, Scrutiny};
pub use step_limit::StepCounter;
