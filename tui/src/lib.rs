//! Internal to wavedbg: the terminal screen.
