//! `wavedbg capture`: runs a program under the layer, and ends as that program did.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use wavedbg_capture::{Capture, Filter, Reach, Selection, Written};
use wavedbg_debugger::plural;

use crate::hint::{operand, quote};
use crate::{IMPOSSIBLE, signals, terminal};

type Signals = SignalsInfo<WithRawSiginfo>;

const EXAMPLES: &str = "\
Examples:
  wavedbg capture -o app.wavetrace -- ./app --its-option
  wavedbg capture -o app.wavetrace --only waves -- python train.py
  wavedbg capture -o app.wavetrace --only 120-140 --only softmax -- ./app
  wavedbg check app.wavetrace

Every dispatch is listed. By default the first of each shader and specialization keeps its data.
It exits as the program does. The file holds the program's data, so only you can read it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The trace to write
    #[arg(short, long, value_name = "T.wavetrace")]
    output: PathBuf,
    /// Keep the data of every dispatch
    #[arg(long)]
    all: bool,
    /// Keep the data of these: a number, a range such as 10-20, a part of a shader's name, or waves; may repeat
    #[arg(long, value_name = "FILTER", value_delimiter = ',')]
    only: Vec<Filter>,
    /// The largest size of the file, such as 500M; dispatches that do not fit are only listed
    #[arg(long, value_name = "BYTES", default_value = "4G", value_parser = bytes)]
    budget: u64,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let digits = text.trim_end_matches(['K', 'M', 'G', 'T']);
    let power = ["", "K", "M", "G", "T"].iter().position(|unit| *unit == &text[digits.len()..]);
    let number =
        digits.trim().parse::<f64>().ok().filter(|number| *number > 0.0 && number.is_finite());
    let bytes = number.zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    bytes.map(|bytes| bytes as u64).ok_or("write a size such as 500M or 4G")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let filters = if args.all && args.only.is_empty() { vec![Filter::ALL] } else { args.only };
    // From now on no such signal ends this process, so the file is always finished. One that is
    // ignored stays so, since the program inherits that.
    let caught = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ].into_iter();
    let signals = Signals::new(caught.filter(|signal| signals::is_ignored(*signal) != Some(true)))?;
    let capture = Capture::begin(&args.output, Selection { filters, budget: args.budget })?;
    let (program, arguments) = args.command.split_first().expect("clap requires a program");
    let child = Command::new(program).args(arguments).envs(capture.environment()).spawn();
    let status = child.and_then(|child| wait(child, signals));
    let (reach, written) = capture.end();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    for line in report(reach, &written, &args.output) {
        eprintln!("wavedbg: {}", terminal::clean(&line));
    }
    if let Some(signal) = status.signal() {
        // The program's own core dump is the one to keep.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })
            .ok();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(match code.unwrap_or(1) as u8 {
        0 if written.failure.is_some() => IMPOSSIBLE,
        code => code,
    }))
}

/// Waits for the program, and hands it each signal that was sent to us.
fn wait(mut child: Child, mut signals: Signals) -> std::io::Result<ExitStatus> {
    let pid = Pid::from_child(&child);
    let running = Arc::new(Mutex::new(Some(pid)));
    let target = running.clone();
    std::thread::Builder::new().spawn(move || {
        // What the kernel sends, as for Ctrl-C, has a positive code and reaches the program too.
        for info in signals.forever().filter(|info| info.si_code <= 0 && info.si_signo != SIGXFSZ) {
            let target = target.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some((pid, signal)) = target.zip(Signal::from_named_raw(info.si_signo)) {
                rustix::process::kill_process(pid, signal).ok();
            }
        }
    })?;
    // Until it is reaped, no other process can have its id.
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options)).ok();
    running.lock().unwrap_or_else(PoisonError::into_inner).take();
    child.wait()
}

fn report(reach: Reach, written: &Written, path: &Path) -> Vec<String> {
    if let Some(failure) = &written.failure {
        return vec![format!(
            "the capture ended after {}: {failure}",
            plural(written.dispatches as usize, "dispatch")
        )];
    } else if written.dispatches == 0 {
        return vec![format!("{} was not written, since {}", path.display(), why_empty(reach))];
    }
    let Written { dispatches, captured, bytes, .. } = *written;
    let numbers = |all: &[u32]| match all {
        [only] => format!("dispatch {only}"),
        _ => format!("dispatch {} and {} more", all[0], all.len() - 1),
    };
    let obstacles = written
        .obstacles
        .iter()
        .map(|(why, all)| format!("{} could not be captured, since {why}", numbers(all)));
    let unfinished = (!written.unfinished.is_empty()).then(|| {
        format!("{} began and never ended; the inputs are kept", numbers(&written.unfinished))
    });
    let (file, size) = (quote(&operand(path)), indicatif::HumanBytes(bytes));
    let all = plural(dispatches as usize, "dispatch");
    let advice = if captured > 0 { "check" } else { "list" };
    let closing = [
        format!("wrote {} ({size}), with the data of {captured} of {all}; next: wavedbg {advice} {file}", path.display()),
        "the file holds the program's shaders and data, so only you can read it; take care whom you send it to".to_owned(),
    ];
    obstacles.chain(unfinished).chain(closing).collect()
}

fn why_empty(reach: Reach) -> String {
    match reach {
        Reach::Device => "the program submitted no compute dispatch".to_owned(),
        Reach::Instance => "the program loaded Vulkan and the layer, but made no device; it may have fallen back to the CPU".to_owned(),
        Reach::Nothing => {
            let is_set = |name: &str| std::env::var_os(name).is_some();
            let bypass = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].into_iter().find(|name| is_set(name));
            let bypass = bypass.map(|name| format!(", which ncnn does while {name} is set")).unwrap_or_default();
            let causes = [
                "does not use Vulkan".to_owned(),
                format!("loads a driver without the Vulkan loader{bypass}"),
                "replaces VK_INSTANCE_LAYERS or VK_LAYER_PATH, or is setuid, in a sandbox or 32-bit".to_owned(),
                "has a Vulkan loader older than 1.3.207; then set VK_LAYER_PATH to any folder".to_owned(),
                format!("may not load libraries from {}; TMPDIR names another folder", std::env::temp_dir().display()),
            ];
            format!("the layer never loaded. That happens when the program\n  - {}", causes.join("\n  - "))
        }
    }
}
