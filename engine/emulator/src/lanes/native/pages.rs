//! Memory for machine code, which is never writable and executable at once. Where the system refuses
//! it, every run is interpreted.

use memmap2::{Mmap, MmapMut};

use super::Outcome;
use super::frame::Frame;
use crate::lanes::Registers;
use crate::mask::Mask;

const PIECE_BYTES: usize = 128 << 10;
/// The most code for one program and one CPU thread.
const MAX_BYTES: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Pages {
    /// None for one that was lost when the system refused to change its protection.
    pieces: Vec<Option<Mmap>>,
    /// Of the last piece, and of all.
    used: usize,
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
        self.total += code.len();
        let mut piece = match self.pieces.last_mut() {
            _ if self.total > MAX_BYTES => return None,
            Some(None) => return None,
            Some(last) if last.as_ref()?.len() - self.used >= code.len() => last.take()?.make_mut(),
            _ => {
                self.used = 0;
                self.pieces.push(None);
                MmapMut::map_anon(code.len().next_multiple_of(PIECE_BYTES))
            }
        }
        .ok()?;
        let entry = Entry { piece: self.pieces.len() - 1, offset: self.used };
        piece[self.used..][..code.len()].copy_from_slice(code);
        self.pieces[entry.piece] = Some(piece.make_exec().ok()?);
        self.used = (self.used + code.len()).next_multiple_of(64);
        Some(entry)
    }

    /// # Safety
    /// The code was made for this frame and this CPU. The frame holds each source of the run, and the
    /// register file has each register that it names.
    #[inline(always)]
    pub unsafe fn enter(
        &self,
        Entry { piece, offset }: Entry,
        frame: &mut Frame,
        registers: &mut Registers,
        mask: &Mask,
    ) -> Outcome {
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
