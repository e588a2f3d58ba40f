//! Whether a launch can start.

use super::{Device, Extent, Limiter, Limits, Model, Obstacle};

/// The most blocks in a cluster without an opt-in.
pub const PORTABLE_CLUSTER_SIZE: u32 = 8;

/// What a launch asks for beyond the kernel's [`Model`]. What is `None` is not judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub block: Option<Extent>,
    /// In blocks, also where there are clusters.
    pub grid: Option<Extent>,
    pub cluster: Option<Extent>,
    pub cooperative: bool,
    /// Bytes per thread.
    pub stack: u64,
}

/// These follow from the generation, so an architecture that a config describes has them too.
impl Limits {
    pub fn max_block_extent(&self) -> Extent {
        Extent([self.max_block_size, self.max_block_size, 64])
    }

    pub fn max_grid_extent(&self) -> Extent {
        match self.number {
            ..20 => Extent([65_535, 65_535, 1]),
            20..30 => Extent([65_535; 3]),
            _ => Extent([(1 << 31) - 1, 65_535, 65_535]),
        }
    }

    /// Bytes per thread.
    pub fn max_stack(&self) -> u64 {
        if self.number < 20 { 16 << 10 } else { 512 << 10 }
    }

    /// The bytes that an SM gains in the oversized mode of sm_107, by its largest carve-out.
    pub fn oversize(&self) -> u64 {
        let largest = u64::from(self.carveouts_kib.last().copied().unwrap_or(0)) << 10;
        if self.number == 107 { largest.saturating_sub(self.shared_per_sm.into()) } else { 0 }
    }

    pub fn has_cooperative_launch(&self) -> bool {
        self.number >= 60
    }

    /// The most blocks in a cluster, with the opt-in. `None` where there are no clusters.
    pub fn max_cluster_size(&self) -> Option<u32> {
        match self.number {
            ..90 => None,
            // CUDA 12 calls sm_110 sm_101.
            101 | 110 => Some(PORTABLE_CLUSTER_SIZE),
            // The driver predicts clusters of 17, but they never launch.
            _ => Some(16),
        }
    }
}

impl Model<'_> {
    /// Everything that stands in the way of the launch, the most certain first. Empty if nothing is known to.
    pub fn obstacles(&self, launch: &Launch, device: Device<'_>) -> Vec<Obstacle> {
        let mut found = Vec::new();
        self.judge_extents(launch, &mut found);
        self.judge_resources(launch, &mut found);
        self.judge_cluster(launch, &mut found);
        if launch.cooperative && !self.limits.has_cooperative_launch() {
            found.push(Obstacle::NoCooperativeLaunch);
        }
        // Residency means nothing for a launch that no GPU of the architecture starts.
        if !found.iter().any(Obstacle::is_certain) {
            found.extend(self.residency_obstacle(launch, device));
        }
        found.sort_by_key(Obstacle::certainty);
        found
    }

    fn judge_extents(&self, launch: &Launch, found: &mut Vec<Obstacle>) {
        if [launch.block, launch.grid, launch.cluster].iter().flatten().any(|extent| extent.count() == 0) {
            found.push(Obstacle::Empty);
        }
        if let Some(block) = launch.block {
            let (threads, most) = (block.count(), self.limits.max_block_size);
            if threads > most.into() {
                found.push(Obstacle::BlockSize { threads, most });
            } else if let Some((axis, side, most)) = first_side_past(block, self.limits.max_block_extent()) {
                found.push(Obstacle::BlockExtent { axis, side, most });
            } else if threads > self.thread_limit().into() {
                found.push(Obstacle::LaunchBounds { threads, most: self.thread_limit() });
            }
        }
        if let Some(grid) = launch.grid
            && let Some((axis, side, most)) = first_side_past(grid, self.limits.max_grid_extent())
        {
            found.push(Obstacle::GridExtent { axis, side, most });
        }
    }

    fn judge_resources(&self, launch: &Launch, found: &mut Vec<Obstacle>) {
        let limits = self.limits;
        // What one thread cannot have, no block can. A block that is too large has been reported as that.
        let threads = launch.block.map_or(1, Extent::threads);
        let fit = self.at(threads);
        let exhausted = |limiter| fit.allowed.contains(&(limiter, Some(0)));

        if self.registers > limits.registers_per_thread {
            found.push(Obstacle::ThreadRegisters { registers: self.registers, most: limits.registers_per_thread });
        } else if exhausted(Limiter::Registers) && threads <= self.thread_limit() {
            let largest_block = Model::new(limits, self.registers).max_block_size();
            found.push(Obstacle::BlockRegisters { registers: self.registers, threads, largest_block });
        }

        let bytes = self.shared_at(threads);
        if exhausted(Limiter::SharedMemory) {
            found.push(Obstacle::SharedMemory { bytes, most: self.most_shared(threads, 1).unwrap_or(0) });
        } else if bytes > limits.shared_default.into() {
            found.push(Obstacle::SharedOptIn { bytes, default: limits.shared_default });
        }

        // Only an architecture that a config describes can be this short of barriers or warp slots.
        if exhausted(Limiter::Barriers) {
            found.push(Obstacle::NoRoom(Limiter::Barriers));
        }
        if exhausted(Limiter::Warps) && threads <= self.thread_limit() {
            found.push(Obstacle::NoRoom(Limiter::Warps));
        }
        if launch.stack > limits.max_stack() {
            found.push(Obstacle::Stack { bytes: launch.stack, most: limits.max_stack() });
        }
    }

    fn judge_cluster(&self, launch: &Launch, found: &mut Vec<Obstacle>) {
        let Some(cluster) = launch.cluster else { return };
        let size = cluster.count();
        // Portable code asks for clusters of one block where it wants none.
        if size <= 1 {
            return;
        }
        match self.limits.max_cluster_size() {
            None => return found.push(Obstacle::NoClusters),
            Some(most) if size > most.into() => found.push(Obstacle::ClusterSize { size, most }),
            Some(_) if size > PORTABLE_CLUSTER_SIZE.into() => found.push(Obstacle::ClusterOptIn { size }),
            Some(_) => {}
        }
        if let Some(grid) = launch.grid
            && grid.0.into_iter().zip(cluster.0).any(|(blocks, side)| blocks % side != 0)
        {
            found.push(Obstacle::PartialCluster { grid, cluster });
        }
    }

    fn residency_obstacle(&self, launch: &Launch, device: Device<'_>) -> Option<Obstacle> {
        let cluster_size = self.cluster_size(launch);
        let most = self.resident_blocks(launch.block?.threads(), cluster_size, device)?.count();
        if let Some(size) = cluster_size
            && most == 0
        {
            return Some(Obstacle::NoRoomForCluster { size });
        }
        let blocks = launch.grid?.count();
        (launch.cooperative && blocks > most).then_some(Obstacle::CooperativeGrid { blocks, most })
    }

    /// The blocks in each cluster of the launch. `None` without one, or with one block where there are no clusters.
    pub fn cluster_size(&self, launch: &Launch) -> Option<u64> {
        let size = launch.cluster?.count();
        (size > 1 || self.limits.max_cluster_size().is_some()).then_some(size)
    }
}

/// The axis, the side and its limit.
fn first_side_past(extent: Extent, limit: Extent) -> Option<(char, u32, u32)> {
    for (index, axis) in ['x', 'y', 'z'].into_iter().enumerate() {
        if extent.0[index] > limit.0[index] {
            return Some((axis, extent.0[index], limit.0[index]));
        }
    }
    None
}
