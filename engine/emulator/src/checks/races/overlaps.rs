//! Notices when two workgroups touch the same bytes of a buffer, with three bits for each granule.
//!
//! Most dispatches never do, so their race records can be dropped with each workgroup.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::Scrutiny;
use crate::checks::Needs;
use crate::job::Job;

/// The granules of a page.
pub const PAGE: usize = 64;

/// A bit for each granule of a page that was read, written, or changed by an atomic.
pub type Touched = [u64; 3];
pub const READ: usize = 0;
pub const WRITTEN: usize = 1;
pub const ATOMIC: usize = 2;

/// The default watches nothing.
#[derive(Default)]
pub struct Overlaps {
    /// By allocation and page.
    pages: Vec<Box<[[AtomicU64; 3]]>>,
}

impl Overlaps {
    pub fn new(job: &Job<'_>, needs: &Needs) -> Self {
        let wanted = job.options.checks && job.group_count > 1;
        let pages = job.layout.usage.iter().zip(&needs.scrutiny).map(|(usage, &scrutiny)| {
            let watched = wanted && usage.written && usage.is_buffer();
            let watched = watched && scrutiny != Scrutiny::Dispatch;
            let count = if watched { usage.for_races().granules().div_ceil(PAGE) } else { 0 };
            // Memory that the system zeroes is first touched by whichever thread needs it.
            bytemuck::zeroed_slice_box(count)
        });
        Self { pages: pages.collect() }
    }

    /// Adds what one workgroup did to a page. True if that could race with another's accesses.
    #[inline(always)]
    pub fn add(&self, allocation: usize, page: usize, mut own: Touched) -> bool {
        let Some(all) = self.pages.get(allocation).and_then(|pages| pages.get(page)) else {
            return false;
        };
        // With one kind for each granule, a workgroup never takes its own bits for another's.
        own[WRITTEN] |= own[READ] & own[ATOMIC];
        (own[READ], own[ATOMIC]) = (own[READ] & !own[WRITTEN], own[ATOMIC] & !own[WRITTEN]);
        let mut meets = 0;
        for kind in [READ, WRITTEN, ATOMIC].into_iter().filter(|&kind| own[kind] != 0) {
            // Each sets its bits before it looks at the others, so of two rivals one sees the other.
            // A `fetch_or` begins with a load. On fresh memory that makes the system map a page of zeros,
            // which it must then take away from every CPU.
            let first = all[kind].compare_exchange(0, own[kind], SeqCst, SeqCst);
            let alike = first.unwrap_or_else(|_| all[kind].fetch_or(own[kind], SeqCst));
            let others = all[(kind + 1) % 3].load(SeqCst) | all[(kind + 2) % 3].load(SeqCst);
            meets |= own[kind] & if kind == WRITTEN { others | alike } else { others };
        }
        meets != 0
    }
}
