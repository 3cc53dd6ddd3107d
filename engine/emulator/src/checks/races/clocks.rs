//! Happens-before for one storage class, as the Vulkan memory model defines it: a vector clock for each
//! thread, which fences, barriers and atomics pass on.
//!
//! Workgroups run one after the other. What an earlier one released is a node of a graph, so a chain of
//! workgroups takes room in step with its length.

use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::layout::Position;
use crate::memory_model::{Class, Scope, Semantics};

/// The scopes that reach another thread.
const SCOPES: [Scope; 3] = [Scope::Wave, Scope::Workgroup, Scope::Device];
/// The most nodes that a clock names directly.
const MAX_NODES: usize = 8;

/// The accesses that are ordered before some point.
#[derive(Clone, Default, PartialEq)]
struct Seen {
    /// Those of all the threads of the workgroup before this time.
    floor: u64,
    /// Those of single threads before a later time, by rising slot.
    threads: Vec<(u32, u64)>,
    /// Those that these nodes hold or lead to, rising.
    nodes: SmallVec<[usize; 2]>,
}

impl Seen {
    fn covers(&self, slot: usize, time: u64) -> bool {
        let own = self.threads.binary_search_by_key(&(slot as u32), |&(slot, _)| slot);
        time < own.map_or(self.floor, |at| self.threads[at].1)
    }
}

/// A clock of the workgroup that began at `start`.
struct Node {
    start: u64,
    seen: Arc<Seen>,
}

/// A search from one node back through the graph, as far as it has had to go.
#[derive(Default)]
struct Search {
    open: BinaryHeap<(u64, usize)>,
    met: FxHashSet<usize>,
    by_start: FxHashMap<u64, Vec<usize>>,
}

#[derive(Clone, Default)]
struct Thread {
    seen: Arc<Seen>,
    /// By scope: its clock and the time at its last release. The time is 0 where the clock has it.
    released: [Option<(Arc<Seen>, u64)>; 3],
    /// By scope: what atomics and barriers have brought it, and an acquire would make its own.
    offered: [Option<Arc<Seen>>; 3],
}

/// What an atomic does to the releases at its address.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub scope: Scope,
    pub reads: bool,
    pub writes: bool,
    pub replaces: bool,
}

pub struct Clocks {
    pub class: Class,
    /// Whether threads that meet also lend each other their fences of the device's scope. The model does
    /// not promise that, but devices work so, and much code relies on it.
    pub is_lenient: bool,
    wave_size: usize,
    thread_count: usize,
    start: u64,
    threads: Vec<Thread>,
    /// What atomics have released to one wave, or with no wave to the workgroup.
    local: FxHashMap<(Position, Option<usize>), Arc<Seen>>,
    /// What they have released to the device.
    global: FxHashMap<Position, Node>,
    nodes: Vec<Node>,
    searches: FxHashMap<usize, Search>,
    /// The last two clocks that were joined, and the result. Most threads join the same.
    last_join: Option<[Arc<Seen>; 3]>,
}

impl Clocks {
    pub fn new(
        class: Class,
        is_lenient: bool,
        wave_size: usize,
        slots: usize,
        thread_count: usize,
    ) -> Self {
        let (local, global, nodes, searches) = Default::default();
        let threads = vec![Thread::default(); slots];
        Self {
            class,
            is_lenient,
            wave_size,
            thread_count,
            start: 0,
            threads,
            local,
            global,
            nodes,
            searches,
            last_join: None,
        }
    }

    pub fn begin_group(&mut self, now: u64) {
        self.start = now;
        self.threads.fill(Thread::default());
        self.local.clear();
        self.searches.clear();
    }

    /// The slots are in rising order, here and below.
    pub fn fence(&mut self, slots: &[usize], semantics: Semantics, now: u64) {
        if !semantics.covers(self.class) {
            return;
        } else if semantics.acquires {
            self.acquire(slots, semantics.scope);
        }
        for &slot in slots.iter().filter(|_| semantics.releases) {
            let Thread { seen, released, .. } = &mut self.threads[slot];
            released[..semantics.scope as usize].fill(Some((seen.clone(), now)));
        }
    }

