//! The layer's files, and the variables through which the Vulkan loader finds them.

use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::{env, fs, io};

use serde_json::json;
use wavedbg_files::TemporaryFolder;
use wavedbg_layer::{LIBRARY, NAME, SOCKET_VARIABLE};

use crate::CaptureError;

const LIBRARY_FILE: &str = "libwavedbg_layer.so";
const SOCKET_FILE: &str = "s";

/// A private folder with the library, its manifest and the socket.
pub struct Setup {
    folder: TemporaryFolder,
}

impl Setup {
    pub fn new() -> Result<(Self, UnixListener), CaptureError> {
        if LIBRARY.is_empty() {
            return Err(CaptureError::NoLayer);
        }
        let parent = env::temp_dir();
        let make = || {
            let folder = TemporaryFolder::new_in(&parent)?;
            let manifest = json!({"file_format_version": "1.1.2", "layer": {
                "name": NAME, "type": "GLOBAL", "library_path": format!("./{LIBRARY_FILE}"),
                "api_version": "1.4.0", "implementation_version": "1",
                "description": "Captures compute dispatches for wavedbg",
            }});
            env::join_paths([folder.path()]).map_err(io::Error::other)?;
            fs::write(folder.path().join(LIBRARY_FILE), LIBRARY)?;
            fs::write(folder.path().join("layer.json"), manifest.to_string())?;
            let socket = UnixListener::bind(folder.path().join(SOCKET_FILE))?;
            socket.set_nonblocking(true)?;
            Ok((Self { folder }, socket))
        };
        make().map_err(|cause| CaptureError::Setup { folder: parent.clone(), cause })
    }

    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let first = |variable, own: &Path| {
            let mut list = own.as_os_str().to_owned();
            list.extend(env::var_os(variable).iter().flat_map(|rest| [":".as_ref(), &**rest]));
            (variable, list)
        };
        // Where the first is set, the loader passes over the second.
        let is_set = env::var_os("VK_LAYER_PATH").is_some();
        let path = if is_set { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
        vec![
            first(path, self.folder.path()),
            // The first layer is the nearest to the program, so a validation layer sees our calls too.
            first("VK_INSTANCE_LAYERS", NAME.as_ref()),
            (SOCKET_VARIABLE, self.folder.path().join(SOCKET_FILE).into()),
        ]
    }
}
