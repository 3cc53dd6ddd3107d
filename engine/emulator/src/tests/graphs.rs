//! What lowering and the passes make of small shaders, and what the verifier refuses.

use spirv::{Op, StorageClass};
use trace_format::Scalar;
use wavedbg_spirv::Plan;

use super::shader::{Shader, UINT, at_size};
use crate::alu::Alu;
use crate::ir::{Def, Graph, Inst};
use crate::lower::{Lessons, Target, lower};
use crate::sources::Sources;
use crate::{ProgramKey, passes};

fn optimized(body: impl FnOnce(&mut Shader)) -> Graph {
    let mut shader = Shader::new(16);
    body(&mut shader);
    let dispatch = shader.finish(1, &[], 16);
    let (plan, key) = (Plan::new(&dispatch).unwrap(), ProgramKey::new(&dispatch, &at_size(8)));
    let (target, mut sources) = (
        Target { key: &key, plan: &plan, waves: 1, records: false, follows: None },
        Sources::default(),
    );
    let mut graph = lower(target, &mut sources, &mut Lessons::for_unrolling()).unwrap();
    passes::optimize(&mut graph, target, &sources, true);
    graph
}

/// Each thread counts up to its index, and stores the sum over the lanes of its last iteration.
fn counting_loop(s: &mut Shader) {
    let (counter, zero, uint) = (s.array(StorageClass::Private, 1), s.uint(0), s.ty(UINT));
    s.store(counter, zero, zero);
    let mut sum = 0;
    s.repeat(
        |_, _| {},
        |s| {
            let count = s.load(counter, zero);
            let count = s.with(Op::IAdd, count, 1);
            s.store(counter, zero, count);
            sum = s.wave(Op::GroupNonUniformIAdd, uint, &[0, count]);
            s.op(Op::ULessThan, Scalar::Bool, &[count, s.thread])
        },
    );
    s.store(s.output, s.thread, sum);
}

fn branch(s: &mut Shader) {
    let few = s.with(Op::ULessThan, s.thread, 3);
    s.when(few, |s| {
        let value = s.load(s.input, s.thread);
        s.atomic(Op::AtomicIAdd, s.output, s.thread, value);
    });
    s.store(s.output, s.thread, s.thread);
}

#[test]
fn a_value_that_leaves_a_loop_is_kept() {
    insta::assert_snapshot!(optimized(counting_loop));
}

#[test]
fn an_atomic_whose_result_is_unused_has_none() {
    insta::assert_snapshot!(optimized(branch));
}

#[test]
fn a_load_between_barriers_without_a_store_is_quiet() {
    let graph = optimized(|s| {
        let (tile, uint, one) = (s.array(StorageClass::Workgroup, 16), s.ty(UINT), s.uint(1));
        let below = s.wave(Op::GroupNonUniformShuffleUp, uint, &[s.thread, one]);
        s.store(tile, s.thread, below);
        s.barrier(0x108);
        let value = s.load(tile, one);
        s.store(s.output, s.thread, value);
    });
    insta::assert_snapshot!(graph);
}

#[test]
fn the_verifier_names_the_rule_that_is_broken() {
    #[track_caller]
    fn refuses(body: fn(&mut Shader), rule: &str, damage: impl FnOnce(&mut Graph)) {
        let mut graph = optimized(body);
        damage(&mut graph);
        let fault = graph.verify_shape().and_then(|()| graph.verify_order()).unwrap_err();
        assert!(fault.contains(rule), "{fault}");
    }
    let load = |graph: &Graph| {
        graph.blocks[1].insts.iter().find_map(|inst| match inst {
            Inst::Load(load) => Some(load.clone()),
            _ => None,
        })
    };
    refuses(branch, "do not fit its exit", |graph| graph.blocks[0].edges.truncate(1));
    refuses(branch, "leads to no block", |graph| graph.blocks[0].edges[0].target = 99);
    refuses(branch, "may be unwritten", |graph| graph.blocks[1].insts.reverse());
    refuses(branch, "two writers", |graph| {
        let again = load(graph).unwrap();
        graph.blocks[2].insts.push(again.into());
    });
    refuses(branch, "wrong operands", |graph| {
        let shadow = load(graph).unwrap().shadow;
        graph.values[shadow.index()] = Def::Computed;
    });
    refuses(branch, "may be unwritten", |graph| {
        let value = load(graph).unwrap().value;
        let Some(Inst::Store(store)) = graph.blocks[2].insts.last_mut() else {
            panic!("it stores")
        };
        store.value = value;
    });
    refuses(counting_loop, "write different values", |graph| {
        graph.blocks[0].edges[0].moves.clear()
    });
}

#[test]
fn what_only_a_shadow_needs_is_skipped_with_it() {
    let graph = optimized(|s| {
        let value = s.load(s.input, s.thread);
        let halves = [(Op::ShiftRightLogical, 7), (Op::ShiftLeftLogical, 25)];
        let halves = halves.map(|(op, distance)| s.with(op, value, distance));
        let rotated = s.op(Op::BitwiseOr, UINT, &halves);
        s.store(s.output, s.thread, rotated);
    });
    let always = graph.blocks[0].insts.iter().filter(|inst| !graph.only_tracks(inst));
    let ops =
        always.filter_map(|inst| if let Inst::Compute(it) = inst { Some(it.op) } else { None });
    assert_eq!(ops.collect::<Vec<_>>(), [Alu::Index, Alu::RotateRight], "{graph}");
}
