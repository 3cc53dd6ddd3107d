//! The options that the commands which run a shader have in common.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, ValueEnum, ValueHint};
use trace_format::{Order, Record, Rejoin, RunOptions, Schedule, SwitchGrouping, WAVE_SIZES};
use wavedbg_frontend::{Assignment, Builds, Format, Options};
use wavedbg_runner::{Allow, Request};

use crate::device::DeviceArgs;

/// How a shader is compiled, what it is given, and how it runs.
#[derive(clap::Args)]
pub struct ShaderArgs {
    /// The language, if the ending does not tell: slang, hlsl, glsl, wgsl, spv or test
    #[arg(long, help_heading = "Compiling")]
    lang: Option<Format>,
    /// The entry point [default: the only compute entry]
    #[arg(long, value_name = "NAME", help_heading = "Compiling")]
    entry: Option<String>,
    /// Define a macro; $wave stands for the wave size
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Compiling")]
    define: Vec<String>,
    /// Look for includes and imports here too
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Compiling")]
    include: Vec<PathBuf>,
    /// Pass one word to the compiler
    #[arg(
        short = 'X',
        value_name = "FLAG",
        allow_hyphen_values = true,
        help_heading = "Compiling"
    )]
    flag: Vec<String>,
    /// slangc, dxc, glslang, or the path of one
    #[arg(long, help_heading = "Compiling")]
    compiler: Option<PathBuf>,
    /// Compile without debug information, with it, or both ways and compare
    #[arg(long, value_enum, default_value_t, help_heading = "Compiling")]
    build: Build,
    /// Never install a compiler
    #[arg(long, help_heading = "Compiling")]
    offline: bool,

    /// Workgroups to dispatch [default: the file's, else 1]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = |text: &str| triple(text, 1), help_heading = "Inputs")]
    groups: Option<[u32; 3]>,
    /// Fill a buffer with 1,2,3 or zeros:N, fill:N:V, iota:N, random:N, random:N:SEED, @FILE
    #[arg(long, value_name = "NAME=SPEC", help_heading = "Inputs")]
    buffer: Vec<Assignment>,
    /// Set a uniform, a push constant, an override or a specialization constant (also id:N)
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Inputs")]
    set: Vec<Assignment>,
    /// Take inputs and expectations from a pipeline file
    #[arg(long, value_name = "F.yaml", help_heading = "Inputs")]
    pipeline: Option<PathBuf>,
    /// The first values of a buffer after the run, written as for --buffer
    #[arg(long, value_name = "NAME=SPEC", help_heading = "Inputs")]
    expect: Vec<Assignment>,
    /// The relative error that --expect allows [default: 1e-5 for float]
    #[arg(long, value_name = "ERROR", help_heading = "Inputs")]
    tolerance: Option<f64>,

    /// Lanes in a wave: 4, 8, 16, 32, 64 or 128 [default: what the file requires, else 32 or the device's]
    #[arg(long, value_name = "N", value_parser = wave_size, help_heading = "Running")]
    wave_size: Option<u32>,
    /// How a switch groups its lanes
    #[arg(long, value_parser = one_of(SWITCHES), default_value = SWITCHES[0].0, help_heading = "Running")]
    switch: SwitchGrouping,
    /// Where lanes rejoin, unless the shader declares maximal reconvergence
    #[arg(long, value_parser = one_of(REJOINS), default_value = REJOINS[0].0, help_heading = "Running")]
    rejoin: Rejoin,
    /// The order in which lanes, waves and workgroups reach memory
    #[arg(long, value_parser = one_of(ORDERS), default_value = ORDERS[0].0, help_heading = "Running")]
    order: Order,
    /// Stop when one wave has taken this many steps
    #[arg(long, value_name = "N", help_heading = "Running")]
    max_steps: Option<u64>,
    /// CPU threads for one run [default: all]
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub threads: Option<NonZeroUsize>,
    /// Do not look for wave bugs
    #[arg(long, help_heading = "Running")]
    no_checks: bool,
    /// Silence a finding, everywhere or on one line
    #[arg(long, value_name = "CODE[:LINE]", help_heading = "Running")]
    allow: Vec<Allow>,

    #[command(flatten)]
    device: DeviceArgs,
}

/// What is kept of a run.
#[derive(clap::Args)]
pub struct KeepArgs {
    /// The workgroups to record; may repeat [default: first]
    #[arg(long, value_name = "first|none|all|X,Y,Z", value_parser = record, help_heading = "Running")]
    record: Vec<Record>,
    /// Write a buffer's final bytes to a file
    #[arg(long, value_name = "NAME=FILE", help_heading = "Inputs")]
    save: Vec<Assignment>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Build {
    #[default]
    Both,
    Plain,
    Debug,
}

/// The words for each choice of a schedule, the default first.
type Choices<T> = &'static [(&'static str, T)];

