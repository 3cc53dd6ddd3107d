//! `wavedbg test`: files and folders as tests, reported as text, JSON or JUnit.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};
use wavedbg_runner::{RunError, TestResult, TestStatus, find_tests, run_tests};

use crate::hint::{Hints, describe_blame};
use crate::options::{ShaderArgs, cores};
use crate::terminal::{self, Tone, clean, paint};
use crate::{IMPOSSIBLE, json, waiting};

const EXAMPLES: &str = "\
Examples:
  wavedbg test shaders/
  wavedbg test shaders/ --wave-size 64 --junit results.xml
  wavedbg test add.comp --buffer a=1,2,3 --expect sum=6

It exits with 1 if a test failed, and else with 2 if one could not be compiled or read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Test files, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Tests to run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Write the results as JUnit XML too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    shader: ShaderArgs,
}

pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    let paths = find_tests(&args.paths)
        .map_err(|(path, error)| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    anyhow::ensure!(
        !paths.is_empty(),
        "there are no shaders or test files in {}",
        args.paths[0].display()
    );
    let jobs = args.jobs.map_or_else(cores, NonZeroUsize::get).min(paths.len());
    let mut template = args.shader.request(Path::new(""));
    template.threads = args.shader.threads.map_or((cores() / jobs).max(1), NonZeroUsize::get);
    if let Some(gpu) = &template.device {
        waiting::with_bar(|progress| gpu.device(progress).map_err(RunError::Device))??;
    }

    let bar = waiting::bar("tests");
    bar.set_length(paths.len() as u64);
    let done = |result: &TestResult| {
        if !args.json {
            // A failure to print shows again with the summary.
            let _ = bar.suspend(|| terminal::print(&entry(result, given)));
        }
        bar.inc(1);
    };
    let results = waiting::interruptible(
        |progress| run_tests(&paths, &template, jobs, progress, &done),
        |_| bar.tick(),
    )?;
    bar.finish_and_clear();

    let count = |status| results.iter().filter(|result| result.status == status).count();
    let (passed, skipped) = (count(TestStatus::Passed), count(TestStatus::Skipped));
    let (failed, left) = (results.len() - passed - skipped, paths.len() - results.len());
    terminal::print(&if args.json {
        let tests: Value = results.iter().map(|result| to_json(result, given)).collect();
        json::line(&json!({"passed": passed, "failed": failed, "skipped": skipped, "tests": tests}))
    } else {
        let stopped = if left > 0 { format!("; stopped with {left} to go") } else { String::new() };
        format!("\n{passed} passed, {failed} failed, {skipped} skipped{stopped}\n")
    })?;
    if let Some(path) = &args.junit {
        let xml = to_junit(&results, given).to_string()?;
        trace_format::write_atomically(path, xml.as_bytes())?;
    }
    Ok(match (count(TestStatus::Failed) + left, failed) {
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => ExitCode::from(IMPOSSIBLE),
        _ => ExitCode::FAILURE,
    })
}

/// The reasons, then who stored the wrong value and how to look at it.
fn explanation(result: &TestResult, given: &[String]) -> String {
    let mut lines = result.reasons.clone();
    lines.extend(result.blame.as_ref().map(describe_blame));
    if result.status == TestStatus::Failed && lines.iter().any(|line| !line.starts_with("SIMPLE")) {
        lines.push(format!(
            "debug it: {}",
            Hints::new(&result.path, given).at_wrong_value(result.blame.as_ref())
        ));
    }
    lines.join("\n")
}

fn entry(result: &TestResult, given: &[String]) -> String {
    let (path, why) =
        (clean(&result.path.display().to_string()), clean(&explanation(result, given)));
    let indented = why.replace('\n', "\n     ");
    let line = match result.status {
        TestStatus::Passed => format!("{} {path}\n", paint("pass", Tone::Good)),
        TestStatus::Skipped => format!("{} {path}: {indented}\n", paint("skip", Tone::Wary)),
        TestStatus::Failed | TestStatus::Broken => {
            format!("{} {path}\n     {indented}\n", paint("FAIL", Tone::Bad))
        }
    };
    result
        .skipped_checks
        .iter()
        .fold(line, |text, check| format!("{text}     skipped {}\n", clean(check)))
}

fn to_json(result: &TestResult, given: &[String]) -> Value {
    json!({
        "path": result.path.to_string_lossy(),
        "status": match result.status {
            TestStatus::Passed => "pass",
            TestStatus::Failed | TestStatus::Broken => "fail",
            TestStatus::Skipped => "skip",
        },
        "reason": (result.status != TestStatus::Passed).then(|| explanation(result, given)),
        "skipped_checks": result.skipped_checks,
        "seconds": result.time.as_secs_f64(),
    })
}

fn to_junit(results: &[TestResult], given: &[String]) -> quick_junit::Report {
    let case = |result: &TestResult| {
        let mut status = match result.status {
            TestStatus::Passed => TestCaseStatus::success(),
            TestStatus::Failed | TestStatus::Broken => {
                TestCaseStatus::non_success(NonSuccessKind::Failure)
            }
            TestStatus::Skipped => TestCaseStatus::skipped(),
        };
        let why = clean(&explanation(result, given));
        status.set_message(why.lines().next().unwrap_or_default()).set_description(&*why);
        let mut case = TestCase::new(clean(&result.path.to_string_lossy()), status);
        case.set_classname("wavedbg").set_time(result.time);
        case
    };
    let mut suite = TestSuite::new("wavedbg");
    suite.add_test_cases(results.iter().map(case));
    let mut report = quick_junit::Report::new("wavedbg");
    report.add_test_suite(suite);
    report
}
