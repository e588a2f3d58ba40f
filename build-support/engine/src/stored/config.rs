//! Finds the config that applies to a folder.

use std::path::Path;

use nvocc_core::{Config, Result, bail, error};

use crate::files::{self, MAX_SETTINGS_BYTES};

pub use nvocc_core::config::FILE_NAME;

/// Reads a file that the user named.
pub fn load(path: &Path) -> Result<Config> {
    let path = files::absolute(path);
    Config::parse(&files::read_text(&path, MAX_SETTINGS_BYTES)?, &path)?
        .ok_or_else(|| error!("{} has no [package.metadata.nvocc] or [workspace.metadata.nvocc]", path.display()))
}

/// The nearest config from `dir` up to `top`, unmerged; an empty one for `dir` if there is none.
pub fn nearest(dir: &Path, top: &Path) -> Result<Config> {
    let mut folders: Vec<_> = dir.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    if folders.is_empty() {
        folders = vec![dir, top];
    }
    for folder in folders {
        let (file, manifest) = (folder.join(FILE_NAME), folder.join("Cargo.toml"));
        let manifest_text =
            if manifest.is_file() { files::read_text(&manifest, MAX_SETTINGS_BYTES)? } else { String::new() };
        let in_manifest =
            if manifest_text.contains("nvocc") { Config::parse(&manifest_text, &manifest)? } else { None };
        match (file.symlink_metadata().is_ok(), in_manifest) {
            (true, Some(_)) => {
                let (file, manifest) = (file.display(), manifest.display());
                bail!("both {file} and the metadata in {manifest} configure nvocc; keep one of them")
            }
            (true, None) => return load(&file),
            (false, Some(config)) => return Ok(config),
            (false, None) => {}
        }
    }
    Ok(Config::empty(dir))
}
