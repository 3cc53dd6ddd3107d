//! The cooperative matrices that a device has. A driver need not check a module against them.

use ash::vk::{self, ComponentTypeKHR as Component};
use serde::{Deserialize, Serialize};
use spirv::{CooperativeMatrixOperands as Flags, CooperativeMatrixUse as Use, Op};
use trace_format::{MatrixShape, Minifloat, Scalar};
use wavedbg_spirv::{Id, Instruction, MatrixTables, Plan, matrix_shape};

use crate::protocol::{Descriptor, Job, View};
use crate::{DeviceError, DeviceInfo};

/// A multiply-add that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    /// The rows and columns of the result, and the columns of `A`.
    sides: [u32; 3],
    /// The `VkComponentTypeKHR` of `A`, `B`, `C` and the result.
    components: [i32; 4],
    saturates: bool,
}

impl Product {
    /// None for one that a whole workgroup does.
    pub fn of_wave(own: &vk::CooperativeMatrixPropertiesKHR<'_>) -> Option<Self> {
        (own.scope == vk::ScopeKHR::SUBGROUP).then(|| Self {
            sides: [own.m_size, own.n_size, own.k_size],
            components: [own.a_type, own.b_type, own.c_type, own.result_type]
                .map(Component::as_raw),
            saturates: own.saturating_accumulation != 0,
        })
    }

    /// `A`, `B`, `C` and the result.
    fn shapes(self) -> [Option<MatrixShape>; 4] {
        let [m, n, k] = self.sides;
        std::array::from_fn(|at| {
            let (rows, columns) = [(m, k), (k, n), (m, n), (m, n)][at];
            Some(MatrixShape { rows, columns, scalar: scalar(self.components[at])? })
        })
    }
}

fn scalar(component: i32) -> Option<Scalar> {
    Some(match component {
        0..=2 => Scalar::Float(16 << component),
        3..=6 => Scalar::Int(8 << (component - 3)),
        7..=10 => Scalar::Uint(8 << (component - 7)),
        1_000_141_000 => Scalar::Minifloat(Minifloat::Bfloat16),
        1_000_491_002 => Scalar::Minifloat(Minifloat::E4M3),
        1_000_491_003 => Scalar::Minifloat(Minifloat::E5M2),
        _ => return None,
    })
}

/// The same with integers that have a sign, or have none.
fn signed(shape: MatrixShape, has_sign: bool) -> MatrixShape {
    let scalar = match shape.scalar {
        Scalar::Int(bits) | Scalar::Uint(bits) if has_sign => Scalar::Int(bits),
        Scalar::Int(bits) => Scalar::Uint(bits),
        other => other,
    };
    MatrixShape { scalar, ..shape }
}

fn text(MatrixShape { rows, columns, scalar }: MatrixShape) -> String {
    format!("{rows}x{columns} {scalar}")
}

/// Refuses a type or a multiply-add that the device does not list.
pub fn check(plan: &Plan, wave_size: u32, device: &DeviceInfo) -> Result<(), DeviceError> {
    let module = &plan.module;
    let shape = |ty: Id| matrix_shape(module, &plan.constants, module.def(ty)?);
    let offered = || device.matrices.iter().map(|product| (product.shapes(), product.saturates));
    let lacks = |what: String| {
        let line = |([a, b, _, sum], _): ([Option<MatrixShape>; 4], bool)| {
            Some(format!(
                "{}x{}x{} {} into {}",
                a?.rows, b?.columns, a?.columns, a?.scalar, sum?.scalar
            ))
        };
        let mut all: Vec<String> = offered().filter_map(line).collect();
        all.sort();
        all.dedup();
        Err(device.lacks(format!("{what}; it multiplies {}", all.join(", "))))
    };
    for ty in module.matrix_types() {
        let Some(own) = shape(ty.result) else { continue };
        let (places, role) = match plan.constants.word(ty.id(4)).and_then(Use::from_u32) {
            Some(Use::MatrixAKHR) => (0..1, "the left factor"),
            Some(Use::MatrixBKHR) => (1..2, "the right factor"),
            _ => (2..4, "the sum"),
        };
        let is_own = |other: &MatrixShape| signed(*other, false) == signed(own, false);
        if !offered().any(|(shapes, _)| shapes[places.clone()].iter().flatten().any(is_own)) {
            return lacks(format!("cooperative matrices of {} as {role}", text(own)));
        } else if !plan.maps.group_size[0].is_multiple_of(wave_size) {
            return Err(DeviceError::Unsuitable(format!(
                "with cooperative matrices, the workgroup's size along X must be a multiple of the wave's {wave_size} lanes"
            )));
        }
    }
    let is_product = |inst: &&Instruction| inst.op == Op::CooperativeMatrixMulAddKHR;
    for inst in module.instructions().iter().filter(is_product) {
        let shapes: [_; 4] = std::array::from_fn(|at| {
            let ty = if at == 3 { inst.ty } else { module.type_of(inst.id(at)) };
            shape(ty).map(|shape| signed(shape, inst.word(3) >> at & 1 != 0))
        });
        let saturates = inst.word(3) & Flags::SATURATING_ACCUMULATION_KHR.bits() != 0;
        if !offered().any(|other| other == (shapes, saturates)) {
            let [a, b, c, sum] = shapes.map(|shape| shape.map(text).unwrap_or_default());
            let kind = if saturates { "a saturating" } else { "a" };
            return lacks(format!("{kind} multiply-add of {a} by {b} plus {c} into {sum}"));
        }
    }
    Ok(())
}

/// Adds the buffer of the tables, as the job's last.
pub fn add_to(job: &mut Job, tables: &MatrixTables) {
    let (buffer, bytes) = (job.buffers.len(), tables.contents.len() as u64);
    job.buffers.push((bytes, false));
    job.descriptors.push(Descriptor {
        set: 0,
        binding: tables.binding,
        kind: vk::DescriptorType::STORAGE_BUFFER.as_raw(),
        views: vec![View { buffer, offset: 0, bytes, format: None }],
        images: Vec::new(),
        samplers: Vec::new(),
    });
}
