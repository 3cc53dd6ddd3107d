//! The file: what is written comes back, and what is damaged or hostile is named.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wavedbg_trace_format::*;

const INPUT: [u8; 5] = [1, 2, 3, 4, 5];

/// One wave of eight lanes that stores `step * 8 + lane` in the lanes whose bit is set in the step.
fn trace(steps: u32) -> Trace {
    let mut maps = Maps { group_size: [8, 1, 1], ..Maps::default() };
    let ty = maps.types.push(Type::Scalar(Scalar::Uint(32)));
    let file = maps.files.push(SourceFile { name: "é.slang".into(), text: "x = 1;\n".into() });
    let function =
        maps.functions.push(Function { name: "main".into(), location: None, scope: ScopeId(0) });
    let scope = maps.scopes.push(Scope { function, parent: None, kind: ScopeKind::Body });
    let site = maps.sites.push(Site {
        kind: SiteKind::Store,
        location: Some(Location { file, line: 1 }),
        scope,
        construct: None,
        instruction: 0,
        fields: vec![Field { role: Role::Value, ty }],
        value: None,
        index: None,
        writes: None,
    });
    let mut log = WaveLog::default();
    for step in 0..steps {
        log.push(site, LaneMask((step & 0xff | 1).into()), step);
        let values: Vec<u32> = (0..8).map(|lane| step * 8 + lane).collect();
        log.push_column(ColumnSource::Narrow(&values), LaneMask::EMPTY);
    }
    let contents = Some(Arc::new(INPUT.to_vec()));
    let buffer =
        Buffer { name: "data".into(), size: 8, contents, writable: true, ..Buffer::default() };
    let output = Output { contents: Some(Arc::new(vec![9; 8])), undefined: Vec::new() };
    let waves = vec![Wave { threads: (0..8).map(Some).collect(), log, helpers: LaneMask::EMPTY }];
    Trace {
        dispatch: Dispatch {
            groups: [1; 3],
            buffers: [buffer].into_iter().collect(),
            ..Dispatch::default()
        },
        options: RunOptions { wave_size: 8, ..RunOptions::default() },
        maps,
        execution: Execution {
            backend: Backend::Emulator,
            ending: Ending::Finished,
            outputs: [Some(output)].into_iter().collect(),
            findings: Vec::new(),
            prints: Vec::new(),
            groups: vec![GroupLog { group: Group::FIRST, waves, cut: false }],
        },
        judgement: Judgement::default(),
        notices: vec!["a notice".into()],
        annotations: Annotations {
            notes: vec![(Place::default(), "a note".into())],
            ..Annotations::default()
        },
        provenance: Provenance::default(),
    }
}

fn log(trace: &Trace) -> &WaveLog {
    &trace.execution.groups[0].waves[0].log
}

fn refusal(bytes: &[u8]) -> String {
    Trace::from_bytes(bytes).expect_err("the file is refused").to_string()
}

/// A plain chunk, as `docs/trace-format.md` lays it out.
fn chunk(tag: &[u8; 4], payload: &[u8], claimed_size: u32) -> Vec<u8> {
    let header = [
        tag.as_slice(),
        &[0; 13],
        &(payload.len() as u32).to_le_bytes(),
        &claimed_size.to_le_bytes(),
    ]
    .concat();
    let checksum = crc32fast::hash(&[header.as_slice(), payload].concat());
    [header.as_slice(), &checksum.to_le_bytes(), payload].concat()
}

#[test]
fn a_trace_comes_back_as_it_was_and_gives_the_same_bytes_again() {
    let original = trace(40_000);
    let bytes = original.to_bytes().unwrap();
    let read = Trace::from_bytes(&bytes).unwrap();
    assert!(read == original);
    assert_eq!(log(&read).columns(39_941)[0].bits, [319_528, 0, 319_530]);
    assert!(read.to_bytes().unwrap() == bytes);
}

#[test]
fn every_kind_of_column_comes_back() {
    let mut original = trace(0);
    let log = &mut original.execution.groups[0].waves[0].log;
    log.push(SiteId(0), LaneMask(0b110), 0);
    log.push_column(ColumnSource::Uniform(u64::MAX), LaneMask(0b100));
    log.push_column(ColumnSource::NotRecorded, LaneMask::EMPTY);
    log.push_column(ColumnSource::Wide(&[1, 2, 3], &[4, 5, 6]), LaneMask::EMPTY);
    let read = Trace::from_bytes(&original.to_bytes().unwrap()).unwrap();
    let column = |bits: &[u64], undefined| Column {
        bits: bits.to_vec(),
        undefined: LaneMask(undefined),
        recorded: !bits.is_empty(),
    };
    let expected = [
        column(&[0, u64::MAX, u64::MAX], 0b100),
        column(&[], 0),
        column(&[0, 5 << 32 | 2, 6 << 32 | 3], 0),
    ];
    assert_eq!(self::log(&read).columns(0), expected);
}

