//! The directives that vello and Bevy add to WGSL: conditions, definitions and imports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trace_format::SourceFile;

use super::library::{Imported, Library};
use crate::compile::Unit;
use crate::compile::stage::relative_name;
use crate::error::{FrontendError, Result};
use crate::scan::pattern;
use crate::text::{MAX_SOURCE_BYTES, read_text};

/// The most files that one shader imports, and the deepest that imports nest.
const MAX_FILES: usize = 1024;
const MAX_DEPTH: usize = 64;

/// A line of one of the user's files: the file's index, and the line from 1.
pub type Origin = (usize, u32);

/// Code that shares its names: one file, with what it imports as text.
#[derive(Default)]
pub struct Namespace {
    /// Without comments and directives.
    pub code: String,
    /// One for each line of the code.
    pub origins: Vec<Origin>,
    /// The full path that each imported name stands for.
    pub imports: BTreeMap<String, Vec<String>>,
    /// The files whose text it holds, its own first.
    pub files: Vec<usize>,
}

/// Reads a shader's files, and keeps their text.
pub struct Files<'a> {
    unit: &'a Unit,
    pub library: Library<'a>,
    pub sources: Vec<SourceFile>,
    pub paths: Vec<PathBuf>,
    defines: BTreeMap<String, String>,
}

/// An open `#if`.
struct Condition {
    holds: bool,
    /// Whether this or an earlier branch is taken, or the whole lies in dead code.
    is_settled: bool,
    has_else: bool,
    line: u32,
}

