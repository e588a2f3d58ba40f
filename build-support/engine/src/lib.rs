//! The part of nvocc that finds files and runs compilers, under the helper and the command.
//!
//! Not a stable API. Build scripts use `nvocc-build`, which pins this crate's exact version.

pub mod artifact;
pub mod check;
pub mod env;
pub mod files;
pub mod fingerprint;
pub mod inventory;
pub mod manifest;
pub mod measure;
pub mod nvcc;
pub mod parse;
pub mod plan;
pub mod script;
pub mod sites;
pub mod stored;
pub mod tools;

pub use check::{Judged, Measured, Planned, Project, Settings, TargetChoice};
pub use fingerprint::{Fingerprint, Seen};
pub use inventory::{Inventory, Look};
pub use measure::trial::Trial;
pub use measure::{Artifact, Blob, Keep, Kind, Outcome, Reads, Request, Session};
pub use nvcc::{CommandLine, Mode, Role};
pub use plan::{
    Additions, Embedded, Flags, HostCompiler, Inclusion, Linkage, Package, Plan, Relocation, RustCode, Unit, archs,
    is_rust,
};
pub use tools::cache::Cache;
pub use tools::scratch::Scratch;
pub use tools::toolkit::Toolkit;
pub use tools::{lock, parallel_map, process};
