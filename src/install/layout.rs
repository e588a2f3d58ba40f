//! Gives unpacked wheels the names that NVIDIA's installer makes and builders look for. Wheels cannot hold links.

use std::path::Path;

use nvocc_engine::files;

use super::stubs;
use crate::Result;

const OWN_TARGET: &str = if cfg!(target_arch = "aarch64") { "sbsa-linux" } else { "x86_64-linux" };
/// Once `targets` exists, nvcc takes its headers from there, also when it cross-compiles. They are the same for all.
const TARGETS: [&str; 3] = ["x86_64-linux", "sbsa-linux", "aarch64-linux"];

/// Adds only what is missing, so it also brings an older install up to date.
pub fn complete(root: &Path) -> Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    link(root, "lib64", "lib")?;
    for library in files::children(&root.join("lib")) {
        let name = files::name(&library);
        let Some((stem, _)) = name.split_once(".so.") else { continue };
        link(root, &format!("lib/{stem}.so"), &name)?;
        if stem == "libnvvm" {
            link(root, "nvvm/lib64/libnvvm.so", &format!("../../lib/{name}"))?;
        }
    }
    for target in TARGETS {
        link(root, &format!("targets/{target}/include"), "../../include")?;
    }
    link(root, &format!("targets/{OWN_TARGET}/lib"), "../../lib")?;
    if root.join("include/cupti.h").exists() {
        link(root, "extras/CUPTI/include", "../../include")?;
        link(root, "extras/CUPTI/lib64", "../../lib")?;
    }
    stubs::add_missing(root)
}

fn link(root: &Path, name: &str, target: &str) -> Result<()> {
    let path = root.join(name);
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    files::create_dir(path.parent().unwrap_or(root))?;
    match files::link(Path::new(target), &path) {
        // Another process made it meanwhile.
        Err(_) if path.is_symlink() => Ok(()),
        made => made,
    }
}
