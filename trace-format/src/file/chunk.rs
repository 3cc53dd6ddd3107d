//! The container: a header, checksummed chunks, and an index that finds them again behind damage.
//!
//! It knows nothing of what chunks mean, beyond what each kind costs in memory.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{FORMAT_VERSION, TraceError};

const MAGIC: &[u8; 8] = b"\x89WAVETR\n";
pub const FILE_HEADER: usize = 12;
const CHUNK_HEADER: usize = 29;
const PLAIN: u8 = 0;
const ZSTD: u8 = 1;

pub type Tag = [u8; 4];
pub const PROGRAM: Tag = *b"PROG";
pub const RESULT: Tag = *b"RSLT";
pub const NOTES: Tag = *b"NOTE";
pub const GROUPS: Tag = *b"GRPS";
pub const STEPS: Tag = *b"STEP";
pub const VALUES: Tag = *b"VALS";
pub const DATA: Tag = *b"DATA";
const INDEX: Tag = *b"INDX";

/// The most bytes of one chunk, unpacked.
const MAX_CHUNK_BYTES: usize = 128 << 20;
/// Opening may take this much memory, and [`COST_PER_FILE_BYTE`] more for each byte of the file.
const FREE_COST: u64 = 256 << 20;
const COST_PER_FILE_BYTE: u64 = 64;
/// How many unpacked bytes of values each thread keeps.
const CACHE_BYTES: usize = 24 << 20;

/// A bound on the memory that opening a chunk takes.
fn cost(tag: Tag, size: usize) -> u64 {
    size as u64
        * match tag {
            PROGRAM | RESULT | NOTES | GROUPS => 32,
            STEPS | DATA => 1,
            _ => 0,
        }
}

fn allowance(file_bytes: usize) -> u64 {
    FREE_COST + COST_PER_FILE_BYTE * file_bytes as u64
}

pub fn check_file_header(bytes: &[u8]) -> Result<(), TraceError> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(TraceError::NotATrace)?;
    match rest.first_chunk().map(|version| u32::from_le_bytes(*version)) {
        Some(FORMAT_VERSION) => Ok(()),
        None | Some(0) => Err(TraceError::Damaged("it has no format version".to_owned())),
        Some(version) => Err(TraceError::Newer(version)),
    }
}

/// A chunk whose checksum holds.
pub struct Chunk<'a> {
    pub tag: Tag,
    pub key: [u32; 3],
    codec: u8,
    size: usize,
    stored: &'a [u8],
    /// Where `stored` begins in the file.
    start: usize,
}

impl<'a> Chunk<'a> {
    fn parse(file: &'a [u8], offset: usize) -> Result<Self, String> {
        let rest = file.get(offset..).unwrap_or_default();
        let cut = || format!("the file ends at byte {}, inside the chunk at {offset}", file.len());
        let (header, rest) = rest.split_first_chunk::<CHUNK_HEADER>().ok_or_else(cut)?;
        let words = header[5..].as_chunks().0;
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let stored = rest.get(..word(3) as usize).ok_or_else(cut)?;
        if checksum(&header[..CHUNK_HEADER - 4], stored) != word(5) {
            return Err(format!("the chunk at byte {offset} fails its checksum"));
        }
        let tag = *header.first_chunk().expect("a header is longer than its tag");
        let (key, start) = ([word(0), word(1), word(2)], offset + CHUNK_HEADER);
        Ok(Self { tag, key, codec: header[4], size: word(4) as usize, stored, start })
    }

    pub fn unpack(&self) -> Result<Vec<u8>, TraceError> {
        unpack(self.codec, self.stored, self.size).ok_or_else(|| {
            TraceError::Invalid(format!("a {} chunk does not unpack", self.tag.escape_ascii()))
        })
    }

    /// `file` is the one that this chunk is from.
    pub fn to_packed(&self, file: &Arc<Vec<u8>>) -> Packed {
        let range = self.start..self.start + self.stored.len();
        Packed { codec: self.codec, size: self.size, file: file.clone(), range }
    }
}

fn checksum(header: &[u8], stored: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(header);
    hasher.update(stored);
    hasher.finalize()
}

fn unpack(codec: u8, stored: &[u8], size: usize) -> Option<Vec<u8>> {
    let bytes = match codec {
        PLAIN => stored.to_vec(),
        ZSTD => zstd::bulk::decompress(stored, size).ok()?,
        _ => return None,
    };
    (bytes.len() == size).then_some(bytes)
}

