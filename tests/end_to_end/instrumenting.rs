//! The instrumenter on modules that no compiler gives: with unknown instructions, or damaged.

use std::sync::Arc;

use libtest_mimic::Trial;
use trace_format::{Dispatch, Group, Record, Trace};
use wavedbg_spirv::{Id, Instruction, Instrumented, Instrumenting, Module, Plan, instrument};

use crate::support::{project, trials};

pub fn tests() -> Vec<Trial> {
    trials![an_unknown_instruction_passes_through, a_damaged_module_is_no_panic]
}

fn kept(name: &str) -> Dispatch {
    Trace::open(project(&format!("tests/traces/{name}.wavetrace")).as_ref()).unwrap().dispatch
}

fn instrumented(dispatch: &Dispatch, words: Vec<u32>) -> Option<Instrumented> {
    let plan = Plan::new(&Dispatch { module: Arc::new(words), ..dispatch.clone() }).ok()?;
    let record = Record::Groups(vec![Group::Workgroup([1, 0, 0])]);
    let how = Instrumenting {
        wave_size: 64,
        groups: [2, 1, 1],
        record: &record,
        has: &|_| true,
        rolls_all_loops: true,
        drawing: Default::default(),
    };
    instrument(&plan, how).ok()
}

fn an_unknown_instruction_passes_through() {
    let dispatch = kept("nvidia-waterfall");
    let module = Module::parse(&dispatch.module).unwrap();
    let mut code = module.instructions().to_vec();
    let at = code.iter().position(|inst| inst.name() == "OpReturn").unwrap();
    let (ty, result, operands) = (Id::NONE, Id::NONE, vec![3, module.bound, 5]);
    code.insert(at, Instruction { opcode: 60_000, ty, result, operands, ..code[at].clone() });
    let words = Module::assemble(module.version, 0, module.bound + 1, code).unwrap().to_words();
    let words = instrumented(&dispatch, words).unwrap().module.to_words();
    // It may define an id, so it must not be copied either.
    let unknown = [4 << 16 | 60_000, 3, module.bound, 5];
    assert_eq!(words.windows(4).filter(|words| *words == unknown).count(), 1);
}

fn a_damaged_module_is_no_panic() {
    let dispatch = kept("nvidia-every-kind");
    let module = Module::parse(&dispatch.module).unwrap();
    let (mut state, mut survivors) = (1u64, 0);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for _ in 0..std::env::var("N").map_or(60, |n| n.parse().unwrap()) {
        let mut code = module.instructions().to_vec();
        for _ in 0..6 {
            let (at, id) = (below(code.len()), below(module.bound as usize) as u32);
            match (below(3), code[at].operands.len()) {
                (0, _) | (_, 0) => code.swap(at, at.saturating_sub(1 + below(3))),
                (1, len) => code[at].operands.truncate(below(len)),
                (_, len) => code[at].operands[below(len)] = id,
            }
        }
        let damaged = Module::assemble(module.version, 0, module.bound, code).ok();
        survivors += damaged.and_then(|it| instrumented(&dispatch, it.to_words())).iter().count();
    }
    assert!(survivors > 20, "only {survivors} reached the instrumenter");
}
