//! A trace becomes chunks, the most needed first, so that a cut file loses the least.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::TraceError;
use super::chunk::{self, Tag, Writer};
use super::sections::{self, DATA_BYTES, Group, Program, Results, STEP_BYTES};
use crate::log::Block;
use crate::{GroupLog, Trace, Wave, WaveLog};

pub fn write(trace: &Trace) -> Result<Vec<u8>, TraceError> {
    let execution = &trace.execution;
    let mut program = Program {
        dispatch: trace.dispatch.clone(),
        maps: trace.maps.clone(),
        options: trace.options.clone(),
        backend: execution.backend.clone(),
        ending: execution.ending.clone(),
    };
    let mut results = Results {
        outputs: execution.outputs.clone(),
        outputs_hash: trace.outputs_hash(),
        judgement: trace.judgement.clone(),
        findings: execution.findings.clone(),
        prints: execution.prints.clone(),
        notices: trace.notices.clone(),
        damage: trace.provenance.damage.clone(),
        data: Vec::new(),
    };
    let data = take_data(&mut program, &mut results);
    results.data = data.iter().map(|(kind, id, bytes)| (*kind, *id, bytes.len() as u64)).collect();

    let mut file = Writer::new();
    add(&mut file, chunk::PROGRAM, &program)?;
    add(&mut file, chunk::GROUPS, &execution.groups.iter().map(outline).collect::<Vec<_>>())?;
    add(&mut file, chunk::RESULT, &results)?;
    add(&mut file, chunk::NOTES, &trace.annotations)?;
    for (group, log) in (0..).zip(&execution.groups) {
        for (wave, Wave { log, .. }) in (0..).zip(&log.waves) {
            for (steps, block) in log.blocks() {
                let key = [group, wave, steps.start as u32];
                file.add(chunk::STEPS, key, &encode_steps(log, steps))?;
                match block {
                    Block::Plain(values) => file.add(chunk::VALUES, key, &values)?,
                    Block::Packed(packed) => file.add_packed(chunk::VALUES, key, &packed),
                }
            }
        }
    }
    for (kind, id, bytes) in data {
        for (part, bytes) in (0..).zip(bytes.chunks(DATA_BYTES)) {
            file.add(chunk::DATA, [kind, id, part], bytes)?;
        }
    }
    Ok(file.finish())
}

fn add(file: &mut Writer, tag: Tag, section: &impl Serialize) -> Result<(), TraceError> {
    let bytes = postcard::to_stdvec(section).expect("sections hold only plain data");
    file.add(tag, [0; 3], &bytes)
}

/// Moves the contents of all buffers out of the sections.
fn take_data(program: &mut Program, results: &mut Results) -> Vec<(u32, u32, Arc<Vec<u8>>)> {
    let mut data = Vec::new();
    for (id, buffer) in (0..).zip(program.dispatch.buffers.values_mut()) {
        data.extend(buffer.contents.take().map(|bytes| (sections::INPUT, id, bytes)));
    }
    for (id, output) in (0..).zip(results.outputs.values_mut()) {
        let contents = output.as_mut().and_then(|output| output.contents.take());
        data.extend(contents.map(|bytes| (sections::OUTPUT, id, bytes)));
    }
    for (id, expected) in (0..).zip(&mut results.judgement.expected) {
        data.push((sections::EXPECTED, id, std::mem::take(&mut expected.contents)));
    }
    data
}

fn outline(log: &GroupLog) -> Group {
    let waves = log.waves.iter().map(|wave| (wave.threads.clone(), wave.log.len() as u32));
    Group { group: log.group, cut: log.cut, waves: waves.collect() }
}

/// Times and starts are stored as differences, which repeat as the shader's loops do.
fn encode_steps(log: &WaveLog, steps: Range<usize>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(steps.len() * STEP_BYTES);
    let (mut time, mut start) = (0, 0);
    for step in steps {
        bytes.extend_from_slice(&log.masks[step].0.to_le_bytes());
        bytes.extend_from_slice(&log.sites[step].0.to_le_bytes());
        bytes.extend_from_slice(&log.times[step].wrapping_sub(time).to_le_bytes());
        bytes.extend_from_slice(&log.starts[step].wrapping_sub(start).to_le_bytes());
        (time, start) = (log.times[step], log.starts[step]);
    }
    bytes
}
