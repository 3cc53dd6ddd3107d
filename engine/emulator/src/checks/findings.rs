//! Gathers findings: one for each place in the code, with a count.

use rustc_hash::FxHashMap;
use trace_format::{Code, Finding, GroupLog, Location, MemoryId, Related};

use crate::machine::Machine;
use crate::mask::Mask;

/// What makes two sightings the same finding.
pub type Key = (Code, [Option<Location>; 2]);

/// What is said about a finding the first time.
pub struct Description {
    pub message: String,
    pub location: Option<Location>,
    pub related: Option<(Option<Location>, String)>,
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
            merged.add(turn, key, finding.count, || finding);
        }
        merged.found.into_iter().map(|(.., finding)| finding).collect()
    }

    /// A finding belongs to the wave's next event, which a run that stops never records.
    pub fn keep_steps_within(&mut self, groups: &[GroupLog]) {
        for (.., finding) in &mut self.found {
            let group = groups.iter().find(|log| log.group == finding.group);
            let last =
                group.and_then(|log| log.waves[finding.wave as usize].log.len().checked_sub(1));
            // The finding that stopped the run is best seen where the recording ends.
            let wanted = finding.step.or((finding.code == Code::StepLimit).then_some(u32::MAX));
            finding.step = wanted.zip(last).map(|(step, last)| step.min(last as u32));
        }
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }

    /// Moves the newest finding to the event that its wave has just recorded.
    pub(super) fn point_at_last_event(&mut self) {
        if let Some((.., finding)) = self.found.last_mut() {
            finding.step = finding.step.map(|step| step.saturating_sub(1));
        }
    }

    fn add(&mut self, turn: u64, key: Key, count: u64, first: impl FnOnce() -> Finding) {
        match self.by_key.get(&key) {
            Some(&index) => self.found[index].2.count += count,
            None => {
                self.by_key.insert(key, self.found.len());
                self.found.push((turn, key, first()));
            }
        }
    }
}

impl Machine<'_> {
    /// Reports that it happened to these threads, if there are any. `describe` gets the first one's slot.
    pub(super) fn found(
        &mut self,
        key: Key,
        threads: &Mask,
        describe: impl FnOnce(&Self, usize) -> Description,
    ) {
        let size = self.job.wave_size;
        let Some((start, lanes)) = threads.waves(size).next() else { return };
        let count = threads.count().into();
        let mut findings = std::mem::take(&mut self.findings);
        findings.add(self.turn, key, count, || {
            let Description { message, location, related } =
                describe(self, start + lanes.0.trailing_zeros() as usize);
            let related =
                related.and_then(|(location, label)| Some(Related { location: location?, label }));
            Finding {
                code: key.0,
                message,
                location,
                related: related.into_iter().collect(),
                group: self.group,
                wave: (start / size) as u32,
                lanes,
                step: self.next_step(start / size),
                wave_size: size as u32,
                count,
            }
        });
        self.findings = findings;
    }

    /// What the source calls a memory.
    pub(super) fn memory_name(&self, memory: MemoryId) -> String {
        let maps = &self.job.plan.maps;
        match (&maps.memories[memory].name, &maps.types[maps.memories[memory].ty]) {
            (name, trace_format::Type::Struct { members, .. })
                if name.is_empty() && members.len() == 1 =>
            {
                members[0].name.clone()
            }
            (name, _) if name.is_empty() => maps.types.name(maps.memories[memory].ty),
            (name, _) => name.clone(),
        }
    }

    /// What the source calls the scalar at an offset, such as `particles[3].mass`.
    pub(super) fn scalar_name(&self, memory: MemoryId, offset: usize) -> String {
        let maps = &self.job.plan.maps;
        let trace_format::Memory { name, ty, .. } = &maps.memories[memory];
        match maps.types.path_at(*ty, offset as u64) {
            Some((path, _)) => format!("{name}{path}").trim_start_matches('.').to_owned(),
            None => self.memory_name(memory),
        }
    }
}
