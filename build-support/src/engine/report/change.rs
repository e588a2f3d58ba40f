//! What differs between two measurements.

use crate::engine::model::Arch;
use crate::engine::stored::stored;

wire! {
    /// A kernel that differs between two measurements.
    pub struct Change {
        /// The direction of the change.
        pub kind: ChangeKind,
        /// The kernel's readable name.
        pub kernel: String,
        /// Its symbol, unless it was removed.
        pub symbol: Option<String>,
        /// The cargo package.
        pub package: Option<String>,
        /// The file that was compiled or read.
        pub unit: String,
        /// The architecture.
        pub arch: Option<Arch>,
        /// The figures that moved.
        pub figures: Vec<FigureChange>,
    }

    /// One figure before and after.
    pub struct FigureChange {
        /// `occupancy`, `spill_stores`, `spill_loads`, `stack`, `registers` or `static_shared`.
        pub figure: String,
        /// The older value.
        pub old: Option<f64>,
        /// The newer value.
        pub new: Option<f64>,
    }
}

/// The direction of a change, worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema), schemars(rename_all = "kebab-case"))]
pub enum ChangeKind {
    /// Lost occupancy, or more spills or stack.
    Worse,
    /// Only in the newer measurement.
    Added,
    /// Only in the older measurement.
    Removed,
    /// Figures moved at no cost in occupancy, or within the tolerances.
    #[default]
    Changed,
    /// Something improved and nothing got worse.
    Better,
}

stored!(
    enum ChangeKind {
        Worse = "worse",
        Added = "added",
        Removed = "removed",
        Changed = "changed",
        Better = "better",
    }
);
