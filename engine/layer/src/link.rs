//! The socket to the capturing process, and the dispatches whose copies are still to be sent.

use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::copies::{Copies, Stage};
use crate::messages::{Answer, Dispatch, Hello, Message, Needs, Program, Terms, kind};

/// How long a command buffer that is submitted again may wait for its last run. A longer wait could
/// be a deadlock, where that run waits for the program.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Link {
    input: BufReader<UnixStream>,
    output: BufWriter<UnixStream>,
    programs: u32,
    dispatches: u64,
    pending: Vec<Pending>,
}

struct Pending {
    id: u64,
    copies: Arc<Copies>,
    /// Whether its regions are wanted, and not only its workgroups.
    is_wanted: bool,
    sent: Stage,
}

fn socket() -> Option<UnixStream> {
    UnixStream::connect(std::env::var_os(crate::SOCKET_VARIABLE)?).ok()
}

/// A connection that says nothing tells that the layer has loaded.
pub fn greet() {
    drop(socket());
}

impl Link {
    /// None if no capture is running.
    pub fn connect(hello: &Hello) -> Option<(Self, Terms)> {
        let socket = socket()?;
        let (input, output) = (BufReader::new(socket.try_clone().ok()?), BufWriter::new(socket));
        let mut link = Self { input, output, programs: 0, dispatches: 0, pending: Vec::new() };
        hello.put(&mut link.output).ok()?;
        let terms = link.answer().ok()?;
        Some((link, terms))
    }

    fn answer<T: Message>(&mut self) -> io::Result<T> {
        self.output.flush()?;
        T::get(&mut self.input)
    }

    /// Gives a program its number, and learns what is wanted of it.
    pub fn introduce(&mut self, program: &Program) -> io::Result<(u32, Option<Needs>)> {
        kind::PROGRAM.put(&mut self.output)?;
        program.put(&mut self.output)?;
        self.programs += 1;
        Ok((self.programs - 1, self.answer()?))
    }

    /// Lists dispatches that are about to be submitted, and gives an answer for each if any has data.
    pub fn submit(
        &mut self,
        runs: Vec<(Dispatch, Option<Arc<Copies>>)>,
    ) -> io::Result<Vec<Answer>> {
        let (mut all, copies): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let is_mine =
            |pending: &Pending| copies.iter().flatten().any(|it| Arc::ptr_eq(it, &pending.copies));
        let deadline = Instant::now() + PATIENCE;
        while self.pending.iter().any(is_mine) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
            self.send_finished()?;
        }
        for dispatch in &mut all {
            dispatch.id = self.dispatches;
            self.dispatches += 1;
        }
        kind::SUBMITTED.put(&mut self.output)?;
        all.put(&mut self.output)?;
        let answers: Vec<Answer> =
            if all.iter().any(|it| it.data.is_some()) { self.answer()? } else { Vec::new() };
        for (index, (dispatch, copies)) in all.iter().zip(copies).enumerate() {
            let Some(copies) = copies else { continue };
            // Two runs that are under way at once would write the same memory.
            let earlier = self.pending.iter().position(|it| Arc::ptr_eq(&it.copies, &copies));
            let is_wanted = answers.get(index).is_some_and(|answer| answer.wanted);
            if let Some(earlier) = earlier.map(|at| self.pending.remove(at)) {
                self.lose(earlier.id)?;
                copies.spoil();
            }
            if copies.is_spoilt() {
                self.lose(dispatch.id)?;
            } else {
                copies.rewind();
                self.pending.push(Pending {
                    id: dispatch.id,
                    copies,
                    is_wanted,
                    sent: Stage::NotBegun,
                });
            }
        }
        self.output.flush()?;
        Ok(answers)
    }

    fn lose(&mut self, id: u64) -> io::Result<()> {
        let why = "its command buffer was submitted again while it ran".to_owned();
        (kind::LOST, (id, why)).put(&mut self.output)
    }

    /// Sends the inputs of each dispatch that has begun, and the outputs of each that has ended.
    pub fn send_finished(&mut self) -> io::Result<()> {
        let out = &mut self.output;
        for Pending { id, copies, is_wanted, sent } in &mut self.pending {
            let stage = copies.stage();
            if *sent == Stage::NotBegun && stage != Stage::NotBegun {
                (kind::INPUTS, (*id, copies.groups())).put(out)?;
                put_regions(copies.inputs().filter(|_| *is_wanted).collect(), out)?;
            }
            if stage == Stage::Ended && *is_wanted {
                (kind::OUTPUTS, *id).put(out)?;
                put_regions(copies.outputs().collect(), out)?;
            }
            *sent = stage;
        }
        self.pending.retain(|pending| pending.sent != Stage::Ended);
        out.flush()
    }
}

/// As a list of [`crate::messages::Bytes`], each joined from its pieces.
fn put_regions(regions: Vec<Vec<&[u8]>>, out: &mut dyn Write) -> io::Result<()> {
    (regions.len() as u32).put(out)?;
    for pieces in regions {
        pieces.iter().map(|piece| piece.len() as u64).sum::<u64>().put(out)?;
        pieces.iter().try_for_each(|piece| out.write_all(piece))?;
    }
    Ok(())
}
