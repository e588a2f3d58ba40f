//! The baseline on disk: sorted, one line per kernel and architecture.

use std::path::{Path, PathBuf};

use crate::engine::stored::stored;

use super::{Baseline, Entry};
use crate::engine::config::{self, Config};
use crate::engine::error::Result;
use crate::engine::plan::Package;
use crate::engine::{files, text};
use crate::{bail, error};

pub const FILE_NAME: &str = "nvocc-baseline.json";
const VERSION: u32 = 1;

/// Beside the config. Without one, the nearest that exists from `dir` up to `top`, or else a new one in `fallback`.
pub fn path_for(config: &Config, dir: &Path, top: &Path, fallback: &Path) -> PathBuf {
    let mut existing =
        dir.ancestors().take_while(|folder| folder.starts_with(top)).filter(|folder| folder.join(FILE_NAME).exists());
    config.path.as_ref().map_or_else(|| existing.next().unwrap_or(fallback), |_| &config.dir).join(FILE_NAME)
}

/// Says so if `path` is missing while a baseline further up, which no longer applies, has the package's entries.
pub fn bypassed(path: &Path, package: &Package) -> Option<String> {
    package.name.as_ref().filter(|_| !path.exists())?;
    let (top, above) = (config::workspace_root(&package.dir), path.ancestors().skip(2));
    let has_entries = |other: &PathBuf| {
        Baseline::load(other)
            .ok()
            .flatten()
            .is_some_and(|found| found.entries.iter().any(|entry| entry.package == package.name))
    };
    let other = above.take_while(|dir| dir.starts_with(&top)).map(|dir| dir.join(FILE_NAME)).find(has_entries)?;
    Some(format!(
        "the entries of {} in {} are not used, because it has a config of its own; copy that baseline beside the config",
        package.name.as_deref()?,
        files::relative(&other, &top)
    ))
}

struct Versioned {
    baseline_version: u32,
}

stored!(Versioned { baseline_version });

struct Stored {
    kernels: Vec<Entry>,
}

stored!(Stored { kernels });

impl Baseline {
    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let content = files::read_text(path, files::MAX_DATA_BYTES)?;
        let place = path.display();
        if let Some(line) = content
            .lines()
            .position(|line| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)))
        {
            bail!(
                "{place}:{}: the baseline has merge-conflict markers; keep one side, then run `cargo nvocc baseline`",
                line + 1
            );
        }
        let malformed = |problem| {
            error!(
                "{place} is not a baseline: {problem}; restore it from version control, or delete it and run `cargo nvocc baseline`"
            )
        };
        let version = serde_json::from_str::<Versioned>(&content).map_err(malformed)?.baseline_version;
        if version > VERSION {
            bail!(
                "{place} is in format version {version}, from a newer version of nvocc than this one, which reads {VERSION}; update cargo-nvocc and nvocc-build"
            );
        }
        Ok(Some(Self { entries: serde_json::from_str::<Stored>(&content).map_err(malformed)?.kernels }))
    }

    pub fn save(mut self, path: &Path) -> Result<()> {
        self.entries.sort_by(|a, b| a.key().cmp(&b.key()));
        let lines = self.entries.iter().map(|entry| serde_json::to_string(entry).map(|line| format!("\n    {line}")));
        let lines: Vec<String> = lines
            .collect::<std::result::Result<_, _>>()
            .map_err(|problem| error!("cannot write the baseline: {problem}"))?;
        files::write(
            path,
            format!("{{\n  \"baseline_version\": {VERSION},\n  \"kernels\": [{}\n  ]\n}}\n", text::join(lines, ","))
                .as_bytes(),
        )
    }
}
