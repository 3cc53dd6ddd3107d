//! The container of every version: a header, checksummed chunks, and an index that finds them again
//! after damage. It knows nothing of what chunks mean, and reads a payload only when asked for it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::{FORMAT_VERSION, TraceError};

const MAGIC: &[u8; 8] = b"\x89WAVETR\n";
pub const FILE_HEADER: usize = 12;
const CHUNK_HEADER: usize = 29;
const PLAIN: u8 = 0;
const ZSTD: u8 = 1;

pub type Tag = [u8; 4];
pub type Key = [u32; 3];
const INDEX: Tag = *b"INDX";
const PADDING: Tag = *b"FILL";

/// The most bytes of one chunk, unpacked.
const MAX_CHUNK_BYTES: usize = 128 << 20;
/// Opening a dispatch may take this much memory, and [`COST_PER_FILE_BYTE`] more for each byte of the file.
const FREE_COST: u64 = 256 << 20;
const COST_PER_FILE_BYTE: u64 = 64;
/// A bound on the memory that a byte of structured data takes once it is decoded.
pub const COST_OF_STRUCTURE: u64 = 32;
/// How many unpacked bytes of values each thread keeps.
const CACHE_BYTES: usize = 24 << 20;

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// The version that a file's first bytes give.
pub fn version(bytes: &[u8]) -> Result<u32, TraceError> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(TraceError::NotATrace)?;
    match rest.first_chunk().map(|version| u32::from_le_bytes(*version)) {
        Some(version @ 1..=FORMAT_VERSION) => Ok(version),
        None | Some(0) => Err(TraceError::Damaged("it has no format version".to_owned())),
        Some(version) => Err(TraceError::Newer(version)),
    }
}

#[derive(Clone, Copy)]
struct Header {
    offset: u64,
    bytes: [u8; CHUNK_HEADER],
}

impl Header {
    fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.bytes[5..].as_chunks().0[index])
    }

    fn name(&self) -> (Tag, Key) {
        (self.bytes.as_chunks().0[0], [0, 1, 2].map(|index| self.word(index)))
    }

    fn end(&self) -> u64 {
        self.offset + CHUNK_HEADER as u64 + u64::from(self.word(3))
    }
}

/// An open file.
pub struct Container {
    pub version: u32,
    /// What is wrong with the file as a whole.
    pub damage: Option<String>,
    source: Mutex<BufReader<Box<dyn Source>>>,
    len: u64,
    chunks: HashMap<(Tag, Key), Header>,
}

impl Container {
    pub fn new(mut source: Box<dyn Source>) -> Result<Self, TraceError> {
        let mut head = Vec::new();
        source.rewind()?;
        (&mut source).take(FILE_HEADER as u64).read_to_end(&mut head)?;
        let (version, len) = (version(&head)?, source.seek(SeekFrom::End(0))?);
        let source = Mutex::new(BufReader::with_capacity(512, source));
        let mut file = Self { version, damage: None, source, len, chunks: HashMap::new() };
        let mut offset = FILE_HEADER as u64;
        file.damage = loop {
            match file.header(offset)? {
                Some(header) if header.name().0 == INDEX => {
                    break file.payload(&header)?.is_none().then(|| corrupt(offset));
                }
                Some(header) => {
                    offset = header.end();
                    file.chunks.insert(header.name(), header);
                }
                None => {
                    break Some(match file.adopt_index()? {
                        true => format!("the chunks are out of step at byte {offset}"),
                        false => {
                            format!("the file ends at byte {len}, inside the chunk at {offset}")
                        }
                    });
                }
            }
        };
        Ok(file)
    }

    /// The index lists itself last, so the file's last word leads to it. False if it is lost.
    fn adopt_index(&mut self) -> io::Result<bool> {
        let mut last = [0; 8];
        self.read_at(self.len - 8, &mut last)?;
        let index = self.header(u64::from_le_bytes(last))?.filter(|index| index.name().0 == INDEX);
        let Some(index) = index.map(|index| self.payload(&index)).transpose()?.flatten() else {
            return Ok(false);
        };
        for offset in index.stored.as_chunks().0 {
            if let Some(header) = self.header(u64::from_le_bytes(*offset))? {
                self.chunks.insert(header.name(), header);
            }
        }
        Ok(true)
    }