#[test]
fn a_cut_file_opens_as_far_as_it_is_whole() {
    let original = trace(60_000);
    let bytes = original.to_bytes().unwrap();
    let read = Trace::from_bytes(&bytes[..bytes.len() / 2]).unwrap();
    let kept = log(&read).len();
    assert!((1..60_000).contains(&kept) && read.execution.groups[0].cut);
    assert_eq!(log(&read).columns(kept - 1), log(&original).columns(kept - 1));
    assert_eq!(read.annotations, original.annotations);
    assert!(read.provenance.damage[0].starts_with("the file ends at byte"));
    assert_eq!(
        read.provenance.damage[1],
        format!("{} of the 60000 recorded steps are lost", 60_000 - kept)
    );
    assert!(refusal(&bytes[..40]).starts_with("the trace is damaged: the file ends at byte 40"));
}

#[test]
fn the_index_finds_the_chunks_behind_a_corrupt_one() {
    let mut bytes = trace(60_000).to_bytes().unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    let read = Trace::from_bytes(&bytes).unwrap();
    assert!(read.provenance.damage[0].ends_with("fails its checksum"));
    assert_eq!(read.dispatch.buffers[BufferId(0)].contents.as_deref(), Some(&INPUT.to_vec()));
}

#[test]
fn no_cut_and_no_flipped_bit_goes_unnoticed() {
    let bytes = trace(3).to_bytes().unwrap();
    let is_noticed = |bytes: &[u8]| {
        Trace::from_bytes(bytes).map_or(true, |read| !read.provenance.damage.is_empty())
    };
    for position in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[position] ^= 1 << (position % 8);
        assert!(is_noticed(&flipped) && is_noticed(&bytes[..position]), "at byte {position}");
    }
}

#[test]
fn other_files_and_newer_versions_say_so() {
    assert!(refusal(b"uint x;").starts_with("this is not a wavedbg trace"));
    let mut bytes = trace(1).to_bytes().unwrap();
    bytes[8] = 3;
    assert!(refusal(&bytes).starts_with("the trace has format version 3"));
}

#[test]
fn an_unknown_chunk_is_skipped() {
    let mut bytes = trace(1).to_bytes().unwrap();
    bytes.splice(12..12, chunk(b"IMGS", b"from a later release", 20));
    assert!(Trace::from_bytes(&bytes).unwrap() == trace(1));
}

fn file_of(traces: &[Trace], opening: u32) -> Vec<u8> {
    let mut writer = TraceWriter::new(Vec::new()).unwrap();
    traces.iter().for_each(|trace| writer.add(trace).unwrap());
    writer.finish(opening).unwrap().0
}

