//! What a report says of the lines that ran.

use std::path::Path;

use serde_json::{Value, json};
use wavedbg_files::{Kind, WriteError};
use wavedbg_runner::Coverage;

use crate::terminal::clean;

/// The most ranges of lines that the text names.
const MAX_GAPS: usize = 12;

/// Such as `7 of 9 lines ran; not scan.comp:11-12`.
pub fn text(coverage: &Coverage) -> String {
    let (all, ran, gaps) = (coverage.lines(), coverage.lines_run(), coverage.gaps());
    if all == 0 {
        return "the module has no lines, so it is not known which ran".to_owned();
    } else if gaps.is_empty() {
        return format!("{ran} of {all} lines ran");
    }
    let files = gaps[..gaps.len().min(MAX_GAPS)].chunk_by(|a, b| a.0 == b.0).map(|gaps| {
        let ranges = gaps.iter().map(|(_, lines)| match (lines.start(), lines.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        let name = gaps[0].0.file_name().unwrap_or_default().display();
        format!("{name}:{}", ranges.collect::<Vec<_>>().join(", "))
    });
    let more = match gaps.len().saturating_sub(MAX_GAPS) {
        0 => String::new(),
        rest => format!(", and {rest} more places, which --json and --lcov list"),
    };
    let files = files.collect::<Vec<_>>().join("; ");
    clean(&format!("{ran} of {all} lines ran; these did not: {files}{more}"))
}

pub fn as_json(coverage: &Coverage) -> Value {
    let missed =
        coverage.missed().map(|(path, line)| json!({"file": path.to_string_lossy(), "line": line}));
    json!({
        "lines": coverage.lines(),
        "lines_run": coverage.lines_run(),
        "not_run": missed.collect::<Value>(),
        "wrote": coverage.wrote,
    })
}

/// Writes the file that `--lcov` names, if it names one.
pub fn save(coverage: &Coverage, path: Option<&Path>) -> Result<(), WriteError> {
    path.map_or(Ok(()), |path| wavedbg_files::write(path, Kind::Lcov, coverage.lcov().as_bytes()))
}
