//! The figures that a project has accepted, and how a new measurement compares with them.

mod compare;
mod entry;
mod file;
mod pairing;

use std::collections::BTreeSet;
use std::path::Path;

pub use compare::{Comparison, Update};
pub use entry::Entry;
pub use file::{FILE_NAME, bypassed, path_for};

use super::model::Arch;
use super::report::Report;

pub const COMMAND: &str = "cargo nvocc baseline";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    pub entries: Vec<Entry>,
}

/// What a run looked at, which tells a vanished kernel from one that was not measured.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub package: Option<String>,
    pub units: BTreeSet<(String, Option<Arch>)>,
    /// It holds every unit of the package.
    pub complete: bool,
}

impl Baseline {
    /// The entries that a judged report would have.
    pub fn of(report: &Report) -> Self {
        Self { entries: entry::entries(report) }
    }
}

impl Coverage {
    /// Whether the run would have seen the entry's kernel if it were still where it was.
    fn covers(&self, entry: &Entry, root: &Path, archs: &BTreeSet<Option<Arch>>) -> bool {
        let arch = entry.arch.map(Arch::base);
        let measured = || {
            self.units
                .range((entry.unit.clone(), None)..)
                .take_while(|(unit, _)| *unit == entry.unit)
                .any(|(_, own)| own.map(Arch::base) == arch)
        };
        let is_gone = || !entry.unit.starts_with('$') && !root.join(&entry.unit).exists();
        entry.package == self.package && archs.contains(&arch) && (self.complete || measured() || is_gone())
    }
}
