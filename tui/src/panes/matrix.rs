//! The picture of an op on cooperative matrices: the matrix that it gives or moves, in rows and columns.

use wavedbg_debugger::{Row, Step};

use super::{Content, Viewport};
use crate::app::App;
use crate::text::Line;
use crate::theme::{FAINT, PLAIN, WAVE_OP};

/// None unless the wave's latest op was one on a matrix.
pub fn latest(app: &App, step: Step, viewport: Viewport) -> Option<Content> {
    let since = step.nearest_op().map(|op| op.step.index);
    let (at, (what, rows)) = step.latest_matrix_event()?;
    if since.is_some_and(|other| other > at.index) {
        return None;
    }
    let mut lines = Row::matrix_lines(&rows, at.mask().first()?, app.radix)?.into_iter();
    let mut heading = Line::new(what, WAVE_OP);
    if at.index < step.index {
        heading = heading.and(" · ", FAINT).and(format!("ran on {}", at.line_name()), PLAIN);
    }
    let header = vec![heading, Line::new(lines.next()?, FAINT)];
    let rows = lines.map(|line| Line::new(line, PLAIN)).collect();
    Some(Content { header, ..viewport.page(rows, 0, 2) })
}
