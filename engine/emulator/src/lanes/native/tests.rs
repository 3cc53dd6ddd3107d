//! Machine code against the scalar operations, on seeded runs.

use super::*;
use crate::program::Output;
use crate::tests::Random;

const INPUTS: u32 = 6;
const LANES: usize = 48;

fn sample(random: &mut Random) -> u32 {
    let floats = [1.5, 2.5, 1e-40, 1e-19, 1.2e-38, 3e38, 0.0, 65520.0, 2.1474836e9, 4.2949673e9];
    let sign = random.below(2) << 31;
    match random.below(6) {
        0 => f32::to_bits(floats[random.below(floats.len() as u32) as usize]) | sign,
        1 => {
            [0x7f80_0000, 0x7fc0_0000, 0x7f80_1234, 0x7c01, 1 << 30, !0][random.below(6) as usize]
                ^ sign
        }
        2 => random.below(40),
        3 => (random.below(2000) as f32 / 8.0).to_bits() | sign,
        _ => random.bits() as u32 >> (random.below(2) * random.below(32)),
    }
}

/// Whether the formula of an operation is meant only for some operands, which its own test gives it.
fn is_particular(op: Alu) -> bool {
    matches!(op, Alu::OddFma | Alu::Fraction | Alu::MixBytes)
}

/// The first registers are constants, then come the inputs, and then the result of each operation.
fn check(random: &mut Random, ops: &[(Alu, [u32; 4])], draw: &dyn Fn(&mut Random, u32) -> u32) {
    let first = 2 * INPUTS;
    let varies: Vec<_> = (0..first).map(|at| at >= INPUTS && random.below(4) > 0).collect();
    let column = |at: u32| match varies[at as usize] {
        true => (0..LANES).map(|_| draw(random, at)).collect(),
        false => vec![draw(random, at); LANES],
    };
    let mut values: Vec<Vec<u32>> = (0..first).map(column).collect();
    let fixed: Vec<_> = values[..INPUTS as usize].iter().map(|it| Def::Constant(it[0])).collect();
    for (op, args) in ops {
        values.push(
            (0..LANES).map(|lane| op.apply(args.map(|at| values[at as usize][lane]))).collect(),
        );
    }
    let kept = (0..ops.len()).filter(|&at| at + 1 == ops.len() || random.below(3) == 0);
    let outputs = kept.map(|at| Output { at, register: Val(first + at as u32), is_used: true });
    let (outputs, inputs) = (outputs.collect(), (INPUTS..first).map(Val).collect());
    let run = Run { len: ops.len(), inputs, outputs, ..Run::default() };
    let mask = Mask::of((0..LANES).filter(|&lane| lane == 40 || random.below(8) > 0));
    for isa in Isa::available().into_iter().filter(|isa| isa.vector_bits().is_some()) {
        let step = |(at, &(op, args)): (u32, &(Alu, [u32; 4]))| {
            Step::new(Action::Alu(AluStep::new(isa, op, Val(at), &args.map(Val))))
        };
        let steps: Vec<_> = (first..).zip(ops).map(step).collect();
        let (mut native, mut registers) = (Native::default(), Registers::new(values.len(), LANES));
        for at in 0..first as usize {
            match varies[at] {
                true => registers.output(Val(at as u32)).copy_from_slice(&values[at]),
                false => registers.set_uniform(Val(at as u32), values[at][0]),
            }
        }
        let callee = Callee { number: 0, run: &run, steps: &steps, fixed: &fixed, outlook: 1 };
        let mut call =
            |_| native.sources().call(isa, callee, [false; 2], &mut registers, &mask).ok();
        assert!((0..8).find_map(&mut call).is_some(), "{ops:?} is never computed with {isa:?}");
        for (&Output { register, .. }, lane) in
            run.outputs.iter().flat_map(|output| mask.slots().map(move |lane| (output, lane)))
        {
            let all = || values.iter().map(|column| column[lane]).collect::<Vec<_>>();
            let (own, wanted) = (registers.view(register).at(lane), values[register.index()][lane]);
            assert!(own == wanted, "{register:?} is {own:x} with {isa:?}: {ops:?} of {:x?}", all());
        }
    }
}

/// One with operands from among the registers below `count`. An index has a constant stride and length.
fn operation(random: &mut Random, op: Alu, count: u32) -> (Alu, [u32; 4]) {
    let operand = |at| match random.below(3) {
        _ if op == Alu::Index && at >= 2 => random.below(INPUTS),
        0 => random.below(count),
        _ => count - 1 - random.below(INPUTS),
    };
    (op, [0, 1, 2, 3].map(operand))
}

#[test]
fn each_operation_has_the_bits_of_its_scalar_form() {
    let random = &mut Random(1);
    for &op in Alu::ALL.iter().filter(|&&op| has_native_form(op) && !is_particular(op)) {
        for _ in 0..30 {
            let ops = [operation(random, op, 2 * INPUTS)];
            check(random, &ops, &|random, _| sample(random));
        }
    }
}

#[test]
fn the_operations_on_halves_and_texels_have_them_too() {
    let random = &mut Random(2);
    let half = |random: &mut Random, _| Alu::HalfToFloat.apply([random.bits() as u32, 0, 0, 0]);
    let texel = |random: &mut Random, at| match at {
        0 => 1023,
        1 => (1.0f32 / 1023.0).to_bits(),
        9 => (random.below(256) as f32 / 256.0).to_bits(),
        _ => random.bits() as u32,
    };
    for _ in 0..100 {
        check(random, &[(Alu::OddFma, [6, 7, 8, 0]), (Alu::FloatToHalf, [12; 4])], &half);
        check(random, &[(Alu::Fraction, [6, 7, 0, 1]), (Alu::MixBytes, [6, 7, 8, 9])], &texel);
    }
}

#[test]
fn long_runs_keep_their_values_when_the_registers_run_out() {
    use Alu::*;
    let random = &mut Random(3);
    let all: Vec<_> =
        Alu::ALL.iter().copied().filter(|&op| has_native_form(op) && !is_particular(op)).collect();
    let floats =
        [FAdd, FSub, FMul, Fma, Flush, FDiv, FLt, Select, FloatToHalf, HalfToFloat, FMax, Floor];
    let sums = [Add, Sub, Mul, Shl, Index, ULt, Select];
    for round in 0..300 {
        let pool = [&all[..], &floats, &sums][round % 3];
        let next = |at| {
            let op = pool[random.below(pool.len() as u32) as usize];
            operation(random, op, 2 * INPUTS + at)
        };
        let ops: Vec<_> = (0..[4, 12, 40, 200][round / 3 % 4]).map(next).collect();
        check(random, &ops, &|random, _| sample(random));
    }
}
