//! Has cargo rerun the script whenever a compile could come out differently.
//!
//! Cargo compares modification times: of a file, or of all that lies under a folder.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::fingerprint::State;
use nvocc_engine::manifest::package_name;
use nvocc_engine::{Outcome, files, inventory};

use crate::cargo;

pub struct Watcher<'a> {
    pub package_dir: &'a Path,
    /// What the script generates here is always newer than its start, and it reruns for its own reasons.
    pub out_dir: &'a Path,
}

fn watch(path: &Path) {
    cargo::instruct("rerun-if-changed", &path.to_string_lossy());
}

impl Watcher<'_> {
    /// The compiler is given `OUT_DIR` relative to the package, and a link may lead to either.
    fn is_generated(&self, path: &Path) -> bool {
        let real = |path: &Path| path.ancestors().find_map(|known| known.canonicalize().ok());
        real(path).zip(real(self.out_dir)).is_some_and(|(path, out_dir)| path.starts_with(out_dir))
    }

    /// Cargo reruns a script that watches a missing path.
    pub fn always(&self) {
        watch(&self.out_dir.join("never-written"));
    }

    /// A file, which may not exist yet, and the links that lead to it.
    pub fn file(&self, path: &Path) {
        if self.is_generated(path) {
            return;
        }
        if !path.exists() {
            return self.missing(path);
        }
        watch(path);
        self.links(path);
    }

    /// All that the compiles read, and every place where a new header would shadow one of those.
    pub fn compiles(&self, outcome: &Outcome) {
        let is_system = |path: &Path| {
            let path = files::normalize(path);
            outcome.system_dirs.iter().any(|dir| path.starts_with(dir)) && !path.starts_with(self.package_dir)
        };
        let mut read = BTreeSet::new();
        let mut absent = BTreeSet::new();
        for (dir, reads) in &outcome.reads {
            for (name, state) in &reads.inputs.paths {
                match state {
                    State::Absent => _ = absent.insert(dir.join(name)),
                    State::Exists => {}
                    _ => _ = read.insert(dir.join(name)),
                }
            }
        }
        for path in read.iter().chain(&outcome.depends_on) {
            if !is_system(path) {
                self.file(path);
            } else if !self.through_link(path) {
                watch(path);
            }
        }
        let mut folders = BTreeSet::new();
        for path in absent.iter().filter(|path| !is_system(path)) {
            let is_folder = path.extension().is_none();
            match path.parent().map(files::normalize) {
                Some(parent) if !is_folder || parent.starts_with(self.package_dir) => _ = folders.insert(parent),
                // The parent of a missing include folder can be as busy as /tmp.
                _ => self.missing(path),
            }
        }
        folders.iter().for_each(|dir| self.entries(dir));
    }

    /// New files anywhere under `dir`, except in folders that are not the project's.
    pub fn tree(&self, dir: &Path) {
        if self.can_watch_whole(dir) {
            return watch(dir);
        }
        self.entries(dir);
        for child in files::children(dir) {
            let is_output = self.out_dir.starts_with(&child) && !child.join("Cargo.toml").exists();
            if child.is_dir()
                && !is_output
                && inventory::foreign(&child).is_none()
                && package_name(&child).is_none()
                && !self.leads_back(&child)
            {
                self.tree(&child);
            }
        }
    }

    fn leads_back(&self, dir: &Path) -> bool {
        dir.is_symlink() && dir.canonicalize().is_ok_and(|real| self.package_dir.starts_with(real))
    }

    /// Build output or a `.git` in a watched folder would rerun the script for ever.
    fn can_watch_whole(&self, dir: &Path) -> bool {
        let is_busy =
            self.out_dir.starts_with(dir) || dir.starts_with(self.out_dir) || self.package_dir.starts_with(dir);
        dir.is_dir() && !is_busy && !dir.join("Cargo.toml").exists()
    }

    /// Files and links that come, go or are replaced in `dir` itself.
    fn entries(&self, dir: &Path) {
        if self.is_generated(dir) {
            return;
        }
        match without_its_content(dir) {
            Some(path) => watch(&path),
            None if self.can_watch_whole(dir) => watch(dir),
            None => cargo::warn_once(&format!(
                "cargo cannot watch {} for new sources, headers and links; run `cargo nvocc` after such a change, \
                 or keep the kernels in a folder of their own and name it in `sources`",
                dir.display()
            )),
        }
    }

    /// Cargo follows a link, and would not see it point at something older.
    fn links(&self, path: &Path) {
        let mut pending = vec![path.to_owned()];
        let mut followed = HashSet::new();
        while let Some(path) = pending.pop() {
            for link in path.ancestors().take_while(|link| !self.package_dir.starts_with(link)) {
                let (Ok(target), Some(parent)) = (link.read_link(), link.parent()) else { continue };
                if !followed.insert(link.to_owned()) || followed.len() > 40 {
                    continue;
                }
                // For a link to a folder, cargo takes the link's own time too.
                self.entries(if link.is_dir() { link } else { parent });
                pending.push(parent.join(target));
            }
        }
    }

    /// Cargo would rerun for ever if it were given a missing path.
    fn missing(&self, path: &Path) {
        if !self.is_generated(path) && !self.through_link(path) {
            cargo::warn_once(
                "cargo cannot watch for a config, baseline or header that does not exist yet; after adding one, touch build.rs",
            );
        }
    }

    /// Cargo follows the links in a watched folder, and passes over a broken one. One directive thus stands for
    /// hundreds, all of which cargo prints if the script fails.
    fn through_link(&self, path: &Path) -> bool {
        let links = self.out_dir.join(".nvocc-watch");
        let link = links.join(Key::of_path(path).hex());
        let is_linked =
            cfg!(unix) && files::create_dir(&links).is_ok() && (link.is_symlink() || files::link(path, &link).is_ok());
        let is_watched = is_linked && backdate(&link) && backdate(&links);
        if is_watched {
            watch(&links);
        }
        is_watched
    }
}

/// A spelling of `dir` as long as Linux allows, so that cargo sees the folder's own time and can name nothing inside.
///
/// Should a cargo ever shorten it, the script reruns too often, never too seldom.
fn without_its_content(dir: &Path) -> Option<PathBuf> {
    const LONGEST_PATH: usize = 4095;
    let (name, parent) = (dir.file_name()?.to_str()?, dir.parent()?.to_str()?);
    if !cfg!(target_os = "linux") || !dir.is_dir() {
        return None;
    }
    // Cargo strips the package's folder from the front and puts it back, which would lose padding right after it.
    let lead = if dir.is_symlink() {
        format!("{parent}/../{}", dir.parent()?.canonicalize().ok()?.file_name()?.to_str()?)
    } else {
        format!("{parent}/{name}/..")
    };
    let padding = LONGEST_PATH.checked_sub(lead.len() + name.len())?;
    Some(format!("{lead}{}{name}", "/".repeat(padding)).into())
}

/// Cargo counts anything newer than the script's start as a change.
#[cfg(unix)]
fn backdate(path: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()) else { return false };
    let long_ago = [libc::timeval { tv_sec: 1, tv_usec: 0 }; 2];
    // SAFETY: both pointers are to live values of the types that lutimes takes.
    unsafe { libc::lutimes(path.as_ptr(), long_ago.as_ptr()) == 0 }
}

#[cfg(not(unix))]
fn backdate(_: &Path) -> bool {
    false
}
