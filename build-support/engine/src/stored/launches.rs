//! Finds and reads the file of recorded launches. Only the command writes it.

use std::path::{Path, PathBuf};

use nvocc_core::Result;
use nvocc_core::recorded::Recorded;

use crate::files;
use crate::plan::Package;

pub const FILE_NAME: &str = "nvocc-launches.json";

/// Where a package's file can be, nearest first: beside its baseline, then up to the root of its workspace. A program
/// launches the kernels of many packages, so one file can serve them all.
pub fn places(baseline: &Path, package: &Package) -> Vec<PathBuf> {
    let top = package.top();
    let above = baseline.ancestors().skip(2).take_while(|dir| dir.starts_with(&top));
    let mut places = vec![baseline.with_file_name(FILE_NAME)];
    places.extend(above.map(|dir| dir.join(FILE_NAME)));
    // Without a config or a baseline, the baseline's place depends on where the command was started.
    let own = package.dir.join(FILE_NAME);
    if !places.contains(&own) && !baseline.exists() && own.exists() {
        places.push(own);
    }
    places
}

/// The file that applies, or where a new one goes.
pub fn path_for(baseline: &Path, package: &Package) -> PathBuf {
    let existing = places(baseline, package).into_iter().find(|path| path.symlink_metadata().is_ok());
    existing.unwrap_or_else(|| baseline.with_file_name(FILE_NAME))
}

/// Empty if there is no such file.
pub fn load(path: &Path) -> Result<Recorded> {
    if path.symlink_metadata().is_err() {
        return Ok(Recorded::default());
    }
    Recorded::parse(&files::read_text(path, files::MAX_DATA_BYTES)?, &path.display().to_string())
}
