//! Triton's files on disk, as in its cache.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::Reason;
use nvocc_engine::{Outcome, files};

use crate::Result;
use crate::origins::{FileInput, Work};
use crate::read::triton::{self, Metadata};

fn is_metadata(path: &Path) -> bool {
    files::read(path, triton::MAX_BYTES).is_ok_and(|json| triton::is_metadata(&json))
}

/// Leaves one input for each kernel: its cubin, or else its PTX.
pub fn drop_companions(work: &mut Work) {
    let given: HashSet<PathBuf> = work.files.iter().map(|(_, input)| input.path.clone()).collect();
    let has_beside = |path: &Path, extension| given.contains(&path.with_extension(extension));
    let is_companion = |(_, FileInput { path, .. }): &mut (usize, FileInput)| {
        let is_covered = match path.extension().and_then(|extension| extension.to_str()) {
            Some("ptx") => has_beside(path, "cubin"),
            Some("json") => has_beside(path, "cubin") || has_beside(path, "ptx"),
            _ => false,
        };
        is_covered && is_metadata(&path.with_extension("json"))
    };
    for (index, input) in work.files.extract_if(.., is_companion) {
        if files::has_extension(&input.path, "ptx") {
            work.packages[index].known.survey.leave_out(&input.unit, Reason::Duplicate);
        }
    }
}

/// Gives the file's kernel the launch in the metadata beside it, if there is any.
pub fn add_launch(input: &FileInput, measured: &mut Outcome) -> Result<()> {
    let Some(file) = triton::metadata_of(&input.unit) else { return Ok(()) };
    let path = input.path.with_extension("json");
    let Ok(json) = files::read(&path, triton::MAX_BYTES) else { return Ok(()) };
    let Some(metadata) = Metadata::parse(&json, &file)? else { return Ok(()) };
    metadata.launch(measured.survey.kernels.iter_mut(), &file);
    // Only a cache has this list of its files. On another GPU, Triton compiles the kernel anew.
    if path.with_file_name(format!("__grp__{}", files::name(&path))).exists() {
        measured.survey.modules.iter_mut().for_each(|module| module.follows_gpu = true);
    }
    Ok(())
}
