//! What orders two accesses by different threads: barriers, and fences around atomics.
//!
//! A clock ticks at each of these, and an access remembers its time. Most runs need only the time of the
//! last barrier that ordered everything. [`Clocks`] are kept for the classes whose accesses have records.

use trace_format::Group;

use super::clocks::{Clocks, Exchange};
use crate::job::Job;
use crate::layout::Position;
use crate::mask::Mask;
use crate::memory_model::{Class, Scope, Semantics};

/// How an earlier access stands to a later one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Ordered,
    /// Only by a barrier that does not cover its class, or by another thread's fence.
    Loose,
    Unordered,
}

pub struct Ordering {
    wave_size: usize,
    pub now: u64,
    pub group_start: u64,
    /// The time of the last workgroup barrier, and how many the workgroup has passed.
    pub barrier: u64,
    pub phase: u32,
    /// By class: every access before this is ordered for all threads.
    pub floors: [u64; 3],
    /// By class: whether there was an access since all threads last released it.
    pub is_open: [bool; 3],
    clocks: Vec<Clocks>,
    /// The workgroups so far with their starts if records outlive them, else only the current one.
    groups: Vec<(Group, u64)>,
    remembers: bool,
}

impl Ordering {
    /// `watched` gives, by class, the scope within which accesses are judged; `Thread` if none are.
    pub fn new(job: &Job<'_>, watched: [Scope; 3]) -> Self {
        let mut clocks = Vec::new();
        for (class, scope) in Class::ALL.into_iter().zip(watched) {
            let count = job.everyone.count() as usize;
            let new = |is_lenient| Clocks::new(class, is_lenient, job.wave_size, job.slots, count);
            clocks.extend((scope > Scope::Thread).then(|| new(false)));
            clocks.extend((scope == Scope::Device).then(|| new(true)));
        }
        Self {
            wave_size: job.wave_size,
            now: 0,
            group_start: 0,
            barrier: 0,
            phase: 0,
            floors: [0; 3],
            is_open: [false; 3],
            clocks,
            groups: Vec::new(),
            remembers: watched.contains(&Scope::Device),
        }
    }

    #[inline(always)]
    pub fn has_clocks(&self) -> bool {
        !self.clocks.is_empty()
    }

    pub fn begin_group(&mut self, group: Group) {
        self.now += 1;
        (self.group_start, self.barrier, self.phase) = (self.now, self.now, 0);
        (self.floors, self.is_open) = ([self.now; 3], [false; 3]);
        self.clocks.iter_mut().for_each(|clocks| clocks.begin_group(self.now));
        if !self.remembers {
            self.groups.clear();
        }
        self.groups.push((group, self.now));
    }

    /// Returns, by class, whether it orders all that these threads did before it. They are whole
    /// workgroups, and fewer than `everyone` only in a bundle.
    pub fn barrier(&mut self, threads: &Mask, everyone: &Mask, semantics: Semantics) -> [bool; 3] {
        self.now += 1;
        (self.barrier, self.phase) = (self.now, self.phase + 1);
        let were_open = self.is_open;
        self.close(semantics);
        let acquires = semantics.acquires && semantics.scope >= Scope::Workgroup;
        let orders = self.is_open.map(|is_open| acquires && !is_open);
        if threads != everyone {
            self.is_open = were_open;
            return orders;
        }
        for (floor, _) in self.floors.iter_mut().zip(orders).filter(|&(_, orders)| orders) {
            *floor = self.now;
        }
        if self.has_clocks() {
            let slots: Vec<usize> = everyone.slots().collect();
            for clocks in &mut self.clocks {
                clocks.barrier(&slots, Scope::Workgroup, semantics, self.now);
            }
        }
        orders
    }

    /// With `joins_wave`, the threads of each wave also wait for each other.
    pub fn fence(
        &mut self,
        threads: &Mask,
        everyone: &Mask,
        semantics: Semantics,
        joins_wave: bool,
    ) {
        self.now += 1;
        if threads == everyone {
            self.close(semantics);
        }
        if !self.has_clocks() {
            return;
        }
        let (slots, size): (Vec<usize>, _) = (threads.slots().collect(), self.wave_size);
        for clocks in &mut self.clocks {
            for wave in slots.chunk_by(|a, b| a / size == b / size) {
                if joins_wave {
                    clocks.barrier(wave, Scope::Wave, semantics, self.now);
                    continue;
                }
                clocks.fence(wave, semantics, self.now);
                if semantics.covers(clocks.class)
                    && semantics.scope == Scope::Device
                    && semantics.acquires
                {
                    clocks.lend(wave);
                }
            }
        }
    }

    pub fn atomic(&mut self, slot: usize, at: Position, exchange: Exchange) {
        let widest = if self.remembers { Scope::Device } else { Scope::Workgroup };
        let exchange = Exchange { scope: exchange.scope.min(widest), ..exchange };
        for clocks in &mut self.clocks {
            clocks.atomic(slot, at, exchange, self.floors[clocks.class as usize]);
        }
    }

    /// How an access by the thread `earlier` at `time` stands to what the thread `later` does now.
    pub fn relation(
        &mut self,
        class: Class,
        (earlier, time): (usize, u64),
        later: usize,
    ) -> Relation {
        let (start, is_own_group) = (self.group_at(time).1, time >= self.group_start);
        if is_own_group && (earlier == later || time < self.floors[class as usize]) {
            return Relation::Ordered;
        }
        let mut orders = |is_lenient| {
            let mut own = self
                .clocks
                .iter_mut()
                .filter(|it| (it.class, it.is_lenient) == (class, is_lenient));
            own.any(|clocks| clocks.orders(start, (earlier, time), later))
        };
        match is_own_group {
            _ if orders(false) => Relation::Ordered,
            true if class != Class::Shared && time < self.barrier => Relation::Loose,
            false if orders(true) => Relation::Loose,
            true | false => Relation::Unordered,
        }
    }

    /// The narrowest scope that holds the thread `earlier` at `time` and the thread `later` now.
    pub fn distance(&self, (earlier, time): (usize, u64), later: usize) -> Scope {
        match earlier / self.wave_size == later / self.wave_size {
            _ if time < self.group_start => Scope::Device,
            true => Scope::Wave,
            false => Scope::Workgroup,
        }
    }

    /// The workgroup that ran at a time, and when it began.
    pub fn group_at(&self, time: u64) -> (Group, u64) {
        self.groups[self.groups.partition_point(|&(_, start)| start <= time).saturating_sub(1)]
    }

    /// All threads have passed a fence.
    fn close(&mut self, semantics: Semantics) {
        let releases = semantics.releases && semantics.scope >= Scope::Workgroup;
        for (is_open, is_covered) in self.is_open.iter_mut().zip(semantics.classes) {
            *is_open &= !(releases && is_covered);
        }
    }
}
