//! The words after a command's name, and the ways to read them.

use trace_format::Lane;

use super::Spelling;
use crate::expr::Expression;
use crate::{Direction, Error, Radix};

pub(super) struct CommandWords<'a> {
    /// Without blanks at either end.
    pub rest: &'a str,
    pub direction: Direction,
    pub spelling: &'a Spelling,
}

impl CommandWords<'_> {
    pub fn usage(&self) -> Error {
        Error::Usage { syntax: self.spelling.syntax, meaning: Some(self.spelling.meaning) }
    }

    pub fn number(&self) -> Result<u32, Error> {
        self.rest.parse().map_err(|_| self.usage())
    }

    /// None if nothing is given.
    pub fn optional<T>(
        &self,
        read: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        (!self.rest.is_empty()).then(|| read(self)).transpose()
    }

    pub fn lane(&self) -> Result<Lane, Error> {
        let number = self.number()?;
        u8::try_from(number)
            .ok()
            .filter(|lane| *lane < 128)
            .map(Lane)
            .ok_or(Error::LaneTooHigh(number))
    }

    /// `X,Y,Z`, of which Y and Z default to 0.
    pub fn coordinates(&self) -> Result<[u32; 3], Error> {
        let numbers: Option<Vec<u32>> =
            self.rest.split(',').map(|part| part.trim().parse().ok()).collect();
        let numbers = numbers.filter(|numbers| numbers.len() <= 3).ok_or_else(|| self.usage())?;
        Ok([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(0)))
    }

    pub fn expression(&self, text: &str) -> Result<Expression, Error> {
        if text.is_empty() { Err(self.usage()) } else { Expression::parse(text) }
    }

    /// An expression, with a format such as `/x` before it.
    pub fn formatted(&self) -> Result<(Expression, Radix), Error> {
        let Some(rest) = self.rest.strip_prefix('/') else {
            return Ok((self.expression(self.rest)?, Radix::Natural));
        };
        let (letter, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let radix = match letter {
            "d" => Radix::Natural,
            "x" => Radix::Hex,
            "b" | "t" => Radix::Binary,
            "f" => Radix::Float,
            _ => return Err(Error::UnknownFormat(letter.to_owned())),
        };
        Ok((self.expression(rest.trim())?, radix))
    }

    /// The choice that a word names, or is the start of.
    pub fn choose<T: Copy>(&self, word: &str, choices: &[(&'static str, T)]) -> Result<T, Error> {
        let started: Vec<_> = choices.iter().filter(|(name, _)| name.starts_with(word)).collect();
        if let [(_, only)] = started.as_slice() {
            return Ok(*only);
        }
        let choices = choices.iter().map(|(name, _)| *name).collect();
        Err(Error::NotAChoice { command: self.spelling.name(), choices, given: word.to_owned() })
    }
}
