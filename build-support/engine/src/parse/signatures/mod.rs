//! The parameters of kernels: from cicc's listing of device code or, where there is no compiler, from the source.

mod declarator;
mod instances;
mod layout;
pub mod listing;
mod reader;
pub mod source;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;

use nvocc_core::text;
use serde::{Deserialize, Serialize};

pub use types::{Scalar, Type};

/// Those of one unit on one architecture.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signatures {
    /// By symbol. From a source, by name and parameters.
    pub kernels: BTreeMap<String, Vec<Parameter>>,
    /// The enumerators of each enum that a parameter has, by its qualified name.
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
    /// By symbol, the names that have an enum argument spelled out.
    pub labels: BTreeMap<String, String>,
}

/// What a report says of a kernel's declaration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    /// Such as `const float* x, int n`.
    pub parameters: String,
    pub label: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Option<String>,
    /// Without typedefs.
    pub kind: Type,
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.kind, text::if_any(" ", self.name.as_ref(), ""))
    }
}

impl Signatures {
    pub fn from_json(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// By symbol.
    pub fn declared(&self) -> BTreeMap<String, Declared> {
        let of = |symbol, list| Declared { parameters: text::list(list), label: self.labels.get(symbol).cloned() };
        self.kernels.iter().map(|(symbol, parameters)| (symbol.clone(), of(symbol, parameters))).collect()
    }
}