#[test]
fn dispatches_share_the_blocks_that_they_leave_alone() {
    let mut noise = vec![0; 4 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let dispatch = |number: usize| {
        let (mut trace, mut contents) = (trace(number as u32), noise.clone());
        contents[number] ^= 1;
        let buffer = &mut trace.dispatch.buffers[BufferId(0)];
        (buffer.size, buffer.contents, buffer.writable) =
            (4 << 20, Some(Arc::new(contents)), false);
        trace.execution.outputs[BufferId(0)] = None;
        trace
    };
    let traces: Vec<_> = (1..=4).map(dispatch).collect();
    let bytes = file_of(&traces, 2);
    // Each after the first adds the one block of 256 KiB in which it differs.
    assert_eq!(bytes.len() >> 18, 16 + 3);
    assert!(Trace::from_bytes(&bytes).unwrap() == traces[2]);
    let file = TraceFile::new(std::io::Cursor::new(bytes)).unwrap();
    assert!((0..4).all(|number| file.trace(number).unwrap() == traces[number as usize]));
    assert!(file.trace(4).unwrap_err().to_string().starts_with("there is no dispatch 4"));
}

#[test]
fn a_cut_file_keeps_the_dispatches_before_the_cut() {
    let traces = [trace(10), trace(20), trace(60_000)];
    let bytes = file_of(&traces, 0);
    let file = TraceFile::new(std::io::Cursor::new(bytes[..bytes.len() / 2].to_vec())).unwrap();
    assert_eq!((file.dispatches().len(), file.damage().len()), (3, 1));
    assert!(file.trace(1).unwrap().execution == traces[1].execution);
}

#[test]
fn expansion_past_the_limits_is_refused() {
    let with = |chunk: Vec<u8>| [&trace(1).to_bytes().unwrap()[..12], &chunk].concat();
    assert!(refusal(&with(chunk(b"HEAD", b"", 1 << 30))).contains("the limit is 128 MiB"));
    assert!(refusal(&with(chunk(b"HEAD", b"", 100 << 20))).contains("would expand to 3355443200"));
}

#[test]
fn a_trace_that_would_not_open_is_not_written() {
    let broken = |change: fn(&mut Trace)| {
        let mut trace = trace(1);
        change(&mut trace);
        trace.to_bytes().expect_err("the trace is refused").to_string()
    };
    assert!(broken(|t| t.maps.sites[SiteId(0)].scope = ScopeId(7)).contains("scope 7"));
    assert!(broken(|t| t.maps.scopes[ScopeId(0)].parent = Some(ScopeId(0))).contains("scope 0"));
    assert!(broken(|t| t.maps.types[TypeId(0)] = Type::Scalar(Scalar::Int(0))).contains("width"));
    assert!(
        broken(|t| t.execution.groups[0].waves[0].threads[0] = None)
            .contains("a lane that its wave lacks")
    );
    let doubling = |t: &mut Trace| {
        for id in 0..20 {
            let member = Member { name: String::new(), ty: TypeId(id), offset: 0 };
            t.maps.types.push(Type::Struct { name: String::new(), members: vec![member; 2] });
        }
    };
    assert!(broken(doubling).contains("more than 65536 members"));
}

#[test]
fn dropped_buffers_leave_their_hash() {
    let mut small = trace(1);
    assert_eq!(small.drop_buffers(5), [(Contents::Output, "data".to_owned())]);
    let read = Trace::from_bytes(&small.to_bytes().unwrap()).unwrap();
    assert!(read == small && read.execution.outputs_hash().is_none());
    assert_eq!(read.outputs_hash(), trace(1).outputs_hash());
}

#[test]
fn control_characters_are_made_harmless() {
    assert_eq!(printable("a\x1b[2J\tb\u{9b}\u{202e}\né"), "a\u{fffd}[2J b\u{fffd}\u{fffd}\né");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_bytes_decode_as_values_of_the_active_lanes(values in prop::collection::vec(prop_oneof![0u8..4, any::<u8>()], 0..200)) {
        let mut bytes = trace(4).to_bytes().unwrap();
        // Of two chunks with one tag and key, the later counts.
        let index = u64::from_le_bytes(*bytes.last_chunk().unwrap()) as usize;
        bytes.splice(index..index, chunk(b"VALS", &values, values.len() as u32));
        let read = Trace::from_bytes(&bytes).unwrap();
        for step in 0..4 {
            let lanes = log(&read).mask(step).last().unwrap().index() + 1;
            let columns = log(&read).columns(step);
            prop_assert!(columns.iter().all(|c| c.bits.len() == lanes * usize::from(c.recorded)));
        }
    }
}

#[test]
fn allocations_and_views_come_back_and_are_held_to_their_buffers() {
    let mut trace = trace(1);
    let (buffer, ty) = (BufferId(0), TypeId(0));
    let format = Format::Texels(Texel { scalar: Scalar::Uint(8), channels: 2 });
    let views =
        vec![BufferView::whole(buffer), BufferView { buffer, offset: 2, len: Some(4), format }];
    let image = Image { mips: 2, ..Image::new(TexelFormat(9), ImageKind::D2, [2, 2, 1]) };
    let format = Format::Image(ImageView { first_mip: 1, mips: 1, ..ImageView::whole(image) });
    let sampler = Sampler { border: Border::Custom([1, 2, 3, 4]), ..Sampler::default() };
    let picture = BufferView { format, ..BufferView::whole(buffer) };
    trace.dispatch.bindings = vec![
        Binding { set: 1, binding: 2, views, samplers: Vec::new() },
        Binding { set: 1, binding: 3, views: vec![picture], samplers: vec![sampler] },
    ];
    trace.dispatch.buffers[buffer].address = Some(1 << 40);
    trace.dispatch.buffers[buffer].undefined = vec![0..1, 4..8];
    let memory = |space, aliases, zeroed| Memory { name: "m".into(), ty, space, aliases, zeroed };
    let memories = [
        memory(Space::Buffer { set: 1, binding: 2, arrayed: true }, None, false),
        memory(Space::Shared, None, false),
        memory(Space::Shared, Some(MemoryId(1)), true),
        memory(Space::Shared, Some(MemoryId(99)), false),
    ];
    trace.maps.memories = memories.into_iter().collect();
    assert_eq!(Trace::from_bytes(&trace.to_bytes().unwrap()).unwrap(), trace);

    let table = MemoryTable::new(&trace.dispatch, &trace.maps);
    let bytes: Vec<_> = table.views(MemoryId(0)).iter().map(|view| view.bytes()).collect();
    assert_eq!(bytes, [0..8, 2..6]);
    let [first, second, third] = [1, 2, 3].map(|id| table.views(MemoryId(id))[0].allocation);
    assert_eq!((first, &table.allocation(first).initial), (second, &Initial::Zeroed));
    assert_eq!(table.allocation(third).initial, Initial::Unwritten);

    let refused = |change: fn(&mut Trace)| {
        let mut trace = trace.clone();
        change(&mut trace);
        trace.to_bytes().unwrap_err().to_string()
    };
    assert!(refused(|it| it.dispatch.bindings[0].views[1].len = Some(7)).contains("past the end"));
    assert!(
        refused(|it| it.dispatch.buffers[BufferId(0)].undefined.reverse()).contains("not in order")
    );
    let crowded = refused(|it| {
        it.dispatch.bindings[0].views = vec![BufferView::whole(BufferId(0)); 1025];
        it.maps.memories = vec![it.maps.memories[MemoryId(0)].clone(); 1024].into_iter().collect();
    });
    assert!(crowded.contains("more than 1048576 views"));
}
