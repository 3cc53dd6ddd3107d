//! Why lanes are off: the branch, `break` or `return` that took them out, and where they rejoin.
//!
//! Every answer is read from the events, so it holds for whatever a device really did.

use trace_format::{Lane, LaneMask, Role, SiteKind};

use crate::Step;
use crate::index::RegionKind;

/// Lanes that are off for one reason.
pub struct Parked<'a> {
    pub lanes: LaneMask,
    pub cause: Absence,
    /// The event that took them out.
    pub by: Option<Step<'a>>,
    /// Their next event.
    pub resumes: Option<Step<'a>>,
    pub(crate) here: Step<'a>,
}

/// Why lanes are off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Absent,
    Ended,
    /// They dropped their pixels, and ended.
    Discarded,
    /// They are helpers, which store nothing.
    Helper,
    /// They are helpers, and the device does not tell whether they run.
    Untold,
    Returned,
    Broke,
    Continued,
    LeftLoop,
    /// A branch or switch sent them another way, where the condition had these bits.
    OtherWay(Option<u64>),
    /// The back end ran them apart, with no branch to explain it.
    Apart,
}

impl<'a> Step<'a> {
    /// All the lanes that are off, grouped by reason, the latest reason first.
    pub fn parked(self) -> Vec<Parked<'a>> {
        let present = self.wave.present();
        let mut parked: Vec<Parked> = Vec::new();
        let mut add = |lanes, cause, by: Option<Self>| {
            let key = (cause, by.map(|step| step.index));
            match parked.iter_mut().find(|p| (p.cause, p.by.map(|step| step.index)) == key) {
                Some(same) => same.lanes |= lanes,
                None => parked.push(Parked { lanes, cause, by, resumes: None, here: self }),
            }
        };
        let (mut pending, mut since) = (present & !self.mask(), self.index);
        let blind = pending & self.blind() & !self.exited();
        let beside = self
            .earlier()
            .find(|step| !step.site().kind.leaves_helpers_out())
            .filter(|_| self.site().kind.leaves_helpers_out());
        let idle = beside.map_or(LaneMask::EMPTY, |step| {
            pending & self.helpers() & !self.exited() & step.mask()
        });
        let untold = if self.wave.shows_helpers() { LaneMask::EMPTY } else { blind };
        for (lanes, cause) in [(idle & !untold, Absence::Helper), (untold, Absence::Untold)] {
            if !lanes.is_empty() {
                add(lanes, cause, None);
            }
            pending &= !lanes;
        }
        let is_own = |step: &Self| step.site().kind != SiteKind::Temporary;
        while let Some(step) = self.taken_by(pending, 0..since).rfind(is_own) {
            for lane in (step.mask() & pending).lanes() {
                let (cause, by) = self.cause(lane, step);
                add(LaneMask::single(lane), cause, Some(by));
            }
            (pending, since) = (pending & !step.mask(), step.index);
        }
        let absent = LaneMask::first_lanes(self.wave.size()) & !present;
        for (lanes, cause) in [(pending, Absence::Apart), (absent, Absence::Absent)] {
            if !lanes.is_empty() {
                add(lanes, cause, None);
            }
        }
        let live = parked
            .iter()
            .filter(|p| !matches!(p.cause, Absence::Absent | Absence::Ended | Absence::Discarded));
        let mut waiting = live.fold(LaneMask::EMPTY, |all, p| all | p.lanes);
        let mut ahead = self.index + 1..self.wave.step_count();
        while let Some(step) = self.taken_by(waiting, ahead.clone()).find(|step| step.is_shown()) {
            let back = step.mask() & waiting;
            for group in parked.iter_mut().filter(|p| !(p.lanes & back).is_empty()) {
                group.resumes = Some(step);
                waiting &= !group.lanes;
            }
            ahead.start = step.index + 1;
        }
        parked
    }

    /// What keeps a lane out of this step, given its last event.
    fn cause(self, lane: Lane, last: Self) -> (Absence, Self) {
        let value = |step: Self| {
            let column = step.column(Role::Value).filter(|_| !step.blind().contains(lane));
            column.map(|column| column.bits[lane.index()])
        };
        let cause = match last.site().kind {
            SiteKind::Return if last.facts().function.0 == 0 => Absence::Ended,
            SiteKind::Terminate => Absence::Discarded,
            SiteKind::Return => Absence::Returned,
            SiteKind::Break(_) => Absence::Broke,
            SiteKind::Continue(_) => Absence::Continued,
            SiteKind::Branch { leaves_loop_on: Some(leave), .. }
                if value(last).is_none_or(|bits| (bits != 0) == leave) =>
            {
                Absence::LeftLoop
            }
            _ => {
                // The innermost construct that the lane entered is the one in which it was left.
                let entered =
                    self.regions().find(|region| self.wave.at(region.start).mask().contains(lane));
                let choice = entered.filter(|region| matches!(region.kind, RegionKind::Choice(_)));
                let is_branch =
                    matches!(last.site().kind, SiteKind::Branch { .. } | SiteKind::Switch { .. });
                let branch = choice.map(|region| self.wave.at(region.start));
                return match branch.or(is_branch.then_some(last)).or_else(|| last.guard()) {
                    Some(branch) => (Absence::OtherWay(value(branch)), branch),
                    None => (Absence::Apart, last),
                };
            }
        };
        (cause, last)
    }

    /// The branch whose side holds this step directly.
    pub(crate) fn guard(self) -> Option<Self> {
        let region = self.region();
        matches!(region.kind, RegionKind::Choice(_)).then(|| self.wave.at(region.start))
    }

    /// The function of the compiler's library that the user's code called to get here.
    pub fn library_function(self) -> Option<&'a str> {
        let call = self.wave.at(self.region().anchor?);
        let SiteKind::Call { callee, .. } = call.site().kind else { return None };
        Some(&self.maps().functions[callee].name)
    }
}
