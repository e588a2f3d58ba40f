//! The log of calls: a folder for each, with the files that it kept, and a list of those that are new.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::text;
use nvocc_engine::{Scratch, files};
use serde::{Deserialize, Serialize};

use super::call::Call;
use crate::{Error, Result, error};

const CALLS: &str = "calls";
/// One file for each call of the build that is running, which holds the call's id.
const NEW: &str = "new";
const FILE_NAME: &str = "call.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    pub dir: PathBuf,
}

/// A call, and the folder of its kept files.
#[derive(Debug)]
pub struct Logged {
    pub id: String,
    pub dir: PathBuf,
    pub call: Call,
}

/// Sorts in the order of the calls.
fn new_name() -> String {
    format!("{:024}-{}", files::now(), std::process::id())
}

impl Log {
    /// Calls hold the build's flags, so only their owner may read them.
    pub fn create(&self) -> Result<()> {
        files::create_dir(&self.dir)?;
        #[cfg(unix)]
        std::fs::set_permissions(&self.dir, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .map_err(|cause| Error::io("protect", &self.dir, &cause))?;
        [CALLS, NEW].iter().try_for_each(|name| files::create_dir(&self.dir.join(name)))
    }

    /// A folder for the files that a call keeps.
    pub fn start_call(&self) -> Result<Scratch> {
        Scratch::within(&self.dir.join(CALLS))
    }

    pub fn add(&self, folder: &Scratch, call: &Call) -> Result<()> {
        files::write_private(&folder.path().join(FILE_NAME), text::json(call)?.as_bytes())?;
        let id = new_name();
        let dir = self.dir.join(CALLS).join(&id);
        std::fs::rename(folder.path(), &dir).map_err(|cause| Error::io("create", &dir, &cause))?;
        self.add_again(&id)
    }

    /// Makes a call in the log one of the running build's.
    pub fn add_again(&self, id: &str) -> Result<()> {
        files::write_private(&self.dir.join(NEW).join(new_name()), id.as_bytes())
    }

    /// `None` if it is gone or damaged.
    pub fn get(&self, id: &str) -> Option<Logged> {
        let dir = self.dir.join(CALLS).join(id);
        let call = serde_json::from_slice(&std::fs::read(dir.join(FILE_NAME)).ok()?).ok()?;
        Some(Logged { id: id.to_owned(), dir, call })
    }

    /// In the order in which they were made.
    pub fn new_ids(&self) -> Vec<String> {
        let marks = files::children(&self.dir.join(NEW)).into_iter().filter(|path| !files::is_hidden(path));
        marks.filter_map(|path| std::fs::read_to_string(path).ok()).collect()
    }

    pub fn new_calls(&self) -> Result<Vec<Logged>> {
        let damaged = || error!("a call in {} is damaged; delete that folder and build again", self.dir.display());
        self.new_ids().iter().map(|id| self.get(id).ok_or_else(damaged)).collect()
    }

    /// Empties the list of new calls, and removes every call that is not `wanted`.
    pub fn prune(&self, wanted: &HashSet<&str>) -> Result<()> {
        files::remove(&self.dir.join(NEW))?;
        let is_wanted = |dir: &Path| dir.file_name().and_then(|id| id.to_str()).is_some_and(|id| wanted.contains(id));
        for dir in files::children(&self.dir.join(CALLS)).iter().filter(|dir| !is_wanted(dir)) {
            files::remove(dir)?;
        }
        self.create()
    }
}
