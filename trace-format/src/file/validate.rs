//! Checks every id and shape of a trace once, so that readers can index freely.
//!
//! Places in notes and findings are not checked, since a trace may lack their workgroup; nor are the
//! values of events, which are decoded on demand.

use std::collections::BTreeMap;

use super::TraceError;
use crate::{
    ConstructId, Ending, Location, MAX_BUFFER_BYTES, MAX_GROUP_THREADS, Maps, NodeId, NodeKind,
    Offset, Passage, Scalar, ScopeKind, Shape, Site, SiteKind, Space, Start, Table, TableId, Trace,
    Type, TypeId, Types, WAVE_SIZES,
};

/// The deepest nesting of types, of scopes and of constructs.
const MAX_DEPTH: u32 = 256;
/// The most members of a type, counted through all its levels, with each array counted once.
const MAX_TYPE_MEMBERS: u64 = 1 << 16;
/// The most parts of one value of an event, with each element counted.
const MAX_VALUE_PARTS: u64 = 1 << 22;

type Checked<T = ()> = Result<T, TraceError>;

pub fn validate(trace: &Trace) -> Checked {
    let parts = types(&trace.maps.types)?;
    maps(&trace.maps)?;
    trace.maps.sites.values().iter().try_for_each(|each| site(each, &trace.maps, &parts))?;
    data_flow(&trace.maps)?;
    buffers(trace)?;
    events(trace)?;
    let execution = &trace.execution;
    let mut locations = Vec::new();
    for finding in &execution.findings {
        locations.push(finding.location);
        locations.extend(finding.stack.iter().map(|frame| frame.location));
        locations.extend(finding.other.map(|other| other.location));
        locations.extend(finding.related.iter().map(|related| Some(related.location)));
    }
    locations.extend(execution.prints.iter().map(|print| print.location));
    if let Ending::Unsupported { location, .. } = execution.ending {
        locations.push(location);
    }
    locations.into_iter().try_for_each(|at| location(at, &trace.maps))
}

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(TraceError::Invalid(otherwise.to_owned())) }
}

fn limit(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(TraceError::TooLarge(otherwise.to_owned())) }
}

fn known<'a, I: TableId, T>(table: &'a Table<I, T>, id: I, what: &str) -> Checked<&'a T> {
    let missing = || format!("it refers to {what} {}, which it does not define first", id.index());
    table.get(id).ok_or_else(|| TraceError::Invalid(missing()))
}

fn location(at: Option<Location>, maps: &Maps) -> Checked {
    at.map_or(Ok(()), |at| known(&maps.files, at.file, "file").map(drop))
}

fn scalar(scalar: Scalar) -> Checked {
    let widths: &[u32] =
        if let Scalar::Float(_) = scalar { &[16, 32, 64] } else { &[8, 16, 32, 64] };
    require(widths.contains(&scalar.bits()), "a number has a width that does not exist")
}

#[derive(Clone, Copy)]
struct Extent {
    depth: u32,
    members: u64,
    parts: u64,
}

fn types(types: &Types) -> Checked<Table<TypeId, Extent>> {
    let mut extents = Table::<TypeId, Extent>::default();
    for ty in types.values() {
        let mut extent = Extent { depth: 1, members: 1, parts: 1 };
        let mut include = |id, count: u64| -> Checked {
            let inner = known(&extents, id, "type")?;
            extent.depth = extent.depth.max(inner.depth + 1);
            extent.members = extent.members.saturating_add(inner.members);
            extent.parts = extent.parts.saturating_add(inner.parts.saturating_mul(count));
            Ok(())
        };
        match ty {
            Type::Scalar(each) => scalar(*each)?,
            Type::Sequence { shape, element, len, .. } => {
                include(*element, len.unwrap_or(1).into())?;
                let nested = matches!(types[*element], Type::Sequence { shape: Shape::Matrix, .. });
                let flat = *shape != Shape::Matrix || (!nested && extent.depth <= 3);
                require(flat, "a matrix is not made of vectors")?;
            }
            Type::Struct { members, .. } => members.iter().try_for_each(|m| include(m.ty, 1))?,
            Type::Opaque => {}
        }
        limit(extent.depth <= MAX_DEPTH, "types nest deeper than 256")?;
        limit(extent.members <= MAX_TYPE_MEMBERS, "a type has more than 65536 members")?;
        extents.push(extent);
    }
    Ok(extents)
}

/// Checks that each parent comes before its child, and that the tree is not too deep.
fn tree<I: TableId>(parents: impl Iterator<Item = Option<I>>, what: &str) -> Checked {
    let mut depths = Table::<I, u32>::default();
    for parent in parents {
        let depth = parent.map_or(Ok(&0), |parent| known(&depths, parent, what))? + 1;
        limit(depth <= MAX_DEPTH, "scopes or constructs nest deeper than 256")?;
        depths.push(depth);
    }
    Ok(())
}