    /// None if no whole chunk can begin there.
    fn header(&self, offset: u64) -> io::Result<Option<Header>> {
        if offset.saturating_add(CHUNK_HEADER as u64) > self.len {
            return Ok(None);
        }
        let mut header = Header { offset, bytes: [0; CHUNK_HEADER] };
        self.read_at(offset, &mut header.bytes)?;
        let has_tag = header.name().0.iter().all(u8::is_ascii_graphic);
        Ok(Some(header).filter(|header| has_tag && header.end() <= self.len))
    }

    /// None if it fails its checksum.
    fn payload(&self, header: &Header) -> io::Result<Option<Packed>> {
        if header.word(3) as usize > MAX_CHUNK_BYTES {
            return Ok(None);
        }
        let mut stored = vec![0; header.word(3) as usize];
        self.read_at(header.offset + CHUNK_HEADER as u64, &mut stored)?;
        let holds = checksum(&header.bytes[..CHUNK_HEADER - 4], &stored) == header.word(5);
        Ok(holds.then(|| Packed { codec: header.bytes[4], size: header.word(4) as usize, stored }))
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.seek(SeekFrom::Start(offset))?;
        source.read_exact(bytes)
    }

    /// The keys of all chunks with this tag, in no order.
    pub fn keys(&self, tag: Tag) -> impl Iterator<Item = Key> {
        self.chunks.keys().filter(move |name| name.0 == tag).map(|name| name.1)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { file: self, cost: 0, damage: self.damage.iter().cloned().collect() }
    }
}

fn corrupt(offset: u64) -> String {
    format!("the chunk at byte {offset} fails its checksum")
}

fn checksum(header: &[u8], stored: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(header);
    hasher.update(stored);
    hasher.finalize()
}

fn allowance(file_bytes: u64) -> u64 {
    FREE_COST + COST_PER_FILE_BYTE * file_bytes
}

fn too_large(tag: Tag, size: usize) -> TraceError {
    let tag = tag.escape_ascii();
    TraceError::TooLarge(format!("a {tag} chunk has {size} bytes, and the limit is 128 MiB"))
}

/// Reads the chunks of one dispatch, and keeps account of the memory that they take.
pub struct Reader<'a> {
    file: &'a Container,
    cost: u64,
    /// A sentence for each part that is lost.
    pub damage: Vec<String>,
}

impl Reader<'_> {
    /// Refuses a file that would take far more memory than its size.
    pub fn charge(&mut self, bytes: u64) -> Result<(), TraceError> {
        self.cost = self.cost.saturating_add(bytes);
        let (size, cost) = (self.file.len, self.cost);
        if cost > allowance(size) {
            return Err(TraceError::TooLarge(format!("its {size} bytes would expand to {cost}")));
        }
        Ok(())
    }

    /// A payload as the file holds it; none if it is missing or corrupt.
    pub fn packed(&mut self, tag: Tag, key: Key) -> Result<Option<Packed>, TraceError> {
        let Some(header) = self.file.chunks.get(&(tag, key)) else { return Ok(None) };
        let packed = self.file.payload(header)?;
        match &packed {
            Some(packed) if packed.size > MAX_CHUNK_BYTES => {
                return Err(too_large(tag, packed.size));
            }
            Some(_) => {}
            None if self.damage.len() < 16 => self.damage.push(corrupt(header.offset)),
            None => {}
        }
        Ok(packed)
    }

    /// A payload, each byte of which costs `weight`.
    pub fn read(&mut self, tag: Tag, key: Key, weight: u64) -> Result<Option<Vec<u8>>, TraceError> {
        let Some(packed) = self.packed(tag, key)? else { return Ok(None) };
        self.charge(packed.size as u64 * weight)?;
        let invalid =
            || TraceError::Invalid(format!("a {} chunk does not unpack", tag.escape_ascii()));
        packed.unpack().map(Some).ok_or_else(invalid)
    }

    /// The error for a part without which nothing can be shown.
    pub fn missing(&self, what: &str) -> TraceError {
        TraceError::Damaged(
            self.damage.first().cloned().unwrap_or_else(|| format!("{what} is missing")),
        )
    }

    /// A part that a trace can do without.
    pub fn or_lost<T: Default>(&mut self, part: Option<T>, what: &str) -> T {
        part.unwrap_or_else(|| {
            self.damage.push(format!("{what} are lost"));
            T::default()
        })
    }
}

