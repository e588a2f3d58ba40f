//! A kernel that differs from its baseline, or from the older report of a diff.

use serde::{Deserialize, Serialize};

use crate::model::Arch;
use crate::names::Name;
use crate::verdict::{self, ChangeKind, Moved};

/// A kernel that differs between two measurements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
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
    /// The kernel's variant.
    pub variant: Option<String>,
    /// The architecture.
    pub arch: Option<Arch>,
    /// The figures that moved.
    pub figures: Vec<Moved>,
}

impl From<&verdict::Change> for Change {
    fn from(change: &verdict::Change) -> Self {
        let verdict::Change { kind, id, symbol, figures } = change.clone();
        let kernel = Name::of(symbol.as_ref().unwrap_or(&id.signature)).readable;
        Self { kind, kernel, symbol, package: id.package, unit: id.unit, variant: id.variant, arch: id.arch, figures }
    }
}
