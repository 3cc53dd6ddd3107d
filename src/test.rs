//! `wavedbg test`: files and folders as tests, reported as text, JSON or JUnit.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};
use wavedbg_files::Kind;
use wavedbg_runner::{
    Coverage, Settings, ShaderSettings, TestResult, TestStatus, Tests, cores, find_tests,
};

use crate::hint::{Hints, describe_blame};
use crate::terminal::{self, Tone, clean, paint};
use crate::{IMPOSSIBLE, coverage, json, options, waiting};

const EXAMPLES: &str = "\
Examples:
  wavedbg test shaders/
  wavedbg test shaders/ --wave-size 64 --junit results.xml
  wavedbg test add.comp --buffer a=1,2,3 --expect sum=6

It exits with 1 if a test failed, and else with 2 if one could not be compiled or read, or if
every test was skipped.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Test files and job files, and folders of them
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
    /// Write which lines ran in the emulator, as an LCOV tracefile
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    #[command(flatten)]
    shader: ShaderSettings,
}

pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    args.junit.iter().try_for_each(|path| wavedbg_files::check(path, Kind::Junit))?;
    args.lcov.iter().try_for_each(|path| wavedbg_files::check(path, Kind::Lcov))?;
    let paths = find_tests(&args.paths)
        .map_err(|(path, error)| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    anyhow::ensure!(
        !paths.is_empty(),
        "there are no shaders or test files in {}",
        args.paths[0].display()
    );
    let jobs = args.jobs.map_or_else(cores, NonZeroUsize::get).min(paths.len());
    let settings = Settings { shader: args.shader, ..Settings::default() };
    let mut tests =
        waiting::with_bar(|progress| Tests::new(&settings, options::announce, progress))??;
    tests.covers = args.lcov.is_some();
    let hints = Hints::new(Path::new(""), given);

    let bar = waiting::bar("tests");
    bar.set_length(paths.len() as u64);
    let done = |result: &TestResult| {
        if !args.json {
            // A failure to print shows again with the summary.
            let _ = bar.suspend(|| terminal::print(&entry(result, &hints)));
        }
        bar.inc(1);
    };
    let results = waiting::interruptible(
        |progress| tests.run(&paths, jobs, progress, &done),
        |_| bar.tick(),
    )?;
    bar.finish_and_clear();

    let count = |status| results.iter().filter(|result| result.status == status).count();
    let (passed, skipped) = (count(TestStatus::Passed), count(TestStatus::Skipped));
    let (failed, left) = (results.len() - passed - skipped, paths.len() - results.len());
    terminal::print(&if args.json {
        let tests: Value = results.iter().map(|result| to_json(result, &hints.whole())).collect();
        json::line(&json!({"passed": passed, "failed": failed, "skipped": skipped, "tests": tests}))
    } else {
        let stopped = if left > 0 { format!("; stopped with {left} to go") } else { String::new() };
        let compilers: BTreeSet<_> = results.iter().filter_map(|result| result.compiler).collect();
        let compiled = match Vec::from_iter(compilers).join(", ") {
            names if names.is_empty() => names,
            names => format!("compiled by {names}\n"),
        };
        format!("\n{compiled}{passed} passed, {failed} failed, {skipped} skipped{stopped}\n")
    })?;
    if let Some(path) = &args.junit {
        let xml = to_junit(&results, &hints.whole()).to_string()?;
        wavedbg_files::write(path, Kind::Junit, xml.as_bytes())?;
    }
    let mut covered = Coverage::default();
    results.iter().flat_map(|result| &result.coverage).for_each(|own| covered.merge(own));
    coverage::save(&covered, args.lcov.as_deref())?;
    Ok(match (count(TestStatus::Failed) + left, failed) {
        (0, 0) if passed == 0 => anyhow::bail!("nothing was checked, since every test was skipped"),
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => ExitCode::from(IMPOSSIBLE),
        _ => ExitCode::FAILURE,
    })
}

/// The reasons, then who stored the wrong value and how to look at it.
fn explanation(result: &TestResult, hints: &Hints) -> String {
    let mut lines = result.reasons.clone();
    let place = result.dispatch.map(|number| format!("in dispatch {number}, ")).unwrap_or_default();
    lines.extend(result.blame.as_ref().map(|blame| place + &describe_blame(blame)));
    if result.status == TestStatus::Failed && result.run_failed {
        lines.push(format!(
            "debug it: {}",
            hints
                .of_file(&result.path)
                .of_dispatch(result.dispatch)
                .at_wrong_value(result.blame.as_ref())
        ));
    }
    lines.join("\n")
}

fn entry(result: &TestResult, hints: &Hints) -> String {
    let (path, why) =
        (clean(&result.path.display().to_string()), clean(&explanation(result, hints)));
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

fn to_json(result: &TestResult, hints: &Hints) -> Value {
    json!({
        "path": result.path.to_string_lossy(),
        "status": match result.status {
            TestStatus::Passed => "pass",
            TestStatus::Failed | TestStatus::Broken => "fail",
            TestStatus::Skipped => "skip",
        },
        "reason": (result.status != TestStatus::Passed).then(|| explanation(result, hints)),
        "compiler": result.compiler,
        "skipped_checks": result.skipped_checks,
        "seconds": result.time.as_secs_f64(),
    })
}

fn to_junit(results: &[TestResult], hints: &Hints) -> quick_junit::Report {
    let case = |result: &TestResult| {
        let mut status = match result.status {
            TestStatus::Passed => TestCaseStatus::success(),
            TestStatus::Failed | TestStatus::Broken => {
                TestCaseStatus::non_success(NonSuccessKind::Failure)
            }
            TestStatus::Skipped => TestCaseStatus::skipped(),
        };
        let why = clean(&explanation(result, hints));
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
