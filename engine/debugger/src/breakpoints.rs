//! Breakpoints, watchpoints and displays: setting them, and telling whether a step meets one.

use std::collections::BTreeSet;

use trace_format::{FileId, Lane, LaneMask, Location, ScopeId, ScopeKind, SiteId, SiteKind, Table};

use crate::answer::suggest;
use crate::expr::{Expression, Scope};
use crate::{Answer, Debugger, Error, Radix, Recording, Row, Step, plural};

/// A breakpoint, a watchpoint or a display.
#[derive(Clone, Debug)]
pub struct Breakpoint {
    pub number: u32,
    /// The command that sets it.
    pub command: String,
    /// The line of a breakpoint.
    pub location: Option<Location>,
    kind: Kind,
    /// Whether it is to be tested at each site.
    sites: Table<SiteId, bool>,
}

#[derive(Clone, Debug)]
enum Kind {
    Break(Option<Expression>),
    Watch(Expression),
    Display(Expression, Radix),
}

impl Breakpoint {
    pub(crate) fn display(&self) -> Option<(&Expression, Radix)> {
        if let Kind::Display(expression, radix) = &self.kind {
            Some((expression, *radix))
        } else {
            None
        }
    }

    pub(crate) fn stops_at(&self, site: SiteId) -> bool {
        self.sites[site]
    }

    /// The first of these lanes that meets it, if the lanes matter, and a sentence.
    pub(crate) fn test(&self, step: Step, lanes: LaneMask) -> Option<(Option<Lane>, String)> {
        let scope = |at| Scope { recording: step.wave.recording, step: Some(at) };
        let number = self.number;
        match &self.kind {
            Kind::Display(..) => None,
            Kind::Break(_) if (step.mask() & lanes).is_empty() => None,
            Kind::Break(None) => Some((None, format!("Breakpoint {number}."))),
            Kind::Break(Some(condition)) => {
                let rows = match scope(step).evaluate(condition) {
                    Ok(rows) => rows,
                    Err(error) => {
                        return Some((
                            None,
                            format!("Breakpoint {number} cannot be tested: {error}"),
                        ));
                    }
                };
                let met = rows.iter().fold(step.mask() & lanes, |met, row| met & row.truths());
                let text =
                    format!("Breakpoint {number}: {} in {}.", condition.text, met.describe());
                Some((Some(met.first()?), text))
            }
            Kind::Watch(expression) => {
                let new = scope(step).evaluate(expression).ok()?;
                let old = step
                    .earlier()
                    .next()
                    .and_then(|before| scope(before).evaluate(expression).ok());
                let differs = |lane: &Lane| match &old {
                    Some(old) => old.iter().zip(&new).any(|(a, b)| a.cell(*lane) != b.cell(*lane)),
                    None => step.mask().contains(*lane),
                };
                let changed: LaneMask = lanes.lanes().filter(differs).collect();
                let lane = (changed & step.mask()).first().or(changed.first())?;
                let text = |rows: &[Row]| Row::tuple(rows, lane, Radix::Natural);
                let old = old.as_deref().map_or("-".to_owned(), text);
                let (name, lanes, new) = (&expression.text, changed.describe(), text(&new));
                let sentence = format!(
                    "Watchpoint {number}: {name} changed in {lanes}; in lane {lane} from {old} to {new}."
                );
                Some((Some(lane), sentence))
            }
        }
    }
}

