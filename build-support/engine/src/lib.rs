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
