//! Tells a build what to compile for.

use std::process::Command;

use nvocc_core::text;
use nvocc_engine::{Project, env};

use crate::Result;
use crate::context::Context;
use crate::origins::build::SuppliedArchs;

/// Sets the variables that name the architectures, since builders otherwise ask the GPU and fail without one.
pub fn supply(context: &Context, project: &Project, command: &mut Command) -> Result<SuppliedArchs> {
    let supply = SuppliedArchs::of(context, project)?;
    let Some(lowest) = supply.archs.first() else { return Ok(supply) };
    let is_unset = |name| env::unwatched(name).is_none();
    if supply.is_pinned {
        // CMake's default, for a project that chooses none.
        command.env("CUDAARCHS", text::join(supply.archs.iter().map(|arch| arch.code()), ";"));
    } else if !is_unset("CUDA_COMPUTE_CAP") {
        return Ok(supply);
    }
    // The lowest, since its PTX runs on all the others.
    command.env("CUDA_COMPUTE_CAP", lowest.number().to_string());
    let helper_has_no_list = is_unset("NVOCC_ARCHS") && project.config.defaults.build_archs.is_empty();
    if !context.common.archs.is_empty() || !supply.is_default && helper_has_no_list {
        // The helper would take the one architecture above for the whole list.
        command.env("NVOCC_ARCHS", text::join(&supply.archs, ","));
    }
    Ok(supply)
}
