//! The account of one input.

use serde::{Deserialize, Serialize};

use crate::survey::{self, State};

/// A source or binary that the run could have covered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Input {
    /// The cargo package.
    pub package: Option<String>,
    /// Relative to the package. A folder ends in a slash, and an archive's member is `lib.a(k.o)`.
    pub path: String,
    /// What became of it.
    pub state: InputState,
    /// Why, unless it was measured.
    pub reason: Option<String>,
}

/// What became of an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum InputState {
    /// Compiled or read.
    Measured,
    /// Its kernels were measured as part of another input.
    Included,
    /// Left out on purpose.
    Excluded,
    /// It should have been measured, and was not. This is also an `incomplete-check` finding.
    #[default]
    NotMeasured,
}

impl Input {
    pub(super) fn of(package: Option<&str>, input: &survey::Input) -> Self {
        let (state, reason) = match input.state.clone() {
            State::Measured => (InputState::Measured, None),
            State::Included(reason) => (InputState::Included, Some(reason)),
            State::Excluded(reason) => (InputState::Excluded, Some(reason)),
            State::NotMeasured(reason) => (InputState::NotMeasured, Some(reason)),
        };
        Self { package: package.map(str::to_owned), path: input.path.clone(), state, reason }
    }

    pub(super) fn accounted(&self) -> survey::Input {
        let reason = self.reason.clone().unwrap_or_default();
        let state = match self.state {
            InputState::Measured => State::Measured,
            InputState::Included => State::Included(reason),
            InputState::Excluded => State::Excluded(reason),
            InputState::NotMeasured => State::NotMeasured(reason),
        };
        survey::Input { path: self.path.clone(), state }
    }
}
