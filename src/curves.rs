//! The three what-if curves: occupancy against block size, registers and shared memory.

use nvocc_core::{Model, WARP_SIZE};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    BlockSize,
    Registers,
    Shared,
}

/// On the register and shared axes, the last value that still gives this occupancy.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub value: u64,
    pub blocks_per_sm: u32,
    pub percent: f64,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::BlockSize, Self::Registers, Self::Shared];

    pub fn value(self, model: &Model<'_>, block_size: u32) -> u64 {
        match self {
            Self::BlockSize => block_size.into(),
            Self::Registers => model.registers.into(),
            Self::Shared => model.shared_at(block_size),
        }
    }

    /// All that the curve depends on, beside the architecture.
    pub fn held_fixed(self, model: &Model<'_>, block_size: u32) -> impl std::fmt::Debug {
        let others = Self::ALL.map(|axis| if axis == self { 0 } else { axis.value(model, block_size) });
        let Model { barriers, carveout, max_threads, in_clusters, is_oversized, dynamic_shared_per_thread, .. } =
            *model;
        let fixed_shared = (self == Self::BlockSize).then(|| model.shared_at(0));
        (others, barriers, carveout, max_threads, in_clusters, is_oversized, dynamic_shared_per_thread, fixed_shared)
    }
}

pub fn curve(model: &Model<'_>, block_size: u32, axis: Axis) -> Vec<Point> {
    let limits = model.limits;
    let (step, end) = match axis {
        Axis::BlockSize => (WARP_SIZE, limits.max_block_size),
        Axis::Registers => (1, limits.registers_per_thread),
        // A config can describe a unit of one byte.
        Axis::Shared => (limits.shared_unit.max(limits.shared_opt_in / 4096), limits.shared_opt_in),
    };
    let point = |value: u32| {
        let fit = match axis {
            Axis::BlockSize => model.at(value),
            Axis::Registers => Model { registers: value, ..*model }.at(block_size),
            Axis::Shared => model.with_shared(value.into()).at(block_size),
        };
        Point { value: value.into(), blocks_per_sm: fit.blocks, percent: fit.percent }
    };
    let mut points: Vec<Point> = Vec::new();
    for next in (u32::from(axis != Axis::Shared)..=end.div_ceil(step)).map(|index| point((index * step).min(end))) {
        points.pop_if(|last| axis != Axis::BlockSize && last.blocks_per_sm == next.blocks_per_sm);
        points.push(next);
    }
    points
}
