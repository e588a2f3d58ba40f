//! Accounts for the files of a package that no plan and no recorded call takes in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::survey::State;
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::plan::{cuda_files, own_files};

use super::Part;
use crate::Result;
use crate::intercept::record::{self, Stored};

/// The package's PTX, cubins and fatbins.
pub fn device_code(dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(own_files(dir, &["ptx", "cubin", "fatbin"])?.files)
}

fn exclusion(part: &Part, path: &Path) -> Option<State> {
    let (config, root) = (&part.project.config, &part.project.package.dir);
    let pattern = config.exclusion(&config.defaults, path)?;
    Some(State::Excluded(format!("{}:{}", config.file_from(root), pattern.line)))
}

/// For a check of the whole package. Device code that its Rust code names is shipped, so it needs a source or a check.
pub fn account_for_device_code(part: &mut Part) -> Result<()> {
    let root = part.project.package.dir.clone();
    let found = device_code(&root)?;
    if found.is_empty() {
        return Ok(());
    }
    let read = |path: &PathBuf| files::read(path, files::MAX_DATA_BYTES).unwrap_or_default();
    let rust: Vec<Vec<u8>> = own_files(&root, &["rs"])?.files.iter().map(read).collect();
    let sources = cuda_files(&root)?.files;
    for path in found {
        let name = format!("{}\"", path.file_name().unwrap_or_default().to_string_lossy());
        let has_source = sources.iter().any(|source| source.file_stem() == path.file_stem());
        let state = if let Some(state) = exclusion(part, &path) {
            state
        } else if !has_source && rust.iter().any(|code| text::contains(code, &name)) {
            State::NotMeasured(
                "Rust code names it, and it has no source here; check it by its path, or `exclude` it".to_owned(),
            )
        } else {
            State::Excluded("a package is checked from its sources; name this file to check it".to_owned())
        };
        part.survey.account(&files::relative(&path, &root), state);
    }
    Ok(())
}

/// After a build has been measured: the sources that it is not seen to compile.
pub fn account_for_uncompiled(part: &mut Part) -> Result<()> {
    let Some(built) = &part.built else { return Ok(()) };
    let is_dependency = part.project.member.is_none() && !built.out_dirs.is_empty();
    if is_dependency || built.stored.is_empty() {
        return Ok(());
    }
    let root = &part.project.package.dir;
    let records = || built.stored.iter().map(|stored| &**stored).map(|Stored { record, .. }| record);
    let sources = || records().flat_map(|record| &record.sources);
    let mut known: HashSet<PathBuf> = part.survey.inputs.iter().map(|input| root.join(&input.path)).collect();
    known.extend(sources().map(|source| source.original().to_owned()));
    let is_newer_than_its_namesake = |path: &Path| {
        let mut generated = sources()
            .map(|source| source.original())
            .filter(|own| built.out_dirs.iter().any(|dir| own.starts_with(dir)));
        generated.any(|own| own.file_name() == path.file_name() && record::modified(own) < record::modified(path))
    };
    for path in cuda_files(root)?.files.into_iter().filter(|path| !known.contains(path)) {
        let state = if let Some(state) = exclusion(part, &path) {
            state
        } else if is_newer_than_its_namesake(&path) {
            State::NotMeasured(
                "it has changed since the build script wrote a source of that name; have cargo watch it".to_owned(),
            )
        } else {
            State::Excluded("no recorded call of the build compiled it".to_owned())
        };
        part.survey.account(&files::relative(&path, root), state);
    }
    Ok(())
}
