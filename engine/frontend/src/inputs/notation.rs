//! How a file spells its numbers: the decimal mark, and marks between thousands.

use std::borrow::Cow;

use trace_format::Scalar;

use crate::numbers;
use crate::text::excerpt;

/// Marks between thousands that are nothing else in any country.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The decimal mark of a file. The other of the two may stand between thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    #[default]
    Point,
    Comma,
}

impl Notation {
    /// The notation that the cells show, each given with its line. `separator` parted them.
    pub fn of<'c>(
        cells: impl Iterator<Item = (usize, &'c str)>,
        separator: Option<u8>,
        is_uniform: bool,
    ) -> Result<Self, String> {
        let [mut point, mut comma, mut open_comma, mut open_point, mut bare] = [None; 5];
        for (line, cell) in cells {
            let first = match (cell.contains('.'), cell.contains(',')) {
                (false, false) => &mut bare,
                (true, false) if point.is_some() => continue,
                _ => match [Self::Point, Self::Comma].map(|it| it.plain(cell).is_some()) {
                    [true, false] => &mut point,
                    [false, true] => &mut comma,
                    [true, true] if cell.contains(',') => &mut open_comma,
                    [true, true] if cell.ends_with('0') => &mut open_point,
                    _ => continue,
                },
            };
            first.get_or_insert((line, cell));
        }
        let unclear = |(line, cell): (usize, &str), mark| {
            Err(format!(
                "line {line}: the {mark} in `{}` may be a decimal mark or stand between thousands; save the numbers without marks between thousands, and with `.` for decimals",
                excerpt(cell)
            ))
        };
        match (point, comma, open_comma, open_point) {
            (Some((line, a)), Some((other, b)), ..) => Err(format!(
                "line {line} has a decimal point in `{}`, but line {other} has a decimal comma in `{}`",
                excerpt(a),
                excerpt(b)
            )),
            (Some(_), ..) => Ok(Self::Point),
            (_, Some(_), ..) => Ok(Self::Comma),
            // Spreadsheets write semicolons because their decimal mark is the comma.
            (.., Some(_), None) if separator == Some(b';') => Ok(Self::Comma),
            (.., Some(cell), _) => unclear(cell, "comma"),
            // A format that pads `1.500` with zeros would have padded `250` too.
            (.., Some(cell))
                if is_uniform
                    && bare.is_some_and(|(_, it)| it.ends_with(|c: char| c.is_ascii_digit()))
                    && matches!(separator, None | Some(b';' | b'\t')) =>
            {
                unclear(cell, "point")
            }
            _ => Ok(Self::Point),
        }
    }

    /// The bits of a cell.
    pub fn parse(self, cell: &str, scalar: Scalar) -> Result<u64, String> {
        if self == Self::Point
            && let Ok(bits) = numbers::parse(cell, scalar)
        {
            return Ok(bits);
        }
        let plain = self.plain(cell).unwrap_or(cell.into());
        numbers::parse(&plain.replace('\u{2212}', "-"), scalar)
    }

    /// The cell as C writes numbers; none if its marks cannot stand so in this notation.
    fn plain(self, cell: &str) -> Option<Cow<'_, str>> {
        let (decimal, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let is_mark = |c: char| c == group || GROUP_MARKS.contains(&c);
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
        if fraction.contains(['.', ',']) || fraction.contains(GROUP_MARKS) {
            None
        } else if whole.contains(is_mark) {
            is_grouped(whole, is_mark)
                .then(|| cell.replace(is_mark, "").replace(decimal, ".").into())
        } else {
            Some(if self == Self::Point { cell.into() } else { cell.replace(',', ".").into() })
        }
    }
}

/// Whether a whole number has marks, and each before three digits, as in `12,345,678`.
pub fn is_grouped(text: &str, is_mark: impl Fn(char) -> bool) -> bool {
    let mut groups = text.trim_start_matches(['-', '+', '\u{2212}']).split(is_mark).peekable();
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
    groups.next().is_some_and(|first| leads(first) && is_digits(first))
        && groups.peek().is_some()
        && groups.all(|group| group.len() == 3 && is_digits(group))
}
