//! A debugging session over a trace: a script of commands, or the screen.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::mpsc::Receiver;

use anyhow::Context;
use trace_format::Trace;
use wavedbg_debugger::Debugger;
use wavedbg_runner::Rerun;
use wavedbg_tui::{App, Look, Update};

use crate::script::{self, ScriptArgs};
use crate::watch::Watch;
use crate::{IMPOSSIBLE, terminal, waiting};

#[derive(clap::Args)]
#[command(next_help_heading = "Debugger")]
pub struct SessionArgs {
    #[command(flatten)]
    pub script: ScriptArgs,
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
    pub fn is_ascii(&self) -> bool {
        self.ascii
    }

    pub fn is_placed(&self) -> bool {
        !self.at.is_empty()
    }

    /// A screen on which every command has been carried out, with no answer printed.
    pub fn app(&self, trace: Trace, look: Look) -> anyhow::Result<App> {
        let mut app = App::new(debugger(trace), look);
        for line in self.at.iter().chain(&self.script.lines()?) {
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
        let mut lines = self.script.lines()?;
        if !self.script.is_given() {
            lines.push("info trace".to_owned());
            lines.extend(debugger.here().map(|step| format!("goto {}", step.index)));
        }
        let is_done = script::answer(&lines, &mut debugger, as_json)?;
        Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::from(IMPOSSIBLE) })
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