const SWITCHES: Choices<SwitchGrouping> =
    &[("by-target", SwitchGrouping::ByTarget), ("by-value", SwitchGrouping::ByValue)];
const REJOINS: Choices<Rejoin> = &[
    ("maximal", Rejoin::Maximal),
    ("whole-wave", Rejoin::WholeWaveOnly),
    ("exits-behind-loop", Rejoin::ExitsBehindLoop),
];
const ORDERS: Choices<Order> = &[("rising", Order::Rising), ("falling", Order::Falling)];

fn one_of<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(word, _)| word)).map(|given| {
        choices.iter().find(|(word, _)| *word == given).expect("clap has checked the word").1
    })
}

/// The options that choose a schedule, each with its value.
pub fn schedule_words(schedule: Schedule) -> [(&'static str, &'static str); 3] {
    fn word<T: PartialEq>(choices: Choices<T>, value: T) -> &'static str {
        choices.iter().find(|(_, choice)| *choice == value).expect("each choice has a word").0
    }
    [
        ("--switch", word(SWITCHES, schedule.switch)),
        ("--rejoin", word(REJOINS, schedule.rejoin)),
        ("--order", word(ORDERS, schedule.order)),
    ]
}

impl ShaderArgs {
    pub fn request(&self, path: &Path) -> Request {
        let options = Options {
            format: self.lang,
            entry: self.entry.clone(),
            defines: self.define.clone(),
            include_folders: self.include.clone(),
            flags: self.flag.clone(),
            compiler: self.compiler.clone(),
            groups: self.groups,
            buffers: self.buffer.clone(),
            uniforms: self.set.clone(),
            expectations: self.expect.clone(),
            tolerance: self.tolerance,
            saves: Vec::new(),
            pipeline: self.pipeline.clone(),
            offline: self.offline,
            announce: Some(|text| eprintln!("no slangc was found: {text}")),
        };
        Request {
            path: path.to_owned(),
            options,
            builds: match self.build {
                Build::Both => Builds::Both,
                Build::Plain => Builds::Plain,
                Build::Debug => Builds::Debug,
            },
            wave_size: self.wave_size,
            blames: false,
            run: RunOptions {
                schedule: Schedule { switch: self.switch, rejoin: self.rejoin, order: self.order },
                checks: !self.no_checks,
                max_steps: self.max_steps,
                ..RunOptions::default()
            },
            allow: self.allow.clone(),
            device: self.device.gpu(),
            threads: self.threads.map_or_else(cores, NonZeroUsize::get),
        }
    }

    /// Those of these options that the user gave, as words of a command line.
    pub fn words(matches: &ArgMatches) -> Vec<String> {
        let definition = <Self as clap::Args>::augment_args(clap::Command::new(""));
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
                words.extend(
                    arg.get_action().takes_values().then(|| value.to_string_lossy().into()),
                );
            }
        }
        words
    }
}

impl KeepArgs {
    pub fn apply(&self, request: &mut Request) {
        request.options.saves = self.save.clone();
        let union = |a, b| match (a, b) {
            (Record::Groups(a), Record::Groups(b)) => {
                let mut groups = [a, b].concat();
                groups.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
                groups.dedup();
                Record::Groups(groups)
            }
            (Record::All, _) | (_, Record::All) => Record::All,
        };
        if let Some(record) = self.record.iter().cloned().reduce(union) {
            request.run.record = record;
        }
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub fn wave_size(text: &str) -> Result<u32, &'static str> {
    let size = text.parse().ok().filter(|size| WAVE_SIZES.contains(size));
    size.ok_or("a wave has 4, 8, 16, 32, 64 or 128 lanes")
}

/// `X`, `X,Y` or `X,Y,Z`, with `missing` for the axes that are left out.
fn triple(text: &str, missing: u32) -> Result<[u32; 3], &'static str> {
    let axes: Option<Vec<u32>> = text.split(',').map(|axis| axis.trim().parse().ok()).collect();
    let axes =
        axes.filter(|axes| axes.len() <= 3).ok_or("write one to three numbers, such as 4,2,1")?;
    Ok(std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(missing)))
}

fn record(text: &str) -> Result<Record, &'static str> {
    Ok(match text {
        "first" => Record::Groups(vec![[0; 3]]),
        "none" => Record::Groups(Vec::new()),
        "all" => Record::All,
        _ => Record::Groups(vec![triple(text, 0).map_err(|_| "write first, none, all or X,Y,Z")?]),
    })
}
