//! `lanes`, a request of our own: each line's mask, and the variables by lane, for an editor to draw.

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::{Lane, LaneMask, Location, printable};
use wavedbg_debugger::{Error, Radix, Row};

use crate::Failure;
use crate::session::Session;

/// The most scalars of one variable.
const MAX_SCALARS: u64 = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lanes {
    frame_id: Option<usize>,
}

impl Session {
    pub fn lanes(&mut self, given: Lanes) -> Result<Value, Failure> {
        let (at, recording) = (self.viewpoint(given.frame_id)?, self.debugger.recording());
        let step = recording.step(at.place).ok_or(Error::NothingRecorded)?;
        let lanes = || (0..=step.wave.present().last().unwrap_or_default().0).map(Lane);
        let flags = |mask: LaneMask| lanes().map(|lane| mask.contains(lane)).collect::<Vec<_>>();
        let files = recording.maps().files.iter().map(|(file, source)| {
            let lines = (1..=recording.line_count(file) as u32).filter_map(|line| {
                let (runs, latest) = step.runs_of(Location { file, line })?;
                let line = self.sources.numbering.to_client(line);
                Some(json!({"line": line, "runs": runs, "active": flags(latest.mask()),
                    "helpers": flags(latest.helpers())}))
            });
            let lines: Value = lines.collect();
            json!({"source": self.sources.source(source), "lines": lines})
        });
        let files: Value = files.collect();
        let row = |name: &str, row: &Row| {
            json!({"name": printable(&format!("{name}{}", row.path)),
                "values": lanes().map(|lane| printable(&row.text(lane, Radix::Natural)).into_owned()).collect::<Value>()})
        };
        let locals = step.frame(at.depth).locals().into_iter().flat_map(|part| {
            step.read(&part, MAX_SCALARS).iter().map(|it| row(&part.name, it)).collect::<Vec<_>>()
        });
        Ok(json!({"wave": step.wave.number, "lane": at.place.lane.0, "active": flags(step.mask()),
            "helpers": flags(step.helpers()), "files": files, "rows": locals.collect::<Value>()}))
    }
}
