//! The pure part of nvocc: from measurements, a config and a baseline to a report. It touches no process, file or
//! variable.
//!
//! Not a stable API. Build scripts use `nvocc-build`, which pins this crate's exact version.

mod account;
pub mod baseline;
pub mod config;
mod error;
mod evaluate;
pub mod gpus;
mod invocation;
mod kernel;
mod key;
mod lists;
pub mod model;
pub mod names;
pub mod paths;
pub mod recorded;
pub mod report;
mod rules;
pub mod sizes;
pub mod summary;
mod survey;
pub mod text;
mod verdict;

pub use account::{Whereabouts, account, coverage};
pub use baseline::Baseline;
pub use config::{Bindings, Compiler, Config, Cudart, FilePattern, Output, Target, When, any_selects};
pub use error::{Error, ErrorKind, Result, check_version};
pub use evaluate::{Options, Subject, evaluate, meets, obstacles};
pub use invocation::{CargoOptions, Invocation};
pub use kernel::{
    Attribute, Body, Doubt, Figures, GridSync, Identity, Launch, LaunchBounds, LaunchFrom, Location, Measurement,
    Provenance, Reach, RegisterTrade, Setting, Sides, Slot, Span, Spans, redact_variant,
};
pub use key::Key;
pub use lists::{extend_unique, grouped};
pub use model::{
    Arch, ArchSelector, Certainty, CudaVersion, DEFAULT_STACK, Device, Extent, Hardware, Limiter, Limits, Model,
    Obstacle, Resident, WARP_SIZE,
};
pub use names::{Name, Pattern, Spellings};
pub use report::Report;
pub use rules::{BuiltIn, Feature, Level, Limit, Quantity, Rule};
pub use survey::{
    Failure, Foreign, ForeignLaunch, Gap, Load, LoadedCode, Module, ModuleFrom, Omission, Origin, Outdated, Reason,
    Refusal, RefusedCall, Survey, Unselected,
};
pub use verdict::{
    About, BlockSizeFrom, CodeRules, Demand, Evaluation, Figure, Finding, Launcher, Occupancy, Row, Runs, Verdict,
};