impl Debugger {
    pub(crate) fn add_breakpoint(
        &mut self,
        at: &str,
        condition: Option<&Expression>,
    ) -> Result<Answer, Error> {
        condition.map(|condition| self.check_names(condition)).transpose()?;
        let maps = self.recording.maps();
        let here = self.here().and_then(Step::location);
        let (file, line) =
            at.rsplit_once(':').map_or((None, at), |(file, line)| (Some(file), line));
        let line = if at.is_empty() { here.map(|at| at.line) } else { line.trim().parse().ok() };
        let (sites, name) = match line {
            Some(line) => {
                let file = file.map_or(Ok(here.map_or(FileId(0), |at| at.file)), |name| {
                    self.file_named(name)
                })?;
                let (at, sites) = self.recording.statements_from(Location { file, line })?;
                (sites.to_vec(), format!("{}:{}", maps.files[at.file].name, at.line))
            }
            None => (self.recording.entries_of(at)?, at.to_owned()),
        };
        let location = maps.sites[sites[0]].location;
        let suffix =
            condition.map(|condition| format!(" if {}", condition.text)).unwrap_or_default();
        let kind = Kind::Break(condition.cloned());
        let number =
            self.add(format!("break {name}{suffix}"), location, kind, |id, _| sites.contains(&id));
        let answer = Answer::new(format!("Breakpoint {number} at {name}{suffix}."));
        Ok(answer.with("number", number).with("line", location.map(|at| at.line)))
    }

    pub(crate) fn add_watchpoint(&mut self, expression: &Expression) -> Result<Answer, Error> {
        self.check_names(expression)?;
        let (names, variables) = (expression.names(), &self.recording.maps().variables);
        // A name that is in scope means that variable, and not its namesakes in other functions.
        let means = |name: &str, id| match self.here().and_then(|step| step.lookup(name)) {
            Some(part) => part.variable == id,
            None => variables[id].name == name,
        };
        let ids = variables.iter().map(|(id, _)| id);
        let watched: Vec<_> = ids.filter(|id| names.iter().any(|name| means(name, *id))).collect();
        let is_memory = |name: &&str| {
            !name.starts_with('$') && watched.iter().all(|id| variables[*id].name != *name)
        };
        let (memory, special) =
            (names.iter().any(is_memory), names.iter().any(|name| name.starts_with('$')));
        let kind = Kind::Watch(expression.clone());
        // Another wave may store between any two of this wave's steps.
        let number =
            self.add(format!("watch {}", expression.text), None, kind, |_, kind| match kind {
                SiteKind::Write(id) if watched.contains(id) => true,
                _ => memory || (special && watched.is_empty()),
            });
        Ok(Answer::new(format!("Watchpoint {number} on {}.", expression.text))
            .with("number", number))
    }

    pub(crate) fn add_display(
        &mut self,
        expression: &Expression,
        radix: Radix,
    ) -> Result<Answer, Error> {
        self.check_names(expression)?;
        let format = match radix {
            Radix::Natural => "",
            Radix::Hex => "/x",
            Radix::Binary => "/b",
            Radix::Float => "/f",
        };
        let command = format!("display{format} {}", expression.text);
        let number =
            self.add(command, None, Kind::Display(expression.clone(), radix), |_, _| false);
        let later =
            |_| Answer::new(format!("Display {number}: {}, once it has a value.", expression.text));
        Ok(self.print(expression, radix).unwrap_or_else(later).with("number", number))
    }

    fn add(
        &mut self,
        command: String,
        location: Option<Location>,
        kind: Kind,
        stops: impl Fn(SiteId, &SiteKind) -> bool,
    ) -> u32 {
        self.numbered += 1;
        let sites =
            self.recording.maps().sites.iter().map(|(id, site)| stops(id, &site.kind)).collect();
        self.breakpoints.push(Breakpoint { number: self.numbered, command, location, kind, sites });
        self.numbered
    }

    pub(crate) fn delete(&mut self, number: Option<u32>) -> Result<Answer, Error> {
        let doomed =
            |breakpoint: &mut Breakpoint| number.is_none_or(|number| number == breakpoint.number);
        let deleted: Vec<_> = self.breakpoints.extract_if(.., doomed).collect();
        let text = match (number, deleted.as_slice()) {
            (Some(number), []) => {
                return Err(Error::NotFound(format!(
                    "there is no number {number}; `info breakpoints` lists them"
                )));
            }
            (_, [only]) => format!("Deleted `{}`.", only.command),
            (_, all) => format!("Deleted {}.", plural(all.len(), "breakpoint")),
        };
        Ok(Answer::new(text).with("deleted", deleted.len()))
    }

