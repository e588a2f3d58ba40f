//! The report: what every input becomes and every format renders. Its JSON form is stable.

/// Gives a struct the traits that every part of the report has.
macro_rules! wire {
    ($($(#[$outer:meta])* pub struct $name:ident { $($(#[$inner:meta])* pub $field:ident: $kind:ty,)* })*) => {$(
        $(#[$outer])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema), schemars(default))]
        pub struct $name { $($(#[$inner])* pub $field: $kind,)* }

        stored!(optional $name { $($field),* });
    )*};
}

mod change;
mod finding;
mod kernel;

pub use change::{Change, ChangeKind, FigureChange};
pub use finding::{BudgetSource, Finding};
pub use kernel::{BlockSizeFrom, Kernel, LaunchBounds, Occupancy};

use super::model::Arch;
use super::rules::Level;
use super::stored::stored;

pub const SCHEMA_VERSION: u32 = 1;

wire! {
    /// Every kernel that was measured, and what the rules found.
    #[non_exhaustive]
    pub struct Report {
        /// The version of the JSON form.
        pub schema_version: u32,
        /// One entry per package, unit, symbol and architecture.
        pub kernels: Vec<Kernel>,
        /// Broken budgets and other findings, one per kernel and architecture.
        pub findings: Vec<Finding>,
        /// What could not be measured. A report with failures is never a pass.
        #[doc(hidden)]
        pub failures: Vec<Failure>,
        /// What differs from the baseline, or from the older report of a diff.
        #[doc(hidden)]
        pub changes: Vec<Change>,
        /// How many findings the baseline excused.
        #[doc(hidden)]
        pub excused: u32,
        /// Remarks on the run as a whole.
        #[doc(hidden)]
        pub notes: Vec<String>,
        /// What the project has that the run did not take into account. Each is also a finding.
        #[doc(hidden)]
        pub gaps: Vec<String>,
        /// Where each package's paths start.
        #[doc(hidden)]
        pub packages: Vec<PackageRoot>,
        /// The part of the work that this report holds, under `--shard`.
        #[doc(hidden)]
        pub shard: Option<Shard>,
        /// The run's `--block-size`.
        #[doc(hidden)]
        pub block_size: Option<u32>,
        /// The run's `--dynamic-shared`.
        #[doc(hidden)]
        pub dynamic_shared: Option<u64>,
    }

    /// Something that could not be measured.
    pub struct Failure {
        /// The cargo package.
        pub package: Option<String>,
        /// The file.
        pub unit: Option<String>,
        /// The architectures that failed in this way.
        pub archs: Vec<Arch>,
        /// What went wrong, with the compiler's own words.
        pub message: String,
    }

    /// The folder that a package's paths are relative to.
    pub struct PackageRoot {
        /// The package; null for inputs outside any.
        pub name: Option<String>,
        /// The folder, relative to the repository's root.
        pub dir: String,
    }

    /// One part of a sharded check.
    pub struct Shard {
        /// K of `--shard K/N`.
        pub index: u32,
        /// N of `--shard K/N`.
        pub count: u32,
        /// Equal in the shards of one check.
        pub plan: String,
        /// Whether the shards together cover everything that the config names.
        pub complete: bool,
    }
}

impl Report {
    /// Whether everything was measured and no finding is an error.
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.count(Level::Error) == 0
    }

    #[doc(hidden)]
    pub fn new() -> Self {
        Self { schema_version: SCHEMA_VERSION, ..Self::default() }
    }

    /// An empty report of a run with these flags.
    #[doc(hidden)]
    pub fn at(block_size: Option<u32>, dynamic_shared: Option<u64>) -> Self {
        Self { block_size, dynamic_shared, ..Self::new() }
    }

    #[doc(hidden)]
    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    /// Adds a failure, joined with one that differs only in its architectures.
    #[doc(hidden)]
    pub fn fail(&mut self, failure: Failure) {
        let same = |known: &&mut Failure| {
            (&known.package, &known.unit, &known.message) == (&failure.package, &failure.unit, &failure.message)
        };
        match self.failures.iter_mut().find(same) {
            Some(known) => extend_unique(&mut known.archs, failure.archs),
            None => self.failures.push(failure),
        }
    }

    #[doc(hidden)]
    pub fn absorb(&mut self, other: Report) {
        self.kernels.extend(other.kernels);
        self.findings.extend(other.findings);
        self.failures.extend(other.failures);
        self.changes.extend(other.changes);
        self.excused += other.excused;
        extend_unique(&mut self.notes, other.notes);
        extend_unique(&mut self.gaps, other.gaps);
        extend_unique(&mut self.packages, other.packages);
    }
}

pub fn extend_unique<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
