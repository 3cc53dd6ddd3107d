//! A debugging session over a trace: a script of commands, or the screen.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::Receiver;

use anyhow::Context;
use serde_json::{Map, Value};
use trace_format::Trace;
use wavedbg_debugger::{Command, Debugger, Fact};
use wavedbg_runner::Rerun;
use wavedbg_tui::{App, Look, Update};

use crate::watch::Watch;
use crate::{IMPOSSIBLE, json, terminal, waiting};

#[derive(clap::Args)]
#[command(next_help_heading = "Debugger")]
pub struct SessionArgs {
    /// Run a debugger command and open no screen; may repeat. `-x help` lists the commands
    #[arg(short = 'x', long = "execute", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Run the debugger commands of a file, one a line, before any -x; `-` is standard input
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Run a debugger command silently first, and open the screen there; may repeat
    #[arg(long, value_name = "COMMAND")]
    at: Vec<String>,
    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
}

pub fn has_screen() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// What the terminal can show.
pub fn look(ascii: bool) -> Look {
    Look { colour: terminal::has_colour(), ascii }
}

pub fn debugger(trace: Trace) -> Debugger {
    Debugger::new(trace, Box::new(Rerun))
}

/// Reads a trace, and warns of any damage.
pub fn open_trace(path: &std::path::Path) -> anyhow::Result<Trace> {
    let trace = Trace::open(path).map_err(|error| match error {
        trace_format::TraceError::Read { .. } => anyhow::Error::new(error),
        _ => anyhow::Error::new(error).context(path.display().to_string()),
    })?;
    if !trace.provenance.damage.is_empty() {
        let text = format!("{} is damaged: {}", path.display(), trace.provenance.damage.join("; "));
        eprintln!("warning: {}", terminal::clean(&text));
    }
    Ok(trace)
}

impl SessionArgs {
    pub fn is_scripted(&self) -> bool {
        self.script.is_some() || !self.commands.is_empty()
    }

    pub fn is_ascii(&self) -> bool {
        self.ascii
    }

    pub fn is_placed(&self) -> bool {
        !self.at.is_empty()
    }

    /// The commands of `--script` and `-x`. Blank lines and `#` comments are left out.
    fn script(&self) -> anyhow::Result<Vec<String>> {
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

    /// A screen on which every command has been carried out, with no answer printed.
    pub fn app(&self, trace: Trace, look: Look) -> anyhow::Result<App> {
        let mut app = App::new(debugger(trace), look);
        for line in self.at.iter().chain(&self.script()?) {
            waiting::with_bar(|progress| app.run(line, progress))?
                .with_context(|| format!("`{line}`"))?;
        }
        Ok(app)
    }

    /// Prints the answer to each command, and stops at the first that fails. With no script, it
    /// says what the trace holds and where it opens.
    pub fn answer(&self, trace: Trace, as_json: bool) -> anyhow::Result<ExitCode> {
        let mut debugger = debugger(trace);
        for line in &self.at {
            waiting::with_bar(|progress| debugger.run(line, progress))?
                .with_context(|| format!("`{line}`"))?;
        }
        let mut script = self.script()?;
        if !self.is_scripted() {
            script.push("info trace".to_owned());
            script.extend(debugger.here().map(|step| format!("goto {}", step.index)));
        }
        for line in script.iter().take_while(|line| Command::parse(line) != Ok(Command::Quit)) {
            let result = waiting::with_bar(|progress| debugger.run(line, progress))?;
            let mut facts = vec![("command", line.as_str().into())];
            match (result, as_json) {
                (Ok(answer), false) => terminal::print(&format!("{}\n", answer.text))?,
                (Ok(answer), true) => {
                    facts.extend(answer.facts.into_iter().chain([("text", answer.text.into())]));
                    terminal::print(&format!("{}\n", record(facts)))?;
                }
                (Err(error), false) => return Err(error).with_context(|| format!("`{line}`")),
                (Err(error), true) => {
                    facts.push(("error", error.to_string().into()));
                    terminal::print(&format!("{}\n", record(facts)))?;
                    return Ok(ExitCode::from(IMPOSSIBLE));
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Opens the screen until the user quits.
    pub fn show(&self, trace: Trace, watch: Option<Watch>) -> anyhow::Result<()> {
        let app = self.app(trace, look(self.ascii))?;
        let updates = watch.map(Watch::start).transpose()?;
        open_screen(&mut [app], updates.as_ref())
    }
}

/// The screen deals with signals itself, so that it can restore the terminal first.
pub fn open_screen(apps: &mut [App], updates: Option<&Receiver<Update>>) -> anyhow::Result<()> {
    waiting::catch_interrupt()?;
    Ok(wavedbg_tui::open(apps, updates)?)
}

/// Facts as a JSON object.
pub fn record(facts: Vec<(&'static str, Fact)>) -> Value {
    facts
        .into_iter()
        .map(|(name, fact)| (name.to_owned(), value(fact)))
        .collect::<Map<_, _>>()
        .into()
}

fn value(fact: Fact) -> Value {
    match fact {
        Fact::None => Value::Null,
        Fact::Number(number) => json::number(number),
        Fact::Text(text) => text.into(),
        Fact::Mask(mask) => mask.to_string().into(),
        Fact::List(facts) => facts.into_iter().map(value).collect(),
        Fact::Record(facts) => record(facts),
    }
}
