//! Says what a limit that was met still rests on. What is unknown proves nothing.

use super::case::Case;
use super::limits::meets;
use super::shape::Shape;
use crate::kernel::{Launch, LaunchFrom, Reach};
use crate::model::Model;
use crate::rules::{BuiltIn, Quantity};
use crate::verdict::BlockSizeFrom;

/// What is assumed, and how to state it.
type Assumption = (&'static str, &'static str);

const STATE_BLOCK: &str = "set `block-size` in a budget, or run `cargo nvocc simulate -- COMMAND`";
const BEST_BLOCK: Assumption = ("the best block size", STATE_BLOCK);
const AT_BOUNDS: Assumption = ("a block as large as its launch bounds", STATE_BLOCK);
const NO_WORSE: Assumption = (
    "that its launches of unknown size are no worse than the known ones",
    "set `block-size` in a budget that selects the kernel",
);
const SAME_SHAPES: Assumption = (
    "the shapes that were recorded on another GPU",
    "record on this architecture too, or set `block-size` in a budget",
);
const NO_SHARED: Assumption =
    ("no dynamic shared memory", "set `dynamic-shared` in a budget, or run `cargo nvocc simulate -- COMMAND`");
const CARVEOUT: Assumption = ("the default carve-out", "set `carveout` in a budget");
const FEW_BARRIERS: Assumption = ("few barriers", "check its source or binary, which give the barrier count");

impl Case<'_> {
    /// `met` are the quantities that are within their limits, each with the limit.
    pub(super) fn check_assumptions(&mut self, met: &[(Quantity, f64)]) {
        let applies = |(quantity, _): &&(Quantity, f64)| match quantity {
            Quantity::Shared => self.bare.is_none() || self.held_shapes(*quantity).next().is_some(),
            _ => quantity.more_is_better() && self.held_shapes(*quantity).next().is_some(),
        };
        let met: Vec<(Quantity, f64)> = met.iter().filter(applies).copied().collect();
        let for_occupancy = met.iter().any(|(quantity, _)| quantity.more_is_better());

        let mut assumed = Vec::new();
        if for_occupancy {
            assumed.extend(self.assumed_block());
        }
        if !met.is_empty() && self.assumes_shared(&met) {
            assumed.push(NO_SHARED);
        }
        if for_occupancy && self.budget.carveout.is_none() && self.live().any(Launch::computes_carveout) {
            assumed.push(CARVEOUT);
        }
        let has_barrier_limit = self.bare.is_some_and(|bare| bare.limits.barriers_per_sm > 0);
        if for_occupancy && has_barrier_limit && self.kernel.figures.barriers.is_none() {
            assumed.push(FEW_BARRIERS);
        }
        if !assumed.is_empty() {
            let (what, help): (Vec<_>, Vec<_>) = assumed.into_iter().unzip();
            let message = format!("meets its budget only assuming {}", what.join(" and "));
            self.fire(BuiltIn::AssumedLaunch, message, help.join("; "));
        }
    }

    fn live(&self) -> impl Iterator<Item = &Launch> {
        self.kernel.launches.iter().filter(|launch| launch.reach != Reach::Never)
    }

    fn assumed_block(&self) -> Option<Assumption> {
        let kernel = self.kernel;
        let is_open = kernel.open_launches().any(|launch| launch.block.is_none() && !launch.has_one_block());
        let is_given = self.judge.options.block.or(self.budget.own.block).is_some();
        if is_given || kernel.figures.required_threads().is_some() || kernel.has_own_launches() && !is_open {
            return None;
        }
        let is_borrowed = |launch: &Launch| launch.from == LaunchFrom::Recorded && launch.reach == Reach::Hidden;
        let own_shape = self.shapes.iter().find(|shape| shape.launch.is_none_or(|own| own.reach != Reach::Unclear))?;
        match own_shape.from {
            _ if self.stated_block().is_some() && !(own_shape.from.is_launch() && kernel.has_own_launches()) => None,
            _ if self.live().any(is_borrowed) => Some(SAME_SHAPES),
            BlockSizeFrom::Site | BlockSizeFrom::Recorded => Some(NO_WORSE),
            BlockSizeFrom::LaunchBounds => Some(AT_BOUNDS),
            _ => Some(BEST_BLOCK),
        }
    }

    /// Whether some launch may have dynamic shared memory that is not known, and enough of it to break a limit.
    fn assumes_shared(&self, met: &[(Quantity, f64)]) -> bool {
        let kernel = self.kernel;
        if self.judge.options.dynamic_shared.is_some() || self.budget.shared() != (None, None) {
            return false;
        }
        if !kernel.has_own_launches() {
            return kernel.may_use_dynamic_shared();
        }
        let mut computed = kernel.open_launches().filter(|launch| launch.dynamic_shared.is_none());
        // A launch can ask for shared memory that its kernel never touches.
        computed.any(|launch| {
            (launch.from == LaunchFrom::Site || kernel.may_use_dynamic_shared()) && !self.holds_at_most(launch, met)
        })
    }

    /// Whether the limits hold even with the most shared memory that the launch can have.
    fn holds_at_most(&self, launch: &Launch, met: &[(Quantity, f64)]) -> bool {
        let Some(most) = launch.figures().dynamic_shared.most else { return false };
        let stands_for_it = |shape: &&Shape<'_>| !shape.from.is_launch() || shape.launch == Some(launch);
        self.shapes.iter().filter(stands_for_it).all(|shape| {
            let model = Model { dynamic_shared: most, ..shape.model };
            let worst = Shape { model, fit: model.at(shape.fit.block_size), ..*shape };
            met.iter().all(|(quantity, limit)| meets(*quantity, worst.read(*quantity), *limit))
        })
    }
}