fn maps(maps: &Maps) -> Checked {
    tree(maps.scopes.values().iter().map(|scope| scope.parent), "scope")?;
    tree(maps.constructs.values().iter().map(|construct| construct.parent), "construct")?;
    for function in maps.functions.values() {
        known(&maps.scopes, function.scope, "scope")?;
        location(function.location, maps)?;
    }
    for scope in maps.scopes.values() {
        known(&maps.functions, scope.function, "function")?;
        if let ScopeKind::Inlined { call, .. } = scope.kind {
            location(call, maps)?;
        }
    }
    for variable in maps.variables.values() {
        known(&maps.types, variable.ty, "type")?;
        variable.scope.map(|scope| known(&maps.scopes, scope, "scope")).transpose()?;
        location(variable.location, maps)?;
    }
    let memories = maps.memories.values().iter().map(|memory| memory.ty);
    for ty in memories
        .chain(maps.pointees.iter().copied())
        .chain(maps.constants.iter().map(|constant| constant.ty))
    {
        known(&maps.types, ty, "type")?;
    }
    for construct in maps.constructs.values() {
        location(construct.location, maps)?;
        location(construct.merge, maps)?;
    }
    require((1..=MAX_GROUP_THREADS).contains(&maps.group_threads()), "its workgroup size is wrong")
}

fn site(site: &Site, maps: &Maps, extents: &Table<TypeId, Extent>) -> Checked {
    let construct = |id: Option<ConstructId>| {
        id.map_or(Ok(()), |id| known(&maps.constructs, id, "construct").map(drop))
    };
    location(site.location, maps)?;
    known(&maps.scopes, site.scope, "scope")?;
    construct(site.construct)?;
    nodes(site.value.iter().chain(&site.index), maps)?;
    if let Some(write) = &site.writes {
        known(&maps.flow.locals, write.local, "local")?;
        write.shown_by.iter().try_for_each(|&(id, _)| known(&maps.sites, id, "site").map(drop))?;
        offset(write.offset, maps)?;
    }
    limit(site.fields.len() <= 256, "an event has more than 256 fields")?;
    for field in &site.fields {
        let parts = known(extents, field.ty, "type")?.parts;
        limit(parts <= MAX_VALUE_PARTS, "a value has more than 4194304 parts")?;
    }
    match &site.kind {
        SiteKind::Write(id) => known(&maps.variables, *id, "variable").map(drop),
        SiteKind::Branch { construct: id, .. } => construct(*id),
        SiteKind::Switch { construct: id, cases } => {
            cases.iter().try_for_each(|(_, at)| location(*at, maps))?;
            construct(*id)
        }
        SiteKind::Iteration(id)
        | SiteKind::Break(id)
        | SiteKind::Continue(id)
        | SiteKind::Join(id) => construct(Some(*id)),
        SiteKind::Call { callee, arguments } => {
            known(&maps.functions, *callee, "function")?;
            nodes(arguments.iter().flatten(), maps)
        }
        SiteKind::Returned(id) => known(&maps.functions, *id, "function").map(drop),
        SiteKind::Unknown
        | SiteKind::Statement
        | SiteKind::Temporary
        | SiteKind::Return
        | SiteKind::Load
        | SiteKind::Store
        | SiteKind::Image(_)
        | SiteKind::Atomic(_)
        | SiteKind::WaveOp { .. }
        | SiteKind::Barrier(_)
        | SiteKind::Matrix(_)
        | SiteKind::Clock
        | SiteKind::Terminate
        | SiteKind::Demote
        | SiteKind::Print(_) => Ok(()),
    }
}

fn nodes<'a>(ids: impl IntoIterator<Item = &'a NodeId>, maps: &Maps) -> Checked {
    ids.into_iter().try_for_each(|id| known(&maps.flow.nodes, *id, "node").map(drop))
}

fn offset(offset: Offset, maps: &Maps) -> Checked {
    let Offset::Recorded(detail) = offset else { return Ok(()) };
    let fields = &known(&maps.sites, detail.site, "site")?.fields;
    require((detail.field as usize) < fields.len(), "it refers to a field that its site lacks")
}

