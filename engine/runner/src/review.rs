//! `check` on a trace: each dispatch that it holds runs in the emulator, and is held against the
//! stored outputs. What the dispatches of one shader have in common is said once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use trace_format::{Ending, Finding, Maps, Schedule, TraceFile};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;

use crate::shelf::Shelf;
use crate::{
    Agreement, Coverage, Request, RunError, Settings, Spot, Stored, Sweep, cores, job_thread, sweep,
};

/// The checks of a trace's dispatches.
#[derive(Debug, Default)]
pub struct Review {
    /// Those that the trace holds, in their order.
    pub dispatches: Vec<Reviewed>,
    /// By the first dispatch of their shader, and then as they were met.
    pub findings: Vec<Recurring>,
    pub coverage: Coverage,
}

/// One dispatch that was checked.
#[derive(Debug)]
pub struct Reviewed {
    pub number: u32,
    pub shader: String,
    /// An error says why it did not run, or why its outputs are not compared.
    pub agreement: Result<Agreement, String>,
    /// Whether each of its runs came to an end, or to a finding that says why not.
    pub is_checked: bool,
}

/// A finding of one shader, with each dispatch that has it.
#[derive(Debug)]
pub struct Recurring {
    /// As the first of them has it.
    pub finding: Finding,
    pub shader: String,
    pub dispatches: Vec<u32>,
    pub wave_sizes: Vec<u32>,
    /// That of the run which shows it, and that of the dispatch's usual run.
    pub schedules: [Schedule; 2],
    pub spot: Spot,
    plan: Arc<Plan>,
}

impl Recurring {
    pub fn stage(&self) -> trace_format::ShaderStage {
        self.plan.entry.stage().unwrap_or_default()
    }

    pub fn maps(&self) -> &Maps {
        &self.plan.maps
    }

    /// Specializations of one module may number their files alike, and have other sites.
    fn is_same(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            let lines: Vec<_> = it.finding.related.iter().map(|related| related.location).collect();
            let place = it.finding.location.is_none().then(|| without_numbers(&it.finding.message));
            (it.finding.code, it.finding.severity, it.finding.location, lines, place)
        };
        self.shader == other.shader
            && self.maps().files == other.maps().files
            && key(self) == key(other)
    }
}

/// Where a module has no lines, what a finding says is all that tells it from another.
fn without_numbers(message: &str) -> String {
    message.replace(|c: char| c.is_ascii_digit(), "")
}

/// Checks these dispatches, on all cores. `progress` counts them.
pub fn review(
    path: &Path,
    file: &TraceFile,
    numbers: &[u32],
    settings: &Settings,
    progress: &Progress,
) -> Result<Review, RunError> {
    let (queue, review) =
        (Mutex::new(by_shader(file, numbers).into_iter()), Mutex::new(Review::default()));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    progress.start(numbers.len() as u64);
    let work = || {
        while let Some((number, shader, shelf)) = next()
            && !progress.is_cancelled()
        {
            let checked = check(path, (file, number), settings, shelf, &progress.part());
            review.lock().unwrap_or_else(PoisonError::into_inner).add(number, shader, checked);
            progress.advance(1);
        }
    };
    std::thread::scope(|scope| {
        let workers = settings.shader.threads().unwrap_or_else(cores).min(numbers.len());
        (0..workers).try_for_each(|_| job_thread().spawn_scoped(scope, work).map(drop))
    })
    .map_err(|cause| RunError::Trace(cause.into()))?;
    let mut review = review.into_inner().unwrap_or_else(PoisonError::into_inner);
    review.dispatches.sort_by_key(|it| it.number);
    let first = |shader: &str| review.dispatches.iter().position(|it| it.shader == shader);
    review.findings.sort_by_cached_key(|it| {
        (
            first(&it.shader),
            it.dispatches[0],
            it.finding.severity,
            it.finding.location,
            it.finding.code,
        )
    });
    Ok(review)
}

/// The dispatches of one shader follow each other and share a shelf, which ends with the last of them.
fn by_shader(file: &TraceFile, numbers: &[u32]) -> Vec<(u32, String, Arc<Shelf>)> {
    let mut shaders = BTreeMap::<String, Vec<u32>>::new();
    for &number in numbers {
        let summary = file.dispatches().get(number as usize).and_then(Option::as_ref);
        shaders
            .entry(summary.map(|it| it.shader.clone()).unwrap_or_default())
            .or_default()
            .push(number);
    }
    let mut all = Vec::new();
    for (shader, numbers) in shaders {
        let shelf = Arc::<Shelf>::default();
        all.extend(numbers.into_iter().map(|number| (number, shader.clone(), shelf.clone())));
    }
    all
}

type Checked = (Sweep, Result<Agreement, String>);

fn check(
    path: &Path,
    (file, number): (&TraceFile, u32),
    settings: &Settings,
    shelf: Arc<Shelf>,
    progress: &Progress,
) -> Result<Checked, RunError> {
    let stored = Stored::of(file, number)?;
    let (own, required) = (stored.trace.options.wave_size, stored.trace.dispatch.capture.as_ref());
    let is_required = required.is_some_and(|capture| capture.requires_wave_size);
    let mut request = Request::of_stored(PathBuf::from(path), settings, stored);
    request.shelf = Some(shelf);
    if is_required {
        (request.wave_size, request.wave_sizes) = (Some(own), Vec::new());
    }
    let sweep = sweep(&request, progress)?;
    let agreement = match sweep.sizes.iter().find(|size| size.wave_size() == own) {
        Some(size) => size.report.last().agreement.clone(),
        None => {
            request.wave_size = Some(own);
            crate::run(&request.unrecorded(), progress)?.last().agreement.clone()
        }
    };
    Ok((sweep, agreement.unwrap_or_else(|| Err("the run did not finish".to_owned()))))
}

impl Review {
    fn add(&mut self, number: u32, shader: String, checked: Result<Checked, RunError>) {
        let (sweep, mut agreement) = match checked {
            Ok(checked) => checked,
            Err(error) => {
                let agreement = Err(error.to_string());
                return self.dispatches.push(Reviewed {
                    number,
                    shader,
                    agreement,
                    is_checked: false,
                });
            }
        };
        self.coverage.merge(&sweep.coverage);
        let mut is_checked = !sweep.interrupted;
        for size in &sweep.sizes {
            if let Ending::Unsupported { reason, .. } = &size.report.last().ending {
                (is_checked, agreement) = (false, Err(reason.clone()));
            }
        }
        for seen in &sweep.findings {
            let size = &sweep.sizes[seen.size];
            self.merge(Recurring {
                finding: seen.finding.clone(),
                shader: shader.clone(),
                dispatches: vec![number],
                wave_sizes: seen.wave_sizes.clone(),
                schedules: [seen.schedule, size.runs[0].schedule],
                spot: seen.spot,
                plan: size.report.last().plan.clone(),
            });
        }
        self.dispatches.push(Reviewed { number, shader, agreement, is_checked });
    }

    fn merge(&mut self, mut new: Recurring) {
        let Some(known) = self.findings.iter_mut().find(|known| known.is_same(&new)) else {
            return self.findings.push(new);
        };
        if new.dispatches[0] < known.dispatches[0] {
            std::mem::swap(known, &mut new);
        }
        for (all, more) in
            [(&mut known.dispatches, new.dispatches), (&mut known.wave_sizes, new.wave_sizes)]
        {
            all.extend(more);
            all.sort_unstable();
            all.dedup();
        }
    }
}
