//! The emulator against plain models, on modules that are assembled here, so that no compiler is
//! needed. Every module runs with each set of vector instructions that the CPU has.

mod bundles;
mod checks;
mod graphs;
mod litmus;
mod memory;
mod numbers;
mod races;
mod reconvergence;
mod shader;
mod shortcuts;
mod turns;
mod wave_ops;

/// SplitMix64, for seeded cases.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }
}
