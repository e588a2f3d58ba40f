//! Chooses the launch shape that a kernel is judged at.

use super::budget::Effective;
use crate::engine::error::Result;
use crate::engine::model::{Fit, Hardware, Limits, Model, WARP_SIZE};
use crate::engine::report::{BlockSizeFrom, Kernel, Occupancy};
use crate::engine::rules;

/// What the command line says of every launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub block_size: Option<u32>,
    pub dynamic_shared: Option<u64>,
}

/// A judged kernel's model, with dynamic shared memory as it is at the judged block size.
pub fn model_of<'a>(kernel: &Kernel, limits: &'a Limits) -> Option<Model<'a>> {
    let occupancy = kernel.occupancy.as_ref();
    let per_thread = occupancy.and_then(|at| at.dynamic_shared_per_thread).unwrap_or(0);
    let for_threads = per_thread.saturating_mul(occupancy.map_or(0, |at| at.block_size).into());
    Some(Model {
        static_shared: kernel.static_shared?,
        barriers: kernel.barriers.unwrap_or(0),
        max_threads: kernel.bound_threads(),
        dynamic_shared: occupancy.and_then(|at| at.dynamic_shared).unwrap_or(0).saturating_sub(for_threads),
        dynamic_shared_per_thread: per_thread,
        carveout: occupancy.and_then(|at| at.carveout),
        ..Model::new(limits, kernel.registers?)
    })
}

/// Fills in the kernel's occupancy and block sizes, where its figures allow.
pub(super) fn settle<'a>(
    kernel: &mut Kernel,
    hardware: &'a Hardware,
    budget: &Effective<'_>,
    launch: Launch,
) -> Result<Option<(Model<'a>, Fit)>> {
    (kernel.occupancy, kernel.max_block_size, kernel.suggested_block_size) = (None, None, None);
    let Some(mut model) =
        kernel.arch.map(|arch| hardware.limits(arch)).transpose()?.and_then(|limits| model_of(kernel, limits))
    else {
        return Ok(None);
    };
    let per_thread = budget.dynamic_shared_per_thread.filter(|_| launch.dynamic_shared.is_none());
    let dynamic_shared = launch.dynamic_shared.or(budget.dynamic_shared);
    (model.dynamic_shared, model.dynamic_shared_per_thread, model.carveout) =
        (dynamic_shared.unwrap_or(0), per_thread.unwrap_or(0), budget.carveout);

    let required = kernel.launch_bounds.and_then(|bounds| bounds.required_threads);
    let (bound, suggested) = (kernel.bound_threads(), model.suggested_block_size());
    let given = [
        (launch.block_size.map(|size| required.unwrap_or(size.min(bound.unwrap_or(size)))), BlockSizeFrom::Flag),
        (budget.own_block_size, BlockSizeFrom::Config),
        // ptxas accepts bounds that no block could reach.
        (
            bound.map(|threads| required.unwrap_or(threads.min(model.limits.max_block_size))),
            BlockSizeFrom::LaunchBounds,
        ),
        (budget.general_block_size, BlockSizeFrom::Config),
    ];
    let (block_size, from) = given
        .into_iter()
        .find_map(|(size, from)| Some((size?, from)))
        .unwrap_or_else(|| (best(&model, budget, suggested), BlockSizeFrom::Best));
    let fit = model.at(block_size);
    kernel.max_block_size = Some(model.max_block_size());
    kernel.suggested_block_size = Some(required.filter(|size| model.at(*size).blocks > 0).unwrap_or(suggested));
    kernel.occupancy = Some(Occupancy {
        dynamic_shared: (dynamic_shared.is_some() || per_thread.is_some()).then(|| model.dynamic_shared_at(block_size)),
        dynamic_shared_per_thread: per_thread,
        carveout: model.carveout,
        ..Occupancy::new(&fit, from)
    });
    Ok(Some((model, fit)))
}

/// The suggested size, unless only a smaller one can meet `min-blocks`.
fn best(model: &Model<'_>, budget: &Effective<'_>, suggested: u32) -> u32 {
    let wanted = budget.holding(rules::MIN_BLOCKS).and_then(|held| held.limit.warn.or(held.limit.deny));
    let nearest = |wanted: f64| {
        model.block_sizes().map(|size| model.at(size)).max_by_key(|fit| (fit.blocks.min(wanted as u32), fit.warps))
    };
    let size = wanted.and_then(nearest).filter(|fit| fit.blocks > 0).map_or(suggested, |fit| fit.block_size);
    if size == 0 { WARP_SIZE } else { size }
}
