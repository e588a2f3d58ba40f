//! The pure part of nvocc: from measurements, a config and a baseline to a report. It touches no process, file or
//! variable.
//!
//! Not a stable API. Build scripts use `nvocc-build`, which pins this crate's exact version.

pub mod account;
pub mod baseline;
pub mod config;
pub mod error;
pub mod evaluate;
pub mod kernel;
pub mod key;
pub mod lists;
pub mod model;
pub mod names;
pub mod paths;
pub mod recorded;
pub mod report;
pub mod rules;
pub mod summary;
pub mod survey;
pub mod text;
pub mod verdict;
