//! The YAML of a pipeline, as it is written. Numbers stay text until their format is known.
//!
//! An unknown key is an error. The keys of the suite that mean nothing to a compute dispatch here
//! are named too, and begin with an underscore.

use serde::Deserialize;
use serde::de::IgnoredAny;
use trace_format::Scalar;
use wavedbg_frontend::numbers;
use wavedbg_frontend::pattern;
use wavedbg_frontend::text::excerpt;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Document {
    pub shaders: Vec<Stage>,
    pub dispatch_parameters: DispatchParameters,
    pub buffers: Vec<Buffer>,
    pub descriptor_sets: Vec<DescriptorSet>,
    pub push_constants: Vec<PushBlock>,
    pub results: Vec<Check>,
    pub runtime_settings: Option<IgnoredAny>,
    pub samplers: Vec<Sampler>,
    pub bindings: Option<Bindings>,
    pub acceleration_structures: Option<IgnoredAny>,
    pub ray_tracing_pipeline_config: Option<IgnoredAny>,
    pub hit_groups: Option<IgnoredAny>,
    pub shader_binding_table: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Stage {
    pub stage: Option<StageName>,
    pub entry: Option<String>,
    pub dispatch_size: Option<[u32; 3]>,
    pub specialization_constants: Vec<Constant>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct DispatchParameters {
    pub dispatch_group_count: Option<[u32; 3]>,
    pub vertex_count: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Bindings {
    pub vertex_buffer: Option<String>,
    pub vertex_attributes: Vec<VertexAttribute>,
    pub render_target: String,
    pub topology: Option<String>,
    pub patch_control_points: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct VertexAttribute {
    pub format: Format,
    pub channels: u8,
    pub offset: u32,
    #[serde(rename = "Name")]
    _name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum StageName {
    Compute,
    Vertex,
    Hull,
    Domain,
    Geometry,
    Pixel,
    Amplification,
    Mesh,
    RayGeneration,
    Miss,
    ClosestHit,
    AnyHit,
    Intersection,
    Callable,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Constant {
    #[serde(rename = "ConstantID")]
    pub id: u32,
    pub r#type: Format,
    pub value: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Buffer {
    pub name: String,
    pub format: Format,
    pub channels: Option<u8>,
    pub stride: Option<u32>,
    pub array_size: Option<usize>,
    pub data: Option<Vec<String>>,
    /// `Data` that is a list of lists.
    pub rows: Option<Vec<Vec<String>>>,
    #[serde(alias = "ZeroInitSize")]
    pub fill_size: Option<u64>,
    pub fill_value: Option<String>,
    pub output_props: Option<Shape>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Shape {
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub mip_levels: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Sampler {
    pub name: String,
    pub kind: Option<SamplerKind>,
    pub min_filter: Option<Filter>,
    pub mag_filter: Option<Filter>,
    pub address: Option<Address>,
    #[serde(rename = "MinLOD")]
    pub min_lod: f32,
    #[serde(rename = "MaxLOD")]
    pub max_lod: Option<f32>,
    #[serde(rename = "MipLODBias")]
    pub bias: f32,
    pub comparison_op: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum SamplerKind {
    Sampler,
    SamplerComparison,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Filter {
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Address {
    Clamp,
    Repeat,
    Mirror,
    Border,
    MirrorOnce,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Comparison {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct DescriptorSet {
    pub resources: Vec<Resource>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct Resource {
    pub name: String,
    pub kind: String,
    pub direct_x_binding: Option<Register>,
    pub vulkan_binding: Option<VulkanBinding>,
    pub has_counter: bool,
    pub tiles_mapped: Option<IgnoredAny>,
    #[serde(rename = "IsReserved")]
    _is_reserved: bool,
    pub heap_index: Option<usize>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Register {
    pub register: u32,
    pub space: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct VulkanBinding {
    pub binding: u32,
    pub counter_binding: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct PushBlock {
    #[serde(rename = "Stage")]
    _stage: Option<StageName>,
    pub values: Vec<PushValue>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct PushValue {
    pub format: Format,
    #[serde(default)]
    pub offset: u64,
    pub data: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Check {
    #[serde(rename = "Result")]
    _name: Option<String>,
    pub rule: RuleName,
    pub actual: String,
    pub expected: String,
    #[serde(rename = "ULPT")]
    pub ulps: Option<u64>,
    pub zero_tolerance: Option<f64>,
    pub epsilon: Option<f64>,
    pub denorm_mode: Option<DenormMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum DenormMode {
    Any,
    #[serde(rename = "FTZ")]
    FlushToZero,
    Preserve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum RuleName {
    #[serde(rename = "BufferExact")]
    Exact,
    #[serde(rename = "BufferFloatULP")]
    Ulp,
    #[serde(rename = "BufferFloatEpsilon")]
    Epsilon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Format {
    Hex8,
    Hex16,
    Hex32,
    Hex64,
    UInt16,
    UInt32,
    UInt64,
    Int16,
    Int32,
    Int64,
    Float16,
    Float32,
    Float64,
    Bool,
    Depth32,
}

impl Format {
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Hex8 => Scalar::Uint(8),
            Self::Hex16 | Self::UInt16 => Scalar::Uint(16),
            Self::Hex32 | Self::UInt32 | Self::Bool => Scalar::Uint(32),
            Self::Hex64 | Self::UInt64 => Scalar::Uint(64),
            Self::Int16 => Scalar::Int(16),
            Self::Int32 => Scalar::Int(32),
            Self::Int64 => Scalar::Int(64),
            Self::Float16 => Scalar::Float(16),
            Self::Float32 | Self::Depth32 => Scalar::Float(32),
            Self::Float64 => Scalar::Float(64),
        }
    }

    /// The bits of one value. A `Float16` is written as its bits.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let scalar = self.scalar();
        let bits = match (scalar, text) {
            (Scalar::Float(32 | 64), _) => return numbers::parse(text, scalar),
            (_, "true" | "false") if self == Self::Bool => Some((text == "true").into()),
            _ => {
                let octal =
                    text.strip_prefix('0').and_then(|digits| i128::from_str_radix(digits, 8).ok());
                octal
                    .or_else(|| numbers::integer(text))
                    .and_then(|value| numbers::fit(value, scalar))
            }
        };
        bits.ok_or_else(|| format!("`{}` is no {self:?}", excerpt(text)))
    }

    pub fn bytes_of(self, values: &[String]) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for text in values {
            numbers::push(&mut bytes, self.parse(text)?, self.scalar());
        }
        Ok(bytes)
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the pipeline is empty".to_owned());
        }
        // The suite's own reader lets tabs and `,,` pass. No edit here moves a line or a column.
        let text = text.replace('\t', " ");
        let text = pattern!(r",([ \n]*),").replace_all(&text, ",$1 ");
        let gap = r"(?:[ \n]|#.*\n)*";
        let nested =
            regex::Regex::new(&format!(r"Data:({gap}(?:\[{gap}\[|-{gap}[\[-][^0-9.]|-{gap}\[))"));
        let text = nested.expect("the pattern is valid").replace_all(&text, "Rows:$1");
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_nodes: text.len() + 16, max_events: text.len() * 2 + 16 },
            with_snippet: false,
        };
        serde_saphyr::from_str_with_options(&text, options).map_err(|error| error.to_string())
    }
}
