//! The part of the answer that concerns the whole launch: whether it starts, and how it fills the GPU.

use nvocc_core::model::Launch;
use nvocc_core::{Certainty, Device, Extent, Model, Obstacle, Resident};
use serde::Serialize;

#[derive(Serialize)]
pub struct Outcome {
    pub block: Extent,
    /// Given any opt-in that `obstacles` lists.
    pub can_launch: bool,
    pub obstacles: Vec<Reason>,
    pub cluster_size: Option<u64>,
    pub clusters: Option<u64>,
    /// False where `clusters`, and all that is counted from it, is an upper bound.
    pub clusters_exact: Option<bool>,
    pub largest_cooperative_grid: Option<u64>,
    pub stack_reserved: Option<u64>,
    pub smallest_full_grid: Option<u64>,
    pub waves: Option<Waves>,
}

/// An obstacle as JSON has it.
#[derive(Serialize)]
pub struct Reason {
    pub depends_on: Certainty,
    /// What is wrong, then what to do.
    pub message: String,
}

#[derive(Serialize)]
pub struct Waves {
    pub grid: u64,
    pub waves: u64,
    pub blocks_in_last_wave: u64,
    pub last_wave_idle_percent: f64,
    pub overall_idle_percent: f64,
}

impl Outcome {
    /// `block` is the launch's own, or the one that was chosen for it.
    pub fn of(model: &Model<'_>, launch: &Launch, block: Extent, device: Device<'_>) -> Self {
        let obstacles = model.obstacles(&Launch { block: Some(block), ..*launch }, device);
        let can_launch = obstacles.iter().all(|obstacle| obstacle.certainty() == Certainty::OptIn);
        let reason =
            |own: &Obstacle| Reason { depends_on: own.certainty(), message: format!("{own}; {}", own.remedy()) };
        let cluster_size = model.cluster_size(launch);
        let clusters = cluster_size.and_then(|size| model.resident_clusters(block.threads(), size, device));
        let resident = model.resident_blocks(block.threads(), cluster_size, device).map(Resident::count);
        let wave = resident.filter(|blocks| *blocks > 0);

        let largest_cooperative_grid = match (launch.cooperative, model.limits.has_cooperative_launch()) {
            (false, _) => None,
            (true, false) => Some(0),
            (true, true) => resident,
        };
        let stack_reserved = match device.sms() {
            Some(sms) if (1..=model.limits.max_stack()).contains(&launch.stack) => {
                Some(model.limits.stack_reservation(launch.stack, sms))
            }
            _ => None,
        };
        let waves = match (launch.grid, wave) {
            (Some(grid), Some(wave)) if can_launch => Some(Waves::of(grid.count(), wave)),
            _ => None,
        };
        Self {
            block,
            can_launch,
            obstacles: obstacles.iter().map(reason).collect(),
            cluster_size,
            clusters: clusters.map(Resident::count),
            clusters_exact: clusters.map(Resident::is_exact),
            largest_cooperative_grid,
            stack_reserved,
            smallest_full_grid: wave,
            waves,
        }
    }
}

impl Waves {
    fn of(grid: u64, wave: u64) -> Self {
        let (waves, last) = (grid.div_ceil(wave), (grid - 1) % wave + 1);
        let idle = (wave - last) as f64 * 100.0 / wave as f64;
        Self {
            grid,
            waves,
            blocks_in_last_wave: last,
            last_wave_idle_percent: idle,
            overall_idle_percent: idle / waves as f64,
        }
    }
}
