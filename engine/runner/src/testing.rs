//! Many files as tests, side by side. Each is judged by its own expectations, on its plain build.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use trace_format::{Code, Ending, Progress, Trace, Verdict};
use wavedbg_emulator::Control;
use wavedbg_frontend::{Builds, Format, Shader, SimpleOutcome, Standing};

use crate::backend::{execute_on, unobserved};
use crate::run::run_job;
use crate::{Blame, Request, RunError};

/// How one file did.
#[derive(Clone, Debug)]
pub struct TestResult {
    pub path: PathBuf,
    pub status: TestStatus,
    /// Why it did not pass, a sentence for each cause.
    pub reasons: Vec<String>,
    /// The parts that could not run, each with its reason.
    pub skipped_checks: Vec<String>,
    pub blame: Option<Blame>,
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestStatus {
    Passed,
    /// An expectation does not hold, or the run did not finish.
    Failed,
    /// It could not be judged: it does not compile, or its inputs are wrong.
    Broken,
    Skipped,
}

/// Each file as it is, and in place of each folder the shaders below it, sorted.
pub fn find_tests(paths: &[PathBuf]) -> Result<Vec<PathBuf>, (PathBuf, io::Error)> {
    let mut found = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => walk(path, &mut found)?,
            false => found.push(path.clone()),
        }
    }
    Ok(found)
}

fn walk(folder: &Path, found: &mut Vec<PathBuf>) -> Result<(), (PathBuf, io::Error)> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| (folder.to_owned(), error))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in
        entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let path = entry.path();
        // Links to folders are not followed, since they may go round in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, found)?;
        } else if path.is_file() && Format::is_test_candidate(&path) {
            found.push(path);
        }
    }
    Ok(())
}

