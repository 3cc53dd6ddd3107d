//! LLVM's FileCheck, with its default options: check lines in one text, matched against another.
//!
//! A directive that we lack is refused by name, never passed.

mod pattern;
mod typos;

use std::ops::Range;

use self::pattern::{Pattern, Variables};
use self::typos::Typo;
use wavedbg_frontend::text::excerpt;
use wavedbg_frontend::{FrontendError, Result};

/// The largest `n` of `-COUNT-n`.
const MAX_COUNT: usize = 1 << 24;

/// The check lines of one file, for one prefix.
#[derive(Debug)]
pub struct Checks(Vec<Check>);

#[derive(Debug)]
struct Check {
    kind: Kind,
    pattern: Pattern,
    /// The directive and its pattern, as written.
    text: String,
    line: usize,
    /// Its file and line, if it was written without a colon.
    lacks_colon: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// This many matches in a row.
    Plain(usize),
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
}

/// A check that does not hold.
#[derive(Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// A sentence that names the check.
    pub message: String,
    /// The line of the output, from 0, where it most likely went wrong.
    pub output_line: usize,
}

impl Checks {
    /// Reads the lines for `prefix`. `file` names the source in errors.
    pub fn parse(source: &str, prefix: &str, file: &str) -> Result<Self> {
        let mut checks = Vec::new();
        for (line, text) in (1..).zip(source.lines()) {
            let place = || format!("{file}:{line}");
            let whole = directive(text, prefix);
            let (start, suffix, rest) = match whole.ok_or_else(|| typos::find(text, prefix, source))
            {
                Ok(parts) => parts,
                Err(None) => continue,
                // Public tests have such lines, and what they meant to check holds.
                Err(Some(Typo::NoColon { start, suffix, pattern })) => (start, suffix, pattern),
                Err(Some(Typo::Misspelt { word, meant })) => {
                    let problem = format!("`{word}` is no check; did you mean `{meant}`?");
                    return Err(FrontendError::input(place(), problem));
                }
            };
            let literal = suffix.strip_suffix("{LITERAL}");
            let kind = match literal.unwrap_or(suffix) {
                "" => Kind::Plain(1),
                "-NEXT" => Kind::Next,
                "-SAME" => Kind::Same,
                "-EMPTY" => Kind::Empty,
                "-NOT" => Kind::Not,
                "-DAG" => Kind::Dag,
                "-LABEL" => Kind::Label,
                count => Kind::Plain(
                    (count.trim_start_matches("-COUNT-").parse().ok())
                        .filter(|count| (1..=MAX_COUNT).contains(count))
                        .ok_or_else(|| {
                            FrontendError::input(place(), "the count of this check is wrong")
                        })?,
                ),
            };
            let rest = squeeze(rest.trim());
            if rest.is_empty() != (kind == Kind::Empty) {
                return Err(FrontendError::input(
                    place(),
                    "this check has no pattern, or one too many",
                ));
            }
            let pattern = match literal {
                Some(_) => Pattern::literal(rest),
                None => Pattern::parse(&rest, &place())?,
            };
            let (text, lacks_colon) = (excerpt(text[start..].trim()), whole.is_none().then(place));
            checks.push(Check { kind, pattern, text, line, lacks_colon });
        }
        Ok(Self(checks))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first check that does not hold for `output`. It is an error if a check has no colon too.
    pub fn judge(&self, output: &str) -> Result<Option<Mismatch>> {
        let faulty =
            self.0.iter().find_map(|check| Some((check.lacks_colon.as_ref()?, &check.text)));
        match (self.first_mismatch(output), faulty) {
            (Some(Mismatch { message, .. }), Some((place, text))) => Err(FrontendError::input(
                place,
                format!("`{text}` lacks its colon; with it, {message}"),
            )),
            (mismatch, _) => Ok(mismatch),
        }
    }

    fn first_mismatch(&self, output: &str) -> Option<Mismatch> {
        let text = squeeze(&output.replace("\r\n", "\n"));
        let mut matcher = Matcher { text: &text, variables: Variables::default() };
        let mut start = 0;
        for block in self.0.split_inclusive(|check| check.kind == Kind::Label) {
            let end = match block.last().filter(|last| last.kind == Kind::Label) {
                Some(label) => matcher.find(label, start..text.len()).map(|found| found.end),
                None => Ok(text.len()),
            };
            match end.and_then(|end| matcher.block(block, start..end).map(|()| end)) {
                Ok(end) => start = end,
                Err(mismatch) => return Some(self.line_by_line(&text).unwrap_or(mismatch)),
            }
        }
        None
    }

    /// A check that fails may be long after the wrong value, which a search skips. Where there is a
    /// check for each line of the output, the first line that differs is the better answer.
    fn line_by_line(&self, text: &str) -> Option<Mismatch> {
        let repeats = |check: &Check| match check.kind {
            Kind::Plain(count) => Some(count),
            Kind::Next => Some(1),
            Kind::Same | Kind::Empty | Kind::Not | Kind::Dag | Kind::Label => None,
        };
        let count: usize = self.0.iter().map(repeats).sum::<Option<_>>()?;
        let names_types = self.0.iter().any(|check| check.text.contains("type:"));
        let lines = || {
            text.lines().enumerate().filter(|(_, line)| names_types || !line.starts_with("type: "))
        };
        if lines().count() != count {
            return None;
        }
        let checks =
            self.0.iter().flat_map(|check| std::iter::repeat_n(check, repeats(check).unwrap_or(1)));
        let mut variables = Variables::default();
        let (check, (output_line, _)) = checks
            .zip(lines())
            .find(|(check, (_, line))| check.pattern.find(line, 0, &mut variables).is_none())?;
        Some(Mismatch { message: check.complaint("finds no match"), output_line })
    }
}

impl Check {
    fn complaint(&self, what: &str) -> String {
        format!("`{}` on line {} {what}", self.text, self.line)
    }
}

/// Where a line's directive starts, what follows its prefix up to the colon, and its pattern.
fn directive<'t>(line: &'t str, prefix: &str) -> Option<(usize, &'t str, &'t str)> {
    let starts_word =
        |at: usize| !line[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    let (start, suffix, rest) =
        line.match_indices(prefix).filter(|(at, _)| starts_word(*at)).find_map(|(at, _)| {
            let behind = &line[at + prefix.len()..];
            let colon = behind.bytes().take(32).position(|byte| byte == b':')?;
            let name = behind[..colon].trim_end_matches("{LITERAL}");
            let known = typos::SUFFIXES.contains(&name);
            (known || name.starts_with("-COUNT-"))
                .then(|| (at, &behind[..colon], &behind[colon + 1..]))
        })?;
    let is_comment = ["COM:", "RUN:"]
        .iter()
        .any(|word| line[..start].match_indices(word).any(|(at, _)| starts_word(at)));
    (!is_comment).then_some((start, suffix, rest))
}

/// The text with one blank for each run of blanks and tabs.
fn squeeze(text: &str) -> String {
    let mut squeezed = String::with_capacity(text.len());
    for c in text.chars().map(|c| if c == '\t' { ' ' } else { c }) {
        if c != ' ' || !squeezed.ends_with(' ') {
            squeezed.push(c);
        }
    }
    squeezed
}

struct Matcher<'t> {
    text: &'t str,
    variables: Variables,
}

