//! Memory for machine code, which is never writable and executable at once. Where the system refuses
//! it, every run is interpreted.

use memmap2::{Mmap, MmapMut};

use super::Outcome;
use super::frame::Frame;
use crate::lanes::Registers;
use crate::mask::Mask;

/// The most memory for one program and one CPU thread, and what the system rounds a piece up to.
const MAX_BYTES: usize = 64 << 20;
const PAGE_BYTES: usize = 4 << 10;

#[derive(Debug, Default)]
pub struct Pages {
    /// None for one that the system refused.
    pieces: Vec<Option<Mmap>>,
    /// The next piece. To make memory executable interrupts every CPU thread, so that waits until one
    /// of its runs is entered.
    pending: Vec<u8>,
    /// The bytes of the pieces.
    total: usize,
}

/// Where the code of a run begins.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    piece: usize,
    offset: usize,
}

impl Pages {
    pub fn add(&mut self, code: &[u8]) -> Option<Entry> {
        let entry = Entry { piece: self.pieces.len(), offset: self.pending.len() };
        if self.total + entry.offset + code.len() > MAX_BYTES
            || matches!(self.pieces.last(), Some(None))
        {
            return None;
        }
        self.pending.extend_from_slice(code);
        self.pending.resize(self.pending.len().next_multiple_of(64), 0);
        Some(entry)
    }

    #[cold]
    fn seal(&mut self) {
        let code = std::mem::take(&mut self.pending);
        self.total += code.len().next_multiple_of(PAGE_BYTES);
        let piece = MmapMut::map_anon(code.len()).and_then(|mut piece| {
            piece.copy_from_slice(&code);
            piece.make_exec()
        });
        self.pieces.push(piece.ok());
    }

    /// # Safety
    /// The code was made for this frame and this CPU. The frame holds each source of the run, and the
    /// register file has each register that it names.
    #[inline(always)]
    pub unsafe fn enter(
        &mut self,
        Entry { piece, offset }: Entry,
        frame: &mut Frame,
        registers: &mut Registers,
        mask: &Mask,
    ) -> Outcome {
        if piece == self.pieces.len() {
            self.seal();
        }
        let chunks = mask.occupied() & registers.chunks;
        let (Some(piece), 1..) = (&self.pieces[piece], chunks) else { return Outcome::Outside };
        let (slots, words) = (registers.slots.as_mut_ptr().cast(), registers.words.as_mut_ptr());
        let (code, frame) = (piece[offset..].as_ptr(), frame.as_mut_ptr().cast());
        // SAFETY: the caller's promise. The code reads and writes only chunks that the registers have,
        // and tests each load against its source.
        let answer = unsafe {
            std::mem::transmute::<*const u8, Code>(code)(frame, slots, words, mask.bits(), chunks)
        };
        Outcome::ALL[answer as usize]
    }
}

#[cfg(target_arch = "x86_64")]
type Code = unsafe extern "sysv64" fn(*mut u8, *mut u32, *mut u32, *const u16, u64) -> u32;
/// No code is made for such a CPU.
#[cfg(not(target_arch = "x86_64"))]
type Code = unsafe extern "C" fn(*mut u8, *mut u32, *mut u32, *const u16, u64) -> u32;
