//! Why lanes are off, in words and as JSON.

use serde_json::{Value, json};
use trace_format::{ConstructKind, Lane, LaneMask, Role, SiteKind};

use crate::{Absence, Cell, Parked, Radix, Step};

impl Step<'_> {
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

    /// Why a lane is a helper here, if it is one.
    pub fn helper_story(self, lane: Lane) -> Option<String> {
        self.helpers().contains(lane).then_some(())?;
        let why = match (self.demotion(lane), self.wave.fragment(lane)) {
            (Some(by), _) => {
                let guard =
                    by.guard().map(|it| format!(" (on {}, {})", it.line_name(), it.verdict(lane)));
                format!("it was discarded at {}{}", by.site_name(), guard.unwrap_or_default())
            }
            (None, Some(own)) => {
                let (x, y, triangle) = (own.x, own.y, own.triangle);
                let has_depth = self.wave.recording.draw().is_some_and(|draw| draw.depth.is_some());
                match self
                    .wave
                    .find_thread(own.thread())
                    .filter(|(wave, lane)| !wave.data().helpers.contains(*lane))
                {
                    Some((wave, _)) => format!("pixel {x},{y} is shaded in wave {}", wave.number),
                    None if has_depth => format!(
                        "triangle {triangle} does not cover pixel {x},{y}, or is hidden there"
                    ),
                    None => format!("triangle {triangle} does not cover pixel {x},{y}"),
                }
            }
            (None, None) => "it has no pixel of its own".to_owned(),
        };
        Some(format!(
            "Lane {lane} is a helper: {why}. It runs for the derivatives of its quad, and stores nothing."
        ))
    }

    /// Its line, and the library function that it lies in, if any.
    fn site_name(self) -> String {
        match self.library_function() {
            Some(name) => format!("{} (inside {name})", self.line_name()),
            None => self.line_name(),
        }
    }
}

impl Parked<'_> {
    /// A word for the reason.
    pub(crate) fn cause_name(&self) -> &'static str {
        match self.cause {
            Absence::Absent => "absent",
            Absence::Ended => "exited",
            Absence::Discarded => "discard",
            Absence::Helper | Absence::Untold => "helper",
            Absence::Returned => "return",
            Absence::Broke => "break",
            Absence::Continued => "continue",
            Absence::LeftLoop => "loop-condition",
            Absence::OtherWay(_) => "branch",
            Absence::Apart => "apart",
        }
    }

    /// What the lanes did, in a few words.
    pub fn summary(&self) -> String {
        let Some(by) = self.by else {
            return String::from(match self.cause {
                Absence::Absent => "no thread",
                Absence::Helper => "helpers, which store nothing",
                Absence::Untold => "helpers, of which the device tells nothing",
                _ => "not started",
            });
        };
        let at = by.site_name();
        match (self.cause, &by.site().kind) {
            (Absence::Ended, _) => format!("ended at {at}"),
            (Absence::Discarded, _) => format!("was discarded at {at}"),
            (Absence::Returned, _) => format!("returned at {at}"),
            (Absence::Broke, SiteKind::Break(id))
                if by.maps().constructs[*id].kind == ConstructKind::Switch =>
            {
                format!("left the switch by the break on {at}")
            }
            (Absence::Broke, _) => format!("left the loop by the break on {at}"),
            (Absence::Continued, _) => {
                format!("skipped the rest of this turn by the continue on {at}")
            }
            (Absence::LeftLoop, _) => format!("left the loop at its condition on {at}"),
            (Absence::OtherWay(_), SiteKind::Switch { .. }) => {
                format!("went another way at the switch on {at}")
            }
            (Absence::OtherWay(_), _) => format!("went the other way at the branch on {at}"),
            (Absence::Apart | Absence::Absent | Absence::Helper | Absence::Untold, _) => {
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
                Absence::Absent if self.here.wave.recording.has_pixels() => {
                    format!("Lane {lane} has no pixel: the quads do not fill this wave.")
                }
                Absence::Helper => self.here.helper_story(lane).unwrap_or_default(),
                Absence::Untold => format!(
                    "{} This device does not tell where its helpers run.",
                    self.here.helper_story(lane).unwrap_or_default()
                ),
                Absence::Absent => {
                    format!("Lane {lane} has no thread: the workgroup does not fill this wave.")
                }
                _ => format!("Lane {lane} has not started yet."),
            };
        };
        let mut text = format!("Lane {lane} {}", self.summary());
        if let (Absence::LeftLoop | Absence::Broke, Some(iteration)) = (self.cause, by.iteration())
        {
            text += &format!(", in turn {iteration}");
        }
        match (self.cause, by.guard()) {
            (Absence::LeftLoop | Absence::OtherWay(_), _) => {
                text += &format!(": {}", by.verdict(lane))
            }
            (_, Some(guard)) => {
                text += &format!(": on {}, {}", guard.line_name(), guard.verdict(lane))
            }
            (_, None) => {}
        }
        text += &match self.outlook() {
            Some(outlook) => format!(". It {outlook}."),
            None if matches!(self.cause, Absence::Ended | Absence::Discarded) => ".".to_owned(),
            None => ". It does not run again in this trace.".to_owned(),
        };
        let others = self.lanes & !LaneMask::single(lane);
        if !others.is_empty() {
            text += &format!(" The same goes for {}.", others.describe());
        }
        text
    }

    pub(crate) fn json(&self) -> Value {
        let line = |step: Option<Step>| step.and_then(Step::location).map(|at| at.line);
        let decider = match self.cause {
            Absence::LeftLoop | Absence::OtherWay(_) => self.by,
            _ => self.by.and_then(Step::guard),
        };
        json!({
            "lanes": self.lanes.to_string(),
            "cause": self.cause_name(),
            "line": line(self.by),
            "step": self.by.map(|step| step.index),
            "condition": decider.and_then(Step::condition),
            "rejoin_line": line(self.resumes),
            "rejoin_step": self.resumes.map(|step| step.index),
        })
    }
}
