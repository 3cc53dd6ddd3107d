//! The options of the commands that run a shader, which are also the keys of a job file.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ValueEnum, ValueHint};
use trace_format::{
    Fill, Group, Helpers, Order, Record, Rejoin, RunOptions, Schedule, ShaderStage, SwitchGrouping,
    WAVE_SIZES,
};
use wavedbg_frontend::{Assignment, Builds, Format, Given, Options, Tolerance};

use super::device::DeviceSettings;
use super::draws::DrawSettings;
use crate::Allow;

/// All the options of any such command.
#[derive(Clone, Default, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub shader: ShaderSettings,
    #[command(flatten)]
    pub keep: KeepSettings,
    #[arg(long, value_delimiter = ',', value_parser = wave_size)]
    pub wave_sizes: Vec<u32>,
}

/// How a shader is compiled, what it is given, and how it runs.
#[derive(Clone, Default, clap::Args)]
pub struct ShaderSettings {
    /// The language, if the ending does not tell: slang, hlsl, glsl, wgsl, spv, test or amber
    #[arg(long, help_heading = "Compiling")]
    lang: Option<Format>,
    /// The entry point [default: the only one of its stage]
    #[arg(long, value_name = "NAME", help_heading = "Compiling")]
    entry: Option<String>,
    /// The stage, if neither the ending nor the shader tells
    #[arg(long, value_parser = one_of(STAGES), help_heading = "Compiling")]
    stage: Option<ShaderStage>,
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
    /// Compile without debug information, with it, or both ways and compare [default: both]
    #[arg(long, value_enum, help_heading = "Compiling")]
    build: Option<Build>,
    /// Never install a compiler
    #[arg(long, help_heading = "Compiling")]
    offline: bool,

    /// Workgroups to dispatch [default: the file's, else 1]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = |text: &str| triple(text, 1), help_heading = "Inputs")]
    groups: Option<[u32; 3]>,
    /// Fill a buffer with 1,2,3 or zeros:N, fill:N:V, iota:N, random:N, random:N:SEED, @FILE
    #[arg(long, value_name = "NAME=SPEC", help_heading = "Inputs")]
    buffer: Vec<Assignment>,
    /// Fill an image from @FILE (.png, .exr or .npy), or as WxH[xD][:FORMAT][:mips=N][:zeros|iota|random|fill:V]
    #[arg(long, value_name = "NAME=SPEC", help_heading = "Inputs")]
    image: Vec<Assignment>,
    /// Set a sampler's filters, address modes and comparison [default: linear,clamp]
    #[arg(long, value_name = "NAME=WORDS", help_heading = "Inputs")]
    sampler: Vec<Assignment>,
    /// Set a uniform, a push constant, an override or a specialization constant (also id:N)
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Inputs")]
    pub(super) set: Vec<Assignment>,
    /// Take inputs and expectations from a pipeline file
    #[arg(long, value_name = "F.yaml", help_heading = "Inputs")]
    pipeline: Option<PathBuf>,
    /// Take the workgroups, constants and resources from a dispatch of a trace, and expect its outputs
    #[arg(long, value_name = "T.wavetrace", conflicts_with = "pipeline", help_heading = "Inputs")]
    pub(super) inputs: Option<PathBuf>,
    /// The first values of a buffer or an image after the run, written as for --buffer or --image
    #[arg(long, value_name = "NAME=SPEC", help_heading = "Inputs")]
    expect: Vec<Assignment>,
    /// The relative and absolute error that --expect allows [default for float: 1e-5, and 1e-5 of the buffer's usual magnitude]
    #[arg(long, value_name = "REL[,ABS]", help_heading = "Inputs")]
    tolerance: Option<Tolerance>,

    #[command(flatten)]
    draw: DrawSettings,

    /// Lanes in a wave: 4, 8, 16, 32, 64 or 128 [default: what the file requires, else 32 or the device's]
    #[arg(long, value_name = "N", value_parser = wave_size, help_heading = "Running")]
    pub(super) wave_size: Option<u32>,
    /// How a switch groups its lanes [default: by-target]
    #[arg(long, value_parser = one_of(SWITCHES), help_heading = "Running")]
    switch: Option<SwitchGrouping>,
    /// Where lanes rejoin, unless the shader declares maximal reconvergence [default: maximal]
    #[arg(long, value_parser = one_of(REJOINS), help_heading = "Running")]
    rejoin: Option<Rejoin>,
    /// The order in which lanes, waves and workgroups reach memory [default: rising]
    #[arg(long, value_parser = one_of(ORDERS), help_heading = "Running")]
    order: Option<Order>,
    /// How threads fill the waves, where the shader leaves that open [default: in-order]
    #[arg(long, value_parser = one_of(FILLS), help_heading = "Running")]
    fill: Option<Fill>,
    /// What helper lanes do in wave ops, unless the shader declares maximal reconvergence [default: take-part]
    #[arg(long, value_parser = one_of(HELPERS), help_heading = "Running")]
    helpers: Option<Helpers>,
    /// Stop when one wave has taken this many steps
    #[arg(long, value_name = "N", help_heading = "Running")]
    max_steps: Option<u64>,
    /// CPU threads for one run [default: all]
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub(super) threads: Option<NonZeroUsize>,
    /// Do not look for wave bugs
    #[arg(long, help_heading = "Running")]
    no_checks: bool,
    /// Silence a finding, everywhere or on one line
    #[arg(long, value_name = "CODE[:LINE]", help_heading = "Running")]
    pub(super) allow: Vec<Allow>,

