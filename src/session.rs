//! A debugging session over a trace: a script of commands, or the screen.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use trace_format::{TraceError, TraceFile};
use wavedbg_debugger::Debugger;
use wavedbg_runner::{Rerun, Traces};
use wavedbg_tui::{App, Look};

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

pub fn debugger(traces: Traces) -> Debugger {
    Debugger::new(traces, Box::new(Rerun))
}

/// As [`debugger`]. A captured dispatch has no steps, nor may one of many, and then its first
/// workgroup is recorded.
fn ready_debugger(traces: Traces) -> anyhow::Result<Debugger> {
    let mut debugger = debugger(traces);
    let is_captured = debugger.recording().trace().is_as_captured();
    if (debugger.has_many_dispatches() || is_captured) && debugger.here().is_none() {
        let number = debugger.dispatch();
        waiting::with_bar(|progress| debugger.select_dispatch(number, progress))??;
    }
    Ok(debugger)
}

/// Opens the list of a trace's dispatches.
pub fn open_file(path: &Path) -> anyhow::Result<TraceFile> {
    TraceFile::open(path).map_err(|error| match error {
        TraceError::Read { .. } => anyhow::Error::new(error),
        _ => anyhow::Error::new(error).context(path.display().to_string()),
    })
}

/// Opens a trace at a dispatch, or else where it was saved, and warns of any damage.
pub fn open_traces(path: &Path, dispatch: Option<u32>) -> anyhow::Result<Traces> {
    traces_of(open_file(path)?, path, dispatch)
}

/// As [`open_traces`], for a file that is open.
pub fn traces_of(file: TraceFile, path: &Path, dispatch: Option<u32>) -> anyhow::Result<Traces> {
    let number = dispatch.unwrap_or(file.opening());
    let traces = Traces::of(file, number).with_context(|| path.display().to_string())?;
    warn_of_damage(path, &traces.trace().provenance.damage);
    Ok(traces)
}

pub fn warn_of_damage(path: &Path, damage: &[String]) {
    if !damage.is_empty() {
        terminal::warn(&format!("{} is damaged: {}", path.display(), damage.join("; ")));
    }
}

impl SessionArgs {
    pub fn is_ascii(&self) -> bool {
        self.ascii
    }

    pub fn is_placed(&self) -> bool {
        !self.at.is_empty()
    }

    /// A screen on which every command has been carried out, with no answer printed.
    pub fn app(&self, traces: Traces, look: Look) -> anyhow::Result<App> {
        let mut app = App::new(ready_debugger(traces)?, look);
        for line in self.at.iter().chain(&self.script.lines()?) {
            waiting::with_bar(|progress| app.run(line, progress))?
                .with_context(|| format!("`{line}`"))?;
        }
        Ok(app)
    }

    /// Prints the answer to each command, and stops at the first that fails. With no script, it
    /// says what the trace holds and where it opens.
    pub fn answer(&self, traces: Traces, as_json: bool) -> anyhow::Result<ExitCode> {
        let mut debugger = ready_debugger(traces)?;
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
    pub fn show(&self, traces: Traces, watch: Option<Watch>) -> anyhow::Result<()> {
        let app = self.app(traces, look(self.ascii))?;
        let updates = watch.map(Watch::start).transpose()?;
        Ok(wavedbg_tui::open(&mut [app], updates.as_ref())?)
    }
}
