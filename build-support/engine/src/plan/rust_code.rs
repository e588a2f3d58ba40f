//! Which of a package's Rust files may hold kernels, by a search of their bytes.

use std::path::{Path, PathBuf};

use nvocc_core::{extend_unique, text};

use crate::files;
use crate::inventory::{Inventory, is_device_code};

#[derive(Default)]
pub struct RustCode {
    /// Their strings may hold kernels. What a build script writes is the build's to compile.
    pub with_kernels: Vec<PathBuf>,
    /// The files with kernels that they take in with `include_str!`, and that are no `.cu` files.
    pub included_texts: Vec<PathBuf>,
    /// The `.cu` files with kernels that they take in that way.
    pub included_sources: Vec<PathBuf>,
    /// Those that name NVRTC, or a function that calls it.
    pub with_nvrtc: Vec<PathBuf>,
    /// The PTX, cubins and fatbins that they ship.
    pub device_code: Vec<PathBuf>,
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

/// The files that `include_str!` or `include_bytes!` takes in by a plain name.
fn included(path: &Path, source: &[u8], opening: &str) -> Vec<PathBuf> {
    let named = |start: usize| {
        let name = source[start..].trim_ascii_start().strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()?;
        Some(files::normalize(&path.with_file_name("").join(text::lossy(name))))
    };
    text::ends_of(source, opening).filter_map(named).collect()
}

impl RustCode {
    pub fn has_kernels(&self) -> bool {
        !self.with_kernels.is_empty() || !self.device_code.is_empty()
    }

    pub fn of(inventory: &Inventory) -> Self {
        let mut found = Self::default();
        let mut unnamed = inventory.device_code();
        let sources = inventory.sources();
        for path in inventory.own(&["rs"]) {
            let source = files::read(&path, files::MAX_DATA_BYTES).unwrap_or_default();
            let texts = included(&path, &source, "include_str!(");
            let all = texts.iter().cloned().chain(included(&path, &source, "include_bytes!("));
            extend_unique(&mut found.device_code, all.filter(|named| is_device_code(named) && named.is_file()));
            for named in texts.into_iter().filter(|named| !is_device_code(named)) {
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
            let is_named = |code: &mut PathBuf| {
                // Beside a source of that name, a bare name may mean what the build makes of it.
                let has_source = sources.iter().any(|source| source.file_stem() == code.file_stem());
                let name = if has_source { files::relative(code, &inventory.root) } else { files::name(code).into() };
                (!has_source || name.contains('/')) && text::contains(&source, &format!("{name}\""))
            };
            extend_unique(&mut found.device_code, unnamed.extract_if(.., is_named));
            if path != inventory.root.join("build.rs") && may_hold_kernels(&path, &source) {
                found.with_kernels.push(path);
            }
        }
        found
    }
}
