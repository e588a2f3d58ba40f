//! Finds, reads and writes the files that users keep: the config, the baseline and recorded launches.

pub mod baseline;
pub mod config;
pub mod host_code;
pub mod launches;
mod whereabouts;

pub use whereabouts::{find_whereabouts, follow_between_packages};
