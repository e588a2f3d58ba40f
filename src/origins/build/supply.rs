//! What stands in for this machine's GPUs during a build.

use nvocc_core::Arch;
use nvocc_engine::Project;
use nvocc_engine::plan::archs::{self, ChosenBy};
use nvocc_engine::tools::toolkit::local_gpus;

use crate::Result;
use crate::context::Context;

#[derive(Default)]
pub struct SuppliedArchs {
    /// Empty where a real GPU answers for itself.
    pub archs: Vec<Arch>,
    /// They are the same on every machine: `--arch`, or the `archs` of a config that names its build.
    pub is_pinned: bool,
    /// Nothing chose them, so they are the default architecture.
    pub is_default: bool,
    pub note: Option<String>,
}

impl SuppliedArchs {
    pub fn of(context: &Context, project: &Project) -> Result<Self> {
        let common = &context.common;
        let config = &project.config;
        let is_stated = config.build.is_some() && !config.defaults.archs.is_empty();
        let is_pinned = is_stated || !common.archs.is_empty();
        if !is_pinned && !local_gpus().is_empty() {
            return Ok(Self::default());
        }
        let choice = archs::to_check(&common.archs, &config.defaults)?;
        Ok(Self {
            note: choice.note(),
            is_default: choice.chosen_by == ChosenBy::Default,
            archs: choice.archs,
            is_pinned,
        })
    }
}
