//! Styles, and what becomes of them without colour or Unicode.
//!
//! Outside pictures, only the terminal's own named colours are used, and no background, so that a light
//! terminal works as well as a dark one. Colour is never the only signal.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const ACTIVE: Style = Style::new().green();
pub const HELPER: Style = Style::new().blue();
pub const ACCENT: Style = Style::new().cyan().bold();
pub const CHANGED: Style = Style::new().yellow().bold();
pub const WAVE_OP: Style = Style::new().magenta().bold();
pub const BAD: Style = Style::new().red().bold();
pub const SELECTED: Style = Style::new().reversed();

/// The letter and colour of a partition.
pub fn partition(index: usize) -> (String, Style) {
    const COLOURS: [Color; 6] =
        [Color::Cyan, Color::Magenta, Color::Green, Color::Yellow, Color::Blue, Color::Red];
    let mut name = char::from(b'A' + (index % 26) as u8).to_string();
    name.extend((index >= 26).then(|| (index / 26).to_string()));
    (name, Style::new().fg(COLOURS[index % COLOURS.len()]))
}

/// What the terminal can show.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub colour: bool,
    pub ascii: bool,
}

impl Look {
    /// Takes out of a finished screen what the terminal cannot show.
    pub(crate) fn apply(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if !self.colour {
                cell.fg = Color::Reset;
            }
            if self.ascii && !cell.symbol().is_ascii() {
                cell.set_char(cell.symbol().chars().next().map_or(' ', ascii));
            }
        }
    }
}

fn ascii(glyph: char) -> char {
    match glyph {
        '■' | '█' | '⣿' => '#',
        '□' => 'h',
        '▣' => 'H',
        '·' => '.',
        '×' | '✗' => 'x',
        '╳' => 'X',
        '▶' | '▸' | '→' | '↳' | '›' | '▐' => '>',
        '←' | '‹' | '▌' => '<',
        '▾' | '↓' => 'v',
        '↑' => '^',
        '●' => '@',
        '◆' => '*',
        '✓' => '+',
        '✎' => '"',
        '⇄' | '═' => '=',
        '─' => '-',
        '│' | '⇅' => '|',
        '…' => '~',
        '↻' => 'O',
        '\u{2500}'..='\u{257f}' => '+',
        '\u{2580}'..='\u{259f}' | '\u{2800}'..='\u{28ff}' => ':',
        _ => '?',
    }
}
