//! Traces the files that a build copied, as into `OUT_DIR`, back to those that the user edits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::{Inventory, Seen, files, manifest};

use crate::project::script_run::ScriptRun;

/// Each folder that holds copies, with the folder that they came from.
pub type CopiedFolders = BTreeSet<(PathBuf, PathBuf)>;

pub struct Originals<'a> {
    package_dir: &'a Path,
    /// The files of the workspace, once a copy needs them.
    listing: Option<Vec<PathBuf>>,
    seen: Seen,
}

fn shared_end(one: &Path, other: &Path) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count()
}

fn shared_start(one: &Path, other: &Path) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

impl<'a> Originals<'a> {
    pub fn new(package_dir: &'a Path) -> Self {
        Self { package_dir, listing: None, seen: Seen::default() }
    }

    /// `None` where no file has the copy's content, or two are equally likely.
    /// Only a source may have another name, since a header is found by its own.
    pub fn find(
        &mut self,
        copy: &Path,
        digest: Key,
        is_source: bool,
        near: &Path,
        out_dir: Option<&Path>,
    ) -> Option<PathBuf> {
        let package_dir = self.package_dir;
        let listing = self.listing.get_or_insert_with(|| Inventory::of(&manifest::workspace_root(package_dir)).files);
        let may_be_it =
            |path: &&PathBuf| path.file_name() == copy.file_name() || is_source && files::has_extension(path, "cu");
        let mut twins: Vec<&PathBuf> = listing.iter().filter(may_be_it).collect();
        twins.retain(|path| out_dir.is_none_or(|dir| !path.starts_with(dir)) && self.seen.digest(path) == Some(digest));
        if twins.len() < 2 {
            return twins.pop().cloned();
        }
        let watched = out_dir.and_then(ScriptRun::of).map(|run| run.watched_paths(package_dir)).unwrap_or_default();
        let likeness = |path: &&PathBuf| {
            let is_watched = watched.iter().any(|watched| path.starts_with(watched));
            (shared_end(copy, path), is_watched, shared_start(near, path), path.starts_with(package_dir))
        };
        twins.sort_by_key(likeness);
        let best = twins.pop()?;
        (twins.last().map(likeness) != Some(likeness(&best))).then(|| best.clone())
    }
}

pub fn copied_folders(originals: &BTreeMap<PathBuf, PathBuf>, out_dir: Option<&Path>) -> CopiedFolders {
    let mut folders = BTreeSet::new();
    for (copy, original) in originals {
        let mut pairs = copy.ancestors().zip(original.ancestors()).skip(1);
        let Some(mut top) = pairs.next() else { continue };
        // A tree is copied with the names of its folders.
        while top.0.file_name() == top.1.file_name() && Some(top.0) != out_dir {
            let Some(above) = pairs.next() else { break };
            if above.0.file_name() != above.1.file_name() || Some(above.0) == out_dir {
                break;
            }
            top = above;
        }
        folders.insert((top.0.to_owned(), top.1.to_owned()));
    }
    folders
}

/// Where a path in a copied folder may have come from.
pub fn originals_of(path: &Path, folders: &CopiedFolders) -> Vec<PathBuf> {
    folders.iter().filter_map(|(from, to)| Some(files::normalize(&to.join(path.strip_prefix(from).ok()?)))).collect()
}
