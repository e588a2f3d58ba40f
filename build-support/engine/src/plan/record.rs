//! What the helper leaves in `OUT_DIR`, so that the command can check what the build script asked for.

use std::path::Path;

use nvocc_core::key::Key;
use serde::{Deserialize, Serialize};

use super::Additions;
use crate::files;

pub const PLAN_SUFFIX: &str = ".nvocc-plan.json";
pub const REPORT_SUFFIX: &str = ".nvocc-report.json";
/// Raised only when an older reader would misread a record.
pub const FORMAT: u32 = 1;
/// Set by the command around a build whose verdict it gives itself.
pub const DEFER_VARIABLE: &str = "NVOCC_DEFER_VERDICT";

/// One call of `compile`, `check` or `check_artifact`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format: u32,
    pub helper_version: String,
    pub package_dir: String,
    /// Tells a record from an older build script.
    pub build_script: String,
    /// Every file that the script was compiled from, with the digest of its content.
    pub script_files: Vec<(String, String)>,
    pub features: Vec<String>,
    /// `None` for `check` and `check_artifact`.
    pub target: Option<String>,
    pub artifact: Option<String>,
    pub additions: Additions,
}

/// A digest of the package's `build.rs`, if it has one by that name.
pub fn build_script_digest(package_dir: &Path) -> String {
    digest(&package_dir.join("build.rs"))
}

/// Empty for a file that cannot be read.
pub fn digest(path: &Path) -> String {
    std::fs::read(path).map(|content| Key::of(&content).hex()).unwrap_or_default()
}

/// The sources of the running build script, relative to its package, from the list that rustc left beside it.
pub fn script_files(package_dir: &Path, workspace_root: &Path) -> Vec<(String, String)> {
    let beside = std::env::current_exe().ok().and_then(|script| Some(files::children(script.parent()?)));
    let lists = beside.into_iter().flatten().filter(|path| files::has_extension(path, "d"));
    let list: String = lists.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    let mut found = Vec::new();
    // Each file has a line of its own, as a target with no prerequisites.
    for name in list.lines().filter_map(|line| line.strip_suffix(':')).map(|name| name.replace("\\ ", " ")) {
        let path = [workspace_root, package_dir].map(|dir| dir.join(&name)).into_iter().find(|path| path.is_file());
        found.extend(path.map(|path| (files::relative(&path, package_dir), digest(&path))));
    }
    found
}

/// Removes the records of an earlier run of the script, before this run writes its first.
pub fn forget_earlier_runs(out_dir: &Path) {
    static DONE: std::sync::Once = std::sync::Once::new();
    let is_record = |path: &std::path::PathBuf| {
        [PLAN_SUFFIX, REPORT_SUFFIX].iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
    };
    DONE.call_once(|| {
        files::children(out_dir).into_iter().filter(is_record).for_each(|path| drop(std::fs::remove_file(path)))
    });
}

/// An artifact's name in reports. `OUT_DIR` differs with the profile and the machine, so it is not spelled out.
pub fn artifact_unit(path: &Path, package_dir: &Path, out_dir: &Path) -> String {
    path.strip_prefix(out_dir)
        .map_or_else(|_| files::relative(path, package_dir), |rest| format!("$OUT_DIR/{}", files::portable(rest)))
}
