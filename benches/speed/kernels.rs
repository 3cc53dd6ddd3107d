//! The emulator against lavapipe's JIT, on each kernel of `benches/kernels`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::tool::{command, kernels, name, report, seconds};

/// Each time is the best of this many, taken in turns so that a slow spell hits all cases alike.
const ROUNDS: usize = 5;

const LAVAPIPE: &str = "--backend vulkan --device llvmpipe --build plain --record none --repeat 2";
const CASES: [&str; 8] = [
    LAVAPIPE,
    "--threads 1 --record none --no-checks",
    "--threads 1 --record none",
    "--threads 2 --record none --no-checks",
    "--threads 2 --record none",
    "--threads 1 --record none --no-checks --wave-size 4",
    "--threads 1 --record none --no-checks --wave-size 128",
    "--threads 1 --record first --no-checks",
];

/// A heading, and the two cases whose times are divided.
const RATIOS: [(&str, usize, usize); 7] = [
    ("no checks", 1, 0),
    ("checks", 2, 0),
    ("2 threads", 1, 3),
    ("2, checks", 2, 4),
    ("4 lanes", 5, 1),
    ("128 lanes", 6, 1),
    ("recording", 7, 1),
];

pub fn measure() -> Result<()> {
    let kernels = kernels()?;
    println!(
        "{:32}{:>22}{:>22}{:>33}",
        "", "time over lavapipe's", "speed-up", "time over `no checks`"
    );
    row("kernel", ["lavapipe", "ours"], RATIOS.map(|(heading, ..)| heading.to_owned()));
    let mut logarithms = [0.0; RATIOS.len()];
    for kernel in &kernels {
        let mut best = [f64::INFINITY; CASES.len()];
        for _ in 0..ROUNDS {
            for (best, case) in best.iter_mut().zip(CASES) {
                *best = best.min(
                    time(kernel, case).with_context(|| format!("{} {case}", kernel.display()))?,
                );
            }
        }
        let ratios = RATIOS.map(|(_, above, below)| best[above] / best[below]);
        logarithms.iter_mut().zip(ratios).for_each(|(sum, ratio)| *sum += ratio.ln());
        let [theirs, ours] = [0, 1].map(|case| format!("{:.0} ms", best[case] * 1e3));
        row(&name(kernel), [&theirs, &ours], ratios.map(|ratio| format!("{ratio:.2}")));
    }
    let means = logarithms.map(|sum| format!("{:.2}", (sum / kernels.len() as f64).exp()));
    row("geom. mean", ["", ""], means);
    Ok(())
}

fn time(kernel: &Path, case: &str) -> Result<f64> {
    let lavapipe = [("LP_NUM_THREADS", "1"), ("LP_NATIVE_VECTOR_WIDTH", "512")];
    let report = report(&command(kernel, case).envs(lavapipe).output()?)?;
    ensure!(report["verdict"] == "pass", "the checksum is wrong: {}", report["failures"]);
    ensure!(report["findings"] == serde_json::json!([]), "it has findings: {}", report["findings"]);
    seconds(&report, if case == LAVAPIPE { "dispatch_s" } else { "execute_s" })
}

fn row(name: &str, [theirs, ours]: [&str; 2], cells: [String; RATIOS.len()]) {
    println!("{name:12}{theirs:>10}{ours:>10}{}", cells.map(|cell| format!("{cell:>11}")).concat());
}