/// Runs each path with `template`'s options, `jobs` at a time, and tells `done` of each result.
/// Once `progress` is cancelled, the rest are left out.
pub fn run_tests(
    paths: &[PathBuf],
    template: &Request,
    jobs: usize,
    progress: &Progress,
    done: &(dyn Fn(&TestResult) + Sync),
) -> Vec<TestResult> {
    let results: Vec<OnceLock<TestResult>> = paths.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(path) = paths.get(index)
        {
            let result = test_file(
                &Request { path: path.clone(), blames: true, ..template.clone() },
                progress,
            );
            if progress.is_cancelled() {
                break;
            }
            done(results[index].get_or_init(|| result));
        }
    };
    thread::scope(|scope| {
        // This thread works too, so the tests run even if the system grants no other.
        (1..jobs.min(paths.len()))
            .for_each(|_| drop(crate::job_thread().spawn_scoped(scope, work)));
        work();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn test_file(request: &Request, progress: &Progress) -> TestResult {
    let started = Instant::now();
    let mut result = TestResult {
        path: request.path.clone(),
        status: TestStatus::Passed,
        reasons: Vec::new(),
        skipped_checks: Vec::new(),
        blame: None,
        time: Duration::ZERO,
    };
    // A bug of ours in one file must not lose the results of all the others.
    match catch_unwind(AssertUnwindSafe(|| result.fill(request, progress))) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => result.stop_at(&error),
        Err(_) => {
            result.set(TestStatus::Broken, "wavedbg crashed, which is a bug in it".to_owned())
        }
    }
    TestResult { time: started.elapsed(), ..result }
}

impl TestResult {
    fn set(&mut self, status: TestStatus, reason: String) {
        self.status = status;
        self.reasons.push(reason);
    }

    fn stop_at(&mut self, error: &RunError) {
        let skips = matches!(error, RunError::Frontend(error) if error.is_out_of_scope());
        self.set(if skips { TestStatus::Skipped } else { TestStatus::Broken }, error.to_string());
    }

    fn fill(&mut self, request: &Request, progress: &Progress) -> Result<(), RunError> {
        let shader = Shader::open(&request.path, &request.options)?;
        let standing = shader.standing().map_err(RunError::from);
        match &standing {
            Ok(Standing::MustPass | Standing::MayFail(_)) => {
                self.run(&shader, request, progress).unwrap_or_else(|error| self.stop_at(&error));
            }
            Ok(Standing::Skipped(why) | Standing::NothingToRun(why)) => {
                self.set(TestStatus::Skipped, why.clone())
            }
            Err(error) => self.stop_at(error),
        }
        if let (Ok(Standing::MayFail(why)), TestStatus::Failed | TestStatus::Broken) =
            (&standing, self.status)
        {
            let how =
                self.reasons.first().and_then(|reason| reason.lines().next()).unwrap_or_default();
            (self.status, self.blame) = (TestStatus::Skipped, None);
            self.reasons = vec![format!("{why}, and it does fail: {how}")];
        }

        let outcomes = shader.simple_checks()?;
        if matches!(standing, Ok(Standing::NothingToRun(_))) && !outcomes.is_empty() {
            self.reasons.clear();
            if outcomes.contains(&SimpleOutcome::Passed) {
                self.status = TestStatus::Passed;
            }
        }
        for outcome in outcomes {
            match outcome {
                SimpleOutcome::Passed => {}
                SimpleOutcome::Failed(why) => {
                    if self.status == TestStatus::Skipped {
                        self.skipped_checks
                            .extend(self.reasons.drain(..).map(|why| format!("the run: {why}")));
                    }
                    self.set(TestStatus::Failed, why);
                }
                SimpleOutcome::Skipped(why) => self.skipped_checks.push(why),
            }
        }
        if self.status == TestStatus::Skipped && self.reasons.is_empty() {
            self.reasons = std::mem::take(&mut self.skipped_checks);
        }
        Ok(())
    }

    fn run(
        &mut self,
        shader: &Shader,
        request: &Request,
        progress: &Progress,
    ) -> Result<(), RunError> {
        let options = unobserved(&request.run_options(shader, progress)?);
        let (wave_size, device) = (options.wave_size, request.device.as_deref());
        let judged = if request.builds == Builds::Debug { Builds::Debug } else { Builds::Plain };
        let job = shader.job(wave_size, judged)?;
        let control = Control { threads: request.threads, progress, watch: None };
        let executed = execute_on(device, &job.dispatch, &options, control)?;
        let execution = executed.outcome.execution;
        if execution.ending == Ending::Finished {
            let judgement = job.judge(&execution);
            if judgement.verdict == Verdict::Pass {
                return Ok(());
            }
            (self.status, self.reasons) = (TestStatus::Failed, judgement.failures);
        }
        if device.is_some() {
            if execution.ending != Ending::Finished {
                (self.status, self.reasons) = (TestStatus::Failed, executed.notices);
            }
            return Ok(());
        }
        // Only the debug build has lines to blame.
        let report = run_job(shader.job(wave_size, request.builds)?, options, request, progress)?;
        self.blame = report.blame;
        match execution.ending {
            Ending::Finished => {}
            Ending::Unsupported { reason, .. } => {
                self.set(TestStatus::Broken, at_line(&report.trace, reason))
            }
            Ending::Interrupted => self.set(TestStatus::Broken, "the run was stopped".to_owned()),
            Ending::StepLimit => {
                self.set(
                    TestStatus::Failed,
                    at_line(&report.trace, "a wave passed the step limit".to_owned()),
                );
            }
        }
        Ok(())
    }
}

/// The reason, behind the line at which an unfinished run stopped.
fn at_line(trace: &Trace, reason: String) -> String {
    let mut findings = trace.execution.findings.iter();
    let location = match trace.execution.ending {
        Ending::Unsupported { location, .. } => location,
        _ => findings
            .find(|finding| finding.code == Code::StepLimit)
            .and_then(|finding| finding.location),
    };
    match location {
        Some(at) => format!("{}:{}: {reason}", trace.maps.files[at.file].name, at.line),
        None => reason,
    }
}
