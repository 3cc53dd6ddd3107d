//! Which lines ran, over any number of runs and shaders.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use trace_format::{Maps, SiteKind};
use wavedbg_emulator::Reached;

/// The lines with a statement, in the functions that an entry point can reach.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// By file and line, whether it ran.
    files: BTreeMap<PathBuf, BTreeMap<u32, bool>>,
    /// Whether any thread printed, or stored to a buffer or an image.
    pub wrote: bool,
}

impl Coverage {
    /// Adds a run. The files are named beside `main`, the path of the shader.
    pub fn add(&mut self, main: &Path, maps: &Maps, reached: &Reached) {
        let mut files = vec![BTreeMap::new(); maps.files.len()];
        let statements = maps.sites.values().iter().filter(|site| site.kind == SiteKind::Statement);
        for at in statements.filter_map(|site| site.location) {
            files[at.file.0 as usize].insert(at.line, reached.has(at));
        }
        let paths = maps.files.values().iter().map(|file| main.with_file_name(&file.name));
        let files = paths.zip(files).filter(|(_, lines)| !lines.is_empty()).collect();
        self.merge(&Self { files, wrote: reached.wrote });
    }

    pub fn merge(&mut self, other: &Self) {
        self.wrote |= other.wrote;
        for (path, lines) in &other.files {
            let own = self.files.entry(path.clone()).or_default();
            lines.iter().for_each(|(&line, &ran)| *own.entry(line).or_default() |= ran);
        }
    }

    pub fn lines(&self) -> usize {
        self.files.values().map(BTreeMap::len).sum()
    }

    pub fn lines_run(&self) -> usize {
        self.files.values().flat_map(BTreeMap::values).filter(|&&ran| ran).count()
    }

    /// The lines that did not run, by file.
    pub fn missed(&self) -> impl Iterator<Item = (&Path, u32)> {
        self.files.iter().flat_map(|(path, lines)| {
            lines.iter().filter(|(_, ran)| !**ran).map(move |(&line, _)| (path.as_path(), line))
        })
    }

    /// The same as ranges, in none of which a line ran.
    pub fn gaps(&self) -> Vec<(&Path, RangeInclusive<u32>)> {
        let mut gaps = Vec::new();
        for (path, lines) in &self.files {
            let lines: Vec<_> = lines.iter().collect();
            let missed = lines.split(|(_, ran)| **ran);
            gaps.extend(
                missed.filter_map(|gap| Some((path.as_path(), *gap.first()?.0..=*gap.last()?.0))),
            );
        }
        gaps
    }

    /// As an LCOV tracefile. A line that ran counts as one hit.
    pub fn lcov(&self) -> String {
        let record = |(path, lines): (&PathBuf, &BTreeMap<u32, bool>)| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            let path = path.to_string_lossy().replace(['\n', '\r'], "?");
            let row = |(line, &ran): (&u32, &bool)| format!("DA:{line},{}\n", u8::from(ran));
            let rows: String = lines.iter().map(row).collect();
            let (found, hit) = (lines.len(), lines.values().filter(|&&ran| ran).count());
            format!("SF:{path}\n{rows}LF:{found}\nLH:{hit}\nend_of_record\n")
        };
        "TN:\n".to_owned() + &self.files.iter().map(record).collect::<String>()
    }
}
