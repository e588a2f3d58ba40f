//! Why figures may not be those of the code that ships.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Doubt {
    /// Compiled with `-G`.
    DebugBuild,
    /// Relocatable code before its device link.
    BeforeLink,
    /// Its lines in a log are mixed with another compile's.
    Interleaved,
    /// Its record in a log is not whole.
    CutShort,
}

impl Doubt {
    pub const ALL: [Self; 4] = [Self::DebugBuild, Self::BeforeLink, Self::Interleaved, Self::CutShort];

    /// Saved reports without a `doubt` field are recognised by these very sentences.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::DebugBuild => "it was compiled with -G, which turns optimization off",
            Self::BeforeLink => {
                "it is relocatable code before its device link, which can add registers, stack and shared memory"
            }
            Self::Interleaved => {
                "its lines are interleaved with another compile's, so its figures cannot be attributed"
            }
            Self::CutShort => "its record in the log is cut short or in an unknown form",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::DebugBuild => {
                "check a build without -G; cc adds it in any profile with debug info, so use `cargo nvocc --release`"
            }
            Self::BeforeLink => "check the output of the device link instead; a log of the link needs -Xnvlink -v",
            Self::Interleaved | Self::CutShort => {
                "check the sources or the binary, or a whole log of a build that ran one compiler at a time"
            }
        }
    }
}
