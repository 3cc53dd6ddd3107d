//! Internal to wavedbg: shader compilers, test formats and inputs.
