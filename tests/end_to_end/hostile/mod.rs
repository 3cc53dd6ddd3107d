//! Each reader of untrusted input, on good inputs that are cut short or have bits flipped.

mod targets;

use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{project, trial};
use targets::{TARGETS, Target};
pub use targets::{sealed, unpacked};

const ROUNDS: usize = 300;

pub fn tests() -> Vec<Trial> {
    let test =
        |target: Target| trial(&format!("hostile::{}", target.name), &[], move || damage(&target));
    TARGETS.map(test).into()
}

fn damage(target: &Target) {
    let seeds = (target.seeds)(Path::new(&project(".")));
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for (round, seed) in seeds.iter().cycle().take(ROUNDS).enumerate() {
        let mut bytes = seed.clone();
        match below(4) {
            0 => bytes.truncate(below(seed.len())),
            flips => (0..flips).for_each(|_| bytes[below(seed.len())] ^= 1 << below(8)),
        }
        let survived = std::panic::catch_unwind(|| (target.feed)(&bytes)).is_ok();
        assert!(survived, "round {round} panics");
    }
}
