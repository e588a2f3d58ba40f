//! The seam at the step that makes PTX. All that follows it is the same for every compiler.

use std::collections::BTreeMap;

use nvocc_core::{Key, Location, Result};
use serde::{Deserialize, Serialize};

use super::bench::Blob;
use super::job::Job;
use super::manifest::Manifest;
use super::reads::Reads;
use crate::parse::signatures::Declared;
use crate::tools::slots::Turn;

pub trait Translator: Sync {
    /// Without `with_files`, the translation's files may be left out. `turn` must be waited for before a program runs.
    fn translate(&self, job: &Job<'_>, with_files: bool, turn: &mut Turn<'_>) -> Result<Translation>;
}

/// Each by the flag of cicc's that names it, or by a name of ours.
pub type Files = Vec<(String, Blob)>;

/// A unit as PTX.
#[derive(Default)]
pub struct Translation {
    pub ptx_key: Key,
    /// The PTX, and then what later steps need beside it.
    pub files: Files,
    /// By symbol, with files as the compile named them.
    pub locations: BTreeMap<String, Location>,
    /// By symbol.
    pub declared: BTreeMap<String, Declared>,
    pub warnings: String,
    pub reads: Reads,
}

/// The same in the cache.
#[derive(Serialize, Deserialize)]
pub struct Placed {
    pub files: Vec<(String, Key)>,
    pub locations: BTreeMap<String, Location>,
    pub declared: BTreeMap<String, Declared>,
    pub warnings: String,
}

pub fn only_ptx(ptx: Blob) -> Files {
    vec![("-o".to_owned(), ptx)]
}

impl Job<'_> {
    /// From the cache, or else from `anew`.
    pub fn translation(
        &self,
        key: Key,
        with_files: bool,
        anew: impl FnOnce() -> Result<(Files, Manifest<Placed>)>,
    ) -> Result<Translation> {
        let remembered =
            self.recall::<Placed>(key).and_then(|found| Some((self.load(&found.result.files, with_files)?, found)));
        let (files, Manifest { reads, result }) = remembered.map_or_else(anew, Ok)?;
        let ptx_key = result.files.first().ok_or_else(|| self.unknown_steps())?.1;
        let Placed { locations, declared, warnings, .. } = result;
        Ok(Translation { ptx_key, files, locations, declared, warnings, reads })
    }

    /// `None` if the cache has lost one.
    pub fn load(&self, files: &[(String, Key)], with_files: bool) -> Option<Files> {
        let wanted = if with_files { files } else { &[] };
        wanted.iter().map(|(flag, key)| Some((flag.clone(), Blob::load(&self.session.cache, *key)?))).collect()
    }

    pub fn save(&self, files: &Files) -> Vec<(String, Key)> {
        files.iter().map(|(flag, blob)| (flag.clone(), blob.save(&self.session.cache))).collect()
    }
}

impl Translation {
    pub fn ptx(&self) -> Option<&Blob> {
        self.files.first().map(|(_, blob)| blob)
    }

    pub fn file(&self, name: &str) -> Option<&Blob> {
        self.files.iter().find(|(own, _)| own == name).map(|(_, blob)| blob)
    }
}

/// PTX that something else made.
pub struct Given<'a>(pub &'a Blob);

impl Translator for Given<'_> {
    fn translate(&self, _: &Job<'_>, _: bool, _: &mut Turn<'_>) -> Result<Translation> {
        Ok(Translation { ptx_key: self.0.key, files: only_ptx(self.0.clone()), ..Translation::default() })
    }
}
