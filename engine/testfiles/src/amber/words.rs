//! Reads an AmberScript, a line and a word at a time.

use std::str::FromStr;

use wavedbg_frontend::text::excerpt;
use wavedbg_frontend::{FrontendError, Result};

pub struct Words<'t> {
    file: &'t str,
    lines: std::str::Lines<'t>,
    /// The number of the last line that was read.
    pub line: usize,
    /// What is left of it, the last word first.
    words: Vec<&'t str>,
}

impl<'t> Words<'t> {
    pub fn new(text: &'t str, file: &'t str) -> Self {
        Self { file, lines: text.lines(), line: 0, words: Vec::new() }
    }

    pub fn wrong(&self, problem: impl ToString) -> FrontendError {
        FrontendError::input(format!("{}:{}", self.file, self.line), problem)
    }

    /// `what` is in the plural.
    pub fn unsupported(&self, what: impl ToString) -> FrontendError {
        FrontendError::unsupported(format!("{}:{}", self.file, self.line), what)
    }

    pub fn unknown(&self, word: &str) -> FrontendError {
        self.wrong(format!("`{}` has no meaning here", excerpt(word)))
    }

    /// The first word of the next line that has any; none at the end. Nothing may be left of this line.
    pub fn command(&mut self) -> Result<Option<&'t str>> {
        if let Some(word) = self.next() {
            return Err(self.unknown(word));
        }
        for line in self.lines.by_ref() {
            self.line += 1;
            let code = line.split('#').next().unwrap_or_default().trim_end();
            self.words.extend(code.trim_end_matches('\\').split_whitespace());
            if !code.ends_with('\\') && !self.words.is_empty() {
                break;
            }
        }
        self.words.reverse();
        Ok(self.next())
    }

    /// The same within a block; none at its `END`.
    pub fn inner_command(&mut self) -> Result<Option<&'t str>> {
        let word = self.command()?.ok_or_else(|| self.wrong("an END is missing"))?;
        Ok(Some(word).filter(|word| *word != "END"))
    }

    /// The words up to an `END`, on however many lines.
    pub fn list(&mut self) -> Result<Vec<&'t str>> {
        let mut all = Vec::new();
        while let Some(word) =
            self.next().map_or_else(|| self.inner_command(), |it| Ok(Some(it)))?
            && word != "END"
        {
            all.push(word);
        }
        Ok(all)
    }

    /// The next lines up to one that is `END`, as they are, after a blank line for each earlier one.
    pub fn text(&mut self) -> Result<String> {
        let mut text = "\n".repeat(self.line);
        for line in self.lines.by_ref() {
            self.line += 1;
            if line.trim() == "END" {
                return Ok(text);
            }
            text.extend([line, "\n"]);
        }
        Err(self.wrong("the END of a shader is missing"))
    }

    pub fn next(&mut self) -> Option<&'t str> {
        self.words.pop()
    }

    pub fn peek(&self) -> Option<&'t str> {
        self.words.last().copied()
    }

    pub fn word(&mut self) -> Result<&'t str> {
        self.next().ok_or_else(|| self.wrong("the line ends too early"))
    }

    /// Takes this word, if it is the next.
    pub fn has(&mut self, word: &str) -> bool {
        self.words.pop_if(|next| *next == word).is_some()
    }

    pub fn need(&mut self, word: &str) -> Result<()> {
        if self.has(word) { Ok(()) } else { Err(self.wrong(format!("{word} is missing"))) }
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let word = self.word()?;
        let decimal = wavedbg_frontend::numbers::integer(word).map(|whole| whole.to_string());
        let number = decimal.as_deref().unwrap_or(word).parse();
        number.map_err(|_| self.wrong(format!("`{}` is no number that fits here", excerpt(word))))
    }

    /// The number after this word.
    pub fn number_of<T: FromStr>(&mut self, word: &str) -> Result<T> {
        self.need(word).and_then(|()| self.number())
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.word()?;
        choices.iter().find(|(own, _)| *own == word).map(|(_, it)| *it).ok_or_else(|| {
            let known: Vec<_> = choices.iter().map(|(own, _)| *own).collect();
            self.wrong(format!("`{}` is none of {}", excerpt(word), known.join(", ")))
        })
    }

    pub fn skip_line(&mut self) {
        self.words.clear();
    }
}
