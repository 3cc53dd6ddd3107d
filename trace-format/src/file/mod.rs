//! The `.wavetrace` file, as `docs/trace-format.md` specifies it.
//!
//! The same trace always gives the same bytes. Reading trusts nothing, starts nothing and opens no
//! other file, and a trace that it returns has every id in range.

mod blobs;
mod chunk;
mod read;
mod records;
mod steps;
mod v1;
mod validate;
mod wire;
mod write;

use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

pub(crate) use chunk::Packed;
pub use read::TraceFile;
pub use write::TraceWriter;

use crate::Trace;

/// The version that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;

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
    /// An open file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes do not begin as a trace does.
    #[error("this is not a wavedbg trace; `wavedbg record FILE -o T.wavetrace` makes one")]
    NotATrace,
    /// A later release wrote the file.
    #[error(
        "the trace has format version {0}, and this wavedbg reads up to version {FORMAT_VERSION}; install a newer wavedbg"
    )]
    Newer(u32),
    /// A later release wrote something that nothing can be shown without.
    #[error(
        "the trace holds a kind of {0} that this wavedbg does not know; install a newer wavedbg"
    )]
    Unknown(&'static str),
    /// The file has fewer dispatches.
    #[error("there is no dispatch {number}; the trace has {count}, which count from 0")]
    NoDispatch {
        /// The one that was asked for.
        number: u32,
        /// How many there are.
        count: usize,
    },
    /// A capture only lists the dispatch.
    #[error("dispatch {number} was not captured{}", match &**reason {
        "" => format!("; capture it with --only {number}"),
        reason => format!(", since {reason}"),
    })]
    NotCaptured {
        /// The one that was asked for.
        number: u32,
        /// Its [`crate::Summary::left_out`].
        reason: String,
    },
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
    /// Reads the dispatch at which a file was saved, as [`TraceFile::trace`] does.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let file = TraceFile::open(path)?;
        file.trace(file.opening())
    }

    /// Reads the contents of a file, as [`Self::open`] does.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, TraceError> {
        let file = TraceFile::new(Cursor::new(bytes.to_vec()))?;
        file.trace(file.opening())
    }

    /// The contents of a file with this one dispatch.
    pub fn to_bytes(&self) -> Result<Vec<u8>, TraceError> {
        let mut writer = TraceWriter::new(Vec::new())?;
        writer.add(self)?;
        Ok(writer.finish(0)?.0)
    }
}
