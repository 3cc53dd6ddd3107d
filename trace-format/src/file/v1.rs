//! The reader of version 1, whose files hold one dispatch as positional postcard.
//!
//! The tables below are that version's layout, and never change. What the model has gained since is
//! filled in after `;`. Its data flow was too coarse to be exact, so it is read as unknown.

use std::ops::Range;
use std::sync::Arc;

use super::TraceError;
use super::chunk::{COST_OF_STRUCTURE, Reader, Tag};
use super::read::Parts;
use super::records::Results;
use super::steps::{self, Outline};
use crate::*;

/// Whose bytes a `DATA` chunk holds.
const INPUT: u32 = 0;
const OUTPUT: u32 = 1;
const EXPECTED: u32 = 2;

/// The one node of a version 1 trace.
const UNKNOWN: NodeId = NodeId(0);

pub fn read(mut reader: Reader<'_>) -> Result<Trace, TraceError> {
    let (mut parts, data) = without_data(&mut reader)?;
    let outlines = section(&mut reader, *b"GRPS")?;
    let outlines = reader.or_lost(outlines, "the recorded events");
    parts.groups = steps::read(&mut reader, outlines, |group, wave| [group, wave])?;
    let mut lost = 0;
    for Data { kind, id, len } in data {
        let mut bytes = Vec::new();
        for part in 0.. {
            let Some(mut part) = reader.read(*b"DATA", [kind, id, part], 1)? else { break };
            bytes.append(&mut part);
        }
        match bytes.len() as u64 == len {
            true => fill(&mut parts, kind, id, Arc::new(bytes))?,
            false => lost += 1,
        }
    }
    Ok(parts.assemble(reader.damage, lost))
}

pub fn summary(mut reader: Reader<'_>) -> Result<Summary, TraceError> {
    let (mut parts, data) = without_data(&mut reader)?;
    for Data { kind, id, .. } in data {
        fill(&mut parts, kind, id, Arc::default())?;
    }
    Ok(parts.assemble(Vec::new(), 0).summary())
}

fn without_data(reader: &mut Reader<'_>) -> Result<(Parts, Vec<Data>), TraceError> {
    let mut parts: Parts =
        section(reader, *b"PROG")?.ok_or_else(|| reader.missing("its program"))?;
    let (results, annotations) = (section(reader, *b"RSLT")?, section(reader, *b"NOTE")?);
    let data;
    (parts.results, data) = reader.or_lost(results, "the buffers and findings");
    parts.annotations = reader.or_lost(annotations, "the notes");
    Ok((parts, data))
}

fn fill(parts: &mut Parts, kind: u32, id: u32, bytes: Arc<Vec<u8>>) -> Result<(), TraceError> {
    let (results, id) = (&mut parts.results, id as usize);
    let stored = match kind {
        INPUT => parts.dispatch.buffers.values_mut().get_mut(id).map(|b| b.contents = Some(bytes)),
        OUTPUT => (results.outputs.values_mut().get_mut(id))
            .and_then(Option::as_mut)
            .map(|output| output.contents = Some(bytes)),
        EXPECTED => results.judgement.expected.get_mut(id).map(|each| each.contents = bytes),
        _ => Some(()),
    };
    stored.ok_or_else(|| TraceError::Invalid("it holds the data of no buffer".to_owned()))
}

fn section<T: Old>(reader: &mut Reader<'_>, tag: Tag) -> Result<Option<T>, TraceError> {
    let Some(bytes) = reader.read(tag, [0; 3], COST_OF_STRUCTURE)? else { return Ok(None) };
    let malformed =
        || TraceError::Invalid(format!("its {} chunk is malformed", tag.escape_ascii()));
    T::take(&mut &*bytes).map(Some).ok_or_else(malformed)
}

/// The contents that `DATA` chunks hold: whose they are, and their length.
struct Data {
    kind: u32,
    id: u32,
    len: u64,
}

