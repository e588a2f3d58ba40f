//! The figures that a project has accepted, and how a new measurement compares with them.

mod compare;
mod entry;
mod file;
mod launches;
mod pairing;
mod update;

use std::collections::BTreeSet;

use crate::verdict::Verdict;

pub use compare::{Comparison, Diff, Pair, diff};
pub use entry::Entry;
pub use update::{Acceptance, Update};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    pub entries: Vec<Entry>,
    /// The packages whose entries come from the flags of their real build. Outside cargo, the name is empty.
    pub built: BTreeSet<String>,
}

impl Baseline {
    pub fn of(verdicts: &[Verdict]) -> Self {
        Self { entries: verdicts.iter().map(Entry::of).collect(), ..Self::default() }
    }
}
