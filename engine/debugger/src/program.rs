//! Side tables over the source maps: what each site means to somebody who steps through the source.
//!
//! They depend on no event.

use std::collections::BTreeMap;
use std::ops::Range;

use trace_format::{
    ConstructId, ConstructKind, FileId, FunctionId, Location, Maps, Scalar, ScopeKind, Site,
    SiteId, SiteKind, Table, Type, TypeId, Types, VariableId,
};

pub struct Program {
    pub sites: Table<SiteId, SiteFacts>,
    /// The statements of each line.
    pub statements: BTreeMap<Location, Vec<SiteId>>,
    /// For each variable, the construct outside of which the source cannot name it, where known.
    pub homes: Table<VariableId, Option<ConstructId>>,
    /// Whether a function is reached by one chain of calls only, so that each of its accesses
    /// always goes to the same memory.
    pub has_one_caller: Table<FunctionId, bool>,
    /// The sites that call each function.
    pub calls: Table<FunctionId, Vec<SiteId>>,
    /// Whether any site has a line.
    pub has_lines: bool,
    pub has_matrices: bool,
    /// The flattened scalars of each type.
    pub scalars: Table<TypeId, u64>,
    lines: Table<FileId, Vec<Range<usize>>>,
}

#[derive(Clone, Copy)]
pub struct SiteFacts {
    pub function: FunctionId,
    /// False for the compiler's scaffolding and for the plumbing of its library.
    pub shown: bool,
    /// Whether stepping by line stops here.
    pub statement: bool,
    /// How many inlined calls lie around it within its function.
    pub inlined: u16,
}

impl Program {
    pub fn new(maps: &Maps) -> Self {
        let mut program = Self {
            sites: Table::default(),
            statements: BTreeMap::new(),
            homes: maps.variables.iter().map(|_| None).collect(),
            has_one_caller: single_callers(maps),
            calls: maps.functions.iter().map(|_| Vec::new()).collect(),
            has_lines: maps.sites.values().iter().any(|site| site.location.is_some()),
            has_matrices: maps.types.iter().any(|(ty, _)| maps.types.matrix(ty).is_some()),
            scalars: scalar_counts(&maps.types),
            lines: maps.files.values().iter().map(|file| line_ranges(&file.text)).collect(),
        };
        let mut inlined = Table::<_, u16>::default();
        for scope in maps.scopes.values() {
            let own = matches!(scope.kind, ScopeKind::Inlined { .. });
            inlined.push(scope.parent.map_or(0, |parent| inlined[parent]) + u16::from(own));
        }
        for (id, site) in maps.sites.iter() {
            let function = maps.scopes[site.scope].function;
            let shown = program.is_shown(maps, site, function);
            let line = site.location.filter(|_| site.kind == SiteKind::Statement);
            if let Some(line) = line {
                program.statements.entry(line).or_default().push(id);
            }
            if let SiteKind::Call { callee, .. } = site.kind {
                program.calls[callee].push(id);
            }
            let (statement, inlined) = (line.is_some(), inlined[site.scope]);
            program.sites.push(SiteFacts { function, shown, statement, inlined });
        }
        // slangc describes no blocks, but a variable that is set where it is declared lives in the
        // construct of that write. The first such write counts, hence the reverse order.
        for site in maps.sites.values().iter().rev() {
            if let SiteKind::Write(id) = site.kind
                && site.location.is_some()
                && site.location == maps.variables[id].location
                && maps.variables[id].scope.is_some()
            {
                let real =
                    |id: &ConstructId| maps.constructs[*id].kind != ConstructKind::Scaffolding;
                program.homes[id] = constructs_around(maps, site.construct).find(real);
            }
        }
        program
    }

    /// Whether a function belongs to the compiler, so that its events count as its caller's.
    pub fn is_library(&self, maps: &Maps, function: FunctionId) -> bool {
        self.has_lines && function.0 != 0 && maps.functions[function].location.is_none()
    }

    fn is_shown(&self, maps: &Maps, site: &Site, function: FunctionId) -> bool {
        let real = |id: ConstructId| maps.constructs[id].kind != ConstructKind::Scaffolding;
        match &site.kind {
            SiteKind::Temporary => false,
            SiteKind::Statement => site.location.is_some(),
            SiteKind::Write(_) | SiteKind::Return => !self.is_library(maps, function),
            SiteKind::Call { callee, .. } | SiteKind::Returned(callee) => {
                !self.is_library(maps, *callee)
            }
            SiteKind::Branch { leaves_loop_on: Some(_), .. } => true,
            SiteKind::Branch { construct, .. } | SiteKind::Switch { construct, .. } => {
                construct.is_none_or(real)
            }
            SiteKind::Iteration(id)
            | SiteKind::Break(id)
            | SiteKind::Continue(id)
            | SiteKind::Join(id) => real(*id),
            SiteKind::Unknown
            | SiteKind::Load
            | SiteKind::Store
            | SiteKind::Image(_)
            | SiteKind::Atomic(_)
            | SiteKind::WaveOp { .. }
            | SiteKind::Barrier(_)
            | SiteKind::Matrix(_)
            | SiteKind::Clock
            | SiteKind::Terminate
            | SiteKind::Demote
            | SiteKind::Print(_) => true,
        }
    }

