//! Gathers findings: one for each place in the code, with a count.

use rustc_hash::FxHashMap;
use trace_format::{Code, Finding, GroupLog, Location, OtherAccess};
use wavedbg_findings::{HELPER_LOOP, OUT_OF_BOUNDS, STEP_LIMIT};

/// What makes two sightings the same finding.
pub type Key = (Code, [Option<Location>; 2]);

/// What is said about a finding the first time.
pub struct Description {
    pub message: String,
    pub location: Option<Location>,
    pub related: Vec<(Option<Location>, String)>,
}

#[derive(Default)]
pub struct Findings {
    /// Each with the turn of its workgroup.
    found: Vec<(u64, Key, Finding)>,
    by_key: FxHashMap<Key, usize>,
}

impl Findings {
    /// The findings of all machines, as one machine would have found them.
    pub fn merge(all: impl Iterator<Item = Self>) -> Vec<Finding> {
        let mut sightings: Vec<_> = all.flat_map(|findings| findings.found).collect();
        sightings.sort_by_key(|&(turn, ..)| turn);
        let mut merged = Self::default();
        for (turn, key, finding) in sightings {
            if let Some(known) =
                merged.get_mut(key).filter(|known| finding.severity < known.severity)
            {
                super::bounds::escalate(known);
            }
            merged.add(turn, key, finding.count, || finding);
        }
        // A read out of bounds whose value is used is not harmless too.
        let by_key = merged.by_key;
        merged.found.retain(|&(_, (code, [at, again]), _)| {
            code != OUT_OF_BOUNDS || again.is_none() || !by_key.contains_key(&(code, [at, None]))
        });
        merged.found.into_iter().map(|(.., finding)| finding).collect()
    }

    /// A finding belongs to the wave's next event, which a run that stops never records.
    pub fn keep_steps_within(&mut self, groups: &[GroupLog]) {
        for (.., finding) in &mut self.found {
            let group = groups.iter().find(|log| log.group == finding.group);
            let last = group
                .and_then(|log| log.waves.get(finding.wave as usize)?.log.len().checked_sub(1));
            // The finding that stopped the run is best seen where the recording ends.
            let wanted = finding
                .step
                .or([STEP_LIMIT, HELPER_LOOP].contains(&finding.code).then_some(u32::MAX));
            finding.step = wanted.zip(last).map(|(step, last)| step.min(last as u32));
        }
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut Finding> {
        self.by_key.get(&key).map(|&index| &mut self.found[index].2)
    }

    /// Says which memory a finding is about and what mends it, unless that has been said.
    pub(super) fn explain(&mut self, key: Key, about: impl FnOnce() -> (String, Option<String>)) {
        if let Some(finding) = self.get_mut(key).filter(|finding| finding.subject.is_none()) {
            let (subject, help) = about();
            (finding.subject, finding.help) = (Some(subject), help);
        }
    }

    /// Says who made the other access of a race, unless that has been said.
    pub(super) fn name_other(&mut self, key: Key, other: impl FnOnce() -> OtherAccess) {
        if let Some(&index) = self.by_key.get(&key) {
            self.found[index].2.other.get_or_insert_with(other);
        }
    }

    /// Moves the newest finding to the event that its wave has just recorded.
    pub(super) fn point_at_last_event(&mut self) {
        if let Some((.., finding)) = self.found.last_mut() {
            finding.step = finding.step.map(|step| step.saturating_sub(1));
        }
    }

    pub(super) fn add(&mut self, turn: u64, key: Key, count: u64, first: impl FnOnce() -> Finding) {
        match self.by_key.get(&key) {
            Some(&index) => self.found[index].2.count += count,
            None => {
                self.by_key.insert(key, self.found.len());
                self.found.push((turn, key, first()));
            }
        }
    }
}
