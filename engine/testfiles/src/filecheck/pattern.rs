//! The pattern of one check line: text, `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]`.

use std::collections::HashMap;
use std::ops::Range;

use regex::Regex;
use wavedbg_frontend::{FrontendError, Result};

/// The text that each variable has matched.
pub type Variables = HashMap<String, String>;

#[derive(Debug)]
pub struct Pattern {
    pieces: Vec<Piece>,
    /// Ready, unless the pattern is plain text or uses a variable of an earlier line.
    regex: Option<Regex>,
}

#[derive(Debug)]
enum Piece {
    Text(String),
    Regex(String),
    Define(String, String),
    Use(String),
}

impl Pattern {
    pub fn literal(text: String) -> Self {
        Self { pieces: vec![Piece::Text(text)], regex: None }
    }

    pub fn parse(mut text: &str, place: &str) -> Result<Self> {
        let unclosed = || FrontendError::input(place, "a `{{` or `[[` of this check is not closed");
        let mut pieces = Vec::new();
        while !text.is_empty() {
            let (piece, rest) = if let Some(rest) = text.strip_prefix("{{") {
                let end = rest.find("}}").ok_or_else(unclosed)?;
                let end = end
                    + rest[end + 2..].bytes().take_while(|&byte| byte == b'}').count().min(
                        rest[..end]
                            .matches('{')
                            .count()
                            .saturating_sub(rest[..end].matches('}').count()),
                    );
                (Piece::Regex(from_posix(&rest[..end])), &rest[end + 2..])
            } else if let Some(rest) = text.strip_prefix("[[").filter(|rest| !rest.starts_with('['))
            {
                let end = variable_end(rest).ok_or_else(unclosed)?;
                let piece = match rest[..end].split_once(':') {
                    _ if rest.starts_with(['#', '@']) => {
                        return Err(FrontendError::unsupported(
                            place,
                            "FileCheck's numeric variables",
                        ));
                    }
                    Some((name, regex)) => Piece::Define(name.to_owned(), from_posix(regex)),
                    None => Piece::Use(rest[..end].to_owned()),
                };
                (piece, &rest[end + 2..])
            } else {
                let opens = |&at: &usize| {
                    text.as_bytes()[at..].starts_with(b"{{")
                        || text.as_bytes()[at..].starts_with(b"[[")
                };
                let (plain, rest) =
                    text.split_at((1..text.len()).find(opens).unwrap_or(text.len()));
                (Piece::Text(plain.to_owned()), rest)
            };
            pieces.push(piece);
            text = rest;
        }
        let mut pattern = Self { pieces, regex: None };
        if !matches!(pattern.pieces[..], [] | [Piece::Text(_)])
            && let Some(source) = pattern.source(&Variables::default())
        {
            let invalid =
                |_| FrontendError::input(place, "the regular expression of this check is invalid");
            pattern.regex = Some(Regex::new(&source).map_err(invalid)?);
        }
        Ok(pattern)
    }

    /// The whole as one regular expression; none if it uses a variable that has no value.
    fn source(&self, variables: &Variables) -> Option<String> {
        let mut source = "(?m)".to_owned();
        for (index, piece) in self.pieces.iter().enumerate() {
            source += &match piece {
                Piece::Text(text) => regex::escape(text),
                Piece::Regex(regex) => format!("(?:{regex})"),
                Piece::Define(_, regex) => format!("(?<p{index}>{regex})"),
                Piece::Use(name) => match self.definition(name, index) {
                    Some((_, regex)) => format!("(?<p{index}>{regex})"),
                    None => regex::escape(variables.get(name)?),
                },
            };
        }
        Some(source)
    }

    /// The piece of this pattern, before `index`, that defines the variable.
    fn definition(&self, name: &str, index: usize) -> Option<(usize, &str)> {
        self.pieces[..index].iter().enumerate().rev().find_map(|(at, piece)| match piece {
            Piece::Define(defined, regex) if defined == name => Some((at, &**regex)),
            _ => None,
        })
    }

    /// Whether each variable that it uses has a value.
    pub fn is_defined(&self, variables: &Variables) -> bool {
        self.source(variables).is_some()
    }

    /// The first match at or after `start`, which gives the pattern's variables their values.
    pub fn find(
        &self,
        text: &str,
        start: usize,
        variables: &mut Variables,
    ) -> Option<Range<usize>> {
        if let [Piece::Text(plain)] = &self.pieces[..] {
            return text[start..].find(plain).map(|at| start + at..start + at + plain.len());
        }
        let regex = match &self.regex {
            Some(regex) => regex,
            None => &Regex::new(&self.source(variables)?).ok()?,
        };
        // As in FileCheck, `^` also matches where the search starts.
        let (text, mut from) = (&text[start..], 0);
        loop {
            let found = regex.captures_at(text, from)?;
            let part =
                |index: usize| found.name(&format!("p{index}")).map_or("", |part| part.as_str());
            let agrees = |(index, piece): (usize, &Piece)| match piece {
                Piece::Use(name) => {
                    self.definition(name, index).is_none_or(|(at, _)| part(at) == part(index))
                }
                _ => true,
            };
            let whole = found.get_match();
            if self.pieces.iter().enumerate().all(agrees) {
                for (index, piece) in self.pieces.iter().enumerate() {
                    if let Piece::Define(name, _) = piece {
                        variables.insert(name.clone(), part(index).to_owned());
                    }
                }
                return Some(start + whole.start()..start + whole.end());
            }
            from = whole.start() + text[whole.start()..].chars().next()?.len_utf8();
        }
    }
}

/// Where the `]]` is that closes a variable, whose expression may hold brackets.
fn variable_end(text: &str) -> Option<usize> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0u32, 0);
    loop {
        match bytes.get(at..)? {
            [b']', b']', ..] if depth == 0 => return Some(at),
            [b'\\', ..] => at += 1,
            [b'[', ..] => depth += 1,
            [b']', ..] => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
}

/// A POSIX extended expression in the spelling of the regex crate. Nothing matches across lines.
fn from_posix(posix: &str) -> String {
    let mut out = String::new();
    let mut chars = posix.chars().peekable();
    let escaped = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    while let Some(c) = chars.next() {
        match c {
            '\\' => out += &chars.next().map(escaped).unwrap_or_default(),
            '{' if !chars.peek().is_some_and(char::is_ascii_digit) => out += "\\{",
            '[' => {
                let negated = chars.next_if_eq(&'^').is_some();
                out += if negated { "[^" } else { "[" };
                out.extend(chars.next_if_eq(&']').map(escaped));
                while let Some(c) = chars.next().filter(|&c| c != ']') {
                    match c {
                        '[' if chars.peek() == Some(&':') => {
                            out += &format!(
                                "[{}]",
                                chars.by_ref().take_while(|&c| c != ']').collect::<String>()
                            );
                        }
                        '-' if chars.peek() != Some(&']') => out.push('-'),
                        _ => out += &escaped(c),
                    }
                }
                out += if negated { "\\n]" } else { "]" };
            }
            _ => out.push(c),
        }
    }
    out
}
