//! Why lanes are off: the branch, `break` or `return` that took them out, and where they rejoin.
//!
//! Every answer is read from the events, so it holds for whatever a device really did.

use trace_format::{ConstructKind, Lane, LaneMask, Role, SiteKind};

use crate::index::RegionKind;
use crate::{Cell, Fact, Radix, Step};

/// Lanes that are off for one reason.
pub struct Parked<'a> {
    pub lanes: LaneMask,
    cause: Cause,
    /// The event that took them out.
    pub by: Option<Step<'a>>,
    /// Their next event.
    resumes: Option<Step<'a>>,
    here: Step<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Absent,
    Ended,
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
        let is_own = |step: &Self| step.site().kind != SiteKind::Temporary;
        while let Some(step) = self.taken_by(pending, 0..since).rfind(is_own) {
            for lane in (step.mask() & pending).lanes() {
                let (cause, by) = self.cause(lane, step);
                add(LaneMask::single(lane), cause, Some(by));
            }
            (pending, since) = (pending & !step.mask(), step.index);
        }
        let absent = LaneMask::first_lanes(self.wave.size()) & !present;
        for (lanes, cause) in [(pending, Cause::Apart), (absent, Cause::Absent)] {
            if !lanes.is_empty() {
                add(lanes, cause, None);
            }
        }
        let live = parked.iter().filter(|p| !matches!(p.cause, Cause::Absent | Cause::Ended));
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
    fn cause(self, lane: Lane, last: Self) -> (Cause, Self) {
        let value = |step: Self| step.column(Role::Value).map(|column| column.bits[lane.index()]);
        let cause = match last.site().kind {
            SiteKind::Return if last.facts().function.0 == 0 => Cause::Ended,
            SiteKind::Return => Cause::Returned,
            SiteKind::Break(_) => Cause::Broke,
            SiteKind::Continue(_) => Cause::Continued,
            SiteKind::Branch { leaves_loop_on: Some(leave), .. }
                if value(last).is_none_or(|bits| (bits != 0) == leave) =>
            {
                Cause::LeftLoop
            }
            _ => {
                // The innermost construct that the lane entered is the one in which it was left behind.
                let entered =
                    self.regions().find(|region| self.wave.at(region.start).mask().contains(lane));
                let choice = entered.filter(|region| matches!(region.kind, RegionKind::Choice(_)));
                let is_branch =
                    matches!(last.site().kind, SiteKind::Branch { .. } | SiteKind::Switch { .. });
                let branch = choice.map(|region| self.wave.at(region.start));
                return match branch.or(is_branch.then_some(last)).or_else(|| last.guard()) {
                    Some(branch) => (Cause::OtherWay(value(branch)), branch),
                    None => (Cause::Apart, last),
                };
            }
        };
        (cause, last)
    }

    /// The branch whose side holds this step directly.
    fn guard(self) -> Option<Self> {
        let region = self.region();
        matches!(region.kind, RegionKind::Choice(_)).then(|| self.wave.at(region.start))
    }

    /// What a branch's condition was in a lane: "`v > 4` was false".
    fn verdict(self, lane: Lane) -> String {
        let condition =
            self.condition().map_or("its condition".to_owned(), |text| format!("`{text}`"));
        let value = self.field(Role::Value).pop().map(|row| match row.cell(lane) {
            Cell::Undefined => "undefined".to_owned(),
            Cell::NotRecorded => "not recorded".to_owned(),
            _ => row.text(lane, Radix::Natural),
        });
        format!("{condition} was {}", value.unwrap_or_default())
    }

    /// Its line, and the library function that it lies in, if any.
    fn site_name(self) -> String {
        match self.library_function() {
            Some(name) => format!("{} (inside {name})", self.line_name()),
            None => self.line_name(),
        }
    }

    /// The function of the compiler's library that the user's code called to get here.
    pub fn library_function(self) -> Option<&'a str> {
        let call = self.wave.at(self.region().anchor?);
        let SiteKind::Call { callee, .. } = call.site().kind else { return None };
        Some(&self.maps().functions[callee].name)
    }
}

