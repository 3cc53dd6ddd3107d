//! The files that a WGSL shader can import: those below its own folder and its include folders.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::compile::Unit;
use crate::compile::stage::normalize;
use crate::scan::pattern;
use crate::text::{MAX_SOURCE_BYTES, read_text};

/// The most entries of folders that are looked at below one folder, the nearest first.
const MAX_ENTRIES: usize = 50_000;

/// A file that an `#import` names.
#[derive(Clone)]
pub enum Imported {
    /// Its text takes the place of the directive, as in vello.
    Text(PathBuf),
    /// It has names of its own, as in Bevy.
    Module(PathBuf),
}

pub struct Library<'a> {
    unit: &'a Unit,
    /// For each folder that has been searched, its files by the name that imports them.
    searched: Vec<BTreeMap<String, Vec<Imported>>>,
}

impl<'a> Library<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        Self { unit, searched: Vec::new() }
    }

    /// The file of this name in the first folder that has one. A name in quotes is a path, which
    /// counts from a folder above the shader, such as Bevy's `assets`.
    pub fn find(&mut self, name: &str) -> Result<Option<Imported>, String> {
        let included = self.unit.include_folders.iter().map(PathBuf::as_path);
        if let Some(path) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            let mut places = self.unit.folder().ancestors().chain(included).map(|it| it.join(path));
            return Ok(places.find(|it| it.is_file()).map(|it| Imported::Module(normalize(&it))));
        }
        for (index, folder) in [self.unit.folder()].into_iter().chain(included).enumerate() {
            if index == self.searched.len() {
                self.searched.push(search(folder, &self.unit.path));
            }
            match self.searched[index].get(name).map(Vec::as_slice) {
                Some([only]) => return Ok(Some(only.clone())),
                Some([first, second, ..]) => {
                    let [first, second] = [first, second].map(|it| it.path().display());
                    return Err(format!("`{name}` could be {first} or {second}"));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

impl Imported {
    fn path(&self) -> &Path {
        let (Self::Text(path) | Self::Module(path)) = self;
        path
    }
}

fn search(root: &Path, main: &Path) -> BTreeMap<String, Vec<Imported>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let (mut folders, mut room) = (VecDeque::from([root.to_owned()]), MAX_ENTRIES);
    while let Some(folder) = folders.pop_front().filter(|_| room > 0) {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(room) {
            room -= 1;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_source =
                    !name.starts_with('.') && name != "target" && name != "node_modules";
                folders.extend(is_source.then_some(path));
            } else if let Some(stem) = name.strip_suffix(".wgsl")
                && path != main
                && path.is_file()
                && let Ok(text) = read_text(&path, MAX_SOURCE_BYTES)
            {
                let (name, file) =
                    match pattern!(r"(?m)^[ \t]*#define_import_path[ \t]+(\S+)").captures(&text) {
                        Some(own) => (own[1].to_owned(), Imported::Module(path)),
                        None => (stem.to_owned(), Imported::Text(path)),
                    };
                found.entry(name).or_default().push(file);
            }
        }
    }
    found.values_mut().for_each(|files| files.sort_by(|a, b| a.path().cmp(b.path())));
    found
}
