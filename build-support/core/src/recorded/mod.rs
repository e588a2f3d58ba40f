//! The launches that programs were seen to make: `nvocc-launches.json`.

mod file;
mod matching;
mod stale;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Arch, Extent};
use crate::names::Name;

pub use stale::{Naming, Sighting};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recorded {
    pub entries: Vec<Entry>,
    pub host_code: Vec<HostFile>,
}

/// A file of host code, as it was when the kernels that it names were seen on one GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostFile {
    /// Relative to the file of launches.
    pub file: String,
    pub digest: String,
    pub gpu: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// Their identifiers.
    pub kernels: BTreeSet<String>,
}

/// One shape that a kernel ran at, on one model of GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub symbol: String,
    pub gpu: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    pub arch: Arch,
    pub block: Extent,
    pub dynamic_shared: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Extent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carveout: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperative: bool,
    /// A block of one warp, in grids that never filled the GPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub small_grid: bool,
    /// Its grid never had more than one block.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_block: bool,
    /// The kernel's shapes depend on data. This is the most demanding one with its number of warps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub varies: bool,
    /// Where it stands in the file.
    #[serde(skip)]
    pub line: u32,
}

/// What two symbols of one kernel share, in whichever folder they were compiled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelKey {
    pub signature: String,
    /// Such as `k_cu`, where the kernel is private to that file.
    pub private_to: Option<String>,
}

impl KernelKey {
    pub fn of(symbol: &str) -> Self {
        Self { signature: Name::of(symbol).signature, private_to: private_to(symbol).map(str::to_owned) }
    }
}

/// nvcc marks such a symbol with `<hash of the path>_<length>_<file name>`.
fn private_to(symbol: &str) -> Option<&str> {
    let of_static = || symbol.strip_prefix("__nv_static_")?.split_once("__");
    let (_, module) = symbol.split_once("_GLOBAL__N__").or_else(of_static)?;
    let (_hash, rest) = module.split_once('_')?;
    let (length, name) = rest.split_once('_')?;
    name.get(..length.parse().ok()?)
}
