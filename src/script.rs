//! Debugger commands with no screen: `-x` and `--script`.

use std::io;
use std::path::PathBuf;

use anyhow::Context;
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
        let text = match &self.script {
            Some(path) if path.as_os_str() == "-" => io::read_to_string(io::stdin())?,
            Some(path) => {
                let bytes = std::fs::read(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                encoding_rs::UTF_8.decode(&bytes).0.into_owned()
            }
            None => String::new(),
        };
        let lines =
            text.lines().chain(self.commands.iter().flat_map(|text| text.lines())).map(str::trim);
        Ok(lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::to_owned)
            .collect())
    }
}

/// Prints the answer to each command, and stops at the first that fails. Under `as_json` that
/// failure is an answer too, and the result is false.
pub fn answer(lines: &[String], debugger: &mut Debugger, as_json: bool) -> anyhow::Result<bool> {
    for line in lines.iter().take_while(|line| Command::parse(line) != Ok(Command::Quit)) {
        let result = waiting::with_bar(|progress| debugger.run(line, progress))?;
        let mut facts = vec![("command", line.as_str().into())];
        match (result, as_json) {
            (Ok(answer), false) => terminal::print(&format!("{}\n", answer.text))?,
            (Ok(answer), true) => {
                facts.extend(answer.facts.into_iter().chain([("text", answer.text.into())]));
                terminal::print(&json::line(&json::record(facts)))?;
            }
            (Err(error), false) => return Err(error).with_context(|| format!("`{line}`")),
            (Err(error), true) => {
                facts.push(("error", error.to_string().into()));
                terminal::print(&json::line(&json::record(facts)))?;
                return Ok(false);
            }
        }
    }
    Ok(true)
}
