//! The screen as an SVG picture. Frames, masks, bars and pixels are drawn as shapes, so that they look the same
//! in any font; everything else stays text.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};

use crate::app::App;
use crate::mask;
use crate::shade::BARS;

const CELL_WIDTH: u32 = 9;
const CELL_HEIGHT: u32 = 18;
const PAPER: &str = "#1b1e24";
const INK: &str = "#d7dae0";

impl App {
    /// A picture of the screen at this many columns and rows.
    pub fn svg(&mut self, columns: u16, rows: u16) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
        self.render(&mut buffer);
        let (width, height) = (u32::from(columns) * CELL_WIDTH, u32::from(rows) * CELL_HEIGHT);
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"-8 -6 {0} {1}\" width=\"{0}\" height=\"{1}\" \
             font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\" font-size=\"15\">\n\
             <rect x=\"-8\" y=\"-6\" width=\"{0}\" height=\"{1}\" rx=\"6\" fill=\"{PAPER}\"/>\n",
            width + 16,
            height + 12
        );
        let is_text = |cell: &Cell| cell.symbol().is_ascii();
        for (row, cells) in (0..).zip(buffer.content.chunks(columns.max(1).into())) {
            let mut x = 0;
            let alike =
                |a: &Cell, b: &Cell| a.style() == b.style() && (a == b || is_text(a) && is_text(b));
            for run in cells.chunk_by(alike) {
                draw_run(&mut svg, run, x, row * CELL_HEIGHT).expect("a string takes any text");
                x += run.len() as u32 * CELL_WIDTH;
            }
            svg.push('\n');
        }
        svg + "</svg>\n"
    }
}

/// Cells of one style: plain text, or repeats of one other glyph.
fn draw_run(svg: &mut String, run: &[Cell], x: u32, y: u32) -> std::fmt::Result {
    let (cell, width) = (&run[0], run.len() as u32 * CELL_WIDTH);
    let hex = |colour| {
        if let Color::Rgb(r, g, b) = colour {
            Some(format!("#{r:02x}{g:02x}{b:02x}"))
        } else {
            None
        }
    };
    let mut block = |top: u32, height: u32, fill: &str| {
        write!(
            svg,
            r#"<rect x="{x}" y="{top}" width="{width}" height="{height}" fill="{fill}" shape-rendering="crispEdges"/>"#
        )
    };
    hex(cell.bg).iter().try_for_each(|fill| block(y, CELL_HEIGHT, fill))?;
    if let Some(fill) = hex(cell.fg) {
        return block(y, CELL_HEIGHT / 2, &fill);
    }
    let mut ink = colour(cell);
    if cell.modifier.contains(Modifier::REVERSED) {
        write!(
            svg,
            r#"<rect x="{x}" y="{y}" width="{width}" height="{CELL_HEIGHT}" fill="{ink}"/>"#
        )?;
        ink = PAPER;
    }
    let lefts = (0..run.len() as u32).map(|index| x + index * CELL_WIDTH);
    let glyph = cell.symbol().chars().next().unwrap_or(' ');
    if let Some(path) = stroke(glyph, width) {
        let starts: Vec<_> = if glyph == '─' { vec![x] } else { lefts.collect() };
        let path: String = starts.iter().map(|left| format!("M{left} {y}{path}")).collect();
        return write!(svg, r#"<path d="{path}" fill="none" stroke="{ink}"/>"#);
    }
    if let Some(level) = BARS.iter().position(|bar| *bar == glyph) {
        let height = 2 * (level as u32 + 1);
        let path: String = lefts
            .map(|left| format!("M{left} {}h{CELL_WIDTH}v{height}h-{CELL_WIDTH}z", y + 16 - height))
            .collect();
        return write!(svg, r#"<path d="{path}" fill="{ink}" shape-rendering="crispEdges"/>"#);
    }
    if glyph == '■' {
        let path: String = lefts.map(|left| format!("M{} {}h7v10h-7z", left + 1, y + 4)).collect();
        return write!(svg, r#"<path d="{path}" fill="{ink}"/>"#);
    }
    if let Some((rows, bits)) = mask::parts(glyph) {
        let height = 12 / rows;
        let filled = (0..2 * rows).filter(|part| bits >> part & 1 == 1);
        let places = lefts.flat_map(|left| filled.clone().map(move |part| (left, part)));
        let shape = |(left, part): (u32, u32)| {
            let (x, top) =
                (f64::from(left) + f64::from(part % 2) * 4.5 + 0.5, y + 4 + part / 2 * height);
            format!("M{x} {top}h3.5v{}h-3.5z", (height - 1).min(10))
        };
        return write!(
            svg,
            r#"<path d="{}" fill="{ink}"/>"#,
            places.map(shape).collect::<String>()
        );
    }
    let text: String = run.iter().map(Cell::symbol).collect();
    let (x, text) = (x + (text.len() - text.trim_start().len()) as u32 * CELL_WIDTH, text.trim());
    if text.is_empty() {
        return Ok(());
    }
    write!(svg, r#"<text x="{x}" y="{}" fill="{ink}" xml:space="preserve""#, y + 14)?;
    if text.is_ascii() && text.len() > 1 {
        write!(svg, r#" textLength="{}""#, text.len() as u32 * CELL_WIDTH)?;
    }
    let marks = [
        (Modifier::BOLD, r#" font-weight="bold""#),
        (Modifier::UNDERLINED, r#" text-decoration="underline""#),
    ];
    svg.extend(
        marks
            .iter()
            .filter(|(mark, _)| cell.modifier.contains(*mark))
            .map(|(_, attribute)| *attribute),
    );
    write!(svg, ">{}</text>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// The path of a box-drawing glyph, from the cell's corner.
fn stroke(glyph: char, run_width: u32) -> Option<String> {
    let path = match glyph {
        '─' => return Some(format!("m0 9.5h{run_width}")),
        '│' => "m4.5 0v18",
        '┌' | '╭' => "m4.5 18v-8.5h4.5",
        '┐' | '╮' => "m4.5 18v-8.5h-4.5",
        '└' | '╰' => "m4.5 0v9.5h4.5",
        '┘' | '╯' => "m4.5 0v9.5h-4.5",
        '├' => "m4.5 0v18m0-8.5h4.5",
        '┤' => "m4.5 0v18m0-8.5h-4.5",
        '┬' => "m0 9.5h9m-4.5 0v8.5",
        '┴' => "m0 9.5h9m-4.5 0v-9.5",
        '┼' => "m0 9.5h9m-4.5-9.5v18",
        _ => return None,
    };
    Some(path.to_owned())
}

fn colour(cell: &Cell) -> &'static str {
    let faint = cell.modifier.contains(Modifier::DIM);
    match cell.fg {
        Color::Green if faint => "#4f7a48",
        _ if faint => "#737b89",
        Color::Red => "#ef6b73",
        Color::Green => "#8fd17a",
        Color::Yellow => "#ebc275",
        Color::Blue | Color::LightBlue => "#6cb2f5",
        Color::Magenta => "#d08cec",
        Color::Cyan => "#5fcad6",
        _ => INK,
    }
}
