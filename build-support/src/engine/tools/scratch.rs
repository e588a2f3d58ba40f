//! Temporary folders that go away with their owner, or all at once on an interrupt.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::lock;
use crate::engine::error::{Error, Result};
use crate::engine::files;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let path = files::absolute(&parent.join(files::unique_name("nvocc-tmp-")));
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.create(&path).map_err(|cause| Error::io("create the temporary folder", &path, &cause))?;
        lock(&LIVE).push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.0.join(name);
        std::fs::write(&path, content).map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }

    pub fn remove_all() {
        lock(&LIVE).iter().for_each(|path| drop(std::fs::remove_dir_all(path)));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(std::fs::remove_dir_all(&self.0));
        lock(&LIVE).retain(|path| *path != self.0);
    }
}
