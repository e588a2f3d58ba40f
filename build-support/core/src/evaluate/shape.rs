//! Chooses the launch shapes that a kernel is judged at.

use super::Options;
use super::budget::Effective;
use super::start::{Start, is_oversized};
use crate::kernel::{Launch, LaunchFrom, Measurement, Reach};
use crate::model::{Extent, Fit, Model, WARP_SIZE};
use crate::rules::Quantity;
use crate::verdict::{BlockSizeFrom, Occupancy, Runs};

/// A kernel at one block size and one amount of dynamic shared memory.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// With the least shared memory that it can have.
    pub model: Model<'a>,
    pub block: Extent,
    pub fit: Fit,
    pub from: BlockSizeFrom,
    /// Something gave the amount of dynamic shared memory.
    pub knows_shared: bool,
    /// Part of it was taken at its best.
    pub is_upper_bound: bool,
    pub cluster: Option<Extent>,
    /// The launch that gave the block or the shared memory.
    pub launch: Option<&'a Launch>,
    pub weight: Weight,
}

/// What follows if a shape breaks a limit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Nothing: the kernel does not run so.
    Idle,
    /// A warning: it may not be this kernel's.
    Unclear,
    /// A warning, unless every other shape breaks it too.
    Possible,
    Certain,
}

pub struct Shapes<'a, 'b> {
    pub kernel: &'a Measurement,
    /// One for each launch.
    pub starts: &'b [Start],
    /// With no dynamic shared memory.
    pub bare: Model<'a>,
    pub budget: &'b Effective<'b>,
    pub options: Options,
}

/// Dynamic shared memory for the block, and for each of its threads.
type Shared = (Option<u64>, Option<u64>);

/// A block with no threads is left to the rules on starting.
fn known_block(launch: &Launch) -> Option<Extent> {
    launch.block.filter(|block| block.count() > 0)
}

fn source_of(launch: &Launch) -> BlockSizeFrom {
    if launch.from == LaunchFrom::Recorded { BlockSizeFrom::Recorded } else { BlockSizeFrom::Site }
}

