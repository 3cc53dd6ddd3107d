//! Many files as tests, side by side. Each is judged by its own expectations, on its plain build.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use trace_format::{Ending, Verdict};
use wavedbg_findings::STEP_LIMIT;
use wavedbg_progress::Progress;
use wavedbg_testfiles::{SimpleOutcome, Standing, TestFile, is_test_candidate};

use crate::backend::{Device, Emulator};
use crate::prepare::Shaders;
use crate::request::is_job_file;
use crate::run::run_job;
use crate::{Backend, Blame, Coverage, Ran, Request, RunError, Settings, cores};

const NOTHING_EXPECTED: &str = "it has nothing to check: no [expect] table";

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
    /// In a job, the dispatch to look at.
    pub dispatch: Option<usize>,
    /// Whether a run failed, so that the debugger can show why.
    pub run_failed: bool,
    /// That of the module that ran, if one was made.
    pub compiler: Option<&'static str>,
    pub time: Duration,
    /// Only if [`Tests::covers`] asks for it.
    pub coverage: Option<Coverage>,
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

/// Each file as it is, and in place of each folder the shaders and job files below it, sorted.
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
        } else if path.is_file() && (is_test_candidate(&path) || is_job_file(&path)) {
            found.push(path);
        }
    }
    Ok(())
}

/// What all the tests of one command share.
pub struct Tests<'a> {
    settings: &'a Settings,
    announce: fn(&str),
    /// The device that the command line chooses, whose workers serve all tests.
    device: Option<Arc<dyn Backend>>,
    /// Whether the debug build of each test runs too, to learn which lines ran.
    pub covers: bool,
}

impl<'a> Tests<'a> {
    /// Fails if the options choose a device that is not there.
    pub fn new(
        settings: &'a Settings,
        announce: fn(&str),
        progress: &Progress,
    ) -> Result<Self, RunError> {
        let device = settings.shader.gpu();
        if let Some(gpu) = &device {
            gpu.device(progress).map_err(RunError::Device)?;
        }
        Ok(Self {
            settings,
            announce,
            covers: false,
            device: device.map(|gpu| Arc::new(Device(Arc::new(gpu))) as _),
        })
    }

