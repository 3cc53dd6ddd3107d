//! The options of a draw.

use std::path::{Path, PathBuf};

use trace_format::{Blend, BlendEquation, BlendFactor, BlendOp, Compare, Topology};
use wavedbg_frontend::{Assignment, DrawOptions, Target};
use wavedbg_texels::COMPARISONS;

use super::settings::{Choices, one_of};

#[derive(Clone, Default, clap::Args)]
pub struct DrawSettings {
    /// The size of the draw, and the format of its targets [default: that of their images, else 16x16]
    #[arg(long, help_heading = "Drawing", value_name = "WxH[:FORMAT]")]
    target: Option<Target>,
    /// The vertex shader [default: a built-in one]
    #[arg(long, help_heading = "Drawing", value_name = "FILE")]
    vertex: Option<PathBuf>,
    /// The entry point of the vertex shader, in that file or else in the fragment shader's
    #[arg(long, help_heading = "Drawing", value_name = "NAME")]
    vertex_entry: Option<String>,
    /// Fill the first attribute, as --buffer does; for the built-in shader, x,y,z,w of each vertex [default: one triangle over the target]
    #[arg(long, help_heading = "Drawing", value_name = "SPEC", allow_hyphen_values = true)]
    vertices: Option<String>,
    /// Draw by these indices, written as for --buffer
    #[arg(long, help_heading = "Drawing", value_name = "SPEC")]
    indices: Option<String>,
    /// Draw by the buffer `indices`, which --buffer or a job fills
    #[arg(long, help_heading = "Drawing")]
    indexed: bool,
    /// The vertices or indices to draw [default: all]
    #[arg(long, help_heading = "Drawing", value_name = "N")]
    vertex_count: Option<u32>,
    /// The vertex or index to begin with [default: 0]
    #[arg(long, help_heading = "Drawing", value_name = "N")]
    first_vertex: Option<u32>,
    /// How often the vertices are drawn [default: 1]
    #[arg(long, help_heading = "Drawing", value_name = "N")]
    instances: Option<u32>,
    /// The instance to begin with [default: 0]
    #[arg(long, help_heading = "Drawing", value_name = "N")]
    first_instance: Option<u32>,
    /// An attribute that has a value for each instance
    #[arg(long, help_heading = "Drawing", value_name = "NAME")]
    per_instance: Vec<String>,
    /// How vertices form triangles [default: list]
    #[arg(long, help_heading = "Drawing", value_parser = one_of(TOPOLOGIES))]
    topology: Option<Topology>,
    /// The faces to drop [default: none]
    #[arg(long, help_heading = "Drawing", value_parser = one_of(CULLS))]
    cull: Option<[bool; 2]>,
    /// How the vertices of a front face run on the target [default: counter-clockwise]
    #[arg(long, help_heading = "Drawing", value_parser = one_of(FRONTS))]
    front: Option<bool>,
    /// Vulkan's viewport [default: the whole target, with Y up for HLSL and WGSL]
    #[arg(long, help_heading = "Drawing", value_name = "X,Y,W,H[,NEAR,FAR]", value_parser = viewport, allow_hyphen_values = true)]
    viewport: Option<[f32; 6]>,
    /// Test each pixel against the image `depth`
    #[arg(long, help_heading = "Drawing", value_name = "TEST", value_parser = one_of(&COMPARISONS))]
    depth: Option<Compare>,
    /// Leave the image `depth` as it is
    #[arg(long, help_heading = "Drawing")]
    no_depth_write: bool,
    /// How outputs join what the targets hold [default: replace]
    #[arg(long, help_heading = "Drawing", value_parser = one_of(BLENDS))]
    blend: Option<Blending>,
}

type Blending = Option<Blend>;

const TOPOLOGIES: Choices<Topology> =
    &[("list", Topology::List), ("strip", Topology::Strip), ("fan", Topology::Fan)];
const CULLS: Choices<[bool; 2]> =
    &[("none", [false; 2]), ("front", [true, false]), ("back", [false, true])];