/// The whole chunks of a file, and a sentence for each stretch of damage.
pub fn scan(file: &[u8]) -> Result<(Vec<Chunk<'_>>, Vec<String>), TraceError> {
    check_file_header(file)?;
    let (mut chunks, mut damage) = (Vec::new(), Vec::new());
    let mut index = None;
    let mut offset = FILE_HEADER;
    loop {
        match Chunk::parse(file, offset) {
            Ok(chunk) if chunk.tag == INDEX => break,
            Ok(chunk) => {
                offset += CHUNK_HEADER + chunk.stored.len();
                chunks.push(chunk);
            }
            Err(what) => {
                damage.push(what);
                let index = index.get_or_insert_with(|| read_index(file).unwrap_or_default());
                // Each attempt may checksum the rest of the file, so their number is bounded.
                match index.iter().find(|&&next| next > offset) {
                    Some(&next) if damage.len() < 16 => offset = next,
                    _ => break,
                }
            }
        }
    }
    if let Some(chunk) = chunks.iter().find(|chunk| chunk.size > MAX_CHUNK_BYTES) {
        return Err(chunk_too_large(chunk.tag, chunk.size));
    }
    let total: u64 = chunks.iter().map(|chunk| cost(chunk.tag, chunk.size)).sum();
    if total > allowance(file.len()) {
        let size = file.len();
        return Err(TraceError::TooLarge(format!("its {size} bytes would expand to {total}")));
    }
    Ok((chunks, damage))
}

fn chunk_too_large(tag: Tag, size: usize) -> TraceError {
    let tag = tag.escape_ascii();
    TraceError::TooLarge(format!("a {tag} chunk has {size} bytes, and the limit is 128 MiB"))
}

/// The offsets of all chunks. The index lists itself last, so the file's last word leads to it.
fn read_index(file: &[u8]) -> Option<Vec<usize>> {
    let offset = |bytes: &[u8; 8]| usize::try_from(u64::from_le_bytes(*bytes)).ok();
    let index = Chunk::parse(file, offset(file.last_chunk()?)?).ok()?;
    (index.tag == INDEX).then(|| index.stored.as_chunks().0.iter().filter_map(offset).collect())
}

/// A chunk's payload as the file holds it.
pub struct Packed {
    codec: u8,
    size: usize,
    file: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed").field("range", &self.range).finish_non_exhaustive()
    }
}

impl Packed {
    fn stored(&self) -> &[u8] {
        &self.file[self.range.clone()]
    }

    /// The payload, or nothing if it does not unpack. The latest ones are kept, since a debugger
    /// asks for neighbouring events.
    pub fn unpack_cached(self: &Arc<Self>) -> Arc<Vec<u8>> {
        type Entry = (Arc<Packed>, Arc<Vec<u8>>);
        thread_local!(static CACHE: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) });
        CACHE.with_borrow_mut(|cache| {
            let entry = match cache.iter().rposition(|(packed, _)| Arc::ptr_eq(packed, self)) {
                Some(position) => cache.remove(position),
                None => {
                    let held = |cache: &[Entry]| cache.iter().map(|e| e.0.size).sum::<usize>();
                    while cache.len() > 256 || held(cache) > CACHE_BYTES {
                        cache.remove(0);
                    }
                    let bytes = unpack(self.codec, self.stored(), self.size).unwrap_or_default();
                    (self.clone(), Arc::new(bytes))
                }
            };
            let bytes = entry.1.clone();
            cache.push(entry);
            bytes
        })
    }
}

/// Builds a file that [`scan`] accepts.
pub struct Writer {
    file: Vec<u8>,
    offsets: Vec<u8>,
    cost: u64,
}

impl Writer {
    pub fn new() -> Self {
        let file = [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes()].concat();
        Self { file, offsets: Vec::new(), cost: 0 }
    }

    pub fn add(&mut self, tag: Tag, key: [u32; 3], payload: &[u8]) -> Result<(), TraceError> {
        if payload.len() > MAX_CHUNK_BYTES {
            return Err(chunk_too_large(tag, payload.len()));
        }
        self.cost += cost(tag, payload.len());
        let level = if tag == PROGRAM { 12 } else { 3 };
        // A plain chunk always earns more allowance than it costs.
        let packed = zstd::bulk::compress(payload, level).ok().filter(|packed| {
            packed.len() < payload.len() && self.cost <= allowance(self.file.len() + packed.len())
        });
        match packed {
            Some(packed) => self.append(tag, key, ZSTD, payload.len(), &packed),
            None => self.append(tag, key, PLAIN, payload.len(), payload),
        }
        Ok(())
    }

    pub fn add_packed(&mut self, tag: Tag, key: [u32; 3], packed: &Packed) {
        self.append(tag, key, packed.codec, packed.size, packed.stored());
    }

    fn append(&mut self, tag: Tag, key: [u32; 3], codec: u8, size: usize, stored: &[u8]) {
        let start = self.file.len();
        self.offsets.extend((start as u64).to_le_bytes());
        self.file.extend(tag);
        self.file.push(codec);
        let words = key.into_iter().chain([stored.len() as u32, size as u32]);
        self.file.extend(words.flat_map(u32::to_le_bytes));
        self.file.extend(checksum(&self.file[start..], stored).to_le_bytes());
        self.file.extend_from_slice(stored);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut index = std::mem::take(&mut self.offsets);
        index.extend((self.file.len() as u64).to_le_bytes());
        self.append(INDEX, [0; 3], PLAIN, index.len(), &index);
        self.file
    }
}
