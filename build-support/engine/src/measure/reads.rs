//! All that a run of the preprocessor read and looked for.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use nvocc_core::{Key, extend_unique, text};
use serde::{Deserialize, Serialize};

use super::recipe::HEADER_DIRS;
use crate::fingerprint::{Fingerprint, Seen, State};
use crate::parse::includes::{self, Includes};
use crate::tools::Memo;
use crate::{files, sites};

/// Paths are as the preprocessor spelled them, from the folder that it ran in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reads {
    /// The files that it read, and then the other places where it may have looked for a header.
    pub inputs: Fingerprint,
    /// A macro in the flags, or a file outside the toolkit, may hold a launch.
    pub may_launch: bool,
    /// A file outside the toolkit may fit a kernel or its launch to the GPU.
    pub may_adapt: bool,
    /// The result can differ though none of this changes, as with `__TIME__` or a search that cannot be followed.
    pub is_partial: bool,
}

/// One run of the preprocessor.
pub struct Search<'a> {
    pub dir: &'a Path,
    pub arguments: &'a [String],
    /// Where the host compiler looks unasked, if that is known.
    pub built_in_dirs: Option<&'a [String]>,
    pub toolkit: &'a Path,
    /// Nanoseconds since 1970. A file that changed later may have been read in either state.
    pub started: i128,
}

/// What each file may include, by its path and stamp.
#[derive(Default)]
pub struct Scans(Memo<(PathBuf, String), Option<Arc<Scan>>>);

struct Scan {
    hash: Key,
    includes: Includes,
    may_launch: bool,
    may_adapt: bool,
    /// It may read differently for the host and for the device.
    tests_arch: bool,
}

impl Scans {
    fn of(&self, path: &Path) -> Option<Arc<Scan>> {
        self.0.get((path.to_owned(), files::stamp(path)), || {
            let bytes = files::read(path, files::MAX_DATA_BYTES).ok()?;
            let (hash, includes) = (Key::of(&bytes), includes::scan(&bytes));
            let may_launch = sites::may_launch(&bytes);
            let tests_arch = text::contains(&bytes, "__CUDA_ARCH__");
            Some(Arc::new(Scan { hash, includes, may_launch, may_adapt: sites::may_adapt(&bytes), tests_arch }))
        })
    }
}

fn unchanged_since(path: &Path, moment: i128) -> bool {
    const SECOND: i128 = 1_000_000_000;
    let Ok(changed) = std::fs::metadata(path).map(|found| files::changed_at(&found)) else { return false };
    // Some file systems round times down to two seconds.
    changed + if changed % SECOND == 0 { 2 * SECOND } else { 0 } < moment
}

