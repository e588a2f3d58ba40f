//! Traces the files that a build script copied into `OUT_DIR` back to those that the user edits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_engine::measure::Seen;
use nvocc_engine::plan::list_folder;
use nvocc_engine::{files, manifest};

use super::record::{Call, Original, Source};
use crate::project::records::watched_paths;

/// For each package, the files of its workspace by name.
#[derive(Default)]
pub struct Originals {
    listings: HashMap<PathBuf, HashMap<OsString, Vec<PathBuf>>>,
    seen: Seen,
}

fn list(package_dir: &Path) -> HashMap<OsString, Vec<PathBuf>> {
    let mut by_name: HashMap<OsString, Vec<PathBuf>> = HashMap::new();
    for path in list_folder(&manifest::workspace_root(package_dir)).into_iter().flat_map(|listing| listing.files) {
        by_name.entry(path.file_name().unwrap_or_default().to_owned()).or_default().push(path);
    }
    by_name
}

fn shared_end(one: &Path, other: &Path) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count()
}

fn shared_start(one: &Path, other: &Path) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

impl Originals {
    /// The file that `copy` was made from; `None` where there is none, or nothing tells which of several it is.
    /// Only a source may have another name, since a header is found by its own.
    fn original(&mut self, copy: &Path, is_source: bool, digest: Key, call: &Call, near: &Path) -> Option<PathBuf> {
        let (out_dir, package_dir) = (call.out_dir.as_ref()?, call.package_dir.as_ref()?);
        let listing = self.listings.entry(package_dir.clone()).or_insert_with(|| list(package_dir));
        let mut twins = listing.get(copy.file_name()?).cloned().unwrap_or_default();
        if is_source && copy.starts_with(out_dir) {
            let renamed = listing.iter().filter(|(name, _)| Some(name.as_os_str()) != copy.file_name());
            twins.extend(renamed.flat_map(|(_, paths)| paths).filter(|path| files::has_extension(path, "cu")).cloned());
        }
        twins.retain(|other| !other.starts_with(out_dir) && self.seen.hash(other.clone()) == Some(digest));
        if twins.len() < 2 {
            return twins.pop();
        }
        let watched = watched_paths(out_dir);
        let likeness = |other: &PathBuf| {
            let is_watched = watched.iter().any(|path| other.starts_with(files::normalize(&package_dir.join(path))));
            (shared_end(copy, other), is_watched, shared_start(near, other), other.starts_with(package_dir))
        };
        twins.sort_by_key(likeness);
        let best = twins.pop()?;
        (twins.last().map(likeness) != Some(likeness(&best))).then_some(best)
    }

    /// Moves the copies among the source's reads into its `copies`.
    pub fn find(&mut self, source: &mut Source, call: &Call) {
        let (Some(out_dir), Some(package_dir)) = (&call.out_dir, &call.package_dir) else { return };
        let is_source = |name: &String| files::normalize(&call.cwd.join(name)) == source.path;
        let own = source.reads.files.iter().find(|(name, _)| is_source(name)).and_then(|(_, digest)| *digest);
        let near = own.and_then(|digest| self.original(&source.path, true, digest, call, package_dir));
        let mut generated = Vec::new();
        source.reads.files.retain(|(name, digest)| {
            let path = files::normalize(&call.cwd.join(name));
            let Some(digest) = digest.filter(|_| path.starts_with(out_dir)) else { return true };
            match self.original(&path, path == source.path, digest, call, near.as_ref().unwrap_or(package_dir)) {
                Some(original) => {
                    source.copies.insert(path, Original { path: original, digest });
                    false
                }
                None => {
                    generated.push(path);
                    true
                }
            }
        });
        // A compile of the originals would miss what the script did to a file after it copied it.
        let folders = copied_folders(&source.copies, out_dir);
        source.is_unrepeatable |=
            generated.iter().any(|path| originals_of(path, &folders).iter().any(|own| own.exists()));
    }
}

/// Each folder in `OUT_DIR` that holds copies, with the folder that they came from.
pub fn copied_folders(copies: &BTreeMap<PathBuf, Original>, out_dir: &Path) -> BTreeSet<(PathBuf, PathBuf)> {
    let mut folders = BTreeSet::new();
    for (copy, original) in copies {
        let mut pairs = copy.ancestors().zip(original.path.ancestors()).skip(1);
        let Some(mut top) = pairs.next() else { continue };
        if top.0.file_name() == top.1.file_name() {
            let alike = pairs.take_while(|(from, to)| from.file_name() == to.file_name() && *from != out_dir);
            top = alike.take_while(|(from, _)| from.starts_with(out_dir)).last().unwrap_or(top);
        }
        folders.insert((top.0.to_owned(), top.1.to_owned()));
    }
    folders
}

/// Where a path in a copied folder may have come from.
pub fn originals_of(path: &Path, folders: &BTreeSet<(PathBuf, PathBuf)>) -> Vec<PathBuf> {
    folders.iter().filter_map(|(from, to)| Some(files::normalize(&to.join(path.strip_prefix(from).ok()?)))).collect()
}
