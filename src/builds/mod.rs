//! What is remembered of each build from one run to the next, and which earlier calls still count.

pub mod build_files;
pub mod command;
pub mod entry;
mod originals;
pub mod outputs;
pub mod rule;
pub mod settle;
mod start_over;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Arch, CargoOptions, Key, text};
use nvocc_engine::{Fingerprint, files};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::intercept::mirror::Home;
use entry::Entry;

pub use originals::{copied_folders, originals_of};

/// In the log's folder.
const FILE_NAME: &str = "builds.json";

/// The builds of one [`Home`], the latest last.
#[derive(Debug, Serialize, Deserialize)]
pub struct Builds {
    version: Key,
    pub list: Vec<Build>,
}

/// One build folder and profile of a command, or one `OUT_DIR` of a build script.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Build {
    /// The package's folder.
    pub dir: PathBuf,
    /// `None` under `--exec`.
    pub script: Option<Script>,
    pub entries: Vec<Entry>,
    /// The commands that are known to run it.
    pub commands: HashSet<Key>,
    /// The folders that its last command named, and the build trees that hold its outputs.
    pub trees: Vec<PathBuf>,
    /// The keys of the paths that its commands wrote.
    written: HashSet<Key>,
    /// The files that decide how it calls nvcc, such as a makefile.
    pub build_files: Fingerprint,
    /// Its last run came to its end.
    pub is_finished: bool,
    /// Its last run that came to its end.
    pub run: Run,
    /// The package's `.cu` files at the end of that run.
    pub sources: Fingerprint,
    pub unrecorded: Vec<Unrecorded>,
    /// The package's headers, any of which may have gone into an unrecorded file.
    pub headers: Fingerprint,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    pub package: String,
    pub out_dir: PathBuf,
    /// The workspace's root, since several workspaces can share a target folder.
    pub workspace: PathBuf,
    /// Its package is no member of that workspace.
    pub is_dependency: bool,
    /// What else makes cargo run it again.
    pub triggers: Fingerprint,
}

/// A file with kernels that no recorded call made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unrecorded {
    pub path: PathBuf,
    /// The build was seen to write it.
    pub is_own: bool,
}

/// One run of a project's own build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// In nanoseconds since 1970.
    pub started: i128,
    /// What a report calls it.
    pub label: String,
    /// Cargo's options for this package.
    pub options: CargoOptions,
    /// The names of the selected packages.
    pub packages: Vec<String>,
    /// Cargo was given arguments that are not kept, so the run cannot be repeated.
    pub has_arguments: bool,
    /// The key of the `--exec` command.
    pub command: Option<Key>,
    /// A check ran it by itself, without `build`.
    pub is_implicit: bool,
    pub has_failed: bool,
    /// The manifests and the lock file, which decide the dependencies.
    pub manifests: Fingerprint,
    /// The package's features that were on.
    pub features: Vec<String>,
    /// No feature that was off can add a kernel.
    pub has_every_unit: bool,
    /// The command was nvcc, so its earlier calls do not count.
    pub is_one_call: bool,
    pub has_inline_script: bool,
    /// What stood in for the machine's GPUs.
    pub gpus: Vec<Arch>,
    /// The real nvcc's stamp.
    pub nvcc: String,
}

fn version() -> Key {
    Key::new("builds")
}

impl Builds {
    pub fn path(home: &Home) -> PathBuf {
        home.log().dir.join(FILE_NAME)
    }

    /// `None` unless this version wrote it.
    pub fn load(home: &Home) -> Option<Self> {
        let builds: Self = serde_json::from_slice(&files::read(&Self::path(home), files::MAX_DATA_BYTES).ok()?).ok()?;
        (builds.version == version()).then_some(builds)
    }

    /// For a new run. Without the records of their calls, the scripts in our target folder must run again.
    pub fn open(home: &Home) -> Result<Self> {
        if let Some(builds) = Self::load(home) {
            return home.log().create().map(|()| builds);
        }
        files::remove(&home.target_dir())?;
        files::remove(&home.log().dir)?;
        let builds = Self { version: version(), list: Vec::new() };
        builds.save(home).map(|()| builds)
    }

    /// Removes from the log every call that no build has.
    pub fn save(&self, home: &Home) -> Result<()> {
        home.log().create()?;
        files::write_private(&Self::path(home), text::json(self)?.as_bytes())?;
        home.log().prune(&self.list.iter().flat_map(|build| &build.entries).map(|entry| entry.id.as_str()).collect())
    }
}

impl Build {
    pub fn out_dir(&self) -> Option<&Path> {
        self.script.as_ref().map(|script| &*script.out_dir)
    }

    pub fn is_dependency(&self) -> bool {
        self.script.as_ref().is_some_and(|script| script.is_dependency)
    }

    pub fn wrote(&self, path: &Path) -> bool {
        self.written.contains(&Key::of_path(path))
    }

    pub fn has_kernels(&self) -> bool {
        !self.entries.is_empty() || !self.unrecorded.is_empty()
    }
}
