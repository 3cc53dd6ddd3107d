//! Internal to wavedbg: runs and records a dispatch on a Vulkan device.
