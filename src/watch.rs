//! `--watch`: runs the shader again whenever one of its files is saved.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use trace_format::Progress;
use wavedbg_runner::Request;
use wavedbg_tui::Update;

/// How long the files must be left alone, since an editor saves in several steps.
const QUIET: Duration = Duration::from_millis(80);

/// A run to repeat, and the files that it read.
pub struct Watch {
    pub request: Request,
    pub paths: Vec<PathBuf>,
}

#[derive(Default)]
struct Shared {
    files: BTreeSet<PathBuf>,
    /// That of the latest run, which a newer save cancels.
    progress: Arc<Progress>,
}

impl Watch {
    /// Watches until the receiver is dropped.
    pub fn start(self) -> notify::Result<Receiver<Update>> {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let (saved, saves) = mpsc::channel();
        let seen = shared.clone();
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                if let (Ok(event), Ok(shared)) = (event, seen.lock())
                    && (event.kind.is_create() || event.kind.is_modify())
                    && event.paths.iter().any(|path| shared.files.contains(path))
                {
                    shared.progress.cancel();
                    saved.send(()).ok();
                }
            })?;
        add(&mut watcher, &shared, &self.paths)?;
        let (updates, receiver) = mpsc::channel();
        std::thread::spawn(move || self.repeat(&mut watcher, &shared, &saves, &updates));
        Ok(receiver)
    }

    fn repeat(
        &self,
        watcher: &mut impl Watcher,
        shared: &Mutex<Shared>,
        saves: &Receiver<()>,
        updates: &Sender<Update>,
    ) -> Option<()> {
        loop {
            saves.recv().ok()?;
            while saves.recv_timeout(QUIET).is_ok() {}
            updates.send(Update::Running).ok()?;
            let progress = Arc::new(Progress::default());
            shared.lock().ok()?.progress = progress.clone();
            let update = match wavedbg_runner::run(&self.request, &progress) {
                _ if progress.is_cancelled() => continue,
                Ok(report) => match add(watcher, shared, &report.paths) {
                    Ok(()) => Update::Finished(Box::new(report.trace)),
                    Err(error) => Update::Failed(format!("cannot watch the new files: {error}")),
                },
                Err(error) => Update::Failed(format!("{:#}", anyhow::Error::new(error))),
            };
            updates.send(update).ok()?;
        }
    }
}

/// Editors replace a file rather than write it, so its folder is what is watched.
fn add(
    watcher: &mut impl Watcher,
    shared: &Mutex<Shared>,
    paths: &[PathBuf],
) -> notify::Result<()> {
    for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
        watcher.watch(path.parent().unwrap_or(&path), RecursiveMode::NonRecursive)?;
        if let Ok(mut shared) = shared.lock() {
            shared.files.insert(path);
        }
    }
    Ok(())
}
