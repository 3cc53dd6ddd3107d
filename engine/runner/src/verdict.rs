//! The verdict on a dispatch. An undefined output meets no expectation, unless its finding is allowed.

use trace_format::{Dispatch, Finding, Judgement, RunOptions, Severity, Verdict};
use wavedbg_findings::{
    DATA_RACE, DEBUG_BUILD_DIFFERS, DIVERGENT_BARRIER, FLOAT_OVERFLOW, NAN_PRODUCED, NOT_COHERENT,
    UNDEFINED_INPUT, WAITS_FOR_WORKGROUP,
};
use wavedbg_frontend::{Task, Undefined};

use crate::backend::{Executed, Runner, unobserved};
use crate::{Allow, RunError};

/// Judges the dispatches of one run of a job, in their order.
pub struct Judge<'a> {
    runner: &'a Runner<'a>,
    /// Whether an undefined output can reach a later dispatch.
    is_chain: bool,
    undefined: Cause,
}

/// What the undefined values so far go back to.
#[derive(PartialEq)]
enum Cause {
    /// Only findings that are allowed, if there are any such values.
    Allowed,
    Unknown,
    /// A finding, with its place.
    Finding(String),
}

impl<'a> Judge<'a> {
    pub fn new(runner: &'a Runner<'a>, is_chain: bool) -> Self {
        Self { runner, is_chain, undefined: Cause::Allowed }
    }

    /// To allow a finding also allows later dispatches to use the undefined values that it left.
    pub fn drop_inherited(&self, findings: &mut Vec<Finding>) {
        findings
            .retain(|finding| finding.code != UNDEFINED_INPUT || self.undefined != Cause::Allowed);
    }

    /// Judges a run that finished, and whose findings are not filtered yet.
    pub fn judge(
        &mut self,
        task: &Task,
        (dispatch, options): (&Dispatch, &RunOptions),
        executed: &Executed,
        allow: &[Allow],
    ) -> Result<Judgement, RunError> {
        let execution = &executed.outcome.execution;
        let mut judgement = task.judge(dispatch, execution, Undefined::Wrong)?;
        let fails = judgement.verdict == Verdict::Fail;
        let inherits = dispatch.buffers.values().iter().any(|buffer| !buffer.undefined.is_empty());
        let leaves =
            execution.outputs.values().iter().flatten().any(|output| !output.undefined.is_empty());
        if leaves && self.undefined == Cause::Allowed && (fails || self.is_chain) {
            let mut causes = match options.checks {
                true => execution.findings.clone(),
                false => {
                    let checked = RunOptions { checks: true, ..unobserved(options) };
                    self.runner.execute(dispatch, &checked)?.outcome.execution.findings
                }
            };
            causes.retain(leaves_undefined);
            if causes.is_empty() && !inherits {
                self.undefined = Cause::Unknown;
            }
            let maps = &executed.plan.maps;
            Allow::filter(allow, maps, &mut causes);
            if let Some(Finding { code, location, .. }) = causes.first() {
                let at = location.map(|at| format!(" at {}:{}", maps.files[at.file].name, at.line));
                self.undefined =
                    Cause::Finding(format!("{}{}", code.name(), at.unwrap_or_default()));
            }
        }
        if !fails || !(leaves || inherits) {
            return Ok(judgement);
        }
        let by_bits = task.judge(dispatch, execution, Undefined::Bits)?;
        match (&self.undefined, judgement.failures.last_mut()) {
            (Cause::Allowed, _) => return Ok(by_bits),
            (Cause::Finding(finding), Some(last)) if by_bits.verdict == Verdict::Pass => {
                *last +=
                    "; an undefined value meets no expectation, unless its finding is allowed: ";
                *last += finding;
            }
            (Cause::Finding(_) | Cause::Unknown, _) => {}
        }
        Ok(judgement)
    }
}

/// A NaN or an infinity is meant where the expectations hold all the same.
pub fn excuse_numbers(judgement: &Judgement, findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|_| judgement.verdict == Verdict::Pass) {
        if matches!(finding.code, NAN_PRODUCED | FLOAT_OVERFLOW) {
            finding.severity = Severity::Note;
        }
    }
}

/// Whether an undefined output can begin with this finding.
fn leaves_undefined(finding: &Finding) -> bool {
    let ordering = [DATA_RACE, DIVERGENT_BARRIER, NOT_COHERENT, WAITS_FOR_WORKGROUP];
    let others = [DEBUG_BUILD_DIFFERS, UNDEFINED_INPUT, NAN_PRODUCED, FLOAT_OVERFLOW];
    finding.severity != Severity::Note
        && !ordering.contains(&finding.code)
        && !others.contains(&finding.code)
}
