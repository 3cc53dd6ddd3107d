//! The debugger core: a cursor over a trace, with its commands, expressions, `why`, `origin` and diff.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It answers in plain
//! data, and knows no terminal and no back end: what it needs from one comes through [`Host`].

mod access;
mod answer;
mod breakpoints;
mod cell;
mod command;
mod debugger;
mod diff;
mod event;
mod expr;
mod focus;
mod host;
mod index;
mod info;
mod links;
mod listing;
mod memory;
mod motion;
mod origin;
mod program;
mod recording;
mod succession;
mod summary;
mod suspects;
mod timeline;
mod variables;
mod wave_op;
mod why;

pub use answer::{Answer, Error, Fact, plural};
pub use breakpoints::Breakpoint;
pub use cell::{Cell, Radix, Row};
pub use command::{Command, SYNTAX};
pub use debugger::Debugger;
pub use diff::{Comparison, Difference, is_close};
pub use host::{Host, NoHost};
pub use memory::{Address, MemoryCell, MemoryView};
pub use origin::{Origin, Source};
pub use recording::{Frame, Recording, Step, WaveRef, triple};
pub use suspects::Suspect;
pub use timeline::{Folds, TimelineKind, TimelineRow};
pub use variables::Part;
pub use wave_op::{Family, OpView};
pub use why::Parked;
