//! The `.wavetrace` file, as `docs/trace-format.md` specifies it.
//!
//! The same trace always gives the same bytes. Reading trusts nothing, starts nothing and opens no
//! other file, and a trace that it returns has every id in range.

mod chunk;
mod read;
mod sections;
mod validate;
mod write;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub(crate) use chunk::Packed;

use crate::Trace;

/// The version that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The largest file, in bytes.
const MAX_FILE_BYTES: u64 = 16 << 30;

/// Why a trace could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file could not be written. One that was there is unchanged.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The bytes do not begin as a trace does.
    #[error("this is not a wavedbg trace; `wavedbg record FILE -o T.wavetrace` makes one")]
    NotATrace,
    /// A later release wrote the file.
    #[error(
        "the trace has format version {0}, and this wavedbg reads up to version {FORMAT_VERSION}; install a newer wavedbg"
    )]
    Newer(u32),
    /// A part without which nothing can be shown is cut off or corrupt.
    #[error("the trace is damaged: {0}; copy or record it again")]
    Damaged(String),
    /// The checksums hold, but the contents contradict each other.
    #[error("the trace is invalid: {0}")]
    Invalid(String),
    /// A size or a depth is past the format's limit.
    #[error("the trace is past a limit of the format: {0}")]
    TooLarge(String),
}

impl Trace {
    /// Reads a file. One that is damaged opens as far as it is whole, and
    /// [`Provenance::damage`](crate::Provenance::damage) says what is missing.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let failed = |cause| TraceError::Read { path: path.to_owned(), cause };
        let mut file = File::open(path).map_err(failed)?;
        let mut bytes = Vec::new();
        (&mut file).take(chunk::FILE_HEADER as u64).read_to_end(&mut bytes).map_err(failed)?;
        chunk::check_file_header(&bytes)?;
        if file.metadata().map_err(failed)?.len() > MAX_FILE_BYTES {
            return Err(TraceError::TooLarge("the file is larger than 16 GiB".to_owned()));
        }
        file.read_to_end(&mut bytes).map_err(failed)?;
        read::read(&bytes.into())
    }

    /// Reads the contents of a file, as [`Self::open`] does.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, TraceError> {
        read::read(&bytes.to_vec().into())
    }

    /// The contents of the trace's file. A trace that would not open again is refused.
    pub fn to_bytes(&self) -> Result<Vec<u8>, TraceError> {
        validate::validate(self)?;
        write::write(self)
    }

    /// Writes the file whole or not at all, and returns its size in bytes.
    pub fn save(&self, path: &Path) -> Result<u64, TraceError> {
        let bytes = self.to_bytes()?;
        write_atomically(path, &bytes)?;
        Ok(bytes.len() as u64)
    }
}

/// Writes a file so that a full disk or a kill never damages one that is there. A link is followed,
/// and a pipe or device is written in place.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), TraceError> {
    replace(path, bytes).map_err(|cause| TraceError::Write { path: path.to_owned(), cause })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let folder = target.parent().unwrap_or(&target);
    // Checked apart, so that the error does not name a temporary file.
    fs::metadata(folder)?;
    let mut builder = tempfile::Builder::new();
    let mut file = builder.prefix(".wavedbg").make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
