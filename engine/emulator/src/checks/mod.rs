//! The checks, one a file. Each is an [`Observer`]: it only watches, so a run gives the same results
//! without it.
//!
//! A new finding is a row in the table of `wavedbg-findings`, a file here, and a line in [`Checks`].

mod barriers;
mod bounds;
mod experiments;
mod findings;
mod images;
mod magnitudes;
mod matrices;
mod observer;
mod operands;
mod races;
mod step_limit;
mod undefined;

pub use experiments::{Experiment, Suspicions, follow_up, may_wait};
pub use findings::Findings;
pub use images::Coverage;
pub use observer::{Need, Needs, Observer, Scene};
pub use races::Overlaps;
pub use step_limit::StepCounter;

/// Every check. They see each event in this order. Bundles need the one for races even with the checks off.
pub type Checks = (Option<Others>, Option<races::Races>);

type Others = observer::list![
    barriers::Barriers,
    bounds::Bounds,
    magnitudes::Screen,
    matrices::Matrices,
    images::Images,
    operands::Operands,
    undefined::Undefined,
];
