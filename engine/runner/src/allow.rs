//! Silencing a finding: by `--allow CODE[:LINE]`, or by `wavedbg: allow(CODE)` in a comment.

use std::str::FromStr;

use trace_format::{Code, Finding, Location, Maps};
use wavedbg_findings::KINDS;

/// A kind of finding, everywhere or on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allow {
    code: Code,
    line: Option<u32>,
}

impl Allow {
    /// Takes out each finding that one of `allowed`, or a comment on one of its lines, silences.
    pub(crate) fn filter(allowed: &[Self], maps: &Maps, findings: &mut Vec<Finding>) {
        findings.retain(|finding| {
            let lines = || {
                finding
                    .location
                    .into_iter()
                    .chain(finding.related.iter().map(|related| related.location))
            };
            let covers = |allow: &Self| {
                allow.code == finding.code
                    && allow.line.is_none_or(|line| lines().any(|at| at.line == line))
            };
            let commented = |at: Location| {
                maps.line_text(at).is_some_and(|text| comment_allows(text, finding.code))
            };
            !allowed.iter().any(covers) && !lines().any(commented)
        });
    }
}

fn comment_allows(line: &str, code: Code) -> bool {
    let comment =
        line.find("//").into_iter().chain(line.find("/*")).min().map_or("", |at| &line[at..]);
    let comment = comment.find("wavedbg").map_or("", |at| &comment[at..]);
    let words = comment
        .split_once(')')
        .map_or(comment, |(list, _)| list)
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty());
    let mut words = words.skip_while(|&word| word != "wavedbg").skip(1);
    words.next() == Some("allow") && words.any(|word| word == code.name())
}

impl FromStr for Allow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, line) =
            text.split_once(':').map_or((text, None), |(name, line)| (name, Some(line)));
        let code = KINDS.iter().map(|kind| kind.code).find(|code| code.name() == name).ok_or_else(
            || {
                let names: Vec<&str> = KINDS.iter().map(|kind| kind.code.name()).collect();
                format!("the codes are {}", names.join(", "))
            },
        )?;
        let line = line.map(str::parse).transpose().map_err(|_| "write it as CODE or CODE:LINE")?;
        Ok(Self { code, line })
    }
}

#[cfg(test)]
mod tests {
    use wavedbg_findings::{DATA_RACE, OUT_OF_BOUNDS, STEP_LIMIT};

    use super::*;

    #[test]
    fn a_comment_silences_only_the_codes_that_it_names() {
        let line = "a[i] = 1; // wavedbg: allow(data-race, out-of-bounds)";
        assert!(comment_allows(line, DATA_RACE) && comment_allows(line, OUT_OF_BOUNDS));
        assert!(!comment_allows(line, STEP_LIMIT));
        assert!(!comment_allows("// wavedbg: allow(step-limit), not data-race", DATA_RACE));
        assert!(!comment_allows("a[i] = 1; // is this a data-race?", DATA_RACE));
    }
}
