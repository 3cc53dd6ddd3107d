//! Puts the moves of an edge, which happen all at once, into an order.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Move, Val};
use crate::program::RunMove;

/// Each move comes with whether its source is never read again. Such a register, and one that the
/// edge overwrites anyway, is handed over by a swap instead of being copied.
pub fn sequence(mut moves: Vec<(Move, bool)>) -> Vec<RunMove> {
    let kept: FxHashSet<Val> =
        moves.iter().filter(|(step, _)| step.to == step.from).map(|(step, _)| step.to).collect();
    moves.retain(|(step, _)| step.to != step.from);
    let writers: FxHashMap<Val, usize> =
        moves.iter().enumerate().map(|(at, (step, _))| (step.to, at)).collect();
    let mut readers = FxHashMap::<Val, usize>::default();
    for (step, _) in &moves {
        *readers.entry(step.from).or_default() += 1;
    }
    let mut ready: Vec<usize> =
        (0..moves.len()).filter(|&at| !readers.contains_key(&moves[at].0.to)).collect();
    let mut done = vec![false; moves.len()];
    let mut ordered = Vec::new();
    while let Some(at) = ready.pop() {
        let (Move { to, from, escapes }, dies) = moves[at];
        let left = readers.get_mut(&from).expect("every source was counted");
        *left -= 1;
        let freed = writers.get(&from).copied().filter(|_| *left == 0);
        let swaps = freed.is_some() || (*left == 0 && dies && !kept.contains(&from));
        ordered.push(RunMove { to, from, escapes, swaps });
        done[at] = true;
        ready.extend(freed);
    }
    // What is left are cycles, which only the branch back of a loop has.
    for start in 0..moves.len() {
        let mut at = start;
        while !std::mem::replace(&mut done[at], true) {
            let Move { to, from, escapes } = moves[at].0;
            at = writers.get(&from).copied().unwrap_or(start);
            if at != start {
                ordered.push(RunMove { to, from, escapes, swaps: true });
            }
        }
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_assignment_among_four_registers_happens_at_once() {
        for choice in 0..5u32.pow(4) {
            let sources = [0, 1, 2, 3].map(|to| choice / 5u32.pow(to) % 5);
            let step = |(to, from)| (Move { to: Val(to), from: Val(from), escapes: false }, false);
            let mut registers = [0, 1, 2, 3, 4];
            for step in sequence((0..).zip(sources).map(step).collect()) {
                match step.swaps {
                    true => registers.swap(step.to.index(), step.from.index()),
                    false => registers[step.to.index()] = registers[step.from.index()],
                }
            }
            assert_eq!((&registers[..4], registers[4]), (&sources[..], 4));
        }
    }
}
