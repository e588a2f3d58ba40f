//! The baseline on disk: sorted, one line per kernel and architecture.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Baseline, Entry};
use crate::error::{Result, check_version};
use crate::verdict::BlockSizeFrom;
use crate::{bail, error, sizes, text};

const VERSION: u32 = 3;
const REPAIR: &str = "restore it from version control, or delete it and run `cargo nvocc baseline`";

#[derive(Deserialize)]
struct Versioned {
    baseline_version: u32,
}

#[derive(Deserialize)]
struct Stored<Line> {
    kernels: Vec<Line>,
    #[serde(default)]
    built: BTreeSet<String>,
}

/// What a line of version 1 holds and today's do not.
#[derive(Deserialize)]
struct FirstVersion {
    #[serde(default)]
    block_size_from_flag: bool,
}

fn migrate(entry: &mut Entry, old: FirstVersion) {
    entry.block_size_from = old.block_size_from_flag.then_some(BlockSizeFrom::Flag);
    let mut id = entry.id();
    id.move_number_to_variant();
    entry.unit = id.unit;
    entry.variant = id.variant;
}

impl Baseline {
    /// `place` is the file's name, for messages.
    pub fn parse(content: &str, place: &str) -> Result<Self> {
        if let Some(index) = content.lines().position(text::is_conflict_marker) {
            let advice = "keep one side, then run `cargo nvocc baseline`";
            bail!("{place}:{}: the baseline has merge-conflict markers; {advice}", index + 1);
        }
        let malformed = |problem| error!("{place} is not a baseline: {problem}; {REPAIR}");
        let version = serde_json::from_str::<Versioned>(content).map_err(malformed)?.baseline_version;
        check_version(place, version, VERSION)?;
        let Stored { kernels: mut entries, built } = serde_json::from_str(content).map_err(malformed)?;
        check_sizes(&entries).map_err(|problem| error!("{place}: {problem}"))?;
        if version < 2 {
            let lines = serde_json::from_str::<Stored<FirstVersion>>(content).map_err(malformed)?.kernels;
            entries.iter_mut().zip(lines).for_each(|(entry, line)| migrate(entry, line));
        }
        Ok(Self { entries, built })
    }

    pub fn into_json(mut self) -> Result<String> {
        check_sizes(&self.entries).map_err(|problem| error!("the baseline cannot be written: {problem}"))?;
        self.entries.sort_by_cached_key(|entry| (entry.id(), entry.features.clone()));
        let lines = self.entries.iter().map(|entry| Ok(format!("\n    {}", text::json(entry)?)));
        let lines = lines.collect::<Result<Vec<_>>>()?.join(",");
        let built = (!self.built.is_empty()).then(|| text::json(&self.built)).transpose()?;
        let built = text::if_any("  \"built\": ", built, ",\n");
        Ok(format!("{{\n  \"baseline_version\": {VERSION},\n{built}  \"kernels\": [{lines}\n  ]\n}}\n"))
    }
}

fn check_sizes(entries: &[Entry]) -> Result<()> {
    sizes::check(entries.iter().map(|entry| &entry.kernel))
}
