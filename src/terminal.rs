//! Text on its way to a terminal, which must stay text whatever a user's file holds.

use std::io::{self, IsTerminal, Write};

/// The text with its tabs as blanks, and with no control character but line ends.
pub fn clean(text: &str) -> String {
    trace_format::printable(&text.replace('\t', "    ")).into_owned()
}

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Says on standard error why a job could not be done.
pub fn complain(error: &anyhow::Error) {
    eprintln!("error: {}", clean(&format!("{error:#}")));
}

pub fn warn(text: &str) {
    eprintln!("warning: {}", clean(text));
}

/// Whether standard output is a terminal whose user wants colour.
pub fn has_colour() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    io::stdout().is_terminal()
        && !is_set("NO_COLOR")
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

#[derive(Clone, Copy)]
pub enum Tone {
    Bad = 31,
    Good = 32,
    Wary = 33,
}

/// The word in bold colour, where standard output has it.
pub fn paint(word: &str, tone: Tone) -> String {
    if has_colour() { format!("\x1b[1;{}m{word}\x1b[0m", tone as u8) } else { word.to_owned() }
}
