//! The records of version 2. These numbers are the format: one that a release has written never
//! changes its meaning, whatever the model comes to call the field.

use std::sync::Arc;

use super::blobs::BlobRef;
use super::chunk::Tag;
use super::steps::Outline;
use super::wire::{Decoded, Fault, In, Out, Wire, choices, records};
use crate::*;

pub const FILE: Tag = *b"FILE";
pub const SUMMARY: Tag = *b"HEAD";
pub const RUN: Tag = *b"DISP";
pub const RESULTS: Tag = *b"RSLT";
pub const NOTES: Tag = *b"NOTE";
pub const GROUPS: Tag = *b"GRPS";

/// The first two words of the key of a wave's steps.
pub fn wave_name(dispatch: u32) -> impl Fn(u32, u32) -> [u32; 2] {
    move |group, wave| [dispatch, group << 8 | wave]
}

/// The `FILE` chunk.
pub struct Closing {
    pub dispatches: u32,
    pub opening: u32,
}

/// A `DISP` chunk.
pub struct Run {
    pub dispatch: Dispatch,
    pub maps: BlobRef,
    pub options: RunOptions,
    pub backend: Backend,
    pub ending: Ending,
}

/// A `RSLT` chunk.
#[derive(Default)]
pub struct Results {
    pub outputs: Table<BufferId, Option<Output>>,
    pub outputs_hash: Option<[u8; 32]>,
    pub judgement: Judgement,
    pub findings: Vec<Finding>,
    pub prints: Vec<Print>,
    pub notices: Vec<String>,
    pub damage: Vec<String>,
}

records! {
    Closing { 0: dispatches, 1: opening }
    Summary {
        0: shader, 1: entry, 2: groups, 3: group_size, 4: wave_size, 5: uses_waves, 6: captured,
        7: finished, 8: verdict, 9: findings, 10: outputs, 11: inputs = Vec::new(),
        12: left_out = None,
    }
    Run { 0: dispatch, 1: maps, 2: options, 3: backend, 4: ending }
    Outline { 0: group, 1: cut, 2: waves, 3: helpers = Vec::new() }
    Results {
        0: outputs, 1: outputs_hash, 2: judgement, 3: findings, 4: prints, 5: notices, 6: damage,
    }
    Annotations { 0: notes, 1: breakpoints, 2: place }

    Dispatch {
        0: module, 1: entry, 2: language, 3: sources, 4: groups, 5: buffers, 6: bindings,
        7: push_constants, 8: specialization, 9: capture = None, 10: draw = None,
    }
    Draw {
        0: vertex, 1: attributes, 2: first_vertex, 3: vertex_count, 4: first_instance,
        5: instance_count, 6: topology, 7: size, 8: viewport, 9: culls, 10: front_is_clockwise,
        11: depth, 12: blend,
    }
    VertexShader { 0: module, 1: entry, 2: language, 3: sources, 4: specialization }
    Attribute { 0: location, 1: format, 2: offset, 3: stride, 4: per_instance }
    DepthTest { 0: compare, 1: writes }
    Blend { 0: color, 1: alpha }
    BlendEquation { 0: source, 1: target, 2: op }
    Capture { 0: name, 1: device, 2: features, 3: limits, 4: requires_wave_size }
    Buffer {
        0: name, 1: size, 2: contents, 3: writable, 5: undefined, 6: written_by, 7: address = None,
    }
    Binding { 0: set, 1: binding, 3: views, 4: samplers = Vec::new() }
    Image { 0: format, 1: kind, 2: size, 3: mips, 4: layers, 5: samples }
    ImageView { 0: image, 1: kind, 2: first_mip, 3: mips, 4: first_layer, 5: layers, 6: swizzle }
    Sampler {
        0: magnify, 1: minify, 2: mip, 3: address, 4: lod_bias, 5: min_lod, 6: max_lod,
        7: max_anisotropy, 8: compare, 9: border, 10: reduction, 11: unnormalized,
        12: seamless_cube,
    }
    BufferView { 0: buffer, 1: offset, 2: len, 3: format }
    Texel { 0: scalar, 1: channels }
    RunOptions { 0: wave_size, 1: schedule, 2: checks, 3: max_steps, 4: record }
    Schedule {
        0: switch, 1: rejoin, 2: order, 3: fill = Fill::InOrder, 4: helpers = Helpers::TakePart,
    }

    Maps {
        0: files, 1: types, 2: functions, 3: scopes, 4: variables, 5: memories, 6: constants,
        7: constructs, 8: sites, 9: group_size, 10: maximal_reconvergence, 11: flow,
        12: pointees = Vec::new(),
    }
    Location { 0: file, 1: line }
    Member { 0: name, 1: ty, 2: offset }
    Function { 0: name, 1: location, 2: scope }
    Scope { 0: function, 1: parent, 2: kind }
    Variable { 0: name, 1: ty, 2: scope, 3: location }
    Memory { 0: name, 1: ty, 2: space, 3: aliases = None, 4: zeroed = false }
    NamedConstant { 0: name, 1: ty, 2: bits }
    Construct { 0: kind, 1: parent, 2: location, 3: merge }
    Site {
        0: kind, 1: location, 2: scope, 3: construct, 4: instruction, 5: fields, 6: value,
        7: index, 8: writes,
    }
    Field { 0: role, 1: ty }

    DataFlow { 0: nodes, 1: locals }
    Node { 0: scalars, 1: kind }
    Detail { 0: site, 1: field }
    Passage { 0: site, 1: values, 2: among }
    Way { 0: after, 1: value }
    Local { 0: function, 1: start }
    LocalWrite { 0: local, 1: offset, 2: scalars, 3: shown_by }

    Output { 0: contents, 1: undefined }
    Judgement { 0: verdict, 1: failures, 2: expected }
    Expected { 0: buffer, 1: contents, 2: wrong }
    Finding {
        0: code, 1: severity, 2: message, 3: location, 4: related, 5: group, 6: wave, 7: lanes,
        8: step, 9: wave_size, 10: count, 11: stack = Vec::new(), 12: subject = None,
        13: help = None, 14: other = None,
    }
    OtherAccess { 0: group, 1: thread, 2: location, 3: is_read, 4: against }
    StackFrame { 0: function, 1: location }
    Related { 0: location, 1: label }
    Print { 0: group, 1: wave, 2: lane, 3: location, 4: text }
    Place { 0: group, 1: wave, 2: step, 3: lane }
}

