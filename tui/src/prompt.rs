//! The line at the bottom in which commands and searches are typed, with history and completion.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tui_input::{Input, InputRequest};

use crate::app::{App, Work};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Command,
    Search,
}

#[derive(Default)]
pub struct Prompt {
    pub asking: Option<Asking>,
    pub input: Input,
    /// The text of the last search.
    pub sought: String,
    history: Vec<String>,
    /// The entry of the history that is shown; its length for a new line.
    recalled: usize,
}

impl Prompt {
    pub fn begin(&mut self, asking: Asking) {
        (self.asking, self.input, self.recalled) =
            (Some(asking), Input::default(), self.history.len());
    }

    /// Pasted text is typed, and is never taken for keys.
    pub fn paste(&mut self, text: &str) {
        if self.asking.is_none() {
            self.begin(Asking::Command);
        }
        for c in text.lines().next().unwrap_or("").chars().filter(|c| !c.is_control()).take(4096) {
            self.input.handle(InputRequest::InsertChar(c));
        }
    }

    fn recall(&mut self, by: isize) {
        self.recalled = self.recalled.saturating_add_signed(by).min(self.history.len());
        self.input = Input::new(self.history.get(self.recalled).cloned().unwrap_or_default());
    }
}

impl App {
    pub(crate) fn type_key(&mut self, key: KeyEvent) {
        self.message = None;
        let (prompt, control) = (&mut self.prompt, key.modifiers.contains(KeyModifiers::CONTROL));
        let request = match (key.code, control) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return self.submit(),
            (KeyCode::Tab, _) if prompt.asking == Some(Asking::Command) => return self.complete(),
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return prompt.asking = None,
            (KeyCode::Backspace, _) if prompt.input.value().is_empty() => {
                return prompt.asking = None;
            }
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => return prompt.recall(-1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => return prompt.recall(1),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => InputRequest::DeletePrevChar,
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => InputRequest::DeleteNextChar,
            (KeyCode::Left, false) | (KeyCode::Char('b'), true) => InputRequest::GoToPrevChar,
            (KeyCode::Right, false) | (KeyCode::Char('f'), true) => InputRequest::GoToNextChar,
            (KeyCode::Left, true) => InputRequest::GoToPrevWord,
            (KeyCode::Right, true) => InputRequest::GoToNextWord,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => InputRequest::GoToStart,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => InputRequest::GoToEnd,
            (KeyCode::Char('w'), true) => InputRequest::DeletePrevWord,
            (KeyCode::Char('u'), true) => InputRequest::DeleteLine,
            (KeyCode::Char('k'), true) => InputRequest::DeleteTillEnd,
            (KeyCode::Char(c), false) => InputRequest::InsertChar(c),
            _ => return,
        };
        prompt.input.handle(request);
    }

    /// An empty line repeats the last command or search, as in gdb.
    fn submit(&mut self) {
        let prompt = &mut self.prompt;
        let line = prompt.input.value().trim().to_owned();
        if prompt.asking.take() == Some(Asking::Search) {
            if !line.is_empty() {
                prompt.sought = line;
            }
            return self.search();
        }
        if !line.is_empty() && prompt.history.last() != Some(&line) {
            prompt.history.push(line);
        }
        if let Some(line) = prompt.history.last().cloned() {
            self.pending = Some(Work::typed(line));
        }
    }

    fn complete(&mut self) {
        let line = self.prompt.input.value();
        let (start, words) = self.debugger.complete(line);
        let (Some(first), Some(last)) = (words.first(), words.last()) else { return };
        let shared: String =
            first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let space = if words.len() == 1 && start == 0 { " " } else { "" };
        self.prompt.input = Input::new(format!("{}{shared}{space}", &line[..start]));
        self.message = (words.len() > 1).then(|| Ok(words.join("  ")));
    }
}
