//! Chooses the launch shapes that a kernel is judged at.

use super::Options;
use super::budget::Effective;
use crate::kernel::{Launch, LaunchFrom, Measurement};
use crate::model::{Extent, Fit, Model, WARP_SIZE};
use crate::rules::Quantity;
use crate::verdict::{BlockSizeFrom, Occupancy};

/// A kernel at one block size and one amount of dynamic shared memory.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub model: Model<'a>,
    pub block: Extent,
    pub fit: Fit,
    pub from: BlockSizeFrom,
    /// Something gave the amount of dynamic shared memory.
    pub knows_shared: bool,
    pub cluster: Option<Extent>,
    /// The launch that gave the block or the shared memory.
    pub launch: Option<&'a Launch>,
}

pub struct Shapes<'a, 'b> {
    pub kernel: &'a Measurement,
    /// With no dynamic shared memory.
    pub bare: Model<'a>,
    pub budget: &'b Effective<'b>,
    pub options: Options,
}

/// Dynamic shared memory for the block, and for each of its threads.
type Shared = (Option<u64>, Option<u64>);

/// A block with no threads is left to `launch-may-fail`.
pub fn known_block(launch: &Launch) -> Option<Extent> {
    launch.block.filter(|block| block.count() > 0)
}

fn source_of(launch: &Launch) -> BlockSizeFrom {
    if launch.from == LaunchFrom::Recorded { BlockSizeFrom::Recorded } else { BlockSizeFrom::Site }
}

impl<'a> Shapes<'a, '_> {
    /// Never empty. The first is the one to report: of known launches, that with the lowest occupancy.
    pub fn to_judge(&self) -> Vec<Shape<'a>> {
        let figures = &self.kernel.figures;
        let (required, bound) = (figures.required_threads(), figures.bound_threads());
        // A launch that CUDA refused has its own finding, and says nothing of those that ran.
        let mut launches: Vec<&Launch> = self.kernel.launches.iter().collect();
        if launches.iter().any(|launch| launch.error.is_none()) {
            launches.retain(|launch| launch.error.is_none());
        }
        // Where one block size stands for all launches, the one with the most shared memory decides.
        let largest = launches.iter().copied().filter(|launch| launch.dynamic_shared.is_some());
        let largest = largest.max_by_key(|launch| launch.dynamic_shared);
        let single = |block, from| vec![self.shape(block, from, self.stated_shared(largest), largest)];

        if let Some(block) = self.options.block {
            let capped = required.or(bound.filter(|most| *most < block.threads()));
            return single(capped.map_or(block, Extent::along_x), BlockSizeFrom::Flag);
        }
        if let Some(block) = self.budget.own.block {
            return single(block, BlockSizeFrom::Config);
        }
        let known = launches.into_iter().filter_map(|launch| Some((known_block(launch)?, launch)));
        let shape = |(block, own)| self.shape(block, source_of(own), self.stated_shared(Some(own)), Some(own));
        let mut shapes: Vec<_> = known.map(shape).collect();
        if !shapes.is_empty() {
            shapes.sort_by_key(|shape| shape.fit.warps);
            // Whatever its block, a launch has its shared memory.
            if let Some(launch) =
                largest.filter(|launch| known_block(launch).is_none() && launch.dynamic_shared > Some(0))
            {
                shapes.push(self.at_best(Some(launch)));
            }
            return shapes;
        }
        if let Some(threads) = bound {
            // ptxas accepts bounds that no block could reach.
            let threads = required.unwrap_or(threads.min(self.bare.limits.max_block_size));
            return single(Extent::along_x(threads), BlockSizeFrom::LaunchBounds);
        }
        if let Some(block) = self.budget.general.block {
            return single(block, BlockSizeFrom::Config);
        }
        vec![self.at_best(largest)]
    }

    fn at_best(&self, launch: Option<&'a Launch>) -> Shape<'a> {
        let at =
            |threads| self.shape(Extent::along_x(threads), BlockSizeFrom::Best, self.stated_shared(launch), launch);
        at(self.best_size(&at(WARP_SIZE).model))
    }

    /// The launch as the program makes it, whatever the config says. Only what it computes is filled in.
    pub fn as_launched(&self, launch: &'a Launch) -> Option<Shape<'a>> {
        let shared =
            if launch.dynamic_shared.is_some() { (launch.dynamic_shared, None) } else { self.stated_shared(None) };
        Some(self.shape(known_block(launch)?, source_of(launch), shared, Some(launch)))
    }

    fn stated_shared(&self, launch: Option<&Launch>) -> Shared {
        let Effective { own, general, .. } = self.budget;
        let launched = launch.and_then(|launch| launch.dynamic_shared);
        if self.options.dynamic_shared.is_some() {
            (self.options.dynamic_shared, None)
        } else if launched.is_some() && !own.has_shared() {
            (launched, None)
        } else {
            let per_thread = own.dynamic_shared_per_thread.or(general.dynamic_shared_per_thread);
            (own.dynamic_shared.or(general.dynamic_shared), per_thread)
        }
    }

    fn shape(&self, block: Extent, from: BlockSizeFrom, shared: Shared, launch: Option<&'a Launch>) -> Shape<'a> {
        let asked = launch.and_then(|launch| launch.cluster);
        let cluster = self.kernel.figures.cluster.or(asked).filter(|cluster| cluster.count() > 1);
        let (seen, stated) = (launch.and_then(|launch| launch.carveout), self.budget.carveout);
        let model = Model {
            dynamic_shared: shared.0.unwrap_or(0),
            dynamic_shared_per_thread: shared.1.unwrap_or(0),
            carveout: if from.is_launch() { seen.or(stated) } else { stated.or(seen) },
            in_clusters: cluster.is_some(),
            ..self.bare
        };
        let gave_something = from.is_launch()
            || launch.is_some_and(|launch| launch.dynamic_shared > Some(0) && launch.dynamic_shared == shared.0);
        let (fit, knows_shared) = (model.at(block.threads()), shared != (None, None));
        Shape { model, block, fit, from, knows_shared, cluster, launch: launch.filter(|_| gave_something) }
    }

    /// The suggested size, unless only a smaller one can meet `min-blocks`.
    fn best_size(&self, model: &Model<'_>) -> u32 {
        let threshold = self.budget.holding(Quantity::Blocks).map(|held| held.threshold);
        let mut size = model.suggested_block_size();
        if let Some(wanted) = threshold.and_then(|threshold| threshold.warn.or(threshold.deny)) {
            let fits = model.block_sizes().map(|size| model.at(size));
            let nearest = fits.max_by_key(|fit| (fit.blocks.min(wanted as u32), fit.warps));
            size = nearest.filter(|fit| fit.blocks > 0).map_or(size, |fit| fit.block_size);
        }
        if size == 0 { WARP_SIZE } else { size }
    }
}

impl Shape<'_> {
    pub fn shared(&self) -> u64 {
        self.model.shared_at(self.fit.block_size)
    }

    pub fn occupancy(&self) -> Occupancy {
        let per_thread = self.model.dynamic_shared_per_thread;
        Occupancy {
            dynamic_shared: self.knows_shared.then(|| self.model.dynamic_shared_at(self.fit.block_size)),
            dynamic_shared_per_thread: (per_thread > 0).then_some(per_thread),
            carveout: self.model.carveout,
            cluster_size: self.cluster.map(Extent::count),
            ..Occupancy::new(&self.fit, self.from)
        }
    }
}
