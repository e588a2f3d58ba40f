//! Decides, by its place and age, which build owns a file that no recorded call made.

use std::path::{Path, PathBuf};

use nvocc_engine::files;

use crate::builds::Build;
use crate::builds::outputs::build_tree_of;

/// Files are read in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim<'a> {
    /// This build wrote it.
    Own,
    /// It is older than the run, and lies with the build's outputs.
    Near,
    /// It is older and lies elsewhere, so it counts only if it may come from one of these sources.
    Far { uncompiled: &'a [PathBuf] },
    /// Another command compiled it, from a source that this build is not seen to compile.
    Unclear,
    /// Another build made it.
    OtherBuild,
}

impl<'a> Claim<'a> {
    /// `None` for an older file if the build is one call of nvcc. `uncompiled` are the sources that `build` left out.
    pub fn of(path: &Path, build: &Build, others: &[Build], uncompiled: &'a [PathBuf]) -> Option<Self> {
        if build.script.is_some() || files::has_changed_since(path, build.run.started) {
            return Some(Self::Own);
        } else if build.run.is_one_call {
            return None;
        }
        let tree = build_tree_of(path);
        let has_outputs_beside = |build: &Build| {
            let mut lasting = build.entries.iter().map(|entry| &entry.footprint).filter(|call| !call.is_temporary);
            lasting.any(|call| [path.parent(), tree].contains(&Some(&call.folder)))
        };
        let has_in_its_trees = |build: &Build| build.trees.iter().any(|tree| path.starts_with(tree));
        let is_near = has_in_its_trees(build) || has_outputs_beside(build);
        let may_lie_anywhere = build.trees.is_empty();

        if let Some(entry) = others.iter().flat_map(|other| &other.entries).find(|entry| entry.footprint.output == path)
        {
            let may_be_needed = entry.reviews.iter().any(|review| uncompiled.contains(&review.path));
            return Some(if may_be_needed && (is_near || may_lie_anywhere) { Self::Unclear } else { Self::OtherBuild });
        }
        let is_owner = |other: &Build| {
            // A file that the other build wrote without a recorded call may belong to a part that both share.
            let is_made_by_its_calls = other.wrote(path) && other.unrecorded.iter().all(|file| file.path != path);
            has_outputs_beside(other) || is_made_by_its_calls || !may_lie_anywhere && has_in_its_trees(other)
        };
        let has_calls = !build.entries.is_empty();
        Some(if is_near {
            Self::Near
        } else if others.iter().any(is_owner) || tree.is_some() && has_calls {
            Self::OtherBuild
        } else if may_lie_anywhere && !has_calls {
            Self::Near
        } else {
            Self::Far { uncompiled }
        })
    }
}
