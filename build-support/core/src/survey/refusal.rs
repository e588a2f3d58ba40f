//! A call that a simulated GPU refused, and that no measured kernel's launch stands for.

use serde::{Deserialize, Serialize};

use crate::model::Arch;

/// A load, an opt-in or a launch with no figures, which was refused on a simulated GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Refusal {
    /// The cargo package.
    pub package: Option<String>,
    /// The program's name.
    pub program: String,
    /// What it tried.
    pub call: RefusedCall,
    /// The kernel that it was after, if that is known.
    pub symbol: Option<String>,
    /// The GPU's architecture.
    pub arch: Option<Arch>,
    /// CUDA's error and its cause.
    pub message: String,
    /// What to do.
    pub help: String,
    /// Whether the program then loaded or launched the kernel another way.
    pub answered: bool,
}

/// What a program tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum RefusedCall {
    /// To load a module or find a kernel in it.
    #[default]
    Load,
    /// To give a kernel more dynamic shared memory.
    OptIn,
    /// To launch a handle that is no kernel's, or with a shape that a typed launcher turns down.
    Launch,
}
