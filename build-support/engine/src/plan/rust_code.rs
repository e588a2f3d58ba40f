//! Which of a package's Rust files may hold kernels, by a search of their bytes.

use std::path::{Path, PathBuf};

use nvocc_core::text;

use crate::files;
use crate::inventory::Inventory;

#[derive(Default)]
pub struct RustCode {
    /// Their strings may hold kernels. What a build script writes is the build's to compile.
    pub with_kernels: Vec<PathBuf>,
    /// The files with kernels that they take in with `include_str!`, and that are no `.cu` files.
    pub included_texts: Vec<PathBuf>,
    /// The same that are `.cu` files.
    pub included_sources: Vec<PathBuf>,
    /// Those that name NVRTC, or a function that calls it.
    pub with_nvrtc: Vec<PathBuf>,
    /// The package's PTX, cubins and fatbins that they name.
    pub named_device_code: Vec<PathBuf>,
}

pub fn is_rust(path: &Path) -> bool {
    files::has_extension(path, "rs")
}

pub fn may_hold_ptx(text: &[u8]) -> bool {
    text::contains(text, ".target sm_") && text::contains(text, ".entry ")
}

fn may_hold_kernels(path: &Path, content: &[u8]) -> bool {
    text::contains(content, "__global__") || is_rust(path) && may_hold_ptx(content)
}

pub fn may_hold_kernel_strings(path: &Path) -> bool {
    files::read(path, files::MAX_DATA_BYTES).is_ok_and(|content| may_hold_kernels(path, &content))
}

impl RustCode {
    pub fn of(inventory: &Inventory) -> Self {
        let mut found = Self::default();
        let mut unnamed = inventory.device_code();
        for path in inventory.own(&["rs"]) {
            let source = files::read(&path, files::MAX_DATA_BYTES).unwrap_or_default();
            for start in text::ends_of(&source, "include_str!(\"") {
                let name = source[start..].split(|byte| *byte == b'"').next().unwrap_or_default();
                let named = files::normalize(&path.with_file_name("").join(&*String::from_utf8_lossy(name)));
                let list = if files::has_extension(&named, "cu") {
                    &mut found.included_sources
                } else {
                    &mut found.included_texts
                };
                if !files::has_any_extension(&named, &["rs", "md"])
                    && !list.contains(&named)
                    && may_hold_kernel_strings(&named)
                {
                    list.push(named);
                }
            }
            if ["nvrtc", "compile_ptx"].iter().any(|word| text::contains(&source, word)) {
                found.with_nvrtc.push(path.clone());
            }
            let is_named = |code: &mut PathBuf| text::contains(&source, &format!("{}\"", files::name(code)));
            found.named_device_code.extend(unnamed.extract_if(.., is_named));
            if path != inventory.root.join("build.rs") && may_hold_kernels(&path, &source) {
                found.with_kernels.push(path);
            }
        }
        found
    }
}
