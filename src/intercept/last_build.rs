//! What the last `build` of each package was made of, so that other commands can use its calls.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_engine::tools::cache;
use nvocc_engine::{env, files};
use serde::{Deserialize, Serialize};

use super::record::{self, FORMAT};
use crate::Result;

/// In the cache folder: one folder for each place that `--exec` ran in.
pub const WATCHED: &str = "watched";
pub const RECORDS: &str = "records";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LastBuild {
    format: u32,
    pub packages: Vec<BuiltPackage>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuiltPackage {
    pub name: Option<String>,
    pub dir: PathBuf,
    /// It is no member of the workspace.
    pub is_dependency: bool,
    /// As the user would type it.
    pub command: String,
    pub features: Vec<String>,
    /// The build had every package and feature.
    pub is_whole: bool,
    pub records: PathBuf,
    /// The keys of its records.
    pub calls: Vec<String>,
    /// The files with kernels that no recorded call made.
    pub unrecorded: Vec<PathBuf>,
    pub out_dirs: Vec<PathBuf>,
    /// The files that decide what it compiles and how, with their digests.
    pub scripts: Vec<(PathBuf, Option<Key>)>,
    pub variables: Vec<Variable>,
    /// The package's `.cu` files at the time, with their digests.
    pub sources: BTreeMap<PathBuf, Option<Key>>,
}

/// A name, and the digest of its value, which may be a secret.
pub type Variable = (String, Option<Key>);

pub fn digest_of(value: String) -> Key {
    Key::of(value.as_bytes())
}

/// Our folder in cargo's target folder.
pub fn cargo_dir(target_dir: &Path) -> PathBuf {
    target_dir.join("nvocc")
}

/// CMake remembers the compiler's path, so the folder must outlive the run.
pub fn exec_dir(dir: &Path) -> Option<PathBuf> {
    Some(cache::home()?.join(WATCHED).join(&Key::of(dir.as_os_str().as_encoded_bytes()).hex()[..16]))
}

/// Several workspaces can share a target folder.
pub fn path(own_dir: &Path, workspace: Option<&Path>) -> PathBuf {
    let key = Key::of(workspace.unwrap_or(Path::new("")).as_os_str().as_encoded_bytes());
    own_dir.join(RECORDS).join(format!("last-build-{}.json", &key.hex()[..16]))
}

impl LastBuild {
    /// Empty where there is none that this release can read.
    pub fn load(path: &Path) -> Self {
        let parsed =
            files::read(path, files::MAX_DATA_BYTES).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        parsed.filter(|last| last.format == FORMAT).unwrap_or_default()
    }

    /// Members of the workspace that this build left out stay as they were.
    pub fn update(path: &Path, packages: Vec<BuiltPackage>) -> Result<()> {
        let mut last = Self::load(path);
        last.packages.retain(|old| !old.is_dependency && !packages.iter().any(|new| new.dir == old.dir));
        last.packages.extend(packages.into_iter().filter(|new| !new.calls.is_empty() || !new.unrecorded.is_empty()));
        files::write(path, crate::render::json(&Self { format: FORMAT, ..last })?.as_bytes())
    }
}

impl BuiltPackage {
    /// Whether the source is as it was at the time.
    pub fn has_seen(&self, source: &Path) -> bool {
        self.sources.get(source) == Some(&record::digest(source))
    }

    /// One that is unset now may have been meant for that one command, as its features were.
    pub fn changed_variable(&self) -> Option<&str> {
        let differs = |(name, then): &&Variable| env::unwatched(name).is_some_and(|now| Some(digest_of(now)) != *then);
        self.variables.iter().find(differs).map(|(name, _)| name.as_str())
    }

    pub fn changed_script(&self) -> Option<&Path> {
        self.scripts.iter().find(|(path, digest)| record::digest(path) != *digest).map(|(path, _)| path.as_path())
    }
}
