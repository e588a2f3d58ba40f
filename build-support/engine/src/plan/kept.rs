//! The files that a real build's call of nvcc left, which spare a compile of the same unit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nvocc_core::{Arch, Key, Location};
use serde::{Deserialize, Serialize};

use crate::fingerprint::Fingerprint;
use crate::parse::commands::Step;
use crate::parse::signatures::Declared;

/// What the call left of one source.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    /// The folder that holds the files.
    pub dir: PathBuf,
    /// Where nvcc ran.
    pub cwd: PathBuf,
    pub toolkit: Option<String>,
    /// The flags that the files answer for.
    pub flags: Vec<String>,
    pub modules: Vec<Module>,
    /// `None` where the source launches nothing.
    pub host_code: Option<HostFiles>,
    /// As in [`crate::Reads`].
    pub may_adapt: bool,
    /// What the compile read.
    pub inputs: Fingerprint,
    /// For each copy that it read, the file that the user edits.
    pub originals: BTreeMap<PathBuf, PathBuf>,
    /// The source cannot be compiled again, so only these files can answer.
    pub is_unrepeatable: bool,
}

/// One source on one virtual architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    pub arch: Arch,
    pub ptx: String,
    pub ptx_key: Key,
    pub ships_ptx: bool,
    /// `ptx` may then hold no PTX.
    pub for_optimized_link: bool,
    /// By symbol or, where nvcc keeps no listing, by identifier.
    pub locations: BTreeMap<String, Location>,
    /// By symbol. Empty where nvcc keeps no listing.
    pub declared: BTreeMap<String, Declared>,
    pub assemblies: Vec<Assembly>,
}

/// One run of ptxas or nvlink.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assembly {
    pub arch: Arch,
    pub options: Vec<String>,
    /// `None` where it cannot be told from another run's.
    pub log: Option<String>,
    pub cubin: String,
}

/// What launches are read from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostFiles {
    /// cudafe++ and the host compiler.
    pub steps: Vec<Step>,
    pub split: String,
    pub stub: String,
    /// Of the content of both.
    pub key: Key,
}

/// What a device link left.
#[derive(Clone, Debug)]
pub struct KeptLink {
    pub dir: PathBuf,
    /// The name of its output in a report.
    pub output: String,
    pub runs: Vec<Assembly>,
}
