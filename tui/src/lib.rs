//! The terminal screen: the source with its masks, the lanes, the wave op and the other panes.
//!
//! This crate is internal to wavedbg, and its API may change in any release. An event updates the
//! state of an [`App`], and drawing only reads it. Whatever moves the cursor is a debugger command.

mod app;
mod chrome;
mod draw;
mod grid;
mod highlight;
mod input;
mod keys;
mod layout;
mod mask;
mod panes;
mod prompt;
mod svg;
mod terminal;
mod text;
mod theme;

pub use app::{App, Update};
pub use terminal::open;
pub use theme::Look;
