//! The debugger core: a cursor over the dispatches of a trace, with expressions, `why`, `origin` and diff.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It has two layers. The
//! methods of [`Debugger`] are typed calls, which answer with a [`Stop`], other plain data or an
//! [`Error`]. Above them, a [`Command`] is a call as a user types it, and its [`Answer`] has the words
//! and the JSON. It knows no terminal and no back end: what it needs from one comes through [`Host`].

mod access;
mod breakpoints;
mod cell;
mod commands;
mod debugger;
mod diff;
mod dispatches;
mod error;
mod event;
mod expr;
mod findings;
mod focus;
mod frames;
mod hits;
mod host;
mod images;
mod index;
mod links;
mod matrix;
mod memory;
mod motion;
mod nan;
mod notes;
mod onward;
mod origin;
mod pixels;
mod planes;
mod position;
mod program;
mod races;
mod recording;
mod sources;
mod stop;
mod succession;
mod suspects;
mod thread_map;
mod trace_source;
mod variables;
mod wave_op;
mod why;
mod wording;

pub use breakpoints::{Breakpoint, BreakpointKind};
pub use cell::{Cell, Radix, Row};
pub use commands::{Command, FrameChoice, Info, PictureChoice, Travel, help_lines, pixel_text};
pub use debugger::Debugger;
pub use diff::{Comparison, Difference, FileComparison, is_close};
pub use error::{Error, ExpressionError};
pub use expr::{Expression, ExpressionScope, Outline, Parts};
pub use frames::Frame;
pub use hits::Hits;
pub use host::{CodeKind, CodeLine, Host, HostError, NoHost};
pub use links::{End, Lead, Relation};
pub use memory::{Address, MemoryCell, MemoryView};
pub use motion::{Direction, Goto, Motion};
pub use notes::{Note, SaveOptions, Saved};
pub use origin::{OriginEntry, Subject, Traced};
pub use pixels::{Coverage, Covered};
pub use planes::{Pixel, Plane};
pub use position::CodePosition;
pub use recording::{Recording, Step, WaveRef};
pub use sources::Gap;
pub use stop::{Stop, StopReason, WaveEnd};
pub use suspects::Suspect;
pub use thread_map::{MappedThread, ThreadMap};
pub use trace_source::TraceSource;
pub use variables::Part;
pub use wave_op::{Family, OpView};
pub use why::{Absence, Parked};
pub use wording::info::dispatches::{dispatch_result, list_dispatches};
pub use wording::json::number as json_number;
pub use wording::timeline::{Folds, TimelineKind, TimelineRow};
pub use wording::{Answer, AnswerKind, SourceWords, plural, triple};
