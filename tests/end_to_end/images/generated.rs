//! Images in the emulator against a device: generated cases over all formats and sampler states.
//!
//! Coordinates lie on odd sixteenths of a texel, so that no rounding decides which texel is nearest.

use std::collections::HashMap;
use std::process::Command;
use std::sync::Arc;

use libtest_mimic::Trial;
use trace_format::{
    AddressMode, Binding, Border, Buffer, BufferId, BufferView, Compare, Dispatch, Filter,
    FloatBits, Format, Image, ImageKind, ImageView, Language, Numeric, Record, Reduction,
    RunOptions, Sampler, Scalar, Swizzle, TexelFormat, TexelLayout,
};
use wavedbg_emulator::Control;
use wavedbg_frontend::Tool;
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;
use wavedbg_vulkan::{DeviceError, Gpu};

use crate::support::{Ran, Random, Scratch, device, gpu, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        every_format_is_fetched_and_filtered_alike: Glslang + Recent,
        every_sampler_state_samples_alike: Glslang + Recent,
        every_comparison_passes_alike: Glslang + Recent,
        every_format_is_stored_alike: Glslang + Recent,
    ]
}

const THREADS: usize = 32;
const KINDS: [ImageKind; 7] = [
    ImageKind::D2,
    ImageKind::D1,
    ImageKind::D1Array,
    ImageKind::D2Array,
    ImageKind::D3,
    ImageKind::Cube,
    ImageKind::CubeArray,
];

/// Bindings 1 and 2 are the operands of each thread, and the results.
const PREAMBLE: &str = "#version 460
#extension GL_EXT_shader_image_load_formatted : require
#extension GL_EXT_texture_shadow_lod : require
layout(local_size_x = 32) in;
struct Case { vec4 at; ivec4 texel; vec4 along; float level; int mip; float reference; };
layout(binding = 1) readonly buffer Cases { Case cases[]; };
";

struct Bench {
    gpu: Gpu,
    random: Random,
    modules: HashMap<String, Arc<Vec<u32>>>,
    compared: usize,
}

fn layout(image: &Image) -> &'static TexelLayout {
    image.format.layout().unwrap()
}

fn named(name: &str) -> TexelFormat {
    TexelFormat::from_vulkan_name(name).unwrap()
}

/// Those whose channels a shader sees in 32 bits.
fn formats() -> impl Iterator<Item = TexelFormat> {
    TexelFormat::all().filter(|format| format.layout().unwrap().scalar().bits() == 32)
}

/// What GLSL puts before `vec4`, `sampler` and `image`.
fn prefix(image: &Image) -> &'static str {
    match layout(image).scalar() {
        Scalar::Int(_) => "i",
        Scalar::Uint(_) => "u",
        _ => "",
    }
}

fn suffix(kind: ImageKind) -> &'static str {
    let all = ["2D", "1D", "1DArray", "2DArray", "3D", "Cube", "CubeArray"];
    KINDS.iter().position(|it| *it == kind).map_or("Buffer", |at| all[at])
}

/// The first components of a vector.
fn first(count: usize) -> &'static str {
    &"xyzw"[..count]
}

impl Bench {
    fn new(seed: u64) -> Self {
        Self { gpu: gpu(), random: Random(seed), modules: HashMap::new(), compared: 0 }
    }

    fn image(&mut self, format: TexelFormat, kind: ImageKind) -> Image {
        let side = self.random.pick(&[8, 12]);
        let sides = if kind.is_cube() { [side; 3] } else { [side, self.random.pick(&[4, 5]), 3] };
        let image = Image::new(
            format,
            kind,
            [0, 1, 2].map(|axis| if axis < kind.axes() { sides[axis] } else { 1 }),
        );
        let layers = image.layers * if kind.is_array() { 2 } else { 1 };
        Image { layers, mips: if kind == ImageKind::Buffer { 1 } else { 3 }, ..image }
    }

