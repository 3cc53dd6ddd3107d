//! What `record` and `check` offer of the debugger, with no screen: its commands, and `--watch`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use wavedbg_runner::Report;

use crate::script::{self, ScriptArgs};
use crate::{run, session, watch};

#[derive(clap::Args)]
pub struct BatchArgs {
    #[command(flatten)]
    pub script: ScriptArgs,
    /// Do it again whenever a source file is saved
    #[arg(long)]
    watch: bool,
}

impl BatchArgs {
    /// Does `job` once, or after each save. It adds the files that it reads to its argument.
    pub fn repeat(
        &self,
        file: &Path,
        job: impl Fn(&mut Vec<PathBuf>) -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        if self.watch { watch::on_each_save(file, job) } else { job(&mut Vec::new()) }
    }

    /// Runs the commands over a run's traces, as [`script::answer`] does.
    pub fn answer(&self, mut report: Report, as_json: bool) -> anyhow::Result<bool> {
        run::warn_of_cut(&report);
        script::answer(
            &self.script.lines()?,
            &mut session::debugger(report.take_traces()?),
            as_json,
        )
    }
}
