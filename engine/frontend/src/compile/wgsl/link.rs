//! Joins a shader and the modules that it imports into one text for naga.
//!
//! Of a module only what is used is kept, since the rest may bind the same slots or need other
//! definitions. A declaration keeps its name, unless that would mean something else somewhere.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::directives::{Files, Namespace, Origin, not_found};
use super::items::{Item, Use, items};
use super::library::Imported;
use crate::error::Result;

/// The whole program as plain WGSL.
pub struct Linked {
    pub code: String,
    /// One for each line; none for a line of our own.
    pub origins: Vec<Option<Origin>>,
}

/// A declaration: its module, and its index there.
type ItemId = (usize, usize);

struct Module {
    namespace: Namespace,
    items: Vec<Item>,
    by_name: HashMap<String, usize>,
    /// The items that are kept, each with what its uses mean.
    kept: BTreeMap<usize, Vec<(Range<usize>, ItemId)>>,
}

impl Module {
    fn new(namespace: Namespace) -> Self {
        let items = items(&namespace.code);
        let named = items.iter().enumerate().filter_map(|(index, item)| {
            Some((namespace.code[item.name.clone()?].to_owned(), index))
        });
        Self { by_name: named.collect(), namespace, items, kept: BTreeMap::new() }
    }

    fn name(&self, item: usize) -> &str {
        &self.namespace.code[self.items[item].name.clone().unwrap_or_default()]
    }

    fn origin(&self, offset: usize) -> Origin {
        self.namespace.origins[self.namespace.code[..offset].matches('\n').count()]
    }
}

struct Linker<'a, 'b> {
    files: &'a mut Files<'b>,
    modules: Vec<Module>,
    /// The names that are used with no declaration behind them, such as built-in functions.
    built_in: HashSet<String>,
    /// The declarations that a local of their name would hide at one of their uses.
    hidden: HashSet<ItemId>,
}

pub fn link(files: &mut Files) -> Result<Linked> {
    let main = Module::new(files.namespace(0)?);
    let mut pending: Vec<ItemId> = (0..main.items.len()).map(|item| (0, item)).collect();
    let (built_in, hidden) = Default::default();
    let mut linker = Linker { files, modules: vec![main], built_in, hidden };
    while let Some((module, item)) = pending.pop() {
        if !linker.modules[module].kept.contains_key(&item) {
            let uses = linker.resolve((module, item))?;
            pending.extend(uses.iter().map(|(_, target)| *target));
            linker.modules[module].kept.insert(item, uses);
        }
    }
    Ok(linker.join())
}

impl Linker<'_, '_> {
    fn resolve(&mut self, (module, item): ItemId) -> Result<Vec<(Range<usize>, ItemId)>> {
        let mut resolved = Vec::new();
        for Use { range, path } in self.modules[module].items[item].uses.clone() {
            let own = &self.modules[module];
            let target = match (own.by_name.get(&path[0]), own.namespace.imports.get(&path[0])) {
                (Some(index), _) if path.len() == 1 => (module, *index),
                (None, None) if path.len() == 1 => {
                    self.built_in.extend(path);
                    continue;
                }
                (_, imported) => {
                    let start = imported.map_or(&path[..1], Vec::as_slice);
                    let (full, at) = ([start, &path[1..]].concat(), own.origin(range.start));
                    self.find(&full, at)?
                }
            };
            let name = self.modules[target.0].name(target.1);
            if self.modules[module].items[item].locals.contains(name) {
                self.hidden.insert(target);
            }
            resolved.push((range, target));
        }
        Ok(resolved)
    }

    /// The declaration that a full path names. Its module is read if it is new.
    fn find(&mut self, path: &[String], at: Origin) -> Result<ItemId> {
        let (name, holder) = (&path[path.len() - 1], path[..path.len() - 1].join("::"));
        let found = self.files.library.find(&holder).map_err(|it| self.files.error(at, it))?;
        let Some(Imported::Module(file) | Imported::Text(file)) = found else {
            return Err(self.files.error(at, not_found(&path.join("::"))));
        };
        let file = self.files.add(&file, at)?;
        let known = self.modules.iter().position(|module| module.namespace.files[0] == file);
        let module = known.unwrap_or(self.modules.len());
        if known.is_none() {
            self.modules.push(Module::new(self.files.namespace(file)?));
        }
        let missing = || {
            let problem =
                format!("{holder} has no `{name}`; if an #ifdef hides it, add that with -D");
            self.files.error(at, problem)
        };
        Ok((module, *self.modules[module].by_name.get(name).ok_or_else(missing)?))
    }

    /// The shader's own names stay, and an import that must give way gets its file's name too.
    fn names(&self) -> HashMap<ItemId, String> {
        let items = self.modules.iter().flat_map(|module| &module.items);
        let locals: HashSet<&String> = items.flat_map(|item| &item.locals).collect();
        let (mut names, mut taken) = (HashMap::new(), self.built_in.clone());
        for (index, module) in self.modules.iter().enumerate() {
            let file = self.files.paths[module.namespace.files[0]].file_stem().unwrap_or_default();
            let file = file.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            for &item in module.kept.keys() {
                let mut name = module.name(item).to_owned();
                let is_hidden = index > 0 && self.hidden.contains(&(index, item));
                let is_own = index == 0 && !self.built_in.contains(&name);
                if is_hidden || (taken.contains(&name) && !is_own) {
                    while taken.contains(&name) || locals.contains(&name) {
                        name = format!("{name}_{file}");
                    }
                }
                taken.insert(name.clone());
                names.insert((index, item), name);
            }
        }
        names
    }

    fn join(&self) -> Linked {
        let (names, mut directives) = (self.names(), Vec::new());
        let mut linked = Linked { code: String::new(), origins: Vec::new() };
        for (index, module) in self.modules.iter().enumerate() {
            let (code, mut edits) = (&module.namespace.code, Vec::new());
            for (number, item) in module.items.iter().enumerate() {
                let uses = module.kept.get(&number).filter(|_| !item.is_directive);
                let Some(uses) = uses else {
                    if item.is_directive {
                        directives
                            .push((&code[item.range.clone()], module.origin(item.range.start)));
                    }
                    edits.push((item.range.clone(), ""));
                    continue;
                };
                let own = item.name.clone().map(|name| (name, (index, number)));
                let all = uses.iter().chain(&own);
                edits.extend(all.map(|(range, target)| (range.clone(), names[target].as_str())));
            }
            edits.sort_by_key(|(range, _)| range.start);
            let mut done = 0;
            for (range, text) in edits {
                linked.code = linked.code + &code[done..range.start] + text;
                linked.code.extend(code[range.clone()].matches('\n'));
                done = range.end;
            }
            linked.code += &code[done..];
            linked.origins.extend(module.namespace.origins.iter().copied().map(Some));
        }
        // They must stand before every declaration.
        let lines = directives.iter().map(|(text, _)| text.replace('\n', " ") + "\n");
        linked.code.insert_str(0, &lines.collect::<String>());
        linked.origins.splice(..0, directives.iter().map(|(_, origin)| Some(*origin)));
        linked
    }
}
