//! What the structured chunks hold. Any change to these types, or to one that they name, is a new
//! format version; new facts go into a new kind of chunk.

use serde::{Deserialize, Serialize};

use crate::{
    Backend, BufferId, Dispatch, Ending, Finding, Judgement, Maps, Output, Print, RunOptions, Table,
};

/// The bytes of one step in a `STEP` chunk.
pub const STEP_BYTES: usize = 28;
/// The most bytes of a buffer in one `DATA` chunk.
pub const DATA_BYTES: usize = 4 << 20;

/// Whose bytes a `DATA` chunk holds: the first word of its key.
pub const INPUT: u32 = 0;
pub const OUTPUT: u32 = 1;
pub const EXPECTED: u32 = 2;

/// The `PROG` chunk. Buffers have no contents here.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub dispatch: Dispatch,
    pub maps: Maps,
    pub options: RunOptions,
    pub backend: Backend,
    pub ending: Ending,
}

/// The `RSLT` chunk. Buffers have no contents here.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub outputs: Table<BufferId, Option<Output>>,
    pub outputs_hash: Option<[u8; 32]>,
    pub judgement: Judgement,
    pub findings: Vec<Finding>,
    pub prints: Vec<Print>,
    pub notices: Vec<String>,
    pub damage: Vec<String>,
    /// The contents that `DATA` chunks hold: whose they are, and their length.
    pub data: Vec<(u32, u32, u64)>,
}

/// One entry of the `GRPS` chunk.
#[derive(Serialize, Deserialize)]
pub struct Group {
    pub group: [u32; 3],
    pub cut: bool,
    /// For each wave, its threads and its number of steps.
    pub waves: Vec<(Vec<Option<u32>>, u32)>,
}
