//! Chunks become a trace, as far as they are whole.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::chunk::{self, Chunk, Tag};
use super::sections::{self, Group, Program, Results, STEP_BYTES};
use super::{TraceError, validate};
use crate::log::Block;
use crate::{Execution, GroupLog, LaneMask, Provenance, SiteId, Trace, WAVE_SIZES, Wave, WaveLog};

pub fn read(file: &Arc<Vec<u8>>) -> Result<Trace, TraceError> {
    let (chunks, mut damage) = chunk::scan(file)?;
    let mut chunks = Chunks(chunks.into_iter().map(|c| ((c.tag, c.key), c)).collect());
    let Some(mut program) = chunks.section::<Program>(chunk::PROGRAM)? else {
        let what = damage.first().map_or("its program is missing", String::as_str);
        return Err(TraceError::Damaged(what.to_owned()));
    };
    let outlines = chunks.section_or_loss(chunk::GROUPS, "the recorded events", &mut damage)?;
    let mut results: Results =
        chunks.section_or_loss(chunk::RESULT, "the buffers and findings", &mut damage)?;
    let annotations = chunks.section_or_loss(chunk::NOTES, "the notes", &mut damage)?;
    if results.outputs.is_empty() {
        results.outputs = program.dispatch.buffers.iter().map(|_| None).collect();
    }
    let groups = read_groups(file, outlines, &mut chunks, &mut damage)?;
    read_data(&mut program, &mut results, &mut chunks, &mut damage)?;
    results.damage.append(&mut damage);
    let Program { dispatch, maps, options, backend, ending } = program;
    let Results { outputs, judgement, findings, prints, notices, damage, .. } = results;
    let complete = outputs.values().iter().flatten().all(|output| output.contents.is_some());
    let trace = Trace {
        dispatch,
        options,
        maps,
        execution: Execution { backend, ending, outputs, findings, prints, groups },
        judgement,
        notices,
        annotations,
        provenance: Provenance { damage, outputs_hash: results.outputs_hash.filter(|_| !complete) },
    };
    validate::validate(&trace)?;
    Ok(trace)
}

/// Each chunk is taken once, so that no file is expanded further than the container allowed.
struct Chunks<'a>(HashMap<(Tag, [u32; 3]), Chunk<'a>>);

impl<'a> Chunks<'a> {
    fn take(&mut self, tag: Tag, key: [u32; 3]) -> Option<Chunk<'a>> {
        self.0.remove(&(tag, key))
    }

    fn section<T: DeserializeOwned>(&mut self, tag: Tag) -> Result<Option<T>, TraceError> {
        let Some(chunk) = self.take(tag, [0; 3]) else { return Ok(None) };
        postcard::from_bytes(&chunk.unpack()?).map(Some).map_err(|error| {
            TraceError::Invalid(format!("its {} chunk is malformed ({error})", tag.escape_ascii()))
        })
    }

    fn section_or_loss<T: DeserializeOwned + Default>(
        &mut self,
        tag: Tag,
        what: &str,
        damage: &mut Vec<String>,
    ) -> Result<T, TraceError> {
        Ok(self.section(tag)?.unwrap_or_else(|| {
            damage.push(format!("{what} are lost"));
            T::default()
        }))
    }
}

fn read_groups(
    file: &Arc<Vec<u8>>,
    outlines: Vec<Group>,
    chunks: &mut Chunks,
    damage: &mut Vec<String>,
) -> Result<Vec<GroupLog>, TraceError> {
    let mut groups = Vec::new();
    let (mut lost, mut total) = (0, 0);
    for (position, Group { group, mut cut, waves: outlines }) in (0..).zip(outlines) {
        let mut waves = Vec::new();
        for (wave, (threads, steps)) in (0..).zip(outlines) {
            // With fewer lanes, a wave would take more memory than its bytes are charged for.
            if threads.len() < WAVE_SIZES[0] as usize {
                return Err(TraceError::Invalid("a wave has fewer than 4 lanes".to_owned()));
            }
            let mut log = WaveLog::default();
            while log.len() < steps as usize {
                let key = [position, wave, log.len() as u32];
                let pair = chunks.take(chunk::STEPS, key).zip(chunks.take(chunk::VALUES, key));
                let Some((events, values)) = pair else { break };
                decode_steps(&events.unpack()?, &mut log)?;
                log.end_block(Block::Packed(Arc::new(values.to_packed(file))));
            }
            cut |= log.len() < steps as usize;
            lost += u64::from(steps).saturating_sub(log.len() as u64);
            total += u64::from(steps);
            waves.push(Wave { threads, log });
        }
        groups.push(GroupLog { group, waves, cut });
    }
    if lost > 0 {
        damage.push(format!("{lost} of the {total} recorded steps are lost"));
    }
    Ok(groups)
}

fn decode_steps(bytes: &[u8], log: &mut WaveLog) -> Result<(), TraceError> {
    let (steps @ [_, ..], []) = bytes.as_chunks::<STEP_BYTES>() else {
        return Err(TraceError::Invalid("a STEP chunk holds no whole number of steps".to_owned()));
    };
    let (mut time, mut start) = (0u32, 0u32);
    for step in steps {
        let (mask, words) = step.split_first_chunk().expect("a step begins with its mask");
        let word = |index: usize| u32::from_le_bytes(words.as_chunks().0[index]);
        (time, start) = (time.wrapping_add(word(1)), start.wrapping_add(word(2)));
        log.masks.push(LaneMask(u128::from_le_bytes(*mask)));
        log.sites.push(SiteId(word(0)));
        log.times.push(time);
        log.starts.push(start);
    }
    Ok(())
}

fn read_data(
    program: &mut Program,
    results: &mut Results,
    chunks: &mut Chunks,
    damage: &mut Vec<String>,
) -> Result<(), TraceError> {
    let mut lost = 0;
    for &(kind, id, len) in &results.data {
        let mut bytes = Vec::new();
        for chunk in (0..).map_while(|part| chunks.take(chunk::DATA, [kind, id, part])) {
            bytes.append(&mut chunk.unpack()?);
        }
        if bytes.len() as u64 != len {
            lost += 1;
            continue;
        }
        let (bytes, id) = (Arc::new(bytes), id as usize);
        let stored = match kind {
            sections::INPUT => (program.dispatch.buffers.values_mut().get_mut(id))
                .map(|buffer| buffer.contents = Some(bytes)),
            sections::OUTPUT => (results.outputs.values_mut().get_mut(id))
                .and_then(Option::as_mut)
                .map(|output| output.contents = Some(bytes)),
            sections::EXPECTED => {
                results.judgement.expected.get_mut(id).map(|expected| expected.contents = bytes)
            }
            _ => Some(()),
        };
        stored.ok_or_else(|| TraceError::Invalid("it holds the data of no buffer".to_owned()))?;
    }
    if lost > 0 {
        damage.push(format!("the contents of {lost} of its buffers are lost"));
    }
    Ok(())
}
