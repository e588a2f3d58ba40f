//! Why a run left something out.

use super::{Gap, Reason};

#[derive(Clone, Debug, PartialEq)]
pub enum Omission {
    /// A file or folder that is no unit of the run, by its name in the report.
    Input(String, Reason),
    /// A setting, architecture or build that the run could not take into account.
    Gap(Gap),
    /// What the user did not ask for. It is no finding, but a kernel's absence then shows less.
    Unselected(Unselected),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unselected {
    /// Some sources, targets or features of the package.
    Units,
    Archs,
    /// Other packages under the same config.
    Packages,
    OtherShards,
    /// Any kernel at all, even beside one that was seen, as in the run of a program.
    Kernels,
}

impl From<Gap> for Omission {
    fn from(gap: Gap) -> Self {
        Self::Gap(gap)
    }
}

impl From<Unselected> for Omission {
    fn from(part: Unselected) -> Self {
        Self::Unselected(part)
    }
}

impl Omission {
    /// Whether the package may have units that the run does not know of.
    pub(crate) fn hides_units(&self) -> bool {
        matches!(
            self,
            Self::Unselected(Unselected::Units | Unselected::OtherShards | Unselected::Kernels)
                | Self::Gap(Gap::ScriptNotRun(_) | Gap::OldScriptRun { .. } | Gap::OldBuild { .. })
                | Self::Gap(Gap::FeatureOff { .. })
                | Self::Input(_, Reason::Unreadable(_))
        )
    }

    /// Whether the config may apply to more than the run's units and architectures.
    pub(crate) fn hides_part_of_the_config(&self) -> bool {
        self.hides_units() || matches!(self, Self::Unselected(_) | Self::Gap(Gap::ArchsNotBuilt { .. }))
    }
}