/// A chunk's payload as the file holds it.
pub struct Packed {
    codec: u8,
    size: usize,
    stored: Vec<u8>,
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed").field("size", &self.size).finish_non_exhaustive()
    }
}

impl Packed {
    fn unpack(&self) -> Option<Vec<u8>> {
        let bytes = match self.codec {
            PLAIN => self.stored.clone(),
            ZSTD => zstd::bulk::decompress(&self.stored, self.size).ok()?,
            _ => return None,
        };
        (bytes.len() == self.size).then_some(bytes)
    }

    /// The payload, or nothing if it does not unpack. The latest ones are kept, since a debugger
    /// asks for neighbouring events.
    pub fn unpack_cached(self: &Arc<Self>) -> Arc<Vec<u8>> {
        type Entry = (Arc<Packed>, Arc<Vec<u8>>);
        thread_local!(static CACHE: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) });
        CACHE.with_borrow_mut(|cache| {
            if let Some((_, bytes)) = cache.last().filter(|last| Arc::ptr_eq(&last.0, self)) {
                return bytes.clone();
            }
            let entry = match cache.iter().rposition(|(packed, _)| Arc::ptr_eq(packed, self)) {
                Some(position) => cache.remove(position),
                None => {
                    let held = |cache: &[Entry]| cache.iter().map(|e| e.0.size).sum::<usize>();
                    while cache.len() > 256 || held(cache) > CACHE_BYTES {
                        cache.remove(0);
                    }
                    (self.clone(), Arc::new(self.unpack().unwrap_or_default()))
                }
            };
            let bytes = entry.1.clone();
            cache.push(entry);
            bytes
        })
    }
}

/// Appends chunks to a file of the current version.
pub struct Writer<W> {
    out: W,
    len: u64,
    offsets: Vec<u8>,
    /// What a [`Reader`] will be charged for the dispatch that is being written, at most.
    pub cost: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, len: FILE_HEADER as u64, offsets: Vec::new(), cost: 0 })
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    /// `weight` is the one that the reader will give.
    pub fn add(
        &mut self,
        tag: Tag,
        key: Key,
        payload: &[u8],
        weight: u64,
    ) -> Result<(), TraceError> {
        if payload.len() > MAX_CHUNK_BYTES {
            return Err(too_large(tag, payload.len()));
        }
        self.cost += payload.len() as u64 * weight;
        Ok(match zstd::bulk::compress(payload, 3)? {
            packed if packed.len() < payload.len() => {
                self.append(tag, key, ZSTD, payload.len(), &packed)
            }
            _ => self.append(tag, key, PLAIN, payload.len(), payload),
        }?)
    }

    pub fn add_packed(&mut self, tag: Tag, key: Key, packed: &Packed) -> io::Result<()> {
        self.append(tag, key, packed.codec, packed.size, &packed.stored)
    }

    /// Ends a dispatch. A file that packs too well to be told from a hostile one is padded.
    pub fn settle(&mut self) -> io::Result<()> {
        let cost = std::mem::take(&mut self.cost);
        while let Some(short @ 1..) = cost.checked_sub(allowance(self.len)) {
            let size = short.div_ceil(COST_PER_FILE_BYTE).min(1 << 20) as usize;
            self.append(PADDING, [0; 3], PLAIN, size, &vec![0; size])?;
        }
        self.out.flush()
    }

    fn append(
        &mut self,
        tag: Tag,
        key: Key,
        codec: u8,
        size: usize,
        stored: &[u8],
    ) -> io::Result<()> {
        let mut header = [tag.as_slice(), &[codec]].concat();
        let words = key.into_iter().chain([stored.len() as u32, size as u32]);
        header.extend(words.flat_map(u32::to_le_bytes));
        header.extend(checksum(&header, stored).to_le_bytes());
        self.offsets.extend(self.len.to_le_bytes());
        self.len += (header.len() + stored.len()) as u64;
        self.out.write_all(&header)?;
        self.out.write_all(stored)
    }

    /// Returns the file and its size.
    pub fn finish(mut self) -> io::Result<(W, u64)> {
        let mut index = std::mem::take(&mut self.offsets);
        index.extend(self.len.to_le_bytes());
        self.append(INDEX, [0; 3], PLAIN, index.len(), &index)?;
        self.out.flush()?;
        Ok((self.out, self.len))
    }
}
