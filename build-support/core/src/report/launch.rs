//! One launch of a kernel.

use serde::{Deserialize, Serialize};

use crate::kernel;
use crate::kernel::{LaunchFrom, Reach};
use crate::survey::{self, Survey};
use crate::verdict::{LaunchVerdict, Occupancy, Runs};

/// A launch that the program makes. A figure that the program computes is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Launch {
    #[serde(flatten)]
    pub made: kernel::Launch,
    /// Whether it runs on this architecture.
    pub runs: Runs,
    /// Whether the host code may keep it from this architecture.
    pub guarded: bool,
    /// Occupancy at this launch, if its block is known.
    pub occupancy: Option<Occupancy>,
}

/// A launch of a kernel that another file defines, which may be in another shard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ForeignLaunch {
    /// The cargo package.
    pub package: Option<String>,
    /// The kernel's symbol.
    pub symbol: String,
    /// The output of the call that compiled the launch.
    pub product: Option<String>,
    /// The launch, not yet judged.
    pub launch: Launch,
}

impl Launch {
    pub fn of(made: &kernel::Launch, verdict: &LaunchVerdict) -> Self {
        let guarded = made.from == LaunchFrom::Site && made.reach <= Reach::Hidden;
        Self { made: made.clone(), runs: verdict.runs, guarded, occupancy: verdict.occupancy.clone() }
    }

    pub fn verdict(&self) -> LaunchVerdict {
        let has_room = self.occupancy.as_ref().is_none_or(|at| at.blocks_per_sm > 0);
        let is_held = self.runs == Runs::Yes || self.runs == Runs::Maybe && has_room;
        LaunchVerdict { runs: self.runs, is_held, occupancy: self.occupancy.clone() }
    }

    /// To be judged anew. A report without `reach` has only `guarded`.
    pub fn unjudged(&self) -> kernel::Launch {
        let reach = if self.guarded { self.made.reach.min(Reach::Hidden) } else { self.made.reach };
        kernel::Launch { reach, ..self.made.clone() }
    }
}

impl ForeignLaunch {
    pub fn all_of(survey: &Survey) -> impl Iterator<Item = Self> {
        survey.foreign_launches.iter().map(|foreign| Self {
            package: survey.package.clone(),
            symbol: foreign.symbol.clone(),
            product: foreign.product.clone(),
            launch: Launch::of(&foreign.launch, &LaunchVerdict::default()),
        })
    }

    pub fn unjudged(&self) -> survey::ForeignLaunch {
        survey::ForeignLaunch {
            symbol: self.symbol.clone(),
            product: self.product.clone(),
            launch: self.launch.unjudged(),
        }
    }
}
