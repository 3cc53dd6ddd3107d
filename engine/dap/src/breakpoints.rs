//! The breakpoints that the editor wants. It may ask before there is a run, and always names all those
//! of one file or kind at once.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::{Severity, SourceFile};
use wavedbg_debugger::{BreakpointKind, CodePosition, Expression, Hits, Recording};

use crate::Failure;
use crate::session::Session;
use crate::sources::{Source, has_name_of};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    line: Option<u32>,
    /// A function, or what a data breakpoint watches.
    #[serde(alias = "dataId")]
    name: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
    pub log_message: Option<String>,
    /// The client's number for it, and the debugger's once it is set.
    #[serde(skip)]
    pub id: u32,
    #[serde(skip)]
    number: Option<u32>,
}

#[derive(Deserialize)]
pub struct Given {
    #[serde(default)]
    source: Source,
    #[serde(default)]
    breakpoints: Vec<Wish>,
}

#[derive(Deserialize)]
pub struct Filters {
    filters: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Set {
    Lines(Source),
    Functions,
    Data,
}

pub struct Wishes {
    sets: BTreeMap<Set, Vec<Wish>>,
    numbered: u32,
    /// The findings that stop a run.
    pub severities: Vec<Severity>,
}

impl Default for Wishes {
    fn default() -> Self {
        Self {
            sets: BTreeMap::new(),
            numbered: 0,
            severities: vec![Severity::Error, Severity::Warning],
        }
    }
}

impl Wishes {
    pub fn set_lines(&mut self, given: Given, session: Option<&mut Session>) -> Value {
        self.replace(Set::Lines(given.source), given.breakpoints, session)
    }

    pub fn set_functions(&mut self, given: Given, session: Option<&mut Session>) -> Value {
        self.replace(Set::Functions, given.breakpoints, session)
    }

    pub fn set_data(&mut self, given: Given, session: Option<&mut Session>) -> Value {
        self.replace(Set::Data, given.breakpoints, session)
    }

    pub fn set_filters(&mut self, given: Filters) -> Result<Value, Failure> {
        let severity = |name: &String| {
            let mut all = [Severity::Error, Severity::Warning, Severity::Note].into_iter();
            let unknown =
                || Failure::Told(format!("the filters are error, warning and note, not `{name}`"));
            all.find(|severity| severity.name() == name).ok_or_else(unknown)
        };
        self.severities = given.filters.iter().map(severity).collect::<Result<_, _>>()?;
        Ok(Value::Null)
    }

    pub fn has_log_points(&self) -> bool {
        self.sets.values().flatten().any(|wish| wish.log_message.is_some())
    }

    /// The wish behind one of the debugger's breakpoints.
    pub fn behind(&self, number: u32) -> Option<&Wish> {
        self.sets.values().flatten().find(|wish| wish.number == Some(number))
    }

    fn replace(
        &mut self,
        set: Set,
        mut wishes: Vec<Wish>,
        mut session: Option<&mut Session>,
    ) -> Value {
        for old in self.sets.remove(&set).into_iter().flatten().filter(|old| old.number.is_some()) {
            // A command in the console may have deleted it.
            session.as_mut().map(|session| session.debugger.delete_breakpoints(old.number));
        }
        let answer = |wish: &mut Wish| {
            self.numbered += 1;
            wish.id = self.numbered;
            match session.as_mut() {
                Some(session) => session.bind(&set, wish),
                None => {
                    json!({"id": wish.id, "verified": false, "reason": "pending", "line": wish.line})
                }
            }
        };
        let answers: Vec<_> = wishes.iter_mut().map(answer).collect();
        self.sets.insert(set, wishes);
        json!({"breakpoints": answers})
    }

    pub fn bind_all(&mut self, session: &mut Session) {
        for (set, wishes) in &mut self.sets {
            for wish in wishes {
                let breakpoint = session.bind(set, wish);
                session
                    .client
                    .event("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint}));
            }
        }
    }
}

impl Session {
    fn bind(&mut self, set: &Set, wish: &mut Wish) -> Value {
        let (line, problem) = match self.try_bind(set, wish) {
            Ok(line) => (line.map(|line| self.sources.numbering.to_client(line)), None),
            Err(failure) => (wish.line, Some(failure.to_string())),
        };
        json!({"id": wish.id, "verified": problem.is_none(), "line": line,
            "reason": problem.as_ref().map(|_| "failed"), "message": problem})
    }

    /// Gives the line that it lands on.
    fn try_bind(&mut self, set: &Set, wish: &mut Wish) -> Result<Option<u32>, Failure> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let condition = given(&wish.condition).map(|text| Expression::parse(&text)).transpose()?;
        let hits = given(&wish.hit_condition).map(|text| Hits::parse(&text)).transpose()?;
        let name = || wish.name.clone().ok_or(Failure::Told("it has no name".into()));
        let kind = match set {
            Set::Lines(source) => {
                let line = wish.line.ok_or(Failure::Told("it has no line".into()))?;
                let (file, line) =
                    (Some(self.name_in_trace(source)?), self.sources.numbering.to_own(line));
                BreakpointKind::Break { at: CodePosition::Line { file, line }, condition }
            }
            Set::Functions => {
                BreakpointKind::Break { at: CodePosition::Function(name()?), condition }
            }
            Set::Data if condition.is_some() => {
                return Err(Failure::Told("a data breakpoint takes no condition".into()));
            }
            Set::Data => BreakpointKind::Watch(Expression::parse(&name()?)?),
        };
        let breakpoint = self.debugger.add_breakpoint(&kind)?;
        let (number, line) = (breakpoint.number, breakpoint.line());
        self.debugger.refine_breakpoint(
            number,
            hits.unwrap_or_default(),
            given(&wish.log_message).is_some(),
        );
        wish.number = Some(number);
        Ok(line)
    }

    /// A file that was edited since the run has other lines, so it is none of the trace's.
    fn name_in_trace(&mut self, source: &Source) -> Result<String, Failure> {
        let wanted =
            self.sources.file_of(source).ok_or(Failure::Told("this file cannot be read".into()))?;
        let mut is_edited = false;
        let mut search = |recording: &Recording| {
            let is_named = |file: &&SourceFile| has_name_of(Path::new(&wanted.name), file);
            let mut named = recording.maps().files.values().iter().filter(is_named).peekable();
            is_edited |= named.peek().is_some();
            Some(named.find(|file| file.text == wanted.text)?.name.clone())
        };
        let mut all = [self.debugger.dispatch()].into_iter().chain(self.debugger.other_programs());
        all.find_map(|number| self.debugger.visit(number, &mut search).ok()?).ok_or_else(|| {
            Failure::Told(match is_edited {
                true => "this file differs from the one that ran".into(),
                false => "this file is no part of the run".into(),
            })
        })
    }
}