choices! {
    Language else SpirV { 0: Slang, 1: Hlsl, 2: Glsl, 3: Wgsl, 4: SpirV }
    Format else Unknown { 0: Unknown, 1: Bytes, 2: Texels(texel), 3: Image(view) }
    ImageKind { 0: Buffer, 1: D1, 2: D1Array, 3: D2, 4: D2Array, 5: D3, 6: Cube, 7: CubeArray }
    Swizzle { 0: Red, 1: Green, 2: Blue, 3: Alpha, 4: Zero, 5: One }
    Filter else Unknown { 0: Unknown, 1: Nearest, 2: Linear }
    AddressMode {
        0: Repeat, 1: MirroredRepeat, 2: ClampToEdge, 3: ClampToBorder, 4: MirrorClampToEdge,
    }
    Compare {
        0: Never, 1: Less, 2: Equal, 3: LessOrEqual, 4: Greater, 5: NotEqual, 6: GreaterOrEqual,
        7: Always,
    }
    Border { 0: TransparentBlack, 1: OpaqueBlack, 2: OpaqueWhite, 3: Custom(bits) }
    Reduction { 0: Average, 1: Min, 2: Max }
    ImageOp else Unknown {
        0: Unknown, 1: Read, 2: Write, 3: Sample { projective }, 4: Gather { channel },
    }
    Record { 0: Groups(groups), 1: All }
    SwitchGrouping { 0: ByTarget, 1: ByValue }
    Rejoin { 0: Maximal, 1: WholeWaveOnly, 2: ExitsBehindLoop, 3: WholeWorkgroupOnly }
    Fill { 0: InOrder, 1: Tiles, 2: HalfEmpty, 3: Mixed, 4: Split }
    Helpers { 0: TakePart, 1: LeftOut }
    Topology { 0: List, 1: Strip, 2: Fan }
    BlendFactor {
        0: Zero, 1: One, 2: SourceColor, 3: OneMinusSourceColor, 4: TargetColor,
        5: OneMinusTargetColor, 6: SourceAlpha, 7: OneMinusSourceAlpha, 8: TargetAlpha,
        9: OneMinusTargetAlpha,
    }
    BlendOp { 0: Add, 1: Subtract, 2: ReverseSubtract, 3: Min, 4: Max }
    Order { 0: Rising, 1: Falling }
    Backend { 0: Emulator, 1: Vulkan { device, driver } }
    Ending { 0: Finished, 1: StepLimit, 2: Interrupted, 3: Unsupported { reason, location } }
    Verdict { 0: None, 1: Pass, 2: Fail }
    Severity else Warning { 0: Error, 1: Warning, 2: Note }

    Scalar { 0: Bool, 1: Int(bits), 2: Uint(bits), 3: Float(bits), 4: Minifloat(kind), 5: Address(pointee) }
    Minifloat { 0: Bfloat16, 1: E4M3, 2: E5M2 }
    Type {
        0: Scalar(scalar), 1: Sequence { shape, element, len, stride }, 2: Struct { name, members },
        3: Opaque,
    }
    Shape else Array { 0: Vector, 1: Matrix, 2: Array, 3: Cooperative }
    ScopeKind else Block { 0: Body, 1: Block, 2: Inlined { name, call } }
    Space else Unknown { 0: Unknown, 1: Buffer { set, binding, arrayed }, 2: Push, 3: Shared, 4: Addressed }
    ConstructKind else Scaffolding { 0: If, 1: Switch, 2: Loop, 3: Scaffolding }
    SiteKind else Unknown {
        0: Unknown, 1: Statement, 2: Write(variable), 3: Temporary,
        4: Branch { construct, leaves_loop_on }, 5: Switch { construct, cases },
        6: Iteration(construct), 7: Break(construct), 8: Continue(construct), 9: Join(construct),
        10: Call { callee, arguments }, 11: Return, 12: Returned(function), 13: Load, 14: Store,
        15: Atomic(name), 16: WaveOp { op, name }, 17: Barrier(barrier), 18: Print(format),
        19: Image(op), 20: Matrix(op), 21: Clock, 22: Terminate, 23: Demote,
    }
    MatrixOp else Unknown {
        0: Unknown, 1: MultiplyAdd(depth), 2: GetElement, 3: SetElement, 4: Length, 5: Transpose,
        6: Reduce, 7: Map,
    }
    Barrier { 0: Workgroup, 1: Wave, 2: Memory }
    Role else Detail {
        0: Memory, 1: Element, 2: Offset, 3: Value, 4: Selector, 5: Result, 6: Stored, 7: Detail,
        8: Sampler, 9: SamplerElement, 10: Coordinate, 11: Level, 12: Bias, 13: MinLevel,
        14: GradientX, 15: GradientY, 16: TexelOffset, 17: Reference, 18: Sample, 19: RowStride,
        20: ColumnStride,
    }
    WaveOp else Unknown {
        0: Unknown, 1: Elect, 2: All, 3: Any, 4: AllEqual, 5: Ballot, 6: InverseBallot,
        7: BallotBitExtract, 8: BallotBitCount(span), 9: BallotFindLsb, 10: BallotFindMsb,
        11: Broadcast, 12: BroadcastFirst, 13: Shuffle, 14: ShuffleXor, 15: ShuffleUp,
        16: ShuffleDown, 17: Rotate(cluster), 18: QuadBroadcast, 19: QuadSwap(xor), 20: QuadAll,
        21: QuadAny, 22: Match, 23: Combine(operator, span, among),
    }
    Span { 0: Reduce, 1: Inclusive, 2: Exclusive }
    Among { 0: Wave, 1: Cluster(size), 2: Partition }
    Operator { 0: Add, 1: Mul, 2: Min, 3: Max, 4: And, 5: Or, 6: Xor }

    NodeKind else Unknown {
        0: Unknown, 1: Constant, 2: Event(site), 3: Argument(function, position),
        4: Read { local, offset, after, indices }, 5: Merge(ways), 6: Choice(condition, yes, no),
        7: Part(whole, offset), 8: Insert(whole, part, offset), 9: Sequence(parts),
        10: Each(operands), 11: All(operands), 12: Listed(scalars),
    }
    Offset else Unknown { 0: Unknown, 1: Fixed(scalars), 2: Recorded(detail) }
    Start { 0: Unwritten(name), 1: Value(node) }
}

