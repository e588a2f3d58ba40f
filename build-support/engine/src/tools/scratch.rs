//! Temporary folders that go away with their owner, or all at once on an interrupt.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nvocc_core::{Error, Result};
use tempfile::TempDir;

use super::lock;
use crate::files;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let dir = builder.prefix("nvocc-tmp-").tempdir_in(files::absolute(parent));
        let dir = dir.map_err(|cause| Error::io("create a temporary folder in", parent, &cause))?;
        lock(&LIVE).push(dir.path().to_owned());
        Ok(Self(dir))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.path().join(name);
        std::fs::write(&path, content).map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }

    pub fn remove_all() {
        lock(&LIVE).iter().for_each(|path| drop(std::fs::remove_dir_all(path)));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        lock(&LIVE).retain(|path| path != self.path());
    }
}
