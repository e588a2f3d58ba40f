//! What the helper leaves in `OUT_DIR`, so that the command can check what the build script asked for.

use std::path::{Path, PathBuf};

use nvocc_core::Key;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::fingerprint::Fingerprint;
use crate::plan::Additions;

pub const TASK_SUFFIX: &str = ".nvocc-task.json";
pub const REPORT_SUFFIX: &str = ".nvocc-report.json";
/// Set by the command around a build whose verdict it gives itself.
pub const DEFER_VARIABLE: &str = "NVOCC_DEFER_VERDICT";

/// One call of `compile`, `check` or `check_artifact`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// One of another version is passed over.
    pub version: Key,
    pub package_dir: PathBuf,
    /// Every file that the script was compiled from.
    pub script: Fingerprint,
    /// The variables whose names stand in those files.
    pub variables: Fingerprint,
    pub features: Vec<String>,
    /// `None` for `check` and `check_artifact`.
    pub target: Option<String>,
    pub artifact: Option<PathBuf>,
    pub additions: Additions,
}

pub fn version() -> Key {
    Key::new("task")
}

pub fn files_in(out_dir: &Path, suffix: &str) -> Vec<PathBuf> {
    let mut found = files::children(out_dir);
    found.retain(|path| path.to_string_lossy().ends_with(suffix));
    found
}

pub fn tasks_in(out_dir: &Path) -> Vec<Task> {
    let read =
        |path: PathBuf| serde_json::from_slice::<Task>(&files::read(&path, files::MAX_SETTINGS_BYTES).ok()?).ok();
    files_in(out_dir, TASK_SUFFIX).into_iter().filter_map(read).filter(|task| task.version == version()).collect()
}

/// The files in one of rustc's lists of what it read. It ran in one of `dirs`.
pub fn read_by_rustc(list: &Path, dirs: &[&Path]) -> Vec<PathBuf> {
    let list = files::text_or_empty(list);
    // The first rule has them all. A space in a name is escaped.
    let prerequisites = list.lines().find_map(|line| line.split_once(": ")).unwrap_or_default().1.replace("\\ ", "\0");
    let names = prerequisites.split(' ').map(|name| name.replace('\0', " "));
    let find = |name: String| dirs.iter().map(|dir| files::normalize(&dir.join(&name))).find(|path| path.is_file());
    names.filter_map(find).collect()
}

/// The sources of a compiled build script, from the list that rustc left beside it.
pub fn sources_of(program: &Path, dirs: &[&Path]) -> Vec<PathBuf> {
    let lists = files_in(&program.with_file_name(""), ".d");
    lists.iter().flat_map(|list| read_by_rustc(list, dirs)).collect()
}

/// The strings in a script's sources that look like the name of a variable.
pub fn variables_in(sources: &[PathBuf]) -> Vec<String> {
    let is_name =
        |text: &&str| !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let texts: Vec<String> = sources.iter().map(|path| files::text_or_empty(path)).collect();
    texts.iter().flat_map(|text| text.split(['"', '='])).filter(is_name).map(str::to_owned).collect()
}

/// A file's name in reports. `OUT_DIR` differs with the profile and the machine, so it is not spelled out.
pub fn name_in_report(path: &Path, package_dir: &Path, out_dirs: &[PathBuf]) -> String {
    match out_dirs.iter().find_map(|dir| path.strip_prefix(dir).ok()) {
        Some(rest) => format!("$OUT_DIR/{}", files::portable(rest)),
        None => files::relative(path, package_dir),
    }
}

/// Whether the package comes from a registry, git or a vendor folder, so that its user cannot change it.
pub fn is_dependency(dir: &Path) -> bool {
    let home = crate::env::path("CARGO_HOME").or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let mut caches = home.iter().flat_map(|home| ["registry/src", "git/checkouts"].map(|name| home.join(name)));
    caches.any(|cache| files::real(dir).starts_with(files::real(&cache))) || dir.join(".cargo-checksum.json").exists()
}
