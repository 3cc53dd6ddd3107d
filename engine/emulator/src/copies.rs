//! The copies of the buffers that one attempt at a dispatch changes.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use trace_format::AllocationId;

use crate::EmulatorError;
use crate::checks::{Coverage, Overlaps};
use crate::job::Job;
use crate::lanes::{SharedBytes, zeroed};
use crate::layout::{Layout, Usage};
use crate::machine::Shared;
use crate::sharing::{Sharing, Turnstile};

/// The buffers of one run, as the dispatch gives them.
pub struct Copies {
    common: Vec<Option<Vec<u8>>>,
    /// None if there is one machine.
    sharings: Vec<Sharing>,
    /// For each machine but the first, its own copy of each buffer that is tallied.
    tallies: Vec<Vec<Option<Vec<u8>>>>,
}

impl Copies {
    pub fn new(job: &Job<'_>, sharings: Vec<Sharing>, machines: usize) -> Self {
        let layout = &job.layout;
        let tally = |(sharing, usage): (&Sharing, &Usage)| {
            let Sharing::Tallied(combiner) = sharing else { return None };
            Some((combiner.identity() as u32).to_le_bytes().repeat(usage.size.div_ceil(4)))
        };
        let tallies =
            (1..machines).map(|_| sharings.iter().zip(&layout.usage).map(tally).collect());
        let common = common(layout).map(|index| own_copy(layout, index)).collect();
        Self { common, tallies: tallies.collect(), sharings }
    }

    pub fn share<'a>(&'a mut self, job: &'a Job<'_>, overlaps: Overlaps) -> Shared<'a> {
        let first = self.common.iter_mut().enumerate().map(|(index, copy)| match copy {
            Some(copy) => SharedBytes::writable(copy),
            None => SharedBytes::read_only(job.layout.contents(index)),
        });
        let mut bytes: Vec<Vec<_>> = vec![first.collect()];
        for tallies in &mut self.tallies {
            let own = tallies.iter_mut().zip(&bytes[0]);
            bytes.push(
                own.map(|(own, &all)| own.as_deref_mut().map_or(all, SharedBytes::writable))
                    .collect(),
            );
        }
        Shared {
            turnstile: Turnstile::new(job, &self.sharings, bytes.len()),
            bytes,
            atomics: Mutex::new(()),
            overlaps,
            coverage: Coverage::new(job),
            suspicions: Mutex::default(),
            abandoned: AtomicBool::new(false),
        }
    }

    /// The buffers after the run, where they are copies.
    pub fn finish(mut self) -> Vec<Option<Vec<u8>>> {
        for tallies in self.tallies {
            for ((all, own), sharing) in self.common.iter_mut().zip(tallies).zip(&self.sharings) {
                let (Some(all), Some(own), Sharing::Tallied(combiner)) = (all, own, sharing) else {
                    continue;
                };
                for (all, own) in all.as_chunks_mut().0.iter_mut().zip(own.as_chunks().0) {
                    let [a, b] = [*all, *own].map(|word| u32::from_le_bytes(word).into());
                    *all = (combiner.apply(a, b) as u32).to_le_bytes();
                }
            }
        }
        self.common
    }
}

/// The allocations that all workgroups have in common, which come first.
fn common(layout: &Layout) -> Range<usize> {
    0..layout.usage.partition_point(|usage| !matches!(usage.id, AllocationId::Shared(_)))
}

fn needs_copy(layout: &Layout, index: usize) -> bool {
    layout.usage[index].written || layout.contents(index).len() != layout.usage[index].size
}

/// Asks the system for the memory of a run, since an allocation that fails later ends the process.
pub fn check_memory(job: &Job<'_>) -> Result<(), EmulatorError> {
    /// For the CPU threads, the checks and the recording.
    const SPARE: u64 = 64 << 20;
    let copied = common(&job.layout).filter(|&index| needs_copy(&job.layout, index));
    let bytes: u64 = copied.map(|index| job.layout.usage[index].size as u64).sum();
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact((bytes + SPARE).try_into().unwrap_or(usize::MAX));
    std::hint::black_box(probe);
    granted.map_err(|_| EmulatorError::OutOfMemory { bytes })
}

/// None where the dispatch's own bytes will do.
fn own_copy(layout: &Layout, index: usize) -> Option<Vec<u8>> {
    let (given, size) = (layout.contents(index), layout.usage[index].size);
    needs_copy(layout, index).then(|| {
        let mut copy = zeroed(size);
        let len = given.len().min(size);
        copy[..len].copy_from_slice(&given[..len]);
        copy
    })
}
