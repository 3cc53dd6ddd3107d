//! How CPU threads share the atomics on buffers, so that the result is that of running the workgroups
//! one after the other.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use trace_format::{MemoryId, Table};

use crate::ir::{AtomicOp, Combiner, Inst};
use crate::job::Job;
use crate::program::Program;
use crate::sources::AccessKind;

/// The largest buffer of which each CPU thread may have a copy.
const MAX_TALLY_BYTES: usize = 1 << 20;

/// What the atomics on one allocation need.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Their order cannot show, and each holds a lock.
    Locked,
    /// Nothing else touches it. Each thread has a copy, and the copies are combined at the end.
    Tallied(Combiner),
    /// A workgroup does them only once no earlier one can.
    InTurn,
}

/// For each allocation. Without `tallies`, a recorded atomic may look at a buffer at any time.
pub fn sharings(job: &Job<'_>, tallies: bool) -> Vec<Sharing> {
    let sharing = |(allocation, usage): (usize, &crate::layout::Usage)| {
        let is_on_it = |inst: &&Inst| {
            let windows = inst.access().map(|(access, _)| &job.layout.windows[access.memory]);
            windows.is_some_and(|all| all.iter().any(|window| window.allocation == allocation))
        };
        let mut combiners = job.plain.distinct_accesses().filter(is_on_it).map(|inst| match inst {
            Inst::Atomic(atomic) if atomic.access.bytes == 4 => Some(atomic.op),
            _ => None,
        });
        if !usage.is_buffer() || !usage.written {
            return Sharing::Locked;
        } else if job.order_matters(|other| other.id == usage.id) {
            return Sharing::InTurn;
        }
        match combiners.next().flatten().filter(|&first| combiners.all(|it| it == Some(first))) {
            Some(AtomicOp::Combine(combiner))
                if tallies && usage.size <= MAX_TALLY_BYTES && usage.shift == 2 =>
            {
                Sharing::Tallied(combiner)
            }
            _ => Sharing::Locked,
        }
    };
    job.layout.usage.iter().enumerate().map(sharing).collect()
}

/// What an atomic on a memory has to do first.
#[derive(Clone, Copy, Default)]
pub struct Precaution {
    pub locks: bool,
    pub waits: bool,
}

/// Lets workgroups past their ordered atomics one after the other, while the rest of them overlaps.
pub struct Turnstile {
    pub precautions: Table<MemoryId, Precaution>,
    /// For each machine, the lowest turn for which it may still need an ordered atomic.
    claims: Vec<Claim>,
    /// The microseconds of long waits, which no thread has answered for yet. They mean that some thread
    /// has no core.
    stalls: AtomicU64,
}

/// Each has a cache line of its own.
#[repr(align(128))]
struct Claim(AtomicU64);

impl Turnstile {
    /// With no `sharings` there is one machine, and nothing to take care of.
    pub fn new(job: &Job<'_>, sharings: &[Sharing], machines: usize) -> Self {
        let precaution = |(memory, windows): (MemoryId, &Vec<crate::layout::Window>)| {
            let has =
                |wanted| windows.iter().any(|it| sharings.get(it.allocation) == Some(&wanted));
            let is_common = job.is_in_buffer(memory);
            Precaution { locks: is_common && has(Sharing::Locked), waits: has(Sharing::InTurn) }
        };
        let claims = (0..machines).map(|_| Claim(AtomicU64::new(u64::MAX))).collect();
        Self {
            precautions: job.layout.windows.iter().map(precaution).collect(),
            claims,
            stalls: AtomicU64::new(0),
        }
    }

    pub fn is_needed(&self) -> bool {
        self.precautions.values().iter().any(|precaution| precaution.waits)
    }

    /// Whether an instruction must wait for its workgroup's turn.
    pub fn holds_up(&self, job: &Job<'_>, inst: &Inst) -> bool {
        let Some((access, _)) = inst.access() else { return false };
        self.precautions[access.memory].waits
            && !matches!(job.sources.access(access.id).kind, AccessKind::Read | AccessKind::Write)
    }

    /// The first block from which no lane can come to such an instruction.
    pub fn first_free_block(&self, job: &Job<'_>, program: &Program) -> usize {
        let waits = |block: &crate::program::RunBlock| {
            block.instructions().any(|it| self.holds_up(job, it))
        };
        let Some(last) = program.blocks.iter().rposition(waits) else { return 0 };
        program.blocks[..=last].iter().map(|block| block.loop_end).fold(last + 1, usize::max)
    }

    /// Promises that a machine does no ordered atomic for a turn below this one.
    pub fn claim(&self, machine: usize, turn: u64) {
        self.claims[machine].0.store(turn, Ordering::Release);
    }

    /// Waits until no earlier workgroup has a claim, or until `is_over`. Returns how long that took.
    pub fn wait(&self, turn: u64, is_over: impl Fn() -> bool) -> Duration {
        const SPINS: u32 = 1 << 10;
        let is_due = || self.claims.iter().all(|claim| claim.0.load(Ordering::Acquire) >= turn);
        if is_due() {
            return Duration::ZERO;
        }
        let (started, mut spins) = (Instant::now(), 0);
        while !is_due() && !is_over() {
            spins = SPINS.min(spins + 1);
            if spins < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        let waited = started.elapsed();
        if spins == SPINS {
            self.stalls.fetch_add(waited.as_micros() as u64, Ordering::Relaxed);
        }
        waited
    }

    /// The long waits of all threads since the last call.
    pub fn take_stalls(&self) -> Duration {
        match self.stalls.load(Ordering::Relaxed) {
            0 => Duration::ZERO,
            _ => Duration::from_micros(self.stalls.swap(0, Ordering::Relaxed)),
        }
    }
}

/// Tells a CPU thread to rest while it mostly waits, or mostly holds the others up.
pub struct Pace {
    since: Instant,
    rest: Duration,
}

impl Pace {
    /// At its start a thread waits about half as long, while another makes its machine code.
    const SPELL: Duration = Duration::from_millis(3);
    const FIRST_REST: Duration = Duration::from_millis(2);
    const LONGEST_REST: Duration = Duration::from_millis(128);

    pub fn new() -> Self {
        Self { since: Instant::now(), rest: Self::FIRST_REST }
    }

    /// Judges the time since the last verdict, once the thread has `waited` long enough for one.
    pub fn rest(&mut self, waited: &mut Duration) -> Option<Duration> {
        if *waited < Self::SPELL {
            return None;
        }
        let is_idle = std::mem::take(waited) * 5 > self.since.elapsed() * 2;
        let rest = is_idle.then_some(self.rest);
        self.rest = rest.map_or(Self::FIRST_REST, |rest| Self::LONGEST_REST.min(4 * rest));
        self.since = Instant::now() + rest.unwrap_or_default();
        rest
    }
}