fn data_flow(maps: &Maps) -> Checked {
    let site = |id| known(&maps.sites, id, "site").map(drop);
    let function = |id| known(&maps.functions, id, "function").map(drop);
    let passages = |after: &[Passage]| after.iter().try_for_each(|passage| site(passage.site));
    for local in maps.flow.locals.values() {
        local.function.map_or(Ok(()), function)?;
        if let Start::Value(node) = &local.start {
            nodes([node], maps)?;
        }
    }
    maps.flow.nodes.values().iter().try_for_each(|node| match &node.kind {
        NodeKind::Unknown | NodeKind::Constant => Ok(()),
        NodeKind::Event(id) => site(*id),
        NodeKind::Argument(id, _) => function(*id),
        NodeKind::Read { local, offset: at, after, indices } => {
            known(&maps.flow.locals, *local, "local")?;
            offset(*at, maps).and(passages(after)).and(nodes(indices, maps))
        }
        NodeKind::Merge(ways) => {
            ways.iter().try_for_each(|way| passages(&way.after).and(nodes([&way.value], maps)))
        }
        NodeKind::Choice(condition, yes, no) => {
            offset(condition.map_or(Offset::Unknown, Offset::Recorded), maps)
                .and(nodes([yes, no], maps))
        }
        NodeKind::Part(whole, at) => offset(*at, maps).and(nodes([whole], maps)),
        NodeKind::Insert(whole, part, at) => offset(*at, maps).and(nodes([whole, part], maps)),
        NodeKind::Sequence(ids) | NodeKind::Each(ids) | NodeKind::All(ids) => nodes(ids, maps),
        NodeKind::Listed(lists) => nodes(lists.iter().flatten().map(|(id, _)| id), maps),
    })
}

fn buffers(trace: &Trace) -> Checked {
    let buffers = &trace.dispatch.buffers;
    for buffer in buffers.values() {
        limit(buffer.size <= MAX_BUFFER_BYTES, "a buffer is larger than 2 GiB")?;
        let len = buffer.contents.as_ref().map_or(0, |bytes| bytes.len() as u64);
        require(len <= buffer.size, "a buffer's contents are longer than the buffer")?;
        ranges(&buffer.undefined)?;
    }
    for view in trace.dispatch.bindings.iter().flat_map(|binding| &binding.views) {
        let end = u64::from(view.offset) + u64::from(view.len.unwrap_or(0));
        let size = known(buffers, view.buffer, "buffer")?.size;
        require(end <= size, "a view reaches past the end of its buffer")?;
        if let Some(image) = view.format.image() {
            image.check().map_err(TraceError::Invalid)?;
            let len = view.len.map_or(size - u64::from(view.offset), u64::from);
            require(image.image.bytes() <= len, "an image reaches past the end of its view")?;
        }
        if let Some(texel) = view.format.texel() {
            scalar(texel.scalar)?;
            require((1..=4).contains(&texel.channels), "a texel has more than four channels")?;
        }
    }
    let bindings = trace.dispatch.bindings.iter().rev();
    let counts: BTreeMap<_, _> =
        bindings.map(|it| ((it.set, it.binding), it.views.len())).collect();
    let all = buffers.len();
    let views = trace.maps.memories.values().iter().filter_map(|memory| match memory.space {
        Space::Buffer { set, binding, .. } => counts.get(&(set, binding)),
        Space::Addressed => Some(&all),
        Space::Unknown | Space::Push | Space::Shared => None,
    });
    limit(views.sum::<usize>() <= 1 << 20, "its variables have more than 1048576 views")?;
    for expected in &trace.judgement.expected {
        known(buffers, expected.buffer, "buffer")?;
    }
    require(trace.execution.outputs.len() == buffers.len(), "its outputs do not match its buffers")
}

fn ranges(ranges: &[std::ops::Range<u32>]) -> Checked {
    let ends = ranges.iter().flat_map(|range| [range.start, range.end]);
    require(ends.is_sorted(), "the undefined ranges of a buffer are not in order")
}

fn events(trace: &Trace) -> Checked {
    let size = trace.options.wave_size;
    require(WAVE_SIZES.contains(&size), "its wave size does not exist")?;
    let has_pixels = trace.dispatch.stage() == crate::ShaderStage::Fragment;
    let threads = if has_pixels { u32::MAX } else { trace.maps.group_threads() };
    let sites = trace.maps.sites.len();
    for group in &trace.execution.groups {
        let count = group.waves.len() as u32;
        require(count <= 256, "a workgroup has more than 256 waves")?;
        for wave in &group.waves {
            require(wave.threads.len() <= size as usize, "a wave has too many lanes")?;
            let inside = wave.threads.iter().flatten().all(|thread| *thread < threads);
            require(inside, "a lane's thread is outside its workgroup")?;
            let (log, absent) = (&wave.log, !wave.present());
            require(log.sites.iter().all(|site| site.index() < sites), "an event has no site")?;
            let present = log.masks.iter().all(|&mask| (mask & absent).is_empty());
            require(present, "an event has a lane that its wave lacks")?;
            require(log.times.is_sorted(), "time runs backwards in a wave")?;
        }
    }
    Ok(())
}
