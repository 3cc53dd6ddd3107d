//! The command language, which the prompt, `-x` and scripts share.
//!
//! A command is one row of the table below, and one file with its [`CommandRules`]: how it is spelled, how its
//! arguments are read, which typed call it makes, and how the answer is put into words and JSON.
//! Parsing, help, completion and suggestions all come from the table.

mod arguments;
mod breakpoints;
mod dispatch;
mod focus;
mod frames;
mod help;
mod info;
mod motion;
mod notes;
mod origin;
mod pictures;
mod values;

use trace_format::{Group, Lane};
use wavedbg_progress::Progress;

use arguments::CommandWords;
pub use frames::FrameChoice;
pub use help::help_lines;
pub use info::Info;
pub use motion::Travel;
pub use pictures::{PictureChoice, pixel_text};

use crate::error::nearest;
use crate::expr::Expression;
use crate::{
    Answer, BreakpointKind, Debugger, Direction, Error, Goto, Radix, SaveOptions, Subject,
};

macro_rules! commands {
    ($($name:ident($arguments:ty) => $rules:path,)*) => {
        /// Something that the debugger can do.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Command {
            $($name($arguments),)*
        }

        impl Command {
            /// The word that it is usually typed as.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $rules.forms[0].spelling.name(),)*
                }
            }

            fn parse_words(word: &str, rest: &str) -> Option<Result<Self, Error>> {
                None$(.or_else(|| Some($rules.parse(word, rest)?.map(Self::$name))))*
            }
        }

        fn spellings() -> impl Iterator<Item = &'static Spelling> {
            std::iter::empty()$(.chain($rules.forms.iter().map(|form| &form.spelling)))*
        }

        impl Debugger {
            /// Carries out a command. A long one reports to `progress`, and stops when that is cancelled.
            pub fn execute(&mut self, command: &Command, progress: &Progress) -> Result<Answer, Error> {
                match command {
                    $(Command::$name(arguments) => ($rules.run)(self, arguments, progress),)*
                }
            }
        }
    };
}

// In the order of `help`.
commands! {
    Move(Travel) => motion::MOVE,
    Goto(Goto) => motion::GOTO,
    Finding(usize) => motion::FINDING,
    Other(()) => motion::OTHER,
    Break(BreakpointKind) => breakpoints::BREAK,
    Delete(Option<u32>) => breakpoints::DELETE,
    Lane(Lane) => focus::LANE,
    Wave(u32) => focus::WAVE,
    Group(Group) => focus::GROUP,
    Thread([u32; 3]) => focus::THREAD,
    Pixel(([u32; 2], Option<u32>)) => focus::PIXEL,
    Dispatch(Option<u32>) => dispatch::DISPATCH,
    Frame(FrameChoice) => frames::FRAME,
    Follow(Option<bool>) => focus::FOLLOW,
    Print((Expression, Radix)) => values::PRINT,
    Map(Option<Expression>) => pictures::MAP,
    Picture(PictureChoice) => pictures::PICTURE,
    Info(Info) => info::INFO,
    Why(Option<Lane>) => values::WHY,
    Origin(Subject) => origin::ORIGIN,
    Note(String) => notes::NOTE,
    Save(SaveOptions) => notes::SAVE,
    Help(()) => help::HELP,
    Quit(()) => help::QUIT,
}

/// All that there is to one command.
struct CommandRules<T: 'static> {
    forms: &'static [Form<T>],
    run: fn(&mut Debugger, &T, &Progress) -> Result<Answer, Error>,
}

/// One way to type a command.
struct Form<T> {
    spelling: Spelling,
    parse: fn(&CommandWords) -> Result<T, Error>,
}

struct Spelling {
    /// Its first word is the name.
    syntax: &'static str,
    /// Empty for a form that `help` does not list.
    meaning: &'static str,
    aliases: &'static [&'static str],
    /// Whether `reverse-` may stand before its name, and `r` before an alias.
    is_reversible: bool,
    completion: Completion,
}

