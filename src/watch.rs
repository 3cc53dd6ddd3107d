//! `--watch`: runs the shader again whenever one of its files is saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use wavedbg_progress::Progress;
use wavedbg_runner::{Report, Request, RunError, Traces, job_thread};
use wavedbg_tui::Update;

use crate::{run, terminal};

/// How long the files must be left alone, since an editor saves in several steps.
const QUIET: Duration = Duration::from_millis(80);

/// Does `job` now and after each save, until Ctrl-C. It adds the files that it reads to its argument.
pub fn on_each_save(
    file: &Path,
    job: impl Fn(&mut Vec<PathBuf>) -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let file = file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
    let mut saves = Saves::of(&[file], SystemTime::now())?;
    loop {
        let (mut paths, started) = (Vec::new(), SystemTime::now());
        if let Err(error) = job(&mut paths) {
            terminal::complain(&error);
        }
        saves.add(&paths, started)?;
        eprintln!("waiting for a save; Ctrl-C ends");
        saves.wait().context("the files cannot be watched any longer")?;
    }
}

/// The files that a run read. One that it also writes is left out, or each run would start the next.
pub fn paths(report: &Report) -> Vec<PathBuf> {
    let saved: Vec<_> =
        report.saves.iter().filter_map(|(save, _)| save.path.canonicalize().ok()).collect();
    let read = report.paths.iter().filter_map(|path| path.canonicalize().ok());
    read.filter(|path| !saved.contains(path)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A run to repeat while the screen is open, and the files that it read.
pub struct Watch {
    /// Reads a job file anew each time.
    pub request: Box<dyn Fn() -> Result<Request, RunError> + Send>,
    pub paths: Vec<PathBuf>,
    pub started: SystemTime,
}

impl Watch {
    /// Watches until the receiver is dropped.
    pub fn start(self) -> anyhow::Result<Receiver<Update>> {
        let (mut saves, (updates, receiver)) =
            (Saves::of(&self.paths, self.started)?, mpsc::channel());
        job_thread().spawn(move || self.repeat(&mut saves, &updates))?;
        Ok(receiver)
    }

    fn repeat(&self, saves: &mut Saves, updates: &Sender<Update>) -> Option<()> {
        loop {
            let progress = saves.wait()?;
            updates.send(Update::Running).ok()?;
            let update = match self.run(saves, &progress) {
                _ if progress.is_cancelled() => continue,
                Ok(traces) => Update::Finished(Box::new(traces)),
                Err(error) => Update::Failed(format!("{error:#}")),
            };
            updates.send(update).ok()?;
        }
    }

    fn run(&self, saves: &mut Saves, progress: &Progress) -> anyhow::Result<Traces> {
        let started = SystemTime::now();
        let request = (self.request)()?;
        saves.add(&request.paths(), started).context("cannot watch the new files")?;
        let mut report = wavedbg_runner::run(&request, progress)?;
        run::save_buffers(&report, |_| {})?;
        saves.add(&paths(&report), started).context("cannot watch the new files")?;
        Ok(report.take_traces()?)
    }
}

/// Notices when one of some files is saved.
struct Saves {
    watcher: RecommendedWatcher,
    shared: Arc<Mutex<Shared>>,
    saved: Sender<()>,
    saves: Receiver<()>,
}

#[derive(Default)]
struct Shared {
    files: BTreeSet<PathBuf>,
    /// That of the latest run, which a newer save cancels.
    progress: Arc<Progress>,
}

impl Saves {
    fn of(paths: &[PathBuf], since: SystemTime) -> notify::Result<Self> {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let ((saved, saves), seen) = (mpsc::channel(), shared.clone());
        let tell = saved.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if let (Ok(event), Ok(shared)) = (event, seen.lock())
                && (event.kind.is_create() || event.kind.is_modify())
                && event.paths.iter().any(|path| shared.files.contains(path))
            {
                shared.progress.cancel();
                tell.send(()).ok();
            }
        })?;
        let mut saves = Self { watcher, shared, saved, saves };
        saves.add(paths, since)?;
        Ok(saves)
    }

    /// Editors replace a file rather than write it, so its folder is what is watched.
    ///
    /// A run names its files only when it ends, so a new one that changed `since` it began counts as saved.
    fn add(&mut self, paths: &[PathBuf], since: SystemTime) -> notify::Result<()> {
        for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
            self.watcher.watch(path.parent().unwrap_or(&path), RecursiveMode::NonRecursive)?;
            let is_new =
                self.shared.lock().is_ok_and(|mut shared| shared.files.insert(path.clone()));
            if is_new && path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at > since) {
                self.saved.send(()).ok();
            }
        }
        Ok(())
    }

    /// Waits for a save, and gives a progress that the next one cancels.
    fn wait(&self) -> Option<Arc<Progress>> {
        self.saves.recv().ok()?;
        while self.saves.recv_timeout(QUIET).is_ok() {}
        let progress = Arc::new(Progress::default());
        self.shared.lock().ok()?.progress = progress.clone();
        Some(progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_during_the_run_that_first_read_the_file_counts_once() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (paths, written) = ([file.path().to_owned()], SystemTime::now());
        let (before, after) =
            (written - Duration::from_secs(60), written + Duration::from_secs(60));
        assert!(Saves::of(&paths, after).unwrap().saves.try_recv().is_err());
        let mut saves = Saves::of(&paths, before).unwrap();
        saves.add(&paths, before).unwrap();
        assert_eq!(saves.saves.try_iter().count(), 1);
    }
}
