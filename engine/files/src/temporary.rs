//! Temporary files and folders. All are on one list, so that a signal can remove them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Readers;

/// Those that exist; none once the process is ending.
static LIVE: Mutex<Option<Vec<PathBuf>>> = Mutex::new(Some(Vec::new()));

fn live() -> MutexGuard<'static, Option<Vec<PathBuf>>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary file and folder, and lets no other be made. The process should end next.
pub fn remove_temporaries() {
    let mut live = live();
    live.take().iter().flatten().for_each(|path| remove(path));
}

fn remove(path: &Path) {
    if fs::remove_file(path).is_err() {
        // A compiler may add a file while its folder is being emptied.
        (0..4).find(|_| fs::remove_dir_all(path).is_ok() || !path.exists());
    }
}

/// An entry of the list, which is removed when this is dropped.
struct Temporary(PathBuf);

impl Temporary {
    fn new<T>(
        folder: &Path,
        prefix: &str,
        create: impl Fn(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let mut live = live();
        let list = live.as_mut().ok_or(io::ErrorKind::Interrupted)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).disable_cleanup(true);
        let (made, path) = builder.make_in(dunce::canonicalize(folder)?, create)?.into_parts();
        list.push(path.to_path_buf());
        Ok((Self(path.to_path_buf()), made))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.0);
        live().iter_mut().for_each(|list| list.retain(|path| *path != self.0));
    }
}

/// A private folder that goes, with all that is in it, when this is dropped or the process is ended.
pub struct TemporaryFolder(Temporary);

impl TemporaryFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let create = |path: &Path| {
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(false).create(path)
        };
        Temporary::new(parent, "wavedbg-", create).map(|(folder, ())| Self(folder))
    }

    /// Absolute, and without links.
    pub fn path(&self) -> &Path {
        &self.0.0
    }
}

/// Writes a file so that a full disk or a kill never damages one that is there. A link is followed,
/// and a pipe or device is written in place. A name that a user gave goes to [`crate::write`].
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, Readers::Usual, |file| file.write_all(bytes))?
}

/// As [`replace`], with what `fill` writes. If that fails, the file that is there stays.
pub(crate) fn replace_with<T, E>(
    path: &Path,
    readers: Readers,
    fill: impl FnOnce(&mut File) -> Result<T, E>,
) -> io::Result<Result<T, E>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return Ok(fill(&mut File::create(path)?));
    }
    let target = if existing.is_some() { path.canonicalize()? } else { path.to_owned() };
    let (temporary, mut file) =
        Temporary::new(folder_of(&target), ".wavedbg", |path| create(path, readers))?;
    if let Some(metadata) = existing.filter(|_| readers == Readers::Usual) {
        file.set_permissions(metadata.permissions())?;
    }
    let result = fill(&mut file);
    if result.is_ok() {
        file.sync_all()?;
        fs::rename(&temporary.0, target)?;
    }
    Ok(result)
}

pub(crate) fn create(path: &Path, readers: Readers) -> io::Result<File> {
    let mut options = File::options();
    if readers == Readers::Owner {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.write(true).create_new(true).open(path)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
