//! What a user or a test file says about a draw.

use std::path::PathBuf;
use std::str::FromStr;

use trace_format::{Attribute, Blend, Compare, Draw, MAX_TARGET_SIDE, TexelFormat, Topology};

/// What is not given has a default that depends on the shaders and their buffers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrawOptions {
    /// Without this and `vertex_entry`, the vertex shader is the built-in one.
    pub vertex: Option<PathBuf>,
    pub vertex_entry: Option<String>,
    pub target: Option<Target>,
    pub vertex_count: Option<u32>,
    pub first_vertex: Option<u32>,
    pub instances: Option<u32>,
    pub first_instance: Option<u32>,
    pub indexed: bool,
    pub topology: Option<Topology>,
    /// The names of the attributes that have a value for each instance.
    pub per_instance: Vec<String>,
    /// Those that do not lie in their buffers as the shader's types do.
    pub attributes: Vec<Attribute>,
    /// Whether the front faces are dropped, and whether the back faces are.
    pub culls: Option<[bool; 2]>,
    pub front_is_clockwise: Option<bool>,
    pub viewport: Option<[f32; 6]>,
    /// Whether Y points up in clip space, if the language is not to decide.
    pub is_y_up: Option<bool>,
    pub depth: Option<Compare>,
    pub keeps_depth: bool,
    pub blend: Option<Blend>,
    /// The draw of a trace, which stands in for all the rest.
    pub stored: Option<Box<Draw>>,
}

impl DrawOptions {
    /// Whether any of them is given.
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }
}

/// `WxH[:FORMAT]`: the area of a draw, and the format of the targets that nothing else gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub size: [u32; 2],
    pub format: Option<TexelFormat>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (size, format) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let sides = size.split_once(['x', 'X', ',']);
        let size = sides.and_then(|(w, h)| Some([w.trim().parse().ok()?, h.trim().parse().ok()?]));
        let size: [u32; 2] = size.ok_or("write it as WxH or WxH:FORMAT, such as 16x16:rgba8")?;
        if size.iter().any(|side| !(1..=MAX_TARGET_SIDE).contains(side)) {
            return Err(format!("a target has 1 to {MAX_TARGET_SIDE} pixels a side"));
        }
        let parse = |name: &str| {
            wavedbg_texels::parse_format(name.trim()).ok_or(format!("there is no format `{name}`"))
        };
        Ok(Self { size, format: format.map(parse).transpose()? })
    }
}
