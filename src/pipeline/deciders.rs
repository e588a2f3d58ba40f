//! Finds what decides a build's calls of nvcc, and that the calls do not read themselves.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_engine::plan::list_folder;
use nvocc_engine::{env, files};

use super::built::Built;
use crate::Result;
use crate::intercept::last_build::{self, Variable};
use crate::project::{Project, records};

const BUILD_FILES: [&str; 7] =
    ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "CMakePresets.json", "meson.build", "meson_options.txt"];
/// `.in` is a template of a generated file.
const BUILD_EXTENSIONS: [&str; 4] = ["mk", "cmake", "ninja", "in"];

/// The build files under `dir`, and the scripts that the command's `words` name.
pub fn of_command(dir: &Path, words: &[String]) -> Result<Vec<PathBuf>> {
    let listed = list_folder(dir)?.files;
    let marks_a_build_tree = |path: &&PathBuf| path.ends_with("CMakeCache.txt") || path.ends_with("coredata.dat");
    let trees: Vec<&Path> = listed.iter().filter(marks_a_build_tree).filter_map(|mark| build_tree(mark)).collect();
    let is_written_by_hand = |path: &Path| {
        let is_cmake_source = path.ends_with("CMakeLists.txt") || path.ends_with("CMakePresets.json");
        is_cmake_source || !trees.iter().any(|tree| path.starts_with(tree))
    };
    let is_build_file = |path: &Path| {
        BUILD_FILES.iter().any(|name| path.ends_with(name))
            || BUILD_EXTENSIONS.iter().any(|extension| files::has_extension(path, extension))
    };
    let mut found: Vec<PathBuf> =
        listed.iter().filter(|path| is_build_file(path) && is_written_by_hand(path)).cloned().collect();
    found.extend(named_scripts(dir, words));
    Ok(found)
}

pub fn named_scripts(dir: &Path, words: &[String]) -> Vec<PathBuf> {
    let named = words.iter().filter(|word| [".sh", ".mk", ".py"].iter().any(|end| word.ends_with(end)));
    named.map(|name| dir.join(name)).filter(|path| path.is_file()).collect()
}

/// Meson keeps its mark one folder down.
fn build_tree(mark: &Path) -> Option<&Path> {
    mark.ancestors().nth(if mark.ends_with("CMakeCache.txt") { 1 } else { 2 })
}

/// What the package's build script rests on.
pub fn of_script(project: &Project, built: &Built) -> Vec<PathBuf> {
    let read = files_read(built);
    let mut found: Vec<PathBuf> = built.out_dirs.iter().flat_map(|out_dir| project.script_inputs(out_dir)).collect();
    // Sources have their own account.
    found.retain(|path| !read.contains(path) && !files::has_extension(path, "cu"));
    found
}

/// Any header under `dir` may have gone into a file that no recorded call made.
pub fn of_unrecorded(dir: &Path, built: &Built) -> Result<Vec<PathBuf>> {
    if built.unrecorded.is_empty() {
        return Ok(Vec::new());
    }
    let (mut found, read) = (list_folder(dir)?.files, files_read(built));
    found.retain(|path| files::is_header(path) && !read.contains(path));
    Ok(found)
}

fn files_read(built: &Built) -> HashSet<PathBuf> {
    let mut read = HashSet::new();
    for record in built.stored.iter().map(|stored| &stored.record) {
        read.extend(record.sources.iter().flat_map(|source| source.files_read(&record.call.cwd)));
    }
    read
}

/// The variables that the script has cargo watch, as they are for us.
pub fn variables(built: &Built) -> Vec<Variable> {
    let names = built.out_dirs.iter().flat_map(|out_dir| records::watched_variables(out_dir));
    let bears_on_flags = |name: &String| !name.ends_with("PATH");
    names.filter(bears_on_flags).map(|name| (name.clone(), env::unwatched(&name).map(last_build::digest_of))).collect()
}
