//! Moves unpacked libraries into a toolkit that may be in use.

use std::path::{Path, PathBuf};

use nvocc_engine::files;

use crate::{Error, Result};

/// Each file appears whole, none is replaced, and a failure takes back those already moved.
pub fn merge(unpacked: &Path, root: &Path) -> Result<()> {
    let mut sources = files::walk(unpacked, &mut |_| true).files;
    // Builders take a header as the sign that its library is there.
    sources.sort_by_key(|source| source.starts_with(unpacked.join("include")));
    let mut moved: Vec<PathBuf> = Vec::new();
    for source in sources {
        let target = root.join(source.strip_prefix(unpacked).unwrap_or(&source));
        if target.exists() {
            continue;
        }
        let rename = |()| std::fs::rename(&source, &target).map_err(|cause| Error::io("create", &target, &cause));
        if let Err(problem) = files::create_dir(target.parent().unwrap_or(root)).and_then(rename) {
            moved.iter().for_each(|path| drop(files::remove(path)));
            return Err(problem);
        }
        moved.push(target);
    }
    Ok(())
}
