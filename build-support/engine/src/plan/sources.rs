//! Finds source files.

use std::cell::RefCell;
use std::io::Read;
use std::path::{Path, PathBuf};

use nvocc_core::config::{Config, FilePattern};
use nvocc_core::error::Result;
use nvocc_core::{bail, text};

use crate::files;
use crate::manifest::package_name;

/// The files under a folder, and what was passed over there.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// Files and whole folders, each with its reason.
    pub left_out: Vec<(PathBuf, String)>,
}

/// Why a folder holds nothing of the project's own.
///
/// Tools also leave their marks beside sources, so a mark hides only the folders that its tool makes.
pub fn not_the_projects(dir: &Path) -> Option<&'static str> {
    let name = dir.file_name()?.to_str().unwrap_or_default();
    let lies_beside = |mark| dir.with_file_name(mark).exists();
    match name {
        _ if files::is_hidden(dir) => Some("it is hidden"),
        "target" if lies_beside("Cargo.toml") => Some("it is cargo's target folder"),
        "CompilerIdCUDA" | "CMakeScratch" | "CMakeTmp" => Some("it holds CMake's tests of the compiler"),
        "_deps" if lies_beside("CMakeCache.txt") => Some("it holds the dependencies that CMake fetched"),
        "site-packages" | "dist-packages" | "node_modules" => Some("it holds installed packages"),
        _ if is_tagged_as_cache(dir) => Some("its CACHEDIR.TAG marks it as a cache"),
        _ => None,
    }
}

fn is_tagged_as_cache(dir: &Path) -> bool {
    const SIGNATURE: [u8; 43] = *b"Signature: 8a477f597d28d172789f06886806bc55";
    let mut start = [0; SIGNATURE.len()];
    std::fs::File::open(dir.join("CACHEDIR.TAG")).and_then(|mut tag| tag.read_exact(&mut start)).is_ok()
        && start == SIGNATURE
}

pub fn list_folder(dir: &Path) -> Result<Listing> {
    let left_out = RefCell::new(Vec::new());
    let enter = |folder: &Path| {
        let Some(reason) = not_the_projects(folder) else { return true };
        left_out.borrow_mut().extend((!folder.ends_with(".git")).then(|| (folder.to_owned(), reason.to_owned())));
        false
    };
    let (hidden, files): (Vec<_>, _) = files::walk(dir, &enter)?.into_iter().partition(|path| files::is_hidden(path));
    let mut left_out = left_out.into_inner();
    let hidden_sources = hidden.into_iter().filter(|path| files::has_extension(path, "cu"));
    left_out.extend(hidden_sources.map(|path| (path, "it is hidden".to_owned())));
    Ok(Listing { files, left_out })
}

/// The `.cu` files of the package in `dir`, without those of the packages inside it.
pub fn cuda_files(dir: &Path) -> Result<Listing> {
    own_files(dir, &["cu"])
}

pub fn is_rust(path: &Path) -> bool {
    files::has_extension(path, "rs")
}

pub fn may_hold_ptx(text: &[u8]) -> bool {
    text::contains(text, ".target sm_") && text::contains(text, ".entry ")
}

/// A search of its bytes, which is all that most Rust files cost.
pub fn may_hold_kernel_strings(path: &Path) -> bool {
    files::read(path, files::MAX_DATA_BYTES)
        .is_ok_and(|bytes| text::contains(&bytes, "__global__") || is_rust(path) && may_hold_ptx(&bytes))
}

/// The Rust files of the package in `dir` that may hold kernels. What a build script writes is the build's to compile.
pub fn rust_files_with_kernels(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = own_files(dir, &["rs"])?.files;
    found.retain(|path| *path != dir.join("build.rs") && may_hold_kernel_strings(path));
    Ok(found)
}

/// The files with kernels that the package's Rust files take in with `include_str!`, and that are no `.cu` files.
pub fn kernel_texts_in_rust(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in own_files(dir, &["rs"])?.files {
        let source = files::read(&path, files::MAX_DATA_BYTES).unwrap_or_default();
        for start in text::ends_of(&source, "include_str!(\"") {
            let name = source[start..].split(|byte| *byte == b'"').next().unwrap_or_default();
            let named = files::normalize(&path.with_file_name("").join(&*String::from_utf8_lossy(name)));
            let is_other = ["cu", "rs", "md"].iter().any(|extension| files::has_extension(&named, extension));
            if !is_other && !found.contains(&named) && may_hold_kernel_strings(&named) {
                found.push(named);
            }
        }
    }
    Ok(found)
}

/// Of the packages in and under `dir`.
pub fn package_names(dir: &Path) -> Result<Vec<String>> {
    let manifests = list_folder(dir)?.files.into_iter().filter(|path| path.ends_with("Cargo.toml"));
    Ok(manifests.filter_map(|manifest| package_name(manifest.parent()?)).collect())
}

/// Without those of the packages inside it.
pub fn own_files(dir: &Path, extensions: &[&str]) -> Result<Listing> {
    let Listing { files, mut left_out } = list_folder(dir)?;
    let manifests = files.iter().filter(|path| path.ends_with("Cargo.toml"));
    let folders = manifests.filter_map(|manifest| manifest.parent()).filter(|folder| *folder != dir);
    let nested: Vec<(&Path, String)> = folders.filter_map(|folder| Some((folder, package_name(folder)?))).collect();
    let mut own = Vec::new();
    for path in files.iter().filter(|path| extensions.iter().any(|extension| files::has_extension(path, extension))) {
        match nested.iter().rfind(|(folder, _)| path.starts_with(folder)) {
            Some((_, name)) => left_out.push((path.clone(), format!("it belongs to the package {name}"))),
            None => own.push(path.clone()),
        }
    }
    Ok(Listing { files: own, left_out })
}

/// The files that the patterns name. Under a workspace's config, another package's files are left to it.
pub(super) fn expand(
    config: &Config,
    package_dir: &Path,
    patterns: &[FilePattern],
    dirs: &mut Vec<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for pattern in patterns {
        let (literal, base) =
            (files::normalize(&config.dir.join(&pattern.text)), files::normalize(&config.dir.join(pattern.base())));
        let before = found.len();
        if literal.is_file() {
            found.push(literal);
        } else if base.is_dir() {
            let enter = |dir: &Path| {
                not_the_projects(dir).is_none() && (config.dir != package_dir || package_name(dir).is_none())
            };
            let wanted = |path: &PathBuf| {
                let spelled = if Path::new(&pattern.text).is_absolute() {
                    files::portable(path)
                } else {
                    files::relative(path, &config.dir)
                };
                let by_name = pattern.matches_file(&spelled) && !pattern.text.ends_with('*') && !files::is_header(path);
                !files::is_hidden(path) && (by_name || files::has_extension(path, "cu") && pattern.matches(&spelled))
            };
            found.extend(files::walk(&base, &enter)?.into_iter().filter(wanted));
            dirs.push(base);
        }
        if found.len() == before {
            bail!(
                "{}: `{}` matches no source file in {}; correct the pattern or remove it",
                config.place(pattern.line),
                pattern.text,
                config.dir.display()
            );
        }
    }
    if config.dir != package_dir {
        let owner = |path: &Path| {
            path.ancestors()
                .take_while(|dir| *dir != config.dir)
                .find(|dir| package_name(dir).is_some())
                .map(Path::to_owned)
        };
        found.retain(|path| owner(path).is_none_or(|owner| owner == package_dir));
    }
    Ok(found)
}
