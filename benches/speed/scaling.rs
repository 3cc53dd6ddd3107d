//! Time and memory at ten times the threads, for the kernel with the largest buffers.

use anyhow::{Result, ensure};

use crate::tool::{command, measured, project, report, seconds};

const GROUPS: u32 = 8192;
const VALUES_A_GROUP: u32 = 1024;
const ROUNDS: usize = 3;

pub fn measure() -> Result<()> {
    for (name, checks) in [("no checks", "--no-checks"), ("checks", "")] {
        let (mut best, mut peak) = ([f64::INFINITY; 2], 0);
        for _ in 0..ROUNDS {
            // Ten small runs last as long as the large one, so neither fits a quiet spell better.
            let small = (0..10).map(|_| Ok(scan(GROUPS, checks)?.0)).sum::<Result<f64>>()? / 10.0;
            let (large, memory) = scan(10 * GROUPS, checks)?;
            (best, peak) = ([best[0].min(small), best[1].min(large)], peak.max(memory));
        }
        let buffers = u64::from(10 * GROUPS * VALUES_A_GROUP) * 8 / 1_000_000;
        let ratio = best[1] / best[0];
        println!("scan, {name}: {ratio:.1} times the time; {peak} MB with {buffers} MB of buffers");
    }
    Ok(())
}

/// The seconds and the peak megabytes.
fn scan(groups: u32, checks: &str) -> Result<(f64, u64)> {
    let len = groups * VALUES_A_GROUP;
    let buffers = format!("--buffer scratch=zeros:{len} --buffer prefixes=zeros:{len}");
    let options = format!("--threads 1 --record none --groups {groups} {buffers} {checks}");
    let mut command = command(&project("benches/kernels/scan.slang"), &options);
    let (output, peak) = measured(&mut command)?;
    let report = report(&output)?;
    let sums = &report["buffers"]["checksum"];
    ensure!(*sums == serde_json::json!(checksum(groups)), "the checksum {sums} is wrong");
    Ok((seconds(&report, "execute_s")?, peak))
}

/// What the kernel computes, one value after the other.
fn checksum(groups: u32) -> [u32; 4] {
    let mut sums = [0u32; 4];
    for group in 0..groups {
        let (sum, mut prefix) = (&mut sums[group as usize % 4], 0u32);
        for index in group * VALUES_A_GROUP..(group + 1) * VALUES_A_GROUP {
            *sum = sum.wrapping_add(prefix.wrapping_mul(2 * index + 1));
            let mixed = (index ^ index >> 16).wrapping_mul(0x7feb_352d);
            let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x846c_a68b);
            prefix += (mixed ^ mixed >> 16) & 0xffff;
        }
    }
    sums
}
