//! Counting the times that a wave meets a breakpoint. The count is a fact of the step, so it is the same
//! from whichever side the step is reached.

use trace_format::LaneMask;

use crate::{Breakpoint, Debugger, Error, Step, StopReason, WaveRef};

/// At which of the times that a wave meets a breakpoint it stops. They count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hits {
    #[default]
    All,
    Only(usize),
    From(usize),
    UpTo(usize),
    Every(usize),
}

impl Hits {
    /// Reads `3`, `== 3`, `>= 3`, `> 3`, `<= 3`, `< 3` or `% 3`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let usage =
            Error::Usage { syntax: "a hit count is N, >= N, > N, <= N, < N or % N", meaning: None };
        let (test, number) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        Ok(match (test.trim(), number.trim().parse::<u32>().map(|it| it as usize)) {
            ("" | "=" | "==", Ok(number)) => Self::Only(number),
            (">=", Ok(number)) => Self::From(number),
            (">", Ok(number)) => Self::From(number + 1),
            ("<=", Ok(number)) => Self::UpTo(number),
            ("<", Ok(number)) => Self::UpTo(number.saturating_sub(1)),
            ("%", Ok(number @ 1..)) => Self::Every(number),
            _ => return Err(usage),
        })
    }

    fn include(self, hit: usize) -> bool {
        match self {
            Self::All => true,
            Self::Only(number) => hit == number,
            Self::From(number) => hit >= number,
            Self::UpTo(number) => hit <= number,
            Self::Every(number) => hit.is_multiple_of(number),
        }
    }
}

impl Breakpoint {
    /// Whether a step that meets it is one of the hits that count.
    pub(crate) fn counts(&self, step: Step) -> bool {
        if self.hits == Hits::All {
            return true;
        }
        let wave = step.wave;
        let key = (wave.recording.number, wave.group().group, wave.number);
        let mut known = self.met.borrow_mut();
        let met = known.entry(key).or_insert_with(|| {
            let meets = |step: &Step| {
                self.stops_at(step.site_id()) && self.test(*step, wave.present()).is_some()
            };
            wave.steps().filter(meets).map(|step| step.index as u32).collect()
        });
        self.hits.include(met.partition_point(|other| *other as usize <= step.index))
    }
}

impl Debugger {
    /// Limits a breakpoint to some of its hits. One that `is_silent` never stops a move.
    pub fn refine_breakpoint(&mut self, number: u32, hits: Hits, is_silent: bool) {
        for breakpoint in self.breakpoints.iter_mut().filter(|it| it.number == number) {
            (breakpoint.hits, breakpoint.is_silent) = (hits, is_silent);
        }
    }

    /// Each time that a silent breakpoint is met among some steps, with its number and the lanes.
    pub fn silent_hits<'a>(
        &'a self,
        wave: WaveRef<'a>,
        steps: std::ops::Range<usize>,
    ) -> impl Iterator<Item = (u32, Step<'a>, LaneMask)> {
        let silent: Vec<_> = self.breakpoints.iter().filter(|it| it.is_silent).collect();
        let steps = if silent.is_empty() { 0..0 } else { steps };
        steps.filter_map(move |index| wave.step(index)).flat_map(move |step| {
            let hit = |it: &&Breakpoint| match it.meets(step, wave.present())?.1 {
                StopReason::Breakpoint { lanes: Some(lanes), .. } => Some((it.number, step, lanes)),
                _ => Some((it.number, step, step.mask())),
            };
            silent.iter().filter_map(hit).collect::<Vec<_>>()
        })
    }
}
