//! A launch that a program makes.

use serde::{Deserialize, Serialize};

use super::{Attribute, Location, Setting, Span, Spans};
use crate::model::{Arch, Extent};

/// A figure is `None` where the program computes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Launch {
    /// How it is known.
    pub from: LaunchFrom,
    /// The file of the launch.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
    /// Threads along x, y and z.
    pub block: Option<Extent>,
    /// Bytes of dynamic shared memory per block.
    pub dynamic_shared: Option<u64>,
    /// Blocks along x, y and z.
    pub grid: Option<Extent>,
    /// Each side of a block of which the program computes only some.
    pub block_sides: Option<Sides>,
    /// The same for the grid.
    pub grid_sides: Option<Sides>,
    /// The cluster that the launch asks for.
    pub cluster: Option<Extent>,
    /// Whether it is known to be cooperative.
    pub cooperative: bool,
    /// The carve-out that it asks for, in percent.
    pub carveout: Option<u32>,
    /// The bounds on its computed figures, where any has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spans: Option<Spans>,
    /// What decides whether the program gets to it on this architecture.
    pub reach: Reach,
    /// The attributes that may be in effect. Null where nothing was looked for.
    pub settings: Option<Vec<Setting>>,
    /// The GPU that it was recorded on.
    pub gpu: Option<String>,
    /// That GPU's architecture.
    pub arch: Option<Arch>,
    /// That GPU's SMs, in a report from `record`.
    pub sms: Option<u32>,
    /// Whether it was recorded with one warp in each block, and too few blocks to fill the GPU.
    pub small_grid: bool,
    /// Whether it was recorded only in grids of one block.
    pub one_block: bool,
    /// CUDA's error, if `record` or `simulate` saw it fail.
    pub error: Option<String>,
    /// Whether the program answered that error by launching the kernel another way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub answered: bool,
    /// Whether the GPU was simulated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
}

pub type Sides = [Option<u32>; 3];

impl Launch {
    /// In the host code, or in the file of recorded launches. One that `record` has only just seen has none.
    pub fn place(&self) -> Option<Location> {
        Some(Location { file: self.file.clone()?, line: self.line? })
    }

    /// One in the host code, with all that is known of its figures.
    pub fn within(spans: Spans) -> Self {
        let sides = |spans: [Span; 3]| spans.map(|span| span.exact().map(saturated));
        let extent = |[x, y, z]: Sides| Some(Extent([x?, y?, z?]));
        let partly = |sides: Sides| (sides.contains(&None) && sides != [None; 3]).then_some(sides);
        let mut figures = spans.block.iter().chain(&spans.grid).chain([&spans.dynamic_shared]);
        let has_bounds = figures.any(|span| span.exact().is_none() && *span != Span::UNKNOWN);
        Self {
            block: extent(sides(spans.block)),
            block_sides: partly(sides(spans.block)),
            grid: extent(sides(spans.grid)),
            grid_sides: partly(sides(spans.grid)),
            dynamic_shared: spans.dynamic_shared.exact(),
            spans: has_bounds.then_some(spans),
            ..Self::default()
        }
    }

    /// Each figure as exact, bounded or unknown.
    pub fn figures(&self) -> Spans {
        let sides = |whole: Option<Extent>, partly: Option<Sides>| {
            let sides = whole.map(|extent| extent.0.map(Some)).or(partly).unwrap_or_default();
            sides.map(|side| Span::of(side.map(u64::from)))
        };
        self.spans.unwrap_or_else(|| Spans {
            block: sides(self.block, self.block_sides),
            grid: sides(self.grid, self.grid_sides),
            dynamic_shared: Span::of(self.dynamic_shared),
        })
    }

    /// Its block, with each computed side as small as it can be. `None` where that tells nothing.
    pub fn least_block(&self) -> Option<Extent> {
        self.block.or_else(|| least(self.figures().block, Extent::along_x(1)))
    }

    /// The same of its grid, whose computed sides are whole clusters.
    pub fn least_grid(&self, cluster: Option<Extent>) -> Option<Extent> {
        self.grid.or_else(|| least(self.figures().grid, cluster.unwrap_or(Extent::along_x(1))))
    }

    /// Whether something is known of a block, a grid or an amount of shared memory that it computes.
    pub fn has_lower_bounds(&self) -> bool {
        self.least_block() != self.block
            || self.least_grid(None) != self.grid
            || self.dynamic_shared.is_none() && self.figures().dynamic_shared.least > 0
    }

    pub fn has_one_block(&self) -> bool {
        self.one_block || self.grid.is_some_and(|grid| grid.count() == 1)
    }

    /// Whether `record` can have seen this launch as that one.
    pub fn fits(&self, recorded: &Self) -> bool {
        let Spans { block, dynamic_shared, .. } = self.figures();
        let sides = recorded.block.map(|block| block.0).unwrap_or_default();
        block.iter().zip(sides).all(|(span, side)| span.contains(side.into()))
            && dynamic_shared.contains(recorded.dynamic_shared.unwrap_or(0))
    }

    /// The settings of one attribute that may be in effect.
    pub fn settings_of(&self, attribute: Attribute) -> impl Iterator<Item = &Setting> {
        self.settings.iter().flatten().filter(move |setting| setting.attribute == attribute)
    }

    /// Whether the attribute may have a value that `counts`. A computed one may have any.
    pub fn may_set(&self, attribute: Attribute, counts: impl Fn(i64) -> bool) -> bool {
        self.settings.is_none() || self.settings_of(attribute).any(|setting| setting.value.is_none_or(&counts))
    }

    /// The lowest that its settings may ask for. A carve-out wins over a cache preference.
    pub fn carveout_by_settings(&self) -> Option<u32> {
        let lowest = |attribute| self.settings_of(attribute).filter_map(|setting| setting.carveout()).min();
        lowest(Attribute::Carveout).or_else(|| lowest(Attribute::CachePreference))
    }

    pub fn computes_carveout(&self) -> bool {
        let mut settings = self.settings_of(Attribute::Carveout).chain(self.settings_of(Attribute::CachePreference));
        settings.any(|setting| setting.value.is_none())
    }
}

fn saturated(side: u64) -> u32 {
    side.try_into().unwrap_or(u32::MAX)
}

fn least(sides: [Span; 3], unit: Extent) -> Option<Extent> {
    let side = |axis: usize| match sides[axis].exact() {
        Some(side) => saturated(side),
        None => {
            let unit = unit.0[axis].max(1);
            saturated(sides[axis].least).max(1).div_ceil(unit).saturating_mul(unit)
        }
    };
    let tells_something = sides.iter().any(|side| side.least > 1 || side.most == Some(0));
    tells_something.then(|| Extent([0, 1, 2].map(side)))
}

/// What decides whether a program gets to a launch.
// From the least to the most sure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Reach {
    /// The program asks the GPU, and goes another way.
    Never,
    /// It may be another kernel's launch, or one that the program no longer makes.
    Unclear,
    /// Something that is out of sight, and may know the GPU. Or it was recorded on another architecture.
    Hidden,
    /// The arguments of a function that other files call.
    Arguments,
    /// Only whether such a function is called.
    #[default]
    Caller,
    /// Only the program's input: the way from `main` or from a question to the GPU is in sight, or it was recorded here.
    Input,
}

/// How a launch is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LaunchFrom {
    /// It stands in the host code.
    #[default]
    Site,
    /// The kernel's address goes out of sight, so it may be launched at any shape.
    Pointer,
    /// `cargo nvocc record` or `simulate` saw it.
    Recorded,
    /// It is no launch: a file sets attributes of another's kernel.
    Settings,
}
