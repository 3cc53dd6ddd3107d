//! The layer's copies of one dispatch become a trace.

use std::sync::Arc;

use trace_format::{
    AddressMode, Backend, Binding, Border, Buffer, BufferId, BufferView, Compare, Dispatch, Ending,
    Execution, Filter, FloatBits, Format, Image, ImageKind, ImageView, Maps, Output, Record,
    Reduction, RunOptions, Sampler, Swizzle, Table, TexelFormat, Trace,
};
use wavedbg_frontend::inputs::MAX_DESCRIPTORS;
use wavedbg_layer::messages::{self, Bytes, Data, Hello, Region, View};
use wavedbg_spirv::Descriptors;

use crate::shader::{Shader, without_folders};

const MAX_NAME: usize = 40;

/// What the layer has sent of a dispatch that began.
pub struct Copied {
    pub groups: [u32; 3],
    pub data: Data,
    /// One for each region.
    pub inputs: Vec<Bytes>,
    /// One for each writable region; none if the dispatch never ended.
    pub outputs: Option<Vec<Bytes>>,
}

/// Each region is the buffer with its number. An error is a clause.
pub fn trace(shader: &Shader, device: &Hello, copied: Copied) -> Result<Trace, String> {
    let Copied { groups, data, inputs, outputs } = copied;
    let buffer = |(region, bytes): (&Region, Bytes)| Buffer {
        name: without_folders(&region.name),
        size: region.len,
        address: region.address,
        contents: Some(Arc::new(bytes.0)),
        writable: region.writable,
        ..Buffer::default()
    };
    let mut buffers = data.regions.iter().zip(inputs).map(buffer).collect();
    let bindings = bindings(shader, &data, &mut buffers)?;
    name_apart(&mut buffers);
    let ending = if outputs.is_some() { Ending::Finished } else { Ending::Interrupted };
    let mut outputs = outputs.into_iter().flatten();
    let output = |buffer: &Buffer| {
        let bytes = buffer.writable.then(|| outputs.next())??.0;
        let unchanged = buffer.contents.clone().filter(|input| **input == bytes);
        Some(Output { contents: unchanged.or(Some(Arc::new(bytes))), undefined: Vec::new() })
    };
    let outputs = buffers.values().iter().map(output).collect();
    let backend = Backend::Vulkan { device: device.device.clone(), driver: device.driver.clone() };
    let (findings, prints, steps, judgement, notices, annotations, provenance) = Default::default();
    let (wave_size, record) = (shader.summary.wave_size, Record::Groups(Vec::new()));
    let (files, group_size) = (shader.dispatch.sources.clone(), shader.summary.group_size);
    let push_constants = data.push_constants.0;
    Ok(Trace {
        dispatch: Dispatch { groups, buffers, bindings, push_constants, ..shader.dispatch.clone() },
        options: RunOptions { wave_size, checks: false, record, ..RunOptions::default() },
        maps: Maps { files, group_size, ..Maps::default() },
        execution: Execution { backend, ending, outputs, findings, prints, groups: steps },
        judgement,
        notices,
        annotations,
        provenance,
    })
}

/// A descriptor that is null or was never written gets a view of no bytes.
fn bindings(
    shader: &Shader,
    data: &Data,
    buffers: &mut Table<BufferId, Buffer>,
) -> Result<Vec<Binding>, String> {
    let (mut all, mut nothing, mut named) = (Vec::new(), None, Vec::new());
    for (&(set, binding), used) in &shader.bindings {
        let own = data.descriptors.iter().filter(|it| (it.set, it.binding) == (set, binding));
        let count = match used.descriptors {
            Descriptors::One => 1,
            Descriptors::Array(count) => count,
            Descriptors::Unbounded => own.clone().map(|it| it.element + 1).max().unwrap_or(1),
        } as usize;
        if count > MAX_DESCRIPTORS {
            return Err(format!("one of its bindings has more than {MAX_DESCRIPTORS} descriptors"));
        }
        let (mut views, mut samplers) = (vec![None; count], vec![Sampler::default(); count]);
        for descriptor in own {
            let element = descriptor.element as usize;
            samplers[element] = descriptor.sampler.as_ref().map(sampler).unwrap_or_default();
            let Some(given) = descriptor.view.as_ref().filter(|_| used.has_views) else { continue };
            let view = *views[element].insert(view(given, &data.regions[given.region as usize]));
            let index = (used.descriptors != Descriptors::One).then(|| format!("[{element}]"));
            named.push((
                (view.offset, !used.writable),
                view.buffer,
                used.name.clone() + &index.unwrap_or_default(),
            ));
        }
        let mut empty = || {
            let (name, contents) = ("null".to_owned(), Some(Arc::default()));
            let add = || buffers.push(Buffer { name, contents, ..Buffer::default() });
            BufferView::whole(*nothing.get_or_insert_with(add))
        };
        let views = views.into_iter().filter(|_| used.has_views);
        let views = views.map(|view| view.unwrap_or_else(&mut empty)).collect();
        samplers.truncate(if used.has_samplers { count } else { 0 });
        all.push(Binding { set, binding, views, samplers });
    }
    // A buffer is called after the variable at its start, unless it has a debug name of handy length.
    named.sort();
    for (_, id, name) in named {
        if !(1..=MAX_NAME).contains(&buffers[id].name.len()) {
            buffers[id].name = name;
        }
    }
    Ok(all)
}

