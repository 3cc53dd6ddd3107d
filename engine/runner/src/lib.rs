//! Internal to wavedbg: whole jobs, from a file to a trace or a verdict.