    /// A barrier at which these threads of one wave, or all those of the workgroup, wait for each other.
    pub fn barrier(&mut self, slots: &[usize], among: Scope, semantics: Semantics, now: u64) {
        self.fence(slots, semantics, now);
        let is_whole = semantics.orders_workgroup(self.class) && among == Scope::Workgroup;
        let size = self.wave_size;
        for wave in slots.chunk_by(|a, b| a / size == b / size).filter(|_| !is_whole) {
            self.offer(wave, Scope::Wave);
        }
        if among == Scope::Workgroup {
            self.offer(slots, among);
        }
        // In GLSL a barrier completes the fences before it, whichever classes it names itself.
        if semantics.acquires {
            self.acquire(slots, among.min(semantics.scope));
        }
        self.fence(slots, semantics, now);
        if semantics.acquires {
            self.lend(slots);
        }
    }

    /// Under the lenient rule, these threads share what they have released to the device, and what
    /// they have learned from it.
    pub fn lend(&mut self, slots: &[usize]) {
        if !self.is_lenient {
            return;
        }
        self.acquire(slots, Scope::Device);
        let nodes = slots.iter().flat_map(|&slot| &self.threads[slot].seen.nodes).copied();
        let learned = self.tidy(Seen { nodes: nodes.collect(), ..Seen::default() });
        let released = self.releases(slots, Scope::Device);
        for &slot in slots {
            self.threads[slot].seen = self.join(&self.threads[slot].seen.clone(), &learned);
            self.threads[slot].released[level(Scope::Device)] =
                released.clone().map(|all| (all, 0));
        }
    }

    /// One thread's atomic, or its coherent read. All threads know of the accesses before `floor`.
    pub fn atomic(&mut self, slot: usize, at: Position, exchange: Exchange, floor: u64) {
        for scope in SCOPES.into_iter().filter(|&scope| scope <= exchange.scope) {
            let key = (at, (scope == Scope::Wave).then_some(slot / self.wave_size));
            let held = match scope {
                Scope::Device => self.take_global(at),
                _ if self.local.is_empty() => None,
                _ => self.local.remove(&key),
            };
            if let Some(held) = held.as_ref().filter(|_| exchange.reads) {
                self.give(slot, scope, held);
            }
            let held = held.filter(|_| !exchange.replaces);
            let is_news = |(_, time): &(_, u64)| scope == Scope::Device || *time > floor;
            let has_news = self.threads[slot].released[level(scope)].as_ref().is_some_and(is_news);
            let own =
                (exchange.writes && has_news).then(|| self.releases(&[slot], scope)).flatten();
            let seen = match (held, own) {
                (Some(held), Some(own)) => self.join(&held, &own),
                (Some(seen), None) | (None, Some(seen)) => seen,
                (None, None) => continue,
            };
            match scope {
                Scope::Device => drop(self.global.insert(at, Node { start: self.start, seen })),
                _ => drop(self.local.insert(key, seen)),
            }
        }
    }

    /// Whether an access at `time`, in the workgroup that began at `start`, happens before what the
    /// thread `later` does now.
    pub fn orders(&mut self, start: u64, (earlier, time): (usize, u64), later: usize) -> bool {
        let (seen, nodes) = (&self.threads[later].seen, &self.nodes);
        if start == self.start {
            return seen.covers(earlier, time);
        }
        seen.nodes.iter().any(|&root| {
            let Search { open, met, by_start } = self.searches.entry(root).or_default();
            open.extend(met.insert(root).then_some((nodes[root].start, root)));
            while let Some(&(own, node)) = open.peek().filter(|(own, _)| *own >= start) {
                open.pop();
                by_start.entry(own).or_default().push(node);
                let new = nodes[node].seen.nodes.iter().filter(|&&parent| met.insert(parent));
                open.extend(new.map(|&parent| (nodes[parent].start, parent)));
            }
            by_start
                .get(&start)
                .into_iter()
                .flatten()
                .any(|&node| nodes[node].seen.covers(earlier, time))
        })
    }

