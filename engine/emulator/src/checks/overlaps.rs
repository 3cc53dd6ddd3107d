//! Notices when two workgroups touch the same bytes of a buffer, with three bits for each granule.
//!
//! Most dispatches never do, so their race records can be dropped with each workgroup.

use crate::job::Job;
use crate::layout::StorageKind;

/// The granules of a page.
pub const PAGE: usize = 64;

/// A bit for each granule of a page that was read, written, or changed by an atomic.
pub type Touched = [u64; 3];
pub const READ: usize = 0;
pub const WRITTEN: usize = 1;
pub const ATOMIC: usize = 2;

pub struct Overlaps {
    /// By storage and page.
    pages: Vec<Vec<Touched>>,
}

impl Overlaps {
    pub fn new(job: &Job<'_>, remembered: &[bool]) -> Self {
        let wanted = job.options.checks && job.group_count > 1;
        let pages = job.layout.storages.iter().zip(remembered).map(|(storage, &remembered)| {
            let watched =
                wanted && storage.written && storage.kind == StorageKind::Buffer && !remembered;
            let count = if watched { storage.granules().div_ceil(PAGE) } else { 0 };
            vec![[0; 3]; count]
        });
        Self { pages: pages.collect() }
    }

    /// Adds what one workgroup did to a page. True if that could race with another's accesses.
    pub fn add(&mut self, storage: usize, page: usize, own: Touched) -> bool {
        let Some(all) = self.pages[storage].get_mut(page) else { return false };
        let others =
            std::mem::replace(all, [READ, WRITTEN, ATOMIC].map(|kind| all[kind] | own[kind]));
        let meets = |kind: usize, rivals: &[usize]| {
            rivals.iter().any(|&rival| own[kind] & others[rival] != 0)
        };
        meets(WRITTEN, &[READ, WRITTEN, ATOMIC])
            || meets(READ, &[WRITTEN, ATOMIC])
            || meets(ATOMIC, &[READ, WRITTEN])
    }
}
