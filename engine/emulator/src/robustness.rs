//! What an access outside a buffer or an image means, by the features that a captured program turned on.

use trace_format::Dispatch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Robustness {
    pub buffers: BufferOverrun,
    /// Whether a read past the edge of an image gives zero.
    pub images: bool,
    /// Whether the dispatch was captured. Its overruns have then been seen not to crash its device.
    pub is_captured: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BufferOverrun {
    #[default]
    Undefined,
    /// It stays somewhere within the buffer, or reads zero, or is dropped.
    Contained,
    /// A read gives zero, and a write is dropped.
    Dropped,
}

impl Robustness {
    pub fn of(dispatch: &Dispatch) -> Self {
        let Some(capture) = &dispatch.capture else { return Self::default() };
        let buffers = match () {
            () if capture.has("robustBufferAccess2") => BufferOverrun::Dropped,
            () if capture.has("robustBufferAccess") => BufferOverrun::Contained,
            () => BufferOverrun::Undefined,
        };
        let images = capture.has("robustImageAccess") || capture.has("robustImageAccess2");
        Self { buffers, images, is_captured: true }
    }
}
