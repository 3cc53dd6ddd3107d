//! What orders two accesses by different threads: barriers, and fences around atomics.
//!
//! A clock ticks at each of these, and an access remembers its time. Fences and atomics are followed
//! by wave and without their addresses, which errs toward finding no race.

use crate::ir::Fence;
use crate::mask::Mask;

/// What one wave has done, as times.
#[derive(Clone, Copy, Default)]
struct WaveClock {
    /// Its last barrier of its own.
    joined: u64,
    fenced: u64,
    /// Its accesses before this were followed by a fence and then an atomic write.
    released: u64,
    /// Its last atomic read, and the last that was followed by a fence.
    observed: u64,
    acquired: u64,
    /// The same for atomics on buffers, through which other workgroups are seen.
    observed_buffer: bool,
    acquired_buffer: bool,
}

#[derive(Clone, Copy)]
struct GroupClock {
    group: [u32; 3],
    start: u64,
    released: u64,
}

pub struct Ordering {
    wave_size: usize,
    pub now: u64,
    pub group_start: u64,
    /// The last barrier, and the last that covered buffers.
    pub barrier: u64,
    pub buffer_barrier: u64,
    /// The last that covered buffers without the help of a fence behind it.
    pub full_barrier: u64,
    /// Whether a fence has covered buffers since the last barrier.
    buffers_fenced: bool,
    waves: Vec<WaveClock>,
    /// The workgroups so far if records outlive them, else only the current one.
    groups: Vec<GroupClock>,
    remembers: bool,
}

impl Ordering {
    pub fn new(wave_size: usize, waves: usize, remembers: bool) -> Self {
        Self {
            wave_size,
            now: 0,
            group_start: 0,
            barrier: 0,
            buffer_barrier: 0,
            full_barrier: 0,
            buffers_fenced: false,
            waves: vec![WaveClock::default(); waves],
            groups: Vec::new(),
            remembers,
        }
    }

    pub fn begin_group(&mut self, group: [u32; 3]) {
        self.now += 1;
        (self.group_start, self.barrier, self.buffer_barrier) = (self.now, self.now, self.now);
        (self.full_barrier, self.buffers_fenced) = (self.now, false);
        self.waves.fill(WaveClock::default());
        if !self.remembers {
            self.groups.clear();
        }
        self.groups.push(GroupClock { group, start: self.now, released: 0 });
    }

    pub fn barrier(&mut self, covers_buffers: bool) {
        self.now += 1;
        self.barrier = self.now;
        if std::mem::take(&mut self.buffers_fenced) || covers_buffers {
            (self.buffer_barrier, self.full_barrier) = (self.now, self.now);
        }
        if self.remembers && self.waves.iter().any(|wave| wave.observed_buffer) {
            self.waves.iter_mut().for_each(|wave| wave.acquired_buffer = true);
        }
    }

    pub fn fence(&mut self, threads: &Mask, fence: Fence) {
        self.now += 1;
        if fence.covers_buffers {
            (self.buffers_fenced, self.buffer_barrier) = (true, self.barrier);
        }
        for (start, _) in threads.waves(self.wave_size) {
            let wave = &mut self.waves[start / self.wave_size];
            (wave.fenced, wave.acquired) = (self.now, wave.observed);
            wave.acquired_buffer |= wave.observed_buffer;
            if fence.joins_wave {
                wave.joined = self.now;
            }
        }
    }

    pub fn atomic(&mut self, threads: &Mask, on_buffer: bool, writes: bool, reads: bool) {
        self.now += 1;
        let mut released = 0;
        for (start, _) in threads.waves(self.wave_size) {
            let wave = &mut self.waves[start / self.wave_size];
            if writes {
                wave.released = wave.fenced;
                released = released.max(wave.fenced).max(self.barrier);
            }
            if reads {
                wave.observed = self.now;
                wave.observed_buffer |= on_buffer;
            }
        }
        if let Some(group) = self.groups.last_mut().filter(|_| on_buffer) {
            group.released = group.released.max(released);
        }
    }

    /// A coherent load has read what an atomic wrote.
    pub fn polled(&mut self, slot: usize) {
        let wave = &mut self.waves[slot / self.wave_size];
        (wave.observed, wave.observed_buffer) = (self.now + 1, true);
    }

    /// Whether something other than a workgroup barrier orders an earlier access before one now.
    pub fn orders(&self, time: u64, earlier: usize, later: usize) -> bool {
        let (from, to) = (earlier / self.wave_size, later / self.wave_size);
        if time < self.group_start {
            return self.waves[to].acquired_buffer && time < self.group_at(time).released;
        }
        (from == to && time < self.waves[to].joined)
            || (time < self.waves[from].released && time < self.waves[to].acquired)
    }

    /// The workgroup that ran at a time, if it is not the current one.
    pub fn other_group(&self, time: u64) -> Option<[u32; 3]> {
        (time < self.group_start).then(|| self.group_at(time).group)
    }

    fn group_at(&self, time: u64) -> GroupClock {
        self.groups[self.groups.partition_point(|group| group.start <= time).saturating_sub(1)]
    }
}
