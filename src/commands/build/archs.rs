//! Tells a build what to compile for.

use std::process::Command;

use nvocc_core::text;
use nvocc_engine::env;
use nvocc_engine::plan::archs::{self, ChosenBy};
use nvocc_engine::tools::toolkit::local_gpus;

use crate::Result;
use crate::context::Context;
use crate::origins::build::Supply;

/// Builders ask the GPU what to compile for, and fail without one.
pub fn supply(context: &Context, command: &mut Command) -> Result<Supply> {
    let (given, config) = (&context.common.archs, context.finder.here()?.config);
    if given.is_empty() && !local_gpus().is_empty() {
        return Ok(Supply::default());
    }
    let choice = archs::to_check(given, &config.defaults)?;
    if !given.is_empty() {
        command.env("NVOCC_ARCHS", text::join(given, ","));
        // CMake's default, for a project that chooses none.
        command.env("CUDAARCHS", text::join(choice.archs.iter().map(|arch| arch.code()), ";"));
    } else if env::unwatched("CUDA_COMPUTE_CAP").is_some() {
        return Ok(Supply { archs: choice.archs, note: None });
    }
    // The lowest, since its PTX runs on all the others.
    command.env("CUDA_COMPUTE_CAP", choice.archs[0].number().to_string());
    if choice.chosen_by != ChosenBy::Default
        && env::unwatched("NVOCC_ARCHS").is_none()
        && config.defaults.build_archs.is_empty()
    {
        // The helper would take the one architecture above for the whole list.
        command.env("NVOCC_ARCHS", text::join(&choice.archs, ","));
    }
    Ok(Supply { note: choice.note(), archs: choice.archs })
}