macro_rules! numbers {
    ($($name:ident),*) => {$(
        impl Wire for $name {
            fn put(&self, out: &mut Out<'_>) {
                self.0.put(out);
            }

            fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
                Wire::get(input).map(Self)
            }
        }
    )*};
}
numbers!(
    BufferId,
    ConstructId,
    FileId,
    FloatBits,
    FunctionId,
    Lane,
    LocalId,
    MemoryId,
    NodeId,
    ScopeId,
    SiteId,
    TexelFormat,
    TypeId,
    VariableId
);

impl Wire for LaneMask {
    fn put(&self, out: &mut Out<'_>) {
        (self.0 as u64, (self.0 >> 64) as u64).put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        <(u64, u64)>::get(input).map(|(low, high)| Self(u128::from(high) << 64 | u128::from(low)))
    }
}

/// A workgroup is its three coordinates. A later kind of group has more items.
impl Wire for Group {
    fn put(&self, out: &mut Out<'_>) {
        match self {
            Self::Workgroup(coordinates) => coordinates.put(out),
        }
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        let left = &mut input.array()?;
        let group = Self::Workgroup([input.next(left)?, input.next(left)?, input.next(left)?]);
        if *left == 0 { Ok(group) } else { Err(Fault::Unknown("Group")) }
    }
}

impl Wire for AtomicKind {
    fn put(&self, out: &mut Out<'_>) {
        self.name().to_owned().put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        String::get(input).map(Self::from_name)
    }
}

impl Wire for Code {
    fn put(&self, out: &mut Out<'_>) {
        self.name().to_owned().put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Self::new(&String::get(input)?)
            .ok_or_else(|| Fault::malformed("a finding's code is no name"))
    }
}

/// A module.
impl Wire for Arc<Vec<u32>> {
    fn put(&self, out: &mut Out<'_>) {
        out.program_blob(self.iter().flat_map(|word| word.to_le_bytes()).collect());
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        let bytes = input.program_blob()?;
        Ok(Arc::new(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()))
    }
}

impl Wire for SourceFile {
    fn put(&self, out: &mut Out<'_>) {
        out.array(2);
        self.name.put(out);
        out.program_blob(self.text.clone().into_bytes());
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        let left = &mut input.array()?;
        let (name, text) = (input.next(left)?, input.program_blob()?);
        input.skip(left.saturating_sub(1))?;
        Ok(Self { name, text: str::from_utf8(&text).map_err(Fault::malformed)?.to_owned() })
    }
}
