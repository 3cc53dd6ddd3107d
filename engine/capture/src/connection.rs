//! The talk with the layer about one device of one process.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Mutex, PoisonError};

use trace_format::{Summary, TexelFormat};
use wavedbg_layer::messages::{self, Answer, Bytes, Data, Hello, Message, Terms, kind};

use crate::dispatch::{self, Copied};
use crate::shader::Shader;
use crate::writer::Finished;
use crate::{Reach, Selection};

/// What all connections share. Dispatches are numbered in the order in which they are submitted.
pub struct Ledger {
    selection: Selection,
    next: AtomicU32,
    /// The shaders whose first dispatch has been taken.
    taken: Mutex<HashSet<blake3::Hash>>,
    writer: SyncSender<Finished>,
}

impl Ledger {
    pub fn new(selection: Selection, writer: SyncSender<Finished>) -> Self {
        Self { selection, next: AtomicU32::new(0), taken: Mutex::default(), writer }
    }

    /// Whether a dispatch of this shader that is still to come may keep its data.
    fn wants_more(&self, shader: &Shader) -> bool {
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        shader.summary.left_out.is_none()
            && match self.selection.is_first_only() {
                true => !taken.contains(&shader.key),
                false => self.selection.takes(shader, self.next.load(Ordering::SeqCst)..=u32::MAX),
            }
    }

    /// Whether this dispatch is chosen. Only one that has data counts as its shader's first.
    fn choose(&self, shader: &Shader, number: u32, has_data: bool) -> bool {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        match self.selection.is_first_only() {
            true if has_data => taken.insert(shader.key),
            true => !taken.contains(&shader.key),
            false => self.selection.takes(shader, number..=number),
        }
    }
}

struct Connection<'a> {
    ledger: &'a Ledger,
    device: Hello,
    /// The number of its first dispatch, which tells it from other connections.
    first: Option<u32>,
    shaders: Vec<Shader>,
    /// By the layer's id.
    running: BTreeMap<u64, Running>,
}

/// A dispatch of which more is to come.
struct Running {
    number: u32,
    summary: Summary,
    /// Its shader's number and its regions, if its data is wanted.
    data: Option<(usize, Data)>,
    inputs: Option<Vec<Bytes>>,
}

/// Talks until the other end closes, and then hands on what is left.
pub fn serve(socket: &UnixStream, ledger: &Ledger) -> Reach {
    let (mut input, mut output) = (BufReader::new(socket), BufWriter::new(socket));
    let Ok(device) = Hello::get(&mut input) else { return Reach::Instance };
    let (first, shaders, running) = Default::default();
    let mut connection = Connection { ledger, device, first, shaders, running };
    connection.talk(&mut input, &mut output).ok();
    // A layer that waits for an answer must not wait for good.
    socket.shutdown(Shutdown::Both).ok();
    for running in std::mem::take(&mut connection.running).into_values() {
        connection.finish(running, None);
    }
    Reach::Device
}

impl Connection<'_> {
    fn talk(&mut self, input: &mut dyn Read, output: &mut dyn Write) -> io::Result<()> {
        let block = |format: TexelFormat| {
            format.layout().map(|layout| (format.0 as i32, (layout.bytes, layout.block_side())))
        };
        let formats = TexelFormat::all().filter_map(block).collect();
        Terms { formats, budget: self.ledger.selection.budget }.put(output)?;
        loop {
            // A program that has just crashed takes no answer, but may have sent more.
            output.flush().ok();
            match u32::get(input)? {
                kind::PROGRAM => {
                    let shader = Shader::new(Message::get(input)?, &self.device);
                    let needs = shader.needs(self.ledger.selection.is_first_only());
                    self.ledger.wants_more(&shader).then_some(needs).put(output)?;
                    self.shaders.push(shader);
                }
                kind::SUBMITTED => {
                    let all: Vec<messages::Dispatch> = Message::get(input)?;
                    let expects_answers = all.iter().any(|dispatch| dispatch.data.is_some());
                    let answers = self.submitted(all);
                    expects_answers.then(|| answers.put(output)).transpose()?;
                }
                kind::INPUTS => {
                    let ((id, groups), inputs) = Message::get(input)?;
                    self.began(id, groups, inputs);
                }
                kind::OUTPUTS => {
                    let (id, outputs): (u64, _) = Message::get(input)?;
                    if let Some(running) = self.running.remove(&id) {
                        self.finish(running, Some(outputs));
                    }
                }
                kind::LOST => {
                    let (id, reason): (u64, String) = Message::get(input)?;
                    if let Some(mut running) = self.running.remove(&id) {
                        if running.data.take().is_some() {
                            running.summary.left_out = Some(reason);
                        }
                        self.finish(running, None);
                    }
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
    }

    fn submitted(&mut self, all: Vec<messages::Dispatch>) -> Vec<Answer> {
        let first = self.ledger.next.fetch_add(all.len() as u32, Ordering::SeqCst);
        self.first.get_or_insert(first);
        let mut answers = Vec::new();
        for (number, dispatch) in (first..).zip(all) {
            let messages::Dispatch { id, program, groups, data, obstacle } = dispatch;
            let shader = program.and_then(|at| Some((at as usize, self.shaders.get(at as usize)?)));
            let mut summary = shader.map_or_else(unknown_shader, |(_, it)| it.summary.clone());
            let is_chosen =
                shader.is_some_and(|(_, it)| self.ledger.choose(it, number, data.is_some()));
            let data = shader.map(|(at, _)| at).zip(data).filter(|_| is_chosen);
            let wants_more = shader.is_some_and(|(_, shader)| self.ledger.wants_more(shader));
            answers.push(Answer { wanted: data.is_some(), wants_more });
            summary.groups = groups.unwrap_or_default();
            if data.is_none() {
                summary.left_out.get_or_insert(obstacle.filter(|_| is_chosen).unwrap_or_default());
            }
            let running = Running { number, summary, data, inputs: None };
            match (groups, &running.data) {
                (Some(_), None) => self.finish(running, None),
                _ => drop(self.running.insert(id, running)),
            }
        }
        answers
    }

    fn began(&mut self, id: u64, groups: Option<[u32; 3]>, inputs: Vec<Bytes>) {
        let Some(mut running) = self.running.remove(&id) else { return };
        running.summary.groups = groups.unwrap_or(running.summary.groups);
        running.inputs = Some(inputs);
        match running.data {
            Some(_) => drop(self.running.insert(id, running)),
            None => self.finish(running, None),
        }
    }

    fn finish(&self, running: Running, outputs: Option<Vec<Bytes>>) {
        let Running { number, mut summary, data, inputs } = running;
        let (groups, mut places) = (summary.groups, Vec::new());
        summary.finished = data.is_none() || outputs.is_some();
        let trace = data.map(|(shader, data)| {
            let inputs = inputs.ok_or("the program ended before it began")?;
            if groups.contains(&0) {
                return Err("it has no workgroups".to_owned());
            }
            places.extend(data.regions.iter().map(|region| (self.first, region.place)));
            dispatch::trace(
                &self.shaders[shader],
                &self.device,
                Copied { groups, data, inputs, outputs },
            )
        });
        let trace = trace.and_then(|trace| trace.map_err(|why| summary.left_out = Some(why)).ok());
        self.ledger.writer.send(Finished { number, summary, trace, places }).ok();
    }
}

fn unknown_shader() -> Summary {
    let reason = "its pipeline was made without SPIR-V, from a binary or a cache";
    Summary {
        shader: "unknown".to_owned(),
        left_out: Some(reason.to_owned()),
        ..Summary::default()
    }
}