    /// Random bits, with every float between 1/8 and 1.
    fn texels(&mut self, image: &Image) -> Vec<u8> {
        let layout = layout(image);
        let mut texel = || {
            let mut bits =
                (0..4).fold(0, |all: u128, _| all << 32 | u128::from(self.random.below(u32::MAX)));
            let is_float = matches!(layout.numeric, Numeric::Sfloat | Numeric::Ufloat);
            for field in layout.channels.iter().flatten().filter(|it| is_float && it.bits >= 10) {
                let sign = u32::from(layout.numeric == Numeric::Sfloat);
                let width = if field.bits == 32 { 8 } else { 5 };
                let (shift, exponent) = (
                    field.shift + field.bits - sign - width,
                    (1 << (width - 1)) - 2 - self.random.below(3),
                );
                let cleared = width + sign * u32::from(layout.depth);
                bits = bits & !(((1 << cleared) - 1) << shift) | u128::from(exponent) << shift;
            }
            bits.to_le_bytes().into_iter().take(layout.bytes as usize)
        };
        (0..image.bytes() / u64::from(layout.bytes)).flat_map(|_| texel()).collect()
    }

    /// One `Case` for each thread.
    fn cases(&mut self, view: &ImageView) -> Vec<u8> {
        let (mut words, kind, size) = (Vec::<u32>::new(), view.kind, view.mip_size(0));
        for _ in 0..THREADS {
            let random = &mut self.random;
            let mut at = size
                .map(|side| (2 * random.below(32 * side) + 1) as f32 / (16 * side) as f32 - 1.5)
                .to_vec();
            if kind.is_cube() {
                at = [0; 3]
                    .map(|_| {
                        (2 * random.below(8 * size[0]) + 1) as f32 / (8 * size[0]) as f32 - 1.0
                    })
                    .to_vec();
                at[random.below(3) as usize] = random.pick(&[-1.0, 1.0]);
            }
            at.truncate(if kind.is_cube() { 3 } else { kind.axes() });
            at.resize(4, random.pick(&[-1.0, 0.25, 0.75, 3.0]));
            let mip = random.below(view.mips);
            let mut texel =
                view.mip_size(mip).map(|side| random.below(side))[..kind.axes()].to_vec();
            texel.resize(4, random.below(view.layers));
            let along = [random.pick(&[0.5, 1.0, 2.0, 4.0]) / size[0] as f32, 0.0, 0.0, 0.0];
            let level: f32 = random.pick(&[-1.0, 0.0, 0.25, 0.75, 1.0, 1.25, 1.75, 4.0]);
            words.extend(
                at.iter().map(|it| it.to_bits()).chain(texel).chain(along.map(f32::to_bits)),
            );
            words.extend([
                level.to_bits(),
                mip,
                ((random.below(1000) as f32 + 0.3) / 1000.0).to_bits(),
                0,
            ]);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn module(&mut self, source: String) -> Arc<Vec<u32>> {
        let compile = |source: &String| {
            let (scratch, glslang) =
                (Scratch::with("a.comp", source), Tool::Glslang.find().unwrap().unwrap());
            Ran::of(
                Command::new(glslang)
                    .args(["-V", "--target-env", "vulkan1.3", "a.comp"])
                    .current_dir(scratch.path("")),
            )
            .exits(0);
            Arc::new(
                scratch
                    .read("comp.spv")
                    .as_chunks()
                    .0
                    .iter()
                    .map(|word| u32::from_le_bytes(*word))
                    .collect(),
            )
        };
        self.modules.entry(source).or_insert_with_key(compile).clone()
    }

    /// The image is buffer 0. Gives it and the results as the emulator and the device left them, unless
    /// the device lacks the format.
    fn run(
        &mut self,
        source: String,
        view: ImageView,
        sampler: Option<Sampler>,
    ) -> Option<[[Vec<u8>; 2]; 2]> {
        let contents = [self.texels(&view.image), self.cases(&view), vec![0; THREADS * 5 * 16]];
        let buffer = |(at, bytes): (usize, Vec<u8>)| Buffer {
            name: format!("b{at}"),
            size: bytes.len() as u64,
            contents: Some(Arc::new(bytes)),
            writable: at == 2 || (at == 0 && sampler.is_none()),
            ..Buffer::default()
        };
        let binding = |binding| {
            let format = if binding == 0 { Format::Image(view) } else { Format::Bytes };
            let views = vec![BufferView { format, ..BufferView::whole(BufferId(binding)) }];
            Binding {
                set: 0,
                binding,
                views,
                samplers: sampler.filter(|_| binding == 0).into_iter().collect(),
            }
        };
        let dispatch = Dispatch {
            module: self.module(format!("{PREAMBLE}{source}")),
            entry: "main".to_owned(),
            language: Language::Glsl,
            groups: [1; 3],
            buffers: contents.into_iter().enumerate().map(buffer).collect(),
            bindings: (0..3).map(binding).collect(),
            ..Dispatch::default()
        };
        let (wave_size, progress) = (device().unwrap().wave_size, &Progress::default());
        let options =
            RunOptions { wave_size, record: Record::Groups(Vec::new()), ..RunOptions::default() };
        let theirs =
            match self.gpu.run(&dispatch, &Plan::new(&dispatch).unwrap(), &options, progress) {
                Err(DeviceError::Lacks { .. }) => return None,
                run => {
                    run.unwrap_or_else(|error| panic!("{error}\n{view:?}\n{sampler:?}")).execution
                }
            };
        let ours = wavedbg_runner::execute(
            &dispatch,
            &options,
            Control { threads: 1, progress, watch: None },
        );
        let ours = ours.unwrap().outcome.execution;
        assert!(
            ours.ending == trace_format::Ending::Finished && ours.findings.is_empty(),
            "{view:?}: {:?} {:?}",
            ours.ending,
            ours.findings
        );
        self.compared += 1;
        let bytes = |output: &Option<trace_format::Output>| {
            output.iter().flat_map(|it| it.contents.iter().flat_map(|it| it.to_vec())).collect()
        };
        Some([0, 2].map(|id| [&ours, &theirs].map(|run| bytes(&run.outputs[BufferId(id)]))))
    }

    /// Runs each of the calls, of which `s` is the sampler and `c` the thread's case.
    fn sample(&mut self, view: ImageView, sampler: Sampler, calls: &[String]) {
        let (prefix, shadow) =
            (prefix(&view.image), if sampler.compare.is_some() { "Shadow" } else { "" });
        let stores = calls
            .iter()
            .enumerate()
            .map(|(at, call)| format!("results[{at} * 32 + t] = {prefix}vec4({call});\n"));
        let source = format!(
            "layout(binding = 0) uniform {prefix}sampler{}{shadow} s;
            layout(binding = 2) buffer Results {{ {prefix}vec4 results[]; }};
            void main() {{ uint t = gl_LocalInvocationIndex; Case c = cases[t];\n{}}}",
            suffix(view.kind),
            stores.collect::<String>()
        );
        if let Some([_, results]) = self.run(source, view, Some(sampler)) {
            let context = |at: usize| {
                format!(
                    "{} in thread {}\n{view:?}\n{sampler:?}",
                    calls[at / 4 / THREADS],
                    at / 4 % THREADS
                )
            };
            assert_close(&view.image, &results, context);
        }
    }
}

/// A device may filter with 8 bits of weight, and decodes sRGB and BC1 to BC5 only roughly.
fn assert_close(image: &Image, results: &[Vec<u8>; 2], context: impl Fn(usize) -> String) {
    let [ours, theirs] = results
        .each_ref()
        .map(|bytes| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
    let scale = theirs.clone().map(|bits| f32::from_bits(bits).abs()).fold(1.0, f32::max);
    let range = if layout(image).numeric == Numeric::Snorm { 2.0 } else { 1.0 };
    let slack = scale * if layout(image).compression.is_some() { 0.035 * range } else { 0.012 };
    for (at, bits) in ours.zip(theirs).enumerate() {
        let [a, b] = [bits.0, bits.1].map(f32::from_bits);
        let is_close = bits.0 == bits.1 || (prefix(image).is_empty() && (a - b).abs() <= slack);
        assert!(
            is_close,
            "{a} ({:#x}) here and {b} ({:#x}) on the device: channel {} of {}",
            bits.0,
            bits.1,
            at % 4,
            context(at)
        );
    }
}

/// The coordinates of a sample.
fn place(kind: ImageKind) -> String {
    format!(
        "c.at.{}",
        first(if kind.is_cube() { 3 } else { kind.axes() } + usize::from(kind.is_array()))
    )
}

fn every_format_is_fetched_and_filtered_alike() {
    let mut bench = Bench::new(1);
    let calls =
        ["texelFetch(s, c.texel.xy, c.mip)", "textureLod(s, c.at.xy, c.level)"].map(str::to_owned);
    for format in formats() {
        let image = bench.image(format, ImageKind::D2);
        let filter = if prefix(&image).is_empty() { Filter::Linear } else { Filter::Nearest };
        let sampler = Sampler {
            magnify: filter,
            minify: filter,
            mip: filter,
            address: [AddressMode::Repeat; 3],
            ..Sampler::default()
        };
        bench.sample(ImageView::whole(image), sampler, &calls);
    }
    // Lavapipe samples 93 of the formats, and NVIDIA's GPUs 91.
    assert!(bench.compared >= 91, "{}", bench.compared);
}

fn random_sampler(random: &mut Random) -> Sampler {
    use AddressMode::*;
    let [magnify, minify, mip] = [0; 3].map(|_| random.pick(&[Filter::Nearest, Filter::Linear]));
    let custom = Border::Custom([0.25f32, 0.5, 0.75, 0.125].map(f32::to_bits));
    Sampler {
        magnify,
        minify,
        mip,
        address: [0; 3].map(|_| {
            random.pick(&[Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge])
        }),
        lod_bias: FloatBits::new(random.pick(&[0.0, 0.0, 1.0, -1.0])),
        min_lod: FloatBits::new(random.pick(&[0.0, 0.0, 0.75])),
        max_lod: FloatBits::new(random.pick(&[1000.0, 1000.0, 1.25])),
        border: random.pick(&[
            Border::TransparentBlack,
            Border::OpaqueBlack,
            Border::OpaqueWhite,
            custom,
        ]),
        ..Sampler::default()
    }
}

fn every_sampler_state_samples_alike() {
    let mut bench = Bench::new(2);
    for kind in KINDS.into_iter().cycle().take(84) {
        let format =
            named(bench.random.pick(&["R32G32B32A32_SFLOAT", "R8G8B8A8_UNORM", "R16G16_SFLOAT"]));
        let (mut view, mut sampler) =
            (ImageView::whole(bench.image(format, kind)), random_sampler(&mut bench.random));
        match bench.random.below(6) {
            0 => (view.first_mip, view.mips) = (1, 2),
            // With a border, Vulkan leaves a swizzle to the device.
            1 if !sampler.address.contains(&AddressMode::ClampToBorder) => {
                view.swizzle = [Swizzle::Green, Swizzle::One, Swizzle::Red, Swizzle::Zero];
            }
            2 if !kind.is_cube() => {
                // Vulkan promises these filters only for formats of one channel. Against the
                // specification, lavapipe takes the mean of two mips, and with two filters it
                // counts texels that have no weight.
                (sampler.mip, sampler.minify) = (Filter::Nearest, sampler.magnify);
                view.image.format = named("R32_SFLOAT");
                sampler.reduction = bench.random.pick(&[Reduction::Min, Reduction::Max])
            }
            _ => {}
        }
        let (at, axes) = (place(kind), first(kind.axes()));
        let mut calls = vec![format!("textureLod(s, {at}, c.level)")];
        if !kind.is_cube() {
            // Vulkan lets a GPU estimate the level from gradients. Lavapipe takes the exact one.
            let gradients = format!("textureGrad(s, {at}, c.along.{axes}, c.along.{axes} / 2)");
            calls.extend(device().unwrap().name.starts_with("llvmpipe").then_some(gradients));
            calls.push(format!("textureLodOffset(s, {at}, c.level, ivec3(-2, 3, 1).{axes})"));
            calls.push(format!(
                "texelFetch(s, c.texel.{}, c.mip)",
                first(kind.axes() + usize::from(kind.is_array()))
            ));
        }
        // At the corner of a cube, a device may choose the fourth texel.
        if kind.axes() == 2 && !kind.is_cube() && sampler.reduction == Reduction::Average {
            calls.push(format!("textureGatherOffset(s, {at}, c.texel.xy - 4, 1)"));
        }
        bench.sample(view, sampler, &calls);
    }
    assert_eq!(bench.compared, 84);
}

fn every_comparison_passes_alike() {
    use Compare::*;
    let mut bench = Bench::new(3);
    let all = [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always];
    for (format, compare) in
        ["D32_SFLOAT", "D16_UNORM"].into_iter().flat_map(|name| all.map(|it| (named(name), it)))
    {
        let sampler = Sampler {
            compare: Some(compare),
            border: Border::OpaqueWhite,
            ..random_sampler(&mut bench.random)
        };
        let calls = [
            "textureLod(s, vec3(c.at.xy, c.reference), c.level)",
            "textureGather(s, c.at.xy, c.reference)",
        ];
        let view = ImageView::whole(bench.image(format, ImageKind::D2));
        bench.sample(view, sampler, &calls.map(str::to_owned));
    }
    assert_eq!(bench.compared, 16);
}

/// Each thread loads one texel and stores another in its place, with no format in the shader.
fn every_format_is_stored_alike() {
    let mut bench = Bench::new(4);
    let kinds = KINDS.into_iter().chain([ImageKind::Buffer; 3]).cycle();
    for (format, kind) in
        formats().filter(|it| it.layout().unwrap().compression.is_none()).zip(kinds)
    {
        let image = bench.image(format, kind);
        let (view, prefix) = (ImageView { mips: 1, ..ImageView::whole(image) }, prefix(&image));
        let count = kind.axes() + usize::from(kind.has_layers());
        let value = if prefix.is_empty() {
            "c.at.xxxx * vec4(1, -0.7, 0.3, c.reference)"
        } else {
            "t & 3, t >> 1 & 3, t >> 3, t & 1"
        };
        let source = format!(
            "layout(binding = 0) uniform {prefix}image{1} picture;
            layout(binding = 2) buffer Results {{ {prefix}vec4 results[]; }};
            void main() {{
                uint t = gl_LocalInvocationIndex; Case c = cases[t];
                ivec3 at = ivec3(t % 8, t / 8 % 2, t / 16);
                if (any(notEqual(at * (1 - ivec3(1, {count} > 1, {count} > 2)), ivec3(0)))) return;
                results[t] = imageLoad(picture, at.{0});
                imageStore(picture, at.{0}, {prefix}vec4({value}));
            }}",
            first(count),
            suffix(kind),
        );
        let Some([texels, results]) = bench.run(source, view, None) else { continue };
        assert_close(&image, &results, |at| format!("the load of thread {} from {view:?}", at / 4));
        // A store may round either way.
        let [ours, theirs] =
            texels.each_ref().map(|bytes| bytes.chunks(layout(&image).bytes as usize));
        for (ours, theirs) in ours.zip(theirs) {
            let bits = |texel: &[u8]| {
                texel.iter().rfold(0, |all: u128, byte| all << 8 | u128::from(*byte))
            };
            for field in layout(&image).channels.iter().flatten() {
                let [a, b] = [ours, theirs]
                    .map(|texel| bits(texel) >> field.shift & ((1 << field.bits) - 1));
                let apart = a.abs_diff(b).min((1 << field.bits) - a.abs_diff(b));
                assert!(
                    apart <= u128::from(prefix.is_empty()),
                    "{a:#x} here and {b:#x} on the device, in {view:?}"
                );
            }
        }
    }
    assert!(bench.compared >= 39, "{}", bench.compared);
}
