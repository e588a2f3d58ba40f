//! What cargo keeps of a build script's last run. No command gives it, so we read cargo's own files.

use std::path::{Path, PathBuf};

use nvocc_engine::files;

/// Beside `OUT_DIR`: before cargo 1.100, and since.
const PRINTED: [&str; 2] = ["output", "run/stdout"];

pub struct ScriptRun {
    /// The file with the script's lines for cargo.
    pub path: PathBuf,
    printed: String,
}

impl ScriptRun {
    /// `None` if it has not run, or in a layout that we do not know.
    pub fn of(out_dir: &Path) -> Option<Self> {
        let read = |name: &&str| {
            let path = out_dir.with_file_name(name);
            Some(Self { printed: files::read_text(&path, files::MAX_DATA_BYTES).ok()?, path })
        };
        PRINTED.iter().find_map(read)
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let instructions = self.printed.lines().filter_map(|line| line.trim().strip_prefix("cargo:"));
        instructions.filter_map(move |line| line.trim_start_matches(':').strip_prefix(key)?.strip_prefix('='))
    }

    /// Each as the script spelled it.
    pub fn watched_names(&self) -> impl Iterator<Item = &Path> {
        self.values("rerun-if-changed").map(Path::new)
    }

    pub fn watched_paths(&self, package_dir: &Path) -> Vec<PathBuf> {
        self.watched_names().map(|name| files::normalize(&package_dir.join(name))).collect()
    }

    pub fn watched_variables(&self) -> Vec<String> {
        self.values("rerun-if-env-changed").map(str::to_owned).collect()
    }
}

/// Every `OUT_DIR` that a package of this name may have for any target, in this profile or else in any.
pub fn out_dirs(build_dir: &Path, profile: Option<&str>, name: &str) -> Vec<PathBuf> {
    let mut profiles = files::children(build_dir);
    let targets: Vec<PathBuf> = profiles.extract_if(.., |dir| !dir.join("build").exists()).collect();
    profiles.extend(targets.iter().flat_map(|dir| files::children(dir)));
    let folder = profile.map(|name| match name {
        "dev" | "test" => "debug",
        "bench" => "release",
        other => other,
    });
    profiles.retain(|dir| folder.is_none_or(|folder| dir.ends_with(folder)));
    let is_own = |dir: &PathBuf| files::name(dir).starts_with(name);
    let own = profiles.iter().flat_map(|profile| files::children(&profile.join("build"))).filter(is_own);
    // NAME-HASH before cargo 1.100, and NAME/HASH since.
    let runs = own.flat_map(|dir| if dir.ends_with(name) { files::children(&dir) } else { vec![dir] });
    runs.map(|dir| dir.join("out")).collect()
}
