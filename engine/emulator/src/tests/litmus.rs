//! Random ways to hand a value from one thread to another, against a plain model of happens-before: the
//! transitive closure of program order and of the Vulkan memory model's rules for synchronizes-with.

use spirv::{Op, StorageClass};
use wavedbg_findings::{DATA_RACE, NARROW_BARRIER};

use super::Random;
use super::shader::{Shader, at_size, run};

const WAVE: u32 = 4;
const GROUP: u32 = 8;
const THREADS: u32 = 2 * GROUP;
/// The scopes as SPIR-V numbers them, and the bits of memory semantics.
const DEVICE: u32 = 1;
const WORKGROUP: u32 = 2;
const SUBGROUP: u32 = 3;
const ACQUIRE: u32 = 0x2;
const RELEASE: u32 = 0x4;
const BOTH: u32 = 0x8;
const BUFFER: u32 = 0x40;
const SHARED: u32 = 0x100;
const IMAGE: u32 = 0x800;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Write,
    Read,
    /// Adds to the flag at this index.
    Atomic(u32),
    /// With `waits`, a control barrier of that scope.
    Fence {
        scope: u32,
        semantics: u32,
        waits: Option<u32>,
    },
}

/// An action, and a bit for each thread that takes it.
type Step = (Action, u32);

fn random_steps(random: &mut Random, class: u32) -> Vec<Step> {
    let mut pick = |choices: &[u32]| choices[random.below(choices.len() as u32) as usize];
    let (writer, poster) = (1, pick(&[1, 1, 2, 5]));
    let far = if class == SHARED { 0 } else { pick(&[0, GROUP]) };
    let reader = far + pick(&[3, 6]);
    let poller = pick(&[reader, reader, reader ^ 1, reader ^ 4]);
    let mut steps = vec![(Action::Write, 1 << writer)];
    let plan = [[writer, poster], [poster; 2], [poller; 2], [poller, reader], [reader; 2]];
    for (place, [one, other]) in plan.into_iter().enumerate() {
        for _ in 0..pick(&[0, 1, 1, 2]) {
            let scope = pick(&[DEVICE, DEVICE, DEVICE, WORKGROUP, SUBGROUP]);
            let classes = pick(&[class, class, BUFFER | SHARED, (BUFFER | SHARED) ^ class, IMAGE]);
            let waits = [None, Some(SUBGROUP), Some(WORKGROUP)][pick(&[0, 0, 0, 1, 2]) as usize];
            let (order, threads) = match waits {
                Some(WORKGROUP) => (pick(&[BOTH, BOTH, 0]), u32::MAX),
                Some(_) => {
                    (pick(&[BOTH, BOTH, 0]), pick(&[u32::MAX, 1 << one | 1 << other, 1 << one]))
                }
                None => (
                    pick(&[BOTH, BOTH, BOTH, ACQUIRE, RELEASE]),
                    pick(&[u32::MAX, 1 << one, 1 << other]),
                ),
            };
            steps.push((Action::Fence { scope, semantics: order | classes, waits }, threads));
        }
        if place == 1 && pick(&[0, 1, 1, 1]) == 1 {
            steps.extend([
                (Action::Atomic(1), 1 << poster),
                (Action::Atomic(pick(&[1, 1, 1, 2])), 1 << poller),
            ]);
        }
    }
    steps.push((Action::Read, 1 << reader));
    steps
}

