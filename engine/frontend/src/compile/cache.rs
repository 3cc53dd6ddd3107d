//! The compile cache. An entry holds only while every file that could have gone into it is unchanged.
//!
//! It is only ever a short cut: an entry that cannot be read or written is compiled again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::{Compiler, Flavor, Tool, Unit};
use crate::error::Result;

/// Changes whenever an entry of an older release would be wrong, as when our own flags change.
const LAYOUT: &str = concat!(env!("CARGO_PKG_VERSION"), "/3");

/// Why a compiler is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Build(Flavor),
    Preprocess,
    /// For the text that it prints.
    Print,
}

/// What one call of a compiler left.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Product {
    pub succeeded: bool,
    #[serde(skip)]
    pub output: Vec<u8>,
    pub messages: String,
    pub reflection: String,
    /// The real files that it read, beside the main one.
    pub inputs: Vec<PathBuf>,
    /// What the paths of staged files start with.
    pub stage_root: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    product: Product,
    output_hash: String,
    /// The hash of each input, and the absence of each file that would hide one.
    files: BTreeMap<PathBuf, Option<String>>,
}

/// Where compiled shaders and the installed compiler are kept.
pub fn cache_folder() -> PathBuf {
    if let Some(folder) = env::var_os("WAVEDBG_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        return std::path::absolute(&folder).unwrap_or_else(|_| folder.into());
    }
    let base = etcetera::choose_base_strategy().map(|folders| folders.cache_dir());
    base.unwrap_or_else(|_| env::temp_dir()).join("wavedbg")
}

/// The cached product of this unit, compiler and purpose, or else the one that `make` gives.
pub fn remember(
    unit: &Unit,
    compiler: &Compiler,
    purpose: Purpose,
    make: impl FnOnce() -> Result<Product>,
) -> Result<Product> {
    // A raw flag can lead a compiler to any file, and only slangc's compiler tells which it read.
    let adds_folder = |flag: &String| flag.starts_with("-I") || flag.starts_with("/I");
    let lists_inputs = compiler.tool == Tool::Slangc && purpose != Purpose::Preprocess;
    if !lists_inputs && unit.flags.iter().any(adds_folder) {
        return make();
    }
    let unit_key = Unit { shown: String::new(), ..unit.clone() };
    let key = format!("{LAYOUT} {purpose:?} {} {unit_key:?}", compiler.identity());
    let path = cache_folder().join("builds").join(&hash(key.as_bytes())[..32]);
    if let Some(product) = load(&path) {
        return Ok(product);
    }
    let started = std::time::SystemTime::now();
    let mut product = make()?;
    let saved_meanwhile = |path: &PathBuf| {
        let modified = fs::metadata(path).and_then(|facts| facts.modified());
        modified.is_ok_and(|time| time >= started && time.elapsed().is_ok())
    };
    // A failure does not tell which files it depends on, and a full disk leaves an empty output.
    let is_sound = product.succeeded && !product.output.is_empty();
    if !is_sound || product.inputs.iter().chain([&unit.path]).any(saved_meanwhile) {
        return Ok(product);
    }
    let output = std::mem::take(&mut product.output);
    let files = candidates(unit, &product.inputs).map(|path| (path.clone(), hash_file(&path)));
    let header = Header { files: files.collect(), output_hash: hash(&output), product };
    let _ = store(&path, &header, &output);
    Ok(Product { output, ..header.product })
}

/// The inputs, and each other place on the search path where a file would be found in their stead.
fn candidates(unit: &Unit, inputs: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let mut folders = vec![unit.folder()];
    folders.extend(unit.include_folders.iter().map(PathBuf::as_path));
    let mut found = inputs.to_vec();
    for input in inputs {
        for name in folders.iter().filter_map(|folder| input.strip_prefix(folder).ok()) {
            found.extend(folders.iter().map(|folder| folder.join(name)));
        }
    }
    found.into_iter()
}

fn load(path: &Path) -> Option<Product> {
    let bytes = fs::read(path).ok()?;
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    let header: Header = serde_json::from_slice(&bytes[..end]).ok()?;
    let output = bytes[end + 1..].to_vec();
    let fresh = header.files.iter().all(|(path, known)| hash_file(path) == *known);
    (fresh && hash(&output) == header.output_hash).then_some(Product { output, ..header.product })
}

fn store(path: &Path, header: &Header, output: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    wavedbg_files::replace(path, &[&serde_json::to_vec(header)?, &b"\n"[..], output].concat())
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

fn hash_file(path: &Path) -> Option<String> {
    fs::read(path).ok().map(|bytes| hash(&bytes))
}
