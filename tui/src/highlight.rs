//! Colours for source text. A file is parsed once, and only as far as it has been looked at.

use std::collections::HashMap;
use std::sync::LazyLock;

use ratatui::style::Style;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};
use trace_format::{FileId, Location};
use wavedbg_debugger::Recording;

use crate::text::Line;
use crate::theme::{FAINT, PLAIN, WAVE_OP};

/// No screen shows more of a line.
const MAX_COLUMNS: usize = 600;

const KEYWORDS: &str = "break case cbuffer const continue continuing default discard do else enum false fn for \
    groupshared if import in inout layout let loop out override return shared static struct switch \
    template true typealias typedef uniform var while";
/// With any digits, `x` and `_t` after them.
const TYPES: &str = "array atomic bool buffer bvec double dvec f float half i int ivec mat matrix u uint uvec vec vector void";
const WAVE_WORDS: [&str; 5] = ["Wave", "Quad", "subgroup", "quad", "Interlocked"];

static SYNTAX: LazyLock<SyntaxSet> = LazyLock::new(|| {
    let grammar =
        SyntaxDefinition::load_from_str(include_str!("shader.sublime-syntax"), false, None);
    let mut builder = SyntaxSetBuilder::new();
    builder.add(grammar.expect("the grammar is part of this crate"));
    builder.build()
});

#[derive(Default)]
pub struct Highlighter {
    files: HashMap<FileId, (ParseState, ScopeStack, Vec<Line>)>,
}

impl Highlighter {
    pub fn line(&mut self, recording: &Recording, at: Location) -> Line {
        let new = || (ParseState::new(&SYNTAX.syntaxes()[0]), ScopeStack::new(), Vec::new());
        let (state, stack, lines) = self.files.entry(at.file).or_insert_with(new);
        while lines.len() < at.line as usize {
            let text = expand_tabs(recording.line(Location { line: lines.len() as u32 + 1, ..at }));
            let operations = state.parse_line(&text, &SYNTAX).unwrap_or_default();
            let (mut line, mut end) = (Line::default(), 0);
            for (piece, operation) in ScopeRegionIterator::new(&operations, &text) {
                stack.apply(operation).ok();
                end += piece.len();
                let scope = stack.as_slice().last().map(|scope| scope.build_string());
                line.push(piece, style(scope.as_deref().unwrap_or(""), piece, &text[end..]));
            }
            lines.push(line);
        }
        lines[at.line as usize - 1].clone()
    }
}

fn style(scope: &str, word: &str, rest: &str) -> Style {
    let among = |list: &str, word| list.split_whitespace().any(|known| known == word);
    let stem = word
        .split(|c: char| c.is_ascii_digit())
        .next()
        .filter(|stem| stem.len() > 1 || word.ends_with("32"));
    match scope {
        "comment" => FAINT,
        "string" | "constant" => PLAIN.green(),
        "keyword" => PLAIN.blue().bold(),
        "word" if among(KEYWORDS, word) => PLAIN.blue().bold(),
        "word"
            if stem.is_some_and(|stem| among(TYPES, stem))
                || word.ends_with("Buffer") && word.starts_with(char::is_uppercase) =>
        {
            PLAIN.cyan()
        }
        "word" if rest.starts_with(['(', '<']) && is_wave_word(word) => WAVE_OP,
        _ => PLAIN,
    }
}

fn is_wave_word(word: &str) -> bool {
    WAVE_WORDS.iter().any(|start| word.starts_with(start)) || word.contains("arrier")
}

fn expand_tabs(text: &str) -> String {
    let mut expanded = Vec::new();
    for c in text.chars().take(MAX_COLUMNS) {
        match c {
            '\t' => expanded.resize((expanded.len() + 1).next_multiple_of(4), ' '),
            _ => expanded.push(c),
        }
    }
    expanded.into_iter().collect()
}
