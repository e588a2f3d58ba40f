//! The stages of a check, for the helper and the command alike. Each takes a value and returns the next.

mod headers;
mod judge;
mod measure;
mod planned;
mod recordings;
pub mod shorthands;

use nvocc_core::{Options, Result};

pub use judge::{Baselines, Judged, judge, load_baselines};
pub use measure::{Compilers, Measured, measure};
pub use planned::{Planned, Project, TargetChoice};
pub use recordings::HostSearch;

use crate::measure::Keep;
use crate::measure::trial::Trial;

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub keep: Keep,
    pub trial: Option<&'a Trial>,
    pub options: Options,
    /// For a command that wants the kernels, and not the verdict.
    pub ignores_baselines: bool,
    pub host_search: HostSearch,
}

/// Measures and judges the packages. Also returns the baselines that it judged them by.
pub fn check(
    packages: Vec<Planned>,
    compilers: Compilers<'_>,
    settings: &Settings<'_>,
) -> Result<(Vec<Judged>, Baselines)> {
    let measured = measure(packages, compilers, settings.keep, settings.trial)?;
    let baselines = if settings.ignores_baselines { Baselines::new() } else { load_baselines(&measured)? };
    Ok((judge(measured, &baselines, settings, true), baselines))
}