impl Reads {
    /// `named` are the files in the line markers of the preprocessor's output.
    pub fn of(named: &[String], search: &Search<'_>, seen: &Seen, scans: &Scans) -> Self {
        let read: Vec<&String> =
            named.iter().filter(|name| !name.starts_with('<') && !name.ends_with('/') && !name.is_empty()).collect();
        let given = includes::from_arguments(search.arguments);
        let built_in = search.built_in_dirs.unwrap_or_default().iter().map(String::as_str);
        let dirs: Vec<&Path> = given.dirs.iter().copied().chain(built_in).map(Path::new).collect();
        // GCC reports a system header by its real path, whatever the folder was called.
        let real_dirs: Vec<PathBuf> = dirs.iter().filter_map(|dir| search.dir.join(dir).canonicalize().ok()).collect();
        let spelled_dirs = || dirs.iter().copied().chain(real_dirs.iter().map(PathBuf::as_path));
        let toolkit = [Some(search.toolkit.to_owned()), search.toolkit.canonicalize().ok()];

        let mut reads = Self { is_partial: given.is_opaque || search.built_in_dirs.is_none(), ..Self::default() };
        let mut names = BTreeSet::from_iter(given.forced.iter().map(|name| (*name).to_owned()));
        let mut candidates = Vec::from_iter(given.forced.iter().map(PathBuf::from));
        let mut computing_dirs = Vec::new();
        let mut maybe_for_the_host = Vec::new();
        reads.may_launch = search.arguments.iter().any(|argument| sites::may_launch(argument.as_bytes()));
        for file in &read {
            let path = search.dir.join(file);
            let scan = scans.of(&path);
            let state = match &scan {
                Some(scan) if unchanged_since(&path, search.started) => State::Content(scan.hash),
                _ => State::Unsettled,
            };
            reads.inputs.paths.push(((*file).clone(), state));
            let Some(scan) = scan else { continue };
            let is_foreign =
                spelled_dirs().any(|dir| dir.is_absolute() && !dir.starts_with(search.dir) && path.starts_with(dir));
            reads.is_partial |= scan.includes.reads_clock || scan.includes.unwatchable && !is_foreign;
            reads.may_launch |= scan.may_launch && !is_toolkit_header(&path, &toolkit);
            reads.may_adapt |= scan.may_adapt && !is_toolkit_header(&path, &toolkit);
            let beside = Path::new(file).parent().unwrap_or(Path::new(""));
            candidates.extend(scan.includes.quoted.iter().map(|name| beside.join(name)));
            names.extend(scan.includes.quoted.iter().chain(&scan.includes.angled).cloned());
            if scan.tests_arch && !is_toolkit_header(&path, &toolkit) {
                for name in scan.includes.quoted.iter().chain(&scan.includes.angled) {
                    maybe_for_the_host.push(beside.join(name));
                    maybe_for_the_host.extend(given.dirs.iter().map(|dir| Path::new(dir).join(name)));
                }
            }
            extend_unique(&mut computing_dirs, scan.includes.computed.then_some(beside));
        }
        if !computing_dirs.is_empty() {
            // `#include MACRO` could have named any file that was read, from any folder.
            for dir in spelled_dirs().chain(computing_dirs.iter().copied()) {
                let spellings = read.iter().filter_map(|file| Path::new(file).strip_prefix(dir).ok());
                names.extend(spellings.filter(|name| name.is_relative()).map(files::portable));
            }
        }
        for dir in dirs.iter().chain(&computing_dirs) {
            candidates.extend(names.iter().map(|name| dir.join(name)));
        }
        candidates.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        candidates.dedup();
        reads.add_candidates(&candidates, search, seen);
        // A header that the device's pass left out can hold the host's launches.
        for header in maybe_for_the_host {
            let name = files::portable(&header);
            let is_unread = reads.inputs.paths.iter().any(|(own, state)| *own == name && *state == State::Exists);
            reads.may_launch |= is_unread && !is_toolkit_header(&search.dir.join(header), &toolkit);
        }
        reads
    }

    /// Adds the state of each place where a header may have been looked for.
    fn add_candidates(&mut self, candidates: &[PathBuf], search: &Search<'_>, seen: &Seen) {
        let was_read: HashSet<PathBuf> = self.inputs.files().map(PathBuf::from).collect();
        let mut absent = BTreeSet::new();
        for candidate in candidates.iter().filter(|path| !was_read.contains(*path)) {
            // One missing folder stands for all that would be inside it.
            if let Some(missing) = candidate.ancestors().take_while(|path| !seen.exists(&search.dir.join(path))).last()
            {
                absent.insert(files::portable(missing));
                continue;
            }
            let path = search.dir.join(candidate);
            self.is_partial |= !unchanged_since(&path, search.started);
            let is_alias =
                seen.real(&path).is_some_and(|real| *real != files::normalize(&path) && was_read.contains(&*real));
            let real = if is_alias { seen.real_name(search.dir, candidate) } else { None };
            self.inputs.paths.push((files::portable(candidate), real.map_or(State::Exists, State::LeadsTo)));
        }
        self.inputs.paths.extend(absent.into_iter().map(|name| (name, State::Absent)));
    }

    /// Whether every change shows in its inputs.
    pub fn is_complete(&self) -> bool {
        !self.is_partial && self.inputs.paths.iter().all(|(_, state)| *state != State::Unsettled)
    }
}

/// A toolkit in `/usr` or a conda environment shares its top folder with other things, so only its headers count.
fn is_toolkit_header(path: &Path, toolkit: &[Option<PathBuf>]) -> bool {
    let path = files::normalize(path);
    let mut inside = toolkit.iter().flatten().filter_map(|top| path.strip_prefix(top).ok()?.components().next());
    inside.any(|first| HEADER_DIRS.map(|name| Component::Normal(name.as_ref())).contains(&first))
}
