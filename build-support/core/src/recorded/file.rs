//! Reads the text of the file.

use serde::Deserialize;

use super::{Entry, HostFile, Recorded};
use crate::error::{Result, check_version};
use crate::{bail, error, sizes, text};

const REPAIR: &str = "restore it from version control, or replace it with `cargo nvocc record --fresh -- COMMAND`";

#[derive(Deserialize)]
struct Versioned {
    launches_version: u32,
}

#[derive(Deserialize)]
struct Stored {
    launches: Vec<Entry>,
    #[serde(default)]
    host_code: Vec<HostFile>,
}

impl Recorded {
    pub const VERSION: u32 = 1;

    /// `name` is the file's, for messages.
    pub fn parse(content: &str, name: &str) -> Result<Self> {
        if let Some(index) = content.lines().position(text::is_conflict_marker) {
            bail!("{name}:{}: it has merge-conflict markers; keep the launches of both sides", index + 1);
        }
        let malformed = |problem| error!("{name} is not a file of recorded launches: {problem}; {REPAIR}");
        let version = serde_json::from_str::<Versioned>(content).map_err(malformed)?.launches_version;
        check_version(name, version, Self::VERSION)?;
        let Stored { launches: mut entries, host_code } = serde_json::from_str(content).map_err(malformed)?;
        number_lines(&mut entries, content);
        for entry in &entries {
            sizes::check_symbol(&entry.symbol).map_err(|problem| error!("{name}:{}: {problem}", entry.line))?;
            if let Some(fault) = fault(entry) {
                bail!("{name}:{}: {fault}; {REPAIR}", entry.line);
            }
        }
        Ok(Self { entries, host_code })
    }
}

/// Each entry has this key once, however the file is laid out.
fn number_lines(entries: &mut [Entry], content: &str) {
    let mut lines = Vec::new();
    for (index, line) in content.lines().enumerate() {
        lines.extend(line.matches("\"symbol\"").map(|_| index as u32 + 1));
    }
    let is_sure = lines.len() == entries.len();
    for (index, entry) in entries.iter_mut().enumerate() {
        entry.line = if is_sure { lines[index] } else { 1 };
    }
}

fn fault(entry: &Entry) -> Option<&'static str> {
    if entry.symbol.is_empty() {
        Some("`symbol` is empty")
    } else if entry.block.count() == 0 {
        Some("a side of `block` is 0")
    } else if entry.cluster.is_some_and(|cluster| cluster.count() == 0) {
        Some("a side of `cluster` is 0")
    } else if entry.carveout > Some(100) {
        Some("`carveout` is a percentage, and passes 100")
    } else {
        None
    }
}
