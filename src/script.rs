//! Debugger commands with no screen: `-x` and `--script`.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::Context;
use serde_json::Map;
use trace_format::printable;
use wavedbg_debugger::{Command, Debugger};

use crate::{json, terminal, waiting};

#[derive(clap::Args)]
#[command(next_help_heading = "Debugger")]
pub struct ScriptArgs {
    /// Run a debugger command and open no screen; may repeat. `-x help` lists the commands
    #[arg(short = 'x', long = "execute", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Run the debugger commands of a file, one a line, before any -x; `-` is standard input
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl ScriptArgs {
    pub fn is_given(&self) -> bool {
        self.script.is_some() || !self.commands.is_empty()
    }

    /// The commands of `--script` and `-x`. Blank lines and `#` comments are left out.
    pub fn lines(&self) -> anyhow::Result<Vec<String>> {
        let mut bytes = Vec::new();
        match &self.script {
            Some(path) if path.as_os_str() == "-" => drop(io::stdin().read_to_end(&mut bytes)?),
            Some(path) => {
                bytes = std::fs::read(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
            }
            None => {}
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let texts = [&*text].into_iter().chain(self.commands.iter().map(String::as_str));
        let lines = texts.flat_map(|text| text.split(['\n', '\r'])).map(str::trim);
        Ok(lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::to_owned)
            .collect())
    }
}

/// Prints the answer to each command, and stops at the first that fails. Under `as_json` that
/// failure is an answer too, and the result is false.
pub fn answer(lines: &[String], debugger: &mut Debugger, as_json: bool) -> anyhow::Result<bool> {
    let is_quit = |line: &str| matches!(Command::parse(line), Ok(Command::Quit(())));
    for line in lines.iter().take_while(|line| !is_quit(line)) {
        let result = waiting::with_bar(|progress| debugger.run(line, progress))?;
        let mut object = Map::from_iter([("command".to_owned(), line.as_str().into())]);
        match (result, as_json) {
            (Ok(answer), false) => terminal::print(&format!("{}\n", answer.text))?,
            (Ok(answer), true) => {
                object.extend(
                    answer.json.into_iter().chain([("text".to_owned(), answer.text.into())]),
                );
                terminal::print(&json::line(&object.into()))?;
            }
            (Err(error), false) => return Err(error).with_context(|| format!("`{line}`")),
            (Err(error), true) => {
                object.insert("error".to_owned(), printable(&error.to_string()).into());
                terminal::print(&json::line(&object.into()))?;
                return Ok(false);
            }
        }
    }
    Ok(true)
}
