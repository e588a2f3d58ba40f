//! Preprocesses a unit, and remembers what came of it, so that an unchanged unit starts no program.

use std::time::Duration;

use nvocc_core::{Key, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bench::Bench;
use super::job::Job;
use super::reads::{Reads, Search};
use super::recipe::SOURCE;
use crate::parse::commands::Step;
use crate::plan::kernel_text;

/// File times come from a clock that can lag this far behind ours.
const CLOCK_LAG: Duration = Duration::from_millis(12);

/// `result` holds while nothing in `reads` changes.
#[derive(Serialize, Deserialize)]
pub struct Manifest<T> {
    pub reads: Reads,
    pub result: T,
}

/// A finished run of the preprocessor.
pub struct Preprocessing {
    pub text: Vec<u8>,
    pub printed: String,
    started: i128,
}

/// The present, as [`Search::started`] takes it.
pub fn file_clock() -> i128 {
    crate::files::now() - CLOCK_LAG.as_nanos() as i128
}

impl Job<'_> {
    pub fn manifest_key(&self, step: &Step, purpose: Key) -> Key {
        self.keyed(self.recipe.host_tools.and(purpose), step).and(self.source_key())
    }

    pub fn source_key(&self) -> Key {
        match &self.unit.embedded {
            Some(string) => Key::of(string.text.as_bytes()),
            None => {
                self.session.seen.digest(&self.dir().join(self.source_argument())).unwrap_or(Key::new("unreadable"))
            }
        }
    }

    /// The moment to take before a compile reads its files, as [`Search::started`].
    pub fn start_reading(&self) -> i128 {
        // So that a file written just before this run counts as older than it.
        std::thread::sleep((CLOCK_LAG + CLOCK_LAG / 4).saturating_sub(self.session.started.elapsed()));
        file_clock()
    }

    pub fn recall<T: DeserializeOwned>(&self, key: Key) -> Option<Manifest<T>> {
        let manifest: Manifest<T> = self.session.cache.get(key)?;
        manifest.reads.inputs.first_change(self.dir(), &self.session.seen).is_none().then_some(manifest)
    }

    pub fn preprocess(&self, bench: &Bench<'_>, step: &Step) -> Result<Preprocessing> {
        if let Some(string) = &self.unit.embedded {
            bench.write(&self.source_argument(), kernel_text::named(&string.text, &self.unit.source).as_bytes())?;
        }
        let started = self.start_reading();
        let printed = bench.run(step)?.success()?;
        Ok(Preprocessing { text: bench.read(step.output().unwrap_or_default())?, printed, started })
    }

    /// Keeps `result`, unless something that it depends on cannot be watched or changed meanwhile.
    pub fn remember<T: Serialize>(
        &self,
        key: Key,
        step: &Step,
        run: &Preprocessing,
        named: &[String],
        result: T,
    ) -> Manifest<T> {
        let search = Search {
            dir: self.dir(),
            arguments: &self.arguments(step),
            built_in_dirs: self.recipe.built_in_dirs.as_deref(),
            toolkit: &self.recipe.top(),
            started: run.started,
        };
        // A string's scratch copy is gone by the next run.
        let is_copy = |name: &&String| self.unit.embedded.is_some() && name.ends_with(SOURCE);
        let named: Vec<String> = named.iter().filter(|name| !is_copy(name)).cloned().collect();
        let reads = Reads::of(&named, &search, &self.session.seen, &self.session.scans);
        self.keep_manifest(key, Manifest { reads, result })
    }

    pub fn keep_manifest<T: Serialize>(&self, key: Key, manifest: Manifest<T>) -> Manifest<T> {
        if manifest.reads.is_complete() {
            self.session.cache.put(key, &manifest);
        }
        manifest
    }
}
