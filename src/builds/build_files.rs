//! Finds the build files: those that decide how a build calls nvcc, but that nvcc does not read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_engine::fingerprint::State;
use nvocc_engine::{Fingerprint, Inventory, Project, files, is_rust};

use super::outputs::build_tree_of;
use crate::project::Member;
use crate::project::script_run::ScriptRun;

/// No tool generates these.
const WRITTEN_BY_HAND: [&str; 7] = [
    "CMakeLists.txt",
    "CMakePresets.json",
    "meson.build",
    "meson_options.txt",
    "meson.options",
    "setup.py",
    "pyproject.toml",
];
const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
/// `.in` is a template of a generated file.
const EXTENSIONS: [&str; 4] = ["mk", "cmake", "ninja", "in"];
/// In a build tree: how it was configured.
const CONFIGURATIONS: [&str; 2] = ["CMakeCache.txt", "meson-private/cmd_line.txt"];

/// The build files of make, CMake, Meson, Ninja and setuptools.
pub fn in_inventory(inventory: &Inventory, project: &Project) -> Vec<PathBuf> {
    let is_build_file = |path: &&PathBuf| {
        let may_be_generated =
            MAKEFILES.iter().any(|name| path.ends_with(name)) || files::has_any_extension(path, &EXTENSIONS);
        WRITTEN_BY_HAND.iter().any(|name| path.ends_with(name)) || may_be_generated && build_tree_of(path).is_none()
    };
    inventory.files.iter().filter(is_build_file).filter(|path| project.excludes(path).is_none()).cloned().collect()
}

pub fn configurations(folder: &Path) -> impl Iterator<Item = PathBuf> {
    CONFIGURATIONS.iter().map(|name| folder.join(name)).filter(|path| path.exists())
}

/// The config, the baseline and recorded launches.
fn is_ours(path: &Path) -> bool {
    files::name(path).starts_with("nvocc")
}

/// A build script's build files, and the variables that it has cargo watch. `read` are the files that nvcc read.
pub fn of_script(member: &Member, run: Option<&ScriptRun>, read: &HashSet<PathBuf>) -> Fingerprint {
    let mut paths = member.script_sources();
    paths.extend([member.dir.join("Cargo.toml"), member.workspace_root.join(".cargo/config.toml")]);
    for path in run.iter().flat_map(|run| run.watched_paths(&member.dir)) {
        if path.is_dir() && path.starts_with(&member.workspace_root) && !path.starts_with(&member.target_dir) {
            // A watched folder is often all of `src`.
            paths.extend(Inventory::of(&path).files.into_iter().filter(|path| !is_rust(path)));
        } else if !path.is_dir() && !path.starts_with(&member.target_dir) {
            paths.insert(path);
        }
    }
    // A change to a source is found through its call.
    paths.retain(|path| !read.contains(path) && !files::has_extension(path, "cu") && !is_ours(path));
    let variables = run.into_iter().flat_map(ScriptRun::watched_variables).filter(|name| !name.ends_with("PATH"));
    Fingerprint::of_contents(paths).with_variables(variables)
}

/// What else makes cargo run the script: any change in the package if it watches nothing, and any build at all if it
/// watches a missing path.
pub fn triggers(dir: &Path, run: Option<&ScriptRun>, read: &HashSet<PathBuf>) -> Fingerprint {
    let Some(run) = run else { return Fingerprint::of([dir], |_| State::Unsettled) };
    let mut watched = run.watched_paths(dir);
    if watched.is_empty() && run.watched_variables().is_empty() {
        return Fingerprint::of_stamps(Inventory::of(dir).files.iter().filter(|path| !read.contains(*path)));
    }
    watched.retain(|path| !path.exists());
    Fingerprint::of(watched, |_| State::Unsettled)
}

/// The paths that differ between the two, each with the state that it had `then`.
pub fn differences(then: &Fingerprint, now: &Fingerprint) -> Vec<(String, State)> {
    let changed = then.paths.iter().filter(|own| !now.paths.contains(own)).cloned();
    let added = now.files().filter(|name| !then.names().any(|known| known == *name));
    changed.chain(added.map(|name| (name.to_owned(), State::Absent))).collect()
}
