//! The one test of staleness: what some files and variables were, and the first of them that has changed since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use nvocc_core::Key;
use serde::{Deserialize, Serialize};

use crate::tools::Memo;
use crate::{env, files};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Absolute, or from the folder that [`Self::first_change`] is given.
    pub paths: Vec<(String, State)>,
    /// Each with a digest of its value, which may be a secret.
    pub variables: BTreeMap<String, Option<Key>>,
}

/// What was known of a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    Content(Key),
    /// It changed while it was being read, so it always counts as changed.
    Unsettled,
    /// For a file that is too large to read each time.
    Stamp(String),
    /// Cargo's own test.
    NotModifiedSince(SystemTime),
    Exists,
    Absent,
    /// It led through a link to the file of this real name.
    LeadsTo(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Path(PathBuf),
    Variable(String),
}

/// What one run has learned about files, which it takes not to change meanwhile.
#[derive(Default)]
pub struct Seen {
    digests: Memo<Key, Option<Key>>,
    reals: Memo<Key, Option<Arc<Path>>>,
}

impl Seen {
    pub fn digest(&self, path: &Path) -> Option<Key> {
        self.digests.get(Key::of_path(path), || files::digest(path))
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.real(path).is_some()
    }

    /// Where a path leads. Thousands of headers share a few folders, so each of those is resolved once.
    pub fn real(&self, path: &Path) -> Option<Arc<Path>> {
        self.reals.get(Key::of_path(path), || {
            let (true, Some(dir), Some(name)) = (path.is_absolute(), path.parent(), path.file_name()) else {
                return Some(path.canonicalize().ok()?.into());
            };
            let inside = self.real(dir)?.join(name);
            Some(if inside.symlink_metadata().ok()?.is_symlink() { inside.canonicalize().ok()? } else { inside }.into())
        })
    }

    /// Relative if it leads inside `dir`, so that another checkout can share the answer.
    pub(crate) fn real_name(&self, dir: &Path, path: &Path) -> Option<String> {
        let real = self.real(&dir.join(path))?;
        Some(files::portable(real.strip_prefix(self.real(dir)?).unwrap_or(&real)))
    }
}

impl State {
    /// Whether the path was a file that was read.
    pub fn was_read(&self) -> bool {
        matches!(self, Self::Content(_) | Self::Unsettled)
    }

    pub fn holds(&self, dir: &Path, name: &str, seen: &Seen) -> bool {
        let path = dir.join(name);
        match self {
            Self::Content(digest) => seen.digest(&path) == Some(*digest),
            Self::Unsettled => false,
            Self::Stamp(stamp) => files::stamp(&path) == *stamp,
            Self::NotModifiedSince(time) => files::modified(&path).is_none_or(|modified| modified <= *time),
            Self::Exists => seen.exists(&path),
            Self::Absent => !seen.exists(&path),
            Self::LeadsTo(real) => seen.real_name(dir, Path::new(name)).as_ref() == Some(real),
        }
    }
}

fn digest_of_variable(name: &str) -> Option<Key> {
    env::unwatched(name).map(|value| Key::of(value.as_bytes()))
}

impl Fingerprint {
    /// Of the paths as they are now, with the state that `look` gives each.
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>, look: impl Fn(&Path) -> State) -> Self {
        let paths = paths.into_iter().map(|path| (files::portable(path.as_ref()), look(path.as_ref())));
        Self { paths: paths.collect(), ..Self::default() }
    }

    pub fn of_contents(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::of(paths, |path| match files::digest(path) {
            Some(digest) => State::Content(digest),
            None if path.exists() => State::Exists,
            None => State::Absent,
        })
    }

    pub fn of_stamps(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::of(paths, |path| State::Stamp(files::stamp(path)))
    }

    pub fn with_variables(mut self, names: impl IntoIterator<Item = String>) -> Self {
        for name in names {
            let digest = digest_of_variable(&name);
            self.variables.insert(name, digest);
        }
        self
    }

    /// Every path that it knows of.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(|(name, _)| name.as_str())
    }

    /// The files whose content it rests on.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter(|(_, state)| state.was_read()).map(|(name, _)| name.as_str())
    }

    pub fn changes<'a>(&'a self, dir: &'a Path, seen: &'a Seen) -> impl Iterator<Item = Change> + 'a {
        let paths = self.paths.iter().filter(|(name, state)| !state.holds(dir, name, seen));
        let variables = self.variables.iter().filter(|(name, digest)| digest_of_variable(name) != **digest);
        let paths = paths.map(|(name, _)| Change::Path(files::normalize(&dir.join(name))));
        paths.chain(variables.map(|(name, _)| Change::Variable(name.clone())))
    }

    pub fn first_change(&self, dir: &Path, seen: &Seen) -> Option<Change> {
        self.changes(dir, seen).next()
    }
}

impl Change {
    pub fn into_path(self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(path),
            Self::Variable(_) => None,
        }
    }

    /// Its name in a report of the package in `root`.
    pub fn name(&self, root: &Path) -> String {
        match self {
            Self::Path(path) => files::relative(path, root),
            Self::Variable(name) => format!("the variable {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_state_sees_its_own_kind_of_change() {
        let content = || State::Content(Key::of(b"old"));
        let edit: fn(&Path) = |path| fs::write(path, "new").unwrap();
        let rewrite: fn(&Path) = |path| fs::write(path, "old").unwrap();
        let remove: fn(&Path) = |path| fs::remove_file(path).unwrap();
        for (state, action, is_change) in [
            (content(), edit, true),
            (content(), rewrite, false),
            (content(), remove, true),
            (State::Unsettled, rewrite, true),
            (State::Exists, edit, false),
            (State::Exists, remove, true),
            (State::Absent, remove, false),
            (State::Absent, rewrite, true),
            (State::NotModifiedSince(SystemTime::UNIX_EPOCH), rewrite, true),
            (State::LeadsTo("file".to_owned()), edit, false),
            (State::LeadsTo("other".to_owned()), edit, true),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("file");
            rewrite(&path);
            let fingerprint = Fingerprint::of(["file"], |_| state.clone());
            action(&path);
            let change = fingerprint.first_change(dir.path(), &Seen::default());
            assert_eq!(change, is_change.then_some(Change::Path(path)), "{state:?}");
        }
    }

    #[test]
    fn a_variable_is_kept_as_a_digest() {
        let mut fingerprint = Fingerprint::default().with_variables(["CARGO_PKG_NAME".to_owned()]);
        let change = |fingerprint: &Fingerprint| fingerprint.first_change(Path::new("/"), &Seen::default());
        assert_eq!(change(&fingerprint), None);
        assert!(!serde_json::to_string(&fingerprint).unwrap().contains("nvocc-engine"));
        fingerprint.variables.insert("CARGO_PKG_NAME".to_owned(), None);
        assert_eq!(change(&fingerprint), Some(Change::Variable("CARGO_PKG_NAME".to_owned())));
    }
}
