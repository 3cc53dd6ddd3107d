//! What the end-to-end tests share: a scratch folder to run in, and skips for missing tools.

use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;
use wavedbg_frontend::Tool;
use wavedbg_vulkan::{DeviceInfo, Gpu, Settings};

/// An optional tool that a test needs.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Slangc,
    Glslang,
    SpirvVal,
    /// Any device.
    Vulkan,
    /// For what no real GPU should be put through.
    Lavapipe,
    /// A driver for Vulkan 1.4. Older ones lack many features, such as matrices and compute derivatives.
    Recent,
    /// A Python that can import wgpu, which `WAVEDBG_WGPU_PYTHON` names.
    Wgpu,
}

impl Need {
    fn is_met(self) -> bool {
        let is_found = |tool: Tool| matches!(tool.find(), Ok(Some(_)));
        match self {
            Self::Slangc => is_found(Tool::Slangc),
            Self::Glslang => is_found(Tool::Glslang),
            Self::SpirvVal => which::which("spirv-val").is_ok(),
            Self::Wgpu => env::var_os("WAVEDBG_WGPU_PYTHON").is_some(),
            Self::Vulkan => device().is_some(),
            Self::Recent => {
                device().is_some_and(|it| it.version >= ash::vk::make_api_version(0, 1, 4, 0))
            }
            Self::Lavapipe => device().is_some_and(|device| device.name.starts_with("llvmpipe")),
        }
    }
}

/// The device that `--backend vulkan` uses, if there is one.
pub fn device() -> Option<&'static DeviceInfo> {
    static DEVICE: LazyLock<Option<DeviceInfo>> =
        LazyLock::new(|| gpu().device(&Default::default()).ok().cloned());
    DEVICE.as_ref()
}

/// The way to that device, with no room to record.
pub fn gpu() -> Gpu {
    Gpu::new(Settings {
        program: env!("CARGO_BIN_EXE_wavedbg").into(),
        device: None,
        time_limit: Duration::from_secs(20),
        repeat: NonZeroU32::MIN,
        log_bytes: 0,
    })
}

/// Lists a module's tests, each with what it needs: `trials![a, b: Slangc + Glslang]`.
macro_rules! trials {
    ($($test:ident $(: $first:ident $(+ $more:ident)*)?),* $(,)?) => {
        vec![$($crate::support::trial(
            concat!(module_path!(), "::", stringify!($test)),
            &[$($crate::support::Need::$first $(, $crate::support::Need::$more)*)?],
            $test,
        )),*]
    };
}
pub(crate) use trials;

/// A test that shows as ignored where a tool is missing, and fails there under WAVEDBG_NO_SKIPS.
pub fn trial(name: &str, needs: &[Need], test: impl FnOnce() + Send + 'static) -> Trial {
    let missing = needs.iter().copied().find(|need| !need.is_met());
    let run = move || match missing {
        Some(need) => Err(format!("{need:?} is not installed").into()),
        None => {
            test();
            Ok(())
        }
    };
    let may_skip = env::var_os("WAVEDBG_NO_SKIPS").is_none();
    Trial::test(name.trim_start_matches("end_to_end::"), run)
        .with_ignored_flag(missing.is_some() && may_skip)
}

/// The absolute path of a file of the project.
pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// SplitMix64, from a seed.
#[derive(Default)]
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % u64::from(limit)) as u32
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// An empty folder, in which `wavedbg` runs.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("wavedbg test ")
                .tempdir()
                .expect("a scratch folder can be made"),
        )
    }

    /// A folder that holds one file.
    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write(name, contents);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).expect("a folder can be made");
        fs::write(path, contents).expect("a scratch file can be written");
    }

    /// Copies files of the project here, under their own names.
    pub fn copy(&self, paths: &[&str]) {
        for path in paths {
            let name = path.rsplit('/').next().unwrap_or(path);
            self.write(name, fs::read(project(path)).expect("the project has the file"));
        }
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `wavedbg` with these arguments, ready to start here.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavedbg"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    /// Runs `wavedbg` with the words of `line`. Single quotes keep words together.
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(words(line)))
    }

    /// As [`Self::run`], under a limit such as `-v 4194304`, which the shell's `ulimit` sets.
    pub fn run_limited(&self, limit: &str, line: &str) -> Ran {
        let script = format!("ulimit {limit} && exec \"$0\" \"$@\"");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_wavedbg")]).args(words(line));
        Ran::of(shell.current_dir(self.0.path()))
    }

    /// As [`Self::run`], with these variables set.
    pub fn run_with(&self, environment: &[(&str, impl AsRef<OsStr>)], line: &str) -> Ran {
        let variables = environment.iter().map(|(name, value)| (name, value));
        Ran::of(self.command(words(line)).envs(variables))
    }
}

/// The words of a command line, of which those in single quotes may hold blanks.
pub fn words(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(
            |(index, part)| {
                if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            },
        )
        .collect()
}

/// What a command left.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program starts");
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the text is in one of the two outputs.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "`{text}` is not in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }

    /// One value for each line of the output.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).expect("each line is JSON"))
            .collect()
    }
}
