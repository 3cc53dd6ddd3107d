//! Going from one access of a race to the other, and back.

use trace_format::{Finding, Place};
use wavedbg_progress::Progress;

use crate::links::Spot;
use crate::{Debugger, Error, Step, Stop, StopReason};

impl Debugger {
    /// The race that the cursor is at, as its index among the findings.
    pub fn race_here(&self) -> Option<usize> {
        let (here, findings) = (self.here()?, &self.recording.trace.execution.findings);
        let is_at = |finding: &Finding| {
            let Some(other) = finding.other else { return false };
            let sides = [(finding.group, finding.location), (other.group, other.location)];
            sides.contains(&(self.place.group, here.location()))
        };
        let latest = self.finding.map(|(index, _)| index).filter(|index| is_at(&findings[*index]));
        latest.or_else(|| findings.iter().position(is_at))
    }

    /// Goes to the access that the one at the cursor races with.
    pub fn go_to_other_access(&mut self, progress: &Progress) -> Result<Stop, Error> {
        let (index, from) = (self.race_here().ok_or(Error::NoRaceHere)?, self.place);
        let finding = self.recording.trace.execution.findings[index].clone();
        let other = finding.other.ok_or(Error::NoRaceHere)?;
        for group in [finding.group, other.group] {
            self.ensure_group(self.dispatch(), group, progress)?;
        }
        let step = self.recording.trace.execution.findings[index].step;
        let thread_in = |group, thread| self.recording.wave(group, 0)?.find_thread(thread);
        let sides = || -> Option<[Place; 2]> {
            let (wave, lane) = thread_in(finding.group, other.against)?;
            let own = wave.step(step? as usize)?;
            let spots = own.spots(lane)?;
            let (wave, theirs) = thread_in(other.group, other.thread)?;
            let is_it = |step: &Step| {
                step.location() == other.location
                    && step.mask().contains(theirs)
                    && step.only_reads() == Some(other.is_read)
                    && (other.group != finding.group || step.time() <= own.time())
                    && step
                        .spots(theirs)
                        .is_some_and(|all| all.iter().any(|it| overlaps(it, &spots)))
            };
            Some([own.place(lane), wave.steps().rev().find(is_it)?.place(theirs)])
        };
        let [own, theirs] = sides().ok_or(Error::OtherAccessIsCut)?;
        let (to, against) = if from == theirs { (own, theirs) } else { (theirs, own) };
        self.move_to(to);
        self.finding = Some((index, to));
        Ok(StopReason::OtherAccess { against }.into())
    }
}

fn overlaps(spot: &Spot, others: &[Spot]) -> bool {
    let end = |spot: &Spot| spot.leaf.offset.saturating_add(spot.leaf.scalar.bytes());
    others.iter().any(|other| {
        other.allocation == spot.allocation
            && other.leaf.offset < end(spot)
            && spot.leaf.offset < end(other)
    })
}
