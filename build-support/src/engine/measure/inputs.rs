//! Preprocesses a unit, and remembers all that it read and looked for, so that an unchanged unit starts no program.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job::Job;
use super::replay::Bench;
use crate::engine::error::Result;
use crate::engine::files;
use crate::engine::parse::commands::Step;
use crate::engine::parse::includes::{self, Includes};
use crate::engine::stored::stored;
use crate::engine::tools::Memo;
use crate::engine::tools::cache::Key;

/// File times come from a clock that can lag this far behind ours.
const CLOCK_LAG: Duration = Duration::from_millis(12);

/// What this run has learned about files, shared by all its jobs.
#[derive(Default)]
pub struct Seen {
    hashes: Memo<PathBuf, Option<Key>>,
    exists: Memo<PathBuf, bool>,
    /// By path and stamp.
    scans: Memo<(PathBuf, String), Option<Scan>>,
}

type Scan = Arc<(Key, Includes)>;

/// `result` holds while every file has its hash and every probed path is as it was.
struct Manifest<T> {
    files: Vec<(String, Key)>,
    probes: BTreeMap<String, bool>,
    result: T,
}

stored!(Manifest<T> { files, probes, result });

/// A finished run of the preprocessor.
pub struct Preprocessing {
    pub text: Vec<u8>,
    pub printed: String,
    /// Nanoseconds since 1970. A file that changed later may have been read in either state.
    started: i128,
}

impl Seen {
    fn hash(&self, path: PathBuf) -> Option<Key> {
        self.hashes.get(path.clone(), || files::read(&path, files::MAX_DATA_BYTES).ok().map(|bytes| Key::of(&bytes)))
    }

    fn exists(&self, path: PathBuf) -> bool {
        self.exists.get(path.clone(), || path.exists())
    }
}

fn unchanged_since(path: &Path, moment: i128) -> bool {
    const SECOND: i128 = 1_000_000_000;
    let Ok(changed) = std::fs::metadata(path).map(|found| files::changed_at(&found)) else { return false };
    // Some file systems round times down to two seconds.
    changed + if changed % SECOND == 0 { 2 * SECOND } else { 0 } < moment
}

impl Job<'_> {
    pub fn manifest_key(&self, step: &Step, purpose: Key) -> Key {
        let source = self.session.seen.hash(self.plan().root.join(&self.unit.source));
        self.keyed(self.recipe.host_tools.and(purpose), step).and(source.unwrap_or(purpose))
    }

    /// The result that was remembered under `key`, and the files that it came from.
    pub fn recall<T: DeserializeOwned>(&self, key: Key) -> Option<(T, Vec<String>)> {
        let (seen, root) = (&self.session.seen, &self.plan().root);
        let manifest: Manifest<T> = self.session.cache.get(key)?;
        let holds = manifest.files.iter().all(|(path, hash)| seen.hash(root.join(path)) == Some(*hash))
            && manifest.probes.iter().all(|(path, existed)| seen.exists(root.join(path)) == *existed);
        holds.then(|| (manifest.result, manifest.files.into_iter().map(|(path, _)| path).collect()))
    }

    pub fn preprocess(&self, bench: &Bench<'_>, step: &Step) -> Result<Preprocessing> {
        // So that a file written just before this run counts as older than it.
        std::thread::sleep((CLOCK_LAG + CLOCK_LAG / 4).saturating_sub(self.session.started.elapsed()));
        let started = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(CLOCK_LAG).as_nanos() as i128;
        let printed = bench.run(step)?.success()?;
        Ok(Preprocessing { text: bench.read(step.output().unwrap_or_default())?, printed, started })
    }

    /// Keeps `result`, unless something that it depends on cannot be watched or changed meanwhile.
    pub fn remember<T: Serialize>(&self, key: Key, step: &Step, run: &Preprocessing, read: &[String], result: T) {
        if let Some(manifest) = self.session.cache.dir().and_then(|_| self.watch(step, run.started, read, result)) {
            self.session.cache.put(key, &manifest);
        }
    }

    fn watch<T>(&self, step: &Step, started: i128, read: &[String], result: T) -> Option<Manifest<T>> {
        let (seen, root) = (&self.session.seen, &self.plan().root);
        let arguments = self.arguments(step);
        let search = includes::from_arguments(&arguments)?;
        let dirs: Vec<&Path> = search
            .dirs
            .iter()
            .copied()
            .chain(self.recipe.built_in_dirs.as_ref()?.iter().map(String::as_str))
            .map(Path::new)
            .collect();
        // GCC reports a system header by its real path, whatever the folder was called.
        let real_dirs: Vec<PathBuf> = dirs.iter().filter_map(|dir| root.join(dir).canonicalize().ok()).collect();
        let spelled_dirs = || dirs.iter().copied().chain(real_dirs.iter().map(PathBuf::as_path));
        let mut names: BTreeSet<String> = search.forced.iter().map(|name| (*name).to_owned()).collect();
        let mut candidates: BTreeSet<PathBuf> = search.forced.iter().map(PathBuf::from).collect();
        let (mut hashes, mut computing_dirs) = (Vec::new(), BTreeSet::new());
        for file in read {
            let path = root.join(file);
            let scan = || {
                files::read(&path, files::MAX_DATA_BYTES)
                    .ok()
                    .map(|bytes| Arc::new((Key::of(&bytes), includes::scan(&bytes))))
            };
            let scan = unchanged_since(&path, started)
                .then(|| seen.scans.get((path.clone(), files::stamp(&path)), scan))??;
            let (hash, found) = &*scan;
            let is_system =
                spelled_dirs().any(|dir| dir.is_absolute() && !dir.starts_with(root) && path.starts_with(dir));
            if found.reads_clock || found.unwatchable && !is_system || !unchanged_since(&path, started) {
                return None;
            }
            let beside = Path::new(file).parent().unwrap_or(Path::new(""));
            candidates.extend(found.quoted.iter().map(|name| beside.join(name)));
            names.extend(found.quoted.iter().chain(&found.angled).cloned());
            computing_dirs.extend(found.computed.then_some(beside));
            hashes.push((file.clone(), *hash));
        }
        if !computing_dirs.is_empty() {
            // `#include MACRO` could have named any file that was read, from any folder.
            let spellings = read.iter().flat_map(|file| {
                spelled_dirs()
                    .chain(computing_dirs.iter().copied())
                    .filter_map(move |dir| Path::new(file).strip_prefix(dir).ok())
            });
            names.extend(spellings.filter(|name| name.is_relative()).map(files::portable));
        }
        candidates.extend(dirs.iter().chain(&computing_dirs).flat_map(|dir| names.iter().map(|name| dir.join(name))));

        let was_read: BTreeSet<&Path> = read.iter().map(Path::new).collect();
        let mut probes = BTreeMap::new();
        for candidate in candidates.iter().filter(|path| !was_read.contains(path.as_path())) {
            let exists = seen.exists(root.join(candidate));
            if exists && !unchanged_since(&root.join(candidate), started) {
                return None;
            }
            // One missing folder stands for all that would be inside it.
            let missing = candidate.ancestors().take_while(|path| !seen.exists(root.join(path))).last();
            probes.insert(files::portable(missing.unwrap_or(candidate)), exists);
        }
        Some(Manifest { files: hashes, probes, result })
    }
}

/// Of the names in line markers, those of files. One that has vanished stays, so that nothing is remembered.
pub fn real_files(named: &[String]) -> Vec<String> {
    named.iter().filter(|name| !name.starts_with('<') && !name.ends_with('/') && !name.is_empty()).cloned().collect()
}
