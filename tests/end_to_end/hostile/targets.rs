//! What is done with bytes from a stranger, and some good inputs to start from. None of it may
//! panic or hang. The seeded tests and the fuzzer share this file.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::layout::Rect;
use trace_format::{Dispatch, RunOptions, Trace, TraceFile, TraceWriter};
use wavedbg_debugger::{Command, Comparison, Debugger, NoHost};
use wavedbg_emulator::Control;
use wavedbg_frontend::{Builds, Given, Job, Options};
use wavedbg_progress::Progress;
use wavedbg_runner::{Request, Settings, Traces};
use wavedbg_spirv::{EntryPoint, Module, Plan};
use wavedbg_testfiles::TestFile;
use wavedbg_tui::{App, Look};

/// A reader of untrusted input.
pub struct Target {
    pub name: &'static str,
    pub feed: fn(&[u8]),
    /// Good inputs, from the project's folder.
    pub seeds: fn(&Path) -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "trace", feed: trace, seeds: trace_seeds },
    Target { name: "module", feed: module, seeds: module_seeds },
    Target { name: "directives", feed: directives, seeds: directive_seeds },
    Target { name: "job", feed: job, seeds: |_| vec![JOB.into()] },
    Target { name: "commands", feed: commands, seeds: |_| command_seeds() },
];

const FILE_HEADER: usize = 12;
const CHUNK_HEADER: usize = 29;

const SESSION: &str = "\
info trace\ninfo findings\nuntil wave-op\ninfo op\norigin\norigin\ninfo locals\nwhy 1\nnext 3
break 20 if $lane == 2\nwatch value\ncontinue\ninfo stack\ninfo timeline\nwave 1\ninfo waves
until split\nstep\ninfo lanes\ninfo source\nreverse-until join\nfinding 1\ngoto end\ninfo memory
print/x value + 1\norigin sums[40]\nreverse-continue\ninfo dispatches\ndispatch 1\norigin sums[3]";

/// The file as it is, and with its checksums mended, so that the damage gets behind them.
fn trace(bytes: &[u8]) {
    let open = |bytes: Vec<u8>| {
        let file = TraceFile::new(Cursor::new(bytes)).ok()?;
        let opening = file.opening();
        Traces::of(file, opening).ok()
    };
    let whole = open(bytes.to_vec()).filter(|it| it.trace().provenance.damage.is_empty());
    let Some(traces) = whole.or_else(|| open(sealed(bytes))).or_else(|| open(bytes.to_vec()))
    else {
        return;
    };
    let mut app =
        App::new(Debugger::new(traces, Box::new(NoHost)), Look { colour: true, ascii: false });
    let mut screen = Buffer::empty(Rect::new(0, 0, 80, 16));
    for (index, line) in SESSION.lines().enumerate() {
        app.run(line, &Progress::default()).ok();
        if let Some(pane) = char::from_digit(index as u32 / 2, 10).filter(|_| index % 2 == 0) {
            app.handle(&Event::Key(KeyCode::Char(pane).into()));
            app.render(&mut screen);
        }
    }
    let recording = app.debugger().recording();
    let steps = recording.waves().take(1).flat_map(|wave| wave.steps().take(50));
    steps.for_each(|step| drop(step.event_json()));
    Comparison::new(recording, recording);
}

/// The chunks of a file: each one's header, and the bytes that it stores.
fn chunks(file: &[u8]) -> impl Iterator<Item = ([u8; CHUNK_HEADER], &[u8])> {
    let mut rest = file.get(FILE_HEADER..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (header, behind) = rest.split_first_chunk::<CHUNK_HEADER>()?;
        let stored;
        (stored, rest) = behind.split_at(word(header, 17).min(behind.len()));
        Some((*header, stored))
    })
}

fn word(header: &[u8], at: usize) -> usize {
    u32::from_le_bytes(header[at..at + 4].try_into().expect("these are four bytes")) as usize
}

