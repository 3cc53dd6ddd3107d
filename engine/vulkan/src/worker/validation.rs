//! The Khronos validation layer, which `WAVEDBG_VALIDATE` turns on. Each of its messages is a failure.

use std::ffi::{CStr, c_void};
use std::sync::{Mutex, PoisonError};

use ash::vk::{self, DebugUtilsMessageSeverityFlagsEXT as Severity};

use super::Done;
use crate::protocol::Failure;

pub const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
const VARIABLE: &str = "WAVEDBG_VALIDATE";

/// The first message that has not been reported yet.
static MESSAGE: Mutex<Option<String>> = Mutex::new(None);

pub fn is_wanted() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|value| !value.is_empty() && value != "0")
}

pub fn missing() -> Failure {
    let layer = LAYER.to_string_lossy();
    Failure::Other(format!("{VARIABLE} asks for {layer}, which the loader cannot load"))
}

/// Keeps the layer's messages from now until the process ends.
pub fn listen(entry: &ash::Entry, instance: &ash::Instance) -> Done {
    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(keep));
    let api = ash::ext::debug_utils::Instance::new(entry, instance);
    // SAFETY: the instance has the extension, and `info` outlives the call.
    unsafe { api.create_debug_utils_messenger(&info, None) }?;
    Ok(())
}

/// Fails if the layer has said anything since the last call.
pub fn check() -> Done {
    let message = MESSAGE.lock().unwrap_or_else(PoisonError::into_inner).take();
    message.map_or(Ok(()), |message| Err(Failure::Invalid(message)))
}

unsafe extern "system" fn keep(
    _: Severity,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a struct whose strings are valid during the call.
    let parts = unsafe { [(*data).message_id_name_as_c_str(), (*data).message_as_c_str()] };
    let parts: Vec<_> = parts.into_iter().flatten().map(CStr::to_string_lossy).collect();
    MESSAGE.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(parts.join(": "));
    // The layer skips the faulty call, which could crash the driver.
    vk::TRUE
}
