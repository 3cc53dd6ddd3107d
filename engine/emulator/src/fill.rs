//! How the threads of a workgroup fill its waves, and which ways a module leaves open to a device.

use spirv::{Capability, ExecutionMode, Op};
use trace_format::{Dispatch, Fill, Language, MAX_GROUP_THREADS};
use wavedbg_spirv::Plan;

/// From this version on, a wave is full wherever the width of the workgroup is a multiple of its size.
const FULL_WAVES_FROM: u32 = 0x0001_0600;

/// The ways in which a device may fill the waves of this module, and which the shader could tell apart.
pub fn fills(dispatch: &Dispatch, plan: &Plan, wave_size: u32) -> Vec<Fill> {
    let has_mode = |mode| plan.entry.mode(&plan.module, mode).is_some();
    let has = |wanted: Capability| plan.module.has_capability(wanted);
    let is_open = plan.module.globals().iter().any(|inst| {
        let waves = Capability::GroupNonUniform as u32..=Capability::GroupNonUniformQuad as u32;
        inst.op == Op::Capability && waves.contains(&inst.word(0))
    }) && !has(Capability::CooperativeMatrixKHR)
        && !has_mode(ExecutionMode::DerivativeGroupQuadsKHR)
        && !has_mode(ExecutionMode::DerivativeGroupLinearKHR);
    if let Some(draw) = &dispatch.draw {
        let has_several = draw.triangle_count() > 1 || draw.instance_count > 1;
        let ways = [
            (Fill::HalfEmpty, is_open && wave_size > 4),
            (Fill::Mixed, is_open && has_several),
            (Fill::Split, true),
        ];
        let ways = ways.into_iter().filter(|&(_, may)| may && draw.vertex.is_some());
        return [Fill::InOrder].into_iter().chain(ways.map(|(fill, _)| fill)).collect();
    }
    let (size, threads) = (plan.maps.group_size, plan.maps.group_threads());
    let is_new = dispatch.module.get(1).is_some_and(|&version| version >= FULL_WAVES_FROM);
    let has_rows = is_new && size[0].is_multiple_of(wave_size);
    let tiles = !has_rows && threads > wave_size && tile(size, wave_size).is_some();
    // The other languages promise that the lane count is the one that the device runs with.
    let half_empty = !is_new
        && is_glsl(dispatch)
        && !has_mode(ExecutionMode::SubgroupSize)
        && wave_size > 4
        && (wave_size / 2 + 1..=MAX_GROUP_THREADS / 2).contains(&threads);
    let ways = [(Fill::InOrder, true), (Fill::Tiles, tiles), (Fill::HalfEmpty, half_empty)];
    let ways = ways.into_iter().filter(|&(fill, may)| may && (is_open || fill == Fill::InOrder));
    ways.map(|(fill, _)| fill).collect()
}

/// Whether the module comes from GLSL, which promises no more than Vulkan itself does.
pub fn is_glsl(dispatch: &Dispatch) -> bool {
    match dispatch.language {
        Language::Glsl => true,
        Language::SpirV => matches!(dispatch.compiler(), "glslang" | "shaderc"),
        Language::Slang | Language::Hlsl | Language::Wgsl => false,
    }
}

/// The thread in each slot, up to the last that has one. The fill is one of [`fills`].
pub fn slot_threads(plan: &Plan, fill: Fill, wave_size: u32) -> Vec<Option<u32>> {
    let (size @ [width, height, _], threads) = (plan.maps.group_size, plan.maps.group_threads());
    let wants_quads =
        plan.entry.mode(&plan.module, ExecutionMode::DerivativeGroupQuadsKHR).is_some();
    let [across, down] = match fill {
        Fill::InOrder if wants_quads && width % 2 == 0 && height % 2 == 0 => [2, 2],
        Fill::InOrder | Fill::Mixed | Fill::Split => [width, 1],
        Fill::Tiles => tile(size, wave_size).unwrap_or([width, 1]),
        Fill::HalfEmpty => {
            let (half, last) = (wave_size / 2, threads - 1);
            let thread = |slot: u32| {
                (slot % wave_size < half).then_some(slot / wave_size * half + slot % wave_size)
            };
            return (0..=last / half * wave_size + last % half).map(thread).collect();
        }
    };
    let thread = |slot: u32| {
        let (number, within, in_row) =
            (slot / (across * down), slot % (across * down), width / across);
        let row = number / in_row * down + within / across;
        Some(row * width + number % in_row * across + within % across)
    };
    (0..threads).map(thread).collect()
}

/// The widest tile that is near to a square and narrower than the workgroup. It keeps each four
/// threads of a row together, as a quad.
fn tile([width, height, _]: [u32; 3], wave_size: u32) -> Option<[u32; 2]> {
    let square = 1 << wave_size.ilog2().div_ceil(2);
    let widths = [square, square / 2, square * 2].into_iter();
    let mut tiles =
        widths.filter(|&it| it >= 4 && it < width.min(wave_size)).map(|it| [it, wave_size / it]);
    tiles.find(|&[across, down]| width % across == 0 && height % down == 0)
}
