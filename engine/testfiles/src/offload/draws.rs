//! The draw of a pipeline: one buffer of vertices, and one target.

use trace_format::{Attribute, Compare, Texel, TexelFormat};
use wavedbg_frontend::{DrawOptions, Target};

use super::schema::{Bindings, Document};

/// The suite's runner has Direct3D's Y axis, and tests depth. Its attributes take their locations in order.
pub fn options(
    document: &Document,
    bindings: &Bindings,
    given: &DrawOptions,
) -> Result<DrawOptions, String> {
    let find = |name: &str| document.buffers.iter().find(|buffer| buffer.name == name);
    let shape = find(&bindings.render_target).and_then(|buffer| buffer.output_props);
    let shape = shape.ok_or("the RenderTarget must be one of its Buffers, with OutputProps")?;
    let mut attributes = Vec::new();
    for (location, own) in (0..).zip(&bindings.vertex_attributes) {
        let format =
            TexelFormat::of_plain(Texel { scalar: own.format.scalar(), channels: own.channels });
        let format = format.ok_or("Vulkan has no format for one of its VertexAttributes")?;
        attributes.push(Attribute {
            location,
            format,
            offset: own.offset,
            stride: 0,
            per_instance: false,
        });
    }
    let stride = attributes.iter().filter_map(|it| it.format.layout()).map(|it| it.bytes).sum();
    attributes.iter_mut().for_each(|attribute| attribute.stride = stride);
    Ok(DrawOptions {
        target: Some(Target { size: [shape.width, shape.height], format: None }),
        vertex_count: given.vertex_count.or(document.dispatch_parameters.vertex_count),
        attributes,
        is_y_up: Some(true),
        depth: given.depth.or(Some(Compare::Less)),
        ..given.clone()
    })
}