fn append(file: &mut Vec<u8>, mut header: [u8; CHUNK_HEADER], stored: &[u8]) {
    let len = (stored.len() as u32).to_le_bytes();
    header[17..21].copy_from_slice(&len);
    if header[4] == 0 {
        header[21..25].copy_from_slice(&len);
    }
    let checksum = crc32fast::hash(&[&header[..25], stored].concat());
    file.extend(header[..25].iter().chain(&checksum.to_le_bytes()).chain(stored));
}

/// The same file with the lengths and checksums of its chunks mended.
pub fn sealed(file: &[u8]) -> Vec<u8> {
    let mut sealed = file[..FILE_HEADER.min(file.len())].to_vec();
    chunks(file).for_each(|(header, stored)| append(&mut sealed, header, stored));
    sealed
}

/// The same file with nothing compressed, so that damage reaches what the chunks mean.
pub fn unpacked(file: &[u8]) -> Vec<u8> {
    let mut plain = file[..FILE_HEADER].to_vec();
    for (mut header, stored) in chunks(file) {
        let payload = match std::mem::take(&mut header[4]) {
            0 => stored.to_vec(),
            _ => zstd::bulk::decompress(stored, word(&header, 21)).expect("a kept trace is whole"),
        };
        append(&mut plain, header, &payload);
    }
    plain
}

fn files(folder: PathBuf, ending: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(folder).expect("the project has the folder");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("it can be read").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == ending));
    paths.sort();
    paths.iter().map(|path| fs::read(path).expect("it can be read")).collect()
}

fn kept_traces(project: &Path) -> impl Iterator<Item = Trace> {
    let files = files(project.join("tests/traces"), "wavetrace").into_iter();
    files.map(|file| Trace::from_bytes(&file).expect("a kept trace opens"))
}

/// Two waves of each kept trace, without the module, which is another target's. Then a file of two
/// dispatches, and two files of version 1.
fn trace_seeds(project: &Path) -> Vec<Vec<u8>> {
    let small = kept_traces(project).map(|trace| {
        let mut trace = wavedbg_spirv::upgraded(trace);
        trace.dispatch.module = Arc::default();
        trace.dispatch.sources = Default::default();
        trace.execution.groups.iter_mut().for_each(|group| group.waves.truncate(2));
        trace
    });
    let small: Vec<Trace> = small.collect();
    let mut files: Vec<_> =
        small.iter().map(|it| it.to_bytes().expect("it is still valid")).collect();
    let has_sums =
        |trace: &&Trace| trace.dispatch.buffers.values().iter().any(|it| it.name == "sums");
    let first = small.iter().rfind(has_sums).expect("a kept trace has that buffer");
    let (mut second, mut writer) =
        (first.clone(), TraceWriter::new(Vec::new()).expect("a vector takes it"));
    for (id, _) in first.dispatch.buffers.iter() {
        second.dispatch.buffers[id].written_by = Some((0, id));
    }
    [first, &second].into_iter().for_each(|trace| writer.add(trace).expect("it is valid"));
    files.push(writer.finish(0).expect("a vector takes it").0);
    for name in ["noted", "nvidia-return-in-case"] {
        files.push(
            fs::read(project.join(format!("tests/traces/{name}.wavetrace"))).expect("it is kept"),
        );
    }
    files.into_iter().flat_map(|file| [unpacked(&file), file]).collect()
}

/// Gives `then` the bytes as a file with this name.
fn as_shader(name: &str, bytes: &[u8], then: impl FnOnce(&TestFile)) {
    let folder = tempfile::tempdir().expect("a scratch folder can be made");
    let path = folder.path().join(name);
    fs::write(&path, bytes).expect("a scratch file can be written");
    if let Ok(shader) = TestFile::open(&path, &Options { offline: true, ..Options::default() }) {
        then(&shader);
    }
}