/// A value that is taken from the start of some bytes.
trait Old: Sized {
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! structs {
    ($($name:ident { $($field:ident),* $(; $($new:ident: $value:expr),*)? })*) => {$(
        impl Old for $name {
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                $(let $field = Old::take(bytes)?;)*
                Some(Self { $($($new: $value,)*)? $($field),* })
            }
        }
    )*};
}

structs! {
    Parts { dispatch, maps, options, backend, ending;
        results: Results::default(), annotations: Annotations::default(), groups: Vec::new() }
    Outline { group, cut, waves; helpers: Vec::new() }
    Results { outputs, outputs_hash, judgement, findings, prints, notices, damage }
    Data { kind, id, len }
    Annotations { notes, breakpoints, place }

    SourceFile { name, text }
    Buffer { name, size, contents, writable;
        address: None, undefined: Vec::new(), written_by: None }
    Texel { scalar, channels }
    RunOptions { wave_size, schedule, checks, max_steps, record }
    Schedule { switch, rejoin, order; fill: Fill::InOrder, helpers: Helpers::TakePart }

    Maps { files, types, functions, scopes, variables, memories, constants, constructs, sites,
        group_size, maximal_reconvergence; flow: unknown_flow(), pointees: Vec::new() }
    Location { file, line }
    Member { name, ty, offset }
    Function { name, location, scope }
    Scope { function, parent, kind }
    Variable { name, ty, scope, location }
    Memory { name, ty, space; aliases: None, zeroed: false }
    NamedConstant { name, ty, bits }
    Construct { kind, parent, location, merge }
    Site { kind, location, scope, construct, instruction, fields, value, index; writes: None }
    Field { role, ty }

    Output { contents, undefined }
    Judgement { verdict, failures, expected }
    Expected { buffer, contents, wrong }
    Finding { code, message, location, related, group, wave, lanes, step, wave_size, count;
        severity: severity(code), stack: Vec::new(), subject: None, help: None, other: None }
    Related { location, label }
    Print { group, wave, lane, location, text }
    Place { group, wave, step, lane }
}

macro_rules! enums {
    ($($name:ident { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* })*) => {$(
        impl Old for $name {
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let variants: &[fn(&mut &[u8]) -> Option<Self>] = &[$(|_bytes| {
                    $($(let $item = Old::take(_bytes)?;)*)?
                    $($(let $field = Old::take(_bytes)?;)*)?
                    Some(Self::$variant $(($($item),*))? $({ $($field),* })?)
                }),*];
                variants.get(u32::take(bytes)? as usize)?(bytes)
            }
        }
    )*};
}

enums! {
    Language { Slang, Hlsl, Glsl, Wgsl, SpirV }
    Record { Groups(groups), All }
    SwitchGrouping { ByTarget, ByValue }
    Rejoin { Maximal, WholeWaveOnly, ExitsBehindLoop }
    Order { Rising, Falling }
    Backend { Emulator, Vulkan { device, driver } }
    Ending { Finished, StepLimit, Interrupted, Unsupported { reason, location } }
    Verdict { None, Pass, Fail }

    Scalar { Bool, Int(bits), Uint(bits), Float(bits) }
    Type { Scalar(scalar), Sequence { shape, element, len, stride }, Struct { name, members }, Opaque }
    Shape { Vector, Matrix, Array }
    ScopeKind { Body, Block, Inlined { name, call } }
    Space { Buffer { set, binding, arrayed }, Push, Shared }
    ConstructKind { If, Switch, Loop, Scaffolding }
    SiteKind { Statement, Write(variable), Temporary, Branch { construct, leaves_loop_on },
        Switch { construct, cases }, Iteration(construct), Break(construct), Continue(construct),
        Join(construct), Call { callee, arguments }, Return, Returned(function), Load, Store,
        Atomic(name), WaveOp { op, name }, Barrier(barrier), Print(format) }
    Barrier { Workgroup, Wave, Memory }
    Role { Memory, Element, Offset, Value, Selector, Result, Stored }
    WaveOp { Elect, All, Any, AllEqual, Ballot, InverseBallot, BallotBitExtract,
        BallotBitCount(span), BallotFindLsb, BallotFindMsb, Broadcast, BroadcastFirst, Shuffle,
        ShuffleXor, ShuffleUp, ShuffleDown, Rotate(cluster), QuadBroadcast, QuadSwap(xor), QuadAll,
        QuadAny, Match, Combine(operator, span, among) }
    Span { Reduce, Inclusive, Exclusive }
    Among { Wave, Cluster(size), Partition }
    Operator { Add, Mul, Min, Max, And, Or, Xor }
}

