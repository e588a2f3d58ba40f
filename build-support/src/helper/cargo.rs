//! What cargo tells a build script, and what the script tells cargo.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::engine::config::{self, Config};
use crate::engine::error::Result;
use crate::engine::plan::Package;
use crate::engine::tools::lock;
use crate::engine::{baseline, env, files, text};
use crate::error;

pub struct Context {
    pub package: Package,
    pub out_dir: PathBuf,
    pub config: Config,
    pub baseline: PathBuf,
    /// From a registry, git or a vendor folder: its user cannot change its kernels or budgets.
    pub is_dependency: bool,
}

impl Context {
    pub fn read() -> Result<Self> {
        let required = |name| {
            env::path(name).ok_or_else(|| error!("{name} is not set; nvocc_build::Build works only in a build script"))
        };
        let (dir, out_dir) = (required("CARGO_MANIFEST_DIR")?, required("OUT_DIR")?);
        let is_dependency = is_dependency(&dir);
        let top = if is_dependency { dir.clone() } else { config::workspace_root(&dir) };
        for folder in dir.ancestors().take_while(|folder| folder.starts_with(&top)) {
            [config::FILE_NAME, "Cargo.toml", baseline::FILE_NAME]
                .iter()
                .for_each(|name| watch_possible(&folder.join(name), &out_dir));
        }
        let package = Package {
            name: env::unwatched("CARGO_PKG_NAME"),
            features: env::cargo_features(),
            target_env: env::unwatched("CARGO_CFG_TARGET_ENV").unwrap_or_default(),
            host_compiler: host_compiler(),
            dir,
        };
        let config = Config::nearest(&package.dir, &top)?;
        Ok(Self {
            baseline: baseline::path_for(&config, &package.dir, &top, &package.dir),
            config,
            package,
            out_dir,
            is_dependency,
        })
    }
}

fn is_dependency(dir: &Path) -> bool {
    let in_cargo_home =
        dir.ancestors().any(|folder| folder.ends_with("registry/src") || folder.ends_with("git/checkouts"));
    in_cargo_home || dir.join(".cargo-checksum.json").exists()
}

/// nvcc's default is right unless the user or the target asks for another.
fn host_compiler() -> Option<String> {
    let is_cross = env::unwatched("TARGET") != env::unwatched("HOST");
    let is_msvc = env::unwatched("CARGO_CFG_TARGET_ENV").as_deref() == Some("msvc");
    if !is_cross && !is_msvc && env::var("CXX").is_none() {
        return None;
    }
    let tool = cc::Build::new().cpp(true).cargo_warnings(false).try_get_compiler().ok()?;
    Some(tool.path().to_string_lossy().into_owned())
}

/// Prints each directive once, however many targets ask for it.
pub fn instruct(directive: &str, value: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("cargo::{directive}={}", text::one_line(value));
    if lock(&SAID).insert(line.clone()) {
        drop(writeln!(std::io::stdout(), "{line}"));
    }
}

/// A `warning` or an `error`. Cargo takes one line at a time.
pub fn tell(level: &str, message: &str) {
    let mut out = std::io::stdout().lock();
    message.lines().for_each(|line| drop(writeln!(out, "cargo::{level}={}", text::one_line(line))));
}

pub fn watch(path: &Path) {
    instruct("rerun-if-changed", &files::normalize(path).to_string_lossy());
}

/// Watches a folder for new files, unless build output in it would rerun the script for ever.
pub fn watch_folder(dir: &Path, out_dir: &Path) {
    if dir.is_dir() && !out_dir.starts_with(dir) && !dir.starts_with(out_dir) && !dir.join("Cargo.toml").exists() {
        watch(dir);
    }
}

/// Watches a file that may not exist yet.
///
/// Cargo reruns for ever on a missing path, but it follows links in a watched folder and passes over a broken one.
pub fn watch_possible(path: &Path, out_dir: &Path) {
    if path.exists() {
        return watch(path);
    }
    let links = out_dir.join(".nvocc-watch");
    let link = links.join(crate::engine::tools::cache::Key::of(path.as_os_str().as_encoded_bytes()).hex());
    if cfg!(unix)
        && files::create_dir(&links).is_ok()
        && (link.symlink_metadata().is_ok() || files::link(path, &link).is_ok())
        && backdate(&link)
        && backdate(&links)
    {
        watch(&links);
    }
}

/// Cargo counts anything newer than the script's start as a change.
#[cfg(unix)]
fn backdate(path: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()) else { return false };
    let long_ago = [libc::timeval { tv_sec: 1, tv_usec: 0 }; 2];
    // SAFETY: both pointers are to live values of the types that lutimes takes.
    unsafe { libc::lutimes(path.as_ptr(), long_ago.as_ptr()) == 0 }
}

#[cfg(not(unix))]
fn backdate(_: &Path) -> bool {
    false
}

pub fn watch_environment() {
    env::watched().iter().for_each(|name| instruct("rerun-if-env-changed", name));
}
