//! Feeds libFuzzer's inputs to the target that `FUZZ_TARGET` names. `fuzz/run` starts it.

#![no_main]

#[path = "../tests/end_to_end/hostile/targets.rs"]
mod targets;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use targets::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.into_iter().find(|target| target.name == name);
    target.expect("FUZZ_TARGET is trace, module, directives, job or commands")
});

fn write_seeds() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (index, seed) in (TARGET.seeds)(&project).iter().enumerate() {
        let path = Path::new(&corpus).join(format!("seed-{index}"));
        fs::write(path, seed).expect("the corpus folder can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| (TARGET.feed)(bytes));
