//! The events of the recorded workgroups, which every version stores alike.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use super::TraceError;
use super::chunk::{Key, Reader, Tag, Writer};
use crate::log::Block;
use crate::{Group, GroupLog, LaneMask, SiteId, WAVE_SIZES, Wave, WaveLog};

const STEPS: Tag = *b"STEP";
const VALUES: Tag = *b"VALS";
const STEP_BYTES: usize = 28;

/// A recorded workgroup without its events.
pub struct Outline {
    pub group: Group,
    pub cut: bool,
    /// For each wave, its threads and its number of steps.
    pub waves: Vec<(Vec<Option<u32>>, u32)>,
    /// For each wave, the lanes that start as helpers; empty if none has any.
    pub helpers: Vec<crate::LaneMask>,
}

impl Outline {
    pub fn of(log: &GroupLog) -> Self {
        let waves = log.waves.iter().map(|wave| (wave.threads.clone(), wave.log.len() as u32));
        let has_helpers = log.waves.iter().any(|wave| !wave.helpers.is_empty());
        let helpers = log.waves.iter().filter(|_| has_helpers).map(|wave| wave.helpers).collect();
        Self { group: log.group, cut: log.cut, waves: waves.collect(), helpers }
    }
}

/// `name` gives the first two words of a key, from the positions of a workgroup and of its wave.
pub fn read(
    reader: &mut Reader<'_>,
    outlines: Vec<Outline>,
    name: impl Fn(u32, u32) -> [u32; 2],
) -> Result<Vec<GroupLog>, TraceError> {
    let mut groups = Vec::new();
    let (mut lost, mut total) = (0, 0);
    for (position, Outline { group, mut cut, waves: outlines, helpers }) in (0..).zip(outlines) {
        // Past these, waves would share keys, or take more memory than their bytes are charged for.
        if outlines.len() > 256 || outlines.iter().any(|wave| wave.0.len() < WAVE_SIZES[0] as usize)
        {
            return Err(TraceError::Invalid(
                "a workgroup's waves have fewer than 4 lanes".to_owned(),
            ));
        }
        let mut waves = Vec::new();
        for (wave, (threads, steps)) in (0..).zip(outlines) {
            let mut log = WaveLog::default();
            while log.len() < steps as usize {
                let key = key(name(position, wave), log.len());
                let pair = reader.read(STEPS, key, 1)?.zip(reader.packed(VALUES, key)?);
                let Some((events, values)) = pair else { break };
                decode(&events, &mut log)?;
                log.end_block(Block::Packed(Arc::new(values)));
            }
            cut |= log.len() < steps as usize;
            lost += u64::from(steps).saturating_sub(log.len() as u64);
            total += u64::from(steps);
            let helpers = helpers.get(wave as usize).copied().unwrap_or_default();
            waves.push(Wave { threads, log, helpers });
        }
        groups.push(GroupLog { group, waves, cut });
    }
    if lost > 0 {
        reader.damage.push(format!("{lost} of the {total} recorded steps are lost"));
    }
    Ok(groups)
}

pub fn write(
    file: &mut Writer<impl Write>,
    groups: &[GroupLog],
    name: impl Fn(u32, u32) -> [u32; 2],
) -> Result<(), TraceError> {
    for (position, group) in (0..).zip(groups) {
        for (wave, Wave { log, .. }) in (0..).zip(&group.waves) {
            for (steps, block) in log.blocks() {
                let key = key(name(position, wave), steps.start);
                file.add(STEPS, key, &encode(log, steps), 1)?;
                match block {
                    Block::Plain(values) => file.add(VALUES, key, &values, 0)?,
                    Block::Packed(packed) => file.add_packed(VALUES, key, &packed)?,
                }
            }
        }
    }
    Ok(())
}

fn key([first, second]: [u32; 2], step: usize) -> Key {
    [first, second, step as u32]
}

fn decode(bytes: &[u8], log: &mut WaveLog) -> Result<(), TraceError> {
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

/// Times and starts are stored as differences, which repeat as the shader's loops do.
fn encode(log: &WaveLog, steps: Range<usize>) -> Vec<u8> {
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
