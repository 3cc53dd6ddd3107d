//! A place in the code as a user names it, and the sites that it stands for in one dispatch.

use std::collections::BTreeSet;

use trace_format::{FileId, Location, ScopeId, ScopeKind, SiteId, SiteKind};

use crate::error::nearest;
use crate::expr::ExpressionScope;
use crate::{Error, Recording, Step};

/// Where a breakpoint goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CodePosition {
    /// The cursor's line.
    Here,
    /// A line of a file, or else of the cursor's.
    Line { file: Option<String>, line: u32 },
    /// The start of each function, inlined body or wave op of this name.
    Function(String),
}

impl CodePosition {
    /// The same position, in a form that does not depend on the cursor.
    pub(crate) fn in_full(&self, scope: ExpressionScope) -> Self {
        let here = scope.step.and_then(Step::location);
        let files = &scope.recording.maps().files;
        let file = files.get(here.map_or(FileId(0), |at| at.file)).map(|file| file.name.clone());
        match (self, here) {
            (Self::Here, Some(at)) => Self::Line { file, line: at.line },
            (Self::Line { file: None, line }, _) => Self::Line { file, line: *line },
            _ => self.clone(),
        }
    }

    /// Its sites, of which there is at least one, and the position that they are really at.
    pub(crate) fn resolve(&self, scope: ExpressionScope) -> Result<(Self, Vec<SiteId>), Error> {
        let recording = scope.recording;
        match self.in_full(scope) {
            Self::Here => Ok((Self::Here, recording.entries_of("")?)),
            Self::Function(name) => Ok((self.clone(), recording.entries_of(&name)?)),
            Self::Line { file, line } => {
                let file = file.map_or(Ok(FileId(0)), |name| recording.file_named(&name))?;
                let (at, sites) = recording.statements_from(Location { file, line })?;
                let file = Some(recording.maps().files[at.file].name.clone());
                Ok((Self::Line { file, line: at.line }, sites.to_vec()))
            }
        }
    }
}

impl Recording {
    fn file_named(&self, name: &str) -> Result<FileId, Error> {
        let files = &self.maps().files;
        let ends = |path: &str, end: &str| path.ends_with(&format!("/{end}"));
        let exact = files.iter().find(|(_, file)| file.name == name);
        let near =
            || files.iter().find(|(_, file)| ends(&file.name, name) || ends(name, &file.name));
        exact.or_else(near).map(|(id, _)| id).ok_or_else(|| Error::NoSuchFile {
            name: name.to_owned(),
            files: files.values().iter().map(|file| file.name.clone()).collect(),
        })
    }

    /// The first line with code at or after a line, and its statements.
    pub(crate) fn statements_from(&self, at: Location) -> Result<(Location, &[SiteId]), Error> {
        let found =
            self.program.statements.range(at..).next().filter(|(next, _)| next.file == at.file);
        let missing =
            if self.has_lines() { Error::NoCode(at.line) } else { Error::ModuleWithoutLines };
        found.map(|(at, sites)| (*at, sites.as_slice())).ok_or(missing)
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
            let nearest = nearest(wanted, names.into_iter());
            return Err(Error::NoSuchFunction { name: wanted.to_owned(), nearest });
        }
        Ok(sites)
    }
}