impl Parked<'_> {
    /// A word for the reason.
    pub(crate) fn cause(&self) -> &'static str {
        match self.cause {
            Cause::Absent => "absent",
            Cause::Ended => "exited",
            Cause::Returned => "return",
            Cause::Broke => "break",
            Cause::Continued => "continue",
            Cause::LeftLoop => "loop-condition",
            Cause::OtherWay(_) => "branch",
            Cause::Apart => "apart",
        }
    }

    /// What the lanes did, in a few words.
    pub fn summary(&self) -> String {
        let Some(by) = self.by else {
            return if self.cause == Cause::Absent { "no thread" } else { "not started" }
                .to_owned();
        };
        let at = by.site_name();
        match (self.cause, &by.site().kind) {
            (Cause::Ended, _) => format!("ended at {at}"),
            (Cause::Returned, _) => format!("returned at {at}"),
            (Cause::Broke, SiteKind::Break(id))
                if by.maps().constructs[*id].kind == ConstructKind::Switch =>
            {
                format!("left the switch by the break on {at}")
            }
            (Cause::Broke, _) => format!("left the loop by the break on {at}"),
            (Cause::Continued, _) => {
                format!("skipped the rest of this turn by the continue on {at}")
            }
            (Cause::LeftLoop, _) => format!("left the loop at its condition on {at}"),
            (Cause::OtherWay(_), SiteKind::Switch { .. }) => {
                format!("went another way at the switch on {at}")
            }
            (Cause::OtherWay(_), _) => format!("went the other way at the branch on {at}"),
            (Cause::Apart | Cause::Absent, _) => {
                format!("went on apart from these lanes after {at}")
            }
        }
    }

    /// Where the lanes go on, if they do.
    pub fn outlook(&self) -> Option<String> {
        let step = self.resumes?;
        let joins = !(step.mask() & self.here.mask()).is_empty() || step.joins();
        let verb = if joins { "rejoins at" } else { "waits its turn at" };
        Some(match step.location() {
            Some(_) => format!("{verb} {} (step {})", step.site_name(), step.index),
            None => format!("{verb} step {}", step.index),
        })
    }

    /// The whole story of one of the lanes.
    pub(crate) fn explain(&self, lane: Lane) -> String {
        let Some(by) = self.by else {
            return match self.cause {
                Cause::Absent => {
                    format!("Lane {lane} has no thread: the workgroup does not fill this wave.")
                }
                _ => format!("Lane {lane} has not started yet."),
            };
        };
        let mut text = format!("Lane {lane} {}", self.summary());
        if let (Cause::LeftLoop | Cause::Broke, Some(turn)) = (self.cause, by.turn()) {
            text += &format!(", in turn {turn}");
        }
        match (self.cause, by.guard()) {
            (Cause::LeftLoop | Cause::OtherWay(_), _) => text += &format!(": {}", by.verdict(lane)),
            (_, Some(guard)) => {
                text += &format!(": on {}, {}", guard.line_name(), guard.verdict(lane))
            }
            (_, None) => {}
        }
        text += &match self.outlook() {
            Some(outlook) => format!(". It {outlook}."),
            None if self.cause == Cause::Ended => ".".to_owned(),
            None => ". It does not run again in this trace.".to_owned(),
        };
        let others = self.lanes & !LaneMask::single(lane);
        if !others.is_empty() {
            text += &format!(" The same goes for {}.", others.describe());
        }
        text
    }

    pub(crate) fn facts(&self) -> Vec<(&'static str, Fact)> {
        let line = |step: Option<Step>| step.and_then(Step::location).map(|at| at.line).into();
        let index = |step: Option<Step>| step.map(|step| step.index).into();
        let decider = match self.cause {
            Cause::LeftLoop | Cause::OtherWay(_) => self.by,
            _ => self.by.and_then(Step::guard),
        };
        vec![
            ("lanes", self.lanes.into()),
            ("cause", self.cause().into()),
            ("line", line(self.by)),
            ("step", index(self.by)),
            ("condition", decider.and_then(Step::condition).into()),
            ("rejoin_line", line(self.resumes)),
            ("rejoin_step", index(self.resumes)),
        ]
    }
}
