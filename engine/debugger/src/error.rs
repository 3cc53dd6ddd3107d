//! Why a call could not be carried out, with the facts that a caller may act on.

use std::sync::Arc;

use trace_format::{Group, Lane, LaneMask, TraceError};

use crate::HostError;
use crate::wording::{advice, plural, triple};

/// Why a call could not be carried out. It leaves the cursor where it was.
///
/// Its text holds names from the trace, so it must be made printable before a terminal gets it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no command `{word}`; {}", advice(nearest, "`help` lists the commands"))]
    UnknownCommand { word: String, nearest: Option<String> },
    #[error("usage: {syntax}{}", meaning.map(|text| format!(" ({text})")).unwrap_or_default())]
    Usage { syntax: &'static str, meaning: Option<&'static str> },
    #[error(
        "`{command}` takes one of {}{}",
        choices.join(", "),
        if given.is_empty() { String::new() } else { format!(", not `{given}`") }
    )]
    NotAChoice { command: &'static str, choices: Vec<&'static str>, given: String },
    #[error("the formats are /x, /b, /f and /d, not `/{0}`")]
    UnknownFormat(String),
    #[error(transparent)]
    Expression(#[from] ExpressionError),

    #[error("no step is recorded here; `group 0,0,0` records the first workgroup")]
    NothingRecorded,
    #[error("this wave has steps 0 to {last}")]
    NoSuchStep { last: usize },
    #[error("no wave has a lane {0}")]
    LaneTooHigh(u32),
    #[error("this wave has no lane {lane}; it has {}", present.describe())]
    NoSuchLane { lane: Lane, present: LaneMask },
    #[error("there is no wave {wave}; the workgroup has {}", plural(*count, "wave"))]
    NoSuchWave { wave: u32, count: usize },
    #[error("no step of wave {0} is recorded")]
    EmptyWave(u32),
    #[error("there is no workgroup {}; the dispatch has {} workgroups", group, triple(*groups))]
    NoSuchGroup { group: Group, groups: [u32; 3] },
    #[error("there is no thread {}; the dispatch has {} threads", triple(*thread), triple(*threads))]
    NoSuchThread { thread: [u32; 3], threads: [u32; 3] },
    #[error("only a fragment shader has pixels; `thread X,Y,Z` goes to a thread")]
    NoPixels,
    #[error("there is no pixel {},{}; the draw has {}x{}", pixel[0], pixel[1], size[0], size[1])]
    NoSuchPixel { pixel: [u32; 2], size: [u32; 2] },
    #[error("{} at pixel {},{}", triangle.map_or("no triangle is shaded".to_owned(), |it| format!("triangle {it} is not shaded")), pixel[0], pixel[1])]
    NotShaded { pixel: [u32; 2], triangle: Option<u32> },
    #[error("no pixel is shaded in tile {0}")]
    EmptyTile(Group),
    #[error("there is no dispatch {number}; the trace has {count}, which count from 0")]
    NoSuchDispatch { number: u32, count: usize },
    #[error("{0}")]
    NotCaptured(Arc<TraceError>),
    #[error("cannot read dispatch {number}: {cause}")]
    UnreadableDispatch { number: u32, cause: Arc<TraceError> },
    #[error("the run has {}", plural(*count, "finding"))]
    NoSuchFinding { count: usize },
    #[error("this line is in no race; `until finding` goes to one")]
    NoRaceHere,
    #[error("the recording does not hold both accesses of this race")]
    OtherAccessIsCut,
    #[error("this is the entry point; `continue` runs to its end")]
    NoCaller,
    #[error("{}", if *last == 0 { "this is the entry point, which has no caller".to_owned() } else { format!("the frames are numbered 0 to {last}") })]
    NoSuchFrame { last: usize },

    #[error("the trace has no file `{name}`; it has {}", files.join(", "))]
    NoSuchFile { name: String, files: Vec<String> },
    #[error("there is no code at or after line {0}")]
    NoCode(u32),
    #[error("the module has no lines; name a function, or use `until` and `goto`")]
    ModuleWithoutLines,
    #[error("this step has no line; `info spirv` shows its instructions")]
    StepWithoutLine,
    #[error(
        "the shader calls no function `{name}`; {}",
        advice(nearest, "give a line's number or a function's name")
    )]
    NoSuchFunction { name: String, nearest: Option<String> },
    #[error("there is no number {0}; `info breakpoints` lists them")]
    NoSuchBreakpoint(u32),
    #[error("there is no memory `{name}`; {}", advice(nearest, "`info memory` lists them"))]
    NoSuchMemory { name: String, nearest: Option<String> },

    #[error(
        "there is no image, matrix or two-dimensional array {}; {}",
        name.as_ref().map_or("here".to_owned(), |name| format!("named `{name}`")),
        advice(nearest, "`info memory` lists the memories")
    )]
    NoSuchPicture { name: Option<String>, nearest: Option<String> },
    #[error("that lies outside the picture, which is {}x{}", .0[0], .0[1])]
    OutsidePicture([u32; 2]),

    #[error("`origin` has not moved yet")]
    NoTrail,
    #[error("lane {0} is off here; select another, or use `origin EXPR`")]
    LaneIsOff(Lane),
    #[error("usage: origin EXPR, such as `origin sum` or `origin Out[37]`")]
    NoValueHere,
    #[error("this step touches no memory; name an element, as in `origin &Out[37]`")]
    NoAccessHere,
    #[error("the sources are numbered 1 to {last}")]
    NoSuchSource { last: usize },
    /// `dispatch` is given where it is not the cursor's.
    #[error(
        "no recorded workgroup{} stored that value, and {cause}",
        dispatch.map(|number| format!(" of dispatch {number}")).unwrap_or_default()
    )]
    UnknownWriter { dispatch: Option<u32>, cause: HostError },

    #[error("cannot record workgroup {}: {cause}", group)]
    CannotRecord { group: Group, cause: HostError },
    #[error(transparent)]
    Host(#[from] HostError),
    #[error("cancelled")]
    Cancelled,
}

