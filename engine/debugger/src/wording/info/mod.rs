//! The topics of `info`. Each gets the words that follow its name.

pub mod dispatches;
pub mod memory;
pub mod run;
pub mod session;
pub mod wave;
