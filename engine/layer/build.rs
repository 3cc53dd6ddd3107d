//! Builds this crate a second time, as the shared library that the first build carries as bytes.
//! `cargo install` installs no library, and Cargo cannot yet make one crate depend on another's.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(shared_library)");
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(fs::write(out.join("layer.so"), [])?);
    }
    let source = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("src/lib.rs");
    let manifest = format!(
        "[package]\nname = 'layer'\nedition = '2024'\n\
         [lib]\npath = {source:?}\ncrate-type = ['cdylib']\n\
         [dependencies]\nash = {{ version = '0.38', default-features = false, features = ['std'] }}\n\
         [profile.release]\nopt-level = 1\ncodegen-units = 1\nstrip = true\n\
         [profile.release.package.ash]\nopt-level = 0\n\
         [workspace]\n"
    );
    fs::write(out.join("Cargo.toml"), manifest)?;
    // The outer build has fetched ash. The library stays loaded, since it has a thread and an exit handler.
    let output = Command::new(env::var("CARGO")?)
        .args([
            "rustc",
            "--release",
            "--offline",
            "--target",
            &target,
            "--target-dir",
            "build",
            "--",
        ])
        .args(["--cfg", "shared_library", "-C", "link-arg=-Wl,-z,nodelete"])
        .current_dir(&out)
        .env_remove("RUSTC_WRAPPER")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .output()?;
    if !output.status.success() {
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        return Err("the layer could not be built".into());
    }
    fs::copy(out.join(format!("build/{target}/release/liblayer.so")), out.join("layer.so"))?;
    Ok(())
}
