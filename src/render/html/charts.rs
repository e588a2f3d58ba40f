//! What each chart shows: its curve, the budget, and the step that reaches it.

use std::collections::HashMap;

use nvocc_core::report::Kernel;
use nvocc_core::text::{self, count, tenths};
use nvocc_core::{Limit, Model, Quantity, WARP_SIZE, meets};
use serde::Serialize;

use super::pool::Pool;
use crate::curves::{Axis, Point, curve};

/// The limits that the charts can show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// The least occupancy.
    pub percent: Option<f64>,
    /// The fewest blocks.
    pub blocks: Option<u32>,
    pub registers: Option<f64>,
    pub shared: Option<f64>,
}

fn percent_of(model: &Model<'_>, warps: f64) -> f64 {
    100.0 * warps / f64::from(model.limits.max_warps)
}

impl Budget {
    /// Of a limit with two values, it has the `deny` where the kernel breaks that, and else the `warn`.
    pub fn of(kernel: &Kernel, model: &Model<'_>, block_size: u32) -> Self {
        let value = |limit: Limit, own: f64| {
            let deny = *kernel.budget.get(limit.name())?;
            let warn = kernel.warn_budget.get(limit.name()).copied().unwrap_or(deny);
            Some(if meets(limit.quantities()[0], own, deny) { warn } else { deny })
        };
        let fit = model.at(block_size);
        let of_warps = value(Limit::MinWarps, fit.warps.into()).map(|warps| percent_of(model, warps));
        Self {
            percent: value(Limit::MinOccupancy, fit.percent).into_iter().chain(of_warps).reduce(f64::max),
            blocks: value(Limit::MinBlocks, fit.blocks.into()).map(|blocks| blocks as u32),
            registers: value(Limit::MaxRegisters, model.registers.into()),
            shared: value(Limit::MaxShared, model.shared_at(block_size) as f64),
        }
    }

    fn holds_occupancy(self) -> bool {
        self.percent.is_some() || self.blocks.is_some()
    }

    fn allows(self, point: &Point) -> bool {
        point.blocks_per_sm >= self.blocks.unwrap_or(0).max(1)
            && meets(Quantity::Occupancy, point.percent, self.percent.unwrap_or(0.0))
    }

    /// The least occupancy. A number of blocks is one only while the block size stays.
    fn floor(self, model: &Model<'_>, block_size: u32, axis: Axis) -> Option<f64> {
        let warps = f64::from(block_size.div_ceil(WARP_SIZE));
        let of_blocks = self.blocks.filter(|_| axis != Axis::BlockSize);
        let of_blocks = of_blocks.map(|blocks| percent_of(model, f64::from(blocks) * warps));
        self.percent.into_iter().chain(of_blocks).reduce(f64::max).map(tenths)
    }

    fn ceiling(self, axis: Axis) -> Option<f64> {
        match axis {
            Axis::BlockSize => None,
            Axis::Registers => self.registers,
            Axis::Shared => self.shared,
        }
    }
}