    fn acquire(&mut self, slots: &[usize], scope: Scope) {
        for &slot in slots {
            for level in 0..scope as usize {
                if let Some(offered) = self.threads[slot].offered[level].take() {
                    self.threads[slot].seen = self.join(&self.threads[slot].seen.clone(), &offered);
                }
            }
        }
    }

    /// Each of these threads is offered what all of them have released to a scope.
    fn offer(&mut self, slots: &[usize], scope: Scope) {
        if let Some(all) = self.releases(slots, scope) {
            slots.iter().for_each(|&slot| self.give(slot, scope, &all));
        }
    }

    fn give(&mut self, slot: usize, scope: Scope, seen: &Arc<Seen>) {
        let before = self.threads[slot].offered[level(scope)].take();
        let both = before.map_or_else(|| seen.clone(), |before| self.join(&before, seen));
        self.threads[slot].offered[level(scope)] = Some(both);
    }

    /// All that these threads have released to a scope.
    fn releases(&mut self, slots: &[usize], scope: Scope) -> Option<Arc<Seen>> {
        let (mut all, mut last) = (Seen::default(), None);
        for &slot in slots {
            let Some((seen, time)) = &self.threads[slot].released[level(scope)] else { continue };
            all.threads.push((slot as u32, *time));
            if last.replace(Arc::as_ptr(seen)) != Some(Arc::as_ptr(seen)) {
                add(&mut all, seen);
            }
        }
        last.map(|_| self.tidy(all))
    }

    /// The release at an address, as a clock of the current workgroup.
    fn take_global(&mut self, at: Position) -> Option<Arc<Seen>> {
        let node = self.global.remove(&at)?;
        if node.start == self.start {
            return Some(node.seen);
        }
        self.nodes.push(node);
        Some(Arc::new(Seen {
            nodes: [self.nodes.len() - 1].into_iter().collect(),
            ..Seen::default()
        }))
    }

    fn join(&mut self, a: &Arc<Seen>, b: &Arc<Seen>) -> Arc<Seen> {
        match &self.last_join {
            _ if Arc::ptr_eq(a, b) => return a.clone(),
            Some([x, y, both]) if Arc::ptr_eq(a, x) && Arc::ptr_eq(b, y) => return both.clone(),
            _ => {}
        }
        let mut both = Seen::clone(a);
        add(&mut both, b);
        let both = self.tidy(both);
        let both = [a, b].into_iter().find(|known| **known == both).cloned().unwrap_or(both);
        self.last_join = Some([a.clone(), b.clone(), both.clone()]);
        both
    }

    /// Sorts the lists of a clock, and makes them as short as they can be.
    fn tidy(&mut self, mut seen: Seen) -> Arc<Seen> {
        seen.threads.sort_by_key(|&(slot, time)| (slot, std::cmp::Reverse(time)));
        seen.threads.dedup_by_key(|&mut (slot, _)| slot);
        if seen.threads.len() == self.thread_count {
            let times = seen.threads.iter().map(|&(_, time)| time);
            seen.floor = seen.floor.max(times.min().unwrap_or(0));
        }
        seen.threads.retain(|&(_, time)| time > seen.floor);
        seen.nodes.sort_unstable();
        seen.nodes.dedup();
        if seen.nodes.len() > MAX_NODES {
            let nodes = std::mem::take(&mut seen.nodes);
            seen.nodes.push(self.nodes.len());
            self.nodes.push(Node {
                start: self.start,
                seen: Arc::new(Seen { nodes, ..Seen::default() }),
            });
        }
        Arc::new(seen)
    }
}

/// The place of a scope in [`SCOPES`].
fn level(scope: Scope) -> usize {
    scope as usize - 1
}

fn add(to: &mut Seen, more: &Seen) {
    to.floor = to.floor.max(more.floor);
    to.threads.extend(&more.threads);
    to.nodes.extend_from_slice(&more.nodes);
}
