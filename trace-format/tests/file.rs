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
        feeds: Vec::new(),
        index_feeds: Vec::new(),
    });
    let mut log = WaveLog::default();
    for step in 0..steps {
        log.push(site, LaneMask((step & 0xff | 1).into()), step);
        let values: Vec<u32> = (0..8).map(|lane| step * 8 + lane).collect();
        log.push_column(ColumnSource::Narrow(&values), LaneMask::EMPTY);
    }
    let contents = Some(Arc::new(INPUT.to_vec()));
    let buffer = Buffer { name: "data".into(), size: 8, contents, writable: true, texel: None };
    let output = Output { contents: Some(Arc::new(vec![9; 8])), undefined: Vec::new() };
    let waves = vec![Wave { threads: (0..8).map(Some).collect(), log }];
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
            groups: vec![GroupLog { group: [0; 3], waves, cut: false }],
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
    bytes[8] = 2;
    assert!(refusal(&bytes).starts_with("the trace has format version 2"));
}

#[test]
fn an_unknown_chunk_is_skipped() {
    let mut bytes = trace(1).to_bytes().unwrap();
    bytes.splice(12..12, chunk(b"IMGS", b"from a later release", 20));
    assert!(Trace::from_bytes(&bytes).unwrap() == trace(1));
}

#[test]
fn expansion_past_the_limits_is_refused() {
    let with = |chunk: Vec<u8>| [&trace(1).to_bytes().unwrap()[..12], &chunk].concat();
    assert!(refusal(&with(chunk(b"DATA", b"", 1 << 30))).contains("the limit is 128 MiB"));
    assert!(
        refusal(&with(chunk(b"DATA", b"", 100 << 20).repeat(3)))
            .contains("would expand to 314572800")
    );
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
    assert_eq!(small.drop_buffers(5), ["the output data"]);
    let read = Trace::from_bytes(&small.to_bytes().unwrap()).unwrap();
    assert!(read == small && read.execution.outputs_hash().is_none());
    assert_eq!(read.outputs_hash(), trace(1).outputs_hash());
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b.wavetrace");
    trace(2).save(&path).unwrap();
    let mut invalid = trace(1);
    invalid.options.wave_size = 5;
    assert!(invalid.save(&path).is_err());
    assert!(Trace::open(&path).unwrap() == trace(2));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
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
