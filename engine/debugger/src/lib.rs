//! Internal to wavedbg: the debugger core, a cursor over a trace.
