//! Reading users' files, within limits, and as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{FrontendError, Result};

/// The largest source file, module or pipeline.
pub const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// The text of a file in UTF-8 or UTF-16, with `\n` line ends.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8
        .decode(&read_bytes(path, limit)?)
        .0
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

/// The bytes of a file, unless there are more than `limit`.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let too_large = || io::Error::other(format!("it is larger than {} MiB", limit >> 20));
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > limit {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize)?;
        file.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    };
    read().map_err(FrontendError::file("read", path))
}

/// The end of a message about an unknown name: the known one that is most like it, else all of them.
pub fn suggestion(name: &str, known: &[&str]) -> String {
    // A known name may be a path, or have a remark after it.
    let likeness = |other: &str| {
        let parts = other.split(['.', ' ']).chain([other]);
        parts
            .map(|part| strsim::jaro(&name.to_lowercase(), &part.to_lowercase()))
            .fold(0.0, f64::max)
    };
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        None => String::new(),
        Some(nearest) if likeness(nearest) > 0.8 => format!("; did you mean `{nearest}`?"),
        Some(_) => format!("; the known ones are {}", known.join(", ")),
    }
}

/// The start of a text that may be too long to quote whole.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
