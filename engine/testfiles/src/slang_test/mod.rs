//! Slang's own test files: `//TEST` directives, `//TEST_INPUT` lines and their expected output.

mod bind;
mod directive;
mod input;
mod listing;
mod simple;
mod texture;

pub use bind::bind_inputs;
pub use directive::{ComputeTest, Directive, has_side_effects};
pub use input::TestInputs;
pub use listing::{Listing, Wanted};
pub use simple::{SimpleOutcome, run_simple};