impl<'a> Files<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let define = |given: &String| {
            let (name, value) = given.split_once('=').unwrap_or((given, "true"));
            (name.to_owned(), value.to_owned())
        };
        Self {
            unit,
            library: Library::new(unit),
            sources: vec![unit.main_source()],
            paths: vec![unit.path.clone()],
            defines: unit.defines.iter().map(define).collect(),
        }
    }

    /// A file as an error names it.
    pub fn shown(&self, file: usize) -> String {
        match file {
            0 => self.unit.shown.clone(),
            _ => self.paths[file].display().to_string(),
        }
    }

    pub fn error(&self, (file, line): Origin, problem: impl ToString) -> FrontendError {
        FrontendError::input(format!("{}:{line}", self.shown(file)), problem)
    }

    /// The index of a file, which is read if it is new.
    pub fn add(&mut self, path: &Path, importer: Origin) -> Result<usize> {
        if let Some(index) = self.paths.iter().position(|known| known == path) {
            return Ok(index);
        } else if self.paths.len() == MAX_FILES {
            return Err(self.error(importer, format!("more than {MAX_FILES} files are imported")));
        }
        let text = read_text(path, MAX_SOURCE_BYTES)?;
        self.sources.push(SourceFile { name: relative_name(path, self.unit.folder()), text });
        self.paths.push(path.to_owned());
        Ok(self.paths.len() - 1)
    }

    pub fn namespace(&mut self, file: usize) -> Result<Namespace> {
        let mut namespace = Namespace::default();
        self.append(file, &mut namespace, 0)?;
        Ok(namespace)
    }

    fn append(&mut self, file: usize, to: &mut Namespace, depth: usize) -> Result<()> {
        to.files.push(file);
        let code =
            without_comments(if file == 0 { self.unit.code() } else { &self.sources[file].text });
        let (mut lines, mut open) = ((1..).zip(code.lines()), Vec::<Condition>::new());
        while let Some((number, line)) = lines.next() {
            let (at, is_live) = ((file, number), open.iter().all(|condition| condition.holds));
            let (word, rest) = directive(line).unwrap_or_default();
            let unopened = || self.error(at, format!("#{word} has no #if or #ifdef before it"));
            match word {
                "if" | "ifdef" | "ifndef" => {
                    let holds = is_live && self.holds(word, rest, at)?;
                    let is_settled = holds || !is_live;
                    open.push(Condition { holds, is_settled, has_else: false, line: number });
                }
                "else" => {
                    let last = open.last_mut().filter(|it| !it.has_else).ok_or_else(unopened)?;
                    let (word, rest) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
                    last.holds =
                        !last.is_settled && (word.is_empty() || self.holds(word, rest, at)?);
                    last.is_settled |= last.holds;
                    last.has_else = word.is_empty();
                }
                "endif" => _ = open.pop().ok_or_else(unopened)?,
                _ if !is_live => {}
                "define_import_path" => {}
                "define" => {
                    let (name, value) = rest.split_once([' ', '\t']).unwrap_or((rest, "true"));
                    self.defines.insert(name.to_owned(), value.trim().to_owned());
                }
                "import" => {
                    let mut list = rest.to_owned();
                    let depth_of = |text: &str| {
                        text.matches('{').count() as isize - text.matches('}').count() as isize
                    };
                    let mut braces = depth_of(rest);
                    while let Some((_, more)) = (braces > 0).then(|| lines.next()).flatten() {
                        list = list + " " + more;
                        braces += depth_of(more);
                    }
                    self.import(&list, at, to, depth)?;
                }
                _ => {
                    let line = if word == "enable" { &line.replacen('#', " ", 1) } else { line };
                    to.code += &self.substitute(line, at)?;
                    to.code.push('\n');
                    to.origins.push(at);
                }
            }
        }
        open.pop().map_or(Ok(()), |it| Err(self.error((file, it.line), "this has no #endif")))
    }

    fn value(&self, name: &str, at: Origin) -> Result<&str> {
        let missing =
            || self.error(at, format!("`{name}` has no value; give it with -D {name}=VALUE"));
        self.defines.get(name).map(String::as_str).ok_or_else(missing)
    }

    fn holds(&self, word: &str, test: &str, at: Origin) -> Result<bool> {
        let test = test.trim();
        if let ("ifdef" | "ifndef", true) = (word, pattern!(r"^[A-Za-z0-9_]+$").is_match(test)) {
            // Bevy takes a definition that is false for none.
            let is_defined = self.defines.get(test).is_some_and(|value| value != "false");
            return Ok(is_defined == (word == "ifdef"));
        }
        let comparison = pattern!(r"^([A-Za-z0-9_]+) *(==|!=|<=|>=|<|>) *(\S+)$").captures(test);
        let usage =
            "a condition is `ifdef NAME`, `ifndef NAME` or a comparison such as `if NAME >= 3`";
        let parts = comparison.filter(|_| word == "if").ok_or_else(|| self.error(at, usage))?;
        let number = |text: &str| match text.parse::<bool>() {
            Ok(truth) => Ok(i64::from(truth)),
            Err(_) => (text.trim_end_matches(['u', 'i']).parse())
                .map_err(|_| self.error(at, format!("`{text}` is no whole number"))),
        };
        let order = number(self.value(&parts[1], at)?)?.cmp(&number(&parts[3])?);
        Ok(match &parts[2] {
            "==" => order.is_eq(),
            "!=" => order.is_ne(),
            "<=" => order.is_le(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            _ => order.is_gt(),
        })
    }

    /// Puts its value in the place of each `#{NAME}` and `#NAME`.
    fn substitute(&self, line: &str, at: Origin) -> Result<String> {
        let (mut text, mut done) = (String::new(), 0);
        for found in pattern!(r"#(?:\{([A-Za-z0-9_]+)\}|([A-Za-z0-9_]+))").captures_iter(line) {
            let (whole, [name]) = (found.get_match(), found.extract().1);
            text = text + &line[done..whole.start()] + self.value(name, at)?;
            done = whole.end();
        }
        Ok(text + &line[done..])
    }

    fn import(&mut self, list: &str, at: Origin, to: &mut Namespace, depth: usize) -> Result<()> {
        let usage = "an import is `NAME`, `a::b`, `a::b as c` or `a::{b, c}`";
        for (name, path) in import_paths(list).ok_or_else(|| self.error(at, usage))? {
            let found = match path.as_slice() {
                [only] => self.library.find(only).map_err(|problem| self.error(at, problem))?,
                _ => None,
            };
            match found {
                Some(Imported::Text(_)) if depth == MAX_DEPTH => {
                    return Err(self.error(at, format!("imports nest more than {MAX_DEPTH} deep")));
                }
                Some(Imported::Text(path)) => {
                    let file = self.add(&path, at)?;
                    if !to.files.contains(&file) {
                        self.append(file, to, depth + 1)?;
                    }
                }
                None if path.len() == 1 => return Err(self.error(at, not_found(&path[0]))),
                _ => drop(to.imports.insert(name, path)),
            }
        }
        Ok(())
    }
}

