//! What a budget can forbid or require of a kernel's machine code.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    Fp64,
    Division,
    LocalMemory,
    TensorCores,
    AsyncCopy,
    Atomics,
}

impl Feature {
    pub const ALL: [Self; 6] =
        [Self::Fp64, Self::Division, Self::LocalMemory, Self::TensorCores, Self::AsyncCopy, Self::Atomics];
    pub const NAMES: [&str; 6] = ["fp64", "division", "local-memory", "tensor-cores", "async-copy", "atomics"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