/// The fields of its points, side by side.
#[derive(Debug, Serialize)]
struct Curve {
    values: Vec<u64>,
    percents: Vec<f64>,
    blocks: Vec<u32>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Step {
    /// The index of its point in the curve. `None` where no point reaches the budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<usize>,
    label: String,
}

#[derive(Debug, Serialize)]
struct Chart {
    curve: usize,
    /// Where the kernel stands.
    value: u64,
    percent: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    floor: Option<f64>,
    /// The greatest value that the budget allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    ceiling: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Step>,
}

/// The step that reaches the budget, or the last that keeps it. Without a budget, the next step up.
fn step(points: &[Point], axis: Axis, own: &Point, budget: Budget) -> Option<Step> {
    let (noun, unreached) = match axis {
        Axis::BlockSize => ("thread", "no block size alone reaches the budget"),
        Axis::Registers => ("register", "fewer registers alone do not reach the budget"),
        Axis::Shared => ("byte", "less shared memory alone does not reach the budget"),
    };
    let is_met = budget.holds_occupancy() && budget.allows(own);
    let best = points.iter().map(|point| point.percent).fold(0.0, f64::max);
    let serves = |point: &Point| match axis {
        _ if budget.holds_occupancy() => budget.allows(point),
        Axis::BlockSize => point.percent > own.percent && point.percent == best,
        Axis::Registers | Axis::Shared => point.percent > own.percent,
    };
    let mut serving = points.iter().enumerate().filter(|(_, point)| serves(point));
    let found = match axis {
        Axis::BlockSize if is_met => return None,
        Axis::BlockSize => serving.min_by_key(|(_, point)| point.value.abs_diff(own.value)),
        Axis::Registers | Axis::Shared => serving.next_back(),
    };
    let Some((index, point)) = found else {
        return (budget.holds_occupancy() && !is_met).then(|| Step { point: None, label: unreached.to_owned() });
    };
    let (amount, percent) = (count(point.value, noun), text::percent(point.percent));
    let label = if is_met { format!("up to {amount} keep {percent}") } else { format!("{amount} reach {percent}") };
    Some(Step { point: Some(index), label })
}

/// The index of a chart for each [`Axis`].
pub type ChartSet = [usize; Axis::ALL.len()];

/// All the charts of a page.
#[derive(Default, Serialize)]
pub struct Charts {
    charts: Pool<Chart>,
    curves: Pool<Curve>,
    /// The index and the points of each curve, by all that it depends on.
    #[serde(skip)]
    computed: HashMap<String, (usize, Vec<Point>)>,
}

impl Charts {
    pub fn add(&mut self, model: &Model<'_>, block_size: u32, budget: Budget) -> ChartSet {
        let fit = model.at(block_size);
        Axis::ALL.map(|axis| {
            let fixed = format!("{axis:?} {} {:?}", model.limits.number, axis.held_fixed(model, block_size));
            let (curve, points) = self.computed.entry(fixed).or_insert_with(|| {
                let points = curve(model, block_size, axis);
                let index = self.curves.add(Curve {
                    values: points.iter().map(|point| point.value).collect(),
                    percents: points.iter().map(|point| tenths(point.percent)).collect(),
                    blocks: points.iter().map(|point| point.blocks_per_sm).collect(),
                });
                (index, points)
            });
            let own = Point { value: axis.value(model, block_size), blocks_per_sm: fit.blocks, percent: fit.percent };
            self.charts.add(Chart {
                curve: *curve,
                value: own.value,
                percent: tenths(own.percent),
                floor: budget.floor(model, block_size, axis),
                ceiling: budget.ceiling(axis),
                step: step(points, axis, &own, budget),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use nvocc_core::Hardware;

    use super::*;

    fn on_sm_80<T>(registers: u32, look: impl FnOnce(&Model<'_>) -> T) -> T {
        look(&Model::new(Hardware::default().limits("sm_80".parse().unwrap()).unwrap(), registers))
    }

    #[test]
    fn the_step_answers_what_reaches_the_budget() {
        let percent = |least| Budget { percent: Some(least), ..Budget::default() };
        let blocks = |least| Budget { blocks: Some(least), ..Budget::default() };
        for (registers, block_size, budget, axis, expected) in [
            (91, 256, percent(62.5), Axis::Registers, Some("48 registers reach 62.5%")),
            (91, 256, percent(70.0), Axis::Registers, Some("40 registers reach 75%")),
            (91, 256, blocks(4), Axis::Registers, Some("64 registers reach 50%")),
            (91, 256, Budget::default(), Axis::Registers, Some("80 registers reach 37.5%")),
            (91, 256, percent(75.0), Axis::Shared, Some("less shared memory alone does not reach the budget")),
            (91, 256, Budget::default(), Axis::Shared, None),
            (30, 256, percent(75.0), Axis::Registers, Some("up to 40 registers keep 75%")),
            (30, 256, percent(75.0), Axis::BlockSize, None),
            (30, 256, Budget::default(), Axis::Registers, None),
            (30, 32, percent(75.0), Axis::BlockSize, Some("64 threads reach 100%")),
            (30, 1024, blocks(4), Axis::BlockSize, Some("512 threads reach 100%")),
            // 56.25% is printed as 56.3%.
            (91, 128, percent(56.3), Axis::Registers, Some("56 registers reach 56.3%")),
        ] {
            let label = on_sm_80(registers, |model| {
                let fit = model.at(block_size);
                let own =
                    Point { value: axis.value(model, block_size), blocks_per_sm: fit.blocks, percent: fit.percent };
                step(&curve(model, block_size, axis), axis, &own, budget).map(|step| step.label)
            });
            assert_eq!(label.as_deref(), expected, "{registers} {block_size} {budget:?} {axis:?}");
        }
    }

    #[test]
    fn a_limit_with_two_values_is_drawn_where_it_is_broken() {
        let mut kernel = Kernel::default();
        kernel.budget.extend([("max-registers".to_owned(), 64.0), ("min-occupancy".to_owned(), 50.0)]);
        kernel.warn_budget.extend([("max-registers".to_owned(), 40.0), ("min-occupancy".to_owned(), 75.0)]);
        for (registers, most, least) in [(32, 40.0, 75.0), (41, 40.0, 75.0), (64, 40.0, 75.0), (65, 64.0, 50.0)] {
            let budget = on_sm_80(registers, |model| Budget::of(&kernel, model, 256));
            assert_eq!((budget.registers, budget.percent), (Some(most), Some(least)), "{registers}");
        }
    }
}
