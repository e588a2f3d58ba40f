//! Compiles a rewritten copy of a unit for a first look. Nothing that comes of the copy enters the cache.

use std::path::{Path, PathBuf};

use nvocc_core::{Key, Measurement, Result};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::bench::Blob;
use super::job::Job;
use super::reads::Reads;
use super::translate::Translation;
use super::{Request, Session};
use crate::parse::commands::Tool;
use crate::parse::cpp::Lines;
use crate::parse::preprocessed::kernel_locations;
use crate::parse::ptx;
use crate::plan::{Plan, Unit};

/// One unit on one architecture, with what a reader made of its preprocessed text.
pub struct Draft<'a, T> {
    job: Job<'a>,
    pub reading: T,
    pub reads: Reads,
    /// `None` where the reading came from the cache.
    text: Option<Vec<u8>>,
}

impl<'a, T: Serialize + DeserializeOwned> Draft<'a, T> {
    /// `read` gets the text, and the folders of the toolkit's and the system's headers. The cache keeps its result under
    /// `purpose`.
    pub fn new(
        session: &'a Session,
        (plan, unit, build): (&'a Plan, &'a Unit, usize),
        purpose: Key,
        read: impl FnOnce(&[u8], &[PathBuf]) -> T,
    ) -> Result<Self> {
        let job = Job::new(session, Request::figures(plan), unit, build)?;
        let step = job.device_preprocessing()?;
        let key = job.manifest_key(step, purpose);
        if let Some(known) = job.recall(key) {
            return Ok(Self { job, reading: known.result, reads: known.reads, text: None });
        }
        let mut turn = session.slots.turn();
        turn.wait(u64::MAX);
        let run = job.preprocess(&job.bench()?, step)?;
        let named = Lines::of(&run.text).files;
        let made = job.remember(key, step, &run, &named, read(&run.text, &job.system_dirs()));
        Ok(Self { job, reading: made.result, reads: made.reads, text: Some(run.text) })
    }

    /// Where its compilers run, and where the headers are that no user edits.
    pub fn dirs(&self) -> (&'a Path, Vec<PathBuf>) {
        (self.job.dir(), self.job.system_dirs())
    }

    /// Changes with every flag that does not show in the text.
    pub fn settings(&self) -> Result<Key> {
        Ok(self.job.keyed(self.job.assembler_key(), self.job.step(Tool::FrontEnd)?))
    }

    /// Whether the cache has the PTX of the real unit.
    pub fn is_translated(&self) -> bool {
        self.job.translation_key().is_ok_and(|key| self.job.recall::<IgnoredAny>(key).is_some())
    }

    /// The kernels of the text that `rewrite` returns.
    pub fn measure(&self, rewrite: impl FnOnce(&[u8]) -> Vec<u8>) -> Result<Vec<Measurement>> {
        let job = &self.job;
        let (preprocessing, cicc) = (job.device_preprocessing()?, job.step(Tool::FrontEnd)?);
        let mut turn = job.session.slots.turn();
        turn.wait(0);
        let bench = job.bench()?;
        let text = match &self.text {
            Some(text) => rewrite(text),
            None => rewrite(&job.preprocess(&bench, preprocessing)?.text),
        };
        bench.write(preprocessing.output().unwrap_or_default(), &text)?;
        bench.run(cicc)?.success()?;
        let blob = Blob::new(bench.read(cicc.output().unwrap_or_default())?);
        let assembled = job.run_assembler(&blob, &ptx::parse(&blob.bytes)?)?;

        let (listing, signatures) = bench.listing(cicc);
        let named: Vec<String> = self.reads.inputs.files().map(str::to_owned).collect();
        let locations = kernel_locations(&listing, &named);
        Ok(job.place(
            &assembled.kernels,
            &Translation { locations, declared: signatures.declared(), ..Translation::default() },
        ))
    }
}

impl Job<'_> {
    /// Not the host compiler's own list, which takes in `CPATH`.
    fn system_dirs(&self) -> Vec<PathBuf> {
        [self.recipe.header_dirs(), ["/usr/include", "/usr/lib"].map(PathBuf::from)].concat()
    }
}
