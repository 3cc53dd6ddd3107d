//! Blobs: buffers, modules, sources and maps. Each is cut into blocks that are named by their
//! contents, so a file holds a block once, however many blobs and dispatches have it.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::TraceError;
use super::chunk::{Key, Reader, Tag, Writer};
use crate::MAX_BUFFER_BYTES;

const BLOCK: Tag = *b"BLCK";
const LIST: Tag = *b"LIST";
const BLOCK_BYTES: usize = 256 << 10;
/// The key of a block of zeros, which is not stored.
const ZEROS: Key = [0; 3];

/// How a record names a blob: by its only block, or else by the list of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlobRef {
    pub len: u64,
    pub key: Key,
}

fn key_of(bytes: &[u8]) -> Key {
    if bytes.chunks(4096).all(|part| *part == [0; 4096][..part.len()]) {
        return ZEROS;
    }
    let hash = blake3::hash(bytes);
    [0, 1, 2].map(|word| u32::from_le_bytes(hash.as_bytes().as_chunks().0[word]))
}

fn list_of(blocks: &[Key]) -> Vec<u8> {
    blocks.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The blobs that are in memory, which the dispatches that have them share.
#[derive(Default)]
pub struct BlobCache(Mutex<HashMap<BlobRef, Weak<Vec<u8>>>>);

impl BlobCache {
    /// None if a part of it is lost.
    pub fn load(
        &self,
        reader: &mut Reader<'_>,
        blob: BlobRef,
    ) -> Result<Option<Arc<Vec<u8>>>, TraceError> {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bytes) = cache.get(&blob).and_then(Weak::upgrade) {
            return Ok(Some(bytes));
        }
        let bytes = read(reader, blob)?.map(Arc::new);
        cache.extend(bytes.as_ref().map(|bytes| (blob, Arc::downgrade(bytes))));
        Ok(bytes)
    }
}

fn read(
    reader: &mut Reader<'_>,
    BlobRef { len, key }: BlobRef,
) -> Result<Option<Vec<u8>>, TraceError> {
    let misfit = || TraceError::Invalid("a blob's blocks do not make up its length".to_owned());
    if len > MAX_BUFFER_BYTES {
        return Err(TraceError::TooLarge("a blob is larger than 2 GiB".to_owned()));
    }
    let mut blocks = vec![key];
    if len > BLOCK_BYTES as u64 && key != ZEROS {
        let Some(list) = reader.read(LIST, key, 1)? else { return Ok(None) };
        let words: Vec<u32> =
            list.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        blocks = words.as_chunks().0.to_vec();
        if blocks.len() as u64 != len.div_ceil(BLOCK_BYTES as u64) {
            return Err(misfit());
        }
    }
    // Pages of zeros take no memory until they are written.
    let mut bytes: Vec<u8> = bytemuck::try_zeroed_vec(len as usize).map_err(|()| {
        TraceError::TooLarge(format!("there is no memory for a blob of {len} bytes"))
    })?;
    for (part, key) in bytes.chunks_mut(BLOCK_BYTES).zip(blocks).filter(|(_, key)| *key != ZEROS) {
        match reader.read(BLOCK, key, 1)? {
            Some(block) if block.len() == part.len() => part.copy_from_slice(&block),
            Some(_) => return Err(misfit()),
            None => return Ok(None),
        }
    }
    Ok(Some(bytes))
}

/// The blobs of a file that is being written.
#[derive(Default)]
pub struct BlobStore {
    /// By address, so that a buffer that many dispatches share is hashed once. The weak reference
    /// keeps another buffer from getting that address.
    named: HashMap<usize, (Weak<Vec<u8>>, BlobRef, u64)>,
    written: HashSet<(Tag, Key)>,
    /// The blobs that are named but not yet written, with their blocks.
    pending: Vec<(Need, Arc<Vec<u8>>, Vec<Key>)>,
    /// What reading the blobs that were named since the last flush will cost.
    cost: u64,
}

/// How much a reader needs a blob. The more needed are written first, so a cut file loses the least.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Program,
    Data,
}

impl BlobStore {
    pub fn name(&mut self, bytes: &Arc<Vec<u8>>, need: Need) -> BlobRef {
        let (_, blob, cost) = self.named.entry(Arc::as_ptr(bytes).addr()).or_insert_with(|| {
            let blocks: Vec<Key> = bytes.chunks(BLOCK_BYTES).map(key_of).collect();
            let stored = bytes.chunks(BLOCK_BYTES).zip(&blocks).filter(|(_, key)| **key != ZEROS);
            let cost = stored.map(|(block, _)| block.len()).sum::<usize>() + size_of_val(&*blocks);
            let key = if let [only] = blocks[..] { only } else { key_of(&list_of(&blocks)) };
            self.pending.push((need, bytes.clone(), blocks));
            (Arc::downgrade(bytes), BlobRef { len: bytes.len() as u64, key }, cost as u64)
        });
        self.cost += *cost;
        *blob
    }

    /// The bytes of the blocks of these blobs that the file lacks.
    pub fn new_bytes(&self, blobs: &[&[u8]]) -> usize {
        let mut seen = HashSet::from([ZEROS]);
        let mut is_new = |key| !self.written.contains(&(BLOCK, key)) && seen.insert(key);
        let blocks = blobs.iter().flat_map(|bytes| bytes.chunks(BLOCK_BYTES));
        blocks.filter(|block| is_new(key_of(block))).map(<[u8]>::len).sum()
    }

    /// Writes the blocks that the file lacks.
    pub fn flush(&mut self, file: &mut Writer<impl Write>, need: Need) -> Result<(), TraceError> {
        for (_, bytes, blocks) in self.pending.extract_if(.., |blob| blob.0 == need) {
            let list = if blocks.len() > 1 { list_of(&blocks) } else { Vec::new() };
            let parts =
                bytes.chunks(BLOCK_BYTES).zip(blocks).map(|(block, key)| (BLOCK, key, block));
            for (tag, key, payload) in [(LIST, key_of(&list), &*list)].into_iter().chain(parts) {
                if key != ZEROS && self.written.insert((tag, key)) {
                    file.add(tag, key, payload, 0)?;
                }
            }
        }
        file.cost += std::mem::take(&mut self.cost);
        self.named.retain(|_, (bytes, ..)| bytes.strong_count() > 0);
        Ok(())
    }
}
