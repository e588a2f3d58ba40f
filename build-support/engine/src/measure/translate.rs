//! The seam at the step that makes PTX. All that follows it is the same for every compiler.

use std::collections::BTreeMap;

use nvocc_core::{Key, Location, Result};

use super::bench::Blob;
use super::job::Job;
use super::reads::Reads;
use crate::tools::slots::Turn;

pub trait Translator: Sync {
    /// Without `with_files`, the translation's files may be left out. `turn` must be waited for before a program runs.
    fn translate(&self, job: &Job<'_>, with_files: bool, turn: &mut Turn<'_>) -> Result<Translation>;
}

/// A unit as PTX.
pub struct Translation {
    pub ptx_key: Key,
    /// The PTX, and then what later steps need beside it, by the flag of cicc's that names each.
    pub files: Vec<(String, Blob)>,
    /// By symbol, with files as the compile named them.
    pub locations: BTreeMap<String, Location>,
    pub warnings: String,
    pub reads: Reads,
}

impl Translation {
    pub fn ptx(&self) -> Option<&Blob> {
        self.files.first().map(|(_, blob)| blob)
    }
}

/// PTX that something else made.
pub struct Given<'a>(pub &'a Blob);

impl Translator for Given<'_> {
    fn translate(&self, _: &Job<'_>, _: bool, _: &mut Turn<'_>) -> Result<Translation> {
        Ok(Translation {
            ptx_key: self.0.key,
            files: vec![("-o".to_owned(), self.0.clone())],
            locations: BTreeMap::new(),
            warnings: String::new(),
            reads: Reads::default(),
        })
    }
}
