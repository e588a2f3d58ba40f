//! Finds, reads and writes the baseline.

use std::path::{Path, PathBuf};

use nvocc_core::{Baseline, Config, Gap, Result};

use crate::plan::Package;
use crate::{files, manifest};

pub const FILE_NAME: &str = "nvocc-baseline.json";

/// Beside the config. Without one, the nearest that exists from `dir` up to `top`. A new one goes into `cwd` if the
/// search would find it there, and else into `dir`.
pub fn path_for(config: &Config, dir: &Path, top: &Path, cwd: &Path) -> PathBuf {
    if config.path.is_some() {
        return config.dir.join(FILE_NAME);
    }
    let searched = || dir.ancestors().take_while(|folder| folder.starts_with(top));
    let existing = searched().find(|folder| folder.join(FILE_NAME).exists());
    existing.or_else(|| searched().find(|folder| *folder == cwd)).unwrap_or(dir).join(FILE_NAME)
}

/// Says so if `path` is missing while a baseline further up, which no longer applies, has the package's entries.
pub(crate) fn bypassed(path: &Path, package: &Package) -> Option<Gap> {
    let name = package.name.clone()?;
    if path.exists() {
        return None;
    }
    let (top, above) = (manifest::workspace_root(&package.dir), path.ancestors().skip(2));
    let has_entries = |other: &PathBuf| {
        load(other).ok().flatten().is_some_and(|found| found.entries.iter().any(|entry| entry.package == package.name))
    };
    let other = above.take_while(|dir| dir.starts_with(&top)).map(|dir| dir.join(FILE_NAME)).find(has_entries)?;
    Some(Gap::BaselineBypassed { package: name, file: files::relative(&other, &top) })
}

/// `None` if there is no such file.
pub fn load(path: &Path) -> Result<Option<Baseline>> {
    if path.symlink_metadata().is_err() {
        return Ok(None);
    }
    Baseline::parse(&files::read_text(path, files::MAX_DATA_BYTES)?, &path.display().to_string()).map(Some)
}

pub fn save(baseline: Baseline, path: &Path) -> Result<()> {
    files::write(path, baseline.into_json()?.as_bytes())
}
