//! The emulator against lavapipe's JIT, on a frame of the light loop.

use anyhow::{Result, ensure};

use crate::tool::{command, project, report, seconds};

const ROUNDS: usize = 5;
/// Lavapipe goes first, and the others are held to its picture.
const CASES: [(&str, &str); 4] = [
    ("lavapipe", "--backend vulkan --device llvmpipe --build plain --repeat 2"),
    ("no checks", "--threads 1 --no-checks"),
    ("checks", "--threads 1"),
    ("2 threads", "--threads 2 --no-checks"),
];

pub fn measure() -> Result<()> {
    let (job, folder) = (project("benches/draws/frame.toml"), tempfile::tempdir()?);
    // With 512 bits, lavapipe crashes on this fragment shader.
    let lavapipe = [("LP_NUM_THREADS", "1"), ("LP_NATIVE_VECTOR_WIDTH", "256")];
    let mut best = [f64::INFINITY; CASES.len()];
    for _ in 0..ROUNDS {
        for (index, (name, case)) in CASES.into_iter().enumerate() {
            let (picture, time) = match index {
                0 => ("--save target=frame.png", "dispatch_s"),
                _ => ("--expect target=@frame.png", "execute_s"),
            };
            let mut run = command(&job, &format!("{case} {picture} --record none"));
            let report = report(&run.current_dir(&folder).envs(lavapipe).output()?)?;
            ensure!(
                report["verdict"] != "fail",
                "{name}: the picture is wrong: {}",
                report["failures"]
            );
            best[index] = best[index].min(seconds(&report, time)?);
        }
    }
    for ((name, _), time) in CASES.into_iter().zip(best) {
        println!("{name:12}{:>7.0} ms{:>8.2} of lavapipe's time", time * 1e3, time / best[0]);
    }
    Ok(())
}