/// Slices of one buffer have one debug name, and a buffer that only an address reaches may have none.
fn name_apart(buffers: &mut Table<BufferId, Buffer>) {
    let mut seen = std::collections::HashSet::new();
    for (number, buffer) in buffers.values_mut().iter_mut().enumerate() {
        if buffer.name.is_empty() {
            buffer.name = format!("buffer{number}");
        } else if !seen.insert(buffer.name.clone()) {
            buffer.name += &format!("#{number}");
        }
    }
}

fn view(given: &View, region: &Region) -> BufferView {
    let (whole, format) =
        (BufferView::whole(BufferId(given.region)), TexelFormat(given.format as u32));
    if let Some((view, shape)) = given.image.as_ref().zip(region.shape.as_ref()) {
        return BufferView { format: Format::Image(image_view(view, shape, format)), ..whole };
    }
    let (offset, len) = (given.bytes.0 as u32, given.bytes.1 as u32);
    let format = match (format.plain(), format.layout()) {
        _ if given.format == 0 => Format::Bytes,
        (Some(texel), _) => Format::Texels(texel),
        (None, Some(layout)) => {
            let row = Image::new(format, ImageKind::Buffer, [len / layout.bytes, 1, 1]);
            Format::Image(ImageView::whole(row))
        }
        (None, None) => Format::Unknown,
    };
    BufferView {
        offset,
        len: Some(len).filter(|_| given.bytes != (0, region.len)),
        format,
        ..whole
    }
}

/// The item at a number of one of Vulkan's enums, whose values `all` has in their order.
fn pick<T: Copy>(all: &[T], number: i32) -> Option<T> {
    all.get(usize::try_from(number).ok()?).copied()
}

fn image_view(
    view: &messages::ImageView,
    shape: &messages::Shape,
    format: TexelFormat,
) -> ImageView {
    use ImageKind::*;
    use Swizzle::*;
    let kind = pick(&[D1, D2, D3, Cube, D1Array, D2Array, CubeArray], view.kind).unwrap_or(D2);
    let whole = match shape.axes {
        _ if view.layers.1 == shape.layers => kind,
        1 => D1Array,
        _ => D2Array,
    };
    let swizzle = |channel: usize| {
        let own = Swizzle::IDENTITY[channel];
        pick(&[own, Zero, One, Red, Green, Blue, Alpha], view.swizzle[channel]).unwrap_or(own)
    };
    let ((first_mip, mips), (first_layer, layers)) = (view.mips, view.layers);
    let image =
        Image { mips: shape.mips, layers: shape.layers, ..Image::new(format, whole, shape.size) };
    ImageView {
        image,
        kind,
        first_mip,
        mips,
        first_layer,
        layers,
        swizzle: [0, 1, 2, 3].map(swizzle),
    }
}

fn sampler(given: &messages::Sampler) -> Sampler {
    use AddressMode::*;
    use Compare::*;
    let filter =
        |number| pick(&[Filter::Nearest, Filter::Linear], number).unwrap_or(Filter::Unknown);
    let modes = [Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge];
    let comparisons = [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always];
    // Each colour comes as floats and then as integers.
    let border = pick(
        &[Border::TransparentBlack, Border::OpaqueBlack, Border::OpaqueWhite],
        given.border / 2,
    );
    let reduction = pick(&[Reduction::Average, Reduction::Min, Reduction::Max], given.reduction);
    let [magnify, minify, mip] = given.filters.map(filter);
    let [lod_bias, min_lod, max_lod] = given.levels.map(FloatBits::new);
    Sampler {
        magnify,
        minify,
        mip,
        address: given.address.map(|number| pick(&modes, number).unwrap_or(Repeat)),
        lod_bias,
        min_lod,
        max_lod,
        max_anisotropy: given.anisotropy.map(FloatBits::new),
        compare: given.compare.and_then(|number| pick(&comparisons, number)),
        border: border.unwrap_or(Border::Custom(given.custom_border.unwrap_or_default())),
        reduction: reduction.unwrap_or(Reduction::Average),
        unnormalized: given.unnormalized,
        seamless_cube: given.seamless_cube,
    }
}
