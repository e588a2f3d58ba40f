//! Where a build's outputs lie.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Foreign, Key};
use nvocc_engine::{files, inventory};

use crate::intercept::call::archive_members;

/// The files in which a build may have left outputs.
#[derive(Default)]
pub struct Outputs {
    pub files: Vec<PathBuf>,
    /// The digests of the members of those that are archives.
    members: OnceCell<HashSet<Key>>,
}

/// Whether CMake or Meson builds in it.
pub fn is_build_tree(dir: &Path) -> bool {
    dir.join("CMakeCache.txt").exists() || dir.join("meson-private").exists()
}

pub fn build_tree_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| is_build_tree(dir))
}

pub fn folder_of(output: &Path) -> PathBuf {
    build_tree_of(output).or(output.parent()).unwrap_or(output).to_owned()
}

impl Outputs {
    /// A hidden folder or a cache is entered if it is a build tree, or leads to one of the build's own `folders`.
    pub fn under(roots: &[PathBuf], folders: &[PathBuf]) -> Self {
        let mut enter = |dir: &Path| match inventory::foreign(dir) {
            // The helper's own folder in `OUT_DIR`.
            _ if files::has_extension(dir, "nvocc") => false,
            None | Some(Foreign::Fetched) => true,
            Some(Foreign::CompilerTests) => false,
            Some(_) => is_build_tree(dir) || folders.iter().any(|own| own.starts_with(dir)),
        };
        let mut files: Vec<PathBuf> = roots.iter().flat_map(|root| files::walk(root, &mut enter).files).collect();
        files.sort();
        files.dedup();
        Self::among(files)
    }

    pub fn among(files: Vec<PathBuf>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Whether a file or an archive's member has this content.
    pub fn hold(&self, (size, digest): (u64, Key)) -> bool {
        let is_it = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| found.len() == size) && files::digest(path) == Some(digest)
        };
        let members = || {
            let archives = self.files.iter().filter(|path| files::has_any_extension(path, &["a", "lib"]));
            archives.flat_map(|path| archive_members(path)).map(|(_, digest)| digest).collect()
        };
        self.files.iter().any(is_it) || self.members.get_or_init(members).contains(&digest)
    }
}
