//! Cooperative matrices. Element `e`, counted row by row, lies in lane `e % size` of register
//! `e / size`, so the lanes of one wave's registers, one after the other, are the matrix itself.

use smallvec::SmallVec;
use trace_format::LaneMask;

use super::Context;
use crate::alu::rounded;
use crate::ir::{MultiplyAdd, Products, Rearrange, Val};
use crate::job::Job;
use crate::lanes::{Registers, View};

type Views<'a> = SmallVec<[View<'a>; 16]>;

/// Room for the matrices of one wave, and for the result of every wave.
#[derive(Default)]
pub struct MatrixRoom {
    operands: [Vec<u32>; 3],
    results: Vec<u32>,
}

impl MatrixRoom {
    pub fn multiply_add(&mut self, job: &Job<'_>, context: &mut Context, inst: &MultiplyAdd) {
        job.isa.run(
            #[inline(always)]
            |_| match inst.products {
                Products::Floats => self.each_wave(job, context, inst, |a, b, sum| {
                    f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(sum)).to_bits()
                }),
                Products::Integers => self
                    .each_wave(job, context, inst, |a, b, sum| a.wrapping_mul(b).wrapping_add(sum)),
                Products::Shadows => {
                    self.each_wave(job, context, inst, |a, b, all| a.max(b).max(all))
                }
            },
        );
    }

    /// `step` adds one product to a sum.
    #[inline(always)]
    fn each_wave(
        &mut self,
        job: &Job<'_>,
        Context { registers, mask, .. }: &mut Context,
        inst: &MultiplyAdd,
        step: impl Fn(u32, u32, u32) -> u32 + Copy,
    ) {
        let (size, [rows, columns, depth]) = (job.wave_size, inst.sides.map(|side| side as usize));
        let views = [&inst.a, &inst.b, &inst.c].map(|matrix| views(registers, matrix));
        let is_zero = |view: &View<'_>| view.uniform() == Some(0);
        if views.iter().flatten().all(is_zero) {
            drop(views);
            return inst.result.iter().for_each(|&register| registers.set_uniform(register, 0));
        }
        self.results.resize(inst.result.len() * job.slots, 0);
        for (start, lanes) in mask.waves(size) {
            for (matrix, views) in self.operands.iter_mut().zip(&views) {
                gather(matrix, views, start, lanes, size);
            }
            let [a, b, sums] = &mut self.operands;
            let (a, b, own) = (&a[..rows * depth], &b[..depth * columns], rows * columns);
            match columns {
                _ if columns % 16 == 0 => {
                    product::<16>(a, b, &mut sums[..own], depth, columns, step)
                }
                _ if columns % 8 == 0 => product::<8>(a, b, &mut sums[..own], depth, columns, step),
                _ => product::<1>(a, b, &mut sums[..own], depth, columns, step),
            }
            (own..sums.len()).for_each(|spare| sums[spare] = sums[spare % own]);
            for at in (0..sums.len()).step_by(size) {
                copy_lanes(&mut self.results[start * inst.result.len() + at..], &sums[at..], size);
            }
        }
        drop(views);
        if inst.products == Products::Floats {
            self.results.iter_mut().for_each(|sum| *sum = rounded(f32::from_bits(*sum)));
        }
        for (index, &register) in inst.result.iter().enumerate() {
            let out = registers.output(register);
            for (start, _) in mask.waves(size) {
                let from = start * inst.result.len() + index * size;
                copy_lanes(&mut out[start..], &self.results[from..], size);
            }
        }
    }

    pub fn rearrange(&mut self, job: &Job<'_>, context: &mut Context, inst: &Rearrange) {
        let (size, matrix) = (job.wave_size, &mut self.operands[0]);
        let Context { registers, mask, .. } = context;
        for (start, lanes) in mask.waves(size) {
            gather(matrix, &views(registers, &inst.elements), start, lanes, size);
            let mut sources = inst.sources.iter().cycle();
            for &register in &inst.result {
                let out = &mut registers.output(register)[start..start + size];
                out.iter_mut().zip(&mut sources).for_each(|(out, &at)| *out = matrix[at as usize]);
            }
        }
    }
}

#[inline(always)]
fn views<'a>(registers: &'a Registers, matrix: &[Val]) -> Views<'a> {
    matrix.iter().map(|&register| registers.view(register)).collect()
}

/// One wave's matrix, row by row. The elements of lanes that are not active are zero.
#[inline(always)]
fn gather(matrix: &mut Vec<u32>, views: &[View<'_>], start: usize, lanes: LaneMask, size: usize) {
    matrix.resize(views.len() * size, 0);
    for (index, view) in views.iter().enumerate() {
        let out = &mut matrix[index * size..];
        match view.varying() {
            Some(all) => copy_lanes(out, &all[start..], size),
            None => out[..size].fill(view.at(0)),
        }
    }
    let whole = LaneMask::first_lanes(size as u32);
    if lanes != whole {
        for lane in (whole & !lanes).lanes() {
            matrix.iter_mut().skip(lane.index()).step_by(size).for_each(|element| *element = 0);
        }
    }
}

/// A copy of a length that the compiler knows is a few vector moves, and no call.
#[inline(always)]
fn copy_lanes(to: &mut [u32], from: &[u32], size: usize) {
    /// Kept apart, or the compiler would make one call of both cases.
    #[inline(never)]
    fn any_size(to: &mut [u32], from: &[u32], size: usize) {
        to[..size].copy_from_slice(&from[..size]);
    }
    if size == 32 { to[..32].copy_from_slice(&from[..32]) } else { any_size(to, from, size) }
}

/// Adds `a × b` to `sums`, `WIDTH` columns at a time, and each sum in the order of its products.
#[inline(always)]
fn product<const WIDTH: usize>(
    a: &[u32],
    b: &[u32],
    sums: &mut [u32],
    depth: usize,
    columns: usize,
    step: impl Fn(u32, u32, u32) -> u32,
) {
    let (b, parts) = (b.as_chunks::<WIDTH>().0, columns / WIDTH);
    let sums = sums.as_chunks_mut::<WIDTH>().0;
    for row in 0..sums.len() / parts {
        for part in 0..parts {
            let mut own = sums[row * parts + part];
            for (k, &factor) in a[row * depth..][..depth].iter().enumerate() {
                let others = &b[k * parts + part];
                for at in 0..WIDTH {
                    own[at] = step(factor, others[at], own[at]);
                }
            }
            sums[row * parts + part] = own;
        }
    }
}
