//! A check's report as SARIF 2.1.0, which code review tools and editors read.

use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// What RFC 3986 does not leave unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `report` is the check's JSON, and `file` what was checked.
pub fn of(report: &Value, file: &Path) -> Value {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let is_trace = wavedbg_files::is_trace(file);
    let mut results = Vec::new();
    for finding in list(&report["findings"]) {
        let mut dispatches = list(&report["dispatches"]).into_iter();
        let dispatch =
            dispatches.find(|it| it["number"] == finding["dispatch"]).unwrap_or_default();
        // A trace knows its files by name alone.
        let main = Path::new(dispatch["shader"].as_str().filter(|_| !is_trace).unwrap_or_default());
        let place = |at: &Value| match (at["file"].as_str(), at["line"].as_u64()) {
            (Some(name), Some(line @ 1..)) => location(&main.with_file_name(name), Some(line)),
            _ => location(file, None),
        };
        let related = (0..).zip(list(&finding["related"])).map(|(id, related)| {
            let mut location = place(&related);
            (location["id"], location["message"]) = (json!(id), message(&related["label"]));
            location
        });
        let mut own =
            result(&finding["code"], &finding["severity"], &finding["message"], place(&finding));
        own["relatedLocations"] = related.collect();
        own["occurrenceCount"] = json!(finding["count"].as_u64().unwrap_or(1).max(1));
        own["properties"] = json!({"waveSizes": finding["wave_sizes"], "dispatch": finding["dispatch"],
            "help": finding["help"], "command": finding["command"]});
        results.push(own);
    }
    let disagreeing = list(&report["dispatches"]).into_iter().filter(|it| it["agrees"] == false);
    let disagreements = disagreeing.map(|it| {
        json!(format!("dispatch {}: {}", it["number"], it["reason"].as_str().unwrap_or_default()))
    });
    for failure in list(&report["failures"]).into_iter().chain(disagreements) {
        results.push(result(&json!(WRONG_OUTPUT), &json!("error"), &failure, location(file, None)));
    }
    let kinds = wavedbg_findings::KINDS.iter().map(|kind| {
        json!({"id": kind.code.name(), "help": {"text": kind.advice},
            "defaultConfiguration": {"level": kind.severity.name()}})
    });
    let rules: Value = kinds.chain([json!({"id": WRONG_OUTPUT})]).collect();
    let tool = json!({"driver": {"name": "wavedbg", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": results}],
    })
}

/// The rule of an expectation that fails.
const WRONG_OUTPUT: &str = "wrong-output";

fn result(rule: &Value, level: &Value, text: &Value, location: Value) -> Value {
    json!({"ruleId": rule, "level": level, "message": message(text), "locations": [location]})
}

/// In a message, `[text](target)` would be a link.
fn message(text: &Value) -> Value {
    json!({"text": text.as_str().unwrap_or_default().replace("](", "] (")})
}

fn location(path: &Path, line: Option<u64>) -> Value {
    let mut physical = json!({"artifactLocation": {"uri": uri(path)}});
    if let Some(line) = line {
        physical["region"] = json!({"startLine": line});
    }
    json!({"physicalLocation": physical})
}

/// Relative to the working folder where the file lies below it, as code review wants.
fn uri(path: &Path) -> String {
    let whole = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let here = dunce::canonicalize(".").unwrap_or_default();
    let path = whole.strip_prefix(here).unwrap_or(&whole);
    let parts = path.components().filter_map(|part| match part {
        Component::RootDir => None,
        Component::Prefix(drive) => Some(drive.as_os_str().to_string_lossy().into_owned()),
        _ => Some(utf8_percent_encode(&part.as_os_str().to_string_lossy(), RESERVED).to_string()),
    });
    format!(
        "{}{}",
        if path.has_root() { "file:///" } else { "" },
        parts.collect::<Vec<_>>().join("/")
    )
}