    /// Runs each path, `jobs` at a time, and tells `done` of each result. Once `progress` is
    /// cancelled, the rest are left out.
    pub fn run(
        &self,
        paths: &[PathBuf],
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
                let result = self.test(path, (cores() / jobs).max(1), progress);
                if progress.is_cancelled() {
                    break;
                }
                done(results[index].get_or_init(|| result));
            }
        };
        thread::scope(|scope| {
            // This thread works too, so the tests run even if the system grants no other.
            (1..jobs).for_each(|_| drop(crate::job_thread().spawn_scoped(scope, work)));
            work();
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    fn test(&self, path: &Path, threads: usize, progress: &Progress) -> TestResult {
        let started = Instant::now();
        let mut result = TestResult {
            path: path.to_owned(),
            status: TestStatus::Passed,
            reasons: Vec::new(),
            skipped_checks: Vec::new(),
            blame: None,
            dispatch: None,
            run_failed: false,
            compiler: None,
            time: Duration::ZERO,
            coverage: self.covers.then(Coverage::default),
        };
        let mut fill = || {
            let mut request = Request::new(path, self.settings, None, self.announce)?.unobserved();
            request.threads.get_or_insert(threads);
            if let Some(device) =
                self.device.clone().filter(|_| !request.is_job() || request.script.is_some())
            {
                request.backend = device;
            }
            match request.is_job() || request.stored.is_some() {
                true => result.fill_job(&request, progress),
                false => result.fill(&request, progress),
            }
        };
        // A bug of ours in one file must not lose the results of all the others.
        match catch_unwind(AssertUnwindSafe(&mut fill)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => result.stop_at(&error),
            Err(_) => {
                result.set(TestStatus::Broken, "wavedbg crashed, which is a bug in it".to_owned())
            }
        }
        TestResult { time: started.elapsed(), ..result }
    }
}

impl TestResult {
    fn set(&mut self, status: TestStatus, reason: String) {
        self.status = status;
        self.reasons.push(reason);
    }

    fn stop_at(&mut self, error: &RunError) {
        let skips = error.is_out_of_scope();
        self.set(if skips { TestStatus::Skipped } else { TestStatus::Broken }, error.to_string());
    }

    fn fill_job(&mut self, request: &Request, progress: &Progress) -> Result<(), RunError> {
        let mut given = request.passes.iter().map(|pass| &pass.given).chain(&request.common);
        let has_pipeline = request.passes.iter().any(|pass| pass.options.pipeline.is_some())
            || request.script.as_ref().is_some_and(|script| script.has_expectations());
        if given.all(|given| given.expectations.is_empty())
            && !has_pipeline
            && request.stored.is_none()
        {
            self.set(TestStatus::Skipped, NOTHING_EXPECTED.to_owned());
            return Ok(());
        }
        self.run(request, progress)
    }

    fn fill(&mut self, request: &Request, progress: &Progress) -> Result<(), RunError> {
        let pass = &request.passes[0];
        let file = TestFile::open(&pass.shader, &pass.options)?;
        let standing = file.standing(!pass.given.expectations.is_empty()).map_err(RunError::from);
        match &standing {
            Ok(Standing::MustPass | Standing::MayFail(_)) => {
                self.run(request, progress).unwrap_or_else(|error| self.stop_at(&error));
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
            (self.status, self.blame, self.run_failed) = (TestStatus::Skipped, None, false);
            self.reasons = vec![format!("{why}, and it does fail: {how}")];
        }

        let outcomes = file.simple_checks()?;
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

    fn run(&mut self, request: &Request, progress: &Progress) -> Result<(), RunError> {
        let (shaders, runner) = (Shaders::open(request)?, request.runner(progress));
        let once = |request: &Request| {
            run_job(&shaders.prepare(request, request.wave_size, progress)?, request, &runner)
        };
        let mut plain = once(&request.clone().plain())?;
        self.compiler = Some(plain.last().compiler);
        if let Some(coverage) = &mut self.coverage {
            let backend = Arc::new(Emulator::default());
            let emulated = Request { backend, ..request.clone() };
            let prepared = shaders.prepare(&emulated, Some(plain.wave_size), progress)?;
            *coverage = run_job(&prepared, &emulated, &emulated.runner(progress))?.coverage;
        }
        match (&plain.last().ending, plain.verdict) {
            (Ending::Finished, Verdict::Pass) => return Ok(()),
            (Ending::Finished, Verdict::None) => {
                let why = plain.last().agreement.clone().and_then(Result::err);
                self.set(TestStatus::Skipped, why.unwrap_or(NOTHING_EXPECTED.to_owned()));
                return Ok(());
            }
            _ => {
                (self.status, self.reasons, self.run_failed) =
                    (TestStatus::Failed, plain.failures(), true)
            }
        }
        let number = plain.first_failed().unwrap_or(plain.last()).number;
        self.dispatch = request.is_job().then_some(number);
        let Some(Ran { ending, notices, .. }) = plain.dispatches.pop() else { return Ok(()) };
        if !request.backend.is_emulator() {
            if ending != Ending::Finished {
                self.reasons = notices;
            }
            return Ok(());
        }
        // Only the debug build has lines to blame, and to allow a finding on.
        let report = once(&Request { blames: true, ..request.clone() })?;
        self.blame = report.first_failed().and_then(|ran| ran.blame.clone());
        let (status, reason) = match ending {
            Ending::Finished if !plain.has_undefined_outputs() => return Ok(()),
            Ending::Finished => {
                self.reasons = report.failures();
                if report.verdict == Verdict::Pass {
                    (self.status, self.run_failed) = (TestStatus::Passed, false);
                }
                return Ok(());
            }
            Ending::Unsupported { reason, .. } => (TestStatus::Broken, reason),
            Ending::Interrupted => (TestStatus::Broken, "the run was stopped".to_owned()),
            Ending::StepLimit => (TestStatus::Failed, "a wave passed the step limit".to_owned()),
        };
        let (last, place) = (report.last(), report.place("in", report.last().number));
        (self.status, self.reasons) = (status, vec![format!("{place}{}", at_line(last, reason))]);
        Ok(())
    }
}

/// The reason, after the line at which an unfinished run stopped.
fn at_line(ran: &Ran, reason: String) -> String {
    let location = match ran.ending {
        Ending::Unsupported { location, .. } => location,
        _ => ran.findings.iter().find(|it| it.code == STEP_LIMIT).and_then(|it| it.location),
    };
    match location {
        Some(at) => format!("{}:{}: {reason}", ran.maps().files[at.file].name, at.line),
        None => reason,
    }
}