/// Why an expression has no value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error(
        "expected {what}{}{}",
        if read.is_empty() { String::new() } else { format!(" after `{read}`") },
        if found.is_empty() { String::new() } else { format!(", but found `{found}`") }
    )]
    Expected { what: String, read: String, found: String },
    #[error("a trace cannot be changed; compare with `==`")]
    Assignment,
    #[error("the expression has more than {0} parts")]
    TooLong(usize),
    #[error("`{0}` is not a number of up to 64 bits")]
    NotANumber(String),

    #[error("`{0}` is not in scope at this step; `info locals` lists what is")]
    OutOfScope(String),
    #[error("there is no `{name}`; there are {}", known.join(", "))]
    UnknownSpecial { name: String, known: &'static [&'static str] },
    #[error(
        "the shader has nothing named `{name}`; {}",
        advice(nearest, "`info locals` lists the variables")
    )]
    UnknownName { name: String, nearest: Option<String> },
    #[error(
        "no dispatch up to this one binds `{name}`; the first that does is dispatch {dispatch}"
    )]
    BoundLater { name: String, dispatch: u32 },
    #[error("no buffer is bound to that part of `{0}`")]
    Unbound(String),
    #[error("`{name}` cannot be called like that; the functions are {}", known.join(", "))]
    BadCall { name: String, known: &'static [&'static str] },
    #[error("`{0}` needs integers; `asuint(x)` gives the bits of a float")]
    NeedsIntegers(String),
    #[error("cannot combine {0} scalars with {1}")]
    SizesDiffer(usize, usize),

    #[error("{ty} has no `{name}`; its members are {}", members.join(", "))]
    UnknownMember { ty: String, name: String, members: Vec<String> },
    #[error("{ty} has no member `{name}`")]
    NoMembers { ty: String, name: String },
    #[error("a value of {scalars} scalars has no `.{name}`")]
    BadSwizzle { scalars: usize, name: String },
    #[error("an index must be one integer")]
    BadIndex,
    #[error("the ends of a slice must rise, and be whole numbers that all lanes share")]
    BadSlice,
    #[error("only a pointer can be followed")]
    NoPointer,
    #[error("the pointer is {0}, which is in no buffer")]
    PointsNowhere(String),
    #[error("index {index} is out of bounds: there are {len} elements")]
    OutOfBounds { index: i64, len: u64 },
    #[error("the index of a descriptor must be the same in all lanes")]
    VaryingDescriptor,
    #[error("an array of buffers needs an index")]
    UnindexedDescriptors,
    #[error("index the matrix or struct before computing with it")]
    IndexOfComputed,
    #[error("{0} cannot be indexed")]
    NotIndexable(String),
    #[error("this {ty} takes {wanted} whole numbers here, with commas between them")]
    BadTexel { ty: String, wanted: usize },
    #[error("there is no texel {texel} in a {ty} whose last mip is {}", mips - 1)]
    NoTexel { texel: String, ty: String, mips: u32 },
    #[error("`{name}` is a sampler ({words}), and has no value")]
    Sampler { name: String, words: String },

    #[error("`{0}` is computed; name a variable or an element of memory")]
    Computed(String),
    #[error("in lane {lane}, `{text}` is out of bounds or has no index")]
    NoAddress { lane: Lane, text: String },
}

/// The known word that a mistyped one was most likely meant to be.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let word: Vec<char> = word.to_lowercase().chars().take(64).collect();
    let (edits, name) = known.map(|name| (distance(&word, &name.to_lowercase()), name)).min()?;
    (edits <= (word.len() / 2).min(2)).then(|| name.to_owned())
}

fn distance(from: &[char], to: &str) -> usize {
    let mut row: Vec<usize> = (0..=from.len()).collect();
    for letter in to.chars().take(64) {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, other) in from.iter().enumerate() {
            let replaced = diagonal + usize::from(letter != *other);
            diagonal = row[index + 1];
            row[index + 1] = replaced.min(diagonal + 1).min(row[index] + 1);
        }
    }
    row[from.len()]
}
