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

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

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
#[derive(Clone, Debug, PartialEq)]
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
        Self {
            id: Identity { package, unit: unit.to_owned(), variant: None, signature, arch: figures.arch },
            name: readable,
            is_overloaded: false,
            definition: None,
            provenance: Provenance::default(),
            figures,
            launches: Vec::new(),
        }
    }
}

pub fn mark_overloads(kernels: &mut [Measurement]) {
    let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        namesakes.entry(&kernel.name).or_default().push(index);
    }
    let mut overloaded = Vec::new();
    for group in namesakes.values() {
        if group.iter().any(|index| kernels[*index].id.signature != kernels[group[0]].id.signature) {
            overloaded.extend_from_slice(group);
        }
    }
    for index in overloaded {
        kernels[index].is_overloaded = true;
    }
}