/// A module as a trace brings it, and as a `.spv` file does, with a few steps of its run.
fn module(bytes: &[u8]) {
    let Ok(module) = Module::from_bytes(bytes) else { return };
    wavedbg_spirv::disassemble(&module);
    let entry = EntryPoint::all(&module).pop().map(|entry| entry.name).unwrap_or_default();
    let mut dispatch = Dispatch {
        module: Arc::new(module.to_words()),
        entry,
        groups: [1; 3],
        ..Dispatch::default()
    };
    as_shader("a.spv", bytes, |file| {
        let job =
            file.shader().and_then(|it| Job::of_shader(&it, &Given::default(), 8, Builds::Plain));
        let job = job.ok().map(|mut job| job.tasks.remove(0).dispatch);
        let is_small = |own: &Dispatch| own.buffers.values().iter().all(|b| b.size < 1 << 24);
        dispatch = job.filter(is_small).unwrap_or(dispatch.clone());
    });
    if let Ok(plan) = Plan::new(&dispatch) {
        let options = RunOptions { wave_size: 8, max_steps: Some(300), ..RunOptions::default() };
        let control = Control { threads: 1, progress: &Progress::default(), watch: None };
        wavedbg_emulator::run(&dispatch, &plan, &options, control).ok();
    }
}

fn module_seeds(project: &Path) -> Vec<Vec<u8>> {
    let bytes = |trace: Trace| trace.dispatch.module.iter().flat_map(|w| w.to_le_bytes()).collect();
    let mut modules: Vec<Vec<u8>> = kept_traces(project).map(bytes).collect();
    modules.dedup();
    modules
}

/// All that is read from a test file before a compiler runs, in both formats.
fn directives(bytes: &[u8]) {
    let is_sections = bytes.windows(4).any(|four| four == b"#---");
    as_shader(if is_sections { "a.test" } else { "a.slang" }, bytes, |file| {
        file.shader().and_then(|shader| shader.wave_size(None, 32)).ok();
        file.standing(false).ok();
    });
}

const SECTIONS: &str = "\
#--- source.hlsl
RWStructuredBuffer<float> Out : register(u0);
[WaveSize(32)] [numthreads(4,1,1)] void main(uint i : SV_GroupIndex) { Out[i] = i; }
//--- pipeline.yaml
---
Shaders:
  - { Stage: Compute, Entry: main, DispatchSize: [1, 1, 1] }
Buffers:
  - { Name: Out, Format: Float32, Stride: 4, FillSize: 16 }
  - { Name: Want, Format: Float32, Stride: 4, Data: [ 0, 0x1p0, -inf, 3e0 ] }
Results:
  - { Result: Same, Rule: BufferFloatULP, ULPT: 1, Actual: Out, Expected: Want }
DescriptorSets:
  - Resources:
    - { Name: Out, Kind: RWStructuredBuffer, DirectXBinding: { Register: 0, Space: 0 }, VulkanBinding: { Binding: 0 } }
...
#--- end
# REQUIRES: (WaveSize_32 && !Metal) || Vulkan
# XFAIL: Clang && DirectX
# RUN: split-file %s %t
# RUN: %dxc_target -T cs_6_5 -Fo %t.o %t/source.hlsl
# RUN: %offloader %t/pipeline.yaml %t.o | FileCheck %s --check-prefixes=CHECK,MORE
# CHECK: Name: [[NAME:[A-Z].*]]
# CHECK-NEXT: {{0|1}}, [[NAME]]
# MORE-COUNT-2: Out
";

