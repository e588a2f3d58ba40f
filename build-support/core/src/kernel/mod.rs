//! A kernel as it was measured, before any config has a say.

mod doubt;
mod figures;
mod identity;
mod launch;
mod redact;
mod setting;
mod slot;
mod span;
mod variants;

pub use doubt::Doubt;
pub use figures::{Body, Figures, GridSync, LaunchBounds, RegisterTrade};
pub use identity::Identity;
pub use launch::{Launch, LaunchFrom, Reach, Sides};
pub use redact::redact_variant;
pub use setting::{Attribute, Setting};
pub use slot::Slot;
pub use span::{Span, Spans};
pub use variants::{Provenance, name_variants};

use serde::{Deserialize, Serialize};

use crate::grouped;
use crate::names::{self, Name};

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
    /// `name` with its enum arguments by name, where cicc listed them. A binary has none, so it identifies nothing.
    pub label: Option<String>,
    /// Whether `name` is also that of a kernel with other parameters.
    pub is_overloaded: bool,
    pub definition: Option<Location>,
    /// Such as `const float* x, int n`, where cicc listed them.
    pub parameters: Option<String>,
    /// The helper gives it a typed launcher, which sets its opt-ins and launches at the shape that the config states.
    pub has_launcher: bool,
    pub provenance: Provenance,
    pub figures: Figures,
    /// Empty where none was found, or none was looked for.
    pub launches: Vec<Launch>,
    /// The attributes that its own unit gives it, which the launches in other units may meet.
    pub settings: Vec<Setting>,
    /// What the command read in its machine code, in the command's own form.
    pub profile: Option<serde_json::Value>,
}

impl Measurement {
    pub fn new(figures: Figures, package: Option<&str>, unit: &str) -> Self {
        let Name { readable, signature } = Name::of(&figures.symbol);
        let package = package.map(str::to_owned);
        let id = Identity { package, unit: unit.to_owned(), variant: None, signature, arch: figures.arch };
        Self { id, name: readable, figures, ..Self::default() }
    }

    /// The name for people.
    pub fn shown(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    /// The same, cut to fit a message.
    pub fn in_message(&self) -> String {
        crate::text::shorten(self.shown(), 100)
    }

    pub(crate) fn is_toolkits(&self) -> bool {
        names::is_toolkits(&self.name, self.definition.as_ref().map(|at| at.file.as_str()))
    }

    /// Whether a launch may have dynamic shared memory that nothing shows.
    pub fn may_use_dynamic_shared(&self) -> bool {
        self.figures.uses_dynamic_shared != Some(false)
    }

    /// Those that the program may make here, and whose block or dynamic shared memory it computes.
    pub fn computed_launches(&self) -> impl Iterator<Item = &Launch> {
        let is_computed = |launch: &&Launch| launch.block.is_none() || launch.dynamic_shared.is_none();
        self.launches.iter().filter(|launch| launch.reach != Reach::Never).filter(is_computed)
    }

    /// Those of them that no recording from this architecture fits.
    pub fn open_launches(&self) -> impl Iterator<Item = &Launch> {
        self.computed_launches().filter(|site| !self.own_recordings().any(|recorded| site.fits(recorded)))
    }

    fn own_recordings(&self) -> impl Iterator<Item = &Launch> {
        self.launches.iter().filter(|launch| launch.from == LaunchFrom::Recorded && launch.reach > Reach::Hidden)
    }

    /// Whether host code or a recording from this architecture shows how it is launched.
    pub fn has_own_launches(&self) -> bool {
        let is_site = |launch: &Launch| launch.from == LaunchFrom::Site && launch.reach != Reach::Unclear;
        self.launches.iter().any(is_site) || self.own_recordings().next().is_some()
    }

    /// Whether nothing is left to assume about its launches.
    pub fn knows_launches(&self) -> bool {
        self.has_own_launches() && self.open_launches().next().is_none()
    }
}

pub fn mark_overloads(kernels: &mut [Measurement]) {
    for group in grouped(0..kernels.len(), |index| &kernels[*index].name) {
        if group.iter().any(|index| kernels[*index].id.signature != kernels[group[0]].id.signature) {
            group.into_iter().for_each(|index| kernels[index].is_overloaded = true);
        }
    }
}
