//! A kernel as it was measured, before any config has a say.

mod doubt;
mod figures;
mod identity;
mod launch;
mod redact;
mod variants;

pub use doubt::Doubt;
pub use figures::{Figures, LaunchBounds, RegisterTrade};
pub use identity::Identity;
pub use launch::{Launch, LaunchFrom, Sides};
pub use redact::redact_variant;
pub use variants::{Provenance, name_variants};

use serde::{Deserialize, Serialize};

use crate::grouped;
use crate::names::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One kernel on one architecture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement {
    pub id: Identity,
    /// Such as `blur<5>`.
    pub name: String,
    /// Whether `name` is also that of a kernel with other parameters.
    pub is_overloaded: bool,
    pub definition: Option<Location>,
    pub provenance: Provenance,
    pub figures: Figures,
    /// Empty where none was found, or none was looked for.
    pub launches: Vec<Launch>,
}

impl Measurement {
    pub fn new(figures: Figures, package: Option<&str>, unit: &str) -> Self {
        let Name { readable, signature } = Name::of(&figures.symbol);
        let package = package.map(str::to_owned);
        let id = Identity { package, unit: unit.to_owned(), variant: None, signature, arch: figures.arch };
        Self { id, name: readable, figures, ..Self::default() }
    }
}

pub fn mark_overloads(kernels: &mut [Measurement]) {
    for group in grouped(0..kernels.len(), |index| &kernels[*index].name) {
        if group.iter().any(|index| kernels[*index].id.signature != kernels[group[0]].id.signature) {
            group.into_iter().for_each(|index| kernels[index].is_overloaded = true);
        }
    }
}