const DIRECTIVES: &str = "\
//TEST(compute, vulkan):COMPARE_COMPUTE_EX(filecheck-buffer=BUF):-vk -compute -DA=1 -Xslang -O0
//DISABLE_TEST:SIMPLE(filecheck=SPV): -target spirv -entry computeMain
//TEST_INPUT: set p = { 1, -2.5h, new Thing{ 0x3 }, [ ubuffer(data=[1 2], stride=4) ] }
//TEST_INPUT: cbuffer(data=[1.0 2 3 4]):name c
//TEST_INPUT: ubuffer(random(float, 8, -1.0, 1.0), count=8, stride=4):out,name=a.b[1]
//TEST_INPUT: type Thing
// BUF-DAG: {{[0-9]+}}
// BUF-NOT: 7
[WaveSize(16, 64, 32)] [shader(\"compute\")] [numthreads(4, 1, 1)] void computeMain() {}
";

fn directive_seeds(project: &Path) -> Vec<Vec<u8>> {
    let mut seeds = vec![SECTIONS.into(), DIRECTIVES.into()];
    seeds.extend(files(project.join("tests/bugs"), "slang").into_iter().step_by(8));
    seeds
}

const JOB: &str = r#"shader = "k.wgsl"
wave-size = 8
set = { step = 1, scale = 2.5 }
allow = ["data-race:7"]
record = [0, 0, 0]
[buffers]
a = [1, 2, 3, 4]
b = "zeros:4"
[[dispatch]]
entry = "add"
groups = 2
bind = { source = "a", sink = "b" }
expect.b = "2,3"
[[dispatch]]
entry = 'add'
set.params.step = 0x2
buffer = { a = "iota:8" }
bind = { source = "b", sink = "a" }
tolerance = [1e-3, 0]
[expect]
a = "fill:2:4"
"#;

const JOB_SHADER: &str = "struct Params { step: u32, scale: f32 }
@group(0) @binding(0) var<storage> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> sink: array<u32>;
@group(0) @binding(2) var<uniform> params: Params;
@compute @workgroup_size(4) fn add(@builtin(local_invocation_index) i: u32) {
    sink[i] = source[i] + params.step;
}";

/// A job file is read, and run if it stays in its folder, needs no compiler or device, and is small.
fn job(bytes: &[u8]) {
    let folder = tempfile::tempdir().expect("a scratch folder can be made");
    let path = folder.path().join("job.toml");
    fs::write(&path, bytes)
        .and_then(|()| fs::write(path.with_file_name("k.wgsl"), JOB_SHADER))
        .expect("files can be written");
    let Ok(mut request) = Request::new(&path, &Settings::default(), None, |_| {}) else { return };
    let text = String::from_utf8_lossy(bytes);
    let has_long_number = text
        .split(|c: char| !c.is_ascii_hexdigit() && c != '_')
        .any(|it| it.len() > 2 && it.contains(char::is_numeric));
    if request.backend.is_emulator()
        && !has_long_number
        && !text.contains(['/', '\\', '\0'])
        && !text.contains("lang")
    {
        (request.threads, request.opening) = (Some(1), Some(0));
        wavedbg_runner::run(&request, &Progress::default()).ok();
    }
}

/// Each line as a command, completed and carried out.
fn commands(bytes: &[u8]) {
    static TRACE: LazyLock<Trace> = LazyLock::new(|| {
        let file = include_bytes!("../../traces/workgroup-scan.wavetrace");
        Trace::from_bytes(file).expect("a kept trace opens")
    });
    let mut debugger = Debugger::new(TRACE.clone(), Box::new(NoHost));
    for line in String::from_utf8_lossy(bytes).lines().take(40) {
        debugger.complete(line);
        // It would write to any path.
        let harmless = Command::parse(line).ok().filter(|c| !matches!(c, Command::Save(_)));
        if let Some(command) = harmless {
            debugger.execute(&command, &Progress::default()).ok();
        }
    }
}

fn command_seeds() -> Vec<Vec<u8>> {
    let more = [
        "goto end\nprint/f (value << 3 | ~wave) % -7 > 1.5e3 ? sums[thread ^ 0x1f] : waveTotals[1]",
        "next 4\ndisplay/b !$active && total / inWave >= 2u\nbreak computeMain\nthread 40\nfollow on",
        "note é\ninfo memory sums 3\ndelete 1\nlane 5\ngroup 0,0,0\nsave --drop-buffers a\nhelp",
    ];
    more.into_iter().chain([SESSION]).map(Vec::from).collect()
}