    #[command(flatten)]
    pub(super) device: DeviceSettings,
}

/// What is kept of a run.
#[derive(Clone, Default, clap::Args)]
pub struct KeepSettings {
    /// The workgroups to record; may repeat [default: first]
    #[arg(long, value_name = "first|none|all|X,Y,Z", value_parser = record, help_heading = "Running")]
    record: Vec<Record>,
    /// Write the final values of a buffer or an image to a .npy, .csv, .tsv, .txt, .png or .exr file, or its bytes to any other
    #[arg(long, value_name = "NAME=FILE", help_heading = "Inputs")]
    save: Vec<Assignment>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Build {
    Both,
    Plain,
    Debug,
}

/// The words for each choice of a schedule.
pub(super) type Choices<T> = &'static [(&'static str, T)];

const SWITCHES: Choices<SwitchGrouping> =
    &[("by-target", SwitchGrouping::ByTarget), ("by-value", SwitchGrouping::ByValue)];
const REJOINS: Choices<Rejoin> = &[
    ("maximal", Rejoin::Maximal),
    ("whole-wave", Rejoin::WholeWaveOnly),
    ("whole-workgroup", Rejoin::WholeWorkgroupOnly),
    ("exits-behind-loop", Rejoin::ExitsBehindLoop),
];
const ORDERS: Choices<Order> = &[("rising", Order::Rising), ("falling", Order::Falling)];
const FILLS: Choices<Fill> = &[
    ("in-order", Fill::InOrder),
    ("tiles", Fill::Tiles),
    ("half-empty", Fill::HalfEmpty),
    ("mixed", Fill::Mixed),
    ("split", Fill::Split),
];
const HELPERS: Choices<Helpers> =
    &[("take-part", Helpers::TakePart), ("left-out", Helpers::LeftOut)];
const STAGES: Choices<ShaderStage> = &[
    ("compute", ShaderStage::Compute),
    ("vertex", ShaderStage::Vertex),
    ("fragment", ShaderStage::Fragment),
];

pub(super) fn one_of<T: Copy + Send + Sync>(
    choices: Choices<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(word, _)| word)).map(|given| {
        choices.iter().find(|(word, _)| *word == given).expect("clap has checked the word").1
    })
}

/// The options that choose a schedule, each with its value.
pub fn schedule_words(schedule: Schedule) -> [(&'static str, &'static str); 5] {
    fn word<T: PartialEq>(choices: Choices<T>, value: T) -> &'static str {
        choices.iter().find(|(_, choice)| *choice == value).expect("each choice has a word").0
    }
    [
        ("--switch", word(SWITCHES, schedule.switch)),
        ("--rejoin", word(REJOINS, schedule.rejoin)),
        ("--order", word(ORDERS, schedule.order)),
        ("--fill", word(FILLS, schedule.fill)),
        ("--helpers", word(HELPERS, schedule.helpers)),
    ]
}