    pub fn line_count(&self, file: FileId) -> usize {
        self.lines[file].len()
    }

    /// The text of a line; empty where it is not known.
    pub fn line<'a>(&self, maps: &'a Maps, at: Location) -> &'a str {
        let range = self.lines[at.file].get((at.line as usize).wrapping_sub(1));
        range.map_or("", |range| &maps.files[at.file].text[range.clone()])
    }

    /// The way to one of a type's flattened scalars, or to the part of `count` scalars that starts
    /// there.
    pub fn path(
        &self,
        types: &Types,
        mut ty: TypeId,
        mut index: u64,
        count: u64,
    ) -> (String, TypeId) {
        let mut path = String::new();
        while count < self.scalars[ty] || (count == 1 && !matches!(types[ty], Type::Scalar(_))) {
            match &types[ty] {
                Type::Sequence { shape, element, .. } => {
                    let size = self.scalars[*element].max(1);
                    path += &element_name(*shape, index / size);
                    (ty, index) = (*element, index % size);
                }
                Type::Struct { members, .. } => {
                    let found = members.iter().find(|member| {
                        let rest = index.checked_sub(self.scalars[member.ty]);
                        rest.map(|rest| index = rest).is_none()
                    });
                    let Some(member) = found else { break };
                    path += &format!(".{}", member.name);
                    ty = member.ty;
                }
                Type::Scalar(_) | Type::Opaque => break,
            }
        }
        (path, ty)
    }

    /// The path and type of one flattened scalar.
    pub fn leaf(&self, types: &Types, ty: TypeId, index: u64) -> (String, Scalar) {
        let (path, ty) = self.path(types, ty, index, 1);
        (path, if let Type::Scalar(scalar) = types[ty] { scalar } else { Scalar::Uint(32) })
    }
}

/// How the source selects an element: `.y` or `[1]`.
pub fn element_name(shape: trace_format::Shape, index: u64) -> String {
    match (shape, ["x", "y", "z", "w"].get(index as usize)) {
        (trace_format::Shape::Vector, Some(letter)) => format!(".{letter}"),
        _ => format!("[{index}]"),
    }
}

/// A construct and those that enclose it, innermost first.
pub fn constructs_around(
    maps: &Maps,
    innermost: Option<ConstructId>,
) -> impl Iterator<Item = ConstructId> {
    std::iter::successors(innermost, |id| maps.constructs[*id].parent)
}

fn single_callers(maps: &Maps) -> Table<FunctionId, bool> {
    let mut callers: Table<FunctionId, Vec<FunctionId>> =
        maps.functions.iter().map(|_| Vec::new()).collect();
    for site in maps.sites.values() {
        if let SiteKind::Call { callee, .. } = site.kind {
            callers[callee].push(maps.scopes[site.scope].function);
        }
    }
    let only = |id: &FunctionId| if let [only] = callers[*id][..] { Some(only) } else { None };
    let reaches_entry = |id| std::iter::successors(Some(id), only).take(16).any(|id| id.0 == 0);
    callers.iter().map(|(id, _)| reaches_entry(id)).collect()
}

fn scalar_counts(types: &Types) -> Table<TypeId, u64> {
    let mut counts = Table::<TypeId, u64>::default();
    for ty in types.values() {
        counts.push(match ty {
            Type::Scalar(_) => 1,
            Type::Sequence { element, len, .. } => {
                counts[*element].saturating_mul(len.unwrap_or(0).into())
            }
            Type::Struct { members, .. } => {
                members.iter().fold(0, |sum, member| counts[member.ty].saturating_add(sum))
            }
            Type::Opaque => 0,
        });
    }
    counts
}

fn line_ranges(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let range = |line: &str| {
        let range = start..start + line.trim_end_matches(['\n', '\r']).len();
        start += line.len();
        range
    };
    text.split_inclusive('\n').map(range).collect()
}

/// The condition in a line such as `if (a < b)` or `for (...; i < n; ...)`.
pub fn condition(line: &str) -> Option<&str> {
    let word = |c: char| c.is_alphanumeric() || c == '_';
    let keyword = |keyword: &'static str| {
        let whole = |(at, _): &(usize, &str)| {
            !line[..*at].ends_with(word) && !line[at + keyword.len()..].starts_with(word)
        };
        line.match_indices(keyword).find(whole)
    };
    let (at, keyword) = ["if", "for", "while", "switch"].into_iter().filter_map(keyword).min()?;
    let rest = line[at + keyword.len()..].trim();
    let inside = match rest.strip_prefix('(') {
        Some(rest) => {
            let mut depth = 1;
            let end = rest.find(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0
            });
            &rest[..end.unwrap_or(rest.len())]
        }
        None => rest.split('{').next()?,
    };
    let text = if keyword == "for" { inside.split(';').nth(1)? } else { inside }.trim();
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::condition;

    #[test]
    fn the_condition_is_cut_out_of_its_line() {
        assert_eq!(condition("} else if (f(a) < (b)) x = (1);"), Some("f(a) < (b)"));
        assert_eq!(condition("for (uint j = 0; j < TID.x; j++)"), Some("j < TID.x"));
        assert_eq!(condition("if lane < 2u {"), Some("lane < 2u"));
        assert_eq!(condition("for (;;)"), None);
        assert_eq!(condition("uint shift = diff ? 1 : 0;"), None);
    }
}
