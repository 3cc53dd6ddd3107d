//! A Vulkan loader that fails on request. The end-to-end tests build it as a shared library.
//!
//! It hands every call to the loader at `REAL_LOADER`, but for the one that `FAULT` names: `lose`
//! loses the device at the first dispatch, and `crash` aborts in the second pipeline's compiler.
//! `crash-once` aborts in the first one's, unless the folder's file `crashed` says that it did.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

type Pointer = *const c_void;
type Lookup = unsafe extern "C" fn(Pointer, *const c_char) -> Pointer;

const VK_ERROR_DEVICE_LOST: c_int = -4;
const RTLD_NOW: c_int = 2;

static DEVICE_LOOKUP: OnceLock<Lookup> = OnceLock::new();
static COMPILE: OnceLock<usize> = OnceLock::new();

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Pointer;
    fn dlsym(library: Pointer, name: *const c_char) -> Pointer;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vkGetInstanceProcAddr(instance: Pointer, name: *const c_char) -> Pointer {
    let path = CString::new(std::env::var("REAL_LOADER").unwrap()).unwrap();
    // SAFETY: the library is a Vulkan loader, whose functions have these signatures.
    unsafe {
        let real = dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"vkGetInstanceProcAddr".as_ptr());
        let found = std::mem::transmute::<Pointer, Lookup>(real)(instance, name);
        if CStr::from_ptr(name) != c"vkGetDeviceProcAddr" {
            return found;
        }
        DEVICE_LOOKUP.get_or_init(|| std::mem::transmute::<Pointer, Lookup>(found));
    }
    device_lookup as Pointer
}

unsafe extern "C" fn device_lookup(device: Pointer, name: *const c_char) -> Pointer {
    // SAFETY: the arguments are the caller's own.
    let (found, name) = unsafe { (DEVICE_LOOKUP.wait()(device, name), CStr::from_ptr(name)) };
    match (std::env::var("FAULT").unwrap().as_str(), name.to_bytes()) {
        ("lose", b"vkGetQueryPoolResults") => lose as Pointer,
        ("crash" | "crash-once", b"vkCreateComputePipelines") => {
            COMPILE.get_or_init(|| found as usize);
            compile as Pointer
        }
        _ => found,
    }
}

extern "C" fn lose() -> c_int {
    VK_ERROR_DEVICE_LOST
}

type Compile = unsafe extern "C" fn(Pointer, u64, u32, Pointer, Pointer, Pointer) -> c_int;

unsafe extern "C" fn compile(
    device: Pointer,
    cache: u64,
    count: u32,
    infos: Pointer,
    allocator: Pointer,
    pipelines: Pointer,
) -> c_int {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    let crashes = match std::env::var("FAULT").unwrap().as_str() {
        "crash-once" => std::fs::File::create_new("crashed").is_ok(),
        _ => WAS_CALLED.swap(true, Ordering::Relaxed),
    };
    if crashes {
        println!("\x1b[?1049h\x1b[?25l");
        eprintln!("\x1b[?1049hassertion failed in the compiler");
        std::process::abort();
    }
    // SAFETY: the address is that of the driver's function, and the arguments are the caller's own.
    unsafe {
        let compile = std::mem::transmute::<usize, Compile>(*COMPILE.wait());
        compile(device, cache, count, infos, allocator, pipelines)
    }
}