pub fn not_found(name: &str) -> String {
    format!("no WGSL file below the shader's folder gives `{name}`; name its folder with -I")
}

/// The word after the `#` that begins a line, and the rest.
fn directive(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('#')?.trim_start();
    let end = line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len());
    Some((&line[..end], line[end..].trim()))
}

/// Each name that an import brings, with its full path. None if it is malformed.
fn import_paths(list: &str) -> Option<Vec<(String, Vec<String>)>> {
    let (mut all, mut path, mut starts) = (Vec::new(), Vec::<String>::new(), vec![0]);
    let tokens = pattern!(r#""[^"]*"|[A-Za-z0-9_]+|::|\S"#).find_iter(list).map(|it| it.as_str());
    let mut tokens = tokens.chain([","]);
    let (mut alias, mut is_whole) = (None, false);
    while let Some(token) = tokens.next() {
        match token {
            "::" if is_whole => is_whole = false,
            "{" if !is_whole => starts.push(path.len()),
            "as" if is_whole => alias = Some(tokens.next()?.to_owned()),
            "," | ";" | "}" => {
                if std::mem::take(&mut is_whole) {
                    all.push((alias.take().or(path.last().cloned())?, path.clone()));
                }
                if token == "}" {
                    starts.pop();
                }
                path.truncate(*starts.last()?);
            }
            // Before it had braces, Bevy wrote `#import module first, second`.
            _ if token.starts_with('"') || crate::scan::is_identifier(token) => {
                if is_whole {
                    *starts.last_mut()? = path.len();
                }
                path.push(token.to_owned());
                is_whole = true;
            }
            _ => return None,
        }
    }
    (starts.len() == 1 && !all.is_empty()).then_some(all)
}

/// The text with blanks for its comments, which nest in WGSL.
fn without_comments(text: &str) -> String {
    let (mut code, mut depth, mut done) = (String::new(), 0, 0);
    let mut from = 0;
    let blank =
        |text: &str| text.chars().map(|c| if c == '\n' { c } else { ' ' }).collect::<String>();
    while let Some(mark) = pattern!(r#"//|/\*|\*/|""#).find_at(text, from) {
        from = mark.end();
        let line_end = || text[mark.end()..].find('\n').map_or(text.len(), |at| mark.end() + at);
        match (mark.as_str(), depth) {
            ("\"", 0) => from += text[from..line_end()].find('"').map_or(0, |at| at + 1),
            ("//", 0) => {
                code += &text[done..mark.start()];
                (from, done) = (line_end(), line_end());
            }
            ("/*", 0) => {
                code += &text[done..mark.start()];
                (depth, done) = (1, mark.start());
            }
            ("/*", _) => depth += 1,
            ("*/", 1) => {
                code += &blank(&text[done..from]);
                (depth, done) = (0, from);
            }
            ("*/", 2..) => depth -= 1,
            _ => from = mark.start() + 1,
        }
    }
    code + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_unfold_into_full_paths() {
        let unfold = |list| {
            let all = import_paths(list)?.into_iter();
            Some(
                all.map(|(name, path)| format!("{name}={}", path.join("::")))
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        };
        assert_eq!(unfold("a::{b::{c, d as e,}, f};").unwrap(), "c=a::b::c e=a::b::d f=a::f");
        assert_eq!(unfold("\"x/y.wgsl\"::z").unwrap(), "z=\"x/y.wgsl\"::z");
        assert_eq!(unfold("a::b c, d").unwrap(), "c=a::b::c d=a::b::d");
        for malformed in ["", "a::{b", "a}", "a::b + c"] {
            assert_eq!(unfold(malformed), None);
        }
    }

    #[test]
    fn comments_nest_and_keep_their_lines() {
        assert_eq!(
            without_comments("a /* b /* c */\n#d */ e // f /*\ng"),
            "a             \n      e \ng"
        );
        assert_eq!(without_comments("#import \"a://b\" // c"), "#import \"a://b\" ");
    }
}