/// What Tab offers after a command's name.
#[derive(Clone, Copy)]
enum Completion {
    Words(fn() -> Vec<&'static str>),
    /// The same for the first argument, and names after it.
    WordThenNames(fn() -> Vec<&'static str>),
    /// The names that an expression may use.
    Names,
    NamesAndFunctions,
}

const REVERSE: &str = "reverse-";

impl<T> Form<T> {
    const fn new(
        syntax: &'static str,
        meaning: &'static str,
        parse: fn(&CommandWords) -> Result<T, Error>,
    ) -> Self {
        let completion = Completion::Words(Vec::new);
        let spelling = Spelling { syntax, meaning, aliases: &[], is_reversible: false, completion };
        Self { spelling, parse }
    }

    const fn aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.spelling.aliases = aliases;
        self
    }

    const fn reversible(mut self) -> Self {
        self.spelling.is_reversible = true;
        self
    }

    const fn completes(mut self, completion: Completion) -> Self {
        self.spelling.completion = completion;
        self
    }
}

impl<T> CommandRules<T> {
    fn parse(&self, word: &str, rest: &str) -> Option<Result<T, Error>> {
        self.forms.iter().find_map(|Form { spelling, parse }| {
            Some(parse(&CommandWords { rest, direction: spelling.direction_of(word)?, spelling }))
        })
    }
}

impl Spelling {
    fn name(&self) -> &'static str {
        self.syntax.split([' ', '[']).next().unwrap_or(self.syntax)
    }

    /// None if the word does not name this form.
    fn direction_of(&self, word: &str) -> Option<Direction> {
        let is_reversed = word.strip_prefix(REVERSE) == Some(self.name())
            || word.strip_prefix('r').is_some_and(|alias| self.aliases.contains(&alias));
        match word == self.name() || self.aliases.contains(&word) {
            true => Some(Direction::Forward),
            false => (self.is_reversible && is_reversed).then_some(Direction::Backward),
        }
    }
}

fn command_names() -> Vec<String> {
    let listed = spellings().filter(|spelling| !spelling.meaning.is_empty());
    let names = |spelling: &Spelling| {
        let reversed = spelling.is_reversible.then(|| format!("{REVERSE}{}", spelling.name()));
        [spelling.name().to_owned()].into_iter().chain(reversed)
    };
    listed.flat_map(names).collect()
}

/// A line's first word, and the rest.
fn split(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    line.split_at(line.find(|c: char| c.is_whitespace() || c == '/').unwrap_or(line.len()))
}

impl Command {
    pub fn parse(line: &str) -> Result<Self, Error> {
        let (word, rest) = split(line);
        Self::parse_words(word, rest.trim()).unwrap_or_else(|| {
            let nearest = nearest(word, command_names().iter().map(String::as_str));
            Err(Error::UnknownCommand { word: word.to_owned(), nearest })
        })
    }
}

impl Debugger {
    /// Parses and carries out one line.
    pub fn run(&mut self, line: &str, progress: &Progress) -> Result<Answer, Error> {
        self.execute(&Command::parse(line)?, progress)
    }

    /// Where the word at the end of a command line begins, and the words that would complete it.
    pub fn complete(&self, line: &str) -> (usize, Vec<String>) {
        let (word, rest) = split(line);
        let spelling = spellings().find(|spelling| spelling.direction_of(word).is_some());
        let is_first = !rest.trim_start().contains(char::is_whitespace);
        let summaries = self.summaries()[..=self.dispatch() as usize].iter().flatten();
        let buffers = summaries.flat_map(|each| each.inputs.iter().chain(&each.outputs));
        let names = self.recording.names().chain(buffers.map(String::as_str));
        let functions = self.recording.maps().functions.values().iter().map(|f| f.name.as_str());
        let commands = command_names();
        let (mut words, has_hyphens): (Vec<&str>, _) = match spelling.map(|own| own.completion) {
            _ if rest.is_empty() => (commands.iter().map(String::as_str).collect(), true),
            Some(Completion::Words(words)) => (words(), true),
            Some(Completion::WordThenNames(words)) if is_first => (words(), true),
            Some(Completion::NamesAndFunctions) => (names.chain(functions).collect(), false),
            Some(Completion::Names | Completion::WordThenNames(_)) | None => {
                (names.collect(), false)
            }
        };
        let in_word =
            |c: char| c.is_alphanumeric() || "_$".contains(c) || (c == '-' && has_hyphens);
        let start = line.trim_end_matches(in_word).len();
        words.retain(|word| word.starts_with(&line[start..]));
        words.sort_unstable();
        words.dedup();
        (start, words.into_iter().map(str::to_owned).collect())
    }
}