    fn check_names(&self, expression: &Expression) -> Result<(), Error> {
        let unknown = |name: &&str| !self.recording.names().any(|known| known == *name);
        expression
            .names()
            .into_iter()
            .find(unknown)
            .map_or(Ok(()), |name| Err(self.recording.unknown_name(name)))
    }

    fn file_named(&self, name: &str) -> Result<FileId, Error> {
        let files = &self.recording.maps().files;
        let ends = |path: &str, end: &str| path.ends_with(&format!("/{end}"));
        let exact = files.iter().find(|(_, file)| file.name == name);
        let near =
            || files.iter().find(|(_, file)| ends(&file.name, name) || ends(name, &file.name));
        exact.or_else(near).map(|(id, _)| id).ok_or_else(|| {
            let names: Vec<_> = files.values().iter().map(|file| file.name.as_str()).collect();
            Error::NotFound(format!("the trace has no file `{name}`; it has {}", names.join(", ")))
        })
    }
}

impl Recording {
    /// The first line with code at or behind a line, and its statements.
    pub(crate) fn statements_from(&self, at: Location) -> Result<(Location, &[SiteId]), Error> {
        let found =
            self.program.statements.range(at..).next().filter(|(next, _)| next.file == at.file);
        found.map(|(at, sites)| (*at, sites.as_slice())).ok_or_else(|| {
            Error::NotFound(match self.has_lines() {
                true => format!("there is no code at or behind line {}", at.line),
                false => {
                    "the module has no lines; name a function, or use `until` and `goto`".to_owned()
                }
            })
        })
    }

    /// The line that a breakpoint on this one lands on.
    pub fn breakable_line(&self, at: Location) -> Option<Location> {
        self.statements_from(at).ok().map(|(at, _)| at)
    }

    /// Where each function, inlined body or wave op of this name begins.
    fn entries_of(&self, wanted: &str) -> Result<Vec<SiteId>, Error> {
        let maps = self.maps();
        let is_wanted = |name: &str| {
            let plain = name.split(['<', '(']).next().unwrap_or(name);
            name == wanted || plain == wanted || plain.rsplit(['.', ':']).next() == Some(wanted)
        };
        let scope_name = |id: ScopeId| match &maps.scopes[id].kind {
            ScopeKind::Inlined { name, .. } => Some(name.as_str()),
            ScopeKind::Body => Some(maps.functions[maps.scopes[id].function].name.as_str()),
            ScopeKind::Block => None,
        };
        let (mut sites, mut entered, mut names) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (id, site) in maps.sites.iter() {
            let name = match &site.kind {
                SiteKind::Statement => {
                    let mut scopes =
                        std::iter::successors(Some(site.scope), |id| maps.scopes[*id].parent);
                    let body = scopes.find(|id| scope_name(*id).is_some());
                    body.filter(|id| entered.insert(*id)).and_then(scope_name)
                }
                SiteKind::WaveOp { name, .. } => Some(name.as_str()),
                SiteKind::Call { callee, .. } => {
                    let callee = &maps.functions[*callee];
                    callee.location.is_none().then_some(callee.name.as_str())
                }
                _ => None,
            };
            names.extend(name);
            sites.extend(name.is_some_and(is_wanted).then_some(id));
        }
        let is_op = |id: &SiteId| matches!(maps.sites[*id].kind, SiteKind::WaveOp { .. });
        if sites.iter().any(is_op) {
            sites.retain(is_op);
        }
        if sites.is_empty() {
            let advice =
                suggest(wanted, names.into_iter(), "give a line's number or a function's name");
            return Err(Error::NotFound(format!(
                "the shader calls no function `{wanted}`; {advice}"
            )));
        }
        Ok(sites)
    }
}
