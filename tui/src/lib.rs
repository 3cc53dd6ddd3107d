//! The terminal screen: the source with its masks, the lanes, the wave op and the other panes.
//!
//! This crate is internal to wavedbg, and its API may change in any release. An event updates the
//! state of an [`App`], and drawing only reads it. Whatever moves the cursor is a debugger command.

mod app;
mod canvas;
mod chrome;
mod draw;
mod grid;
mod highlight;
mod input;
mod keys;
mod layout;
mod mask;
mod overlay;
mod panes;
mod prompt;
mod shade;
mod svg;
mod terminal;
mod text;
mod theme;

pub use app::{App, Update};
pub use terminal::{abandon, open};
pub use theme::Look;
