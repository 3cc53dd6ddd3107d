//! A text file of numbers, as spreadsheets, NumPy and editors save it.
//!
//! Titles, a header and a column of row numbers are left out. What could be read in two ways is
//! refused with its line, and never guessed.

use std::borrow::Cow;
use std::ops::Range;

use csv::StringRecord;
use trace_format::Scalar;

use super::notation::{Notation, is_grouped};
use crate::scan::pattern;
use crate::text::excerpt;
use crate::{View, numbers};

type Result<T> = std::result::Result<T, String>;

/// What programs write for a value that they lack. It is never a heading.
const MISSING: [&str; 11] =
    ["na", "n/a", "<na>", "null", "none", "undefined", "missing", "-", "--", "?", "..."];

/// The values of a file, as text.
#[derive(Default)]
pub struct Sheet {
    /// Those of all rows, one after the other.
    cells: StringRecord,
    rows: Vec<Row>,
    pub notation: Notation,
}

struct Row {
    line: usize,
    /// Without the empty ones at its end.
    cells: Range<usize>,
    /// How many cells it had with them.
    padded: usize,
}

impl Sheet {
    /// `usual` is the separator that the file's ending suggests, and `view` what it is to fill.
    pub fn read(text: &str, usual: char, view: &View) -> Result<Self> {
        if text.contains('\0') {
            return Err("it is not text in UTF-8, or in UTF-16 with a byte order mark; a file of raw bytes needs another ending, such as .bin".to_owned());
        }
        let (original, (stated, text)) = (text, without_comments(text));
        let separator = stated.or_else(|| find_separator(&text));
        let mut sheet = Self::split(&text, separator.unwrap_or(b' '))?;
        let header = sheet.take_headings();
        sheet.check_header(&header, view)?;
        if usual != ' ' {
            sheet.check_blank_lines(original)?;
        }
        sheet.drop_row_names(&header, separator)?;
        sheet.check_gaps(separator, view)?;
        if stated.is_none() {
            sheet.check_blanks_in_cells(separator, &text)?;
            sheet.check_split_numbers(separator, &header, view)?;
        }
        let sheet = sheet.split_at_blanks();
        let is_float = Scalar::is_float;
        let is_uniform = view.member_types().all(is_float) || !view.member_types().any(is_float);
        let separator = separator.or((sheet.width() > 1).then_some(b' '));
        Ok(Self { notation: Notation::of(sheet.cells(), separator, is_uniform)?, ..sheet })
    }

    /// Each value, with its line.
    pub fn cells(&self) -> impl Iterator<Item = (usize, &str)> {
        self.rows.iter().flat_map(|row| self.row(row).map(|cell| (row.line, cell)))
    }

    /// The rows and columns, if every row is as long as the others.
    pub fn shape(&self) -> Option<[usize; 2]> {
        let width = self.width();
        self.rows.iter().all(|row| row.cells.len() == width).then_some([self.rows.len(), width])
    }

