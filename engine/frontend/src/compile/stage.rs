//! A temporary folder for one call of a compiler.
//!
//! Text that must be decoded or edited first is copied to its own absolute path below the folder,
//! so that relative includes find the copies, and dropping the root gives the real path back.

use std::fs;
use std::path::{Component, Path, PathBuf};

use wavedbg_files::TemporaryFolder;

use super::Unit;
use crate::error::{FrontendError, Result};
use crate::scan;
use crate::text::{MAX_SOURCE_BYTES, read_text};

/// The most files that one shader includes.
const MAX_INCLUDES: usize = 4096;

pub struct Stage {
    folder: TemporaryFolder,
}

/// The copies of a unit's files.
pub struct Mirror {
    pub main: PathBuf,
    /// The copies of the unit's folder and of its include folders.
    pub search_path: Vec<PathBuf>,
    /// The real files that are included.
    pub inputs: Vec<PathBuf>,
}

impl Stage {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        let folder = TemporaryFolder::new_in(&parent);
        Ok(Self { folder: folder.map_err(FrontendError::file("make a folder in", &parent))? })
    }

    /// A path for a file that the compiler writes.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What the path of each copy starts with.
    pub fn root(&self) -> String {
        self.folder.path().join("copy").to_string_lossy().into_owned()
    }

    /// Copies the shader, its sections and all that it includes, each as `edit` changes it.
    pub fn mirror(&self, unit: &Unit, edit: impl Fn(&str) -> String) -> Result<Mirror> {
        let mut pending: Vec<_> = (unit.sections.iter().rev())
            .map(|section| (unit.folder().join(&section.name), section.text.clone()))
            .collect();
        if pending.is_empty() {
            pending.push((unit.path.clone(), unit.text.clone()));
        }
        let own: Vec<PathBuf> = pending.iter().rev().map(|(path, _)| path.clone()).collect();
        let mut folders = vec![unit.folder()];
        folders.extend(unit.include_folders.iter().map(PathBuf::as_path));
        let mut inputs = Vec::new();
        // `#include NAME` may take its file from the command line.
        let values = unit.defines.iter().chain(&unit.flags).filter_map(|word| word.split_once('='));
        let is_quoted = |value: &&str| value.starts_with(['"', '<']);
        let given: Vec<&str> = (values.map(|(_, value)| value).filter(is_quoted))
            .map(|value| value.trim_matches(['"', '<', '>']))
            .collect();
        while let Some((path, text)) = pending.pop() {
            let copy = self.copy_of(&path);
            let write = || {
                fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
                fs::write(&copy, edit(&text))
            };
            write().map_err(FrontendError::file("write", &copy))?;
            let code = scan::without_comments(&text);
            for name in scan::includes(&code).chain(given.iter().copied()) {
                let places = path.parent().into_iter().chain(folders.iter().copied());
                let mut found = places.map(|folder| normalize(&folder.join(name)));
                let Some(found) = found.find(|path| own.contains(path) || path.is_file()) else {
                    continue;
                };
                if !own.contains(&found) && !inputs.contains(&found) && inputs.len() < MAX_INCLUDES
                {
                    pending.push((found.clone(), read_text(&found, MAX_SOURCE_BYTES)?));
                    inputs.push(found);
                }
            }
        }
        let search_path: Vec<_> = folders.iter().map(|folder| self.copy_of(folder)).collect();
        for folder in &search_path {
            fs::create_dir_all(folder).map_err(FrontendError::file("make", folder))?;
        }
        Ok(Mirror { main: self.copy_of(&own[0]), search_path, inputs })
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        let path = normalize(path);
        let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
        Path::new(&self.root()).join(parts.collect::<PathBuf>())
    }
}

/// The path without `.` and `..`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            _ => normal.push(part),
        }
    }
    normal
}

/// A name for `path` as seen from `folder`. A file that is not near is named by its last folder
/// alone, since the way to it could spell out a home folder.
pub fn relative_name(path: &Path, folder: &Path) -> String {
    let name = |part: Component<'_>| part.as_os_str().to_string_lossy().into_owned();
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let ups = folder.components().count() - shared;
    let rest: Vec<String> = path.components().skip(shared).map(name).collect();
    let rooted = path.has_root() || rest.first().is_some_and(|first| first.ends_with(':'));
    let in_homes = path.starts_with("/home") || path.starts_with("/Users");
    if rooted && shared < 2 + usize::from(in_homes) && (ups > 0 || shared == 0) {
        let keep = if path.components().count() > 4 { 2 } else { 1 };
        return format!(".../{}", rest[rest.len().saturating_sub(keep)..].join("/"));
    }
    "../".repeat(ups) + &rest.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_never_spell_out_a_home_folder() {
        let name = |path, folder| relative_name(Path::new(path), Path::new(folder));
        assert_eq!(name("/home/ann/p/inc/a.h", "/home/ann/p"), "inc/a.h");
        assert_eq!(name("/home/ann/p/inc/a.h", "/home/ann/p/src"), "../inc/a.h");
        assert_eq!(name("/home/ann/lib/a.h", "/srv/p"), ".../lib/a.h");
        assert_eq!(name("/home/ann/a.h", "/home/bob/p"), ".../a.h");
        assert_eq!(name("/home/ann/a.h", ""), ".../a.h");
    }
}