impl<'a> Shapes<'a, '_> {
    /// Never empty. The first is the one to report: a stated one, or else the worst known launch.
    pub fn to_judge(&self) -> Vec<Shape<'a>> {
        let (launches, figures) = (&self.kernel.launches, &self.kernel.figures);
        // A launch that CUDA refused has its own finding, and says nothing of those that ran.
        let has_run = launches.iter().any(|launch| launch.error.is_none());
        let counts = |index: &usize| launches[*index].error.is_none() || !has_run;
        let counted: Vec<usize> = (0..launches.len()).filter(counts).collect();
        // Where one block size stands for several launches, the one with the most shared memory decides.
        let largest = |is_wanted: &dyn Fn(&Launch) -> bool| {
            let sure = counted.iter().filter(|index| self.weight(**index) >= Weight::Possible);
            let wanted = sure.map(|index| &launches[*index]).filter(|launch| is_wanted(launch));
            wanted.max_by_key(|launch| (launch.figures().dynamic_shared.least, launch.dynamic_shared.is_some()))
        };

        if let Some(block) = self.options.block {
            let capped = figures.required_threads().or(figures.bound_threads().filter(|most| *most < block.threads()));
            return vec![self.stated(capped.map_or(block, Extent::along_x), BlockSizeFrom::Flag, largest(&|_| true))];
        }
        let mut shapes: Vec<Shape<'a>> = counted.iter().filter_map(|index| self.as_launched(*index)).collect();
        if let Some(bytes) = self.options.dynamic_shared {
            shapes.iter_mut().for_each(|shape| *shape = self.with_shared(shape, (Some(bytes), None)));
        }
        shapes.retain(|shape| shape.weight != Weight::Idle);
        // A grid of one block is no measure of the kernel.
        shapes.sort_by_key(|shape| (shape.has_one_block(), shape.weight == Weight::Unclear, shape.fit.warps));

        if let Some(block) = self.budget.own.block {
            let unknown = largest(&|launch| known_block(launch).is_none());
            let alike = || largest(&|launch| launch.block.is_some_and(|own| own.count() == block.count()));
            let mut stated =
                self.stated(block, BlockSizeFrom::Config, unknown.or_else(alike).or_else(|| largest(&|_| true)));
            stated.weight = if self.is_idle() { Weight::Idle } else { stated.weight };
            shapes.insert(0, stated);
        } else if shapes.iter().all(|shape| shape.weight == Weight::Unclear) {
            shapes.extend(self.without_a_launch(largest(&|launch| known_block(launch).is_none()), &counted));
        } else {
            if self.budget.own.has_shared() && self.options.dynamic_shared.is_none() {
                let stated = shapes.iter().map(|shape| self.with_shared(shape, self.stated_shared(None)));
                shapes.splice(..0, Vec::from_iter(stated));
            }
            // Whatever its block, a launch has its shared memory.
            let computed = largest(&|launch| known_block(launch).is_none());
            let weight =
                |launch: &Launch| if launch.reach > Reach::Hidden { Weight::Certain } else { Weight::Possible };
            let is_open = |launch: &&Launch| {
                self.kernel.open_launches().any(|open| open == *launch) || launch.dynamic_shared > Some(0)
            };
            shapes.extend(
                computed.filter(is_open).map(|launch| Shape { weight: weight(launch), ..self.at_best(Some(launch)) }),
            );
            // A recording takes away what the config states only if it is this architecture's, and no launcher uses that.
            if self.budget.general.block.is_some() && (self.kernel.has_launcher || !self.kernel.has_own_launches()) {
                shapes.extend(self.without_a_launch(None, &counted));
            }
        }
        shapes
    }

    /// Whether the program has launches of the kernel, and makes none of them on this architecture.
    fn is_idle(&self) -> bool {
        let is_idle = |index: usize| self.weight(index) == Weight::Idle;
        self.kernel.has_own_launches() && (0..self.starts.len()).all(is_idle)
    }

    /// For a kernel that has no launch with a known block. `computed` is the launch with the most shared memory.
    fn without_a_launch(&self, computed: Option<&'a Launch>, counted: &[usize]) -> Vec<Shape<'a>> {
        if self.is_idle() {
            let failing = counted.iter().filter(|index| self.starts[**index].runs != Runs::No);
            let shown = failing.filter_map(|index| self.as_launched(*index)).next();
            return vec![Shape { weight: Weight::Idle, ..shown.unwrap_or_else(|| self.at_best(None)) }];
        }
        let figures = &self.kernel.figures;
        let general = self.budget.general.block;
        let other =
            general.map_or_else(|| self.at_best(computed), |block| self.stated(block, BlockSizeFrom::Config, computed));
        let Some(bound) = figures.bound_threads() else { return vec![other] };
        // ptxas accepts bounds that no block could reach.
        let threads = figures.required_threads().unwrap_or(bound.min(self.bare.limits.max_block_size));
        let mut at_bound = self.stated(Extent::along_x(threads), BlockSizeFrom::LaunchBounds, computed);
        if figures.required_threads().is_some() || general.is_some_and(|block| block.threads() >= threads) {
            return vec![at_bound];
        }
        if self.kernel.has_launcher && general.is_some() {
            return vec![other];
        }
        // Bounds are only a maximum.
        at_bound.weight = Weight::Possible;
        at_bound.is_upper_bound = other.is_upper_bound && at_bound.fit.warps >= other.fit.warps;
        vec![at_bound, other]
    }

    fn at_best(&self, launch: Option<&'a Launch>) -> Shape<'a> {
        let at = |threads| self.stated(Extent::along_x(threads), BlockSizeFrom::Best, launch);
        Shape { is_upper_bound: true, ..at(self.best_size(&at(WARP_SIZE).model)) }
    }

    /// At a block that no launch gives.
    fn stated(&self, block: Extent, from: BlockSizeFrom, launch: Option<&'a Launch>) -> Shape<'a> {
        self.shape(block, from, self.stated_shared(launch), launch)
    }

    /// The launch as the program makes it, whatever a flag says. The config fills in only what it computes.
    pub fn as_launched(&self, index: usize) -> Option<Shape<'a>> {
        let launch = &self.kernel.launches[index];
        let shared = if launch.dynamic_shared.is_some() { (launch.dynamic_shared, None) } else { self.budget.shared() };
        let shape = self.shape(known_block(launch)?, source_of(launch), shared, Some(launch));
        Some(Shape { weight: self.weight(index), ..shape })
    }

    fn with_shared(&self, shape: &Shape<'a>, shared: Shared) -> Shape<'a> {
        Shape { weight: shape.weight, ..self.shape(shape.block, shape.from, shared, shape.launch) }
    }

    fn weight(&self, index: usize) -> Weight {
        let launch = &self.kernel.launches[index];
        match self.starts[index] {
            Start { is_held: false, .. } => Weight::Idle,
            Start { runs: Runs::Yes, .. } => Weight::Certain,
            _ if launch.reach == Reach::Unclear => Weight::Unclear,
            // Another architecture's recording stands in for a missing one, as a stated size does.
            _ if launch.from == LaunchFrom::Recorded => Weight::Certain,
            _ => Weight::Possible,
        }
    }

    fn stated_shared(&self, launch: Option<&Launch>) -> Shared {
        let launched = launch.and_then(|launch| launch.dynamic_shared);
        if self.options.dynamic_shared.is_some() {
            (self.options.dynamic_shared, None)
        } else if launched.is_some() && !self.budget.own.has_shared() {
            (launched, None)
        } else {
            self.budget.shared()
        }
    }

    fn shape(&self, block: Extent, from: BlockSizeFrom, shared: Shared, launch: Option<&'a Launch>) -> Shape<'a> {
        let asked = launch.and_then(|launch| launch.cluster);
        let cluster = self.kernel.figures.cluster.or(asked).filter(|cluster| cluster.count() > 1);
        let (seen, stated) = (launch.and_then(|launch| launch.carveout), self.budget.carveout);
        let knows_shared = shared != (None, None);
        let least_shared = launch.map_or(0, |launch| launch.figures().dynamic_shared.least);
        let mut model = Model {
            dynamic_shared: if knows_shared { shared.0.unwrap_or(0) } else { least_shared },
            dynamic_shared_per_thread: shared.1.unwrap_or(0),
            carveout: if from.is_launch() { seen.or(stated) } else { stated.or(seen) },
            in_clusters: cluster.is_some(),
            ..self.bare
        };
        model.is_oversized = is_oversized(&model, block.threads(), launch);
        let gave_something = from.is_launch() || least_shared > 0 && least_shared == model.dynamic_shared;
        let may_have_more = !knows_shared && (launch.is_some() || self.kernel.may_use_dynamic_shared());
        let may_have_less_room = stated.is_none() && launch.is_some_and(Launch::computes_carveout);
        Shape {
            model,
            block,
            fit: model.at(block.threads()),
            from,
            knows_shared,
            is_upper_bound: may_have_more || may_have_less_room,
            cluster,
            launch: launch.filter(|_| gave_something),
            weight: Weight::Certain,
        }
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

    /// One of the quantities that depend on the launch.
    pub fn read(&self, quantity: Quantity) -> f64 {
        match quantity {
            Quantity::Occupancy => self.fit.percent,
            Quantity::Blocks => self.fit.blocks.into(),
            Quantity::Warps => self.fit.warps.into(),
            _ => self.shared() as f64,
        }
    }

    pub fn has_one_block(&self) -> bool {
        self.from.is_launch() && self.launch.is_some_and(Launch::has_one_block)
    }

    pub fn occupancy(&self) -> Occupancy {
        let per_thread = self.model.dynamic_shared_per_thread;
        Occupancy {
            dynamic_shared: self.knows_shared.then(|| self.model.dynamic_shared_at(self.fit.block_size)),
            dynamic_shared_per_thread: (per_thread > 0).then_some(per_thread),
            carveout: self.model.carveout,
            cluster_size: self.cluster.map(Extent::count),
            oversized: self.model.is_oversized,
            upper_bound: self.is_upper_bound,
            ..Occupancy::new(&self.fit, self.from)
        }
    }
}