    fn width(&self) -> usize {
        self.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)
    }

    fn row(&self, row: &Row) -> impl Iterator<Item = &str> + use<'_> {
        row.cells.clone().map(|index| &self.cells[index])
    }

    fn push<'c>(&mut self, line: usize, cells: impl Iterator<Item = &'c str>) {
        let start = self.cells.len();
        cells.for_each(|cell| self.cells.push_field(cell));
        let last = (start..self.cells.len()).rfind(|&index| !self.cells[index].is_empty());
        let padded = self.cells.len() - start;
        self.rows.extend(last.map(|last| Row { line, cells: start..last + 1, padded }));
    }

    fn split(text: &str, separator: u8) -> Result<Self> {
        let text = if separator == b' ' { text.replace('\t', " ").into() } else { Cow::from(text) };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        let mut reader = builder.from_reader(text.as_bytes());
        let (mut sheet, mut record) = (Self::default(), StringRecord::new());
        while reader.read_record(&mut record).map_err(|error| error.to_string())? {
            let line = reader.position().line() as usize - 1;
            // The reader leaves the quotes of a cell that begins with a blank.
            let cells = record.iter().map(|cell| cell.trim().trim_matches('"').trim());
            let follows_values =
                || sheet.rows.last().is_some_and(|row| !sheet.row(row).any(has_word));
            if record.len() == 1
                && record[0].is_empty()
                && (follows_values() || sheet.rows.is_empty())
            {
                return Err(format!("line {line}: a value is missing"));
            }
            sheet.push(line, cells.filter(|cell| separator != b' ' || !cell.is_empty()));
        }
        Ok(sheet)
    }

    /// Takes away the rows before the values, and gives the cells of the last one.
    fn take_headings(&mut self) -> Vec<String> {
        let count = |row: &Row, is: fn(&str) -> bool| {
            self.row(row).flat_map(str::split_whitespace).filter(|part| is(part)).count()
        };
        let values = self.rows.iter().find(|row| count(row, is_word) == 0);
        let width = values.map(|row| row.cells.len());
        let is_heading = |row: &&Row| {
            let words = count(row, is_word);
            let numbers = self
                .row(row)
                .filter(|cell| !cell.is_empty() && *cell != "-" && !has_word(cell))
                .count();
            // A title may hold a number, but a row of the table's width that does has a typo.
            let is_title = numbers <= words
                && Some(row.cells.len()) != width
                && !self.row(row).any(|cell| cell.contains(['=', '[', '{']));
            // pandas numbers the columns that have no names.
            let is_numbered =
                self.row(row).next() == Some("") && counts_from(0, self.row(row).skip(1));
            let is_indexed = || self.rows.iter().any(|it| self.row(it).next() == Some("0"));
            (words > 0 && (numbers == 0 || is_title)) || (is_numbered && is_indexed())
        };
        let mut headings = self.rows.iter().take_while(is_heading).count();
        if headings == self.rows.len() {
            // The complaint about its last line says more than that it has no values.
            headings = headings.saturating_sub(1);
        }
        // Under a header, `about 5` is a value that went wrong, and no second header.
        if let [.., above, last] = &self.rows[..headings]
            && above.line + 1 == last.line
            && width == Some(1)
            && self.row(last).any(|cell| cell.split(' ').any(|part| part.parse::<f64>().is_ok()))
        {
            headings -= 1;
        }
        let header =
            self.rows[..headings].last().map(|row| self.row(row).map(str::to_owned).collect());
        self.rows.drain(..headings);
        header.unwrap_or_default()
    }

    /// The header may show that a column is empty, or that the columns are in another order.
    fn check_header(&self, header: &[String], view: &View) -> Result<()> {
        let Some(first) = self.rows.first() else { return Ok(()) };
        if let Some(name) = header.get(self.width()).filter(|_| first.padded >= header.len()) {
            return Err(format!(
                "line {}: a value is missing under `{}`",
                first.line,
                excerpt(name)
            ));
        }
        let names: Vec<String> =
            header.iter().filter(|it| !it.is_empty()).map(|it| it.to_lowercase()).collect();
        if names.len() != view.columns() {
            return Ok(());
        }
        let member = |(offset, _)| {
            view.path_at(offset).rsplit('.').next().unwrap_or_default().to_lowercase()
        };
        let members: Vec<String> = view.scalars(view.size(1)).map(member).collect();
        if names != members
            && members.iter().all(|it| names.contains(it))
            && names.iter().all(|it| members.contains(it))
        {
            let (names, members) = (excerpt(&names.join(", ")), excerpt(&members.join(", ")));
            return Err(format!(
                "its columns are {names}, but {} has the order {members}",
                view.element_name()
            ));
        }
        Ok(())
    }

    /// Takes away empty columns on the left, and the row names under an empty header cell.
    fn drop_row_names(&mut self, header: &[String], separator: Option<u8>) -> Result<()> {
        let indent = |row| self.row(row).take_while(|cell| cell.is_empty()).count();
        let is_table = self.rows.len() > 1 || !header.is_empty() || separator == Some(b'\t');
        let mut dropped = self.rows.iter().map(indent).min().filter(|_| is_table).unwrap_or(0);
        let firsts = || self.rows.iter().filter_map(|row| self.row(row).nth(dropped));
        let (width, line) = (self.width() - dropped, self.rows.first().map_or(1, |row| row.line));
        let is_unnamed = header.get(dropped).is_some_and(String::is_empty);
        let is_counted =
            self.rows.len() > 1 && (counts_from(0, firsts()) || counts_from(1, firsts()));
        if is_unnamed
            && width > 1
            && (counts_from(0, firsts()) || is_counted || firsts().all(is_word))
        {
            dropped += 1;
        } else if is_unnamed || (is_counted && header.len() > 1 && header.len() + 1 == width) {
            return Err(format!(
                "line {line}: the first column has no name in the header, and may hold row numbers; name it or remove it"
            ));
        }
        if let [first, rest @ ..] = &self.rows[..]
            && header.is_empty()
            && first.cells.len() > 1
            && counts_from(0, self.row(first))
            && !rest.is_empty()
            && rest.iter().all(|row| self.row(row).all(|cell| cell.contains('.')))
        {
            return Err(format!(
                "line {line} may be a header of column numbers; remove it, or write its values as 0.0, 1.0 and so on"
            ));
        }
        for row in &mut self.rows {
            (row.cells.start, row.padded) = (row.cells.start + dropped, row.padded - dropped);
        }
        Ok(())
    }

    /// A spreadsheet saves an empty cell of a single column as an empty line.
    fn check_blank_lines(&self, text: &str) -> Result<()> {
        let (Some(first), Some(last), 1) = (self.rows.first(), self.rows.last(), self.width())
        else {
            return Ok(());
        };
        let is_double_spaced = self.rows.len() > 2
            && self.rows.windows(2).all(|pair| pair[1].line == pair[0].line + 2);
        let mut lines = (1..).zip(text.lines()).take(last.line).skip(first.line);
        match lines.find(|(_, line)| line.trim_matches([' ', '\t', ',', ';']).is_empty()) {
            Some((line, _)) if !is_double_spaced => Err(format!(
                "line {line} is empty, so a value may be missing; fill it or remove it"
            )),
            _ => Ok(()),
        }
    }

    /// An empty cell, or a row that ends early, would shift all that follows.
    fn check_gaps(&self, separator: Option<u8>, view: &View) -> Result<()> {
        let Some(widest) = self.rows.iter().max_by_key(|row| row.cells.len()) else {
            return Ok(());
        };
        let width = widest.cells.len();
        // With commas or blanks, a list may be wrapped anywhere, unless its rows are the elements.
        let is_table = view.counts().0 == 0 && matches!(separator, Some(b'\t' | b';' | b'|'))
            || (width > 1 && width == view.columns());
        for (index, row) in self.rows.iter().enumerate() {
            let is_last = index + 1 == self.rows.len();
            let is_short =
                row.cells.len() < width && (row.padded == widest.padded || (is_table && !is_last));
            let empty = self.row(row).position(str::is_empty);
            if let Some(column) = empty.or(is_short.then_some(row.cells.len())) {
                return Err(format!(
                    "line {}: a value is missing in column {}",
                    row.line,
                    column + 1
                ));
            }
        }
        Ok(())
    }

    /// One column with decimal commas, or with marks between thousands, looks like several.
    fn check_split_numbers(
        &self,
        separator: Option<u8>,
        header: &[String],
        view: &View,
    ) -> Result<()> {
        let (width, mark) = (self.width(), if separator.is_some() { ',' } else { ' ' });
        let is_whole = self.shape().is_some() && (width == header.len() || width == view.columns());
        let is_list = self.rows.iter().any(|row| row.padded > row.cells.len());
        if !matches!(separator, None | Some(b',')) || is_whole || is_list || width < 2 {
            return Ok(());
        }
        let joined = |row: &Row| self.row(row).collect::<Vec<_>>().join(&mark.to_string());
        let all = |holds: &dyn Fn(&str) -> bool| self.rows.iter().all(|row| holds(&joined(row)));
        let is_ragged = self.rows.iter().rev().skip(1).any(|row| row.cells.len() < width);
        let is_padded = || {
            self.rows.iter().any(|row| {
                self.row(row).skip(1).any(|cell| cell.len() > 1 && cell.starts_with('0'))
            })
        };
        let has_floats = view.member_types().any(Scalar::is_float);
        let is_decimal = |text: &str| {
            pattern!(r"^[-+−]?([0-9]+|[0-9]{1,3}(\.[0-9]{3})+)(,[0-9]+)?([eE][-+]?[0-9]+)?$")
                .is_match(text)
        };
        let is_thousands = |text: &str| {
            let whole = text.split('.').next().unwrap_or(text);
            is_grouped(whole, |c| c == mark)
                || !text.contains(mark) && whole.trim_start_matches('-').len() <= 3
        };
        let what = match () {
            () if mark == ',' && all(&is_decimal) && (has_floats || is_ragged || is_padded()) => {
                "a decimal comma"
            }
            () if all(&is_thousands) && (is_ragged || is_padded()) => "a mark between thousands",
            () => return Ok(()),
        };
        let row = self.rows.iter().find(|row| row.cells.len() > 1).expect("a row has the width");
        Err(format!(
            "line {}: `{}` may be several numbers, or one with {what}; begin the file with the line `sep={mark}` for several, or `sep=;` for one",
            row.line,
            excerpt(&joined(row))
        ))
    }

    /// A blank within a cell may part two numbers, or the thousands of one.
    fn check_blanks_in_cells(&self, separator: Option<u8>, text: &str) -> Result<()> {
        let spaced = || self.cells().filter(|(_, cell)| cell.contains([' ', '\t']));
        let Some((line, cell)) = spaced().next() else { return Ok(()) };
        let is_tight = || {
            text.lines()
                .skip(self.rows[0].line - 1)
                .any(|line| pattern!("[0-9],[0-9]").is_match(line))
        };
        if separator == Some(b',') && is_tight() {
            return Err(format!(
                "line {line}: both blanks and commas stand between digits; begin the file with the line `sep=,` if both part numbers, or `sep= ` if only blanks do"
            ));
        }
        let shows_thousands = |(_, cell): (usize, &str)| cell.contains(',') || cell.contains(" 0");
        if spaced().all(|(_, cell)| has_spaced_thousands(cell)) && !spaced().any(shows_thousands) {
            return Err(format!(
                "line {line}: `{}` may be several numbers, or one with a blank between thousands; use one separator, and no mark between thousands",
                excerpt(cell)
            ));
        }
        Ok(())
    }

    /// Blanks part values too, within the cells of any separator.
    fn split_at_blanks(self) -> Self {
        if self.cells().all(|(_, cell)| !cell.contains([' ', '\t']) || has_spaced_thousands(cell)) {
            return self;
        }
        let mut split = Self::default();
        for row in &self.rows {
            split.push(row.line, self.row(row).flat_map(str::split_ascii_whitespace));
        }
        split
    }
}

