//! Where the lanes of a load are scattered, it costs about as much to fetch four words for each as one.
//! So the first load of such neighbours copies them all to a *stage* in the frame, for the others.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::allot::Item;
use super::frame;
use super::micro::{Micro, Micros, V};

/// How a load finds its word in a stage.
#[derive(Clone, Copy)]
pub struct Staged {
    /// The stage's offset in the frame, and which of each lane's words it is.
    pub stage: i32,
    pub word: u8,
    /// For the first of the loads: the base-2 logarithm of the words that it copies.
    pub fills: Option<usize>,
}

/// By load and part.
pub type Stages = FxHashMap<(V, usize), Staged>;

/// Loads that share a stage: the position of each among the items, with its word.
struct Neighbours {
    loads: Vec<(usize, u8)>,
    size: usize,
}

/// The loads that find no stage free go without.
pub fn plan(micros: &Micros, items: &[Item]) -> Stages {
    let mut all = neighbours(micros, items);
    all.iter_mut().for_each(|own| own.loads.sort_unstable());
    all.sort_unstable_by_key(|own| own.loads[0]);
    // Each with the position up to which it is in use.
    let mut stages: Vec<_> = frame::stages().map(|stage| (stage, 0)).collect();
    let mut planned = Stages::default();
    for Neighbours { loads, size } in all {
        let (first, last) = (loads[0].0, loads[loads.len() - 1].0);
        let Some((stage, end)) = stages.iter_mut().find(|(_, end)| *end < first) else { continue };
        *end = last;
        for (at, word) in loads {
            let staged = Staged { stage: *stage, word, fills: (at == first).then_some(size) };
            planned.insert((items[at].value, items[at].part), staged);
        }
    }
    planned
}

/// No words are copied from beyond the last load of an aim, whose bounds have been tested.
fn neighbours(micros: &Micros, items: &[Item]) -> Vec<Neighbours> {
    let mut aims = BTreeMap::<(u32, usize), BTreeMap<i64, usize>>::new();
    for (at, item) in items.iter().enumerate() {
        if let Micro::Fetch { aim, distance, .. } = item.micro(micros) {
            aims.entry((aim.0, item.part)).or_default().insert(distance, at);
        }
    }
    let mut all = Vec::new();
    for mut loads in aims.into_values() {
        let farthest = loads.last_key_value().map_or(0, |(&distance, _)| distance);
        while let Some((start, at)) = loads.pop_first() {
            let has = |word: i64| loads.contains_key(&(start + 4 * word));
            let size = match start + 12 <= farthest && (has(2) || has(3)) {
                true => 2,
                false if has(1) => 1,
                false => continue,
            };
            let others = (1..1 << size)
                .filter_map(|word| Some((loads.remove(&(start + 4 * i64::from(word)))?, word)));
            all.push(Neighbours { loads: others.chain([(at, 0)]).collect(), size });
        }
    }
    all
}