/// Whether the write happens before the read. The workgroups run in order, and the threads of each in step.
fn is_ordered(steps: &[Step], class: u32) -> bool {
    let all = (0..steps.len()).flat_map(|step| (0..THREADS).map(move |thread| (step, thread)));
    let events: Vec<(usize, u32)> =
        all.filter(|&(step, thread)| steps[step].1 >> thread & 1 != 0).collect();
    let holds = |scope, a: u32, b: u32| {
        let size = [THREADS, GROUP, WAVE][scope as usize - 1];
        a / size == b / size
    };
    let releases = |(step, own): (usize, u32), other| match steps[step].0 {
        Action::Fence { scope, semantics, .. } => {
            semantics & class != 0 && semantics & (RELEASE | BOTH) != 0 && holds(scope, own, other)
        }
        _ => false,
    };
    // As in GLSL, a barrier acquires every class among the threads that wait at it.
    let acquires = |(step, own): (usize, u32), other| match steps[step].0 {
        Action::Fence { scope, semantics, waits } => {
            let covers =
                semantics & class != 0 || waits.is_some_and(|among| holds(among, own, other));
            covers && semantics & (ACQUIRE | BOTH) != 0 && holds(scope, own, other)
        }
        _ => false,
    };
    let meet = |(x, a): (usize, u32), (y, b): (usize, u32)| match (steps[x].0, steps[y].0) {
        (Action::Atomic(one), Action::Atomic(other)) => {
            one == other && (a / GROUP, x) < (b / GROUP, y)
        }
        (Action::Fence { waits: Some(among), .. }, _) => x == y && holds(among, a, b),
        _ => false,
    };
    let synchronizes = |a: (usize, u32), b: (usize, u32)| {
        let mut after = events.iter().filter(|x| x.1 == a.1 && x.0 >= a.0);
        releases(a, b.1)
            && acquires(b, a.1)
            && after.any(|&x| events.iter().any(|&y| y.1 == b.1 && y.0 <= b.0 && meet(x, y)))
    };
    let mut reached = vec![events[0]];
    let mut next = 0;
    while let Some(&a) = reached.get(next) {
        let follows = |b: &&(usize, u32)| {
            !reached.contains(b) && ((a.1 == b.1 && a.0 < b.0) || synchronizes(a, **b))
        };
        let new: Vec<_> = events.iter().filter(follows).copied().collect();
        reached.extend(new);
        next += 1;
    }
    reached.contains(&events[events.len() - 1])
}

fn assemble(steps: &[Step], class: u32) -> trace_format::Dispatch {
    let mut s = Shader::new(GROUP);
    s.make_output_coherent();
    let array = if class == BUFFER { s.output } else { s.array(StorageClass::Workgroup, 1) };
    let zero = s.uint(0);
    for &(action, threads) in steps {
        let act = |s: &mut Shader| match action {
            Action::Write => s.store(array, zero, s.thread),
            Action::Read => {
                let value = s.load(array, zero);
                s.use_value(value);
            }
            Action::Atomic(flag) => {
                let flag = s.uint(flag);
                let old = s.atomic(Op::AtomicIAdd, s.output, flag, flag);
                s.use_value(old);
            }
            Action::Fence { scope, semantics, waits } => {
                let operands: Vec<u32> =
                    waits.into_iter().chain([scope, semantics]).map(|word| s.uint(word)).collect();
                s.emit(
                    if waits.is_some() { Op::ControlBarrier } else { Op::MemoryBarrier },
                    &operands,
                );
            }
        };
        let (all, thread) = (s.uint(threads), s.thread);
        let own = s.op(Op::ShiftRightLogical, super::shader::UINT, &[all, thread]);
        let own = s.with(Op::BitwiseAnd, own, 1);
        let takes_part = s.with(Op::INotEqual, own, 0);
        s.when(takes_part, act);
    }
    s.finish(2, &[0], 4)
}

#[test]
fn a_handover_is_a_finding_exactly_where_the_model_does_not_order_it() {
    let (mut random, mut counts) = (Random(5), [[0; 2]; 2]);
    for case in 0..1200 {
        let class = if case % 4 == 0 { SHARED } else { BUFFER };
        let steps = random_steps(&mut random, class);
        let (is_ordered, found) =
            (is_ordered(&steps, class), run(&assemble(&steps, class), &at_size(WAVE)).codes());
        let allowed: &[_] =
            if class == SHARED { &[DATA_RACE] } else { &[DATA_RACE, NARROW_BARRIER] };
        let is_right = if is_ordered {
            found.is_empty()
        } else {
            found.len() == 1 && allowed.contains(&found[0])
        };
        assert!(is_right, "case {case} is ordered: {is_ordered}, but has {found:?}: {steps:x?}");
        counts[usize::from(steps[steps.len() - 1].1 >> GROUP != 0)][usize::from(is_ordered)] += 1;
    }
    assert!(
        counts.as_flattened().iter().all(|&count| count >= 20),
        "a side is hardly tried: {counts:?}"
    );
}
