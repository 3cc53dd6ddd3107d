//! Every file that wavedbg writes is written here, whole or not at all.
//!
//! One rule serves every output: it never replaces a shader, or a file that is plainly of another
//! kind. This crate is internal to wavedbg, and its API may change in any release. It knows files
//! only by their names and first bytes, and depends on no other part of wavedbg.

mod kind;
mod temporary;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use kind::{Kind, ending};
pub use temporary::{TemporaryFolder, remove_temporaries, replace};

/// Why an output was not written. A file that was there is unchanged.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(
        "{} is {found}, and would be replaced by {written}; give another name, or remove it first",
        path.display()
    )]
    OtherKind { path: PathBuf, found: Kind, written: Kind },
    #[error("cannot write {}: {cause}", path.display())]
    System { path: PathBuf, cause: io::Error },
}

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Those of the file that it replaces, or else those of any new file.
    Usual,
    /// Only its user, since it holds a program's data.
    Owner,
}

/// Writes an output of this kind, unless [`check`] refuses.
pub fn write(path: &Path, kind: Kind, bytes: &[u8]) -> Result<(), WriteError> {
    check(path, kind)?;
    replace(path, bytes).map_err(|cause| WriteError::System { path: path.to_owned(), cause })
}

/// As [`write()`], for an output that is too large to hold in memory. If `fill` fails, its error is
/// handed on and nothing is replaced.
pub fn write_with<T, E>(
    path: &Path,
    kind: Kind,
    readers: Readers,
    fill: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<Result<T, E>, WriteError> {
    check(path, kind)?;
    temporary::replace_with(path, readers, fill)
        .map_err(|cause| WriteError::System { path: path.to_owned(), cause })
}

/// Begins an output that is worth keeping however far it gets, and that only its user may read. It
/// replaces the file that is there at once.
pub fn begin_private(path: &Path, kind: Kind) -> Result<File, WriteError> {
    write_with(path, kind, Readers::Owner, |file| file.try_clone())?
        .map_err(|cause| WriteError::System { path: path.to_owned(), cause })
}

/// Writes a folder that only its user may open, whole or not at all. It replaces none that has a file.
/// `fill` gets a function that creates a file, by a path below the folder.
pub fn write_folder<E>(
    path: &Path,
    fill: impl FnOnce(&dyn Fn(&Path) -> io::Result<File>) -> Result<(), E>,
) -> Result<Result<(), E>, WriteError> {
    let write = || {
        if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(io::Error::other("the folder is not empty; give a new one"));
        }
        let (is_new, home) = (!path.exists(), temporary::folder_of(path));
        fs::create_dir_all(home)?;
        let staged = TemporaryFolder::new_in(if is_new { home } else { path })?;
        let create = |name: &Path| {
            let path = staged.path().join(name);
            fs::create_dir_all(temporary::folder_of(&path))?;
            temporary::create(&path, Readers::Owner)
        };
        if let Err(error) = fill(&create) {
            return Ok(Err(error));
        } else if is_new {
            return fs::rename(staged.path(), path).map(Ok);
        }
        // A folder that is there stays, since a shell may stand in it.
        let mut entries = fs::read_dir(staged.path())?;
        entries
            .try_for_each(|entry| {
                entry.and_then(|it| fs::rename(it.path(), path.join(it.file_name())))
            })
            .map(Ok)
    };
    write().map_err(|cause| WriteError::System { path: path.to_owned(), cause })
}

/// Whether a path names a trace, by its first bytes or else by its ending.
pub fn is_trace(path: &Path) -> bool {
    ending(path) == "wavetrace" || matches!(existing(path), Ok(Some(Kind::Trace)))
}

/// Whether an output of this kind may be written. A command asks before it starts a long job.
pub fn check(path: &Path, written: Kind) -> Result<(), WriteError> {
    let path = path.to_owned();
    match existing(&path) {
        Ok(Some(found)) if !may_replace(written, found, &path) => {
            Err(WriteError::OtherKind { path, found, written })
        }
        // Renaming would replace even a file that its owner has made read-only.
        Ok(Some(_)) => match File::options().append(true).open(&path) {
            Ok(_) => Ok(()),
            Err(cause) => Err(WriteError::System { path, cause }),
        },
        Ok(None) => Ok(()),
        Err(cause) => Err(WriteError::System { path, cause }),
    }
}

fn may_replace(written: Kind, found: Kind, path: &Path) -> bool {
    // A listing is plain text, so a text file that is nothing in particular is not another kind.
    let is_plain_text = found == Kind::Text && matches!(&*ending(path), "txt" | "log");
    found == written || (written == Kind::Listing && is_plain_text)
}

/// The kind of the file that a write would replace; none if nothing would be lost.
fn existing(path: &Path) -> io::Result<Option<Kind>> {
    let facts = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return fs::metadata(temporary::folder_of(path)).map(|_| None);
        }
        result => result?,
    };
    if facts.is_dir() {
        return Err(io::Error::other("it is a folder"));
    } else if !facts.is_file() || facts.len() == 0 {
        return Ok(None);
    }
    let mut head = Vec::new();
    File::open(path)?.take(kind::HEAD_BYTES as u64).read_to_end(&mut head)?;
    // Either name of a link may tell that it is a shader.
    let real = path.canonicalize()?;
    Ok(Some(Kind::by_name(&real).or(Kind::by_name(path)).unwrap_or_else(|| Kind::of(path, &head))))
}
