//! Installs a pinned slangc into the cache, from the Python wheel that Slang's makers publish.
//!
//! The wheel's hash is checked before it is opened, and the folder appears whole or not at all.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::{Tool, cache_folder};
use crate::error::{FrontendError, Result};

/// The version of slangc that is installed.
pub const PINNED_SLANGC: &str = "2026.14.1";
const WHEEL: &str = "slangtorch==1.3.22";
const WHEEL_SHA256: &str = match cfg!(windows) {
    true => "377891b2ed697b3a2bc4af53c7f2ae5b580a80251f6f672b461481137f47dff5",
    false => "7755f2f53509ebbd65839dcd8a104e7105aeaf3e3600aea9385c2bec9beb2eaa",
};
/// Windows has no `python3`, but for a stub that opens its store.
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

fn folder() -> PathBuf {
    cache_folder().join(format!("slangc-{PINNED_SLANGC}"))
}

/// Where the pinned slangc is, once it is installed.
pub fn installed_slangc() -> PathBuf {
    folder().join(format!("slangc{}", std::env::consts::EXE_SUFFIX))
}

/// Installs the pinned slangc unless it is there, and gives its path.
pub fn install_slangc(announce: Option<fn(&str)>) -> Result<PathBuf> {
    // Parallel tests wait for one download, and share its failure.
    static FAILURE: Mutex<Option<String>> = Mutex::new(None);
    let mut failure = FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
    if failure.is_none() && !installed_slangc().is_file() {
        if let Some(announce) = announce {
            let folder = folder();
            announce(&format!("installing slangc {PINNED_SLANGC} (15 MB) in {}", folder.display()));
        }
        *failure = install().err().map(|error| error.to_string());
    }
    match &*failure {
        None => Ok(installed_slangc()),
        Some(why) => Err(FrontendError::NoCompiler {
            tool: Tool::Slangc.name(),
            advice: format!(
                "installing it failed, since {why}. Install Slang or the Vulkan SDK, \
                 and put slangc on PATH or its path in {}",
                Tool::Slangc.variable()
            ),
        }),
    }
}

fn install() -> std::result::Result<(), Box<dyn Error>> {
    if !cfg!(all(any(target_os = "linux", windows), target_arch = "x86_64")) {
        return Err("the pinned build is for Linux and Windows on x86-64".into());
    }
    let cache = cache_folder();
    let work = fs::create_dir_all(&cache)
        .and_then(|()| wavedbg_files::TemporaryFolder::new_in(&cache))
        .map_err(|error| format!("{} cannot be written ({error})", cache.display()))?;
    let wheel = download(work.path())?;
    if format!("{:x}", Sha256::digest(&wheel)) != WHEEL_SHA256 {
        return Err(format!("the download of {WHEEL} does not have the pinned SHA-256").into());
    }
    let unpacked = work.path().join("bin");
    unpack(wheel, &unpacked)?;
    if !installed_slangc().is_file() {
        // What an earlier install left without its program is of no use.
        let _ = fs::rename(folder(), work.path().join("old"));
    }
    match fs::rename(&unpacked, folder()) {
        Err(error) if !installed_slangc().is_file() => Err(error.into()),
        _ => Ok(()),
    }
}

fn download(folder: &Path) -> std::result::Result<Vec<u8>, Box<dyn Error>> {
    let output = Command::new(PYTHON)
        .args(["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", WHEEL])
        .args(["--dest", "."])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("{PYTHON} cannot be started ({error})"))?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        let last = messages.lines().rfind(|line| !line.is_empty()).unwrap_or_default();
        return Err(format!("pip could not download {WHEEL} ({last})").into());
    }
    let wheel = fs::read_dir(folder)?.next().ok_or("pip downloaded nothing")??;
    Ok(fs::read(wheel.path())?)
}

fn unpack(wheel: Vec<u8>, folder: &Path) -> std::result::Result<(), Box<dyn Error>> {
    fs::create_dir(folder)?;
    let mut archive = zip::ZipArchive::new(io::Cursor::new(wheel))?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let name = member.name().strip_prefix("slangtorch/bin/").unwrap_or_default();
        if name.is_empty() || name.contains('/') {
            continue;
        }
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
        let mut file = options.write(true).create_new(true).open(folder.join(name))?;
        io::copy(&mut member, &mut file)?;
    }
    Ok(())
}