const FRONTS: Choices<bool> = &[("counter-clockwise", false), ("clockwise", true)];
const BLENDS: Choices<Blending> = {
    use BlendFactor::*;
    /// The factor of the output's colour, that of its alpha, and that of the target.
    const fn blend([color, alpha, target]: [BlendFactor; 3], op: BlendOp) -> Blending {
        let [color, alpha] = [
            BlendEquation { source: color, target, op },
            BlendEquation { source: alpha, target, op },
        ];
        Some(Blend { color, alpha })
    }
    &[
        ("replace", None),
        ("alpha", blend([SourceAlpha, One, OneMinusSourceAlpha], BlendOp::Add)),
        ("premultiplied", blend([One, One, OneMinusSourceAlpha], BlendOp::Add)),
        ("add", blend([One; 3], BlendOp::Add)),
        ("multiply", blend([TargetColor, TargetAlpha, Zero], BlendOp::Add)),
        ("min", blend([One; 3], BlendOp::Min)),
        ("max", blend([One; 3], BlendOp::Max)),
    ]
};

fn viewport(text: &str) -> Result<[f32; 6], &'static str> {
    let numbers: Option<Vec<f32>> = text.split(',').map(|it| it.trim().parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[x, y, width, height]) => Ok([x, y, width, height, 0.0, 1.0]),
        Some(&[x, y, width, height, near, far]) => Ok([x, y, width, height, near, far]),
        _ => Err("write four or six numbers, such as 0,16,16,-16"),
    }
}

impl DrawSettings {
    pub fn under(self, newer: Self) -> Self {
        Self {
            target: newer.target.or(self.target),
            vertex: newer.vertex.or(self.vertex),
            vertex_entry: newer.vertex_entry.or(self.vertex_entry),
            vertices: newer.vertices.or(self.vertices),
            indices: newer.indices.or(self.indices),
            indexed: newer.indexed || self.indexed,
            vertex_count: newer.vertex_count.or(self.vertex_count),
            first_vertex: newer.first_vertex.or(self.first_vertex),
            instances: newer.instances.or(self.instances),
            first_instance: newer.first_instance.or(self.first_instance),
            per_instance: [self.per_instance, newer.per_instance].concat(),
            topology: newer.topology.or(self.topology),
            cull: newer.cull.or(self.cull),
            front: newer.front.or(self.front),
            viewport: newer.viewport.or(self.viewport),
            depth: newer.depth.or(self.depth),
            no_depth_write: newer.no_depth_write || self.no_depth_write,
            blend: newer.blend.or(self.blend),
        }
    }

    /// Makes the path of the vertex shader count from a folder, and gives the values that may name files.
    pub fn count_paths_from(&mut self, folder: &Path) -> impl Iterator<Item = &mut String> {
        self.vertex = self.vertex.take().map(|path| folder.join(path));
        self.vertices.iter_mut().chain(&mut self.indices)
    }

    /// The buffers that they fill.
    pub fn buffers(&self) -> impl Iterator<Item = Assignment> {
        [("vertices", self.vertices.clone()), ("indices", self.indices.clone())]
            .into_iter()
            .filter_map(|(name, value)| {
                Some(Assignment { name: name.to_owned(), value: value?, is_image: false })
            })
    }

    pub fn options(&self) -> DrawOptions {
        DrawOptions {
            vertex: self.vertex.clone(),
            vertex_entry: self.vertex_entry.clone(),
            target: self.target,
            vertex_count: self.vertex_count,
            first_vertex: self.first_vertex,
            instances: self.instances,
            first_instance: self.first_instance,
            indexed: self.indexed || self.indices.is_some(),
            topology: self.topology,
            per_instance: self.per_instance.clone(),
            culls: self.cull,
            front_is_clockwise: self.front,
            viewport: self.viewport,
            depth: self.depth,
            keeps_depth: self.no_depth_write,
            blend: self.blend.flatten(),
            ..DrawOptions::default()
        }
    }
}
