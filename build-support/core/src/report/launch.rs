//! One launch of a kernel.

use serde::{Deserialize, Serialize};

use crate::kernel;
use crate::survey::Survey;
use crate::verdict::Occupancy;

/// A launch that the program makes. A figure that the program computes is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Launch {
    #[serde(flatten)]
    pub made: kernel::Launch,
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
    /// The launch, not yet judged.
    pub launch: Launch,
}

impl ForeignLaunch {
    pub fn all_of(survey: &Survey) -> impl Iterator<Item = Self> {
        survey.foreign_launches.iter().map(|(symbol, launch)| Self {
            package: survey.package.clone(),
            symbol: symbol.clone(),
            launch: Launch { made: launch.clone(), occupancy: None },
        })
    }
}
