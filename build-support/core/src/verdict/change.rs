//! What differs between two measurements of a kernel.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ParameterChange;
use crate::kernel::Identity;
use crate::{Arch, Name, text};

/// What ties a finding to its kernel within one report: package, unit, variant, symbol and architecture.
pub type Row<'a> = (Option<&'a str>, &'a str, Option<&'a str>, &'a str, Option<Arch>);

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
    /// Its parameter list, if that has changed. A baseline does not hold one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<ParameterChange>,
    /// Whether its machine code differs. A baseline says so only where that is a regression.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub code_differs: bool,
    /// What differs in its machine code, the gravest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<String>,
}

impl Change {
    /// `symbol` is `None` for a kernel that was removed.
    pub fn new(kind: ChangeKind, id: Identity, symbol: Option<String>, figures: Vec<Moved>) -> Self {
        let kernel = Name::of(symbol.as_ref().unwrap_or(&id.signature)).readable;
        let Identity { package, unit, variant, arch, .. } = id;
        Self { kind, kernel, symbol, package, unit, variant, arch, figures, ..Self::default() }
    }

    /// All that differs, in words.
    pub fn describe(&self) -> String {
        let parameters = self.parameters.iter().map(ToString::to_string);
        let figures = text::list(parameters.chain(self.figures.iter().map(ToString::to_string)));
        let unexplained = (self.code_differs && self.causes.is_empty()).then(|| "other machine code".to_owned());
        text::join(self.causes.iter().chain(&unexplained).chain([&figures]).filter(|words| !words.is_empty()), "; ")
    }

    /// What ties it to its kernel.
    pub fn row(&self) -> Row<'_> {
        let symbol = self.symbol.as_deref().unwrap_or_default();
        (self.package.as_deref(), &self.unit, self.variant.as_deref(), symbol, self.arch)
    }
}

/// One figure before and after.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "FigureChange"))]
pub struct Moved {
    /// Which figure.
    pub figure: Figure,
    /// The older value.
    pub old: Option<f64>,
    /// The newer value.
    pub new: Option<f64>,
    /// For occupancy at another block size than the one that the kernel was judged at: that size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_size: Option<u32>,
}

/// The figures that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Figure {
    Occupancy,
    SpillStores,
    SpillLoads,
    Stack,
    Registers,
    StaticShared,
}

impl Figure {
    pub const ALL: [Self; 6] =
        [Self::Occupancy, Self::SpillStores, Self::SpillLoads, Self::Stack, Self::Registers, Self::StaticShared];
}

impl Moved {
    /// How much worse it got; negative where it is better, and `None` where a side is unknown.
    pub fn loss(&self) -> Option<f64> {
        let growth = self.new? - self.old?;
        Some(if self.figure == Figure::Occupancy { -growth } else { growth })
    }
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.figure {
            Figure::Occupancy => "occupancy",
            Figure::SpillStores => "spill stores",
            Figure::SpillLoads => "spill loads",
            Figure::Stack => "stack",
            Figure::Registers => "registers",
            Figure::StaticShared => "static shared",
        };
        let shown = |value: Option<f64>| match value {
            None => "unknown".to_owned(),
            Some(value) if self.figure == Figure::Occupancy => text::percent(value),
            Some(value) => value.to_string(),
        };
        write!(f, "{name} {} -> {}", shown(self.old), shown(self.new))?;
        self.block_size.map_or(Ok(()), |size| write!(f, " at {size} threads"))
    }
}

/// The direction of a change, worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ChangeKind {
    /// Lost occupancy, more spills or stack, or worse machine code, and no gain.
    Worse,
    /// Both gains and losses.
    Trade,
    /// Only in the newer measurement.
    Added,
    /// Only in the older measurement.
    Removed,
    /// Neither a gain nor a loss beyond the tolerances, as with fewer registers alone.
    #[default]
    Changed,
    /// More occupancy or less spilling, and nothing worse.
    Better,
}