fn has_spaced_thousands(cell: &str) -> bool {
    is_grouped(cell.split(['.', ',']).next().unwrap_or(cell), |c| c == ' ')
}

/// The separator that Excel's `sep=` line states, and the text without that line, its comments,
/// and the brackets of a printed list. Every line keeps its number.
fn without_comments(text: &str) -> (Option<u8>, String) {
    let (mut stated, mut clean) = (None, String::with_capacity(text.len() + 1));
    let is_list = text.trim_start().starts_with(['[', '{']);
    for line in text.trim_end_matches('\u{1a}').lines() {
        if line.contains('=')
            && let Some(found) = pattern!(r#"^"?(?i:sep)=([ -~\t])"?[,;\s]*$"#).captures(line)
        {
            stated = found[1].bytes().next();
        } else if let Some(at) = comment_start(line) {
            clean.push_str(line[..at].trim_end());
        } else if is_list {
            clean.push_str(line.replace(['[', ']', '{', '}'], " ").trim());
        } else {
            clean.push_str(line);
        }
        clean.push('\n');
    }
    (stated, clean)
}

/// What a spreadsheet writes for a failed cell is no comment: it would hide the rest of the row.
fn comment_start(line: &str) -> Option<usize> {
    let at = line.find('#')?;
    let is_cell = line[..at].ends_with([',', ';', '"'])
        || pattern!(r"^#(N/[A-Z]|NV|[\p{Lu}/0_¡¿]+[!?]|##+[,;\t])").is_match(&line[at..]);
    (!is_cell).then_some(at)
}

/// The strongest separator in the rows of values; none if there are only blanks.
fn find_separator(text: &str) -> Option<u8> {
    let is_break = |c: char| c.is_whitespace() || ",;|\"".contains(c);
    let mut rows: Vec<&str> =
        text.lines().filter(|line| !line.split(is_break).any(is_word)).collect();
    if rows.iter().all(|line| line.trim().is_empty()) {
        // Every row has a name.
        rows = text.lines().collect();
    }
    let unquoted = || rows.iter().flat_map(|line| line.split('"').step_by(2));
    let has = |separator: char| {
        text.contains(separator) && unquoted().any(|part| part.contains(separator))
    };
    // A tab that only indents a list, or follows its commas, is a blank.
    let is_tabbed =
        |part: &str| part.trim().contains('\t') && !part.contains(",\t") && !part.contains(", ");
    match () {
        () if has(';') => Some(b';'),
        () if has('|') => Some(b'|'),
        () if has('\t') && (unquoted().any(is_tabbed) || !has(',')) => Some(b'\t'),
        () => has(',').then_some(b','),
    }
}

fn has_word(cell: &str) -> bool {
    cell.split_whitespace().any(is_word)
}

/// Whether text without blanks can be part of a heading: it is no number, nor meant as one.
fn is_word(text: &str) -> bool {
    let Some(first) = text.chars().next().filter(|first| !first.is_ascii_digit()) else {
        return false;
    };
    if !first.is_alphabetic() && text.contains(char::is_numeric) {
        return false;
    }
    let is_failed = first == '#' && text.len() > 1 || text.starts_with("Err:");
    !is_failed
        && !MISSING.contains(&&*text.to_lowercase())
        && numbers::parse(text, Scalar::Float(64)).is_err()
}

/// Whether the cells are `first`, the next whole number, and so on.
fn counts_from<'c>(first: usize, cells: impl Iterator<Item = &'c str>) -> bool {
    (first..).zip(cells).all(|(number, cell)| cell.parse() == Ok(number))
}
