//! Runs a compiler as a child process, never through a shell, and never without end.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::cache::Product;
use super::stage::Stage;
use super::{Compiler, Unit};
use crate::error::{FrontendError, Result};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The name in the stage of the file that the compiler is to write.
pub const OUTPUT: &str = "out.spv";
/// The name in the stage of what the compiler printed to standard output.
pub const PRINTED: &str = "stdout";

/// A command line.
#[derive(Default)]
pub struct Arguments(Vec<OsString>);

impl Arguments {
    pub fn add(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.0.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Adds `flag` and a value as two words, for each value.
    pub fn each(
        &mut self,
        flag: &str,
        values: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> &mut Self {
        self.0.extend(values.into_iter().flat_map(|value| [flag.into(), value.as_ref().into()]));
        self
    }

    /// Adds `flag` and a value as one word, for each value.
    pub fn joined(
        &mut self,
        flag: &str,
        values: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> &mut Self {
        self.add(
            values.into_iter().map(|value| [flag.as_ref(), value.as_ref()].join(OsStr::new(""))),
        )
    }

    /// Runs the compiler. Its refusal is a product; its crash is an error.
    pub fn run(&self, unit: &Unit, compiler: &Compiler, stage: &Stage) -> Result<Product> {
        let (printed, errors) = (stage.scratch(PRINTED), stage.scratch("stderr"));
        let wait = || {
            let mut child = Command::new(&compiler.path)
                .args(&self.0)
                .stdin(Stdio::null())
                .stdout(File::create(&printed)?)
                .stderr(File::create(&errors)?)
                .spawn()?;
            let started = Instant::now();
            while started.elapsed() < TIME_LIMIT {
                if let Some(status) = child.try_wait()? {
                    return Ok(Some(status));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            child.kill()?;
            child.wait().map(|_| None)
        };
        let status = wait().map_err(FrontendError::file("run", &compiler.path))?;
        let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let fault = |how| FrontendError::CompilerFault {
            tool: compiler.tool.name(),
            file: unit.shown.clone(),
            how,
            messages: format!("\n{}", unit.messages(&text(&errors), &stage.root()))
                .trim_end()
                .to_owned(),
        };
        match status {
            None => Err(fault(format!("did not end within {} s", TIME_LIMIT.as_secs()))),
            Some(status) if is_interruption(status) => {
                Err(FrontendError::Interrupted { tool: compiler.tool.name() })
            }
            Some(status) if status.code().is_none_or(|code| (129..160).contains(&code)) => {
                Err(fault(format!("crashed ({status})")))
            }
            Some(status) => Ok(Product {
                succeeded: status.success(),
                output: fs::read(stage.scratch(OUTPUT)).unwrap_or_default(),
                messages: match compiler.tool {
                    super::Tool::Glslang => text(&printed) + &text(&errors),
                    super::Tool::Slangc | super::Tool::Dxc | super::Tool::SpirvAs => text(&errors),
                },
                stage_root: stage.root(),
                ..Product::default()
            }),
        }
    }
}

/// Whether SIGHUP, SIGINT or SIGTERM ended a program, or the shell script around it. Ctrl-C reaches
/// a compiler as it reaches us.
fn is_interruption(status: ExitStatus) -> bool {
    let signal = status.code().map(|code| code.wrapping_sub(128));
    #[cfg(unix)]
    let signal = signal.or(std::os::unix::process::ExitStatusExt::signal(&status));
    matches!(signal, Some(1 | 2 | 15))
}
