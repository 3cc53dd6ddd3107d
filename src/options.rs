//! The options of a command that runs a shader, as a request and as the words that gave them.

use std::path::Path;

use clap::ArgMatches;
use wavedbg_runner::{Request, RunError, Settings, ShaderSettings};

/// The help of each such command's operand.
pub const FILE: &str =
    "A .slang, .hlsl, .test, .comp, .wgsl or .spv file, a .toml job file, or a trace";

/// Reads the file, if it is a job file or a trace.
pub fn request(
    path: &Path,
    settings: &Settings,
    dispatch: Option<u32>,
) -> Result<Request, RunError> {
    Request::new(path, settings, dispatch, announce)
}

pub fn announce(text: &str) {
    eprintln!("no slangc was found: {text}");
}

/// Those of the shader's options that the user gave, as words of a command line.
pub fn words(matches: &ArgMatches) -> Vec<String> {
    let definition = <ShaderSettings as clap::Args>::augment_args(clap::Command::new(""));
    let mut words = Vec::new();
    for arg in definition.get_arguments() {
        let id = arg.get_id().as_str();
        if matches.value_source(id) != Some(clap::parser::ValueSource::CommandLine) {
            continue;
        }
        let short = || format!("-{}", arg.get_short().unwrap_or_default());
        let flag = arg.get_long().map_or_else(short, |long| format!("--{long}"));
        for value in matches.get_raw(id).into_iter().flatten() {
            words.push(flag.clone());
            words.extend(arg.get_action().takes_values().then(|| value.to_string_lossy().into()));
        }
    }
    words
}