/// Each buffer is followed by its format, and a binding names whole buffers.
impl Old for Dispatch {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let ((module, entry), (language, (sources, groups))) = Old::take(bytes)?;
        let buffers = Vec::<(Buffer, Option<Texel>)>::take(bytes)?;
        let view = |buffer: BufferId| {
            let texel = buffers.get(buffer.index()).and_then(|(_, texel)| *texel);
            BufferView {
                format: texel.map_or(Format::Bytes, Format::Texels),
                ..BufferView::whole(buffer)
            }
        };
        let binding = |((set, binding), bound): (_, Vec<_>)| Binding {
            set,
            binding,
            views: bound.into_iter().map(view).collect(),
            samplers: Vec::new(),
        };
        let bindings = Vec::take(bytes)?.into_iter().map(binding).collect();
        let (push_constants, specialization) = Old::take(bytes)?;
        Some(Self {
            capture: None,
            draw: None,
            module,
            entry,
            language,
            sources,
            groups,
            buffers: buffers.into_iter().map(|(buffer, _)| buffer).collect(),
            bindings,
            push_constants,
            specialization,
        })
    }
}

const CODES: [&str; 12] = [
    "inactive-lane-read",
    "uninitialized-read",
    "data-race",
    "divergent-barrier",
    "out-of-bounds",
    "invalid-partition",
    "non-uniform-operand",
    "narrow-barrier",
    "step-limit",
    "debug-build-differs",
    "wave-size-dependent",
    "reconvergence-dependent",
];

impl Old for Group {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Old::take(bytes).map(Self::Workgroup)
    }
}

impl Old for AtomicKind {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        String::take(bytes).map(Self::from_name)
    }
}

impl Old for Code {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Self::new(CODES.get(u32::take(bytes)? as usize)?)
    }
}

fn severity(code: Code) -> Severity {
    match code.name() {
        "narrow-barrier" => Severity::Note,
        "debug-build-differs" => Severity::Warning,
        _ => Severity::Error,
    }
}

fn unknown_flow() -> DataFlow {
    let node = Node { scalars: 1, kind: NodeKind::Unknown };
    DataFlow { nodes: [node].into_iter().collect(), locals: Table::default() }
}

/// A list of feeds, each a list of sites, a variable or an argument.
impl Old for Option<NodeId> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let count = u64::take(bytes)?;
        for _ in 0..count {
            match u32::take(bytes)? {
                0 => drop(Vec::<u32>::take(bytes)?),
                _ => drop(u32::take(bytes)?),
            }
        }
        Some((count > 0).then_some(UNKNOWN))
    }
}

macro_rules! leaves {
    ($($ty:ty $(=> $wrap:expr)?),*) => {$(
        impl Old for $ty {
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let value;
                (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
                Some(value)$(.map($wrap))?
            }
        }
    )*};
}
leaves!(bool, u8, u32, u64, String, [u32; 3], [u8; 32], Range<u32>, Lane => Self, LaneMask => Self);
leaves!(BufferId => Self, ConstructId => Self, FileId => Self, FunctionId => Self);
leaves!(ScopeId => Self, TypeId => Self, VariableId => Self);

impl<T: Old> Old for Option<T> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if bool::take(bytes)? { T::take(bytes).map(Some) } else { Some(None) }
    }
}

impl<T: Old> Old for Vec<T> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<I, T: Old> Old for Table<I, T> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Vec::take(bytes)?.into_iter().collect())
    }
}

impl<T: Old> Old for Arc<T> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        T::take(bytes).map(Arc::new)
    }
}

impl<A: Old, B: Old> Old for (A, B) {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}