type Matched<T> = std::result::Result<T, Mismatch>;

impl Matcher<'_> {
    fn block(&mut self, checks: &[Check], within: Range<usize>) -> Matched<()> {
        let mut at = within.start;
        let mut absent: &[Check] = &[];
        for group in
            checks.chunk_by(|a, b| a.kind == b.kind && matches!(a.kind, Kind::Dag | Kind::Not))
        {
            let found = match group[0].kind {
                Kind::Not => {
                    absent = group;
                    continue;
                }
                Kind::Dag => self.any_order(group, at..within.end)?,
                _ => self.in_order(&group[0], at..within.end)?,
            };
            self.none_of(std::mem::take(&mut absent), at..found.start)?;
            at = found.end;
        }
        self.none_of(absent, at..within.end)
    }

    fn in_order(&mut self, check: &Check, within: Range<usize>) -> Matched<Range<usize>> {
        if check.kind == Kind::Empty {
            let next = self.text[within.clone()].find('\n').map(|at| within.start + at + 1);
            let empty =
                next.filter(|&at| at == self.text.len() || self.text[at..].starts_with('\n'));
            return empty
                .map(|at| at..at)
                .ok_or_else(|| self.behind(check, within.start, "finds text"));
        }
        let mut found = self.find(check, within.clone())?;
        let breaks = self.text[within.start..found.start].matches('\n').count();
        match check.kind {
            Kind::Next if breaks != 1 => {
                return Err(self.behind(check, within.start, "is not on the next line"));
            }
            Kind::Same if breaks != 0 => {
                return Err(self.behind(check, within.start, "is not on the same line"));
            }
            Kind::Plain(count) => {
                for _ in 1..count {
                    found.end = self.find(check, found.end..within.end)?.end;
                }
            }
            _ => {}
        }
        Ok(found)
    }

    fn any_order(&mut self, checks: &[Check], within: Range<usize>) -> Matched<Range<usize>> {
        let mut taken = Vec::<Range<usize>>::new();
        for check in checks {
            let mut found = self.find(check, within.clone())?;
            while let Some(used) =
                taken.iter().find(|used| used.start < found.end && found.start < used.end)
            {
                found = self.find(check, used.end..within.end)?;
            }
            taken.push(found);
        }
        let span = taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        Ok(span.unwrap_or(within))
    }

    fn none_of(&mut self, checks: &[Check], within: Range<usize>) -> Matched<()> {
        for check in checks {
            if !check.pattern.is_defined(&self.variables) {
                return Err(self.behind(check, within.start, "uses a variable that has no value"));
            }
            if let Some(found) =
                check.pattern.find(&self.text[..within.end], within.start, &mut self.variables)
            {
                let output_line = self.line_at(found.start);
                return Err(Mismatch { message: check.complaint("finds a match"), output_line });
            }
        }
        Ok(())
    }

    fn find(&mut self, check: &Check, within: Range<usize>) -> Matched<Range<usize>> {
        let found = check.pattern.find(&self.text[..within.end], within.start, &mut self.variables);
        found.ok_or_else(|| self.behind(check, within.start, "finds no match"))
    }

    /// A mismatch on the line behind the match that ended at `at`.
    fn behind(&self, check: &Check, at: usize, what: &str) -> Mismatch {
        Mismatch {
            message: check.complaint(what),
            output_line: self.line_at(at) + usize::from(at > 0),
        }
    }

    fn line_at(&self, at: usize) -> usize {
        self.text[..at].matches('\n').count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(checks: &str, output: &str) -> bool {
        let checks =
            Checks::parse(&checks.replace(';', "\n// "), "C", "f").expect("the checks are valid");
        checks.first_mismatch(output).is_none()
    }

    #[test]
    fn each_directive_holds_and_fails() {
        for (checks, good, bad) in [
            ("C: a  b;C: c", "a\tb c", "c a b"),
            ("C: a;C-NEXT: b", "a\nb", "a\n\nb"),
            ("C: a;C-SAME: b", "a b", "a\nb"),
            ("C: a;C-EMPTY:;C-NEXT: b", "a\n\nb", "a\nx\nb"),
            ("C: a;C-NOT: x;C: b", "x a b x", "a x b"),
            ("C-DAG: b;C-DAG: a;C-DAG: a", "a b a", "a b"),
            ("C-COUNT-3: 1", "1\n1\n1", "1\n1\n0"),
            ("C-LABEL: f;C: x;C-LABEL: g", "f x g", "f g x"),
            ("C: {{^}}1{{[0-9]+$}}", "x\n123\n", "x123\n"),
            ("C: [[V:%[a-z]+]] = 1;C: use [[V]]", "%a = 1 use %a", "%a = 1 use %b"),
            ("C: [[V:[a-z]]]=[[V]]", "a=b c=c", "a=b c=d"),
            ("C{LITERAL}: [[x]]", "[[x]]", "x"),
            ("C: a;XC: b;C-HLSL: b;COM: C: b", "a", "b"),
        ] {
            assert!(holds(checks, good), "{checks} on {good:?}");
            assert!(!holds(checks, bad), "{checks} on {bad:?}");
        }
    }

    #[test]
    fn the_first_wrong_line_is_blamed() {
        let checks = Checks::parse("C: 1\nC: 2\nC: 3", "C", "f").expect("the checks are valid");
        assert_eq!(checks.first_mismatch("1\n7\n2\n").map(|wrong| wrong.output_line), Some(1));
    }

    #[test]
    fn a_mistyped_variable_forbids_nothing_and_so_fails() {
        assert!(holds("C: [[V:a]];C-NOT: [[V]]", "a b"));
        assert!(!holds("C: [[V:a]];C-NOT: [[W]]", "a b"));
    }

    #[test]
    fn numeric_variables_are_refused() {
        assert!(Checks::parse("C: [[#N+1]]", "C", "f").is_err_and(|error| error.is_out_of_scope()));
    }
}