/// The older items that no newer one of the same name replaces, and then the newer ones.
fn by_name<T>(mut older: Vec<T>, newer: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<T> {
    let names: std::collections::BTreeSet<&str> = newer.iter().map(&name).collect();
    older.retain(|old| !names.contains(name(old)));
    older.into_iter().chain(newer).collect()
}

fn assigned(older: Vec<Assignment>, newer: Vec<Assignment>) -> Vec<Assignment> {
    by_name(older, newer, |given| &given.name)
}

impl Settings {
    /// These, except where `newer` says otherwise. Lists add up, name by name.
    pub(super) fn under(self, newer: &Self) -> Self {
        let Self { shader, keep, wave_sizes } = newer.clone();
        Self {
            shader: self.shader.under(shader),
            keep: KeepSettings {
                record: if keep.record.is_empty() { self.keep.record } else { keep.record },
                save: assigned(self.keep.save, keep.save),
            },
            wave_sizes: if wave_sizes.is_empty() { self.wave_sizes } else { wave_sizes },
        }
    }

    /// Makes every relative path count from a folder.
    pub(super) fn count_paths_from(&mut self, folder: &Path) {
        let (shader, joined) =
            (&mut self.shader, |path: &str| folder.join(path).display().to_string());
        shader
            .include
            .iter_mut()
            .chain(&mut shader.pipeline)
            .chain(&mut shader.inputs)
            .for_each(|path| *path = folder.join(&*path));
        let given = shader.buffer.iter_mut().chain(&mut shader.image).chain(&mut shader.expect);
        for value in given.map(|it| &mut it.value).chain(shader.draw.count_paths_from(folder)) {
            if let Some((shape, path)) = value.split_once('@') {
                *value = format!("{shape}@{}", joined(path));
            }
        }
        self.keep.save.iter_mut().for_each(|save| save.value = joined(&save.value));
    }

    pub(super) fn given(&self) -> Given {
        let shader = &self.shader;
        Given {
            groups: shader.groups,
            buffers: (shader.buffer.iter().cloned())
                .chain(shader.image.iter().map(|it| Assignment { is_image: true, ..it.clone() }))
                .chain(shader.draw.buffers())
                .collect(),
            samplers: shader.sampler.clone(),
            uniforms: shader.set.clone(),
            binds: Vec::new(),
            expectations: shader.expect.clone(),
            tolerance: shader.tolerance.unwrap_or_default(),
            saves: self.keep.save.clone(),
        }
    }

    pub(super) fn run_options(&self) -> RunOptions {
        let union = |a, b| match (a, b) {
            (Record::Groups(a), Record::Groups(b)) => {
                let mut groups = [a, b].concat();
                groups.sort_unstable();
                groups.dedup();
                Record::Groups(groups)
            }
            (Record::All, _) | (_, Record::All) => Record::All,
        };
        let (shader, usual) = (&self.shader, RunOptions::default());
        RunOptions {
            schedule: shader.schedule(),
            checks: !shader.no_checks,
            max_steps: shader.max_steps,
            record: self.keep.record.iter().cloned().reduce(union).unwrap_or(usual.record),
            ..usual
        }
    }
}

impl ShaderSettings {
    fn under(self, newer: Self) -> Self {
        Self {
            lang: newer.lang.or(self.lang),
            entry: newer.entry.or(self.entry),
            stage: newer.stage.or(self.stage),
            draw: self.draw.under(newer.draw),
            helpers: newer.helpers.or(self.helpers),
            define: by_name(self.define, newer.define, |it| it.split('=').next().unwrap_or(it)),
            include: [newer.include, self.include].concat(),
            flag: [self.flag, newer.flag].concat(),
            compiler: newer.compiler.or(self.compiler),
            build: newer.build.or(self.build),
            offline: newer.offline || self.offline,
            groups: newer.groups.or(self.groups),
            buffer: assigned(self.buffer, newer.buffer),
            image: assigned(self.image, newer.image),
            sampler: assigned(self.sampler, newer.sampler),
            set: assigned(self.set, newer.set),
            pipeline: newer.pipeline.or(self.pipeline),
            inputs: newer.inputs.or(self.inputs),
            expect: assigned(self.expect, newer.expect),
            tolerance: newer.tolerance.or(self.tolerance),
            wave_size: newer.wave_size.or(self.wave_size),
            switch: newer.switch.or(self.switch),
            rejoin: newer.rejoin.or(self.rejoin),
            order: newer.order.or(self.order),
            fill: newer.fill.or(self.fill),
            max_steps: newer.max_steps.or(self.max_steps),
            threads: newer.threads.or(self.threads),
            no_checks: newer.no_checks || self.no_checks,
            allow: [self.allow, newer.allow].concat(),
            device: self.device.under(newer.device),
        }
    }

    pub(super) fn options(&self) -> Options {
        Options {
            format: self.lang,
            entry: self.entry.clone(),
            stage: self.stage,
            draw: self.draw.options(),
            defines: self.define.clone(),
            include_folders: self.include.clone(),
            flags: self.flag.clone(),
            compiler: self.compiler.clone(),
            pipeline: self.pipeline.clone(),
            offline: self.offline,
            announce: None,
        }
    }

    pub(super) fn builds(&self) -> Builds {
        match self.build {
            Some(Build::Both) | None => Builds::Both,
            Some(Build::Plain) => Builds::Plain,
            Some(Build::Debug) => Builds::Debug,
        }
    }

    pub(super) fn schedule(&self) -> Schedule {
        Schedule {
            switch: self.switch.unwrap_or_default(),
            rejoin: self.rejoin.unwrap_or_default(),
            order: self.order.unwrap_or_default(),
            fill: self.fill.unwrap_or_default(),
            helpers: self.helpers.unwrap_or_default(),
        }
    }

    /// Whether they ask for the emulator with its checks on.
    pub fn allow_checks(&self) -> bool {
        !self.no_checks && self.gpu().is_none()
    }

    pub(crate) fn threads(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }

    /// The device that these options choose; none for the emulator.
    pub(crate) fn gpu(&self) -> Option<wavedbg_vulkan::Gpu> {
        self.device.gpu()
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
        "first" => Record::Groups(vec![Group::FIRST]),
        "none" => Record::Groups(Vec::new()),
        "all" => Record::All,
        _ => Record::Groups(vec![Group::Workgroup(
            triple(text, 0).map_err(|_| "write first, none, all or X,Y,Z")?,
        )]),
    })
}
