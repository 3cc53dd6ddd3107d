//! The kinds of finding that this release reports: one row each, with its severity and its advice.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It finds nothing: each
//! check lives with the code that it watches. A trace may hold codes that are not listed here.

use trace_format::{Code, Finding, Severity};

/// A kind of finding.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub code: Code,
    /// How serious it is, unless its check knows better.
    pub severity: Severity,
    /// How such a bug is usually mended.
    pub advice: &'static str,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident = $code:literal, $severity:ident, $advice:literal;)*) => {
        $($(#[$doc])* pub const $name: Code = Code::new($code).expect("the table's codes are valid");)*

        /// Every kind.
        pub const KINDS: &[Kind] = &[$(Kind { code: $name, severity: Severity::$severity, advice: $advice }),*];
    };
}

kinds! {
    /// An undefined value from a wave op is used.
    INACTIVE_LANE_READ = "inactive-lane-read", Error,
        "run the wave op where the lane that it reads is active, or drop the value with a select";
    /// A value that was never written is used.
    UNINITIALIZED_READ = "uninitialized-read", Error,
        "write it in every thread, and on every path, before it is read";
    /// A value that an earlier dispatch left undefined is used.
    UNDEFINED_INPUT = "undefined-input", Error,
        "mend the finding of the earlier dispatch, or write the value again before it is read";
    /// The result of an operation whose operands are outside its domain is used.
    UNDEFINED_RESULT = "undefined-result", Error,
        "keep the operands within the operation's domain, or drop the result with a select";
    /// Two threads touch one address, one writes, and nothing orders them.
    DATA_RACE = "data-race", Error,
        "put a barrier with a group sync between the two, use an atomic, or let one thread write";
    /// Some of a workgroup's threads miss a barrier.
    DIVERGENT_BARRIER = "divergent-barrier", Error,
        "let every thread reach the barrier, and guard the work instead";
    /// Some of a wave's lanes miss a load, a store or a multiply-add of cooperative matrices.
    DIVERGENT_MATRIX = "divergent-matrix", Error,
        "let every lane of the wave reach it: branch only on what the whole wave shares, and make the workgroup a whole number of waves";
    /// A pointer is used that is no multiple of the size of its scalar.
    MISALIGNED_ADDRESS = "misaligned-address", Error,
        "move the pointer by whole scalars, or read the bytes through a pointer to a narrower type";
    /// An index is past its buffer or array.
    OUT_OF_BOUNDS = "out-of-bounds", Error,
        "guard the index, or make the array or buffer larger";
    /// The masks of a partitioned op do not form a partition.
    INVALID_PARTITION = "invalid-partition", Error,
        "give each lane a mask that holds itself and that its members share, as WaveMatch does";
    /// An operand that must be the same in all lanes is not, or a cluster size is bad.
    NON_UNIFORM_OPERAND = "non-uniform-operand", Error,
        "a lane that varies needs a shuffle, a buffer that varies NonUniformResourceIndex or nonuniformEXT, and a cluster a power of two up to the wave size";
    /// Buffer accesses are ordered only by a barrier that covers groupshared memory.
    NARROW_BARRIER = "narrow-barrier", Note,
        "use a barrier that covers buffers: AllMemoryBarrierWithGroupSync, or memoryBarrierBuffer before barrier";
    /// A wave passed the step limit.
    STEP_LIMIT = "step-limit", Error,
        "check the loop's exit, since a lane cannot wait for its own wave; or raise --max-steps";
    /// The outputs change with debug information.
    DEBUG_BUILD_DIFFERS = "debug-build-differs", Warning,
        "the plain build is shown; --build debug steps the other one";
    /// The outputs change with the wave size.
    WAVE_SIZE_DEPENDENT = "wave-size-dependent", Error,
        "ask for the lane count instead of assuming it, or require one wave size";
    /// The outputs change under another legal way to split and join.
    RECONVERGENCE_DEPENDENT = "reconvergence-dependent", Error,
        "move the op to where the whole wave is together; outside a switch, maximal reconvergence mends it too";
    /// The outputs change with the way in which threads fill waves.
    LAYOUT_DEPENDENT = "layout-dependent", Warning,
        "number the threads by their wave and lane, and count the lanes that are there with a ballot";
    /// Data passes between threads through memory that is not coherent.
    NOT_COHERENT = "not-coherent", Error,
        "declare it coherent in GLSL, or globallycoherent in HLSL and Slang; in WGSL, pass the data through atomics";
    /// A race that cannot change a result.
    HARMLESS_RACE = "harmless-race", Note,
        "nothing needs to change; to be within the memory model, skip the access or order the two";
    /// A workgroup waits without bound for another.
    WAITS_FOR_WORKGROUP = "waits-for-workgroup", Warning,
        "stop after some tries and compute the value in this workgroup, or split the work into two dispatches";
    /// An output depends on an operation that makes a NaN.
    NAN_PRODUCED = "nan-produced", Warning,
        "guard the operands, or drop the result with a select";
    /// An output depends on an operation that makes an infinity from finite operands.
    FLOAT_OVERFLOW = "float-overflow", Warning,
        "compute it in a wider type, or scale or clamp the operands first";
    /// A derivative, or a sample that needs one, is taken where a lane of its quad is not active.
    DIVERGENT_DERIVATIVE = "divergent-derivative", Error,
        "take the derivative before the branch, loop or discard, and sample with those gradients or with a level";
    /// The outputs change with the helper lanes of a fragment shader.
    HELPER_DEPENDENT = "helper-dependent", Error,
        "keep the helpers out with a branch on IsHelperLane or gl_HelperInvocation, since a device may count them or not, and drops their stores";
    /// Only helper lanes are left in a loop, and they never leave it.
    HELPER_LOOP = "helper-loop", Error,
        "let the helpers skip the loop, by IsHelperLane or gl_HelperInvocation; or ask for maximal reconvergence, under which they take part in wave ops";
    /// A dispatch needs more than a device has.
    DEVICE_LIMIT = "device-limit", Note,
        "stay within the limit, or ask each device for its own before the pipeline is made";
}

/// None for a code of a later release.
pub fn kind(code: Code) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.code == code)
}

/// How to mend a finding: what its check knew, or else the advice for its kind.
pub fn help(finding: &Finding) -> Option<&str> {
    finding.help.as_deref().or(kind(finding.code).map(|kind| kind.advice))
}

/// The usual severity of a code of this release.
pub fn severity(code: Code) -> Severity {
    kind(code).map_or(Severity::Error, |kind| kind.severity)
}
